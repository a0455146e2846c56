"""A kernel's program, restated as a formula in sums over the features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..kernels._program import LEAST_UNION, Arithmetic, Program, Step

# Numbers on a device. CuPy has no types of its own, and its arrays have the interface of NumPy's.
Array: TypeAlias = NDArray[np.floating]

LEAST_FLOAT32_UNION = 1e-30  # stands in for LEAST_UNION, which float32 cannot hold


class Namespace(Protocol):
    """NumPy, CuPy or another module of functions that make arrays."""

    float64: type[np.float64]

    def __getattr__(self, name: str) -> Callable[..., Array]: ...


@dataclass(frozen=True)
class Term:
    """What one feature adds to a sum, for the entries x and z: in CUDA, and for arrays."""

    source: str
    arrays: Callable[[Namespace, Array, Array], Array]


def _over_sum(xp: Namespace, numerator: Array, total: Array) -> Array:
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


class Formula:
    """Each point carries "extras": s(x, x) for each quantity, then a factor for each normalize."""

    def __init__(self, program: Program) -> None:
        self.quantities: list[Quantity] = []
        self.steps = program.steps()
        self._kinds = [kind for _, kind in program.measures]
        # The most by which the kernel multiplies an error in a distance. A root has no such bound.
        self.steepness: list[float] = []
        for op, measure, a, _ in program.nodes:
            if op not in ("similarity", "distance", "gaussian", "tanimoto"):
                continue
            quantity = Quantity(measure, self._kinds[measure], op in ("distance", "gaussian"))
            if quantity not in self.quantities:
                self.quantities.append(quantity)
                self.steepness.append(0.0)
            index = self.quantities.index(quantity)
            self.steepness[index] = max(self.steepness[index], math.inf if op == "distance" else a)

    def quantity_of(self, step: Step) -> int:
        """The position of the similarity or distance that this step pushes."""
        kind = self._kinds[step.measure]
        return self.quantities.index(Quantity(step.measure, kind, step.op == "distance"))

    def extra_of(self, step: Step) -> int:
        """The row of the extras that has this normalize's factor."""
        before = sum(other.op == "normalize" for other in self.steps[: step.position])
        return len(self.quantities) + before

    def run(
        self,
        xp: Namespace,
        quantities: Sequence[Array],
        both_selves: Callable[[int], Array],
        normalize: Callable[[int, Array], Array],
    ) -> Array:
        """`both_selves` gives s(x, x) + s(z, z) for a quantity."""
        return _OnArrays(self, xp, quantities, both_selves, normalize).run(self.steps)

    def diagonal(self, xp: Namespace, selves: Sequence[Array]) -> tuple[Array, Array]:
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
        diagonal = self.run(xp, at_itself, lambda q: 2 * selves[q], normalize)
        return diagonal, xp.stack([*selves, *factors])


@dataclass(frozen=True)
class _OnArrays(Arithmetic[Array]):
    formula: Formula
    xp: Namespace
    quantities: Sequence[Array]
    both_selves: Callable[[int], Array]
    times_factors: Callable[[int, Array], Array]

    def measure(self, step: Step) -> Array:
        return self.quantities[self.formula.quantity_of(step)]

    def tanimoto(self, step: Step, top: Array) -> Array:
        xp, union = self.xp, self.both_selves(self.formula.quantity_of(step)) - top
        least = LEAST_FLOAT32_UNION if top.dtype == xp.float32 else LEAST_UNION
        return top / xp.where(union < least, least * xp.ones_like(union), union)

    def exp(self, step: Step, top: Array) -> Array:
        return self.xp.exp(step.a * top)

    def affine(self, step: Step, top: Array) -> Array:
        return step.a * top + step.b

    def power(self, step: Step, top: Array) -> Array:
        return self.xp.sqrt(top) if step.a == 0.5 else top**step.a

    def tanh(self, _: Step, top: Array) -> Array:
        return self.xp.tanh(top)

    def normalize(self, step: Step, top: Array) -> Array:
        return self.times_factors(self.formula.extra_of(step), top)

    def add(self, left: Array, right: Array) -> Array:
        return left + right

    def multiply(self, left: Array, right: Array) -> Array:
        return left * right
