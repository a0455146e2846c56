"""The support vectors behind one prediction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._resources import Threads
from .._base._types import Checked, Estimator
from .._model import Model
from ..kernels._external import Precomputed
from ._subject import class_codes, require_support_vectors, unwrap


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """One decision value, taken apart: value = contributions.sum() + rest + intercept.

    For a classifier, a positive number speaks for `prediction` and against `rival`. The
    value itself can be negative, where the probabilities or the vote of all pairs overrule it.

    Attributes
    ----------
    prediction : label or float
        What the model predicts.
    rival : label or None
        The class that it is compared with; None if the model has no classes.
    value : float
        The decision value.
    rows : ndarray of shape (n_top,)
        The support vectors that matter most, as rows of the training data, the weightiest first.
    labels : ndarray of shape (n_top,), or None
        Their classes.
    contributions : ndarray of shape (n_top,)
        Their terms, coefficient · k(support vector, x).
    similarities : ndarray of shape (n_top,)
        The kernel values in those terms.
    rest : float
        The sum of all other support vectors' terms.
    intercept : float
        The function's constant.
    """

    prediction: Any
    rival: Any
    value: float
    rows: np.ndarray
    labels: np.ndarray | None
    contributions: np.ndarray
    similarities: np.ndarray = field(repr=False)
    rest: float
    intercept: float


def _as_one_row(x: Any) -> Any:
    if isinstance(x, str):
        return [x]
    if hasattr(x, "to_frame"):
        return x.to_frame().T.infer_objects()
    if getattr(x, "ndim", None) == 1:
        return x.reshape(1, -1)
    is_one_row = isinstance(x, list | tuple) and len(x) == 1 and not isinstance(x[0], int | float)
    return x if hasattr(x, "ndim") or is_one_row else [x]


def _against_rival(
    model: Model, X: Checked, own: int, rival: object
) -> tuple[int, np.ndarray, float]:
    """The rival's code, and the coefficients and intercept of the function for `own` against it."""
    scheme = model._scheme
    if rival is None:
        scores = model._evaluate(X, None, scheme.class_scores)[0]
        scores[own] = -np.inf
        other = int(scores.argmax())
    else:
        assert model.classes is not None
        known = model.classes.tolist()
        if rival not in known or known.index(rival) == own:
            raise _checks.refuse("rival", f"a class other than the predicted {known[own]!r}", rival)
        other = known.index(rival)
    factors = scheme.contrast(own, other)
    terms = model.dual_coef * factors[scheme.function_in_slot[:, model._vectors.codes]]
    return other, terms.sum(axis=0), float(factors @ model.intercept)


def explain(
    model: Model | Estimator, x: object, *, top: int = 5, rival: object = None
) -> Explanation:
    """The support vectors that contribute most, for or against, to the prediction for x.

    Parameters
    ----------
    model : Model, or a fitted estimator, search or pipeline of svmcore
        It must have support vectors.
    x : array-like of shape (n_features,), or str
        One sample, or an X of one row.
    top : int
        How many to return at most.
    rival : label, optional
        With many classes, the one to compare the prediction with. By default the runner-up.

    Returns
    -------
    Explanation
    """
    top = _checks.integer("top", top, at_least=1)
    model, X = unwrap(model, _as_one_row(x))
    require_support_vectors(model, "explain")
    with Threads(None) as threads:
        X = model._accept(X, threads)
        if (count := _data.count_rows(X)) != 1:
            raise ValueError(f"explain takes one sample, but x has {count}.")
        if isinstance(model.kernel, Precomputed):
            similarities = X[0, model.support]
        else:
            similarities = model.kernel._program().gram(X, model.support_vectors, threads)[0]
    predictions = model.predict(X)
    if model.classes is None:
        if rival is not None:
            raise _checks.refuse("rival", f"None for the task {model.task!r}", rival)
        coefficients, intercept = model.dual_coef[0], float(model.intercept[0])
    else:
        own = int(class_codes(model, predictions, 1, "explain")[0])
        other, coefficients, intercept = _against_rival(model, X, own, rival)
        rival = model.classes.tolist()[other]
    terms = coefficients * similarities
    involved = np.flatnonzero(coefficients)
    chosen = involved[np.argsort(-np.abs(terms[involved]), kind="stable")[:top]]
    return Explanation(
        prediction=predictions.tolist()[0],
        rival=rival,
        value=float(terms.sum()) + intercept,
        rows=model.support[chosen],
        labels=None if model.classes is None else model.classes[model._vectors.codes[chosen]],
        contributions=terms[chosen],
        similarities=similarities[chosen],
        rest=float(np.delete(terms, chosen).sum()),
        intercept=intercept,
    )
