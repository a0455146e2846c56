"""One solution on one fold, and its predictions, taken from the solver's gradient where it can."""

import copy
import math
from typing import Any

import numpy as np

from .._base import _data
from .._base._forking import cached_property
from .._engines.solver import Solution, Solver
from .._engines.training_set import TrainingSet
from .._model import Model
from .._spec import _pairs
from .._spec.options import Settings
from .._train.calibration import calibrate, decision_values
from ..kernels import Kernel
from ..kernels._external import Precomputed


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
    def __init__(
        self, solver: Solver, settings: Settings, solution: Solution, threads: int
    ) -> None:
        self.solver = solver
        self.data = solver.data
        self.settings = settings
        self.solution = solution
        self._threads = threads

    def _model(self, **parts: Any) -> Model:
        return self.solver.model(self.solution, self.solution.report(self.settings.tol), **parts)

    @cached_property
    def model(self) -> Model:
        return self._model()

    def calibrated_model(self) -> Model:
        """The model with probabilities, for which the fold's test rows are not looked at."""
        sigmoids, _ = calibrate(
            self.solver, self.settings, self.solution, seed=0, deadline=math.inf, observer=None
        )
        return self._model(sigmoids=sigmoids)

    @cached_property
    def own_values(self) -> np.ndarray:
        """Each member's decision values in the pairs of its own class, as [slot, member]."""
        return decision_values(self.data, self.solution)

    def _samples(self, rows: np.ndarray) -> Any:
        return _data.take_rows(self.data.X, rows)

    def single_values(self, rows: np.ndarray) -> np.ndarray:
        """f(x) on these rows, for regression or two classes."""
        members = self.data.member_of_row[rows]
        values: np.ndarray = self.own_values[0, members]
        if (dropped := members < 0).any():
            samples = self._samples(rows[dropped])
            values[dropped] = self.model.decision_function(samples, n_jobs=self._threads)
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
            labels[open_] = self.model.predict(self._samples(rows[open_]), n_jobs=self._threads)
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
