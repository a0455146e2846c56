"""The functions that one leader solves in turn, and how far it has come with them."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base._types import Floats, Integers
from .._engines.store import DualRequest
from ._post import Chart


@dataclass(frozen=True)
class Function:
    """A decision function, as far as its training has come."""

    support: Integers
    coefficients: Floats
    intercept: float = 0.0
    gap: float = np.inf


class Lane:
    """It lies with the leader's shard, where the client can ask for it."""

    def __init__(self, chart: Chart, number: int, request: DualRequest) -> None:
        self.chart, self.number, self.request = chart, number, request
        self._lock = threading.RLock()
        self._latest: dict[str, Any] = {}
        self._earlier: dict[int, Function] = {}
        self._function, self.coefficients = 0, np.zeros(len(chart.shard_of))
        self._standing: tuple[float, float, float] | None = None

    def observe(self, latest: _core.SolverProgress) -> None:
        names = ("problems_done", "fraction", "gap", "support_vectors", "iterations")
        self._latest = {name: getattr(latest, name) for name in names}

    def progress(self) -> dict[str, Any]:
        return self._latest

    def begin(self, function: int, members: Integers, coefficients: Floats) -> None:
        with self._lock:
            self._earlier, self._function, self._standing = self.functions(), function, None
            self.coefficients[:] = 0
            self.move(members, coefficients)

    def move(self, members: Integers, coefficients: Floats) -> None:
        with self._lock:
            self.coefficients[members] = coefficients

    def note(self, unit: float, intercept: float, gap: float) -> None:
        self._standing = unit, intercept, gap

    def functions(self) -> dict[int, Function]:
        """Those that have been surveyed at least once."""
        with self._lock:
            if self._standing is None:
                return self._earlier
            unit, intercept, gap = self._standing
            support = np.flatnonzero(self.coefficients)
            now = Function(support, self.coefficients[support] / unit, intercept, gap)
            return self._earlier | {self._function: now}
