"""Find splice sites in DNA, from one-hot windows and with kernels that read the letters directly.

Data: Splice-junction Gene Sequences, by G. Towell, M. Noordewier and J. Shavlik, from GenBank 64.1
and the UCI Machine Learning Repository. The TSV file has a header and the columns label, name and
sequence. In the middle of the 60 letters an intron begins (EI), ends (IE), or neither (N).
"""

import matplotlib.pyplot as plt
import numpy as np
from common import Stopwatch, command_line, sample, save
from sklearn.model_selection import GroupShuffleSplit

from svmcore import SVCCV
from svmcore.io import read_csv
from svmcore.kernels import Fisher, Kernel, Spectrum, WeightedDegree


def one_hot(sequences: np.ndarray, width: int) -> np.ndarray:
    """Four columns for each of the middle letters. An ambiguous letter sets none of them."""
    letters = np.array([list(text[30 - width // 2 : 30 + width // 2]) for text in sequences])
    return np.asarray(letters[:, :, None] == np.array(list("ACGT"))).reshape(len(sequences), -1)


args = command_line(__doc__, "sequences")
table, labels = sample(read_csv(args.sequences), args.fraction)
# Some sequences repeat, and those from one gene can overlap. Drop repeats and hold out whole genes.
dna, rows = np.unique(table[:, 1], return_index=True)
y, genes = labels[rows], [name.split("-")[0] for name in table[rows, 0]]
train, test = next(GroupShuffleSplit(test_size=0.25, random_state=0).split(dna, groups=genes))
print(f"UCI splice junctions: {len(train):,} sequences to train on, {len(test):,} held out")

contenders: dict[str, tuple[str | Kernel, np.ndarray]] = {
    "one-hot, 4 letters": ("linear", one_hot(dna, 4)),
    "one-hot, 20 letters": ("linear", one_hot(dna, 20)),
    "one-hot, 60 letters": ("linear", one_hot(dna, 60)),
    "spectrum": (Spectrum(5), dna),  # shared words of five letters, wherever they are
    "weighted degree": (WeightedDegree(8), dna),  # shared words at the same position
    "Fisher": (Fisher(1, positional=True), dna),  # alike in how they surprise a Markov chain
}
clock = Stopwatch()
searches = {}
for name, (kernel, X) in contenders.items():
    search = searches[name] = SVCCV(kernel=kernel, cv=3).fit(X[train], y[train])
    accuracy = search.score(X[test], y[test])
    clock.report(name, f"accuracy {accuracy:.1%}, with C = {search.best_params_['C']:g}")

# A linear model has one w for each pair of classes: EI-IE, EI-N and IE-N, positive for the first.
_, starts, ends = searches["one-hot, 60 letters"].coef_.reshape(3, 60, 4)
figure, axes = plt.subplots(2, figsize=(11, 3.4), sharex=True, layout="constrained")
limit = np.abs([starts, ends]).max()
for ax, weights, event in zip(axes, (starts, ends), ("begins", "ends"), strict=True):
    image = ax.imshow(weights.T, "RdBu_r", vmin=-limit, vmax=limit, extent=(-30, 30, 3.5, -0.5))
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(title=f"An intron {event} here", yticks=range(4), yticklabels="ACGT", aspect="auto")
axes[1].set_xlabel("letters from the junction")
figure.colorbar(image, ax=axes, label="weight in the one-hot model")
save(figure, args.picture)
