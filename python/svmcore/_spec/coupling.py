"""The probabilities of many classes, from those of each pair."""

import numpy as np

from .._base._types import Floats

LEAST_PROBABILITY = 1e-7  # keeps the coupling's equations regular
_ENTRIES_AT_ONCE = 2**17  # of the coupling's matrices, which then stay in the processor's cache


def logistic(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    return np.asarray(np.where(z >= 0, 1, small) / (1 + small))


def couple(first_wins: Floats, classes: int) -> Floats:
    """The p with Σp = 1 that minimises Σ (r_ji p_i - r_ij p_j)², where r_ij = P(i | i or j).

    This is the second method of Wu, Lin and Weng (2004), solved as one linear system a row.
    """
    step = max(_ENTRIES_AT_ONCE // classes**2, 1)
    starts = range(0, len(first_wins), step)
    return np.concatenate([_couple_block(first_wins[at : at + step], classes) for at in starts])


def _couple_block(first_wins: Floats, classes: int) -> Floats:
    first, second = np.triu_indices(classes, 1)
    wins = np.clip(first_wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    r = np.zeros((len(wins), classes, classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    # Adding 1 to every entry builds in the constraint and makes the matrix positive definite.
    system = 1 - r * r.transpose(0, 2, 1)
    system[:, np.arange(classes), np.arange(classes)] += (r * r).sum(axis=1)
    p = np.maximum(np.linalg.solve(system, np.ones((len(wins), classes, 1)))[..., 0], 0)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
