"""One kernel on one training set, ready to be solved many times over a shared cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base import _data, _resources
from .._base._forking import cached_property
from .._base._report import Report, summarise
from .._model import Model
from .._model.expansion import Expansion
from .._spec.options import Settings
from ..kernels import Kernel, Linear
from ..kernels._external import Precomputed
from ..kernels._program import Program
from . import pairwise
from .seam import Backend
from .training_set import Coefficients, TrainingSet

_LARGE_OFFSET = 100  # times the spread of the features


@dataclass(frozen=True)
class Solution:
    coefficients: Coefficients
    intercepts: np.ndarray
    boxes: np.ndarray
    reports: dict[str, np.ndarray]
    computed: int
    reused: int
    serial_seconds: float
    on_own_rows: bool = False  # the intercepts suit the data as given, not about Solver's origin

    def report(self, tol: float, seconds: float = 0.0) -> Report:
        work = {"computed": self.computed, "reused": self.reused}
        return summarise(self.reports, tol=tol, seconds=seconds, **work)


def _large_offset(data: TrainingSet) -> np.ndarray | None:
    """The centre of dense data that lies so far from the origin that x·z would lose its digits."""
    sample = data.X[data.rows[:: max(1, len(data) // 64)]].astype(np.float64)
    if _data.is_sparse(sample):
        return None
    centre: np.ndarray = sample.mean(axis=0)
    far = np.abs(centre).max() > _LARGE_OFFSET * np.abs(sample - centre).max()
    return centre if far else None


class Solver:
    def __init__(
        self,
        data: TrainingSet,
        kernel: Kernel,
        task: str,
        *,
        cache_size: float | None,
        threads: int,
        strategy: str = "auto",
        backend: Callable[[Program, Any, TrainingSet], Backend] | None = None,
    ) -> None:
        """`backend(program, X, data)` puts the rows `data.rows` of X outside this process."""
        self.data = data
        self.kernel = data.resolve(kernel, threads)
        self._task = task
        self._program = self.kernel._program()
        self.threads = self._program.limit_threads(threads)
        self._cache_size, self._strategy, self._backend = cache_size, strategy, backend
        # Where the coefficients sum to zero, moving the origin changes only a linear intercept.
        movable = isinstance(kernel, Linear) and task != "one_class"
        self._origin = _large_offset(data) if movable else None

    @cached_property
    def _features(self) -> Any:
        return self.data.X if self._origin is None else self.data.X - self._origin

    @cached_property
    def _tables(self) -> Any:
        return self._program.tables(self._features, self._features)

    def store_on(self, rows: np.ndarray, class_starts: np.ndarray) -> _core.KernelStore:
        """A new store on some of the caller's rows."""
        budget = _resources.cache_bytes(self._cache_size, len(rows))
        code = self._program.code
        return _core.KernelStore(
            self._tables, code, rows, class_starts, budget, self._strategy, self.threads
        )

    @cached_property
    def store(self) -> Backend | _core.KernelStore:
        if self._backend is not None:
            return self._backend(self._program, self._features, self.data)
        return self.store_on(self.data.rows, self.data.class_starts)

    def solve(
        self,
        settings: Settings,
        weights: np.ndarray | None = None,
        *,
        start: Coefficients | None = None,
        keep_kernel_sums: bool = False,
        observer: Callable[..., object] | None = None,
    ) -> Solution:
        """Solve with these weights by member. A member of weight zero is held out."""
        data = self.data
        weights = data.weights if weights is None else weights
        keeps_w = isinstance(self.kernel, Linear) and self._strategy == "auto"
        if keeps_w and self._backend is None and pairwise.suits(data, settings):
            found = pairwise.solve_pairs(
                data,
                data.X,
                settings,
                weights,
                start,
                keep_kernel_sums,
                observer,
                self.threads,
            )
        else:
            found = self.store.solve(
                settings, data.targets, weights, start, keep_kernel_sums, observer, self.threads
            )
        by_member = Coefficients(*(found.pop(key) for key in ("support", "values", "kernel_sums")))
        return Solution(by_member, **found)

    def model(self, solution: Solution, report: Report, **parts: Any) -> Model:
        data = self.data
        support, values = data.to_rows(solution.coefficients, solution.boxes)
        precomputed = isinstance(self.kernel, Precomputed)
        expansion = Expansion(
            kernel=self.kernel,
            support=support,
            vectors=np.empty((0, 0)) if precomputed else _data.take_rows(data.X, support),
            n_support=np.bincount(data.row_codes[support], minlength=len(data.class_factors)),
            dual_coef=values,
        )
        coef, intercept = None, solution.intercepts
        if self._origin is not None and not solution.on_own_rows:
            coef = expansion.linear_coef(self._origin)
            intercept = intercept - coef @ self._origin
        elif self._origin is not None or (
            isinstance(self.kernel, Linear) and expansion.collapses_well()
        ):
            coef = expansion.linear_coef()
        return Model(
            task=self._task,
            classes=data.classes,
            n_features=self.kernel._width(data.X),
            feature_names=data.feature_names,
            expansion=expansion,
            coef=coef,
            intercept=intercept,
            report=report,
            **parts,
        )
