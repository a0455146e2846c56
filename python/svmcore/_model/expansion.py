"""The support vectors of a model, and the sums of kernel values over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._base._forking import cached_property
from .._base._types import Floats, Integers
from .._spec.schemes import Scheme
from ..kernels import Kernel
from ..kernels._external import Precomputed
from ..kernels._strings import question_letters


@dataclass(frozen=True, kw_only=True, eq=False)
class Expansion:
    kernel: Kernel
    support: np.ndarray  # row numbers in the training data, class after class
    vectors: Any  # those rows; empty for a precomputed kernel
    n_support: np.ndarray  # by class
    dual_coef: np.ndarray  # [slot, support vector]; see Scheme

    @cached_property
    def _letters(self) -> list[set[str]]:
        return [set().union(*strings) for strings in self.kernel._texts(self.vectors)]

    def question_strings(self, X: object) -> None:
        if isinstance(X, list) and len(self.support):  # text comes in no other form
            for strings, known in zip(self.kernel._texts(X), self._letters, strict=True):
                question_letters(strings, known)

    @property
    def class_starts(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.n_support)])

    @property
    def codes(self) -> np.ndarray:
        """Each support vector's position among the classes."""
        return np.repeat(np.arange(len(self.n_support)), self.n_support)

    def collapses_well(self, scheme: Scheme) -> bool:
        """Whether a dense w for each function takes little more room than the vectors do."""
        stored = self.vectors.nnz if _data.is_sparse(self.vectors) else self.vectors.size
        needed: int = scheme.functions * self.vectors.shape[1]
        return needed <= max(2 * int(stored), 2**20)

    def linear_coef(self, scheme: Scheme, origin: Floats | None = None) -> Floats:
        """w = Σ coef·(support vector - origin) for each function."""
        origin = np.zeros(self.vectors.shape[1]) if origin is None else origin
        return _core.linear_coef(
            _data.table(self.vectors), scheme, self.class_starts, self.dual_coef, origin
        )


class HostPredictor:
    """An expansion in the form that the core evaluates."""

    def __init__(self, expansion: Expansion, scheme: Scheme) -> None:
        self._vectors = vectors = expansion.vectors
        self._program = program = expansion.kernel._program()
        if isinstance(expansion.kernel, Precomputed):
            rows = expansion.support
            tables: tuple[Any, ...] = (np.empty((0, rows.max(initial=0) + 1)),)
        else:
            tables, rows = program.tables(vectors, vectors), np.arange(len(expansion.support))
        self._core = _core.Predictor(
            tables, program.code, rows, scheme, expansion.class_starts, expansion.dual_coef
        )

    def sums(self, X: Any, threads: int, signs_with: Floats | None = None) -> Floats:
        """Σ coef·k(support vector, x) for checked samples, with a column for each function.

        If `signs_with` gives the intercepts, only the labels that they lead to are exact.
        """
        tables = self._program.tables(X, self._vectors)
        return self._core.decide(tables, signs_with, self._program.limit_threads(threads))
