"""What an engine starts from, and what it finds."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from .._base._report import STATUSES, Report, Status
from .._base._types import Booleans, Floats, Integers
from .._core import ReportTable


@dataclass(frozen=True)
class Coefficients:
    """Dual coefficients by member, in the slots of the training set's scheme."""

    support: Integers  # members, rising
    values: Floats  # [slot, position in support]
    # [slot, member]: f less its intercept. It spares a warm start its first pass over the kernel,
    # and gives the members of weight zero their values.
    kernel_sums: Floats | None = None

    @classmethod
    def none(cls, slots: int = 0) -> Self:
        return cls(np.empty(0, np.int64), np.empty((slots, 0)))

    @classmethod
    def of_table(cls, table: Floats, kernel_sums: Floats | None = None) -> Self:
        support = np.flatnonzero(table.any(axis=0))
        return cls(support, table[:, support], kernel_sums)

    def among(self, members: Integers) -> "Coefficients":
        """Those of these rising members, numbered by their position."""
        _, positions, own = np.intersect1d(members, self.support, True, return_indices=True)
        return Coefficients(positions, self.values[:, own])

    def table(self, members: int) -> Floats:
        """As [slot, member]."""
        table = np.zeros((len(self.values), members))
        table[:, self.support] = self.values
        return table


@dataclass(frozen=True, kw_only=True)
class Start:
    """Decision functions, in the forms that are known. An engine reads those that it works in."""

    coefficients: Coefficients = field(default_factory=Coefficients.none)
    coef: Floats | None = None  # w, as [function, feature]
    intercepts: Floats = field(default_factory=lambda: np.empty(0))


class FunctionReport(NamedTuple):
    """See Report in src/cpp/base/monitor.hpp. The defaults are for one that needs no solving."""

    status: int = Status.OPTIMAL
    float64: bool = True
    gap: float = 0.0
    dual_objective: float = 0.0
    duality_gap: float = 0.0
    iterations: int = 0
    rounds: int = 0


# Of a starting point that there was no time to look at.
UNEXAMINED = FunctionReport(Status.MAX_TIME, True, math.inf, math.nan, math.nan)


@dataclass(frozen=True)
class Reports:
    """A column for each field of FunctionReport."""

    status: Integers
    float64: Booleans
    gap: Floats
    dual_objective: Floats
    duality_gap: Floats
    iterations: Integers
    rounds: Integers

    @classmethod
    def of(cls, rows: Sequence[FunctionReport]) -> Self:
        return cls(*map(np.array, zip(*rows, strict=True)))

    @classmethod
    def of_core(cls, table: ReportTable) -> Self:
        return cls(*[getattr(table, name) for name in FunctionReport._fields])

    def __iter__(self) -> Iterator[FunctionReport]:
        return map(FunctionReport, *(column.tolist() for column in vars(self).values()))

    def has(self, status: Status) -> bool:
        return status in self.status.tolist()

    @property
    def limit(self) -> Status | None:
        """The caller's limit that ended the solve, if that is the status to report."""
        status = Status(max(self.status.tolist()))
        return status if status in (Status.MAX_ITER, Status.MAX_TIME, Status.STOPPED) else None

    @property
    def converged(self) -> bool:
        return not self.status.any()


@dataclass(frozen=True, kw_only=True)
class Solution(Start):
    """The next solve can start from it."""

    boxes: Floats  # by function: a member of weight w has |coefficient| <= box · w
    # By function: the w of an unfinished linear one, where it beats the coefficients' sum.
    better_coef: dict[int, Floats] = field(default_factory=dict)
    # The supporting rows and their coefficients, if those were solved for and not shared out.
    by_row: tuple[Integers, Floats] | None = None
    reports: Reports
    computed: int = 0  # kernel values
    reused: int = 0
    method: str | None = None  # see Report

    def after(self, earlier: "Solution") -> Self:
        """This solution, charged with the work for the one that it started from too."""
        iterations = self.reports.iterations + earlier.reports.iterations
        return dataclasses.replace(
            self,
            reports=dataclasses.replace(self.reports, iterations=iterations),
            computed=self.computed + earlier.computed,
            reused=self.reused + earlier.reused,
        )

    def report(self, tol: float, seconds: float = 0.0) -> Report:
        reports, iterations = self.reports, tuple(self.reports.iterations.tolist())
        dual, duality_gap = float(reports.dual_objective.sum()), float(reports.duality_gap.sum())
        return Report(
            status=STATUSES[max(reports.status.tolist())],
            gap=float(reports.gap.max()),
            tol=tol,
            dual_objective=dual,
            primal_objective=duality_gap - dual,
            duality_gap=duality_gap,
            iterations=sum(iterations),
            iterations_by_problem=iterations,
            kernel_values=self.computed,
            cache_hit_rate=self.reused / max(self.computed + self.reused, 1),
            precision="float64" if all(reports.float64.tolist()) else "float32",
            method=self.method,
            seconds=seconds,
        )
