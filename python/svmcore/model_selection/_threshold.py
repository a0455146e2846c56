"""What a classifier's out-of-fold values say of its threshold, and of classes that it misses."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import average_precision_score, f1_score, get_scorer, make_scorer

from .._base import _data
from .._base._advice import Advice
from .._base._types import Floats, Integers, Samples
from .._model import Model
from .._train.underfitting import uneven_features
from ._fold_fit import FoldFit
from ._metrics import Scorer, score_with
from ._study import Study

_CUTS_AT_FIRST, _CUTS_LATER = 48, 16
_MOST_NAMED = 10


class _HeldOut(ClassifierMixin, BaseEstimator):
    """Answers for the rows that the folds held out, with the values that they got there."""

    def __init__(self, fold: FoldFit, values: Floats, threshold: float) -> None:
        self.fold, self.values, self.threshold = fold, values, threshold
        self.classes_ = fold.data.classes

    def decision_function(self, X: Samples) -> Floats:  # noqa: ARG002
        return self.values

    def predict(self, X: Samples) -> np.ndarray:  # noqa: ARG002
        above = (self.values > self.threshold).astype(np.int64)
        return above if self.classes_ is None or above.ndim == 2 else self.classes_[above]

    def predict_proba(self, X: Samples) -> Floats:  # noqa: ARG002
        table = self.values.reshape(len(self.values), -1)
        return self.fold.sigmoids.probabilities(table, self.fold.data.scheme)


def _held_out_rows(study: Study, values: Floats) -> Integers:
    known = ~np.isnan(values.reshape(len(values), -1)[:, 0])
    return np.flatnonzero(known & (study.data.row_weights > 0))


def _cuts(values: Floats, positive: np.ndarray) -> Floats:
    """Halfway below each value that a positive row has, and above all. No others can be better."""
    distinct, place = np.unique(values, return_inverse=True)
    padded = np.concatenate([[distinct[0] - 1], distinct, [distinct[-1] + 1]])
    wanted = np.append(np.unique(place[positive]), len(distinct))
    halfway = padded[wanted] / 2 + padded[wanted + 1] / 2
    return np.asarray(np.where(halfway < padded[wanted + 1], halfway, padded[wanted]))


def _scores_by_cut(cuts: Floats, score: Callable[[float], float]) -> dict[float, float]:
    """A grid over the cuts, made finer around its best point until none is left out there."""
    scores, low, high, count = {0.0: score(0.0)}, 0, len(cuts) - 1, _CUTS_AT_FIRST
    while True:
        grid = np.unique(np.linspace(low, high, count).round().astype(int))
        scores |= {cut: score(cut) for cut in cuts[grid].tolist() if cut not in scores}
        if high - low < count:
            return scores
        best = int(np.argmax([scores[cut] for cut in cuts[grid].tolist()]))
        low, high, count = grid[max(best - 2, 0)], grid[min(best + 2, len(grid) - 1)], _CUTS_LATER


def tune_threshold(study: Study, fit: FoldFit, values: Floats) -> tuple[float, float]:
    """The best threshold for the deciding scorer on all held-out rows together, and its score."""
    rows, scoring = _held_out_rows(study, values), study.scoring
    if not len(rows):
        return 0.0, np.nan
    X, y, values = _data.take_rows(study.X, rows), study.y[rows], values[rows]
    positive = y > 0 if study.data.has_labels else study.data.row_codes[rows] == 1
    cuts = _cuts(values.ravel(), positive.ravel())

    def scores_of(scorer: Scorer, y: np.ndarray, options: dict[str, object]) -> dict[float, float]:
        def score(cut: float) -> float:
            held_out = _HeldOut(fit, values, cut)
            if y is positive:
                held_out.classes_ = np.arange(2) if y.ndim == 1 else held_out.classes_
            found = score_with(scorer, held_out, X, y, options)
            return -np.inf if found is None or np.isnan(found) else found

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UndefinedMetricWarning)  # the last cut predicts nothing
            return _scores_by_cut(cuts, score)

    scorer, scores = scoring.scorers[scoring.deciding], {}
    if "predict" in np.ravel(getattr(scorer, "_response_method", "predict")):
        scores = scores_of(scorer, y, scoring.options(scoring.deciding, rows, study.y))
    if len(set(scores.values())) < 2:  # it reads no labels, so the nearest that does stands in
        by_precision = getattr(scorer, "_score_func", None) is average_precision_score
        name = "f1_micro" if y.ndim == 2 else "f1" if by_precision else "balanced_accuracy"
        weights = study.data.row_weights[rows]
        stand_in = get_scorer(name)
        if (
            name == "f1"
            and getattr(scorer, "_kwargs", {}).get("pos_label") in y[~positive][:1].tolist()
        ):
            stand_in = make_scorer(f1_score, pos_label=0)
        scores = scores_of(stand_in, positive, {"sample_weight": weights})
    best = max(scores, key=lambda cut: (scores[cut], -abs(cut)))
    return best, scores[best]


def warn_of_missed_classes(study: Study, model: Model, values: Floats, *, by_class: bool) -> None:
    """`values` are out of fold. With `by_class` they are votes, where the model has pairs."""
    data, rows = study.data, _held_out_rows(study, values)
    assert data.classes is not None
    if not len(rows):
        return
    table = values[rows].reshape(len(rows), -1)
    if data.has_labels:
        missed = study.y[rows].any(axis=0) & ~model._predictions(table).any(axis=0)
    else:
        voted = by_class and data.scheme.votes
        predicted = data.classes[table.argmax(axis=1)] if voted else model._predictions(table)
        occurs = np.bincount(data.row_codes[rows], minlength=len(data.classes)) > 0
        missed = occurs & (data.class_factors > 0) & ~np.isin(data.classes, np.unique(predicted))
    if not missed.any():
        return
    names = data.classes[missed].tolist()
    listed = ", ".join(f"{name!r:.60}" for name in names[:_MOST_NAMED])
    listed += f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    tune = " with threshold='tune'" * (data.scheme.classes <= 2)
    metric = "f1_macro" if data.has_labels else "balanced_accuracy"
    fault = uneven_features(data, model.kernel)
    first = f"That may be because {fault} If that does not help, use" if fault else "Use"
    Advice(
        f"The winner of the search never predicts the {'label' if data.has_labels else 'class'} "
        f"{listed} on held-out rows. {first} a score that counts rare classes, such as "
        f"scoring={metric!r}{tune}, or class_weight='balanced'."
    ).warn()
