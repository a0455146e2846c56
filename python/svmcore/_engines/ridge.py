"""Ridge regression. Many targets share one factorisation, and the iterative solvers do the rest."""

import dataclasses
from functools import partial

import numpy as np

from .._base import _data, _resources
from .._base._progress import Observer
from .._base._types import Floats
from .._spec.options import Options
from ..kernels._external import Precomputed
from .linear import PrimalEngine
from .normal_equations import factor_once, is_worth_factoring, solve_positive
from .pacing import CutShortError, Pace
from .smo import SmoEngine
from .solution import Coefficients, FunctionReport, Reports, Solution, Start
from .store import HOST, Host
from .training_set import TrainingSet

# Ridge regression is SVR with a squared loss and no tube.
RIDGE = Options.checked("svr", epsilon=0.0, loss="squared_epsilon_insensitive")
# Factoring the kernel matrix of this many rows takes about as long as SMO does for one target.
_ROWS_PER_TARGET, _MOST_ROWS = 2000, 2**13
_UNFIT = CutShortError, np.linalg.LinAlgError, FloatingPointError


class RidgeEngine(PrimalEngine):
    """With the linear kernel."""

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,  # noqa: ARG002
        observer: Observer | None = None,
    ) -> Solution:
        data, pace = self.data, Pace(options, observer)
        plain = options.penalty == "l2" and options.intercept_scaling is None
        if not (
            data.scheme.has_outputs and plain and options.max_iter and is_worth_factoring(data)
        ):
            return super().solve(options, start=start, observer=observer)
        try:
            found = factor_once(data, options, pace, self.threads)
        except _UNFIT:
            return super().solve(pace.rest(), start=start, observer=observer)
        coef = np.ascontiguousarray(found.coef)
        if not (found.excess <= options.tol**2 * found.least).all():
            finite = np.isfinite(coef).all() and np.isfinite(found.intercepts).all()
            start = Start(coef=coef, intercepts=found.intercepts) if finite else start
            return super().solve(pace.rest(), start=start, observer=observer)
        gaps = np.sqrt(found.excess / np.where(found.least > 0, found.least, 1))
        reports = [
            FunctionReport(gap=gap, dual_objective=above - primal, duality_gap=above, iterations=1)
            for gap, above, primal in zip(
                gaps, options.C * found.excess, options.C * found.objective, strict=True
            )
        ]
        boxes = np.full(len(coef), np.inf)
        return Solution(
            coef=coef, intercepts=found.intercepts, boxes=boxes, reports=Reports.of(reports)
        )


def _target_spreads(data: TrainingSet) -> Floats:
    """The mean deviation of each target."""
    targets = np.atleast_2d(data.targets)
    deviations = np.abs(targets - np.average(targets, 1, data.weights, keepdims=True))
    spreads = np.maximum(
        np.average(deviations, 1, data.weights), 1e-8 * np.abs(targets).max(axis=1)
    )
    return np.where(spreads > 0, spreads, 1.0)


def _times(coefficients: Coefficients, units: Floats) -> Coefficients:
    sums, units = coefficients.kernel_sums, units[:, None]
    values = coefficients.values * units
    return Coefficients(coefficients.support, values, None if sums is None else sums * units)


class KernelRidgeEngine(SmoEngine):
    """Its gap, and so `tol`, is relative to the spread of each target."""

    @property
    def _pays_to_factor(self) -> bool:
        scheme = self.data.scheme
        most = min(_ROWS_PER_TARGET * scheme.functions, _MOST_ROWS)
        return scheme.has_outputs and len(self.data) <= most

    def _prepare_store(self, options: Options) -> None:
        if self._pays_to_factor and self._place == HOST:  # each target's proof reads every row
            self._place = Host("cached")
        super()._prepare_store(options)

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,
        observer: Observer | None = None,
    ) -> Solution:
        pace, spreads = Pace(options, observer), _target_spreads(self.data)
        # One tolerance serves all targets once they are of one size. Powers of two scale exactly.
        units = 2.0 ** np.floor(np.log2(spreads / spreads.min()))
        start = self._factored_start(options, pace) or start
        if start is not None:
            start = Start(
                coefficients=_times(start.coefficients, 1 / units),
                intercepts=start.intercepts / units,
            )
        targets = (self.data.targets.T / units).T
        found = SmoEngine.solve(
            self.on(self.data.with_targets(targets)),
            pace.rest().replace(task=RIDGE.task, loss=RIDGE.loss, tol=options.tol * spreads.min()),
            start=start,
            keep_kernel_sums=keep_kernel_sums,
            observer=observer,
        )
        reports = dataclasses.replace(
            found.reports,
            gap=found.reports.gap * units / spreads,
            dual_objective=found.reports.dual_objective * units**2,
            duality_gap=found.reports.duality_gap * units**2,
        )
        return dataclasses.replace(
            found,
            coefficients=_times(found.coefficients, units),
            intercepts=found.intercepts * units,
            reports=reports,
        )

    def _factored_start(self, options: Options, pace: Pace) -> Start | None:
        """Solves (K + D)β + b = y with Σβ = 0 for all targets at once. SMO then only proves it."""
        data, count = self.data, len(self.data)
        if not (self._pays_to_factor and options.max_iter and data.weights.all()):
            return None
        if 8 * count**2 > _resources.cache_bytes(options.cache_size, 2 * count):
            return None  # the matrix does not fit
        levels = np.median(data.targets, axis=1)
        right = np.column_stack([data.targets.T - levels, np.ones(count)])
        try:
            pace.check(0.0)
            if isinstance(self.kernel, Precomputed):
                system = np.asarray(_data.dense(data.X[np.ix_(data.rows, data.rows)]), np.float64)
            else:
                samples = _data.take_rows(self._features, data.rows)
                system = self._program.gram(samples, samples, self.threads)
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                system.flat[:: count + 1] += 0.5 / (options.C * data.weights)
                solved = pace.factor(
                    partial(solve_positive, right=right, overwrite=True), system, 0.0
                ).T
                offsets = solved[:-1].sum(axis=1) / solved[-1].sum()
        except _UNFIT:
            return None
        table = solved[:-1] - np.outer(offsets, solved[-1])
        if not np.isfinite(table).all():
            return None
        return Start(coefficients=Coefficients.of_table(table), intercepts=levels + offsets)
