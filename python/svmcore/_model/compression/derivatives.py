"""A kernel's values between vectors and rows, with their derivatives by the vectors.

Each operation of the kernel's program leaves a function that sends a gradient by its result back to
its operands. Tables are [vector, row].
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._base import _data
from ..._base._types import Features
from ...kernels._program import Arithmetic, Columns, Program, Rescaled, Step, View

_SMOOTHING = 1e-4  # of the mean distance; a root has no derivative where a vector lies on a row


class Traced(NamedTuple):
    value: np.ndarray
    back: Callable[[np.ndarray], object] = lambda _: None  # a constant sends nothing on

    def send(self, gradient: np.ndarray) -> None:
        spread = tuple(at for at in (0, 1) if self.value.shape[at] < gradient.shape[at])
        self.back(gradient.sum(axis=spread, keepdims=True) if spread else gradient)

    def mapped(self, value: np.ndarray, slope: Callable[[], np.ndarray | float]) -> "Traced":
        return Traced(value, lambda gradient: self.send(gradient * slope()))


def _sum(a: Traced, b: Traced) -> Traced:
    return Traced(a.value + b.value, lambda g: (a.send(g), b.send(g)))


def _product(a: Traced, b: Traced) -> Traced:
    return Traced(a.value * b.value, lambda g: (a.send(g * b.value), b.send(g * a.value)))


def _inverse_power(a: Traced, exponent: float) -> Traced:
    """Zero where its operand is not positive."""
    base = np.where(a.value > 0, a.value, np.inf)
    return a.mapped(value := base**-exponent, lambda: -exponent * value / base)


def reads_vectors(program: Program) -> bool:
    of_vectors = all(type(view) in (View, Columns, Rescaled) for view in program.views)
    return of_vectors and all(k in ("product", "minimum", "harmonic") for _, k in program.measures)


def _add_through(view: View, gradient: np.ndarray, total: np.ndarray) -> None:
    """Add a gradient by what the view shows to that by the vectors."""
    if isinstance(view, Rescaled):
        _add_through(view.source, gradient * view.factors, total)
    elif isinstance(view, Columns):
        np.add.at(total.T, list(view.columns), gradient.T)
    else:
        total += gradient


class _Product:
    """The measure Σ xᵢzᵢ, and its distance ‖x − z‖². Gradients collect in `total`."""

    def __init__(self, x: Features, dtype: type) -> None:
        self._x: Any = x.astype(dtype)
        if _data.is_sparse(x):
            self._centre, self._centred = np.zeros(x.shape[1]), self._x
            self._squares: np.ndarray = np.asarray(x.multiply(x).sum(axis=1), dtype).reshape(1, -1)
        else:  # far from the origin, the squares would cancel
            self._centre = np.median(x, axis=0)
            self._centred = (x - self._centre).astype(dtype)
            self._squares = np.einsum("rc,rc->r", self._centred, self._centred)[None]

    def similarity(self, z: np.ndarray, total: np.ndarray) -> Traced:
        x = self._x
        return Traced(z.astype(x.dtype) @ x.T, lambda g: total.__iadd__(g @ x))

    def distance(self, z: np.ndarray, total: np.ndarray) -> Traced:
        x = self._centred
        z = (z - self._centre).astype(x.dtype)
        value = (-2 * z) @ x.T
        value += self._squares
        value += np.einsum("vc,vc->v", z, z)[:, None]
        ones = np.ones((x.shape[0], 1), x.dtype)
        return Traced(value, lambda g: total.__iadd__(2 * ((g @ ones) * z - g @ x)))

    def own(self, z: np.ndarray, total: np.ndarray) -> tuple[Traced, Traced]:
        x = self._x
        squares = x.multiply(x) if _data.is_sparse(x) else x * x
        of_vectors = (z * z).sum(axis=1, keepdims=True).astype(x.dtype)
        of_rows = Traced(np.asarray(squares.sum(axis=1)).reshape(1, -1))
        return of_rows, Traced(of_vectors, lambda g: total.__iadd__(2 * g * z))


class _ByEntry:
    """The measures "minimum" and "harmonic". Their similarity is half of Σx + Σz − distance."""

    def __init__(self, x: Features, dtype: type, *, harmonic: bool) -> None:
        self._columns: np.ndarray = np.ascontiguousarray(_data.dense(x).T, dtype)
        self._harmonic = harmonic

    def distance(self, z: np.ndarray, total: np.ndarray) -> Traced:
        columns = self._columns
        pairs = list(zip(columns, z.T.astype(columns.dtype)[:, :, None], strict=True))

        def ratio(x: np.ndarray, own: np.ndarray) -> np.ndarray:
            return np.asarray((own - x) / np.maximum(own + x, 1e-30))

        def back(gradient: np.ndarray) -> None:
            for at, (x, own) in enumerate(pairs):
                slope = 1 - (1 - ratio(x, own)) ** 2 if self._harmonic else np.sign(own - x)
                total[:, at] += np.einsum("vr,vr->v", gradient, slope)

        value = np.zeros((len(z), columns.shape[1]), columns.dtype)
        for x, own in pairs:
            value += (own - x) * ratio(x, own) if self._harmonic else np.abs(own - x)
        return Traced(value, back)

    def similarity(self, z: np.ndarray, total: np.ndarray) -> Traced:
        apart = self.distance(z, total)
        twice = _sum(_sum(*self.own(z, total)), apart.mapped(-apart.value, lambda: -1.0))
        return twice.mapped(twice.value / 2, lambda: 0.5)

    def own(self, z: np.ndarray, total: np.ndarray) -> tuple[Traced, Traced]:
        of_vectors = z.sum(axis=1, keepdims=True).astype(self._columns.dtype)
        return Traced(self._columns.sum(axis=0)[None]), Traced(of_vectors, total.__iadd__)


class _Tracing(Arithmetic[list[Traced]]):
    """A value is k(z, x); and then k(x, x) and k(z, z), if a normalisation will need them."""

    def __init__(
        self,
        measures: list[tuple[_Product | _ByEntry, np.ndarray, np.ndarray]],
        *,
        with_diagonals: bool,
    ) -> None:
        self._measures, self._with_diagonals = measures, with_diagonals

    def measure(self, step: Step) -> list[Traced]:
        measure, z, total = self._measures[step.measure]
        if step.op == "distance":
            top = measure.distance(z, total)
            return [top] + [Traced(np.zeros((1, 1), top.value.dtype))] * 2 * self._with_diagonals
        diagonals = measure.own(z, total) if self._with_diagonals else ()
        return [measure.similarity(z, total), *diagonals]

    def tanimoto(self, step: Step, top: list[Traced]) -> list[Traced]:
        (measure, z, total), (shared, *diagonals) = self._measures[step.measure], top
        union = _sum(_sum(*measure.own(z, total)), shared.mapped(-shared.value, lambda: -1.0))
        ones = (Traced(np.sign(each.value)) for each in diagonals)
        return [_product(shared, _inverse_power(union, 1)), *ones]

    def exp(self, step: Step, top: list[Traced]) -> list[Traced]:
        def of(t: Traced) -> Traced:
            value = step.a * t.value
            # Values so small that they slow the processor down count for nothing anyway.
            np.exp(np.maximum(value, -30, out=value), out=value)
            return t.mapped(value, lambda: step.a * value)

        return list(map(of, top))

    def affine(self, step: Step, top: list[Traced]) -> list[Traced]:
        return [t.mapped(step.a * t.value + step.b, lambda: step.a) for t in top]

    def power(self, step: Step, top: list[Traced]) -> list[Traced]:
        def of(t: Traced, a: float = step.a) -> Traced:
            if a.is_integer():
                lower = np.ones_like(t.value) if a >= 0 else t.value ** (a - 1)
                for _ in range(int(a) - 1):  # far quicker than a power of a negative number
                    lower *= t.value
                return t.mapped(lower * t.value if a else lower, lambda: a * lower)
            base = np.maximum(t.value, 0)
            least = _SMOOTHING * float(base.mean()) or 1.0
            return t.mapped(base**a, lambda: a * (base + least) ** (a - 1))

        return list(map(of, top))

    def tanh(self, _: Step, top: list[Traced]) -> list[Traced]:
        def of(t: Traced) -> Traced:
            return t.mapped(value := np.tanh(t.value), lambda: 1 - value * value)

        return list(map(of, top))

    def normalize(self, _: Step, top: list[Traced]) -> list[Traced]:
        value, *diagonals = top
        for diagonal in diagonals:
            value = _product(value, _inverse_power(diagonal, 0.5))
        return [value, *(Traced(np.sign(each.value)) for each in diagonals)]

    def add(self, left: list[Traced], right: list[Traced]) -> list[Traced]:
        return list(map(_sum, left, right))

    def multiply(self, left: list[Traced], right: list[Traced]) -> list[Traced]:
        return list(map(_product, left, right))


class KernelOnRows:
    """A kernel with some rows as its second argument."""

    def __init__(self, program: Program, X: Features, dtype: type) -> None:
        self._steps = program.steps()
        self._views = [program.views[at] for at, _ in program.measures]
        self._measures = [
            _Product(view.samples(X), dtype)
            if kind == "product"
            else _ByEntry(view.samples(X), dtype, harmonic=kind == "harmonic")
            for view, (_, kind) in zip(self._views, program.measures, strict=True)
        ]

    def __call__(self, Z: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The values, and the way from a gradient by them to that by Z. It may be taken once."""
        shown = [np.asarray(view.samples(Z)) for view in self._views]
        totals = [np.zeros(z.shape) for z in shown]
        tracing = _Tracing(
            list(zip(self._measures, shown, totals, strict=True)),
            with_diagonals=any(step.op == "normalize" for step in self._steps),
        )
        result = tracing.run(self._steps)[0]

        def back(gradient: np.ndarray) -> np.ndarray:
            result.send(gradient)
            by_vectors = np.zeros(Z.shape)
            for view, total in zip(self._views, totals, strict=True):
                _add_through(view, total, by_vectors)
            return by_vectors

        return result.value, back
