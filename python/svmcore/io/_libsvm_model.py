"""LIBSVM's model files: the function that reads one, and what can be written to one."""

from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._types import Estimator
from .._model import Model
from .._spec.tasks import Task
from ..kernels._external import Precomputed
from ._dataset import as_model
from ._libsvm_conventions import (
    KERNEL_KEYS,
    KERNELS,
    MOST_INT,
    TASKS,
    libsvm_scheme,
    swap_two,
    swapped_vectors,
)
from ._libsvm_data import (
    write_lines,
    write_rows,
)
from ._libsvm_model_parser import parse_model
from ._limits import MOST_CLASSES
from ._streams import File, writing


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
        if not isinstance(label, int | float) or label != int(label) or abs(label) > MOST_INT:
            raise _refusal(f"the label {label!r}: its labels are 32-bit integers")
    return swap_two(classes.astype(np.int64))


def _header_lines(model: Model) -> dict[str, Any]:
    kernel, steps = model.kernel, model._preparation
    task_names = {task: name for name, task in TASKS.items()}
    kernel_names = {kind: name for name, kind in KERNELS.items()}
    if model.task not in task_names:
        raise _refusal(f"the task {model.task!r}: it has only {', '.join(task_names)}")
    if model._scheme != libsvm_scheme(model._task, model._scheme.classes):
        raise _refusal(f"the scheme {model.multiclass!r}: its classes are one against one")
    if model.threshold is not None:
        raise _refusal("a threshold: remove it with model.with_threshold()")
    if type(kernel) not in kernel_names:
        raise _refusal(f"the kernel {kernel!r}: it has only {', '.join(KERNELS)}")
    if steps and (steps.scaling or steps.levels or steps.fill is not None):
        raise _refusal("this model's scaling, text columns or filling of missing cells")
    if getattr(kernel, "degree", 0) > MOST_INT:
        raise _refusal(f"the degree of {kernel!r}: it is a 32-bit integer")
    if model.classes is not None and len(model.classes) > MOST_CLASSES:
        raise _refusal(f"{len(model.classes)} classes: it is read only up to {MOST_CLASSES}")
    if not (np.isfinite(model.intercept).all() and np.isfinite(model.dual_coef).all()):
        raise _refusal("coefficients that are not finite")
    name = kernel_names[type(kernel)]
    lines: dict[str, Any] = {"svm_type": task_names[model.task], "kernel_type": name}
    lines |= {key: getattr(kernel, key) for key in KERNEL_KEYS.get(name, ())}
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
    order = swapped_vectors(model.n_support)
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


def write_constant_model(file: File, task: Task, label: int) -> None:
    name = next(name for name, known in TASKS.items() if known == task.name)
    lines = f"svm_type {name}", "kernel_type linear", "nr_class 1", "total_sv 0", "rho"
    with writing(file) as stream:
        stream.write("\n".join([*lines, f"label {label}", "nr_sv 0", "SV", ""]).encode())
