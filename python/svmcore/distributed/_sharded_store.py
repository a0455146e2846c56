"""The client's part in a fit on shards: it starts the leaders, watches, and mends losses.

It takes no part in a round. Now and then it saves the coefficients, with the features of their
rows. After a loss the fit goes on from the leaders that are left, or from what was saved.
"""

import dataclasses
import math
import time
from typing import Any

import distributed
import numpy as np

from .._base._progress import Observer
from .._base._types import Integers
from .._core import SolverProgress
from .._engines.solution import UNEXAMINED, Coefficients, Reports, Solution
from .._engines.store import DualRequest, Store
from .._engines.training_set import TrainingSet
from ._cluster import POLL_SECONDS, ClusterError, finished
from ._lane import Function
from ._leader import lead
from ._partitions import PartitionedRows
from ._shards import LostError, Shard, Shards
from ._subproblems import merged, runs_of_functions

# Saves lie apart by the longest of these: some seconds, a share of the time that has passed, and
# a multiple of what the last one took.
_SECONDS_TO_SAVE, _SHARE_AT_RISK, _SAVING_COSTS = 0.5, 0.125, 30


class ShardedStore(Store):
    def __init__(self, X: PartitionedRows, data: TrainingSet, shards: Shards) -> None:
        self._X, self._data, self._shards = X, data, shards
        self._latest: dict[int, Function] = {}
        self._saved: dict[int, Function] = {}
        # After a loss that cannot be repaired, every problem ends where it was saved.
        self.loss: ClusterError | None = None
        self.gap_at_loss = math.inf

    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution:  # noqa: ARG002
        deadline = time.time() + request.options.max_time
        self._latest, self._saved = self._functions_of(request.start), {}
        while self.loss is None:
            try:
                try:
                    return self._attempt(request, deadline, observer)
                except LostError as cause:
                    self._shards.discard(cause)
                    self._shards.build()
            except ClusterError as error:
                self.loss = error
                self.gap_at_loss = max((f.gap for f in self._saved.values()), default=math.inf)
            request = dataclasses.replace(request, start=self._coefficients_of(self._latest))
        return self._unfinished()

    def _lanes(self) -> list[range]:
        """Functions run side by side as far as they need room for about twice the rows."""
        sizes = self._data.scheme.total_by_function(np.diff(self._data.class_starts))
        affordable = 1 + int(2 * len(self._data) / max(sizes.max(), 1))
        return runs_of_functions(sizes, min(len(self._shards.all), affordable))

    def _attempt(
        self, request: DualRequest, deadline: float, observer: Observer | None
    ) -> Solution:
        shards, runs = self._shards, self._lanes()
        leaders = shards.all[: len(runs)]
        calls = {
            shard: ("appoint", shards.chart, lane, dataclasses.replace(request, functions=(*run,)))
            for lane, (shard, run) in enumerate(zip(leaders, runs, strict=True))
        }
        shards.ask(calls)
        futures = [
            shards.client.submit(lead, shards.chart.fit, deadline, workers=s.worker, pure=False)
            for s in leaders
        ]
        try:
            parts = self._watch(futures, leaders, observer)
            solution = merged(runs, [solution for solution, _ in parts])
            self._hold(solution.coefficients.support)
        except LostError:
            self._update(leaders)
            raise
        finally:
            for future in futures:
                future.release()
        for _, traffic in parts:
            shards.traffic._add(traffic)
        return solution

    def _watch(
        self, futures: list[Any], leaders: list[Shard], observer: Observer | None
    ) -> list[Any]:
        began, pause = time.perf_counter(), _SECONDS_TO_SAVE
        parts: dict[Any, Any] = {}
        last_save = began
        while len(parts) < len(futures):
            for future in finished([f for f in futures if f not in parts], POLL_SECONDS):
                try:
                    parts[future] = future.result().content
                except (OSError, distributed.CancelledError, distributed.KilledWorker) as error:
                    raise LostError(repr(error)) from error
            if any(shard.is_lost for shard in self._shards.all):
                raise LostError
            if observer is not None:
                observer(self._progress(leaders, time.perf_counter() - began))
            if len(parts) < len(futures) and (now := time.perf_counter()) >= last_save + pause:
                self._save(leaders)
                last_save = time.perf_counter()
                took, passed = last_save - now, last_save - began
                pause = max(_SECONDS_TO_SAVE, _SHARE_AT_RISK * passed, _SAVING_COSTS * took)
        return [parts[future] for future in futures]

    def _progress(self, leaders: list[Shard], seconds: float) -> SolverProgress:
        answers = self._shards.ask(dict.fromkeys(leaders, ("progress",)), "ask_leader")
        lanes = [SolverProgress(**fields) for fields in answers]
        done, fraction = divmod(sum(lane.problems_done + lane.fraction for lane in lanes), 1)
        return SolverProgress(
            problems=self._data.scheme.functions,
            problems_done=int(done),
            fraction=fraction,
            gap=max(lane.gap for lane in lanes),
            support_vectors=max(lane.support_vectors for lane in lanes),
            iterations=sum(lane.iterations for lane in lanes),
            seconds=seconds,
        )

    def _update(self, leaders: list[Shard]) -> None:
        for own in self._shards.ask_those_left(
            dict.fromkeys(leaders, ("functions",)), "ask_leader"
        ):
            self._latest = self._latest | own

    def _save(self, leaders: list[Shard]) -> None:
        self._update(leaders)
        self._hold(self._support_of(self._latest))
        self._saved = self._latest

    def _hold(self, members: Integers) -> None:
        """Bring their rows to the client, from the shards: the partitions may be gone."""
        if not isinstance(self._data.X, PartitionedRows):
            return
        members = members[self._X.held.lacks(self._data.rows[members])]
        owners = self._shards.chart.shard_of[members]
        own = {self._shards.all[k]: members[owners == k] for k in np.unique(owners)}
        blocks = self._shards.ask({shard: ("features", part) for shard, part in own.items()})
        for part, block in zip(own.values(), blocks, strict=True):
            self._X.held.add(self._data.rows[part], block)

    @staticmethod
    def _support_of(functions: dict[int, Function]) -> Integers:
        supports = [function.support for function in functions.values()]
        return np.unique(np.concatenate([np.empty(0, np.int64), *supports]))

    def _function_in_slot(self, members: Integers) -> Integers:
        return self._data.scheme.function_in_slot[:, self._data.codes[members]]

    def _functions_of(self, start: Coefficients | None) -> dict[int, Function]:
        if start is None or not start.values.any():
            return {}
        slots, at = np.nonzero(start.values)
        numbers = self._function_in_slot(start.support)[slots, at]
        order = np.argsort(numbers, kind="stable")
        found, firsts = np.unique(numbers[order], return_index=True)
        return {
            int(number): Function(start.support[at[own]], start.values[slots[own], at[own]])
            for number, own in zip(found, np.split(order, firsts[1:]), strict=True)
        }

    def _coefficients_of(self, functions: dict[int, Function]) -> Coefficients:
        support = self._support_of(functions)
        values = np.zeros((self._data.scheme.slots, len(support)))
        for number, function in functions.items():
            slots = (self._function_in_slot(function.support) == number).argmax(axis=0)
            values[slots, np.searchsorted(support, function.support)] = function.coefficients
        return Coefficients(support, values)

    def _unfinished(self) -> Solution:
        scheme = self._data.scheme
        no_sums = np.zeros((scheme.slots, len(self._data)))
        intercepts = np.zeros(scheme.functions)
        intercepts[list(self._saved)] = [function.intercept for function in self._saved.values()]
        return Solution(
            coefficients=dataclasses.replace(
                self._coefficients_of(self._saved), kernel_sums=no_sums
            ),
            intercepts=intercepts,
            boxes=np.full(scheme.functions, np.inf),
            reports=Reports.of([UNEXAMINED] * scheme.functions),
        )
