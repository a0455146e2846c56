"""What the workers of a sharded fit tell each other, beside src/cpp/cluster/messages.hpp.

Rows are named by their members in the whole training set.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base._types import Features, Floats, Integers


class Rows(NamedTuple):
    """Rows that their shard has sent to a leader."""

    members: Integers
    X: Features
    halvings: np.ndarray  # [row, shard], as in _places.py. It has no columns without places.


class Visitors(NamedTuple):
    """Rows that a leader sends to shards. Each leaves out those that are its own."""

    members: Integers
    X: Features
    coefficients: Floats


class Common(NamedTuple):
    """The part of a step that is the same for all shards."""

    lane: int
    anchors: Visitors | None
    moved: Visitors | None


class Tile(NamedTuple):
    job: bytes
    members: Integers
    others: Features  # those of its rows that the worker does not own
    # Of its own rows, the worker returns those that moved and have fewer halvings than this.
    horizon: float


class Answer(NamedTuple):
    value: object  # or the exception that was raised
    seconds: float = 0.0  # of processor time
    computed: int = 0  # kernel values
    reused: int = 0
    guests: int = 0  # held now


@dataclass(frozen=True)
class Function:
    """A decision function, as far as its training has come."""

    support: Integers
    coefficients: Floats
    intercept: float = 0.0
    gap: float = np.inf
