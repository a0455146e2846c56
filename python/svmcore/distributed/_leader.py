"""The task that runs the outer loop of some functions on a worker, and what it has found so far."""

import dataclasses
import threading
import time
from typing import Any

import distributed
import numpy as np

from .. import _core
from .._base._types import Floats, Integers
from .._engines.solution import Solution
from .._engines.store import DualRequest, solution_of
from . import _relay
from ._cluster import Traffic, cancellation
from ._link import Link
from ._messages import Function
from ._post import Chart, Post
from ._tables import KernelTables
from ._tasks import Parcel


class Leader:
    """One lane of functions. It lies with a shard, where the client asks how far it has come."""

    def __init__(self, chart: Chart, lane: int, request: DualRequest) -> None:
        self.chart, self.lane, self._request = chart, lane, request
        self._lock = threading.RLock()
        self._latest: dict[str, Any] = {}
        self._earlier: dict[int, Function] = {}
        self._function, self.coefficients = 0, np.zeros(len(chart.shard_of))
        self._standing: tuple[float, float, float] | None = None

    def run(self, kernel: KernelTables, threads: int, seconds: float) -> tuple[Solution, Traffic]:
        post = Post(self.chart, distributed.get_worker(), cancellation())
        link = Link(self, kernel, post)
        options = self._request.options.replace(max_time=seconds)
        request = dataclasses.replace(self._request, options=options)
        found = _core.lead(self.chart, link, request, self._observe, threads)
        return solution_of(found, post.computed + link.tile_values, post.reused), post.traffic

    def _observe(self, latest: _core.SolverProgress) -> None:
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


def lead(fit: str, deadline: float) -> Parcel:
    """The deadline is by the clock on the wall, since the task may wait for a thread."""
    shard = _relay.shard_on(distributed.get_worker(), fit)
    leader, kernel, threads = shard.leader, shard.kernel, shard.threads
    del shard  # a traceback would keep it
    return Parcel(leader.run(kernel, threads, deadline - time.time()))
