"""Which rows each cell is trained on.

Everything here works on the distinct rows, in an order that follows from their contents and is as
good as random. So the cells depend neither on the order of the rows, nor on whether a row is
repeated or weighted, and the first rows of a cell are a sample of it. X is never copied whole.
"""

import dataclasses
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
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
_NONE = np.empty(0)


def refuse_without_space(kernel: Kernel) -> None:
    if isinstance(kernel, Precomputed) or any(k._reads is Reads.STRINGS for k in kernel._leaves()):
        rule = "a kernel on vectors when cell_size is given, because cells are regions of space"
        raise _checks.refuse("kernel", rule, kernel)


def accept_for_cells(X: Samples, kernel: Kernel, threads: int) -> Any:
    refuse_without_space(kernel)
    X = kernel._accept(X, "X", threads)
    return X if kernel._reads is Reads.VECTORS else _data.vectors(X, "X", threads)


@dataclass(frozen=True)
class Division:
    tree: CellTree
    cells: list[tuple[Integers, Integers]]  # own rows and guests, by position among those divided
    reaches: Floats  # by cell: the distance of its farthest guest
    out_of_time: bool


@dataclass(frozen=True)
class Space:
    """The rows as a kernel sees them."""

    features: tuple[int, ...] = ()  # the columns that it reads; empty if it reads all
    scales: Floats = field(default_factory=lambda: _NONE)  # of all columns; empty if they are alike
    by_angle: bool = False

    @classmethod
    def of(cls, kernel: Kernel, width: int, names: Names) -> Self:
        by_angle = all(isinstance(leaf, Cosine) for leaf in kernel._leaves())
        # Sparse rows may be far too wide for a number by column.
        if not kernel._contains(OnColumns, ScaledColumns):
            return cls(by_angle=by_angle)
        scales = kernel._column_scales(width, names)
        kept = kept_columns(scales)
        return cls(() if len(kept) == width else tuple(kept.tolist()), scales, by_angle)

    def divide(
        self,
        X: Features,
        rows: Integers,
        size: int,
        threads: int,
        seconds: float = math.inf,
        distances: Floats = _NONE,  # as in a Region
    ) -> Division:
        cuts, *found = _core.divide_into_cells(
            _data.table(X),
            rows,
            min(size, len(rows)),
            self.features,
            self.by_angle,
            self.scales,
            distances,
            seconds,
            threads,
        )
        tree = CellTree(features=self.features or None, by_angle=self.by_angle, **cuts)
        return Division(tree, *found)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Region:
    """A part of space that was cut out before, as the rows in it and near it."""

    rows: Integers
    distances: Floats  # from it; negative inside


def resolved(kernel: Kernel, data: WeightedRows) -> Kernel:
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


def _members_in(region: Region, member: Integers) -> tuple[Integers, Floats]:
    members, first = np.unique(member[region.rows] - 1, return_index=True)
    return members, region.distances[first]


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
    trees: list[CellTree]  # one for each region, whose cells follow each other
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
        X = _data.on_host(X)
        names, table = _data.feature_names(X), accept_for_cells(X, kernel, threads)
        # It has no name here, so that `of` can free it.
        check = partial(Responses.checked, y, sample_weight, table.shape[0], kernel, options)
        return cls.of(table, names, check(), kernel, options, threads, deadline)

    @classmethod
    def of(
        cls,
        table: Features,
        names: Names,
        given: Responses,
        kernel: Kernel,
        options: Options,
        threads: int,
        deadline: float,
        regions: Sequence[Region] = (),  # if any, only these are divided, and not all space
    ) -> Self:
        assert options.cell_size is not None
        space = Space.of(kernel, table.shape[1], names)
        features = space.features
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
        inside = [_members_in(region, member) for region in regions]
        del member  # this and the next are arrays by row, which the division needs the room of
        responses = dataclasses.replace(
            given, codes=given.codes[rows], targets=targets[rows], weights=weights
        )
        del given, targets

        kernel = resolved(kernel, WeightedRows(table, rows, weights, threads, names))
        seconds = _DIVIDING_SHARE * (deadline - time.perf_counter())
        if regions:
            divisions, cells = [], []
            for members, distances in inside:
                share = seconds / len(regions)
                divisions.append(
                    space.divide(table, rows[members], size, threads, share, distances)
                )
                cells += [(members[own], members[guests]) for own, guests in divisions[-1].cells]
        else:
            divisions = [space.divide(table, rows, size, threads, seconds)]
            cells = divisions[0].cells
        return cls(
            X=table,
            feature_names=names,
            kernel=kernel,
            rows=rows,
            copies=copies,
            responses=responses,
            trees=[division.tree for division in divisions],
            own=[own for own, _ in cells],
            guests=[guests for _, guests in cells],
            out_of_time=any(division.out_of_time for division in divisions),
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
