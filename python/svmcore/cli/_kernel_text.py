"""A kernel written as in Python, such as `RBF(gamma=0.5) + 0.1 * Linear()`. Nothing is executed."""

import ast
import operator
from typing import Any

from .. import kernels
from .._model.preparation import Preparation
from ..io._limits import MOST_KERNEL_DEPTH
from ..kernels import Kernel
from ._console import UsageError

VECTOR_KERNELS: dict[str, type[Kernel]] = {
    "linear": kernels.Linear,
    "polynomial": kernels.Polynomial,
    "rbf": kernels.RBF,
    "sigmoid": kernels.Sigmoid,
    "laplacian": kernels.Laplacian,
    "exponential": kernels.Exponential,
    "chi_squared": kernels.ChiSquared,
    "intersection": kernels.Intersection,
    "cosine": kernels.Cosine,
    "tanimoto": kernels.Tanimoto,
    "power": kernels.Power,
}
_CLASSES: dict[str, type[Kernel]] = {
    **{name.replace("_", ""): kind for name, kind in VECTOR_KERNELS.items()},
    "poly": kernels.Polynomial,
    "chi2": kernels.ChiSquared,
}
_OPERATORS = {ast.Add: operator.add, ast.Mult: operator.mul, ast.Pow: operator.pow}
_MOST_CHARACTERS = 10_000


def _kernel_class(name: str) -> type[Kernel]:
    kind = _CLASSES.get(name.lower().replace("_", ""))
    if kind is None:
        raise UsageError(f"There is no kernel {name!r}; there are {', '.join(VECTOR_KERNELS)}.")
    return kind


class _Reader:
    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation

    def _features_of(self, column: str) -> range:
        """A column's name stands for its feature, or for all the indicators of its text."""
        names = self._preparation.names or ()
        if column not in names:
            raise UsageError(f"The kernel reads the column {column!r}, which is no feature.")
        return self._preparation.features_of(names.index(column))

    def _features(self, columns: Any) -> Any:
        if isinstance(columns, slice | range | int):
            return columns
        positions: list[Any] = []
        for column in [columns] if isinstance(columns, str) else columns:
            positions += self._features_of(column) if isinstance(column, str) else [column]
        return positions

    def _scales(self, scales: Any) -> Any:
        if not isinstance(scales, dict):
            return scales
        named = {at: scale for name, scale in scales.items() for at in self._features_of(name)}
        return [named.get(at, 1.0) for at in range(self._preparation.n_features)]

    def _call(self, node: ast.Call, depth: int) -> Any:
        values = [self.read(argument, depth) for argument in node.args]
        named = {str(keyword.arg): self.read(keyword.value, depth) for keyword in node.keywords}
        match node.func:
            case ast.Name(id="range" | "slice" as name):
                return {"range": range, "slice": slice}[name](*values)
            case ast.Name(id=name):
                return _kernel_class(name)(*values, **named)
            case ast.Attribute(value=owner, attr="on" | "scaled" | "normalized" as method):
                kernel = self.read(owner, depth)
                by_feature = self._scales if method == "scaled" else self._features
                if isinstance(kernel, Kernel):
                    named = {name: by_feature(value) for name, value in named.items()}
                    return getattr(kernel, method)(*map(by_feature, values), **named)
        raise UsageError(f"{ast.unparse(node.func)!r:.60} cannot be called in a kernel.")

    def read(self, node: ast.expr, depth: int = 0) -> Any:
        depth += 1
        if depth > MOST_KERNEL_DEPTH:
            raise UsageError(f"The kernel is nested deeper than the limit of {MOST_KERNEL_DEPTH}.")
        match node:
            case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                return ast.literal_eval(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.read(item, depth) for item in items]
            case ast.Dict(keys=keys, values=items) if all(keys):
                names = [str(self.read(key, depth)) for key in keys if key]
                return dict(zip(names, [self.read(item, depth) for item in items], strict=True))
            case ast.Name(id=name):
                return _kernel_class(name)()
            case ast.Call():
                return self._call(node, depth)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                sides = self.read(left, depth), self.read(right, depth)
                if any(isinstance(side, Kernel) for side in sides):
                    return _OPERATORS[type(op)](*sides)
        raise UsageError(f"{ast.unparse(node)!r:.60} cannot be a part of a kernel.")


def read_kernel(text: str, preparation: Preparation, **parameters: Any) -> Kernel | str:
    """`parameters` are those of flags such as --gamma, which apply to a kernel without parts."""
    if text == "precomputed":
        return text
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(f"The kernel is longer than the limit of {_MOST_CHARACTERS} characters.")
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (MemoryError, RecursionError, SyntaxError) as error:
        raise UsageError(f"The kernel {text!r:.60} cannot be read: {error}.") from None
    kernel = _Reader(preparation).read(tree.body)
    if not isinstance(kernel, Kernel):
        raise UsageError(f"{text!r:.60} is not a kernel.")
    for name in parameters.keys() - kernel.get_params(deep=False).keys():
        raise UsageError(f"--{name} does not apply to the kernel {kernel!r}.")
    return kernel.replace(**parameters) if parameters else kernel
