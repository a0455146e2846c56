"""Fits Platt's sigmoids to cross-validated decision values."""

import dataclasses
import time
from collections.abc import Callable

import numpy as np

from .._base._advice import Advice
from .._base._report import STATUSES
from .._engines.solver import Solution, Solver
from .._engines.training_set import TrainingSet
from .._model.probability import Sigmoids, fit_sigmoids
from .._spec import _pairs
from .._spec.options import Settings

SOLVE_SHARE = 0.6  # of the time of a fit with probabilities; the rest is for those
_FOLDS = 5
_MANY_ROWS = 1000  # from here on a third of the rows can be spared, and three folds do
# The folds' values only place a sigmoid. An error of this size in them, on a scale where the
# margin is 1, is far below the noise of the sampling.
_FOLD_TOL = 0.05
_OUT_OF_TIME = Advice(
    "The cross-validation for the probabilities reached max_time, so they may be too confident. "
    "Raise max_time.",
    about_convergence=True,
)


def decision_values(data: TrainingSet, solution: Solution) -> np.ndarray:
    """Each member's decision value in each of its pairs, as [slot, member]."""
    pairs = _pairs.pair_in_slot(len(data.class_factors))[:, data.codes]
    return np.asarray(solution.coefficients.kernel_sums + solution.intercepts[pairs])


def sigmoids_from(data: TrainingSet, values: np.ndarray) -> Sigmoids:
    """`values` are held-out decision values, as [slot, member]."""
    classes = len(data.class_factors)
    # Weights that were scaled to a small sum are not counts. Each member is at least one row.
    weights = data.weights * max(1, np.count_nonzero(data.weights) / data.weights.sum())
    slope, offset = fit_sigmoids(
        values.ravel(),
        _pairs.is_positive(classes)[:, data.codes].ravel(),
        np.tile(weights, classes - 1),
        _pairs.pair_in_slot(classes)[:, data.codes].ravel(),
        _pairs.pair_count(classes),
    )
    return Sigmoids(slope, offset, data.class_totals() > 0)


def can_be_validated(data: TrainingSet) -> np.ndarray:
    """Where held-out values are to be used, as [slot, member].

    A class with fewer rows than folds gives held-out values that say more about the missing row
    than about the model. Its pairs keep their training values.
    """
    classes = len(data.class_factors)
    small = np.bincount(data.codes[data.sample_weights > 0], minlength=classes) < _FOLDS
    first, second = np.triu_indices(classes, 1)
    return np.asarray(~(small[first] | small[second])[_pairs.pair_in_slot(classes)[:, data.codes]])


def calibrate(
    solver: Solver,
    settings: Settings,
    full: Solution,
    *,
    seed: int,
    deadline: float,
    observer: Callable[..., object] | None,
) -> tuple[Sigmoids, Advice | None]:
    """Each fold starts from the full solution, with the bounds of its held-out rows set to zero."""
    data = solver.data
    used = np.flatnonzero(data.sample_weights)  # a search has already held out the others
    folds = _FOLDS if len(used) < _MANY_ROWS else 3
    shuffled = np.random.RandomState(seed).permutation(used)
    fold_of = np.full(len(data), -1)
    fold_of[shuffled[np.argsort(data.codes[shuffled], kind="stable")]] = (
        np.arange(len(used)) % folds
    )

    validated = can_be_validated(data)
    values = decision_values(data, full)
    cut_short = False
    for fold in range(folds if validated.any() else 0):
        relaxed = dataclasses.replace(
            settings,
            tol=max(settings.tol, _FOLD_TOL),
            max_time=(deadline - time.perf_counter()) / (folds - fold),
            audit=False,
        )
        if relaxed.max_time <= 0:
            cut_short = True
            break
        held_out = fold_of == fold
        solution = solver.solve(
            relaxed,
            np.where(held_out, 0, data.weights),
            start=full.coefficients,
            keep_kernel_sums=True,
            observer=observer,
        )
        np.copyto(values, decision_values(data, solution), where=validated & held_out)
        cut_short |= bool((solution.reports["status"] == STATUSES.index("max_time")).any())
    return sigmoids_from(data, values), _OUT_OF_TIME if cut_short else None
