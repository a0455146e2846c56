"""`train`: from data and parameters to a Model."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _checks, _gpu, _pairs
from ._advice import Advice, advise
from ._calibration import calibrate
from ._linear.settings import LossSettings, is_squared, refuse_linear_options, refuse_smo_options
from ._linear.training import fit_loss_model
from ._model import Model
from ._progress import Progress, observing
from ._report import summarise
from ._resources import Threads
from ._settings import CLASSIFYING, LOSS_TASKS, TASKS, Settings
from ._solver import Solution, Solver
from ._training_set import Coefficients, TrainingSet
from .kernels import Kernel
from .kernels._external import Precomputed
from .kernels._names import as_kernel


def train(
    X: Any,
    y: Any = None,
    *,
    task: str = "svc",
    kernel: Any = None,
    loss: str | None = None,
    penalty: str = "l2",
    C: float = 1.0,
    nu: float = 0.5,
    epsilon: float | None = None,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    fit_intercept: bool = True,
    intercept_scaling: float | None = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    probability: bool = False,
    random_state: Any = None,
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
    callback: Callable[[Progress], object] | None = None,
) -> Model:
    """Train a support vector machine.

    The result meets `tol` when its gap is recomputed in float64, or a `ConvergenceWarning` says
    that it does not, and why.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        With `kernel="precomputed"`, the kernel matrix. With a kernel function, any sequence.
    y : array-like of shape (n_samples,)
        Labels of any sortable type, or numbers for regression. The one-class task ignores it.
    task : {"svc", "nu_svc", "svr", "nu_svr", "one_class", "linear_svc", "linear_svr", \
"logistic", "ridge", "least_squares"}
        The formulation. The first five are the kernel machines, which train many classes one
        against one. The rest are `LinearSVC`, `LinearSVR`, `LogisticRegression`, `Ridge` and
        `LeastSquares`; docs/losses.md sets them side by side.
    kernel : str, kernel object or function, optional
        "linear", "poly", "rbf", "sigmoid" or "precomputed"; an object from `svmcore.kernels`; or
        a function that takes two blocks of samples and returns their kernel values. By default
        "rbf" for the kernel machines and "linear" for the rest.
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
    gamma, degree, coef0
        Parameters of a kernel given by name. `gamma="scale"` is 1 / (n_features · variance of X),
        and `"auto"` is 1 / n_features.
    fit_intercept : bool
        False holds the intercept of a linear model at zero.
    intercept_scaling : float, optional
        Penalise a linear model's intercept as the coefficient of a feature of this value.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of k means k copies of the row.
    class_weight : dict or "balanced", optional
        Factors for the weights of each class's rows.
    probability : bool
        Fit class probabilities by cross-validation. `predict` is then their argmax.
    random_state : int or NumPy generator, optional
        Chooses the folds for `probability`. Nothing else is random.
    tol : float, optional
        The largest gap that counts as optimal. By default 1e-3 for the kernel machines, 1e-6 for
        "ridge", 1e-10 for "least_squares" and 1e-4 for the rest.
    max_iter, max_time : optional
        Limits on the steps for each pair of classes, and on the seconds for the whole fit.
    warm_start : Model, optional
        An earlier model to start from. Its rows should be the first rows of X.
    precision : {"auto", "float32", "float64"}
        What the kernel is computed in during training. The gap is checked in float64 regardless.
    shrinking : bool
        Set aside rows that are unlikely to matter until the end.
    cache_size : float, optional
        The most megabytes for cached kernel rows. By default, a quarter of the available memory.
    n_jobs : int, optional
        Threads; by default all available cores. The result does not depend on it.
    device : {"cpu", "cuda", "cuda:N"}
        Where the kernel is computed. A GPU needs `svmcore[cuda]`, and `cache_size` is then of its
        memory. The model is the same kind of object either way.
    verbose : bool
        Show a progress bar.
    callback : function, optional
        Called as the fit goes with an object that has `gap`, `support_vectors`, `iterations`,
        `fraction` and `seconds`. If it returns true, the fit stops and its model is returned.

    Returns
    -------
    Model
    """
    by_loss = _checks.choice("task", task, TASKS + LOSS_TASKS) in LOSS_TASKS
    if kernel is None:
        kernel = "linear" if by_loss else "rbf"
    kernel = as_kernel(kernel, gamma, degree, coef0)
    limits: dict[str, Any] = {"max_iter": max_iter, "max_time": max_time}
    linear_options: dict[str, Any] = {
        "penalty": penalty,
        "fit_intercept": fit_intercept,
        "intercept_scaling": intercept_scaling,
    }
    options: dict[str, Any] = {
        "sample_weight": sample_weight,
        "class_weight": class_weight,
        "random_state": random_state,
        "warm_start": warm_start,
        "cache_size": cache_size,
        "n_jobs": n_jobs,
        "verbose": verbose,
        "callback": callback,
    }
    if by_loss:
        refuse_smo_options(task, probability=probability, precision=precision, shrinking=shrinking)
        if device != "cpu":
            raise ValueError(f"device={device!r} applies to the kernel machines, not to {task!r}.")
        asked = LossSettings.checked(
            task, loss=loss, C=C, epsilon=epsilon, tol=tol, **limits, **linear_options
        )
        model, advice = fit_loss_model(X, y, asked, kernel, **options)
    else:
        refuse_linear_options(f"for task={task!r}", **linear_options)
        settings = Settings.checked(
            task=task,
            C=C,
            nu=nu,
            epsilon=Settings.epsilon if epsilon is None else epsilon,
            squared_loss=is_squared(task, loss),
            tol=Settings.tol if tol is None else tol,
            shrinking=shrinking,
            precision=precision,
            **limits,
        )
        fit = fit_kernel_model(
            X, y, settings, kernel, probability=probability, device=device, **options
        )
        model, advice = fit.model, fit.advice
    if advice is not None:
        advice.warn()
    return model


@dataclasses.dataclass(frozen=True)
class Fit:
    model: Model
    data: TrainingSet
    advice: Advice | None  # for the caller to raise or print
    solution: Solution | None = None  # has each pair's objective and box


def check_nu_is_feasible(data: TrainingSet, nu: float) -> Advice | None:
    """A pair of classes allows a nu of at most twice the lighter one's share of their weight.

    A nu that suits no pair is an error. If only a rare class or `class_weight` stands in its way,
    the solver lowers it for the pairs concerned, and the advice says so.
    """

    def limits(totals: np.ndarray) -> np.ndarray:
        return np.asarray(
            2 * np.minimum(totals[first], totals[second]) / (totals[first] + totals[second])
        )

    totals = data.class_totals()
    present = np.flatnonzero(totals)
    first, second = present[np.array(np.triu_indices(len(present), 1))]
    most = limits(totals)
    if data.classes is None or nu <= most.min(initial=1) * (1 + 1e-12):
        return None
    names = data.classes[[first[most.argmin()], second[most.argmin()]]].tolist()
    message = (
        f"The specified nu is infeasible: nu={nu:g}, but the sizes of classes {names[0]!r} and "
        f"{names[1]!r} allow at most {most.min():.6g}."
    )
    by_rows = limits(np.bincount(data.codes, data.sample_weights))
    if nu > max(most.max(), by_rows.max()) * (1 + 1e-12):
        raise ValueError(message)
    return Advice(
        f"{message} Each such pair was trained with the largest nu that it allows.",
        about_convergence=False,
    )


def starting_coefficients(
    earlier: Model, data: TrainingSet, settings: Settings
) -> Coefficients | None:
    """The earlier model's coefficients by member. Any start leads to the same optimum."""
    if not isinstance(earlier, Model):
        raise _checks.refuse("warm_start", "None or a Model", earlier)
    expansion = earlier._expansion
    same_classes = np.array_equal(np.asarray(earlier.classes), np.asarray(data.classes))
    if expansion is None or earlier.task != settings.task or not same_classes:
        return None
    start = data.to_members(expansion.support, expansion.dual_coef)
    boxed = settings.task in ("svc", "svr") and math.inf > settings.C and not settings.squared_loss
    if boxed and len(start.support):
        # Under a lower C, shrinking all coefficients of a pair alike keeps their sum at zero.
        classes = len(data.class_factors)
        pairs = _pairs.pair_in_slot(classes)[:, data.codes[start.support]]
        bounds = settings.C * data.weights[start.support]
        excess = np.ones(_pairs.pair_count(classes))
        np.maximum.at(excess, pairs, np.abs(start.values) / np.where(bounds > 0, bounds, np.inf))
        start = Coefficients(start.support, start.values / excess[pairs])
    return start


def fit_kernel_model(
    X: Any,
    y: Any,
    settings: Settings,
    kernel: Kernel,
    *,
    sample_weight: Any = None,
    class_weight: Any = None,
    probability: Any = False,
    random_state: Any = None,
    warm_start: Model | None = None,
    cache_size: Any = None,
    n_jobs: Any = None,
    device: Any = "cpu",
    verbose: Any = False,
    callback: Callable[[Progress], object] | None = None,
    training_set: type[TrainingSet] = TrainingSet,
    backend: Any = None,  # see Solver
) -> Fit:
    began = time.perf_counter()
    if cache_size is not None:
        cache_size = _checks.number("cache_size", cache_size, above=0)
    if not isinstance(verbose, bool | np.bool_):
        _checks.integer("verbose", verbose, at_least=0)
    if _checks.flag("probability", probability) and settings.task not in CLASSIFYING:
        raise ValueError(f"probability=True applies to classification, not to {settings.task!r}.")
    seed = _checks.seed(random_state)

    with Threads(n_jobs) as threads, _gpu.using(device) as gpu:
        data = training_set(
            _gpu.on_host(X),
            _gpu.on_host(y),
            task=settings.task,
            kernel=kernel,
            sample_weight=_gpu.on_host(sample_weight),
            class_weight=class_weight,
            threads=threads,
        )
        about_nu = check_nu_is_feasible(data, settings.nu) if settings.task == "nu_svc" else None
        start = None if warm_start is None else starting_coefficients(warm_start, data, settings)
        if gpu is not None:
            backend = functools.partial(_gpu.DeviceBackend, gpu, cache_size)
        with observing(bool(verbose), callback) as observer:
            solver = Solver(
                data, kernel, settings.task, cache_size=cache_size, threads=threads, backend=backend
            )
            deadline = began + settings.max_time
            time_left = (deadline - time.perf_counter()) * (0.6 if probability else 1)
            solution = solver.solve(
                dataclasses.replace(settings, max_time=time_left),
                start=start,
                keep_kernel_sums=bool(probability),
                observer=observer,
            )
        report = summarise(
            solution.reports,
            tol=settings.tol,
            seconds=0.0,
            computed=solution.computed,
            reused=solution.reused,
        )
        sigmoids = None
        if probability:
            with observing(bool(verbose), title="probabilities") as observer:
                sigmoids = calibrate(
                    solver,
                    settings,
                    solution,
                    seed=seed,
                    deadline=0 if report.status == "stopped" else deadline,
                    observer=observer,
                )

    report = dataclasses.replace(report, seconds=time.perf_counter() - began)
    features = None if isinstance(kernel, Precomputed) else data.X
    advice = advise(report, settings, features, len(data)) or about_nu
    return Fit(solver.model(solution, report, sigmoids=sigmoids), data, advice, solution)
