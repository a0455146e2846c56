"""Runs a round of many problems with one launch of each kernel.

Each problem has a thread, which runs the core's outer loop. The threads meet here, and the last to
come launches for all. A problem's result does not depend on its company.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ..._device.device import Device
from ..._device.layout import layout
from ..._device.sources import solver_source
from ..._device.space import Points

_SHARE_OF_MEMORY = 0.75  # of what is free; the rest is left for fragmentation and for tables
_WARP = 32


@dataclass(eq=False)
class Request:
    points: Points
    order: tuple[int, float, int, int, float, bool]  # an Order of source/layout.cuh
    active: int  # rows
    outcome: np.void | None = None
    failure: BaseException | None = None


def launch(device: Device, requests: Sequence[Request], *, only_survey: bool = False) -> None:
    """The requests have one source. One copy goes up, and one comes down."""
    sizes, points, count = layout(), requests[0].points, len(requests)
    solver, formula = solver_source(points.precision), points.source
    order_type = sizes.structs["Order"]
    orders = device.put(np.array([request.order for request in requests], order_type), order_type)
    outcomes = device.empty(count, sizes.structs["Outcome"])

    active = max(request.active for request in requests)
    tiles = min(-(-active // device.tile_size), sizes.MOST_TILES)
    sides = -(-min(active, device.tile_size) // sizes.SIDE)
    alone, by_tile, by_row = (1, count), (tiles, count), device.grid(active, sizes.SIDE, count)
    kernels = [
        (solver, "choose_anchors", alone),
        (solver, "mark_rows", by_row),
        (solver, "shrink", alone),
        (solver, "choose_tiles", by_tile),
        (formula, "fill_tiles", device.grid(tiles * sides * (sides + 1), 2, count)),
        (solver, "solve_tiles", by_tile),
        (formula, "cross_moves", device.grid(tiles * (tiles - 1) * sides, 2, count)),
        (solver, "combine_moves", alone),
        (formula, "update_sums", by_row),
    ]
    for source, name, grid in () if only_survey else kernels:
        device.launch(source, name, grid, orders)
    runs = min(-(-active // _WARP), sizes.MOST_RUNS)
    device.launch(solver, "survey_runs", device.grid(runs, sizes.THREADS // _WARP, count), orders)
    device.launch(solver, "report", alone, orders, outcomes)
    for request, outcome in zip(requests, device.get(outcomes), strict=True):
        request.outcome = outcome

    if not only_survey:
        found = [request.outcome for request in requests if request.outcome is not None]
        device.traffic["batches"] += 1
        device.traffic["rounds"] += count
        device.traffic["tiles"] += sum(int(outcome["tiles"]) for outcome in found)
        device.traffic["steps in a row"] += max(int(o["longest_steps"]) for o in found)


class Rounds:
    def __init__(self, device: Device, threads: int) -> None:
        self._device = device
        # There are more problems than n_jobs allows to work on the host, so they take turns.
        self.turns = threading.Semaphore(threads)
        self._changed = threading.Condition()
        self._waiting: list[Request] = []
        self._problems = 0
        self._spare_bytes = 0

    @contextmanager
    def joined(self, needed: int) -> Iterator[None]:
        """A problem waits here until the others have left it `needed` bytes."""
        with self._changed:
            self._changed.wait_for(lambda: not self._problems or needed <= self._spare_bytes)
            if self._problems:
                self._spare_bytes -= needed
            else:
                self._spare_bytes = int(_SHARE_OF_MEMORY * self._device.require(needed, "The fit"))
            self._problems += 1
        try:
            with self.turns:
                yield
        finally:
            with self._changed:
                self._problems -= 1
                self._spare_bytes += needed
                self._changed.notify_all()

    def run(self, request: Request) -> None:
        """For a problem that has joined. It returns when all of them have had a round."""
        self.turns.release()
        try:
            self._meet(request)
        finally:
            self.turns.acquire()
        if request.failure is not None:
            raise request.failure

    def _meet(self, request: Request) -> None:
        with self._changed:
            self._waiting.append(request)
            try:
                self._changed.wait_for(
                    lambda: request not in self._waiting or len(self._waiting) == self._problems
                )
                if request in self._waiting:
                    self._launch_all()
            finally:  # after Ctrl-C, nobody may launch on a problem whose memory is gone
                self._waiting = [other for other in self._waiting if other is not request]

    def _launch_all(self) -> None:
        batch, self._waiting = self._waiting, []
        try:
            for source in dict.fromkeys(request.points.source for request in batch):
                launch(self._device, [r for r in batch if r.points.source == source])
        except BaseException as error:
            for request in batch:
                request.failure = error
        self._changed.notify_all()
