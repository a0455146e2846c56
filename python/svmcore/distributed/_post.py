"""A leader's round trips to the shards, and where those lie."""

import asyncio
import pickle
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .._base._types import Integers
from . import _relay
from ._cluster import POLL_SECONDS, Traffic
from ._messages import Answer, Common
from ._places import Places

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Chart:
    """Where the members of a training set lie. The core reads it."""

    fit: str
    addresses: list[str]  # by shard
    shard_of: np.ndarray  # by member
    class_starts: Integers
    places: Places | None
    suits_float32: bool
    fits_float32: bool
    has_neighbourhoods: bool


class Post:
    """Sends letters to shards, from any thread but the worker's own, and counts what that takes."""

    def __init__(self, chart: Chart, worker: Any, is_cancelled: Callable[[], bool]) -> None:
        self._chart, self._worker, self._is_cancelled = chart, worker, is_cancelled
        self._own = chart.addresses.index(worker.address)
        self.traffic = Traffic(seconds_by_worker=dict.fromkeys(chart.addresses, 0.0))
        self.computed = self.reused = 0

    def __call__(self, calls: dict[int, tuple[Any, ...]], common: Common) -> dict[int, Any]:
        began, chart, traffic = time.perf_counter(), self._chart, self.traffic
        shards = sorted(calls, key=lambda shard: (shard - self._own) % len(chart.addresses))
        letters = [(chart.addresses[k], pickle.dumps(calls[k], -1)) for k in shards]
        shared = pickle.dumps(common, -1)
        sending = _relay.relay(self._worker, chart.fit, shared, letters)
        own, packed = self._await(
            asyncio.run_coroutine_threadsafe(sending, self._worker.loop.asyncio_loop)
        )
        if own is not None:
            packed.insert(0, self._await(own))
        answers: list[Answer] = list(map(pickle.loads, packed))
        for (address, letter), answer in zip(letters, answers, strict=True):
            if isinstance(answer.value, BaseException):
                raise answer.value
            self.computed += answer.computed
            self.reused += answer.reused
            traffic.seconds_by_worker[address] += answer.seconds
            traffic.shared_rows = max(traffic.shared_rows, answer.guests)
            traffic.bytes_sent += len(letter) + len(shared)
        traffic.round_trips += 1
        traffic.bytes_received += sum(map(len, packed))
        traffic.seconds_working += max(answer.seconds for answer in answers)
        traffic.seconds_waiting += time.perf_counter() - began
        return {shard: answer.value for shard, answer in zip(shards, answers, strict=True)}

    def _await(self, future: Future[Result]) -> Result:
        """A call to a dead machine may never return. The client hears of it, and cancels."""
        while not self._is_cancelled():
            try:
                return future.result(POLL_SECONDS)
            except TimeoutError:
                continue
        future.cancel()
        raise ConnectionAbortedError("The fit was abandoned.")
