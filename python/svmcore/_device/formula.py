"""A kernel's program, restated as a formula in sums over the features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..kernels._program import Program

Array: TypeAlias = Any  # of a device's namespace


@dataclass(frozen=True)
class Term:
    """What one feature adds to a sum, for the entries x and z: in CUDA, and for arrays."""

    source: str
    arrays: Callable[[Any, Array, Array], Array]


def _over_sum(xp: Any, numerator: Array, total: Array) -> Array:
    return numerator / xp.where(total == 0, xp.ones_like(total), total)


# By measure, and by whether the sum is its distance. Products x·z are left to the matrix product.
TERMS = {
    ("product", True): Term("(x - z) * (x - z)", lambda _, x, z: (x - z) ** 2),
    ("minimum", False): Term("x < z ? x : z", lambda xp, x, z: xp.minimum(x, z)),
    ("minimum", True): Term("fabs(x - z)", lambda xp, x, z: xp.abs(x - z)),
    ("harmonic", False): Term(
        "x + z == 0 ? 0 : 2 * x * z / (x + z)", lambda xp, x, z: _over_sum(xp, 2 * x * z, x + z)
    ),
    ("harmonic", True): Term(
        "x + z == 0 ? 0 : (x - z) * (x - z) / (x + z)",
        lambda xp, x, z: _over_sum(xp, (x - z) ** 2, x + z),
    ),
}


@dataclass(frozen=True)
class Quantity:
    """The similarity or the distance of one measure."""

    measure: int
    kind: str
    is_distance: bool


@dataclass(frozen=True)
class Step:
    op: str  # "push", or an operation of src/cpp/kernel/expression.hpp that pops
    index: int = 0  # for "push", a quantity; for "normalize", how many came before
    a: float = 0.0
    b: float = 0.0


class Formula:
    """Each point carries "extras": s(x, x) for each quantity, then a factor for each normalize."""

    def __init__(self, program: Program) -> None:
        self.quantities: list[Quantity] = []
        self.steps: list[Step] = []
        # The most by which the kernel multiplies an error in a distance. A root has no such bound.
        self.steepness: list[float] = []
        normalizations = 0
        for op, measure, a, b in program.nodes:
            if op not in ("similarity", "distance", "gaussian"):
                self.steps.append(Step(op, normalizations, float(a), float(b)))
                normalizations += op == "normalize"
                continue
            quantity = Quantity(measure, program.measures[measure][1], op != "similarity")
            if quantity not in self.quantities:
                self.quantities.append(quantity)
                self.steepness.append(0.0)
            index = self.quantities.index(quantity)
            self.steepness[index] = max(self.steepness[index], math.inf if op == "distance" else a)
            self.steps.append(Step("push", index))
            if op == "gaussian":
                self.steps.append(Step("exp", a=-float(a)))

    def run(
        self, xp: Any, quantities: Sequence[Array], normalize: Callable[[int, Array], Array]
    ) -> Array:
        stack: list[Array] = []
        for step in self.steps:
            top = quantities[step.index] if step.op == "push" else stack.pop()
            match step.op:
                case "exp":
                    top = xp.exp(step.a * top)
                case "affine":
                    top = step.a * top + step.b
                case "power":
                    top = xp.sqrt(top) if step.a == 0.5 else top**step.a
                case "tanh":
                    top = xp.tanh(top)
                case "normalize":
                    top = normalize(len(self.quantities) + step.index, top)
                case "add":
                    top = stack.pop() + top
                case "multiply":
                    top = stack.pop() * top
            stack.append(top)
        return stack.pop()

    def diagonal(self, xp: Any, selves: Sequence[Array]) -> tuple[Array, Array]:
        """k(x, x) and the extras, given s(x, x) for each quantity."""
        factors = []

        def normalize(_: int, top: Array) -> Array:
            positive = top > 0
            root = xp.sqrt(xp.where(positive, top, xp.ones_like(top)))
            factors.append(xp.where(positive, 1 / root, xp.zeros_like(top)))
            return top * factors[-1] * factors[-1]

        at_itself = [
            xp.zeros_like(own) if quantity.is_distance else own
            for quantity, own in zip(self.quantities, selves, strict=True)
        ]
        return self.run(xp, at_itself, normalize), xp.stack([*selves, *factors])
