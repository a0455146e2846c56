"""The support vectors of a model, and the sums of kernel values over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._base._forking import cached_property
from .._spec import _pairs
from ..kernels import Kernel
from ..kernels._external import Precomputed
from ..kernels._program import Program
from ..kernels._strings import question_letters


@dataclass(frozen=True, kw_only=True, eq=False)
class Expansion:
    kernel: Kernel
    support: np.ndarray  # row numbers in the training data, class after class
    vectors: Any  # those rows; empty for a precomputed kernel
    n_support: np.ndarray  # by class
    dual_coef: np.ndarray  # [slot, support vector]; see _pairs

    @cached_property
    def _evaluator(self) -> tuple[Program, _core.Predictor]:
        program = self.kernel._program()
        if isinstance(self.kernel, Precomputed):
            tables, rows = (np.empty((0, self.support.max(initial=0) + 1)),), self.support
        else:
            tables, rows = program.tables(self.vectors, self.vectors), np.arange(len(self.support))
        class_starts = np.concatenate([[0], np.cumsum(self.n_support)])
        return program, _core.Predictor(tables, program.code, rows, class_starts, self.dual_coef)

    @cached_property
    def _letters(self) -> list[set[str]]:
        return [set().union(*strings) for strings in self.kernel._texts(self.vectors)]

    def question_strings(self, X: Any) -> None:
        if isinstance(X, list) and len(self.support):  # text comes in no other form
            for strings, known in zip(self.kernel._texts(X), self._letters, strict=True):
                question_letters(strings, known)

    @property
    def codes(self) -> np.ndarray:
        """Each support vector's position among the classes."""
        return np.repeat(np.arange(len(self.n_support)), self.n_support)

    def sums(self, X: Any, threads: int, signs_with: np.ndarray | None = None) -> np.ndarray:
        """Σ coef·k(support vector, x) for checked samples, with a column for each pair.

        If `signs_with` gives the intercepts, only the signs that they lead to are exact.
        """
        program, predictor = self._evaluator
        tables = program.tables(X, self.vectors)
        return predictor.decide(tables, signs_with, program.limit_threads(threads))

    def collapses_well(self) -> bool:
        """Whether a dense w for each pair takes little more room than the vectors do."""
        stored = self.vectors.nnz if _data.is_sparse(self.vectors) else self.vectors.size
        needed: int = _pairs.pair_count(len(self.n_support)) * self.vectors.shape[1]
        return needed <= max(2 * int(stored), 2**20)

    def linear_coef(self, origin: np.ndarray | None = None) -> np.ndarray:
        """w = Σ coef·(support vector - origin) for each pair."""
        origin = np.zeros(self.vectors.shape[1]) if origin is None else origin
        class_starts = np.concatenate([[0], np.cumsum(self.n_support)])
        return _core.linear_coef(_data.table(self.vectors), class_starts, self.dual_coef, origin)
