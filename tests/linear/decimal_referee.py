"""Judges linear fits in 100-digit decimals, from their public attributes alone.

A dual answer has its most violating pair recomputed. For any other, the referee searches for a
better point: the objective that it saves is one that the report must have allowed for.
"""

import decimal
from decimal import Decimal

import numpy as np

DIGITS = decimal.Context(prec=100, Emin=-(10**9), Emax=10**9)
ZERO, ONE = Decimal(0), Decimal(1)
exp, ln = np.frompyfunc(Decimal.exp, 1, 1), np.frompyfunc(Decimal.ln, 1, 1)


def exact(values):
    return np.frompyfunc(Decimal, 1, 1)(np.asarray(values, np.float64).astype(object))


def solve(matrix, right):
    """Gaussian elimination. An unknown without a pivot stays zero."""
    rows = np.column_stack([matrix, right])
    for k in range(len(right)):
        best = k + np.abs(rows[k:, k]).argmax()
        rows[[k, best]] = rows[[best, k]]
        rows[k] = rows[k] / rows[k, k] if abs(rows[k, k]) > Decimal("1e-75") else ZERO
        others = np.arange(len(right)) != k
        rows[others] -= np.outer(rows[others, k], rows[k])
    return rows[:, -1]


def pair_gap(X, targets, costs, beta, *, one_sided, squared, epsilon):
    """The gap of the most violating pair, with w = X'beta; and that w."""
    upper = np.where(one_sided & (targets < 0), 0, np.inf if squared else costs)
    lower = np.where(one_sided & (targets > 0), 0, -np.inf if squared else -costs)
    assert (lower <= beta).all()
    assert (beta <= upper).all()
    X, tube = exact(X), Decimal(epsilon)
    assert abs(exact(beta).sum()) <= 1e-12 * np.abs(beta).sum()
    w = exact(beta) @ X
    slope = X @ w - exact(targets) + (exact(beta) / (2 * exact(costs)) if squared else 0)
    rising = (slope + np.where(beta >= 0, tube, -tube))[beta < upper]
    falling = (slope + np.where(beta > 0, tube, -tube))[beta > lower]
    return float(falling.max() - rising.min()), w.astype(float)


class Objective:
    """Of v, which holds [function, intercept and coefficients]. `weights` are the penalty's."""

    def __init__(self, X, targets, costs, loss, weights, *, l1=False, epsilon=0.0, intercept=True):
        self.A = exact(np.column_stack([np.full(len(X), float(intercept)), X]))
        self.y, self.costs, self.weights = exact(targets), exact(costs), exact(weights)
        self.labels = np.asarray(targets).astype(int) if loss == "softmax" else None
        self.loss, self.l1, self.epsilon = loss, l1, Decimal(epsilon)

    def _slack(self, f):
        """The signed part of each residual that costs."""
        residual = self.y - f[:, 0]
        if "hinge" in self.loss:
            return np.where(residual * self.y > 0, residual, ZERO)
        return residual - np.clip(residual, -self.epsilon, self.epsilon)

    def _rows(self, v):
        """Each row's loss, with its first and second derivatives by the row's values."""
        f = self.A @ v.T
        if self.loss == "logistic":
            margin = self.y * f[:, 0]
            small = exp(-np.abs(margin))
            wrong = np.where(margin > 0, small, ONE) / (1 + small)
            losses = np.maximum(-margin, ZERO) + ln(1 + small)
            return losses, (-self.y * wrong)[:, None], (wrong * (1 - wrong))[:, None, None]
        if self.loss == "softmax":
            f = f - f.max(axis=1, keepdims=True)
            p, unit = exp(f), exact(np.eye(len(v)))
            sums = p.sum(axis=1)
            p = p / sums[:, None]
            losses = ln(sums) - f[np.arange(len(f)), self.labels]
            return losses, p - unit[self.labels], p[:, :, None] * (unit - p[:, None, :])
        slack = self._slack(f)
        if not self.loss.startswith("squared"):
            return np.abs(slack), None, None
        return slack**2, -2 * slack[:, None], np.where(slack != 0, 2 * ONE, ZERO)[:, None, None]

    def __call__(self, v):
        penalty = self.weights * (np.abs(v) if self.l1 else v**2 / 2)
        return penalty.sum() + self.costs @ self._rows(v)[0]

    def _newton_step(self, v):
        _, first, second = self._rows(v)
        gradient = ((first.T * self.costs) @ self.A).ravel()
        functions = range(len(v))
        hessian = np.block(
            [
                [(self.A.T * (self.costs * second[:, a, b])) @ self.A for b in functions]
                for a in functions
            ]
        )
        weights, flat = np.tile(self.weights, len(v)), v.ravel()
        moving = np.ones(len(flat), bool)
        if self.l1:
            moving = (flat != 0) | (np.abs(gradient) > weights)
            gradient += weights * np.where(np.where(flat != 0, flat, -gradient) > 0, ONE, -ONE)
        else:
            gradient += weights * flat
            hessian += np.diag(weights)
        hessian += np.diag(np.diag(hessian) * Decimal("1e-60"))
        step = np.full(len(flat), ZERO)
        if moving.any():
            step[moving] = solve(hessian[np.ix_(moving, moving)], -gradient[moving])
        return step.reshape(v.shape)

    def _vertices(self, v):
        """The best points with the one, two ... rows that lie nearest to a kink held on it."""
        residual = self.y - self.A @ v[0]
        kinks = self.y - np.where(residual > 0, self.epsilon, -self.epsilon)
        order = np.argsort(np.abs(kinks - self.A @ v[0]), kind="stable")
        slack = self._slack(self.A @ v.T)
        beta = self.costs * np.where(slack > 0, ONE, np.where(slack < 0, -ONE, ZERO))
        for count in range(min(v.size, len(order)) + 1):
            held, rest = order[:count], order[count:]
            corner = np.full((count, count), ZERO)
            system = np.block([[np.diag(self.weights), self.A[held].T], [self.A[held], corner]])
            pull = beta[rest] @ self.A[rest] + ZERO
            yield solve(system, np.concatenate([pull, kinks[held]]))[None, : v.size]

    def excess(self, v):
        """The objective at v, and how much lower it is at the best point found."""
        best = start = self(v)
        if self.loss in ("hinge", "epsilon_insensitive"):
            rivals = [*self._vertices(v), v / 2, v * Decimal("0.999")]
            return float(start), float(start - min(best, *map(self, rivals)))
        for _ in range(2):
            step = self._newton_step(v)
            for length in (1, Decimal("0.1"), Decimal("0.001")):
                if (value := self(v + length * step)) < best:
                    best, v = value, v + length * step
                    break
        return float(start), float(start - best)


def normal_residual(X, y, weights, w, intercept):
    """The largest residual of the normal equations, relative to the terms as they were given."""
    X, y, weights, w = exact(X), exact(y), exact(weights), exact(w)
    norms = np.array([square.sqrt() or ONE for square in weights @ X**2])
    if intercept:
        X, y = X - weights @ X / weights.sum(), y - weights @ y / weights.sum()
    size = (weights @ y**2).sqrt() + ((norms * w) ** 2).sum().sqrt()
    return float(np.abs((weights * (X @ w - y)) @ X / norms).max() / size)
