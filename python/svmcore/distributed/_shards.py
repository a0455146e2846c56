"""The shards of one fit as the client sees them: where they go, and how a lost one comes back."""

import asyncio
import math
import pickle
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import dask
import distributed
import numpy as np

from .._engines.store import OutOfTimeError
from .._engines.training_set import TrainingSet
from . import _worker
from ._cluster import ClusterError, Traffic, occupied, workers_of
from ._messages import Members
from ._partitions import PartitionedRows
from ._tables import KernelTables

_POLL_SECONDS = 0.2
# A nanny needs about this long to replace a worker. Without it, the others take over its rows.
_SECONDS_FOR_REPLACEMENT = 10.0
# A partition stays where it is while that leaves its worker no further above an even share.
_TOLERATED_EXCESS = 1.05


@dataclass(eq=False)
class Shard:
    worker: str
    partitions: list[int]
    members: np.ndarray  # rising
    future: Any
    actor: Any = None
    places: int = 0  # how many of the held rows it has been sent
    problem: object = None  # the last that it was looked at for
    takes_part: bool = False  # whether it has rows in that one

    @property
    def is_lost(self) -> bool:
        return bool(self.future.status != "finished")


def share_out(
    sizes: Mapping[int, int], loads: Mapping[str, int], homes: Mapping[int, Sequence[str]]
) -> dict[str, list[int]]:
    """Partitions for each worker, so that all end with about the same number of rows."""
    loads = dict(loads)
    limit = _TOLERATED_EXCESS * (sum(sizes.values()) + sum(loads.values())) / len(loads)
    shares: dict[str, list[int]] = {}
    for number in sorted(sizes, key=lambda number: -sizes[number]):
        near = [w for w in homes[number] if w in loads and loads[w] + sizes[number] <= limit]
        worker = min(near or loads, key=loads.__getitem__)
        loads[worker] += sizes[number]
        shares.setdefault(worker, []).append(number)
    return {worker: sorted(numbers) for worker, numbers in shares.items()}


async def _call(shard: Shard, message: bytes) -> bytes | None:
    with suppress(OSError):
        if not shard.is_lost:
            return bytes(await shard.actor.answer(message))
    return None


def _check_deadline(deadline: float) -> None:
    if time.perf_counter() >= deadline:
        raise OutOfTimeError


async def _call_all(messages: Mapping[Shard, bytes], deadline: float) -> dict[Shard, bytes | None]:
    """A call to a dead worker may never return, so the scheduler's word on it is heeded too."""
    calls = {shard: asyncio.ensure_future(_call(shard, data)) for shard, data in messages.items()}
    while (await asyncio.wait(calls.values(), timeout=_POLL_SECONDS))[1]:
        for shard, call in calls.items():
            if shard.is_lost or time.perf_counter() >= deadline:
                call.cancel()
    errors = [call.exception() for call in calls.values() if not call.cancelled()]
    for error in filter(None, errors):
        raise error
    return {shard: None if call.cancelled() else call.result() for shard, call in calls.items()}


class Shards:
    def __init__(
        self,
        X: PartitionedRows,
        data: TrainingSet,
        kernel: KernelTables,
        n_jobs: int | None,
        cache_size: float | None,
    ) -> None:
        self.all: list[Shard] = []
        self.traffic = Traffic()
        self.suits_float32 = self.fits_float32 = self.know_neighbours = True
        self._X = X
        self._client = X.client
        self._data = data
        self._arguments = (kernel, n_jobs, cache_size)
        self._partition_of_member = X.partition_of(data.rows)
        self._sizes = np.bincount(self._partition_of_member)
        self._losses: Counter[int] = Counter()
        self._workers = 1
        self._keepers = ExitStack()

    def build(self, deadline: float = math.inf) -> None:
        """Give every partition that has no shard to one, however many workers die meanwhile."""
        while missing := sorted(
            set(np.flatnonzero(self._sizes).tolist())
            - {number for shard in self.all for number in shard.partitions}
        ):
            _check_deadline(deadline)
            new = self._submit(missing)
            alive = [shard for shard in new if self._await(shard, deadline)]
            replies = self.exchange({shard: self._members_of(shard) for shard in alive}, deadline)
            _check_deadline(deadline)
            for suits, fits, knows_neighbours in replies.values():
                self.suits_float32 &= suits
                self.fits_float32 &= fits
                self.know_neighbours &= knows_neighbours
            self.discard([shard for shard in new if shard not in replies])
        self.traffic.rows_by_worker = dict(self._loads())

    def _loads(self) -> Counter[str]:
        loads: Counter[str] = Counter()
        for shard in self.all:
            loads[shard.worker] += len(shard.members)
        return loads

    def _submit(self, numbers: list[int]) -> list[Shard]:
        workers = workers_of(self._client, self._workers, _SECONDS_FOR_REPLACEMENT)
        self._workers = len(workers)
        futures = dict(zip(numbers, self._X.futures(numbers), strict=True))
        homes, loads = self._client.who_has(list(futures.values())), self._loads()
        shares = share_out(
            {number: int(self._sizes[number]) for number in numbers},
            {worker: loads[worker] for worker in workers},
            {number: homes.get(future.key, ()) for number, future in futures.items()},
        )
        for worker, own in shares.items():
            self._keepers.enter_context(occupied(self._client, worker))
            future = self._client.submit(
                _worker.ShardActor,
                [futures[number] for number in own],
                self._X.starts[own],
                *self._arguments,
                actor=True,
                workers=[worker],
                pure=False,
            )
            members = np.flatnonzero(np.isin(self._partition_of_member, own))
            self.all.append(Shard(worker, own, members, future))
        return self.all[-len(shares) :]

    def _await(self, shard: Shard, deadline: float) -> bool:
        """Whether its actor came to be. A task for a worker that has died would wait for ever."""
        while shard.worker in self._client.nthreads():
            _check_deadline(deadline)
            try:
                shard.actor = shard.future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                continue
            except (distributed.CancelledError, distributed.KilledWorker):
                break
            return True
        return False

    def _members_of(self, shard: Shard) -> Members:
        class_starts = np.searchsorted(shard.members, self._data.class_starts)
        return Members(self._data.rows[shard.members], class_starts)

    def exchange(
        self, requests: Mapping[Shard, object], deadline: float = math.inf
    ) -> dict[Shard, Any]:
        """Ask all at once. Shards that are lost, or miss the deadline, have no reply."""
        if not requests:
            return {}
        began = time.perf_counter()
        distinct = {id(request): request for request in requests.values()}
        packed = {key: pickle.dumps(r, pickle.HIGHEST_PROTOCOL) for key, r in distinct.items()}
        messages = {shard: packed[id(request)] for shard, request in requests.items()}
        answers = self._client.sync(_call_all, messages, deadline)
        replies = {shard: pickle.loads(data) for shard, data in answers.items() if data}
        self.traffic.round_trips += 1
        self.traffic.bytes_sent += sum(map(len, messages.values()))
        self.traffic.bytes_received += sum(map(len, filter(None, answers.values())))
        self.traffic.seconds_waiting += time.perf_counter() - began
        return replies

    def discard(self, lost: Sequence[Shard]) -> None:
        if not lost:
            return
        self.all = [shard for shard in self.all if shard not in lost]
        self._client.cancel([shard.future for shard in lost])
        self._X.release()
        self._losses.update(number for shard in lost for number in shard.partitions)
        self.traffic.rebuilt_shards += len(lost)
        number, losses = self._losses.most_common(1)[0]
        if losses > dask.config.get("distributed.scheduler.allowed-failures"):
            raise ClusterError(
                f"Partition {number} of X was lost with its worker {losses} times. If the workers "
                "run out of memory, add more of them, or lower cache_size."
            )
        # The scheduler may not know yet, and would name a dead worker as a home for new shards.
        deadline = time.monotonic() + _SECONDS_FOR_REPLACEMENT
        while time.monotonic() < deadline and any(
            shard.worker in self._client.nthreads() for shard in lost
        ):
            time.sleep(_POLL_SECONDS / 4)

    def close(self, *, interrupted: bool) -> None:
        shards, self.all = self.all, []
        self._keepers.close()
        if self._client.status != "running":
            return
        for shard in shards:
            if interrupted and shard.actor is not None and not shard.is_lost:
                with suppress(OSError):  # a time-out is one too
                    shard.actor.abandon().result(timeout=5 * _POLL_SECONDS)
        self._client.cancel([shard.future for shard in shards])
