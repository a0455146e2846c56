"""How well a kernel explains the targets of a few hundred rows, and the descent to a better one.

The measure is the marginal likelihood, or evidence, of the Gaussian process that has the kernel as
its covariance. Classes count as indicator targets. With centred targets Y of n rows, weights w and
A = K + 1 + noise · diag(1 / w), and the amplitude at its best, minus its logarithm is

    misfit = (n log q + log det A) / 2,   where q = trace(Y' A⁻¹ Y), and
    d misfit = Σ M ∘ dA,                  where M = (A⁻¹ - n/q · A⁻¹ Y Y' A⁻¹) / 2.

So one factorisation gives the slope along every parameter of the kernel, however many there are.
The determinant charges a kernel for all that it could have fitted, which switches off what is of no
use. Blocks of rows count as independent, so the cost is linear in their number.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._base._types import Floats
from .._base._workers import Workers
from .examples import Examples

NOISE_BOUNDS = (-6.0, 3.0)  # of log √noise, beside a kernel of size 1
FIRST_NOISE = -1.0
_LEAST_GAIN = 0.1  # of the misfit in a step. Chance alone gives each parameter 0.5.
_PATIENCE = 4  # steps
_LONGEST_STEP = 1.0  # along any one parameter


def without_outliers(targets: Floats, fence: float = 1.0) -> Floats:
    """Clipped beyond their middle four fifths, at `fence` times the range of those."""
    low, high = np.quantile(targets, [0.1, 0.9])
    margin = fence * (high - low)
    return targets.clip(low - margin, high + margin) if margin else targets


@dataclass(frozen=True, eq=False)
class Targets:
    """Those of one block."""

    values: Floats  # centred, as [row, output]
    weights: Floats
    spread: float
    outputs: float  # the number of independent ones that they are worth

    @classmethod
    def of(cls, block: Examples) -> Self | None:
        """None if they are all the same, and so say nothing about a kernel."""
        if len(block) < 3 or np.ptp(block.targets) == 0:
            return None
        if block.classifies:
            values = (block.targets[:, None] == np.unique(block.targets)).astype(float)
        else:
            values = without_outliers(block.targets)[:, None]
        values = values - np.average(values, axis=0, weights=block.weights)
        size = np.abs(values).max()
        values /= size
        moments = values.T @ values
        total = float(np.trace(moments))
        outputs = total**2 / float(np.vdot(moments, moments))
        return cls(values, block.weights, size * math.sqrt(total / len(block)), outputs)

    def misfit(self, gram: Floats, noise: float) -> tuple[float, Floats, float]:
        """The misfit, M, and the slope along log √noise."""
        from scipy.linalg import lapack

        count, matrix = len(gram), gram + 1
        matrix.flat[:: count + 1] += noise / self.weights
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        triangle, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        slopes = triangle + triangle.T
        np.fill_diagonal(slopes, triangle.diagonal())
        solved = slopes @ self.values
        fit = float(np.vdot(solved, self.values))
        slopes -= np.dot(solved * (count / fit), solved.T)
        slopes *= self.outputs / 2
        value = self.outputs / 2 * (count * math.log(fit) + log_determinant)
        return value, slopes, 2 * noise * float(slopes.diagonal() @ (1 / self.weights))


def _direction(slopes: Floats, steps: list[Floats], changes: list[Floats]) -> Floats:
    """That of L-BFGS, from earlier steps and the changes of the slopes along them."""
    from scipy.optimize import LbfgsInvHessProduct

    if not steps:
        return -slopes * (_LONGEST_STEP / float(np.abs(slopes).max()))
    size = steps[-1] @ changes[-1] / (changes[-1] @ changes[-1])
    return np.asarray(
        -size * (LbfgsInvHessProduct(np.array(steps), size * np.array(changes)) @ slopes)
    )


def descend(
    misfit: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: list[tuple[float, float]],
    evaluations: int,
    workers: Workers,
) -> Floats:
    """The best parameters that L-BFGS finds in so many evaluations, with steps of limited length.

    SciPy's own line search leaps to where all is taken for noise, and there no slope leads back.
    """
    low, high = np.transpose(bounds)
    at, steps, changes, longest = start, list[Floats](), list[Floats](), _LONGEST_STEP
    if workers.is_late:
        return at
    with suppress(np.linalg.LinAlgError):
        value, slopes = misfit(at)
        values = [math.inf] * _PATIENCE + [value]
        for _ in range(evaluations - 1):
            free = np.where(slopes > 0, at > low, at < high) & (slopes != 0)
            is_level = values[-1 - _PATIENCE] - values[-1] < _PATIENCE * _LEAST_GAIN
            if is_level or not free.any() or workers.is_late:
                break
            step = _direction(slopes * free, steps, changes) * free
            step = (at + step * min(1, longest / np.abs(step).max())).clip(low, high) - at
            value, new_slopes = misfit(at + step)
            if step @ (new_slopes - slopes) > 0:
                steps, changes = [*steps, step], [*changes, new_slopes - slopes]
            else:  # the misfit is concave here, and long steps pay
                steps, changes = [], []
            if value < values[-1]:
                at, slopes, longest = at + step, new_slopes, min(2 * longest, _LONGEST_STEP)
                values.append(value)
            else:
                longest = np.abs(step).max() / 2
    return at


def rounded(values: Floats) -> Floats:
    """To three significant digits, which is more than a sample can tell."""
    return np.array([float(f"{value:.3g}") for value in values.tolist()])
