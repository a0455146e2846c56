"""A model as an ONNX graph of ordinary operators, computed in float64."""

import json
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base import _checks
from .._base._types import Estimator
from .._model import Model
from .._model.preparation import Preparation
from .._model.probability import Sigmoids
from .._spec.coupling import LEAST_PROBABILITY
from .._spec.schemes import Multinomial, OneFunction, OneVsOne, OneVsRest, Scheme
from .._version import __version__
from ._dataset import as_model
from ._onnx_graph import Graph, kernel_values
from ._streams import File, writing


def _encoded(g: Graph, steps: Preparation, dtype: str, facts: dict[str, str]) -> str:
    levels = steps.levels or (None,) * steps.width
    numeric = [at for at, known in enumerate(levels) if known is None]
    text = [at for at, known in enumerate(levels) if known is not None]
    for name, columns in (("X", numeric), ("text", text)):
        if steps.names and columns:
            facts[f"{name}_columns"] = json.dumps([steps.names[at] for at in columns])
    blocks = []
    if numeric:
        x = g.cast(g.input("X", dtype, len(numeric)), np.float64)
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
    owners = np.repeat(numeric + text, [len(levels[at] or "1") for at in numeric + text])
    return g.columns(g("Concat", *blocks, axis=1), np.argsort(owners, kind="stable"))


def _features(g: Graph, model: Model, dtype: str, facts: dict[str, str]) -> str:
    steps = model._preparation
    if steps is None:
        if model.n_features is None:
            raise ValueError(f"Only kernels on vectors export to ONNX, not {model.kernel!r}.")
        if model.feature_names:
            facts["X_columns"] = json.dumps(model.feature_names)
        return g.cast(g.input("X", dtype, model.n_features), np.float64)
    g.reserve(2 * steps.n_features)
    x = _encoded(g, steps, dtype, facts)
    if steps.scaling is None:
        return x
    offset, span = np.zeros(steps.n_features), np.full(steps.n_features, np.inf)
    offset[steps.scaling.columns] = steps.scaling.offset
    span[steps.scaling.columns] = steps.scaling.span
    return g("Div", g("Sub", x, offset), span)


def _decision_values(g: Graph, model: Model, x: str) -> str:
    if model._coef is not None:
        return g("Add", g("MatMul", x, model._coef.T), model.intercept)
    vectors, counts, coef = model.support_vectors, model.n_support, model.dual_coef
    if not len(model.support):
        zeros = g("Mul", g.columns(x, [0]), 0.0)
        return g("Add", zeros, model.intercept)
    values = kernel_values(g, x, model.kernel, vectors)
    if isinstance(model._scheme, OneFunction):
        return g("Add", g("MatMul", values, coef.T), model.intercept)
    # Each class's vectors give one sum for each slot, and a function adds up those that are its.
    ends = np.cumsum(counts)
    blocks = [np.arange(end - count, end) for end, count in zip(ends, counts, strict=True)]
    sums = [
        g("MatMul", g.columns(values, own), coef[:, own].T)
        if len(own)
        else g("Mul", g.columns(values, [0]), np.zeros(len(coef)))
        for own in blocks
    ]
    owners = model._scheme.function_in_slot.T.ravel()
    terms = np.argsort(owners, kind="stable").reshape(len(model.intercept), -1)
    totals = g.row_sums(g.columns(g("Concat", *sums, axis=1), terms), keep=False, axis=2)
    return g("Add", totals, model.intercept)


def _against_rivals(g: Graph, first_wins: str, classes: int) -> str:
    """From the first class's share in each pair, r[row, own class, rival], 0 on the diagonal."""
    first, second = OneVsOne(classes).pairs
    pair = np.zeros((classes, classes), np.int64)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    below = np.tril(np.ones((classes, classes)), -1)
    return g("Add", g("Mul", g.columns(first_wins, pair), below.T - below), below)


def _logistic(g: Graph, z: str) -> str:
    return g("Div", 1.0, g("Add", g("Exp", g("Min", g("Neg", z), 700.0)), 1.0))


def _normalised(g: Graph, weights: str) -> str:
    return g("Div", weights, g.row_sums(weights))


def _couple(g: Graph, first_wins: str, classes: int) -> str:
    """As `coupling.couple`. The matrix is positive definite, so it needs no pivoting."""
    wins = g("Min", g("Max", first_wins, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    r = _against_rivals(g, wins, classes)
    transposed = g("Transpose", r, perm=[0, 2, 1])
    diagonal = g("Mul", g.row_sums(g("Mul", r, r)), np.eye(classes))
    system = g("Add", g("Sub", 1.0, g("Mul", r, transposed)), diagonal)
    system = g("Pad", system, np.array([0, 0, 0, 0, 0, 1]), 1.0)
    for at in range(classes):
        column = g("Gather", system, np.array([at]), axis=2)
        row = g("Div", g.columns(system, [at]), g.columns(column, [at]))
        unit = (np.arange(classes) == at).astype(float)[:, None]
        system = g("Sub", system, g("Mul", g("Sub", column, unit), row))
    return _normalised(g, g("Max", g("Gather", system, np.array(classes), axis=2), 0.0))


def _probabilities(g: Graph, scheme: Scheme, sigmoids: Sigmoids, values: str) -> str:
    present = sigmoids.present
    if present.sum() == 1:
        return g("Add", g("Mul", g.columns(values, [0]), 0.0), present.astype(float))
    z = g("Add", g("Mul", values, sigmoids.slope), sigmoids.offset)
    if isinstance(scheme, OneFunction):
        return _logistic(g, g("Mul", z, np.array([-1.0, 1.0])))
    if not isinstance(scheme, OneVsOne):
        raise ValueError(f"The probabilities of the scheme {scheme.name!r} cannot be exported.")
    first, second = scheme.pairs
    wins = _logistic(g, g.columns(z, np.flatnonzero(present[first] & present[second])))
    return g("MatMul", _couple(g, wins, int(present.sum())), np.eye(len(present))[present])


def _label_table(classes: np.ndarray) -> np.ndarray:
    labels = np.array(classes.tolist())
    if labels.dtype.kind in "bif":
        return labels
    return np.array([v.decode() if isinstance(v, bytes) else str(v) for v in classes], object)


def _add_labels(g: Graph, model: Model, values: str, facts: dict[str, str]) -> None:
    labels = np.array([-1, 1]) if model.classes is None else _label_table(model.classes)
    facts["classes"] = json.dumps(labels.tolist())
    scores = probabilities = None
    scheme = model._scheme
    if model._sigmoids is not None:
        scores = probabilities = _probabilities(g, scheme, model._sigmoids, values)
    elif isinstance(scheme, OneVsOne):
        wins = g.cast(g("Greater", values, 0.0), np.float64)
        scores = g.row_sums(_against_rivals(g, wins, len(labels)), keep=False, axis=2)
    elif isinstance(scheme, OneVsRest):
        scores = values
    # A scheme that derives from one of these may combine its functions in another way.
    if type(scheme) not in (OneFunction, OneVsOne, OneVsRest, Multinomial):
        raise ValueError(f"The scheme {scheme.name!r} cannot be exported.")
    if isinstance(scheme, Multinomial):
        largest = g("ReduceMax", values, np.array([1]))
        probabilities = _normalised(g, g("Exp", g("Sub", values, largest)))
    if scores is None:
        winners = g.cast(g("Greater", g.columns(values, 0), 0.0), np.int64)
    else:
        winners = g("ArgMax", scores, axis=1, keepdims=0)
    g.output("prediction", g("Gather", labels, winners), labels.dtype)
    g.output("decision", values, np.float64, len(model.intercept))
    if probabilities is not None:
        g.output("probabilities", probabilities, np.float64, len(labels))


def to_onnx(
    model: Model | Estimator, file: File | None = None, *, dtype: DTypeLike = "float32"
) -> Any:
    """Export a model, with its filling, encoding and scaling. It needs the extra `onnx`.

    The graph's input "X" has the numeric columns, and "text" has the text columns if there are
    any. Its outputs are "prediction"; then, except in regression, "decision" with a column for
    each function; and "probabilities" if the model has them.

    Parameters
    ----------
    model : Model or fitted estimator
        With any kernel on vectors, or a combination of them.
    file : path or binary stream, optional
        Where to write the graph as well.
    dtype : {"float32", "float64"}
        The type of "X". The arithmetic is float64 either way.

    Returns
    -------
    onnx.ModelProto
    """
    model = as_model(model)
    model._refuse_cells("ONNX")
    model._refuse_outputs("ONNX")
    if model.threshold is not None:
        raise ValueError("A threshold cannot be exported.")
    dtype = _checks.choice("dtype", np.dtype(dtype).name, ("float32", "float64"))
    g, facts = Graph(), {"task": model.task}
    values = _decision_values(g, model, _features(g, model, dtype, facts))
    if model._task.is_regression:
        g.output("prediction", g.columns(values, 0), np.float64)
    else:
        _add_labels(g, model, values, facts)
    proto = g.finish(__version__, facts)
    if file is not None:
        with writing(file) as stream:
            stream.write(proto.SerializeToString())
    return proto
