"""`train`, the public way to a model."""

from .._base._progress import Callback
from .._base._types import ClassWeight, Column, Samples, Seed
from .._model import Model
from .._spec.options import Options
from ..kernels._names import KernelLike, as_kernel
from .cells import fit_cells
from .fit import fit


def train(
    X: Samples,
    y: Column | None = None,
    *,
    task: str = "svc",
    kernel: KernelLike | None = None,
    loss: str | None = None,
    penalty: str = "l2",
    C: float = 1.0,
    nu: float = 0.5,
    epsilon: float | None = None,
    quantiles: float | Column | None = None,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    fit_intercept: bool = True,
    intercept_scaling: float | None = None,
    sample_weight: Column | None = None,
    class_weight: ClassWeight = None,
    multi_class: str | None = None,
    probability: bool = False,
    random_state: Seed = None,
    cell_size: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    warm_start: Model | None = None,
    precision: str = "auto",
    shrinking: bool = True,
    cache_size: float | None = None,
    n_jobs: int | None = None,
    device: str = "cpu",
    verbose: bool = False,
    callback: Callback | None = None,
) -> Model:
    """Train a support vector machine.

    The result meets `tol`, or a `ConvergenceWarning` says that it does not, and why. `precision`
    says how that is checked. An option that the task has no use for is refused.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        With `kernel="precomputed"`, the kernel matrix. With a string kernel or a function, a
        sequence of samples.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Labels of any sortable type, or numbers for regression. The one-class task ignores it.
        "svc", "linear_svc" and "logistic" also take an indicator matrix of many labels, dense or
        sparse. "svr", "ridge" and "least_squares" take a column for each of many targets.
    task : str
        The formulation. "svc", "nu_svc", "svr", "nu_svr", "quantile_svr" and "one_class" are the
        kernel machines. "linear_svc", "linear_svr", "logistic", "ridge" and "least_squares" are the
        models of `LinearSVC`, `LinearSVR`, `LogisticRegression`, `Ridge` and `LeastSquares`.
    kernel : str, Kernel or function, optional
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto" or
        "precomputed"; an object from `svmcore.kernels`; or a function that takes two blocks of
        samples and returns their kernel values. By default "rbf" for the kernel machines and
        "linear" for the rest.
    loss : str, optional
        "hinge" or "squared_hinge" for "svc" and "linear_svc"; "epsilon_insensitive" or
        "squared_epsilon_insensitive" for "svr" and "linear_svr". Only "linear_svc" is squared by
        default.
    penalty : {"l2", "l1"}
        "l1" puts ‖w‖₁ in place of ½‖w‖², for a linear model with a smooth loss.
    C : float
        The factor of the summed loss beside ½‖w‖². `inf` gives the hard margin.
    nu : float
        For the nu tasks and one-class: at most this share of the rows are errors, and at least
        this share are support vectors.
    epsilon : float, optional
        Errors up to this size cost nothing. By default 0.1 for "svr" and 0 for "linear_svr".
    quantiles : float or list of float, optional
        For "quantile_svr": the quantiles to predict, by default 0.5. A list gives a column of
        predictions for each.
    gamma : float, "scale" or "auto"
        For a kernel given by name. "auto" is 1 / n_features. "scale" is taken from the data: for
        "rbf", "poly" and "sigmoid" it is 1 / (n_features · variance of X).
    degree : int
        The degree of `kernel="poly"`.
    coef0 : float
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    fit_intercept : bool
        False holds the intercept of a linear model at zero.
    intercept_scaling : float, optional
        Penalise a linear model's intercept as the coefficient of a feature of this value.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of k means k copies of the row.
    class_weight : dict or "balanced", optional
        Factors for the weights of each class's rows. With many labels, it applies to the 0 and the
        1 of each.
    multi_class : {"ovo", "ovr"}, optional
        For "svc": train many classes one against one, which is the default, or each against the
        rest.
    probability : bool
        Fit class probabilities by cross-validation. `predict` is then their argmax.
    random_state : int or NumPy generator, optional
        Chooses the folds for `probability`, and the samples that a large fit may solve first if it
        has a limit, a callback or a progress bar. None gives the same ones each time.
    cell_size : int, optional
        For "svc" and "svr": split the space into cells of at most this many distinct rows, and
        train one machine for each, as `CellSVC` and `CellSVR` do. A cell also borrows three tenths
        as many from its neighbours. The time is then linear in the rows, but the model is not the
        global optimum.
    tol : float, optional
        The largest gap that counts as optimal. By default 1e-3 for the kernel machines, 1e-6 for
        "ridge", 1e-10 for "least_squares" and 1e-4 for the rest.
    max_iter : int, optional
        The most steps for each pair of classes, or for each function of a linear model.
    max_time : float, optional
        The most seconds for the whole fit. A large fit that this, `max_iter` or the callback ends
        may return the model of a sample, whose size is `report.rows`.
    warm_start : Model, optional
        An earlier model to start from. Its rows should be the first rows of X.
    precision : {"auto", "float32", "float64"}
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
    shrinking : bool
        Set aside rows that are unlikely to matter until the end.
    cache_size : float, optional
        The most megabytes for cached kernel rows. By default, a quarter of the available memory.
    n_jobs : int, optional
        Threads; by default all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}
        Where the kernel is computed. A GPU needs the extra `cuda`, and ignores `cache_size`. The
        model is the same kind of object either way.
    verbose : bool
        Show a progress bar.
    callback : function, optional
        Called with a `Progress` as the fit goes. If it returns true, the fit stops and its model
        is returned.

    Returns
    -------
    Model
    """
    options = Options.checked(
        task,
        loss=loss,
        penalty=penalty,
        C=C,
        nu=nu,
        epsilon=epsilon,
        quantiles=quantiles,
        fit_intercept=fit_intercept,
        intercept_scaling=intercept_scaling,
        class_weight=class_weight,
        multi_class=multi_class,
        probability=probability,
        random_state=random_state,
        cell_size=cell_size,
        tol=tol,
        max_iter=max_iter,
        max_time=max_time,
        precision=precision,
        shrinking=shrinking,
        cache_size=cache_size,
        n_jobs=n_jobs,
        device=device,
        verbose=verbose,
    )
    kernel = as_kernel(
        options.task.default_kernel if kernel is None else kernel, gamma, degree, coef0
    )
    found = (fit if options.cell_size is None else fit_cells)(
        X, y, kernel, options, sample_weight=sample_weight, warm_start=warm_start, callback=callback
    )
    found.warn()
    return found.model
