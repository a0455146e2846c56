"""The caller's cluster: finding it, and what a fit says of it."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta
from distributed import Client

from .._base import _resources
from .._model import Model
from ._heap import reusing_memory

POLL_SECONDS = 0.1


class ClusterError(RuntimeError):
    """The cluster lost a part of the data, and could not make it again.

    Attributes
    ----------
    model : Model or None
        The fit as it was last saved, for a warm start. Its report's status is "stopped".
    """

    model: Model | None = None


@dataclass(kw_only=True)
class Traffic:
    """What a fit on shards asked of the cluster.

    Attributes
    ----------
    rows_by_worker : dict
        The training rows of each worker's shards at the end, by its address.
    shared_rows : int
        The most rows of other workers of which any worker had a copy at one time.
    round_trips : int
        Exchanges between a leader and the shards. A round of the solver makes one, and another if
        the workers share its tiles.
    bytes_sent : int
        The size of the leaders' messages in those exchanges, summed over the shards.
    bytes_received : int
        The size of the replies.
    seconds_waiting : float
        How long the exchanges took, summed over the leaders.
    seconds_working : float
        How much of that the slowest worker of each was computing.
    rebuilt_shards : int
        Shards that were lost with a worker, and made again.
    seconds_by_worker : dict
        How long each worker computed for its shard and its tiles, by its address.
    """

    rows_by_worker: dict[str, int] = field(default_factory=dict)
    shared_rows: int = 0
    round_trips: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    seconds_waiting: float = 0.0
    seconds_working: float = 0.0
    rebuilt_shards: int = 0
    seconds_by_worker: dict[str, float] = field(default_factory=dict)

    def _add(self, lane: "Traffic") -> None:
        self.shared_rows = max(self.shared_rows, lane.shared_rows)
        self.round_trips += lane.round_trips
        self.bytes_sent += lane.bytes_sent
        self.bytes_received += lane.bytes_received
        self.seconds_waiting += lane.seconds_waiting
        self.seconds_working += lane.seconds_working
        for worker, seconds in lane.seconds_by_worker.items():
            self.seconds_by_worker[worker] = self.seconds_by_worker.get(worker, 0.0) + seconds

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of the first release lacks the last field."""
        vars(self).update(vars(Traffic()) | state)


def current_client() -> Any:
    try:
        client = distributed.Client.current()
    except ValueError:
        raise RuntimeError(
            "svmcore.distributed needs a Dask client, and there is none. Create a "
            "distributed.Client for your cluster first, or use the estimators in svmcore itself."
        ) from None
    if client.asynchronous:
        raise RuntimeError("svmcore.distributed needs a client made with asynchronous=False.")
    return client


def workers_of(client: Client, wanted: int = 1, patience: float = 0.0) -> list[str]:
    """The workers' addresses, after waiting up to `patience` seconds for `wanted` of them.

    For the first worker it waits as long as Dask waits for a connection.
    """
    longest = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    began = time.monotonic()
    while True:
        workers = sorted(client.nthreads())
        waited = time.monotonic() - began
        if len(workers) >= wanted or (workers and waited >= patience):
            return workers
        if waited >= max(longest, patience):
            raise ClusterError(f"The cluster has had no workers for {waited:.0f} seconds.")
        time.sleep(0.05)


def is_closing(worker: Any) -> bool:
    return worker.status.name in ("closing", "closed")


def finished(futures: Collection[Any], seconds: float) -> list[Any]:
    """Those that have ended in any way, after waiting up to `seconds` for the first."""
    deadline = time.monotonic() + seconds
    while not (ended := [f for f in futures if f.done()]) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS / 10)  # cheaper than `distributed.wait`, which wakes the event loop
    return ended


def cancellation() -> Callable[..., bool]:
    """A test of whether the current task is still wanted. Dask cannot stop a thread."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda *_: task.state == "cancelled" or is_closing(worker)


@reusing_memory()
def _stay(*_held: object) -> None:
    is_cancelled = cancellation()
    distributed.secede()
    while not is_cancelled():
        time.sleep(POLL_SECONDS / 5)  # a worker that closes with the task still there would warn


@contextmanager
def occupied(client: Client, worker: str | None = None, *held: Any) -> Iterator[None]:
    """Keeps a task running, which takes none of its worker's threads.

    The scheduler counts only tasks as work. Without one it may close for idleness, and an adaptive
    cluster retires its workers, or starts none.
    """
    task = client.submit(_stay, *held, workers=worker, pure=False, priority=1)
    try:
        yield
    finally:
        task.release()
        if worker is None:  # the outermost: it lets all end, in case the cluster closes next
            time.sleep(POLL_SECONDS / 2)


def client_threads() -> int:
    """A local cluster sets OMP_NUM_THREADS for its workers, in this process too."""
    for_workers = dask.config.get("distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS", None)
    if os.environ.get("OMP_NUM_THREADS") == str(for_workers):
        return _resources.usable_cores()
    return _resources.available_cores()


def worker_resources(n_jobs: int | None, cache_size: float | None, rows: int) -> tuple[int, int]:
    """The threads and the bytes of cache for a store on the worker that calls this."""
    worker = distributed.get_worker()
    threads = worker.state.nthreads
    if n_jobs is not None:
        threads = n_jobs if n_jobs > 0 else max(1, threads + 1 + n_jobs)
    cache = _resources.cache_bytes(cache_size, rows)
    if cache_size is None and worker.memory_manager.memory_limit:
        cache = min(cache, worker.memory_manager.memory_limit // 4)
    return threads, cache
