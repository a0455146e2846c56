"""The gap of a kernel machine in NumPy's extended precision, from its public attributes alone."""

import numpy as np
import pytest

from svmcore import kernels

WIDE = np.longdouble
needs_extended_precision = pytest.mark.skipif(
    np.finfo(WIDE).eps > 1e-18, reason="NumPy has no type wider than float64 on this platform"
)


def wide_gram(kernel, A, B):
    """The values of a kernel with all its parameters resolved. Distances come from differences."""
    A, B = A.astype(WIDE), B.astype(WIDE)

    def summed(term):
        return sum(term(A[:, [k]], B[:, k]) for k in range(A.shape[1]))

    match kernel:
        case kernels.Linear():
            return A @ B.T
        case kernels.Polynomial(degree=degree, gamma=gamma, coef0=coef0):
            return (gamma * (A @ B.T) + coef0) ** degree
        case kernels.Sigmoid(gamma=gamma, coef0=coef0):
            return np.tanh(gamma * (A @ B.T) + coef0)
        case kernels.RBF(gamma=gamma):
            return np.exp(-gamma * summed(lambda x, z: (x - z) ** 2))
        case kernels.Laplacian(gamma=gamma):
            return np.exp(-gamma * summed(lambda x, z: np.abs(x - z)))
        case kernels.Exponential(gamma=gamma):
            return np.exp(-gamma * np.sqrt(summed(lambda x, z: (x - z) ** 2)))
        case kernels.ChiSquared(gamma=gamma):
            return np.exp(-gamma * summed(lambda x, z: (x - z) ** 2 / np.where(x + z, x + z, 1)))
        case kernels.Power(beta=beta):
            return -(summed(lambda x, z: (x - z) ** 2) ** WIDE(beta / 2))
        case kernels.Intersection():
            return summed(np.minimum)
        case kernels.Cosine():
            norms = np.sqrt(np.outer((A * A).sum(1), (B * B).sum(1)))
            return A @ B.T / np.where(norms > 0, norms, 1)
    return sum(wide_gram(part, A, B) for part in kernel.parts)  # a sum


def _violation(gradient, coef, lower, upper):
    slack = 1 - 1e-12
    assert (coef * slack <= upper).all() and (coef * slack >= lower).all(), "outside the box"
    rising, falling = gradient[coef < upper * slack], gradient[coef > lower * slack]
    return float(max(0, falling.max(initial=-np.inf) - rising.min(initial=np.inf)))


def extended_gap(model, gram, y, *, weights=None, C=1.0, nu=0.5, epsilon=0.1, squared=False):
    """The gap of a model of one function, and a bound on this referee's own rounding error.

    `gram` has the kernel's values between the training rows and the support vectors.
    """
    weights = np.ones(len(gram)) if weights is None else weights
    coef = np.zeros(len(gram), WIDE)
    coef[model.support] = model.dual_coef[0]
    terms = gram * coef[model.support]
    f, noise = terms.sum(axis=1), float(8 * np.finfo(WIDE).eps * np.abs(terms).sum(axis=1).max())
    total = nu * weights.sum() if model.task == "one_class" else 0
    assert abs(coef.sum() - total) <= 1e-9 * (np.abs(coef).sum() + C * weights.max()), (
        "the sum is wrong"
    )
    if model.task == "one_class":
        return _violation(f, coef, 0, weights) / min(total, 1), noise / min(total, 1)
    if model.task == "nu_svc":  # the C of the C-SVC that has the same solution
        C = np.abs(coef).sum() / (nu * weights.sum())
    limit = C * weights
    if squared:
        f, limit = f + coef / (2 * limit.astype(WIDE)), np.full(len(f), np.inf)
    if model.classes is not None:
        positive = y == model.classes[1]
        lower, upper = np.where(positive, 0, -limit), np.where(positive, limit, 0)
        return _violation(f - np.where(positive, 1, -1), coef, lower, upper), noise
    residual = f - (y - WIDE(np.median(y)))
    above, below, zero = np.maximum(coef, 0), np.minimum(coef, 0), np.zeros(len(f))
    if model.task == "nu_svr":
        gaps = _violation(residual, above, 0, limit), _violation(residual, below, -limit, 0)
        return max(gaps), noise
    gradient = np.concatenate([residual + epsilon, residual - epsilon])
    bounds = np.concatenate([zero, -limit]), np.concatenate([limit, zero])
    return _violation(gradient, np.concatenate([above, below]), *bounds), noise
