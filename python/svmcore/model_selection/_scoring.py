"""Scores of a fold's fit, by scikit-learn's scorers."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from .._base import _checks, _data
from .._base._advice import Advice
from .._estimators.kernel import SVC, SVR
from .._model import Model
from ._fold_fit import FoldFit

SINGLE = "score"  # the name of a metric that is not one of several


class _Fitted:
    """Makes an estimator of a fold's fit. Its model is built only if a scorer needs it."""

    _fold: FoldFit
    _rows: np.ndarray
    _samples: Any

    @property
    def _model(self) -> Model:
        return self._fold.model

    def __getattr__(self, name: str) -> Any:
        if name == "model_":
            return self._model
        raise AttributeError(f"The estimator of a fold has no attribute {name!r}.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def _model_for(self, X: Any) -> Model:  # noqa: ARG002
        return self._model

    def predict(self, X: Any) -> np.ndarray:
        return self._fold.predict(self._rows) if X is self._samples else self._model.predict(X)


class _FittedSVC(_Fitted, SVC):
    @property
    def classes_(self) -> Any:
        return self._fold.data.classes

    def decision_function(self, X: Any) -> np.ndarray:
        if X is self._samples and len(self.classes_) == 2:
            return self._fold.single_values(self._rows)
        return super().decision_function(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._fold.calibrated_model().predict_proba(X)


class _FittedSVR(_Fitted, SVR):
    pass


def _takes_weights(scorer: Any) -> bool:
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    return "sample_weight" in parameters


def _named(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, Mapping) and scoring:
        return dict(scoring)
    if isinstance(scoring, list | tuple | set) and scoring:
        if all(isinstance(name, str) for name in scoring):
            return {name: name for name in sorted(scoring)}
    elif scoring is None or isinstance(scoring, str) or callable(scoring):
        return {SINGLE: scoring}
    raise _checks.refuse("scoring", "None, a scorer, its name, or a list or dict of them", scoring)


def scorers_of(metrics: dict[str, Any]) -> dict[str, Any]:
    return {name: check_scoring(scoring=metric) for name, metric in metrics.items()}


class Scoring:
    """The metrics of a search. `deciding` names the one that chooses the winner."""

    def __init__(self, scoring: Any, refit: Any, *, classifying: bool, weighted: bool) -> None:
        default = "accuracy" if classifying else "r2"
        given = {name: default if s is None else s for name, s in _named(scoring).items()}
        self.metrics, self.scorers = given, scorers_of(given)
        self._accuracies = {name for name, s in given.items() if classifying and s == "accuracy"}
        if list(given) == [SINGLE]:
            _checks.flag("refit", refit)
            self.deciding = SINGLE
        else:
            self.deciding = _checks.choice("refit", refit, given)
        self._weighted = {n for n, s in self.scorers.items() if weighted and _takes_weights(s)}
        for name in given.keys() - self._weighted if weighted else ():
            message = (
                f"The scorer {given[name]!r} takes no sample_weight: it counts all rows alike."
            )
            Advice(message).warn()

    def scores(
        self, fit: FoldFit, rows: np.ndarray, X: Any, y: np.ndarray, weights: np.ndarray
    ) -> dict[str, float]:
        """The scores on some rows of the caller's X, y and weights."""
        scores = {}
        for name in self.scorers:
            if name in self._weighted and not weights[rows].any():
                scores[name] = np.nan
            elif name in self._accuracies:
                scores[name] = float(np.average(fit.is_right(rows), weights=weights[rows]))
            else:
                options = {"sample_weight": weights[rows]} if name in self._weighted else {}
                scores[name] = self._call(name, fit, rows, X, y, options)
        return scores

    def _call(
        self, name: str, fit: FoldFit, rows: np.ndarray, X: Any, y: np.ndarray, options: Any
    ) -> float:
        given: dict[str, Any] = {"C": fit.settings.C, "kernel": fit.solver.kernel}
        estimator: _Fitted
        if fit.data.classes is None:
            estimator = _FittedSVR(epsilon=fit.settings.epsilon, **given)
        else:
            estimator = _FittedSVC(**given)
        samples = _data.take_rows(X, rows)
        estimator._fold, estimator._rows, estimator._samples = fit, rows, samples
        score = self.scorers[name](estimator, samples, y[rows], **options)
        if np.ndim(score) != 0 or not isinstance(np.asarray(score).item(), float | int):
            raise ValueError(
                f"A scorer must return one number, but {self.scorers[name]!r} returned {score!r}. "
                "For several metrics, give scoring a list or dict."
            )
        return float(score)
