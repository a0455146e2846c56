"""The actor that holds one shard on a worker. Gradients, shrinking and cache are in the core."""

import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass

import distributed
import numpy as np

from .. import _core
from .._base import _data
from .._base._types import Features, Floats, Integers
from .._engines.store import DualRequest
from . import _places, _relay
from ._cluster import worker_resources
from ._guests import Guests
from ._leader import Chart, Leader
from ._messages import Answer, Common, Rows, Tile, Visitors
from ._tables import GrowingRows, KernelTables
from ._tasks import Parcel

_NO_MEMBERS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Recipe:
    fit: str  # a name that no other set of shards has
    kernel: KernelTables
    class_starts: Integers
    n_jobs: int | None
    cache_size: float | None


class ShardActor:
    """Its plain methods all run on the worker's one thread for actors."""

    def __init__(self, pieces: Sequence[Parcel], given: Parcel) -> None:
        recipe: Recipe = given.content
        self.kernel = recipe.kernel
        members, blocks = zip(*(piece.content for piece in pieces), strict=True)
        order = np.argsort(np.concatenate(members))
        self._members = np.concatenate(members)[order]
        self._table = GrowingRows(self.kernel, self.kernel.layout.stack(blocks)[order])
        self._halvings = np.empty((len(order), 0), np.uint8)
        self._recipe = recipe
        self.leader: Leader | None = None

    # The client's calls. They travel as bytes: Dask would spend longer looking through their parts.

    def answer(self, message: bytes) -> bytes:
        method, *arguments = pickle.loads(message)
        return pickle.dumps(getattr(self, method)(*arguments), pickle.HIGHEST_PROTOCOL)

    async def ask_leader(self, message: bytes) -> bytes:
        """As a coroutine, it does not queue behind a running step."""
        return pickle.dumps(getattr(self.leader, pickle.loads(message)[0])())

    async def abandon(self, _message: bytes) -> None:
        """Break off a running step."""
        if hasattr(self, "_core"):
            self._core.abandon()
        vars(self).clear()  # the traceback of a failed step may keep this object for long

    def build(self) -> tuple[Integers, tuple[bool, bool, bool]]:
        """It may refuse the rows. Had the constructor done so, nobody could abandon them."""
        recipe, program = self._recipe, self.kernel.program
        threads, cache = worker_resources(recipe.n_jobs, recipe.cache_size, len(self._members))
        self.threads = program.limit_threads(threads)
        starts = np.searchsorted(self._members, recipe.class_starts)
        self._core = _core.Shard(self._table.tables(), program.code, starts, cache, self.threads)
        self._guests = Guests(self._core, self._table, self._members, recipe.class_starts[-1])
        _relay.register(distributed.get_worker(), recipe.fit, self)
        return self._members, self._core.scales()

    def draw_outline(self, boxes: int) -> tuple[Floats, Floats]:
        """The boxes around this shard's rows, and its landmarks."""
        points = _places.points_of(self.kernel, self._table.take(slice(len(self._members))))
        self._outline = _core.Outline(_data.table(points), boxes, self.threads)
        marks = points[self._outline.order()[:: _places.ROWS_PER_LANDMARK]]
        return self._outline.boxes(), _data.dense(marks)

    def measure_reach(self, outlines: list[Floats], own: int, gamma: float) -> np.ndarray:
        """Returns the fewest halvings of each row."""
        self._halvings = np.full((len(self._members), len(outlines)), _places.OWN, np.uint8)
        for shard, boxes in enumerate(outlines):
            if shard != own:
                self._halvings[:, shard] = self._outline.halvings(boxes, gamma)
        del self._outline
        return np.asarray(self._halvings.min(axis=1))

    def appoint(self, chart: Chart, lane: int, request: DualRequest) -> None:
        self.leader = Leader(chart, lane, request)

    def features(self, members: Integers) -> Features:
        return self._table.take(self._guests.number_of[members])

    # The leaders' calls.

    def read(self, common: bytes, letter: bytes) -> bytes:
        began, before = time.thread_time(), self._core.work()
        method, *arguments = pickle.loads(letter)
        if common:
            arguments.append(pickle.loads(common))
        value = getattr(self, method)(*arguments)
        computed, reused = self._core.work()
        work = computed - before[0], reused - before[1]
        answer = Answer(value, time.thread_time() - began, *work, self._guests.held)
        return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)

    def step(self, order: bytes, moved: Visitors | None, common: Common) -> tuple[bytes, Rows]:
        self._guests.drop_needless()
        guests, coefficients, anchors = _NO_MEMBERS, np.empty(0), _NO_MEMBERS
        if moved := moved or common.moved:
            guests = self._guests.admit(moved)
            is_guest = guests >= len(self._members)
            guests, coefficients = guests[is_guest], moved.coefficients[is_guest]
        if common.anchors:
            anchors = self._guests.admit(common.anchors)
        reply, offered = self._core.step(common.lane, order, guests, coefficients, anchors)
        return reply, self._rows(offered)

    def _rows(self, numbers: Integers) -> Rows:
        return Rows(self._members[numbers], self._table.take(numbers), self._halvings[numbers])

    def rows(self, members: Integers) -> Rows:
        return self._rows(self._guests.number_of[members])

    def solve_tiles(self, tiles: list[Tile]) -> tuple[list[bytes], Rows]:
        jobs, own_numbers = [], []
        for tile in tiles:
            numbers = self._guests.number_of[tile.members]
            is_own = (numbers >= 0) & (numbers < len(self._members))
            X = self.kernel.layout.stack([self._table.take(numbers[is_own]), tile.others])
            lines = np.where(is_own, np.cumsum(is_own), is_own.sum() + np.cumsum(~is_own)) - 1
            jobs.append((tile.job, self.kernel.of(X[lines])))
            own_numbers.append(np.where(is_own, numbers, -1))
        results = self._core.solve_tiles(jobs)
        wanted: list[Integers] = []
        for tile, numbers, (_, moved) in zip(tiles, own_numbers, results, strict=True):
            own = numbers[moved][numbers[moved] >= 0]
            wanted.append(own[self._halvings[own].min(axis=1, initial=_places.OWN) < tile.horizon])
        return [result for result, _ in results], self._rows(np.concatenate(wanted))
