import numpy as np
import pytest
import scipy.sparse as sp

import svmcore
from svmcore._engines import least_squares


def shortest_solution(X, y, weights):
    centre, level = np.average(X, axis=0, weights=weights), np.average(y, weights=weights)
    roots = np.sqrt(weights)
    w = np.linalg.pinv((X - centre) * roots[:, None], rcond=1e-12) @ (roots * (y - level))
    return w, level - centre @ w


@pytest.mark.parametrize("iterative", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("shape", [(200, 5), (12, 30)])
def test_dependent_columns_give_the_shortest_w(shape, container, iterative, monkeypatch):
    monkeypatch.setattr(least_squares, "_BLOCK_VALUES", 64)
    if iterative:
        monkeypatch.setattr(least_squares, "_is_worth_factoring", lambda data: False)
    rng = np.random.RandomState(0)
    X = rng.randn(*shape)
    X = np.column_stack([X, 3 * X[:, 0] - X[:, 1], np.full(len(X), 0.1), np.zeros(len(X))])
    y, weights = rng.randn(len(X)) + 5, rng.rand(len(X))
    fitted = svmcore.LeastSquares().fit(container(X), y, weights)
    w, intercept = shortest_solution(X, y, weights)
    np.testing.assert_allclose(fitted.coef_, w, atol=1e-8)
    assert fitted.intercept_ == pytest.approx(intercept)
    residuals = y - fitted.predict(X)
    assert fitted.model_.report.primal_objective == pytest.approx(weights @ residuals**2, abs=1e-12)


def test_units_do_not_hide_a_column():
    rng = np.random.RandomState(1)
    scales = np.array([1e-10, 1, 1e10])
    X = rng.randn(50, 3) * scales
    fitted = svmcore.LeastSquares(fit_intercept=False).fit(X, X @ (1 / scales))
    np.testing.assert_allclose(fitted.coef_ * scales, 1)
    assert fitted.intercept_ == 0
