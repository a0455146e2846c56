"""Runs sweeps on this machine's threads.

A step is one point of one sweep on one fold. A sweep's first step starts from nothing, the other
folds of its first point start from that, and every later step from the same fold's point before.
So what a step starts from, and with it every result, is the same on any number of threads. Folds
that have kernels of their own share neither a store nor a start.
"""

import heapq
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import sklearn

from .._base import _resources
from .._base._pools import submit
from .._base._report import Status
from .._engines.engine import Engine
from .._engines.solution import Solution
from .._spec.options import Options
from .._train.calibration import SOLVE_SHARE
from ..kernels._external import Function
from ._fold_fit import CutShortError, FoldFit, Limits
from ._scoring import mean_and_spread
from ._study import FoldResult, Study, Sweep, Trial, keep_best_solutions
from ._warm_start import WarmStart

# From this many rows, one fit keeps a thread busy for each such share of them.
_ROWS_PER_THREAD = 20_000
# The steps that a fit gets by default, for each pair of classes; and after one has run out.
_STEPS, _STEPS_PER_ROW, _SHARE_AFTER_FAILURE = 2_000_000, 100, 0.05

_Step = tuple[int, int, int]  # sweep, point, fold


class _StopSignal:
    """The observer of the fits. It is asked seldom, because other threads hold the GIL."""

    interval = 0.05
    raised = False

    def __call__(self, *_: object) -> bool:
        return self.raised


class _OpenSweep:
    """A sweep in progress: its kernel stores, and where each fold has got to."""

    def __init__(self, sweep: Sweep, study: Study) -> None:
        self.engines: dict[int, Engine] = {}  # by the position of their kernel
        self.sweep = sweep
        count = len(study.folds)
        self.last: list[WarmStart | None] = [None] * count
        self.lowest_C: list[WarmStart | None] = [None] * count  # at the current epsilon
        self.results: list[dict[int, tuple[FoldResult, Solution]]] = [{} for _ in sweep.points]


class _Run:
    def __init__(
        self,
        study: Study,
        sweeps: Sequence[Sweep],
        threads: int,
        cache_size: float | None,
        seconds: float,
        at_least_one: bool,
    ) -> None:
        self._study, self._sweeps = study, sweeps
        self._deadline = time.perf_counter() + seconds
        self._at_least_one = at_least_one
        rows, folds = len(study.data), len(study.folds)
        if any(isinstance(leaf, Function) for s in sweeps for leaf in s.kernels[0]._leaves()):
            threads = 1  # a Python function need not be thread-safe
        budget = _resources.cache_bytes(cache_size, rows)
        # A second store lets one sweep begin while another ends, if both caches can be whole.
        wanted = min(threads, math.ceil(threads / folds) + 1, len(sweeps))
        stores = max((len(sweep.kernels) for sweep in sweeps), default=1)
        self._most_open = max(1, min(wanted, budget // (4 * rows * rows * stores)))
        self._cache_size = budget / self._most_open / _resources.MEGABYTE
        self.lanes = min(max(1, threads // (1 + rows // _ROWS_PER_THREAD)), self._most_open * folds)
        self._threads = threads // self.lanes

        self.trials: list[list[Trial]] = [[] for _ in sweeps]
        self.steps_done = 0
        self._changed = threading.Condition()
        self._ready: list[_Step] = []
        self._open: dict[int, _OpenSweep] = {}
        self._begun = self._ended = self._running = 0
        self._stop = _StopSignal()

    def stop(self) -> None:
        with self._changed:
            self._stop.raised = True
            self._changed.notify_all()

    def work(self) -> None:
        with sklearn.config_context(**self._study.config):
            while (step := self._take()) is not None:
                self._record(step, self._solve(step))

    def _must_answer(self, step: _Step) -> bool:
        return self._at_least_one and step[:2] == (0, 0)

    def _take(self) -> _Step | None:
        with self._changed:
            while not self._stop.raised:
                room = self._begun < min(len(self._sweeps), self._ended + self._most_open)
                # A sweep's first step runs alone, so it begins as soon as there is room.
                if room and (not self._ready or math.isinf(self._deadline)):
                    step = (self._begun, 0, 0)
                    self._begun += 1
                elif self._ready:
                    step = heapq.heappop(self._ready)
                elif self._running:
                    self._changed.wait()
                    continue
                else:
                    break
                if time.perf_counter() < self._deadline or self._must_answer(step):
                    self._running += 1
                    return step
            return None

    def _limits(self, step: _Step) -> Limits:
        """The folds of the point that must answer share the time."""
        if not self._must_answer(step):
            return Limits(self._deadline, self._stop)
        now = time.perf_counter()
        share = (self._deadline - now) / (len(self._study.folds) - step[2])
        return Limits(now + share, self._stop, must_answer=True)

    def _options(self, step: _Step, earlier: WarmStart | None, limits: Limits) -> Options:
        C, epsilon = self._sweeps[step[0]].points[step[1]]
        steps = self._study.options.max_iter
        if steps < 0:
            steps = _STEPS + _STEPS_PER_ROW * len(self._study.data)
            # A greater C is harder still, and another fold is no easier.
            if earlier and earlier.solution.reports.has(Status.MAX_ITER):
                steps = int(steps * _SHARE_AFTER_FAILURE)
        seconds = limits.deadline - time.perf_counter()
        if limits.must_answer and self._study.scoring.probability:
            seconds *= SOLVE_SHARE
        return self._study.options.replace(C=C, epsilon=epsilon, max_iter=steps, max_time=seconds)

    def _solve(self, step: _Step) -> tuple[FoldResult, Solution] | None:
        """The step's result, or None if it was cut short."""
        number, point, fold = step
        study, sweep = self._study, self._sweeps[number]
        began = time.perf_counter()
        if (point, fold) == (0, 0):
            self._open[number] = _OpenSweep(sweep, study)
        state, stores = self._open[number], len(sweep.kernels)
        if (own := fold % stores) not in state.engines:
            cache_size = self._cache_size / stores
            state.engines[own] = study.engine(sweep.kernels[own], self._threads, cache_size, own)
        data = study.fold_data(study.folds[fold])
        new_epsilon = point == 0 or sweep.points[point][1] != sweep.points[point - 1][1]
        earlier = (state.lowest_C if new_epsilon else state.last)[fold]
        limits = self._limits(step)
        options = self._options(step, earlier, limits)
        start, growth = earlier.towards(options.C, data) if earlier else (None, 1.0)
        engine = state.engines[own].on(data)
        solution = engine.solve(options, start=start, keep_kernel_sums=True, observer=self._stop)
        if self._stop.raised or (solution.reports.has(Status.MAX_TIME) and not limits.must_answer):
            return None
        state.last[fold] = WarmStart(solution, options, growth)
        if new_epsilon:
            leads = (point, fold, stores) == (0, 0, 1)
            for follower in range(len(study.folds)) if leads else [fold]:
                state.lowest_C[follower] = state.last[fold]
        fit = FoldFit(engine, options, solution, self._threads, limits=limits)
        try:
            return self._score(fit, fold, time.perf_counter() - began), solution
        except CutShortError:
            return None

    def _score(self, fit: FoldFit, fold: int, fit_time: float) -> FoldResult:
        study, rows = self._study, self._study.folds[fold]
        given = study.X, study.y
        began = time.perf_counter()
        test_scores = study.scoring.scores(fit, rows.test, *given)
        score_time = time.perf_counter() - began
        reports = fit.solution.reports
        return FoldResult(
            test_scores,
            study.scoring.scores(fit, rows.train, *given) if study.train_scores else {},
            fit_time,
            score_time,
            converged=reports.converged and not fit.calibrated_in_haste,
            gap=float(reports.gap.max()),
            n_support=len(fit.solution.coefficients.support),
            iterations=int(reports.iterations.sum()),
            calibrated=fit.calibrated,
        )

    def _record(self, step: _Step, result: tuple[FoldResult, Solution] | None) -> None:
        number, point, fold = step
        with self._changed:
            self._running -= 1
            self._changed.notify_all()
            if result is None:
                return
            self.steps_done += 1
            folds, points = len(self._study.folds), len(self._sweeps[number].points)
            if (point, fold) == (0, 0):
                for other in range(1, folds):
                    heapq.heappush(self._ready, (number, 0, other))
            if point + 1 < points:
                heapq.heappush(self._ready, (number, point + 1, fold))
            found = self._open[number].results[point]
            found[fold] = result
            if len(found) < folds:
                return
            results, solutions = zip(*(found.pop(k) for k in range(folds)), strict=True)
            scores = [result.test_scores[self._study.scoring.deciding] for result in results]
            trial = Trial(list(results), *mean_and_spread(scores), list(solutions))
            self.trials[number].append(trial)
            keep_best_solutions([trial for trials in self.trials for trial in trials])
            if point + 1 == points:
                del self._open[number]
                self._ended += 1


def run_sweeps(
    study: Study,
    sweeps: Sequence[Sweep],
    *,
    threads: int,
    cache_size: float | None,
    seconds: float = math.inf,
    at_least_one: bool = False,
    report: Callable[[int], object] = lambda _: None,
) -> list[list[Trial]]:
    """For each sweep, the trials of its points, or of those that were finished within `seconds`.

    With `at_least_one`, the first point of the first sweep is scored however short the time is.
    `report` is called now and then with the number of fits done; it may raise to end the run.
    """
    run = _Run(study, sweeps, threads, cache_size, seconds, at_least_one)
    with ThreadPoolExecutor(run.lanes, "svmcore") as pool:
        try:
            working = {submit(pool, run.work) for _ in range(run.lanes)}
            while working:
                ended, working = wait(working, 0.1, FIRST_EXCEPTION)
                for lane in ended:
                    lane.result()
                report(run.steps_done)
        finally:
            run.stop()
    return run.trials
