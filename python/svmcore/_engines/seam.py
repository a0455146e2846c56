"""The seam between the outer loop and the data, for implementations in Python.

src/cpp/smo/problem.hpp states the programme, and src/cpp/smo/rows.hpp the seam. All arrays that
cross it are NumPy's. Subproblems come one after another. All calls come on the thread that
called `solve`, but for `tile` where a backend has neighbourhoods and shares tiles.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from .. import _core
from .._base._progress import Observer
from .solution import Solution
from .store import DualRequest, Store, solution_of

Candidates: TypeAlias = tuple[np.ndarray, np.ndarray]  # variables, and their gradients
Levels: TypeAlias = tuple[float, float]  # by group: the gradient that free variables share
Around: TypeAlias = tuple[np.ndarray, int, int]  # anchors, rows near each, candidates in each list


@dataclass(frozen=True, kw_only=True)
class SubproblemStart:
    """One subproblem and a feasible point. Variable v sits on row v % len(members)."""

    members: np.ndarray  # by row, rising
    linear: np.ndarray  # by variable, like the next five
    lower: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray | None
    group: np.ndarray | None  # 0 or 1
    values: np.ndarray
    known: tuple[np.ndarray, np.ndarray] | None  # earlier coefficients c by row, and roughly K c
    precision: str


class Rows(Protocol):
    """The gradient of variable v is (K c)[row of v] + linear[v] + ridge[v] · values[v].

    A row's coefficient c is the sum of its variables. At the start all rows are active.
    """

    def survey(
        self, count: int, watched: np.ndarray, around: Around | None, /
    ) -> tuple[Sequence[Candidates], np.ndarray]:
        """The worst violators on the active rows, and the gradients of the `watched` variables.

        Each group has two lists: the `count` least gradients among variables that can rise, then
        the `count` greatest among those that can fall. A list may be in any order, be longer, and
        be padded with +inf if it is for rising and -inf if for falling.

        With `around`, the same lists follow for the rows near each anchor. Only a backend with
        neighbourhoods is asked that. Its rows also have a `relative_cost`: the share of the active
        rows that a change reaches.
        """

    def tile(self, variables: np.ndarray) -> np.ndarray | tuple[Any, Any]:
        """The kernel matrix of the variables' rows without the ridge, or its tables and program."""

    def apply(self, variables: np.ndarray, values: np.ndarray) -> None:
        """Give the variables new values, and bring the active rows' gradients up to date."""

    def shrink(self, levels: Levels, slack: float, pinned: np.ndarray) -> int:
        """Perhaps set aside rows that are at a bound and more than `slack` on the safe side.

        The rows of the `pinned` variables stay: they are about to change. Returns the number of
        rows that stay active, which is at least one.
        """

    def restore(self) -> None:
        """Make every row active and current again. It is called only if some are not."""

    def seconds_to_restore(self) -> float:
        """An estimate, for fits with a time limit."""

    def use_float64(self) -> None:
        """Make all rows active, recompute their gradients in float64, and keep to float64."""

    def kernel_sums(self) -> np.ndarray:
        """K c for every row. All are active when it is called, as they are for an audit."""

    def audit(self, levels: Levels, tolerance: float) -> np.ndarray:
        """As `Audit::run` in src/cpp/smo/audit.hpp: [lowest or highest gradient, group]."""


class Backend(Store):
    """A store whose members are kept somewhere else, while the outer loop runs here."""

    class_starts: np.ndarray
    suits_float32: bool  # float32 holds the kernel's values with digits to spare
    fits_float32: bool  # float32 holds them at all
    least_working_set = 128  # variables in a usual tile, and never fewer than this
    working_set = 512  # the most
    whole_tile = 512  # with no more active rows than this, all of them form the tile
    has_neighbourhoods = False
    shares_tiles = False  # whether threads may help with tiles
    computed = 0  # kernel values so far
    reused = 0

    @abstractmethod
    def open(self, start: SubproblemStart) -> Rows:
        """The rows of the next subproblem. Those of the last one are no longer in use."""

    def _open(self, fields: dict[str, Any]) -> Rows:
        return self.open(SubproblemStart(**fields))

    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution:
        computed, reused = self.computed, self.reused
        threads = threads if self.shares_tiles else 1
        found = _core.solve_behind_seam(self, request, observer, threads)
        return solution_of(found, self.computed - computed, self.reused - reused)
