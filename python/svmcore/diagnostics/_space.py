"""Some samples as points in a kernel's feature space."""

import math
from typing import Any

import numpy as np

from .._base import _data
from .._base._forking import cached_property
from .._base._types import Checked
from .._engines.choice import choose_engine
from .._engines.training_set import TrainingSet
from .._spec.options import Options
from ..kernels import Kernel, Linear
from ..kernels._external import Precomputed

_VALUES_AT_ONCE = 2**23
_BALL_ACCURACY = 1e-5


class FeatureSpace:
    """Checked samples under a resolved kernel. With a precomputed one, X is their Gram matrix."""

    def __init__(self, kernel: Kernel, X: Checked, threads: int) -> None:
        # A shift changes no distance, and far from the origin x·z would lose its digits.
        if isinstance(kernel, Linear) and isinstance(X, np.ndarray):
            X = X - X.mean(axis=0, dtype=np.float64)
        self._X = X
        self._kernel = kernel
        self._program = None if isinstance(kernel, Precomputed) else kernel._program()
        self._threads = threads

    @cached_property
    def _diagonal(self) -> np.ndarray:
        values = np.diag(self._X) if self._program is None else self._program.diagonal(self._X)
        return np.asarray(values, dtype=np.float64)

    def _kernel_rows(self, rows: np.ndarray) -> Any:
        if self._program is None:
            return self._X[rows]
        return self._program.gram(_data.take_rows(self._X, rows), self._X, self._threads)

    def farthest(self, rows: np.ndarray) -> np.ndarray:
        """The squared distance from each of these rows to the sample farthest from it."""
        squares: np.ndarray = self._diagonal[rows]
        step = max(_VALUES_AT_ONCE // len(self._diagonal), 32)
        for at in range(0, len(rows), step):
            values = self._kernel_rows(rows[at : at + step])
            squares[at : at + step] += (self._diagonal - 2 * values).max(axis=1)
        return squares

    def radius(self) -> float:
        """The radius of the smallest enclosing ball, from above.

        Its centre is Σ b φ(x), where b ≥ 0 with Σ b = 1 minimises ½ bᵀKb - ½ Σ b k(x, x). That is
        the one-class problem with a linear term, and R² is -2 times the minimum. At any b, no
        sample is farther from the centre than -2 (objective - gap), squared.
        """
        reach = self.farthest(np.zeros(1, np.int64))[0]  # between R² and 4 R²
        if reach <= 0:
            return 0.0
        options = Options.checked("one_class")
        data = TrainingSet.checked(self._X, None, self._kernel, options, threads=self._threads)
        one_each = np.bincount(data.rows, minlength=len(self._diagonal)).astype(float)
        data = data.with_weights(one_each).with_targets(self._diagonal[data.rows] / 2)
        options = options.replace(nu=1 / len(data), tol=_BALL_ACCURACY * reach / 4)
        reports = choose_engine(data, self._kernel, options, self._threads).solve(options).reports
        return math.sqrt(max(2 * (reports.gap[0] - reports.dual_objective[0]), 0))
