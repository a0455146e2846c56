"""Why a fit fell short or was slow: the likely cause, and the remedy."""

import math

import numpy as np

from .._base import _data
from .._base._advice import Advice
from .._base._report import Report
from .._base._types import Features
from .._engines.training_set import TrainingSet
from .._spec.options import Options
from .._spec.schemes import OneVsOne, Scheme
from ..kernels import Kernel
from ..kernels._scales import ScaledColumns

_SCALE = "Scale the features, for example with sklearn.preprocessing.StandardScaler."
_SLOW_STEPS_PER_ROW = 30
_SLOW_STEPS = 20_000
_UNEVEN_SCALES = 100


def _scaling_fault(X: Features, kernel: Kernel) -> str | None:
    if kernel._contains(ScaledColumns):
        return None  # the scales were chosen, and may well be uneven
    _, low, high = _data.column_ranges(X[:: max(1, X.shape[0] // 1000)])
    ranges = (high - low)[high > low]
    if len(ranges) == 0:
        return None
    if ranges.max() > _UNEVEN_SCALES * min(float(np.quantile(ranges, 0.25)), 2):
        spread = f"{ranges.min():.3g} to {ranges.max():.3g}"
        return f"the features are badly scaled: their ranges are {spread}"
    if np.abs(high).max() > _UNEVEN_SCALES * ranges.max():
        return (
            f"the features are badly scaled: they lie as far as {np.abs(high).max():.3g} from zero"
        )
    return None


def _cause_and_remedy(report: Report, options: Options) -> str:
    go_on = "A warm start goes on from this model."
    match report.status:
        case "max_iter":
            return f"it reached max_iter={options.max_iter}. Raise max_iter. {go_on}"
        case "max_time":
            return f"it reached max_time. Raise max_time. {go_on}"
        case "stopped":
            return f"the callback stopped it. {go_on}"
        case "no_margin" if options.task.takes("nu"):
            return (
                f"the margin vanishes at nu={options.nu:g}, because the classes overlap by more "
                "than that. Raise nu, or use a more flexible kernel."
            )
        case "no_margin":
            return (
                "the classes are not separable with this kernel, or only by a margin too thin to "
                "compute, so there is no hard margin. Use a finite C."
            )
        case "rounding" if report.precision == "float32":
            return "float32 rounding errors are as large as tol. Use precision='auto'."
        case "rounding" if not options.task.is_regression or math.isfinite(options.C):
            return (
                "float64 rounding errors are as large as tol, because the kernel values or the "
                "coefficients are huge. Scale the data, lower C, gamma or degree, or raise tol."
            )
    if math.inf == options.C:
        return "with C=inf no solution may exist. Use a finite C."
    return (
        f"the problem is so ill-conditioned that {report.iterations} steps were not enough. "
        "Scale the data, lower C, gamma or degree, or set a larger max_iter."
    )


def quicker_ways(options: Options, scheme: Scheme) -> str:
    """What to tell those who wait for a long fit."""
    cells = "CellSVC" if options.task.classifies else "CellSVR"
    by_cells = f"{cells} or cell_size, whose time is linear in the rows"
    has_cells = options.task.takes("cell_size") and not scheme.has_outputs
    if options.max_time < math.inf:
        sample = "max_time ends this one sooner, with the model of a sample."
        return sample + f" To use all rows, try {by_cells}." * has_cells
    sample = "Quicker: fit a sample, or set max_time to get the best model that it allows"
    return sample + f", or use {by_cells}" * has_cells + "."


def advise(report: Report, options: Options, data: TrainingSet, kernel: Kernel) -> Advice | None:
    slow = max(report.iterations_by_problem) > max(_SLOW_STEPS, _SLOW_STEPS_PER_ROW * len(data))
    if report.converged and not slow:
        return None
    fault = _scaling_fault(data.X, kernel) if data.has_features else None
    if report.converged:
        message = f"The fit needed {report.iterations} steps, probably because {fault}. {_SCALE}"
        return Advice(message) if fault else None
    # Without a margin there is nothing for the gap to be relative to.
    gap = f": its gap is {report.gap:.3g} and tol is {report.tol:g}" * (
        report.status != "no_margin"
    )
    short = [at for at, own in enumerate(report.gap_by_output) if not own <= report.tol]
    if 0 < len(short) < len(report.gap_by_output):
        listed = ", ".join(map(str, short[:10])) + " and others" * (len(short) > 10)
        gap = f" for {data.scheme.unit} {listed} (counted from 0){gap}"
    cause = _cause_and_remedy(report, options)
    if report.rows is not None and report.rows < data.rows_in_use:
        gap = f": the model rests on a sample of {report.rows:,} of the {data.rows_in_use:,} rows"
    message = f"The fit is not known to be optimal{gap}. The cause: {cause}"
    return Advice(
        f"{message} Also, {fault}. {_SCALE}" if fault else message, about_convergence=True
    )


def check_nu_is_feasible(data: TrainingSet, nu: float) -> Advice | None:
    """A pair of classes allows a nu of at most twice the lighter one's share of their weight.

    A nu that suits no pair is an error. If only a rare class or `class_weight` stands in its way,
    the solver lowers it for the pairs concerned, and the advice says so.
    """

    def limits(totals: np.ndarray) -> np.ndarray:
        return np.asarray(
            2 * np.minimum(totals[first], totals[second]) / (totals[first] + totals[second])
        )

    totals = data.class_totals()
    present = np.flatnonzero(totals)
    first, second = present[np.array(OneVsOne(len(present)).pairs)]
    most = limits(totals)
    if data.classes is None or nu <= most.min(initial=1) * (1 + 1e-12):
        return None
    names = data.classes[[first[most.argmin()], second[most.argmin()]]].tolist()
    message = (
        f"The specified nu is infeasible: nu={nu:g}, but the sizes of classes {names[0]!r} and "
        f"{names[1]!r} allow at most {most.min():.6g}."
    )
    by_rows = limits(np.bincount(data.codes, data.sample_weights))
    if nu > max(most.max(), by_rows.max()) * (1 + 1e-12):
        raise ValueError(message)
    return Advice(f"{message} Each such pair was trained with the largest nu that it allows.")
