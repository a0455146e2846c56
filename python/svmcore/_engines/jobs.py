"""The call into the core's linear solvers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._spec.loss_options import LossSettings
from .training_set import TrainingSet

Observer = Callable[..., object] | None
Reports = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    """One problem. See `Job` in src/cpp/linear/fit.hpp."""

    members: list[tuple[int, int]]
    positive_class: int = 0
    coef: np.ndarray | None = None
    intercepts: np.ndarray | None = None
    beta: np.ndarray | None = None


def class_range(data: TrainingSet, code: int) -> tuple[int, int]:
    return int(data.class_starts[code]), int(data.class_starts[code + 1])


def members_in(ranges: list[tuple[int, int]]) -> np.ndarray:
    return np.concatenate([np.arange(*bounds) for bounds in ranges])


def report_table(problems: int) -> Reports:
    """Reports of problems that need no solving, in the form that `summarise` reads."""
    return {
        **{name: np.zeros(problems) for name in ("gap", "dual_objective", "duality_gap")},
        **{name: np.zeros(problems, np.int64) for name in ("status", "iterations", "rounds")},
        "float64": np.ones(problems, np.int64),
    }


def solve_jobs(
    data: TrainingSet,
    X: Any,
    settings: LossSettings,
    jobs: list[Job | None],
    *,
    weights: np.ndarray,
    observer: Observer,
    threads: int,
    softmax: tuple[np.ndarray, int] | None = None,
) -> tuple[dict[int, dict[str, np.ndarray]], Reports]:
    """The outcomes by position in `jobs`, and a report for each position.

    A job of None needs no solving. `softmax` gives the members' labels and the number of classes.
    """
    reports = report_table(len(jobs))
    wanted = [k for k, job in enumerate(jobs) if job is not None]
    if not wanted:
        return {}, reports
    targets, functions = softmax or (data.targets, 1)
    with np.errstate(over="ignore"):  # the core refuses an infinite cost by name
        costs = settings.C * weights
    outcomes, solved = _core.fit_linear(
        _data.table(X),
        data.rows,
        targets,
        costs,
        functions,
        [jobs[k] for k in wanted],
        settings,
        observer,
        threads,
    )
    for name, column in solved.items():
        reports.setdefault(name, np.zeros(len(jobs), column.dtype))[wanted] = column
    return dict(zip(wanted, outcomes, strict=True)), reports
