"""The decision functions of a model, evaluated on checked samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core, _device
from .._base import _data
from .._base._forking import cached_property
from .._base._types import Features, Floats, Integers
from .._spec.schemes import Scheme
from .cells import Cells
from .expansion import Expansion, HostPredictor
from .threshold import Threshold

_VALUES_AT_ONCE = 2**21


class NotFiniteError(ValueError):
    """X @ w is not finite, as it also is wherever X is not."""


def _times_w(X: Features, coef: Floats, threads: int) -> Floats:
    """X @ coef.T, summed in an order that depends neither on the threads nor on the other rows."""
    if isinstance(X, np.ndarray):
        values = _core.linear_values((X,), coef, threads)
    else:
        if X.nnz < X.shape[1]:  # SciPy would copy all of coef, of which these rows need little
            coef = coef[:, X.indices]
            X = type(X)((X.data, np.arange(X.nnz), X.indptr), shape=(X.shape[0], X.nnz))
        values = np.asarray(X @ coef.T)
    if not np.isfinite(values).all():
        raise NotFiniteError("The kernel overflows float64 on X: scale the features.")
    return values


@dataclass(frozen=True, eq=False)
class Functions:
    """They come from the cells if there are any, else from w, and else from the vectors."""

    scheme: Scheme
    intercept: Floats
    threshold: Threshold | None
    expansion: Expansion | None
    coef: Floats | None
    cells: Cells | None = None

    @cached_property
    def offsets(self) -> Floats:
        """What is added to the kernel sums to give values whose signs are the labels."""
        return np.asarray(self.intercept - np.array(self.threshold or 0.0))

    @cached_property
    def _predictor(self) -> HostPredictor:
        assert self.expansion is not None
        return HostPredictor(self.expansion, self.scheme)

    @cached_property
    def _by_cell(self) -> list["Functions"]:
        assert self.cells is not None
        return [
            Functions(self.scheme, b, self.threshold, cell.expansion, cell.coef)
            for cell, b in zip(self.cells.machines, self.intercept, strict=True)
        ]

    def values(
        self, X: Any, threads: int, *, signs_only: bool = False, log_odds: bool = False
    ) -> Floats:
        """[sample, function].

        With `signs_only`, only the labels that they lead to are exact. With `log_odds`, they have
        been through the sigmoids of their cells, if those have any.
        """
        if self.cells is not None:
            return self._values_by_cell(
                self.cells, X, threads, signs_only=signs_only, log_odds=log_odds
            )
        if self.coef is None:
            values = self._predictor.sums(X, threads, self.offsets if signs_only else None)
        else:
            values = _times_w(X, self.coef, threads)
        values += self.intercept
        return values

    def _values_by_cell(
        self, cells: Cells, X: Any, threads: int, *, signs_only: bool, log_odds: bool
    ) -> Floats:
        values, functions = np.empty((X.shape[0], self.scheme.functions)), self._by_cell

        def decide(cell: int, rows: Integers | slice, threads: int) -> None:
            own = functions[cell].values(X[rows], threads, signs_only=signs_only)
            sigmoids = cells.machines[cell].sigmoids
            values[rows] = sigmoids.slope * own + sigmoids.offset if log_odds and sigmoids else own

        cells.visit(X, threads, decide)
        return values

    def on_device(self, gpu: _device.Device) -> Callable[[Any], Floats]:
        """`values` on a GPU, for functions without cells."""
        return _device.DevicePredictor(gpu, self.scheme, self.expansion, self.coef, self.intercept)

    def in_slices(self, X: Any, answer: Callable[[Any], np.ndarray]) -> np.ndarray:
        """answer(X), a few rows at a time: many classes have very many pairs."""
        rows = _data.count_rows(X)
        step = max(_VALUES_AT_ONCE // self.scheme.functions, 64)
        if rows <= step:
            return answer(X)
        slices = (_data.take_rows(X, slice(at, at + step)) for at in range(0, rows, step))
        return np.concatenate([answer(part) for part in slices])
