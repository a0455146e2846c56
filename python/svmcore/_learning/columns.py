"""The sizes of the columns of X, measured so that a few wild entries do not decide them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _data
from .._base._types import Booleans, Floats, Integers
from .._model.scaling import varying_columns
from .examples import Examples

SAME_UNIT = 4  # columns whose sizes differ by less than this factor
_SPARSE = 0.05  # the share of entries that are not zero, below which a table is kept sparse
_MOST_ROWS, _FEWEST_ROWS, _MOST_ENTRIES = 2000, 200, 2**18
_WILD = 3  # times the deviation that nine in ten stay under


def centred(X: Any, wanted: Booleans | None = None) -> tuple[Integers, Any]:
    """The columns that vary, and their entries less their medians. Sparse if most of those are 0.

    The form follows from the entries, so dense and sparse input give the same bits.
    """
    import scipy.sparse as sp

    columns = varying_columns(X)[0]
    columns = columns if wanted is None else columns[wanted[columns]]
    X = X[:, columns].astype(np.float64)
    count, width = X.shape
    if not _data.is_sparse(X):
        X -= np.median(X, axis=0)
    elif (full := np.flatnonzero(2 * np.bincount(X.indices) >= count)).size:
        medians = np.zeros((1, width))
        medians[0, full] = np.median(X[:, full].toarray(), axis=0)
        X = X - sp.csr_array(np.ones((count, 1))) @ sp.csr_array(medians)
    if (X != 0).sum() < _SPARSE * count * width:
        return columns, sp.csr_array(X).sorted_indices()
    return columns, np.array(_data.dense(X), order="C")


@dataclass(frozen=True, eq=False)
class Sizes:
    """By column. Both are zero for one that is constant."""

    # The root mean square distance from the median, of the entries that are not the median. It is
    # 1 for an indicator however rare, which the standard deviation would blow up.
    step: Floats
    deviation: Floats  # the same of all entries

    @classmethod
    def of(cls, examples: Examples, random: np.random.Generator) -> Self:
        import scipy.sparse as sp

        width = examples.X.shape[1]
        count = (
            _MOST_ROWS
            if _data.is_sparse(examples.X) and width > _MOST_ROWS
            else min(max(_MOST_ENTRIES // width, _FEWEST_ROWS), _MOST_ROWS)
        )
        sample = examples.take(examples.draw(count, random))
        columns, X = centred(sample.samples())
        step, deviation = np.zeros(width), np.zeros(width)
        if len(columns):
            entries = sp.csc_array(X)
            entries.eliminate_zeros()
            counts = np.diff(entries.indptr)
            column, sizes = np.repeat(np.arange(len(columns)), counts), np.abs(entries.data)
            sizes = sizes[np.lexsort((sizes, column))]
            usual = sizes[entries.indptr[:-1] + (0.9 * (counts - 1)).astype(np.int64)]
            squares = np.bincount(column, np.minimum(sizes / usual[column], _WILD) ** 2)
            step[columns] = usual * np.sqrt(squares / counts)
            deviation[columns] = usual * np.sqrt(squares / len(sample))
        if len(sample) < len(examples) and len(columns) < width:
            rare = np.flatnonzero(step == 0)
            step[rare] = _farthest(
                examples, rare, _data.dense(sample.take(slice(1)).samples())[0, rare]
            )
            deviation[rare] = step[rare] / np.sqrt(len(examples))
        return cls(step, deviation)

    @property
    def standardising(self) -> Floats:
        """The scales that make each step 1."""
        varies = self.step > 1e-300
        return np.asarray(varies / np.where(varies, self.step, 1))


def _farthest(examples: Examples, columns: Integers, usual: Floats) -> Floats:
    """How far some columns ever get from their usual values."""
    farthest = np.zeros(len(columns))
    for chunk in examples.chunks():
        at, low, high = _data.column_ranges(examples.take(chunk).samples()[:, columns])
        farthest[at] = np.maximum(farthest[at], np.maximum(high - usual[at], usual[at] - low))
    return farthest
