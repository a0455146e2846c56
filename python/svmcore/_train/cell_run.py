"""The fits of all cells. Each is an ordinary fit, and they run abreast.

A fit that can be stopped first gives every cell the machine of a small sample of its rows, and then
of a larger one. So wherever it ends, all cells are about equally good. No machine starts from
another, and so a fit that runs to its end has the same bits as one that solved no sample.
"""

import dataclasses
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from .._base import _resources
from .._base._advice import Advice
from .._base._progress import Observer
from .._base._report import Report, Status
from .._base._types import Floats
from .._core import SolverProgress
from .._engines.choice import choose_engine
from .._engines.store import Place
from .._model.cells import Cell
from .._model.probability import Sigmoids
from .._spec.options import Options
from .._spec.schemes import Scheme
from .cell_plan import CellPlan
from .fit import fit_with

_GROWTH = 6  # from one size of sample to the next; the samples then add about a tenth to the time
_SMALLEST_SAMPLE = 100
_COST_EXPONENT = 1.5  # for the progress: a fit's time grows about as this power of its rows
_CLOSE_ENOUGH = 0.1  # the relative duality gap from which an unfinished machine beats a sample's
_HEARTBEAT = 0.05  # seconds
LIMITS = {
    "max_time": "the fit reached max_time. Raise max_time.",
    "max_iter": "they reached max_iter. Raise max_iter.",
    "stopped": "the callback stopped the fit.",
}


@dataclass(frozen=True, kw_only=True)
class Machine:
    cell: Cell
    intercept: Floats
    rows: int  # of the caller's, that lie in the cell and that the machine rests on
    report: Report | None = None  # None unless it was trained on all rows of the cell
    advice: Advice | None = None


def _even_among_absent(sigmoids: Sigmoids, scheme: Scheme) -> Sigmoids:
    """Between classes that a cell lacks there was nothing to fit, but other cells may have them."""
    fitted = scheme.total_by_function(sigmoids.present.astype(float)) > 0
    return Sigmoids(np.where(fitted, sigmoids.slope, 1), fitted * sigmoids.offset, sigmoids.present)


def _sample_sizes(largest: int) -> list[int]:
    sizes = [largest]
    while sizes[0] >= _GROWTH * _SMALLEST_SAMPLE:
        sizes.insert(0, sizes[0] // _GROWTH)
    return sizes


class Run:
    """The fits of all cells, which some lanes take in turn while the calling thread watches."""

    def __init__(
        self,
        plan: CellPlan,
        options: Options,
        threads: int,
        began: float,
        *,
        can_stop: bool,
        place: Place,
    ) -> None:
        self._plan, self._began, self._threads = plan, began, threads
        abreast = place.fits_abreast(plan.responses.scheme.functions)
        self._lanes = min(max(plan.kernel._program().limit_threads(threads), abreast), len(plan))
        self._place = place.shared_by(self._lanes)
        largest = max(map(plan.size, range(len(plan))))
        cache = _resources.cache_bytes(options.cache_size, largest) / self._lanes
        self._options = options.replace(verbose=False, cache_size=cache / _resources.MEGABYTE)
        self._sizes = _sample_sizes(largest) if can_stop else [largest]
        # Neighbours cost alike, so in a mixed order the first cells tell the time of all.
        self._order = np.random.RandomState(0).permutation(len(plan)).tolist()
        self._fits = self._all_fits()
        self._lock = threading.Lock()
        self._ended = False
        self._running: dict[tuple[int, int], SolverProgress] = {}
        self._work = len(plan) * sum(size**_COST_EXPONENT for size in self._sizes)
        self._work_done = 0.0
        self._latest = SolverProgress(gap=math.inf)
        self.limit: Status | None = None  # that ended the run, and not only one cell's fit
        self.machines: dict[int, Machine] = {}
        self.reports: list[Report] = []  # of all fits, for the work that they did
        self._steps = 0

    def _all_fits(self) -> Iterator[tuple[int, int, int]]:
        """Each one's cell, most members and threads. The last few share all the threads."""
        spare = len(self._order) % self._lanes
        for size in self._sizes:
            for left, cell in zip(range(len(self._order), 0, -1), self._order, strict=True):
                last = size == self._sizes[-1] and left <= spare
                yield cell, size, max(self._threads // (spare if last else self._lanes), 1)

    def _must_end(self, size: int) -> bool:
        """The smallest samples are solved even after the callback's stop, for want of a model."""
        is_first = size == self._sizes[0] and len(self._sizes) > 1
        return self._ended or (self.limit is Status.STOPPED and not is_first)

    def _serve(self) -> None:
        while True:
            with self._lock:
                if (fit := next(self._fits, None)) is None or self._must_end(fit[1]):
                    return
            if time.perf_counter() >= self._began + self._options.max_time:
                self.limit = self.limit or Status.MAX_TIME
                return
            self._fit(*fit)

    def _fit(self, cell: int, size: int, threads: int) -> None:
        def observe(latest: SolverProgress) -> bool:
            self._running[cell, size] = self._latest = latest
            return self._must_end(size)

        plan, options = self._plan, self._options
        members = plan.members(cell, size)
        data = plan.training_set(members, threads)
        engine = choose_engine(data, plan.kernel, options, threads, self._place)
        found = fit_with(engine, options, began=self._began, supervisor=observe)
        model, report, is_whole = found.model, found.model.report, len(members) == plan.size(cell)
        machine = Machine(
            cell=Cell(
                size=len(members),
                expansion=dataclasses.replace(
                    model._vectors, support=plan.rows[members[model.support]]
                ),
                coef=model._coef,
                sigmoids=model._sigmoids and _even_among_absent(model._sigmoids, model._scheme),
            ),
            intercept=model.intercept,
            rows=plan.rows_among(cell, members),
            report=report if is_whole else None,
            advice=found.advice if is_whole else None,
        )
        # The solver takes the worst violators first, so an early iterate is worse than a constant.
        is_useful = report.status not in LIMITS or (
            report.duality_gap <= _CLOSE_ENOUGH * report.primal_objective
        )
        with self._lock:
            self._running.pop((cell, size), None)
            self._work_done += size**_COST_EXPONENT
            self._steps += report.iterations
            self._latest = SolverProgress(gap=report.gap, support_vectors=len(model.support))
            self.reports.append(report)
            kept = self.machines.get(cell)  # a lane may have overtaken this one
            if is_useful and (kept is None or kept.cell.size < len(members)):
                self.machines[cell] = machine

    def _progress(self, started: float) -> SolverProgress:
        with self._lock:
            running, work, steps = self._running.copy(), self._work_done, self._steps
        for (_, size), own in running.items():
            share = min(1.0, (own.problems_done + own.fraction) / own.problems)
            work, steps = work + share * size**_COST_EXPONENT, steps + own.iterations
        now, share = time.perf_counter(), min(work / self._work, 1.0)
        # The share of the time, of which the division has taken some.
        passed = share * (now - self._began)
        return SolverProgress(
            fraction=passed / (passed + (1 - share) * (now - started) + 1e-12),
            gap=self._latest.gap,
            support_vectors=self._latest.support_vectors,
            iterations=steps,
            seconds=now - self._began,
        )

    def solve(self, observer: Observer | None) -> None:
        started = time.perf_counter()
        with ThreadPoolExecutor(self._lanes, "svmcore") as pool:
            try:
                lanes = {pool.submit(self._serve) for _ in range(self._lanes)}
                while lanes:
                    ended, lanes = wait(lanes, _HEARTBEAT, FIRST_EXCEPTION)
                    for lane in ended:
                        lane.result()
                    if observer and self.limit is None and observer(self._progress(started)):
                        self.limit = Status.STOPPED
            finally:
                self._ended = True
