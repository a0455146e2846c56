"""From an estimator's parameters and data to a solver that can be used many times."""

from typing import Any

import numpy as np

from .. import _checks
from .._estimators.kernel import _SETTINGS, SVC, SVR
from .._linear.settings import is_squared
from .._settings import Settings
from .._solver import Solver
from .._training_set import TrainingSet
from ..kernels._names import as_kernel


def check_estimator(estimator: Any) -> None:
    if not isinstance(estimator, SVC | SVR):
        raise _checks.refuse("estimator", "an instance of svmcore.SVC or svmcore.SVR", estimator)
    if estimator.device != "cpu":
        raise _checks.refuse("device", "'cpu' for fits that share a kernel store", estimator.device)


def settings_of(estimator: Any) -> Settings:
    """The estimator's settings. Its other options are checked too."""
    given = vars(estimator)
    if estimator.cache_size is not None:
        _checks.number("cache_size", estimator.cache_size, above=0)
    if not isinstance(estimator.verbose, np.bool_):
        _checks.integer("verbose", estimator.verbose, at_least=0)
    return Settings.checked(
        task=estimator._task,
        squared_loss=is_squared(estimator._task, given.get("loss")),
        **{name: given[name] for name in _SETTINGS if name in given},
    )


def solver_for(
    estimator: Any, X: Any, y: Any, sample_weight: Any, threads: int
) -> tuple[Solver, Settings]:
    given = vars(estimator)
    settings = settings_of(estimator)
    kernel = as_kernel(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0)
    data = TrainingSet(
        X,
        y,
        task=settings.task,
        kernel=kernel,
        sample_weight=sample_weight,
        class_weight=given.get("class_weight"),
        threads=threads,
    )
    solver = Solver(data, kernel, settings.task, cache_size=estimator.cache_size, threads=threads)
    return solver, settings
