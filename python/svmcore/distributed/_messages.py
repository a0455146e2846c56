"""What the workers of a sharded fit tell each other, beside src/cpp/cluster/messages.hpp.

Rows are named by their members in the whole training set.
"""

from typing import NamedTuple

import numpy as np

from .._base._types import Booleans, Features, Floats, Integers


class Rows(NamedTuple):
    """Rows that their shard has sent to a leader."""

    members: Integers
    X: Features
    halvings: np.ndarray  # [row, shard], as in _places.py. It has no columns without places.


class Copies(NamedTuple):
    """Rows that a leader sends to shards. Each leaves out those that it has."""

    members: Integers
    X: Features


class Moves(NamedTuple):
    """New coefficients. A shard keeps a row while that is not zero, so features go only once."""

    members: Integers
    coefficients: Floats
    is_new: Booleans
    X: Features  # of the new ones

    def seen_as(self, marks: np.ndarray) -> "Moves":
        """For a shard that takes some for zero. A row's mark is made of the two bits below."""
        at, is_new = np.flatnonzero(marks), marks == COUNTS_NOW
        coefficients = np.where(marks[at] & COUNTS_NOW, self.coefficients[at], 0.0)
        X = self.X[np.flatnonzero(is_new[self.is_new])]
        return Moves(self.members[at], coefficients, is_new[at], X)


COUNTED_BEFORE, COUNTS_NOW = 1, 2


class Common(NamedTuple):
    """The part of a call that is the same for all shards."""

    lane: int
    desk: int  # it changes when the leader no longer has all rows that it was sent
    anchors: Copies | None = None
    moves: Moves | None = None


class Tiles(NamedTuple):
    """Those of one worker."""

    jobs: list[bytes]
    members: Integers  # tile after tile
    is_sent: Booleans  # the worker has the others, as its own or as guests
    X: Features  # of those that are sent
    # Of its own rows, the worker returns those that moved and have fewer halvings than this.
    horizon: float


class Answer(NamedTuple):
    value: object  # or the exception that was raised
    seconds: float = 0.0  # of processor time
    computed: int = 0  # kernel values
    reused: int = 0
    guests: int = 0  # held now
