"""The steps of a compression: choose vectors, move them, and fit their coefficients."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..._base import _data
from ..._base._types import Floats, Integers
from ..._base._workers import Workers, working
from ..._spec.schemes import Scheme
from ...kernels._external import Precomputed
from ..expansion import Expansion
from .coefficients import Goal, greedy_choice, in_slots, regressions, solve
from .moving import moved
from .rows import is_table

_MOST_VALUES = 2**25  # of the kernel, held at once
_FEWEST_ROWS_PER_VECTOR = 4  # even so
_ROWS_TO_MOVE_ON, _ROWS_PER_VECTOR = 12_000, 20
_CANDIDATES_PER_VECTOR, _MOST_CANDIDATES = 2, 4000
_CHOICE_SHARE = 0.1  # of the effort


def _effort(values: int, scheme: Scheme) -> float:
    """Roughly in nanoseconds: a few times what a fit with so many kernel values takes.

    Small fits take longer for each value, and so do those of many functions.
    """
    effort = min(10 * values, 8e8 + 4 * values) * min(scheme.functions, 3)
    return float(np.clip(effort, 3e8, 1e11))


def _subset(expansion: Expansion, chosen: Integers) -> Expansion:
    """Without coefficients."""
    vectors = expansion.vectors
    if not isinstance(expansion.kernel, Precomputed):
        vectors = _data.take_rows(vectors, chosen)
    return Expansion(
        kernel=expansion.kernel,
        support=expansion.support[chosen],
        vectors=vectors,
        n_support=np.bincount(expansion.codes[chosen], minlength=len(expansion.n_support)),
        dual_coef=np.empty((0, len(chosen))),
    )


def _kernel_values(expansion: Expansion, X: Any, threads: int) -> Floats:
    """[vector, row]"""
    if isinstance(expansion.kernel, Precomputed):
        return np.asarray(_data.dense(X[:, expansion.support]).T, np.float64)
    return expansion.kernel._program().gram(X, expansion.vectors, threads).T


def _quotas(sizes: Integers, count: int) -> Integers:
    """Shares of the count in proportion to the sizes. As far as it goes, each has at least one."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
    first = np.lexsort((-sizes[owners], ranks / sizes[owners]))[:count]
    return np.bincount(owners[first], minlength=len(sizes))


def _choose(
    expansion: Expansion,
    scheme: Scheme,
    count: int,
    sample: tuple[Any, Goal],
    effort: float,
    workers: Workers,
) -> Integers:
    """Greedily, among candidates drawn by the size of their coefficients.

    Where pairs of classes vote, a vector serves only its own class, so each class chooses its own.
    """
    X, goal = sample
    sizes = expansion.n_support if scheme.votes else expansion.n_support.sum(keepdims=True)
    weights, random = goal.importance(scheme), np.random.default_rng(0)
    turns = random.exponential(size=sizes.sum()) / (np.abs(expansion.dual_coef).sum(0) + 1e-300)
    affordable = int(math.sqrt(effort / (0.015 * len(weights) * len(sizes))))
    chosen = []
    for code, (end, quota) in enumerate(zip(np.cumsum(sizes), _quotas(sizes, count), strict=True)):
        own = np.arange(end - sizes[code], end)
        most = min(max(affordable, _CANDIDATES_PER_VECTOR * quota), _MOST_CANDIDATES)
        pool = np.sort(own[np.argsort(turns[own])[: max(most, quota)]])
        if 0 < quota < len(pool):
            K = _kernel_values(_subset(expansion, pool), X, workers.threads)
            K -= K.mean(axis=1, keepdims=True)
            K = (K / (np.abs(K).max() or 1)).astype(np.float32)
            targets = goal.values.T[scheme.function_in_slot[:, code]]
            pool = pool[greedy_choice(K, weights / weights.sum(), targets, quota, workers.map)]
        chosen.append(pool[:quota])
    return np.concatenate(chosen)


def reduce_expansion(
    expansion: Expansion,
    scheme: Scheme,
    count: int,
    X: Any,
    goal: Goal,
    *,
    trained_on: int,  # rows
    threads: int,
) -> tuple[Expansion, Floats]:
    """An expansion of `count` vectors and its intercepts, fitted to the goal on checked rows."""
    effort = _effort(trained_on * len(expansion.support), scheme)
    most_rows = max(_MOST_VALUES // count, _FEWEST_ROWS_PER_VECTOR * count)

    def sample(size: int) -> tuple[Any, Goal]:
        rows, part = goal.sample(min(size, most_rows), scheme)
        return _data.take_rows(X, rows), part

    with working(threads, math.inf) as workers:
        each = workers.map
        few = sample(max(_ROWS_TO_MOVE_ON // 3, _FEWEST_ROWS_PER_VECTOR * 2 * count))
        chosen = _choose(expansion, scheme, count, few, _CHOICE_SHARE * effort, workers)
        small = _subset(expansion, chosen)
        starts, vectors = small.class_starts, small.vectors
        if is_table(vectors) and is_table(X) and vectors.shape[0]:
            rows, part = sample(max(_ROWS_TO_MOVE_ON, _ROWS_PER_VECTOR * count))
            problems = regressions(part, scheme, starts)
            stored = expansion.vectors.size
            vectors = moved(
                small.kernel, vectors, rows, problems, each, effort=effort, stored=stored
            )
            small = dataclasses.replace(small, vectors=vectors)
        rows, part = sample(most_rows)
        solved = solve(
            _kernel_values(small, rows, threads), regressions(part, scheme, starts), each
        )
    table = in_slots(solved, scheme, starts) * goal.units[scheme.function_in_slot[:, small.codes]]
    return dataclasses.replace(small, dual_coef=table), solved.intercepts * goal.units
