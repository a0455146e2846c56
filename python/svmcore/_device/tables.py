"""Makes tables of features dense, for a device."""

import numpy as np

from .._base._types import Features, Floats, Integers, Table

_SAMPLE_ROWS = 256
ENTRIES_AT_ONCE = 2**20  # that the host expands


def as_matrix(table: Table) -> Features:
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

    def __init__(self, kind: str, matrix: Features, rows: Integers) -> None:
        self._kind = kind
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self._columns = (
            None if isinstance(matrix, np.ndarray) else np.unique(matrix.indices[: matrix.nnz])
        )
        self.width: int = matrix.shape[1] if self._columns is None else len(self._columns) + 2
        count = min(_SAMPLE_ROWS, ENTRIES_AT_ONCE // self.width + 1)
        sample = rows[:: len(rows) // count + 1]
        # A median, so that a few far rows do not cost the others their digits.
        self.centre = np.sort(self.expand(matrix[sample]), axis=0)[len(sample) // 2]

    def expand(self, matrix: Features) -> Floats:
        if self._columns is None:
            full = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            return np.asarray(full, np.float64)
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
