"""The actor that holds one shard on a worker. Gradients, shrinking and cache are in the core."""

import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass

import distributed
import numpy as np

from .. import _core
from .._base import _data
from .._base._types import Booleans, Features, Floats, Integers
from .._engines.store import DualRequest
from . import _places, _relay
from ._cluster import worker_resources
from ._guests import Guests
from ._lane import Lane
from ._messages import Answer, Common, Copies, Moves, Rows, Tiles
from ._post import Chart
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
        self._fewest_halvings = np.zeros(len(order), np.uint8)
        self._sent: dict[int, tuple[int, Booleans]] = {}  # by lane
        self._recipe = recipe
        self.lane: Lane | None = None

    # The client's calls. They travel as bytes: Dask would spend longer looking through their parts.

    def answer(self, message: bytes) -> bytes:
        method, *arguments = pickle.loads(message)
        return pickle.dumps(getattr(self, method)(*arguments), pickle.HIGHEST_PROTOCOL)

    async def ask_leader(self, message: bytes) -> bytes:
        """As a coroutine, it does not queue behind a running step."""
        return pickle.dumps(getattr(self.lane, pickle.loads(message)[0])())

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
        points = _places.points_of(self.kernel, self._table.X)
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
        self._fewest_halvings = self._halvings.min(axis=1)
        return np.asarray(self._fewest_halvings)

    def appoint(self, chart: Chart, lane: int, request: DualRequest) -> None:
        self.lane = Lane(chart, lane, request)

    def features(self, members: Integers) -> Features:
        return self._table.take(self._guests.number_of[members])

    # The leaders' calls.

    def read(self, common: bytes, letter: bytes) -> bytes:
        began, before = time.thread_time(), self._core.work()
        method, *arguments = pickle.loads(letter)
        value = getattr(self, method)(pickle.loads(common), *arguments)
        computed, reused = self._core.work()
        work = computed - before[0], reused - before[1]
        answer = Answer(value, time.thread_time() - began, *work, self._guests.held)
        return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)

    def step(
        self, common: Common, order: bytes, own: Moves | np.ndarray | None
    ) -> tuple[bytes, Rows | None]:
        """`own` has this shard's moves, or its marks on the common ones."""
        self._guests.drop_needless()
        moves = own if isinstance(own, Moves) else common.moves
        if moves and isinstance(own, np.ndarray):
            moves = moves.seen_as(own)
        guests, coefficients, anchors = _NO_MEMBERS, np.empty(0), _NO_MEMBERS
        if moves:
            self._guests.admit(Copies(moves.members[moves.is_new], moves.X))
            guests = self._guests.number_of[moves.members]
            is_guest = self._guests.lines_of(guests) >= len(self._members)
            guests, coefficients = guests[is_guest], moves.coefficients[is_guest]
        if common.anchors:
            anchors = self._guests.admit(common.anchors)
        reply, offered = self._core.step(common.lane, order, guests, coefficients, anchors)
        return reply, self._unsent(common, offered)

    def _sent_to(self, common: Common) -> Booleans:
        """Which of this shard's rows lie on that leader's desk."""
        desk, sent = self._sent.get(common.lane, (None, None))
        if sent is None or desk != common.desk:
            sent = np.zeros(len(self._members), bool)
            self._sent[common.lane] = common.desk, sent
        return sent

    def _unsent(self, common: Common, numbers: Integers) -> Rows | None:
        sent = self._sent_to(common)
        if len(numbers := numbers[~sent[numbers]]) == 0:
            return None
        numbers = np.unique(numbers)
        sent[numbers] = True
        halvings = self._halvings.take(numbers, axis=0)
        return Rows(self._members[numbers], self._table.take(numbers), halvings)

    def rows(self, common: Common, members: Integers) -> Rows | None:
        return self._unsent(common, self._guests.number_of[members])

    def solve_tiles(self, common: Common, tiles: Tiles) -> tuple[list[bytes], Rows | None]:
        is_here = ~tiles.is_sent
        numbers = self._guests.number_of[tiles.members]
        X = self.kernel.layout.stack(
            [self._table.take(self._guests.lines_of(numbers[is_here])), tiles.X]
        )
        lines = np.where(is_here, is_here.cumsum(), is_here.sum() + tiles.is_sent.cumsum()) - 1
        results, moved = self._core.solve_tiles(tiles.jobs, self.kernel.of(X), lines)
        own = numbers[moved[is_here[moved]]]
        own = own[own < len(self._members)]
        return results, self._unsent(common, own[self._fewest_halvings[own] < tiles.horizon])
