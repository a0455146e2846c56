"""The engines that make one call to the SMO solver, over a store that they keep."""

import dataclasses
import time
from functools import partial
from typing import Self

import numpy as np

from .._base._progress import Observer
from .._spec.options import Options
from ..kernels import Kernel
from .engine import DualEngine
from .solution import UNEXAMINED, Coefficients, Reports, Solution, Start
from .store import DualRequest, OutOfTimeError, Place, Store
from .training_set import TrainingSet

# Ridge regression is SVR with a squared loss and no tube.
RIDGE = Options.checked("svr", epsilon=0.0, loss="squared_epsilon_insensitive")


class SmoEngine(DualEngine):
    collects_vectors = steps_add_up = True

    def __init__(
        self, data: TrainingSet, kernel: Kernel, options: Options, threads: int, place: Place
    ) -> None:
        super().__init__(data, kernel, options, threads, place)
        self._prepare_store(options)

    def _prepare_store(self, options: Options) -> None:
        arguments = self._program, self._features, self.data, options
        self._make_store = partial(self._place.store, *arguments)
        self._stores: list[Store] = []  # at most one, which the copies that `on` makes share

    def on_part(self, part: TrainingSet, options: Options) -> Self:
        other = super().on_part(part, options)
        other._prepare_store(options)
        return other

    def store(self) -> Store:
        if not self._stores:
            self._stores.append(self._make_store(self.threads))
        return self._stores[0]

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,
        observer: Observer | None = None,
    ) -> Solution:
        deadline = time.perf_counter() + options.max_time
        try:
            store = self.store()
        except OutOfTimeError:
            return self._unsolved(start)
        request = DualRequest(
            options=options.replace(max_time=deadline - time.perf_counter()),
            scheme=self.data.scheme,
            targets=self.data.targets,
            weights=self.data.weights,
            start=None if start is None else start.coefficients,
            keep_kernel_sums=keep_kernel_sums,
        )
        return store.solve(request, observer, self.threads)

    def _unsolved(self, start: Start | None) -> Solution:
        data, scheme = self.data, self.data.scheme
        level = np.average(data.targets, weights=data.weights) if self.task.is_regression else 0.0
        start = start or Start(
            coefficients=Coefficients.none(scheme.slots),
            intercepts=np.full(scheme.functions, level),
        )
        no_sums = np.zeros((scheme.slots, len(data)))
        return Solution(
            coefficients=dataclasses.replace(start.coefficients, kernel_sums=no_sums),
            intercepts=start.intercepts,
            boxes=np.full(scheme.functions, np.inf),
            reports=Reports.of([UNEXAMINED] * scheme.functions),
        )


def _target_spread(data: TrainingSet) -> float:
    """The mean deviation of y."""
    deviations = np.abs(data.targets - np.average(data.targets, weights=data.weights))
    spread = float(np.average(deviations, weights=data.weights))
    return max(spread, 1e-8 * float(np.abs(data.targets).max())) or 1.0


class KernelRidgeEngine(SmoEngine):
    """Its gap, and so `tol`, is relative to the spread of y."""

    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,
        observer: Observer | None = None,
    ) -> Solution:
        spread = _target_spread(self.data)
        asked = options.replace(task=RIDGE.task, loss=RIDGE.loss, tol=options.tol * spread)
        found = super().solve(
            asked, start=start, keep_kernel_sums=keep_kernel_sums, observer=observer
        )
        reports = dataclasses.replace(found.reports, gap=found.reports.gap / spread)
        return dataclasses.replace(found, reports=reports)
