"""A model with cells on a cluster.

A sample gives the first cuts, into regions of one cell or a few. The regions are dealt to the
workers, and one shuffle brings each worker the rows in and near its own. From there on it is the
local fit: a worker merges equal rows, divides what is too large, and solves its cells abreast.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import distributed
import numpy as np

from .. import _core
from .._base import _data, _resources
from .._base._progress import Observer, watching
from .._base._types import Features, Floats, Integers
from .._core import SolverProgress
from .._engines.responses import Responses
from .._model.cells import CellTree
from .._spec.options import Options
from .._train.cell_plan import CellPlan, Division, Region, Space
from .._train.cells import CellFit, SolvedCells, assemble, solve_cells
from ..kernels import Kernel
from ..kernels._samples import Names
from ._cluster import (
    POLL_SECONDS,
    ClusterError,
    cancellation,
    finished,
    worker_resources,
    workers_of,
)
from ._heap import reusing_memory
from ._partitions import PartitionedRows
from ._regions import sample_of
from ._shuffle import shuffled
from ._tables import Layout
from ._tasks import Parcel

MOST_SAMPLED = 0.25  # of the rows
_SAMPLED_PER_REGION = 512
_MOST_REGIONS = 512
_SPARE_ROOM = 2.0  # in standard errors of a region's rows, so that few must be cut once more

_shares_done: dict[str, float] = {}  # on a worker, by task


@dataclass(frozen=True)
class _Routes:
    tree: CellTree
    reaches: Floats  # by region, like the next
    bundle_of: np.ndarray  # the task that solves it, or -1 if it is solved
    bundles: int
    layout: Layout


@dataclass(frozen=True)
class _Piece:
    """Rows on their way to one bundle. Each travels once, even if it is near several regions."""

    X: Features
    rows: Integers  # in the whole of X
    responses: Responses
    visits: tuple[Integers, Integers, Floats]  # position here, region, distance from it


@dataclass(frozen=True)
class _Job:
    regions: list[int]
    kernel: Kernel
    options: Options
    names: Names
    layout: Layout
    began: float  # by the clock on the wall


def _first_cuts(
    X: PartitionedRows, rows: Integers, targets: Floats, space: Space, cell_size: int
) -> Division:
    cells = math.ceil(len(rows) / cell_size)
    share = min(MOST_SAMPLED, _SAMPLED_PER_REGION * min(cells, _MOST_REGIONS) / len(rows))
    sample = sample_of(X, rows, targets, space, share)
    per_cell = share * cell_size
    per_region = per_cell * math.ceil(len(sample) / per_cell / _MOST_REGIONS)
    per_region /= 1 + _SPARE_ROOM / math.sqrt(per_region)
    regions = 1 if cells == 1 else math.ceil(len(sample) / max(per_region, 1))
    return sample.divided(space, regions)


def _cut(X: Features, routes: _Routes, own: tuple[int, Integers, Responses]) -> list[_Piece]:
    first, used, responses = own
    X = routes.layout.convert(X[used])
    router = _core.Router(routes.tree, X.shape[1])
    visitors, regions, distances = router.spread(_data.table(X), routes.reaches)
    regions = regions.astype(np.min_scalar_type(len(routes.reaches)))  # NumPy sorts these by radix
    bundle = routes.bundle_of[regions]
    order = np.argsort(bundle, kind="stable")
    pieces = []
    for begin, end in itertools.pairwise(np.searchsorted(bundle[order], range(routes.bundles + 1))):
        at = order[begin:end]
        rows, positions = np.unique(visitors[at], return_inverse=True)
        here = (positions, regions[at], distances[at])
        pieces.append(_Piece(X[rows], first + used[rows], responses.take(rows), here))
    return pieces


def _regions_in(pieces: Sequence[_Piece], numbers: list[int]) -> list[Region]:
    firsts = np.cumsum([0, *(len(piece.rows) for piece in pieces)])
    rows = np.concatenate([p.visits[0] + first for p, first in zip(pieces, firsts, strict=False)])
    regions = np.concatenate([piece.visits[1] for piece in pieces])
    distances = np.concatenate([piece.visits[2] for piece in pieces])
    order = np.argsort(regions, kind="stable")
    each = np.split(order, np.searchsorted(regions[order], numbers[1:]))
    return [Region(rows[own], distances[own]) for own in each]


def _solve_bundle(parcels: Sequence[Parcel], given: Parcel) -> Parcel:
    job: _Job = given.content
    pieces: list[_Piece] = [parcel.content for parcel in parcels]
    began = time.perf_counter() - (time.time() - job.began)
    assert job.options.cell_size is not None
    threads, cache = worker_resources(
        job.options.n_jobs, job.options.cache_size, 2 * job.options.cell_size
    )
    options = job.options.replace(cache_size=cache / _resources.MEGABYTE)
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(piece.responses, name) for piece in pieces])
        for name in ("codes", "targets", "weights")
    }
    plan = CellPlan.of(
        job.layout.stack([piece.X for piece in pieces]),
        job.names,
        dataclasses.replace(pieces[0].responses, **columns),
        job.kernel,
        options,
        threads,
        began + options.max_time,
        _regions_in(pieces, job.regions),
    )
    key, is_cancelled = distributed.get_worker().get_current_task(), cancellation()

    def observe(latest: SolverProgress) -> None:
        _shares_done[key] = latest.fraction
        if is_cancelled():
            raise ConnectionAbortedError("The fit was abandoned.")

    try:
        with reusing_memory():
            solved = solve_cells(plan, options, threads, began, observe)
    finally:
        _shares_done.pop(key, None)
    return Parcel((plan.trees, solved.renumbered(np.concatenate([p.rows for p in pieces]))))


def _share_done(keys: list[str]) -> float:
    return sum(_shares_done.get(key, 0.0) for key in keys)


def _dealt(regions: list[int], threads: dict[str, int]) -> dict[str, list[int]]:
    """Neighbouring regions cost alike, so dealing them in turn evens out the work."""
    hands: dict[str, list[int]] = {worker: [] for worker in threads}
    for region in regions:
        hands[min(hands, key=lambda w: (len(hands[w]) + 1) / threads[w])].append(region)
    return {worker: own for worker, own in hands.items() if own}


class _Run:
    def __init__(
        self, X: PartitionedRows, rows: Integers, responses: Responses, top: Division, job: _Job
    ) -> None:
        self._X, self._top, self._job = X, top, job
        self._own: dict[int, object] = {
            number: (X.starts[number], own, responses.take(rows[at]))
            for number, at, own in X.split(rows)
        }
        self.branches: dict[int, CellTree] = {}  # by region, like the next
        self._machines: dict[int, list[Any]] = {}
        self._parts: list[SolvedCells] = []

    def solve(self, observer: Observer | None) -> SolvedCells:
        """Dask repeats lost tasks. Where that takes what was scattered, it is sent again."""
        regions = range(len(self._top.cells))
        for _ in range(1 + dask.config.get("distributed.scheduler.allowed-failures")):
            futures = self._submit([k for k in regions if k not in self.branches])
            try:
                self._collect(futures, observer)
            finally:
                for future in futures:
                    future.release()
            if len(self.branches) == len(regions):
                return SolvedCells(
                    machines=[machine for k in regions for machine in self._machines[k]],
                    reports=[report for part in self._parts for report in part.reports],
                    limit=next((part.limit for part in self._parts if part.limit), None),
                    too_large=any(part.too_large for part in self._parts),
                )
        raise ClusterError(
            "The rows of some cells were lost with their workers again and again. If the workers "
            "run out of memory, add more of them, or lower cache_size."
        )

    def _submit(self, regions: list[int]) -> dict[Any, list[int]]:
        X, client = self._X, self._X.client
        workers_of(client)
        hands = _dealt(regions, dict(sorted(client.nthreads().items())))
        bundle_of = np.full(len(self._top.cells), -1, np.int16)
        for bundle, own in enumerate(hands.values()):
            bundle_of[own] = bundle
        routes = _Routes(self._top.tree, self._top.reaches, bundle_of, len(hands), X.layout)
        tasks = []
        for (worker, own), parcels in zip(
            hands.items(), shuffled(X, _cut, routes, self._own, len(hands)), strict=True
        ):
            job = Parcel(dataclasses.replace(self._job, regions=own))
            with dask.annotate(workers=[worker], allow_other_workers=True):
                tasks.append(dask.delayed(_solve_bundle)(parcels, job))
        futures = client.compute(tasks, optimize_graph=False)
        X.release()
        return dict(zip(futures, hands.values(), strict=True))

    def _collect(self, futures: dict[Any, list[int]], observer: Observer | None) -> None:
        left = set(futures)
        while left:
            ended = finished(left, 5 * POLL_SECONDS)
            if observer is not None:
                keys = [future.key for future in left]
                shares = self._X.client.run(_share_done, keys, on_error="ignore")
                done = len(futures) - len(left) + sum(shares.values())
                observer(SolverProgress(fraction=done / len(futures), gap=math.inf))
            for future in ended:
                left.remove(future)
                try:
                    self._keep(futures[future], *future.result().content)
                except (ConnectionError, distributed.CancelledError, distributed.KilledWorker):
                    continue

    def _keep(self, regions: list[int], trees: list[CellTree], solved: SolvedCells) -> None:
        machines = iter(solved.machines)
        for region, tree in zip(regions, trees, strict=True):
            self.branches[region] = tree
            self._machines[region] = list(itertools.islice(machines, len(tree.sides) + 1))
        self._parts.append(solved)


def rows_with_weight(responses: Responses) -> Integers:
    return np.flatnonzero(responses.weights * responses.class_factors[responses.codes])


def fit_cells_on_cluster(
    X: PartitionedRows, responses: Responses, kernel: Kernel, options: Options, began: float
) -> CellFit:
    """`kernel` is resolved, and `began` is by time.perf_counter."""
    assert options.cell_size is not None
    rows, space = rows_with_weight(responses), Space.of(kernel, X.shape[1], X.names)
    with watching(options.verbose, None) as watch:
        watch.begin(len(rows))
        top = _first_cuts(X, rows, responses.targets[rows], space, options.cell_size)
        on_the_wall = time.time() - (time.perf_counter() - began)
        job = _Job([], kernel, options, X.names, X.layout, on_the_wall)
        run = _Run(X, rows, responses, top, job)
        solved = run.solve(watch.observer)
        tree = top.tree.grafted([run.branches[k] for k in range(len(top.cells))])
        found = assemble(solved, tree, responses.take(rows), X.shape, X.names, options, began)
        watch.cut_short = found.cut_short
    return found
