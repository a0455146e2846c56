"""An ONNX graph under construction, and a kernel's program as a part of one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base import _data
from .._base._types import Features, Sparse
from ..kernels import Kernel
from ..kernels._program import LEAST_UNION, Arithmetic, Columns, Rescaled, Step, View

OPSET = 19  # the first that compares strings
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 2**20  # of one protocol buffer


class Graph:
    """A value is its name. Any operand that is not a name becomes a constant."""

    def __init__(self) -> None:
        try:
            import onnx
        except ImportError as error:
            raise ImportError("ONNX export needs onnx: pip install onnx") from error
        self._onnx = onnx
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._bytes = 0

    def _type(self, dtype: DTypeLike) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _describe(self, name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), ("rows", *shape))

    def input(self, name: str, dtype: DTypeLike, columns: int) -> str:
        self._inputs.append(self._describe(name, dtype, (columns,)))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, *shape: int) -> None:
        self._nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._describe(name, dtype, shape))

    def reserve(self, count: int) -> None:
        """Refuse `count` more numbers before they are allocated, if they cannot be stored."""
        if self._bytes + 8 * count > _MOST_BYTES:
            raise ValueError("This model needs more than the 2 GB that an ONNX file can hold.")

    def constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), f"c{len(self._constants)}"
        self.reserve(array.size)
        self._bytes += array.nbytes
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def __call__(self, op: str, *operands: ArrayLike, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        result = f"v{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(op, names, [result], **attributes))
        return result

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=self._type(dtype))

    def row_sums(self, value: str, *, keep: bool = True, axis: int = 1) -> str:
        return self("ReduceSum", value, np.array([axis]), keepdims=int(keep))

    def columns(self, value: str, positions: ArrayLike) -> str:
        return self("Gather", value, np.asarray(positions, np.int64), axis=1)

    def times_sparse(self, value: str, matrix: Sparse) -> str:
        """value @ matrix, for a CSC matrix whose columns have equally many entries or few."""
        counts = np.diff(matrix.indptr)
        depth = max(1, int(counts.max(initial=0)))
        self.reserve(2 * depth * len(counts))
        filled = np.arange(depth) < counts[:, None]
        positions, weights = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
        positions[filled], weights[filled] = matrix.indices, matrix.data
        return self.row_sums(
            self("Mul", self.columns(value, positions), weights), keep=False, axis=2
        )

    def finish(self, version: str, facts: dict[str, str]) -> Any:
        helper = self._onnx.helper
        proto = helper.make_model(
            helper.make_graph(self._nodes, "svmcore", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="svmcore",
            producer_version=version,
        )
        helper.set_model_props(proto, facts)
        return proto


class _Measure:
    """One measure between the samples x and the support vectors. See kernel/expression.hpp."""

    def __init__(self, graph: Graph, x: str, vectors: Features, kind: str) -> None:
        self._g, self._x, self._kind = graph, x, kind
        if _data.is_sparse(vectors):
            depth = int(np.diff(vectors.indptr).max(initial=0))
            if kind != "product" or 20 * depth > vectors.shape[1]:
                graph.reserve(vectors.shape[0] * vectors.shape[1])
                vectors = vectors.toarray()
        self._z = vectors.astype(np.float64)
        self._values: dict[str, str] = {}

    def own(self) -> tuple[str, np.ndarray]:
        """s(x, x) as a column, and s(z, z)."""
        if self._kind == "product":
            return self._squares(self._x, self._z)
        return self._g.row_sums(self._x), self._z.sum(axis=1)

    def _squares(self, x: str, z: Features) -> tuple[str, np.ndarray]:
        squares = z.multiply(z) if _data.is_sparse(z) else z * z
        return self._g.row_sums(self._g("Mul", x, x)), np.asarray(squares.sum(axis=1)).ravel()

    def _product(self, x: str, z: Features) -> str:
        return self._g.times_sparse(x, z.T) if _data.is_sparse(z) else self._g("MatMul", x, z.T)

    def value(self, op: str) -> str:
        if op not in self._values:
            compute = self._by_products if self._kind == "product" else self._by_entries
            self._values[op] = compute(op)
        return self._values[op]

    def _by_products(self, op: str) -> str:
        g, x, z = self._g, self._x, self._z
        if op == "similarity":
            return self._product(x, z)
        if not _data.is_sparse(z):  # far from the origin, the squares would cancel
            centre = z.mean(axis=0)
            x, z = g("Sub", x, centre), z - centre
        distances = g("Add", g("Add", *self._squares(x, z)), self._product(x, -2 * z))
        return g("Max", distances, 0.0)

    def _by_entries(self, op: str) -> str:
        g = self._g
        x, z = g("Unsqueeze", self._x, np.array([1])), g.constant(self._z)
        if self._kind == "minimum":
            terms = g("Min", x, z) if op == "similarity" else g("Abs", g("Sub", x, z))
        else:
            gap = g("Sub", x, z)
            above = g("Mul", g("Mul", x, z), 2.0) if op == "similarity" else g("Mul", gap, gap)
            terms = g("Div", above, g("Max", g("Add", x, z), np.finfo(float).tiny))
        return g.row_sums(terms, keep=False, axis=2)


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

    def __init__(self, graph: Graph, measures: list[_Measure], *, with_diagonals: bool) -> None:
        self._g, self._measures, self._with_diagonals = graph, measures, with_diagonals

    def measure(self, step: Step) -> list[str]:
        g, measure = self._g, self._measures[step.measure]
        top = [measure.value(step.op)]
        if self._with_diagonals:
            own_x, own_z = measure.own() if step.op == "similarity" else (None, 0.0)
            top += [own_x or g.constant(0.0), g.constant(own_z)]
        return top

    def tanimoto(self, step: Step, top: list[str]) -> list[str]:
        g, (shared, *diagonals) = self._g, top
        union = g("Sub", g("Add", *self._measures[step.measure].own()), shared)
        ratios = [(shared, union), *zip(diagonals, diagonals, strict=True)]
        return [g("Div", above, g("Max", below, LEAST_UNION)) for above, below in ratios]

    def exp(self, step: Step, top: list[str]) -> list[str]:
        return [self._g("Exp", self._g("Mul", value, step.a)) for value in top]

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
        return g("Mul", _shown(g, x, view.source), view.factors)
    return g.columns(x, view.columns) if isinstance(view, Columns) else x


def kernel_values(g: Graph, x: str, kernel: Kernel, vectors: Features) -> str:
    """k(x, z), of shape (rows, support vectors)."""
    program = kernel._program()
    measures = []
    for at, kind in program.measures:
        view = program.views[at]
        of_vectors = type(view) in (View, Columns, Rescaled)
        if not of_vectors or kind not in ("product", "minimum", "harmonic"):
            raise ValueError(f"Only kernels on vectors can be exported to ONNX, not {kernel!r}.")
        view = view.kept if isinstance(view, Rescaled) else view
        measures.append(_Measure(g, _shown(g, x, view), view.samples(vectors), kind))

    steps = program.steps()
    with_diagonals = any(step.op == "normalize" for step in steps)
    return _AsNodes(g, measures, with_diagonals=with_diagonals).run(steps)[0]
