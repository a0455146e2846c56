"""Progress of a running fit: for the caller's callback, and as a bar."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

from .._core import SolverProgress
from . import _checks
from ._forking import hold_during_forks

_MANY_MINUTES = 300  # seconds, like the next
_SETTLED = 2.0  # before this the estimate rests on samples that are too quick to time


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What the `callback` of `train` is shown.

    Attributes
    ----------
    gap : float
        The current gap of the problem that reported last. While a large fit solves its samples,
        it stays at the greatest so far. Until a gap is known, it is inf.
    support_vectors : int
        That problem's current number of support vectors.
    iterations : int
        Steps so far, in all problems. Each sample counts its own, and this is the most so far.
    fraction : float
        An estimate of the share of the time that has passed, if the fit is left to run to its
        optimum. It never falls.
    seconds : float
        Time in the solver so far.
    rows : int
        The rows that are being solved: those of a sample, and in the end all that have weight.
    """

    gap: float
    support_vectors: int
    iterations: int
    fraction: float
    seconds: float
    rows: int = 0


Callback: TypeAlias = Callable[[Progress], object]
# What an engine reports to. If it returns true, the engine stops.
Observer: TypeAlias = Callable[[SolverProgress], object]


@cache
def _bar_type() -> Any:
    from tqdm.std import TqdmDefaultWriteLock

    # In a notebook without ipywidgets, tqdm.auto draws the plain bar too, but with a warning.
    bars: Any = import_module("tqdm.auto" if find_spec("ipywidgets") else "tqdm.std")

    class Bar(bars.tqdm):
        monitor_interval = 0  # no thread: each update is drawn when it is due

    # tqdm's other lock is shared with forked children, so no fork could leave it in order.
    Bar.set_lock(TqdmDefaultWriteLock.th_lock)
    hold_during_forks(Bar.get_lock())
    return Bar


def progress_bar(description: str) -> Any:
    """A bar from 0 to 1, in a terminal or a notebook."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, about {remaining} left{postfix}"
    return _bar_type()(desc=description, total=1.0, bar_format=layout, miniters=0, smoothing=0)


def _in_words(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"


class Watch:
    """Feeds the bar and the callback through all the solves of a fit."""

    def __init__(
        self, bar: Any, callback: Callback | None, remedy: str, supervisor: Observer | None
    ) -> None:
        self._bar, self._callback, self._remedy = bar, callback, remedy
        self._supervisor = supervisor
        self.can_stop = callback is not None
        self.is_watched = self.can_stop or bar is not None
        self.stopped = False  # whether the callback has asked for that
        self.cut_short = False  # the fit says so, and the bar then stays where it is
        self._began = time.perf_counter()
        self._fraction = self._greatest_gap = 0.0
        self._steps = 0
        self.begin(0)

    @property
    def observer(self) -> Observer | None:
        return self._observe if self.is_watched else self._supervisor

    def begin(
        self,
        rows: int,
        seconds_left: Callable[[SolverProgress], float] | None = None,
        *,
        is_sample: bool = False,
    ) -> None:
        """Another solve follows. Without `seconds_left`, the solver's own estimate is taken."""
        self._rows, self._seconds_left, self._is_sample = rows, seconds_left, is_sample
        self._steps_before = self._steps_here = 0

    def resume(self) -> None:
        """The next solve goes on where the last one ended."""
        self._steps_before = self._steps_here

    def of_folds(self) -> Observer | None:
        """The observer of the folds for the probabilities. They move only the bar, by the clock."""
        if self._bar is None:
            return self._supervisor
        total = (time.perf_counter() - self._began) / max(self._fraction, 1e-9)

        def observe(_: SolverProgress) -> None:
            self._draw((time.perf_counter() - self._began) / total, "probabilities")

        return observe

    def _observe(self, latest: SolverProgress) -> bool:
        seconds = time.perf_counter() - self._began
        if self._seconds_left is None:
            share = (latest.problems_done + latest.fraction) / latest.problems
        else:
            total = seconds + self._seconds_left(latest)
            share = seconds / total
            self._warn_of(total, seconds)
        self._fraction = max(self._fraction, min(share, 1.0))
        self._steps_here = self._steps_before + latest.iterations
        self._steps = max(self._steps, self._steps_here)
        self._greatest_gap = max(self._greatest_gap, latest.gap)
        if self._bar is not None:
            state = f"sample of {self._rows:,} rows" if self._is_sample else f"gap {latest.gap:.2g}"
            self._draw(self._fraction, f"{state}, {latest.support_vectors} support vectors")
        if self._callback is not None and not self.stopped:
            # A callback that waits for a small gap must not take a sample's for the whole's, nor
            # the zero of a solver that is asked before its first round has ended.
            gap = self._greatest_gap if self._is_sample else latest.gap
            progress = Progress(
                gap=math.inf if gap == 0 and latest.support_vectors == 0 else gap,
                support_vectors=latest.support_vectors,
                iterations=self._steps,
                fraction=self._fraction,
                seconds=seconds,
                rows=self._rows,
            )
            self.stopped = bool(self._callback(progress))
        return self.stopped

    def _draw(self, fraction: float, text: str) -> None:
        self._bar.set_postfix_str(text, refresh=False)
        self._bar.update(max(min(fraction, 0.99) - self._bar.n, 0.0))

    def _warn_of(self, total: float, seconds: float) -> None:
        long = _MANY_MINUTES < total < math.inf and seconds > _SETTLED
        if long and self._remedy and self._bar is not None:
            message = f"The exact fit on all rows will take about {_in_words(total)}."
            self._bar.write(f"{message} {self._remedy}", file=sys.stderr)
            self._remedy = ""


@contextmanager
def watching(
    verbose: bool,
    callback: Callback | None = None,
    title: str = "svmcore",
    remedy: str = "",
    supervisor: Observer | None = None,
) -> Iterator[Watch]:
    """`remedy` is shown once, if the fit is going to take many minutes.

    A `supervisor` is the observer of a fit that has neither a bar nor a callback of its own.
    """
    if callback is not None and not callable(callback):
        raise _checks.refuse("callback", "None or a function of one argument", callback)
    with progress_bar(title) if verbose else nullcontext() as bar:
        watch = Watch(bar, callback, remedy, supervisor)
        yield watch
        if bar is not None and watch.cut_short:
            bar.set_description_str(f"{title} (stopped)", refresh=False)
        elif bar is not None:
            bar.n = 1.0
