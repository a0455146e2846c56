"""The seam of the outer loop, for rows that are spread over shards.

The loop makes several calls a round. They are put off and travel with the next survey,
whose reply also has the features for the next tiles. So a round costs one round trip.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base._progress import Observer
from .._engines.seam import Around, Backend, Candidates, Levels, SubproblemStart
from .._engines.solution import Solution
from .._engines.store import DualRequest
from .._engines.training_set import TrainingSet
from ._cluster import ClusterError, client_threads
from ._messages import (
    Changes,
    Features,
    HeldVariables,
    Opening,
    Query,
    Reply,
    Request,
    Survey,
    part_of,
)
from ._partitions import PartitionedRows
from ._shards import Shard, Shards
from ._tables import KernelTables


def _merged_lists(surveys: Sequence[Survey]) -> list[Candidates]:
    by_shard = [
        [(s.candidates[0][a:b], s.candidates[1][a:b]) for a, b in itertools.pairwise(s.edges)]
        for s in surveys
    ]
    return [
        (np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts]))
        for parts in zip(*by_shard, strict=True)
    ]


class ShardedBackend(Backend):
    # A round trip costs as much as a large tile.
    least_working_set = 512
    working_set = 1536
    whole_tile = 2048
    shares_tiles = True

    def __init__(
        self, X: PartitionedRows, data: TrainingSet, kernel: KernelTables, shards: Shards
    ) -> None:
        self.X = X
        self.member_rows = data.rows
        self.class_starts = data.class_starts
        self.kernel = kernel
        self.shards = shards
        self.suits_float32, self.fits_float32 = shards.suits_float32, shards.fits_float32
        self.has_neighbourhoods = shards.know_neighbours
        self.tol = 0.0
        # After a loss that cannot be repaired, every problem ends where it stands.
        self.loss: ClusterError | None = None
        self.gap_at_loss = np.inf

    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution:
        self.tol = request.options.tol
        if request.start is not None:
            self.X.hold(self.member_rows[request.start.support])
        threads = self.kernel.program.limit_threads(client_threads())
        return super().solve(request, observer, threads)

    def open(self, start: SubproblemStart) -> "ShardedRows":
        return ShardedRows(self, start)


class ShardedRows:
    def __init__(self, backend: ShardedBackend, start: SubproblemStart) -> None:
        self._backend = backend
        self._X = backend.X
        self._start = start
        self._values = start.values
        self._rows = backend.member_rows[start.members]  # in X
        self._active = len(self._rows)
        self._pending = Request()
        self._audit: tuple[Levels, float] | None = None  # asked for since the last change
        self._replies: list[Reply] = []
        self._moved = self._rows[:0]  # variables, since the last survey
        self._lists: list[Candidates] = []
        self._tile_sizes: list[int] = []  # since the last exchange; threads may append to a list
        self._seconds_to_restore = 0.0
        self.relative_cost = 1.0
        self._X.hold(self._rows_of(np.flatnonzero(self._values)))
        self._X.release()

    def _rows_of(self, variables: np.ndarray) -> np.ndarray:
        return np.asarray(self._rows[variables % len(self._rows)])

    def survey(
        self, count: int, watched: np.ndarray, around: Around | None
    ) -> tuple[Sequence[Candidates], np.ndarray]:
        """Each shard offers its fair share of a list, and so always its own worst violator."""
        anchors, neighbours, near_count = around or (watched[:0], 0, 0)
        self._post_changes(watched, anchors)
        self._pending.query = Query(
            offered_share=count / self._active,
            watched=self._held(watched),
            anchors=self._held(anchors).places,
            neighbour_share=neighbours / self._active,
            near_offered_share=near_count / self._active,
        )
        self._exchange()
        gradients = np.zeros(len(watched))
        if self._backend.loss is not None:
            return self._without_violators() * (1 + len(anchors)), gradients
        surveys = [reply.survey for reply in self._replies if reply.survey is not None]
        for survey in surveys:
            gradients[survey.watched[0]] = survey.watched[1]
            self._X.held.borrow(survey.offered.rows, survey.offered.X)
        self._lists = _merged_lists(surveys)
        return self._lists, gradients

    def _post_changes(self, *also_held: np.ndarray) -> None:
        self._X.held.keep(self._rows_of(np.concatenate([self._moved, *also_held])))
        if len(self._moved):
            self._pending.changes, self._moved = self._changes(self._moved), self._moved[:0]

    def _without_violators(self) -> list[Candidates]:
        """A survey that ends the loop at once, and gives it the last levels for its intercept."""
        start, last, lists = self._start, self._lists, []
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

    def tile(self, variables: np.ndarray) -> tuple[Any, Any]:
        self._tile_sizes.append(len(variables))
        kernel = self._backend.kernel
        return kernel.of(self._X.held.features(self._rows_of(variables))), kernel.program.code

    def _held(self, variables: np.ndarray) -> HeldVariables:
        places = self._X.held.place_of[self._rows_of(variables)]
        return HeldVariables(places, variables >= len(self._rows))

    def apply(self, variables: np.ndarray, values: np.ndarray) -> None:
        self._values[variables] = values
        self._moved, self._audit = variables, None

    def _changes(self, variables: np.ndarray) -> Changes:
        rows = variables % len(self._rows)
        coefficients = self._values.reshape(-1, len(self._rows))[:, rows].sum(axis=0)
        return Changes(self._held(variables), self._values[variables], coefficients)

    def shrink(self, levels: Levels, slack: float, _pinned: np.ndarray) -> int:
        """The count is from the last survey, so it lags by a round."""
        self._pending.shrink = (levels, slack)
        # At least one row counts as gone, so that the loop cannot end without restoring.
        active = sum(reply.active_rows for reply in self._replies)
        self._active = max(1, min(self._active, active, len(self._rows) - 1))
        return self._active

    def restore(self) -> None:
        self._active = len(self._rows)
        self._pending.restore = True

    def seconds_to_restore(self) -> float:
        """As of the call before this one."""
        self._pending.wants_seconds_to_restore = True
        return self._seconds_to_restore

    def audit(self, levels: Levels, tolerance: float) -> np.ndarray:
        self._post_changes()
        self._audit = self._pending.audit = (levels, tolerance)
        self._exchange()
        if self._backend.loss is not None:
            return np.array([levels, levels])
        ends = np.array([reply.proved for reply in self._replies])
        return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])

    def use_float64(self) -> None:
        self._start = dataclasses.replace(self._start, precision="float64")
        self._active = len(self._rows)
        self._pending.use_float64 = True

    def kernel_sums(self) -> np.ndarray:
        self._pending.wants_sums = True
        self._exchange()
        sums = np.zeros(len(self._rows))
        for rows, found in filter(None, (reply.sums for reply in self._replies)):
            sums[rows] = found
        return sums

    def _exchange(self) -> None:
        backend = self._backend
        request, self._pending = self._pending, Request()
        backend.computed += sum(size**2 for size in self._tile_sizes)
        self._tile_sizes.clear()
        if backend.loss is not None:
            return
        try:
            replies = self._replies = self._replies_of_all(request)
        except ClusterError as error:
            backend.loss = error
            return
        for reply in replies:
            backend.computed += reply.computed
            backend.reused += reply.reused
        if request.wants_seconds_to_restore:
            self._seconds_to_restore = max(reply.seconds_to_restore or 0.0 for reply in replies)
        self.relative_cost = float(np.mean([reply.relative_cost for reply in replies]))
        backend.shards.traffic.seconds_working += max(reply.seconds for reply in replies)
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
                rows = held.rows.values[shard.places :]
                missing = Features(rows, held.features(rows))
                by_places[shard.places] = dataclasses.replace(request, held=missing)
            requests[shard], shard.places = by_places[shard.places], len(held)
            if opening is not None:
                requests[shard] = dataclasses.replace(
                    requests[shard],
                    opening=opening,
                    changes=self._changes(np.flatnonzero(self._values)),
                    shrink=None,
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
