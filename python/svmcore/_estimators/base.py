"""What every estimator shares: its fitted state is one `Model`, in `model_`."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d, validate_data

from .._base import _checks, _data
from .._base._types import Column, Samples
from .._model import Model
from .._spec.options import PARAMETERS, TASK_SPECIFIC, Options
from .._spec.tasks import TASKS
from .._train.fit import Fit, fit
from ..kernels import Kernel, Linear
from ..kernels._external import Precomputed
from ..kernels._names import as_kernel
from ..kernels._samples import convert


class ModelEstimator(BaseEstimator):
    """A subclass names its task, and stores its parameters under the names that `Options` has.

    A public one sets `__module__`, so that its pickles name no private module, which may move.
    """

    _task: ClassVar[str]
    model_: Model
    feature_names_in_: np.ndarray
    n_jobs: int | None
    device: str = "cpu"  # for the estimators without this parameter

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

    def _options(self, **instead: object) -> Options:
        """The checked parameters. Those of other tasks can only be a subclass's own."""
        foreign = TASK_SPECIFIC.difference(TASKS[self._task].options)
        given = {k: v for k, v in vars(self).items() if k in PARAMETERS and k not in foreign}
        return Options.checked(self._task, **given | instead)

    def _kernel(self) -> Kernel:
        own = vars(self)
        parameters = {name: own[name] for name in ("gamma", "degree", "coef0") if name in own}
        return as_kernel(own.get("kernel", TASKS[self._task].default_kernel), **parameters)

    def fit(self, X: Samples, y: Column | None, sample_weight: Column | None = None) -> Self:
        """Train on X and y.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Labels of any sortable type, or the targets of a regression. `SVC`, `LinearSVC` and
            `LogisticRegression` also take an indicator matrix of many labels, dense or sparse.
            `SVR`, `Ridge` and `LeastSquares` take a column for each of many targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row.

        Returns
        -------
        self
        """
        resume = _checks.flag("warm_start", vars(self).get("warm_start", False))
        earlier = vars(self).get("model_") if resume else None
        found = self._train(X, self._column(y), sample_weight, earlier)
        self._keep(found, X)
        found.warn()
        return self

    @classmethod
    def from_model(cls, model: Model, **params: object) -> Self:
        """A fitted estimator around a model, such as one that was loaded or compressed.

        It takes over the kernel and whatever else the model tells. A model does not hold C or the
        other parameters of its training, so give those if you mean to call `fit` again.

        Parameters
        ----------
        model : Model
            Of this estimator's task. If it prepares raw columns, so does the estimator.
        **params
            Parameters of the estimator.

        Returns
        -------
        A fitted estimator of this class
        """
        if not isinstance(model, Model):
            raise _checks.refuse("model", "a Model, such as svmcore.load returns", model)
        if model._task is not TASKS[cls._task]:
            raise ValueError(
                f"{cls.__name__} is for task={cls._task!r}, but this model's task is "
                f"{model.task!r}. Use the estimator of that task."
            )
        estimator, kernel = cls(), model.kernel
        told = {
            "kernel": {Linear: "linear", Precomputed: "precomputed"}.get(type(kernel), kernel),
            "probability": model._sigmoids is not None,
            "quantiles": model.quantiles,
        }
        if model.multiclass in model._task.schemes:
            told["multi_class"] = model.multiclass
        known = estimator.get_params(deep=False)
        estimator.set_params(**{name: told[name] for name in told if name in known} | params)
        steps = model._preparation
        width = model.n_features if steps is None else steps.width
        names = model.feature_names if steps is None else steps.names
        if width is not None:
            estimator.n_features_in_ = width
        if names is not None:
            estimator.feature_names_in_ = np.array(names, object)
        estimator.model_ = model
        return estimator

    def _train(
        self, X: Samples, y: Column | None, sample_weight: Column | None, earlier: Model | None
    ) -> Fit:
        options = self._options()
        return fit(X, y, self._kernel(), options, sample_weight=sample_weight, warm_start=earlier)

    def _keep(self, found: Fit, X: Samples) -> None:
        self._adopt(found.model, X)

    def predict(self, X: Samples) -> np.ndarray:
        """The class, or the predicted target, of each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        return self._model_for(X).predict(X, n_jobs=self.n_jobs, device=self.device)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = getattr(self, "kernel", None) == "precomputed"
        tags.input_tags.pairwise = precomputed
        tags.input_tags.sparse = not precomputed
        tags.target_tags.multi_output = self._takes_columns and TASKS[self._task].is_regression
        return tags

    @property
    def _takes_columns(self) -> bool:
        return TASKS[self._task].takes_columns and "cell_size" not in vars(self)

    def set_params(self, **params: object) -> Self:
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
    def _column(y: Column | None) -> Any:
        """y, with scikit-learn's warning if it came as a column."""
        y = _data.on_host(y)
        if y is None or _data.is_sparse(y):
            return y
        array = np.asarray(y)
        return column_or_1d(array, warn=True) if array.shape[1:] == (1,) else y

    def _adopt(self, model: Model, X: Samples) -> None:
        """Take `model`, trained on X, as the fitted state."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("n_features_in_", None)
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True)
        if model.n_features is not None:
            self.n_features_in_ = model.n_features
        self.model_ = model

    def _model_for(self, X: Samples) -> Model:
        """The model, once X has the columns that scikit-learn's conventions ask for."""
        model = self._model
        if model._preparation is not None:  # it finds and checks its raw columns itself
            return model
        shape: tuple[int, ...] = getattr(X, "shape", ())
        named = hasattr(X, "columns") or model.feature_names is not None
        wrong_width = len(shape) == 2 and model.n_features not in (None, shape[1])
        if wrong_width and not named:
            convert(X, model.kernel._reads, "X", 1)  # as in scikit-learn, bad values come first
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
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_columns
        return tags

    @property
    def classes_(self) -> Any:
        """Shape (n_classes,): the labels, sorted. With many labels, their columns' numbers."""
        return self._model.classes


class WithProbabilities(ModelEstimator):
    predict_proba: Any

    @available_if(lambda self: self.predict_proba)
    def predict_log_proba(self, X: Samples) -> np.ndarray:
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
