"""The one way from samples and options to a model, for `train`, the estimators and the commands.

`fit` makes the training set and chooses the engine. `fit_with` does the rest, and also serves those
that keep an engine for several fits.
"""

import dataclasses
import time
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from .._base import _checks
from .._base._advice import Advice
from .._base._progress import Callback, Observer, Watch, watching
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
from .calibration import SOLVE_SHARE, calibrate, needs_calibration
from .diagnosis import advise, check_nu_is_feasible, quicker_ways
from .growth import Growth, start_from, watch_whole
from .underfitting import advise_of_scales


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
    with (
        Threads(options.n_jobs) as threads,
        place_named(options.device, threads) if place is None else nullcontext(place) as place,
    ):
        data = place.training_set.checked(
            X, y, kernel, options, sample_weight=sample_weight, threads=threads
        )
        engine = choose_engine(data, kernel, options, threads, place)
        earlier = warm_start if _has_same_functions(engine, warm_start) else None
        return fit_with(engine, options, began=began, earlier=earlier, callback=callback)


def _has_same_functions(engine: Engine, earlier: Model | None) -> bool:
    if earlier is None:
        return False
    if not isinstance(earlier, Model):
        raise _checks.refuse("warm_start", "None or a Model", earlier)
    earlier._refuse_cells("A warm start")
    data = engine.data
    same_classes = np.array_equal(np.asarray(earlier.classes), np.asarray(data.classes))
    return earlier._task is engine.task and earlier._scheme == data.scheme and same_classes


def fit_with(
    engine: Engine,
    options: Options,
    *,
    began: float,  # by time.perf_counter; max_time counts from then
    earlier: Model | None = None,  # of the same functions, to start from
    start: Start | None = None,  # in place of the one that `earlier` gives
    callback: Callback | None = None,
    keep_kernel_sums: bool = False,
    title: str = "svmcore",
    # For one of many fits: it alone sees every solve and fold, and any samples are its affair.
    supervisor: Observer | None = None,
) -> Fit:
    data, task, deadline = engine.data, options.task, began + options.max_time
    limits_nu = task.classifies and task.takes("nu")
    about_nu = check_nu_is_feasible(data, options.nu) if limits_nu else None
    start = start or start_from(engine, earlier, options)
    remedy = quicker_ways(options, data.scheme)
    with watching(options.verbose, callback, title, remedy, supervisor) as watch:

        def solve_whole(until: float) -> Fit:
            return _solve_whole(engine, options, start, watch, (began, until), keep_kernel_sums)

        if supervisor is not None or not Growth.suits(engine, options, watch):
            if watch.is_watched:
                watch_whole(engine, options, watch)
            found = solve_whole(deadline)
        else:
            growth = Growth(engine, options, watch, began)
            whole = solve_whole(growth.deadline) if growth.solve_samples(earlier, start) else None
            model, solution = growth.conclude((whole.model, whole.solution) if whole else None)
            report = dataclasses.replace(model.report, seconds=time.perf_counter() - began)
            found = Fit(model._with(report=report), data, solution, whole.advice if whole else None)
        watch.cut_short = found.solution.reports.limit is not None
    advice = advise(found.model.report, options, data, engine.kernel) or found.advice or about_nu
    if advice is None and supervisor is None:  # one cell or fold of many may well be constant
        advice = advise_of_scales(found.model.report, options, data, engine.kernel)
    return Fit(found.model, data, found.solution, advice)


def _solve_whole(
    engine: Engine,
    options: Options,
    start: Start | None,
    watch: Watch,
    span: tuple[float, float],  # when the fit began, and when this must end
    keep_kernel_sums: bool,
) -> Fit:
    """All members, and the probabilities if they are wanted. The advice is only about those."""
    (began, deadline), calibrates = span, needs_calibration(options)

    def solve(options: Options, start: Start | None, share: float) -> Solution:
        timed = options.replace(max_time=share * (deadline - time.perf_counter()))
        keep = keep_kernel_sums or calibrates
        return engine.solve(timed, start=start, keep_kernel_sums=keep, observer=watch.observer)

    solution = solve(options, start, SOLVE_SHARE if calibrates else 1)
    sigmoids = advice = None
    if calibrates:
        stopped = solution.reports.has(Status.STOPPED)
        until = 0 if stopped else deadline
        sigmoids, advice = calibrate(
            engine, options, solution, deadline=until, observer=watch.of_folds()
        )
        # The folds' values hold for the optimum too, so the solver gets the time that they left.
        if solution.reports.has(Status.MAX_TIME) and not (stopped or advice):
            steps_left = options.max_iter - int(solution.reports.iterations.max())
            rest = options if options.max_iter < 0 else options.replace(max_iter=steps_left)
            watch.resume()
            solution = solve(rest, solution, 1).after(solution)
    report = solution.report(options.tol, time.perf_counter() - began)
    return Fit(engine.model(solution, report, sigmoids), engine.data, solution, advice)
