"""Decision values on a device, in float64 and in batches."""

from typing import Any, Protocol

import numpy as np

from .._base import _data
from .._base._types import Checked, Floats, Integers
from .._spec.schemes import Scheme
from ..kernels import Kernel, Linear
from .device import Device
from .formula import Array
from .gram import Gram, Points

_LARGEST_BATCH = 2**16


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
        if self._count > 0:
            slots = 0 if expansion is None else len(expansion.dual_coef)
            rows = np.arange(self._count)
            self._gram = Gram(device, self._program, self._vectors, rows, 8 * slots)

    def __call__(self, X: Checked) -> np.ndarray:
        """f(x) for checked samples, with a column for each function."""
        rows = np.arange(_data.count_rows(X))
        values = np.tile(self._intercept, (len(rows), 1))
        if self._count == 0:
            return values
        gram, tables = self._gram, self._program.tables(X, self._vectors)
        affordable = gram.spare_bytes // 2 // (gram.point_bytes + 32 * self._functions)
        step = max(min(affordable, gram.widest_block, _LARGEST_BATCH), 1)
        for first in range(0, len(rows), step):
            batch = slice(first, first + step)
            points = gram.prepare(gram.upload(tables, rows[batch]), "float64")
            values[batch] += self._device.get(self._sums_on(points)).T
        if not np.isfinite(values).all():
            raise ValueError("The kernel overflows float64 on X: scale the features.")
        return values

    def _sums_on(self, targets: Points) -> Array:
        device, gram, expansion = self._device, self._gram, self._expansion
        sums = device.zeros(self._functions, len(targets))
        counts = [self._count] if expansion is None else expansion.n_support.tolist()
        owners = self._scheme.function_in_slot
        for own, members in enumerate(np.split(np.arange(self._count), np.cumsum(counts)[:-1])):
            for part in gram.parts(len(members), len(targets)):
                block = gram.block(gram.points(members[part], "float64"), targets)
                if expansion is None:
                    sums[part, :] = block
                    continue
                added = device.products(device.put(expansion.dual_coef.T[members[part]]), block)
                device.scatter(sums, owners[:, own], device.take(sums, owners[:, own]) + added)
        return sums
