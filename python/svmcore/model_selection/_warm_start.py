"""From the solution at one C to a starting point for a greater one.

Coefficients at their bound grow with C, and the others tend to stay. Multiplying all of a pair's
coefficients b by r = C'/C is feasible, and its kernel sums are known. With q = b'Kb and the linear
term -l, the objective at r·b is r²q/2 - r·l, which is lower than at b if l > (r + 1)·q/2.
"""

import math

import numpy as np

from .._engines.solver import Solution
from .._engines.training_set import Coefficients, TrainingSet
from .._spec import _pairs
from .._spec.options import Settings

# Scaling kernel sums scales their errors. Beyond this factor in all they are computed afresh.
_MOST_GROWTH = 256


class WarmStart:
    """A solution with its kernel sums, and the settings that it was solved under."""

    def __init__(self, solution: Solution, settings: Settings, growth: float = 1.0) -> None:
        self.solution = solution
        self.settings = settings
        self.growth = growth

    def towards(self, C: float, data: TrainingSet) -> tuple[Coefficients, float]:
        """The start for C, and the factor by which the errors in its kernel sums have grown."""
        found = self.solution.coefficients
        ratio = C / self.settings.C
        if not 1 < ratio < math.inf or found.kernel_sums is None:
            return found, self.growth
        pairs = _pairs.pair_in_slot(len(data.class_factors))[:, data.codes]
        own = pairs[:, found.support]
        terms = found.values * found.kernel_sums[:, found.support]
        quadratic = np.bincount(own.ravel(), terms.ravel(), len(self.solution.intercepts))
        linear = quadratic / 2 - self.solution.reports["dual_objective"]
        factors = np.where(linear > (ratio + 1) * quadratic / 2, ratio, 1.0)
        growth = self.growth * float(factors.max())
        values = found.values * factors[own]
        if growth > _MOST_GROWTH:
            return Coefficients(found.support, values), 1.0
        return Coefficients(found.support, values, found.kernel_sums * factors[pairs]), growth
