"""An optimal fit that is hardly better than a constant, because the data was not scaled.

Each rule needs proof that the model is poor as well as a fault of scale, so a model that predicts
well gets no warning. They cover the kernels whose values lie in (0, 1] and fall with distance.
"""

import numpy as np

from .._base import _data
from .._base._advice import Advice
from .._base._report import Report
from .._base._types import Floats
from .._engines.training_set import TrainingSet
from .._spec.options import Options
from ..kernels import RBF, Exponential, Kernel, Laplacian

_BY_DISTANCE = (RBF, Laplacian, Exponential)
_DOMINANT = 100  # times the range of half of the features, which then hardly enter a distance
_LARGE_TARGETS = 10  # with a smaller spread, a C that is too low for it was chosen so
_LEAST_GAIN = 0.05
_LEAST_OBJECTIVE = 40  # below it the gain is small for want of C, however good the labels are


def uneven_features(data: TrainingSet, kernel: Kernel) -> str | None:
    """The fault and its remedy, if the kernel is nearly blind to half of the features."""
    if not data.has_features or not isinstance(kernel, _BY_DISTANCE):
        return None
    _, low, high = _data.column_ranges(data.X[:: max(1, data.X.shape[0] // 1000)])
    ranges = np.sort((high - low)[high > low])
    if len(ranges) < 2 or ranges[-1] <= _DOMINANT * ranges[(len(ranges) - 1) // 2]:
        return None
    return (
        f"the features' ranges are {ranges[0]:.3g} to {ranges[-1]:.3g}, so the kernel sees only "
        "the widest. Scale the features, for example with sklearn.preprocessing.StandardScaler."
    )


def _middle(values: Floats) -> float:
    """A median, in a fraction of np.median's time."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _of_large_targets(distances: Floats, reach: float) -> Advice | None:
    """As |βᵢ| ≤ C·wᵢ, Σβ = 0 and 0 < k ≤ 1, no two predictions differ by more than C·Σw."""
    if (spread := _middle(distances)) <= max(reach, _LARGE_TARGETS):
        return None
    return Advice(
        f"The model is nearly constant: half of the targets lie {spread:.3g} or more from their "
        f"median, but with this C no two predictions can differ by more than {reach:.3g}. C and "
        "epsilon are in the unit of y. Standardise y, or raise C to about that spread."
    )


def advise_of_scales(
    report: Report, options: Options, data: TrainingSet, kernel: Kernel
) -> Advice | None:
    """The objective is strongly convex in w. So if its optimum is a share g below the objective of
    the best constant, the model's loss on the training rows is at most 2g below that constant's.
    """
    task = options.task
    is_boxed = task.is_kernel_machine and task.takes("C") and "squared" not in (options.loss or "")
    if not (is_boxed and isinstance(kernel, _BY_DISTANCE) and report.converged):
        return None
    if task.classifies:
        if data.scheme.has_outputs or not (data.scheme.classes == 2 or data.scheme.votes):
            return None
        # A constant has the hinge loss 2 on the lighter class of each pair.
        totals = np.sort(data.class_totals())[::-1]
        loss = 2 * float(totals @ np.arange(len(totals)))
    else:
        if data.targets.ndim != 1:
            return None
        distances = np.abs(data.targets - _middle(data.targets))
        advice = _of_large_targets(distances, options.C * float(data.weights.sum()))
        if advice or not task.takes("epsilon"):
            return advice
        loss = float(data.weights @ np.maximum(distances - options.epsilon, 0))
    if not _LEAST_OBJECTIVE < (1 - _LEAST_GAIN) * options.C * loss < report.primal_objective:
        return None
    fault = uneven_features(data, kernel)
    if fault is None:
        return None
    return Advice(f"The model is hardly better than a constant, probably because {fault}")
