"""The weights of a sum of kernels, by the evidence: multiple kernel learning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base._types import Floats
from .._base._workers import Workers
from ..kernels import Kernel
from .evidence import FIRST_NOISE, NOISE_BOUNDS, Targets, descend, rounded
from .examples import Examples

_BLOCK, _MOST_BLOCKS, _MOST_MATRICES, _EVALUATIONS = 600, 4, 64, 25
# What a part of the full size must explain. Without it, one that only tells each row from all
# others could stand in for the noise.
_CHARGE = 2.0
_ROOT_BOUNDS = (1e-3, 100.0)  # at 0 a part's slope would vanish, and it could not come back
_NEGLIGIBLE = 1e-3  # of the noise, or of the largest part


@dataclass(frozen=True, eq=False)
class Weights:
    factors: Floats  # of the parts as they are. The sum has a variance of 1 in feature space.
    shares: Floats  # of that variance


def _centred_gram(kernel: Kernel, block: Examples, threads: int) -> Floats:
    """Centring takes out what the intercept can do, and makes a conditional kernel positive."""
    from scipy.linalg import lapack

    samples = block.samples()
    gram: Floats = kernel._program().gram(samples, samples, threads)
    size = np.abs(gram).max()
    if not np.isfinite(size):
        raise ValueError(f"{kernel!r} overflows on X: scale the features.")
    gram = (gram + gram.T) / 2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    variance = np.abs(gram.diagonal()).mean()
    if variance <= 1e-12 * size:
        return np.zeros_like(gram)
    if lapack.dpotrf(gram + 1e-8 * variance * np.eye(len(gram)))[1]:  # such as the sigmoid
        values, vectors = np.linalg.eigh(gram)
        gram = (vectors * values.clip(0)) @ vectors.T
    return gram


def learn_weights(
    parts: Sequence[Kernel], examples: Examples, seed: int, workers: Workers
) -> Weights:
    """For resolved kernels. The parameters are the noise and the roots of the weights."""
    random, count = np.random.default_rng(seed), len(parts)
    most = min(max(_MOST_MATRICES // count, 1), _MOST_BLOCKS)
    blocks: list[tuple[Floats, Targets | None]] = []
    for block in examples.evened(random).blocks(_BLOCK, most, random):
        if not (blocks and workers.is_late):
            rows = block.take(slice(_BLOCK // 10)) if workers.is_late else block
            grams = np.array([_centred_gram(part, rows, workers.threads) for part in parts])
            blocks.append((grams, Targets.of(rows)))
    variances = np.mean([grams.diagonal(0, 1, 2).mean(axis=1) for grams, _ in blocks], axis=0)
    if not variances.any():
        return Weights(np.ones(count), np.full(count, 1 / count))
    units = (variances > 0) / np.where(variances > 0, variances, 1)

    def misfit(parameters: Floats) -> tuple[float, Floats]:
        noise, roots = math.exp(2 * parameters[0]), parameters[1:]

        def measure(block: tuple[Floats, Targets | None]) -> tuple[float, Floats]:
            grams, targets = block
            if targets is None:
                return 0.0, np.zeros(len(parameters))
            value, slopes, along_noise = targets.misfit(
                np.tensordot(roots**2 * units, grams, 1), noise
            )
            return value, np.append(along_noise, 2 * roots * units * np.tensordot(grams, slopes))

        values, slopes = zip(*workers.map(measure, blocks), strict=True)
        total = noise + roots @ roots
        charge = _CHARGE * roots.sum() / math.sqrt(total)
        along = charge * np.append(-noise / total, 1 / roots.sum() - roots / total)
        return sum(values) + charge, sum(slopes) + along

    first = np.append(FIRST_NOISE, np.ones(count))
    best = descend(misfit, first, [NOISE_BOUNDS] + [_ROOT_BOUNDS] * count, _EVALUATIONS, workers)
    shares = best[1:] ** 2 * (variances > 0)
    floor = max(_NEGLIGIBLE * min(math.exp(2 * best[0]), shares.max()), 2 * _ROOT_BOUNDS[0] ** 2)
    shares[shares < min(floor, shares.max())] = 0
    shares /= shares.sum()
    return Weights(rounded(shares * units), shares)
