"""A y of several columns gives, target for target, what separate fits give."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from output_problems import measured, with_copies
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import GridSearchCV

import svmcore
from svmcore import SVR, SVRCV, LeastSquares, Ridge

REGRESSORS = [
    SVR(tol=1e-7, epsilon=0.02),
    Ridge(tol=1e-8),
    Ridge(tol=1e-8, fit_intercept=False),
    Ridge(tol=1e-8, kernel="rbf"),
    Ridge(tol=1e-8, kernel="rbf", cache_size=0.01),
    LeastSquares(),
]


@pytest.mark.parametrize("estimator", REGRESSORS, ids=repr)
def test_each_target_equals_its_separate_fit(estimator):
    X, Y, weights = with_copies(*measured())
    Y = np.column_stack([Y, np.full(len(Y), 0.1)])
    together = pickle.loads(pickle.dumps(clone(estimator).fit(X, Y, weights)))
    apart = [clone(estimator).fit(X, y, weights) for y in Y.T]
    assert_allclose(together.predict(X).T, [each.predict(X) for each in apart], atol=1e-5)
    assert together.intercept_.shape == (4,)
    report = together.model_.report
    assert len(report.gap_by_output) == 4 and report.gap == max(report.gap_by_output)
    total = sum(each.model_.report.primal_objective for each in apart)
    assert report.primal_objective == pytest.approx(total, rel=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(3000, 8), (40, 90)])
@pytest.mark.parametrize("density", [None, 0.5, 0.04])
def test_ridge_factorises_once_and_equals_scikit_learns(rows, columns, density):
    X, Y = measured(rows, 5, columns)
    random = np.random.default_rng(1)
    X = X + 100 if density is None else X * (random.random(X.shape) < density)
    weights = random.random(rows)
    ours = Ridge(C=2).fit(X if density is None else sp.csr_array(X), Y, weights)
    theirs = linear_model.Ridge(alpha=0.25, solver="svd").fit(X, Y, weights)
    assert ours.model_.report.iterations_by_problem == (1,) * 5
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


def exact_excess(X, y, w, b, C):
    """The objective's distance from its minimum, as a share of it, in rational arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    A, y, given = exact(np.c_[X, np.ones(len(X))]), exact(y), exact(np.append(w, b))
    penalty = exact(np.diag([0.5 / C] * len(w) + [0.0]))
    table = np.column_stack([A.T @ A + penalty, A.T @ y])
    for at in range(len(table)):
        row = table[at] / table[at, at]
        table = table - np.outer(table[:, at], row)
        table[at] = row
    found, best = (((A @ v - y) ** 2).sum() + v @ penalty @ v for v in (given, table[:, -1]))
    return float((found - best) / found)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(16))
def test_the_gap_of_ridge_holds_in_exact_arithmetic(seed):
    random = np.random.default_rng(seed)
    rows, columns = (6, 8) if seed % 2 else (40, 4)
    X, Y = measured(rows, 2, columns, seed)
    X[:, 1] = X[:, 0] + X[:, 1] * 10.0 ** -random.integers(0, 9)
    X = X * 10.0 ** random.integers(-3, 5, columns) + 10.0 ** random.integers(0, 9, columns)
    fitted = Ridge(C=10.0 ** random.integers(-2, 7)).fit(X, Y)
    parts = Y.T, fitted.coef_, fitted.intercept_, fitted.model_.report.gap_by_output
    for y, w, b, gap in zip(*parts, strict=True):
        assert exact_excess(X, y, w, b, fitted.C) <= gap**2


def test_a_kernel_matrix_is_factorised_and_the_solver_only_proves_it():
    X, Y = measured(300)
    assert Ridge(kernel="rbf").fit(X, Y).model_.report.iterations == 0
    K = svmcore.kernels.RBF(0.2)(X)
    expected = Ridge(kernel="rbf", gamma=0.2).fit(X, Y).predict(X)
    assert_allclose(Ridge(kernel="precomputed").fit(K, Y).predict(K), expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(200, 6), (10, 30)])
def test_least_squares_gives_the_shortest_w_of_each_target(shape):
    X, Y = measured(shape[0], 9, shape[1])
    X[:, 2] = X[:, 0] - X[:, 1]
    expected = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(axis=0), rcond=1e-12)[0].T
    assert_allclose(LeastSquares().fit(X, Y).coef_, expected, atol=1e-10)


def test_wide_sparse_targets_are_solved_by_iteration():
    X = sp.random(300, 20_000, 0.002, "csr", random_state=0)
    Y = np.random.default_rng(0).normal(size=(300, 2))
    for estimator in (Ridge(), LeastSquares()):
        expected = [clone(estimator).fit(X, y).coef_ for y in Y.T]
        assert_allclose(estimator.fit(X, Y).coef_, expected, atol=1e-6)


@pytest.mark.parametrize(
    "estimator", [Ridge(), Ridge(kernel="rbf"), LeastSquares(), SVR()], ids=repr
)
def test_a_fit_without_time_says_so_and_predicts(estimator):
    X, Y = measured(2000)
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        fitted = clone(estimator).set_params(max_time=1e-9).fit(X, Y)
    assert np.isfinite(fitted.predict(X)).all()


@pytest.mark.parametrize("estimator", [SVR(), Ridge(), LeastSquares()], ids=repr)
def test_one_column_is_still_a_vector(estimator):
    X, Y = measured()
    with pytest.warns(DataConversionWarning):
        found = clone(estimator).fit(X, Y[:, :1]).predict(X)
    assert_array_equal(found, clone(estimator).fit(X, Y[:, 0]).predict(X))


def test_warm_starts_paths_and_searches():
    X, Y = measured()
    first = svmcore.train(X, Y, task="svr")
    again = svmcore.train(X, Y, task="svr", warm_start=first)
    assert again.report.iterations < first.report.iterations / 10
    path = svmcore.model_selection.c_path(SVR(), X, Y, [0.1, 1])
    assert_allclose(path[1].predict(X), first.predict(X), atol=0.01)
    ours = SVRCV([1, 10], [0.1], epsilons=[0.1], cv=3, tol=1e-6).fit(X, Y)
    theirs = GridSearchCV(SVR(gamma=0.1, tol=1e-6), {"C": [1, 10]}, cv=3).fit(X, Y)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-4)
    assert ours.oof_prediction_.shape == Y.shape


@pytest.mark.parametrize("name", ["NuSVR", "LinearSVR", "QuantileSVR", "CellSVR"])
def test_the_other_regressors_refuse_columns(name):
    with pytest.raises(ValueError, match=r"3 columns, and .* does not support several outputs"):
        getattr(svmcore, name)().fit(*measured())


@pytest.mark.parametrize("noise", [0, 1])
def test_the_blocks_of_a_factored_ridge_add_up_alike_on_any_threads(noise):
    random = np.random.default_rng(0)
    X = random.normal(size=(40_000, 4))
    Y = X @ random.normal(size=(4, 3)) + noise * random.normal(size=(len(X), 3))
    one, three = (svmcore.Ridge(n_jobs=threads).fit(X, Y) for threads in (1, 3))
    assert np.array_equal(one.coef_, three.coef_) and one.model_.report.iterations <= 3
    X, Y = X - X.mean(axis=0), Y - Y.mean(axis=0)
    assert_allclose(one.coef_.T, np.linalg.solve(X.T @ X + 0.5 * np.eye(4), X.T @ Y), rtol=1e-9)
