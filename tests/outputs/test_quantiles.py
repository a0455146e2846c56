"""`QuantileSVR` against its optimality conditions, general solvers, and new rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from output_problems import coefficients, gap_of, with_copies
from scipy.optimize import minimize
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.utils.estimator_checks import check_estimator

import svmcore
from svmcore import QuantileSVR

LEVELS = [0.1, 0.5, 0.9]


def fan(rows, seed=0):
    """The noise is skewed, and grows with the first feature."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 2))
    return X, np.sin(5 * X[:, 0]) + (0.1 + X[:, 0]) * random.exponential(size=rows)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_each_quantile_meets_its_optimality_conditions(kernel):
    X, y, weights = with_copies(*fan(300))
    model = QuantileSVR(LEVELS, C=4, kernel=kernel).fit(X, y, weights).model_
    K, primal = model.kernel(X), 0
    for beta, level, b in zip(coefficients(model, len(X)), LEVELS, model.intercept, strict=True):
        assert gap_of(K, beta, y, -4 * ((1 - level) * weights), 4 * (level * weights)) <= 1e-3
        loss = mean_pinball_loss(y, K @ beta + b, alpha=level, sample_weight=weights)
        primal += beta @ K @ beta / 2 + 4 * weights.sum() * loss
    assert model.report.primal_objective == pytest.approx(primal, rel=1e-5)


def test_the_optimum_is_that_of_a_general_quadratic_programme():
    X, y = fan(41)
    model = QuantileSVR([0.2], C=3, gamma=2, tol=1e-8).fit(X, y).model_
    K = np.exp(-2 * ((X[:, None] - X) ** 2).sum(axis=2))
    found = minimize(
        lambda beta: (beta @ K @ beta / 2 - y @ beta, K @ beta - y),
        np.zeros(41),
        jac=True,
        method="SLSQP",
        bounds=[(-3 * 0.8, 3 * 0.2)] * 41,
        constraints={"type": "eq", "fun": np.sum, "jac": np.ones_like},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    assert model.report.dual_objective == pytest.approx(found.fun, rel=1e-8)
    assert_allclose(K @ coefficients(model, 41)[0], K @ found.x, atol=1e-4)


def test_a_weak_penalty_gives_the_solution_of_the_linear_programme():
    X, y = fan(101)
    ours = QuantileSVR(0.8, kernel="linear", C=1e4, tol=1e-7).fit(X, y)
    theirs = QuantileRegressor(quantile=0.8, alpha=0).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


def test_the_quantiles_cover_their_share_of_new_rows():
    fitted = QuantileSVR(LEVELS, C=3).fit(*fan(4000))
    X, y = fan(8000, seed=1)
    below = y[:, None] <= fitted.predict(X)
    for part in (X[:, 0] < 0.5, X[:, 0] >= 0.5):
        assert_allclose(below[part].mean(axis=0), LEVELS, atol=0.035)
    assert 0.15 < fitted.score(X, y) < 1


def test_predictions_never_cross_and_keep_the_order_that_was_asked_for(tmp_path):
    X, y = fan(60)
    svmcore.train(X, y, task="quantile_svr", quantiles=np.array([0.6, 0.4, 0.5]), C=100).save(
        tmp_path / "m.svm"
    )
    model, new = svmcore.load(tmp_path / "m.svm"), 2 * fan(500, seed=1)[0]
    raw = model.decision_function(new)[:, [1, 2, 0]]
    assert (np.diff(raw) < 0).any()
    assert_array_equal(model.predict(new)[:, [1, 2, 0]], np.sort(raw))
    assert model.quantiles == (0.6, 0.4, 0.5)


def test_a_list_gives_columns_and_a_number_does_not():
    X, y = fan(81)
    median = svmcore.SVR(C=0.5, epsilon=0, tol=1e-7).fit(X, y).predict(X)
    assert_allclose(QuantileSVR(tol=1e-7).fit(X, y).predict(X), median, atol=1e-5)
    assert QuantileSVR([0.5]).fit(X, y).predict(X).shape == (81, 1)


def test_a_warm_start_and_a_stopped_large_fit():
    X, y = fan(12_000)
    fitted = QuantileSVR(LEVELS, warm_start=True).fit(X[:500], y[:500])
    cold = fitted.n_iter_.sum()
    assert fitted.fit(X[:500], y[:500]).n_iter_.sum() < cold / 10
    with pytest.warns(svmcore.ConvergenceWarning, match="sample"):
        stopped = QuantileSVR(LEVELS, max_iter=1000).fit(X, y)
    assert_allclose((y[:, None] <= stopped.predict(X)).mean(axis=0), LEVELS, atol=0.1)


@pytest.mark.parametrize("bad", [0, 1, 50, [], [0.5, 0.5], [0.1, np.nan], "0.5", [[0.5]], True])
def test_bad_quantiles_are_refused(bad):
    with pytest.raises(ValueError, match="'quantiles' parameter must be a number between 0 and 1"):
        QuantileSVR(bad).fit(*fan(10))


def test_other_tasks_refuse_quantiles():
    with pytest.raises(ValueError, match="'quantiles' parameter must be left at None"):
        svmcore.train(*fan(10), task="svr", quantiles=np.array(LEVELS))


@pytest.mark.filterwarnings("ignore")
def test_every_estimator_check_passes():
    results = check_estimator(QuantileSVR(), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
