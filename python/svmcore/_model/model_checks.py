"""Whether the parts that a file holds make a model. A checksum proves nothing about that."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

import numpy as np

from .._base import _data
from .._base._report import IMPORTED, STATUSES, Report
from .._spec.schemes import SCHEMES, Scheme, scheme_for
from .._spec.tasks import TASKS
from ..kernels import Kernel
from ..kernels._external import Function, Precomputed
from .container import FormatError
from .expansion import Expansion
from .preparation import Layout, Preparation
from .probability import Sigmoids
from .scaling import Scaling

REQUIRED_PARTS = {"task", "classes", "n_features", "feature_names", "intercept", "report"}
OPTIONAL_PARTS = {"scheme", "expansion", "coef", "sigmoids", "preparation", "libsvm_probability"}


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


def _check_report(report: Report, functions: int) -> None:
    expect(isinstance(report, Report), "the report")
    _expect_known(report.status, (*STATUSES, IMPORTED), "the status")
    expect(len(report.iterations_by_problem) in (1, functions), "the report")
    numbers = [getattr(report, f.name) for f in fields(report) if f.type in (int, float)]
    expect(
        all(type(v) in (int, float) for v in (*numbers, *report.iterations_by_problem)),
        "the report",
    )


def _are_texts(texts: object) -> bool:
    return type(texts) is tuple and len(texts) > 0 and all(type(text) is str for text in texts)


def _check_layout(layout: Layout, width: int) -> None:
    what = "the preparation"
    expect(isinstance(layout, Layout) and type(layout.positions) is tuple, what)
    expect(type(layout.zero_based) is bool and type(layout.columns) is int, what)
    expect(len(layout.positions) == (width if layout.columns else 0), what)
    target = () if layout.target_position is None else (layout.target_position,)
    for at in layout.positions + target:
        expect(type(at) is int and 0 <= at < layout.columns, what)
    expect(isinstance(layout.target_name, str | None), what)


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
    expect(steps.n_features == n_features, what)
    if steps.fill is not None:
        expect_array(steps.fill, "f8", (steps.width,), what)
        for fill, known in zip(steps.fill, steps.levels or (), strict=False):
            expect(known is None or (fill.is_integer() and 0 <= fill < len(known)), what)
    if steps.scaling is not None:
        _check_scaling(steps.scaling, steps.n_features)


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
    class_count = 1 if classes is None else len(classes)
    has_vectors = parts.get("expansion") is not None
    if (named := parts.get("scheme")) is not None:
        _expect_known(named, SCHEMES, "the scheme")
        expect(named in task.schemes, "the scheme")
    scheme = scheme_for(task, class_count, named, has_vectors=has_vectors)
    functions = scheme.functions
    expect(n_features is None or (type(n_features) is int and n_features > 0), "n_features")
    if names is not None:
        expect(type(names) is tuple and all(isinstance(n, str) for n in names), "feature_names")
    expect_array(parts["intercept"], "f8", (functions,), "the intercept")
    _check_report(parts["report"], functions)
    if (steps := parts.get("preparation")) is not None:
        _check_preparation(steps, n_features)
    if (marks := parts.get("libsvm_probability")) is not None:
        expect_array(marks, "f8", (10 if task.detects_outliers else 1,), "the calibration")

    expansion, coef = parts.get("expansion"), parts.get("coef")
    sigmoids: Any = parts.get("sigmoids")
    if coef is not None:
        expect_array(coef, "f8", (functions, n_features), "coef")
    if expansion is not None or coef is None:
        expect(isinstance(expansion, Expansion), "the list of support vectors")
        _check_expansion(parts["expansion"], scheme, n_features)
    if sigmoids is not None or (task.gives_log_odds and not scheme.is_softmax):
        expect(isinstance(sigmoids, Sigmoids) and class_count > 1, "the calibration")
        expect(task.takes("probability") and not scheme.is_softmax, "the calibration")
        expect_array(sigmoids.slope, "f8", (functions,), "the calibration")
        expect_array(sigmoids.offset, "f8", (functions,), "the calibration")
        expect_array(sigmoids.present, "?", (class_count,), "the calibration")
        expect(sigmoids.present.any(), "the calibration")
