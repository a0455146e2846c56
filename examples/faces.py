"""Recognise faces from pixels, wavelets and local histograms, and from all three in one kernel.

Data: ten photographs each of 40 people, by AT&T Laboratories Cambridge (the ORL or Olivetti faces),
cropped to 64 x 64 by S. Roweis. Each CSV row has the person, from 0, then 4,096 grey levels.
"""

import matplotlib.pyplot as plt
import numpy as np
import pywt
from common import Stopwatch, command_line, save
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from svmcore import SVCCV
from svmcore.io import read_csv
from svmcore.kernels import RBF, ChiSquared


def wavelet_strengths(face: np.ndarray) -> np.ndarray:
    """The strength of horizontal, vertical and diagonal edges, on an 8 x 8 grid.

    All coefficients with their signs would only rotate the pixels, which RBF cannot notice.
    """
    _, coarse_details, *_ = pywt.wavedec2(face, "haar", level=3)
    return np.asarray(np.sqrt(np.abs(np.hstack(coarse_details))))


def local_histograms(face: np.ndarray) -> np.ndarray:
    """For each of 4 x 4 patches, how often each pattern of four brighter neighbours occurs."""
    steps = [(-2, 0), (2, 0), (0, -2), (0, 2)]
    patterns = sum((np.roll(face, step, (0, 1)) > face) << bit for bit, step in enumerate(steps))
    patches = np.reshape(patterns, (4, 16, 4, 16)).swapaxes(1, 2).reshape(16, -1)
    return np.array([np.bincount(patch, minlength=16) for patch in patches])


args = command_line(__doc__, "faces")
grey, y = read_csv(args.faces, target=0)
people = y < round(40 * args.fraction)
faces, y = grey[people].reshape(-1, 64, 64), y[people]
print(f"AT&T Laboratories Cambridge faces: {len(y)}, each half held out in turn")

# One table holds the three descriptions side by side, and each kernel reads its own columns.
views = {
    "pixels": faces,
    "wavelets": np.array([wavelet_strengths(face) for face in faces]),
    "local histograms": np.array([local_histograms(face) for face in faces]),
}
X = np.hstack([view.reshape(len(y), -1) for view in views.values()])
first, second, end = np.cumsum([view[0].size for view in views.values()])
pixels = RBF().on(range(first))
wavelets = RBF().on(range(first, second))
histograms = ChiSquared().on(range(second, end))
kernels = {
    "pixels": pixels,
    "wavelets": wavelets,
    "local histograms": histograms,
    "all three": pixels + wavelets + histograms,
}

clock = Stopwatch()
halves = StratifiedKFold(2, shuffle=True, random_state=0)
errors = {}
for name, kernel in kernels.items():
    # Each gamma follows the spread of its own columns. C is chosen inside the training half.
    search = SVCCV(Cs=[1, 10, 100], gammas=["scale"], kernel=kernel)
    errors[name] = np.mean(cross_val_predict(search, X, y, cv=halves) != y)
    clock.report(name, f"error {errors[name]:.2%}")

figure, axes = plt.subplots(
    1, 4, figsize=(11, 2.6), width_ratios=[2, 4, 2, 2], layout="constrained"
)
for ax, (name, view) in zip(axes, views.items(), strict=False):
    ax.imshow(view[0], cmap="gray")
    ax.set(title=name, xticks=[], yticks=[])
axes[1].set_xticks([3.5, 11.5, 19.5], ["horizontal", "vertical", "diagonal"])
axes[1].vlines([7.5, 15.5], -0.5, 7.5, color="white")
axes[2].set(xlabel="pattern", ylabel="patch")
bars = axes[3].barh(list(errors), [100 * error for error in errors.values()])
axes[3].bar_label(bars, fmt="%.2f", padding=2)
axes[3].set(title="held-out error, %")
axes[3].margins(x=0.45)
axes[3].invert_yaxis()
save(figure, args.picture)
