"""The first cuts of space, which are placed on a sample and tell each row where to go.

The sample is the distinct rows with the lowest hashes. So it depends neither on the partitions
nor on the order of the rows, a repeated row counts once, and its size tells how many are distinct.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._base._types import Features, Floats, Integers
from .._train.cell_plan import Division, Space
from ._cluster import client_threads
from ._partitions import Partition, PartitionedRows
from ._tasks import Parcel

_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Sample:
    X: Features  # in an order that is as good as random

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def divided(self, space: Space, regions: int) -> Division:
        size = math.ceil(len(self) / regions)
        return space.divide(self.X, np.arange(len(self)), size, client_threads())


def _hashes(X: Features, features: tuple[int, ...], targets: Floats) -> np.ndarray:
    bits = (targets + 0.0).view(np.uint64)  # minus zero becomes zero
    bits = _core.fingerprints(_data.table(X), features) + (bits ^ (bits >> 32)) * _ODD + _ODD
    for shift in (32, 29):
        bits = (bits ^ (bits >> shift)) * _ODD
    return np.asarray(bits)


def _lowest(partition: Partition, given: Parcel) -> tuple[np.ndarray, Any]:
    rows, targets, features, share = given.content
    hashes = _hashes(partition.X[rows], features, targets)
    low = np.flatnonzero(hashes <= max(share * 2.0**64, hashes.min()))
    hashes, first = np.unique(hashes[low], return_index=True)
    return hashes, partition.X[rows[low[first]]]


def sample_of(
    X: PartitionedRows, rows: Integers, targets: Floats, space: Space, share: float
) -> Sample:
    """Of the rising `rows`, which have these targets. It has at least one."""
    given = [
        (number, (own, targets[at], space.features, share)) for number, at, own in X.split(rows)
    ]
    found = X.on_partitions(_lowest, dict(given))
    hashes, first = np.unique(np.concatenate([hashes for hashes, _ in found]), return_index=True)
    first = first[: max(1, np.count_nonzero(hashes <= share * 2.0**64))]
    return Sample(X.layout.stack([X.layout.convert(block) for _, block in found])[first])
