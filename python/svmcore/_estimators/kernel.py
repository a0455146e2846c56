"""The five kernel estimators, with scikit-learn's signatures and fitted attributes."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._base import _checks, _data
from .._spec.loss_options import is_squared
from .._spec.options import Settings
from .._train.fit import Fit, fit_kernel_model
from ..kernels._external import Function
from .base import Classifier, WithProbabilities, WithSupportVectors

_SETTINGS = ("C", "nu", "epsilon", "tol", "max_iter", "max_time", "shrinking", "precision")
_OPTIONS = ("class_weight", "probability", "random_state", "cache_size", "n_jobs", "verbose")


class _KernelEstimator(WithSupportVectors):
    """The base of the five kernel machines.

    Parameters
    ----------
    nu : float
        At most this share of the rows are margin errors, and at least this share are support
        vectors. It lies in (0, 1].
    shrinking : bool
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    tol : float
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    max_iter : int
        The most steps, for each pair of classes if there are classes. -1 leaves only the built-in
        limit, which ends a fit that makes no progress.
    device : {"cpu", "cuda", "cuda:N"}
        Where the kernel is computed. A GPU needs the extra `cuda`, and `cache_size` is then of
        its memory.
    precision : {"auto", "float32", "float64"}
        What the kernel is computed in during training. The gap is checked in float64 regardless.

    Attributes
    ----------
    shape_fit_ : tuple of int
        The shape of the training data.
    """

    _task: ClassVar[str]
    kernel: Any
    degree: int
    coef0: float
    device: str = "cpu"  # for subclasses without this parameter

    def _train(self, X: Any, *arguments: Any, **options: Any) -> Fit:
        return fit_kernel_model(X, *arguments, **options)

    def _settings(self) -> Settings:
        squared = is_squared(self._task, vars(self).get("loss"))
        return Settings.checked(task=self._task, squared_loss=squared, **self._given(*_SETTINGS))

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        fit = self._train(
            X,
            self._column(y),
            self._settings(),
            self._kernel(),
            sample_weight=sample_weight,
            device=self.device,
            warm_start=self._earlier_model(),
            **self._given(*_OPTIONS),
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
    def n_support_(self) -> np.ndarray:
        """Shape (n_classes,), or (1,) without classes: the number of support vectors of each."""
        return self._model.n_support

    @property
    def dual_coef_(self) -> Any:
        """As `Model.dual_coef`, of shape (max(n_classes - 1, 1), n_SV). Sparse if X was."""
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
        """The solver's steps: an int, or for a classifier an array of shape (n_pairs,)."""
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


class _KernelClassifier(Classifier, WithProbabilities, _KernelEstimator):
    """The base of the kernel machines that classify.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge"}
        Whether each slack counts as it is or squared.
    probability : bool
        Fit class probabilities by cross-validation. `predict` is then their argmax.
    decision_function_shape : {"ovr", "ovo"}
        With many classes, `decision_function` gives a column for each class or for each pair.
    break_ties : bool
        Settle tied votes by the summed margins, not for the first class.
    random_state : int, NumPy generator or None
        Chooses the folds for `probability`. None gives the same ones each time.

    Attributes
    ----------
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` came to for each class.
    """

    decision_function_shape: str
    break_ties: bool = False  # for subclasses without this parameter

    def _check_output_options(self) -> None:
        _checks.choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        _checks.flag("break_ties", self.break_ties)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and the labels y. Many classes are trained one against one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,)
            Labels of any sortable type.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row.

        Returns
        -------
        self
        """
        self._check_output_options()
        return self._fit(X, y, sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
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
            "ovo" gives each pair's margin, which is positive for its first class.
        """
        model = self._model_for(X)
        if self.decision_function_shape == "ovr" and len(self.classes_) > 2:
            return model._evaluate(X, self.n_jobs, model._class_scores, self.device)
        return model.decision_function(X, n_jobs=self.n_jobs, device=self.device)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each sample. With `probability=True`, the most probable one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        model = self._model_for(X)
        self._check_output_options()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2 and model._sigmoids is None:
            return np.asarray(self.classes_[self.decision_function(X).argmax(axis=1)])
        return model.predict(X, n_jobs=self.n_jobs, device=self.device)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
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
        return sigmoids.offset * (1 if len(self.classes_) == 2 else -1)


class _KernelRegressor(RegressorMixin, _KernelEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X and the targets y.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted target of each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._model_for(X).predict(X, n_jobs=self.n_jobs, device=self.device)


class SVC(_KernelClassifier):
    """C-support vector classification, in the place of `sklearn.svm.SVC`.

    Parameters
    ----------
    C : float
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more
        closely, and `inf` is the hard margin.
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
    """Nu-support vector classification, in the place of `sklearn.svm.NuSVC`."""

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
    """Epsilon-support vector regression, in the place of `sklearn.svm.SVR`.

    Parameters
    ----------
    epsilon : float
        Errors up to this size, in the unit of y, cost nothing.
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
    """Nu-support vector regression, in the place of `sklearn.svm.NuSVR`.

    Parameters
    ----------
    nu : float
        It sets the width of the tube: at most this share of the rows lie outside, and at least
        this share are support vectors. It lies in (0, 1].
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
    """Outlier detection, in the place of `sklearn.svm.OneClassSVM`.

    Parameters
    ----------
    nu : float
        At most this share of the rows lie outside the region that is found, and at least this
        share are support vectors. It lies in (0, 1].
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
        """Find a region that holds most of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row.

        Returns
        -------
        self
        """
        return self._fit(X, None, sample_weight)

    @property
    def offset_(self) -> np.ndarray:
        """Shape (1,): `decision_function` is `score_samples` less this."""
        return -self._model.intercept

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the region, negative outside.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._model_for(X).decision_function(X, n_jobs=self.n_jobs, device=self.device)

    def score_samples(self, X: Any) -> np.ndarray:
        """`decision_function` without its offset: the lower, the less typical.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> np.ndarray:
        """+1 for inliers and -1 for outliers.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._model_for(X).predict(X, n_jobs=self.n_jobs, device=self.device)
