"""Fits that return w itself: one function, one for each class against the rest, or a softmax."""

import dataclasses

import numpy as np

from .._model import Model
from .._spec.loss_options import LossSettings
from .jobs import Job, Observer, Reports, solve_jobs
from .training_set import TrainingSet

# A class without weight has its best logit at minus infinity. This one has probability 0 too.
ABSENT_LOGIT = -1000.0


def _start(earlier: Model | None, functions: list[int] | np.ndarray) -> dict[str, np.ndarray]:
    if earlier is None:
        return {}
    return {"coef": earlier.coef[functions], "intercepts": earlier.intercept[functions]}


def fit_explicit(
    data: TrainingSet,
    settings: LossSettings,
    earlier: Model | None,
    observer: Observer,
    threads: int,
) -> tuple[np.ndarray, np.ndarray, Reports]:
    """coef, intercept and the table of reports."""
    classes = len(data.class_factors)
    functions = classes if classes > 2 else 1
    coef, intercept = np.zeros((functions, data.X.shape[1])), np.zeros(functions)
    everyone = [(0, len(data))]
    # Only a free intercept can run away from a class without weight.
    free = settings.fit_intercept and settings.intercept_scaling is None
    present = data.class_totals() > 0 if free else np.ones(classes, bool)
    far = -ABSENT_LOGIT if settings.task == "logistic" else 1.0

    jobs: list[Job | None] = []
    places: list[list[int] | np.ndarray] = []
    labels = None
    if settings.task == "logistic" and classes > 2 and present.sum() > 1:
        if settings.penalty == "l1":
            raise ValueError(
                "penalty='l1' is not supported for logistic regression of many classes."
            )
        settings = dataclasses.replace(settings, loss="multinomial")
        intercept[~present] = ABSENT_LOGIT
        labels = np.maximum(np.cumsum(present) - 1, 0)[data.codes].astype(np.float64)
        places = [np.flatnonzero(present)]
        jobs = [Job(everyone, 0, **_start(earlier, places[0]))]
    else:
        for function, code in enumerate(range(classes) if classes > 2 else [classes - 1]):
            places.append([function])
            if classes > 1 and not (present[code] and present.sum() > 1):
                intercept[function] = far if present[code] else -far
                jobs.append(None)
            else:
                jobs.append(Job(everyone, code, **_start(earlier, [function])))

    outcomes, reports = solve_jobs(
        data,
        data.X,
        settings,
        jobs,
        weights=data.weights,
        observer=observer,
        threads=threads,
        softmax=None if labels is None else (labels, int(present.sum())),
    )
    for position in list(outcomes):
        outcome = outcomes.pop(position)
        coef[places[position]] = outcome["coef"].reshape(-1, coef.shape[1])
        intercept[places[position]] = outcome["intercepts"]
    if labels is not None and free:
        intercept[present] -= intercept[present].mean()
    return coef, intercept, reports
