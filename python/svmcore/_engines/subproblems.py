"""Solving a scheme's functions one by one, for the engines that do not leave that to the core."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._base._types import Floats, Integers
from .solution import Coefficients, FunctionReport, Reports, Solution
from .training_set import TrainingSet

# The best logit of a class without weight is minus infinity. This one gives probability 0 too.
CERTAIN_LOGIT = 1000.0


class Subproblem(NamedTuple):
    """The training of one function, on some ranges of members."""

    function: int
    ranges: list[tuple[int, int]]  # rising, and none is empty
    slots: list[int]  # by range, like the next
    signs: list[int]

    def by_member(self, by_range: list[int]) -> Integers:
        return np.repeat(by_range, [end - begin for begin, end in self.ranges])

    def places(self) -> tuple[Integers, Integers]:
        """Where its coefficients lie in a table [slot, member]."""
        members = np.concatenate([np.arange(*bounds) for bounds in self.ranges])
        return self.by_member(self.slots), members

    def own(self, table: Floats) -> Floats:
        """Its numbers by member, from a table that is [slot, member] if each output has its own."""
        return table if table.ndim == 1 else table[self.slots[0]]

    def sides(self, data: TrainingSet) -> Floats:
        """A classifier's targets, for the members that `places` lists."""
        sides = self.own(data.targets) if data.has_labels else self.by_member(self.signs)
        return np.asarray(sides, np.float64)


class Outcome(NamedTuple):
    """One function, by w or by a coefficient for each member of its subproblem, or a constant."""

    intercept: float
    report: FunctionReport
    coef: Floats | None = None
    dual_coef: Floats | None = None
    kernel_sums: Floats | None = None
    computed: int = 0
    reused: int = 0


def solve_subproblems(
    data: TrainingSet,
    solve: Callable[[list[Subproblem]], Iterable[Outcome]],
    *,
    certain: float | None,
    in_w: bool = False,
    box: float = np.inf,
    keep_kernel_sums: bool = False,
) -> Solution:
    """Gather what `solve` finds for the subproblems that it is given, in their order.

    Where only one side has weight, the function is the constant `certain` in its favour, and where
    neither has, 0. If `certain` is None, such subproblems are solved like the rest.
    """
    scheme, starts = data.scheme, data.class_starts.tolist()
    present_before = [0, *np.cumsum(data.class_totals() > 0).tolist()]
    intercepts, wanted = np.zeros(scheme.functions), []
    weights = np.broadcast_to(data.loss_weights(), data.targets.shape)
    for function, parts in enumerate(scheme.parts_by_function()):
        sides = {
            p.sign for p in parts if present_before[p.first_class] < present_before[p.end_class]
        }
        if data.has_labels:
            sides = set(np.unique(data.targets[function][weights[function] > 0]).tolist())
        if certain is not None and len(sides) < 2 and 0 not in sides:
            intercepts[function] = certain * sum(sides)
            continue
        filled = [p for p in parts if starts[p.first_class] < starts[p.end_class]]
        ranges = [(starts[p.first_class], starts[p.end_class]) for p in filled]
        slots, signs = [p.slot for p in filled], [p.sign for p in filled]
        wanted.append(Subproblem(function, ranges, slots, signs))

    coef = np.zeros((scheme.functions, data.X.shape[1])) if in_w else None
    values = np.zeros((scheme.slots, 0 if in_w else len(data)))
    sums = np.zeros_like(values) if keep_kernel_sums else None
    reports, computed, reused = [FunctionReport()] * scheme.functions, 0, 0
    better_coef = {}
    for problem, outcome in zip(wanted, solve(wanted) if wanted else (), strict=True):
        intercepts[problem.function], reports[problem.function] = outcome.intercept, outcome.report
        computed, reused = computed + outcome.computed, reused + outcome.reused
        if coef is not None:
            coef[problem.function] = outcome.coef
        elif outcome.dual_coef is not None:
            if outcome.coef is not None:
                better_coef[problem.function] = outcome.coef
            places = problem.places()
            values[places] = outcome.dual_coef
            if sums is not None:
                sums[places] = outcome.kernel_sums
    return Solution(
        coefficients=Coefficients.none() if in_w else Coefficients.of_table(values, sums),
        coef=coef,
        better_coef=better_coef,
        intercepts=intercepts,
        boxes=np.full(scheme.functions, box),
        reports=Reports.of(reports),
        computed=computed,
        reused=reused,
    )
