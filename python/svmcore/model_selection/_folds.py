"""Folds: the rows of each, and the training set with a fold's weights."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from sklearn.model_selection import check_cv

from .._base import _checks
from .._base._advice import USE_REGRESSION, Advice
from .._base._types import Column, Samples
from .._engines.training_set import TrainingSet


class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Column, Column]]: ...


Folds: TypeAlias = int | Splitter | Iterable[tuple[Column, Column]] | None


@dataclass(frozen=True)
class Fold:
    train: np.ndarray  # rows; one that is listed twice counts twice
    test: np.ndarray
    data: TrainingSet | None = None  # all rows, if this fold fills and scales them in its own way

    def within(self, kept: np.ndarray) -> "Fold":
        return Fold(self.train[kept[self.train]], self.test[kept[self.test]])


def weights_of(data: TrainingSet, rows: np.ndarray) -> np.ndarray:
    """The row weights with every row but `rows` set to zero."""
    return np.asarray(np.bincount(rows, minlength=len(data.row_weights)) * data.row_weights)


def _as_rows(part: Any, count: int, number: int, role: str) -> np.ndarray:
    try:
        rows: np.ndarray = np.arange(count)[np.asarray(part) if len(part) else []]
    except IndexError as error:
        raise ValueError(f"Fold {number} of cv has invalid {role} rows: {error}") from None
    if rows.ndim != 1 or len(rows) == 0:
        raise ValueError(f"Fold {number} of cv needs a non-empty list of {role} rows.")
    return rows


def _name_classes(data: TrainingSet, which: np.ndarray) -> str:
    assert data.classes is not None
    sizes = np.bincount(data.row_codes)[which]
    named = [
        f"class {label!r} ({size} row{'s' * (size != 1)})"
        for label, size in zip(data.classes[which].tolist(), sizes.tolist(), strict=True)
    ]
    return ", ".join(named[:10]) + (f" and {len(named) - 10} more" if len(named) > 10 else "")


def _check_class_sizes(data: TrainingSet, splitter: Any) -> bool:
    """Whether a stratifying splitter has more folds than some class has rows."""
    if "KFold" not in (name := type(splitter).__name__) or "Stratified" not in name:
        return False
    folds = splitter.get_n_splits() // getattr(splitter, "n_repeats", 1)
    small = np.bincount(data.row_codes) < folds
    if not small.any():
        return False
    message = f"There are too few rows for {folds} folds in {_name_classes(data, small)}."
    remedy = "Use fewer folds, merge small classes, or get more samples."
    assert data.classes is not None
    if data.classes.dtype.kind in "iuf" and small.sum() > max(2, len(small) / 2):
        remedy = f"Is this a regression? {USE_REGRESSION} Otherwise, {remedy.lower()}"
    if small.all():
        raise ValueError(f"{message} {remedy}")
    Advice(f"{message} Some folds cannot test them. {remedy}").warn()
    return True


def _check_training_rows(data: TrainingSet, folds: list[Fold], warned: bool) -> None:
    present = data.class_totals() > 0
    for number, fold in enumerate(folds):
        totals = np.bincount(data.row_codes, weights_of(data, fold.train), len(present))
        missing = present & (totals == 0)
        if not (totals * data.class_factors).any():
            raise ValueError(f"All training rows of fold {number} have a weight of zero.")
        if missing.any() and not warned:
            warned = True
            Advice(
                f"Fold {number} has no training rows of {_name_classes(data, missing)}, and so "
                "cannot predict them. Use stratified or shuffled folds, or get more samples."
            ).warn()


def make_folds(
    cv: Folds, data: TrainingSet, X: Samples, y: np.ndarray, options: Mapping[str, object]
) -> list[Fold]:
    """The folds that `GridSearchCV` would use. `options` are for the splitter."""
    classifying = data.scheme.classes > 1
    if isinstance(cv, int | np.integer):
        _checks.integer("cv", cv, at_least=2)
    # scikit-learn cannot stratify by every type of label that training takes.
    labels = data.row_codes if classifying and y.dtype.kind not in "biufU" else y
    splitter = check_cv(cv, labels, classifier=classifying)
    warned = classifying and _check_class_sizes(data, splitter)
    options = dict(options)
    groups = options.pop("groups", None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # ours names the class
        folds = [
            Fold(_as_rows(train, len(y), k, "training"), _as_rows(test, len(y), k, "test"))
            for k, (train, test) in enumerate(splitter.split(X, labels, groups, **options))
        ]
    if not folds:
        raise ValueError("cv gave no folds. If it is a generator, it may have been used up.")
    _check_training_rows(data, folds, warned)
    return folds
