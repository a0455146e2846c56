"""Exact leave-one-out predictions, with refits only where they can differ from the full model's.

Take one pair of classes, and a row t with margin m = y·f(x). Leaving it out lowers its
coefficient's size by some a. Let F(s) be the optimal dual objective with that size held at s. F is
convex, and its slope is the row's margin minus 1. So:

- If a = 0 the solution stays, and if m < 0 the margin only falls further.
- Else let the free support vectors have room to take over 2a in the shares λ. That line bounds
  F from above by a parabola of curvature D² = ‖φ(x) - Σ λ φ(x_j)‖², and convexity then gives a
  margin of at least m - 2aD² without the row. Where that is positive, the sign stays.

Without a free support vector the intercept is not unique, and none of this holds.
"""

import dataclasses
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base._advice import Advice
from .._base._progress import progress_bar
from .._base._resources import Threads
from .._base._types import Column, Samples
from .._engines.choice import choose_engine
from .._engines.responses import refuse_columns
from .._engines.training_set import TrainingSet
from ._fold_fit import FoldFit, kernel_block
from ._plain import plain_estimator

_BLOCK = 256
_SLACK = 4  # tolerances, for a solution that is optimal only to `tol`


@dataclass(frozen=True, kw_only=True, eq=False)
class LeaveOneOutResult:
    """What `leave_one_out` found.

    Attributes
    ----------
    error : float
        The weighted share of wrong predictions; for regression, the weighted mean squared error.
    predictions : ndarray of shape (n_samples,)
        For each row, the prediction of the model that is trained on all the others.
    refits : int
        How many of those models had to be trained.
    """

    error: float
    predictions: np.ndarray = dataclasses.field(repr=False)
    refits: int


def _curvatures(
    fit: FoldFit, members: np.ndarray, needed: np.ndarray, free: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """For each member, the least D² over two choices of λ: all free vectors in proportion to their
    room, and a single one. It is infinite where the room is less than `needed`."""

    def blocks(of: np.ndarray) -> Any:
        for first in range(0, len(of), _BLOCK):
            part = slice(first, first + _BLOCK)
            own = np.diag(kernel_block(fit.data, fit.engine.kernel, of[part], of[part]))
            yield part, own, kernel_block(fit.data, fit.engine.kernel, of[part], free)

    total = room.sum()
    shares = room / total
    diagonal, centre = np.empty(len(free)), 0.0
    for part, own, gram in blocks(free):
        diagonal[part] = own
        centre += shares[part] @ gram @ shares
    least = np.empty(len(members))
    for part, own, gram in blocks(members):
        others = members[part, None] != free
        enough = others & (room >= needed[part, None])
        single = np.where(enough, own[:, None] - 2 * gram + diagonal, np.inf).min(axis=1)
        # A member that is free itself is left out of the mean, which stretches its distance.
        rest = others @ shares
        spread = (own - 2 * gram @ shares + centre) / np.maximum(rest, 1e-6) ** 2
        enough = (rest > 1e-6) & (rest * total >= needed[part])
        least[part] = np.minimum(single, np.where(enough, spread, np.inf))
    return np.maximum(least, 0)


def _may_change(fit: FoldFit, members: np.ndarray, remaining: np.ndarray) -> np.ndarray:
    """Whether a prediction may change when its member's weight falls to `remaining`."""
    data, options, found = fit.data, fit.options, fit.solution.coefficients
    scheme, sizes = data.scheme, np.abs(found.table(len(data)))

    def bounds(weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(weights > 0, options.box, 0) * weights)

    upper = bounds(data.weights)
    is_free = (sizes > 0) & (sizes < upper)
    owners = scheme.function_in_slot[:, data.codes]
    stable = np.isin(owners[:, members], owners[is_free])
    lost = np.maximum(sizes[:, members] - bounds(remaining), 0)
    if options.squared_loss:  # the weight is then in the objective, not in a bound
        lost = sizes[:, members]
    if data.classes is None:
        return np.asarray(((lost > 0) | ~stable).any(axis=0))

    signs = scheme.signs[:, data.codes]
    margins = (signs * fit.own_values)[:, members]
    slack = _SLACK * options.tol
    open_ = ~stable | ((lost > 0) & (margins > -slack))
    if not fit.engine.kernel._known_positive or options.squared_loss:
        return np.asarray((open_ | (lost > 0)).any(axis=0))
    for code, functions in enumerate(scheme.function_in_slot.T):
        for slot, function in enumerate(functions):
            doubtful = open_[slot] & stable[slot] & (margins[slot] > slack)
            rows = np.flatnonzero(doubtful & (data.codes[members] == code))
            if len(rows) == 0:
                continue
            slots, free = np.nonzero(is_free & (owners == function))
            # The row's own side takes over by growing, the other by shrinking.
            held, twice = sizes[slots, free], 2 * lost[slot, rows]
            same_side = signs[slots, free] == scheme.signs[slot, code]
            room = np.where(same_side, upper[free] - held, held)
            room = np.minimum(room, twice.max())  # finite, and no more than is of use
            fall = twice * _curvatures(fit, members[rows], twice, free, room)
            open_[slot, rows] = margins[slot, rows] - fall <= slack
    return np.asarray(open_.any(axis=0))


def _predictions(fit: FoldFit, rows: np.ndarray, break_ties: bool) -> np.ndarray:
    if not break_ties or fit.data.classes is None:
        return fit.predict(rows)
    return np.asarray(fit.data.classes[fit.decision_function(rows, "ovr").argmax(axis=1)])


def _is_tied(fit: FoldFit, rows: np.ndarray) -> np.ndarray:
    """Margins decide a tied vote, and they may move where no sign does."""
    votes = fit.decision_function(rows, "ovr").round()
    return np.asarray((votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1)


def leave_one_out(
    estimator: object, X: Samples, y: Column, *, sample_weight: Column | None = None
) -> LeaveOneOutResult:
    """The exact leave-one-out error, for far less than one fit a row.

    Only support vectors are refitted, each from the full solution; for classification, only those
    whose prediction a bound cannot settle. What is taken from the data, such as `gamma="scale"` or
    `class_weight="balanced"`, is taken once, from all rows. Classes are predicted by the vote,
    also with `probability=True`, which then gets a warning.

    Parameters
    ----------
    estimator : SVC or SVR, or a fitted search that chose one
        It gives the parameters, and is not changed. Its limits apply to each fit.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples, as for the estimator's `fit`.
    y : array-like of shape (n_samples,)
        Their labels or targets.
    sample_weight : array-like of shape (n_samples,), optional
        The rows' weights. A row is left out with all of its weight.

    Returns
    -------
    LeaveOneOutResult
    """
    plain = plain_estimator(estimator)
    refuse_columns(y, "leave_one_out")
    options, kernel = plain._options(), plain._kernel()
    with Threads(options.n_jobs) as threads:
        data = TrainingSet.checked(
            X, y, kernel, options, sample_weight=sample_weight, threads=threads
        )
        engine = choose_engine(data, kernel, options, threads)
        if np.count_nonzero(data.row_weights * data.class_factors[data.row_codes]) < 2:
            raise ValueError("Leaving one out needs at least two rows with a weight above zero.")
        full = FoldFit(engine, options, engine.solve(options, keep_kernel_sums=True), threads)
        break_ties = data.scheme.classes > 2 and plain.break_ties
        predictions = _predictions(full, np.arange(len(data.row_weights)), break_ties)

        # Equal rows of equal weight leave the same problem behind.
        used = np.flatnonzero(data.row_weights)
        keys = np.column_stack([data.member_of_row[used], data.row_weights[used]])
        _, first, case_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        members = data.member_of_row[used[first]]
        left = data.sample_weights[members] - data.row_weights[used[first]]
        remaining = np.maximum(left, 0) * data.class_factors[data.codes[members]]
        tied = break_ties and _is_tied(full, used[first])
        cases = np.flatnonzero(_may_change(full, members, remaining) | tied)
        unconverged = int(not full.solution.reports.converged)
        with progress_bar("leave one out") if options.verbose else nullcontext() as bar:
            for case in cases:
                rows = used[case_of.ravel() == case]
                weights = data.row_weights.copy()
                weights[rows[0]] = 0
                without = engine.on(data.with_weights(weights))
                found = without.solve(options, start=full.solution, keep_kernel_sums=True)
                fit = FoldFit(without, options, found, threads)
                predictions[rows] = _predictions(fit, rows[:1], break_ties)
                unconverged += int(not found.reports.converged)
                if bar is not None:
                    bar.update(min(1 / len(cases), 1 - bar.n))
    if options.probability:
        Advice(
            "The leave-one-out error is that of the vote, but with probability=True the estimator "
            "predicts the most probable class. Use cross_val_score to score that."
        ).warn()
    if unconverged:
        message = (
            f"The leave-one-out error may not be exact: {unconverged} of {len(cases) + 1} fits did "
            "not converge. Fit the estimator on all rows to see why."
        )
        Advice(message, about_convergence=True).warn()
    if data.classes is None:
        losses = (predictions[used] - data.targets[data.member_of_row[used]]) ** 2
    else:
        losses = predictions[used] != data.classes[data.row_codes[used]]
    error = float(np.average(losses, weights=data.row_weights[used]))
    return LeaveOneOutResult(error=error, predictions=predictions, refits=len(cases))
