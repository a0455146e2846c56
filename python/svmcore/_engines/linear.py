"""The engines that call the core's linear solvers, which keep w up to date as they go."""

import dataclasses
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._base import _data
from .._base._copies import replaced
from .._base._progress import Observer
from .._base._report import Status
from .._base._types import Floats
from .._spec.options import Options
from ..kernels import Kernel
from .engine import DualEngine, Engine
from .few_vectors import MOST_STEPS, needs_few_vectors
from .smo import SmoEngine
from .solution import FunctionReport, Reports, Solution, Start
from .store import Place
from .subproblems import CERTAIN_LOGIT, Outcome, Subproblem, solve_subproblems
from .training_set import TrainingSet

_FEWEST_ROWS = 500  # in the mean subproblem; below this, SMO on a shared cache is as fast


@dataclass(frozen=True)
class _Job:
    """See `Job` in src/cpp/linear/fit.hpp."""

    members: list[tuple[int, int]]
    signs: list[int]
    slot: int  # of its targets and costs, if each output has its own
    coef: Floats | None = None
    intercepts: Floats | None = None
    beta: Floats | None = None
    targets: Floats | None = None
    costs: Floats | None = None


def _run(
    engine: Engine,
    jobs: list[_Job],
    options: Options,
    observer: Observer | None,
    *,
    functions: int = 1,
) -> Iterator[tuple[_core.LinearOutcome, FunctionReport]]:
    data = engine.data
    targets, weights = np.ascontiguousarray(data.targets), data.loss_weights()
    with np.errstate(over="ignore"):  # the core refuses an infinite cost by name
        costs = np.ascontiguousarray(options.C * weights)
    if targets.ndim == 2:
        jobs = [dataclasses.replace(job, targets=targets[job.slot]) for job in jobs]
    if costs.ndim == 2:
        jobs = [dataclasses.replace(job, costs=costs[job.slot]) for job in jobs]
    outcomes, table = _core.fit_linear(
        _data.table(data.X),
        data.rows,
        np.atleast_2d(targets)[0],
        np.atleast_2d(costs)[0],
        functions,
        jobs,
        options,
        isinstance(engine, DualEngine),
        observer,
        engine.threads,
    )
    outcomes.reverse()
    for report in Reports.of_core(table):  # each outcome is freed as soon as it has been copied
        yield outcomes.pop(), report


def _has_free_intercept(options: Options) -> bool:
    """Only a free intercept can run away from a class without weight."""
    return options.fit_intercept and options.intercept_scaling is None


def _starting_w(start: Start | None, functions: list[int] | np.ndarray) -> dict[str, Floats]:
    if start is None or start.coef is None:
        return {}
    return {"coef": start.coef[functions], "intercepts": start.intercepts[functions]}


class PrimalEngine(Engine):
    """Finds w itself."""

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,  # noqa: ARG002
        observer: Observer | None = None,
    ) -> Solution:
        data, free = self.data, _has_free_intercept(options)
        if data.scheme.is_softmax and (not free or np.count_nonzero(data.class_totals()) > 1):
            return self._solve_softmax(options, start, observer)

        def solve(problems: list[Subproblem]) -> Iterator[Outcome]:
            jobs = [
                _Job(each.ranges, each.signs, each.slots[0], **_starting_w(start, [each.function]))
                for each in problems
            ]
            for found, report in _run(self, jobs, options, observer):
                yield Outcome(intercept=found.intercepts[0], coef=found.coef, report=report)

        certain = CERTAIN_LOGIT if self.task.gives_log_odds else 1.0
        return solve_subproblems(data, solve, certain=certain if free else None, in_w=True)

    def _solve_softmax(
        self, options: Options, start: Start | None, observer: Observer | None
    ) -> Solution:
        if options.penalty == "l1":
            raise ValueError(
                "penalty='l1' is not supported for logistic regression of many classes."
            )
        data, classes, free = self.data, self.data.scheme.classes, _has_free_intercept(options)
        present = data.class_totals() > 0 if free else np.ones(classes, bool)
        labels = np.maximum(np.cumsum(present) - 1, 0)[data.codes].astype(np.float64)
        [(found, report)] = _run(
            self.on(data.with_targets(labels)),
            [_Job([(0, len(data))], [0], 0, **_starting_w(start, present))],
            options.replace(loss="multinomial"),
            observer,
            functions=int(present.sum()),
        )
        coef, intercepts = np.zeros((classes, data.X.shape[1])), np.full(classes, -CERTAIN_LOGIT)
        coef[present] = found.coef.reshape(-1, coef.shape[1])
        intercepts[present] = found.intercepts
        boxes = np.full(classes, np.inf)
        return Solution(coef=coef, intercepts=intercepts, boxes=boxes, reports=Reports.of([report]))


class LinearDualEngine(DualEngine):
    """Finds through w what the SMO solver would find with the linear kernel.

    Where a sample has only a few support vectors, that solver gets a short try first.
    """

    _moves_origin = False

    def __init__(
        self, data: TrainingSet, kernel: Kernel, options: Options, threads: int, place: Place
    ) -> None:
        super().__init__(data, kernel, options, threads, place)
        smo = None if self._is_far else SmoEngine(data, kernel, options, threads, place)
        self._by_kernel = smo if smo is not None and needs_few_vectors(smo, options) else None

    def on_part(self, part: TrainingSet, options: Options) -> Self:
        return replaced(super().on_part(part, options), _by_kernel=None)

    @staticmethod
    def suits(data: TrainingSet, options: Options) -> bool:
        """A limit on steps and a forced float32 are in the SMO solver's terms, so it keeps them."""
        rows = len(data) * data.scheme.slots / data.scheme.functions
        plain = options.max_iter < 0 and options.precision != "float32"
        return plain and np.inf > options.C and rows >= _FEWEST_ROWS

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,
        observer: Observer | None = None,
    ) -> Solution:
        data, deadline = self.data, time.perf_counter() + options.max_time
        if self._by_kernel is not None:
            found = self._by_kernel.on(data).solve(
                options.replace(max_iter=MOST_STEPS, few_vectors=True),
                start=start,
                keep_kernel_sums=keep_kernel_sums,
                observer=observer,
            )
            if found.reports.converged or found.reports.limit in (Status.MAX_TIME, Status.STOPPED):
                return found
            self._by_kernel = None
            options = options.replace(max_time=deadline - time.perf_counter())
        found = self._solve_members(options, start, keep_kernel_sums, observer)
        cut_short = found.reports.has(Status.MAX_TIME) or found.reports.has(Status.STOPPED)
        if cut_short or not found.reports.has(Status.ROUNDING) or data.copies.max() == 1:
            return found

        # On huge features, even the last places of merged rows' coefficients move f by over tol.
        rows = data.unmerged()
        shared_out = rows.to_members(*data.to_rows(found.coefficients, found.boxes))
        final = self.on(rows)._solve_members(
            options.replace(max_time=deadline - time.perf_counter()),
            Start(coefficients=shared_out),
            keep_kernel_sums,
            observer,
        )
        by_row = rows.to_rows(final.coefficients, final.boxes)
        coefficients = data.to_members(*by_row)
        if (sums := final.coefficients.kernel_sums) is not None:
            sums = sums[:, rows.member_of_row[data.rows]]
            coefficients = dataclasses.replace(coefficients, kernel_sums=sums)
        return dataclasses.replace(final.after(found), coefficients=coefficients, by_row=by_row)

    def _solve_members(
        self,
        options: Options,
        start: Start | None,
        keep_kernel_sums: bool,
        observer: Observer | None,
    ) -> Solution:
        earlier = None if start is None else start.coefficients.table(len(self.data))
        weights = self.data.loss_weights()
        shares = self.data.sharing_errors() if self.data.copies.max() > 1 else None

        def with_sharing(
            report: FunctionReport, found: _core.LinearOutcome, problem: Subproblem
        ) -> FunctionReport:
            """The gap that holds once merged rows have shared out their coefficients."""
            if shares is None:
                return report
            members = problem.places()[1]
            errors = shares[members] * np.abs(found.beta)
            gap = report.gap + found.sensitivity * float(errors.sum())
            if options.squared_loss and (moved := errors > 0).any():
                gap += (
                    float((errors[moved] / problem.own(weights)[members[moved]]).max()) / options.C
                )
            spoiled = report.status == Status.OPTIMAL and gap > options.tol
            return report._replace(gap=gap, status=Status.ROUNDING if spoiled else report.status)

        def solve(problems: list[Subproblem]) -> Iterator[Outcome]:
            jobs = [
                _Job(each.ranges, each.signs, each.slots[0])
                if earlier is None
                else _Job(each.ranges, each.signs, each.slots[0], beta=earlier[each.places()])
                for each in problems
            ]
            outcomes = _run(self, jobs, options, observer)
            for problem, (found, report) in zip(problems, outcomes, strict=True):
                intercept = found.intercepts[0]
                yield Outcome(
                    intercept=intercept,
                    coef=found.coef if len(found.coef) else None,
                    dual_coef=found.beta,
                    kernel_sums=found.values - intercept,
                    report=with_sharing(report, found, problem),
                )

        found = solve_subproblems(
            self.data, solve, certain=1.0, box=options.box, keep_kernel_sums=keep_kernel_sums
        )
        return dataclasses.replace(found, method="linear")
