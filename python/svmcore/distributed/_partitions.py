"""X as partitions on a cluster: checked there, and read by the client only a few rows at a time."""

import copy
import itertools
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import dask
import numpy as np
from distributed import Client, Future

from .._base import _data
from .._base._types import Features, Integers
from ..kernels import Kernel
from ..kernels._samples import Names
from ._cluster import ClusterError
from ._collections import index_checksum, joined
from ._held_rows import HeldRows
from ._tables import Layout
from ._tasks import Parcel

_PARTITIONS_PER_WORKER = 2  # for data in memory


@dataclass(frozen=True)
class Facts:
    """What the client knows of one partition."""

    rows: int
    layout: Layout | None  # None if it has no rows
    entries: int  # that it stores
    checksum: int
    index_checksum: int | None  # of a data frame's index


@dataclass(frozen=True)
class Partition:
    X: Any
    facts: Facts

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in _arrays_of(self.X))


def _arrays_of(X: Features | None) -> list[np.ndarray]:
    if X is None:
        return []
    return [X.data, X.indices, X.indptr] if _data.is_sparse(X) else [X]


def _read(blocks: Sequence[Any], number: int, kernel: Kernel | None) -> Partition:
    raw = joined(blocks)
    if raw.shape[0] == 0:
        return Partition(None, Facts(0, None, 0, 0, index_checksum(raw)))
    name = f"X (partition {number})"
    X = _data.vectors(raw if kernel is None else kernel._accept(raw, name, 1), name)
    checksum = 0
    for array in _arrays_of(X):
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    layout = Layout(X.shape[1], X.dtype, type(X) if _data.is_sparse(X) else None)
    return Partition(X, Facts(X.shape[0], layout, int(X.size), checksum, index_checksum(raw)))


def _facts_of(partition: Partition) -> Facts:
    return partition.facts


def _take(partition: Partition, rows: Parcel) -> Features:
    return partition.X[rows.content]


def _column_moments(partition: Partition, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and variance."""
    X = partition.X.astype(np.float64)
    shares = np.broadcast_to(weights, X.shape[:1])
    shares = shares / shares.sum()
    mean = X.T @ shares
    if not _data.is_sparse(X):
        X -= mean
        return mean, np.einsum("r,rc,rc->c", shares, X, X)
    by_entry = np.repeat(shares, np.diff(X.indptr))
    stored = np.bincount(X.indices, by_entry * (X.data - mean[X.indices]) ** 2, len(mean))
    zeros = np.maximum(1 - np.bincount(X.indices, by_entry, len(mean)), 0)
    return mean, stored + zeros * mean**2


def _common_layout(facts: Sequence[Facts]) -> Layout:
    layouts = {number: f.layout for number, f in enumerate(facts) if f.layout is not None}
    if not layouts:
        raise ValueError("X is empty: found 0 sample(s) while a minimum of 1 is required.")
    first, columns = next((number, layout.columns) for number, layout in layouts.items())
    for number, layout in layouts.items():
        if layout.columns != columns:
            raise ValueError(
                f"Partition {number} of X has {layout.columns} columns, but partition {first} has "
                f"{columns}."
            )
    return Layout(
        columns,
        np.result_type(*{layout.dtype for layout in layouts.values()}),
        next((layout.sparse_type for layout in layouts.values() if layout.sparse_type), None),
    )


class PartitionedRows:
    """Stands for X in a `TrainingSet`. It keeps the recipe for each partition, to make it again."""

    origin: np.ndarray | None = None

    def __init__(
        self, client: Client, blocks: list[list[Any]], kernel: Kernel | None, names: Names = None
    ) -> None:
        """`blocks` are delayed, or in memory. `kernel` checks them, if that is still to do."""
        self.names = names
        self.client = client
        self._blocks = blocks
        self._kernel = kernel
        self._futures: dict[int, Any] = {}
        self._scattered: list[Any] = []

    @classmethod
    def from_memory(cls, client: Client, X: Features, workers: int, names: Names = None) -> Self:
        edges = np.linspace(0, X.shape[0], _PARTITIONS_PER_WORKER * workers + 1).astype(int)
        return cls(client, [[X[a:b]] for a, b in itertools.pairwise(edges)], None, names)

    def load(self, companions: Sequence[Any] = ()) -> list[Any]:
        """Compute and check the partitions. Returns `companions`, computed in the same graph."""
        futures = self._compute(range(len(self._blocks)), companions)
        facts = self.client.map(_facts_of, list(self._futures.values()))
        computed = self._gather([*facts, *futures])
        self.facts: list[Facts] = computed[: len(facts)]
        self.layout = _common_layout(self.facts)
        self.starts = np.cumsum([0, *(facts.rows for facts in self.facts)])
        self.shape = (int(self.starts[-1]), self.layout.columns)
        self.entries = sum(facts.entries for facts in self.facts)
        self.held = HeldRows(self.layout, self.shape[0])
        return computed[len(facts) :]

    def _gather(self, futures: list[Future]) -> list[Any]:
        """A traceback that is kept would keep these futures, and with them their partitions."""
        try:
            return list(self.client.gather(futures))
        finally:
            for future in futures:
                future.release()

    def _compute(self, numbers: Iterable[int], companions: Sequence[Any] = ()) -> list[Any]:
        tasks = {}
        for number in numbers:
            blocks = self._blocks[number]
            if not dask.is_dask_collection(blocks[0]):
                blocks = self.client.scatter(blocks, hash=False)
                self._scattered += blocks
            kernel = dask.delayed(self._kernel, traverse=False)
            tasks[number] = dask.delayed(_read)(blocks, number, kernel)
        futures = self.client.compute([*tasks.values(), *companions])
        self._futures.update(zip(tasks, futures, strict=False))
        return list(futures[len(tasks) :])

    def futures(self, numbers: Sequence[int]) -> list[Future]:
        """These partitions. Any that were let go of are made again, and must be as they were."""
        again = [number for number in numbers if number not in self._futures]
        if again:
            try:
                self._compute(again)
                made = self.client.map(_facts_of, [self._futures[number] for number in again])
                facts = self._gather(made)
            except Exception as error:
                raise ClusterError(
                    f"Dask could not compute the partitions {again} of X again "
                    f"({type(error).__name__}). Data that was scattered has no recipe."
                ) from error
            for number, found in zip(again, facts, strict=True):
                if found != self.facts[number]:
                    raise ClusterError(
                        f"Partition {number} of X came out differently when Dask computed it again."
                    )
        return [self._futures[number] for number in numbers]

    def scatter(self, values: Sequence[object]) -> list[Future]:
        """Parcels that go with the partitions, and are released with them."""
        futures = self.client.scatter([*map(Parcel, values)], hash=False)
        self._scattered += futures
        return list(futures)

    def release(self) -> None:
        """Let Dask free the partitions, once no task needs them."""
        while self._scattered:
            self._scattered.pop().release()
        while self._futures:
            self._futures.popitem()[1].release()

    def split(self, rows: Integers) -> Iterator[tuple[int, slice, Integers]]:
        """For each partition with some of these rising rows: their places here, and there."""
        for number, (begin, end) in enumerate(itertools.pairwise(rows.searchsorted(self.starts))):
            if begin < end:
                yield number, slice(begin, end), rows[begin:end] - self.starts[number]

    def on_partitions(
        self, function: Callable[[Partition, Parcel], Any], given: dict[int, Any]
    ) -> list[Any]:
        """function(partition, its parcel), for the partitions with these numbers."""
        futures = self.futures(list(given))
        with warnings.catch_warnings():
            # Unlike a scattered one, a parcel in the graph outlives the loss of a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            tasks = self.client.map(function, futures, [*map(Parcel, given.values())], pure=False)
        return self._gather(tasks)

    def fetch(self, rows: Integers) -> Features:
        """Rising rows, from their partitions."""
        blocks = self.on_partitions(_take, {number: own for number, _, own in self.split(rows)})
        return self.layout.stack([self.layout.convert(block) for block in blocks])

    def __getitem__(self, rows: np.ndarray) -> Any:
        if not self.held.lacks(rows).any():
            return self.held.features(rows)
        distinct, order = np.unique(rows, return_inverse=True)
        return self.fetch(distinct)[order]

    def __sub__(self, origin: np.ndarray) -> Self:
        """The same rows, for a kernel that measures them from `origin`."""
        moved = copy.copy(self)
        moved.origin = origin
        return moved

    def two_row_summary(self, weights: np.ndarray) -> np.ndarray:
        """Two rows whose columns have the means and the variances of the weighted columns of X."""
        own = dict(enumerate(np.split(weights, self.starts[1:-1])))
        numbers = [number for number in own if own[number].any()]
        sent = [own[n][:1] if np.ptp(own[n]) == 0 else own[n] for n in numbers]
        moments = self.client.map(_column_moments, self.futures(numbers), sent, pure=False)
        total, mean, variance = 0.0, np.zeros(self.shape[1]), np.zeros(self.shape[1])
        for number, future in zip(numbers, moments, strict=True):
            [(own_mean, own_variance)] = self._gather([future])
            total += own[number].sum()
            share, step = own[number].sum() / total, own_mean - mean
            mean += share * step
            variance += share * (own_variance - variance + (1 - share) * step**2)
        return np.stack([mean - np.sqrt(variance), mean + np.sqrt(variance)])
