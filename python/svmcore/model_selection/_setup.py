"""From an estimator's parameters and data to a solver that can be used many times."""

from typing import Any

from .._base import _checks
from .._engines.solver import Solver
from .._engines.training_set import TrainingSet
from .._estimators.kernel import SVC, SVR
from .._spec.options import Settings


def plain_estimator(estimator: Any) -> Any:
    """The SVC or SVR itself, or the one that a search chose."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, SVC | SVR):
        rule = "an instance of svmcore.SVC or svmcore.SVR, or a fitted search that chose one"
        raise _checks.refuse("estimator", rule, estimator)
    if estimator.device != "cpu":
        raise _checks.refuse("device", "'cpu' for fits that share a kernel store", estimator.device)
    return estimator


def settings_of(estimator: Any) -> Settings:
    """The estimator's settings. Its other options are checked too."""
    _checks.cache_size(estimator.cache_size)
    _checks.verbose(estimator.verbose)
    return estimator._settings()


def solver_for(
    estimator: Any, X: Any, y: Any, sample_weight: Any, threads: int
) -> tuple[Solver, Settings]:
    settings, kernel = settings_of(estimator), estimator._kernel()
    data = TrainingSet(
        X,
        y,
        task=settings.task,
        kernel=kernel,
        sample_weight=sample_weight,
        class_weight=vars(estimator).get("class_weight"),
        threads=threads,
    )
    solver = Solver(data, kernel, settings.task, cache_size=estimator.cache_size, threads=threads)
    return solver, settings
