"""The referee: recomputes the gap of the most violating pair in plain float64 NumPy.

It reads only public attributes, and shares no code with the library that it judges.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

KernelFunction = Callable[[Any, Any], np.ndarray]
_BLOCK = 768
_WORTH_THREADS = 10**8


def dense(array: Any) -> np.ndarray:
    return np.asarray(array.toarray() if sp.issparse(array) else array, dtype=np.float64)


def _squares(X: Any) -> np.ndarray:
    return np.asarray((X.multiply(X) if sp.issparse(X) else X * X).sum(axis=1)).ravel()


def kernel_function(
    kernel: str = "rbf", gamma: float = 1.0, degree: int = 3, coef0: float = 0.0, **_: Any
) -> KernelFunction:
    def evaluate(A: Any, B: Any) -> np.ndarray:
        values = dense(A @ B.T)
        if kernel == "rbf":
            values -= _squares(A)[:, None] / 2
            values -= _squares(B) / 2
            values *= 2 * gamma
            return np.asarray(np.exp(values, out=values))
        if kernel == "linear":
            return values
        inner = gamma * values + coef0
        return np.asarray(np.tanh(inner) if kernel == "sigmoid" else inner**degree)

    return evaluate


def _kernel_sums(kernel: KernelFunction, X: Any, vectors: Any, coef: np.ndarray) -> np.ndarray:
    """kernel(X, vectors) @ coef, in blocks."""
    sums = np.zeros((X.shape[0], *coef.shape[1:]))
    parts = [slice(first, first + _BLOCK) for first in range(0, len(coef), _BLOCK)]
    blocks = [(vectors[part], coef[part]) for part in parts]

    def add_rows(first: int) -> None:
        rows = X[first : first + _BLOCK]
        for block, factors in blocks:
            sums[first : first + _BLOCK] += kernel(rows, block) @ factors

    firsts = range(0, X.shape[0], _BLOCK)
    if X.shape[0] * len(coef) < _WORTH_THREADS:
        for first in firsts:
            add_rows(first)
    else:  # most of the time goes to exp, which NumPy runs on one core
        with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(add_rows, firsts))
    return sums


def _violation(rising: np.ndarray, falling: np.ndarray) -> float:
    """From the gradients of the variables that can rise, and of those that can fall."""
    return max(0.0, float(falling.max(initial=-np.inf) - rising.min(initial=np.inf)))


def _box_gap(gradient: np.ndarray, coef: np.ndarray, lower: Any, upper: Any) -> float:
    slack = 1 - 1e-12
    if (coef * slack > upper).any() or (coef * slack < lower).any():
        return np.inf
    return _violation(gradient[coef < upper * slack], gradient[coef > lower * slack])


def _balanced(coef: np.ndarray, total: float = 0.0) -> bool:
    return bool(abs(coef.sum() - total) <= 1e-6 * np.abs(coef).sum())


def _pair_gap(
    f: np.ndarray,
    coef: np.ndarray,
    sign: np.ndarray,
    weights: np.ndarray,
    C: float,
    nu: float | None,
) -> float:
    if not weights[sign > 0].any() or not weights[sign < 0].any():
        return 0.0
    if nu is not None:  # the C of the C-SVC that has the same solution
        C = np.abs(coef).sum() / (nu * weights.sum())
    limit = np.where(weights > 0, C, 0) * weights
    gap = _box_gap(f - sign, coef, np.where(sign > 0, 0, -limit), np.where(sign > 0, limit, 0))
    return gap if _balanced(coef) else np.inf


def _classification_gap(
    fitted: Any, X: Any, y: np.ndarray, kernel: KernelFunction, weights: np.ndarray, **problem: Any
) -> float:
    classes, dual = fitted.classes_, dense(fitted.dual_coef_)
    codes = np.searchsorted(classes, y)
    own = codes[fitted.support_]
    coef = np.zeros((len(y), len(classes) - 1))
    coef[fitted.support_] = dual.T
    # sums[c][row, slot]: what the support vectors of class c add, against the rival in that slot.
    members = [np.flatnonzero(codes == c) for c in range(len(classes))]
    against: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
    worst = 0.0
    for c, rows in enumerate(members):
        sums = _kernel_sums(kernel, X, X[fitted.support_[own == c]], dual[:, own == c].T)
        for rival, others in enumerate(members):
            slot = rival - (rival > c)
            if rival > c:
                against[c, rival] = sums[rows, slot], sums[others, slot]
            elif rival < c:
                pair = np.concatenate([others, rows])
                f = np.concatenate(against.pop((rival, c))) + sums[pair, slot]
                beta = np.concatenate([coef[others, c - 1], coef[rows, slot]])
                sign = np.where((codes[pair] == rival) == (len(classes) > 2), 1.0, -1.0)
                worst = max(worst, _pair_gap(f, beta, sign, weights[pair], **problem))
    return worst


def _regression_gap(
    residual: np.ndarray, coef: np.ndarray, limit: np.ndarray, epsilon: float | None
) -> float:
    """Each row has a variable above zero and one below. nu-SVR has no epsilon, and two sums."""
    above, below = np.maximum(coef, 0), np.minimum(coef, 0)
    if not _balanced(coef):
        return np.inf
    if epsilon is None:
        return max(_box_gap(residual, above, 0, limit), _box_gap(residual, below, -limit, 0))
    zero = np.zeros_like(limit)
    return _box_gap(
        np.concatenate([residual + epsilon, residual - epsilon]),
        np.concatenate([above, below]),
        np.concatenate([zero, -limit]),
        np.concatenate([limit, zero]),
    )


def true_gap(
    estimator: str,
    fitted: Any,
    X: Any,
    y: Any,
    parameters: dict[str, Any],
    *,
    weights: np.ndarray | None = None,
    kernel: KernelFunction | None = None,
) -> float:
    """The gap of a fitted estimator of the named class; infinite if its solution is infeasible."""
    kernel = kernel or kernel_function(**parameters)
    X = X.astype(np.float64, copy=False)
    if sp.issparse(X) and X.shape[1] <= 1000:
        X = X.toarray()
    weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, dtype=np.float64)
    C, nu = parameters.get("C", 1.0), parameters.get("nu", 0.5)
    if estimator.endswith("SVC"):
        if parameters.get("class_weight") == "balanced":
            codes = np.unique(y, return_inverse=True)[1]
            totals = np.bincount(codes, weights)
            weights = weights * (totals.sum() / (len(totals) * totals))[codes]
        by_nu = nu if estimator == "NuSVC" else None
        return _classification_gap(fitted, X, np.asarray(y), kernel, weights, C=C, nu=by_nu)

    coef = np.zeros(X.shape[0])
    coef[fitted.support_] = dense(fitted.dual_coef_)[0]
    f = _kernel_sums(kernel, X, X[fitted.support_], coef[fitted.support_])
    if estimator == "OneClassSVM":
        return _box_gap(f, coef, 0, weights) if _balanced(coef, nu * weights.sum()) else np.inf
    epsilon = parameters.get("epsilon", 0.1) if estimator == "SVR" else None
    return _regression_gap(f - y, coef, np.where(weights > 0, C, 0) * weights, epsilon)
