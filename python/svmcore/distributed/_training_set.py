"""A training set whose features stay on the cluster. The client gets y and the weights."""

from typing import Any

import dask
import numpy as np

from .. import kernels
from .._base import _data
from .._engines.training_set import TrainingSet
from ..kernels._base import Kernel, WeightedRows
from ..kernels._external import Precomputed
from ..kernels._samples import Names
from ._partitions import PartitionedRows, index_checksum, joined, row_blocks

# Their gamma="scale" follows from the means and the variances of the columns.
_SCALED_BY_MOMENTS = (kernels.RBF, kernels.Polynomial, kernels.Sigmoid, kernels.Exponential)


def _check_none_missing(block: Any, name: str, number: int) -> None:
    missing = block.isna() if hasattr(block, "isna") else block != block  # noqa: PLR0124
    rows = np.nonzero(np.asarray(missing))[0]
    if len(rows):
        raise ValueError(
            f"Input {name} (partition {number}) contains NaN in row {rows[0]}. No value may be "
            "missing."
        )


def _check_aligned(X: PartitionedRows, column: Any, name: str) -> None:
    """Rows are matched by position, so two frames must have their rows in the same order."""
    if len(column) != X.shape[0]:
        raise ValueError(
            f"X and {name} are misaligned: they have inconsistent numbers of samples, "
            f"{X.shape[0]} and {len(column)}."
        )
    for number, facts in enumerate(X.facts if hasattr(column, "iloc") else ()):
        beside = column.iloc[X.starts[number] : X.starts[number + 1]]
        if facts.index_checksum not in (None, index_checksum(beside)):
            raise ValueError(
                f"X and {name} are misaligned: their indexes differ in partition {number} of X. "
                "Take both from one data frame, after any filter, sort or shuffle."
            )


def _whole_column(blocks: list[Any], name: str) -> Any:
    for number, block in enumerate(blocks):
        _check_none_missing(block, name, number)
    # An empty block may have a dtype that it only guessed.
    blocks = [block for block in blocks if len(block)] or blocks
    if not hasattr(blocks[0], "iloc"):
        return np.concatenate(blocks)
    import pandas as pd

    return pd.concat(blocks)


def load(X: PartitionedRows, **columns: Any) -> list[Any]:
    """Compute X on the cluster, and bring those of `columns` that are lazy to the client."""
    lazy = {
        name: [dask.delayed(joined)(blocks) for blocks in row_blocks(column, name)]
        for name, column in columns.items()
        if dask.is_dask_collection(column)
    }
    computed = iter(X.load([block for blocks in lazy.values() for block in blocks]))
    for name, blocks in lazy.items():
        columns[name] = _whole_column([next(computed) for _ in blocks], name)
    for name, column in columns.items():
        if name in lazy or hasattr(column, "iloc"):
            _check_aligned(X, column, name)
    return list(columns.values())


def check_kernel(kernel: Kernel) -> None:
    if isinstance(kernel, Precomputed):
        raise ValueError(
            "A precomputed kernel cannot be a Dask collection: its rows are as long as the data. "
            "Pass the features and a kernel, or the matrix in memory."
        )
    for leaf in kernel._leaves():
        if getattr(leaf, "gamma", None) == "scale" and not isinstance(leaf, _SCALED_BY_MOMENTS):
            raise ValueError(
                f"On a Dask collection, {type(leaf).__name__} needs a number for gamma or sigma."
            )


class PartitionedSet(TrainingSet):
    X: PartitionedRows

    @classmethod
    def _accept(cls, X: Any, kernel: Kernel, threads: int) -> tuple[PartitionedRows, Names]:  # noqa: ARG003
        return X, X.names

    def resolve(self, kernel: Kernel, threads: int) -> Kernel:
        if any(getattr(leaf, "gamma", None) == "scale" for leaf in kernel._leaves()):
            stand_in = self.X.two_row_summary(self.row_weights)
        else:
            stand_in = _data.vectors(self.X[self.rows[:: len(self) // 32 + 1]])
        return kernel._resolve(WeightedRows.all_of(stand_in, threads, names=self.feature_names))
