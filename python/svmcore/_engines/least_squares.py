"""Least squares without a penalty: of all the best w, the shortest.

With A the centred rows times the roots of their weights, and t the targets likewise, this minimises
‖A w − t‖². LAPACK factors A a block of rows at a time. Where its triangle would be larger than the
data, conjugate gradients run instead; from w = 0 they stay in A's row space, so reach the same w.
"""

import math
import operator
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._base._pools import submit
from .._base._progress import Observer
from .._base._report import Status
from .._base._types import Features
from .._spec.options import Options
from .._spec.schemes import NO_CLASSES
from .engine import Engine
from .solution import FunctionReport, Reports, Solution, Start
from .training_set import TrainingSet

_BLOCK_VALUES = 2**18
_SMALL_FACTOR = 2**22  # entries that are affordable however little data there is
_STEPS_PER_RANK = 20
_MOST_ROWS = 2**13  # in one sum, whose rounding error grows with their number
_QUICK_FACTORING = 2**27  # operations
_POLL_SECONDS = 0.05
_UNIT = 2.0**-53


class _CutShortError(Exception):
    """A limit or the callback ended the fit before it had any w."""


def _exact_combination(factors: np.ndarray, X: Features) -> np.ndarray:
    """factors @ X, rounded once."""
    X = X.tocsr() if _data.is_sparse(X) else np.ascontiguousarray(X)
    starts = np.array([0, len(factors)])
    return np.ravel(
        _core.linear_coef(_data.table(X), NO_CLASSES, starts, factors, np.zeros(X.shape[1]))
    )


class _System:
    def __init__(self, data: TrainingSet, options: Options, observer: Observer | None) -> None:
        self._data, self._options, self._observer = data, options, observer
        self._began = time.perf_counter()
        self.columns: int = data.X.shape[1]
        self.steps, self.status = 0, Status.OPTIMAL
        self._roots = np.sqrt(data.weights)
        # Columns with a large offset have it subtracted as they are read. The centre is the rest.
        self._origin, self._centre = np.zeros(self.columns), np.zeros(self.columns)
        self._part_rows = min(
            int(_BLOCK_VALUES * data.X.shape[0] / max(data.X.size, 1)) + 1, _MOST_ROWS
        )
        self._level, targets = 0.0, data.targets
        for _ in range(2 * options.fit_intercept):  # the second mean is the first one's error
            mean = float(np.average(targets, weights=data.weights))
            self._level, targets = self._level + mean, targets - mean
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
            if not self._may_go_on(0.0, 1.0):
                raise _CutShortError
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
            yield np.column_stack([centred * self._roots[part, None], self.targets[part]])

    def normal_product(
        self, w: np.ndarray, t: np.ndarray | None, combine: Callable[..., Any] = operator.matmul
    ) -> tuple[np.ndarray, float]:
        """Aᵀr and ‖r‖², for r = A w − t."""
        product, square, shift = np.zeros(self.columns), 0.0, self._centre @ w
        for part, X in self._parts():
            r = self._roots[part] * (combine(w, X.T) - shift) - (0 if t is None else t[part])
            pull = self._roots[part] * r
            product += combine(pull, X) - combine(pull, np.ones((len(r), 1))) * self._centre
            square += r @ r
        return product, square

    def _size(self, w: np.ndarray) -> float:
        return float(np.linalg.norm(self.targets) + np.linalg.norm(self.norms * w))

    def gap(self, gradient: np.ndarray, w: np.ndarray) -> float:
        """The largest entry of Aᵀr, relative to the terms that it is made of."""
        size = self._size(w)
        return float(np.abs(gradient / self.norms).max() / size) if size else 0.0

    def certify(self, w: np.ndarray) -> tuple[float, np.ndarray, float]:
        """A bound on the gap in exact arithmetic, with Aᵀr and ‖r‖².

        A sum of k terms errs by at most k units times their sizes, and a compensated one by one.
        Over a row's m terms, those sizes come to at most √m times the size in the gap.
        """
        X = self._data.X
        width = self.columns
        if _data.is_sparse(X):
            width = int(np.diff(X.indptr).max() + np.count_nonzero(self._origin))
        height = min(self._part_rows, len(self._data))
        parts, size, tol = math.ceil(len(self._data) / height), self._size(w), self._options.tol
        for combine, across, down in (operator.matmul, width, height), (_exact_combination, 1, 1):
            gradient, square = self.normal_product(w, self.targets, combine)
            gap = self.gap(gradient, w)
            units = (across + 8) * math.sqrt(width + 1) * size
            units += 2 * (down + parts + 8) * math.sqrt(square)
            error = 1.01 * _UNIT * units / size if size else 0.0
            if not gap - error <= tol < gap + error:
                break
        return gap + error, gradient, square

    def intercept(self, w: np.ndarray) -> float:
        return math.fsum([self._level, *(-self._origin * w), -self._centre @ w])

    def _may_go_on(self, fraction: float, gap: float) -> bool:
        seconds = time.perf_counter() - self._began
        progress = _core.SolverProgress(
            fraction=fraction, gap=gap, iterations=self.steps, seconds=seconds
        )
        if self._observer and self._observer(progress):
            self.status = Status.STOPPED
        elif seconds >= self._options.max_time:
            self.status = Status.MAX_TIME
        return self.status not in (Status.STOPPED, Status.MAX_TIME)

    def may_step(self, fraction: float, gap: float) -> bool:
        if self._may_go_on(fraction, gap) and self.steps == self._options.max_iter:
            self.status = Status.MAX_ITER
        self.steps += self.status == Status.OPTIMAL
        return self.status == Status.OPTIMAL

    def factor(self, routine: Callable[..., Any], matrix: np.ndarray, fraction: float) -> Any:
        """routine(matrix). LAPACK cannot be interrupted, so a long call gets a thread to end on."""
        if matrix.size * min(matrix.shape) <= _QUICK_FACTORING:
            return routine(matrix)
        pool = ThreadPoolExecutor(1)
        pending = submit(pool, partial(routine, matrix))
        pool.shutdown(wait=False)
        while not wait([pending], _POLL_SECONDS).done:
            if not self._may_go_on(fraction, 1.0):
                raise _CutShortError
        return pending.result()


def _is_worth_factoring(data: TrainingSet) -> bool:
    columns = data.X.shape[1]
    return bool(min(columns, len(data)) * columns <= max(_SMALL_FACTOR, data.X.size / 16))


def _by_factoring(system: _System, cutoff: float) -> np.ndarray:
    triangle: Any = np.zeros((0, system.columns + 1))
    done = 0.0
    for block in system.blocks():
        if not system.may_step(done, 1.0):
            break
        stacked = np.vstack([triangle, block])
        triangle = system.factor(partial(np.linalg.qr, mode="r"), stacked, done)
        done += len(block) / len(system.targets)
    w, rank = system.factor(
        partial(_shortest, norms=system.given_norms, cutoff=cutoff), triangle, done
    )
    if rank < system.columns and system.status == Status.OPTIMAL:
        # What was dropped lies in the last digits of the columns as given, offsets included.
        system.norms = system.given_norms
    return np.asarray(w)


def _shortest(triangle: np.ndarray, norms: np.ndarray, cutoff: float) -> tuple[np.ndarray, int]:
    """w and the rank, which is judged on columns of equal length, so that units cannot hide one."""
    left, values, right = np.linalg.svd(triangle[:, :-1] / norms, full_matrices=False)
    kept = values > cutoff
    along = left[:, kept].T @ triangle[:, -1] / values[kept]
    if len(along) == len(norms):
        return along @ right / norms, len(along)
    # The shortest w whose components along the kept directions are these. Large rows go first,
    # which keeps a QR factorisation accurate however unequal they are.
    order = np.argsort(-norms, kind="stable")
    basis, upper = np.linalg.qr((right[kept] * norms).T[order])
    w = np.empty(len(norms))
    w[order] = basis @ np.linalg.solve(upper.T, along)
    return w, len(along)


def _by_conjugate_gradients(system: _System, tol: float) -> np.ndarray:
    w = np.zeros(system.columns)
    gradient = system.normal_product(w, system.targets)[0]
    direction = -gradient
    most = 100 + _STEPS_PER_RANK * min(system.columns, len(system.targets))
    while (gap := system.gap(gradient, w)) > max(tol / 2, _UNIT):
        if system.steps >= most:
            system.status = Status.WORK_LIMIT
        if system.status != Status.OPTIMAL or not system.may_step(
            math.log(gap, min(tol, 0.5)), gap
        ):
            break
        product, bend = system.normal_product(direction, None)
        energy = gradient @ gradient
        w += energy / bend * direction
        gradient = gradient + energy / bend * product
        direction = gradient @ gradient / energy * direction - gradient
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
        data = self.data
        system = _System(data, options, observer)
        try:
            with np.errstate(over="ignore"):
                system.survey()
            if _is_worth_factoring(data):
                w = _by_factoring(system, 8 * _UNIT * (system.columns + math.sqrt(len(data))))
            else:
                w = _by_conjugate_gradients(system, options.tol)
            gap, gradient, square = system.certify(w)
        except _CutShortError:
            w = gradient = np.zeros(system.columns)
            square = float(system.targets @ system.targets)
            gap = float(square > 0)

        short = Status.ROUNDING if system.status is Status.OPTIMAL else system.status
        duality_gap = abs(2 * gradient @ w) if gap <= options.tol else square
        report = FunctionReport(
            Status.OPTIMAL if gap <= options.tol else short,
            gap=gap,
            dual_objective=duality_gap - square,
            duality_gap=duality_gap,
            iterations=system.steps,
        )
        intercepts, boxes = np.array([system.intercept(w)]), np.array([np.inf])
        return Solution(
            coef=w[None], intercepts=intercepts, boxes=boxes, reports=Reports.of([report])
        )
