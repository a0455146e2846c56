"""The parts of a model that has one machine for each cell of space."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base import _data
from .._base._forking import cached_property
from .._base._types import Features, Floats, Integers
from .expansion import Expansion
from .probability import Sigmoids

_BATCH = 4096  # rows; a thread other than the caller's heeds Ctrl-C only between batches
_FEWEST_ROWS_A_LANE = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class CellTree:
    """The cuts that send a row to its cell. src/cpp/data/cell_tree.hpp has the rule."""

    features: tuple[int, ...] | None  # the columns of X that it reads, if not all
    by_angle: bool
    starts: Integers  # where each cut begins in `columns` and `directions`, and the last one's end
    columns: Integers
    directions: Floats
    thresholds: Floats
    tie_keys: NDArray[np.uint64]
    sides: Integers  # [cut, left or right]: a later cut, or -1 - cell

    def grafted(self, branches: "list[CellTree]") -> "CellTree":
        """The tree in which each cell is divided by its branch. Their cells follow each other."""
        cuts = np.array([len(branch.sides) for branch in branches])
        first_cut = len(self.sides) + np.cumsum(cuts) - cuts
        first_cell = np.cumsum(cuts + 1) - (cuts + 1)
        roots = np.where(cuts > 0, first_cut, -1 - first_cell)
        sides = [np.where(self.sides < 0, roots[np.maximum(-1 - self.sides, 0)], self.sides)]
        for branch, cut, cell in zip(branches, first_cut, first_cell, strict=True):
            sides.append(branch.sides + np.where(branch.sides < 0, -cell, cut))
        trees = [self, *branches]
        return replace(
            self,
            starts=np.cumsum(np.concatenate([[0], *(np.diff(tree.starts) for tree in trees)])),
            columns=np.concatenate([tree.columns for tree in trees]),
            directions=np.concatenate([tree.directions for tree in trees]),
            thresholds=np.concatenate([tree.thresholds for tree in trees]),
            tie_keys=np.concatenate([tree.tie_keys for tree in trees]),
            sides=np.concatenate(sides),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Cell:
    """One machine, with the functions of all the model's classes. The model has its intercepts."""

    size: int  # the distinct rows that it was trained on
    expansion: Expansion
    coef: Floats | None = None
    sigmoids: Sigmoids | None = None


def _stacked(tables: list[Any]) -> Any:
    if isinstance(tables[0], np.ndarray):
        return np.concatenate(tables)
    import scipy.sparse as sp

    return type(tables[0])(sp.vstack(tables))


@dataclass(frozen=True, eq=False)
class Cells:
    tree: CellTree
    machines: tuple[Cell, ...]

    @cached_property
    def router(self) -> _core.Router:
        return _core.Router(self.tree, self.machines[0].expansion.vectors.shape[1])

    def visit(
        self, X: Features, threads: int, use: Callable[[int, Integers | slice, int], None]
    ) -> None:
        """Call use(cell, some of its rows, threads) for all checked rows, several cells at once."""
        cells = self.router.route(_data.table(X), threads)
        if len(cells) == 1:
            use(int(cells[0]), slice(None), threads)
            return
        # NumPy sorts narrow integers in linear time.
        order = np.argsort(cells.astype(np.min_scalar_type(len(self.machines))), kind="stable")
        batches = [
            (int(cells[rows[0]]), rows[at : at + _BATCH])
            for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
            for at in range(0, len(rows), _BATCH)
        ]
        lanes = min(threads, len(batches), len(cells) // _FEWEST_ROWS_A_LANE)
        if lanes <= 1 or self.machines[0].expansion.kernel._program().calls_back:
            for batch in batches:
                use(*batch, threads)
            return
        with ThreadPoolExecutor(lanes, "svmcore") as pool:
            list(pool.map(use, *zip(*batches, strict=True), repeat(threads // lanes)))

    @cached_property
    def distinct_vectors(self) -> Expansion:
        """The rows that support any cell, each once, without coefficients."""
        parts = [machine.expansion for machine in self.machines]
        rows, first = np.unique(np.concatenate([part.support for part in parts]), return_index=True)
        codes = np.concatenate([part.codes for part in parts])[first]
        order = np.argsort(codes, kind="stable")
        return Expansion(
            kernel=parts[0].kernel,
            support=rows[order],
            vectors=_stacked([part.vectors for part in parts])[first[order]],
            n_support=np.bincount(codes, minlength=len(parts[0].n_support)),
            dual_coef=np.empty((0, len(rows))),
        )
