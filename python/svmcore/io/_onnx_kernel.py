"""A kernel's program as a part of an ONNX graph, against a few of the vectors at a time."""

import math
from typing import Any

import numpy as np

from .._base import _data
from .._base._forking import cached_property
from .._base._types import Features, Floats, Integers
from ..kernels import Kernel
from ..kernels._program import LEAST_UNION, Arithmetic, Columns, Rescaled, Step, View
from ._onnx_graph import Graph

_SPARSE_SHARE = 0.02  # of a vector's entries, below which it pays to store no others
_GAUSSIAN_ERROR, _ROOT_ERROR = 1e-10, 1e-6  # that cancellation may cause in a kernel value
_UNIT = 2.0**-53
_SORTING_COLUMNS = 64
_WORTH_PICKING = 0.8  # a part that uses less than this share of the columns is multiplied by those


def _harmless_error(steps: list[Step], measure: int, largest: float) -> float:
    """In a squared distance of at most `largest`, given what the program does to it next."""
    least = math.inf
    for step, after, last in zip(steps, steps[1:], [*steps[2:], None], strict=False):
        if (step.op, step.measure) != ("distance", measure):
            continue
        if after.op == "exp" and after.a:
            least = min(least, _GAUSSIAN_ERROR / abs(after.a))
        elif after.op == "power" and 0 < after.a < 1:
            decays = last is not None and last.op == "exp" and last.a
            unit = 1 / abs(last.a) if last and decays else largest**after.a
            least = min(least, (_ROOT_ERROR * unit) ** (1 / after.a))
    return least


def _row_squares(z: Any) -> Floats:
    return np.asarray((z.multiply(z) if _data.is_sparse(z) else z * z).sum(axis=1)).ravel()


class _Measure:
    """One measure between the vectors and the samples x. See kernel/expression.hpp.

    Distances come from ‖x‖² + ‖z‖² − 2x·z about the vectors' centre. The columns that are so wide
    that this would cancel are left out of it, and their differences are squared instead.
    """

    def __init__(self, g: Graph, x: str, vectors: Any, kind: str, dtype: type) -> None:
        self._g, self._x, self._kind, self._dtype = g, x, kind, dtype
        count, columns = vectors.shape
        is_thin = _data.is_sparse(vectors) and vectors.nnz <= _SPARSE_SHARE * count * columns
        self._is_sparse = is_thin and kind == "product"
        g.reserve(0 if self._is_sparse else count * columns)
        self._z: Any = (vectors if self._is_sparse else _data.dense(vectors)).astype(np.float64)
        self._centre = np.zeros(columns) if self._is_sparse else np.median(self._z, axis=0)
        self._wide = np.empty(0, np.int64)
        self.depth = 1 if kind == "product" else columns  # numbers held for each kernel value

    def set_wide_columns_apart(self, steps: list[Step], measure: int) -> None:
        if self._kind != "product":
            return
        reach = _data.dense(abs(self._z if self._is_sparse else self._z - self._centre).max(axis=0))
        order = np.argsort(squares := np.ravel(reach) ** 2)
        totals = np.cumsum(squares[order])
        if self._is_sparse:  # no row has many of the columns
            totals = np.minimum(totals, squares[order] * np.diff(self._z.indptr).max())
        harmless = _harmless_error(steps, measure, totals[-1])
        self._wide = np.sort(order[4 * _UNIT * totals > harmless])
        self.depth = max(self.depth, len(self._wide))

    def arranged(self, own: Integers) -> Integers:
        """In an order in which adjacent vectors have about as many entries, or the same ones."""
        if self._is_sparse:
            return own[np.argsort(np.diff(self._z.indptr)[own], kind="stable")]
        filled = self._z[own] != self._centre
        by_use = np.argsort(-filled.sum(axis=0), kind="stable")[:_SORTING_COLUMNS]
        return own[np.lexsort(filled.T[by_use[::-1]])]

    @cached_property
    def _is_narrow(self) -> Floats:
        return np.isin(np.arange(len(self._centre)), self._wide, invert=True).astype(float)

    @cached_property
    def _centred(self) -> str:
        g = self._g
        x = g("Sub", self._x, self._centre[:, None]) if self._centre.any() else self._x
        x = g("Mul", x, self._is_narrow[:, None]) if len(self._wide) else x
        return g.cast(x, self._dtype)

    @cached_property
    def _extended(self) -> str:
        """The centred x, its square, and 1. One product with it gives any multiple of distances."""
        g, x = self._g, self._centred
        stacked = g("Concat", x, g.row_sums(g("Mul", x, x), axis=0), axis=0)
        return g("Pad", stacked, np.array([0, 0, 1, 0]), np.array(1, self._dtype))

    @cached_property
    def _own_x(self) -> str:
        g, x = self._g, self._x
        return g.row_sums(g("Mul", x, x) if self._kind == "product" else x, axis=0)

    def own(self, part: Integers) -> tuple[str, Floats]:
        """s(x, x) as a row, and s(z, z) as a column."""
        z = self._z[part]
        return self._own_x, (_row_squares(z) if self._kind == "product" else z.sum(axis=1))[:, None]

    def _product(self, z: Any, x: str) -> str:
        g, z = self._g, z.astype(self._dtype)
        if not self._is_sparse:
            used = np.flatnonzero(z.any(axis=0))
            if not 0 < len(used) < _WORTH_PICKING * z.shape[1]:
                return g("MatMul", z, x)
            return g("MatMul", z[:, used], g("Gather", x, used))
        counts = np.diff(z.indptr)
        self.depth = max(self.depth, depth := max(int(counts.max()), 1))
        g.reserve(2 * depth * len(counts))
        filled = np.arange(depth) < counts[:, None]
        positions, weights = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, self._dtype)
        positions[filled], weights[filled] = z.indices, z.data
        return g("Flatten", g("MatMul", weights[:, None], g("Gather", x, positions)), axis=1)

    def _by_entry(self, z: np.ndarray, x: str) -> tuple[str, str]:
        """Operands that broadcast to [vector, column, row]."""
        return self._g.constant(z.astype(self._dtype)[:, :, None]), x

    def _over_sums(self, above: str, z: str, x: str) -> str:
        g = self._g
        below = g("Max", g("Add", z, x), np.finfo(float).tiny)
        return g.row_sums(g("Div", above, below), keep=False)

    def similarity(self, part: Integers) -> str:
        g = self._g
        if self._kind == "product":
            return self._product(self._z[part], self._x)
        z, x = self._by_entry(self._z[part], self._x)
        if self._kind == "minimum":
            return g.row_sums(g("Min", z, x), keep=False)
        return self._over_sums(g("Mul", z, g("Mul", x, 2.0)), z, x)

    def distance(self, part: Integers, factor: float) -> str:
        """Times the factor. It may come out a little on the wrong side of zero."""
        g, z = self._g, self._z[part]

        def weighted_sums(terms: str, count: int) -> str:  # quicker than a sum along the middle
            return g(
                "Flatten", g("MatMul", np.full((1, count), factor, self._dtype), terms), axis=1
            )

        if self._kind == "harmonic":
            gaps = g("Sub", *(pair := self._by_entry(z, self._x)))
            return g("Mul", self._over_sums(g("Mul", gaps, gaps), *pair), factor)
        if self._kind == "minimum":
            gaps = g("Sub", *self._by_entry(z - self._centre, self._centred))
            return weighted_sums(g("Abs", gaps), z.shape[1])
        if self._is_sparse:
            import scipy.sparse as sp

            narrow = sp.csr_array(z.multiply(self._is_narrow))
            ends = np.c_[np.ones(len(part)), _row_squares(narrow)]
            extended = sp.hstack([-2 * narrow, sp.csr_array(ends)], "csr")
        else:
            narrow = (z - self._centre) * self._is_narrow
            extended = np.c_[-2 * narrow, np.ones(len(part)), _row_squares(narrow)]
        total = self._product(factor * extended, self._extended)
        if not len(self._wide):
            return total
        wide = self._by_entry(_data.dense(z[:, self._wide]), g("Gather", self._x, self._wide))
        gaps = g("Sub", *wide)
        return g("Add", total, weighted_sums(g("Mul", gaps, gaps), len(self._wide)))


def _inverse_root(g: Graph, value: str) -> str:
    """1 / √value where it is positive, and otherwise 0."""
    root = g("Sqrt", g("Max", value, np.finfo(float).tiny))
    return g("Div", g.cast(g("Greater", value, 0.0), np.float64), root)


def _tanh(g: Graph, value: str) -> str:
    # ONNX Runtime has Exp in float64 in all versions, but Tanh only in some.
    doubled = g("Exp", g("Min", g("Mul", value, 2.0), 700.0))
    return g("Div", g("Sub", doubled, 1.0), g("Add", doubled, 1.0))


class _AsNodes(Arithmetic[list[str]]):
    """A value is k(x, z); and then k(x, x) and k(z, z), if a normalisation will need them."""

    def __init__(
        self, g: Graph, measures: list[_Measure], steps: list[Step], part: Integers
    ) -> None:
        self._g, self._measures, self._steps, self._part = g, measures, steps, part
        self._with_diagonals = any(step.op == "normalize" for step in steps)

    def _is_gaussian(self, position: int) -> bool:
        """Whether a distance there goes straight into an exp. It then brings that one's factor."""
        return [step.op for step in self._steps[position : position + 2]] == ["distance", "exp"]

    def measure(self, step: Step) -> list[str]:
        g, measure = self._g, self._measures[step.measure]
        if step.op == "similarity":
            top = measure.similarity(self._part)
        elif self._is_gaussian(step.position):
            top = measure.distance(self._part, self._steps[step.position + 1].a)
        else:
            top = g("Max", measure.distance(self._part, 1.0), 0.0)
        if not self._with_diagonals:
            return [top]
        own_x, own_z = measure.own(self._part) if step.op == "similarity" else (None, 0.0)
        return [top, own_x or g.constant(0.0), g.constant(own_z)]

    def tanimoto(self, step: Step, top: list[str]) -> list[str]:
        g, (shared, *diagonals) = self._g, top
        union = g("Sub", g("Add", *self._measures[step.measure].own(self._part)), shared)
        ratios = [(shared, union), *zip(diagonals, diagonals, strict=True)]
        return [g("Div", above, g("Max", below, LEAST_UNION)) for above, below in ratios]

    def exp(self, step: Step, top: list[str]) -> list[str]:
        if not self._is_gaussian(step.position - 1):
            top = [self._g("Mul", value, step.a) for value in top]
        return [self._g("Exp", value) for value in top]

    def affine(self, step: Step, top: list[str]) -> list[str]:
        return [self._g("Add", self._g("Mul", value, step.a), step.b) for value in top]

    def power(self, step: Step, top: list[str]) -> list[str]:
        return [self._g("Pow", value, step.a) for value in top]

    def tanh(self, _: Step, top: list[str]) -> list[str]:
        return [_tanh(self._g, value) for value in top]

    def normalize(self, _: Step, top: list[str]) -> list[str]:
        g, (value, *diagonals) = self._g, top
        for diagonal in diagonals:
            value = g("Mul", value, _inverse_root(g, diagonal))
        return [value, *(g.cast(g("Greater", d, 0.0), np.float64) for d in diagonals)]

    def add(self, left: list[str], right: list[str]) -> list[str]:
        return [self._g("Add", *pair) for pair in zip(left, right, strict=True)]

    def multiply(self, left: list[str], right: list[str]) -> list[str]:
        return [self._g("Mul", *pair) for pair in zip(left, right, strict=True)]


def _shown(g: Graph, x: str, view: View) -> str:
    """What a view of vectors shows of the samples."""
    if isinstance(view, Rescaled):
        return g("Mul", _shown(g, x, view.source), view.factors[:, None])
    return g("Gather", x, np.array(view.columns)) if isinstance(view, Columns) else x


class KernelNodes:
    """The kernel between some vectors and the samples x, which are [column, row].

    Only a kernel that is one exp of one distance may be asked for in float32.
    """

    def __init__(self, g: Graph, x: str, kernel: Kernel, vectors: Features, dtype: type) -> None:
        program = kernel._program()
        self._g, self._steps, self._measures = g, program.steps(), list[_Measure]()
        for number, (at, kind) in enumerate(program.measures):
            view = program.views[at]
            view = view.kept if isinstance(view, Rescaled) else view
            measure = _Measure(g, _shown(g, x, view), view.samples(vectors), kind, dtype)
            if dtype is np.float64:
                measure.set_wide_columns_apart(self._steps, number)
            self._measures.append(measure)

    def parts(self, own: Integers, size: int) -> list[Integers]:
        """These vectors, in parts of at most that size which are quick to compute."""
        return np.array_split(self._measures[0].arranged(own), -(-len(own) // size))

    def values(self, part: Integers) -> str:
        """[vector, row]"""
        return _AsNodes(self._g, self._measures, self._steps, part).run(self._steps)[0]

    @property
    def depth(self) -> int:
        """How many numbers those values have needed at once, for each of them."""
        return max(measure.depth for measure in self._measures)
