"""Independent jobs over data that is sent to the workers once. Dask repeats those that are lost."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pickle import PickleBuffer
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
import distributed
import numpy as np
from dask.sizeof import sizeof
from distributed import Client

from ._cluster import ClusterError, occupied, workers_of

Result = TypeVar("Result")
_LARGE_BYTES = 2**16


class Parcel:
    """Keeps Dask from looking into a list or a tuple."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __sizeof__(self) -> int:
        return _size(self.content)

    def __reduce__(self) -> tuple[Any, ...]:
        """Large arrays stay out of the pickle, so that Dask can send them without a copy."""
        large: list[np.ndarray] = []

        def stays_inside(buffer: PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LARGE_BYTES:
                return True
            large.append(np.frombuffer(buffer.raw(), np.uint8))
            return False

        return _unpack, (cloudpickle.dumps(self.content, 5, stays_inside), large)


def _size(value: object) -> int:
    """By this Dask places tasks, and decides what to spill to disk."""
    fields = getattr(value, "__dataclass_fields__", None)
    return int(sizeof(value) if fields is None else sizeof([getattr(value, f) for f in fields]))


def _unpack(packed: bytes, large: list[np.ndarray]) -> Parcel:
    """Arrays may arrive as unaligned views of a message, which the core refuses."""
    return Parcel(cloudpickle.loads(packed, buffers=[array.copy() for array in large]))


def _run(function: Callable[..., Result], *parcels: Parcel) -> Result:
    return function(*(parcel.content for parcel in parcels))


class Shared:
    """Something of which every worker has a copy.

    Dask's memory manager drops the copies that no task needs, such as those of a broadcast, within
    seconds. So it is sent to one worker, and a task on each fetches it from there and keeps it.
    """

    def __init__(self, client: Client, content: object) -> None:
        self._client = client
        self._parcel = Parcel(content)
        self._future: Any = None
        self._keepers = ExitStack()

    def future(self) -> Any:
        """It is sent on first use, and again only if every copy was lost."""
        if self._future is None or self._future.status != "finished":
            workers = workers_of(self._client)
            [self._future] = self._client.scatter([self._parcel], hash=False)
            for worker in workers:
                self._keepers.enter_context(occupied(self._client, worker, self._future))
        return self._future

    def close(self) -> None:
        self._keepers.close()
        if self._future is not None and self._client.status == "running":
            self._client.cancel([self._future])


def run_jobs(
    client: Client,
    function: Callable[..., Result],
    shared: Sequence[Shared],
    jobs: Sequence[object],
) -> Iterator[tuple[int, Result]]:
    """Yields (number, function(*shared, jobs[number])) as the jobs finish.

    Closing what is shared cancels the jobs that are left.
    """
    left = dict(enumerate(jobs))
    for _ in range(2):
        data = [each.future() for each in shared]
        numbers = {
            client.submit(_run, function, *data, Parcel(job), pure=False, priority=-number): number
            for number, job in left.items()
        }
        for future in distributed.as_completed(numbers, loop=client.loop):
            if future.status != "cancelled":
                result = future.result()
                del left[numbers[future]]
                yield numbers[future], result
        if not left:
            return
    raise ClusterError("The cluster lost every copy of the data, twice.")
