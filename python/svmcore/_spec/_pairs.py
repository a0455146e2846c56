"""The one-against-one layout, as in src/cpp/base/class_pairs.hpp.

Pairs come as (0, 1), (0, 2) ... A row has one coefficient for each rival class, in its "slot".
"""

import numpy as np


def pair_count(classes: int) -> int:
    return max(classes * (classes - 1) // 2, 1)


def multiclass_scheme(task: str, classes: int, *, has_vectors: bool) -> str | None:
    """What a model's functions stand for; see `Model.multiclass`."""
    if classes <= 2:
        return None
    if has_vectors or task in ("svc", "nu_svc"):
        return "ovo"
    return "multinomial" if task == "logistic" else "ovr"


def pair_in_slot(classes: int) -> np.ndarray:
    """The pair that [slot, own class] belongs to."""
    if classes <= 2:
        return np.zeros((1, classes), np.int64)
    slot, own = np.arange(classes - 1)[:, None], np.arange(classes)
    first, second = np.minimum(own, slot), np.where(slot >= own, slot + 1, own)
    return first * (2 * classes - first - 1) // 2 + second - first - 1


def is_positive(classes: int) -> np.ndarray:
    """Whether, at [slot, own class], a positive decision value means the own class."""
    own_is_first = np.arange(classes - 1)[:, None] >= np.arange(classes)
    return own_is_first if classes > 2 else ~own_is_first
