"""Whether the parts that a file holds make a model. A checksum proves nothing about that."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

import numpy as np

from .._base import _data
from .._base._report import CELLS_CONVERGED, COMPRESSED, IMPORTED, STATUSES, Report
from .._spec.outputs import OUTPUT_SCHEMES, checked_levels, scheme_of_model
from .._spec.schemes import SCHEMES, Scheme
from .._spec.tasks import TASKS, Task
from ..kernels import Kernel
from ..kernels._external import Function, Precomputed
from .cells import Cell, Cells, CellTree
from .container import FormatError
from .expansion import Expansion
from .preparation import Layout, Preparation
from .probability import Sigmoids
from .raw_table import FORMATS
from .resumption import Iterate, Resumption
from .scaling import Scaling
from .threshold import as_stored, checked_threshold, takes_threshold

REQUIRED_PARTS = {"task", "classes", "n_features", "feature_names", "intercept", "report"}
OPTIONAL_PARTS = {"scheme", "expansion", "coef", "sigmoids", "preparation", "libsvm_probability"}
OPTIONAL_PARTS |= {"cells", "quantiles", "threshold"}


def expect(holds: object, what: str) -> None:
    if not holds:
        raise FormatError(f"is damaged: {what} is not valid")


def from_a_later_release(what: str) -> FormatError:
    return FormatError(f"holds {what:.100}, which this svmcore does not know: upgrade it")


def _expect_known(word: object, known: Collection[str], what: str) -> None:
    expect(isinstance(word, str), what)
    if word not in known:
        raise from_a_later_release(f"{what} {word!r}")


def expect_array(array: np.ndarray, kind: str, shape: tuple[Any, ...], what: str) -> None:
    expect(isinstance(array, np.ndarray) and array.dtype == kind and array.shape == shape, what)
    expect(np.isfinite(array).all(), what)


def _check_expansion(expansion: Expansion, scheme: Scheme, n_features: int | None) -> None:
    kernel, count = expansion.kernel, len(expansion.support)
    expect(isinstance(kernel, Kernel), "the kernel")
    kernel._program()
    expect_array(expansion.support, "i8", (count,), "the list of support vectors")
    expect_array(expansion.dual_coef, "f8", (scheme.slots, count), "dual_coef")
    expect_array(expansion.n_support, "i8", (scheme.classes,), "n_support")
    counts = expansion.n_support.tolist()
    expect(min(counts) >= 0 and sum(counts) == count, "n_support")
    expect(expansion.support.min(initial=0) >= 0, "the list of support vectors")
    if isinstance(kernel, Precomputed):
        expect(expansion.support.max(initial=0) < (n_features or 0), "the list of support vectors")
        return
    expect(not isinstance(kernel, Function) or callable(kernel.function), "the kernel")
    vectors = expansion.vectors
    expect(_data.count_rows(vectors) == count, "the number of support vectors")
    if count:
        kernel._accept(vectors, "the table of support vectors", 1)
    width = kernel._width(vectors)  # an empty list of records has none
    expect(width == n_features or (width, count) == (None, 0), "the width of the support vectors")


def _check_sigmoids(sigmoids: Any, scheme: Scheme) -> None:
    expect(isinstance(sigmoids, Sigmoids), "the calibration")
    expect_array(sigmoids.slope, "f8", (scheme.functions,), "the calibration")
    expect_array(sigmoids.offset, "f8", (scheme.functions,), "the calibration")
    expect_array(sigmoids.present, "?", (scheme.classes,), "the calibration")
    expect(sigmoids.present.any(), "the calibration")


def _check_tree(tree: CellTree, cuts: int, n_features: int) -> None:
    what = "the tree of cells"
    expect(isinstance(tree, CellTree) and type(tree.by_angle) is bool, what)
    if tree.features is not None:
        expect(type(tree.features) is tuple and tree.features, what)
        expect(all(type(at) is int and 0 <= at < n_features for at in tree.features), what)
    expect_array(tree.starts, "i8", (cuts + 1,), what)
    expect_array(tree.columns, "i8", (tree.starts[-1],), what)
    expect_array(tree.directions, "f8", tree.columns.shape, what)
    expect_array(tree.thresholds, "f8", (cuts,), what)
    expect_array(tree.tie_keys, "u8", (cuts,), what)
    expect_array(tree.sides, "i8", (cuts, 2), what)


def _check_cells(parts: dict[str, Any], scheme: Scheme) -> None:
    cells, n_features, what = parts["cells"], parts["n_features"], "the list of cells"
    expect(isinstance(cells, Cells) and type(cells.machines) is tuple and cells.machines, what)
    expect(parts.get("expansion") is None and parts.get("coef") is None and n_features, what)
    expect(TASKS[parts["task"]].takes("cell_size") and parts["report"].status != "optimal", what)
    expect_array(parts["intercept"], "f8", (len(cells.machines), scheme.functions), "the intercept")
    for cell in cells.machines:
        expect(isinstance(cell, Cell) and isinstance(cell.expansion, Expansion), what)
        expect(type(cell.size) is int and 0 <= cell.size < 2**63, what)
        expansion, first = cell.expansion, cells.machines[0].expansion
        _check_expansion(expansion, scheme, n_features)
        expect(expansion.kernel == first.kernel and not isinstance(first.kernel, Precomputed), what)
        expect(isinstance(first.vectors, np.ndarray) or _data.is_sparse(first.vectors), what)
        expect(type(expansion.vectors) is type(first.vectors), what)
        if cell.coef is not None:
            expect_array(cell.coef, "f8", (scheme.functions, n_features), "coef")
        expect((cell.sigmoids is None) == (parts.get("sigmoids") is None), "the calibration")
        if cell.sigmoids is not None:
            _check_sigmoids(cell.sigmoids, scheme)
    _check_tree(cells.tree, len(cells.machines) - 1, n_features)
    expect(cells.router, "the tree of cells")  # the core refuses cuts that make no tree


def _check_report(report: Report, functions: int) -> None:
    expect(isinstance(report, Report), "the report")
    _expect_known(report.status, (*STATUSES, IMPORTED, CELLS_CONVERGED, COMPRESSED), "the status")
    expect(len(report.iterations_by_problem) in (1, functions), "the report")
    numbers = [getattr(report, f.name) for f in fields(report) if f.type in (int, float)]
    numbers += [v for v in (report.held_out_error, report.held_out_agreement) if v is not None]
    numbers += [*report.iterations_by_problem, *report.gap_by_output]
    expect(all(type(v) in (int, float) for v in numbers), "the report")
    expect(len(report.gap_by_output) in (0, functions), "the report")


def _are_texts(texts: object) -> bool:
    return type(texts) is tuple and len(texts) > 0 and all(type(text) is str for text in texts)


def _check_layout(layout: Layout, width: int) -> None:
    what = "the preparation"
    expect(isinstance(layout, Layout) and type(layout.positions) is tuple, what)
    expect(type(layout.zero_based) is bool and type(layout.columns) is int, what)
    expect(len(layout.positions) == (width if layout.columns else 0), what)
    expect(all(isinstance(name, str | None) for _, name in layout.targets), what)
    for at in (*layout.positions, *(at for at, _ in layout.targets)):
        expect(type(at) is int and 0 <= at < layout.columns, what)
    expect(isinstance(layout.target_name, str | None) and layout.decimal in (".", ","), what)


def _check_scaling(scaling: Scaling, n_features: int) -> None:
    what = "the preparation"
    expect(isinstance(scaling, Scaling), what)
    columns = scaling.columns
    for array, kind in ((columns, "i8"), (scaling.offset, "f8"), (scaling.span, "f8")):
        expect_array(array, kind, (np.size(columns),), what)
    expect((np.diff(columns, prepend=-1) > 0).all() and columns.min(initial=0) >= 0, what)
    expect(columns.max(initial=0) < n_features and (scaling.span > 0).all(), what)


def _check_preparation(steps: Preparation, n_features: int | None) -> None:
    what = "the preparation"
    expect(isinstance(steps, Preparation) and type(steps.width) is int, what)
    _check_layout(steps.layout, steps.width)
    if steps.names is not None:
        expect(_are_texts(steps.names) and len(steps.names) == steps.width, what)
    if steps.levels is not None:
        expect(type(steps.levels) is tuple and len(steps.levels) == steps.width, what)
        expect(all(known is None or _are_texts(known) for known in steps.levels), what)
    if steps.formats is not None:
        expect(type(steps.formats) is tuple and len(steps.formats) == steps.width, what)
        for moments in filter(None, steps.formats):
            _expect_known(moments, FORMATS, "the format of a column")
    expect(steps.missing in (None, ()) or _are_texts(steps.missing), what)
    expect(steps.n_features == n_features, what)
    if steps.fill is not None:
        expect_array(steps.fill, "f8", (steps.width,), what)
        for fill, known in zip(steps.fill, steps.levels or (), strict=False):
            expect(known is None or (fill.is_integer() and 0 <= fill < len(known)), what)
    if steps.scaling is not None:
        _check_scaling(steps.scaling, steps.n_features)


def _is_count(value: object, least: int) -> bool:
    return type(value) is int and value >= least


def check_remarks(rows: object, method: object, resumption: object, parts: dict[str, Any]) -> None:
    expect(rows is None or _is_count(rows, 0), "the number of rows")
    expect(method is None or isinstance(method, str), "the method")
    if resumption is None:
        return
    what, expansion = "the resumption", parts.get("expansion")
    if not isinstance(resumption, Resumption) or expansion is None:
        raise FormatError(f"is damaged: {what} is not valid")
    expect(_is_count(resumption.problem, 0) and _is_count(resumption.size, 1), what)
    if (iterate := resumption.iterate) is not None:
        expect(isinstance(iterate, Iterate) and _is_count(iterate.size, 1), what)
        expect_array(iterate.support, "int64", (len(iterate.support),), what)
        expect((np.diff(iterate.support, prepend=-1) > 0).all(), what)
        shape = len(expansion.dual_coef), len(iterate.support)
        expect_array(iterate.values, "float64", shape, what)
        expect_array(iterate.intercepts, "float64", parts["intercept"].shape, what)


def _checked_scheme(parts: dict[str, Any], task: Task) -> Scheme:
    named, classes, quantiles = parts.get("scheme"), parts["classes"], parts.get("quantiles")
    has_cells = parts.get("cells") is not None
    if named is not None:
        _expect_known(named, SCHEMES | OUTPUT_SCHEMES, "the scheme")
    expect(task.takes("quantiles") == (quantiles is not None), "the list of quantiles")
    if quantiles is not None:
        levels = checked_levels("quantiles", quantiles)
        expect(type(levels) is type(quantiles), "the list of quantiles")
    expect(isinstance(parts["intercept"], np.ndarray) and parts["intercept"].ndim, "the intercept")
    scheme = scheme_of_model(
        task,
        named,
        classes=1 if classes is None else len(classes),
        functions=parts["intercept"].shape[-1],
        quantiles=quantiles,
        has_vectors=has_cells or parts.get("expansion") is not None,
    )
    if not scheme.has_outputs:
        expect(named is None or named in task.schemes, "the scheme")
        return scheme
    several = task.takes_columns and scheme.functions > 1
    expect(named == scheme.name and (several or scheme.quantiles) and not has_cells, "the scheme")
    expect(classes is None or len(classes) == scheme.functions, "classes")
    return scheme


def check_parts(parts: dict[str, Any]) -> None:
    unknown = sorted(parts.keys() - REQUIRED_PARTS - OPTIONAL_PARTS)
    if unknown:
        raise from_a_later_release(f"the parts {unknown}")
    expect(parts.keys() >= REQUIRED_PARTS, "the list of parts")
    _expect_known(parts["task"], TASKS, "the task")
    task = TASKS[parts["task"]]
    classes, n_features, names = parts["classes"], parts["n_features"], parts["feature_names"]
    if task.classifies:
        expect(
            isinstance(classes, np.ndarray) and classes.ndim == 1 and len(classes) > 1, "classes"
        )
    else:
        expect(classes is None, "classes")
    has_cells, scheme = parts.get("cells") is not None, _checked_scheme(parts, task)
    functions = scheme.functions
    expect(n_features is None or (type(n_features) is int and n_features > 0), "n_features")
    if names is not None:
        expect(type(names) is tuple and all(isinstance(n, str) for n in names), "feature_names")
    _check_report(parts["report"], functions)
    if has_cells:
        _check_cells(parts, scheme)
    else:
        expect_array(parts["intercept"], "f8", (functions,), "the intercept")
    if (threshold := parts.get("threshold")) is not None:
        stored = as_stored(checked_threshold("threshold", threshold, scheme), scheme)
        expect(takes_threshold(task, scheme) and type(stored) is type(threshold), "the threshold")
    if (steps := parts.get("preparation")) is not None:
        _check_preparation(steps, n_features)
    if (marks := parts.get("libsvm_probability")) is not None:
        expect_array(marks, "f8", (10 if task.detects_outliers else 1,), "the calibration")

    expansion, coef = parts.get("expansion"), parts.get("coef")
    sigmoids = parts.get("sigmoids")
    if coef is not None:
        expect_array(coef, "f8", (functions, n_features), "coef")
    if expansion is not None or (coef is None and not has_cells):
        expect(isinstance(expansion, Expansion), "the list of support vectors")
        _check_expansion(parts["expansion"], scheme, n_features)
    if sigmoids is not None or (task.gives_log_odds and not scheme.is_softmax):
        expect(task.takes("probability") and not scheme.is_softmax, "the calibration")
        _check_sigmoids(sigmoids, scheme)
