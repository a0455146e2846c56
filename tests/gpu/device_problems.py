"""Small problems, and the referee's verdict on a device's solution."""

import numpy as np

import svmcore
from benchmarks.referee import true_gap

ESTIMATORS = {
    "SVC": {"C": 10},
    "NuSVC": {"nu": 0.3},
    "SVR": {"C": 3, "epsilon": 0.3},
    "NuSVR": {"C": 3, "nu": 0.3},
    "OneClassSVM": {"nu": 0.2},
}


def problem(rows=700, features=16, classes=2, seed=0):
    """With no classes, y is numbers. Three directions matter, so many rows can be set aside."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, 3))
    X = latent @ np.random.default_rng(1).normal(size=(3, features)) / np.sqrt(features)
    y = latent[:, 0] + np.sin(2 * latent[:, 1]) + 0.2 * rng.normal(size=rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def judged_fit(name, device, X, y, *, weights=None, judge=None, **given):
    parameters = {"gamma": 0.5, "tol": 1e-3} | ESTIMATORS[name] | given
    fitted = getattr(svmcore, name)(device=device, **parameters).fit(X, y, weights)
    assert 0 < len(fitted.support_) < X.shape[0]
    gap = true_gap(name, fitted, X, y, parameters, weights=weights, kernel=judge)
    assert gap <= parameters["tol"]
    return fitted
