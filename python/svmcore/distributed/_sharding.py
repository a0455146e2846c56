"""Which rows each worker gets for its shard, and the tasks that bring them there."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base._types import Features, Integers
from .._model.cells import CellTree
from . import _places
from ._partitions import PartitionedRows
from ._shuffle import shuffled
from ._tables import KernelTables

# A partition stays where it is while that leaves its worker no further above an even share.
_TOLERATED_EXCESS = 1.05


def share_out(
    sizes: Mapping[int, int], workers: Sequence[str], homes: Mapping[int, Sequence[str]]
) -> dict[str, list[int]]:
    """Partitions for each worker, so that all end with about the same number of rows."""
    loads = dict.fromkeys(workers, 0)
    limit = _TOLERATED_EXCESS * sum(sizes.values()) / len(loads)
    shares: dict[str, list[int]] = {}
    for number in sorted(sizes, key=lambda number: -sizes[number]):
        near = [w for w in homes[number] if w in loads and loads[w] + sizes[number] <= limit]
        worker = min(near or loads, key=loads.__getitem__)
        loads[worker] += sizes[number]
        shares.setdefault(worker, []).append(number)
    return {worker: sorted(numbers) for worker, numbers in shares.items()}


def _cut(
    X: Features, shared: tuple[KernelTables, CellTree | None, int], own: tuple[Integers, Integers]
) -> list[tuple[Integers, Features]]:
    (kernel, regions, count), (rows, members) = shared, own
    X = kernel.layout.convert(X[rows])
    if regions is None:
        return [(members, X)]
    shard_of = _places.region_of(regions, kernel, X) % count
    return [(members[at], X[at]) for at in (np.flatnonzero(shard_of == k) for k in range(count))]


def regions_of(
    X: PartitionedRows, rows: Integers, kernel: KernelTables, workers: int
) -> CellTree | None:
    """None if the shards are not to be regions of space."""
    size = min(_places.SAMPLED_PER_SHARD * workers, len(rows) // 4)
    if not 1 < workers <= size or _places.gamma_of(kernel) is None:
        return None
    sampled = np.random.default_rng(0).choice(rows, size, replace=False)
    return _places.regions_for(kernel, X[sampled], workers)


def pieces_of(
    X: PartitionedRows,
    rows: Integers,
    kernel: KernelTables,
    workers: list[str],
    regions: CellTree | None,
) -> dict[str, list[Any]]:
    """Futures of (members, features), by worker. `rows` has each member's row of X.

    Without regions, a worker gets whole partitions, and if it can those that it has.
    """
    members = np.argsort(rows)
    own = {number: (there, members[at]) for number, at, there in X.split(rows[members])}
    if regions is not None:
        count = min(len(workers), len(regions.sides) + 1)
        pieces = shuffled(X, _cut, (kernel, regions, count), own, count)
        shares = dict(zip(workers, pieces, strict=False))
    else:
        futures = dict(zip(own, X.futures(list(own)), strict=True))
        homes = X.client.who_has(list(futures.values()))
        numbers = share_out(
            {number: len(own[number][0]) for number in own},
            workers,
            {number: homes.get(future.key, ()) for number, future in futures.items()},
        )
        [whole] = shuffled(X, _cut, (kernel, None, 1), own, 1)
        piece_of = dict(zip(own, whole, strict=True))
        shares = {worker: [piece_of[k] for k in numbers[worker]] for worker in sorted(numbers)}
    flat = [piece for pieces in shares.values() for piece in pieces]
    computed = iter(X.client.compute(flat, optimize_graph=False))
    return {worker: [next(computed) for _ in pieces] for worker, pieces in shares.items()}
