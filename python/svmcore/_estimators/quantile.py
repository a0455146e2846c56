"""`QuantileSVR`."""

import numpy as np
from sklearn.metrics import d2_pinball_score

from .._base._types import Column, Samples
from ..kernels._names import KernelLike
from .kernel_base import KernelRegressor


class QuantileSVR(KernelRegressor):
    """Quantile regression with any kernel: the loss is q·(y − f)₊ + (1 − q)·(f − y)₊.

    The quantiles share one kernel store and one list of support vectors. `predict` sorts each
    row's values, so the predicted quantiles never cross.

    Parameters
    ----------
    quantiles : float or list of float, default=0.5
        Each q lies between 0 and 1. With a list, `predict` gives a column for each, in its order.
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
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows. None is a quarter of the available memory,
        shared among parallel workers and overlapping calls.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps for each quantile. -1 leaves only the built-in limit, which ends a fit that
        makes no progress.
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
    _task = "quantile_svr"

    def __init__(
        self,
        quantiles: float | Column = 0.5,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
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
        self.quantiles = quantiles
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.device = device
        self.precision = precision
        self.max_time = max_time
        self.warm_start = warm_start

    def score(self, X: Samples, y: Column, sample_weight: Column | None = None) -> float:
        """The share of a constant's pinball loss that is saved (D²), averaged over the quantiles.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights in the score.

        Returns
        -------
        float
        """
        columns = np.atleast_2d(self.predict(X).T)
        scores = [
            d2_pinball_score(y, own, sample_weight=sample_weight, alpha=level)
            for own, level in zip(columns, self._model._scheme.quantiles, strict=True)
        ]
        return float(np.mean(scores))
