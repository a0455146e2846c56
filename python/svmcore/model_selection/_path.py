"""The path of models along C."""

import dataclasses
import time

from .._base import _checks
from .._base._resources import Threads
from .._base._types import Column, Samples
from .._engines.choice import choose_engine
from .._engines.training_set import TrainingSet
from .._model import Model
from .._train.fit import fit_with
from ._plain import plain_estimator
from ._space import as_list
from ._warm_start import WarmStart


def c_path(
    estimator: object, X: Samples, y: Column, Cs: Column, *, sample_weight: Column | None = None
) -> list[Model]:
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
    plain = plain_estimator(estimator)
    listed = as_list("Cs", [] if Cs is None else Cs) or []
    costs = [_checks.number("Cs", C, above=0, infinite=True) for C in listed]
    options, kernel = plain._options(), plain._kernel()
    models: dict[float, Model] = {}
    with Threads(options.n_jobs) as threads:
        data = TrainingSet.checked(
            X, y, kernel, options, sample_weight=sample_weight, threads=threads
        )
        engine = None
        earlier: WarmStart | None = None
        for C in sorted(set(costs)):
            began, options = time.perf_counter(), options.replace(C=C)
            engine, last = choose_engine(data, kernel, options, threads, last=engine), engine
            if engine is not last:  # another engine's kernel sums may be about another origin
                earlier = None
            start, growth = earlier.towards(C, data) if earlier else (None, 1.0)
            found = fit_with(
                engine,
                options,
                began=began,
                earlier=models[earlier.options.C] if earlier else None,
                start=start,
                keep_kernel_sums=True,
                title=f"C={C:g}",
            )
            earlier, models[C] = WarmStart(found.solution, options, growth), found.model
            if advice := found.advice:
                dataclasses.replace(advice, message=f"At C={C:g}: {advice.message}").warn()
    return [models[C] for C in costs]
