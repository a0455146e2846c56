"""What the estimators share that are named after their loss."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._base._types import Samples
from .base import Classifier, ModelEstimator, WithSupportVectors


class LossEstimator(ModelEstimator):
    @property
    def n_iter_(self) -> Any:
        """The most steps that the solver took for any one function."""
        return max(self._model.report.iterations_by_problem)


class LossClassifier(Classifier, LossEstimator):
    @property
    def coef_(self) -> np.ndarray:
        """Shape (1, n_features) or (n_classes, n_features): w, for the linear kernel only."""
        return self._model.coef

    def decision_function(self, X: Samples) -> np.ndarray:
        """f(x). With two classes, a positive value means `classes_[1]`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With many classes the largest score wins. With a kernel, it is a log-probability.
        """
        model = self._model_for(X)
        if model._sigmoids is not None and model._scheme.classes > 2:
            return np.asarray(
                np.log(np.maximum(model.predict_proba(X, n_jobs=self.n_jobs), 1e-300))
            )
        return model.decision_function(X, n_jobs=self.n_jobs)


class LossRegressor(RegressorMixin, LossEstimator):
    @property
    def coef_(self) -> np.ndarray:
        """Shape (n_features,) or (n_targets, n_features): w, for the linear kernel only."""
        return self._model._scheme.shown(self._model.coef.T).T


class KernelAttributes(WithSupportVectors):
    """What a fit with a kernel other than the linear one has in place of `coef_`."""

    @property
    def dual_coef_(self) -> np.ndarray:
        """As `Model.dual_coef`. Like `support_`, it needs a kernel other than the linear one."""
        return self._model.dual_coef


class SquaredErrorRegressor(LossRegressor):
    @property
    def intercept_(self) -> Any:
        """b, as one float, or of shape (n_targets,)."""
        return self._model._scheme.shown(self._model.intercept[None])[0]
