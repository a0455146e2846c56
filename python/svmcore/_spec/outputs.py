"""The schemes of several outputs: many labels, many targets, and quantiles.

Each output has one function, which is trained on all rows and has a slot of its own. The rows count
as being of one class, so the functions share their kernel rows and their support vectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._base import _checks
from .._base._types import Booleans, Floats, Integers
from .coupling import logistic
from .schemes import Scheme, part_table, scheme_for
from .tasks import Task

Levels = float | tuple[float, ...]  # one quantile as a number gives predictions without columns
MOST_OUTPUTS = 2**16


@dataclass(frozen=True)
class ManyTargets(Scheme):
    """A regression on each column of y."""

    count: int

    name: ClassVar[str] = "multioutput"
    unit = "target"
    has_outputs = True
    needs_only_signs = False

    @property
    def functions(self) -> int:
        return self.count

    @property
    def slots(self) -> int:
        return self.count

    def _parts(self) -> Integers:
        own = np.arange(self.count)
        return part_table(own, 0, 1, own, 0)

    def class_scores(self, values: Floats) -> Floats:
        return values

    def probabilities(self, log_odds: Floats, present: Booleans) -> Floats:  # noqa: ARG002
        return logistic(log_odds)

    def titles(self, labels: Sequence[str]) -> list[str]:
        return [f"decision for {label}" for label in labels or range(self.count)]


class ManyLabels(ManyTargets):
    """A classifier for each column of an indicator matrix. Any number of them may say yes."""

    name = "multilabel"
    unit = "label"
    needs_only_signs = True

    def winners(self, values: Floats) -> Integers:
        return (values > 0).astype(np.int64)


@dataclass(frozen=True)
class Quantiles(ManyTargets):
    """A function for each quantile of one target."""

    levels: Levels

    name = "quantiles"
    unit = "quantile"

    @property
    def quantiles(self) -> tuple[float, ...]:
        return self.levels if isinstance(self.levels, tuple) else (self.levels,)

    @property
    def has_columns(self) -> bool:
        return isinstance(self.levels, tuple)

    @property
    def ranks(self) -> Integers:
        """Each function's place among the quantiles, from the lowest."""
        return np.argsort(np.argsort(self.quantiles))

    def numbers(self, values: Floats) -> Floats:
        """Functions that were fitted apart may cross. Sorting never raises their summed loss."""
        return super().numbers(np.sort(values, axis=1)[:, self.ranks])


OUTPUT_SCHEMES = {kind.name: kind for kind in (ManyTargets, ManyLabels, Quantiles)}


def checked_levels(name: str, value: object) -> Levels:
    rule = "a number between 0 and 1, both excluded, or a list of different ones"
    listed = isinstance(value, list | tuple) or np.ndim(value) == 1  # type: ignore[arg-type]
    try:
        levels = tuple(_checks.number(name, level) for level in (value if listed else [value]))  # type: ignore[attr-defined]
    except _checks.ParameterError:
        raise _checks.refuse(name, rule, value) from None
    if not 0 < len(set(levels)) == len(levels) <= MOST_OUTPUTS or not all(
        0 < level < 1 for level in levels
    ):
        raise _checks.refuse(name, rule, value)
    return levels if listed else levels[0]


def quantile_scheme(levels: Levels) -> Quantiles:
    return Quantiles(1, np.size(levels), levels)


def output_scheme(task: Task, columns: int) -> Scheme:
    """For a y of several columns."""
    return (ManyLabels if task.classifies else ManyTargets)(1, columns)


def scheme_of_model(
    task: Task,
    name: str | None,
    *,
    classes: int,
    functions: int,
    quantiles: Levels | None,
    has_vectors: bool,
) -> Scheme:
    """The scheme that a model's parts spell."""
    if quantiles is not None:
        return quantile_scheme(quantiles)
    if name in OUTPUT_SCHEMES:
        return output_scheme(task, functions)
    return scheme_for(task, classes, name, has_vectors=has_vectors)
