"""Each linear model against an optimum that was found without svmcore."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from sklearn import linear_model, svm

import svmcore
from benchmarks import datasets
from benchmarks.objectives import objective
from benchmarks.referee import true_gap

SHAPES = {"tall": (200, 6, 1.0), "tall sparse": (300, 30, 0.1), "wide sparse": (80, 900, 0.03)}


def problem(shape, classes=2, seed=0):
    """classes=0 gives regression. The intercept is far from zero."""
    rows, columns, density = SHAPES.get(shape, shape)
    rng = np.random.RandomState(seed)
    X = (rng.randn(rows, columns) + 0.5) * (rng.rand(rows, columns) < density)
    X /= np.sqrt(columns * density)
    score = X @ rng.randn(columns) + 0.5 * rng.randn(rows) + 3
    y = (
        np.digitize(score, np.quantile(score, np.arange(1, classes) / (classes + 1)))
        if classes
        else score
    )
    return (X if density == 1 else sp.csr_matrix(X)), y


def dense(X):
    return X.toarray() if sp.issparse(X) else X


def libsvm(estimator, X, y, **parameters):
    fitted = estimator(kernel="linear", tol=1e-9, **parameters).fit(dense(X), y)
    return SimpleNamespace(coef_=fitted.coef_, intercept_=fitted.intercept_)


def smooth_optimum(X, y, *, one_sided, epsilon=0.0, C=1.0):
    """L-BFGS on the squared hinge or the squared epsilon-insensitive loss."""

    def value_and_gradient(v):
        residual = y - X @ v[1:] - v[0]
        slack = residual - np.clip(residual, -epsilon, epsilon)
        slack = slack * (slack * y > 0) if one_sided else slack
        gradient = np.r_[0, v[1:]] - 2 * C * np.r_[slack.sum(), X.T @ slack]
        return v[1:] @ v[1:] / 2 + C * slack @ slack, gradient

    options = {"ftol": 1e-16, "gtol": 1e-10}
    v = minimize(
        value_and_gradient, np.zeros(X.shape[1] + 1), jac=True, method="L-BFGS-B", options=options
    ).x
    return SimpleNamespace(coef_=v[None, 1:], intercept_=v[:1])


def assert_same(fitted, expected, atol):
    assert np.abs(expected.coef_).max() > 20 * atol
    np.testing.assert_allclose(np.ravel(fitted.coef_), np.ravel(expected.coef_), atol=atol)
    np.testing.assert_allclose(fitted.intercept_, expected.intercept_, atol=atol)


@pytest.mark.parametrize("dual", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
class TestQuadraticLosses:
    def test_hinge(self, shape, dual):
        X, y = problem(shape)
        fitted = svmcore.LinearSVC(loss="hinge", C=2, dual=dual, tol=1e-7).fit(X, y)
        assert_same(fitted, libsvm(svm.SVC, X, y, C=2), 1e-4)

    def test_squared_hinge(self, shape, dual):
        X, y = problem(shape)
        fitted = svmcore.LinearSVC(C=2, dual=dual, tol=1e-7).fit(X, y)
        assert_same(fitted, smooth_optimum(X, 2 * y - 1, one_sided=True, C=2), 1e-5)

    @pytest.mark.parametrize("epsilon", [0.0, 0.3])
    def test_epsilon_insensitive(self, shape, dual, epsilon):
        X, y = problem(shape, 0)
        fitted = svmcore.LinearSVR(epsilon=epsilon, dual=dual, tol=1e-7).fit(X, y)
        assert_same(fitted, libsvm(svm.SVR, X, y, epsilon=epsilon), 1e-4)

    def test_squared_epsilon_insensitive(self, shape, dual):
        X, y = problem(shape, 0)
        loss = "squared_epsilon_insensitive"
        fitted = svmcore.LinearSVR(loss=loss, epsilon=0.3, dual=dual, tol=1e-7).fit(X, y)
        assert_same(fitted, smooth_optimum(X, y, one_sided=False, epsilon=0.3), 1e-5)

    @pytest.mark.parametrize("bias", [{"intercept_scaling": 0.3}, {"fit_intercept": False}])
    @pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
    def test_liblinear_is_reproduced_one_against_the_rest(self, shape, dual, loss, bias):
        X, y = problem(shape, 3)
        peer = svm.LinearSVC(loss=loss, tol=1e-9, max_iter=10**6, dual=True, random_state=0, **bias)
        fitted = svmcore.LinearSVC(loss=loss, dual=dual, tol=1e-7, **bias).fit(X, y)
        assert_same(fitted, peer.fit(X, y), 1e-4)
        np.testing.assert_array_equal(fitted.predict(X), fitted.decision_function(X).argmax(axis=1))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_logistic_equals_scikit_learn(shape, classes, fit_intercept):
    X, y = problem(shape, classes)
    shared = {"C": 3, "fit_intercept": fit_intercept, "class_weight": {0: 2}}
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10, **shared).fit(X, y)
    fitted = svmcore.LogisticRegression(tol=1e-7, **shared).fit(X, y)
    assert_same(fitted, peer, 1e-5)
    np.testing.assert_allclose(fitted.predict_proba(X), peer.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("shape", [*SHAPES, (40, 600, 1.0), (400, 300, 1.0)])
def test_ridge_equals_scikit_learn(shape):
    X, y = problem(shape, 0)
    weights = np.random.RandomState(1).rand(len(y))
    peer = linear_model.Ridge(alpha=1 / 8).fit(dense(X), y, weights)
    assert_same(svmcore.Ridge(C=4).fit(X, y, weights), peer, 1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_l1_equals_liblinear_and_is_sparse(shape):
    X, y = problem(shape)
    shared = {"penalty": "l1", "C": 0.03 if shape == "tall" else 1, "intercept_scaling": 2}
    peer = svm.LinearSVC(tol=1e-9, max_iter=10**5, random_state=0, **shared).fit(X, y)
    fitted = svmcore.LinearSVC(tol=1e-7, **shared).fit(X, y)
    assert_same(fitted, peer, 1e-4)
    assert 0 < np.count_nonzero(fitted.coef_) == np.count_nonzero(peer.coef_) < X.shape[1]


@pytest.mark.parametrize("shape", SHAPES)
def test_l1_regression_is_the_lasso(shape):
    X, y = problem(shape, 0)
    peer = linear_model.Lasso(alpha=1 / (2 * len(y)), tol=1e-12, max_iter=10**5).fit(dense(X), y)
    fitted = svmcore.LinearSVR(loss="squared_epsilon_insensitive", penalty="l1", tol=1e-8).fit(X, y)
    assert_same(fitted, peer, 1e-5)


def test_l1_logistic_meets_its_conditions():
    X, y = problem("wide sparse")
    fitted = svmcore.LogisticRegression(C=10, penalty="l1").fit(X, y)
    errors = 10 * (y - fitted.predict_proba(X)[:, 1])
    pull, w = X.T @ errors, fitted.coef_[0]
    assert 0 < np.count_nonzero(w) < len(y)
    np.testing.assert_allclose(pull[w != 0], np.sign(w[w != 0]), atol=1e-3)
    assert np.abs(pull).max() < 1.001
    assert abs(errors.sum()) < 1e-3


@pytest.mark.parametrize("max_iter", [1, 3, 1000])
@pytest.mark.parametrize("shape", ["tall", "wide sparse"])
@pytest.mark.parametrize(
    ("loss", "penalty", "classes"),
    [
        ("hinge", "l2", 2),
        ("squared_hinge", "l2", 3),
        ("squared_hinge", "l1", 2),
        ("logistic", "l2", 2),
        ("logistic", "l2", 3),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_report_brackets_the_optimum_even_when_cut_short(
    loss, penalty, classes, shape, max_iter
):
    X, y = problem(shape, classes)
    task = "logistic" if loss == "logistic" else "linear_svc"
    asked = {"task": task, "loss": loss, "penalty": penalty}
    model = svmcore.train(X, y, max_iter=max_iter, **asked)
    fitted = SimpleNamespace(coef_=model.coef, intercept_=model.intercept)
    report, best = model.report, svmcore.train(X, y, tol=1e-7, **asked).report.primal_objective
    assert report.primal_objective == pytest.approx(objective(fitted, X, y, loss, penalty=penalty))
    assert -report.dual_objective * (1 - 1e-12) <= best <= report.primal_objective * (1 + 1e-7)
    assert report.converged == (report.gap <= report.tol)


@pytest.mark.parametrize("shape", ["tall", (60, 500, 1.0)])
@pytest.mark.parametrize(
    "estimator",
    [
        svmcore.LinearSVC(),
        svmcore.LinearSVC(loss="hinge"),
        svmcore.LinearSVC(penalty="l1"),
        svmcore.LogisticRegression(),
        svmcore.LinearSVR(),
        svmcore.Ridge(),
    ],
    ids=repr,
)
def test_defaults_converge_on_wild_scales_and_offsets(estimator, shape):
    X, y = problem(shape)
    X = X * np.geomspace(1e-3, 1e5, X.shape[1])
    coef = estimator.fit(X, y).coef_
    primal = estimator.model_.report.primal_objective
    assert estimator.fit(X + 1e6, y).model_.report.converged
    assert estimator.model_.report.primal_objective == pytest.approx(primal, rel=1e-3, abs=1e-6)
    assert np.abs(coef).max() > 0


@pytest.mark.parametrize("shape", [(1100, 5, 1.0), (1100, 2000, 0.01)])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 3), ("SVR", 0)])
def test_the_linear_kernel_keeps_its_dual_promise_without_kernel_values(name, classes, shape):
    X, y = problem(shape, classes)
    weights = np.random.RandomState(2).randint(0, 4, len(y))
    parameters = {"kernel": "linear", "C": 2}
    fitted = getattr(svmcore, name)(**parameters).fit(X, y, weights)
    assert fitted.model_.report.kernel_values == 0
    assert true_gap(name, fitted, X, y, parameters, weights=weights) <= 1e-3
    peer = getattr(svmcore, name)(precision="float32", **parameters).fit(X, y, weights)
    assert peer.model_.report.kernel_values > 0
    assert fitted.coef_.shape == peer.coef_.shape
    np.testing.assert_allclose(dense(fitted.coef_), dense(peer.coef_), atol=0.02)
    np.testing.assert_allclose(fitted.intercept_, peer.intercept_, atol=0.02)


def test_the_linear_kernel_supports_probabilities_offsets_and_the_squared_hinge():
    X, y = problem((700, 4, 1.0))
    expected = svmcore.SVC(kernel="linear", probability=True, precision="float32").fit(X, y)
    fitted = svmcore.SVC(kernel="linear", probability=True).fit(X + 1e7, y)
    np.testing.assert_allclose(fitted.predict_proba(X + 1e7), expected.predict_proba(X), atol=0.03)
    squared = svmcore.SVC(kernel="linear", loss="squared_hinge", tol=1e-7).fit(X, y)
    assert_same(squared, smooth_optimum(X, 2 * y - 1, one_sided=True), 1e-5)


def test_the_published_objective_on_a9a(shared_data):
    X, y = datasets.libsvm_file(shared_data / "a9a.xz", 123)
    fitted = svmcore.LinearSVC(loss="hinge").fit(X, y)
    assert 11433 < objective(fitted, X, y, "hinge") <= 11433.6
