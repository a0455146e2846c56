"""The estimators that minimise ½‖w‖² + C·Σ loss(f(x), y). See docs/losses.md."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from .._base import _checks
from .._spec.loss_options import LossSettings
from .._train.loss_fit import fit_loss_model
from .base import Classifier, ModelEstimator, WithProbabilities, WithSupportVectors

_SETTINGS = (
    *("loss", "penalty", "C", "epsilon", "fit_intercept", "intercept_scaling"),
    *("dual", "tol", "max_iter", "max_time"),
)
_OPTIONS = ("class_weight", "random_state", "cache_size", "n_jobs", "verbose")


class _LossEstimator(ModelEstimator):
    """The base of the estimators that are named after their loss.

    Parameters
    ----------
    dual : "auto" or bool
        True starts with dual coordinate descent, and False with Newton's method. The optimum is
        the same.
    fit_intercept : bool
        False holds the intercept at zero. That needs the linear kernel.
    intercept_scaling : float or None
        Penalise the intercept as the coefficient of a feature of this value, as LIBLINEAR does.
        None leaves it free.
    tol : float
        The largest gap that counts as optimal. Unlike that of `SVC`, it is a relative one.
    max_iter : int
        The most steps of the solver, such as Newton steps or passes over the data, for each
        function. -1 leaves only the built-in limit.
    random_state : int, NumPy generator or None
        It has no effect, since every fit repeats exactly. Code for scikit-learn may pass it.
    """

    _task: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and y.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,)
            Labels of any sortable type, or the targets of a regression.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row.

        Returns
        -------
        self
        """
        _checks.choice("multi_class", vars(self).get("multi_class", "ovr"), ("ovr",))
        model, advice = fit_loss_model(
            X,
            self._column(y),
            LossSettings.checked(self._task, **self._given(*_SETTINGS)),
            self._kernel(),
            sample_weight=sample_weight,
            warm_start=self._earlier_model(),
            **self._given(*_OPTIONS),
        )
        self._adopt(model, X)
        if advice is not None:
            advice.warn()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class, or the predicted target, of each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._model_for(X).predict(X, n_jobs=self.n_jobs)

    @property
    def n_iter_(self) -> Any:
        """The most steps that the solver took for any one function."""
        return max(self._model.report.iterations_by_problem)


class _LossClassifier(Classifier, _LossEstimator):
    @property
    def coef_(self) -> np.ndarray:
        """Shape (1, n_features) or (n_classes, n_features): w, for the linear kernel only."""
        return self._model.coef

    def decision_function(self, X: Any) -> np.ndarray:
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
        if model.multiclass == "ovo":
            return np.asarray(
                np.log(np.maximum(model.predict_proba(X, n_jobs=self.n_jobs), 1e-300))
            )
        return model.decision_function(X, n_jobs=self.n_jobs)


class _LossRegressor(RegressorMixin, _LossEstimator):
    @property
    def coef_(self) -> np.ndarray:
        """Shape (n_features,): w, for the linear kernel only."""
        return np.asarray(self._model.coef[0])


class _KernelAttributes(WithSupportVectors):
    """What a fit with a kernel other than the linear one has in place of `coef_`."""

    @property
    def dual_coef_(self) -> np.ndarray:
        """As `Model.dual_coef`. Like `support_`, it needs a kernel other than the linear one."""
        return self._model.dual_coef


class LinearSVC(_LossClassifier):
    """Linear support vector classification, one class against the rest.

    It stands in the place of `sklearn.svm.LinearSVC`, but by default does not penalise the
    intercept.

    Parameters
    ----------
    penalty : {"l2", "l1"}
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}
        Whether each slack counts squared or as it is.
    multi_class : {"ovr"}
        Only this scheme is supported. Code for scikit-learn may pass it.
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
    """Linear support vector regression.

    It stands in the place of `sklearn.svm.LinearSVR`, but by default does not penalise the
    intercept.

    Parameters
    ----------
    epsilon : float
        Errors up to this size, in the unit of y, cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}
        Whether the part of an error beyond `epsilon` counts as it is or squared.
    penalty : {"l2", "l1"}
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs the squared loss.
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


class LogisticRegression(_LossClassifier, WithProbabilities, _KernelAttributes):
    """Logistic regression, with any kernel: the loss is ln(1 + exp(−y·f)).

    Many classes are multinomial when the kernel is linear. With another kernel they are trained one
    against one, and the pairs' probabilities are coupled. The linear kernel gives `coef_`; any
    other gives `support_`, `support_vectors_` and `dual_coef_`.

    Parameters
    ----------
    penalty : {"l2", "l1"}
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs two classes and the linear kernel.
    """

    _task = "logistic"

    def __init__(
        self,
        *,
        C: float = 1.0,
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
        """Shape (1,), or (n_pairs,) with a kernel: the solver's steps."""
        return np.array(self._model.report.iterations_by_problem)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._model_for(X).predict_proba(X, n_jobs=self.n_jobs)


class _SquaredErrorRegressor(_LossRegressor):
    @property
    def intercept_(self) -> Any:
        """b, as one float."""
        return self._model.intercept[0]


class Ridge(_SquaredErrorRegressor, _KernelAttributes):
    """Ridge regression, with any kernel: the loss is (y − f)².

    With the linear kernel it equals `sklearn.linear_model.Ridge(alpha=1 / (2 * C))`, and gives
    `coef_`. With another it is kernel ridge regression with an intercept, needs no n × n matrix,
    and gives `support_`, `support_vectors_` and `dual_coef_`.
    """

    _task = "ridge"

    def __init__(
        self,
        *,
        C: float = 1.0,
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

    The intercept is no part of that norm.

    Parameters
    ----------
    fit_intercept : bool
        False holds the intercept at zero.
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
