"""Logistic regression with any kernel, by Newton's method.

Each function minimises ½ βᵀKβ + Σ cost·ln(1 + exp(−y·f)), where f = Kβ + b and Σβ = 0. A step is a
weighted ridge regression, which the SMO solver starts from the step before.
"""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._base import _resources
from .._base._progress import Observer
from .._base._report import Status
from .._base._time_slices import take_turns
from .._base._types import Floats
from .._core import SolverProgress
from .._spec.options import Options
from .._spec.schemes import NO_CLASSES
from .engine import DualEngine
from .ridge import RIDGE
from .solution import UNEXAMINED, Coefficients, FunctionReport, Solution, Start
from .store import DualRequest, LocalStore, Store
from .subproblems import CERTAIN_LOGIT, Outcome, Subproblem, solve_subproblems
from .training_set import TrainingSet

_MOST_STEPS = 200
_LEAST_CURVATURE = 1e-12
_LONGEST_PULL = 1e3  # bounds the working targets of badly misclassified rows
_UNIT = 2.0**-53
_CANCELLED = 1e-12  # a duality gap below this share of the objective is mostly rounding
_STEP = RIDGE.replace(precision="float64")
# No step, and a tolerance that lets the solver skip no kernel value of any weight: just K β.
_SUMS_ONLY = _STEP.replace(max_iter=0, tol=1e-12, audit=False)

_Ridge = Callable[[DualRequest], Solution]


def _softplus(z: Floats) -> Floats:
    return np.logaddexp(0, z)


@dataclasses.dataclass(frozen=True)
class _Point:
    beta: Floats
    sums: Floats  # K β
    bias: float

    def towards(self, other: "_Point", length: float) -> "_Point":
        return _Point(
            self.beta + length * (other.beta - self.beta),
            self.sums + length * (other.sums - self.sums),
            self.bias + length * (other.bias - self.bias),
        )


class _Earlier(NamedTuple):
    table: Floats  # [slot, member]
    intercepts: Floats


def _untouched(
    problem: Subproblem, data: TrainingSet, costs: Floats, start: _Earlier | None, status: Status
) -> Outcome:
    """A function that got no time keeps its start, or else is the best constant."""
    if start is not None:
        report = UNEXAMINED._replace(status=status)
        dual_coef = start.table[problem.places()]
        return Outcome(start.intercepts[problem.function], report, dual_coef=dual_coef)
    sides, own_costs = problem.sides(data), problem.own(costs)[problem.places()[1]]
    totals = {sign: own_costs[sides == sign].sum() for sign in (1, -1)}
    loss = sum(own * (math.log(sum(totals.values())) - math.log(own)) for own in totals.values())
    report = FunctionReport(status, gap=1.0, duality_gap=loss)
    return Outcome(math.log(totals[1]) - math.log(totals[-1]), report)


class _Newton:
    """One function's minimisation, which can be taken up again after its time has run out."""

    def __init__(
        self,
        problem: Subproblem,
        data: TrainingSet,
        all_costs: Floats,
        options: Options,
        start: _Earlier | None,
    ) -> None:
        slots, members = problem.places()
        self._used = problem.own(all_costs)[members] > 0
        slots, self.members = slots[self._used], members[self._used]
        self._options = options
        self._y = y = problem.sides(data)[self._used]
        self._costs = costs = problem.own(all_costs)[self.members]
        bias = math.log(costs[y > 0].sum()) - math.log(costs[y < 0].sum())
        self._doubt = 0.0  # how far rounding may have moved f, if it stopped the SMO solver
        self._move_to(_Point(np.zeros(len(y)), np.zeros(len(y)), bias))
        self._earlier: tuple[Floats, float] | None = None  # a start that has yet to be judged
        if start is not None:
            self._earlier = start.table[slots, self.members], start.intercepts[problem.function]
        self._inner_tol = 1.0
        self._stale = 0  # steps since the sums were last computed afresh
        self._seconds = 0.0  # in the SMO solver
        self._computed = self._reused = self.steps = 0
        self.status = Status.MAX_TIME

    def _objective_at(self, point: _Point) -> float:
        losses = self._costs * _softplus(-self._y * (point.sums + point.bias))
        return float((point.beta * point.sums / 2 + losses).sum())

    def _duality_gap_at(self, point: _Point, objective: float) -> float:
        """The divergence of the probabilities that β stands for from those that f gives."""
        margins = self._y * (point.sums + point.bias)
        claimed = self._y * point.beta / self._costs
        outside = np.abs(claimed - claimed.clip(0, 1))
        claimed = claimed.clip(1e-300, 1 - 1e-16)
        wrong = claimed * (np.log(claimed) + _softplus(margins))
        right = (1 - claimed) * (np.log1p(-claimed) + _softplus(-margins))
        divergence = float((self._costs * (wrong + right + outside)).sum())
        if divergence > _CANCELLED * objective:
            return divergence
        # Rounding has eaten it. The χ² divergence is no less, and none of its terms cancel.
        given, other = np.exp(-_softplus(margins)), np.exp(-_softplus(-margins))
        apart = np.abs(claimed - given) + 4 * _UNIT * given * (1 + np.abs(margins))
        squares = float(self._costs @ (apart**2 / np.maximum(given * other, 1e-300) + outside))
        return min(squares, 2 * _CANCELLED * objective)

    def _move_to(self, point: _Point, objective: float | None = None) -> None:
        self._objective = self._objective_at(point) if objective is None else objective
        self._point, self._duality_gap = point, self._duality_gap_at(point, abs(self._objective))
        self.gap = math.sqrt(self._duality_gap / abs(self._objective)) + self._doubt

    def _solve(
        self, ridge: _Ridge, options: Options, targets: Floats, weights: Floats, start: Coefficients
    ) -> tuple[_Point, FunctionReport]:
        began = time.perf_counter()
        found = ridge(
            DualRequest(
                options=options,
                scheme=NO_CLASSES,
                targets=targets,
                weights=weights,
                start=start,
                keep_kernel_sums=True,
            )
        )
        self._seconds += time.perf_counter() - began
        self._computed += found.computed
        self._reused += found.reused
        beta, sums = found.coefficients.table(len(targets))[0], found.coefficients.kernel_sums
        assert sums is not None
        [report] = found.reports
        return _Point(beta, sums[0], found.intercepts[0]), report

    def _afresh(self, ridge: _Ridge, beta: Floats, bias: float) -> _Point:
        start = Coefficients(np.arange(len(beta)), beta[None])
        found, _ = self._solve(ridge, _SUMS_ONLY, self._y, self._costs, start)
        return dataclasses.replace(found, bias=bias)

    def _seconds_afresh(self) -> float:
        """An estimate for `_afresh`, from the speed of the steps. They did at least that work."""
        values = len(self._y) * np.count_nonzero(self._point.beta)
        return self._seconds * min(int(values) / max(self._computed + self._reused, 1), 1)

    def _step(self, ridge: _Ridge, seconds: float) -> Status:
        here, y, gap = self._point, self._y, self.gap
        f = here.sums + here.bias
        wrong, right = np.exp(-_softplus(y * f)), np.exp(-_softplus(-y * f))
        curvature = np.maximum(wrong * np.maximum(right, 1 / _LONGEST_PULL), _LEAST_CURVATURE)
        tol = min(self._inner_tol / 2, max(0.3 * gap * min(gap, 1), self._options.tol / 2))
        there, report = self._solve(
            ridge,
            _STEP.replace(tol=tol, max_time=seconds),
            f + y * wrong / curvature,
            self._costs * curvature / 2,
            Coefficients(np.arange(len(f)), here.beta[None], here.sums[None]),
        )
        status = Status(report.status)
        self._doubt = report.gap if status is Status.ROUNDING else 0.0
        allowed = self._objective * (1 + 1e-13)
        for length in (0.5**k for k in range(30)):
            point = here.towards(there, length)
            if (objective := self._objective_at(point)) <= allowed:
                self._move_to(point, objective)
                break
        self.steps += 1
        self._stale += 1
        if status is not Status.MAX_TIME:
            self._inner_tol = tol
        return status

    def _descend(self, ridge: _Ridge, until: float) -> Status:
        """Take steps, and leave the time to compute the sums afresh after them."""
        limit = self._options.max_iter
        while self.gap > self._options.tol:
            if self.steps >= (_MOST_STEPS if limit < 0 else limit):
                return Status.WORK_LIMIT if limit < 0 else Status.MAX_ITER
            seconds = until - time.perf_counter() - (self._seconds_afresh() if self._stale else 0)
            status = self._step(ridge, seconds) if seconds > 0 else Status.MAX_TIME
            if status is not Status.OPTIMAL and self.gap > self._options.tol:
                return status
        return Status.OPTIMAL

    def advance(self, ridge: _Ridge, until: float) -> None:
        """A gap is judged on sums that were computed afresh.

        Only a fit that is cut short after a single step keeps those of that step's solver.
        """
        if self._earlier is not None:
            resumed, self._earlier = self._afresh(ridge, *self._earlier), None
            self._move_to(min(self._point, resumed, key=self._objective_at))
        while True:
            self.status = self._descend(ridge, until)
            if self._stale <= (0 if self.status is Status.OPTIMAL else 1):
                return
            self._move_to(self._afresh(ridge, self._point.beta, self._point.bias))
            self._stale = 0
            if self.status not in (Status.OPTIMAL, Status.MAX_TIME):
                return

    def outcome(self) -> Outcome:
        report = FunctionReport(
            self.status,
            gap=self.gap,
            dual_objective=self._duality_gap - self._objective,
            duality_gap=self._duality_gap,
            iterations=self.steps,
        )
        dual_coef = np.zeros(len(self._used))
        dual_coef[self._used] = self._point.beta
        return Outcome(
            intercept=self._point.bias,
            dual_coef=dual_coef,
            report=report,
            computed=self._computed,
            reused=self._reused,
        )


class _Watch:
    """Tells the observer of Newton's progress while the SMO solver works on a step."""

    def __init__(self, observer: Observer | None, problems: int, tol: float) -> None:
        self._observer, self._problems, self._tol = observer, problems, tol
        self._began = time.perf_counter()
        self.done = self.steps = 0  # in the functions other than the current one
        self.stopped = False

    def of(self, newton: _Newton) -> Observer | None:
        if (observer := self._observer) is None:
            return None
        gap = newton.gap
        fraction = min(max(math.log(max(gap, self._tol)) / math.log(min(self._tol, 0.5)), 0), 1)

        def observe(inner: SolverProgress) -> bool:
            progress = SolverProgress(
                problems=self._problems,
                problems_done=self.done,
                fraction=fraction,
                gap=gap,
                support_vectors=inner.support_vectors,
                iterations=self.steps + newton.steps,
                seconds=time.perf_counter() - self._began,
            )
            self.stopped = self.stopped or bool(observer(progress))
            return self.stopped

        return observe


class KernelLogisticEngine(DualEngine):
    """A store lasts until the turn of a function with other members, so many labels share one."""

    collects_vectors = True

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,  # noqa: ARG002
        observer: Observer | None = None,
    ) -> Solution:
        deadline = time.perf_counter() + options.max_time
        data, tables = self.data, self._program.tables(self._features, self._features)
        earlier, costs = None, options.C * data.loss_weights()
        if start is not None:
            earlier = _Earlier(start.coefficients.table(len(data)), start.intercepts)

        @functools.lru_cache(maxsize=1)
        def store_on(listed: bytes) -> Store:
            members = np.frombuffer(listed, np.int64)
            return LocalStore(
                self._program,
                tables,
                data.rows[members],
                np.array([0, len(members)]),
                copies=self.data.copies[members],
                cache_bytes=_resources.cache_bytes(options.cache_size, len(members)),
                threads=self.threads,
            )

        def solve(problems: list[Subproblem]) -> Iterator[Outcome]:
            watch = _Watch(observer, len(problems), options.tol)
            begun: dict[int, _Newton] = {}

            def advance(problem: Subproblem, until: float) -> bool:
                if watch.stopped or time.perf_counter() >= until:
                    return watch.stopped
                if problem.function not in begun:
                    begun[problem.function] = _Newton(problem, data, costs, options, earlier)
                newton = begun[problem.function]
                store = store_on(newton.members.astype(np.int64).tobytes())
                watch.steps -= newton.steps
                newton.advance(lambda r: store.solve(r, watch.of(newton), self.threads), until)
                watch.steps += newton.steps
                watch.done += newton.status is not Status.MAX_TIME
                return newton.status is not Status.MAX_TIME

            take_turns(problems, deadline, advance)
            status = Status.STOPPED if watch.stopped else Status.MAX_TIME
            for problem in problems:
                newton = begun.pop(problem.function, None)
                yield (
                    newton.outcome()
                    if newton
                    else _untouched(problem, data, costs, earlier, status)
                )

        return solve_subproblems(data, solve, certain=CERTAIN_LOGIT)
