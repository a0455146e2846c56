"""Tables of features that grow at the end, dense or sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._base import _data
from .._base._types import Features, Integers, Table
from ..kernels._program import Program, View


@dataclass(frozen=True)
class Layout:
    """The one form that all partitions of X are brought to."""

    columns: int
    dtype: np.dtype
    sparse_type: type | None

    def convert(self, X: Features) -> Features:
        return (X if self.sparse_type is None else self.sparse_type(X)).astype(
            self.dtype, copy=False
        )

    def empty(self) -> Features:
        return self.convert(np.empty((0, self.columns)))

    def stack(self, blocks: Sequence[Features]) -> Features:
        if self.sparse_type is None:
            return np.concatenate(blocks)
        return self.sparse_type(sp.vstack(blocks, format="csr"))


class GrowingArray:
    """Its spare room is never touched, so the system lends no memory for it."""

    def __init__(self, first: np.ndarray) -> None:
        self._room = first[:0].copy()
        self.values = self._room
        self.append(first)

    def append(self, more: np.ndarray) -> None:
        used, needed = len(self.values), len(self.values) + len(more)
        if needed > len(self._room):
            self._room = np.empty((2 * needed, *self._room.shape[1:]), self._room.dtype)
            self._room[:used] = self.values
        self._room[used:needed] = more
        self.values = self._room[:needed]

    def truncate(self, length: int) -> None:
        self.values = self.values[:length]


class GrowingTable:
    """A table in the form that the core reads: see `_data.table`."""

    def __init__(self, first: Table) -> None:
        self._columns = None if isinstance(first, np.ndarray) else first[3]
        if isinstance(first, np.ndarray):
            self._arrays = [GrowingArray(first[:0])]
        else:
            empty = (first[0][:0], np.empty(0, np.int64), np.zeros(1, np.int64))
            self._arrays = [GrowingArray(array) for array in empty]
        self.append(first)

    def append(self, table: Table) -> None:
        if isinstance(table, np.ndarray):
            self._arrays[0].append(table)
            return
        values, indices, starts = self._arrays
        stored = table[2][-1]
        starts.append(table[2][1:] + np.int64(len(values.values)))
        values.append(table[0][:stored])
        indices.append(table[1][:stored])

    def truncate(self, rows: int) -> None:
        if self._columns is None:
            self._arrays[0].truncate(rows)
            return
        values, indices, starts = self._arrays
        starts.truncate(rows + 1)
        values.truncate(starts.values[-1])
        indices.truncate(starts.values[-1])

    @property
    def table(self) -> Any:
        if self._columns is None:
            return self._arrays[0].values
        return (*(array.values for array in self._arrays), self._columns)

    @property
    def nbytes(self) -> int:
        return sum(array.values.nbytes for array in self._arrays)

    def take(self, positions: Integers, layout: Layout) -> Any:
        matrix = self.matrix(layout)  # on narrow rows, `take` is several times as fast as an index
        return matrix.take(positions, axis=0) if self._columns is None else matrix[positions]

    def matrix(self, layout: Layout) -> Any:
        """The same memory, as an array or a SciPy matrix."""
        if layout.sparse_type is None:
            return self.table
        data, indices, indptr, columns = self.table
        # SciPy's constructor would copy the indices to narrow them.
        matrix = layout.sparse_type((len(indptr) - 1, columns), dtype=layout.dtype)
        matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
        return matrix


@dataclass(frozen=True)
class KernelTables:
    """The way from rows of X to the tables that a kernel's program reads."""

    program: Program
    layout: Layout
    origin: np.ndarray | None  # where `Solver` has moved it to

    def shifted(self, X: Features) -> Features:
        return X if self.origin is None else X - self.origin

    def of(self, X: Features) -> tuple[Any, ...]:
        X = self.shifted(X)
        return self.program.tables(X, X)


class GrowingRows:
    """Rows of X, and a kernel's tables of them."""

    def __init__(self, kernel: KernelTables, first: Features) -> None:
        self._kernel = kernel
        self._X = GrowingTable(_data.table(first))
        program = kernel.program
        calling = {program.views[view] for view, kind in program.measures if kind == "callback"}
        in_place = calling | {View()} if kernel.origin is None else set()
        self._copies = {
            view: GrowingTable(self._table(view, first))
            for view in program.views
            if view not in in_place
        }

    def _table(self, view: View, X: Features) -> Any:
        X = self._kernel.shifted(X)
        return view.table(X, X)

    def append(self, X: Features) -> None:
        self._X.append(_data.table(X))
        for view, copy in self._copies.items():
            copy.append(self._table(view, X))

    def keep(self, first: int, later: np.ndarray) -> None:
        """Only the first rows, and these later ones."""
        X = self.take(later)
        for table in (self._X, *self._copies.values()):
            table.truncate(first)
        self.append(X)

    @property
    def X(self) -> Features:  # noqa: N802
        X: Features = self._X.matrix(self._kernel.layout)
        return X

    def take(self, positions: Integers) -> Any:
        return self._X.take(positions, self._kernel.layout)

    def tables(self) -> tuple[Any, ...]:
        X = self.X
        return tuple(
            self._copies[view].table if view in self._copies else view.table(X, X)
            for view in self._kernel.program.views
        )
