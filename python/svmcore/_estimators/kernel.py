"""The five kernel estimators, with scikit-learn's signatures and fitted attributes."""

from typing import Self

import numpy as np
from sklearn.base import OutlierMixin

from .._base._types import ClassWeight, Column, Samples, Seed
from ..kernels._names import KernelLike
from .kernel_base import KernelClassifier, KernelEstimator, KernelRegressor


class SVC(KernelClassifier):
    """C-support vector classification, in the place of `sklearn.svm.SVC`.

    Parameters
    ----------
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more
        closely, and `inf` is the hard margin.
    kernel : str, Kernel or function, default='rbf'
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
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    probability : bool, default=False
        Fit class probabilities by cross-validation. `predict` is then their argmax.
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    class_weight : dict, "balanced" or None, default=None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps, for each pair of classes if there are classes. -1 leaves only the built-in
        limit, which ends a fit that makes no progress.
    decision_function_shape : {"ovr", "ovo"}, default='ovr'
        With many classes, `decision_function` gives a column for each class or for each pair.
    break_ties : bool, default=False
        Settle tied votes by the summed margins, not for the first class.
    random_state : int, NumPy generator or None, default=None
        Chooses the folds for `probability`, and the samples that a large fit may solve first if it
        has a limit or shows progress. None gives the same ones each time.
    loss : {"hinge", "squared_hinge"}, default='hinge'
        Whether each slack counts as it is or squared.
    multi_class : {"ovo", "ovr"}, default='ovo'
        Train many classes one against one, or each against the rest.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}, default='cpu'
        Where the kernel is computed. A GPU needs the extra `cuda`, and ignores `cache_size`.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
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
    shape_fit_ : tuple of int
        The shape of the training data.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` came to for each class.
    """

    __module__ = "svmcore"
    _task = "svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        loss: str = "hinge",
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.loss = loss
        self.multi_class = multi_class
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision
        self.max_time = max_time
        self.warm_start = warm_start


class NuSVC(KernelClassifier):
    """Nu-support vector classification, in the place of `sklearn.svm.NuSVC`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows are margin errors, and at least this share are support
        vectors. It lies in (0, 1].
    kernel : str, Kernel or function, default='rbf'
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
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    probability : bool, default=False
        Fit class probabilities by cross-validation. `predict` is then their argmax.
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    class_weight : dict, "balanced" or None, default=None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps, for each pair of classes if there are classes. -1 leaves only the built-in
        limit, which ends a fit that makes no progress.
    decision_function_shape : {"ovr", "ovo"}, default='ovr'
        With many classes, `decision_function` gives a column for each class or for each pair.
    break_ties : bool, default=False
        Settle tied votes by the summed margins, not for the first class.
    random_state : int, NumPy generator or None, default=None
        Chooses the folds for `probability`, and the samples that a large fit may solve first if it
        has a limit or shows progress. None gives the same ones each time.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}, default='cpu'
        Where the kernel is computed. A GPU needs the extra `cuda`, and ignores `cache_size`.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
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
    shape_fit_ : tuple of int
        The shape of the training data.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` came to for each class.
    """

    __module__ = "svmcore"
    _task = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        precision: str = "auto",
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision
        self.max_time = max_time
        self.warm_start = warm_start


class SVR(KernelRegressor):
    """Epsilon-support vector regression, in the place of `sklearn.svm.SVR`.

    Parameters
    ----------
    kernel : str, Kernel or function, default='rbf'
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
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    epsilon : float, default=0.1
        Errors up to this size, in the unit of y, cost nothing.
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps, for each pair of classes if there are classes. -1 leaves only the built-in
        limit, which ends a fit that makes no progress.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}, default='cpu'
        Where the kernel is computed. A GPU needs the extra `cuda`, and ignores `cache_size`.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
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
    shape_fit_ : tuple of int
        The shape of the training data.
    """

    __module__ = "svmcore"
    _task = "svr"

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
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
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision
        self.max_time = max_time
        self.warm_start = warm_start


class NuSVR(KernelRegressor):
    """Nu-support vector regression, in the place of `sklearn.svm.NuSVR`.

    Parameters
    ----------
    nu : float, default=0.5
        It sets the width of the tube: at most this share of the rows lie outside, and at least
        this share are support vectors. It lies in (0, 1].
    C : float, default=1.0
        The factor of the summed loss beside ½‖w‖². A greater C fits the training data more closely.
    kernel : str, Kernel or function, default='rbf'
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
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps, for each pair of classes if there are classes. -1 leaves only the built-in
        limit, which ends a fit that makes no progress.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}, default='cpu'
        Where the kernel is computed. A GPU needs the extra `cuda`, and ignores `cache_size`.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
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
    shape_fit_ : tuple of int
        The shape of the training data.
    """

    __module__ = "svmcore"
    _task = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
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
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision
        self.max_time = max_time
        self.warm_start = warm_start


class OneClassSVM(OutlierMixin, KernelEstimator):
    """Outlier detection, in the place of `sklearn.svm.OneClassSVM`.

    Parameters
    ----------
    kernel : str, Kernel or function, default='rbf'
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
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    nu : float, default=0.5
        At most this share of the rows lie outside the region that is found, and at least this
        share are support vectors. It lies in (0, 1].
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps, for each pair of classes if there are classes. -1 leaves only the built-in
        limit, which ends a fit that makes no progress.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}, default='cpu'
        Where the kernel is computed. A GPU needs the extra `cuda`, and ignores `cache_size`.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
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
    shape_fit_ : tuple of int
        The shape of the training data.
    """

    __module__ = "svmcore"
    _task = "one_class"

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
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
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision
        self.max_time = max_time
        self.warm_start = warm_start

    def fit(self, X: Samples, y: Column | None = None, sample_weight: Column | None = None) -> Self:  # noqa: ARG002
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
        return super().fit(X, None, sample_weight)

    @property
    def offset_(self) -> np.ndarray:
        """Shape (1,): `decision_function` is `score_samples` less this."""
        return -self._model._functions.offsets

    def decision_function(self, X: Samples) -> np.ndarray:
        """Positive inside the region, negative outside. A model's threshold moves its edge.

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
        values = model.decision_function(X, n_jobs=self.n_jobs, device=self.device)
        return np.asarray(values - model._boundary)

    def score_samples(self, X: Samples) -> np.ndarray:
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

    def predict(self, X: Samples) -> np.ndarray:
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
        return super().predict(X)
