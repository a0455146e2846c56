"""The estimators that minimise ½‖w‖² + C·Σ loss(f(x), y). See docs/losses.md."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from .. import _checks
from .._linear.settings import LossSettings
from .._linear.training import fit_loss_model
from ..kernels import Kernel, Linear
from ..kernels._names import as_kernel
from .base import ModelEstimator

_SETTINGS = (
    *("loss", "penalty", "C", "epsilon", "fit_intercept", "intercept_scaling"),
    *("dual", "tol", "max_iter", "max_time"),
)
_OPTIONS = ("class_weight", "random_state", "cache_size", "n_jobs", "verbose")


class _LossEstimator(ModelEstimator):
    _task: ClassVar[str]

    def _kernel(self) -> Kernel:
        given = vars(self)
        if "kernel" not in given:
            return Linear()
        return as_kernel(*(given[name] for name in ("kernel", "gamma", "degree", "coef0")))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and y. A weight of k means k copies of a row."""
        given = vars(self)
        if "multi_class" in given:
            _checks.choice("multi_class", given["multi_class"], ("ovr",))
        resume = _checks.flag("warm_start", given.get("warm_start", False))
        model, advice = fit_loss_model(
            X,
            self._column(y),
            LossSettings.checked(self._task, **{k: given[k] for k in _SETTINGS if k in given}),
            self._kernel(),
            sample_weight=sample_weight,
            warm_start=given.get("model_") if resume else None,
            **{name: given[name] for name in _OPTIONS if name in given},
        )
        self._adopt(model, X)
        if advice is not None:
            advice.warn()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class, or the predicted target, of each sample."""
        return self._model_for(X).predict(X, n_jobs=self.n_jobs)

    @property
    def n_iter_(self) -> Any:
        return max(self._model.report.iterations_by_problem)


class _LossClassifier(ClassifierMixin, _LossEstimator):
    @property
    def classes_(self) -> Any:
        return self._model.classes

    @property
    def coef_(self) -> np.ndarray:
        return self._model.coef

    def decision_function(self, X: Any) -> np.ndarray:
        """f(x), positive for `classes_[1]`. With many classes, a score for each."""
        model = self._model_for(X)
        if model.multiclass == "ovo":
            return np.asarray(
                np.log(np.maximum(model.predict_proba(X, n_jobs=self.n_jobs), 1e-300))
            )
        return model.decision_function(X, n_jobs=self.n_jobs)


class _LossRegressor(RegressorMixin, _LossEstimator):
    @property
    def coef_(self) -> np.ndarray:
        return np.asarray(self._model.coef[0])


class _KernelAttributes(ModelEstimator):
    """What a fit with a kernel other than the linear one has in place of `coef_`."""

    @property
    def support_(self) -> np.ndarray:
        return self._model.support

    @property
    def support_vectors_(self) -> Any:
        return self._model.support_vectors

    @property
    def dual_coef_(self) -> np.ndarray:
        return self._model.dual_coef


class LinearSVC(_LossClassifier):
    """Linear support vector classification, one class against the rest.

    It has the parameters and fitted attributes of `sklearn.svm.LinearSVC`, but by default does not
    penalise the intercept. `svmcore.train` describes the parameters that are not listed here.

    Parameters
    ----------
    penalty : {"l2", "l1"}
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}
    dual : "auto" or bool
        True starts with dual coordinate descent, and False with Newton's method. The optimum is
        the same.
    multi_class : {"ovr"}
    intercept_scaling : float, optional
        Treat the intercept as the coefficient of a feature of this value, as LIBLINEAR does.
    max_iter : int
        The most Newton steps, or passes over the data, for each class.
    warm_start : bool
        Start each fit from the last one.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    """

    _task = "linear_svc"

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class LinearSVR(_LossRegressor):
    """Linear support vector regression: errors up to `epsilon` cost nothing.

    It is `sklearn.svm.LinearSVR`, with the changes that `LinearSVC` describes.

    Parameters
    ----------
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}
    penalty : {"l2", "l1"}
        "l1" gives a sparse w, and needs the squared loss.
    """

    _task = "linear_svr"

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        penalty: str = "l2",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class LogisticRegression(_LossClassifier, _KernelAttributes):
    """Logistic regression, with any kernel: the loss is ln(1 + exp(−y·f)).

    Many classes are multinomial when the kernel is linear. With another kernel they are trained one
    against one, and the pairs' probabilities are coupled. `svmcore.train` describes the parameters.

    Attributes
    ----------
    model_ : Model
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        For the linear kernel. Any other has `support_`, `support_vectors_` and `dual_coef_`.
    """

    _task = "logistic"

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        penalty: str = "l2",
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = -1,
        cache_size: float | None = None,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    @property
    def n_iter_(self) -> np.ndarray:
        return np.array(self._model.report.iterations_by_problem)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        return self._model_for(X).predict_proba(X, n_jobs=self.n_jobs)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))


class _SquaredErrorRegressor(_LossRegressor):
    @property
    def intercept_(self) -> Any:
        return self._model.intercept[0]


class Ridge(_SquaredErrorRegressor, _KernelAttributes):
    """Ridge regression, with any kernel: the loss is (y − f)².

    With the linear kernel it equals `sklearn.linear_model.Ridge(alpha=1 / (2 * C))`. With another
    it is kernel ridge regression with an intercept, and needs no n × n matrix. `svmcore.train`
    describes the parameters.

    Attributes
    ----------
    model_ : Model
    coef_ : ndarray of shape (n_features,)
        For the linear kernel. Any other has `support_`, `support_vectors_` and `dual_coef_`.
    intercept_ : float
    """

    _task = "ridge"

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = -1,
        cache_size: float | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class LeastSquares(_SquaredErrorRegressor):
    """Ordinary least squares. Where the columns are dependent, the w of least norm.

    The intercept is no part of that norm. `svmcore.train` describes the parameters.

    Attributes
    ----------
    model_ : Model
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    """

    _task = "least_squares"

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-10,
        verbose: int = 0,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._store(locals())
