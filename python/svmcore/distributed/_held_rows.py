"""The rows of X that the client has."""

import numpy as np

from .._base import _data
from .._base._types import Features
from ._tables import GrowingArray, GrowingTable, Layout


class HeldRows:
    """Rows that are kept get places, in the order of their arrival. Borrowed ones follow them."""

    def __init__(self, layout: Layout, total: int) -> None:
        self.place_of = np.full(total, -1)
        self.rows = GrowingArray(np.empty(0, np.int64))  # by place
        self._layout = layout
        self._table = GrowingTable(_data.table(layout.empty()))
        self._line_of = np.full(total, -1)  # in the table
        self._borrowed = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self.rows.values)

    def borrow(self, rows: np.ndarray, X: Features) -> None:
        """Have these rows, which have no place, until the next `keep`."""
        self._line_of[rows] = len(self) + len(self._borrowed) + np.arange(len(rows))
        self._borrowed = np.concatenate([self._borrowed, rows])
        self._table.append(_data.table(X))

    def keep(self, rows: np.ndarray) -> None:
        """Give a place to each of these that has none, and let the other borrowed rows go."""
        new = np.unique(rows[self.place_of[rows] < 0])
        X = self.features(new)
        self._line_of[self._borrowed], self._borrowed = -1, self._borrowed[:0]
        self._table.truncate(len(self))
        self._table.append(_data.table(X))
        self._line_of[new] = self.place_of[new] = len(self) + np.arange(len(new))
        self.rows.append(new)

    def features(self, rows: np.ndarray) -> Features:
        lines = self._line_of[rows]
        if (lines < 0).any():
            raise RuntimeError("The solver asked for a row that no survey offered.")
        return self._table.matrix(self._layout)[lines]
