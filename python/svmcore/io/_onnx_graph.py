"""An ONNX graph under construction."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

OPSET = 19  # the first that compares strings
OLDEST_OPSET = 12
_IR_VERSION = 9
_MOST_BYTES = 2**31 - 2**20  # of one protocol buffer
_AXES_ARE_INPUTS_FROM = {"ReduceSum": 13, "Unsqueeze": 13, "ReduceMax": 18, "ReduceMin": 18}


@dataclass
class _Shared:
    """By a graph and the graphs inside its nodes."""

    prefix: str
    numbers: Iterator[int] = field(default_factory=itertools.count)
    bytes: int = 0


class Graph:
    """A value is its name. Any operand that is not a name becomes a constant."""

    def __init__(self, opset: int = OPSET, prefix: str = "svmcore_") -> None:
        try:
            import onnx
        except ImportError as error:
            raise ImportError("ONNX export needs onnx: pip install onnx") from error
        self._onnx, self.opset, self._shared = onnx, opset, _Shared(prefix)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def _name(self) -> str:
        return f"{self._shared.prefix}{next(self._shared.numbers)}"

    def _type(self, dtype: DTypeLike) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _describe(self, name: str, dtype: DTypeLike, shape: tuple[int | str | None, ...]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def input(self, name: str, dtype: DTypeLike, columns: int) -> str:
        self._inputs.append(self._describe(name, dtype, ("rows", columns)))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, *shape: int) -> None:
        self.nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._describe(name, dtype, ("rows", *shape)))

    def continue_from(self, proto: Any) -> str:
        """Take over another model's inputs and nodes. Returns its one output."""
        self._inputs += proto.graph.input
        self.nodes += proto.graph.node
        self.constants += proto.graph.initializer
        return str(proto.graph.output[0].name)

    def reserve(self, count: int) -> None:
        """Refuse `count` more numbers before they are allocated, if they cannot be stored."""
        if self._shared.bytes + 8 * count > _MOST_BYTES:
            raise ValueError("This model needs more than the 2 GB that an ONNX file can hold.")

    def constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), self._name()
        self.reserve(array.size)
        self._shared.bytes += array.nbytes
        self.constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def __call__(self, op: str, *operands: ArrayLike, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        self.nodes.append(self._onnx.helper.make_node(op, names, [self._name()], **attributes))
        return str(self.nodes[-1].output[0])

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=self._type(dtype))

    def along(self, op: str, value: str, axis: int, **attributes: int) -> str:
        if self.opset < _AXES_ARE_INPUTS_FROM[op]:
            return self(op, value, axes=[axis], **attributes)
        return self(op, value, np.array([axis]), **attributes)

    def row_sums(self, value: str, *, keep: bool = True, axis: int = 1) -> str:
        return self.along("ReduceSum", value, axis, keepdims=int(keep))

    def columns(self, value: str, positions: ArrayLike) -> str:
        return self("Gather", value, np.asarray(positions, np.int64), axis=1)

    def sorted_rows(self, value: str, width: int) -> str:
        result = self("TopK", value, np.array([width]), largest=0)
        self.nodes[-1].output.append(self._name())  # the positions
        return result

    def _inner(self) -> "Graph":
        inner = Graph(self.opset)
        inner._shared = self._shared
        return inner

    def _as_body(self, inputs: list[str], result: str) -> Any:
        """A graph inside a node, from tables of float64 to one."""
        *given, made = (
            self._describe(name, np.float64, (None, None)) for name in (*inputs, result)
        )
        return self._onnx.helper.make_graph(self.nodes, self._name(), given, [made], self.constants)

    def if_any(self, marks: str, build: Callable[["Graph"], str], otherwise: str) -> str:
        """What `build` adds to an inner graph, which runs only if some row is marked."""
        then, other = self._inner(), self._inner()
        count = self.row_sums(self.cast(marks, np.float64), axis=0)
        return self(
            "If",
            self("Greater", count, 0.0),
            then_branch=then._as_body([], build(then)),
            else_branch=other._as_body([], other("Identity", otherwise)),
        )

    def in_blocks(
        self, x: str, widths: tuple[int, int], build: Callable[["Graph", str], tuple[str, int]]
    ) -> str:
        """A function of each row, which runs on a few rows at a time, so that memory is bounded.

        `widths` are those of x and of the result. `build` adds the function to an inner graph, and
        says how many rows to take at most. Blocks are of equal size, so few rows are padding.
        """
        inner, block = self._inner(), self._name()
        result, most = build(inner, block)
        body = inner._as_body([block], result)

        def divided(count: str, by: str | np.ndarray) -> str:  # rounded up, and at least 1
            return self("Add", self("Div", self("Abs", self("Sub", count, one)), by), one)

        zero, one = self.constant(np.array([0])), self.constant(np.array([1]))
        rows = self("Gather", self("Shape", x), zero)
        blocks = divided(rows, np.array([most]))
        size = divided(rows, blocks)
        padding = self("Mul", self("Sub", self("Mul", blocks, size), rows), np.array([0, 0, 1, 0]))
        shape = self("Concat", blocks, size, np.array([widths[0]]), axis=0)
        found = self(
            "Scan", self("Reshape", self("Pad", x, padding), shape), body=body, num_scan_inputs=1
        )
        return self("Slice", self("Reshape", found, np.array([-1, widths[1]])), zero, rows, zero)

    def finish(self, version: str, facts: dict[str, str], domains: dict[str, int]) -> Any:
        """`domains` has the versions of any other operators than the standard ones."""
        helper, versions = self._onnx.helper, domains | {"": self.opset}
        proto = helper.make_model(
            helper.make_graph(self.nodes, "svmcore", self._inputs, self._outputs, self.constants),
            opset_imports=[helper.make_opsetid(*entry) for entry in versions.items()],
            ir_version=_IR_VERSION,
            producer_name="svmcore",
            producer_version=version,
        )
        helper.set_model_props(proto, facts)
        return proto
