"""Class pairs spread over a cluster, for data that fits in each worker's memory.

A worker gets one run of consecutive pairs and solves it over one kernel store. Such pairs have
their first class in common, and so much of their cached rows.
"""

import dataclasses
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._spec.options import Settings
from ..kernels._program import Program
from ._cluster import worker_resources
from ._tasks import Shared, cancellation, run_jobs


@dataclass(frozen=True)
class StoreRecipe:
    program: Program
    X: Any
    rows: np.ndarray
    class_starts: np.ndarray
    n_jobs: int | None
    cache_size: float | None


def runs_of_pairs(class_sizes: np.ndarray, count: int) -> list[range]:
    """At most `count` runs of about equal work, which grows with the square of a pair's rows."""
    first, second = np.triu_indices(len(class_sizes), 1)
    if len(first) <= 1:
        return [range(1)]
    work = (class_sizes[first] + class_sizes[second] + 1.0) ** 2
    middles = (np.cumsum(work) - work / 2) / work.sum()
    edges = np.unique(np.searchsorted(middles, np.linspace(0, 1, count + 1)))
    return [range(a, b) for a, b in itertools.pairwise(edges.tolist())]


def _solve_run(recipe: StoreRecipe, job: tuple[Any, ...]) -> dict[str, Any]:
    threads, cache = worker_resources(recipe.n_jobs, recipe.cache_size, len(recipe.rows))
    program = recipe.program
    threads = program.limit_threads(threads)
    store = _core.KernelStore(
        program.tables(recipe.X, recipe.X),
        program.code,
        recipe.rows,
        recipe.class_starts,
        cache,
        "auto",
        threads,
    )
    settings, targets, weights, start, keep_kernel_sums = job
    return store.solve(settings, targets, weights, start, keep_kernel_sums, cancellation(), threads)


def _merged(runs: list[range], parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Each run leaves zeros in the slots of the others' pairs."""

    def by_pair(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [a[run.start : run.stop] for a, run in zip(arrays, runs, strict=True)]
        )

    support = np.unique(np.concatenate([part["support"] for part in parts]))
    values = np.zeros((len(parts[0]["values"]), len(support)))
    for part in parts:
        values[:, np.searchsorted(support, part["support"])] += part["values"]
    merged: dict[str, Any] = {"support": support, "values": values}
    for name in ("kernel_sums", "computed", "reused", "serial_seconds"):
        merged[name] = None if parts[0][name] is None else sum(part[name] for part in parts)
    for name in ("intercepts", "boxes"):
        merged[name] = by_pair([part[name] for part in parts])
    merged["reports"] = {
        name: by_pair([part["reports"][name] for part in parts]) for name in parts[0]["reports"]
    }
    return merged


class SpreadPairs:
    """Stands where `_core.KernelStore` does."""

    def __init__(self, client: Any, recipe: Shared, runs: list[range]) -> None:
        self._client = client
        self._recipe = recipe
        self._runs = runs

    def solve(
        self,
        settings: Settings,
        targets: np.ndarray,
        weights: np.ndarray,
        start: object | None,
        keep_kernel_sums: bool,
        callback: Callable[..., object] | None,
        threads: int,  # noqa: ARG002
        /,
    ) -> dict[str, Any]:
        began = time.perf_counter()
        jobs = [
            (
                dataclasses.replace(settings, pairs=tuple(run)),
                targets,
                weights,
                start,
                keep_kernel_sums,
            )
            for run in self._runs
        ]
        parts: dict[int, dict[str, Any]] = {}
        for number, part in run_jobs(self._client, _solve_run, [self._recipe], jobs):
            parts[number] = part
            if callback is not None:
                gap, steps = part["reports"]["gap"].max(), part["reports"]["iterations"].sum()
                seconds = time.perf_counter() - began
                callback(len(jobs), len(parts), 0.0, gap, len(part["support"]), steps, seconds)
        return _merged(self._runs, [parts[number] for number in range(len(jobs))])
