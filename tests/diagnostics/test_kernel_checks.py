"""Mercer's condition, alignment and separability, on cases whose answers are known."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_iris

import svmcore
from svmcore.diagnostics import alignment, check_mercer, is_separable
from svmcore.kernels import (
    RBF,
    ChiSquared,
    Cosine,
    Exponential,
    Fisher,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Power,
    Sigmoid,
    Spectrum,
)

X = np.random.default_rng(0).random((60, 4))


@pytest.mark.parametrize(
    ("kernel", "verdict"),
    [
        *[
            (kernel, (True, True, True))
            for kernel in ["linear", RBF(1e-6), Laplacian() * Exponential(), ChiSquared()]
        ],
        (Intersection() + Cosine() ** 3, (True, True, True)),
        (lambda A, B: A.astype(np.float32) @ B.astype(np.float32).T, (True, True, True)),
        (Power(), (True, False, True)),
        (Power(2), (True, False, True)),
        (Sigmoid(2.0, -1), (True, False, False)),
        (lambda A, B: A @ B.T - 1e-6 * RBF(9)(A, B), (True, False, False)),
        (lambda A, B: A @ B.T + A[:, :1], (False, False, False)),
    ],
)
def test_mercer_verdicts(kernel, verdict):
    found = check_mercer(kernel, X)
    assert (found.is_symmetric, found.is_psd, found.is_conditionally_psd) == verdict


def test_the_spectrum_is_that_of_the_sampled_rows():
    model = svmcore.train(X, X[:, 0] > 0.5, kernel="linear")
    for kernel, samples in [(Linear(), X), ("precomputed", X @ X.T), (model, sp.csr_array(X))]:
        found = check_mercer(kernel, samples, max_rows=20)
        assert len(set(found.rows)) == len(found.eigenvalues) == 20
        squares = np.linalg.svd(X[found.rows], compute_uv=False) ** 2
        np.testing.assert_allclose(found.eigenvalues, [*squares, *[0] * 16], atol=1e-12)
    assert check_mercer(Fisher() + Spectrum(2), ["abab", "abba", "bbba"]).is_psd


def test_alignment():
    y = np.where(X[:, 0] > 0.7, 1, -1)
    K = RBF(2)(X)
    assert alignment(RBF(2), X, y) == pytest.approx(y @ K @ y / (np.linalg.norm(K) * 60))
    assert alignment("linear", y[:, None], y.astype(str)) == pytest.approx(1)
    assert alignment("linear", X[:, :1], 3 * X[:, 0], max_rows=20) == pytest.approx(1)
    classes = np.arange(60) % 3
    assert alignment(Linear() + 5, np.eye(3)[classes], classes, centered=True) == pytest.approx(1)
    assert alignment(Linear() + 5, np.eye(3)[classes], classes) < 0.2


def test_separability_depends_on_the_kernel():
    corners, xor = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1]
    assert not is_separable(corners, xor)
    assert is_separable(corners, xor, kernel=Polynomial(2, 1.0))
    assert not is_separable([*corners, [1, 1]], [*xor, 1], kernel="rbf")
    assert is_separable(X[:, :1], np.arange(60) % 2, kernel="rbf")
    assert not is_separable([[0.0], [-0.0]], [0, 1], kernel=Power())
    assert not is_separable(corners, xor, kernel=Power(2))
    assert not is_separable([[3.0], [3.0]], [0, 1])
    assert is_separable(["ab", "ba"], [0, 1], kernel=Spectrum(2))
    assert not is_separable(["ab", "ba"], [0, 1], kernel=Spectrum(1))


def test_separability_of_classic_data():
    flowers, species = load_iris(return_X_y=True)
    assert is_separable(flowers, species == 0)
    assert not is_separable(flowers, species)
    assert is_separable(*load_breast_cancer(return_X_y=True))  # unscaled, by a very thin margin


def test_separability_agrees_with_linear_programming():
    answers = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        points, y = rng.normal(size=(16, 8)), np.arange(16) % 2 * 2 - 1
        rows = -y[:, None] * np.column_stack([points, np.ones(16)])
        answers.append(linprog(np.zeros(9), rows, -np.ones(16), bounds=(None, None)).success)
        assert is_separable(points * 10.0 ** rng.integers(-6, 6, 8), y) == answers[-1]
    assert 10 < sum(answers) < 30
    wide = sp.csr_array(([1e-9, 1e9, 2e-9], ([0, 1, 2], [5, 7, 5])), shape=(3, 10**7))
    assert is_separable(wide, [0, 0, 1])
