"""`SVC` and `SVR` with the linear kernel on large data: the same dual solution, found through w."""

import itertools
import math
from typing import Any

import numpy as np

from .._spec.loss_options import LOSSES, LossSettings
from .._spec.options import Settings
from .jobs import Job, Observer, class_range, members_in, solve_jobs
from .training_set import Coefficients, TrainingSet

_FEWEST_ROWS = 500  # in the mean pair; below this, SMO on a shared cache is as fast


def suits(data: TrainingSet, settings: Settings) -> bool:
    """A limit on steps and a forced float32 are in the SMO solver's terms, so it keeps them."""
    rows = len(data) * min(1, 2 / len(data.class_factors))
    plain = settings.max_iter < 0 and settings.precision != "float32"
    return (
        settings.task in ("svc", "svr") and math.inf > settings.C and plain and rows >= _FEWEST_ROWS
    )


class PairLayout:
    """The one-against-one problems of a training set, and their places among its coefficients."""

    def __init__(self, data: TrainingSet) -> None:
        self._data = data
        self._classes = len(data.class_factors)
        self.pairs = list(itertools.combinations(range(self._classes), 2)) or [(0, 0)]

    def table(self) -> np.ndarray:
        """Zeros, as [slot, member]."""
        return np.zeros((max(self._classes - 1, 1), len(self._data)))

    def spread(self, coefficients: Coefficients) -> np.ndarray:
        table = self.table()
        table[:, coefficients.support] = coefficients.values
        return table

    def ranges(self, pair: tuple[int, int]) -> list[tuple[int, int]]:
        return [class_range(self._data, code) for code in sorted(set(pair))]

    def places(self, pair: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The slot and the number of each member of the pair."""
        members = members_in(self.ranges(pair))
        first, second = pair
        return np.where(self._data.codes[members] == second, first, second - 1), members

    def positive_class(self, pair: tuple[int, int]) -> int:
        return pair[0] if self._classes > 2 else pair[1]

    def one_sided(self, pair: tuple[int, int], weights: np.ndarray) -> int | None:
        """None if both classes have weight. Otherwise the sign of the one that has, or 0."""
        present = [code for code in pair if weights[slice(*class_range(self._data, code))].any()]
        if len(present) == 2:
            return None
        return sum(1 if code == self.positive_class(pair) else -1 for code in present)


def solve_pairs(
    data: TrainingSet,
    X: Any,
    settings: Settings,
    weights: np.ndarray,
    start: Coefficients | None,
    keep_kernel_sums: bool,
    observer: Observer,
    threads: int,
) -> dict[str, Any]:
    """What `KernelStore.solve` returns."""
    layout = PairLayout(data)
    earlier = None if start is None else layout.spread(start)
    intercepts = np.zeros(len(layout.pairs))
    jobs: list[Job | None] = []
    for position, pair in enumerate(layout.pairs):
        if (sign := layout.one_sided(pair, weights)) is not None:
            intercepts[position] = sign
            jobs.append(None)
        else:
            beta = None if earlier is None else earlier[layout.places(pair)]
            jobs.append(Job(layout.ranges(pair), layout.positive_class(pair), beta=beta))

    asked = LossSettings(
        task=settings.task,
        loss=LOSSES[settings.task][settings.squared_loss],
        C=settings.C,
        epsilon=settings.epsilon,
        tol=settings.tol,
        max_time=settings.max_time,
        dual_answer=True,
    )
    outcomes, reports = solve_jobs(
        data, X, asked, jobs, weights=weights, observer=observer, threads=threads
    )
    values = layout.table()
    sums = layout.table() if keep_kernel_sums else None
    for position, outcome in outcomes.items():
        places = layout.places(layout.pairs[position])
        intercepts[position] = outcome["intercepts"][0]
        values[places] = outcome["beta"]
        if sums is not None:
            sums[places] = outcome["values"] - intercepts[position]
    support = np.flatnonzero(values.any(axis=0))
    return {
        "support": support,
        "values": values[:, support],
        "kernel_sums": sums,
        "intercepts": intercepts,
        "boxes": np.full(len(intercepts), math.inf if settings.squared_loss else settings.C),
        "reports": reports,
        "computed": 0,
        "reused": 0,
        "serial_seconds": 0.0,
        "on_own_rows": True,
    }
