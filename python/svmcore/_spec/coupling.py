"""The probabilities of many classes, from those of each pair."""

import numpy as np

from .. import _core
from .._base._types import Floats

LEAST_PROBABILITY = 1e-7  # keeps the coupling's equations regular


def logistic(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    return np.asarray(np.where(z >= 0, 1, small) / (1 + small))


def couple(log_odds: Floats, classes: int) -> Floats:
    """From the log-odds of each pair's first class. See src/cpp/predict/coupling.hpp."""
    if classes == 1:
        return np.ones((len(log_odds), 1))
    return _core.couple(log_odds, classes, LEAST_PROBABILITY)
