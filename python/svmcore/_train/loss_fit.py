"""From data and parameters to a Model, for the LOSS_TASKS."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import _checks
from .._base._advice import Advice
from .._base._progress import Progress, observing
from .._base._report import summarise
from .._base._resources import Threads
from .._engines.jobs import Observer
from .._engines.kernel_losses import solve_logistic, solve_ridge
from .._engines.least_squares import fit_least_squares
from .._engines.primal import fit_explicit
from .._engines.solver import Solver
from .._engines.training_set import TrainingSet
from .._model import Model
from .._model.probability import Sigmoids
from .._spec.loss_options import LossSettings, refuse_linear_options
from .._spec.options import Settings
from ..kernels import Kernel, Linear
from .diagnosis import advise
from .fit import model_to_resume


def _check_options(settings: LossSettings, kernel: Kernel) -> None:
    if settings.task == "least_squares" and settings.intercept_scaling is not None:
        raise ValueError("Least squares has no penalty, so it has no intercept_scaling.")
    if isinstance(kernel, Linear):
        return
    if settings.task not in ("logistic", "ridge"):
        raise _checks.refuse("kernel", f"'linear' for task={settings.task!r}", kernel)
    refuse_linear_options("with a kernel other than 'linear'", **vars(settings))


def _usable_start(warm_start: Any, data: TrainingSet, task: str, kernel: Kernel) -> Model | None:
    """The earlier model, if it has the functions that this fit has."""
    earlier = model_to_resume(warm_start, data, task)
    if earlier is None or (earlier._expansion is None) != isinstance(kernel, Linear):
        return None
    same_width = earlier._expansion is not None or earlier.n_features == kernel._width(data.X)
    return earlier if same_width else None


def _logistic_link(data: TrainingSet, functions: int) -> Sigmoids:
    return Sigmoids(np.ones(functions), np.zeros(functions), data.class_totals() > 0)


def _linear_model(
    data: TrainingSet,
    settings: LossSettings,
    earlier: Model | None,
    observer: Observer,
    threads: int,
) -> Model:
    if settings.task == "least_squares":
        coef, intercept, reports = fit_least_squares(data, settings, observer)
    else:
        coef, intercept, reports = fit_explicit(data, settings, earlier, observer, threads)
    two_class_logistic = settings.task == "logistic" and len(coef) == 1
    return Model(
        task=settings.task,
        classes=data.classes,
        n_features=coef.shape[1],
        feature_names=data.feature_names,
        coef=coef,
        intercept=intercept,
        report=summarise(reports, tol=settings.tol, seconds=0.0),
        sigmoids=_logistic_link(data, 1) if two_class_logistic else None,
    )


def _kernel_model(
    solver: Solver, settings: LossSettings, earlier: Model | None, observer: Observer
) -> Model:
    data = solver.data
    start = None
    if earlier is not None:
        start = data.to_members(earlier.support, earlier.dual_coef), earlier.intercept
    if settings.task == "ridge":
        solution = solve_ridge(solver, settings, start[0] if start else None, observer)
        sigmoids = None
    else:
        solution = solve_logistic(solver, settings, start, observer)
        sigmoids = _logistic_link(data, len(solution.intercepts))
    return solver.model(solution, solution.report(settings.tol), sigmoids=sigmoids)


def fit_loss_model(
    X: Any,
    y: Any,
    settings: LossSettings,
    kernel: Kernel,
    *,
    sample_weight: Any = None,
    class_weight: Any = None,
    random_state: Any = None,
    warm_start: Model | None = None,
    cache_size: Any = None,
    n_jobs: Any = None,
    verbose: Any = False,
    callback: Callable[[Progress], object] | None = None,
) -> tuple[Model, Advice | None]:
    """The model, and the warning that the caller should raise or print."""
    began = time.perf_counter()
    _check_options(settings, kernel)
    cache_size, verbose = _checks.cache_size(cache_size), _checks.verbose(verbose)
    _checks.seed(random_state)  # every seed gives the same model

    with Threads(n_jobs) as threads:
        data = TrainingSet(
            X,
            y,
            task=settings.task,
            kernel=kernel,
            sample_weight=sample_weight,
            class_weight=class_weight,
            threads=threads,
        )
        earlier = _usable_start(warm_start, data, settings.task, kernel)
        time_left = settings.max_time - (time.perf_counter() - began)
        timed = dataclasses.replace(settings, max_time=time_left)
        with observing(verbose, callback) as observer:
            if isinstance(kernel, Linear):
                model = _linear_model(data, timed, earlier, observer, threads)
            else:
                solver = Solver(data, kernel, settings.task, cache_size=cache_size, threads=threads)
                model = _kernel_model(solver, timed, earlier, observer)

    report = dataclasses.replace(model.report, seconds=time.perf_counter() - began)
    limits = Settings(task=settings.task, C=settings.C, max_iter=settings.max_iter)
    return model._with(report=report), advise(report, limits, data)
