"""A large fit that can be stopped, or is watched, first solves samples of growing size.

The solver takes the worst violators first, so for about half of its time its iterate predicts worse
than a constant. A solved sample is a good model to fall back on, and its time tells that of the
whole. Every size starts from nothing, since a start from the size before saves next to no time. So
a fit that runs to its end has the same bits as one that solved no sample.
"""

import dataclasses
import math
import time
import zlib
from dataclasses import dataclass

import numpy as np

from .._base._progress import Watch
from .._base._report import Status
from .._base._types import Booleans
from .._core import SolverProgress
from .._engines.engine import Engine
from .._engines.solution import UNEXAMINED, Coefficients, Reports, Solution, Start
from .._model import Model
from .._model.resumption import Iterate, Resumption
from .._spec.options import Options
from .calibration import FOLDS_WORK, SOLVE_SHARE, needs_calibration
from .course import Course, Curve, collecting_share
from .forecast import Forecast, Trial
from .held_out import losses_on, sigmoids_on
from .ladder import LEAST_LEAP, Ladder
from .sampling import FEWEST_BY_CLASS, NestedSamples, Sample

# A smaller problem is solved at once. So is one of classes so small that a pair takes few rounds.
FEWEST_MEMBERS, _FEWEST_MEMBERS_BY_CLASS = 10_000, 400
# The first sample has this many times the root of the members, so it costs little beside reading
# them. For want of any other model, no stop ends it before some seconds, or a share of the time
# that the reading took.
_FIRST_SIZE = 3
_FIRST_SECONDS, _FIRST_SHARE = 0.05, 0.2
# The shares of the time that are kept for the held-out rows, and the rule for their number.
_FOR_CHOOSING, _FOR_CALIBRATING = 0.03, 0.1
_HELD_OUT_SHARE, _HELD_OUT_BOUNDS = 1 / 32, (500, 4000)
_FEWEST_FOR_SIGMOIDS = 2000
_NEARLY_OPTIMAL = 0.01  # the relative duality gap from which an iterate on all rows has no rival


@dataclass(frozen=True)
class _Candidate:
    """Decision functions, by member of the whole training set."""

    functions: Start
    boxes: np.ndarray
    size: int  # the members that it rests on
    rows: int

    def as_iterate(self) -> Iterate:
        own, intercepts = self.functions.coefficients, self.functions.intercepts
        return Iterate(
            size=self.size, support=own.support, values=own.values, intercepts=intercepts
        )


def _checksum(engine: Engine, options: Options) -> int:
    data = engine.data
    numbers = np.array([options.C, options.nu, options.epsilon, options.squared_loss], float)
    total = 0
    for array in (numbers, data.rows, data.targets, data.loss_weights()):
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def _resumption(engine: Engine, earlier: Model, options: Options) -> Resumption | None:
    """What the earlier fit left, if it was of this very problem."""
    left = earlier._resumption
    if left is None or earlier.kernel != engine.kernel:
        return None
    iterate, members = left.iterate, len(engine.data)
    fits = left.size <= members and (
        iterate is None or max(iterate.size, iterate.support.max(initial=0) + 1) <= members
    )
    return left if fits and left.problem == _checksum(engine, options) else None


def start_from(engine: Engine, earlier: Model | None, options: Options) -> Start | None:
    """The furthest point that the earlier fit came to, which need not be its model."""
    if earlier is None:
        return None
    left = _resumption(engine, earlier, options)
    if left is None or left.iterate is None:
        return engine.start_from(earlier, options)
    coefficients = Coefficients(left.iterate.support, left.iterate.values)
    return Start(coefficients=coefficients, intercepts=left.iterate.intercepts)


def _with_folds(options: Options) -> float:
    return 1 + FOLDS_WORK * needs_calibration(options)


def watch_whole(engine: Engine, options: Options, watch: Watch) -> None:
    """Tell the watch of a solve of all members, of which no sample has foretold anything."""
    course = Course(vectors=len(engine.data) / 2, began=time.perf_counter())

    def seconds_left(latest: SolverProgress) -> float:
        return course.seconds_in_all(latest) * _with_folds(options) - course.elapsed

    watch.begin(engine.data.rows_in_use, seconds_left if engine.collects_vectors else None)


class Growth:
    """Call `solve_samples`. If it returns True, solve the whole. Then `conclude`."""

    @staticmethod
    def suits(engine: Engine, options: Options, watch: Watch) -> bool:
        by_steps = options.max_iter > 0 and engine.steps_add_up
        wanted = by_steps or options.max_time < math.inf or watch.is_watched
        fewest = max(FEWEST_MEMBERS, _FEWEST_MEMBERS_BY_CLASS * engine.data.scheme.classes)
        large = len(engine.data) >= fewest
        able = engine.collects_vectors and engine.takes_samples
        return large and wanted and able and options.max_iter != 0

    def __init__(self, engine: Engine, options: Options, watch: Watch, began: float) -> None:
        self._engine, self._options, self._watch = engine, options, watch
        self._whole = len(engine.data)
        self._calibrates = needs_calibration(options)
        kept = _FOR_CALIBRATING if self._calibrates else _FOR_CHOOSING
        now, deadline = time.perf_counter(), began + options.max_time
        self._grace = max(_FIRST_SECONDS, _FIRST_SHARE * (now - began))
        self._deadline = now + (1 - kept) * (deadline - now)
        self.deadline = now + (1 - _FOR_CHOOSING) * (deadline - now)  # for the whole problem
        self._samples = NestedSamples(engine.data, engine.kernel, options.random_state)
        self._forecast = Forecast(steps_add_up=engine.steps_add_up)
        steps = options.max_iter if options.max_iter > 0 and engine.steps_add_up else math.inf
        self._ladder = Ladder(self._whole, self._forecast, steps, watch.can_stop, watch.is_watched)
        self._curve: Curve | None = None  # of the last sample, unless it failed
        self._last: Solution | None = None  # of the last sample, charged with the work for all
        self._solved: _Candidate | None = None  # the best model that is known to be of use
        self._unfinished: _Candidate | None = None
        self._limit: Status | None = None

    def solve_samples(self, earlier: Model | None, start: Start | None) -> bool:
        """Returns whether the whole problem is next. `start` is what the earlier model gave."""
        engine, options = self._engine, self._options
        left = earlier and _resumption(engine, earlier, options)
        given = earlier and self._candidate_of(earlier)
        size: int | None = self._first_size()
        if left and given:
            size = self._go_on_from(left, dataclasses.replace(given, size=left.size))
        while size is not None and size < self._whole:
            self._solve_sample(size, start if left else None)
            if given and not left:
                self._consider(given)
            if left and left.iterate and self._limit is None:
                self._forecast.trials.clear()  # the rest of a solve foretells nothing
                size = self._above(size)
            else:
                size = self._next_size()
            left = given = None
        if size is not None:
            self._begin(size, engine.data.rows_in_use)
        return size is not None

    def _first_size(self) -> int:
        size = min(_FIRST_SIZE * math.sqrt(self._whole), self._ladder.max_steps / 4)
        return int(max(size, FEWEST_BY_CLASS * self._engine.data.scheme.classes))

    def _candidate_of(self, earlier: Model) -> _Candidate | None:
        functions = self._engine.start_from(earlier, self._options)
        if functions is None or not (earlier.report.converged or earlier._resumption):
            return None
        all_rows = self._engine.data.rows_in_use
        rows = min(earlier.report.rows or all_rows, all_rows)
        boxes = np.full(len(functions.intercepts), np.inf)
        return _Candidate(functions, boxes, self._whole * rows // all_rows, rows)

    def _go_on_from(self, left: Resumption, given: _Candidate) -> int:
        """The size to begin with. The earlier model is kept until there is a better one."""
        self._solved = given
        return self._above(left.size) if left.iterate is None else left.iterate.size

    def _above(self, size: int) -> int:
        """The next size where there is no forecast."""
        size = math.ceil(size * (LEAST_LEAP if self._deadline < math.inf else 2))
        return size if LEAST_LEAP * size < self._whole else self._whole

    def _consider(self, given: _Candidate) -> None:
        """The model of another problem is of use if it predicts better than the first sample's."""
        first = self._solved or self._unfinished
        assert first is not None
        if given.size > first.size and self._wins(given, first, first.size).mean() > 0.5:
            self._solved = given

    def _next_size(self) -> int | None:
        if self._limit is not None:
            return None
        trials, solved = self._forecast.trials, self._solved
        # A sample that fails says nothing of the whole, and the next would take as long to fail.
        if solved is None or self._curve is None:
            return self._whole
        seconds = self._deadline - time.perf_counter()
        for_whole = seconds * (SOLVE_SHARE if self._calibrates else 1)
        size = self._ladder.after(solved.size, seconds, for_whole)
        if size is None and solved.size > trials[-1].size:  # a warm start gets as far as it can
            return min(math.ceil(LEAST_LEAP * solved.size), self._whole)
        if size is None:
            self._limit = Status.MAX_TIME
        return size

    def _solve_sample(self, size: int, start: Start | None) -> None:
        options = self._options
        sample = self._samples.for_training(size, favours_rare=not options.task.gives_log_odds)
        engine = self._engine.on_part(sample.data, options)
        if start is not None:
            coefficients = start.coefficients.among(sample.members)
            start = Start(coefficients=coefficients, intercepts=start.intercepts)
        course, began = self._begin(size, sample.rows), time.perf_counter()
        grace = self._grace if self._last is None and self._solved is None else 0
        seconds, observer = max(self._deadline - began, grace), self._watch.observer

        def observe(latest: SolverProgress) -> bool:
            return observer is not None and bool(observer(latest)) and course.elapsed >= grace

        found = engine.solve(
            options.replace(max_time=seconds, audit=False),
            start=start,
            observer=observer and observe,
        )
        seconds = time.perf_counter() - began
        support = sample.members[found.coefficients.support]
        coefficients = Coefficients(support, found.coefficients.values)
        functions = Start(coefficients=coefficients, intercepts=found.intercepts)
        candidate = _Candidate(functions, found.boxes, size, sample.rows)
        self._last, self._limit = self._charged(found), found.reports.limit
        if self._limit is Status.MAX_ITER and not engine.steps_add_up:
            self._limit = None  # the whole problem gets as far in those steps
        if self._limit is not None:
            self._unfinished = candidate
            return
        trial = Trial.of(size, found, seconds)
        if self._ladder.max_steps < math.inf:  # the result must not depend on the cache's state
            trial = dataclasses.replace(trial, values=size * trial.vectors)
        self._forecast.trials.append(trial)
        failed = found.reports.has(Status.WORK_LIMIT) or found.reports.has(Status.NO_MARGIN)
        self._solved, self._curve = candidate, None if failed else course.finish(trial.steps)
        if self._watch.stopped:
            self._limit = Status.STOPPED

    def _begin(self, size: int, rows: int) -> Course:
        """Tell the watch of the next solve, and how to estimate the seconds left in the fit."""
        forecast, is_sample, now = self._forecast, size < self._whole, time.perf_counter()
        course, later = Course(vectors=size / 2, steps=size, began=now), math.inf
        if forecast.trials and self._watch.is_watched:
            last = forecast.trials[-1]
            course = Course(
                vectors=forecast.vectors(size),
                steps=forecast.steps(size),
                seconds=forecast.seconds(size),
                like=self._curve,
                began=now,
            )
            if self._engine.steps_add_up:
                course.collecting = collecting_share(last.steps / max(last.vectors, 1))
            if is_sample:
                later = sum(map(forecast.seconds, self._ladder.rungs_above(size)))
                later += forecast.seconds(self._whole) * _with_folds(self._options)
        is_warm = self._solved is not None and 2 * self._solved.size > self._whole
        if not is_sample and (is_warm or not forecast.trials):  # then it is like no sample
            watch_whole(self._engine, self._options, self._watch)
            return course

        def seconds_left(latest: SolverProgress) -> float:
            own = course.seconds_in_all(latest)
            if is_sample:  # if it is overdue, the whole still takes longer by its size
                own_left = max(min(own, course.seconds) - course.elapsed, 0)
                return own_left + max(later, course.elapsed * self._whole / size)
            return own * _with_folds(self._options) - course.elapsed

        self._watch.begin(rows, seconds_left, is_sample=is_sample)
        return course

    def _charged(self, solution: Solution) -> Solution:
        """With the kernel values of the samples added. The steps are those of one solve."""
        if self._last is None:
            return solution
        return dataclasses.replace(solution.after(self._last), reports=solution.reports)

    def _held_out(self, size: int, fewest: int = 0) -> Sample:
        rows = int(np.clip(_HELD_OUT_SHARE * size, *_HELD_OUT_BOUNDS))
        return self._samples.for_testing(max(rows, fewest))

    def _as_solution(self, candidate: _Candidate, work: Solution) -> Solution:
        """Nothing is known of its gap or its objectives on the whole problem."""
        unknown = UNEXAMINED._replace(status=self._limit or Status.MAX_TIME)
        known = {name: getattr(work.reports, name) for name in ("iterations", "rounds", "float64")}
        reports = dataclasses.replace(Reports.of([unknown] * len(candidate.boxes)), **known)
        return dataclasses.replace(
            work, **vars(candidate.functions), boxes=candidate.boxes, reports=reports
        )

    def _model_of(self, solution: Solution, rows: int) -> Model:
        report = dataclasses.replace(solution.report(self._options.tol), rows=rows)
        return self._engine.model(solution, report)

    def _wins(self, one: _Candidate, other: _Candidate, size: int) -> Booleans:
        """By function: whether the one predicts better than the other."""
        assert self._last is not None
        held_out, work, threads = self._held_out(size), self._last, self._engine.threads
        models = [self._model_of(self._as_solution(c, work), c.rows) for c in (one, other)]
        losses = [losses_on(held_out, model, self._options, threads) for model in models]
        return losses[0] < losses[1]

    def _mixed(self, one: _Candidate, other: _Candidate, from_one: Booleans) -> _Candidate:
        """The marked functions of the one, and the rest of the other."""
        data, parts = self._engine.data, [c.functions.coefficients for c in (one, other)]
        support = np.union1d(parts[0].support, parts[1].support)
        marked = from_one[data.scheme.function_in_slot[:, data.codes[support]]]
        values = np.where(marked, *[part.among(support).table(len(support)) for part in parts])
        used = values.any(axis=0)
        functions = Start(
            coefficients=Coefficients(support[used], values[:, used]),
            intercepts=np.where(from_one, one.functions.intercepts, other.functions.intercepts),
        )
        boxes = np.where(from_one, one.boxes, other.boxes)
        return _Candidate(functions, boxes, max(one.size, other.size), max(one.rows, other.rows))

    def conclude(self, whole: tuple[Model, Solution] | None) -> tuple[Model, Solution]:
        """The best model at hand, given that of the whole problem if the fit came to it."""
        engine, options, iterate = self._engine, self._options, self._unfinished
        if whole is not None:
            self._last, self._limit = self._charged(whole[1]), whole[1].reports.limit
            kept = {name: getattr(whole[0].report, name) for name in ("rows", "gap_by_output")}
            report = dataclasses.replace(self._last.report(options.tol), **kept)
            whole = whole[0]._with(report=report), self._last
            if self._limit is None:
                return whole
            functions = Start(coefficients=whole[1].coefficients, intercepts=whole[1].intercepts)
            iterate = _Candidate(functions, whole[1].boxes, self._whole, engine.data.rows_in_use)
            if report.duality_gap <= _NEARLY_OPTIMAL * abs(report.primal_objective) < math.inf:
                self._solved = iterate
        best = self._solved or iterate
        assert best is not None
        assert self._last is not None
        if iterate is not None and best is not iterate:
            wins = self._wins(iterate, best, iterate.size)
            if wins.any():
                best = iterate if wins.all() else self._mixed(iterate, best, wins)
        stood = None if iterate is None else iterate.as_iterate()
        left = Resumption(problem=_checksum(engine, options), size=best.size, iterate=stood)
        if whole is not None and best is iterate:
            return whole[0]._with(resumption=left), whole[1]
        solution = self._as_solution(best, self._last)
        model = self._model_of(solution, best.rows)
        if self._calibrates:
            held_out = self._held_out(best.size, _FEWEST_FOR_SIGMOIDS)
            model = model._with(sigmoids=sigmoids_on(held_out, model, options, engine.threads))
        return model._with(resumption=left), solution
