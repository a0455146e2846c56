"""`Link` of src/cpp/cluster/link.hpp.

The core decides, and packs its orders as bytes. This adds the rows of features that go with them.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base._types import Booleans, Floats, Integers
from ._desk import Desk
from ._lane import Lane
from ._messages import COUNTED_BEFORE, COUNTS_NOW, Copies, Moves, Tiles
from ._places import points_of, reach_of
from ._post import Post
from ._tables import KernelTables
from ._tile_plan import workers_for


class Link:
    def __init__(self, lane: Lane, kernel: KernelTables, post: Post) -> None:
        self.code = kernel.program.code
        self.begin, self.note = lane.begin, lane.note
        self._lane, self._chart, self._kernel, self._post = lane, lane.chart, kernel, post
        self._shards = len(lane.chart.addresses)
        self._desk = Desk(lane.chart, kernel.layout, post, lane.number)
        self._taking_part: list[int] = []  # the shards with rows in the present problem
        self._negligible = 0.0
        self._horizon = 1  # rows with fewer halvings have had to be sent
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
        desk, self._negligible = self._desk, negligible
        self._lane.move(members, after)
        self._taking_part = [shard for shard, order in enumerate(orders) if order]
        for_all: Moves | None = None
        for_each: Sequence[Moves | np.ndarray | None] = [None] * self._shards
        reached = np.ones(self._shards)
        if len(members) and self._chart.places is None:
            for_all = self._moves(members, after, before == 0)
        elif len(members):
            for_all, for_each, reached = self._within_reach(members, before, after)
        around = Copies(anchors, desk.features(anchors)) if len(anchors) else None
        desk.tidy()
        answers = self._post(
            {shard: ("step", orders[shard], for_each[shard]) for shard in self._taking_part},
            desk.common._replace(anchors=around, moves=for_all),
        )
        desk.add(offered for _, offered in answers.values())
        return [answers[k][0] if order else b"" for k, order in enumerate(orders)], reached

    def _moves(self, members: Integers, after: Floats, is_new: Booleans) -> Moves:
        return Moves(members, after, is_new, self._desk.features(members[is_new]))

    def _within_reach(
        self, members: Integers, before: Floats, after: Floats
    ) -> tuple[Moves | None, Sequence[Moves | np.ndarray | None], Floats]:
        """A row that no longer matters to a shard is sent there once more, with a zero."""
        assert self._chart.places is not None
        own = np.bincount(self._chart.shard_of[members], minlength=self._shards)
        old, new = reach_of(before, self._negligible), reach_of(after, self._negligible)
        self._horizon = max(self._horizon, 1 + int(new.max()))
        goes = self._chart.places.fewest_halvings[members] < np.maximum(old, new)
        halvings = np.ascontiguousarray(self._desk.halvings(members[goes]).T)
        marks = (halvings < old[goes]) * np.uint8(COUNTED_BEFORE)
        marks |= (halvings < new[goes]) * np.uint8(COUNTS_NOW)
        moves = self._moves(members[goes], after[goes], (marks == COUNTS_NOW).any(axis=0))
        told = np.array(list(map(np.count_nonzero, marks)))
        reached = (own + told) / len(members)
        # What is for all leaves the leader once for each branch of the relay's tree.
        if told.sum() > math.log2(self._shards) * len(moves.members):
            return moves, list(marks), reached
        return None, [moves.seen_as(own) if own.any() else None for own in marks], reached

    def shares_around(self, anchors: Integers, share_of_rows: float) -> Floats:
        if (places := self._chart.places) is None:
            return np.empty(0)
        points = points_of(self._kernel, self._desk.features(anchors))
        return places.shares_around(points, share_of_rows)

    def tables(self, members: Integers) -> tuple[Any, ...]:
        self.tile_values += len(members) ** 2
        return self._kernel.of(self._desk.features(members))

    def _workers_for(self, tiles: Sequence[Integers]) -> list[int]:
        members = np.concatenate(tiles)
        owners, lacks = self._chart.shard_of[members], self._desk.lacks(members)
        return workers_for(np.array(list(map(len, tiles))), owners, lacks, self._shards)

    def _must_send(self, members: Integers, workers: Integers) -> Booleans:
        """A worker has its own rows, and those whose coefficients count for its shard."""
        sent = self._chart.shard_of[members] != workers
        foreign, workers = members[sent], workers[sent]
        coefficients = self._lane.coefficients[foreign]
        if self._chart.places is None:
            counts = coefficients != 0
        else:
            halvings = self._desk.halvings(foreign)[np.arange(len(foreign)), workers]
            counts = halvings < reach_of(coefficients, self._negligible)
        takes_part = np.bincount(self._taking_part, minlength=self._shards) > 0
        sent[sent] = ~(counts & takes_part[workers])
        return np.asarray(sent)

    def solve_tiles(self, jobs: list[bytes], tiles: list[Integers]) -> list[bytes]:
        self.tile_values += sum(len(tile) ** 2 for tile in tiles)
        workers = self._workers_for(tiles)
        order = sorted(range(len(tiles)), key=workers.__getitem__)
        members = np.concatenate([tiles[k] for k in order])
        solvers = np.repeat([workers[k] for k in order], [len(tiles[k]) for k in order])
        is_sent = self._must_send(members, solvers)
        self._desk.fetch(members[is_sent])
        calls = {}
        for worker in set(workers):
            own = slice(*solvers.searchsorted([worker, worker + 1]))
            own_jobs = [job for job, solver in zip(jobs, workers, strict=True) if solver == worker]
            X = self._desk.features(members[own][is_sent[own]])
            given = Tiles(own_jobs, members[own], is_sent[own], X, self._horizon)
            calls[worker] = ("solve_tiles", given)
        answers = self._post(calls, self._desk.common)
        self._desk.add(moved for _, moved in answers.values())
        return [answers[worker][0].pop(0) for worker in workers]
