"""Fits Platt's sigmoids to cross-validated decision values."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

import numpy as np

from .._base._advice import Advice
from .._base._pools import submit
from .._base._progress import Observer
from .._base._report import Status
from .._base._time_slices import take_turns
from .._base._types import Booleans, Floats, Integers
from .._core import SolverProgress
from .._engines.engine import Engine
from .._engines.solution import Solution
from .._engines.training_set import TrainingSet
from .._model.probability import Sigmoids, fit_sigmoids
from .._spec.options import Options

SOLVE_SHARE = 0.6  # of the time of a fit with probabilities; the rest is for those
FOLDS_WORK = 0.8  # the time of the folds, as a multiple of that of the solution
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


def needs_calibration(options: Options) -> bool:
    return options.probability and not options.task.gives_log_odds


def decision_values(data: TrainingSet, solution: Solution) -> Floats:
    """Each member's value in each function that its class takes part in, as [slot, member]."""
    sums = solution.coefficients.kernel_sums
    assert sums is not None
    return sums + solution.intercepts[data.scheme.function_in_slot[:, data.codes]]


def sigmoids_from(data: TrainingSet, values: Floats) -> Sigmoids:
    """`values` are held-out decision values, as [slot, member]."""
    scheme = data.scheme
    # Weights that were scaled to a small sum are not counts. Each member is at least one row.
    weights = data.loss_weights()
    counts, totals = (np.sum(w, axis=-1, keepdims=True) for w in (weights > 0, weights))
    weights = weights * np.maximum(1, counts / np.where(totals > 0, totals, 1))
    slope, offset = fit_sigmoids(
        values.ravel(),
        (data.signs > 0).ravel(),
        np.broadcast_to(weights, values.shape).ravel(),
        scheme.function_in_slot[:, data.codes].ravel(),
        scheme.functions,
    )
    return Sigmoids(slope, offset, data.class_totals() > 0)


def _can_be_validated(data: TrainingSet) -> Booleans:
    """Where held-out values are to be used, as [slot, member].

    A side with fewer rows than folds gives held-out values that say more about the missing row
    than about the model. Such a function keeps its training values.
    """
    scheme, used = data.scheme, data.sample_weights > 0
    if data.has_labels:
        sides = [np.count_nonzero(data.targets[:, used] == s, axis=1) for s in (1, -1)]
    else:
        sizes = np.bincount(data.codes[used], minlength=scheme.classes)
        sides = [scheme.total_by_function(sizes * (scheme.signs == s)) for s in (1, -1)]
    smaller = np.minimum(*sides)
    enough: Booleans = smaller >= _FOLDS
    return enough[scheme.function_in_slot][:, data.codes]


def _stratified_folds(data: TrainingSet, seed: int) -> tuple[int, Integers]:
    """Their number, and each member's fold."""
    used = np.flatnonzero(data.sample_weights)  # a search has already held out the others
    folds = _FOLDS if len(used) < _MANY_ROWS else 3
    shuffled = np.random.RandomState(seed).permutation(used)
    by_class = shuffled[np.argsort(data.codes[shuffled], kind="stable")]
    fold_of = np.full(len(data), -1)
    fold_of[by_class] = np.arange(len(used)) % folds
    return folds, fold_of


def _finish_abreast(
    advance: Callable[[int, float, Observer], bool],
    folds: int,
    deadline: float,
    observer: Observer | None,
) -> bool:
    """Each fold gets a thread and all the time. Returns whether that was enough for all."""
    ended = threading.Event()

    def observe(latest: SolverProgress) -> object:
        return ended.is_set() or (observer is not None and observer(latest))

    with ThreadPoolExecutor(folds, "svmcore") as pool:
        try:
            running = [submit(pool, partial(advance, k, deadline, observe)) for k in range(folds)]
            finished = [fold.result() for fold in as_completed(running)]
        finally:
            ended.set()
    return all(finished)


def calibrate(
    engine: Engine, options: Options, full: Solution, *, deadline: float, observer: Observer | None
) -> tuple[Sigmoids, Advice | None]:
    """Each fold starts from the full solution, with the bounds of its held-out rows set to zero."""
    data = engine.data
    folds, fold_of = _stratified_folds(data, options.random_state)
    validated, values = _can_be_validated(data), decision_values(data, full)
    relaxed = options.replace(tol=max(options.tol, _FOLD_TOL), audit=False)
    unfinished: dict[int, Solution] = {}

    def advance(fold: int, until: float, observer: Observer | None = observer) -> bool:
        if (seconds := until - time.perf_counter()) <= 0:
            return False
        held_out = fold_of == fold
        solution = engine.on(data.without(held_out)).solve(
            relaxed.replace(max_time=seconds),
            start=unfinished.pop(fold, full),
            keep_kernel_sums=True,
            observer=observer,
        )
        np.copyto(values, decision_values(data, solution), where=validated & held_out)
        if solution.reports.has(Status.MAX_TIME):
            unfinished[fold] = solution
        return fold not in unfinished

    folds = folds if validated.any() else 0
    if 0 < folds <= engine.solves_abreast:
        cut_short = not _finish_abreast(advance, folds, deadline, observer)
    else:
        cut_short = bool(take_turns(range(folds), deadline, advance))
    return sigmoids_from(data, values), _OUT_OF_TIME if cut_short else None
