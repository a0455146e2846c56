"""What a larger problem will cost, from what its samples did.

Support vectors, steps and kernel values each follow a power of the size, which the last samples
give. So the forecast follows the solver, whether its products are quadratic or nearly linear. These
counts are the same in every run, and a plan that rests on them is repeatable. The clock only turns
work into seconds.
"""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from .._engines.solution import Solution

_VALUES_PER_STEP = 3000  # a step scans its tile, and takes about as long as so many kernel values
_MARGIN = 3  # on a quadratic growth, for what is to be sure


@dataclass(frozen=True)
class Trial:
    """A sample that was solved."""

    size: int
    vectors: int
    steps: int  # in all functions
    most_steps: int  # in one
    values: int  # of the kernel
    seconds: float

    @classmethod
    def of(cls, size: int, found: Solution, seconds: float) -> Self:
        steps, vectors = found.reports.iterations, len(found.coefficients.support)
        values = found.computed + found.reused
        return cls(size, vectors, int(steps.sum()), int(steps.max()), values, seconds)


class Forecast:
    """Sizes count members. There must be a trial before anything is asked."""

    def __init__(self, *, steps_add_up: bool) -> None:
        self.trials: list[Trial] = []  # of rising size
        self._step_powers = (1.0, 1.6) if steps_add_up else (0.0, 0.0)

    def _grown(
        self, count: Callable[[Trial], int], size: int, powers: tuple[float, float], back: int = 2
    ) -> float:
        """By the power over the last `back` leaps, within these bounds, or else by the greater."""
        last, before = self.trials[-1], self.trials[-1 - back :][0]
        least, power = powers
        if last.size > before.size and min(count(last), count(before)) > 0:
            measured = math.log(count(last) / count(before), last.size / before.size)
            power = min(max(measured, least), power)
        return float(max(count(last), 1) * (size / last.size) ** power)

    def vectors(self, size: int) -> float:
        return self._grown(lambda trial: trial.vectors, size, (0.5, 1.0), back=1)

    def steps(self, size: int) -> float:
        return self._grown(lambda trial: trial.steps, size, self._step_powers)

    def most_steps(self, size: int) -> float:
        return self._grown(lambda trial: trial.most_steps, size, self._step_powers)

    def work(self, size: int) -> float:
        values = self._grown(lambda trial: trial.values, size, (1.0, 2.0))
        return values + _VALUES_PER_STEP * self.steps(size)

    def seconds(self, size: int) -> float:
        last = self.trials[-1]
        return last.seconds * self.work(size) / self.work(last.size)

    def surely_within(self, size: int, seconds: float, steps: float) -> bool:
        last = self.trials[-1]
        growth = _MARGIN * (size / last.size) ** 2
        return growth * last.seconds <= seconds and growth * last.most_steps <= steps


def size_within(cost: Callable[[int], float], budget: float, most: int) -> int:
    """The greatest size up to `most` whose cost is within the budget."""
    return bisect.bisect_right(range(1, most + 1), budget, key=cost)
