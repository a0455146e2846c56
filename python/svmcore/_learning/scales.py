"""A scale for each column of X, by the evidence: automatic relevance determination.

The scales are first learnt on a sample. That is too thin to show the fine structure which all rows
can resolve, so they are then refined on neighbourhoods, found in the metric so far.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _data
from .._base._types import Booleans, Floats, Integers
from .._base._workers import Workers
from .columns import SAME_UNIT, Sizes, centred
from .evidence import FIRST_NOISE, NOISE_BOUNDS, Targets, descend
from .examples import Examples

_BLOCK, _BLOCKS, _EVALUATIONS = 500, 4, 18
_NEIGHBOURS, _LOCAL_EVALUATIONS = 256, 12
_FARTHEST = 1e3  # steps from the median. An entry beyond is as good as infinitely far.
_MOST_CHANGE = 8.0  # of a scale's logarithm, in one descent
_PRIOR = 1.0  # what moving a scale far costs, for each factor of e
_CLEAR_GAIN = 10.0  # of the misfit
_COLUMNS_AT_ONCE = 2048
_MOST_NEIGHBOURHOODS = 24
_ROWS_FOR_ROUNDS = (4_000, 20_000, 100_000)  # from each on there is one more round of refinement


def _times(X: Any, scales: Floats) -> Any:
    return X.multiply(scales).tocsr() if _data.is_sparse(X) else X * scales


def _matern(Z: Any, targets: Targets, noise: float) -> tuple[float, float, Floats]:
    """The misfit of (1 + r) exp(-r), and its slopes along the noise and each log scale.

    In smoothness it lies between the RBF and the Laplacian, and its slopes are matrix products.
    """
    r = _data.dense(Z @ Z.T)
    lengths = r.diagonal().copy()
    r *= -2
    r += lengths
    r += lengths[:, None]
    np.sqrt(np.abs(r, out=r), out=r)
    decay = np.exp(-r.clip(max=60))
    r += 1
    r *= decay
    value, slopes, along_noise = targets.misfit(r, noise)
    slopes *= decay  # dK / d log s = -exp(-r) (z - z')²
    slopes.flat[:: len(r) + 1] -= slopes.sum(axis=1)
    parts = [Z[:, at : at + _COLUMNS_AT_ONCE] for at in range(0, Z.shape[1], _COLUMNS_AT_ONCE)]
    sums = [np.ravel((part.T * (part.T @ slopes)).sum(axis=1)) for part in parts]
    return value, along_noise, 2 * np.concatenate(sums)


@dataclass(frozen=True, eq=False)
class _Block:
    columns: Integers  # those that vary in it
    X: Any  # in them, centred and standardised
    targets: Targets

    @classmethod
    def of(cls, examples: Examples, standardising: Floats) -> Self | None:
        if (targets := Targets.of(examples)) is None:
            return None
        columns, X = centred(examples.samples(), standardising > 0)
        X = _times(X, standardising[columns])
        entries = X.data if _data.is_sparse(X) else X
        entries.clip(-_FARTHEST, _FARTHEST, out=entries)
        return cls(columns, X, targets) if len(columns) else None

    def reach(self, scales: Floats) -> float:
        """A typical distance of the rows from their middle."""
        sums = self.X**2 @ scales[self.columns] ** 2
        return math.sqrt(np.quantile(sums, 0.7) or sums.mean())


class _Evidence:
    """Of some blocks. Its scales apply to standardised columns."""

    def __init__(self, blocks: list[_Block], workers: Workers) -> None:
        self._blocks, self._workers = blocks, workers
        # Where the targets vary little there is little to lose.
        spreads = np.array([block.targets.spread for block in blocks])
        self._shares = (spreads / spreads.mean()).tolist()

    def reach(self, scales: Floats) -> float:
        return float(np.median([block.reach(scales) for block in self._blocks])) or 1.0

    def misfit(self, scales: Floats, log_noise: float) -> tuple[float, float, Floats]:
        def measure(block: _Block) -> tuple[float, float, Floats]:
            Z = _times(block.X, scales[block.columns])
            return _matern(Z, block.targets, math.exp(2 * log_noise))

        total, along_noise, along_scales = 0.0, 0.0, np.zeros(len(scales))
        found = self._workers.map(measure, self._blocks)
        for block, share, (value, noise, own) in zip(
            self._blocks, self._shares, found, strict=True
        ):
            total, along_noise = total + share * value, along_noise + share * noise
            along_scales[block.columns] += share * own
        return total, along_noise, along_scales

    def improve(self, scales: Floats, evaluations: int) -> Floats:
        """The parameters are the noise, a common factor and each column's own, all as logarithms.

        A column's own factor has a prior with heavy tails: it takes some evidence to move it, but
        little more to move it far.
        """
        free = np.unique(np.concatenate([block.columns for block in self._blocks]))
        start = scales / self.reach(scales)

        def scales_at(parameters: Floats) -> Floats:
            moved = start * math.exp(parameters[1])
            moved[free] *= np.exp(parameters[2:])
            return moved

        def misfit(parameters: Floats) -> tuple[float, Floats]:
            value, along_noise, along = self.misfit(scales_at(parameters), parameters[0])
            prior = np.hypot(1, parameters[2:])
            own = along[free] + _PRIOR * parameters[2:] / prior
            return value + _PRIOR * prior.sum(), np.append([along_noise, along.sum()], own)

        first = np.append(FIRST_NOISE, np.zeros(1 + len(free)))
        bounds = [NOISE_BOUNDS] + [(-_MOST_CHANGE, _MOST_CHANGE)] * (1 + len(free))
        return scales_at(descend(misfit, first, bounds, evaluations, self._workers))


def _blocks(samples: list[Examples], sizes: Sizes, most: int) -> list[_Block]:
    blocks = (_Block.of(sample, sizes.standardising) for sample in samples)
    return list(itertools.islice(filter(None, blocks), most))


def _start(evidence: _Evidence, sizes: Sizes) -> Floats:
    """Columns in one unit, such as pixels or words, are often better left as they are."""
    given = (sizes.step / np.median(sizes.step[sizes.step > 0])).clip(1 / SAME_UNIT, SAME_UNIT)
    standardised = np.ones(len(given))
    one, other = (
        evidence.misfit(scales / evidence.reach(scales), FIRST_NOISE)[0]
        for scales in (given, standardised)
    )
    return given if one < other - _CLEAR_GAIN else standardised


@dataclass(frozen=True, eq=False)
class Scales:
    """They apply to the columns as they are given. Only their ratios matter."""

    values: Floats
    sizes: Sizes

    def standardised(self) -> "Scales":
        return Scales(self.sizes.standardising, self.sizes)

    def as_wide_as(self, other: Floats) -> Floats:
        """The values on the columns that `other` keeps, under which the rows spread as widely."""
        values = self.values * (other > 0)
        own, wanted = (math.hypot(*(self.sizes.deviation * s)) for s in (values, other))
        return values * (wanted / own) if own else other

    @property
    def importances(self) -> Floats:
        """Each scale in units of its column's deviation, as a share of their sum."""
        sizes = self.values * self.sizes.deviation
        return sizes / (sizes.sum() or 1)


def learn_scales(
    examples: Examples, seed: int, workers: Workers, *, columns: Booleans | None = None
) -> Scales:
    """If `columns` are marked, the others get a scale of zero, as constant ones do."""
    random = np.random.default_rng(seed)
    examples = examples.evened(random)
    sizes = Sizes.of(examples, random)
    if columns is not None:
        sizes = Sizes(sizes.step * columns, sizes.deviation * columns)
    unit = sizes.standardising
    rounds = sum(len(examples) >= rows for rows in _ROWS_FOR_ROUNDS)
    count = _BLOCKS // 2 if rounds else _BLOCKS
    scales = np.ones(len(unit))
    if not workers.is_late and (
        blocks := _blocks(examples.blocks(_BLOCK, count, random), sizes, count)
    ):
        evidence = _Evidence(blocks, workers)
        scales = evidence.improve(_start(evidence, sizes), _EVALUATIONS)
    count = min(len(examples) // (2 * _NEIGHBOURS), _MOST_NEIGHBOURHOODS)
    for _ in range(rounds):
        if workers.is_late:
            break
        # Those of one class say nothing, so there are some to spare.
        centres = examples.draw(count * (2 if examples.classifies else 1), random)
        near = examples.nearest(centres, scales * unit, _NEIGHBOURS, workers.deadline)
        if blocks := _blocks([examples.take(rows) for rows in near], sizes, count):
            scales = _Evidence(blocks, workers).improve(scales, _LOCAL_EVALUATIONS)
    return Scales(scales * unit, sizes)
