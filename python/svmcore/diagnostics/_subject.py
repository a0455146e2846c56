"""The Model behind whatever the caller passed, and labels in its terms."""

from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from .._base import _checks, _data
from .._base._report import COMPRESSED
from .._base._types import Column, Estimator, Samples
from .._model import Model

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


def is_pipeline(estimator: object) -> TypeGuard["Pipeline"]:
    return hasattr(estimator, "steps")


def unwrap(model: Model | Estimator, X: Samples) -> tuple[Model, Any]:
    """The Model in an estimator, a search or a pipeline, and X as it reaches that Model."""
    if isinstance(model, Model):
        model._refuse_outputs("This diagnostic or picture")
        if model._preparation is None:
            return model, X
        return model._with(preparation=None), model._preparation.apply(X)
    if hasattr(model, "model_") and isinstance(model.model_, Model):
        return unwrap(model.model_, X)
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_, X)
    if is_pipeline(model):
        return unwrap(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    raise _checks.refuse("model", "a Model or a fitted svmcore estimator", model)


def class_codes(model: Model, y: Column, rows: int, caller: str) -> np.ndarray:
    """Each label's position among the model's classes. Unlike in training, one class will do."""
    if model.classes is None:
        raise ValueError(f"{caller} needs a classifier, but this model's task is {model.task!r}.")
    labels = _data.label_column(y, rows).tolist()
    known = {label: code for code, label in enumerate(model.classes.tolist())}
    codes = np.array([known.get(label, -1) for label in labels])
    if codes.min() < 0:
        row = int(np.argmin(codes))
        raise ValueError(
            f"Row {row} of y is {labels[row]!r}, which is not among the classes {list(known)}."
        )
    return codes


def require_support_vectors(model: Model, caller: str) -> None:
    model._refuse_cells(caller)
    if model.report.status == COMPRESSED:
        raise ValueError(
            f"{caller} needs training rows as vectors, so give it the uncompressed model."
        )
    if model._expansion is None:
        raise ValueError(
            f"{caller} needs support vectors, but this {model.task!r} model holds only w. Read its "
            "coef, or train an SVC with kernel='linear'."
        )
