"""The search of `svmcore tune`: the only part of the command that loads scikit-learn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold

from .._base._types import Features
from .._spec.tasks import Task
from ..io._dataset import Prepared
from ..model_selection._cell_estimators import CellSVC, CellSVR
from ..model_selection._estimators import SVCCV, SVRCV


class _Predicted(RegressorMixin, BaseEstimator):
    """Shows a scorer predictions that are already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _in_target_units(scoring: str, data: Prepared) -> Callable[..., float]:
    """The folds see a standardised target, on which most errors are other numbers."""
    scorer = get_scorer(scoring)

    def score(estimator: SVRCV, X: Features, y: np.ndarray) -> float:
        predicted, true = (v * data.spread + data.centre for v in (estimator.predict(X), y))
        true[np.abs(true) <= 2 * np.spacing(abs(data.centre))] = 0  # deviances refuse -1e-16
        return float(scorer(_Predicted(), predicted, true))

    return score


def search(task: Task, data: Prepared, *, folds: int, scoring: str | None, **options: Any) -> Any:
    # Files are often sorted, by class, time or place.
    shuffled = {"shuffle": True, "random_state": options.get("random_state", 0)}
    estimator: Any
    if task.classifies:
        estimator = SVCCV(cv=StratifiedKFold(folds, **shuffled), scoring=scoring, **options)
    else:
        scorer = scoring and _in_target_units(scoring, data)
        estimator = SVRCV(cv=KFold(folds, **shuffled), scoring=scorer, **options)
    estimator.fit(data.X, data.y)
    # A model that was chosen for its probabilities is written with them.
    estimator.model_ = vars(estimator).get("_calibrated", estimator.model_)
    return estimator


def by_cells(task: Task, data: Prepared, **options: Any) -> Any:
    return (CellSVC if task.classifies else CellSVR)(**options).fit(data.X, data.y)


def what_was_learnt(estimator: Any, data: Prepared) -> dict[str, Any]:
    """A column of text has the importance of all its indicators. The most important comes first."""
    facts = {}
    if (shares := getattr(estimator, "feature_importances_", None)) is not None:
        table = data.preparation
        sizes = [len(levels or [None]) for levels in table.levels or [None] * table.width]
        by_column = np.add.reduceat(shares, np.cumsum(sizes) - sizes)
        names = table.names or [str(at) for at in range(table.width)]
        order = np.argsort(-by_column, kind="stable")
        facts["feature_importances"] = {names[at]: float(by_column[at]) for at in order}
    if hasattr(estimator, "kernel_weights_"):
        facts["kernel_weights"] = estimator.kernel_weights_
    return facts
