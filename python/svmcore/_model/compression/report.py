"""The report of a compressed model: how far it strays from the original on held-out rows."""

import dataclasses
import math

import numpy as np

from ..._base._report import COMPRESSED, Report
from ..._base._types import Booleans, Floats


def compressed_report(
    original: Report, errors: Floats, same: Booleans | None, weights: Floats, seconds: float
) -> Report:
    """`errors` are those of the decision values, and `same` says which labels have stayed."""

    def mean(by_row: np.ndarray) -> float:
        return float(np.average(by_row.reshape(len(weights), -1).mean(axis=1), weights=weights))

    return dataclasses.replace(
        original,
        status=COMPRESSED,
        gap=math.nan,
        gap_by_output=(),
        dual_objective=math.nan,
        primal_objective=math.nan,
        duality_gap=math.nan,
        seconds=seconds,
        held_out_error=math.sqrt(mean(errors**2)),
        held_out_agreement=None if same is None else mean(same),
    )
