"""Checks a LIBSVM model file line by line, and makes a `Model` of it."""

import codecs
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base._advice import Advice
from .._base._report import IMPORTED, Report
from .._model import Model
from .._model.expansion import Expansion
from .._model.preparation import Layout, Preparation
from .._model.probability import Sigmoids
from .._spec.schemes import Scheme
from .._spec.tasks import Task, task_named
from ..kernels import Kernel, Linear
from ..kernels._external import Precomputed
from ._dataset import Dataset
from ._libsvm_conventions import (
    DENSITY_MARKS,
    KERNEL_KEYS,
    KERNELS,
    MOST_INT,
    TASKS,
    libsvm_scheme,
    make_kernel,
    swap_two,
    swapped_vectors,
)
from ._libsvm_data import (
    ZERO_BASED_REMEDY,
    Rows,
    as_dataset,
    labels_of,
    parse_rows,
)
from ._limits import MOST_CLASSES, MOST_INDEX, MOST_LINE_BYTES
from ._streams import File, Source, reading

_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}
_OTHER_PROGRAMS = {b"solver_type": "LIBLINEAR", b"SVM-light": "SVMlight"}
_OTHER_PROGRAMS |= {
    b"SVM-multiclass": "SVMlight's SVMmulticlass",
    b"SVM-struct": "SVMlight's SVMstruct",
}
_NO_REPORT = Report(
    status=IMPORTED,
    gap=math.nan,
    tol=math.nan,
    dual_objective=math.nan,
    primal_objective=math.nan,
    duality_gap=math.nan,
    iterations=0,
    iterations_by_problem=(0,),
    kernel_values=0,
    cache_hit_rate=0.0,
    precision="float64",
    seconds=0.0,
)


class _Header:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lines: dict[str, tuple[int, str]] = {}
        for number in range(1, 10 * len(_KEYS)):
            line = source.stream.readline(MOST_LINE_BYTES + 1)
            if len(line) > MOST_LINE_BYTES:
                cause = f"the line is longer than the limit of {MOST_LINE_BYTES} bytes"
                raise source.fault(cause, number)
            key, rest = [*line.decode("utf-8-sig", "replace").split(None, 1), "", ""][:2]
            if key == "SV" and not rest:
                self.end = number
                return
            if key and (key not in _KEYS or key in self._lines):
                cause = "comes twice" if key in _KEYS else "does not belong in a LIBSVM model file"
                raise source.fault(f"{key[:40]!r} {cause}", number)
            self._lines[key] = number, rest.strip()
        raise source.fault("the line 'SV' is missing: this is not a whole LIBSVM model file")

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def fault(self, key: str, rule: str) -> ValueError:
        return self._source.fault(f"{key} must be {rule}", self._lines[key][0])

    def _text(self, key: str) -> str:
        if key not in self._lines:
            raise self._source.fault(f"the model has no line {key!r}")
        return self._lines[key][1]

    def word(self, key: str, options: Collection[str]) -> str:
        if self._text(key) not in options:
            raise self.fault(key, "one of " + ", ".join(options))
        return self._text(key)

    def floats(self, key: str, count: int) -> np.ndarray:
        words = self._text(key).split(None, count)
        try:
            values = np.array(words, float)
        except ValueError:
            values = np.empty(0)
        if len(values) != count or not np.isfinite(values).all():
            raise self.fault(key, f"{count} finite number(s)")
        return values

    def integers(self, key: str, count: int, least: int, most: int = MOST_INT) -> np.ndarray:
        values = self.floats(key, count)
        if (values != np.clip(np.round(values), least, most)).any():
            raise self.fault(key, f"{count} whole number(s) from {least} to the limit of {most}")
        return values.astype(np.int64)

    def kernel(self) -> Kernel:
        name = self.word("kernel_type", KERNELS)
        keys = KERNEL_KEYS.get(name, ())
        parameters: dict[str, Any] = {key: float(self.floats(key, 1)[0]) for key in keys}
        if "degree" in keys:
            parameters["degree"] = int(self.integers("degree", 1, 0)[0])
        if parameters.get("gamma", 0) < 0:
            raise self.fault("gamma", "at least 0")
        return make_kernel(name, parameters)


@dataclass(frozen=True)
class ModelFile:
    """A checked file. It does not say how many features there are, nor where they start."""

    kernel: Kernel
    n_support: np.ndarray  # in the file's order
    vectors: Rows
    parts: dict[str, Any]

    def model(self, width: int = 1, first_index: int = 1) -> Model:
        """At least this wide, and with indices that start no later than this."""
        first_index = min(first_index, self.vectors.first_index)
        order = swapped_vectors(self.n_support)
        if isinstance(self.kernel, Precomputed):
            support, vectors = self.vectors.values[order].astype(np.int64) - 1, np.empty((0, 0))
            width, first_index = max(width, int(support.max(initial=0)) + 1), 1
        else:
            width = max(width, self.vectors.width(first_index))
            support = np.arange(len(order))
            vectors = self.vectors.compact(first_index, width)[order]
        scheme = libsvm_scheme(task_named(self.parts["task"]), len(self.n_support))
        expansion = Expansion(
            kernel=self.kernel,
            support=support,
            vectors=vectors,
            n_support=swap_two(self.n_support).copy(),
            dual_coef=np.ascontiguousarray(self.vectors.leading.reshape(-1, scheme.slots)[order].T),
        )
        collapses = isinstance(self.kernel, Linear) and expansion.collapses_well(scheme)
        return Model(
            n_features=width,
            feature_names=None,
            report=_NO_REPORT,
            expansion=expansion,
            coef=expansion.linear_coef(scheme) if collapses else None,
            preparation=Preparation(width=width, layout=Layout(zero_based=first_index == 0)),
            **self.parts,
        )

    def with_data(self, rows: Rows) -> tuple[Model, Dataset]:
        """Both at one width. As in LIBSVM, a feature that no support vector has still counts."""
        if not isinstance(self.kernel, Precomputed):
            first_index = min(rows.first_index, self.vectors.first_index)
            if rows.first_index < self.vectors.first_index and len(self.vectors):
                cause = f"there is an index 0, which the model does not use. {ZERO_BASED_REMEDY}"
                Advice(str(rows.source.fault(cause, rows.first_line_with_index_zero))).warn()
            model = self.model(rows.width(first_index), first_index)
            return model, as_dataset(rows, like=model, compact=True)
        model = self.model()
        if model._preparation is None or rows.largest_index < model._preparation.width:
            raise rows.source.fault(f"the model needs kernel values up to index {model.n_features}")
        X = rows.sparse(0, model._preparation.width + 1)[:, 1:].toarray()
        return model, Dataset(X, labels_of(rows, model), model._preparation)


def _probability_parts(header: _Header, task: Task, scheme: Scheme) -> dict[str, Any]:
    if task.classifies and ("probA" in header or "probB" in header):
        a, b = (header.floats(key, scheme.functions) for key in ("probA", "probB"))
        return {"sigmoids": Sigmoids(-a, -b, np.ones(scheme.classes, bool))}
    key, count = ("prob_density_marks", DENSITY_MARKS) if task.detects_outliers else ("probA", 1)
    return {"libsvm_probability": header.floats(key, count)} if key in header else {}


def _check_vectors(rows: Rows, total: int, kernel: Kernel) -> None:
    if len(rows) != total:
        raise rows.source.fault(f"total_sv is {total}, but there are {len(rows)} support vectors")
    if not rows.has_last_line_end:
        Advice(
            str(rows.source.fault("the last line has no end, so the file may be cut short"))
        ).warn()
    if total and not len(rows.leading):
        raise rows.source.fault("the support vectors have no coefficients")
    if isinstance(kernel, Precomputed):
        serials = rows.values
        in_range = serials == np.clip(np.round(serials), 1, MOST_INDEX)
        if len(serials) != total or rows.largest_index > 0 or not in_range.all():
            raise rows.source.fault("each support vector must be one pair 0:serial_number")


def refuse_other_models(source: Source) -> None:
    for start, program in _OTHER_PROGRAMS.items():
        if source.head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(start):
            cause = f"this is a model of {program}, which svmcore does not read"
            raise source.fault(f"{cause}. It reads the same data files, so train the model again")


def _constant(header: _Header, task: Task) -> dict[str, Any]:
    """LIBSVM's model of data with one label. Here both sides of a function have that label."""
    classes = np.repeat(header.integers("label", 1, -MOST_INT - 1), 2)
    return {"task": task.name, "classes": classes, "intercept": np.ones(1)}


def parse_model(file: File | Source) -> ModelFile:
    with reading(file) as source:
        source.require_text()
        refuse_other_models(source)
        header = _Header(source)
        task, kernel = task_named(TASKS[header.word("svm_type", TASKS)]), header.kernel()
        total = int(header.integers("total_sv", 1, 0)[0])
        count, classes, n_support = 1, None, np.array([total])
        if task.classifies:
            count = int(header.integers("nr_class", 1, 1, MOST_CLASSES)[0])
            if count == 1:
                _check_vectors(rows := parse_rows(source, 1, header.end + 1), 0, kernel)
                return ModelFile(Linear(), np.zeros(2, np.int64), rows, _constant(header, task))
            classes = swap_two(header.integers("label", count, -MOST_INT - 1)).copy()
            n_support = header.integers("nr_sv", count, 0)
            if len(set(classes.tolist())) < count:
                raise header.fault("label", "a list without repeats")
            if n_support.sum() != total:
                raise header.fault("nr_sv", f"counts that add up to total_sv, {total}")
        scheme = libsvm_scheme(task, count)
        intercept = -header.floats("rho", scheme.functions)
        parts = {"task": task.name, "classes": classes, "intercept": intercept}
        parts |= _probability_parts(header, task, scheme)
        rows = parse_rows(source, scheme.slots, header.end + 1)
    _check_vectors(rows, total, kernel)
    return ModelFile(kernel, n_support, rows, parts)
