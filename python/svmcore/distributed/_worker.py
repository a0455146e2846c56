"""The actor that holds one shard on a worker. Gradients, shrinking and cache are in the core."""

import dataclasses
import math
import pickle
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from ._cluster import worker_resources
from ._messages import Changes, Features, Members, Opening, Reply, Request, part_of
from ._partitions import Partition
from ._tables import GrowingArray, GrowingRows, KernelTables

_FEWEST_OFFERS = 8


def _find(rising: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `wanted` are in `rising`, and where those are."""
    at = np.minimum(np.searchsorted(rising, wanted), len(rising) - 1)
    found = rising[at] == wanted
    return found, at[found]


class Shard:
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
        self._guest_at_place = GrowingArray(np.empty(0, np.int64))  # -1 for an own row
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

    def _build(self, members: Members) -> tuple[bool, bool, float]:
        self._position_of_member = np.searchsorted(self._own_rows, members.rows)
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
            self._admit(core, request.held, request.error_scale)
        if request.opening is not None:
            self._open(core, request.opening)
        if request.changes is not None:
            self._apply(core, request.changes)
        if request.shrink is not None:
            core.shrink(*request.shrink)
        if request.use_float64:
            core.use_float64()
        if request.restore:
            core.restore()
        if request.audit is not None:
            core.audit(*request.audit)
        return self._survey(core, request, began)

    def _admit(self, core: _core.Shard, held: Features, error_scale: float) -> None:
        own, positions = _find(self._own_rows, held.rows)
        self._has_place[positions] = True
        self._guest_at_place.append(np.where(own, -1, self._guests + np.cumsum(~own) - 1))
        if not own.all():
            self._guests += len(own) - len(positions)
            self._table.append(held.X[np.flatnonzero(~own)])
            core.admit(self._table.tables(), error_scale)

    def _open(self, core: _core.Shard, opening: Opening) -> None:
        part = opening.part
        members = core.arrange(part.members)
        rows = np.searchsorted(part.members, members)
        order = np.concatenate([rows, rows + len(rows)])[: len(part.values)]
        core.open(dataclasses.replace(part_of(part, order), members=members), opening.tol)
        self._rising_variables = opening.variables
        self._local_variables = np.argsort(order)
        self._variables = opening.variables[order]
        self._position_of_row = self._position_of_member[members]

    def _apply(self, core: _core.Shard, changes: Changes) -> None:
        own, at = _find(self._rising_variables, changes.variables)
        guests = self._guest_at_place.values[changes.places[~own]]
        core.apply(
            self._local_variables[at], changes.values[own], guests, changes.coefficients[~own]
        )

    def _survey(self, core: _core.Shard, request: Request, began: float) -> Reply:
        asked = np.empty(0, np.int64) if request.kept is None else request.kept
        own, at = _find(self._rising_variables, asked)
        count = math.ceil(request.offers_per_row * core.active_rows()) + _FEWEST_OFFERS
        lists, gradients = core.survey(count, self._local_variables[at])
        rows = len(self._position_of_row)
        offered = np.concatenate([variables for variables, _ in lists]) % rows
        positions = self._position_of_row[offered]
        positions = np.unique(positions[~self._has_place[positions]])
        before, self._work = self._work, core.work()
        return Reply(
            lists=[(self._variables[variables], found) for variables, found in lists],
            kept=(asked[own], gradients),
            offered=Features(self._own_rows[positions], self._table.take(positions)),
            sums=(self._variables[:rows], core.kernel_sums()) if request.wants_sums else None,
            active_rows=core.active_rows(),
            seconds_to_restore=core.seconds_to_restore(),
            computed=self._work[0] - before[0],
            reused=self._work[1] - before[1],
            seconds=time.perf_counter() - began,
        )
