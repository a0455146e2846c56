"""The rows on which the parameters of a model with cells are tried, and how a trial is scored.

A small table is cross-validated whole. Of a large one, a few patches are tried: neighbourhoods,
which unlike a sample are as dense as the cells will be. All of it follows from the distinct rows
and their weights, and not from the order of the rows.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._base._types import Floats, Integers, Samples
from .._engines.responses import Responses
from .._engines.training_set import TrainingSet
from .._learning.evidence import without_outliers
from .._learning.examples import Examples
from .._spec.options import Options
from ..kernels import Kernel
from ._fold_fit import FoldFit
from ._folds import Fold
from ._scoring import Scores, Scoring
from ._study import Study

LOSS = "score"  # its name among the scores of a fold
_FOLDS = 5
_FEWEST_ROWS = 2 * _FOLDS
_SAMPLE = 2000
_REPEATS = 4  # rows for each point of space, from which new rows are taken to repeat old ones
_FENCE = 5.0  # targets are clipped only far out, as a long tail counts in the squared error
_TESTED = 0.8  # the inner share of a patch. Like a cell, it has the rest only to learn from.
_STEPS_PER_ROW = 30  # on a patch; parameters that need more would make the cells too slow
_NEGLIGIBLE_LOSS = 1e-3
_PRICE_OF_WORK = 0.01  # on a patch, twice the steps must cut the loss by this share


class _Loss(Scoring):
    """Minus the error rate or the squared error, with a small charge for the solver's steps."""

    deciding, probability = LOSS, False

    def __init__(self, weights: Floats, price_of_work: float) -> None:
        self._weights, self._price_of_work = weights, price_of_work

    def scores(self, fit: FoldFit, rows: np.ndarray, X: Samples, y: np.ndarray) -> Scores:  # noqa: ARG002
        if fit.data.classes is None:
            losses = (fit.predict(rows) - y[rows]) ** 2
        else:
            losses = ~fit.is_right(rows)
        loss = float(np.average(losses, weights=self._weights[rows])) + _NEGLIGIBLE_LOSS
        steps = int(fit.solution.reports.iterations.sum()) / len(fit.data)
        return {self.deciding: -loss * (1 + self._price_of_work * math.log2(1 + steps))}


def _power_of_two(value: float) -> float:
    return 2.0 ** round(math.log2(value)) if 0 < value < math.inf else 1.0


def _dealt(data: TrainingSet, points: TrainingSet) -> tuple[Integers, Integers, Floats]:
    """The members, folds and weights of a division that is stratified by class.

    The rows at one point stay together, or they would give each other's targets away. But where
    most rows are repeats, to remember them is the task, and they are dealt out singly.
    """
    if data.copies.sum() < _REPEATS * len(points):
        _, first, point = np.unique(
            points.member_of_row[data.rows], return_index=True, return_inverse=True
        )
        return np.arange(len(data)), first.argsort().argsort()[point] % _FOLDS, data.weights
    rows = np.lexsort((data.row_weights, data.member_of_row))[-data.copies.sum() :]
    pairs = data.member_of_row[rows] * _FOLDS + np.arange(len(rows)) % _FOLDS
    pairs, pair_of_row = np.unique(pairs, return_inverse=True)
    members, folds = np.divmod(pairs, _FOLDS)
    weights = np.bincount(pair_of_row, data.row_weights[rows])
    return members, folds, weights * data.class_factors[data.codes[members]]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrialRows:
    """Targets and weights are in units near their sizes, so one range of C and one tol suit all."""

    data: TrainingSet
    target_unit: float
    weight_unit: float
    # A member has an entry for each fold that has some of its weight.
    members: Integers
    folds: Integers
    weights: Floats

    @classmethod
    def of(cls, data: TrainingSet, points: TrainingSet) -> Self:
        """`points` has the same rows as `data`, but without their targets."""
        members, folds, weights = _dealt(data, points)
        target_unit, weight_unit = 1.0, _power_of_two(float(data.weights[data.weights > 0].mean()))
        if data.classes is None:
            targets = without_outliers(data.targets - np.median(data.targets), _FENCE)
            size = float(np.abs(targets).max()) or 1.0
            target_unit = _power_of_two(size * float(np.std(targets / size)))
            data = data.with_targets(targets / target_unit)
        counts = weights > 0
        return cls(
            data=data,
            target_unit=target_unit,
            weight_unit=weight_unit,
            members=members[counts],
            folds=folds[counts],
            weights=weights[counts] / weight_unit,
        )

    def entries(self) -> Examples:
        data = self.data
        return Examples(
            X=data.X,
            rows=data.rows[self.members],
            targets=data.targets[self.members],
            weights=self.weights,
            classifies=data.classes is not None,
        )

    def untested(self) -> Examples:
        """What no patch is scored on."""
        weights = np.bincount(self.members, self.weights * (self.folds > 0), len(self.data))
        return Examples.of(dataclasses.replace(self.data, weights=weights.astype(float)))

    def _study(
        self, at: Integers, folds: list[Fold], kernel: Kernel, options: Options, price: float = 0
    ) -> Study:
        data, entries = self.data, self.entries().take(at)
        responses = Responses(
            classes=data.classes,
            class_factors=np.ones(len(data.class_factors)),
            scheme=data.scheme,
            codes=data.codes[self.members[at]],
            targets=entries.targets,
            weights=entries.weights,
        )
        own = TrainingSet.of(entries.samples(), responses, kernel, 1, data.feature_names)
        return Study(
            data=own,
            X=own.X,
            y=entries.targets,
            folds=[fold for fold in folds if len(fold.train) and len(fold.test)],
            options=options,
            scoring=_Loss(entries.weights, price),
            train_scores=False,
        )

    def whole(self, kernel: Kernel, options: Options) -> Study:
        """It has no folds if the rows are too few to tell anything."""
        tests = [self.folds == fold for fold in range(_FOLDS * (len(self.folds) >= _FEWEST_ROWS))]
        folds = [Fold(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
        return self._study(np.arange(len(self.folds)), folds, kernel, options)

    def sample(self, kernel: Kernel, options: Options) -> TrainingSet:
        """Rows from all over, which the first guesses of a search are taken from."""
        count = len(self.members)
        return self._study(np.arange(0, count, 1 + count // _SAMPLE), [], kernel, options).data

    def patch(self, near_to_far: Integers, kernel: Kernel, options: Options) -> Study:
        test = self.folds[near_to_far] == 0
        test[math.ceil(_TESTED * len(test)) :] = False
        limited = options.replace(max_iter=max(_STEPS_PER_ROW * len(test), 10_000))
        fold = Fold(np.flatnonzero(~test), np.flatnonzero(test))
        return self._study(near_to_far, [fold], kernel, limited, _PRICE_OF_WORK)
