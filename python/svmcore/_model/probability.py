"""Class probabilities from decision values: Platt's sigmoids, and their pairwise coupling."""

from dataclasses import dataclass

import numpy as np

_LEAST_PROBABILITY = 1e-7  # keeps the coupling's equations regular
_LEAST_SLOPE = 1e-6
_NEWTON_STEPS = 60
_ENTRIES_AT_ONCE = 2**17  # of the coupling's matrices, which then stay in the processor's cache


def _logistic(z: np.ndarray) -> np.ndarray:
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, small) / (1 + small)


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """For each pair, P(its positive class) = logistic(slope·f + offset), with a positive slope."""

    slope: np.ndarray
    offset: np.ndarray
    present: np.ndarray  # by class; one that had no weight has probability 0

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """From decision values of shape (samples, pairs), one column for each class."""
        z = self.slope * values + self.offset
        if self.present.sum() == 1:
            return np.tile(self.present.astype(float), (len(z), 1))
        if len(self.present) == 2:
            return np.hstack([_logistic(-z), _logistic(z)])
        first, second = np.triu_indices(len(self.present), 1)
        result = np.zeros((len(z), len(self.present)))
        both_present = self.present[first] & self.present[second]
        result[:, self.present] = couple(_logistic(z[:, both_present]), int(self.present.sum()))
        return result


def couple(first_wins: np.ndarray, classes: int) -> np.ndarray:
    """The p with Σp = 1 that minimises Σ (r_ji p_i - r_ij p_j)², where r_ij = P(i | i or j).

    This is the second method of Wu, Lin and Weng (2004), solved as one linear system a row.
    """
    step = max(_ENTRIES_AT_ONCE // classes**2, 1)
    starts = range(0, len(first_wins), step)
    return np.concatenate([_couple_block(first_wins[at : at + step], classes) for at in starts])


def _couple_block(first_wins: np.ndarray, classes: int) -> np.ndarray:
    first, second = np.triu_indices(classes, 1)
    wins = np.clip(first_wins, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    r = np.zeros((len(wins), classes, classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    # Adding 1 to every entry builds in the constraint and makes the matrix positive definite.
    system = 1 - r * r.transpose(0, 2, 1)
    system[:, np.arange(classes), np.arange(classes)] += (r * r).sum(axis=1)
    p = np.maximum(np.linalg.solve(system, np.ones((len(wins), classes, 1)))[..., 0], 0)
    return np.asarray(p / p.sum(axis=1, keepdims=True))


def fit_sigmoids(
    values: np.ndarray, positive: np.ndarray, weights: np.ndarray, pair: np.ndarray, pairs: int
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets that maximise the likelihood, for all pairs at once, by Newton's method.

    The arguments have one entry for each row in each pair. As Platt proposed, the targets are
    (N+ + 1) / (N+ + 2) and 1 / (N- + 2), which keeps the slope finite on separable data.
    """

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(pair, weights * terms, pairs)

    def loss(slope: np.ndarray, offset: np.ndarray) -> np.ndarray:
        z = slope[pair] * f + offset[pair]
        return total(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - targets * z)

    positives, negatives = total(positive), total(~positive)
    targets = np.where(positive, 1 - 1 / (positives + 2)[pair], 1 / (negatives + 2)[pair])
    count = np.maximum(positives + negatives, 1e-300)
    unit = np.full(pairs, 1e-300)  # so that squares neither overflow nor vanish
    np.maximum.at(unit, pair, np.abs(values))
    values = values / unit[pair]
    mean = total(values) / count
    spread = np.sqrt(total((values - mean[pair]) ** 2) / count)
    spread[spread <= 1e-12 * np.abs(mean)] = 1
    f = (values - mean[pair]) / spread[pair]

    base_rate = np.clip(total(targets) / count, 1e-12, 1 - 1e-12)
    slope, offset = np.zeros(pairs), np.log(base_rate / (1 - base_rate))
    # The loss is convex, so where it rises with the slope at zero, the best slope allowed is zero.
    informative = total((targets - base_rate[pair]) * f) > 0
    current = loss(slope, offset)
    for _ in range(_NEWTON_STEPS):
        p = _logistic(slope[pair] * f + offset[pair])
        curvature = p * (1 - p) + 1e-12
        g_slope, g_offset = total((p - targets) * f), total(p - targets)
        h_slope, h_mixed, h_offset = (total(curvature * term) for term in (f * f, f, 1))
        determinant = np.maximum(h_slope * h_offset - h_mixed**2, 1e-300)
        d_slope = np.where(informative, h_mixed * g_offset - h_offset * g_slope, 0) / determinant
        d_offset = np.where(informative, h_mixed * g_slope - h_slope * g_offset, 0) / determinant
        promised = -(g_slope * d_slope + g_offset * d_offset)
        length = (promised > 1e-12 * count).astype(float)
        if not length.any():
            break
        for _ in range(30):
            trial = loss(slope + length * d_slope, offset + length * d_offset)
            too_far = trial > current - 1e-4 * length * promised
            if not too_far.any():
                break
            length[too_far] /= 2
        slope, offset, current = slope + length * d_slope, offset + length * d_offset, trial
    slope = np.maximum(slope, _LEAST_SLOPE) / spread
    return slope / unit, offset - slope * mean
