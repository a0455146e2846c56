"""What an engine starts from, and what it finds."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._base._report import STATUSES, Report, Status
from .._base._types import Booleans, Floats, Integers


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


@dataclass(frozen=True, kw_only=True)
class Reports:
    """What each subproblem says of itself. See Report in src/cpp/base/monitor.hpp."""

    status: Integers
    float64: Booleans
    gap: Floats
    dual_objective: Floats
    duality_gap: Floats
    iterations: Integers
    rounds: Integers

    @classmethod
    def one(
        cls,
        status: Status = Status.OPTIMAL,
        *,
        gap: float = 0.0,
        dual_objective: float = 0.0,
        duality_gap: float = 0.0,
        iterations: int = 0,
    ) -> Self:
        """By default, the report of a subproblem that needs no solving."""
        return cls(
            status=np.array([status]),
            float64=np.ones(1, bool),
            gap=np.array([gap]),
            dual_objective=np.array([dual_objective]),
            duality_gap=np.array([duality_gap]),
            iterations=np.array([iterations]),
            rounds=np.zeros(1, np.int64),
        )

    @classmethod
    def out_of_time(cls) -> Self:
        """The report of a subproblem whose starting point there was no time to look at."""
        return cls.one(Status.MAX_TIME, gap=math.inf, dual_objective=math.nan, duality_gap=math.nan)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = vars(parts[0])
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in names})

    def __getitem__(self, chosen: slice | Integers) -> Self:
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})

    def has(self, status: Status) -> bool:
        return bool((self.status == status).any())

    @property
    def converged(self) -> bool:
        return not self.status.any()


@dataclass(frozen=True, kw_only=True)
class Solution(Start):
    """The next solve can start from it."""

    boxes: Floats  # by function: a member of weight w has |coefficient| <= box · w
    reports: Reports
    computed: int = 0  # kernel values
    reused: int = 0
    serial_seconds: float = 0.0  # the time that more threads could not have shared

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
        reports = self.reports
        dual, duality_gap = float(reports.dual_objective.sum()), float(reports.duality_gap.sum())
        return Report(
            status=STATUSES[reports.status.max()],
            gap=float(reports.gap.max()),
            tol=tol,
            dual_objective=dual,
            primal_objective=duality_gap - dual,
            duality_gap=duality_gap,
            iterations=int(reports.iterations.sum()),
            iterations_by_problem=tuple(reports.iterations.tolist()),
            kernel_values=self.computed,
            cache_hit_rate=self.reused / max(self.computed + self.reused, 1),
            precision="float64" if reports.float64.all() else "float32",
            seconds=seconds,
        )
