"""Kernels whose values come from the caller: as a matrix, or from a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._advice import Advice
from .._base._types import Checked, Samples
from ._base import Kernel, WeightedRows
from ._program import Program, View
from ._samples import Reads, scale_columns

_SAMPLE = 32
_ROUNDING = 1e-4  # of the largest value


def _question_similarity(values: np.ndarray, what: str) -> None:
    """A kernel has k(x, x) + k(z, z) - 2 k(x, z) ≥ 0, which is a squared distance.

    Useful similarities that are not quite positive break this for a few pairs at most. Distances,
    negated kernels and matrices that have lost their diagonal break it for most.
    """
    values = values.astype(np.float64) / (np.abs(values).max() or 1)
    own = values.diagonal()
    squares = own[:, None] + own - 2 * values
    wrong, telling = (np.count_nonzero(v > _ROUNDING) for v in (-squares, np.abs(squares)))
    if 4 * wrong > telling:
        Advice(
            f"{what} does not look like a kernel: in {wrong / telling:.0%} of the pairs tried, two "
            "samples are more like each other than like themselves. If it gives distances D, pass "
            "a similarity such as exp(-gamma * D**2) instead."
        ).warn()


def _check_sample(block: Callable[[np.ndarray], np.ndarray], data: WeightedRows, what: str) -> None:
    """No optimum is defined for an asymmetric kernel. A sample of the rows catches the mistake."""
    if not data.must_be_symmetric:
        return
    sample = data.rows[:: max(1, len(data.rows) // _SAMPLE)]
    values = block(sample)
    skew = np.abs(values - values.T)
    if skew.max() > _ROUNDING * np.abs(values).max():
        a, b = np.unravel_index(np.argmax(skew), skew.shape)
        raise ValueError(
            f"{what} must be symmetric, but rows {sample[a]} and {sample[b]} give "
            f"{values[a, b]:g} one way and {values[b, a]:g} the other. Use (K + K.T) / 2."
        )
    _question_similarity(values, what)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X holds kernel values: one row for each sample, one column for each training row."""

    def _accept(self, X: Samples, name: str, threads: int) -> Any:
        if _data.is_sparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass a dense array.")
        return _data.vectors(X, name, threads)

    def _resolve(self, data: WeightedRows) -> Kernel:
        rows, columns = data.X.shape
        if rows != columns:
            raise ValueError(
                f"Precomputed matrix must be a square matrix, but X is a {rows}x{columns} matrix."
            )
        _check_sample(lambda s: data.X[np.ix_(s, s)], data, "A precomputed kernel matrix")
        return self

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "lookup")


def _call(function: Callable[[Any, Any], Any], A: Checked, B: Checked) -> np.ndarray:
    block = function(A, B)
    values = np.asarray(_data.dense(block), dtype=np.float64)
    wanted = (_data.count_rows(A), _data.count_rows(B))
    if values.shape != wanted:
        raise ValueError(
            f"The kernel function must return one value for each pair of samples: shape {wanted}, "
            f"not {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values


@dataclass(frozen=True)
class Calls(View):
    """A function's values on what another view shows."""

    function: Callable[[Any, Any], Any]
    source: View

    def table(self, X: Checked, others: Checked) -> Any:
        A, B = self.source.samples(X), self.source.samples(others)

        def block(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            return _call(self.function, _data.take_rows(A, own), _data.take_rows(B, other))

        return block, _data.count_rows(X)


@dataclass(frozen=True, repr=False)
class Function(Kernel):
    """A Python function as a kernel, on samples of any kind.

    A bare function is a valid `kernel` too. Wrap it to weight it, normalise it or give it columns.

    Parameters
    ----------
    function : function
        function(A, B) takes two blocks of samples, and returns their kernel values as an array of
        shape (len(A), len(B)). It must be symmetric.
    """

    function: Callable[[Any, Any], Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise _checks.refuse("function", "a function of two blocks of samples", self.function)

    def __repr__(self) -> str:
        return f"Function({getattr(self.function, '__name__', None) or repr(self.function)})"

    @property
    def _reads(self) -> Reads:
        return Reads.OBJECTS

    def _resolve(self, data: WeightedRows) -> Kernel:
        def block(rows: np.ndarray) -> np.ndarray:
            samples = _data.take_rows(data.X, rows)
            if data.scales is not None:
                samples = scale_columns(samples, data.scales)
            return _call(self.function, samples, samples)

        _check_sample(block, data, "The kernel function")
        return self

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", Calls(self.function, view), "callback")
