"""Nested samples of a training set, each of which stands for the whole.

A sample at the rate r has about r times the weight of every part of the data, so it poses the
problem that a random share r of the rows would. A member of at most the mean weight is drawn with
probability r, and keeps its weight. One that is k times as heavy is drawn with probability
p = min(1, k·r), and keeps the share r / p of it. No weight grows, so a solution on a sample is
within the bounds of the whole problem.
"""

from dataclasses import dataclass

import numpy as np

from .._base._types import Floats, Integers
from .._engines.training_set import TrainingSet
from ..kernels import Kernel
from ..kernels._external import Precomputed

FEWEST_BY_CLASS = 16
# A rare class is drawn at a higher rate. Cut down to its share, it might weigh too little to be
# predicted anywhere, so it keeps more weight, up to this share of the sample's for all of them.
_FAVOUR = 0.01


@dataclass(frozen=True)
class Sample:
    data: TrainingSet
    members: Integers  # their numbers in the whole set
    factors: Floats  # by member: the share of its weight that it kept
    rows: int  # the caller's that they stand for


class _Queue:
    """The order in which members are drawn."""

    def __init__(self, needed: Floats, data: TrainingSet) -> None:
        """`needed` is the rate at which each member is drawn."""
        self._rates = np.sort(needed)
        by_class = np.split(needed, data.class_starts[1:-1])
        self.least_rates = np.array([_nth_least(own, FEWEST_BY_CLASS) for own in by_class])
        self._turns = np.where(needed <= self.least_rates[data.codes], 0, needed)

    def first(self, size: int) -> tuple[float, Integers]:
        """The rate that draws so many, and those members with the fewest of each class."""
        rate = float(self._rates[min(size, len(self._rates)) - 1])
        return rate, np.flatnonzero(self._turns <= rate)


class NestedSamples:
    def __init__(self, data: TrainingSet, kernel: Kernel, seed: int) -> None:
        self._data = data
        self._keeps_table = isinstance(kernel, Precomputed)  # whose columns are rows too
        self._importance = np.maximum(data.weights / data.weights.mean(), 1)
        # Evenly spaced lots within each class make every sample a stratified one.
        random = np.random.RandomState(seed)
        sizes = np.diff(data.class_starts)
        self._lots = np.concatenate([(random.permutation(n) + 0.5) / n for n in sizes])
        self._queue = _Queue(self._lots / self._importance, data)

    def for_training(self, size: int, *, favours_rare: bool) -> Sample:
        return self._draw(self._queue, size, _FAVOUR if favours_rare else 0.0)

    def for_testing(self, size: int) -> Sample:
        """From the other end of the lots: it shares with a training sample only what it must."""
        return self._draw(_Queue((1 - self._lots) / self._importance, self._data), size, 0.0)

    def _draw(self, queue: _Queue, size: int, favour: float) -> Sample:
        data = self._data
        rate, members = queue.first(size)
        rates = np.maximum(queue.least_rates, rate)
        chances = self._importance[members] * rates[data.codes[members]]
        factors = rate / np.minimum(chances, 1)
        weights = data.weights[members]
        favoured = np.maximum(factors, 1 / self._importance[members])
        if (added := weights @ (favoured - factors)) > 0:
            factors += (favoured - factors) * min(favour * (weights @ factors) / added, 1)
        part = data.part(members, factors, keeps_table=self._keeps_table)
        return Sample(part, members, factors, int(data.copies[members].sum()))


def _nth_least(values: Floats, n: int) -> float:
    n = min(n, len(values))
    return float(np.partition(values, n - 1)[n - 1]) if n else 0.0
