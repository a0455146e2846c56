"""What a fit says of itself."""

from dataclasses import dataclass, field
from enum import IntEnum


class Status(IntEnum):
    """As Status in src/cpp/base/monitor.hpp. Of several problems, the greatest is reported."""

    OPTIMAL = 0
    MAX_ITER = 1
    MAX_TIME = 2
    STOPPED = 3
    WORK_LIMIT = 4
    ROUNDING = 5
    NO_MARGIN = 6


STATUSES = tuple(status.name.lower() for status in Status)
IMPORTED = "imported"
CELLS_CONVERGED = "cells_converged"
COMPRESSED = "compressed"


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a fit ended. With many functions, gaps are the worst of all and the rest are sums.

    Attributes
    ----------
    status : str
        "optimal", or why the fit stopped short: "max_iter", "max_time", "stopped" (by the
        callback), "work_limit" (the built-in limit on steps), "rounding" (errors as large as
        `tol`) or "no_margin" (a hard or nu margin vanishes). A model that was read from
        LIBSVM's format is "imported", and its gap and objectives are NaN. A model with cells is
        never "optimal". It is "cells_converged" if every cell met `tol`, and otherwise says why one
        did not. Its gap is the worst of all cells, and the rest are sums. What `Model.compress`
        returns is "compressed": it is no optimum, so its gap and objectives are NaN.
    gap : float
        What `tol` bounds. For the kernel machines it is the violation of the optimality conditions
        by the worst pair of rows; the other tasks have a relative gap.
    tol : float
        The gap that was asked for.
    dual_objective : float
        The dual objective, minimised as in LIBSVM, and so usually negative. For nu-SVC it is that
        of the C-SVC with the same solution. After a float32 fit it is good to about five digits.
    primal_objective : float
        The primal objective.
    duality_gap : float
        The sum of the two objectives. The true optimum lies no further than this below
        `primal_objective`.
    iterations : int
        Steps of the solver.
    iterations_by_problem : tuple of int
        Those of each problem, such as each pair of classes or each output.
    kernel_values : int
        Kernel values computed.
    cache_hit_rate : float
        The share of kernel values that came from the cache. It is 0 where recomputing is faster.
    precision : str
        "float32" or "float64": what the kernel was computed in at the end.
    method : str or None
        How the solver got at the kernel, which it chooses from a sample of the values and their
        costs. It is "streamed" if it computed each value when it needed it, "cached" if it kept
        rows, "matrix" if it computed all values first, "class_blocks" if many small classes shared
        blocks, "nearby" if it skipped pairs that are far apart, and "interpolated" if it also
        summed whole boxes at once. It is "linear" if it kept w, and needed no kernel values. None
        where there was no such choice.
    seconds : float
        The time that the fit took.
    rows : int or None
        The training rows that the model rests on: all that have weight, unless a limit ended a
        large fit and left the model of a sample. Its gap on all rows is then not known, and is
        given as inf, and the objectives are NaN. None if the model's file does not say.
    gap_by_output : tuple of float
        With several labels, targets or quantiles, the gap of each. Otherwise it is empty.
    held_out_error : float or None
        After `Model.compress`: the root mean square difference from the original's decision
        values, on rows that took no part in the compression.
    held_out_agreement : float or None
        After `Model.compress`, except in regression: the share of the original's labels on those
        rows that stay the same.
    """

    status: str
    gap: float
    tol: float
    dual_objective: float
    primal_objective: float
    duality_gap: float
    iterations: int
    iterations_by_problem: tuple[int, ...] = field(repr=False)
    kernel_values: int
    cache_hit_rate: float
    precision: str
    seconds: float
    rows: int | None = None
    method: str | None = None
    gap_by_output: tuple[float, ...] = field(default=(), repr=False)
    held_out_error: float | None = None
    held_out_agreement: float | None = None

    @property
    def converged(self) -> bool:
        """Whether the fit met `tol`: the status is "optimal" or "cells_converged"."""
        return self.status in ("optimal", CELLS_CONVERGED)
