"""Work for Python's own threads."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def submit(pool: ThreadPoolExecutor, work: Callable[[], Result]) -> Future[Result]:
    """`pool.submit`, with an error that names the cause if the system refuses a thread."""
    try:
        return pool.submit(work)
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise MemoryError(
            "The system refused to start a thread: the process has reached its limit on memory or "
            "on threads. Raise that limit, or lower n_jobs or cache_size."
        ) from error
