"""Linear ridge regression of many targets, by one Cholesky factorisation.

With A the centred rows times the roots of their weights, t a target likewise and λ = 1 / (2C), the
objective is C·J, where J = ‖A w − t‖² + λ‖w‖². The smaller of two systems is solved:

    tall:  (AᵀA + λ) w = Aᵀt             J − min J = ρᵀ(AᵀA + λ)⁻¹ρ ≤ ‖ρ‖² / λ
    wide:  (AAᵀ + λ) a = t, w = Aᵀa      J − min J ≤ ‖ρ‖² + λ‖w − Aᵀa‖²

Here ρ is the system's residual. A sum of k terms errs by at most k units times their sizes, and
those errors are added to ρ, so the bounds hold in exact arithmetic.
"""

import math
import operator
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._base import _data
from .._base._types import Features, Floats
from .._base._workers import Workers, working
from .._spec.options import Options
from .pacing import Pace
from .training_set import TrainingSet

_UNIT = 2.0**-53
_BLOCK_VALUES, _BLOCK_ROWS = 2**17, (1024, 2048)
_BLOCKS_PER_THREAD = 8  # between two looks at the clock
_NARROW = 512  # up to so many columns, a thread for each block beats BLAS's threads in one
_SPARSE_BLOCK_ROWS = 2**16
_SAMPLE = 65
_DENSE_SHARE = 0.05  # of stored entries, from which a dense product beats a sparse one
# In the time of one step of the factorisation, what an iterative solver spends on a stored entry.
_STEPS_PER_ENTRY = 3000
_SMALL_SYSTEM = 2**24  # entries that are affordable however little data there is


class Factored(NamedTuple):
    """By target."""

    coef: Floats
    intercepts: Floats
    objective: Floats  # J
    least: Floats  # a lower bound on J
    excess: Floats  # an upper bound on J − min J


def is_worth_factoring(data: TrainingSet) -> bool:
    if not _data.is_sparse(data.X):
        return True
    columns, stored = data.X.shape[1], data.X.nnz
    quicker = columns**3 / 3 <= _STEPS_PER_ENTRY * stored * data.scheme.functions
    return bool(quicker and columns**2 <= max(_SMALL_SYSTEM, stored))


def solve_positive(matrix: Floats, right: Floats, *, overwrite: bool = False) -> Floats:
    """Raises LinAlgError if the matrix is not positive definite in float64."""
    from scipy.linalg import cho_factor, cho_solve

    return np.asarray(
        cho_solve(
            cho_factor(matrix.T, lower=True, overwrite_a=overwrite, check_finite=False),
            right,
            check_finite=False,
        )
    )


def _strictly() -> np.errstate:
    return np.errstate(over="raise", invalid="raise", divide="raise")


def _origin(sample: np.ndarray, options: Options) -> Floats:
    """A typical value of each column that lies far from zero, whose squares would cancel."""
    if not options.fit_intercept:
        return np.zeros(sample.shape[1])
    middle = np.sort(sample, axis=0)[len(sample) // 2].astype(float)
    return np.where(np.abs(middle) > np.abs(sample - middle).mean(axis=0), middle, 0)


def _squares(table: Floats) -> Floats:
    return np.asarray(np.einsum("rc,rc->c", table, table))


class _Rows:
    """The members' features and targets, about their origins and times the roots of the weights."""

    def __init__(self, data: TrainingSet, options: Options, workers: Workers | None) -> None:
        X, self._data, self.ridge, self._workers = data.X, data, 0.5 / options.C, workers
        self.stays_sparse = _data.is_sparse(X) and X.nnz < _DENSE_SHARE * math.prod(X.shape)
        self._roots, self._weighted = np.sqrt(data.weights), bool((data.weights != 1).any())
        self.step = max(int(np.clip(_BLOCK_VALUES // X.shape[1], *_BLOCK_ROWS)), 4 * X.shape[1])
        if self.stays_sparse:
            self.step = max(self.step, _SPARSE_BLOCK_ROWS)
        # Dividing by infinity leaves the columns as they are.
        self.total = float(data.weights.sum()) if options.fit_intercept else math.inf
        some = slice(None, None, max(len(data) // _SAMPLE, 1))
        self.levels = _origin(data.targets.T[some], options)
        self.origin = np.zeros(X.shape[1])
        if not self.stays_sparse:
            self.origin = _origin(_data.dense(X[data.rows[some]]), options)

    def block(self, part: slice) -> tuple[Floats, Features, Floats]:
        X, rows = self._data.X, self._data.rows[part]
        Z = (X[rows] if _data.is_sparse(X) else X.take(rows, 0)).astype(np.float64, copy=False)
        roots, t = self._roots[part], self._data.targets.T[part]
        t = t - self.levels if self.levels.any() else t
        if self.stays_sparse:
            return roots, Z.multiply(roots[:, None]).tocsr(), roots[:, None] * t
        Z = _data.dense(Z)
        if self.origin.any():
            Z -= self.origin
        if self._weighted:
            Z *= roots[:, None]
            t = t * roots[:, None]
        return roots, Z, t

    def add_up(
        self, terms: Callable[[Floats, Features, Floats], tuple[Floats, ...]], pace: Pace
    ) -> list[Floats]:
        """The sums of these terms over all blocks, in the same order on any number of threads."""

        def of_block(first: int) -> tuple[Floats, ...]:
            with _strictly():
                return terms(*self.block(slice(first, first + self.step)))

        workers, firsts, sums = self._workers, range(0, len(self._roots), self.step), list[Floats]()
        at_once = _BLOCKS_PER_THREAD * workers.threads if workers else 1
        for at in range(0, len(firsts), at_once):
            pace.check(at / len(firsts))
            for found in (workers.map if workers else map)(of_block, firsts[at : at + at_once]):
                sums = list(map(operator.iadd, sums, found) if sums else found)
        return sums

    def conclude(
        self, w: Floats, means: tuple[Floats, Floats], error: Floats
    ) -> tuple[Floats, Floats]:
        """The intercepts, and what their rounding adds to the root of J − min J."""
        centre, levels = self.origin + means[0], self.levels + means[1]
        if math.isinf(self.total):
            return levels, 0 * error
        sizes = np.abs(levels) + np.abs(centre) @ np.abs(w)
        return levels - centre @ w, error + _UNIT * (len(w) + 4) * sizes * math.sqrt(self.total)


def _tall(data: TrainingSet, rows: _Rows, pace: Pace) -> Factored:
    count, columns, targets = len(data), data.X.shape[1], data.scheme.functions

    def moments(roots: Floats, Z: Features, t: Floats) -> tuple[Floats, ...]:
        # BLAS is quicker with the short side first.
        return _data.dense(Z.T @ Z), (t.T @ Z).T, roots @ Z, roots @ t, _squares(t)

    system, right, sums, totals, squares = rows.add_up(moments, pace)
    norms, lengths = np.sqrt(system.diagonal()), np.sqrt(squares)
    centre, levels = sums / rows.total, totals / rows.total
    system -= np.outer(sums, centre)
    right -= np.outer(sums, levels)
    system.flat[:: columns + 1] += rows.ridge
    w = pace.factor(partial(solve_positive, right=right), system, 1.0)

    rate = 4 * _UNIT * (min(rows.step, count) + count / rows.step + columns + 8)
    size, pull = norms @ np.abs(w) + lengths, rows.ridge * w

    @cache
    def reach() -> Floats | None:
        """The roots of the inverse's diagonal, if they cost less than a pass over the data."""
        if columns**2 > count * targets:
            return None
        inverse = pace.factor(partial(solve_positive, right=np.eye(columns)), system, 1.0)
        roots = np.sqrt(np.abs(inverse.diagonal()))
        could_be_rounding = rate * (roots @ np.sqrt(norms**2 + rows.ridge)) ** 2 > 0.25
        return None if could_be_rounding else np.asarray(roots)

    def is_too_wide(root: Floats) -> bool:
        return bool((root > pace.tol / 2 * np.sqrt(least)).any())

    def root_of_excess(residual: Floats, sizes: Floats) -> Floats:
        largest = np.abs(residual) + rate * (np.outer(norms, sizes) + np.abs(pull))
        root = np.sqrt(_squares(largest) / rows.ridge)
        roots = reach() if is_too_wide(root) else None
        return root if roots is None else np.minimum(root, 2 * roots @ largest)

    residual, penalty = system @ w - right, rows.ridge * _squares(w)
    objective = squares - totals * levels + np.einsum("ct,ct->t", w, residual - right)
    least = np.maximum(objective - rate * (size**2 + penalty), penalty)
    root = root_of_excess(residual, size)
    if is_too_wide(root):
        # Where w explains most of t, the errors of the rows give far narrower bounds.
        def misfit(roots: Floats, Z: Features, t: Floats) -> tuple[Floats, ...]:
            errors = (w.T @ Z.T).T - t + np.outer(roots, levels - centre @ w)
            return (errors.T @ Z).T - np.outer(centre, roots @ errors), _squares(errors)

        residual, squares = rows.add_up(misfit, pace)
        residual += pull
        objective = squares + penalty
        least = np.maximum(np.sqrt(squares) - 2 * rate * size, 0) ** 2 + penalty
        root = root_of_excess(residual, np.sqrt(squares)) + rate * size
    intercepts, moved = rows.conclude(w, (centre, levels), rate * size)
    return Factored(w.T, intercepts, np.maximum(objective, least), least, root**2 + moved**2)


def _wide(rows: _Rows, pace: Pace) -> Factored:
    roots, Z, t = rows.block(slice(None))
    assert isinstance(Z, np.ndarray)
    system = pace.factor(lambda table: table @ table.T, Z, 0.0)
    norm, lengths, shares = math.sqrt(system.trace()), np.sqrt(_squares(t)), roots / rows.total

    def centred(table: Floats) -> Floats:
        return table - np.outer(roots, shares @ table)

    if rows.total < math.inf:
        pulls = system @ shares
        pulls -= roots * (shares @ pulls / 2)
        system -= np.c_[roots, pulls] @ np.c_[pulls, roots].T
    system.flat[:: len(system) + 1] += rows.ridge
    a = centred(pace.factor(partial(solve_positive, right=centred(t), overwrite=True), system, 0.5))
    w = (a.T @ Z).T

    rate, errors = 4 * _UNIT * (sum(Z.shape) + 8), centred(t - (w.T @ Z.T).T)
    penalty, sizes = rows.ridge * _squares(w), np.sqrt(_squares(a))
    error = rate * (norm * np.sqrt(_squares(w)) + lengths + rows.ridge * sizes)
    root = np.sqrt(_squares(errors - rows.ridge * a)) + error
    root += math.sqrt(rows.ridge) * rate * norm * sizes
    intercepts, moved = rows.conclude(w, (shares @ Z, shares @ t), error)
    least = np.maximum(np.sqrt(_squares(errors)) - error, 0) ** 2 + penalty
    return Factored(w.T, intercepts, _squares(errors) + penalty, least, root**2 + moved**2)


def factor_once(data: TrainingSet, options: Options, pace: Pace, threads: int) -> Factored:
    """Raises LinAlgError or FloatingPointError where float64 cannot hold the system."""
    is_narrow = data.X.shape[1] <= _NARROW
    with _strictly(), working(threads, math.inf) if is_narrow else nullcontext() as workers:
        rows = _Rows(data, options, workers)
        is_wide = len(data) < data.X.shape[1] and not _data.is_sparse(data.X)
        return _wide(rows, pace) if is_wide else _tall(data, rows, pace)
