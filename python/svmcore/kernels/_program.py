"""A kernel compiled for the core: tables, measures on them, and a postfix expression.

src/cpp/kernel/expression.hpp defines the measures and the operations.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._base import _data
from .._base._forking import cached_property
from .._base._types import Checked, Floats
from ._samples import kept_columns, scale_columns, take_columns

_DIAGONAL_BLOCK = 32
LEAST_UNION = 1e-250  # kLeastUnion in expression.hpp


@dataclass(frozen=True)
class View:
    """A way to get a table from the samples. Equal views are built once; this one is X itself."""

    def samples(self, X: Checked) -> Checked:
        """The part of X that this view shows."""
        return X

    def table(self, X: Checked, others: Checked) -> Any:  # noqa: ARG002
        """The table of X. `others` are the samples that X will be compared with."""
        return _data.table(self.samples(X))

    def on(self, positions: tuple[int, ...]) -> "View":
        """Some of the columns that this view shows."""
        return Columns(positions)

    def scaled(self, scales: Floats) -> "View":
        """What this view shows, with each column times its scale."""
        return Rescaled(self, tuple(scales.tolist()))


@dataclass(frozen=True)
class Columns(View):
    """Some columns of X, by their positions in X itself."""

    columns: tuple[int, ...]

    def samples(self, X: Checked) -> Checked:
        return take_columns(X, self.columns)

    def on(self, positions: tuple[int, ...]) -> View:
        return Columns(tuple(self.columns[position] for position in positions))


@dataclass(frozen=True)
class Rescaled(View):
    """X or some of its columns, each times its scale. The table omits those of scale zero."""

    source: View
    scales: tuple[float, ...]

    @cached_property
    def factors(self) -> Floats:
        return np.array(self.scales)

    @cached_property
    def kept(self) -> "Rescaled":
        """This view without its dropped columns."""
        kept = kept_columns(self.factors)
        return self if len(kept) == len(self.scales) else self.on(tuple(kept.tolist()))

    def samples(self, X: Checked) -> Checked:
        return scale_columns(self.source.samples(X), self.factors)

    def table(self, X: Checked, others: Checked) -> Any:  # noqa: ARG002
        return _data.table(self.kept.samples(X))

    def on(self, positions: tuple[int, ...]) -> "Rescaled":
        return Rescaled(self.source.on(positions), tuple(self.scales[at] for at in positions))

    def scaled(self, scales: Floats) -> View:
        return self.source.scaled(self.factors * scales)


class Step(NamedTuple):
    """A node of a program, in which only similarities and distances push.

    A gaussian is a distance and an exp, and a tanimoto takes its measure's similarity from the top.
    """

    position: int
    op: str
    measure: int
    a: float
    b: float


Value = TypeVar("Value")


class Arithmetic(ABC, Generic[Value]):
    """The operations on one kind of value: a device's arrays, CUDA source or ONNX nodes.

    `run` is the only interpreter in Python, and a subclass that lacks an operation cannot be made.
    """

    def run(self, steps: Sequence[Step]) -> Value:
        unary = {
            "tanimoto": self.tanimoto,
            "exp": self.exp,
            "affine": self.affine,
            "power": self.power,
            "tanh": self.tanh,
            "normalize": self.normalize,
        }
        binary = {"add": self.add, "multiply": self.multiply}
        stack: list[Value] = []
        for step in steps:
            if step.op in ("similarity", "distance"):
                stack.append(self.measure(step))
            elif step.op in unary:
                stack.append(unary[step.op](step, stack.pop()))
            elif step.op in binary:
                right = stack.pop()
                stack.append(binary[step.op](stack.pop(), right))
            else:
                raise ValueError(f"The kernel operation {step.op!r} is unknown.")
        return stack.pop()

    @abstractmethod
    def measure(self, step: Step, /) -> Value: ...

    @abstractmethod
    def tanimoto(self, step: Step, top: Value, /) -> Value: ...

    @abstractmethod
    def exp(self, step: Step, top: Value, /) -> Value: ...

    @abstractmethod
    def affine(self, step: Step, top: Value, /) -> Value: ...

    @abstractmethod
    def power(self, step: Step, top: Value, /) -> Value: ...

    @abstractmethod
    def tanh(self, step: Step, top: Value, /) -> Value: ...

    @abstractmethod
    def normalize(self, step: Step, top: Value, /) -> Value: ...

    @abstractmethod
    def add(self, left: Value, right: Value, /) -> Value: ...

    @abstractmethod
    def multiply(self, left: Value, right: Value, /) -> Value: ...


@dataclass
class Program:
    views: list[View] = field(default_factory=list)
    measures: list[tuple[int, str]] = field(default_factory=list)
    nodes: list[tuple[str, int, float, float]] = field(default_factory=list)
    calls_back: bool = False

    def push(self, op: str, view: View, kind: str, a: float = 0.0) -> None:
        """Push a value of a measure, such as its distance. Equal measures are computed once."""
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

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        for op, measure, a, b in self.nodes:
            if op == "gaussian":
                steps.append(Step(len(steps), "distance", measure, 0.0, 0.0))
                steps.append(Step(len(steps), "exp", 0, -float(a), 0.0))
            elif op == "tanimoto":
                steps.append(Step(len(steps), "similarity", measure, 0.0, 0.0))
                steps.append(Step(len(steps), op, measure, 0.0, 0.0))
            else:
                steps.append(Step(len(steps), op, measure, float(a), float(b)))
        return steps

    def tables(self, X: Checked, others: Checked) -> tuple[Any, ...]:
        return tuple([view.table(X, others) for view in self.views])

    def limit_threads(self, threads: int) -> int:
        """A Python function holds the GIL and need not be thread-safe, so it gets one thread."""
        return 1 if self.calls_back else threads

    def gram(self, A: Checked, B: Checked, threads: int) -> np.ndarray:
        """The kernel's values between checked samples."""
        right = self.tables(B, B)
        left = right if A is B else self.tables(A, B)
        return _core.gram_matrix(left, right, self.code, self.limit_threads(threads))

    def diagonal(self, X: Checked) -> np.ndarray:
        """k(x, x) of checked samples. A function gives only whole blocks: these are small."""
        starts = range(0, _data.count_rows(X), _DIAGONAL_BLOCK)
        blocks = (_data.take_rows(X, slice(at, at + _DIAGONAL_BLOCK)) for at in starts)
        return np.concatenate([self.gram(block, block, 1).diagonal().copy() for block in blocks])
