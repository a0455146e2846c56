"""A kernel compiled for the core: tables, measures on them, and a postfix expression.

src/cpp/kernel/expression.hpp defines the measures and the operations.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from ._samples import take_columns

_DIAGONAL_BLOCK = 32


@dataclass(frozen=True)
class View:
    """A way to get a table from the samples. Equal views are built once; this one is X itself."""

    def samples(self, X: Any) -> Any:
        """The part of X that this view shows."""
        return X

    def table(self, X: Any, others: Any) -> Any:  # noqa: ARG002
        """The table of X. `others` are the samples that X will be compared with."""
        return _data.table(self.samples(X))


@dataclass(frozen=True)
class Columns(View):
    """Some columns of X, by their positions in X itself."""

    columns: tuple[int, ...]

    def samples(self, X: Any) -> Any:
        return take_columns(X, self.columns)


@dataclass
class Program:
    views: list[View] = field(default_factory=list)
    measures: list[tuple[int, str]] = field(default_factory=list)
    nodes: list[tuple[str, int, float, float]] = field(default_factory=list)
    calls_back: bool = False

    def push(self, op: str, view: View, kind: str, a: float = 0.0) -> None:
        """Push a similarity, a distance or a gaussian. Equal measures are computed once."""
        if view not in self.views:
            self.views.append(view)
        measure = (self.views.index(view), kind)
        if measure not in self.measures:
            self.measures.append(measure)
        self.nodes.append((op, self.measures.index(measure), a, 0.0))
        self.calls_back |= kind == "callback"

    def apply(self, op: str, a: float = 0.0, b: float = 0.0) -> None:
        self.nodes.append((op, 0, a, b))

    @property
    def code(self) -> tuple[list[tuple[int, str]], list[tuple[str, int, float, float]]]:
        return self.measures, self.nodes

    def tables(self, X: Any, others: Any) -> tuple[Any, ...]:
        return tuple([view.table(X, others) for view in self.views])

    def limit_threads(self, threads: int) -> int:
        """A Python function holds the GIL and need not be thread-safe, so it gets one thread."""
        return 1 if self.calls_back else threads

    def gram(self, A: Any, B: Any, threads: int) -> np.ndarray:
        """The kernel's values between checked samples."""
        right = self.tables(B, B)
        left = right if A is B else self.tables(A, B)
        return _core.gram_matrix(left, right, self.code, self.limit_threads(threads))

    def diagonal(self, X: Any) -> np.ndarray:
        """k(x, x) of checked samples. A function gives only whole blocks: these are small."""
        starts = range(0, _data.count_rows(X), _DIAGONAL_BLOCK)
        blocks = (_data.take_rows(X, slice(at, at + _DIAGONAL_BLOCK)) for at in starts)
        return np.concatenate([self.gram(block, block, 1).diagonal().copy() for block in blocks])
