"""LIBSVM's model files.

Its decision function is Σ coef·k - rho, and is positive for the first label of a pair. Ours is too,
except with two classes, where it is positive for the second. So two labels change places on the way
in and out, and every value keeps its sign.
"""

import codecs
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._advice import Advice
from .._base._report import IMPORTED, Report
from .._base._types import Estimator
from .._model import Model
from .._model.expansion import Expansion
from .._model.preparation import Layout, Preparation
from .._model.probability import Sigmoids
from .._spec.schemes import Scheme, scheme_for
from .._spec.tasks import Task, task_named
from ..kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from ..kernels._external import Precomputed
from ._dataset import Dataset, as_model
from ._libsvm_data import (
    ZERO_BASED_REMEDY,
    Rows,
    as_dataset,
    labels_of,
    parse_rows,
    write_lines,
    write_rows,
)
from ._limits import MOST_CLASSES, MOST_INDEX, MOST_LINE_BYTES
from ._streams import File, Source, reading, writing

# Both in the order of svm-train's numbers for them.
TASKS = {
    "c_svc": "svc",
    "nu_svc": "nu_svc",
    "one_class": "one_class",
    "epsilon_svr": "svr",
    "nu_svr": "nu_svr",
}
KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
DENSITY_MARKS = 10
_KERNEL_KEYS = {
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}
_OTHER_PROGRAMS = {b"solver_type": "LIBLINEAR", b"SVM-light": "SVMlight"}
_OTHER_PROGRAMS |= {
    b"SVM-multiclass": "SVMlight's SVMmulticlass",
    b"SVM-struct": "SVMlight's SVMstruct",
}
_MOST_INT = 2**31 - 1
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


def make_kernel(name: str, parameters: Mapping[str, float]) -> Kernel:
    return KERNELS[name](**{key: parameters[key] for key in _KERNEL_KEYS.get(name, ())})


def swap_two(by_class: np.ndarray) -> np.ndarray:
    """Between our order of the classes and LIBSVM's."""
    return by_class[::-1] if len(by_class) == 2 else by_class


def _swapped_vectors(n_support: np.ndarray) -> np.ndarray:
    order = np.arange(n_support.sum())
    return np.roll(order, n_support[1]) if len(n_support) == 2 else order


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

    def integers(self, key: str, count: int, least: int, most: int = _MOST_INT) -> np.ndarray:
        values = self.floats(key, count)
        if (values != np.clip(np.round(values), least, most)).any():
            raise self.fault(key, f"{count} whole number(s) from {least} to the limit of {most}")
        return values.astype(np.int64)

    def kernel(self) -> Kernel:
        name = self.word("kernel_type", KERNELS)
        keys = _KERNEL_KEYS.get(name, ())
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
        order = _swapped_vectors(self.n_support)
        if isinstance(self.kernel, Precomputed):
            support, vectors = self.vectors.values[order].astype(np.int64) - 1, np.empty((0, 0))
            width, first_index = max(width, int(support.max(initial=0)) + 1), 1
        else:
            width = max(width, self.vectors.width(first_index))
            support = np.arange(len(order))
            vectors = self.vectors.compact(first_index, width)[order]
        scheme = _scheme(task_named(self.parts["task"]), len(self.n_support))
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


def _scheme(task: Task, classes: int) -> Scheme:
    return scheme_for(task, classes, "ovo", has_vectors=True)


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
    classes = np.repeat(header.integers("label", 1, -_MOST_INT - 1), 2)
    return {"task": task.name, "classes": classes, "intercept": np.ones(1)}


def write_constant_model(file: File, task: Task, label: int) -> None:
    name = next(name for name, known in TASKS.items() if known == task.name)
    lines = f"svm_type {name}", "kernel_type linear", "nr_class 1", "total_sv 0", "rho"
    with writing(file) as stream:
        stream.write("\n".join([*lines, f"label {label}", "nr_sv 0", "SV", ""]).encode())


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
            classes = swap_two(header.integers("label", count, -_MOST_INT - 1)).copy()
            n_support = header.integers("nr_sv", count, 0)
            if len(set(classes.tolist())) < count:
                raise header.fault("label", "a list without repeats")
            if n_support.sum() != total:
                raise header.fault("nr_sv", f"counts that add up to total_sv, {total}")
        scheme = _scheme(task, count)
        intercept = -header.floats("rho", scheme.functions)
        parts = {"task": task.name, "classes": classes, "intercept": intercept}
        parts |= _probability_parts(header, task, scheme)
        rows = parse_rows(source, scheme.slots, header.end + 1)
    _check_vectors(rows, total, kernel)
    return ModelFile(kernel, n_support, rows, parts)


def read_libsvm_model(file: File, *, n_features: int | None = None) -> Model:
    """Read a model that LIBSVM wrote. Its decision values equal LIBSVM's, signs included.

    `classes` has the file's order, except that two classes are reversed: a positive value means
    LIBSVM's first label, and `classes[1]` here. If the file has probabilities, `predict` follows
    them, as `svm-predict -b 1` does.

    Parameters
    ----------
    file : path, "-" for standard input, or a binary stream
        Plain, or compressed with gzip, bzip2 or xz.
    n_features : int, optional
        The width of the data. The file shows only the largest index among its support vectors,
        which is the default. With a precomputed kernel, it is the number of training rows.

    Returns
    -------
    Model
    """
    parsed = parse_model(file)
    if (classes := parsed.parts["classes"]) is not None and classes[0] == classes[1]:
        cause = f"nr_class is 1, so every prediction is {classes[0]}. A Model needs two classes"
        raise parsed.vectors.source.fault(cause)
    width = 1 if n_features is None else _checks.integer("n_features", n_features, at_least=1)
    model = parsed.model(width)
    if n_features is not None and model.n_features != n_features:
        raise ValueError(f"n_features is {n_features}, but the model uses {model.n_features}.")
    return model


def _refusal(reason: str) -> ValueError:
    return ValueError(f"A LIBSVM model file cannot hold {reason}. Use Model.save or ONNX.")


def _labels(classes: np.ndarray) -> np.ndarray:
    for label in classes.tolist():
        if not isinstance(label, int | float) or label != int(label) or abs(label) > _MOST_INT:
            raise _refusal(f"the label {label!r}: its labels are 32-bit integers")
    return swap_two(classes.astype(np.int64))


def _header_lines(model: Model) -> dict[str, Any]:
    kernel, steps = model.kernel, model._preparation
    task_names = {task: name for name, task in TASKS.items()}
    kernel_names = {kind: name for name, kind in KERNELS.items()}
    if model.task not in task_names:
        raise _refusal(f"the task {model.task!r}: it has only {', '.join(task_names)}")
    if model._scheme != _scheme(model._task, model._scheme.classes):
        raise _refusal(f"the scheme {model.multiclass!r}: its classes are one against one")
    if model.threshold is not None:
        raise _refusal("a threshold: remove it with model.with_threshold()")
    if type(kernel) not in kernel_names:
        raise _refusal(f"the kernel {kernel!r}: it has only {', '.join(KERNELS)}")
    if steps and (steps.scaling or steps.levels or steps.fill is not None):
        raise _refusal("this model's scaling, text columns or filling of missing cells")
    if getattr(kernel, "degree", 0) > _MOST_INT:
        raise _refusal(f"the degree of {kernel!r}: it is a 32-bit integer")
    if model.classes is not None and len(model.classes) > MOST_CLASSES:
        raise _refusal(f"{len(model.classes)} classes: it is read only up to {MOST_CLASSES}")
    if not (np.isfinite(model.intercept).all() and np.isfinite(model.dual_coef).all()):
        raise _refusal("coefficients that are not finite")
    name = kernel_names[type(kernel)]
    lines: dict[str, Any] = {"svm_type": task_names[model.task], "kernel_type": name}
    lines |= {key: getattr(kernel, key) for key in _KERNEL_KEYS.get(name, ())}
    lines["nr_class"] = 2 if model.classes is None else len(model.classes)
    lines |= {"total_sv": len(model.support), "rho": -model.intercept}
    if model.classes is not None:
        lines["label"] = _labels(model.classes)
    if model._sigmoids is not None:
        if not model._sigmoids.present.all():
            raise _refusal("probabilities for a class that had no weight")
        lines |= {"probA": -model._sigmoids.slope, "probB": -model._sigmoids.offset}
    if model._libsvm_probability is not None:
        key = "prob_density_marks" if model._task.detects_outliers else "probA"
        lines[key] = model._libsvm_probability
    if model.classes is not None:
        lines["nr_sv"] = swap_two(model.n_support)
    return lines


def write_libsvm_model(file: File, model: Model | Estimator) -> None:
    """Write a model that LIBSVM reads, with the same decision values.

    Parameters
    ----------
    file : path, "-" for standard output, or a binary stream
        A path is written atomically, and compressed if it ends in .gz, .bz2 or .xz.
    model : Model or fitted estimator
        One of the five kernel machines, with one of LIBSVM's kernels.

    Raises
    ------
    ValueError
        If the format cannot hold the kernel, the task, the labels or a stored scaling.
    """
    model = as_model(model)
    model._refuse_cells("LIBSVM's format")
    model._refuse_outputs("LIBSVM's format")
    lines = _header_lines(model)
    order = _swapped_vectors(model.n_support)
    if isinstance(model.kernel, Precomputed):
        vectors, first_index = model.support[:, None] + 1.0, 0
    else:
        vectors = model.support_vectors
        first_index = 0 if model._preparation and model._preparation.layout.zero_based else 1
    with writing(file) as stream:
        for key, values in lines.items():
            words = (str(value).removesuffix(".0") for value in np.atleast_1d(values).tolist())
            write_lines(stream, f"{key} {' '.join(words)}\n".encode())
        stream.write(b"SV\n")
        write_rows(stream, model.dual_coef.T[order], _data.take_rows(vectors, order), first_index)
