"""A kernel and its points on a device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base._types import Integers, Table
from ..kernels._program import Program
from .device import Buffer, Device
from .formula import Formula
from .layout import layout
from .sources import TERMS, formula_source
from .tables import ENTRIES_AT_ONCE, Frame, as_matrix


@dataclass(frozen=True)
class Points:
    """A Space of source/layout.cuh, and the buffers that it points to."""

    struct: Buffer
    table: Buffer
    formula_data: tuple[Buffer, Buffer]
    count: int
    precision: str
    source: str  # of the kernels that evaluate the formula


class Space:
    """A kernel, in the coordinates that suit some reference rows: training rows or vectors."""

    def __init__(
        self, device: Device, program: Program, tables: Sequence[Table], rows: Integers
    ) -> None:
        if any((kind, True) not in TERMS for _, kind in program.measures):
            raise ValueError(
                f"A precomputed kernel or a kernel function cannot run on {device.name}. Use "
                "kernel objects from svmcore.kernels, or pass device='cpu'."
            )
        self._device, self._formula = device, Formula(program)
        self._views = [view for view, _ in program.measures]
        self._frames = [Frame(kind, as_matrix(tables[v]), rows) for v, kind in program.measures]
        widths = [self._frames[quantity.measure].width for quantity in self._formula.quantities]
        self._starts = np.cumsum([0, *widths])
        self.stride = sum(widths) + len(self._formula.steps_with_extras)

    def require(self, rows: int, bytes_per_entry: int) -> int:
        """Returns the bytes that are to spare."""
        sparse = any(frame.is_sparse for frame in self._frames)
        purpose = f"Holding {rows:,} {'sparse ' * sparse}rows as a dense table of {self.stride:,}"
        return self._device.require(rows * self.stride * bytes_per_entry, f"{purpose} columns")

    def upload(self, tables: Sequence[Table], rows: Integers) -> Points:
        """In float64. The host never holds more than a block of the expanded rows."""
        matrices = [as_matrix(tables[view]) for view in self._views]
        table = self._device.empty(len(rows) * self.stride, np.float64)
        step = ENTRIES_AT_ONCE // self.stride + 1
        for first in range(0, len(rows), step):
            some = rows[first : first + step]
            dense = [f.expand(m[some]) for f, m in zip(self._frames, matrices, strict=True)]
            parts = [dense[quantity.measure] for quantity in self._formula.quantities]
            parts += self._formula.extras(dense)
            block = parts[0] if len(parts) == 1 else np.column_stack(parts)
            self._device.write(table.part(first * self.stride, block.size), block)
        return self._points(table)

    def narrowed(self, points: Points) -> Points:
        """In float32, and about the centre wherever that leaves a quantity as it is."""
        device, origin = self._device, np.zeros(self.stride)
        for quantity, start in zip(self._formula.quantities, self._starts, strict=False):
            frame = self._frames[quantity.measure]
            if quantity.is_distance and quantity.kind != "harmonic":
                origin[start : start + frame.width] = frame.centre
        entries = points.table.count
        narrow = self._points(device.empty(entries, np.float32))
        arguments = points.table, entries, self.stride, device.put(origin, np.float64), narrow.table
        device.launch(
            narrow.source, "copy_table", device.grid(entries, layout().THREADS), *arguments
        )
        return narrow

    def _points(self, table: Buffer) -> Points:
        device, precision = self._device, table.dtype.name
        starts = device.put(self._starts, np.int64)
        numbers = device.put(np.array([(s.a, s.b) for s in self._formula.steps]), table.dtype)
        record = layout().record(
            "Space",
            table=table.address,
            stride=self.stride,
            columns=self._starts[-1],
            starts=starts.address,
            numbers=numbers.address,
        )
        return Points(
            struct=device.put(record, record.dtype),
            table=table,
            formula_data=(starts, numbers),
            count=table.count // self.stride,
            precision=precision,
            source=formula_source(self._formula, precision),
        )
