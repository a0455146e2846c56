"""Least squares without a penalty: of all the best w, the shortest.

With A the centred rows times the roots of their weights, and t the targets likewise, this minimises
‖A w − t‖². LAPACK factors A a block of rows at a time. Where its triangle would be larger than the
data, conjugate gradients run instead; from w = 0 they stay in A's row space, so reach the same w.
Many targets share the factorisation.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._base._progress import Observer
from .._base._report import Status
from .._base._types import Features, Floats
from .._spec.options import Options
from .._spec.outputs import ManyTargets
from .engine import Engine
from .pacing import CutShortError, Pace
from .solution import FunctionReport, Reports, Solution, Start
from .training_set import TrainingSet

_BLOCK_VALUES = 2**18
_SMALL_FACTOR = 2**22  # entries that are affordable however little data there is
_STEPS_PER_RANK = 20
_MOST_ROWS = 2**13  # in one sum, whose rounding error grows with their number
_UNIT = 2.0**-53


def _exact_combination(factors: np.ndarray, X: Features) -> np.ndarray:
    """factors @ X, rounded once."""
    X = X.tocsr() if _data.is_sparse(X) else np.ascontiguousarray(X)
    scheme, starts = ManyTargets(1, len(factors)), np.array([0, X.shape[0]])
    return _core.linear_coef(_data.table(X), scheme, starts, factors, np.zeros(X.shape[1]))


class _System:
    """w, t and the gradients have a row for each target."""

    def __init__(self, data: TrainingSet, options: Options, pace: Pace) -> None:
        self._data, self._options, self._pace = data, options, pace
        self.columns: int = data.X.shape[1]
        self._roots = np.sqrt(data.weights)
        # Columns with a large offset have it subtracted as they are read. The centre is the rest.
        self._origin, self._centre = np.zeros(self.columns), np.zeros(self.columns)
        self._part_rows = min(
            int(_BLOCK_VALUES * data.X.shape[0] / max(data.X.size, 1)) + 1, _MOST_ROWS
        )
        targets = np.ascontiguousarray(np.atleast_2d(data.targets))
        self._levels = np.zeros(len(targets))
        for _ in range(2 * options.fit_intercept):  # the second mean is the first one's error
            means = np.average(targets, axis=1, weights=data.weights)
            self._levels, targets = self._levels + means, targets - means[:, None]
        self.targets = self._roots * targets

    def survey(self) -> None:
        """Find the columns' centres, and the lengths that their errors are in proportion to."""
        self._centre, self.given_norms = self._moments()
        self.norms = self.given_norms
        far = np.abs(self._centre) * math.sqrt(self._data.weights.sum()) > 0.97 * self.norms
        if far.any():
            self._origin = np.where(far, self._centre, 0)
            self._centre, self.norms = self._moments()

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        weights = self._data.weights
        sums, squares = np.zeros(self.columns), np.zeros(self.columns)
        for part, X in self._parts():
            self._pace.check(0.0)
            sums += weights[part] @ X
            squares += weights[part] @ (X.multiply(X) if _data.is_sparse(X) else X * X)
        if not np.isfinite(squares).all():
            raise ValueError("The squares of X overflow float64: scale the features.")
        centre = sums * (self._options.fit_intercept / weights.sum())
        return centre, np.where(squares > 0, np.sqrt(squares), 1)

    def _parts(self, rows: int | None = None) -> Iterator[tuple[slice, Any]]:
        rows, moved = rows or self._part_rows, self._origin.any()
        for first in range(0, len(self._data), rows):
            part = slice(first, first + rows)
            X = self._data.X[self._data.rows[part]].astype(np.float64, copy=False)
            if moved and _data.is_sparse(X):
                X = X - type(X)(self._origin[None])[np.zeros(X.shape[0], int)]
            elif moved:
                X = X - self._origin
            yield part, X

    def blocks(self) -> Iterator[np.ndarray]:
        """The rows of [A, t], dense."""
        for part, X in self._parts(max(2 * self.columns, _BLOCK_VALUES // self.columns)):
            centred = _data.dense(X) - self._centre
            yield np.hstack([centred * self._roots[part, None], self.targets[:, part].T])

    def normal_product(
        self, w: Floats, t: Floats | None, combine: Callable[..., Any] = operator.matmul
    ) -> tuple[Floats, Floats]:
        """Aᵀr and ‖r‖², for r = A w − t."""
        product, square, shift = np.zeros(w.shape), np.zeros(len(w)), (w @ self._centre)[:, None]
        for part, X in self._parts():
            r = self._roots[part] * (combine(w, X.T) - shift) - (0 if t is None else t[:, part])
            pull = self._roots[part] * r
            product += combine(pull, X) - combine(pull, np.ones((X.shape[0], 1))) * self._centre
            square += np.einsum("tr,tr->t", r, r)
        return product, square

    def _size(self, w: Floats, t: Floats) -> Floats:
        size = np.linalg.norm(t, axis=1) + np.linalg.norm(self.norms * w, axis=1)
        return np.where(size > 0, size, np.inf)

    def gap(self, gradient: Floats, w: Floats, t: Floats) -> Floats:
        """The largest entry of Aᵀr, relative to the terms that it is made of."""
        return np.asarray(np.abs(gradient / self.norms).max(axis=1) / self._size(w, t))

    def certify(self, w: Floats, t: Floats) -> list[FunctionReport]:
        """The gaps are bounds on those in exact arithmetic.

        A sum of k terms errs by at most k units times their sizes, and a compensated one by one.
        Over a row's m terms, those sizes come to at most √m times the size in the gap.
        """
        X = self._data.X
        width = self.columns
        if _data.is_sparse(X):
            width = int(np.diff(X.indptr).max() + np.count_nonzero(self._origin))
        height = min(self._part_rows, len(self._data))
        parts, size, tol = math.ceil(len(self._data) / height), self._size(w, t), self._options.tol
        for combine, across, down in (operator.matmul, width, height), (_exact_combination, 1, 1):
            gradient, square = self.normal_product(w, t, combine)
            gap = self.gap(gradient, w, t)
            units = (across + 8) * math.sqrt(width + 1) * np.isfinite(size)
            error = 1.01 * _UNIT * (units + 2 * (down + parts + 8) * np.sqrt(square) / size)
            if not ((gap - error <= tol) & (tol < gap + error)).any():
                break
        return list(map(self.report, gap + error, (gradient * w).sum(axis=1), square))

    def report(self, gap: float, slope: float, square: float) -> FunctionReport:
        pace, met = self._pace, gap <= self._options.tol
        short = Status.ROUNDING if pace.status is Status.OPTIMAL else pace.status
        duality_gap = abs(2 * slope) if met else square
        return FunctionReport(
            Status.OPTIMAL if met else short,
            gap=gap,
            dual_objective=duality_gap - square,
            duality_gap=duality_gap,
            iterations=pace.steps,
        )

    def intercepts(self, coef: Floats) -> Floats:
        pairs = zip(self._levels, coef, strict=True)
        return np.array([math.fsum([b, *(-self._origin * w), -self._centre @ w]) for b, w in pairs])


def _is_worth_factoring(data: TrainingSet) -> bool:
    columns = data.X.shape[1]
    return bool(min(columns, len(data)) * columns <= max(_SMALL_FACTOR, data.X.size / 16))


def _by_factoring(system: _System, pace: Pace, cutoff: float) -> Floats:
    triangle: Any = np.zeros((0, system.columns + len(system.targets)))
    done = 0.0
    for block in system.blocks():
        if not pace.may_step(done, 1.0):
            break
        stacked = np.vstack([triangle, block])
        # The rows below those of the features hold only what no w can fit.
        triangle = pace.factor(partial(np.linalg.qr, mode="r"), stacked, done)[: system.columns + 1]
        done += len(block) / system.targets.shape[1]
    w, rank = pace.factor(
        partial(_shortest, norms=system.given_norms, cutoff=cutoff), triangle, done
    )
    if rank < system.columns and pace.status == Status.OPTIMAL:
        # What was dropped lies in the last digits of the columns as given, offsets included.
        system.norms = system.given_norms
    return np.ascontiguousarray(w)


def _shortest(triangle: np.ndarray, norms: np.ndarray, cutoff: float) -> tuple[np.ndarray, int]:
    """w and the rank, which is judged on columns of equal length, so that units cannot hide one."""
    features, targets = np.hsplit(triangle, [len(norms)])
    left, values, right = np.linalg.svd(features / norms, full_matrices=False)
    kept = values > cutoff
    along, rank = targets.T @ left[:, kept] / values[kept], int(kept.sum())
    if rank == len(norms):
        return along @ right / norms, rank
    # The shortest w whose components along the kept directions are these. Large rows go first,
    # which keeps a QR factorisation accurate however unequal they are.
    order = np.argsort(-norms, kind="stable")
    basis, upper = np.linalg.qr((right[kept] * norms).T[order])
    w = np.empty((len(along), len(norms)))
    w[:, order] = (basis @ np.linalg.solve(upper.T, along.T)).T
    return w, rank


def _by_conjugate_gradients(system: _System, pace: Pace, t: Floats, tol: float) -> Floats:
    """For one target."""
    w = np.zeros((1, system.columns))
    gradient = system.normal_product(w, t)[0]
    direction = -gradient
    most = 100 + _STEPS_PER_RANK * min(system.columns, t.size)
    while (gap := system.gap(gradient, w, t).item()) > max(tol / 2, _UNIT):
        if pace.steps >= most:
            pace.status = Status.WORK_LIMIT
        if pace.status != Status.OPTIMAL or not pace.may_step(math.log(gap, min(tol, 0.5)), gap):
            break
        product, bend = system.normal_product(direction, None)
        energy = np.vdot(gradient, gradient)
        w += energy / bend * direction
        gradient = gradient + energy / bend * product
        direction = np.vdot(gradient, gradient) / energy * direction - gradient
    return w


class LeastSquaresEngine(Engine):
    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,  # noqa: ARG002
        keep_kernel_sums: bool = False,  # noqa: ARG002
        observer: Observer | None = None,
    ) -> Solution:
        data, pace = self.data, Pace(options, observer)
        system = _System(data, options, pace)
        coef, reports = np.zeros((len(system.targets), system.columns)), list[FunctionReport]()
        with suppress(CutShortError):
            with np.errstate(over="ignore"):
                system.survey()
            if _is_worth_factoring(data):
                cutoff = 8 * _UNIT * (system.columns + math.sqrt(len(data)))
                coef = _by_factoring(system, pace, cutoff)
                reports = system.certify(coef, system.targets)
            for at in range(len(reports), len(coef)):
                pace.steps, pace.status, t = 0, Status.OPTIMAL, system.targets[at, None]
                coef[at] = w = _by_conjugate_gradients(system, pace, t, options.tol)
                reports += system.certify(w, t)
        reports += [system.report(float(t.any()), 0, t @ t) for t in system.targets[len(reports) :]]
        return Solution(
            coef=coef,
            intercepts=system.intercepts(coef),
            boxes=np.full(len(coef), np.inf),
            reports=Reports.of(reports),
        )
