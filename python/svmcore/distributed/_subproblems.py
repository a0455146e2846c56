"""A scheme's subproblems spread over a cluster, for data that fits in each worker's memory.

A worker gets one run of consecutive functions and solves it over one kernel store. Consecutive
class pairs have a class in common, and so much of their cached rows.
"""

import dataclasses
import itertools
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client

from .._base._progress import Observer
from .._base._types import Floats, Integers
from .._core import SolverProgress
from .._engines.solution import Coefficients, Reports, Solution
from .._engines.store import DualRequest, LocalStore, Store
from ..kernels._program import Program
from ._cluster import cancellation, worker_resources
from ._tasks import Shared, run_jobs


@dataclass(frozen=True)
class StoreRecipe:
    program: Program
    X: Any
    rows: Integers
    class_starts: Integers
    copies: Integers
    n_jobs: int | None
    cache_size: float | None


@dataclass(frozen=True)
class _Job:
    request: DualRequest
    deadline: float  # by the clock on the wall, since a job may wait for a worker, or be repeated


def runs_of_functions(sizes: Floats, count: int) -> list[range]:
    """At most `count` runs of about equal work, which is the square of a function's rows."""
    work = (sizes + 1.0) ** 2
    middles = (np.cumsum(work) - work / 2) / work.sum()
    edges = np.unique(np.searchsorted(middles, np.linspace(0, 1, count + 1)))
    return [range(a, b) for a, b in itertools.pairwise(edges.tolist())]


def _solve_run(recipe: StoreRecipe, job: _Job) -> Solution:
    threads, cache = worker_resources(recipe.n_jobs, recipe.cache_size, len(recipe.rows))
    program = recipe.program
    threads = program.limit_threads(threads)
    tables = program.tables(recipe.X, recipe.X)
    store = LocalStore(
        program,
        tables,
        recipe.rows,
        recipe.class_starts,
        copies=recipe.copies,
        cache_bytes=cache,
        threads=threads,
    )
    options = job.request.options.replace(max_time=job.deadline - time.time())
    return store.solve(dataclasses.replace(job.request, options=options), cancellation(), threads)


def merged(runs: list[range], parts: list[Solution]) -> Solution:
    """Each run leaves zeros in the places of the others' functions."""
    found = [part.coefficients for part in parts]
    support = np.unique(np.concatenate([each.support for each in found]))
    values = np.zeros((len(found[0].values), len(support)))
    for each in found:
        values[:, np.searchsorted(support, each.support)] += each.values
    sums = [each.kernel_sums for each in found if each.kernel_sums is not None]
    own = [(part, slice(run.start, run.stop)) for part, run in zip(parts, runs, strict=True)]
    return Solution(
        coefficients=Coefficients(support, values, sum(sums[1:], sums[0]) if sums else None),
        intercepts=np.concatenate([part.intercepts[run] for part, run in own]),
        boxes=np.concatenate([part.boxes[run] for part, run in own]),
        reports=Reports.of([row for part, run in own for row in list(part.reports)[run]]),
        computed=sum(part.computed for part in parts),
        reused=sum(part.reused for part in parts),
    )


@dataclass(frozen=True)
class SpreadSubproblems(Store):
    client: Client
    recipe: Shared
    runs: list[range]

    def solve(self, request: DualRequest, observer: Observer | None, threads: int) -> Solution:  # noqa: ARG002
        began, deadline = time.perf_counter(), time.time() + request.options.max_time
        jobs = [
            _Job(dataclasses.replace(request, functions=tuple(run)), deadline) for run in self.runs
        ]
        parts: dict[int, Solution] = {}
        for number, part in run_jobs(self.client, _solve_run, [self.recipe], jobs):
            parts[number] = part
            if observer is not None:
                progress = SolverProgress(
                    problems=len(jobs),
                    problems_done=len(parts),
                    gap=part.reports.gap.max(),
                    support_vectors=len(part.coefficients.support),
                    iterations=part.reports.iterations.sum(),
                    seconds=time.perf_counter() - began,
                )
                observer(progress)
        return merged(self.runs, [parts[number] for number in range(len(jobs))])
