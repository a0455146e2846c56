"""The actor that holds one shard on a worker. Gradients, shrinking and cache are in the core."""

import dataclasses
import math
import pickle
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._engines.seam import Levels
from ._cluster import worker_resources
from ._messages import (
    Changes,
    Features,
    HeldVariables,
    Members,
    Opening,
    Query,
    Reply,
    Request,
    Survey,
    part_of,
)
from ._partitions import Partition
from ._tables import GrowingArray, GrowingRows, KernelTables

_FEWEST_OFFERS = 8


class ShardActor:
    def __init__(
        self,
        partitions: Sequence[Partition],
        first_rows: Sequence[int],
        kernel: KernelTables,
        n_jobs: int | None,
        cache_size: float | None,
    ) -> None:
        blocks = [kernel.layout.convert(partition.X) for partition in partitions]
        self._table = GrowingRows(kernel, blocks[0])
        for block in blocks[1:]:
            self._table.append(block)
        # The table has these rows of X, and then the guests.
        self._own_rows = np.concatenate(
            [first + np.arange(X.shape[0]) for first, X in zip(first_rows, blocks, strict=True)]
        )
        self._has_place = np.zeros(len(self._own_rows), bool)
        self._member_at_place = GrowingArray(np.empty(0, np.int64))  # guests follow the members
        self._guests = 0
        self._code = kernel.program.code
        threads, self._cache = worker_resources(n_jobs, cache_size, len(self._own_rows))
        self._threads = kernel.program.limit_threads(threads)
        self._core: _core.Shard | None = None
        self._work = (0, 0)

    def answer(self, message: bytes) -> bytes:
        """Messages travel as bytes: Dask would spend longer looking through their parts."""
        request = pickle.loads(message)
        reply: Any
        if isinstance(request, Members):
            reply = self._build(request)
        elif self._core is None:
            raise ConnectionResetError("The worker was restarted, and has lost its gradients.")
        else:
            reply = self._take_steps(self._core, request)
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)

    async def abandon(self) -> None:
        """Break off a running step. As a coroutine, it does not queue behind that step."""
        if self._core is not None:
            self._core.abandon()
        vars(self).clear()  # the traceback of a failed step may keep this object for long

    def _build(self, members: Members) -> tuple[bool, bool, bool]:
        self._position_of_member = np.searchsorted(self._own_rows, members.rows)
        self._member_at_position = np.full(len(self._own_rows), -1)
        self._member_at_position[self._position_of_member] = np.arange(len(members.rows))
        self._core = _core.Shard(
            self._table.tables(),
            self._code,
            self._position_of_member,
            members.class_starts,
            self._cache,
            self._threads,
        )
        return self._core.scales()

    def _take_steps(self, core: _core.Shard, request: Request) -> Reply:
        began = time.perf_counter()
        if request.held is not None:
            self._admit(core, request.held)
        if request.opening is not None:
            self._open(core, request.opening)
        if request.changes is not None:
            self._apply(core, request.changes, request.shrink)
        if request.use_float64:
            core.use_float64()
        if request.restore:
            core.restore()
        proved = None if request.audit is None else core.audit(*request.audit)
        before, self._work = self._work, core.work()
        rows = len(self._position_of_row)
        return Reply(
            survey=None if request.query is None else self._survey(core, request.query),
            sums=(self._variables[:rows], core.kernel_sums()) if request.wants_sums else None,
            proved=proved,
            active_rows=core.active_rows(),
            relative_cost=core.relative_cost(),
            seconds_to_restore=core.seconds_to_restore()
            if request.wants_seconds_to_restore
            else None,
            computed=self._work[0] - before[0],
            reused=self._work[1] - before[1],
            seconds=time.perf_counter() - began,
        )

    def _admit(self, core: _core.Shard, held: Features) -> None:
        positions = np.minimum(np.searchsorted(self._own_rows, held.rows), len(self._own_rows) - 1)
        own = self._own_rows[positions] == held.rows
        self._has_place[positions[own]] = True
        guests = len(self._position_of_member) + self._guests + np.cumsum(~own) - 1
        self._member_at_place.append(np.where(own, self._member_at_position[positions], guests))
        if not own.all():
            self._guests += int(np.count_nonzero(~own))
            self._table.append(held.X[np.flatnonzero(~own)])
            core.admit(self._table.tables())

    def _open(self, core: _core.Shard, opening: Opening) -> None:
        part = opening.part
        members = core.arrange(part.members)
        rows = np.searchsorted(part.members, members)
        order = np.concatenate([rows, rows + len(rows)])[: len(part.values)]
        core.open(dataclasses.replace(part_of(part, order), members=members), opening.tol)
        self._variables = opening.variables[order]
        self._position_of_row = self._position_of_member[members]
        self._row_of_member = np.full(len(self._position_of_member), -1)
        self._row_of_member[members] = np.arange(len(members))

    def _find(self, held: HeldVariables) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which of these are this shard's, its numbers for those, and the guests of the others."""
        members = self._member_at_place.values[held.places]
        own = members < len(self._position_of_member)
        variables = self._row_of_member[members[own]]
        variables += held.copies[own] * np.int64(len(self._position_of_row))
        return own, variables, members[~own] - len(self._position_of_member)

    def _apply(
        self, core: _core.Shard, changes: Changes, shrink: tuple[Levels, float] | None
    ) -> None:
        own, variables, guests = self._find(changes.variables)
        if shrink is not None:
            core.shrink(*shrink, variables)
        core.apply(variables, changes.values[own], guests, changes.coefficients[~own])

    def _survey(self, core: _core.Shard, query: Query) -> Survey:
        def rows_for(share: float) -> int:
            return math.ceil(share * core.active_rows()) + _FEWEST_OFFERS

        own, watched, _ = self._find(query.watched)
        variables, gradients, edges, watched_gradients = core.survey(
            rows_for(query.offered_share),
            watched,
            self._member_at_place.values[query.anchors],
            rows_for(query.neighbour_share),
            rows_for(query.near_offered_share),
        )
        positions = self._position_of_row[variables % len(self._position_of_row)]
        positions = np.unique(positions[~self._has_place[positions]])
        return Survey(
            candidates=(self._variables[variables], gradients),
            edges=edges,
            watched=(np.flatnonzero(own), watched_gradients),
            offered=Features(self._own_rows[positions], self._table.take(positions)),
        )
