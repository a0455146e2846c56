"""From the solution at one C to a starting point for a greater one.

Coefficients at their bound grow with C, and the others tend to stay. Multiplying a function's
coefficients b by r = C'/C is feasible, and its kernel sums are known. With q = b'Kb and the linear
term -l, the objective at r·b is r²q/2 - r·l, which is lower than at b if l > (r + 1)·q/2.
"""

import math

import numpy as np

from .._engines.solution import Coefficients, Solution, Start
from .._engines.training_set import TrainingSet
from .._spec.options import Options

# Scaling kernel sums scales their errors. Beyond this factor in all they are computed afresh.
_MOST_GROWTH = 256


class WarmStart:
    """A solution with its kernel sums, and the options that it was solved under."""

    def __init__(self, solution: Solution, options: Options, growth: float = 1.0) -> None:
        self.solution = solution
        self.options = options
        self.growth = growth

    def towards(self, C: float, data: TrainingSet) -> tuple[Start, float]:
        """The start for C, and the factor by which the errors in its kernel sums have grown."""
        found = self.solution.coefficients
        ratio = C / self.options.C
        if not 1 < ratio < math.inf or found.kernel_sums is None:
            return self.solution, self.growth
        owners = data.scheme.function_in_slot[:, data.codes]
        own = owners[:, found.support]
        terms = found.values * found.kernel_sums[:, found.support]
        quadratic = np.bincount(own.ravel(), terms.ravel(), len(self.solution.intercepts))
        linear = quadratic / 2 - self.solution.reports.dual_objective
        factors = np.where(linear > (ratio + 1) * quadratic / 2, ratio, 1.0)
        growth = self.growth * float(factors.max())
        values = found.values * factors[own]
        sums = None if growth > _MOST_GROWTH else found.kernel_sums * factors[owners]
        start = Start(coefficients=Coefficients(found.support, values, sums))
        return start, 1.0 if sums is None else growth
