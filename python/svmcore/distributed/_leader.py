"""The task that runs the outer loop of some functions on a worker: `Link` in src/cpp/cluster/.

The core decides, and packs its orders as bytes. This adds the rows of features that go with them.
A leader holds only those that were offered or used lately, and fetches any other that it needs.
"""

import asyncio
import dataclasses
import math
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import distributed
import numpy as np

from .. import _core
from .._base._types import Features, Floats, Integers
from .._engines.solution import Solution
from .._engines.store import DualRequest, solution_of
from . import _relay
from ._cluster import POLL_SECONDS, Traffic, cancellation
from ._held_rows import HeldRows
from ._messages import Answer, Common, Function, Rows, Tile, Visitors
from ._places import BOUNDS, Places, points_of
from ._tables import GrowingArray, KernelTables
from ._tasks import Parcel

_SLACK = 4  # a leader holds up to this many times the rows that it has lately used, and a few
_FEW_ROWS = 8192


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


class _Post:
    """Sends letters to shards, from any thread but the worker's own, and counts what that takes."""

    def __init__(self, chart: Chart, worker: Any, is_cancelled: Callable[[], bool]) -> None:
        self._chart, self._worker, self._is_cancelled = chart, worker, is_cancelled
        self._own = chart.addresses.index(worker.address)
        self.traffic = Traffic(seconds_by_worker=dict.fromkeys(chart.addresses, 0.0))
        self.computed = self.reused = 0

    def __call__(self, calls: dict[int, tuple[Any, ...]], common: object = None) -> dict[int, Any]:
        began, chart, traffic = time.perf_counter(), self._chart, self.traffic
        shards = sorted(calls, key=lambda shard: (shard - self._own) % len(chart.addresses))
        letters = [(chart.addresses[k], pickle.dumps(calls[k], -1)) for k in shards]
        shared = b"" if common is None else pickle.dumps(common, -1)
        packed = self._await(_relay.relay(self._worker, chart.fit, shared, letters))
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

    def _await(self, coroutine: Any) -> list[bytes]:
        """A call to a dead machine may never return. The client hears of it, and cancels."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._worker.loop.asyncio_loop)
        while not self._is_cancelled():
            try:
                return list(future.result(POLL_SECONDS))
            except TimeoutError:
                continue
        future.cancel()
        raise ConnectionAbortedError("The fit was abandoned.")


class _Desk:
    """The rows that a leader has at hand."""

    def __init__(self, chart: Chart, kernel: KernelTables, post: _Post) -> None:
        self._chart, self._post = chart, post
        self.held = HeldRows(kernel.layout, len(chart.shard_of))
        width = 0 if chart.places is None else len(chart.addresses)
        self._halvings = GrowingArray(np.empty((0, width), np.uint8))
        self._used: list[Integers] = []

    def add(self, rows: Rows) -> None:
        if len(rows.members):
            self.held.add(rows.members, rows.X)
            self._halvings.append(rows.halvings)

    def fetch(self, members: Integers) -> None:
        self._used.append(members)
        if len(missing := members[self.held.lacks(members)]):
            owners = self._chart.shard_of[missing]
            calls = {int(k): ("rows", missing[owners == k]) for k in np.unique(owners)}
            for rows in self._post(calls).values():
                self.add(rows)

    def features(self, members: Integers) -> Features:
        self.fetch(members)
        return self.held.features(members)

    def halvings(self, members: Integers) -> np.ndarray:
        return np.asarray(self._halvings.values[self.held.line_of[members]])

    def tidy(self) -> None:
        """Called once a round, before more rows arrive."""
        used, self._used = self._used, []
        if used and len(self.held) > _SLACK * sum(map(len, used)) + _FEW_ROWS:
            members = np.unique(np.concatenate(used))
            halvings = self.halvings(members)
            self.held.keep_only(members)
            self._halvings.truncate(0)
            self._halvings.append(halvings)


class Link:
    def __init__(self, leader: "Leader", kernel: KernelTables, post: _Post) -> None:
        self.code = kernel.program.code
        self.begin, self.note = leader.begin, leader.note
        self._leader, self._chart, self._kernel, self._post = leader, leader.chart, kernel, post
        self._desk = _Desk(leader.chart, kernel, post)
        self._horizon = -math.inf  # rows with fewer halvings have had to be sent
        self.tile_values = 0

    def step(
        self,
        orders: list[bytes],
        members: Integers,
        before: Floats,
        after: Floats,
        negligible: float,
        anchors: Integers,
    ) -> tuple[list[bytes], Floats]:
        self._leader.move(members, after)
        shards = [shard for shard, order in enumerate(orders) if order]
        reached, for_all = np.ones(len(orders)), None
        by_shard: dict[int, Visitors] = {}
        if len(members) and self._chart.places is None:
            for_all = Visitors(members, self._desk.features(members), after)
        elif len(members):
            by_shard, reached = self._within_reach(members, before, after, negligible)
        around = (
            Visitors(anchors, self._desk.features(anchors), after[:0]) if len(anchors) else None
        )
        self._desk.tidy()
        calls = {shard: ("step", orders[shard], by_shard.get(shard)) for shard in shards}
        replies = [b""] * len(orders)
        answers = self._post(calls, Common(self._leader.lane, around, for_all))
        for shard, (reply, offered) in answers.items():
            replies[shard] = reply
            self._desk.add(offered)
        return replies, reached

    def _within_reach(
        self, members: Integers, before: Floats, after: Floats, negligible: float
    ) -> tuple[dict[int, Visitors], Floats]:
        """A row that no longer matters to a shard is sent there once more, with a zero."""
        places, count = self._chart.places, len(self._chart.addresses)
        assert places is not None
        reached = np.bincount(self._chart.shard_of[members], minlength=count) / len(members)
        sizes, share = np.maximum(np.abs(before), np.abs(after)), 1 / len(members)
        self._horizon = max(self._horizon, 1 + math.log2(sizes.max() / negligible + 1))
        goes = BOUNDS[places.fewest_halvings[members]] * sizes > negligible
        members, after, sizes = members[goes], after[goes], sizes[goes]
        X, by_shard = self._desk.features(members), {}
        bounds = BOUNDS[self._desk.halvings(members).T]
        told, seen = bounds * sizes > negligible, after * (bounds * np.abs(after) > negligible)
        for shard in np.flatnonzero(told.any(axis=1)).tolist():
            at = np.flatnonzero(told[shard])
            by_shard[shard] = Visitors(members[at], X[at], seen[shard, at])
        return by_shard, reached + share * told.sum(axis=1)

    def shares_around(self, anchors: Integers, share_of_rows: float) -> Floats:
        if (places := self._chart.places) is None:
            return np.empty(0)
        points = points_of(self._kernel, self._desk.features(anchors))
        return places.shares_around(points, share_of_rows, len(self._chart.addresses))

    def tables(self, members: Integers) -> tuple[Any, ...]:
        self.tile_values += len(members) ** 2
        return self._kernel.of(self._desk.features(members))

    def _workers_for(self, tiles: Sequence[Integers]) -> list[int]:
        """A tile goes to the shard that has kept its rows at home, or else to an idle worker."""
        shard_of, loads = self._chart.shard_of, np.zeros(len(self._chart.addresses))
        at_home = [shard_of[members[self._desk.held.lacks(members)]] for members in tiles]
        workers = [0] * len(tiles)
        for k in sorted(range(len(tiles)), key=lambda k: (not len(at_home[k]), -len(tiles[k]))):
            best = np.bincount(at_home[k]).argmax() if len(at_home[k]) else loads.argmin()
            workers[k] = int(best)
            loads[best] += len(tiles[k]) ** 2
        return workers

    def solve_tiles(self, jobs: list[bytes], tiles: list[Integers]) -> list[bytes]:
        workers, desk = self._workers_for(tiles), self._desk
        others = [
            own[self._chart.shard_of[own] != k] for own, k in zip(tiles, workers, strict=True)
        ]
        desk.fetch(np.concatenate(others))
        parts: dict[int, list[Tile]] = {}
        for job, members, foreign, worker in zip(jobs, tiles, others, workers, strict=True):
            tile = Tile(job, members, desk.held.features(foreign), self._horizon)
            parts.setdefault(worker, []).append(tile)
            self.tile_values += len(members) ** 2
        results = {}
        answers = self._post({worker: ("solve_tiles", own) for worker, own in parts.items()})
        for worker, (found, moved) in answers.items():
            results[worker] = iter(found)
            desk.add(moved)
        return [next(results[worker]) for worker in workers]


class Leader:
    """One lane of functions. It lies with a shard, where the client asks how far it has come."""

    def __init__(self, chart: Chart, lane: int, request: DualRequest) -> None:
        self.chart, self.lane, self._request = chart, lane, request
        self._lock = threading.RLock()
        self._latest: dict[str, Any] = {}
        self._earlier: dict[int, Function] = {}
        self._function, self._coefficients = 0, np.zeros(len(chart.shard_of))
        self._standing: tuple[float, float, float] | None = None

    def run(self, kernel: KernelTables, threads: int, seconds: float) -> tuple[Solution, Traffic]:
        post = _Post(self.chart, distributed.get_worker(), cancellation())
        link = Link(self, kernel, post)
        options = self._request.options.replace(max_time=seconds)
        request = dataclasses.replace(self._request, options=options)
        found = _core.lead(self.chart, link, request, self._observe, threads)
        return solution_of(found, post.computed + link.tile_values, post.reused), post.traffic

    def _observe(self, latest: _core.SolverProgress) -> None:
        names = ("problems_done", "fraction", "gap", "support_vectors", "iterations")
        self._latest = {name: getattr(latest, name) for name in names}

    def progress(self) -> dict[str, Any]:
        return self._latest

    def begin(self, function: int, members: Integers, coefficients: Floats) -> None:
        with self._lock:
            self._earlier, self._function, self._standing = self.functions(), function, None
            self._coefficients[:] = 0
            self.move(members, coefficients)

    def move(self, members: Integers, coefficients: Floats) -> None:
        with self._lock:
            self._coefficients[members] = coefficients

    def note(self, unit: float, intercept: float, gap: float) -> None:
        self._standing = unit, intercept, gap

    def functions(self) -> dict[int, Function]:
        """Those that have been surveyed at least once."""
        with self._lock:
            if self._standing is None:
                return self._earlier
            unit, intercept, gap = self._standing
            support = np.flatnonzero(self._coefficients)
            now = Function(support, self._coefficients[support] / unit, intercept, gap)
            return self._earlier | {self._function: now}


def lead(fit: str, deadline: float) -> Parcel:
    """The deadline is by the clock on the wall, since the task may wait for a thread."""
    shard = _relay.shard_on(distributed.get_worker(), fit)
    leader, kernel, threads = shard.leader, shard.kernel, shard.threads
    del shard  # a traceback would keep it
    return Parcel(leader.run(kernel, threads, deadline - time.time()))
