"""Brings tables of features to a device: dense, in float64, and with a row for each feature."""

import numpy as np

from .._base._types import Features, Table
from .device import Device
from .formula import Array

_SAMPLE_ROWS = 256
_ENTRIES_AT_ONCE = 2**22


def _as_matrix(table: Table) -> Features:
    """The inverse of `_data.table`."""
    if isinstance(table, np.ndarray):
        return table
    import scipy.sparse as sp

    values, indices, starts, columns = table
    return sp.csr_array((values, indices, starts), shape=(len(starts) - 1, columns))


class Frame:
    """The coordinates of one measure, chosen from some reference rows.

    A sparse reference is expanded only over the columns that it uses. It is zero in all others, so
    two more coordinates can stand for all that another row has there.
    """

    def __init__(self, kind: str, table: Table, rows: np.ndarray) -> None:
        self._kind = kind
        matrix = _as_matrix(table)
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self._columns = (
            None if isinstance(matrix, np.ndarray) else np.unique(matrix.indices[: matrix.nnz])
        )
        self.width: int = matrix.shape[1] if self._columns is None else len(self._columns) + 2
        self._step = max(_ENTRIES_AT_ONCE // self.width, 1)
        sample = rows[:: len(rows) // min(_SAMPLE_ROWS, self._step) + 1]
        self.centre = (self._expand(matrix[sample]) / len(sample)).sum(axis=0, dtype=np.float64)

    def _expand(self, matrix: Features) -> np.ndarray:
        if self._columns is None:
            return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
        import scipy.sparse as sp

        entries = sp.coo_array(matrix)
        values = entries.data.astype(np.float64)
        places = np.searchsorted(self._columns, entries.col)
        known = np.append(self._columns, -1)[places] == entries.col
        dense = np.zeros((matrix.shape[0], self.width))
        dense[entries.row[known], places[known]] = values[known]
        rows, rest = entries.row[~known], values[~known]
        if self._kind == "product":
            dense[:, -1] = np.sqrt(np.bincount(rows, rest * rest, len(dense)))
        else:
            dense[:, -1] = np.bincount(rows, np.maximum(rest, 0), len(dense))
            dense[:, -2] = np.bincount(rows, np.minimum(rest, 0), len(dense))
        return dense

    def upload(self, device: Device, table: Table, rows: np.ndarray) -> Array:
        """The host never holds more than a block of the expanded rows."""
        xp, matrix = device.xp, _as_matrix(table)
        uploaded = device.empty((self.width, len(rows)), xp.float64)
        for first in range(0, len(rows), self._step):
            part = self._expand(matrix[rows[first : first + self._step]])
            block = xp.asarray(device.put(part), dtype=xp.float64)
            uploaded[:, first : first + len(part)] = block.T
        return uploaded
