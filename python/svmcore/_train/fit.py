"""The one way from samples and options to a model, for `train`, the estimators and the commands.

`fit` makes the training set and chooses the engine. `fit_with` does the rest, and also serves those
that keep an engine for several fits.
"""

import time
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from .._base import _checks
from .._base._advice import Advice
from .._base._progress import Callback, Observer, observing
from .._base._report import Status
from .._base._resources import Threads
from .._base._types import Column, Samples
from .._engines.choice import choose_engine, place_named
from .._engines.engine import Engine
from .._engines.solution import Solution, Start
from .._engines.store import Place
from .._engines.training_set import TrainingSet
from .._model import Model
from .._spec.options import Options
from ..kernels import Kernel
from .calibration import SOLVE_SHARE, calibrate
from .diagnosis import advise, check_nu_is_feasible


@dataclass(frozen=True)
class Fit:
    model: Model
    data: TrainingSet
    solution: Solution
    advice: Advice | None

    def warn(self) -> None:
        """A caller stores the model first: a warning may be set to raise."""
        if self.advice is not None:
            self.advice.warn()


def fit(
    X: Samples,
    y: Column | None,
    kernel: Kernel,
    options: Options,
    *,
    sample_weight: Column | None = None,
    warm_start: Model | None = None,
    callback: Callback | None = None,
    place: Place | None = None,  # by default, the one that `options.device` names
) -> Fit:
    began = time.perf_counter()
    where = place_named(options.device) if place is None else nullcontext(place)
    with Threads(options.n_jobs) as threads, where as place:
        data = place.training_set.checked(
            X, y, kernel, options, sample_weight=sample_weight, threads=threads
        )
        engine = choose_engine(data, kernel, options, threads, place)
        start = starting_point(engine, warm_start, options)
        return fit_with(engine, options, began=began, start=start, callback=callback)


def starting_point(engine: Engine, earlier: Model | None, options: Options) -> Start | None:
    """The earlier model as a start, if it has the functions that this fit has."""
    if earlier is None:
        return None
    if not isinstance(earlier, Model):
        raise _checks.refuse("warm_start", "None or a Model", earlier)
    earlier._refuse_cells("A warm start")
    data = engine.data
    same_classes = np.array_equal(np.asarray(earlier.classes), np.asarray(data.classes))
    alike = earlier._task is options.task and earlier._scheme == data.scheme and same_classes
    return engine.start_from(earlier, options) if alike else None


def fit_with(
    engine: Engine,
    options: Options,
    *,
    began: float,  # by time.perf_counter; max_time counts from then
    start: Start | None = None,
    callback: Callback | None = None,
    keep_kernel_sums: bool = False,
    title: str = "svmcore",
    supervisor: Observer | None = None,  # for one of many fits: it alone sees every solve and fold
) -> Fit:
    data, task, deadline = engine.data, options.task, began + options.max_time
    calibrates = options.probability and not task.gives_log_odds
    limits_nu = task.classifies and task.takes("nu")
    about_nu = check_nu_is_feasible(data, options.nu) if limits_nu else None

    def solve(options: Options, start: Start | None, share: float) -> Solution:
        timed = options.replace(max_time=share * (deadline - time.perf_counter()))
        with observing(options.verbose, callback, title) as observer:
            keep = keep_kernel_sums or calibrates
            seen_by = supervisor or observer
            return engine.solve(timed, start=start, keep_kernel_sums=keep, observer=seen_by)

    solution = solve(options, start, SOLVE_SHARE if calibrates else 1)
    sigmoids = about_sigmoids = None
    if calibrates:
        stopped = solution.reports.has(Status.STOPPED)
        with observing(options.verbose, title="probabilities") as observer:
            sigmoids, about_sigmoids = calibrate(
                engine,
                options,
                solution,
                deadline=0 if stopped else deadline,
                observer=supervisor or observer,
            )
        # The folds' values hold for the optimum too, so the solver gets the time that they left.
        if solution.reports.has(Status.MAX_TIME) and not (stopped or about_sigmoids):
            steps_left = options.max_iter - int(solution.reports.iterations.max())
            rest = options if options.max_iter < 0 else options.replace(max_iter=steps_left)
            solution = solve(rest, solution, 1).after(solution)

    report = solution.report(options.tol, time.perf_counter() - began)
    advice = advise(report, options, data) or about_sigmoids or about_nu
    return Fit(engine.model(solution, report, sigmoids), data, solution, advice)
