"""What rows outside a sample tell of a model that was trained on it."""

import dataclasses

import numpy as np

from .._base import _data
from .._base._types import Floats
from .._engines.training_set import TrainingSet
from .._model import Model
from .._model.probability import Sigmoids
from .._spec.options import Options
from .calibration import sigmoids_from
from .sampling import Sample


def _own_values(model: Model, data: TrainingSet, options: Options, threads: int) -> Floats:
    """Each member's value in each function that its class takes part in, as [slot, member]."""
    functions, done = data.scheme.function_in_slot[:, data.codes].T, 0

    def own(values: Floats) -> Floats:  # of one slice of the rows after another
        nonlocal done
        done += len(values)
        return np.take_along_axis(values, functions[done - len(values) : done], axis=1)

    return model._evaluate(_data.take_rows(data.X, data.rows), threads, own, options.device).T


def losses_on(sample: Sample, model: Model, options: Options, threads: int) -> Floats:
    """The task's loss in each function; for outliers, how far their share is from nu."""
    data, task = sample.data, options.task
    values = _own_values(model, data, options, threads)
    if task.detects_outliers:
        return np.abs(np.average(values <= 0, axis=1, weights=data.weights) - options.nu)
    if task.is_regression:
        losses = np.abs(values - data.targets)
        if quantiles := data.scheme.quantiles:
            losses *= np.abs(np.array(quantiles)[:, None] - (values > data.targets))
    else:
        margins = values * data.signs
        losses = np.logaddexp(0, -margins) if task.gives_log_odds else np.maximum(1 - margins, 0)
    losses = losses**2 if options.squared_loss else losses
    owners = data.scheme.function_in_slot[:, data.codes].ravel()
    weighted = (losses * data.loss_weights()).ravel()
    return np.bincount(owners, weighted, data.scheme.functions).astype(float)


def sigmoids_on(sample: Sample, model: Model, options: Options, threads: int) -> Sigmoids:
    data = sample.data
    # Platt's targets read weights as counts, and a rare class's rows count for one each.
    counted = dataclasses.replace(data, weights=data.weights / sample.factors.min())
    return sigmoids_from(counted, _own_values(model, data, options, threads))
