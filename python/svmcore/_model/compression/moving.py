"""Moves the vectors to where they fit best, by L-BFGS.

The coefficients are solved for at every point, so the loss depends on the vectors alone (variable
projection, Golub and Pereyra 1973). Its gradient is that with the coefficients held fixed.
"""

import math

import numpy as np

from ..._base import _data
from ..._base._types import Booleans, Features, Floats
from ...kernels import Kernel
from .coefficients import Map, Regression, solve
from .derivatives import KernelOnRows, reads_vectors

_BLOCK_VALUES = 2**17  # of the kernel; its operations then stay in the processor's cache
_MOST_DENSE_VALUES = 2**25
_NARROW = 1024  # sparse rows of up to so many columns are computed as dense ones anyway
_STORED_SHARE = 0.25  # of the original's entries, that wide sparse vectors may fill in all
_FEWEST_STEPS, _MOST_STEPS = 3, 400
_FIRST_STEP = 0.02  # of the vectors' spread
_CLOSE_ENOUGH = 2e-4  # of the targets' variance
_FLOAT32_ERROR = 1e-4  # of the spread of the kernel's values


def _cost_of_step(kernel: Kernel, X: Features, count: int, problems: list[Regression]) -> float:
    """Roughly in nanoseconds, but from the sizes alone, so that results repeat."""
    program, (rows, columns) = kernel._program(), X.shape
    by_product = 0.04 * columns if isinstance(X, np.ndarray) else 1.0 * X.nnz / rows
    measures = sum(by_product if kind == "product" else columns for _, kind in program.measures)
    fitting = 0.012 * count + 0.04 * len(problems[0].functions) if len(problems) == 1 else 25
    by_value = 2 * len(program.steps()) + measures + fitting
    return float(count * (rows * by_value + 60 * columns) + 1e5 * len(problems))


class _Loss:
    def __init__(
        self, kernel: Kernel, X: Features, Z: Floats, problems: list[Regression], each: Map
    ) -> None:
        program, self._problems, self._each = kernel._program(), problems, each
        step = max(_BLOCK_VALUES // len(Z), 256) if isinstance(X, np.ndarray) else X.shape[0]
        self._parts = [slice(at, at + step) for at in range(0, X.shape[0], step)]
        exact = program.gram(Z, X[:256], 1)
        error = np.abs(KernelOnRows(program, X[:256], np.float32)(Z)[0] - exact).mean()
        suits = error <= _FLOAT32_ERROR * exact.std() and 1e-8 < exact.std() < 1e8
        dtype = np.float32 if suits else np.float64
        self._blocks = [KernelOnRows(program, X[part], dtype) for part in self._parts]
        self._values, self._gradient = np.empty((2, len(Z), X.shape[0]), dtype)

    def __call__(self, Z: Floats) -> tuple[float, Floats]:
        def forward(at: int) -> object:
            with np.errstate(all="ignore"):
                self._values[:, self._parts[at]], back = self._blocks[at](Z)
            return back

        def backward(at: int) -> object:
            with np.errstate(all="ignore"):
                return ways_back[at](self._gradient[:, self._parts[at]])

        ways_back = list(self._each(forward, range(len(self._parts))))
        loss = solve(self._values, self._problems, self._each, self._gradient).loss
        return loss, sum(self._each(backward, range(len(self._parts))), np.zeros(Z.shape))


def _entries_to_move(Z: Floats, gradient: Floats, stored: int) -> Booleans:
    """Wide sparse vectors stay sparse. They keep their entries, and gain the most useful others."""
    each = int(_STORED_SHARE * stored / len(Z))
    if Z.shape[1] <= max(_NARROW, each):
        return np.ones(Z.shape, bool)
    moves = Z != 0
    steepest = np.argpartition(-np.abs(gradient), each, axis=1)[:, :each]
    np.put_along_axis(moves, steepest, True, axis=1)
    return np.asarray(moves)


def moved(
    kernel: Kernel,
    start: Features,
    X: Features,
    problems: list[Regression],
    each: Map,
    *,
    effort: float,  # in the unit of `_cost_of_step`
    stored: int,  # the entries of the original's vectors
) -> Features:
    """Better vectors; or the same, where the kernel or their size does not let them move."""
    from scipy.optimize import Bounds, OptimizeResult, minimize

    count, columns = start.shape
    if not reads_vectors(kernel._program()) or count * columns > _MOST_DENSE_VALUES:
        return start
    if _data.is_sparse(X) and columns <= _NARROW:
        X = _data.dense(X)
    steps = min(int(effort / _cost_of_step(kernel, X, count, problems)), _MOST_STEPS)
    if steps < _FEWEST_STEPS:
        return start

    Z = _data.dense(start).astype(np.float64)
    with np.errstate(all="ignore"):
        loss_at = _Loss(kernel, X, Z, problems, each)
        first_loss, gradient = loss_at(Z)
    variance = sum(
        ((p.targets - np.average(p.targets, 1, p.weights, keepdims=True)) ** 2 @ p.weights).sum()
        for p in problems
    )
    if not (_CLOSE_ENOUGH * variance < first_loss < math.inf and np.isfinite(gradient).all()):
        return start
    # The variables are the moves, in the kernel's own scales. The first step has length 1.
    scales = kernel._column_scales(columns)
    moves = np.broadcast_to(scales > 0, Z.shape)
    if _data.is_sparse(start):
        moves = moves & _entries_to_move(Z, gradient, stored)
    others = _data.dense(X[:count]) if X.shape[0] >= count else Z.mean(axis=0)
    length = _FIRST_STEP * float(np.linalg.norm((Z - others) * scales)) or 1.0
    origin, units = Z[moves], length / np.broadcast_to(scales, Z.shape)[moves]

    def objective(variables: Floats) -> tuple[float, Floats]:
        Z[moves] = origin + units * variables
        loss, slopes = loss_at(Z) if variables.any() else (first_loss, gradient)
        if not (math.isfinite(loss) and np.isfinite(slopes).all()):
            return 2.0, np.zeros(len(variables))  # worse than the start, so the search turns back
        return loss / first_loss, slopes[moves] * units / first_loss

    def stop_if_close(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun * first_loss <= _CLOSE_ENOUGH * variance:
            raise StopIteration

    has_domain = any(leaf._has_domain for leaf in kernel._leaves())
    # A kernel for counts refuses negative entries, so columns that have none keep it so.
    has_floor = np.broadcast_to(Z.min(axis=0) >= 0, Z.shape)[moves]
    lowest = np.where(has_floor, -origin / units, -np.inf)
    with np.errstate(all="ignore"):
        found = minimize(
            objective,
            np.zeros(len(origin)),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lowest, np.inf) if has_domain else None,
            callback=stop_if_close,
            options={"maxfun": steps, "maxiter": steps, "ftol": 1e-7, "gtol": 0},
        )
    Z[moves] = origin + units * found.x
    if has_domain:
        Z[moves] = np.where(has_floor, np.maximum(Z[moves], 0), Z[moves])
    return type(start)(Z) if _data.is_sparse(start) and columns > _NARROW else Z
