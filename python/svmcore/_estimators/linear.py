"""The estimators that minimise ½‖w‖² + C·Σ loss(f(x), y)."""

import numpy as np

from .._base import _checks
from .._base._types import ClassWeight, Samples, Seed
from .._spec.options import Options
from ..kernels import Linear
from ..kernels._names import KernelLike
from . import foreign
from .base import WithProbabilities
from .linear_base import KernelAttributes, LossClassifier, LossRegressor, SquaredErrorRegressor


class LinearSVC(LossClassifier):
    """Linear support vector classification, one class against the rest.

    It stands in the place of `sklearn.svm.LinearSVC`, but by default does not penalise the
    intercept.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default='l2'
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default='squared_hinge'
        Whether each slack counts squared or as it is.
    dual : "auto" or bool, default='auto'
        True starts with dual coordinate descent, and False with Newton's method. The optimum is
        the same.
    tol : float, default=0.0001
        The largest gap that counts as optimal. Unlike that of `SVC`, it is a relative one.
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    multi_class : {"ovr"}, default='ovr'
        Only this scheme is supported. Code for scikit-learn may pass it.
    fit_intercept : bool, default=True
        False holds the intercept at zero. That needs the linear kernel.
    intercept_scaling : float or None, default=None
        Penalise the intercept as the coefficient of a feature of this value, as LIBLINEAR does.
        None leaves it free.
    class_weight : dict, "balanced" or None, default=None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, NumPy generator or None, default=None
        It has no effect, since every fit repeats exactly. Code for scikit-learn may pass it.
    max_iter : int, default=1000
        The most steps of the solver, such as Newton steps or passes over the data, for each
        function. -1 leaves only the built-in limit.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    max_time : float or None, default=None
        The most seconds for the fit. If they run out, the fit warns and keeps its model so far.
    warm_start : bool, default=False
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

    __module__ = "svmcore"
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
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start


class LinearSVR(LossRegressor):
    """Linear support vector regression.

    It stands in the place of `sklearn.svm.LinearSVR`, but by default does not penalise the
    intercept.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in the unit of y, cost nothing.
    tol : float, default=0.0001
        The largest gap that counts as optimal. Unlike that of `SVC`, it is a relative one.
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default='epsilon_insensitive'
        Whether the part of an error beyond `epsilon` counts as it is or squared.
    fit_intercept : bool, default=True
        False holds the intercept at zero. That needs the linear kernel.
    intercept_scaling : float or None, default=None
        Penalise the intercept as the coefficient of a feature of this value, as LIBLINEAR does.
        None leaves it free.
    dual : "auto" or bool, default='auto'
        True starts with dual coordinate descent, and False with Newton's method. The optimum is
        the same.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, NumPy generator or None, default=None
        It has no effect, since every fit repeats exactly. Code for scikit-learn may pass it.
    max_iter : int, default=1000
        The most steps of the solver, such as Newton steps or passes over the data, for each
        function. -1 leaves only the built-in limit.
    penalty : {"l2", "l1"}, default='l2'
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs the squared loss.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    max_time : float or None, default=None
        The most seconds for the fit. If they run out, the fit warns and keeps its model so far.
    warm_start : bool, default=False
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

    __module__ = "svmcore"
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
        random_state: Seed = None,
        max_iter: int = 1000,
        penalty: str = "l2",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.penalty = penalty
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start


class LogisticRegression(LossClassifier, WithProbabilities, KernelAttributes):
    """Logistic regression, with any kernel: the loss is ln(1 + exp(−y·f)).

    Many classes are multinomial when the kernel is linear. With another kernel they are trained one
    against one, and the pairs' probabilities are coupled. The linear kernel gives `coef_`; any
    other gives `support_`, `support_vectors_` and `dual_coef_`.

    Parameters
    ----------
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    kernel : str, Kernel or function, default='linear'
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto" or
        "precomputed"; an object from `svmcore.kernels`; or a function that takes two blocks of
        samples and returns their kernel values.
    degree : int, default=3
        The degree of `kernel="poly"`.
    gamma : float, "scale" or "auto", default='scale'
        For a kernel given by name. "auto" is 1 / n_features. "scale" is taken from the data: for
        "rbf", "poly" and "sigmoid" it is 1 / (n_features · variance of X).
    coef0 : float, default=0.0
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    penalty : {"l2", "l1"}, default='l2'
        ½‖w‖², or ‖w‖₁, which gives a sparse w and needs two classes and the linear kernel.
    fit_intercept : bool, default=True
        False holds the intercept at zero. That needs the linear kernel.
    class_weight : dict, "balanced" or None, default=None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total.
    tol : float, default=0.0001
        The largest gap that counts as optimal. Unlike that of `SVC`, it is a relative one.
    max_iter : int, default=-1
        The most steps of the solver, such as Newton steps or passes over the data, for each
        function. -1 leaves only the built-in limit.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int, default=0
        Show a progress bar.
    random_state : int, NumPy generator or None, default=None
        Chooses the samples that a large fit with a kernel may solve first if it has `max_time` or
        shows progress. None gives the same ones each time. A linear fit has no use for it.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    max_time : float or None, default=None
        The most seconds for the fit. If they run out, the fit warns and keeps its model so far.
    warm_start : bool, default=False
        Start each fit from the last one: after a time limit, a change of C, or appended rows.
    l1_ratio : {0, 1} or None, default=None
        scikit-learn's spelling of the penalty: 0 is "l2", and 1 is "l1".
    solver : str, default='lbfgs'
        Any of scikit-learn's names. "liblinear" penalises the intercept, as it does there. The
        others all have the same optimum, and svmcore finds it with its own solver.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`. The other fitted attributes are read-only views of it.
    n_features_in_ : int
        The width of the training data. It is not set if the samples are not rows of a table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    """

    __module__ = "svmcore"
    _task = "logistic"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        penalty: str = "l2",
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        tol: float = 1e-4,
        max_iter: int = -1,
        cache_size: float | None = None,
        verbose: int = 0,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        l1_ratio: float | None = None,
        solver: str = "lbfgs",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start
        self.l1_ratio = l1_ratio
        self.solver = solver

    def _options(self, **instead: object) -> Options:
        own = {"penalty": foreign.penalty_for(self.penalty, self.l1_ratio)}
        solver = _checks.choice("solver", self.solver, foreign.LOGISTIC_SOLVERS)
        if solver == "liblinear":
            if not isinstance(self._kernel(), Linear):
                raise _checks.ParameterError("solver='liblinear' needs the linear kernel.")
            own["intercept_scaling"] = 1.0
        return super()._options(**own | instead)

    @property
    def n_iter_(self) -> np.ndarray:
        """Shape (1,), or (n_pairs,) with a kernel: the solver's steps."""
        return np.array(self._model.report.iterations_by_problem)

    def predict_proba(self, X: Samples) -> np.ndarray:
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


class Ridge(SquaredErrorRegressor, KernelAttributes):
    """Ridge regression, with any kernel: the loss is (y − f)².

    With the linear kernel it equals `sklearn.linear_model.Ridge(alpha=1 / (2 * C))`, and gives
    `coef_`. With another it is kernel ridge regression with an intercept, needs no n × n matrix,
    and gives `support_`, `support_vectors_` and `dual_coef_`.

    Parameters
    ----------
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    kernel : str, Kernel or function, default='linear'
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto" or
        "precomputed"; an object from `svmcore.kernels`; or a function that takes two blocks of
        samples and returns their kernel values.
    degree : int, default=3
        The degree of `kernel="poly"`.
    gamma : float, "scale" or "auto", default='scale'
        For a kernel given by name. "auto" is 1 / n_features. "scale" is taken from the data: for
        "rbf", "poly" and "sigmoid" it is 1 / (n_features · variance of X).
    coef0 : float, default=0.0
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    fit_intercept : bool, default=True
        False holds the intercept at zero. That needs the linear kernel.
    tol : float, default=1e-06
        The largest gap that counts as optimal. Unlike that of `SVC`, it is a relative one.
    max_iter : int, default=-1
        The most steps of the solver, such as Newton steps or passes over the data, for each
        function. -1 leaves only the built-in limit.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    max_time : float or None, default=None
        The most seconds for the fit. If they run out, the fit warns and keeps its model so far.
    warm_start : bool, default=False
        Start each fit from the last one: after a time limit, a change of C, or appended rows.
    alpha : float or None, default=None
        scikit-learn's spelling of the penalty. It stands for `C=1 / (2 * alpha)`.
    solver : str, default='auto'
        Any of scikit-learn's names. It has no effect, since they all have the same optimum.
    random_state : int, NumPy generator or None, default=None
        Chooses the samples that a large fit with a kernel may solve first if it has a limit or
        shows progress. None gives the same ones each time. A linear fit has no use for it.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`. The other fitted attributes are read-only views of it.
    n_features_in_ : int
        The width of the training data. It is not set if the samples are not rows of a table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    """

    __module__ = "svmcore"
    _task = "ridge"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "linear",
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
        alpha: float | None = None,
        solver: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start
        self.alpha = alpha
        self.solver = solver
        self.random_state = random_state

    def _options(self, **instead: object) -> Options:
        _checks.choice("solver", self.solver, foreign.RIDGE_SOLVERS)
        return super()._options(**{"C": foreign.c_for(self.C, self.alpha)} | instead)


class LeastSquares(SquaredErrorRegressor):
    """Ordinary least squares. Where the columns are dependent, the w of least norm.

    The intercept is no part of that norm.

    Parameters
    ----------
    fit_intercept : bool, default=True
        False holds the intercept at zero.
    tol : float, default=1e-10
        The largest gap that counts as optimal. Unlike that of `SVC`, it is a relative one.
    verbose : bool or int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    max_time : float or None, default=None
        The most seconds for the fit. If they run out, the fit warns and keeps its model so far.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`. The other fitted attributes are read-only views of it.
    n_features_in_ : int
        The width of the training data. It is not set if the samples are not rows of a table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    """

    __module__ = "svmcore"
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
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.max_time = max_time
