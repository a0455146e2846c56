"""What the kernel machines share: scikit-learn's fitted attributes, and its ways to decide."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._base import _checks, _data
from .._base._types import Samples
from .._spec.options import Options
from .._train.fit import Fit
from ..kernels._external import Function
from .base import Classifier, WithProbabilities, WithSupportVectors


class KernelEstimator(WithSupportVectors):
    degree: int
    coef0: float

    def _keep(self, found: Fit, X: Samples) -> None:
        super()._keep(found, X)
        data = found.data
        self.shape_fit_ = getattr(data.X, "shape", None) or (len(data.X),)
        if data.classes is not None:
            self.class_weight_ = data.side_factors if data.has_labels else data.class_factors

    def _like_input(self, array: np.ndarray) -> Any:
        """scikit-learn gives coefficients as a sparse matrix after a sparse fit."""
        vectors = self._model.support_vectors
        sparse = _data.is_sparse(vectors) and not isinstance(self._model.kernel, Function)
        return type(vectors)(array) if sparse else array

    @property
    def n_support_(self) -> np.ndarray:
        """Shape (n_classes,), or (1,) without classes: the number of support vectors of each."""
        return self._model.n_support

    @property
    def dual_coef_(self) -> Any:
        """As `Model.dual_coef`, with a column for each support vector. Sparse if X was."""
        return self._like_input(self._model.dual_coef)

    @property
    def coef_(self) -> Any:
        """Shape (n_functions, n_features): w, for the linear kernel only. Sparse if X was."""
        return self._like_input(self._model.coef)

    @property
    def fit_status_(self) -> int:
        """0 if the fit is optimal to `tol`, and otherwise 1. `model_.report.status` says why."""
        return int(not self._model.report.converged)

    @property
    def n_iter_(self) -> Any:
        """The solver's steps: an int, or with classes or columns an array, by function."""
        report = self._model.report
        if self._model.classes is None and not self._model._scheme.has_columns:
            return report.iterations
        return np.array(report.iterations_by_problem)

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but widely read: the value that `gamma` came to."""
        return float(getattr(self._model.kernel, "gamma", 0.0))


def _has_probabilities(estimator: "KernelClassifier") -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(Classifier, WithProbabilities, KernelEstimator):
    probability: bool
    decision_function_shape: str
    break_ties: bool = False  # for subclasses without this parameter

    def _check_output_options(self) -> None:
        _checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        _checks.flag("break_ties", self.break_ties)
        if self.decision_function_shape == "ovo" and vars(self).get("multi_class") == "ovr":
            raise ValueError("decision_function_shape='ovo' needs multi_class='ovo'.")

    def _options(self, **instead: object) -> Options:
        self._check_output_options()
        return super()._options(**instead)

    def decision_function(self, X: Samples) -> np.ndarray:
        """The raw margins. With two classes, a positive value means `classes_[1]`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With many classes, "ovr" gives each class's votes, plus a fraction that breaks ties.
            "ovo" gives each pair's margin, which is positive for its first class. With
            `multi_class="ovr"` or many labels, each column is the margin of its own function.
        """
        model = self._model_for(X)
        if self.decision_function_shape == "ovr" and model._scheme.votes:
            return model._evaluate(X, self.n_jobs, model._scheme.class_scores, self.device)
        return model.decision_function(X, n_jobs=self.n_jobs, device=self.device)

    def predict(self, X: Samples) -> np.ndarray:
        """The class of each sample. With `probability=True`, the most probable one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_labels) with many labels
        """
        model = self._model_for(X)
        self._check_output_options()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and model._scheme.votes and model._sigmoids is None:
            return np.asarray(self.classes_[self.decision_function(X).argmax(axis=1)])
        return model.predict(X, n_jobs=self.n_jobs, device=self.device)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Samples) -> np.ndarray:
        """The probability of each class, in the order of `classes_`. It needs `probability=True`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        model = self._model_for(X)
        if model._sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return model.predict_proba(X, n_jobs=self.n_jobs, device=self.device)

    # LIBSVM writes P(the pair's first class) = 1 / (1 + exp(A f + B)), f being positive for it.
    @property
    def probA_(self) -> np.ndarray:  # noqa: N802
        """Shape (n_pairs,): A of each sigmoid, as in LIBSVM. Empty without `probability`."""
        sigmoids = self._model._sigmoids
        return np.empty(0) if sigmoids is None else -sigmoids.slope

    @property
    def probB_(self) -> np.ndarray:  # noqa: N802
        """Shape (n_pairs,): B of each sigmoid, as in LIBSVM. Empty without `probability`."""
        sigmoids = self._model._sigmoids
        if sigmoids is None:
            return np.empty(0)
        return sigmoids.offset * (1 if self._model._scheme.functions == 1 else -1)


class KernelRegressor(RegressorMixin, KernelEstimator):
    pass
