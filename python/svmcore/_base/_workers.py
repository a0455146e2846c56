"""Threads for work in NumPy, whose results do not depend on their number."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from ._forking import hold_during_forks
from ._pools import submit

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (only libraries that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _SerialBlas:
    """BLAS adds in another order on more threads. Its limit is the process's, so users count."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.RLock(), 0, ExitStack()
        hold_during_forks(self._lock)

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_SERIAL_BLAS = _SerialBlas()


@dataclass(frozen=True)
class Workers:
    """Threads, and the time by `time.perf_counter` at which to make do with what there is."""

    threads: int
    deadline: float
    pool: ThreadPoolExecutor
    cut_short: set[float]  # the deadlines that have been missed, those of all shares included

    @property
    def is_late(self) -> bool:
        """Only those ask who then leave something undone."""
        if late := time.perf_counter() > self.deadline:
            self.cut_short.add(self.deadline)
        return late

    def with_share(self, share: float) -> "Workers":
        """The same threads, for a share of the time that is left."""
        now = time.perf_counter()
        return Workers(self.threads, now + share * (self.deadline - now), self.pool, self.cut_short)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self.threads == 1 or len(items) == 1:
            return [function(item) for item in items]
        futures = [submit(self.pool, partial(function, item)) for item in items]
        return [future.result() for future in futures]


@contextmanager
def working(threads: int, deadline: float) -> Iterator[Workers]:
    with _SERIAL_BLAS, ThreadPoolExecutor(threads, "svmcore") as pool:
        try:
            yield Workers(threads, deadline, pool, set())
        finally:
            pool.shutdown(cancel_futures=True)
