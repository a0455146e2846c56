"""One problem on a device. src/cpp/bindings/device_rows.cpp calls these methods.

The device keeps the variables, the sums K c and the list of active rows. A round moves only an
Order and an Outcome. The other methods move arrays, and are called a few times in a fit.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._base._types import Floats, Integers
from ..._device.device import Buffer, Device
from ..._device.layout import layout
from ..._device.space import Points
from .rounds import Request, Rounds, launch


@dataclass(frozen=True, kw_only=True)
class SubproblemStart:
    """One subproblem and a feasible point. Variable v sits on row v % len(members)."""

    members: np.ndarray  # by row, rising
    linear: np.ndarray  # by variable, like the next five
    lower: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray | None
    group: np.ndarray | None  # 0 or 1
    values: np.ndarray
    known: tuple[np.ndarray, np.ndarray] | None  # earlier coefficients c by row, and roughly K c
    precision: str


def _tiles(device: Device, rows: int) -> tuple[int, int]:
    """The most in a round, and their size."""
    side = layout().SIDE
    # The worst pair may lie on one row, and so take one place more than the rows do.
    size = min(device.tile_size, (rows // side + 1) * side)
    return min(-(-rows // size), layout().MOST_TILES), size


def bytes_for(device: Device, start: SubproblemStart) -> int:
    """The most that DeviceRows holds."""
    sizes, rows = layout(), len(start.members)
    tiles, size = _tiles(device, rows)
    by_tile = sizes.structs["Tile"].itemsize + size * (8 * size + 12)
    by_row = 48 + 8 * sizes.MOST_DEPARTURES
    return (
        tiles * by_tile + rows * by_row + len(start.values) * 41 + sizes.structs["Notes"].itemsize
    )


class DeviceRows:
    state: np.void  # the last Outcome

    def __init__(
        self,
        device: Device,
        rounds: Rounds,
        points_in: Callable[[str], Points],
        start: SubproblemStart,
        negligible: tuple[float, float],  # what one update may skip, in float32 and in float64
    ) -> None:
        self._device, self._rounds, self._points_in = device, rounds, points_in
        self._members, self._rows = start.members, len(start.members)
        self._negligible_in = dict(zip(("float32", "float64"), negligible, strict=True))
        self._began, self._pairs, self._moves_since_departure = time.perf_counter(), 0, 0
        self._tiles, self._tile_size = _tiles(device, self._rows)

        sizes, rows, room = layout(), self._rows, self._tiles * self._tile_size
        earlier, sums = start.known or (np.zeros(rows), np.zeros(rows))
        self._buffers = buffers = {
            "points": device.put(start.members, np.int32),
            "linear": device.put(start.linear, np.float64),
            "lower": device.put(start.lower, np.float64),
            "upper": device.put(start.upper, np.float64),
            "values": device.put(start.values, np.float64),
            "sums": device.put(sums, np.float64),
            "active": device.empty(rows, np.int32),
            "departure_of": device.empty(rows, np.int32),
            "departures": device.empty(sizes.MOST_DEPARTURES * rows, np.float64),
            "marks": device.empty(rows + 3, np.uint32),  # they are read four at a time
            "notes": device.empty(1, sizes.structs["Notes"]),
            "tiles": device.empty(self._tiles, sizes.structs["Tile"]),
            "source_points": device.empty(room, np.int32),
            "source_amounts": device.empty(room, np.float64),
        }
        if start.ridge is not None:
            buffers["ridge"] = device.put(start.ridge, np.float64)
        if start.group is not None:
            buffers["group"] = device.put(start.group, np.uint8)
        record = sizes.record(
            "Problem",
            rows=rows,
            variables=len(start.values),
            tile_size=self._tile_size,
            most_tiles=self._tiles,
            **{name: buffer.address for name, buffer in buffers.items()},
        )
        self._problem = device.put(record, record.dtype)
        self._use(start.precision)
        self._activate_all()
        self._add_to_active(self._coefficients(start.values) - earlier, rows)

    def _use(self, precision: str) -> None:
        self._points, self._negligible = self._points_in(precision), self._negligible_in[precision]
        self._buffers.pop("matrices", None)
        matrices = self._device.empty(self._tiles * self._tile_size**2, precision)
        self._buffers["matrices"] = matrices
        self._set(self._problem, space=self._points.struct.address, matrices=matrices.address)

    def _set(self, struct: Buffer, **members: int) -> None:
        for name, value in members.items():
            self._device.write(struct.field(name), np.array([value]))

    def _activate_all(self) -> None:
        self._device.write(self._buffers["active"], np.arange(self._rows))
        self._device.write(self._buffers["departure_of"], np.full(self._rows, -1))
        self._set(self._problem.field("state"), active=self._rows, departures=0)
        self._moves_since_departure = 0

    def _coefficients(self, values: Floats) -> Floats:
        return np.asarray(values.reshape(-1, self._rows).sum(axis=0))

    def _add(
        self, sums: Buffer, rows: Buffer, amounts: Floats, points: Points, negligible: float
    ) -> None:
        """sums[rows] += K[rows] @ amounts."""
        device, changed = self._device, np.flatnonzero(amounts)
        if len(changed) == 0:
            return
        device.launch(
            points.source,
            "add_products",
            device.grid(rows.count, layout().SIDE),
            *(self._problem, points.struct, rows, rows.count),
            device.put(self._members[changed], np.int32),
            device.put(amounts[changed], np.float64),
            *(len(changed), negligible, sums),
        )

    def _add_to_active(self, amounts: Floats, active: int) -> None:
        rows = self._buffers["active"].part(0, active)
        self._add(self._buffers["sums"], rows, amounts, self._points, self._negligible)
        self._survey(active)

    def _survey(self, active: int) -> None:
        request = Request(self._points, (self._problem.address, 0.0, 0, 0, 0.0, False), active)
        launch(self._device, [request], only_survey=True)
        assert request.outcome is not None
        self.state = request.outcome

    def run_round(
        self, tile_gap: float, steps_left: int, steps_per_variable: int, shrinks: bool
    ) -> None:
        order = tile_gap, steps_left, steps_per_variable, self._negligible, shrinks
        request = Request(self._points, (self._problem.address, *order), int(self.state["active"]))
        self._rounds.run(request)
        assert request.outcome is not None
        self.state = state = request.outcome
        self._pairs += int(state["moved"]) * int(state["active"])
        self._moves_since_departure += int(state["moved"]) if state["departures"] else 0

    def first_tile(self) -> Integers:
        """The variables that it had in the last round."""
        tile = self._buffers["tiles"]
        self._device.traffic["tiles on the host"] += 1
        size = int(self._device.get(tile.field("size"))[0])
        return self._device.get(tile.field("variables").part(0, size)).astype(np.int64)

    def values(self) -> Floats:
        return self._device.get(self._buffers["values"])

    def kernel_sums(self) -> Floats:
        return self._device.get(self._buffers["sums"])

    def apply(self, variables: Integers, new_values: Floats) -> None:
        values = self.values()
        before = self._coefficients(values)
        values[variables] = new_values
        self._device.write(self._buffers["values"], values)
        self._add_to_active(self._coefficients(values) - before, int(self.state["active"]))

    def restore(self) -> None:
        """Rows that were set aside catch up from the net change since then."""
        device, buffers, rows = self._device, self._buffers, self._rows
        now, departure_of = self._coefficients(self.values()), device.get(buffers["departure_of"])
        for departure in range(int(self.state["departures"])):
            then = device.get(buffers["departures"].part(departure * rows, rows))
            gone = device.put(np.flatnonzero(departure_of == departure), np.int32)
            self._add(buffers["sums"], gone, now - then, self._points, self._negligible)
        self._activate_all()
        self._survey(rows)

    def seconds_to_restore(self) -> float:
        """At the pace of the whole fit so far, which is slower than that of its products."""
        gone = self._rows - int(self.state["active"])
        pairs = gone * min(self._moves_since_departure, self._rows)
        return (time.perf_counter() - self._began) * pairs / max(self._pairs, 1)

    def float64_sums(self, rows: Integers, negligible: float) -> Floats:
        """K c for these rows, computed afresh."""
        device, coefficients = self._device, self._coefficients(self.values())
        sums, targets = device.zeros(self._rows, np.float64), device.put(rows, np.int32)
        self._add(sums, targets, coefficients, self._points_in("float64"), negligible)
        return device.get(sums)[rows]

    def replace_sums(self, rows: Integers, new_sums: Floats) -> None:
        sums = self.kernel_sums()
        sums[rows] = new_sums
        self._device.write(self._buffers["sums"], sums)
        self._survey(self._rows)

    def use_float64(self) -> None:
        self._use("float64")
        self._activate_all()
        self._device.write(self._buffers["sums"], np.zeros(self._rows))
        self._add_to_active(self._coefficients(self.values()), self._rows)
