"""One kernel on one training set, on a device."""

import dataclasses
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Self

from ... import _core
from ..._base._pools import submit
from ..._base._progress import Observer
from ..._device.device import Device
from ..._device.space import Points, Space
from ..._spec.options import Options
from ...kernels._program import Program
from ..solution import Solution
from ..store import DualRequest, Place, Store, solution_of
from ..training_set import TrainingSet
from .rounds import Rounds
from .rows import DeviceRows, SubproblemStart, bytes_for

_MOST_LANES = 128  # problems in one launch: about the multiprocessors of a large card


def _off_this_thread(
    solve: Callable[[Observer], _core.DualSolution], observer: Observer | None
) -> _core.DualSolution:
    """Only the observer runs here. Ctrl-C could strike while this thread held a lock or a turn
    that other problems are waiting for.
    """
    shown: SimpleQueue[_core.SolverProgress | None] = SimpleQueue()
    answers: SimpleQueue[object] = SimpleQueue()
    ended = threading.Event()

    def relay(latest: _core.SolverProgress) -> object:
        if ended.is_set():
            raise CancelledError
        shown.put(latest)
        return answers.get()

    with ThreadPoolExecutor(1, "svmcore") as pool:
        try:
            running = submit(pool, lambda: solve(relay))
            running.add_done_callback(lambda _: shown.put(None))
            while (latest := shown.get()) is not None:
                answers.put(observer is not None and observer(latest))
            return running.result()
        finally:
            ended.set()
            answers.put(True)


class DeviceStore(Store):
    def __init__(
        self, place: "OnDevice", program: Program, X: Any, data: TrainingSet, threads: int
    ) -> None:
        self._place, tables = place, program.tables(X, X)
        with place.device.current(), place.rounds.turns:
            self._space = Space(place.device, program, tables, data.rows)
            self._space.require(len(data), 8 + 4)
            self._core = _core.DeviceKernel(
                tables, program.code, data.rows, data.class_starts, data.copies, threads
            )
            self._points = {"float64": self._space.upload(tables, data.rows)}
        self._narrowing = threading.Lock()

    def _points_in(self, precision: str) -> Points:
        with self._narrowing:
            if precision not in self._points:
                self._points[precision] = self._space.narrowed(self._points["float64"])
            return self._points[precision]

    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution:
        device, rounds, computed = self._place.device, self._place.rounds, []

        def with_rows(
            fields: dict[str, Any],
            negligible: tuple[float, float],
            solve: Callable[[DeviceRows], None],
        ) -> None:
            start = SubproblemStart(**fields)
            with device.current(), rounds.joined(bytes_for(device, start)):
                rows = DeviceRows(device, rounds, self._points_in, start, negligible)
                solve(rows)
                computed.append(int(rows.state["computed"]))
                del rows  # its memory is free before the next problem asks for its own

        lanes = min(self._place.lanes, request.scheme.functions)

        def solve_all(observer: Observer | None) -> _core.DualSolution:
            return self._core.solve(with_rows, request, observer, threads, lanes, device.tile_size)

        found = solve_all(observer) if lanes == 1 else _off_this_thread(solve_all, observer)
        return solution_of(found, sum(computed), 0)


@dataclass(frozen=True)
class OnDevice(Place):
    device: Device
    rounds: Rounds
    lanes: int

    @classmethod
    def of(cls, device: Device, threads: int) -> Self:
        return cls(device, Rounds(device, threads), _MOST_LANES)

    def fits_abreast(self, functions: int) -> int:
        return max(self.lanes // functions, 1)

    def shared_by(self, fits: int) -> Self:
        return dataclasses.replace(self, lanes=max(self.lanes // fits, 1))

    def store(
        self,
        program: Program,
        X: Any,
        data: TrainingSet,
        options: Options,  # noqa: ARG002
        threads: int,
    ) -> DeviceStore:
        return DeviceStore(self, program, X, data, threads)
