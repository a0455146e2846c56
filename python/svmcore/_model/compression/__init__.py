"""Fewer vectors for the same decision functions."""

from .coefficients import Goal
from .reduction import reduce_expansion
from .report import compressed_report
from .rows import split_rows

__all__ = ["Goal", "compressed_report", "reduce_expansion", "split_rows"]
