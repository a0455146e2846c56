"""What all engines share, and what those share whose models have support vectors."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from .._base import _data
from .._base._copies import replaced
from .._base._progress import Observer
from .._base._report import Report
from .._base._types import Floats
from .._model import Model
from .._model.expansion import Expansion
from .._model.probability import Sigmoids
from .._spec.options import Options
from .._spec.outputs import Quantiles
from ..kernels import Kernel, Linear
from ..kernels._external import Precomputed
from .solution import Coefficients, Solution, Start
from .store import Place
from .training_set import TrainingSet

_LARGE_OFFSET = 100  # times the spread of the features


class Engine(ABC):
    """One kernel on one training set, ready to be solved many times. `choose_engine` makes one.

    This base is for the engines that work in w.
    """

    # Whether it spends its first time on collecting support vectors. Its early iterates then
    # predict badly, and its time outgrows the rows; see _train/growth.py.
    collects_vectors: ClassVar[bool] = False
    # Whether more rows need more steps, so that `max_iter` limits the work as `max_time` does.
    steps_add_up: ClassVar[bool] = False
    solves_abreast = 1  # how many calls of `solve` should run at once, each on a thread of its own

    def __init__(
        self,
        data: TrainingSet,
        kernel: Kernel,
        options: Options,
        threads: int,
        place: Place,
    ) -> None:
        self.data, self.kernel, self.threads = data, kernel, threads
        self.task, self.takes_samples = options.task, place.takes_samples

    @abstractmethod
    def solve(
        self,
        options: Options,
        *,
        start: Start | None = None,
        keep_kernel_sums: bool = False,
        observer: Observer | None = None,
    ) -> Solution:
        """All functions of the scheme. `options.max_time` counts from this call.

        A member of weight zero is held out. Any start leads to the same optimum.
        """

    def on(self, data: TrainingSet) -> Self:
        """This engine for the same members under other weights or targets. They share a cache."""
        return replaced(self, data=data)

    def on_part(self, part: TrainingSet, options: Options) -> Self:  # noqa: ARG002
        """This engine for some of the members. The kernel keeps the defaults of all of them."""
        return replaced(self, data=part)

    def start_from(self, earlier: Model, options: Options) -> Start | None:  # noqa: ARG002
        """From a model of the same task and scheme, whose rows are numbered as the data's are."""
        if earlier._expansion is not None or earlier.n_features != self.data.X.shape[1]:
            return None
        return Start(coef=earlier.coef, intercepts=earlier.intercept)

    def model(self, solution: Solution, report: Report, sigmoids: Sigmoids | None = None) -> Model:
        data, scheme = self.data, self.data.scheme
        if self.task.gives_log_odds and not scheme.is_softmax:
            ones = np.ones(scheme.functions)
            sigmoids = Sigmoids(ones, 0 * ones, data.class_totals() > 0)
        expansion, coef, intercept = self._functions(solution)
        gaps = tuple(solution.reports.gap.tolist()) if scheme.has_outputs else ()
        return Model(
            task=self.task.name,
            scheme=scheme.name,
            quantiles=scheme.levels if isinstance(scheme, Quantiles) else None,
            classes=data.classes,
            n_features=self.kernel._width(data.X),
            feature_names=data.feature_names,
            expansion=expansion,
            coef=coef,
            intercept=intercept,
            report=replaced(report, rows=report.rows or data.rows_in_use, gap_by_output=gaps),
            sigmoids=sigmoids,
        )

    def _functions(self, solution: Solution) -> tuple[Expansion | None, Floats | None, Floats]:
        """The support vectors, w and the intercepts."""
        return None, solution.coef, solution.intercepts


def _large_offset(data: TrainingSet) -> np.ndarray | None:
    """The centre of the dense columns that lie so far from zero that x·z would lose its digits."""
    sample = data.X[data.rows[:: max(1, len(data) // 64)]].astype(np.float64)
    if _data.is_sparse(sample):
        return None
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    spread = np.abs(sample - centre).mean(axis=0)
    far = np.abs(centre) > np.maximum(_LARGE_OFFSET * spread, 10 * spread.max())
    if far.any() and isinstance(
        data.X, np.ndarray
    ):  # only an exact shift leaves the problem as it is
        shifted = (columns := data.X[:, far]) - centre[far]
        far[far] = ((shifted + centre[far] == columns) & (columns - shifted == centre[far])).all(0)
    return np.where(far, centre, 0) if far.any() else None


class DualEngine(Engine):
    """The base of the engines that find dual coefficients."""

    _moves_origin: ClassVar[bool] = True  # False if its solver copes with a large offset itself

    def __init__(
        self, data: TrainingSet, kernel: Kernel, options: Options, threads: int, place: Place
    ) -> None:
        kernel = data.resolve(kernel, threads)
        self._program = kernel._program()
        super().__init__(data, kernel, options, self._program.limit_threads(threads), place)
        # Where the coefficients sum to zero, moving the origin changes only a linear intercept.
        movable = isinstance(kernel, Linear) and not self.task.detects_outliers
        offset = _large_offset(data) if movable else None
        self._is_far = offset is not None
        self._origin = offset if self._moves_origin else None
        self._features = self._moved(data.X)
        self._place = place

    def _moved(self, X: Any) -> Any:
        return X if self._origin is None else X - self._origin

    def on_part(self, part: TrainingSet, options: Options) -> Self:
        return replaced(super().on_part(part, options), _features=self._moved(part.X))

    def start_from(self, earlier: Model, options: Options) -> Start | None:
        if earlier._expansion is None:
            return None
        data, scheme = self.data, self.data.scheme
        start = data.to_members(earlier.support, earlier.dual_coef)
        boxed = self.task.is_kernel_machine and not self.task.takes("nu") and options.box < np.inf
        if boxed and len(start.support):
            # Under a lower C, shrinking a function's coefficients alike keeps their sum at zero.
            owners = scheme.function_in_slot[:, data.codes[start.support]]
            bounds = data.bounds(start, options.box)
            ratios = np.abs(start.values) / np.where(bounds > 0, bounds, np.inf)
            excess = np.ones(scheme.functions)
            np.maximum.at(excess, owners, ratios)
            start = Coefficients(start.support, start.values / excess[owners])
        intercepts, coef, origin = earlier.intercept, earlier._coef, self._origin
        if origin is not None and coef is not None and coef.shape[1] == len(origin):
            intercepts = intercepts + coef @ origin
        return Start(coefficients=start, intercepts=intercepts)

    def _functions(self, solution: Solution) -> tuple[Expansion | None, Floats | None, Floats]:
        data, scheme = self.data, self.data.scheme
        support, values = solution.by_row or data.to_rows(solution.coefficients, solution.boxes)
        precomputed = isinstance(self.kernel, Precomputed)
        expansion = Expansion(
            kernel=self.kernel,
            support=support,
            vectors=np.empty((0, 0)) if precomputed else _data.take_rows(data.X, support),
            n_support=np.bincount(data.row_codes[support], minlength=scheme.classes),
            dual_coef=values,
        )
        coef, intercept = None, solution.intercepts
        if self._origin is not None:
            coef = expansion.linear_coef(scheme, self._origin)
            intercept = intercept - coef @ self._origin
        elif isinstance(self.kernel, Linear) and (
            self._is_far or solution.better_coef or expansion.collapses_well(scheme)
        ):
            coef = expansion.linear_coef(scheme)
            for function, w in solution.better_coef.items():
                coef[function] = w
        return expansion, coef, intercept
