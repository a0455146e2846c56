"""A kernel compiled for the core: tables, measures on them, and a postfix expression.

src/cpp/kernel/expression.hpp defines the measures and the operations.
"""

from dataclasses import dataclass, field
from typing import Any

from .. import _data


@dataclass(frozen=True)
class View:
    """A way to get a table from the samples. Equal views are built once; this one is X itself."""

    def table(self, X: Any, others: Any) -> Any:  # noqa: ARG002
        """The table of X. `others` are the samples that X will be compared with."""
        return _data.table(X)


@dataclass
class Program:
    views: list[View] = field(default_factory=list)
    measures: list[tuple[int, str]] = field(default_factory=list)
    nodes: list[tuple[str, int, float, float]] = field(default_factory=list)

    def push(self, op: str, view: View, kind: str, a: float = 0.0) -> None:
        """Push a similarity, a distance or a gaussian. Equal measures are computed once."""
        if view not in self.views:
            self.views.append(view)
        measure = (self.views.index(view), kind)
        if measure not in self.measures:
            self.measures.append(measure)
        self.nodes.append((op, self.measures.index(measure), a, 0.0))

    def apply(self, op: str, a: float = 0.0, b: float = 0.0) -> None:
        self.nodes.append((op, 0, a, b))

    @property
    def code(self) -> tuple[list[tuple[int, str]], list[tuple[str, int, float, float]]]:
        return self.measures, self.nodes

    def tables(self, X: Any, others: Any) -> tuple[Any, ...]:
        return tuple([view.table(X, others) for view in self.views])

    def limit_threads(self, threads: int) -> int:
        """A Python function holds the GIL and need not be thread-safe, so it gets one thread."""
        return 1 if any(kind == "callback" for _, kind in self.measures) else threads
