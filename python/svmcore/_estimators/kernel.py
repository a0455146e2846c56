"""The five kernel estimators, with scikit-learn's signatures and fitted attributes."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .. import _checks, _data
from .._linear.settings import is_squared
from .._settings import Settings
from .._training import Fit, fit_kernel_model
from ..kernels._external import Function
from ..kernels._names import as_kernel
from .base import ModelEstimator

_SETTINGS = ("C", "nu", "epsilon", "tol", "max_iter", "max_time", "shrinking", "precision")
_OPTIONS = ("class_weight", "probability", "random_state", "cache_size", "n_jobs", "verbose")


class _KernelEstimator(ModelEstimator):
    _task: ClassVar[str]
    kernel: Any
    gamma: float | str
    degree: int
    coef0: float
    warm_start: bool
    device: str = "cpu"  # for subclasses without this parameter

    def _train(self, X: Any, *arguments: Any, **options: Any) -> Fit:
        return fit_kernel_model(X, *arguments, **options)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        given = vars(self)
        resume = _checks.flag("warm_start", self.warm_start)
        fit = self._train(
            X,
            self._column(y),
            Settings.checked(
                task=self._task,
                squared_loss=is_squared(self._task, given.get("loss")),
                **{name: given[name] for name in _SETTINGS if name in given},
            ),
            as_kernel(self.kernel, self.gamma, self.degree, self.coef0),
            sample_weight=sample_weight,
            device=self.device,
            warm_start=given.get("model_") if resume else None,
            **{name: given[name] for name in _OPTIONS if name in given},
        )
        self._adopt(fit.model, X)
        self.shape_fit_ = getattr(fit.data.X, "shape", None) or (len(fit.data.X),)
        if fit.data.classes is not None:
            self.class_weight_ = fit.data.class_factors
        if fit.advice is not None:
            fit.advice.warn()
        return self

    def _like_input(self, array: np.ndarray) -> Any:
        """scikit-learn gives coefficients as a sparse matrix after a sparse fit."""
        vectors = self._model.support_vectors
        sparse = _data.is_sparse(vectors) and not isinstance(self._model.kernel, Function)
        return type(vectors)(array) if sparse else array

    @property
    def support_(self) -> np.ndarray:
        return self._model.support

    @property
    def support_vectors_(self) -> Any:
        return self._model.support_vectors

    @property
    def n_support_(self) -> np.ndarray:
        return self._model.n_support

    @property
    def dual_coef_(self) -> Any:
        return self._like_input(self._model.dual_coef)

    @property
    def coef_(self) -> Any:
        return self._like_input(self._model.coef)

    @property
    def fit_status_(self) -> int:
        return int(not self._model.report.converged)

    @property
    def n_iter_(self) -> Any:
        report = self._model.report
        if self._model.classes is None:
            return report.iterations
        return np.array(report.iterations_by_problem)

    @property
    def _gamma(self) -> float:
        """Private in scikit-learn too, but widely read: the value that `gamma` came to."""
        return float(getattr(self._model.kernel, "gamma", 0.0))


def _has_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _KernelClassifier(ClassifierMixin, _KernelEstimator):
    decision_function_shape: str
    break_ties: bool

    def _check_output_options(self) -> None:
        shape = _checks.choice(
            "decision_function_shape", self.decision_function_shape, ("ovr", "ovo")
        )
        if _checks.flag("break_ties", self.break_ties) and shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and the labels y. A weight of k means k copies of a row."""
        _checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        _checks.flag("break_ties", self.break_ties)
        return self._fit(X, y, sample_weight)

    @property
    def classes_(self) -> Any:
        return self._model.classes

    def decision_function(self, X: Any) -> np.ndarray:
        """The raw margins. With many classes, see `decision_function_shape`."""
        model = self._model_for(X)
        if self.decision_function_shape == "ovr" and len(self.classes_) > 2:
            return model._evaluate(X, self.n_jobs, model._class_scores, self.device)
        return model.decision_function(X, n_jobs=self.n_jobs, device=self.device)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each sample. With `probability=True`, the most probable one."""
        model = self._model_for(X)
        self._check_output_options()
        if self.break_ties and len(self.classes_) > 2 and model._sigmoids is None:
            return np.asarray(self.classes_[self.decision_function(X).argmax(axis=1)])
        return model.predict(X, n_jobs=self.n_jobs, device=self.device)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        model = self._model_for(X)
        if model._sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return model.predict_proba(X, n_jobs=self.n_jobs, device=self.device)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    # LIBSVM writes P(the pair's first class) = 1 / (1 + exp(A f + B)), f being positive for it.
    @property
    def probA_(self) -> np.ndarray:  # noqa: N802
        sigmoids = self._model._sigmoids
        return np.empty(0) if sigmoids is None else -sigmoids.slope

    @property
    def probB_(self) -> np.ndarray:  # noqa: N802
        sigmoids = self._model._sigmoids
        if sigmoids is None:
            return np.empty(0)
        return sigmoids.offset * (1 if len(self.classes_) == 2 else -1)


class _KernelRegressor(RegressorMixin, _KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and the targets y. A weight of k means k copies of a row."""
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted target of each sample."""
        return self._model_for(X).predict(X, n_jobs=self.n_jobs, device=self.device)


class SVC(_KernelClassifier):
    """C-support vector classification. `C=inf` is the hard margin.

    It has the parameters and fitted attributes of `sklearn.svm.SVC`. `svmcore.train` describes the
    parameters that the two share, and `n_jobs`, `device`, `precision` and `max_time`.

    Parameters
    ----------
    decision_function_shape : {"ovr", "ovo"}
        With many classes, `decision_function` gives a column for each class or for each pair.
    break_ties : bool
        Settle tied votes by the summed margins, not for the first class.
    loss : {"hinge", "squared_hinge"}
        Whether each slack counts as it is or squared.
    warm_start : bool
        Start each fit from the last one: after a time limit, a change of C, or appended rows.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`.
    """

    _task = "svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        loss: str = "hinge",
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class NuSVC(_KernelClassifier):
    """Nu-support vector classification: `nu` bounds the shares of errors and support vectors.

    It is `sklearn.svm.NuSVC`, with the additions that `SVC` describes.
    """

    _task = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class SVR(_KernelRegressor):
    """Epsilon-support vector regression: errors up to `epsilon` cost nothing.

    It is `sklearn.svm.SVR`, with the additions that `SVC` describes.
    """

    _task = "svr"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class NuSVR(_KernelRegressor):
    """Nu-support vector regression: `nu` sets the width of the tube.

    It is `sklearn.svm.NuSVR`, with the additions that `SVC` describes.
    """

    _task = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class OneClassSVM(OutlierMixin, _KernelEstimator):
    """Outlier detection: finds a region that holds all but a share `nu` of the rows.

    It is `sklearn.svm.OneClassSVM`, with the additions that `SVC` describes.
    """

    _task = "one_class"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on X; y is ignored. A weight of k means k copies of a row."""
        return self._fit(X, None, sample_weight)

    @property
    def offset_(self) -> np.ndarray:
        return -self._model.intercept

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the region, negative outside."""
        return self._model_for(X).decision_function(X, n_jobs=self.n_jobs, device=self.device)

    def score_samples(self, X: Any) -> np.ndarray:
        """`decision_function` without its offset."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> np.ndarray:
        """+1 for inliers and -1 for outliers."""
        return self._model_for(X).predict(X, n_jobs=self.n_jobs, device=self.device)
