"""Lazy prediction: each partition of X gives one chunk of a Dask array."""

import copy
from typing import Any

import dask
import numpy as np
from sklearn.utils.metaestimators import available_if

from .._base import _data
from .._base._types import Column, Samples
from .._estimators.base import ModelEstimator
from .._model import Model
from ._collections import Columns, index_checksum, joined, projected, row_blocks


def _evaluate(
    estimator: ModelEstimator, method: str, blocks: list[Any], number: int, empty: np.ndarray
) -> Any:
    X = joined(blocks)
    if _data.count_rows(X) == 0:
        return empty
    try:
        return getattr(estimator, method)(X)
    except ValueError as error:
        raise ValueError(f"In partition {number} of X: {error}") from error


def _has(name: str) -> Any:
    return available_if(lambda self: hasattr(super(LazyPrediction, self), name))


class LazyPrediction(ModelEstimator):
    """Comes before a local estimator among the bases. Data in memory is left to that one."""

    @staticmethod
    def _column(y: Column | None) -> Any:
        return y if dask.is_dask_collection(y) else ModelEstimator._column(y)

    def _adopt(self, model: Model, X: Samples) -> None:
        super()._adopt(model, getattr(X, "_meta_nonempty", X))

    def _partitioned(self, method: str, X: Samples) -> Any:
        if not dask.is_dask_collection(X):
            return getattr(super(), method)(X)
        import dask.array as da

        [X] = projected(X)
        answers, empty = self._delayed_answers(method, X, row_blocks(X, "X"))
        lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(answers)
        chunks = [
            da.from_delayed(answer, (rows, *empty.shape[1:]), meta=empty)
            for answer, rows in zip(answers, lengths, strict=True)
        ]
        return da.concatenate(chunks)

    def _delayed_answers(
        self, method: str, X: Samples, blocks: list[list[Any]]
    ) -> tuple[list[Any], np.ndarray]:
        """One for each partition, and the answer for no samples."""
        self._model_for(getattr(X, "_meta_nonempty", X))
        empty = self._no_answers(method)
        local = copy.copy(self)
        local.n_jobs = 1 if self.n_jobs is None else self.n_jobs  # Dask runs a task on each thread
        shared, evaluate = dask.delayed(local, traverse=False), dask.delayed(_evaluate)
        return [evaluate(shared, method, own, k, empty) for k, own in enumerate(blocks)], empty

    def _no_answers(self, method: str) -> np.ndarray:
        """What `method` gives for no samples: its dtype and its columns."""
        classes = self._model.classes
        if self._model._scheme.has_outputs:
            kind = np.int64 if classes is not None and method == "predict" else np.float64
            return np.empty((0, len(self._model.intercept)), kind)
        if classes is None or method == "predict":
            return np.empty(0, np.float64 if classes is None else classes.dtype)
        if method != "decision_function":
            return np.empty((0, len(classes)))
        if len(classes) == 2:
            return np.empty(0)
        by_class = getattr(self, "decision_function_shape", "ovr") == "ovr"
        return np.empty((0, len(classes) if by_class else len(self._model.intercept)))

    def predict(self, X: Samples) -> Any:
        """As the local estimator's; a lazy Dask array if X is a Dask array or data frame."""
        return self._partitioned("predict", X)

    @_has("decision_function")
    def decision_function(self, X: Samples) -> Any:
        """As the local estimator's; a lazy Dask array if X is a Dask array or data frame."""
        return self._partitioned("decision_function", X)

    @_has("predict_proba")
    def predict_proba(self, X: Samples) -> Any:
        """As the local estimator's; a lazy Dask array if X is a Dask array or data frame."""
        return self._partitioned("predict_proba", X)

    @_has("predict_log_proba")
    def predict_log_proba(self, X: Samples) -> Any:
        """As the local estimator's; a lazy Dask array if X is a Dask array or data frame."""
        return self._partitioned("predict_log_proba", X)

    def score(self, X: Samples, y: Column, sample_weight: Column | None = None) -> float:
        """Accuracy, or R² for regression. Only y and the predictions come to the client."""
        from sklearn.metrics import accuracy_score, r2_score

        if dask.is_dask_collection(X):
            X, y, sample_weight = projected(X, y, sample_weight)
            blocks, beside = row_blocks(X, "X"), Columns(y=y, sample_weight=sample_weight)
            answers, checksums, computed = dask.compute(
                self._delayed_answers("predict", X, blocks)[0],
                [dask.delayed(index_checksum)(own[0]) for own in blocks],
                beside.tasks,
            )
            predicted = np.concatenate(answers)
            y, weights = beside.whole(computed, list(map(len, answers)), checksums).values()
        else:
            predicted, y, weights = dask.compute(self.predict(X), y, sample_weight, traverse=False)
        metric = r2_score if self._model.classes is None else accuracy_score
        return float(metric(y, predicted, sample_weight=weights))
