"""Decision values on a device, in float64 and in batches."""

from typing import Any, Protocol

import numpy as np

from .._base import _data
from .._base._types import Checked, Floats, Integers
from .._spec.schemes import Scheme
from ..kernels import Kernel, Linear
from .device import Buffer, Device
from .layout import layout
from .space import Points, Space

_LARGEST_BATCH = 2**17  # rows
_BLOCK_BYTES = 2**28  # of kernel values


class Expansion(Protocol):
    """What a device reads of a model's support vectors."""

    @property
    def kernel(self) -> Kernel: ...
    @property
    def vectors(self) -> Any: ...
    @property
    def n_support(self) -> Integers: ...
    @property
    def dual_coef(self) -> Floats: ...


class DevicePredictor:
    """Holds a model's vectors on the device for one call. With `coef`, they are its rows of w."""

    def __init__(
        self,
        device: Device,
        scheme: Scheme,
        expansion: Expansion | None,
        coef: np.ndarray | None,
        intercept: np.ndarray,
    ) -> None:
        self._device, self._scheme, self._intercept = device, scheme, intercept
        self._functions = len(intercept)
        self._expansion = expansion = expansion if coef is None else None
        if expansion is None:
            self._vectors, self._program, self._count = coef, Linear()._program(), self._functions
        else:
            self._vectors, self._program = expansion.vectors, expansion.kernel._program()
            self._count = int(expansion.n_support.sum())
        if self._count == 0:
            return
        tables, rows = self._program.tables(self._vectors, self._vectors), np.arange(self._count)
        self._space = Space(device, self._program, tables, rows)
        self._spare_bytes = self._space.require(self._count, 8)
        self._points = self._space.upload(tables, rows)
        if expansion is not None:
            self._coefficients = device.put(np.array(expansion.dual_coef.T, order="C"), np.float64)
            self._owners = device.put(scheme.function_in_slot.T, np.int32)

    def __call__(self, X: Checked) -> np.ndarray:
        """f(x) for checked samples, with a column for each function."""
        rows = np.arange(_data.count_rows(X))
        values = np.tile(self._intercept, (len(rows), 1))
        if self._count == 0:
            return values
        tables = self._program.tables(X, self._vectors)
        row_bytes = 8 * (self._space.stride + self._functions + 2 * layout().SIDE)
        step = max(min(self._spare_bytes // 2 // row_bytes, _LARGEST_BATCH), 1)
        for first in range(0, len(rows), step):
            targets = self._space.upload(tables, rows[first : first + step])
            values[first : first + step] += self._sums_on(targets)[:, : targets.count].T
        if not np.isfinite(values).all():
            raise ValueError("The kernel overflows float64 on X: scale the features.")
        return values

    def _sums_on(self, targets: Points) -> Floats:
        """[function, target], perhaps with spare columns."""
        device, side = self._device, layout().SIDE
        stride = -(-targets.count // side) * side
        if self._expansion is None:
            sums = kernel_block(device, self._points, 0, self._count, targets)
            return device.get(sums.part(0, self._count * stride)).reshape(-1, stride)
        sums = device.zeros(self._functions * stride, np.float64)
        if self._functions == 1:
            sources = self._points.struct, self._coefficients, self._count
            arguments = *sources, targets.struct, targets.count, sums
            grid = device.grid(targets.count, side)
            device.launch(targets.source, "predict_one", grid, *arguments)
        else:
            self._add_by_class(sums, targets, stride, self._expansion.n_support)
        return device.get(sums).reshape(-1, stride)

    def _add_by_class(self, sums: Buffer, targets: Points, stride: int, counts: Integers) -> None:
        """A vector serves several functions, so its kernel values are stored for a moment."""
        device, sizes, slots = self._device, layout(), self._scheme.slots
        affordable = min(self._spare_bytes // 4, _BLOCK_BYTES) // (8 * stride)
        step = max(affordable // sizes.SIDE, 1) * sizes.SIDE
        grid = device.grid(stride * -(-slots // sizes.SLOTS_AT_ONCE), sizes.THREADS)
        ends = np.cumsum(counts).tolist()
        for own, (begin, end) in enumerate(zip([0, *ends], ends, strict=False)):
            owners = self._owners.part(own * slots, slots)
            for first in range(begin, end, step):
                count = min(step, end - first)
                block = kernel_block(device, self._points, first, first + count, targets)
                coefficients = self._coefficients.part(first * slots, count * slots)
                arguments = block, count, stride, coefficients, slots, owners, sums
                device.launch(targets.source, "weigh_block", grid, *arguments)


def kernel_block(device: Device, sources: Points, first: int, end: int, targets: Points) -> Buffer:
    """Kernel values with a row for each of these sources, padded to whole squares."""
    side = layout().SIDE
    squares = -(-(end - first) // side) * -(-targets.count // side)
    block = device.empty(squares * side * side, sources.precision)
    arguments = sources.struct, first, end, targets.struct, targets.count, block
    device.launch(sources.source, "fill_block", device.grid(squares, 1), *arguments)
    return block
