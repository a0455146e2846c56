"""Which rows each cell is trained on.

Everything here works on the distinct rows, in an order that follows from their contents and is as
good as random. So the cells depend neither on the order of the rows, nor on whether a row is
repeated or weighted, and the first rows of a cell are a sample of it. X is never copied whole.
"""

import dataclasses
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _core
from .._base import _checks, _data
from .._base._types import Column, Features, Floats, Integers, Samples
from .._engines.responses import Responses
from .._engines.training_set import TrainingSet
from .._model.cells import CellTree
from .._spec.options import Options
from ..kernels import Cosine, Kernel
from ..kernels._base import WeightedRows
from ..kernels._columns import OnColumns
from ..kernels._external import Precomputed
from ..kernels._samples import Names, Reads, kept_columns
from ..kernels._scales import ScaledColumns

_DIVIDING_SHARE = 0.5  # the most that the cuts may take of the time that is left
_FEWEST_LEVELS = 64
_MOST_ENTRIES_FOR_DEFAULTS = 2**24


def accept_for_cells(X: Samples, kernel: Kernel, threads: int) -> Any:
    if isinstance(kernel, Precomputed) or any(k._reads is Reads.STRINGS for k in kernel._leaves()):
        rule = "a kernel on vectors when cell_size is given, because cells are regions of space"
        raise _checks.refuse("kernel", rule, kernel)
    X = kernel._accept(X, "X", threads)
    return X if kernel._reads is Reads.VECTORS else _data.vectors(X, "X", threads)


def _space_of(kernel: Kernel, width: int, names: Names) -> tuple[tuple[int, ...], Floats]:
    """The columns that a kernel reads, and the scales of all. Either is empty if all are alike."""
    if not kernel._contains(OnColumns, ScaledColumns):
        return (), np.empty(0)  # sparse rows may be far too wide for a number by column
    scales = kernel._column_scales(width, names)
    kept = kept_columns(scales)
    return () if len(kept) == width else tuple(kept.tolist()), scales


def _resolved(kernel: Kernel, data: WeightedRows) -> Kernel:
    """A kernel may copy the rows that give it its defaults, so of very many it gets a sample."""
    most = _MOST_ENTRIES_FOR_DEFAULTS // min(data.X.shape[1], 1024)
    if len(data.rows) > most:
        X, weights = data.X[data.rows[:most]], data.weights[:most]
        data = dataclasses.replace(data, X=X, rows=np.arange(most), weights=weights)
    return kernel._resolve(data)


def _distinct(
    X: Features, features: tuple[int, ...], targets: Floats, weights: Floats, threads: int
) -> tuple[Integers, Integers]:
    """A row for each distinct one, and each row's position among them, counted from 1."""
    rows, member = _core.distinct_rows(_data.table(X), targets, weights, False, features, threads)
    member += 1  # rows without weight get 0
    return rows, member


def _pooled_targets(point: Integers, responses: Responses, levels: int) -> Floats:
    """The targets, with at most `levels` different ones at each point of space.

    No cut divides equal rows, so a point with very many targets would make a cell of any size.
    Its targets are sorted into runs of equal weight, and each takes the mean of its run.
    """
    targets, weights = responses.targets, responses.weights
    crowded = np.flatnonzero((np.bincount(point) > levels)[point] & (point > 0))
    if len(crowded) == 0:
        return targets
    crowded, pooled = crowded[np.argsort(point[crowded], kind="stable")], targets.copy()
    for rows in np.split(crowded, np.flatnonzero(np.diff(point[crowded])) + 1):
        values, place = np.unique(targets[rows], return_inverse=True)
        if len(values) > levels:
            mass = np.bincount(place, weights[rows])
            quantile = (np.cumsum(mass) - mass / 2) / mass.sum()
            run = np.minimum(levels * quantile, levels - 1).astype(np.int64)
            shares = mass / np.bincount(run, mass)[run]
            pooled[rows] = np.bincount(run, shares * values)[run[place]]
    return pooled


@dataclass(frozen=True, kw_only=True, eq=False)
class CellPlan:
    X: Any
    feature_names: tuple[str, ...] | None
    kernel: Kernel  # resolved, for all cells
    rows: Integers  # one for each member: a distinct row that has weight
    copies: Integers  # by member
    responses: Responses  # by member
    tree: CellTree
    own: list[Integers]  # by cell: the members that lie in it
    guests: list[Integers]  # by cell: those that it borrows
    out_of_time: bool  # whether the cells are larger than was asked for

    @classmethod
    def checked(
        cls,
        X: Samples,
        y: Column | None,
        kernel: Kernel,
        options: Options,
        *,
        sample_weight: Column | None,
        threads: int,
        deadline: float,  # by time.perf_counter
    ) -> Self:
        assert options.cell_size is not None
        X = _data.on_host(X)
        names, table = _data.feature_names(X), accept_for_cells(X, kernel, threads)
        given = Responses.checked(y, sample_weight, table.shape[0], kernel, options)
        features, scales = _space_of(kernel, table.shape[1], names)
        size, targets, weights = options.cell_size, given.targets, given.weights
        if not (counts := given.class_factors > 0).all():
            weights = weights * counts[given.codes]
        rows, member = _distinct(table, features, targets, weights, threads)
        if options.task.is_regression and len(rows) > size:
            point = _distinct(table, features, np.zeros(len(targets)), weights, threads)[1]
            targets = _pooled_targets(point, given, max(size // 4, _FEWEST_LEVELS))
            del point
            if targets is not given.targets:
                rows, member = _distinct(table, features, targets, weights, threads)
        weights = np.bincount(member, weights)[1:].astype(np.float64, copy=False)
        copies = np.bincount(member)[1:]
        del member  # this and the next are arrays by row, which the division needs the room of
        responses = dataclasses.replace(
            given, codes=given.codes[rows], targets=targets[rows], weights=weights
        )
        del given, targets

        kernel = _resolved(kernel, WeightedRows(table, rows, weights, threads, names))
        by_angle = all(isinstance(leaf, Cosine) for leaf in kernel._leaves())
        seconds = _DIVIDING_SHARE * (deadline - time.perf_counter())
        cuts, cells, out_of_time = _core.divide_into_cells(
            _data.table(table),
            rows,
            min(size, len(rows)),
            features,
            by_angle,
            scales,
            seconds,
            threads,
        )
        return cls(
            X=table,
            feature_names=names,
            kernel=kernel,
            rows=rows,
            copies=copies,
            responses=responses,
            tree=CellTree(features=features or None, by_angle=by_angle, **cuts),
            own=[own for own, _ in cells],
            guests=[guests for _, guests in cells],
            out_of_time=out_of_time,
        )

    def __len__(self) -> int:
        return len(self.own)

    def size(self, cell: int) -> int:
        return len(self.own[cell]) + len(self.guests[cell])

    def members(self, cell: int, most: int) -> Integers:
        """A sample of those that it is trained on, or all of them."""
        return np.sort(np.concatenate([self.own[cell][:most], self.guests[cell]]))[:most]

    def rows_among(self, cell: int, members: Integers) -> int:
        """The caller's rows that lie in the cell, and that this sample of it stands for."""
        own = self.own[cell]
        return int(self.copies[own[: np.searchsorted(own, members[-1], "right")]].sum())

    def training_set(self, members: Integers, threads: int) -> TrainingSet:
        X = self.X[self.rows[members]]
        return TrainingSet.of(X, self.responses.take(members), self.kernel, threads)
