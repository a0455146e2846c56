"""scikit-learn's scorers, on rows that may lack some of the model's classes."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from sklearn import metrics
from sklearn.utils.multiclass import is_multilabel

from .._base import _checks, _data
from .._base._types import Column, Samples

Scorer: TypeAlias = Callable[..., float]
Metric: TypeAlias = str | Scorer | None
Metrics: TypeAlias = Metric | Iterable[str] | Mapping[str, Metric]

SINGLE = "score"  # the name of a metric that is not one of several
_RANKING = ("roc_auc_score", "average_precision_score")
_NEED_TWO_CLASSES = (*_RANKING, "d2_log_loss_score", "d2_brier_score")
_NEED_A_COLUMN_BY_CLASS = (*_RANKING, "top_k_accuracy_score", "hinge_loss")


def named_metrics(scoring: Metrics) -> dict[str, Any]:
    if isinstance(scoring, Mapping) and scoring:
        return dict(scoring)
    if isinstance(scoring, list | tuple | set) and scoring:
        if all(isinstance(name, str) for name in scoring):
            return {name: name for name in sorted(scoring)}
    elif scoring is None or isinstance(scoring, str) or callable(scoring):
        return {SINGLE: scoring}
    raise _checks.refuse("scoring", "None, a scorer, its name, or a list or dict of them", scoring)


def deciding_metric(named: Collection[str], refit: bool | str) -> str:
    """The name of the metric that chooses the winner."""
    if list(named) != [SINGLE]:
        return _checks.choice("refit", refit, named)
    _checks.flag("refit", refit)
    return SINGLE


def scorers_of(named: Mapping[str, Metric]) -> dict[str, Any]:
    return {name: metrics.check_scoring(scoring=metric) for name, metric in named.items()}


def _is_among(scorer: Scorer, names: tuple[str, ...]) -> bool:
    function = getattr(scorer, "_score_func", scorer)
    return any(function is getattr(metrics, name, None) for name in names)


def _over_classes(
    function: Callable[..., float],
    classes: np.ndarray,
    present: np.ndarray,
    y: Column,
    values: np.ndarray,
    **options: object,
) -> float:
    """Each class against the rest, averaged over the classes that have rows to be ranked."""
    options = {k: v for k, v in options.items() if k not in ("labels", "multi_class", "pos_label")}
    if options.get("average") == "micro":  # one pooled ranking, in which every column has a place
        present = np.ones_like(present)
    return function(np.asarray(y).reshape(-1, 1) == classes[present], values[:, present], **options)


def _on_ranked_labels(scorer: Any, y: np.ndarray) -> Any:
    """The scorer, without the labels that these rows leave nothing to rank for. None if all are."""
    if not _is_among(scorer, _RANKING) or scorer._kwargs.get("average") in ("micro", "samples"):
        return scorer
    told, mixed = copy.copy(scorer), np.flatnonzero(y.any(axis=0) != y.all(axis=0))

    def over_labels(y: np.ndarray, values: np.ndarray, **options: object) -> float:
        return float(scorer._score_func(y[:, mixed], values[:, mixed], **options))

    told._score_func = over_labels
    return told if len(mixed) else None


class _WithLabels:
    """An estimator of many labels. From `classes_`, scorers would take two for two classes."""

    def __init__(self, estimator: object) -> None:
        self._estimator, self.classes_ = estimator, np.eye(2, dtype=int)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._estimator, name)


def _told_of(scorer: Any, classes: np.ndarray, present: np.ndarray) -> Any:
    """The scorer, for rows from which it could not tell what the columns of values stand for."""
    if getattr(scorer, "_response_method", "predict") in ("predict", ["predict"], ("predict",)):
        return scorer
    told, function = copy.copy(scorer), scorer._score_func
    by_pairs = scorer._kwargs.get("multi_class") == "ovo"
    if _is_among(scorer, _RANKING) and not by_pairs:
        told._score_func = functools.partial(_over_classes, function, classes, present)
        return told
    known = {"labels": classes} | ({"pos_label": classes[1]} if len(classes) == 2 else {})
    parameters = inspect.signature(function).parameters
    unset = {k: v for k, v in known.items() if k in parameters and parameters[k].default is None}
    told._kwargs = unset | scorer._kwargs
    return told


def score_with(
    scorer: Scorer, estimator: Any, X: Samples, y: Column, options: dict[str, Any]
) -> float | None:
    """The score, or None if these rows have none whatever the estimator says of them.

    The estimator is one that the caller can spare: its `decision_function_shape` may be changed.
    """
    if _is_among(scorer, _NEED_A_COLUMN_BY_CLASS):
        estimator.decision_function_shape = "ovr"
    classes = getattr(estimator, "classes_", None)
    if classes is not None and hasattr(scorer, "_score_func") and is_multilabel(y):
        estimator, y = _WithLabels(estimator), _data.dense(y)
        if (ranked := _on_ranked_labels(scorer, y)) is None:
            return None
        scorer = ranked
    elif classes is not None and hasattr(scorer, "_score_func"):
        labels = np.asarray(y).ravel()
        weights = options.get("sample_weight")
        counted = labels if weights is None else labels[np.asarray(weights) > 0]
        present = np.isin(classes, counted)
        if not present.all() and np.isin(labels, classes).all():
            if present.sum() < 2 and _is_among(scorer, _NEED_TWO_CLASSES):
                return None
            scorer = _told_of(scorer, classes, present)
    score = scorer(estimator, X, y, **options)
    if np.ndim(score) != 0 or not isinstance(np.asarray(score).item(), float | int):
        raise ValueError(
            f"A scorer must return one number, but {scorer!r} returned {score!r}. "
            "For several metrics, give scoring a list or dict."
        )
    return float(score)
