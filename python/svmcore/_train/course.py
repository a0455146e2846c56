"""What share of its time a running kernel solve has behind it.

The solver first collects its support vectors, while the gap stands still, and then closes the gap.
Let v and s be the shares of the expected vectors and steps that it has come to, and f the share of
the way to tol that the gap's logarithm has gone. Then

    share of the time = a·v·(2 − v) + (1 − a)·(f + s) / 2.

Collecting takes a step or so for each vector. The more steps a sample needed for each, the more of
the time goes to the gap, and the less is a. No speed of the solver enters: the time left follows
from this share and the time that has passed.

With many functions, the vectors of one say little, and f is the share of the functions that are
done. (f + s) / 2 then rises unevenly, but alike at every size, so the last sample's course turns it
into a share of the time.
"""

import math
import time
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from .._base._types import Floats
from .._core import SolverProgress

Curve: TypeAlias = tuple[Floats, Floats]

_COLLECTING_BOUNDS, _USUAL_COLLECTING = (0.12, 0.5), 0.22  # a
# A solve that starts from many vectors shows nothing during its first pass over them. Until the
# measure says something, the forecast stands in for it, up to the share that such a pass takes.
_TELLING, _FIRST_PASS = 0.03, 0.3
_SPACING = 1.02  # between the moments that are kept


def collecting_share(steps_per_vector: float) -> float:
    return float(np.clip(0.5 / math.sqrt(max(steps_per_vector, 1)), *_COLLECTING_BOUNDS))


@dataclass(kw_only=True)
class Course:
    """Of one solve. The fields before `began` say what is expected of it."""

    vectors: float
    steps: float | None = None
    seconds: float = math.inf
    collecting: float = _USUAL_COLLECTING
    like: Curve | None = None
    began: float  # by time.perf_counter
    _seen: list[tuple[float, float, float]] = field(default_factory=list)  # time, share, steps

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def finish(self, steps: int) -> Curve:
        """The measures that the solve went through, and the shares of its time for them.

        The time counts from the first round. Before it, a small problem may have computed its whole
        kernel matrix, which a larger one does not.
        """
        first = (self._seen[0][0] if self._seen else 0, 0, 0)
        last = (max(self.elapsed - first[0], 1e-9), 1, max(steps, 1))
        moments = np.array([first, *self._seen]) - first
        seconds, done, taken = (np.vstack([moments, last]) / last).T
        return np.maximum.accumulate(done + taken) / 2, seconds

    def share_done(self, latest: SolverProgress) -> float:
        seconds, share = self.elapsed, (latest.problems_done + latest.fraction) / latest.problems
        if self.steps is not None:
            if not self._seen or seconds > _SPACING * self._seen[-1][0]:
                self._seen.append((seconds, share, latest.iterations))
            share = (share + min(latest.iterations / self.steps, 1)) / 2
        if latest.problems == 1:
            collected = min(latest.support_vectors / max(self.vectors, 1), 1)
            share += self.collecting * (collected * (2 - collected) - share)
        elif self.like is not None:
            share = float(np.interp(share, *self.like))
        return share if share > _TELLING else max(share, min(seconds / self.seconds, _FIRST_PASS))

    def seconds_in_all(self, latest: SolverProgress) -> float:
        share = self.share_done(latest)
        return self.elapsed / share if share > 0 else math.inf
