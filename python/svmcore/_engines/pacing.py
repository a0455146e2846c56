"""Limits and progress for the engines that work in NumPy and LAPACK."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._base._pools import submit
from .._base._progress import Observer
from .._base._report import Status
from .._spec.options import Options

_QUICK_FACTORING = 2**27  # operations
_POLL_SECONDS = 0.05


class CutShortError(Exception):
    """A limit or the callback ended the work before it had any result."""


class Pace:
    """`options.max_time` counts from when this is made."""

    def __init__(self, options: Options, observer: Observer | None) -> None:
        self._options, self._observer = options, observer
        self._began = time.perf_counter()
        self.steps, self.status, self.tol = 0, Status.OPTIMAL, options.tol

    def rest(self) -> Options:
        """The options, with the time that is left."""
        passed = time.perf_counter() - self._began
        return self._options.replace(max_time=self._options.max_time - passed)

    def check(self, fraction: float) -> None:
        if not self.may_go_on(fraction, 1.0):
            raise CutShortError

    def may_go_on(self, fraction: float, gap: float) -> bool:
        seconds = time.perf_counter() - self._began
        progress = _core.SolverProgress(
            fraction=fraction, gap=gap, iterations=self.steps, seconds=seconds
        )
        if self._observer and self._observer(progress):
            self.status = Status.STOPPED
        elif seconds >= self._options.max_time:
            self.status = Status.MAX_TIME
        return self.status not in (Status.STOPPED, Status.MAX_TIME)

    def may_step(self, fraction: float, gap: float) -> bool:
        if self.may_go_on(fraction, gap) and self.steps == self._options.max_iter:
            self.status = Status.MAX_ITER
        self.steps += self.status == Status.OPTIMAL
        return self.status == Status.OPTIMAL

    def factor(self, routine: Callable[..., Any], matrix: np.ndarray, fraction: float) -> Any:
        """routine(matrix). LAPACK cannot be interrupted, so a long call gets a thread to end on."""
        if matrix.size * min(matrix.shape) <= _QUICK_FACTORING:
            return routine(matrix)
        pool = ThreadPoolExecutor(1)
        pending = submit(pool, partial(routine, matrix))
        pool.shutdown(wait=False)
        while not wait([pending], _POLL_SECONDS).done:
            self.check(fraction)
        return pending.result()
