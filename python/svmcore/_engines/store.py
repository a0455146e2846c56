"""Where the SMO solver finds the kernel's rows: in this process, on a GPU or on a cluster."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from .. import _core
from .._base import _resources
from .._base._progress import Observer
from .._base._types import Floats, Integers
from .._spec.options import Options
from .._spec.schemes import Scheme
from ..kernels._program import Program
from .solution import Coefficients, Reports, Solution
from .training_set import TrainingSet


@dataclass(frozen=True, kw_only=True)
class DualRequest:
    """The dual programmes of a scheme's functions, on a store's members."""

    options: Options
    scheme: Scheme
    targets: Floats  # by member, like the weights; a task with classes takes the scheme's signs
    weights: Floats
    start: Coefficients | None = None
    keep_kernel_sums: bool = False
    functions: tuple[int, ...] = ()  # if any, only these are solved, and the others keep zeros

    def arguments(self) -> tuple[object, Floats, Floats, object, bool]:
        options = self.options
        settings = SimpleNamespace(**vars(options) | {"task": options.task.name})
        settings.squared_loss, settings.pairs = options.squared_loss, self.functions
        return settings, self.targets, self.weights, self.start, self.keep_kernel_sums


def solution_of(found: dict[str, Any]) -> Solution:
    coefficients = Coefficients(*(found.pop(key) for key in ("support", "values", "kernel_sums")))
    return Solution(coefficients=coefficients, reports=Reports(**found.pop("reports")), **found)


class Store(ABC):
    """One kernel on the members of one training set, with whatever it has cached."""

    @abstractmethod
    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution: ...


class LocalStore(Store):
    def __init__(
        self,
        program: Program,
        tables: tuple[Any, ...],
        rows: Integers,
        class_starts: Integers,
        *,
        copies: Integers,
        cache_bytes: int,
        threads: int,
        strategy: str = "auto",
    ) -> None:
        self.core = _core.KernelStore(
            tables, program.code, rows, class_starts, cache_bytes, strategy, threads, copies
        )

    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution:
        return solution_of(self.core.solve(*request.arguments(), observer, threads))


class OutOfTimeError(Exception):
    """The fit's time ran out while its store was being made."""


class Place(ABC):
    """Where a fit keeps its rows."""

    training_set: type[TrainingSet] = TrainingSet

    @abstractmethod
    def store(
        self, program: Program, X: Any, data: TrainingSet, options: Options, threads: int
    ) -> Store:
        """A store on the rows `data.rows` of X, which is `data.X`, perhaps about another origin."""


@dataclass(frozen=True)
class Host(Place):
    """This process's memory."""

    strategy: str = "auto"  # see Strategy in src/cpp/product/kernel_store.hpp

    def store(
        self, program: Program, X: Any, data: TrainingSet, options: Options, threads: int
    ) -> Store:
        return LocalStore(
            program,
            program.tables(X, X),
            data.rows,
            data.class_starts,
            copies=data.copies,
            cache_bytes=_resources.cache_bytes(options.cache_size, len(data)),
            threads=threads,
            strategy=self.strategy,
        )


HOST = Host()
