"""Read handwritten digits, then teach the model that a shifted digit is still the same digit.

Data: 16 x 16 scans from envelopes, by the US Postal Service (J. Hull, 1994; LeCun et al.), in their
published split. Each CSV row has the digit, then 256 pixels from -1 (paper) to 1 (ink).
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from scipy import ndimage

from svmcore import SVC, SVCCV, plot
from svmcore.io import read_csv


def shifted(X: np.ndarray, down: int, right: int) -> np.ndarray:
    images = X.reshape(-1, 16, 16)
    return np.reshape(ndimage.shift(images, (0, down, right), order=0, cval=-1), X.shape)


args = command_line(__doc__, "train", "test")
X, y = sample(read_csv(args.train, target=0), args.fraction)
X_test, y_test = read_csv(args.test, target=0)
print(f"US Postal Service digits: {len(y):,} to train on, {len(y_test):,} held out")
clock = Stopwatch()

# Ten classes make 45 pairs. SVCCV finds one C and one gamma for all of them.
search = SVCCV(cv=3).fit(X, y)
error = 1 - search.score(X_test, y_test)
clock.report("as scanned", f"error {error:.2%}, with {len(search.support_):,} support vectors")

# The support vectors alone give the same model as all rows do. So only they need copies.
moves = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]
X_virtual = np.vstack([shifted(X[search.support_], *move) for move in moves])
y_virtual = np.tile(y[search.support_], len(moves))
invariant = SVC(**search.best_params_).fit(X_virtual, y_virtual)
read = invariant.predict(X_test)
error = np.mean(read != y_test)
clock.report("with shifted copies", f"error {error:.2%}, trained on {len(y_virtual):,} images")

figure = plt.figure(figsize=(11, 4.4), layout="constrained")
halves = figure.add_gridspec(1, 2)
left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
plot.search_scores(search, ax=left.subplots())
right.suptitle("Some that are still misread (label → reading)")
cells = right.subplots(4, 6, subplot_kw={"xticks": [], "yticks": []})
for ax, row in zip(cells.flat, np.flatnonzero(read != y_test), strict=False):
    ax.imshow(X_test[row].reshape(16, 16), cmap="gray_r")
    ax.set_title(f"{y_test[row]} → {read[row]}", fontsize="medium")
save(figure, args.picture)
