"""The path of models along C."""

import dataclasses
import time
from typing import Any

from .._base import _checks
from .._base._progress import observing
from .._base._resources import Threads
from .._model import Model
from .._train.calibration import SOLVE_SHARE, calibrate
from .._train.diagnosis import advise
from ._setup import plain_estimator, solver_for
from ._space import as_list
from ._warm_start import WarmStart


def c_path(estimator: Any, X: Any, y: Any, Cs: Any, *, sample_weight: Any = None) -> list[Model]:
    """Train a model for each C. They share one kernel store, and each starts from the one below.

    Parameters
    ----------
    estimator : SVC or SVR, or a fitted search that chose one
        It gives every parameter but C, and is not changed. Its limits apply to each fit.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples, as for the estimator's `fit`.
    y : array-like of shape (n_samples,)
        Their labels or targets.
    Cs : list of float
        The values of C, in any order.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of k means k copies of the row.

    Returns
    -------
    list of Model
        In the order of `Cs`. Each meets `tol`, or a `ConvergenceWarning` says that it does not.
    """
    estimator = plain_estimator(estimator)
    listed = as_list("Cs", [] if Cs is None else Cs) or []
    costs = [_checks.number("Cs", C, above=0, infinite=True) for C in listed]
    probability = _checks.flag("probability", getattr(estimator, "probability", False))
    seed = _checks.seed(getattr(estimator, "random_state", None))
    models: dict[float, Model] = {}
    with Threads(estimator.n_jobs) as threads:
        solver, settings = solver_for(estimator, X, y, sample_weight, threads)
        data = solver.data
        earlier = None
        for C in sorted(set(costs)):
            began = time.perf_counter()
            settings = dataclasses.replace(settings, C=C)
            start, growth = earlier.towards(C, data) if earlier else (None, 1.0)
            seconds = settings.max_time * (SOLVE_SHARE if probability else 1)
            with observing(bool(estimator.verbose), title=f"C={C:g}") as observer:
                found = solver.solve(
                    dataclasses.replace(settings, max_time=seconds),
                    start=start,
                    keep_kernel_sums=True,
                    observer=observer,
                )
            earlier = WarmStart(found, settings, growth)
            sigmoids = about_sigmoids = None
            if probability:
                deadline = began + settings.max_time
                sigmoids, about_sigmoids = calibrate(
                    solver, settings, found, seed=seed, deadline=deadline, observer=None
                )
            report = found.report(settings.tol, time.perf_counter() - began)
            if advice := advise(report, settings, data) or about_sigmoids:
                dataclasses.replace(advice, message=f"At C={C:g}: {advice.message}").warn()
            models[C] = solver.model(found, report, sigmoids=sigmoids)
    return [models[C] for C in costs]
