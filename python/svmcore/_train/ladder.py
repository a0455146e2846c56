"""Which sample a fit solves next.

A fit that is likely to reach its optimum spends a small, fixed share of its work on samples. One
that `max_time` or `max_iter` is going to end spends all of it on them, and the last is as large as
the limit allows.
"""

import math
from dataclasses import dataclass

from .forecast import Forecast, size_within

# The share of the whole problem's work that the largest sample may take, and the smaller ones add
# half as much again. The first is for a fit that may need the model, the second for the estimate.
_FOR_A_MODEL, _FOR_A_FORECAST = 0.05, 0.01
_DOUBT = 5  # a fit may take this many times what its samples foretell
_AIM = 0.75  # the share of a limit that a sample is chosen to take
# From these shares of its time and of its steps on, an iterate is nearly as good as the optimum.
_LATE_IN_TIME, _LATE_IN_STEPS = 0.7, 0.5
# From one size to the next. A longer leap is too hard to foretell, and loses too much if it fails.
LEAST_LEAP, _LAST_LEAP, _LONGEST_LEAP = 1.25, 2.5, 4


@dataclass(frozen=True)
class Ladder:
    whole: int  # members, as all sizes are
    forecast: Forecast
    max_steps: float  # in one solve
    can_be_stopped: bool  # at any moment, by a callback
    is_watched: bool

    def rungs_above(self, size: int, seconds: float = math.inf) -> list[int]:
        """The samples of a fit that will come to the whole problem. Each is twice the last."""
        limited = self.max_steps < math.inf or _DOUBT * self.forecast.seconds(self.whole) > seconds
        share = _FOR_A_MODEL if self.can_be_stopped or limited else _FOR_A_FORECAST
        work = self.forecast.work
        rung, rungs = size_within(work, share * work(self.whole), self.whole), []
        while rung >= math.sqrt(2) * size:
            rungs.append(rung)
            rung //= 2
        return rungs[::-1]

    def after(self, size: int, seconds: float, seconds_for_whole: float) -> int | None:
        """The next size, or None if the seconds left allow no sample that is worth solving."""
        whole, forecast = self.whole, self.forecast
        if not self.is_watched and forecast.surely_within(whole, seconds_for_whole, self.max_steps):
            return whole
        aims = []
        if _LATE_IN_STEPS * forecast.most_steps(whole) > self.max_steps:
            # Steps are hard to foretell, so only a sample that runs out of them ends the fit.
            aim = size_within(forecast.most_steps, _AIM * self.max_steps, whole)
            aims.append(max(aim, math.ceil(math.sqrt(2) * size)))
        if _LATE_IN_TIME * forecast.seconds(whole) > seconds_for_whole:
            aims.append(size_within(forecast.seconds, _AIM * seconds, whole))
        if not aims:
            return [*self.rungs_above(size, seconds_for_whole), whole][0]
        aim = min(aims)
        if aim < LEAST_LEAP * size:
            return None
        if aim > _LAST_LEAP * size:
            aim = int(min(aim / 2, _LONGEST_LEAP * size))
        aim = min(aim, 2 * size) if self.can_be_stopped else aim
        return aim if LEAST_LEAP * aim < whole else whole
