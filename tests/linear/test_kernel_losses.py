"""The losses other than the hinge, with a kernel, against dense NumPy solutions."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

import svmcore

RNG = np.random.RandomState(0)
X = RNG.randn(150, 3)
TARGET = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.3 * RNG.randn(150) + 4
LABELS = np.digitize(TARGET, [4.3, 5.3])
WEIGHTS = RNG.rand(150) + 0.2
K = rbf_kernel(X, gamma=0.5)


def ridge_values(K, y, costs):
    """Solves (K + 1/2c) β + b = y with Σβ = 0; returns β and f."""
    ones = np.ones((len(y), 1))
    system = np.block([[K + np.diag(0.5 / costs), ones], [ones.T, np.zeros((1, 1))]])
    solution = np.linalg.solve(system, np.r_[y, 0])
    return solution[:-1], K @ solution[:-1] + solution[-1]


def logistic_values(K, positive, costs):
    f = np.zeros(len(positive))
    for _ in range(20):
        curvature = expit(f) * expit(-f)
        f = ridge_values(K, f + (positive - expit(f)) / curvature, costs * curvature / 2)[1]
    return f


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("precomputed", [False, True])
def test_kernel_ridge_solves_its_linear_system(precomputed, unit):
    kernel, data = ("precomputed", K) if precomputed else ("rbf", X)
    fitted = svmcore.Ridge(C=5, kernel=kernel, gamma=0.5, cache_size=1).fit(
        data, TARGET * unit, WEIGHTS
    )
    beta, f = ridge_values(K, TARGET, 5 * WEIGHTS)
    np.testing.assert_allclose(fitted.predict(data) / unit, f, atol=1e-5)
    np.testing.assert_allclose(fitted.dual_coef_[0] / unit, beta[fitted.support_], atol=1e-4)


@pytest.mark.parametrize("C", [0.1, 100])
def test_kernel_logistic_matches_newtons_method(C):
    positive = LABELS > 0
    fitted = svmcore.LogisticRegression(C=C, kernel="rbf", gamma=0.5, tol=1e-6).fit(
        X, positive, WEIGHTS
    )
    f = logistic_values(K, positive, C * WEIGHTS)
    np.testing.assert_allclose(fitted.decision_function(X), f, atol=1e-3)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], expit(f), atol=1e-4)


def test_kernel_logistic_of_many_classes_solves_each_pair():
    fitted = svmcore.LogisticRegression(C=3, kernel="rbf", gamma=0.5).fit(X, LABELS)
    values = fitted.model_.decision_function(X)
    for column, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows = np.flatnonzero(np.isin(LABELS, [first, second]))
        f = logistic_values(K[np.ix_(rows, rows)], LABELS[rows] == first, np.full(len(rows), 3))
        np.testing.assert_allclose(values[rows, column], f, atol=3e-3)
    np.testing.assert_array_equal(fitted.decision_function(X).argmax(axis=1), fitted.predict(X))


def test_the_squared_hinge_is_ridge_on_its_support_vectors():
    y = np.where(LABELS > 0, 1, -1)
    fitted = svmcore.SVC(C=2, gamma=0.5, loss="squared_hinge", tol=1e-8).fit(X, y, WEIGHTS)
    rows = fitted.support_
    beta, _ = ridge_values(K[np.ix_(rows, rows)], y[rows], 2 * WEIGHTS[rows])
    np.testing.assert_allclose(fitted.dual_coef_[0], beta, atol=1e-6)
    others = np.delete(y * fitted.decision_function(X), rows)
    assert len(others) > 10
    assert others.min() >= 1 - 1e-7
