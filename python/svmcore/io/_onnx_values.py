"""A model's decision values as a part of an ONNX graph."""

import functools

import numpy as np

from .._base._types import Booleans
from .._model import Model
from .._model.cells import CellTree
from ._onnx_graph import Graph
from ._onnx_kernel import KernelNodes
from ._onnx_precision import Float32Plan, plan_float32

# A block of kernel values stays in the processor's cache, and is large enough for a quick product.
_VECTORS_AT_ONCE, _ROWS_AT_ONCE = 128, 2048
_NUMBERS_AT_ONCE = 2**19


def _constant_rows(g: Graph, x: str, row: np.ndarray) -> str:
    shape = g("Concat", g("Gather", g("Shape", x), np.array([0])), np.array([len(row)]), axis=0)
    return g("Expand", row, shape)


def _alternating(positive: Booleans) -> np.ndarray:
    """An order that mixes the signs evenly. Running sums, and their errors, then stay small."""
    shares = [np.cumsum(side) / max(side.sum(), 1) for side in (positive, ~positive)]
    return np.argsort(np.where(positive, *shares), kind="stable")


def _sums_in_block(model: Model, in_float32: Booleans, g: Graph, x: str) -> tuple[str, int]:
    """[row, function], and the most rows to take at once."""
    expansion, scheme, upright = model._vectors, model._scheme, g("Transpose", x)
    is_shared = (scheme.function_in_slot == np.arange(scheme.slots)[:, None]).all()
    groups = np.zeros_like(expansion.codes) if is_shared else expansion.codes
    terms: list[list[str]] = [[] for _ in range(1 if is_shared else scheme.classes)]  # [slot, row]
    by_row = max(model.n_features or 1, scheme.slots * len(terms))  # numbers held for each row
    for dtype, chosen in ((np.float32, in_float32), (np.float64, ~in_float32)):
        if not chosen.any():
            continue
        kernel = KernelNodes(g, upright, expansion.kernel, expansion.vectors[chosen], dtype)
        coefficients, own_groups = expansion.dual_coef[:, chosen].astype(dtype), groups[chosen]
        for group in np.unique(own_groups):
            for listed in kernel.parts(np.flatnonzero(own_groups == group), _VECTORS_AT_ONCE):
                part = listed[_alternating(coefficients[0, listed] > 0)]
                sums = g("MatMul", coefficients[:, part], kernel.values(part))
                terms[group].append(sums if dtype is np.float64 else g.cast(sums, np.float64))
        by_row = max(by_row, kernel.depth * min(int(chosen.sum()), _VECTORS_AT_ONCE))

    add = functools.partial(functools.reduce, functools.partial(g, "Add"))
    zeros = g("Transpose", _constant_rows(g, x, np.zeros(scheme.slots))) if [] in terms else None
    totals = g("Concat", *(add(own or [zeros]) for own in terms), axis=0)
    if not is_shared:  # a function adds up those of the classes' slots that are its
        places = np.argsort(scheme.function_in_slot.T.ravel(), kind="stable")
        totals = add([g("Gather", totals, at) for at in places.reshape(scheme.functions, -1).T])
    return g("Transpose", totals), int(np.clip(_NUMBERS_AT_ONCE // by_row, 1, _ROWS_AT_ONCE))


def _of_one_machine(g: Graph, model: Model, x: str, in_float32: Booleans | None = None) -> str:
    if model._coef is not None:
        return g("Add", g("MatMul", x, model._coef.T), model.intercept)
    if not len(model.support):
        return _constant_rows(g, x, model.intercept)
    marks = np.zeros(len(model.support), bool) if in_float32 is None else in_float32
    widths = model.n_features or 0, len(model.intercept)
    sums = g.in_blocks(x, widths, functools.partial(_sums_in_block, model, marks))
    return g("Add", sums, model.intercept)


def _with_rows_from(g: Graph, values: str, marks: str, model: Model, x: str) -> str:
    """The values, but in the marked rows those that this model gives in float64."""

    def replaced(g: Graph) -> str:
        rows = g("Transpose", g("NonZero", marks))
        return g("ScatterND", values, rows, _of_one_machine(g, model, g("GatherND", x, rows)))

    return g.if_any(marks, replaced, values)


def _quickly(g: Graph, model: Model, x: str, plan: Float32Plan) -> str:
    """In float32, and again in float64 for each row whose label that leaves in doubt."""
    values, scheme = _of_one_machine(g, model, x, plan.vectors), model._scheme
    if model._task.is_regression:
        return values
    if scheme.votes:  # sure if one class clearly wins against all others
        leads = g("Mul", g.columns(values, scheme.function_in_slot), scheme.signs.astype(float))
        clearest = g.along("ReduceMax", g.along("ReduceMin", leads, 1, keepdims=0), 1, keepdims=0)
    else:
        clearest = g.along("ReduceMin", g("Abs", g("Sub", values, model._boundary)), 1, keepdims=0)
    return _with_rows_from(g, values, g("Less", clearest, plan.doubt), model, x)


def _cell_of_row(g: Graph, tree: CellTree, x: str, width: int) -> str:
    """That whose way from the root agrees with the row at every cut."""
    if tree.tie_keys.any():
        raise ValueError(
            "This model's cells cannot be exported to ONNX: rows that lie exactly on a cut, as "
            "sparse and discrete ones do, are shared out by a hash. Train without cell_size."
        )
    cuts = len(tree.thresholds)
    g.reserve((width + cuts + 1) * cuts)
    read = np.isin(np.arange(width), tree.features or np.arange(width)).astype(float)
    directions, ways = np.zeros((width, cuts)), np.zeros((2 * cuts + 1, cuts))
    directions[tree.columns, np.repeat(np.arange(cuts), np.diff(tree.starts))] = tree.directions
    for cut, sides in enumerate(tree.sides):  # the cells' rows of `ways` are counted from its end
        ways[sides] = ways[cut]
        ways[sides, cut] = -1, 1
    ways, along = ways[: cuts - 1 : -1], g("MatMul", x, directions * read[:, None])
    if tree.by_angle:
        squares = g("MatMul", g("Mul", x, x), read[:, None])
        along = g("Div", along, g("Sqrt", g("Max", squares, np.finfo(float).tiny)))
    sides = g("Where", g("Less", along, tree.thresholds), -1.0, 1.0)
    agreement = g("Sub", g("MatMul", sides, ways.T), np.abs(ways).sum(axis=1))
    return g("ArgMax", agreement, axis=1, keepdims=0)


def decision_values(g: Graph, model: Model, x: str, *, float32: bool) -> tuple[str, str]:
    """[row, function]; and the same as the model's sigmoids take them, after those of any cells.

    With `float32`, the input had only so many digits, and the kernel needs no more.
    """
    if (cells := model._cells) is None:
        plan = plan_float32(model) if float32 else None
        values = _of_one_machine(g, model, x) if plan is None else _quickly(g, model, x, plan)
        return values, values
    machines = [
        model._with(
            cells=None, sigmoids=None, expansion=cell.expansion, coef=cell.coef, intercept=b
        )
        for cell, b in zip(cells.machines, model.intercept, strict=True)
    ]
    if len(machines) == 1:
        cell_of, values = None, _of_one_machine(g, machines[0], x)
    else:
        cell_of = _cell_of_row(g, cells.tree, x, model.n_features or 0)
        values = _constant_rows(g, x, np.zeros(model._scheme.functions))
        for cell, machine in enumerate(machines):
            values = _with_rows_from(g, values, g("Equal", cell_of, np.int64(cell)), machine, x)
    fitted = [cell.sigmoids for cell in cells.machines if cell.sigmoids is not None]
    if not fitted:
        return values, values
    tables = np.array([own.slope for own in fitted]), np.array([own.offset for own in fitted])
    slope, offset = (table if cell_of is None else g("Gather", table, cell_of) for table in tables)
    return values, g("Add", g("Mul", values, slope), offset)
