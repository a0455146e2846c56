"""One solution on one fold, and its predictions, taken from the solver's gradient where it can."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _data
from .._base._forking import cached_property
from .._engines.engine import Engine
from .._engines.solution import Solution
from .._engines.training_set import TrainingSet
from .._model import Model
from .._model.probability import Sigmoids
from .._spec.options import Options
from .._train.calibration import calibrate, decision_values
from ..kernels import Kernel
from ..kernels._external import Precomputed

_ROWS_AT_ONCE = 2048  # are predicted between two looks at the limits


class CutShortError(Exception):
    """The time ran out, or the search was stopped, before a fit had answered."""


@dataclass(frozen=True)
class Limits:
    """For the work that follows a solution: its probabilities and its predictions."""

    deadline: float = math.inf
    is_stopped: Callable[..., bool] | None = None
    must_answer: bool = False  # past the deadline too, with what probabilities there are by then

    def check(self) -> None:
        late = time.perf_counter() > self.deadline and not self.must_answer
        if late or (self.is_stopped is not None and self.is_stopped()):
            raise CutShortError


def kernel_block(data: TrainingSet, kernel: Kernel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The values of a resolved kernel between two lists of members."""
    if isinstance(kernel, Precomputed):
        return np.asarray(data.X[np.ix_(data.rows[a], data.rows[b])], np.float64)
    left, right = (_data.take_rows(data.X, data.rows[members]) for members in (a, b))
    return kernel._program().gram(left, right, 1)


class FoldFit:
    """`predict` and `is_right` go by the vote."""

    def __init__(
        self,
        engine: Engine,
        options: Options,
        solution: Solution,
        threads: int,
        *,
        limits: Limits | None = None,
    ) -> None:
        self.engine = engine
        self.data = engine.data
        self.options = options
        self.solution = solution
        self.threads = threads
        self.calibrated = self.calibrated_in_haste = False
        self._limits = limits or Limits()

    @cached_property
    def model(self) -> Model:
        return self.engine.model(self.solution, self.solution.report(self.options.tol))

    @cached_property
    def sigmoids(self) -> Sigmoids:
        """Those of a plain fit on the fold's training rows. Its test rows are not looked at."""
        sigmoids, out_of_time = calibrate(
            self.engine,
            self.options,
            self.solution,
            deadline=self._limits.deadline,
            observer=self._limits.is_stopped,
        )
        if out_of_time and not self._limits.must_answer:
            raise CutShortError
        self.calibrated, self.calibrated_in_haste = True, out_of_time is not None
        return sigmoids

    @cached_property
    def own_values(self) -> np.ndarray:
        """Each member's decision values in the functions of its own class, as [slot, member]."""
        return decision_values(self.data, self.solution)

    def _evaluate(
        self, rows: np.ndarray, finish: Callable[[np.ndarray], np.ndarray], **options: Any
    ) -> np.ndarray:
        parts: list[np.ndarray] = []
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            if parts:
                self._limits.check()
            samples = _data.take_rows(self.data.X, rows[first : first + _ROWS_AT_ONCE])
            parts.append(self.model._evaluate(samples, self.threads, finish, **options))
        return np.concatenate(parts)

    @property
    def _holds_all_values(self) -> bool:
        """Whether every member takes part in every function, whose slot is then its number."""
        return self.data.scheme.slots == self.data.scheme.functions

    def decision_function(self, rows: np.ndarray, shape: str) -> np.ndarray:
        if self._holds_all_values:
            return self.data.scheme.shown(self._all_values(rows))
        return self._evaluate(rows, self.data.scheme.class_scores if shape == "ovr" else np.asarray)

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        finish = functools.partial(self.sigmoids.probabilities, scheme=self.data.scheme)
        if self._holds_all_values:
            return finish(self._all_values(rows))
        return self._evaluate(rows, finish)

    def _all_values(self, rows: np.ndarray) -> np.ndarray:
        """f(x) on these rows, as [row, function]."""
        members = self.data.member_of_row[rows]
        values: np.ndarray = self.own_values[:, members].T
        if (dropped := members < 0).any():
            values[dropped] = self._evaluate(rows[dropped], np.asarray)
        return values

    def _own_votes(self, rows: np.ndarray) -> np.ndarray:
        """The votes that each row's own class gets; -1 for a row that is no member."""
        members = self.data.member_of_row[rows]
        positive = (self.data.scheme.signs > 0)[:, self.data.row_codes[rows]]
        votes = ((self.own_values[:, members] > 0) == positive).sum(axis=0)
        return np.where(members < 0, -1, votes)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        classes, scheme = self.data.classes, self.data.scheme
        if classes is None:
            return scheme.numbers(self._all_values(rows))
        if self._holds_all_values:
            winners = scheme.winners(self._all_values(rows))
            return winners if scheme.has_outputs else classes.take(winners)
        # A class that wins in all its functions has won. Other rows need the other functions too.
        labels: np.ndarray = classes[self.data.row_codes[rows]]
        if (open_ := self._own_votes(rows) < scheme.slots).any():
            labels[open_] = self._evaluate(
                rows[open_], self.model._predictions, signs_only=scheme.needs_only_signs
            )
        return labels

    def is_right(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row's class is predicted."""
        classes, scheme = self.data.classes, self.data.scheme
        assert classes is not None
        votes = self._own_votes(rows)
        right: np.ndarray = votes == scheme.slots
        open_ = ~right & ((votes < 0) | ~scheme.has_lost(votes))
        if open_.any():
            right[open_] = self.predict(rows[open_]) == classes[self.data.row_codes[rows[open_]]]
        return right
