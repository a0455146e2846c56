"""The fit of `SVCCV` and `SVRCV`: check, search, refit."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import cycle
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from .._base import _checks, _data
from .._base._advice import Advice
from .._base._progress import progress_bar
from .._base._resources import Threads
from .._base._types import Column, Floats, Samples, Seed
from .._base._workers import working
from .._engines.responses import refuse_columns
from .._engines.training_set import TrainingSet
from .._estimators.importances import WithImportances
from .._estimators.kernel_base import KernelEstimator
from .._model import Model
from .._spec.options import Options
from ..kernels import Kernel
from ..kernels._external import Precomputed
from ._affordable import affordable
from ._fold_fit import FoldFit, Limits
from ._folds import Folds, make_folds
from ._learnt import check_sums, with_scales, with_weights
from ._metrics import SINGLE, Metrics, deciding_metric, score_with, scorers_of
from ._results import results_table
from ._routing import Routed, route_fit, route_score, router_of
from ._scoring import Scoring
from ._search import Entry, Search, best_of, halving_rungs
from ._space import KernelChoice, Lattice, as_list, kernel_choices
from ._study import FeaturesFor, Study, Sweep, Trial
from ._sweeps import run_sweeps

_SEARCH_SHARE = 0.8  # of max_time; the rest is for the refit
_LEARNING_SHARE = 0.4  # of max_time; the part of that share that the kernels may be learnt in


class Tuner(WithImportances, KernelEstimator):
    """The base of the estimators that search."""

    _plain: ClassVar[Any]  # the estimator whose parameters are chosen
    _runs_here: ClassVar[bool] = True  # so that this machine's speed tells what the time allows
    _calibrated: Model  # the winner with probabilities, if only its scorers asked for them
    _features_for: FeaturesFor | None = None  # set by a Dataset, which prepares each fold
    Cs: Column | None
    gammas: Column | None
    kernel_params: Any
    cv: Folds
    scoring: Metrics
    refit: bool | str
    halving: bool
    learn_scales: bool
    learn_weights: bool
    return_train_score: bool
    random_state: Seed
    cache_size: float | None
    max_time: float | None
    verbose: bool

    def _map_sweeps(
        self,
        study: Study,
        sweeps: list[Sweep],
        *,
        threads: int,
        seconds: float,
        at_least_one: bool,
        report: Callable[[int], object],
    ) -> list[list[Trial]]:
        """All the cross-validation goes through here. A subclass may send sweeps elsewhere."""
        return run_sweeps(
            study,
            sweeps,
            threads=threads,
            cache_size=self.cache_size,
            seconds=seconds,
            at_least_one=at_least_one,
            report=report,
        )

    def _costs(self) -> dict[str, list[Any] | None]:
        """The lists for the parameters that leave the kernel as it is."""
        values = as_list("Cs", self.Cs)
        for value in values or ():
            _checks.number("Cs", value, above=0, infinite=True)
        return {"C": values}

    def _check_request(self, data: TrainingSet) -> None:
        """Refuse what this estimator cannot do with such a y, before any time is spent."""

    @classmethod
    def from_model(cls, model: Model, **params: object) -> Self:  # noqa: ARG003
        """Not available: a model does not hold its search. Use that of `SVC` or `SVR`.

        Parameters
        ----------
        model : Model
            Any model.
        **params
            Any parameters.
        """
        plain = cls._plain.__name__
        raise ValueError(f"A model does not hold its search, so use {plain}.from_model.")

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit]) -> None:
        raise NotImplementedError

    def get_metadata_routing(self) -> Any:
        """Where metadata goes: to the training, the scorers and `cv`, as in `GridSearchCV`.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
        """
        return router_of(self)

    def _shared_parameters(self) -> dict[str, Any]:
        """Those that every candidate takes over from the search."""
        shared = self._plain().get_params(deep=False).keys() & self.get_params(deep=False).keys()
        return {name: vars(self)[name] for name in shared - {"max_time", "verbose"}}

    def _tune(
        self,
        X: Samples,
        y: Column | None,
        sample_weight: Column | None,
        groups: Column | None,
        extra: dict[str, object],
    ) -> Self:
        began = time.perf_counter()
        options = self._options()
        halving, seed = _checks.flag("halving", self.halving), options.random_state
        routed = route_fit(self, sample_weight, groups, extra)
        costs = self._costs()
        choices = kernel_choices(
            self.kernel, self.gammas, self.kernel_params, self.degree, self.coef0
        )
        learns = _checks.flag("learn_scales", self.learn_scales)
        if _checks.flag("learn_weights", self.learn_weights):
            check_sums(choices, self.kernel)
            learns = True
        self._keep_importances(None, X)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.pop("_calibrated", None)

        with Threads(self.n_jobs) as threads:
            study = self._study(X, y, routed, options, choices, threads)
            if self._features_for is not None:
                study = study.with_features(self._features_for, choices[0].kernel, threads)
            rungs = halving_rungs(study, choices[0].kernel, seed, threads) if halving else [study]
            if learns:
                until = began + options.max_time * _LEARNING_SHARE
                choices = self._learn(choices, study, until, threads)
            several = learns or isinstance(self.kernel, list | tuple)
            lattices = [
                Lattice(choice, study.data, costs, one_of_several=several, threads=threads)
                for choice in choices
            ]
            deadline = began + options.max_time * (_SEARCH_SHARE if self.refit else 1)
            if self._runs_here:
                rungs = affordable(rungs, lattices, deadline - time.perf_counter(), threads)
            search = self._search(lattices, rungs, deadline, threads)
            winner = best_of(search.entries)
            self._keep_results(search, winner, study)
            limits = Limits(began + options.max_time)
            fits = _fits_of(winner, rungs[winner.rung], threads, limits)
        if self.refit:
            seconds = limits.deadline - time.perf_counter()
            seconds = max(seconds, options.max_time * (1 - _SEARCH_SHARE))
            calibrated = any(fold.calibrated for fold in winner.trial.folds)
            best = self._refit(X, study.y, routed.sample_weight, seconds, fits[0], calibrated)
            self.best_estimator_ = best
            self._adopt(best.model_, X)
            for name in {"shape_fit_", "class_weight_"} & vars(best).keys():
                setattr(self, name, vars(best)[name])
        self._keep_out_of_fold(rungs[winner.rung], fits)
        _warn_of_gaps(search, winner, study)
        return self

    def _study(
        self,
        X: Samples,
        y: Column | None,
        routed: Routed,
        options: Options,
        choices: list[KernelChoice],
        threads: int,
    ) -> Study:
        kinds = {(c.kernel._reads, isinstance(c.kernel, Precomputed)) for c in choices}
        if len(kinds) > 1:
            raise ValueError(f"The kernels in {self.kernel!r} do not read the same kind of X.")
        y = self._column(y)
        data = TrainingSet.checked(
            X, y, choices[0].kernel, options, sample_weight=routed.sample_weight, threads=threads
        )
        self._check_request(data)
        for choice in choices[1:]:
            choice.kernel._accept(X, "X", threads)
        if data.scheme.has_outputs:
            if self.learn_scales or self.learn_weights:
                refuse_columns(y, "learning a kernel")
            y = _data.dense(_data.vectors(y, "y")).astype(int if data.has_labels else float)
        elif data.classes is None:
            y = _data.numbers(y, len(data.row_codes))
        else:
            y = data.classes[data.row_codes]
        X = X if hasattr(X, "iloc") else data.X
        return Study(
            data=data,
            X=X,
            y=y,
            folds=make_folds(self.cv, data, X, y, routed.split),
            options=options.replace(audit=False),
            scoring=Scoring(self.scoring, self.refit, routed, data, self._shared_parameters()),
            train_scores=_checks.flag("return_train_score", self.return_train_score),
        )

    def _learn(
        self, choices: list[KernelChoice], study: Study, deadline: float, threads: int
    ) -> list[KernelChoice]:
        with working(threads, deadline) as workers:
            if self.learn_scales:
                share = workers.with_share(0.5 if self.learn_weights else 1)
                choices, importances = with_scales(choices, study, share)
                self._keep_importances(importances, study.X)
            if self.learn_weights:
                choices = with_weights(choices, study, workers)
        if workers.cut_short:
            message = "max_time cut the learning of the kernel short. Raise max_time."
            Advice(message, about_convergence=True).warn()
        return choices

    def _search(
        self, lattices: list[Lattice], rungs: list[Study], deadline: float, threads: int
    ) -> Search:
        fits_before = 0

        def map_sweeps(study: Study, sweeps: list[Sweep]) -> list[list[Trial]]:
            nonlocal fits_before
            fits = len(study.folds) * sum(len(sweep.points) for sweep in sweeps)

            def report(done: int) -> None:
                if bar is not None:  # later rounds depend on this one, so the end may recede
                    best = (
                        f", best {best_of(search.entries).trial.score:.4g}" if fits_before else ""
                    )
                    bar.set_postfix_str(f"{fits_before + done} fits{best}", refresh=False)
                    bar.update((fits_before + done) / (fits_before + fits) - bar.n)

            trials = self._map_sweeps(
                study,
                sweeps,
                threads=threads,
                seconds=deadline - time.perf_counter(),
                at_least_one=not fits_before,
                report=report,
            )
            fits_before += fits
            return trials

        search = Search(lattices, rungs, map_sweeps)
        with progress_bar(type(self).__name__) if self.verbose else nullcontext() as bar:
            search.run()
        return search

    def _keep_results(self, search: Search, winner: Entry, study: Study) -> None:
        sampled = self.halving or winner.rows < study.data.rows_in_use
        self.cv_results_ = results_table(search.entries, halving=sampled)
        self.best_index_ = search.entries.index(winner)
        self.best_params_ = winner.params
        self.best_score_ = winner.trial.score
        self.n_splits_ = len(study.folds)
        self._shares = winner.lattice.choice.shares
        # Names, not scorers: a pickle of those would name scikit-learn's private classes.
        self._metrics = study.scoring.metrics

    @property
    def scorer_(self) -> Any:
        """The scorer; with several metrics, a dict of them."""
        if "cv_results_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet.")
        scorers = scorers_of(self._metrics)
        return scorers[SINGLE] if list(scorers) == [SINGLE] else scorers

    @property
    def kernel_weights_(self) -> Floats:
        """Shape (n_parts,): with `learn_weights`, each part's share of the winning sum.

        They add up to 1, whatever the parts' sizes. `best_params_["kernel"]` has the factors.
        """
        if "cv_results_" not in vars(self) or vars(self).get("_shares") is None:
            raise NotFittedError(
                f"This {type(self).__name__} has no kernel_weights_: no learnt sum has won."
            )
        return np.array(self._shares)

    def _refit(
        self,
        X: Samples,
        y: Column,
        sample_weight: Column | None,
        seconds: float,
        fold: FoldFit,
        calibrated: bool,
    ) -> Any:
        began = time.perf_counter()
        best, own = self._plain(), self._shared_parameters() | self.best_params_
        if isinstance(own["kernel"], Kernel):  # these two were for the list's kernels by name
            own = {name: value for name, value in own.items() if name not in ("degree", "coef0")}
        only_for_scorers = calibrated and not own["probability"]
        best.set_params(**own | ({"probability": True} if only_for_scorers else {}))
        if math.isfinite(seconds):
            best.set_params(max_time=seconds, warm_start=True).model_ = fold.model
        best.fit(X, y, sample_weight=sample_weight).set_params(max_time=None, warm_start=False)
        if only_for_scorers:  # `predict` stays the vote, as it was in the folds
            self._calibrated = best.model_
            best.set_params(probability=False).model_ = best.model_._with(sigmoids=None)
        self.refit_time_ = time.perf_counter() - began
        return best

    @property
    def _model(self) -> Model:
        if "cv_results_" in vars(self) and "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} has no model, as refit=False.")
        return super()._model

    def score(
        self, X: Samples, y: Column, sample_weight: Column | None = None, **params: object
    ) -> float:
        """The score of the best estimator, by the metric that chose it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.
        y : array-like of shape (n_samples,)
            The true labels or targets.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights in the score.
        **params
            With metadata routing, what the scorer requests.

        Returns
        -------
        float
        """
        self._model_for(X)
        name = deciding_metric(self._metrics, self.refit)
        scorer = scorers_of(self._metrics)[name]
        options = route_score(self, name, scorer, sample_weight, params)
        best = copy.copy(self.best_estimator_)
        if "_calibrated" in vars(self):
            best.predict_proba = self._calibrated.predict_proba
        score = score_with(scorer, best, X, y, options)
        if score is None:
            Advice(f"The scorer {scorer!r} is undefined on rows of only one class.").warn()
        return math.nan if score is None else score


def _fits_of(winner: Entry, study: Study, threads: int, limits: Limits) -> list[FoldFit]:
    kernels = study.for_each_fold(winner.lattice.kernels(winner.position))
    engines = [study.engine(kernel, threads, fold=at) for at, kernel in enumerate(kernels)]
    assert winner.trial.solutions is not None
    return [
        FoldFit(engine.on(study.fold_data(fold)), study.options, solution, threads, limits=limits)
        for fold, solution, engine in zip(study.folds, winner.trial.solutions, cycle(engines))
    ]


def _warn_of_gaps(search: Search, winner: Entry, study: Study) -> None:
    """Warn of whatever may have kept a better candidate from winning."""
    deciding = study.scoring.deciding
    if math.isnan(winner.trial.score):
        message = "No candidate has a score on every fold, so the first one was taken."
        Advice(f"{message} See cv_results_.").warn()
    elif blank := sum(fold.test_scores[deciding] is None for fold in winner.trial.folds):
        message = (
            f"The score is undefined on {blank} of {len(winner.trial.folds)} folds, whose test "
            "rows have only one class or no weight. The means are over the other folds."
        )
        Advice(message).warn()
    if search.out_of_time:
        message = (
            f"The search reached max_time after {len(search.entries)} candidates. Its result is "
            "the best of those; raise max_time to try the rest."
        )
        Advice(message, about_convergence=True).warn()
    if winner.rows < (rows := study.data.rows_in_use):
        message = (
            f"max_time allowed the candidates only a sample of {winner.rows:,} of the {rows:,} "
            "rows. The scores and the out-of-fold values are those of that sample."
        )
        Advice(message, about_convergence=True).warn()
    doubtful = [e for e in search.entries if not e.trial.converged and e.rung == winner.rung]
    if any(entry.trial.score >= winner.trial.score for entry in doubtful):
        message = (
            f"{len(doubtful)} of {len(search.entries)} candidates did not converge, and one of "
            "them scored best; cv_results_['converged'] marks them. Scale the features, or raise "
            "max_iter or max_time."
        )
        Advice(message, about_convergence=True).warn()
