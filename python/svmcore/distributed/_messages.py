"""What the client and a shard say to each other. Only `Members` and `Opening` grow with the data.

Variables have their numbers in the whole problem, and rows their numbers in X. A row whose
coefficient has ever moved is held by the client and by every shard, all of which number such rows
alike, by their "place".
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._seam import Candidates, Levels, PairStart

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

    part: PairStart
    variables: np.ndarray  # rising
    tol: float


@dataclass(frozen=True)
class Changes:
    """New values of variables, and the places and new coefficients of their rows."""

    variables: np.ndarray
    values: np.ndarray
    places: np.ndarray
    coefficients: np.ndarray


@dataclass(kw_only=True)
class Request:
    """Steps for a shard, in the order in which it takes them. It ends with a survey."""

    held: Features | None = None  # the rows that take the next places
    error_scale: float = 0.0  # the largest of any shard
    opening: Opening | None = None
    changes: Changes | None = None
    shrink: tuple[Levels, float] | None = None
    restore: bool = False
    use_float64: bool = False
    audit: tuple[Levels, float] | None = None
    wants_sums: bool = False
    offers_per_row: float = 0.0  # the length of each list, for each active row
    kept: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class Reply:
    lists: list[Candidates]
    kept: Candidates
    offered: Features  # of the candidates that have no place
    sums: tuple[np.ndarray, np.ndarray] | None  # rows of the problem, and K c on them
    active_rows: int
    seconds_to_restore: float
    computed: int  # since the last reply, like the next two
    reused: int
    seconds: float


def part_of(start: PairStart, variables: np.ndarray) -> PairStart:
    """`start` with only these variables. Its members are left to the caller."""
    arrays = {name: getattr(start, name) for name in _BY_VARIABLE}
    picked: dict[str, Any] = {name: a[variables] for name, a in arrays.items() if a is not None}
    return replace(start, known=None, **picked)
