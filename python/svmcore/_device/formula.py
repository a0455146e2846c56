"""A kernel's program, restated as a formula in sums over the features."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._base._types import Floats
from ..kernels._program import LEAST_UNION, Arithmetic, Program, Step


@dataclass(frozen=True)
class Quantity:
    """The similarity or the distance of one measure."""

    measure: int
    kind: str
    is_distance: bool

    def with_itself(self, table: Floats) -> Floats:
        if self.is_distance:
            return np.zeros(len(table))
        return np.asarray((table * table if self.kind == "product" else table).sum(axis=1))


class Formula:
    """Each point carries "extras": s(x, x) for each tanimoto, and a factor for each normalize."""

    def __init__(self, program: Program) -> None:
        self.steps = program.steps()
        self._kinds = [kind for _, kind in program.measures]
        pushes = (step for step in self.steps if step.op in ("similarity", "distance"))
        self.quantities = list(dict.fromkeys(map(self._quantity, pushes)))
        self.steps_with_extras = [s for s in self.steps if s.op in ("tanimoto", "normalize")]

    def _quantity(self, step: Step) -> Quantity:
        return Quantity(step.measure, self._kinds[step.measure], step.op == "distance")

    def quantity_of(self, step: Step) -> int:
        """The position of the similarity or distance that this step pushes."""
        return self.quantities.index(self._quantity(step))

    def extra_of(self, step: Step) -> int:
        return self.steps_with_extras.index(step)

    @property
    def decays(self) -> bool:
        """Whether it is a multiple of exp(-γ dᵖ), for a distance d that a box can bound."""
        first, *rest = self.steps
        if first.op != "distance" or self.quantities[0].kind == "harmonic":
            return False
        if rest and rest[0].op == "power" and rest[0].a > 0:
            rest = rest[1:]
        falls = bool(rest) and rest[0].op == "exp" and rest[0].a < 0
        return falls and all(step.op == "affine" and step.b == 0 for step in rest[1:])

    def extras(self, tables: Sequence[Floats]) -> list[Floats]:
        """Of some points, given the table of each measure."""
        at_itself = _AtItself(self, tables)
        if self.steps_with_extras:
            with np.errstate(all="ignore"):  # results are checked for overflow
                at_itself.run(self.steps)
        return at_itself.extras


@dataclass(frozen=True)
class _AtItself(Arithmetic[Floats]):
    """Computes k(x, x), and notes the extras on the way."""

    formula: Formula
    tables: Sequence[Floats]
    extras: list[Floats] = field(default_factory=list)

    def measure(self, step: Step) -> Floats:
        quantity = self.formula.quantities[self.formula.quantity_of(step)]
        return quantity.with_itself(self.tables[step.measure])

    def tanimoto(self, _: Step, top: Floats) -> Floats:
        self.extras.append(top)
        return top / np.maximum(top, LEAST_UNION)

    def exp(self, step: Step, top: Floats) -> Floats:
        return np.exp(step.a * top)

    def affine(self, step: Step, top: Floats) -> Floats:
        return step.a * top + step.b

    def power(self, step: Step, top: Floats) -> Floats:
        return top**step.a

    def tanh(self, _: Step, top: Floats) -> Floats:
        return np.tanh(top)

    def normalize(self, _: Step, top: Floats) -> Floats:
        self.extras.append(factor := np.where(top > 0, 1 / np.sqrt(top), 0))
        return top * factor * factor

    def add(self, left: Floats, right: Floats) -> Floats:
        return left + right

    def multiply(self, left: Floats, right: Floats) -> Floats:
        return left * right
