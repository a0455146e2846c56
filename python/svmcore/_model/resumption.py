"""What a large fit that was cut short leaves for the warm start that goes on from it."""

from dataclasses import dataclass

from .._base._types import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Iterate:
    """Where the solver stood when it was stopped, by member of the training set."""

    size: int  # the members in the problem that it was solving
    support: Integers
    values: Floats  # [slot, position in support]
    intercepts: Floats


@dataclass(frozen=True, kw_only=True)
class Resumption:
    problem: int  # a checksum of the training set and of the options that define the optimum
    size: int  # the members that the model rests on
    iterate: Iterate | None  # it may predict worse than the model, and yet be further on
