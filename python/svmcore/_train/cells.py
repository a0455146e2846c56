"""A model with one machine for each cell of space, and its report and advice."""

import dataclasses
import math
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._base import _checks, _resources
from .._base._advice import Advice
from .._base._progress import Callback, Observer, watching
from .._base._report import CELLS_CONVERGED, STATUSES, Report, Status
from .._base._types import Column, Floats, Integers, Samples
from .._engines.choice import place_named
from .._engines.responses import Responses
from .._engines.solution import UNEXAMINED, Reports, Solution
from .._engines.store import HOST, Place
from .._model import Model
from .._model.cells import Cell, Cells, CellTree
from .._model.expansion import Expansion
from .._model.probability import Sigmoids
from .._spec.options import Options
from ..kernels import Kernel
from ..kernels._samples import Names
from .cell_plan import CellPlan
from .cell_run import LIMITS, Machine, Run


@dataclass(frozen=True, kw_only=True)
class CellFit:
    model: Model
    shape: tuple[int, int]  # of X
    class_factors: Floats
    advice: Advice | None

    @property
    def cut_short(self) -> bool:
        return self.model.report.status in LIMITS

    def warn(self) -> None:
        if self.advice is not None:
            self.advice.warn()


def _constant(plan: CellPlan, cell: int, options: Options) -> Machine:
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
    return Machine(cell=constant, intercept=intercept, rows=0)


@dataclass(frozen=True, kw_only=True)
class SolvedCells:
    machines: list[Machine]  # by cell
    reports: list[Report]  # of all fits
    limit: Status | None  # that ended the run
    too_large: bool  # whether there was no time to make the cells as small as was asked

    def renumbered(self, rows: Integers) -> Self:
        """With support vector k named rows[k]."""

        def renumber(machine: Machine) -> Machine:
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
    run = Run(plan, options, threads, began, can_stop=can_stop, place=place)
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
        ends = [STATUSES.index(r.status) for r in run.reports if r.status in LIMITS]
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
    if report.status in LIMITS:
        message += f" The cause: {LIMITS[report.status]}"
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
