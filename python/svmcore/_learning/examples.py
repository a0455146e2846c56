"""The rows that a kernel is learnt from, and the ways to choose a few of them."""

import dataclasses
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _data
from .._base._types import Booleans, Floats, Integers
from .._engines.training_set import TrainingSet

_ENTRIES_AT_ONCE = 2**20
_LIGHT = 0.25  # of the mean weight


def _smallest(values: Floats, count: int) -> Integers:
    """Their positions, in rising order of the values. The first of equal ones comes first."""
    last = min(count, len(values)) - 1
    within = np.flatnonzero(values <= np.partition(values, last)[last])
    return within[np.argsort(values[within], kind="stable")[:count]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Examples:
    """Distinct rows of X that have weight, in an order that follows from their contents."""

    X: Any
    rows: Integers
    targets: Floats  # of a classifier, the positions of the classes
    weights: Floats
    classifies: bool

    @classmethod
    def of(cls, data: TrainingSet) -> Self:
        return cls(
            X=data.X,
            rows=data.rows,
            targets=data.targets,
            weights=data.weights,
            classifies=data.classes is not None,
        ).take(data.weights > 0)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Integers | Booleans | slice) -> Self:
        return dataclasses.replace(
            self, rows=self.rows[which], targets=self.targets[which], weights=self.weights[which]
        )

    def samples(self) -> Any:
        return _data.take_rows(self.X, self.rows)

    def chunks(self, columns: int = 0) -> list[slice]:
        """Runs of rows that are small enough to copy, and to give so many columns more."""
        width = self.X.nnz // self.X.shape[0] if _data.is_sparse(self.X) else self.X.shape[1]
        step = max(64, _ENTRIES_AT_ONCE // (1 + width + columns))
        return [slice(at, at + step) for at in range(0, len(self), step)]

    def evened(self, random: np.random.Generator) -> Self:
        """A light row stays only with a chance, and is heavier if it does. None is very heavy."""
        weights = self.weights / self.weights.mean()
        even = dataclasses.replace(self, weights=weights.clip(_LIGHT, 1 / _LIGHT))
        return even.take(weights > _LIGHT * random.random(len(self)))

    def draw(self, count: int, random: np.random.Generator) -> Integers:
        """Positions in a random order. Rare classes get more than their share."""
        keys = random.exponential(size=len(self))
        if self.classifies:
            codes = self.targets.astype(np.int64)
            keys *= np.sqrt(np.bincount(codes))[codes]
        return random.permutation(np.sort(np.argpartition(keys, min(count, len(self)) - 1)[:count]))

    def blocks(self, size: int, most: int, random: np.random.Generator) -> list[Self]:
        """Up to `most` disjoint samples of equal size."""
        drawn = self.draw(size * most, random)
        return [self.take(part) for part in np.array_split(drawn, -(-len(drawn) // size))]

    def nearest(self, centres: Integers, scales: Floats, size: int, until: float) -> list[Integers]:
        """For each centre, the positions of the `size` nearest rows, from near to far.

        A sample is far thinner than the data, but such a neighbourhood is as dense as it is.
        """
        points = _data.dense(self.X[self.rows[centres]]).astype(np.float64)
        sparse = _data.is_sparse(self.X)
        origin = 0 if sparse else np.median(points, axis=0)
        points = (points - origin) * scales
        lengths = np.einsum("cf,cf->c", points, points)
        found = [(np.empty(0, np.int64), np.empty(0))] * len(centres)
        radius = np.full(len(centres), np.inf)
        for chunk in self.chunks(len(centres)):
            X = self.X[self.rows[chunk]]
            X = X.multiply(scales).tocsr() if sparse else (X - origin) * scales
            own = X.power(2).sum(axis=1) if sparse else np.einsum("rf,rf->r", X, X)
            distances = (-2 * points) @ X.T + np.ravel(own)
            # In single precision, rows that are equally far stay so in spite of rounding.
            distances = (distances + lengths[:, None]).clip(max=1e30).astype(np.float32)
            for centre, (earlier, their_distances) in enumerate(found):
                inside = np.flatnonzero(distances[centre] < radius[centre])
                positions = np.append(earlier, chunk.start + inside)
                kept = np.append(their_distances, distances[centre, inside])
                if len(kept) > 2 * size:
                    closest = _smallest(kept, size)
                    positions, kept = positions[closest], kept[closest]
                    radius[centre] = kept[-1]
                found[centre] = positions, kept
            if time.perf_counter() > until:
                break
        return [at[_smallest(kept, size)] for at, kept in found]
