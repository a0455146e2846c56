"""A training set whose features stay on the cluster. The client gets y and the weights."""

from typing import Any

from .. import kernels
from .._base import _data
from .._engines.training_set import TrainingSet
from ..kernels._base import Kernel, WeightedRows
from ..kernels._external import Precomputed
from ..kernels._samples import Names
from ._collections import Columns
from ._partitions import PartitionedRows

# Their gamma="scale" follows from the means and the variances of the columns.
_SCALED_BY_MOMENTS = (kernels.RBF, kernels.Polynomial, kernels.Sigmoid, kernels.Exponential)


def load(X: PartitionedRows, **columns: Any) -> list[Any]:
    """Compute X on the cluster, and bring those of `columns` that are lazy to the client."""
    beside = Columns(**columns)
    computed = X.load(beside.tasks)
    lengths, checksums = [f.rows for f in X.facts], [f.index_checksum for f in X.facts]
    return list(beside.whole(computed, lengths, checksums).values())


def _scaled_leaves(kernel: Kernel) -> list[Kernel]:
    return [leaf for leaf in kernel._leaves() if getattr(leaf, "gamma", None) == "scale"]


def is_scaled_by_moments(kernel: Kernel) -> bool:
    leaves = _scaled_leaves(kernel)
    return bool(leaves) and all(isinstance(leaf, _SCALED_BY_MOMENTS) for leaf in leaves)


def check_kernel(kernel: Kernel) -> None:
    if isinstance(kernel, Precomputed):
        raise ValueError(
            "A precomputed kernel cannot be a Dask collection: its rows are as long as the data. "
            "Pass the features and a kernel, or the matrix in memory."
        )
    for leaf in _scaled_leaves(kernel):
        if not isinstance(leaf, _SCALED_BY_MOMENTS):
            raise ValueError(
                f"On a Dask collection, {type(leaf).__name__} needs a number for gamma or sigma."
            )


class PartitionedSet(TrainingSet):
    X: PartitionedRows

    @classmethod
    def _accept(cls, X: Any, kernel: Kernel, threads: int) -> tuple[PartitionedRows, Names]:  # noqa: ARG003
        return X, X.names

    def resolve(self, kernel: Kernel, threads: int) -> Kernel:
        if is_scaled_by_moments(kernel):
            stand_in = self.X.two_row_summary(self.row_weights)
        else:
            stand_in = _data.vectors(self.X[self.rows[:: len(self) // 32 + 1]])
        return kernel._resolve(WeightedRows.all_of(stand_in, threads, names=self.feature_names))
