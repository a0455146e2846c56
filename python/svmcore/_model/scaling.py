"""Features brought to a range of 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _data
from .._base._types import Features


def varying_columns(X: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that are not constant, with their least and greatest values."""
    columns, low, high = _data.column_ranges(X)
    varies = low < high
    return columns[varies], low[varies], high[varies]


@dataclass(frozen=True, eq=False)
class Scaling:
    """x → (x - offset) / span in `columns`. The others were constant in training, and become 0.

    The offset is the point of a column's range that is nearest to zero. So a column that has any
    zero keeps its zeros, and sparse data stays as sparse as it was.
    """

    columns: np.ndarray
    offset: np.ndarray
    span: np.ndarray

    @classmethod
    def fit(cls, X: Features) -> "Scaling":
        columns, low, high = varying_columns(X)
        if (high / 2 - low / 2 >= np.finfo(float).max / 2).any():
            raise ValueError("A feature's range overflows float64, so it cannot be scaled.")
        return cls(columns, np.clip(0, low, high), high - low)

    def apply(self, X: Features) -> Any:
        if not _data.is_sparse(X):
            if len(self.columns) == X.shape[1]:
                shifted = np.subtract(X, self.offset, order="C")
                return np.divide(shifted, self.span, out=shifted)
            scaled = np.zeros(X.shape)
            scaled[:, self.columns] = (X[:, self.columns] - self.offset) / self.span
            return scaled
        rows, shifted = X.shape[0], np.flatnonzero(self.offset)
        starts = np.arange(rows + 1) * len(shifted)
        offsets = np.tile(self.offset[shifted], rows), np.tile(self.columns[shifted], rows), starts
        X = X - type(X)(offsets, shape=X.shape)
        place = np.searchsorted(self.columns, X.indices)
        varies = np.append(self.columns, -1)[place] == X.indices
        X.data = np.where(varies, X.data / np.append(self.span, 1)[place], 0)
        X.eliminate_zeros()
        return X
