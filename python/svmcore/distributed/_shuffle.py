"""Moves rows from the partitions of X to the workers that need them, as ordinary Dask tasks."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask

from ._cluster import ClusterError
from ._partitions import Facts, Partition, PartitionedRows
from ._tasks import Parcel

Cutter = Callable[[Any, Any, Any], Sequence[object]]


def _cut(
    cutter: Cutter, partition: Partition, shared: Parcel, own: Parcel, expected: tuple[int, Facts]
) -> list[Parcel]:
    number, facts = expected
    if partition.facts != facts:
        raise ClusterError(
            f"Partition {number} of X came out differently when Dask computed it again."
        )
    return [Parcel(piece) for piece in cutter(partition.X, shared.content, own.content)]


def shuffled(
    X: PartitionedRows, cutter: Cutter, shared: object, own: Mapping[int, object], count: int
) -> list[list[Any]]:
    """For each of `count` destinations, its delayed parcels from the partitions in `own`.

    cutter(a partition's rows, shared, own[its number]) gives a piece for each destination. What
    is scattered here has no recipe, so its loss cancels the tasks that wait for it.
    """
    everyone, *parcels = X.scatter([shared, *own.values()])
    cuts = [
        dask.delayed(_cut)(cutter, future, everyone, parcel, (number, _opaque(X.facts[number])))
        for number, future, parcel in zip(own, X.futures(list(own)), parcels, strict=True)
    ]
    pick = dask.delayed(operator.getitem)
    return [[pick(cut, destination) for cut in cuts] for destination in range(count)]


def _opaque(value: object) -> Any:
    return dask.delayed(value, traverse=False)
