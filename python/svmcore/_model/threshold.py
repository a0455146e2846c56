"""The decision value above which a classifier says yes."""

import numpy as np

from .._base import _checks
from .._base._types import Floats
from .._spec.schemes import Scheme
from .._spec.tasks import Task

Threshold = float | tuple[float, ...]  # the latter has one for each of many labels


def takes_threshold(task: Task, scheme: Scheme) -> bool:
    return not task.is_regression and scheme.classes <= 2


def checked_threshold(name: str, value: object, scheme: Scheme) -> Floats:
    """By function. Many labels take one number for all, or a list."""
    if not (isinstance(value, list | tuple | np.ndarray) and np.ndim(value) == 1):
        number = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
        if isinstance(number, bool):
            raise _checks.refuse(name, "a finite number", value)
        return np.full(scheme.functions, _checks.number(name, number))
    if len(value) != scheme.functions:
        rule = f"a number, or one for each of the {scheme.functions} labels"
        raise _checks.refuse(name, rule if scheme.has_outputs else "one number", value)
    return np.array([_checks.number(name, number) for number in value])


def as_stored(thresholds: Floats, scheme: Scheme) -> Threshold:
    return tuple(thresholds.tolist()) if scheme.has_outputs else float(thresholds[0])
