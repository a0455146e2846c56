"""The shards of one fit as the client sees them: building them, calling them, losing them."""

import asyncio
import math
import pickle
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import dask
import distributed
import numpy as np

from .._base._types import Integers
from .._engines.store import OutOfTimeError
from .._engines.training_set import TrainingSet
from . import _places
from ._cluster import POLL_SECONDS, ClusterError, Traffic, finished, occupied, workers_of
from ._partitions import PartitionedRows
from ._post import Chart
from ._sharding import pieces_of, regions_of
from ._tables import KernelTables
from ._tasks import Parcel
from ._worker import Recipe, ShardActor

# A nanny needs about this long to replace a worker. Without it, the others take over its rows.
_SECONDS_FOR_REPLACEMENT = 10.0
_BOXES, _FEWEST_BOXES = 1024, 32  # in all outlines together, and in each


class LostError(Exception):
    """A shard has gone, or cannot be reached."""


@dataclass(eq=False)
class Shard:
    worker: str
    future: Any
    actor: Any = None

    @property
    def is_lost(self) -> bool:
        return bool(self.future.status != "finished")


async def _call(shard: Shard, entry: str, message: bytes) -> Any:
    with suppress(OSError):
        if not shard.is_lost:
            return await getattr(shard.actor, entry)(message)
    return None


async def _call_all(entry: str, messages: Mapping[Shard, bytes], deadline: float) -> list[Any]:
    """A call to a dead worker may never return, so the scheduler's word on it is heeded too."""
    calls = {s: asyncio.ensure_future(_call(s, entry, data)) for s, data in messages.items()}
    while (await asyncio.wait(calls.values(), timeout=POLL_SECONDS))[1]:
        for shard, call in calls.items():
            if shard.is_lost or time.perf_counter() >= deadline:
                call.cancel()
    errors = [call.exception() for call in calls.values() if not call.cancelled()]
    for error in filter(None, errors):
        raise error
    return [None if call.cancelled() else call.result() for call in calls.values()]


class Shards:
    chart: Chart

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
        self.client = X.client
        self._X, self._data, self._kernel = X, data, kernel
        self._resources = (n_jobs, cache_size)
        self._deadline = math.inf
        self._losses = 0
        self._workers = 1
        self._keepers = ExitStack()

    def build(self, deadline: float = math.inf) -> None:
        """Put all rows on the workers that there are, however many die meanwhile."""
        self._deadline = deadline
        while True:
            self._check_deadline()
            try:
                self._build()
                break
            except LostError as cause:
                self.discard(cause)
        self._deadline = math.inf

    def _check_deadline(self) -> None:
        if time.perf_counter() >= self._deadline:
            raise OutOfTimeError

    def _build(self) -> None:
        workers = workers_of(self.client, self._workers, _SECONDS_FOR_REPLACEMENT)
        self._workers = len(workers)
        recipe = Recipe(uuid.uuid4().hex, self._kernel, self._data.class_starts, *self._resources)
        given = self._X, self._data.rows, self._kernel
        regions = regions_of(*given, len(workers))
        for worker, pieces in pieces_of(*given, workers, regions).items():
            self._keepers.enter_context(occupied(self.client, worker))
            future = self.client.submit(
                ShardActor, pieces, Parcel(recipe), actor=True, workers=[worker], pure=False
            )
            self.all.append(Shard(worker, future))
        del pieces
        self._X.release()
        for shard in self.all:
            self._await(shard)

        members, scales = zip(*self.ask(dict.fromkeys(self.all, ("build",))), strict=True)
        shard_of = np.empty(len(self._data), np.min_scalar_type(len(self.all)))
        for number, own in enumerate(members):
            shard_of[own] = number
        suits, fits, knows_neighbours = map(bool, np.all(scales, axis=0))
        self.chart = Chart(
            fit=recipe.fit,
            addresses=[shard.worker for shard in self.all],
            shard_of=shard_of,
            class_starts=self._data.class_starts,
            places=None if regions is None else self._survey_places(members),
            suits_float32=suits,
            fits_float32=fits,
            has_neighbourhoods=knows_neighbours,
        )
        self.traffic.rows_by_worker = dict(
            zip(self.chart.addresses, map(len, members), strict=True)
        )

    def _survey_places(self, members: Sequence[Integers]) -> _places.Places:
        boxes = max(_BOXES // len(self.all), _FEWEST_BOXES)
        drawn = self.ask(dict.fromkeys(self.all, ("draw_outline", boxes)))
        outlines, landmarks = zip(*drawn, strict=True)
        gamma, fewest = _places.gamma_of(self._kernel), np.empty(len(self._data), np.uint8)
        calls = {shard: ("measure_reach", outlines, k, gamma) for k, shard in enumerate(self.all)}
        fewest[np.concatenate(members)] = np.concatenate(self.ask(calls))
        return _places.Places(fewest, landmarks)

    def _await(self, shard: Shard) -> None:
        """A task for a worker that has died would wait for ever."""
        while not finished([shard.future], 2 * POLL_SECONDS):
            self._check_deadline()
            if shard.worker not in self.client.nthreads():
                raise LostError
        try:
            shard.actor = shard.future.result()
        except (distributed.CancelledError, distributed.KilledWorker) as error:
            raise LostError from error

    def ask_those_left(
        self, calls: Mapping[Shard, tuple[Any, ...]], entry: str = "answer"
    ) -> list[Any]:
        """Call a method of each, all at once. Those that are lost give no answer."""
        messages = {shard: pickle.dumps(call, -1) for shard, call in calls.items()}
        answers = self.client.sync(_call_all, entry, messages, self._deadline) if calls else []
        self._check_deadline()
        return [pickle.loads(answer) for answer in answers if answer is not None]

    def ask(self, calls: Mapping[Shard, tuple[Any, ...]], entry: str = "answer") -> list[Any]:
        answers = self.ask_those_left(calls, entry)
        if len(answers) < len(calls):
            raise LostError
        return answers

    def discard(self, cause: LostError) -> None:
        """After a loss all shards are made anew, which spreads the work evenly again."""
        # The scheduler may not know yet, and would name a dead worker as a home for new shards.
        deadline = time.monotonic() + _SECONDS_FOR_REPLACEMENT
        while time.monotonic() < deadline and not any(shard.is_lost for shard in self.all):
            time.sleep(POLL_SECONDS / 2)
        left = self.client.nthreads()
        self.traffic.rebuilt_shards += max(1, sum(shard.worker not in left for shard in self.all))
        self.close(interrupted=True)
        self._losses += 1
        if self._losses > dask.config.get("distributed.scheduler.allowed-failures"):
            raise ClusterError(
                f"A part of X was lost with its worker {self._losses} times. If the workers run "
                f"out of memory, add more of them, or lower cache_size. {cause}".rstrip()
            ) from cause

    def close(self, *, interrupted: bool) -> None:
        shards, self.all = self.all, []
        self._keepers.close()
        if self.client.status != "running":
            return
        if interrupted and (calls := {shard: b"" for shard in shards if shard.actor is not None}):
            self.client.sync(_call_all, "abandon", calls, time.perf_counter() + 10 * POLL_SECONDS)
        self.client.cancel([shard.future for shard in shards])
