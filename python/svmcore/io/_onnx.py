"""`to_onnx`: a model as a graph of ordinary operators."""

import json
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base import _checks
from .._base._spelling import missing_numbers
from .._base._types import Estimator
from .._model import Model
from .._model.preparation import Preparation
from .._version import __version__
from ._onnx_answers import Answers, Subject, answers
from ._onnx_graph import Graph
from ._onnx_pipeline import leading_steps
from ._onnx_precision import model_needs_float64, scalers_need_float64, warn_of_float32
from ._streams import File, writing


def _encoded(g: Graph, steps: Preparation, dtype: str, facts: dict[str, str]) -> str:
    levels = steps.levels_by_column
    numeric = [at for at, known in enumerate(levels) if known is None]
    text = [at for at, known in enumerate(levels) if known is not None]
    for name, columns in (("X", numeric), ("text", text)):
        if steps.names and columns:
            facts[f"{name}_columns"] = json.dumps([steps.names[at] for at in columns])
    blocks = []
    if numeric:
        x = g.cast(g.input("X", dtype, len(numeric)), np.float64)
        for code in missing_numbers(steps.missing or ()):  # as the input's type holds it
            x = g(
                "Where", g("Equal", x, np.array([code], dtype).astype(float)), np.array([np.nan]), x
            )
        if steps.fill is not None:
            x = g("Where", g("Equal", x, x), x, steps.fill[numeric])  # NaN is not equal to itself
        if not text:
            return x
        blocks.append(x)
    words = g.input("text", object, len(text))
    for place, at in enumerate(text):
        known, column = np.array(levels[at], object), g.columns(words, [place])
        hits = g("Equal", column, known)
        if steps.fill is not None:
            commonest = np.arange(len(known)) == steps.fill[at]
            hits = g("Or", hits, g("And", g("Equal", column, np.array([""], object)), commonest))
        blocks.append(g.cast(hits, np.float64))
    owners = np.repeat(numeric + text, steps.sizes[numeric + text])
    return g.columns(g("Concat", *blocks, axis=1), np.argsort(owners, kind="stable"))


def _features(g: Graph, model: Model, dtype: str, facts: dict[str, str]) -> str:
    steps = model._preparation
    if steps is None:
        if model.feature_names:
            facts["X_columns"] = json.dumps(model.feature_names)
        return g.cast(g.input("X", dtype, model.n_features or 0), np.float64)
    g.reserve(2 * steps.n_features)
    x = _encoded(g, steps, dtype, facts)
    if steps.scaling is None:
        return x
    offset, span = np.zeros(steps.n_features), np.full(steps.n_features, np.inf)
    offset[steps.scaling.columns] = steps.scaling.offset
    span[steps.scaling.columns] = steps.scaling.span
    return g("Div", g("Sub", x, offset), span)


def _label_table(classes: np.ndarray) -> np.ndarray:
    labels = np.array(classes.tolist())
    if labels.dtype.kind in "bif":
        return labels
    return np.array([v.decode() if isinstance(v, bytes) else str(v) for v in classes], object)


def _add_outputs(g: Graph, model: Model, found: Answers, facts: dict[str, str]) -> None:
    scheme = model._scheme
    columns = (scheme.functions,) if scheme.has_outputs and scheme.has_columns else ()
    facts |= {
        n: json.dumps(v) for n in ("quantiles", "threshold") if (v := vars(model)[n]) is not None
    }
    if model._task.is_regression:
        g.output("prediction", found.prediction, np.float64, *columns)
        return
    labels = np.array([-1, 1]) if model.classes is None else _label_table(model.classes)
    facts["classes"] = json.dumps(labels.tolist())
    if scheme.has_outputs:
        g.output("prediction", found.prediction, np.int64, *columns)
    else:
        g.output("prediction", g("Gather", labels, found.prediction), labels.dtype)
    g.output("decision", found.values, np.float64, scheme.functions)
    if found.probabilities is not None:
        g.output("probabilities", found.probabilities, np.float64, len(labels))


def _unwrapped(given: Any) -> tuple[list[Any], object]:
    """The steps before the svmcore estimator in any pipelines and searches, and that estimator."""
    if isinstance(given, Model) or "model_" in vars(given):
        return [], given
    if type(given).__name__ == "FrozenEstimator":
        return _unwrapped(given.estimator)
    if hasattr(given, "best_estimator_"):
        return _unwrapped(given.best_estimator_)
    if not hasattr(given, "steps"):
        return [], given
    *before, last = (step for _, step in given.steps)
    inner, estimator = _unwrapped(last)
    return [step for step in before if step not in (None, "passthrough")] + inner, estimator


def to_onnx(
    model: Model | Estimator, file: File | None = None, *, dtype: DTypeLike = "float32"
) -> Any:
    """Export a model, with its filling, encoding and scaling. It needs the extra `onnx`.

    The graph's input "X" has the numeric columns, and "text" has the text columns if there are
    any. Its outputs are "prediction"; then, except in regression, "decision" with a column for
    each function; and "probabilities" if the model has them.

    Parameters
    ----------
    model : Model, fitted estimator or fitted pipeline
        With any kernel on vectors, or a combination of them. A pipeline's other steps are converted
        by skl2onnx. If the first is a `ColumnTransformer` on a data frame, each column that it
        reads is an input of its own, of shape (rows, 1).
    file : path or binary stream, optional
        Where to write the graph as well.
    dtype : {"float32", "float64"}
        The type of the numeric input. A warning says if rounding to float32 would change the
        model's answers. With float32 a large RBF or Laplacian model is several times as fast: it
        keeps its labels, but its values have about five digits. Otherwise all is float64.

    Returns
    -------
    onnx.ModelProto
    """
    steps, estimator = _unwrapped(model) if hasattr(model, "__dict__") else ([], model)
    subject = Subject.of(estimator)
    own, dtype = (
        subject.model,
        _checks.choice("dtype", np.dtype(dtype).name, ("float32", "float64")),
    )
    g, facts, domains, pipeline = Graph(), {"task": own.task}, {}, None
    if not steps:
        x = _features(g, own, dtype, facts)
    elif own._preparation is not None:
        raise ValueError("A model that prepares its own columns is exported without a pipeline.")
    else:
        from sklearn.pipeline import make_pipeline

        head = leading_steps(pipeline := make_pipeline(*steps), dtype)
        x = g.cast(g.continue_from(head), np.float64)
        domains = {entry.domain: entry.version for entry in head.opset_import}
    _add_outputs(g, own, answers(g, subject, x, float32=dtype == "float32"), facts)
    proto = g.finish(__version__, facts, domains)
    if dtype == "float32" and (model_needs_float64(own) or scalers_need_float64(pipeline)):
        warn_of_float32("Export it with dtype='float64'.")
    if file is not None:
        with writing(file) as stream:
            stream.write(proto.SerializeToString())
    return proto
