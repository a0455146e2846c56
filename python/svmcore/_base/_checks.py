"""Checks of single parameters. Each error names the argument, the rule and the value."""

import math
import sys
from collections.abc import Collection, Mapping
from numbers import Integral, Real

import numpy as np


class ParameterError(ValueError, TypeError):
    """An argument of the wrong type or value. Like scikit-learn's, it is both kinds of error."""


def refuse(name: str, rule: str, value: object) -> ParameterError:
    return ParameterError(f"The {name!r} parameter must be {rule}. Got {value!r} instead.")


def _is_finite(value: float | Real) -> bool:
    return abs(value) <= sys.float_info.max if isinstance(value, int) else math.isfinite(value)


def number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    infinite: bool = False,
) -> float:
    if (
        isinstance(value, float | int | Real)
        and (_is_finite(value) or (infinite and value == math.inf))
        and (above is None or float(value) > above)
        and (at_least is None or float(value) >= at_least)
        and (at_most is None or float(value) <= at_most)
    ):
        return float(value)
    limits = {"above": above, "at least": at_least, "at most": at_most}
    stated = " and ".join(
        f"{word} {limit:g}" for word, limit in limits.items() if limit is not None
    )
    raise refuse(name, f"a {'' if infinite else 'finite '}number {stated}".strip(), value)


def integer(name: str, value: object, *, at_least: int) -> int:
    if isinstance(value, int | Integral) and at_least <= int(value) < 2**63:
        return int(value)
    raise refuse(name, f"an integer of at least {at_least}", value)


def flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise refuse(name, "True or False", value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    raise refuse(name, "one of " + ", ".join(map(repr, options)), value)


def seed(value: object) -> int:
    """A seed from a `random_state`. None gives a fixed one: fits repeat unless asked not to."""
    if value is None:
        return 0
    if isinstance(value, np.random.RandomState):
        return int(value.randint(2**31))
    if isinstance(value, np.random.Generator):
        return int(value.integers(2**31))
    if isinstance(value, int | Integral) and 0 <= int(value) < 2**32:
        return int(value)
    raise refuse("random_state", "None, an integer from 0 to 2**32 - 1 or a NumPy generator", value)


def verbose(value: object) -> bool:
    """scikit-learn's estimators take a level as well as a flag."""
    return bool(value if isinstance(value, np.bool_) else integer("verbose", value, at_least=0))


def left_unset(where: str, defaults: Mapping[str, object], **given: object) -> None:
    """Refuse an option that would have no effect here, unless it has its default."""
    for name, value in given.items():
        if value != defaults[name]:
            raise refuse(name, f"left at {defaults[name]!r} {where}", value)
