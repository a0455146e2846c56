"""From an estimator's parameters and data to a solver that can be used many times."""

from typing import Any

from .. import _checks
from .._estimators.kernel import SVC, SVR
from .._settings import Settings
from .._solver import Solver
from .._training_set import TrainingSet
from ..kernels._names import as_kernel

_SETTINGS = ("C", "epsilon", "tol", "max_iter", "max_time", "shrinking", "precision")


def check_estimator(estimator: Any) -> None:
    if not isinstance(estimator, SVC | SVR):
        raise _checks.refuse("estimator", "an instance of svmcore.SVC or svmcore.SVR", estimator)


def solver_for(
    estimator: Any, X: Any, y: Any, sample_weight: Any, threads: int
) -> tuple[Solver, Settings]:
    given = vars(estimator)
    settings = Settings.checked(
        task=estimator._task, **{name: given[name] for name in _SETTINGS if name in given}
    )
    if estimator.cache_size is not None:
        _checks.number("cache_size", estimator.cache_size, above=0)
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
