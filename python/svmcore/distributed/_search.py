"""`SVCCV` and `SVRCV` on a cluster. A task is one kernel, with all its folds and values of C."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Self

import distributed

from .._base._types import Checked, Column, Samples
from ..model_selection import _estimators as local
from ..model_selection._search import Search
from ..model_selection._space import Lattice
from ..model_selection._study import Study, Sweep, Trial
from ..model_selection._sweeps import run_sweeps
from ..model_selection._tuning import Tuner
from ._cluster import cancellation, current_client, occupied, worker_resources
from ._collections import in_memory
from ._prediction import LazyPrediction
from ._tasks import Shared, run_jobs


@dataclasses.dataclass(frozen=True)
class _Job:
    sweep: Sweep
    deadline: float  # by the clock on the wall, since the job may wait for a worker
    at_least_one: bool
    n_jobs: int | None
    cache_size: float | None


def _with_features(study: Study, given: Checked | None, checked: Checked | None) -> Study:
    return dataclasses.replace(study, data=dataclasses.replace(study.data, X=checked), X=given)


def _run_sweep(features: tuple[Checked, Checked], study: Study, job: _Job) -> list[Trial]:
    is_cancelled = cancellation()

    def stop_if_cancelled(_: int) -> None:
        if is_cancelled():
            raise InterruptedError("The client has given up this search.")

    # Dask runs a task on each of the worker's threads, and they share its memory.
    threads, cache = worker_resources(job.n_jobs or 1, job.cache_size, len(study.data))
    [trials] = run_sweeps(
        _with_features(study, *features),
        [job.sweep],
        threads=threads,
        cache_size=cache / distributed.get_worker().state.nthreads / 2**20,
        seconds=job.deadline - time.time(),
        at_least_one=job.at_least_one,
        report=stop_if_cancelled,
    )
    return trials


class _TunerOnCluster(LazyPrediction, Tuner):
    _runs_here = False
    _shared: dict[Study, list[Shared]]

    def _tune(
        self,
        X: Samples,
        y: Column | None,
        sample_weight: Column | None,
        groups: Column | None,
        extra: dict[str, object],
    ) -> Self:
        with occupied(current_client()):
            X, given = in_memory(X, y=y, sample_weight=sample_weight, groups=groups, **extra)
            columns = [given.pop(name) for name in ("y", "sample_weight", "groups")]
            return super()._tune(X, columns[0], columns[1], columns[2], given)

    def _search(
        self, lattices: list[Lattice], rungs: list[Study], deadline: float, threads: int
    ) -> Search:
        """The subsamples for halving are weights on the same features, which are sent once."""
        with ExitStack() as cleanup:

            def share(content: object) -> Shared:
                return cleanup.enter_context(closing(Shared(current_client(), content)))

            features = share((rungs[-1].X, rungs[-1].data.X))
            self._shared = {s: [features, share(_with_features(s, None, None))] for s in rungs}
            cleanup.callback(delattr, self, "_shared")
            return super()._search(lattices, rungs, deadline, threads)

    def _map_sweeps(
        self,
        study: Study,
        sweeps: list[Sweep],
        *,
        threads: int,  # noqa: ARG002
        seconds: float,
        at_least_one: bool,
        report: Callable[[int], object],
    ) -> list[list[Trial]]:
        deadline = time.time() + seconds
        jobs = [
            _Job(sweep, deadline, at_least_one and number == 0, self.n_jobs, self.cache_size)
            for number, sweep in enumerate(sweeps)
        ]
        trials: list[list[Trial]] = [[] for _ in sweeps]
        for number, found in run_jobs(current_client(), _run_sweep, self._shared[study], jobs):
            trials[number] = found
            report(len(study.folds) * sum(map(len, trials)))
        return trials

    def score(
        self, X: Samples, y: Column, sample_weight: Column | None = None, **params: object
    ) -> float:
        """The score of the best estimator on X and y, by the metric that chose it."""
        X, given = in_memory(X, y=y, sample_weight=sample_weight, **params)
        return Tuner.score(self, X, **given)


class SVCCV(_TunerOnCluster, local.SVCCV):
    """`svmcore.SVCCV` with its kernels spread over a Dask cluster. The results are the same.

    X must fit in the memory of the client and of each worker. The winner is refitted on the client.

    Parameters
    ----------
    Cs, gammas, kernel, cv, scoring, kernel_params, degree, coef0, refit, halving
        As in `svmcore.SVCCV`.
    learn_scales, learn_weights
        As in `svmcore.SVCCV`. The client learns them.
    return_train_score, loss, multi_class, probability, class_weight, decision_function_shape
        As in `svmcore.SVCCV`.
    threshold, tol, max_iter
        As in `svmcore.SVCCV`.
    max_time, shrinking, precision, cache_size, n_jobs, verbose, random_state
        As in `svmcore.SVCCV`.

    Attributes
    ----------
    model_, n_features_in_, feature_names_in_, shape_fit_, class_weight_, best_params_
        As in `svmcore.SVCCV`.
    best_score_, best_index_, best_estimator_, cv_results_, n_splits_, refit_time_
        As in `svmcore.SVCCV`.
    oof_decision_function_
        As in `svmcore.SVCCV`.
    """


class SVRCV(_TunerOnCluster, local.SVRCV):
    """`svmcore.SVRCV` with its kernels spread over a Dask cluster. The results are the same.

    X must fit in the memory of the client and of each worker. The winner is refitted on the client.

    Parameters
    ----------
    Cs, gammas, kernel, cv, scoring, epsilons, kernel_params, degree, coef0, refit, halving
        As in `svmcore.SVRCV`.
    learn_scales, learn_weights
        As in `svmcore.SVRCV`. The client learns them.
    return_train_score, tol, max_iter, max_time, shrinking, precision, cache_size, n_jobs
        As in `svmcore.SVRCV`.
    verbose, random_state
        As in `svmcore.SVRCV`.

    Attributes
    ----------
    model_, n_features_in_, feature_names_in_, shape_fit_, best_params_, best_score_, best_index_
        As in `svmcore.SVRCV`.
    best_estimator_, cv_results_, n_splits_, refit_time_, oof_prediction_
        As in `svmcore.SVRCV`.
    """
