"""What every estimator shares: its fitted state is one `Model`, in `model_`."""

import inspect
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d, validate_data

from .._base import _checks, _data
from .._model import Model
from ..kernels import Kernel
from ..kernels._names import as_kernel
from .docstrings import completed_docstring


class ModelEstimator(BaseEstimator):
    """The base of all estimators. Their docstrings take these entries unless they have their own.

    Parameters
    ----------
    C : float
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    kernel : str, Kernel or function
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine" or "precomputed"; an
        object from `svmcore.kernels`; or a function that takes two blocks of samples and returns
        their kernel values.
    degree : int
        The degree of `kernel="poly"`.
    gamma : float, "scale" or "auto"
        For a kernel given by name. "auto" is 1 / n_features. "scale" is taken from the data: for
        "rbf", "poly" and "sigmoid" it is 1 / (n_features · variance of X).
    coef0 : float
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    class_weight : dict, "balanced" or None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total.
    cache_size : float or None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int
        Show a progress bar.
    n_jobs : int or None
        Threads. None or -1 is all available cores. The result does not depend on it.
    max_time : float or None
        The most seconds for the fit. If they run out, the fit warns and keeps its model so far.
    warm_start : bool
        Start each fit from the last one: after a time limit, a change of C, or appended rows.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`. The other fitted attributes are read-only views of it.
    n_features_in_ : int
        The width of the training data. It is not set if the samples are not rows of a table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    """

    model_: Model
    n_jobs: int | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        ours = cls.__module__.partition(".")[0] == "svmcore"
        if ours and not cls.__name__.startswith("_") and cls.__init__ is not object.__init__:
            cls.__doc__ = completed_docstring(cls)
            if cls.__module__.rpartition(".")[0] == __package__:
                # Pickles then name `svmcore.SVC`, and not a private module, which may move.
                cls.__module__ = "svmcore"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is younger than the pickle takes its default."""
        super().__setstate__(state)
        # A subclass's constructor may leave out parameters that it lets its bases store.
        for kind in type(self).__mro__:
            if not inspect.isfunction(constructor := vars(kind).get("__init__")):
                continue
            for name, parameter in inspect.signature(constructor).parameters.items():
                if parameter.default is not parameter.empty:
                    self.__dict__.setdefault(name, parameter.default)

    def _store(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _given(self, *names: str) -> dict[str, Any]:
        """Those of these attributes that this estimator has."""
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def _kernel(self) -> Kernel:
        given = self._given("kernel", "gamma", "degree", "coef0")
        return as_kernel(**{"kernel": "linear"} | given)

    def _earlier_model(self) -> Model | None:
        resume = _checks.flag("warm_start", vars(self).get("warm_start", False))
        return vars(self).get("model_") if resume else None

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = getattr(self, "kernel", None) == "precomputed"
        tags.input_tags.pairwise = precomputed
        tags.input_tags.sparse = not precomputed
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Kernels are immutable, so `kernel__gamma` puts a new kernel in place.

        Parameters
        ----------
        **params
            New values, under the names that `get_params` gives.

        Returns
        -------
        self
        """
        kernel = params.get("kernel", getattr(self, "kernel", None))
        nested = [name for name in params if name.startswith("kernel__")]
        if nested and isinstance(kernel, Kernel):
            changes = {name.removeprefix("kernel__"): params.pop(name) for name in nested}
            params["kernel"] = kernel.replace(**changes)
        elif nested and isinstance(kernel, str):
            raise ValueError(f"{nested[0]!r} needs a kernel object, but kernel is {kernel!r}.")
        super().set_params(**params)
        return self

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self.model_

    @staticmethod
    def _column(y: Any) -> Any:
        """y, with scikit-learn's warning if it came as a column."""
        y = _data.on_host(y)
        if y is None or _data.is_sparse(y):
            return y
        array = np.asarray(y)
        return column_or_1d(array, warn=True) if array.shape[1:] == (1,) else y

    def _adopt(self, model: Model, X: Any) -> None:
        """Take `model`, trained on X, as the fitted state."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("n_features_in_", None)
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True)
        if model.n_features is not None:
            self.n_features_in_ = model.n_features
        self.model_ = model

    def _model_for(self, X: Any) -> Model:
        """The model, once X has the columns that scikit-learn's conventions ask for."""
        model = self._model
        shape: tuple[int, ...] = getattr(X, "shape", ())
        named = hasattr(X, "columns") or model.feature_names is not None
        wrong_width = len(shape) == 2 and model.n_features not in (None, shape[1])
        if wrong_width and not named:
            model.kernel._accept(X, "X", 1)  # as in scikit-learn, bad values are reported first
        if named or wrong_width:
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=len(shape) == 2)
        return model

    @property
    def intercept_(self) -> np.ndarray:
        """Shape (n_functions,): b of each decision function, in the order that `Model` gives."""
        return self._model.intercept


class WithSupportVectors(ModelEstimator):
    @property
    def support_(self) -> np.ndarray:
        """Shape (n_SV,): the support vectors' rows in the training data, class after class."""
        return self._model.support

    @property
    def support_vectors_(self) -> Any:
        """Shape (n_SV, n_features): those rows as they came. Empty for a precomputed kernel."""
        return self._model.support_vectors


class Classifier(ClassifierMixin, ModelEstimator):
    @property
    def classes_(self) -> Any:
        """Shape (n_classes,): the labels, sorted."""
        return self._model.classes


class WithProbabilities(ModelEstimator):
    predict_proba: Any

    @available_if(lambda self: self.predict_proba)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))
