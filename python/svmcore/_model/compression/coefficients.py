"""For given vectors, the coefficients that come closest to the original's decision values.

With K the kernel between the vectors and the rows, each function minimises

    Σ weight · (Kᵀβ + b − f)² + λ‖β‖².

Where only labels matter, a row weighs the less the further it lies from the boundary.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._base._types import Floats, Integers
from ..._spec.schemes import Scheme
from ..._spec.tasks import Task

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # perhaps on several threads

# λ over the norm of KKᵀ. It lies above float32's errors there. The choice of vectors has a larger
# one, since two that are of use only by their difference are hard to move.
_RIDGE, _RIDGE_TO_CHOOSE = 1e-6, 1e-3
_ROWS_AT_ONCE = 2048
# A pair of classes is also held to the original on a few rows where neither wins, at this weight.
_BYSTANDERS = 0.08


def _closeness(from_boundary: Floats) -> Floats:
    return 1 / (1 + from_boundary**2)


@dataclass(frozen=True)
class Goal:
    """What the original says of some rows."""

    values: Floats  # [row, function], like the boundary in the function's unit
    weights: Floats  # by row
    boundary: Floats | None  # by function: where its label changes; None in regression
    units: Floats  # by function; they make the errors comparable

    @classmethod
    def of(cls, values: Floats, weights: Floats, task: Task, boundary: Floats) -> "Goal":
        units = np.ones(values.shape[1])  # a classifier's margin
        if task.is_regression:
            units = values.std(axis=0)
        elif task.detects_outliers:
            units = np.median(np.abs(values - boundary), axis=0)
        units[units == 0] = 1
        return cls(values / units, weights, None if task.is_regression else boundary / units, units)

    def importance(self, scheme: Scheme) -> Floats:
        """By row, for all functions together."""
        if scheme.votes or self.boundary is None:
            return self.weights
        return np.asarray(self.weights * _closeness(self.values - self.boundary).mean(axis=1))

    def sample(self, size: int, scheme: Scheme) -> tuple[Integers, "Goal"]:
        """About so many rows, drawn by their importance and weighted to stand for all."""
        importance = self.importance(scheme)
        chances = np.ones(len(importance))
        if size < len(importance):
            chances = importance / importance.sum()
            for _ in range(20):
                chances = np.minimum(chances * (size / chances.sum()), 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        return rows, replace(
            self, values=self.values[rows], weights=self.weights[rows] / chances[rows]
        )


class Regression(NamedTuple):
    """Functions that are fitted together, on the same vectors and the same weighted rows."""

    functions: Integers
    vectors: list[slice]
    rows: Integers | None  # None for all
    weights: Floats  # all regressions' add up to 1
    targets: Floats  # [function, row]


def regressions(goal: Goal, scheme: Scheme, class_starts: Integers) -> list[Regression]:
    if not scheme.votes:
        weights, whole = goal.importance(scheme), [slice(0, class_starts[-1])]
        functions = np.arange(scheme.functions)
        return [Regression(functions, whole, None, weights / weights.sum(), goal.values.T)]
    winners, found = scheme.winners(goal.values), []
    for function, parts in enumerate(scheme.parts_by_function()):
        classes = [part.first_class for part in parts]
        own = (winners == classes[0]) | (winners == classes[1])
        step = 2 * scheme.classes
        rows = np.union1d(np.flatnonzero(own), np.arange(function % step, len(own), step))
        rows = rows if len(rows) else np.arange(len(own))
        values = goal.values[rows, function]
        weights = goal.weights[rows] * np.where(own[rows], 1, _BYSTANDERS) * _closeness(values)
        vectors = [slice(class_starts[code], class_starts[code + 1]) for code in classes]
        found.append(Regression(np.array([function]), vectors, rows, weights, values[None]))
    total = sum(each.weights.sum() for each in found)
    return [each._replace(weights=each.weights / total) for each in found]


def moments(K: np.ndarray, weights: Floats, targets: Floats, each: Map) -> tuple[Floats, ...]:
    """The weighted means of K and of the targets; and about those, KKᵀ and K times the targets."""
    shares = weights / weights.sum()
    centre, levels = K @ shares.astype(K.dtype), targets @ shares
    roots = np.sqrt(weights).astype(K.dtype)
    centred = ((targets - levels[:, None]) * roots).astype(K.dtype)

    def products(first: int) -> tuple[np.ndarray, np.ndarray]:
        part = slice(first, first + _ROWS_AT_ONCE)
        block = K[:, part] - centre[:, None]
        block *= roots[part]
        return block @ block.T, block @ centred[:, part].T

    square, mixed = np.zeros((len(K), len(K))), np.zeros((len(K), len(targets)))
    for own_square, own_mixed in each(products, range(0, len(weights), _ROWS_AT_ONCE)):
        square += own_square
        mixed += own_mixed
    return centre, levels, square, mixed


class Solved(NamedTuple):
    coefficients: list[Floats]  # by regression: [its vector, its function]
    intercepts: Floats
    loss: float


def solve(
    K: np.ndarray, problems: list[Regression], each: Map, gradient: np.ndarray | None = None
) -> Solved:
    """If `gradient` is given, it receives that of the loss by K."""
    coefficients, loss = list[np.ndarray](), 0.0
    intercepts = np.zeros(sum(len(problem.functions) for problem in problems))
    if gradient is not None and problems[0].rows is not None:
        gradient[:] = 0
    for functions, vectors, rows, weights, targets in problems:
        own = K if rows is None else np.concatenate([K[part].take(rows, 1) for part in vectors])
        centre, levels, square, mixed = moments(
            own, weights, targets, each if rows is None else map
        )
        square.flat[:: len(own) + 1] += (ridge := _RIDGE * np.linalg.norm(square) or 1.0)
        beta = np.linalg.solve(square, mixed)
        coefficients.append(beta)
        intercepts[functions] = levels - centre @ beta
        if gradient is None:
            continue
        narrow = beta.astype(K.dtype)
        errors = narrow.T @ own + intercepts[functions, None] - targets
        loss += float((errors * errors).sum(axis=0) @ weights + ridge * (beta * beta).sum())
        pulls = (2 * errors * weights).astype(K.dtype)
        if rows is None:
            (np.multiply if len(functions) == 1 else np.matmul)(narrow, pulls, out=gradient)
            continue
        first, second = vectors
        gradient[first, rows] += narrow[: first.stop - first.start] * pulls
        gradient[second, rows] += narrow[first.stop - first.start :] * pulls
    return Solved(coefficients, intercepts, loss)


def in_slots(solved: Solved, scheme: Scheme, class_starts: Integers) -> Floats:
    """[slot, vector], as a model stores them."""
    if not scheme.votes:
        return np.ascontiguousarray(solved.coefficients[0].T)
    table = np.zeros((scheme.slots, class_starts[-1]))
    for parts, beta in zip(scheme.parts_by_function(), solved.coefficients, strict=True):
        places = [np.arange(*class_starts[[part.first_class, part.end_class]]) for part in parts]
        slots = np.repeat([part.slot for part in parts], [len(own) for own in places])
        table[slots, np.concatenate(places)] = beta[:, 0]
    return table


def greedy_choice(
    K: np.ndarray, weights: Floats, targets: Floats, count: int, each: Map
) -> Integers:
    """Take one vector after another: that which, with all coefficients refitted, helps most."""
    _, _, square, mixed = moments(K, weights, targets, each)
    left, ridge = square.diagonal().copy(), _RIDGE_TO_CHOOSE * np.linalg.norm(square) or 1.0
    factor, chosen = np.zeros((count, len(K))), np.zeros(count, np.int64)
    for step in range(count):
        gains = np.einsum("vf,vf->v", mixed, mixed) / (left + ridge)
        gains[chosen[:step]] = -1
        chosen[step] = best = gains.argmax()
        pivot = np.sqrt(left[best] + ridge)
        column, most = square[best] - factor[:step, best] @ factor[:step], np.sqrt(left)
        factor[step] = column = np.clip(column / pivot, -most, most)  # or rounding would grow
        mixed -= np.outer(column, mixed[best] / pivot)
        left = np.maximum(left - column**2, 0)
    return np.sort(chosen)
