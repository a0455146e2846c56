"""The factorisations in short steps give what LAPACK gives in one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmcore.diagnostics import _factorisations

A = np.random.default_rng(0).normal(size=(150, 150))


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(_factorisations, "_ROWS_AT_ONCE", 16)


@pytest.mark.parametrize(
    "matrix",
    [A + A.T, 1e300 * (A + A.T), A[:, :3] @ A[:, :3].T, np.diag(A[0]), 0 * A, 0 * A + 1e-200],
)
def test_eigenvalues(matrix):
    expected = np.linalg.eigvalsh(matrix)
    error = 1e-13 * np.abs(expected).max()
    assert_allclose(_factorisations.eigenvalues(matrix), expected, rtol=0, atol=error)


def test_triangular_factor():
    R = _factorisations.triangular_factor(A[:, :40])
    assert R.shape == (40, 40)
    assert_allclose(R.T @ R, A[:, :40].T @ A[:, :40], atol=1e-11)
