"""The engine that makes one call to the SMO solver, over a store that it keeps."""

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


class SmoEngine(DualEngine):
    collects_vectors = steps_add_up = True

    def __init__(
        self, data: TrainingSet, kernel: Kernel, options: Options, threads: int, place: Place
    ) -> None:
        super().__init__(data, kernel, options, threads, place)
        self.solves_abreast = place.fits_abreast(data.scheme.functions)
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
            weights=self.data.loss_weights(),
            quantiles=self.data.scheme.quantiles,
            start=None if start is None else start.coefficients,
            keep_kernel_sums=keep_kernel_sums,
        )
        return store.solve(request, observer, self.threads)

    def _unsolved(self, start: Start | None) -> Solution:
        data, scheme = self.data, self.data.scheme
        level = np.average(data.targets, -1, data.weights) if self.task.is_regression else 0.0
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
