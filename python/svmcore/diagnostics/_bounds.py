"""Bounds on the leave-one-out error from one fit. docs/diagnostics.md says when each holds."""

from dataclasses import dataclass

import numpy as np

from .._base import _data
from .._base._resources import Threads
from .._base._types import Column, Estimator, Samples
from .._model import Model
from ._margins import margins_by_boundary, w_norms
from ._space import FeatureSpace
from ._subject import class_codes, require_support_vectors, unwrap


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """What one fit proves about its leave-one-out error.

    Attributes
    ----------
    support_share : float
        The share of the rows that are support vectors. The error is never larger.
    xi_alpha : float
        The share of the rows with α D² + ξ ≥ 1, D being the distance in feature space to the
        farthest row, or whose α no others could take over. It lies between the error and
        `support_share`.
    radius : float
        R, of the smallest ball that encloses the rows in feature space.
    margin : float
        M = 1 / ‖w‖. With many classes, ‖w‖² is summed over the pairs.
    radius_margin : float
        R² / M². With a hard margin, at most four times this many rows are errors.
    """

    support_share: float
    xi_alpha: float
    radius: float
    margin: float
    radius_margin: float


def _check_is_optimal_on(model: Model, codes: np.ndarray, by_boundary: np.ndarray) -> None:
    if not model.report.converged:
        raise ValueError(f"The bounds need an optimal fit; this one is {model.report.status!r}.")
    need = (
        "bounds needs the rows that the model was trained on, in their order and of weight above 0"
    )
    support = model.support
    if support.max(initial=0) >= len(codes) or (codes[support] != model._vectors.codes).any():
        raise ValueError(f"{need}, but its support vectors are not among these.")
    unexplained = by_boundary < 1 - 2 * model.report.tol - 1e-9
    unexplained[support] &= model.dual_coef.T == 0
    if unexplained.any():
        row = int(np.argmax(unexplained.any(axis=1)))
        raise ValueError(f"{need}, but row {row} violates the margin and is no support vector.")


def _can_be_taken_over(coef: np.ndarray, on_margin: np.ndarray) -> np.ndarray:
    """For one pair's support vectors: whether the others on the margin could absorb more than α.

    Those of the same class can rise to C, and those of the other can fall to 0. A class's C is at
    least its largest α, unless rows with slack lie below that, as under sample weights.
    """
    alpha, room = np.abs(coef), np.zeros(len(coef))
    for own in (coef > 0, coef < 0):
        room[own] = alpha[on_margin & ~own].sum()
        cost = alpha[own].max(initial=0)
        if (alpha[own & ~on_margin] >= cost * (1 - 1e-9)).all():
            spare = (cost - alpha[own]) * on_margin[own]
            room[own] += spare.sum() - spare
    return np.asarray(room > alpha + 1e-6 * alpha.max(initial=0))


def _possible_errors(model: Model, margin: np.ndarray, space: FeatureSpace, radius: float) -> int:
    """The support vectors that might be misclassified if left out. `margin` is y f, by slot.

    Let leaving out a row lower its y f by δ. The optimality conditions give ‖Δw‖² ≤ α δ. If its α
    can be taken over with room to spare, f does not move against it at some other row, so that
    δ ≤ ‖Δw‖ D. Hence δ ≤ α D². Without that room the intercept may jump, and the row counts.
    """
    coef, tol = model.dual_coef.T, model.report.tol
    pairs = model._scheme.function_in_slot.T[model._vectors.codes]
    used = np.flatnonzero(coef)
    used = used[np.argsort(pairs.flat[used], kind="stable")]
    needed = np.full(coef.shape, np.inf)  # the D² at which a row could reach the boundary
    for own in np.split(used, np.flatnonzero(np.diff(pairs.flat[used])) + 1):
        covered = _can_be_taken_over(coef.flat[own], margin.flat[own] >= 1 - tol)
        needed.flat[own] = covered * (margin.flat[own] - 2 * tol) / np.abs(coef.flat[own])
    least = needed.min(axis=1)
    undecided = (least > 0) & (least <= 4 * radius**2)
    reached = space.farthest(model.support[undecided]) >= least[undecided]
    return int((least <= 0).sum() + reached.sum())


def bounds(model: Model | Estimator, X: Samples, y: Column) -> Bounds:
    """Bounds on the leave-one-out error of a support vector classifier, without refitting.

    Parameters
    ----------
    model : Model, or a fitted estimator, search or pipeline of svmcore
        Its task is "svc" or "nu_svc", and its fit is optimal.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples that it was trained on, in their order.
    y : array-like of shape (n_samples,)
        Their labels.

    Returns
    -------
    Bounds
    """
    model, X = unwrap(model, X)
    require_support_vectors(model, "bounds")
    if not (model._task.classifies and model._task.is_kernel_machine):
        raise ValueError(f"bounds is for the tasks 'svc' and 'nu_svc', not for {model.task!r}.")
    with Threads(None) as threads:
        X = model._accept(X, threads)
    rows = _data.count_rows(X)
    codes = class_codes(model, y, rows, "bounds")
    by_boundary = margins_by_boundary(model, X, codes)
    _check_is_optimal_on(model, codes, by_boundary)
    w_norm = np.linalg.norm(w_norms(model, X))
    if np.isnan(w_norm):
        raise ValueError(
            f"The bounds need a positive kernel, and {model.kernel!r} is not one here."
        )
    with Threads(None) as threads:
        space = FeatureSpace(model.kernel, X, threads)
        radius = space.radius()
        errors = _possible_errors(model, by_boundary[model.support], space, radius)
    return Bounds(
        support_share=len(model.support) / rows,
        xi_alpha=errors / rows,
        radius=radius,
        margin=float(1 / w_norm) if w_norm else np.inf,
        radius_margin=float(radius * w_norm) ** 2,
    )
