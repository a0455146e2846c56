"""A shard's table: its own rows, and then copies of those of other shards that it needs."""

import numpy as np

from .. import _core
from .._base._types import Integers
from ._messages import Copies
from ._tables import GrowingArray, GrowingRows

_GROWTH = 1.125  # the guests may grow by this factor, and by a few, before any are dropped
_FEW = 256


class Guests:
    """A guest stays a member of the core's store for good, but has features only while needed."""

    def __init__(
        self, core: _core.Shard, table: GrowingRows, members: Integers, total: int
    ) -> None:
        self._core, self._table, self._own = core, table, len(members)
        self.number_of: Integers = np.full(total, -1)  # in the core
        self.number_of[members] = np.arange(self._own)
        self._line_of = GrowingArray(np.arange(self._own))  # by that number; -1 if it was dropped
        self._enough = _FEW
        self.held = 0

    def admit(self, copies: Copies) -> Integers:
        """Their numbers in the core."""
        numbers = self.number_of[copies.members]
        if len(new := np.flatnonzero(numbers < 0)):
            first = len(self._line_of.values)
            numbers[new] = self.number_of[copies.members[new]] = first + np.arange(len(new))
            self._line_of.append(np.full(len(new), -1))
        if len(absent := np.flatnonzero(self._line_of.values[numbers] < 0)):
            self._table.append(copies.X[absent])
            self._place(numbers[absent])
        return numbers

    def lines_of(self, numbers: Integers) -> Integers:
        """In the table, of rows that a leader takes to be here."""
        lines = self._line_of.values[numbers]
        if min(numbers.min(initial=0), lines.min(initial=0)) < 0:
            raise RuntimeError("A shard lacks a row that it should have kept.")
        return np.asarray(lines)

    def _place(self, numbers: Integers) -> None:
        """These are the table's last rows."""
        lines = self._line_of.values[numbers] = self._own + self.held + np.arange(len(numbers))
        self.held += len(numbers)
        self._core.place_guests(self._table.tables(), numbers, lines)

    def drop_needless(self) -> None:
        if self.held <= self._enough:
            return
        needed = np.zeros(len(self._line_of.values), bool)
        needed[self._core.sources()] = True
        numbers = self._own + np.flatnonzero(needed[self._own :])
        self._enough = int(_GROWTH * len(numbers)) + _FEW
        if len(numbers) < self.held:
            self._table.keep(self._own, self._line_of.values[numbers])
            self._line_of.values[self._own :], self.held = -1, 0
            self._place(numbers)
