"""Fewer vectors for the same decision functions."""

from .coefficients import Goal
from .reduction import reduce_expansion
from .rows import split_rows

__all__ = ["Goal", "reduce_expansion", "split_rows"]
