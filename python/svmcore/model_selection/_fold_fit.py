"""One solution on one fold, and its predictions, taken from the solver's gradient where it can."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _data
from .._base._forking import cached_property
from .._engines.solver import Solution, Solver
from .._engines.training_set import TrainingSet
from .._model import Model
from .._model.probability import Sigmoids
from .._spec import _pairs
from .._spec.options import Settings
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


def solver_on(solver: Solver, data: TrainingSet) -> Solver:
    """A solver for the same members under other weights. It shares the store, once there is one."""
    view = copy.copy(solver)
    view.data = data
    return view


def kernel_block(data: TrainingSet, kernel: Kernel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The values of a resolved kernel between two lists of members."""
    if isinstance(kernel, Precomputed):
        return np.asarray(data.X[np.ix_(data.rows[a], data.rows[b])], np.float64)
    left, right = (_data.take_rows(data.X, data.rows[members]) for members in (a, b))
    return kernel._program().gram(left, right, 1)


class FoldFit:
    """`predict` and `is_right` go by the vote. `seed` chooses the folds for the probabilities."""

    def __init__(
        self,
        solver: Solver,
        settings: Settings,
        solution: Solution,
        threads: int,
        *,
        seed: int = 0,
        limits: Limits | None = None,
    ) -> None:
        self.solver = solver
        self.data = solver.data
        self.settings = settings
        self.solution = solution
        self.threads = threads
        self.calibrated = self.calibrated_in_haste = False
        self._seed = seed
        self._limits = limits or Limits()

    @cached_property
    def model(self) -> Model:
        return self.solver.model(self.solution, self.solution.report(self.settings.tol))

    @cached_property
    def sigmoids(self) -> Sigmoids:
        """Those of a plain fit on the fold's training rows. Its test rows are not looked at."""
        sigmoids, out_of_time = calibrate(
            self.solver,
            self.settings,
            self.solution,
            seed=self._seed,
            deadline=self._limits.deadline,
            observer=self._limits.is_stopped,
        )
        if out_of_time and not self._limits.must_answer:
            raise CutShortError
        self.calibrated, self.calibrated_in_haste = True, out_of_time is not None
        return sigmoids

    @cached_property
    def own_values(self) -> np.ndarray:
        """Each member's decision values in the pairs of its own class, as [slot, member]."""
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

    def decision_function(self, rows: np.ndarray, shape: str) -> np.ndarray:
        if len(self.data.class_factors) <= 2:
            return self.single_values(rows)
        return self._evaluate(rows, self.model._class_scores if shape == "ovr" else np.asarray)

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        if len(self.data.class_factors) <= 2:
            return self.sigmoids.probabilities(self.single_values(rows)[:, None])
        return self._evaluate(rows, self.sigmoids.probabilities)

    def single_values(self, rows: np.ndarray) -> np.ndarray:
        """f(x) on these rows, for regression or two classes."""
        members = self.data.member_of_row[rows]
        values: np.ndarray = self.own_values[0, members]
        if (dropped := members < 0).any():
            values[dropped] = self._evaluate(rows[dropped], np.ravel)
        return values

    def _own_votes(self, rows: np.ndarray) -> np.ndarray:
        """The votes that each row's own class gets; -1 for a row that is no member."""
        members = self.data.member_of_row[rows]
        positive = _pairs.is_positive(len(self.data.class_factors))[:, self.data.row_codes[rows]]
        votes = ((self.own_values[:, members] > 0) == positive).sum(axis=0)
        return np.where(members < 0, -1, votes)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        classes = self.data.classes
        if classes is None:
            return self.single_values(rows)
        if len(classes) == 2:
            return np.asarray(classes[(self.single_values(rows) > 0).astype(np.intp)])
        # A class that wins all its pairs has won the vote. Other rows need the other pairs too.
        labels: np.ndarray = classes[self.data.row_codes[rows]]
        if (open_ := self._own_votes(rows) < len(classes) - 1).any():
            labels[open_] = self._evaluate(rows[open_], self.model._predictions, signs_only=True)
        return labels

    def is_right(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row's class is predicted."""
        classes = self.data.classes
        assert classes is not None
        votes = self._own_votes(rows)
        right: np.ndarray = votes == len(classes) - 1
        # A class with fewer votes than the mean has lost, whatever the other pairs say.
        open_ = ~right & ((votes < 0) | (2 * votes >= len(classes) - 1))
        if open_.any():
            right[open_] = self.predict(rows[open_]) == classes[self.data.row_codes[rows[open_]]]
        return right
