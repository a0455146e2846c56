"""A model with one machine for each cell of space. Each is an ordinary fit, and they run abreast.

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
from typing import Self

import numpy as np

from .._base import _checks, _resources
from .._base._advice import Advice
from .._base._progress import Callback, Observer, watching
from .._base._report import CELLS_CONVERGED, STATUSES, Report, Status
from .._base._types import Column, Floats, Integers, Samples
from .._core import SolverProgress
from .._engines.choice import choose_engine, place_named
from .._engines.responses import Responses
from .._engines.solution import UNEXAMINED, Reports, Solution
from .._engines.store import HOST, Place
from .._model import Model
from .._model.cells import Cell, Cells, CellTree
from .._model.expansion import Expansion
from .._model.probability import Sigmoids
from .._spec.options import Options
from .._spec.schemes import Scheme
from ..kernels import Kernel
from ..kernels._samples import Names
from .cell_plan import CellPlan
from .fit import fit_with

_GROWTH = 6  # from one size of sample to the next; the samples then add about a tenth to the time
_SMALLEST_SAMPLE = 100
_COST_EXPONENT = 1.5  # for the progress: a fit's time grows about as this power of its rows
_CLOSE_ENOUGH = 0.1  # the relative duality gap from which an unfinished machine beats a sample's
_HEARTBEAT = 0.05  # seconds
_LIMITS = {
    "max_time": "the fit reached max_time. Raise max_time.",
    "max_iter": "they reached max_iter. Raise max_iter.",
    "stopped": "the callback stopped the fit.",
}


@dataclass(frozen=True, kw_only=True)
class CellFit:
    model: Model
    shape: tuple[int, int]  # of X
    class_factors: Floats
    advice: Advice | None

    @property
    def cut_short(self) -> bool:
        return self.model.report.status in _LIMITS

    def warn(self) -> None:
        if self.advice is not None:
            self.advice.warn()


@dataclass(frozen=True, kw_only=True)
class _Machine:
    cell: Cell
    intercept: Floats
    rows: int  # of the caller's, that lie in the cell and that the machine rests on
    report: Report | None = None  # None unless it was trained on all rows of the cell
    advice: Advice | None = None


def _constant(plan: CellPlan, cell: int, options: Options) -> _Machine:
    """For a cell that there was no time to solve: its mean, or its classes by their weights."""
    own, sigmoids = plan.responses.take(plan.own[cell]), None
    scheme, weights = own.scheme, own.weights * own.class_factors[own.codes]
    if own.classes is None:
        intercept = np.array([np.average(own.targets, weights=weights)])
    else:
        counts = np.bincount(own.codes, weights / weights.mean(), scheme.classes)
        pro, con = (scheme.total_by_function(counts * (scheme.signs == s)) for s in (1, -1))
        intercept = (pro - con) / np.maximum(pro + con, 1)
        if options.probability:
            odds = (pro + 1) / (con + 1)
            sigmoids = Sigmoids(np.ones(len(odds)), np.log(odds) - intercept, counts > 0)
    expansion = Expansion(
        kernel=plan.kernel,
        support=plan.rows[:0].copy(),
        vectors=plan.X[plan.rows[:0]],
        n_support=np.zeros(scheme.classes, np.int64),
        dual_coef=np.empty((scheme.slots, 0)),
    )
    constant = Cell(size=0, expansion=expansion, sigmoids=sigmoids)
    return _Machine(cell=constant, intercept=intercept, rows=0)


def _even_among_absent(sigmoids: Sigmoids, scheme: Scheme) -> Sigmoids:
    """Between classes that a cell lacks there was nothing to fit, but other cells may have them."""
    fitted = scheme.total_by_function(sigmoids.present.astype(float)) > 0
    return Sigmoids(np.where(fitted, sigmoids.slope, 1), fitted * sigmoids.offset, sigmoids.present)


def _sample_sizes(largest: int) -> list[int]:
    sizes = [largest]
    while sizes[0] >= _GROWTH * _SMALLEST_SAMPLE:
        sizes.insert(0, sizes[0] // _GROWTH)
    return sizes


class _Run:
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
        self.machines: dict[int, _Machine] = {}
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
        machine = _Machine(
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
        is_useful = report.status not in _LIMITS or (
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


@dataclass(frozen=True, kw_only=True)
class SolvedCells:
    machines: list[_Machine]  # by cell
    reports: list[Report]  # of all fits
    limit: Status | None  # that ended the run
    too_large: bool  # whether there was no time to make the cells as small as was asked

    def renumbered(self, rows: Integers) -> Self:
        """With support vector k named rows[k]."""

        def renumber(machine: _Machine) -> _Machine:
            vectors = machine.cell.expansion
            vectors = dataclasses.replace(vectors, support=rows[vectors.support])
            cell = dataclasses.replace(machine.cell, expansion=vectors)
            return dataclasses.replace(machine, cell=cell)

        return dataclasses.replace(self, machines=list(map(renumber, self.machines)))


def solve_cells(
    plan: CellPlan,
    options: Options,
    threads: int,
    began: float,
    observer: Observer | None,
    *,
    has_callback: bool = False,
    place: Place = HOST,
) -> SolvedCells:
    can_stop = has_callback or options.max_time < math.inf or options.max_iter >= 0
    run = _Run(plan, options, threads, began, can_stop=can_stop, place=place)
    run.solve(observer)
    return SolvedCells(
        machines=[run.machines.get(k) or _constant(plan, k, options) for k in range(len(plan))],
        reports=run.reports,
        limit=run.limit,
        too_large=plan.out_of_time,
    )


def _report(run: SolvedCells, options: Options) -> Report:
    """The state of the machines that were kept, and the work of all fits."""
    machines = run.machines
    functions = len(machines[0].intercept)
    unexamined = Solution(boxes=np.empty(0), reports=Reports.of([UNEXAMINED]))
    whole = [machine.report for machine in machines if machine.report is not None]
    statuses = [STATUSES.index(report.status) for report in whole]
    if len(whole) < len(machines):
        ends = [STATUSES.index(r.status) for r in run.reports if r.status in _LIMITS]
        statuses.append(max([*ends, run.limit or 0]) or Status.MAX_TIME)
        whole.append(unexamined.report(options.tol))
    worst = max(*statuses, Status.MAX_TIME if run.too_large else 0)
    steps = np.zeros(functions, np.int64)
    for report in run.reports:
        steps += report.iterations_by_problem
    computed = sum(report.kernel_values for report in run.reports)
    used = sum(
        report.kernel_values / max(1 - report.cache_hit_rate, 1e-9) for report in run.reports
    )
    return Report(
        status=STATUSES[worst] if worst else CELLS_CONVERGED,
        gap=max(report.gap for report in whole),
        tol=options.tol,
        dual_objective=sum(report.dual_objective for report in whole),
        primal_objective=sum(report.primal_objective for report in whole),
        duality_gap=sum(report.duality_gap for report in whole),
        iterations=int(steps.sum()),
        iterations_by_problem=tuple(steps.tolist()),
        kernel_values=computed,
        cache_hit_rate=1 - computed / used if used else 0.0,
        precision=min(report.precision for report in whole),
        seconds=0.0,
        rows=sum(machine.rows for machine in machines),
    )


def _advice(report: Report, solved: SolvedCells) -> Advice | None:
    machines = solved.machines
    if report.converged:
        return next((machine.advice for machine in machines if machine.advice), None)
    short = [m for m in machines if m.report is None or not m.report.converged]
    message = f"{len(short):,} of the {len(machines):,} cells did not meet tol."
    if solved.too_large:
        message += " There was no time to make the cells as small as cell_size."
    if report.status in _LIMITS:
        message += f" The cause: {_LIMITS[report.status]}"
    else:
        worst = next(m for m in short if m.report and m.report.status == report.status)
        assert worst.advice is not None
        message += f" Of one of them: {worst.advice.message}"
    return Advice(message, about_convergence=True)


def assemble(
    solved: SolvedCells,
    tree: CellTree,
    responses: Responses,
    shape: tuple[int, int],
    names: Names,
    options: Options,
    began: float,
) -> CellFit:
    report = dataclasses.replace(_report(solved, options), seconds=time.perf_counter() - began)
    sigmoids = None
    if options.probability:  # the cells' own give the log-odds, and these only combine them
        ones = np.ones(responses.scheme.functions)
        present = np.bincount(responses.codes, minlength=responses.scheme.classes) > 0
        sigmoids = Sigmoids(ones, 0 * ones, present)
    model = Model(
        task=options.task.name,
        scheme=responses.scheme.name,
        classes=responses.classes,
        n_features=shape[1],
        feature_names=names,
        cells=Cells(tree, tuple(machine.cell for machine in solved.machines)),
        intercept=np.array([machine.intercept for machine in solved.machines]),
        report=report,
        sigmoids=sigmoids,
    )
    advice = _advice(report, solved)
    return CellFit(model=model, shape=shape, class_factors=responses.class_factors, advice=advice)


def fit_cells(
    X: Samples,
    y: Column | None,
    kernel: Kernel,
    options: Options,
    *,
    sample_weight: Column | None = None,
    warm_start: Model | None = None,
    callback: Callback | None = None,
    began: float | None = None,  # by time.perf_counter; max_time counts from then
) -> CellFit:
    began = time.perf_counter() if began is None else began
    if warm_start is not None:
        raise _checks.refuse("warm_start", "None when cell_size is given", warm_start)
    with (
        _resources.Threads(options.n_jobs) as threads,
        place_named(options.device, threads) as place,
        watching(options.verbose, callback) as watch,
    ):
        plan = CellPlan.checked(
            X,
            y,
            kernel,
            options,
            sample_weight=sample_weight,
            threads=threads,
            deadline=began + options.max_time,
        )
        watch.begin(int(plan.copies.sum()))
        solved = solve_cells(
            plan,
            options,
            threads,
            began,
            watch.observer,
            has_callback=callback is not None,
            place=place,
        )
        [tree], names = plan.trees, plan.feature_names
        found = assemble(solved, tree, plan.responses, plan.X.shape, names, options, began)
        watch.cut_short = found.cut_short
    return found
