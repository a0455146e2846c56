"""Copies of some rows of X, for the client or for a leader."""

import numpy as np

from .._base import _data
from .._base._types import Booleans, Features, Integers
from ._tables import GrowingArray, GrowingTable, Layout


class HeldRows:
    def __init__(self, layout: Layout, total: int) -> None:
        self.line_of: Integers = np.full(total, -1)
        self._layout = layout
        self._rows = GrowingArray(np.empty(0, np.int64))  # by line
        self._table = GrowingTable(_data.table(layout.empty()))

    def __len__(self) -> int:
        return len(self._rows.values)

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def lacks(self, rows: Integers) -> Booleans:
        return self.line_of[rows] < 0

    def add(self, rows: Integers, X: Features) -> None:
        self.line_of[rows] = np.arange(len(self), len(self) + len(rows))
        self._rows.append(rows)
        self._table.append(_data.table(X))

    def features(self, rows: Integers) -> Features:
        return self._table.take(self.line_of[rows], self._layout)

    def keep_only(self, rows: Integers) -> None:
        X = self.features(rows)
        self.line_of[self._rows.values] = -1
        self._rows.truncate(0)
        self._table.truncate(0)
        self.add(rows, X)
