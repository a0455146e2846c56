"""The rows that a search has time for.

Folds that are cut short have scores that mean nothing. So a search whose `max_time` is too short
for its rows compares its candidates on a sample, and leaves the rest of the time to the refit.
"""

import math
import time

from .._train.forecast import Forecast, Trial, size_within
from .._train.growth import FEWEST_MEMBERS
from .._train.sampling import NestedSamples
from ._search import HALVING_FACTOR, Candidate, sample_of
from ._space import Lattice
from ._study import Study

_FIRST_SIZE = 500
_FOR_TIMING = 0.01  # the share of the time after which no larger sample is timed
# What a fold takes, beside a plain fit of a middling candidate. Warm starts make it less, and the
# greatest C more. Rows are given up only if the least is too much, and then the most must do.
_LEAST_BY_FOLD, _MOST_BY_FOLD = 0.3, 1.0
_FEWEST_ROWS = 1000


def _timed(study: Study, candidate: Candidate, seconds: float, fits: float) -> Forecast | None:
    """From fits of growing samples on one thread. None if there is surely time for so many fits."""
    (lattice, position), whole = candidate, len(study.data)
    kernel, params = lattice.kernels(position)[0], lattice.params(position)
    costs = {name: float(params[name]) for name in ("C", "epsilon") if name in params}
    options, engine = study.options.replace(**costs), study.engine(kernel, 1)
    samples = NestedSamples(study.data, kernel, options.random_state)
    forecast, size = Forecast(steps_add_up=True), _FIRST_SIZE
    limited = options.replace(max_time=5 * _FOR_TIMING * seconds)
    while True:
        part = engine.on_part(samples.for_training(size, favours_rare=True).data, options)
        began = time.perf_counter()
        found = part.solve(limited)
        trial = Trial.of(size, found, time.perf_counter() - began)
        forecast.trials.append(trial)
        if forecast.surely_within(whole, seconds / fits, math.inf):
            return None
        if 3 * trial.seconds > _FOR_TIMING * seconds or 4 * size > whole:
            return forecast
        size *= 2


def affordable(
    rungs: list[Study], lattices: list[Lattice], seconds: float, threads: int
) -> list[Study]:
    """Those of the rungs that the seconds allow, or else one on a smaller sample."""
    study = rungs[-1]
    if seconds == math.inf or len(study.data) < FEWEST_MEMBERS:
        return rungs
    candidates = [(lattice, at) for lattice in lattices for at in lattice.first_look()]
    middling = candidates[len(candidates) // 2]
    fits = len(study.folds) * len(candidates) / threads
    if (forecast := _timed(study, middling, max(seconds, 0), fits)) is None:
        return rungs

    def least_seconds(rung: int) -> float:
        share = max(float(HALVING_FACTOR) ** -rung, 1 / len(candidates))
        return _LEAST_BY_FOLD * share * fits * forecast.seconds(len(rungs[rung].data))

    count = sum(sum(map(least_seconds, range(top + 1))) <= seconds for top in range(len(rungs)))
    if count > 0:
        return rungs[:count]
    members = size_within(forecast.seconds, seconds / (_MOST_BY_FOLD * fits), len(study.data))
    share = max(members / len(study.data), _FEWEST_ROWS / study.data.rows_in_use)
    kernel = middling[0].kernels(middling[1])[0]
    sample = sample_of(study, share, kernel, study.options.random_state, threads)
    return rungs[:1] if sample is None else [sample]
