"""Scores of a fold's fit, by scikit-learn's scorers."""

from typing import Any

import numpy as np
from sklearn.utils.validation import _check_method_params

from .._base import _data
from .._base._types import Samples
from .._engines.training_set import TrainingSet
from .._estimators.kernel import SVC, SVR
from .._model import Model
from ._fold_fit import FoldFit
from ._metrics import Metrics, deciding_metric, named_metrics, score_with, scorers_of
from ._routing import Routed, weights_for

Scores = dict[str, float | None]  # None where the rows leave a metric undefined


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

    def _model_for(self, X: Samples) -> Model:  # noqa: ARG002
        return self._model

    def predict(self, X: Samples) -> np.ndarray:
        return self._fold.predict(self._rows) if X is self._samples else self._model.predict(X)


class _FittedSVC(_Fitted, SVC):
    probability: bool

    @property
    def _calibrated(self) -> Model:
        return self._fold.model._with(sigmoids=self._fold.sigmoids)

    @property
    def _model(self) -> Model:
        return self._calibrated if self.probability else self._fold.model

    @property
    def classes_(self) -> Any:
        return self._fold.data.classes

    def decision_function(self, X: Samples) -> np.ndarray:
        if X is self._samples:
            return self._fold.decision_function(self._rows, self.decision_function_shape)
        return super().decision_function(X)

    def predict(self, X: Samples) -> np.ndarray:
        if self.probability and self._fold.data.has_labels:
            return (self.predict_proba(X) > 0.5).astype(np.int64)
        if self.probability:
            return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
        return super().predict(X)

    def predict_proba(self, X: Samples) -> np.ndarray:
        if X is self._samples:
            return self._fold.predict_proba(self._rows)
        return self._calibrated.predict_proba(X)


class _FittedSVR(_Fitted, SVR):
    pass


class Scoring:
    """The metrics of a search. `deciding` names the one that chooses the winner."""

    def __init__(
        self,
        scoring: Metrics,
        refit: bool | str,
        routed: Routed,
        data: TrainingSet,
        parameters: dict[str, Any],
    ) -> None:
        """`parameters` are those that the winner will take over from the search."""
        default = "r2" if data.classes is None else "accuracy"
        given = {name: default if s is None else s for name, s in named_metrics(scoring).items()}
        self.metrics, self.scorers = given, scorers_of(given)
        self.deciding = deciding_metric(given, refit)
        self.probability: bool = parameters.get("probability", False)
        self._parameters = parameters
        by_vote = data.scheme.classes > 1 and not self.probability
        self._accuracies = {name for name, s in given.items() if by_vote and s == "accuracy"}
        weights = None if routed.sample_weight is None else data.row_weights
        self._metadata = {
            name: routed.score[name] if name in routed.score else weights_for(scorer, weights)
            for name, scorer in self.scorers.items()
        }
        for own in self._metadata.values():
            if "sample_weight" in own:
                own["sample_weight"] = _data.sample_weights(
                    _data.on_host(own["sample_weight"]), len(data.row_weights)
                )

    def options(self, name: str, rows: np.ndarray, y: np.ndarray) -> dict[str, Any]:
        """What a scorer gets for some of the caller's rows, besides X and y."""
        metadata = self._metadata[name]
        return dict(_check_method_params(y, metadata, rows)) if metadata else {}

    def scores(self, fit: FoldFit, rows: np.ndarray, X: Samples, y: np.ndarray) -> Scores:
        """The scores on some rows of the caller's X and y."""
        scores: Scores = {}
        for name, scorer in self.scorers.items():
            options = self.options(name, rows, y)
            weights = options.get("sample_weight")
            if weights is not None and not weights.any():
                scores[name] = None
            elif name in self._accuracies:
                scores[name] = float(np.average(fit.is_right(rows), weights=weights))
            else:
                samples = _data.take_rows(X, rows)
                estimator = self._estimator(fit)
                estimator._fold, estimator._rows, estimator._samples = fit, rows, samples
                scores[name] = score_with(scorer, estimator, samples, y[rows], options)
        return scores

    def _estimator(self, fit: FoldFit) -> _Fitted:
        given: dict[str, Any] = self._parameters | {"C": fit.options.C, "kernel": fit.engine.kernel}
        if fit.data.classes is None:
            return _FittedSVR(epsilon=fit.options.epsilon, **given)
        return _FittedSVC(**given)


def mean_and_spread(scores: list[float | None]) -> tuple[float, float]:
    """Over the folds that have a score. Those are the same for every candidate."""
    defined = [score for score in scores if score is not None] or [np.nan]
    return float(np.mean(defined)), float(np.std(defined))
