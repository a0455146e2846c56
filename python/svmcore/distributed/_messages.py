"""What the client and a shard say to each other. Only `Members` and `Opening` grow with the data.

Variables have their numbers in the whole problem, and rows their numbers in X. A row that has been
an anchor, or whose coefficient has moved, is held by the client and by every shard, all of which
number such rows alike, by their "place".
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._engines.seam import Candidates, Levels, SubproblemStart

_BY_VARIABLE = ("linear", "lower", "upper", "ridge", "group", "values")


@dataclass(frozen=True)
class Members:
    """The rows of a shard that take part in the fit, class after class."""

    rows: np.ndarray
    class_starts: np.ndarray


@dataclass(frozen=True)
class Features:
    rows: np.ndarray
    X: Any


@dataclass(frozen=True)
class Opening:
    """A shard's part of the next problem. Its members are the shard's own."""

    part: SubproblemStart
    variables: np.ndarray  # their numbers in the whole problem
    tol: float


@dataclass(frozen=True)
class HeldVariables:
    """Variables as every shard can find them at once."""

    places: np.ndarray  # of their rows
    copies: np.ndarray  # 0 for the first variable of a row, 1 for the second


@dataclass(frozen=True)
class Changes:
    variables: HeldVariables
    values: np.ndarray
    coefficients: np.ndarray  # of their rows


@dataclass(frozen=True, kw_only=True)
class Query:
    """What a survey asks. A shard multiplies the shares by its number of active rows."""

    offered_share: float  # the length of each list
    watched: HeldVariables
    anchors: np.ndarray  # their places
    neighbour_share: float
    near_offered_share: float


@dataclass(kw_only=True)
class Request:
    """Steps for a shard, in the order in which it takes them."""

    held: Features | None = None  # the rows that take the next places
    opening: Opening | None = None
    shrink: tuple[Levels, float] | None = None  # it spares the rows of the changes
    changes: Changes | None = None
    restore: bool = False
    use_float64: bool = False
    audit: tuple[Levels, float] | None = None
    wants_sums: bool = False
    wants_seconds_to_restore: bool = False
    query: Query | None = None


@dataclass(frozen=True, kw_only=True)
class Survey:
    candidates: Candidates  # list after list
    edges: np.ndarray  # of the lists
    watched: Candidates  # by their numbers in the query
    offered: Features  # of the candidates that have no place


@dataclass(frozen=True, kw_only=True)
class Reply:
    survey: Survey | None
    sums: tuple[np.ndarray, np.ndarray] | None  # rows of the problem, and K c on them
    proved: np.ndarray | None  # what the audit returned
    active_rows: int
    relative_cost: float
    seconds_to_restore: float | None
    computed: int  # since the last reply, like the next two
    reused: int
    seconds: float


def part_of(start: SubproblemStart, variables: np.ndarray) -> SubproblemStart:
    """`start` with only these variables. Its members are left to the caller."""
    arrays = {name: getattr(start, name) for name in _BY_VARIABLE}
    picked: dict[str, Any] = {name: a[variables] for name, a in arrays.items() if a is not None}
    return replace(start, known=None, **picked)
