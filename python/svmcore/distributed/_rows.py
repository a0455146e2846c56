"""The seam of the outer loop, for rows that are spread over shards.

The loop makes several calls a round. All but `survey` are put off and travel with the next survey,
whose reply also has the features for the next tile. So a round costs one round trip.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._seam import Backend, Candidates, Levels, PairStart
from .._training_set import TrainingSet
from ._cluster import ClusterError
from ._messages import Changes, Features, Opening, Reply, Request, part_of
from ._partitions import PartitionedRows
from ._shards import Shard, Shards
from ._tables import KernelTables

# Each shard offers this multiple of its fair share of a working set. Any share leads to the same
# optimum, because the worst violator of every shard is always among its offers.
_SURPLUS = 1.0


class ShardedBackend(Backend):
    working_set = 1024
    whole_tile = 1024

    def __init__(
        self, X: PartitionedRows, data: TrainingSet, kernel: KernelTables, shards: Shards
    ) -> None:
        self.X = X
        self.member_rows = data.rows
        self.class_starts = data.class_starts
        self.kernel = kernel
        self.shards = shards
        self.suits_float32, self.fits_float32 = shards.suits_float32, shards.fits_float32
        self.tol = 0.0
        # After a loss that cannot be repaired, every problem ends where it stands.
        self.loss: ClusterError | None = None
        self.gap_at_loss = np.inf

    def solve(self, settings: Any, *arguments: Any) -> dict[str, Any]:
        self.tol = settings.tol
        start = arguments[2]
        if start is not None:
            self.X.hold(self.member_rows[start.support])
        return super().solve(settings, *arguments)

    def open(self, start: PairStart) -> "ShardedRows":
        return ShardedRows(self, start)


class ShardedRows:
    def __init__(self, backend: ShardedBackend, start: PairStart) -> None:
        self._backend = backend
        self._X = backend.X
        self._start = start
        self._values = start.values
        self._rows = backend.member_rows[start.members]  # in X
        self._active = len(self._rows)
        self._pending = Request()
        self._audit: tuple[Levels, float] | None = None  # asked for since the last change
        self._replies: list[Reply] = []
        self._current = False
        self._count = 0  # the longest survey of the last round
        self._asked = 0
        self._tile = Features(self._rows[:0], None)
        self._tile_variables = self._rows[:0]
        self._tile_memory = np.empty(0)
        self._gradients = np.full(len(self._values), np.nan)  # of the variables that were kept
        self._kept = self._rows[:0]
        self._X.hold(self._rows_of(np.flatnonzero(self._values)))
        self._X.release()

    def _rows_of(self, variables: np.ndarray) -> np.ndarray:
        return self._rows[variables % len(self._rows)]

    def survey(self, count: int, kept: np.ndarray) -> tuple[Sequence[Candidates], np.ndarray]:
        if count > 1:
            self._count = count
        if not self._current or count > 2 * self._asked or np.isnan(self._gradients[kept]).any():
            # The loop will next ask for a working set, and to keep free variables of the last.
            last = self._tile_variables
            values = self._values[last]
            free = (self._start.lower[last] < values) & (values < self._start.upper[last])
            self._exchange(max(count, self._count), np.union1d(kept, last[free]))
        if self._backend.loss is not None:
            return self._without_violators(), np.zeros(len(kept))
        return self._lists(), self._gradients[kept]

    def _lists(self) -> list[Candidates]:
        by_list = zip(*(reply.lists for reply in self._replies), strict=True)
        return [
            (np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts]))
            for parts in by_list
        ]

    def _without_violators(self) -> list[Candidates]:
        """A survey that ends the loop at once, and gives it the last levels for its intercept."""
        start, last, lists = self._start, self._lists(), []
        groups = np.zeros(len(self._values), int) if start.group is None else start.group
        for group in range(groups.max() + 1):
            level = 0.0
            if last and len(last[2 * group][1]) and len(last[2 * group + 1][1]):
                lowest, highest = last[2 * group][1].min(), last[2 * group + 1][1].max()
                level, self._backend.gap_at_loss = (lowest + highest) / 2, float(highest - lowest)
            for movable in (self._values < start.upper, self._values > start.lower):
                variable = np.flatnonzero(movable & (groups == group))[:1]
                lists.append((variable, np.full(len(variable), level)))
        return lists

    def tile(self, variables: np.ndarray) -> np.ndarray:
        rows = self._rows_of(variables)
        self._tile, self._tile_variables = Features(rows, self._features(rows)), variables
        size, kernel = len(rows), self._backend.kernel
        if self._tile_memory.dtype != self._start.precision or len(self._tile_memory) < size**2:
            self._tile_memory = np.empty(size**2, self._start.precision)
        tile = self._tile_memory[: size**2].reshape(size, size)
        _core.fill_tile(kernel.of(self._tile.X), kernel.program.code, tile)
        self._backend.computed += size**2
        return tile

    def _features(self, rows: np.ndarray) -> Any:
        """Each row is held, or came with the last survey."""
        held = self._X.held
        places = held.place_of[rows]
        places = places[places >= 0]
        parts = [Features(held.rows.values[places], held.at(places))]
        parts += [reply.offered for reply in self._replies]
        at_hand = np.concatenate([part.rows for part in parts])
        order = np.argsort(at_hand)
        found = order[np.searchsorted(at_hand, rows, sorter=order)]
        if (at_hand[found] != rows).any():
            raise RuntimeError("A tile has a variable that no survey offered.")
        return self._X.layout.stack([part.X for part in parts])[found]

    def apply(self, variables: np.ndarray, values: np.ndarray) -> None:
        self._values[variables] = values
        held, moved = self._X.held, self._rows_of(variables)
        new, at, _ = np.intersect1d(
            self._tile.rows, moved[held.place_of[moved] < 0], return_indices=True
        )
        if len(new):
            held.add(new, self._tile.X[at])
        if self._pending.changes is not None:
            variables = np.union1d(self._pending.changes.variables, variables)
        self._audit = None
        self._put_off(changes=self._changes(variables))

    def _changes(self, variables: np.ndarray) -> Changes:
        rows = variables % len(self._rows)
        coefficients = self._values.reshape(-1, len(self._rows))[:, rows].sum(axis=0)
        places = self._X.held.place_of[self._rows[rows]]
        return Changes(variables, self._values[variables], places, coefficients)

    def _put_off(self, **steps: Any) -> None:
        vars(self._pending).update(steps)
        self._current = False

    def shrink(self, levels: Levels, slack: float) -> int:
        """The shards shrink after the next change, so the last survey stays good."""
        self._pending.shrink = (levels, slack)
        # At least one row counts as gone, so that the loop cannot end without restoring.
        active = sum(reply.active_rows for reply in self._replies)
        self._active = max(1, min(self._active, active, len(self._rows) - 1))
        return self._active

    def restore(self) -> None:
        self._active = len(self._rows)
        self._put_off(restore=True, shrink=None)

    def seconds_to_restore(self) -> float:
        return max((reply.seconds_to_restore for reply in self._replies), default=0.0)

    def audit(self, levels: Levels, tolerance: float) -> None:
        self._audit = (levels, tolerance)
        self._put_off(audit=self._audit)

    def use_float64(self) -> None:
        self._start = dataclasses.replace(self._start, precision="float64")
        self._active = len(self._rows)
        self._put_off(use_float64=True, shrink=None)

    def kernel_sums(self) -> np.ndarray:
        self._put_off(wants_sums=True)
        self._exchange(1, self._kept[:0])
        sums = np.zeros(len(self._rows))
        for rows, found in filter(None, (reply.sums for reply in self._replies)):
            sums[rows] = found
        return sums

    def _exchange(self, count: int, kept: np.ndarray) -> None:
        backend = self._backend
        request, self._pending = self._pending, Request()
        request.offers_per_row, request.kept = _SURPLUS * count / self._active, kept
        request.error_scale = backend.shards.error_scale
        self._current, self._asked = True, count
        if backend.loss is not None:
            return
        try:
            self._replies = self._replies_of_all(request)
        except ClusterError as error:
            backend.loss = error
            return
        self._gradients[self._kept], self._kept = np.nan, kept
        for reply in self._replies:
            self._gradients[reply.kept[0]] = reply.kept[1]
            backend.computed += reply.computed
            backend.reused += reply.reused
        backend.shards.traffic.seconds_working += max(reply.seconds for reply in self._replies)
        backend.shards.traffic.shared_rows = len(self._X.held)

    def _replies_of_all(self, request: Request) -> list[Reply]:
        """A shard that takes the place of a lost one opens the problem at the current values."""
        shards = self._backend.shards
        replies: dict[Shard, Reply] = {}
        while requests := self._addressed(request, [s for s in shards.all if s not in replies]):
            replies |= shards.exchange(requests)
            if lost := [shard for shard in requests if shard not in replies]:
                shards.discard(lost)
                shards.build()
                self._X.release()
        return list(replies.values())

    def _addressed(self, request: Request, shards: list[Shard]) -> dict[Shard, Request]:
        """The request for each shard that has rows in this problem. Usually all get the same."""
        held = self._X.held
        by_places = {len(held): request}
        requests = {}
        for shard in shards:
            opening = None if shard.problem is self._rows else self._opening(shard)
            shard.problem = self._rows
            if opening is not None:
                shard.takes_part = len(opening.variables) > 0
            if not shard.takes_part:
                continue
            if shard.places not in by_places:
                places = np.arange(shard.places, len(held))
                news = Features(held.rows.values[places], held.at(places))
                by_places[shard.places] = dataclasses.replace(request, held=news)
            requests[shard], shard.places = by_places[shard.places], len(held)
            if opening is not None:
                requests[shard] = dataclasses.replace(
                    requests[shard],
                    opening=opening,
                    changes=self._changes(np.flatnonzero(self._values)),
                    use_float64=False,
                    audit=self._audit,
                )
        return requests

    def _opening(self, shard: Shard) -> Opening:
        _, rows, members = np.intersect1d(
            self._start.members, shard.members, assume_unique=True, return_indices=True
        )
        copies = len(self._values) // len(self._rows)
        variables = np.concatenate([rows + copy * len(self._rows) for copy in range(copies)])
        part = dataclasses.replace(part_of(self._start, variables), members=members)
        return Opening(part, variables, self._backend.tol)
