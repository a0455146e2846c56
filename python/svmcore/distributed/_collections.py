"""Dask arrays and data frames as lists of blocks, and the rule by which their rows are matched."""

import itertools
import zlib
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from .._base import _data


def _is_lazy_frame(value: object) -> bool:
    return (
        dask.is_dask_collection(value)
        and hasattr(value, "map_partitions")
        and hasattr(value, "index")
    )


def projected(*values: Any) -> list[Any]:
    """The same values, of which the lazy frames read only the columns that any of them needs.

    They are simplified as one expression. Apart, each would get a read or a shuffle of its own,
    and those need not give their rows in the same order.
    """
    frames = [value for value in values if _is_lazy_frame(value)]
    if not frames:
        return list(values)
    import dask.dataframe as dd

    joint = dd.map_partitions(slice, *frames, meta=frames[0]._meta, align_dataframes=False)
    simplified = (dd.get_collection_type(e._meta)(e) for e in joint.simplify().expr.dependencies())
    return [next(simplified) if _is_lazy_frame(value) else value for value in values]


def row_blocks(collection: Any, name: str) -> list[list[Any]]:
    """For each partition of a Dask array or data frame, its delayed blocks from left to right."""
    if not hasattr(collection, "to_delayed") or not hasattr(collection, "ndim"):
        raise TypeError(
            f"{name} must be a Dask array or data frame, not {type(collection).__name__}."
        )
    if name == "X" and collection.ndim != 2:
        raise ValueError(
            f"X must be a 2D array, with one row for each sample, but it is {collection.ndim}D."
        )
    if collection.ndim not in (1, 2):
        raise ValueError(f"{name} should be a 1d array, but it is {collection.ndim}D.")
    # Unfused, X and y share the tasks that they come from, even tasks that do not repeat.
    blocks = collection.to_delayed(optimize_graph=False)
    if isinstance(blocks, np.ndarray):
        return list(blocks.reshape(len(blocks), -1).tolist())
    return [[block] for block in blocks]


def joined(blocks: Sequence[Any]) -> Any:
    """Blocks that lie side by side, as one that svmcore can read."""
    # Blocks of the package `sparse` convert themselves.
    blocks = [block.tocsr() if hasattr(block, "to_scipy_sparse") else block for block in blocks]
    if len(blocks) == 1:
        return blocks[0]
    if any(map(_data.is_sparse, blocks)):
        return sp.hstack([sp.csr_matrix(block) for block in blocks], format="csr")
    return np.hstack(blocks)


def column_blocks(column: Any, name: str) -> list[Any]:
    """The delayed partitions of y or of the weights, which refuse missing values."""
    blocks = row_blocks(column, name)
    return [dask.delayed(_complete)(own, name, number) for number, own in enumerate(blocks)]


def _complete(blocks: Sequence[Any], name: str, number: int) -> Any:
    block = joined(blocks)
    missing = block.isna() if hasattr(block, "isna") else block != block  # noqa: PLR0124
    rows = np.nonzero(np.asarray(missing))[0]
    if len(rows):
        raise ValueError(
            f"Input {name} (partition {number}) contains NaN in row {rows[0]}. No value may be "
            "missing."
        )
    return block


def stacked(blocks: Sequence[Any]) -> Any:
    # An empty block may have a dtype that it only guessed.
    blocks = [block for block in blocks if len(block)] or blocks
    if not hasattr(blocks[0], "iloc"):
        return np.concatenate(blocks)
    import pandas as pd

    return pd.concat(blocks)


def index_checksum(block: Any) -> int | None:
    if not hasattr(block, "iloc"):
        return None
    from pandas.util import hash_pandas_object

    return zlib.crc32(hash_pandas_object(block.index).to_numpy().tobytes())


def check_length(rows: int, length: int, name: str) -> None:
    if length != rows:
        raise ValueError(
            f"X and {name} are misaligned: they have inconsistent numbers of samples, "
            f"{rows} and {length}."
        )


def check_index(checksum: int | None, beside: Any, name: str, number: int) -> None:
    """Rows are matched by position, so two frames must have their rows in the same order."""
    if checksum is not None and index_checksum(beside) not in (None, checksum):
        raise ValueError(
            f"X and {name} are misaligned: their indexes differ in partition {number} of X. "
            "Take both from one data frame, after any filter, sort or shuffle."
        )


class Columns:
    """y and the like, on their way to the client. Their `tasks` go into one graph with X."""

    def __init__(self, **columns: Any) -> None:
        self._columns = columns
        self._lazy = {
            name: column_blocks(column, name)
            for name, column in columns.items()
            if dask.is_dask_collection(column)
        }
        self.tasks = [block for blocks in self._lazy.values() for block in blocks]

    def whole(
        self, computed: Sequence[Any], lengths: Sequence[int], checksums: Sequence[int | None]
    ) -> dict[str, Any]:
        """From the results of `tasks`, and the lengths and index checksums of X's partitions."""
        columns, results, starts = dict(self._columns), iter(computed), np.cumsum([0, *lengths])
        for name, blocks in self._lazy.items():
            columns[name] = stacked([next(results) for _ in blocks])
        for name, column in columns.items():
            if name in self._lazy or hasattr(column, "iloc"):
                check_length(starts[-1], len(column), name)
            if hasattr(column, "iloc"):
                for number, (begin, end) in enumerate(itertools.pairwise(starts)):
                    check_index(checksums[number], column.iloc[begin:end], name, number)
        return columns


def in_memory(X: Any, **columns: Any) -> tuple[Any, dict[str, Any]]:
    """X and its companions on the client. They are matched with a lazy frame by its index."""
    if not _is_lazy_frame(X):
        X, *values = dask.compute(X, *columns.values(), traverse=False)
        return X, dict(zip(columns, values, strict=True))
    X, *values = projected(X, *columns.values())
    beside = Columns(**dict(zip(columns, values, strict=True)))
    blocks, results = dask.compute(X.to_delayed(optimize_graph=False), beside.tasks)
    checksums = list(map(index_checksum, blocks))
    return stacked(blocks), beside.whole(results, list(map(len, blocks)), checksums)
