"""Progress of a running fit: for the caller's callback, and as a bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from .._core import SolverProgress
from . import _checks
from ._forking import hold_during_forks


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What the `callback` of `train` is shown.

    Attributes
    ----------
    gap : float
        The current gap of the problem that reported last.
    support_vectors : int
        That problem's current number of support vectors.
    iterations : int
        Steps so far, in all problems.
    fraction : float
        An estimate of the share of the work that is done.
    seconds : float
        Time in the solver so far.
    """

    gap: float
    support_vectors: int
    iterations: int
    fraction: float
    seconds: float


Callback: TypeAlias = Callable[[Progress], object]
# What an engine reports to. If it returns true, the engine stops.
Observer: TypeAlias = Callable[[SolverProgress], object]


@cache
def _bar_type() -> Any:
    from tqdm.auto import tqdm
    from tqdm.std import TqdmDefaultWriteLock

    class Bar(tqdm):
        monitor_interval = 0  # no thread: each update is drawn when it is due

    # tqdm's other lock is shared with forked children, so no fork could leave it in order.
    Bar.set_lock(TqdmDefaultWriteLock.th_lock)
    hold_during_forks(Bar.get_lock())
    return Bar


def progress_bar(description: str) -> Any:
    """A bar from 0 to 1, in a terminal or a notebook."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, about {remaining} left{postfix}"
    return _bar_type()(desc=description, total=1.0, bar_format=layout, miniters=0, smoothing=0)


@contextmanager
def observing(
    verbose: bool, callback: Callback | None = None, title: str = "svmcore"
) -> Iterator[Observer | None]:
    """The observer that feeds the bar and the callback; None if there is neither."""
    if callback is not None and not callable(callback):
        raise _checks.refuse("callback", "None or a function of one argument", callback)
    bar = progress_bar(title) if verbose else None

    def observe(latest: SolverProgress) -> object:
        gap, support_vectors = latest.gap, latest.support_vectors
        share = min(1.0, (latest.problems_done + latest.fraction) / latest.problems)
        if bar is not None:
            bar.set_postfix_str(f"gap {gap:.2g}, {support_vectors} support vectors", refresh=False)
            bar.update(max(0.0, 0.99 * share - bar.n))
        return callback is not None and callback(
            Progress(
                gap=gap,
                support_vectors=support_vectors,
                iterations=latest.iterations,
                fraction=share,
                seconds=latest.seconds,
            )
        )

    try:
        yield None if bar is None and callback is None else observe
        if bar is not None:
            bar.n = 1.0
    finally:
        if bar is not None:
            bar.close()
