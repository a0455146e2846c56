"""What LIBSVM computes beside a model: its folds, its scores, and two kinds of probability."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from ..io._libsvm_conventions import DENSITY_MARKS

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def label_order(y: np.ndarray) -> np.ndarray:
    """By first appearance, except that +1 comes before -1."""
    labels = y[np.sort(np.unique(y, return_index=True)[1])]
    return labels[::-1] if labels.tolist() == [-1, 1] else labels


def _c_random() -> Iterator[int]:
    """What glibc's rand() gives unseeded, so that folds and scores equal LIBSVM's on Linux."""
    seeds = [pow(16807, power, 2**31 - 1) for power in range(31)]
    last = deque(seeds + seeds[:3], maxlen=31)
    for _ in range(310):
        last.append((last[0] + last[-3]) % 2**32)
    while True:
        last.append((last[0] + last[-3]) % 2**32)
        yield last[-1] >> 1


def folds(y: np.ndarray, count: int, *, stratified: bool) -> list[np.ndarray]:
    """The rows that each fold holds out: an equal slice of each shuffled class."""
    groups = [np.arange(len(y))]
    if stratified and count < len(y):
        groups = [np.flatnonzero(y == label) for label in label_order(y)]
    random = _c_random()
    for rows in groups:
        for at in range(len(rows)):
            other = at + next(random) % (len(rows) - at)
            rows[at], rows[other] = rows[other], rows[at]
    return [
        np.concatenate([g[fold * len(g) // count : (fold + 1) * len(g) // count] for g in groups])
        for fold in range(count)
    ]


def regression_scores(y: np.ndarray, predictions: np.ndarray) -> tuple[float, float]:
    """The mean squared error, and the squared correlation."""
    a, b = y - y.mean(), predictions - predictions.mean()
    spreads = float(a @ a) * float(b @ b)
    correlation = float(a @ b) ** 2 / spreads if spreads else np.nan
    return float(np.mean((y - predictions) ** 2)), correlation


def laplace_scale(residuals: np.ndarray) -> float:
    """Lin and Weng's: the mean size of the residuals within five standard deviations."""
    sizes = np.abs(residuals)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


def density_marks(values: np.ndarray) -> np.ndarray | None:
    """Que and Lin's bins of the decision values: equally many rows in each, on either side of 0."""
    half = DENSITY_MARKS // 2
    below, above = np.sort(values[values < 0]), np.sort(values[values >= 0])
    if min(len(below), len(above)) < half:
        return None
    steps = np.arange(half)
    edges = np.r_[below[steps * len(below) // half], 0, above[(steps + 1) * len(above) // half - 1]]
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def inlier_probability(marks: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(np.searchsorted(marks, values, "right") / DENSITY_MARKS).clip(0.001, 0.999)
