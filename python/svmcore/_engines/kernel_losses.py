"""Ridge and logistic regression with any kernel, through the SMO solver and its cache.

Ridge is SVR with a squared loss and no tube. Logistic regression is Newton's method, each step of
which is a weighted ridge regression that starts from the step before.
"""

import dataclasses
import math
import time
from typing import Any

import numpy as np

from .._base._report import STATUSES
from .._spec.loss_options import LossSettings
from .._spec.options import Settings
from .jobs import Observer, report_table
from .pairwise import PairLayout
from .primal import ABSENT_LOGIT
from .solver import Solution, Solver
from .training_set import Coefficients

_MOST_STEPS = 200
_LEAST_CURVATURE = 1e-12
_LONGEST_PULL = 1e3  # bounds the working targets of badly misclassified rows
_RIDGE = Settings(task="svr", epsilon=0.0, squared_loss=True)


def target_spread(solver: Solver) -> float:
    """What `tol` is relative to in kernel ridge: the mean deviation of y."""
    data = solver.data
    deviations = np.abs(data.targets - np.average(data.targets, weights=data.weights))
    spread = float(np.average(deviations, weights=data.weights))
    return max(spread, 1e-8 * float(np.abs(data.targets).max())) or 1.0


def solve_ridge(
    solver: Solver, settings: LossSettings, start: Coefficients | None, observer: Observer
) -> Solution:
    spread = target_spread(solver)
    asked = dataclasses.replace(
        _RIDGE,
        C=settings.C,
        tol=settings.tol * spread,
        max_iter=settings.max_iter,
        max_time=settings.max_time,
    )
    solution = solver.solve(asked, start=start, observer=observer)
    solution.reports["gap"] /= spread
    return solution


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp(0, z))


class _LogisticPair:
    """Minimises ½ βᵀKβ + Σ cost·ln(1 + exp(−y·f)), where f = Kβ + b and Σβ = 0."""

    def __init__(self, store: Any, y: np.ndarray, costs: np.ndarray, threads: int) -> None:
        self._store, self._y, self._costs, self._threads = store, y, costs, threads
        self.beta, self._sums = np.zeros(len(y)), np.zeros(len(y))
        self.bias = math.log(costs[y > 0].sum()) - math.log(costs[y < 0].sum())
        self.computed = self.reused = 0

    def _ridge(
        self,
        settings: Settings,
        targets: np.ndarray,
        weights: np.ndarray,
        start: Coefficients,
        observer: Observer,
    ) -> dict[str, Any]:
        found: dict[str, Any] = self._store.solve(
            settings, targets, weights, start, True, observer, self._threads
        )
        self.computed += found["computed"]
        self.reused += found["reused"]
        found["beta"] = np.zeros(len(targets))
        found["beta"][found["support"]] = found["values"][0]
        return found

    def resume(self, beta: np.ndarray, bias: float) -> None:
        """Go on from an earlier model, unless it is worse than none."""
        start = Coefficients(np.arange(len(beta)), beta[None])
        no_steps = dataclasses.replace(_RIDGE, max_iter=0, precision="float64", audit=False)
        found = self._ridge(no_steps, self._y, self._costs, start, None)
        point = found["beta"], found["kernel_sums"][0], bias
        if self._objective(*point) < self.objective():
            self.beta, self._sums, self.bias = point

    def _objective(self, beta: np.ndarray, sums: np.ndarray, bias: float) -> float:
        return float((beta * sums / 2 + self._costs * _softplus(-self._y * (sums + bias))).sum())

    def objective(self) -> float:
        return self._objective(self.beta, self._sums, self.bias)

    def duality_gap(self) -> float:
        """The divergence of the probabilities that β stands for from those that f gives."""
        margins = self._y * (self._sums + self.bias)
        claimed = self._y * self.beta / self._costs
        outside = np.abs(claimed - claimed.clip(0, 1))
        claimed = claimed.clip(1e-300, 1 - 1e-16)
        wrong = claimed * (np.log(claimed) + _softplus(margins))
        right = (1 - claimed) * (np.log1p(-claimed) + _softplus(-margins))
        return max(float((self._costs * (wrong + right + outside)).sum()), 0.0)

    def step(self, tol: float, max_time: float, observer: Observer) -> str:
        """One Newton step. Returns the status, which is "optimal" if another may follow."""
        f = self._sums + self.bias
        wrong, right = np.exp(-_softplus(self._y * f)), np.exp(-_softplus(-self._y * f))
        curvature = np.maximum(wrong * np.maximum(right, 1 / _LONGEST_PULL), _LEAST_CURVATURE)
        found = self._ridge(
            dataclasses.replace(_RIDGE, tol=tol, max_time=max_time, precision="float64"),
            f + self._y * wrong / curvature,
            self._costs * curvature / 2,
            Coefficients(np.arange(len(f)), self.beta[None], self._sums[None]),
            observer,
        )
        status = STATUSES[found["reports"]["status"][0]]
        here = self.beta, self._sums, self.bias
        there = found["beta"], found["kernel_sums"][0], found["intercepts"][0]
        allowed = self.objective() * (1 + 1e-13)
        for length in 0.5 ** np.arange(30):
            point = [old + length * (new - old) for old, new in zip(here, there, strict=True)]
            if self._objective(*point) <= allowed:
                self.beta, self._sums, self.bias = point
                break
        return status


def _minimise(
    pair: _LogisticPair, settings: LossSettings, deadline: float, watch: Any
) -> dict[str, Any]:
    """Returns a row of the table of reports. watch(gap, steps) gives each step's observer."""
    most = _MOST_STEPS if settings.max_iter < 0 else settings.max_iter
    steps, status, inner_tol = 0, "optimal", 1.0
    while True:
        objective, duality_gap = pair.objective(), pair.duality_gap()
        gap = math.sqrt(duality_gap / abs(objective))
        if gap <= settings.tol:
            status = "optimal"
            break
        if status == "optimal" and steps >= most:
            status = "work_limit" if settings.max_iter < 0 else "max_iter"
        if status != "optimal":
            break
        inner_tol = min(inner_tol / 2, max(0.3 * gap * min(gap, 1), settings.tol / 2))
        status = pair.step(inner_tol, deadline - time.perf_counter(), watch(gap, steps))
        steps += 1
    return {
        "status": STATUSES.index(status),
        "gap": gap,
        "dual_objective": duality_gap - objective,
        "duality_gap": duality_gap,
        "iterations": steps,
    }


def solve_logistic(
    solver: Solver,
    settings: LossSettings,
    start: tuple[Coefficients, np.ndarray] | None,
    observer: Observer,
) -> Solution:
    """One against one, like every kernel model. `start` has the coefficients and the intercepts."""
    began = time.perf_counter()
    data, layout = solver.data, PairLayout(solver.data)
    count = len(layout.pairs)
    values, intercepts, reports = layout.table(), np.zeros(count), report_table(count)
    earlier = None if start is None else layout.spread(start[0])
    computed = reused = position = 0

    def watch(gap: float, steps: int) -> Observer:
        if observer is None:
            return None
        done = min(max(math.log(gap) / math.log(min(settings.tol, 0.5)), 0), 1)
        steps += int(reports["iterations"].sum())
        return lambda *inner: observer(
            count, position, done, gap, inner[4], steps, time.perf_counter() - began
        )

    for position, classes in enumerate(layout.pairs):
        if (sign := layout.one_sided(classes, data.weights)) is not None:
            intercepts[position] = -sign * ABSENT_LOGIT
            continue
        slots, members = layout.places(classes)
        slots, members = (array[data.weights[members] > 0] for array in (slots, members))
        pair = _LogisticPair(
            solver.store_on(data.rows[members], np.array([0, len(members)])),
            np.where(data.codes[members] == layout.positive_class(classes), 1.0, -1.0),
            settings.C * data.weights[members],
            solver.threads,
        )
        if start is not None and earlier is not None:
            pair.resume(earlier[slots, members], start[1][position])
        now = time.perf_counter()
        share = (began + settings.max_time - now) * min(1, 2 / (count - position + 1))
        stopped = (reports["status"] == STATUSES.index("stopped")).any()
        limits = dataclasses.replace(settings, max_iter=0) if stopped else settings
        for name, value in _minimise(pair, limits, now + share, watch).items():
            reports[name][position] = value
        values[slots, members], intercepts[position] = pair.beta, pair.bias
        computed, reused = computed + pair.computed, reused + pair.reused

    support = np.flatnonzero(values.any(axis=0))
    return Solution(
        Coefficients(support, values[:, support]),
        intercepts=intercepts,
        boxes=np.full(count, math.inf),
        reports=reports,
        computed=computed,
        reused=reused,
        serial_seconds=0.0,
    )
