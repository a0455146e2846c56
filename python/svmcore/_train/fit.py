"""From data and checked settings to a Model, for the five kernel machines."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _device
from .._base import _checks
from .._base._advice import Advice
from .._base._progress import Progress, observing
from .._base._resources import Threads
from .._engines.gpu.backend import DeviceBackend
from .._engines.solver import Solution, Solver
from .._engines.training_set import Coefficients, TrainingSet
from .._model import Model
from .._spec import _pairs
from .._spec.options import Settings
from ..kernels import Kernel
from .calibration import SOLVE_SHARE, calibrate
from .diagnosis import advise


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
    return Advice(f"{message} Each such pair was trained with the largest nu that it allows.")


def model_to_resume(warm_start: Any, data: TrainingSet, task: str) -> Model | None:
    """The model given as `warm_start`, if it has this task and these classes."""
    if warm_start is None:
        return None
    if not isinstance(warm_start, Model):
        raise _checks.refuse("warm_start", "None or a Model", warm_start)
    same_classes = np.array_equal(np.asarray(warm_start.classes), np.asarray(data.classes))
    return warm_start if warm_start.task == task and same_classes else None


def starting_coefficients(
    earlier: Model, data: TrainingSet, settings: Settings
) -> Coefficients | None:
    """The earlier model's coefficients by member. Any start leads to the same optimum."""
    expansion = earlier._expansion
    if expansion is None:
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
    cache_size, verbose = _checks.cache_size(cache_size), _checks.verbose(verbose)
    probability = _checks.flag("probability", probability)
    seed = _checks.seed(random_state)

    with Threads(n_jobs) as threads, _device.using(device) as gpu:
        data = training_set(
            X,
            y,
            task=settings.task,
            kernel=kernel,
            sample_weight=sample_weight,
            class_weight=class_weight,
            threads=threads,
        )
        about_nu = check_nu_is_feasible(data, settings.nu) if settings.task == "nu_svc" else None
        earlier = model_to_resume(warm_start, data, settings.task)
        start = None if earlier is None else starting_coefficients(earlier, data, settings)
        if gpu is not None:
            backend = functools.partial(DeviceBackend, gpu, cache_size)
        with observing(verbose, callback) as observer:
            solver = Solver(
                data, kernel, settings.task, cache_size=cache_size, threads=threads, backend=backend
            )
            deadline = began + settings.max_time
            time_left = (deadline - time.perf_counter()) * (SOLVE_SHARE if probability else 1)
            solution = solver.solve(
                dataclasses.replace(settings, max_time=time_left),
                start=start,
                keep_kernel_sums=probability,
                observer=observer,
            )
        report = solution.report(settings.tol)
        sigmoids = about_sigmoids = None
        if probability:
            with observing(verbose, title="probabilities") as observer:
                sigmoids, about_sigmoids = calibrate(
                    solver,
                    settings,
                    solution,
                    seed=seed,
                    deadline=0 if report.status == "stopped" else deadline,
                    observer=observer,
                )

    report = dataclasses.replace(report, seconds=time.perf_counter() - began)
    advice = advise(report, settings, data) or about_sigmoids or about_nu
    return Fit(solver.model(solution, report, sigmoids=sigmoids), data, advice, solution)
