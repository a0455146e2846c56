"""Shards that are regions of space, for a Gaussian kernel that vanishes between most rows.

A row has h *halvings* for a shard if its kernel values with all rows there are at most 2^-h. The
shard hears of the row's coefficient c only while |c| 2^-h is not negligible, and otherwise takes
it for zero. The audit allows for all that is left out in this way.
"""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base import _data
from .._base._types import Features, Floats, Integers
from .._model.cells import CellTree
from .._train.cell_plan import Space
from ._regions import Sample
from ._tables import KernelTables

OWN = 255  # the halvings of a row for its own shard, to which it is never sent
_DOUBLINGS = 2.0 ** np.arange(OWN)
ROWS_PER_LANDMARK = 128
SAMPLED_PER_SHARD = 512
_MOST_COLUMNS = 1024  # boxes rule out next to nothing among more
_VANISHING = 1e-10
_LEAST_FAR_SHARE = 0.5  # of the pairs. With fewer, even shards matter more than near ones.
_PAIRED_ROWS = 256
_FEWEST_LANDMARKS = 8


def gamma_of(kernel: KernelTables) -> float | None:
    """None unless the kernel is one Gaussian, on few enough columns."""
    measures, nodes = kernel.program.code
    is_gaussian = [node[0] for node in nodes] == ["gaussian"] and measures[0][1] == "product"
    return nodes[0][2] if is_gaussian and kernel.layout.columns <= _MOST_COLUMNS else None


def reach_of(coefficients: Floats, negligible: float) -> np.ndarray:
    """A row counts for the shards for which it has fewer halvings than this."""
    return (negligible * _DOUBLINGS).searchsorted(np.abs(coefficients)).astype(np.uint8)


def points_of(kernel: KernelTables, X: Features) -> Features:
    """The rows in the space in which the Gaussian measures distances."""
    points: Features = kernel.program.views[0].samples(kernel.shifted(X))
    return points


def regions_for(kernel: KernelTables, sample: Features, shards: int) -> CellTree | None:
    """A region for each shard, or None if that would not pay. The sample is in random order."""
    few = kernel.shifted(sample[:_PAIRED_ROWS])
    if np.mean(kernel.program.gram(few, few, 1) < _VANISHING) < _LEAST_FAR_SHARE:
        return None
    return Sample(points_of(kernel, sample)).divided(Space(), shards).tree


def region_of(tree: CellTree, kernel: KernelTables, X: Features) -> Integers:
    points = points_of(kernel, X)
    return _core.Router(tree, points.shape[1]).route(_data.table(points), 1)


class Places:
    """What a leader knows of the regions."""

    def __init__(self, fewest_halvings: np.ndarray, landmarks: Sequence[Floats]) -> None:
        """The first is by member, among the shards. Landmarks are each shard's even sample."""
        self.fewest_halvings = fewest_halvings
        self._shards = len(landmarks)
        self._shard_of = np.repeat(np.arange(self._shards), list(map(len, landmarks)))
        self._centre = landmarks[0][0]
        self._marks = np.concatenate(landmarks) - self._centre
        self._half_squares = np.einsum("lc,lc->l", self._marks, self._marks) / 2

    def shares_around(self, points: Features, share_of_rows: float) -> Floats:
        """[point, shard]: where the rows nearest to each point lie, going by the landmarks."""
        total = len(self._marks)
        count = min(total, max(_FEWEST_LANDMARKS, round(share_of_rows * total)))
        distances = self._half_squares - (_data.dense(points) - self._centre) @ self._marks.T
        nearest = self._shard_of[np.argpartition(distances, count - 1)[:, :count]]
        return np.asarray((nearest[:, :, None] == np.arange(self._shards)).mean(axis=1))
