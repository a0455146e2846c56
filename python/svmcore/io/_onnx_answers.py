"""From decision values to an estimator's answers, as a part of an ONNX graph."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._model import Model
from .._model.compression.derivatives import reads_vectors
from .._model.probability import Sigmoids
from .._spec.coupling import LEAST_PROBABILITY
from .._spec.outputs import OUTPUT_SCHEMES, Quantiles
from .._spec.schemes import Multinomial, OneFunction, OneVsOne, OneVsRest, Scheme
from ._dataset import as_model
from ._onnx_graph import Graph
from ._onnx_values import decision_values

# A scheme that derives from one of these may combine its functions in another way.
_SCHEMES = (OneFunction, OneVsOne, OneVsRest, Multinomial, *OUTPUT_SCHEMES.values())


@dataclass(frozen=True)
class Subject:
    """A model, with what its estimator adds to it."""

    model: Model
    breaks_ties: bool
    sigmoids: Sigmoids | None  # a search may hold ones that do not decide its labels

    @classmethod
    def of(cls, given: object) -> Self:
        model = as_model(given)
        if type(model._scheme) not in _SCHEMES:
            raise ValueError(f"The scheme {model._scheme.name!r} cannot be exported.")
        if model.n_features is None or not reads_vectors(model.kernel._program()):
            raise ValueError(f"Only kernels on vectors export to ONNX, not {model.kernel!r}.")
        calibrated = vars(given).get("_calibrated", model)
        return cls(model, bool(getattr(given, "break_ties", False)), calibrated._sigmoids)


class Answers(NamedTuple):
    prediction: str  # numbers, an indicator matrix, or positions among the labels
    values: str  # [row, function]
    probabilities: str | None = None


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


def _softmax(g: Graph, logits: str) -> str:
    return _normalised(g, g("Exp", g("Sub", logits, g.along("ReduceMax", logits, 1))))


def _probabilities(g: Graph, scheme: Scheme, sigmoids: Sigmoids, values: str) -> str:
    present = sigmoids.present
    if present.sum() == 1 < scheme.classes:
        return g("Add", g("Mul", g.columns(values, [0]), 0.0), present.astype(float))
    z = g("Add", g("Mul", values, sigmoids.slope), sigmoids.offset)
    if scheme.has_outputs:
        return _logistic(g, z)
    if isinstance(scheme, OneFunction):
        return _logistic(g, g("Mul", z, np.array([-1.0, 1.0])))
    if not isinstance(scheme, OneVsOne):
        return _normalised(g, g("Mul", _logistic(g, z), present.astype(float)))
    first, second = scheme.pairs
    wins = _logistic(g, g.columns(z, np.flatnonzero(present[first] & present[second])))
    return g("MatMul", _couple(g, wins, int(present.sum())), np.eye(len(present))[present])


def _votes(g: Graph, values: str, classes: int) -> str:
    wins = g.cast(g("Greater", values, 0.0), np.float64)
    return g.row_sums(_against_rivals(g, wins, classes), keep=False, axis=2)


def class_scores(g: Graph, scheme: Scheme, values: str) -> str:
    """As `Scheme.class_scores`."""
    if isinstance(scheme, OneFunction):
        return g("Mul", values, np.array([-1.0, 1.0]))
    if not scheme.votes:
        return values
    by_rival = g("Mul", g.columns(values, scheme.function_in_slot), scheme.signs.astype(float))
    margins = g.row_sums(by_rival, keep=False)
    fraction = g("Div", margins, g("Mul", g("Add", g("Abs", margins), 1.0), 3.0))
    return g("Add", _votes(g, values, scheme.classes), fraction)


def _numbers(g: Graph, scheme: Scheme, values: str) -> str:
    if isinstance(scheme, Quantiles) and scheme.functions > 1:
        values = g.columns(g.sorted_rows(values, scheme.functions), scheme.ranks)
    return values if scheme.has_columns else g.columns(values, 0)


def answers(g: Graph, subject: Subject, x: str, *, float32: bool) -> Answers:
    """x holds the features, in float64. `float32` says that the graph's input is not."""
    model, scheme = subject.model, subject.model._scheme
    values, for_sigmoids = decision_values(g, model, x, float32=float32)
    if model._task.is_regression:
        return Answers(_numbers(g, scheme, values), values)
    probabilities = _softmax(g, values) if scheme.is_softmax else None
    if subject.sigmoids is not None:
        probabilities = _probabilities(g, scheme, subject.sigmoids, for_sigmoids)
    if model._by_probabilities and probabilities is not None:
        scores, boundary = probabilities, np.array(0.5)
    else:
        scores, boundary = values, np.array(model.threshold or 0.0)
    if scheme.has_outputs or (scheme.functions == 1 and scores is values):
        above = g.cast(g("Greater", scores, boundary), np.int64)
        return Answers(above if scheme.has_outputs else g.columns(above, 0), values, probabilities)
    if scheme.votes and scores is values:
        scores = (
            class_scores(g, scheme, values)
            if subject.breaks_ties
            else _votes(g, values, scheme.classes)
        )
    return Answers(g("ArgMax", scores, axis=1, keepdims=0), values, probabilities)
