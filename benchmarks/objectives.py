"""The objectives of the linear models in plain float64 NumPy, from public attributes alone."""

from typing import Any

import numpy as np
from scipy.special import logsumexp


def row_losses(loss: str, f: np.ndarray, y: np.ndarray, epsilon: float = 0.0) -> np.ndarray:
    """Each row's loss, summed over the functions, which are the columns of f."""
    if loss.endswith("insensitive"):
        slack = np.maximum(np.abs(y[:, None] - f) - epsilon, 0)
    else:
        own = y[:, None] == np.unique(y)
        if loss == "logistic" and f.shape[1] > 1:
            return np.asarray(logsumexp(f, axis=1) - f[own])
        margins = np.where(own[:, -f.shape[1] :], f, -f)
        slack = np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(1 - margins, 0)
    return np.asarray((slack**2 if loss.startswith("squared") else slack).sum(axis=1))


def objective(
    fitted: Any,
    X: Any,
    y: np.ndarray,
    loss: str,
    *,
    C: float = 1.0,
    epsilon: float = 0.0,
    penalty: str = "l2",
    weights: Any = 1.0,
) -> float:
    """The penalty on `coef_`, plus C times the summed loss. The intercept is not penalised."""
    coef = np.atleast_2d(fitted.coef_)
    losses = row_losses(loss, X @ coef.T + fitted.intercept_, y, epsilon)
    size = np.abs(coef).sum() if penalty == "l1" else (coef**2).sum() / 2
    return float(size + C * (weights * losses).sum())
