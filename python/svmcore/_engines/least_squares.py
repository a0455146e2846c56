"""Least squares without a penalty: of all the best w, the shortest.

With A the centred rows times the roots of their weights, and t the targets likewise, this minimises
‖A w − t‖². LAPACK factors A a block of rows at a time. Where its triangle would be larger than the
data, conjugate gradients run instead; from w = 0 they stay in A's row space, so reach the same w.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import _data
from .._base._report import STATUSES
from .._spec.loss_options import LossSettings
from .jobs import Observer, Reports, report_table
from .training_set import TrainingSet

_BLOCK_VALUES = 2**18
_SMALL_FACTOR = 2**22  # entries that are affordable however little data there is
_STEPS_PER_RANK = 20


class _System:
    def __init__(self, data: TrainingSet, settings: LossSettings, observer: Observer) -> None:
        self._data, self._settings, self._observer = data, settings, observer
        self._began = time.perf_counter()
        self.columns: int = data.X.shape[1]
        self.steps, self.status = 0, "optimal"
        total = data.weights.sum()
        self._roots = np.sqrt(data.weights)
        self._centre, self._level = np.zeros(self.columns), 0.0
        self.norms = np.zeros(self.columns)  # before centring: rounding errors are in proportion
        for part, X in self._parts():
            self._centre += data.weights[part] @ X
            self.norms += data.weights[part] @ (X.multiply(X) if _data.is_sparse(X) else X * X)
        if not np.isfinite(self.norms).all():
            raise ValueError("The squares of X overflow float64: scale the features.")
        self.norms = np.where(self.norms > 0, np.sqrt(self.norms), 1)
        self._centre *= settings.fit_intercept / total
        if settings.fit_intercept:
            self._level = float(np.average(data.targets, weights=data.weights))
        self.targets = self._roots * (data.targets - self._level)

    def _parts(self, rows: int | None = None) -> Iterator[tuple[slice, Any]]:
        X = self._data.X
        rows = rows or int(_BLOCK_VALUES * X.shape[0] / max(X.size, 1)) + 1
        for first in range(0, len(self._data), rows):
            part = slice(first, first + rows)
            yield part, X[self._data.rows[part]].astype(np.float64, copy=False)

    def blocks(self) -> Iterator[np.ndarray]:
        """The rows of [A, t], dense."""
        for part, X in self._parts(max(2 * self.columns, _BLOCK_VALUES // self.columns)):
            centred = _data.dense(X) - self._centre
            yield np.column_stack([centred * self._roots[part, None], self.targets[part]])

    def normal_product(self, w: np.ndarray, t: np.ndarray | None) -> tuple[np.ndarray, float]:
        """Aᵀr and ‖r‖², for r = A w − t."""
        product, square = np.zeros(self.columns), 0.0
        for part, X in self._parts():
            r = self._roots[part] * (X @ w - self._centre @ w) - (0 if t is None else t[part])
            product += (self._roots[part] * r) @ X - (self._roots[part] @ r) * self._centre
            square += r @ r
        return product, square

    def gap(self, gradient: np.ndarray, w: np.ndarray) -> float:
        """The largest entry of Aᵀr, relative to the terms that it is made of."""
        size = np.linalg.norm(self.targets) + np.linalg.norm(self.norms * w)
        return float(np.abs(gradient / self.norms).max() / size) if size else 0.0

    def intercept(self, w: np.ndarray) -> float:
        return float(self._level - self._centre @ w)

    def may_step(self, fraction: float, gap: float) -> bool:
        seconds = time.perf_counter() - self._began
        if self._observer and self._observer(1, 0, fraction, gap, 0, self.steps, seconds):
            self.status = "stopped"
        elif seconds >= self._settings.max_time:
            self.status = "max_time"
        elif self.steps == self._settings.max_iter:
            self.status = "max_iter"
        self.steps += self.status == "optimal"
        return self.status == "optimal"


def _is_worth_factoring(data: TrainingSet) -> bool:
    columns = data.X.shape[1]
    return bool(min(columns, len(data)) * columns <= max(_SMALL_FACTOR, data.X.size / 16))


def _by_factoring(system: _System, cutoff: float) -> np.ndarray:
    triangle: Any = np.zeros((0, system.columns + 1))
    seen = 0
    for block in system.blocks():
        if not system.may_step(seen / len(system.targets), 1.0):
            break
        triangle, seen = np.linalg.qr(np.vstack([triangle, block]), mode="r"), seen + len(block)
    # The rank is judged on columns of equal length, so that units cannot hide one.
    left, values, right = np.linalg.svd(triangle[:, :-1] / system.norms, full_matrices=False)
    kept = values > cutoff
    along = left[:, kept].T @ triangle[:, -1] / values[kept]
    if kept.sum() == system.columns:
        return np.asarray(along @ right / system.norms)
    # The shortest w whose components along the kept directions are these. Large rows go first,
    # which keeps a QR factorisation accurate however unequal they are.
    order = np.argsort(-system.norms, kind="stable")
    basis, upper = np.linalg.qr((right[kept] * system.norms).T[order])
    w = np.empty(system.columns)
    w[order] = basis @ np.linalg.solve(upper.T, along)
    return w


def _by_conjugate_gradients(system: _System, tol: float) -> np.ndarray:
    w = np.zeros(system.columns)
    gradient = system.normal_product(w, system.targets)[0]
    direction = -gradient
    most = 100 + _STEPS_PER_RANK * min(system.columns, len(system.targets))
    while (gap := system.gap(gradient, w)) > tol / 2:
        if system.steps >= most:
            system.status = "work_limit"
        if system.status != "optimal" or not system.may_step(math.log(gap, min(tol, 0.5)), gap):
            break
        product, bend = system.normal_product(direction, None)
        energy = gradient @ gradient
        w += energy / bend * direction
        gradient = gradient + energy / bend * product
        direction = gradient @ gradient / energy * direction - gradient
    return w


def fit_least_squares(
    data: TrainingSet, settings: LossSettings, observer: Observer
) -> tuple[np.ndarray, np.ndarray, Reports]:
    """coef, intercept and the table of reports."""
    with np.errstate(over="ignore"):
        system = _System(data, settings, observer)
    if _is_worth_factoring(data):
        noise = np.finfo(np.float64).eps * 4 * (system.columns + math.sqrt(len(data)))
        w = _by_factoring(system, noise)
    else:
        w = _by_conjugate_gradients(system, settings.tol)

    gradient, square = system.normal_product(w, system.targets)
    gap = system.gap(gradient, w)
    short = "rounding" if system.status == "optimal" else system.status
    reports = report_table(1)
    reports["status"][0] = STATUSES.index("optimal" if gap <= settings.tol else short)
    reports["gap"][0] = gap
    reports["iterations"][0] = system.steps
    reports["duality_gap"][0] = abs(2 * gradient @ w)
    reports["dual_objective"][0] = reports["duality_gap"][0] - square
    return w[None], np.array([system.intercept(w)]), reports
