"""Solving a scheme's functions one by one, for the engines that do not leave that to the core."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from .._base._types import Floats, Integers
from .solution import Coefficients, Reports, Solution
from .training_set import TrainingSet

# The best logit of a class without weight is minus infinity. This one gives probability 0 too.
CERTAIN_LOGIT = 1000.0


@dataclass(frozen=True)
class Subproblem:
    """The training of one function, on the members of some classes."""

    function: int
    classes: Integers  # rising
    slots: Integers  # by class, like the next two
    signs: Floats
    ranges: list[tuple[int, int]]  # of members

    def by_member(self, by_class: np.ndarray) -> np.ndarray:
        return np.repeat(by_class, [end - begin for begin, end in self.ranges])

    def places(self) -> tuple[Integers, Integers]:
        """Where its coefficients lie in a table [slot, member]."""
        members = np.concatenate([np.arange(*bounds) for bounds in self.ranges])
        return self.by_member(self.slots), members


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One function, by w or by a coefficient for each member of its subproblem."""

    intercept: float
    report: Reports = field(default_factory=Reports.one)
    coef: Floats | None = None
    dual_coef: Floats | None = None
    kernel_sums: Floats | None = None
    computed: int = 0
    reused: int = 0


def subproblems_of(data: TrainingSet) -> list[Subproblem]:
    signs, starts = data.scheme.signs, data.class_starts.tolist()
    return [
        Subproblem(
            function,
            classes,
            slots,
            signs[slots, classes],
            [(starts[code], starts[code + 1]) for code in classes],
        )
        for function, (classes, slots) in enumerate(data.scheme.classes_by_function())
    ]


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
    scheme, present = data.scheme, data.class_totals() > 0
    intercepts, wanted = np.zeros(scheme.functions), []
    for problem in subproblems_of(data):
        sides = np.unique(problem.signs[present[problem.classes]])
        if certain is None or data.classes is None or len(sides) == 2:
            wanted.append(problem)
        else:
            intercepts[problem.function] = certain * sides.sum()

    coef = np.zeros((scheme.functions, data.X.shape[1])) if in_w else None
    values = np.zeros((scheme.slots, 0 if in_w else len(data)))
    sums = np.zeros_like(values) if keep_kernel_sums else None
    reports, computed, reused = [Reports.one()] * scheme.functions, 0, 0
    for problem, outcome in zip(wanted, solve(wanted) if wanted else (), strict=True):
        intercepts[problem.function], reports[problem.function] = outcome.intercept, outcome.report
        computed, reused = computed + outcome.computed, reused + outcome.reused
        if coef is not None:
            coef[problem.function] = outcome.coef
            continue
        places = problem.places()
        values[places] = outcome.dual_coef
        if sums is not None:
            sums[places] = outcome.kernel_sums
    return Solution(
        coefficients=Coefficients.of_table(values, sums),
        coef=coef,
        intercepts=intercepts,
        boxes=np.full(scheme.functions, box),
        reports=Reports.joined(reports),
        computed=computed,
        reused=reused,
    )
