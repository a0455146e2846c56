"""What a search asks of a machine, and what it gets back. All of it can be pickled."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sklearn

from .._base._types import Features, Floats, Integers, Samples
from .._engines.choice import choose_engine
from .._engines.engine import Engine
from .._engines.solution import Solution
from .._engines.training_set import TrainingSet
from .._spec.options import Options
from ..kernels import Kernel
from ._folds import Fold, weights_of
from ._scoring import Scores, Scoring

# From a fold's training rows, to all rows as prepared from those; None if they are X itself.
FeaturesFor = Callable[[Integers], Features | None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    """What all candidates share."""

    data: TrainingSet
    X: Any  # as scorers get it
    y: np.ndarray
    folds: list[Fold]
    options: Options
    scoring: Scoring
    train_scores: bool
    config: dict[str, Any] = field(default_factory=sklearn.get_config)  # of the calling thread

    def engine(
        self, kernel: Kernel, threads: int, cache_size: float | None = None, fold: int | None = None
    ) -> Engine:
        """One that takes a limit on steps, since every fit of a search has one."""
        limited = self.options.replace(cache_size=cache_size, max_iter=1)
        return choose_engine(
            self.data if fold is None else self._rows_of(self.folds[fold]), kernel, limited, threads
        )

    def _rows_of(self, fold: Fold) -> TrainingSet:
        return self.data if fold.data is None else fold.data

    def fold_data(self, fold: Fold) -> TrainingSet:
        weights = weights_of(self.data, fold.train)
        return self._rows_of(fold).with_weights(weights, self.options.class_weight)

    def for_each_fold(self, kernels: tuple[Kernel, ...]) -> tuple[Kernel, ...]:
        """Folds with features of their own cannot share a kernel store."""
        shares = all(fold.data is None for fold in self.folds)
        return kernels if shares or len(kernels) > 1 else kernels * len(self.folds)

    def _set_of(self, X: Samples, weights: Floats, kernel: Kernel, threads: int) -> TrainingSet:
        return TrainingSet.checked(
            X, self.y, kernel, self.options, sample_weight=weights, threads=threads
        )

    def with_features(self, features_for: FeaturesFor, kernel: Kernel, threads: int) -> "Study":
        folds = []
        for fold in self.folds:
            X = features_for(fold.train)
            own = None if X is None else self._set_of(X, self.data.row_weights, kernel, threads)
            folds.append(dataclasses.replace(fold, data=own))
        return dataclasses.replace(self, folds=folds)

    def subsample(self, kept: np.ndarray, kernel: Kernel, threads: int) -> "Study":
        """The study on the rows marked in `kept`, in which each row stays in its folds."""
        weights, folds = self.data.row_weights * kept, []
        for fold in self.folds:
            own = None if fold.data is None else self._set_of(fold.data.X, weights, kernel, threads)
            folds.append(dataclasses.replace(fold.within(kept), data=own))
        data = self._set_of(self.X, weights, kernel, threads)
        return dataclasses.replace(self, data=data, folds=folds)


@dataclass(frozen=True)
class Sweep:
    """The unit of work: one kernel, and the (C, epsilon) to try with it, in this order."""

    kernels: tuple[Kernel, ...]  # one for all folds, or one for each if they learnt their own
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class FoldResult:
    test_scores: Scores
    train_scores: Scores
    fit_time: float
    score_time: float
    converged: bool
    gap: float
    n_support: int
    iterations: int
    calibrated: bool  # whether the scores needed probabilities


@dataclass
class Trial:
    """One candidate on all folds."""

    folds: list[FoldResult]
    score: float  # the mean of the deciding metric
    spread: float  # its standard deviation
    # Only the best of a sweep keep them, to give the out-of-fold values if they win.
    solutions: list[Solution] | None = field(repr=False)

    @property
    def converged(self) -> bool:
        return all(fold.converged for fold in self.folds)

    @property
    def merit(self) -> tuple[bool, bool, float]:
        """The greater, the better. An unconverged fit's score is not that of its candidate."""
        scored = not math.isnan(self.score)
        return scored, self.converged, self.score if scored else -math.inf


def keep_best_solutions(trials: list[Trial]) -> None:
    best = max(trial.merit for trial in trials)
    for trial in trials:
        if trial.merit < best:
            trial.solutions = None
