"""Class probabilities from decision values, by Platt's sigmoids."""

from dataclasses import dataclass

import numpy as np

from .._base._types import Booleans, Floats, Integers
from .._spec.coupling import logistic
from .._spec.schemes import Scheme

_LEAST_SLOPE = 1e-6
_NEWTON_STEPS = 60


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """For each function, P(its positive side) = logistic(slope·f + offset). Slopes are positive."""

    slope: Floats
    offset: Floats
    present: Booleans  # by class; one that had no weight has probability 0

    def probabilities(self, values: Floats, scheme: Scheme) -> Floats:
        """[sample, class], from the decision values [sample, function]."""
        if self.present.sum() == 1 < scheme.classes:
            return np.tile(self.present.astype(float), (len(values), 1))
        return scheme.probabilities(self.slope * values + self.offset, self.present)


def fit_sigmoids(
    values: Floats, positive: Booleans, weights: Floats, owner: Integers, functions: int
) -> tuple[Floats, Floats]:
    """Slopes and offsets of the greatest likelihood, for all functions at once, by Newton's method.

    The arguments have one entry for each row in each function, its `owner`. As Platt proposed, the
    targets are (N+ + 1) / (N+ + 2) and 1 / (N- + 2), so the slope is finite on separable data.
    """

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owner, weights * terms, functions)

    def loss(slope: np.ndarray, offset: np.ndarray) -> np.ndarray:
        z = slope[owner] * f + offset[owner]
        return total(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - targets * z)

    positives, negatives = total(positive), total(~positive)
    targets = np.where(positive, 1 - 1 / (positives + 2)[owner], 1 / (negatives + 2)[owner])
    count = np.maximum(positives + negatives, 1e-300)
    unit = np.full(functions, 1e-300)  # so that squares neither overflow nor vanish
    np.maximum.at(unit, owner, np.abs(values))
    values = values / unit[owner]
    mean = total(values) / count
    spread = np.sqrt(total((values - mean[owner]) ** 2) / count)
    spread[spread <= 1e-12 * np.abs(mean)] = 1
    f = (values - mean[owner]) / spread[owner]

    base_rate = np.clip(total(targets) / count, 1e-12, 1 - 1e-12)
    slope, offset = np.zeros(functions), np.log(base_rate / (1 - base_rate))
    # The loss is convex, so where it rises with the slope at zero, the best slope allowed is zero.
    informative = total((targets - base_rate[owner]) * f) > 0
    current = loss(slope, offset)
    for _ in range(_NEWTON_STEPS):
        p = logistic(slope[owner] * f + offset[owner])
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
