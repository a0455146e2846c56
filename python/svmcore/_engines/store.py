"""Where the SMO solver finds the kernel's rows: in this process, on a GPU or on a cluster."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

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
    """The dual programmes of a scheme's functions, on a store's members. The core reads it."""

    options: Options
    scheme: Scheme
    # Both are by member, or [slot, member] if each function has its own.
    targets: Floats  # read only for the scheme's parts without a sign
    weights: Floats
    quantiles: tuple[float, ...] = ()  # by function, for the pinball loss
    start: Coefficients | None = None
    keep_kernel_sums: bool = False
    functions: tuple[int, ...] = ()  # if any, only these are solved, and the others keep zeros


def solution_of(
    found: _core.DualSolution, computed: int, reused: int, method: str | None = None
) -> Solution:
    return Solution(
        coefficients=Coefficients(found.support, found.values, found.kernel_sums),
        intercepts=found.intercepts,
        boxes=found.boxes,
        reports=Reports.of_core(found.reports),
        computed=computed,
        reused=reused,
        method=method,
    )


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
        before = self.core.work()
        found = self.core.solve(request, observer, threads)
        computed, reused = self.core.work()
        return solution_of(found, computed - before[0], reused - before[1], self.core.method())


class OutOfTimeError(Exception):
    """The fit's time ran out while its store was being made."""


class Place(ABC):
    """Where a fit keeps its rows."""

    training_set: type[TrainingSet] = TrainingSet
    takes_samples = True  # whether a store for a few rows is quickly made, and goes with its engine

    @abstractmethod
    def store(
        self, program: Program, X: Any, data: TrainingSet, options: Options, threads: int
    ) -> Store:
        """A store on the rows `data.rows` of X, which is `data.X`, perhaps about another origin."""

    def fits_abreast(self, functions: int) -> int:  # noqa: ARG002
        """How many fits with so many functions should run at once, however few the threads."""
        return 1

    def shared_by(self, fits: int) -> Self:  # noqa: ARG002
        """The place for one of so many fits that run at once."""
        return self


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
