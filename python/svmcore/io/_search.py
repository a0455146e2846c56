"""Searches on a Dataset: the only part of the commands that loads scikit-learn."""

import functools
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from .._base import _checks
from .._base._spelling import spelled
from .._base._types import Seed
from .._model import Model
from .._spec.tasks import Task
from ..model_selection._cell_estimators import CellSVC, CellSVR
from ..model_selection._estimators import SVCCV, SVRCV
from ._contents import find_label
from ._prepared import Prepared

_OF_ONE_CLASS = {
    "f1": (metrics.f1_score, "predict"),
    "precision": (metrics.precision_score, "predict"),
    "recall": (metrics.recall_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "average_precision": (metrics.average_precision_score, ("decision_function", "predict_proba")),
    "neg_brier_score": (metrics.brier_score_loss, "predict_proba"),
}
_USUALLY_POSITIVE = ("1", "yes", "y", "true", "t", "positive", "pos")
_MANY_GROUPS = 5000  # they balance the classes by themselves, and stratifying them would be slow


def _in_target_units(scoring: str, data: Prepared) -> Any:
    """The folds see a standardised target, on which most errors are other numbers."""
    scorer = metrics.get_scorer(scoring)  # a copy
    metric = scorer._score_func

    @functools.wraps(metric)  # whose signature says whether it takes the rows' weights
    def in_units(*standardised: np.ndarray, **options: object) -> float:
        true, predicted = (values * data.spread + data.centre for values in standardised)
        true[np.abs(true) <= 2 * np.spacing(np.abs(data.centre))] = 0  # deviances refuse -1e-16
        return float(metric(true, predicted, **options))

    scorer._score_func = in_units
    return scorer


def _positive_class(y: np.ndarray, given: object) -> object:
    classes, counts = np.unique(y, return_counts=True)
    if given is not None:
        return find_label(given, classes, "positive")
    if len(classes) > 2:
        return None
    labels = classes.tolist()
    usual = [label for label in labels if spelled(label).casefold() in _USUALLY_POSITIVE]
    return usual[0] if len(usual) == 1 else labels[::-1][int(counts[::-1].argmin())]


def _for_one_class(scoring: str, positive: object, classes: int) -> Any:
    function, method = _OF_ONE_CLASS[scoring]
    if classes == 2:
        sign = {"greater_is_better": not scoring.startswith("neg_")}
        return metrics.make_scorer(function, response_method=method, pos_label=positive, **sign)
    if method != "predict":
        raise ValueError(f"With a positive class, {scoring} needs two classes, not {classes}.")
    return metrics.make_scorer(function, labels=[positive], average="macro")


def _scorer(
    task: Task, data: Prepared, scoring: str | None, positive: object
) -> tuple[Any, object]:
    """The scorer, and the class that it is about."""
    y = np.asarray(data.y)
    if not task.classifies or y.ndim > 1:
        if positive is not None:
            raise ValueError("A positive class applies only to one column of classes.")
        in_units = isinstance(scoring, str) and task.is_regression
        return _in_target_units(str(scoring), data) if in_units else scoring, None
    if not isinstance(scoring, str) or scoring not in _OF_ONE_CLASS:
        if positive is not None:  # it changes nothing here, but a wrong one should be told
            _positive_class(y, positive)
        return scoring, None
    if (label := _positive_class(y, positive)) is None:
        return scoring, None
    return _for_one_class(scoring, label, len(np.unique(y))), label


def _forward_folds(times: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each tests one stretch of time, and trains on all before it. Equal times stay together."""
    distinct = np.unique(times)
    if len(distinct) <= count:
        raise ValueError(
            f"{count} folds need {count + 1} different times, but there are {len(distinct)}."
        )
    shares = np.arange(1, count + 1)
    cuts = np.sort(times)[shares * len(times) // (count + 1)]
    if len(np.unique(np.r_[distinct[0], cuts])) <= count:  # a few times have most of the rows
        cuts = distinct[shares * len(distinct) // (count + 1)]
    stretch = np.searchsorted(cuts, times, "right")
    return [(np.flatnonzero(stretch < k), np.flatnonzero(stretch == k)) for k in shares]


def _folds(task: Task, data: Prepared, cv: Any, seed: Seed) -> Any:
    if not isinstance(cv, int | np.integer):
        return cv
    count, sides = _checks.integer("cv", cv, at_least=2), data.sides
    if "time" in sides and "groups" in sides:
        raise ValueError("The folds can follow the groups or the time, but not both.")
    if "time" in sides:
        return _forward_folds(sides["time"], count)
    stratified = task.classifies and np.asarray(data.y).ndim == 1
    shuffled = {"shuffle": True, "random_state": seed}  # files are often sorted, by class or place
    if "groups" not in sides:
        return (StratifiedKFold if stratified else KFold)(count, **shuffled)
    if (groups := len(np.unique(sides["groups"]))) < count:
        raise ValueError(f"{count} folds need as many groups, but there are {groups}.")
    return (StratifiedGroupKFold if stratified and groups < _MANY_GROUPS else GroupKFold)(
        count, **shuffled
    )


def _result(estimator: Any, data: Prepared, facts: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    best = dict(estimator.best_params_)
    if "epsilon" in best:
        best["epsilon"] *= data.spread
    # A model that was chosen for its probabilities is written with them.
    model = vars(estimator).get("_calibrated", estimator.model_)
    model = data.restore(model.with_threshold(estimator.model_.threshold))
    if hasattr(estimator, "threshold_score_"):
        facts = facts | {"score_at_threshold": estimator.threshold_score_}
    return model, {"best_params": best} | facts | _what_was_learnt(estimator, data)


def search(
    task: Task, data: Prepared, *, cv: Any, scoring: str | None, positive: object, **options: Any
) -> tuple[Model, dict[str, Any]]:
    if options.get("epsilons") is not None:
        options["epsilons"] = [epsilon / data.spread for epsilon in options["epsilons"]]
    scorer, positive = _scorer(task, data, scoring, positive)
    folds = _folds(task, data, cv, options.get("random_state") or 0)
    estimator = (SVCCV if task.classifies else SVRCV)(cv=folds, scoring=scorer, **options)
    estimator._features_for = data.features_for
    estimator.fit(data.X, data.y, data.sides.get("weight"), groups=data.sides.get("groups"))
    facts = {
        "best_score": estimator.best_score_,
        "scoring": scoring or ("accuracy" if task.classifies else "r2"),
        **({} if positive is None else {"positive": positive}),
        "candidates": len(estimator.cv_results_["params"]),
    }
    return _result(estimator, data, facts)


def by_cells(task: Task, data: Prepared, **options: Any) -> tuple[Model, dict[str, Any]]:
    estimator = (CellSVC if task.classifies else CellSVR)(**options)
    return _result(estimator.fit(data.X, data.y, data.sides.get("weight")), data, {})


def _what_was_learnt(estimator: Any, data: Prepared) -> dict[str, Any]:
    """A column of text has the importance of all its indicators. The most important comes first."""
    facts = {}
    if (shares := getattr(estimator, "feature_importances_", None)) is not None:
        table = data.preparation
        sizes = table.sizes
        by_column = np.add.reduceat(shares, np.cumsum(sizes) - sizes)
        names = table.names or [str(at) for at in range(table.width)]
        order = np.argsort(-by_column, kind="stable")
        facts["feature_importances"] = {names[at]: float(by_column[at]) for at in order}
    if hasattr(estimator, "kernel_weights_"):
        facts["kernel_weights"] = estimator.kernel_weights_
    return facts
