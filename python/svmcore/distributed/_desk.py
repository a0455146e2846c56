"""The rows that a leader has at hand, for its tiles and to pass on to other shards.

A shard sends each row only once, until the desk is cleared. It is cleared down to the rows of the
last round when it holds several times as many, and more than a fixed amount of memory.
"""

import uuid
from collections.abc import Iterable

import numpy as np

from .._base._types import Booleans, Features, Integers
from ._held_rows import HeldRows
from ._messages import Common, Rows
from ._post import Chart, Post
from ._tables import GrowingArray, Layout

_SLACK = 4
_FEW_BYTES = 2**25


class Desk:
    def __init__(self, chart: Chart, layout: Layout, post: Post, lane: int) -> None:
        self.common = Common(lane, uuid.uuid4().int)
        self._shard_of, self._layout, self._post = chart.shard_of, layout, post
        self._held = HeldRows(layout, len(chart.shard_of))
        width = 0 if chart.places is None else len(chart.addresses)
        self._halvings = GrowingArray(np.empty((0, width), np.uint8))
        self._used: list[Integers] = []

    def lacks(self, members: Integers) -> Booleans:
        return self._held.lacks(members)

    def add(self, answers: Iterable[Rows | None]) -> None:
        if parts := [rows for rows in answers if rows is not None]:
            members, blocks, halvings = zip(*parts, strict=True)
            self._held.add(np.concatenate(members), self._layout.stack(blocks))
            self._halvings.append(np.concatenate(halvings))

    def fetch(self, members: Integers) -> None:
        """Any that are missing take a round trip."""
        self._used.append(members)
        if len(missing := members[self.lacks(members)]):
            owners = self._shard_of[missing]
            calls = {int(k): ("rows", missing[owners == k]) for k in np.unique(owners)}
            self.add(self._post(calls, self.common).values())

    def features(self, members: Integers) -> Features:
        self.fetch(members)
        return self._held.features(members)

    def halvings(self, members: Integers) -> np.ndarray:
        """[row, shard]"""
        self.fetch(members)
        return self._halvings.values.take(self._held.line_of[members], axis=0)

    def tidy(self) -> None:
        """Called once a round, before more rows arrive."""
        used, self._used = self._used, []
        size = self._held.nbytes + self._halvings.values.nbytes
        if used and size > _FEW_BYTES and len(self._held) > _SLACK * sum(map(len, used)):
            members = np.unique(np.concatenate(used))
            self._halvings = GrowingArray(self._halvings.values[self._held.line_of[members]])
            self._held.keep_only(members)
            self.common = self.common._replace(desk=uuid.uuid4().int)
