"""Solutions agree with scikit-learn's, and reports with their definitions."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    CLASSIFIERS,
    ESTIMATORS,
    blobs,
    exact_kernel,
    fit_and_listen,
    make,
    problem,
    scores,
    true_gap,
)

import svmcore
from benchmarks.referee import dense


def quadratic(A, B):
    return (1 + dense(A @ B.T) / 4) ** 2


KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf"},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
    "function": {"kernel": quadratic},
}
FORMS = {"dense": np.asarray, "sparse": sp.csr_array}


def fit_both(name, X, y, **parameters):
    parameters = {"tol": 1e-7, "nu": 0.73, "decision_function_shape": "ovo"} | parameters
    return [make(name, library, **parameters).fit(X, y) for library in (svmcore, sklearn.svm)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_outputs_match_scikit_learn(name, kernel, form):
    X, y = problem(name, 120, classes=3, zeros=0.3)
    X, new = FORMS[form](X[:90] + (X[:90] > 0)), FORMS[form](X[90:])
    ours, theirs = fit_both(name, X, y[:90], **KERNELS[kernel])
    expected = scores(theirs, new)
    assert expected.std() > 0.01
    assert_allclose(scores(ours, new), expected, atol=1e-3 * expected.std())
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)
    assert sp.issparse(ours.dual_coef_) == sp.issparse(theirs.dual_coef_)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_precomputed_kernel_matches_scikit_learn(name):
    X, y = problem(name, 120, classes=3)
    K = svmcore.kernels.RBF(0.3)(X, X[:90])
    ours, theirs = fit_both(name, K[:90], y[:90], kernel="precomputed")
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(scores(ours, K[90:]), scores(theirs, K[90:]), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes_match_scikit_learn(name, classes):
    X, y = problem(name, classes=classes)
    ours, theirs = fit_both(name, X, y, gamma=0.5)
    for attribute in ("support_", "support_vectors_", "n_support_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
    ours, theirs = fit_both(name, X + 1, y, kernel="linear")
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_votes_match_scikit_learn(name, break_ties):
    X, y = blobs(100, classes=5, features=2)
    new = np.random.RandomState(1).randn(500, 2)
    options = {"decision_function_shape": "ovr", "break_ties": break_ties, "gamma": 3}
    ours, theirs = fit_both(name, X, y, **options)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weights_match_scikit_learn(class_weight):
    X, y = blobs(100, classes=4)
    ours, theirs = fit_both("SVC", X, np.minimum(y, 2), class_weight=class_weight)
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def objectives(name, fitted, X, y, weights):
    """The primal and the dual objective, from the model alone."""
    coef, vectors, f = fitted.dual_coef_[0], fitted.support_vectors_, scores(fitted, X)
    half_norm = coef @ exact_kernel(fitted)(vectors, vectors) @ coef / 2
    if name == "OneClassSVM":
        reward = fitted.nu * weights.sum() * fitted.offset_[0]
        return half_norm + weights @ np.maximum(-f, 0) - reward, half_norm
    if name == "SVC":
        loss = weights @ np.maximum(1 - (2 * y - 1) * f, 0)
        return half_norm + fitted.C * loss, half_norm - np.abs(coef).sum()
    loss = weights @ np.maximum(np.abs(y - f) - fitted.epsilon, 0)
    linear = fitted.epsilon * np.abs(coef).sum() - y[fitted.support_] @ coef
    return half_norm + fitted.C * loss, half_norm + linear


@pytest.mark.parametrize("max_iter", [-1, 25])
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_the_reports_objectives_match_their_definitions(name, max_iter):
    X, y = problem(name, 150)
    weights = np.random.RandomState(0).randint(0, 4, 150).astype(float)
    fitted = make(name, C=3, max_iter=max_iter)
    assert len(fit_and_listen(fitted, X, y, sample_weight=weights)) == (max_iter > 0)
    report = fitted.model_.report
    primal, dual = objectives(name, fitted, X, y, weights)
    assert report.primal_objective == pytest.approx(primal, rel=1e-9)
    assert report.dual_objective == pytest.approx(dual, rel=1e-9)
    assert report.duality_gap == pytest.approx(primal + dual, rel=1e-5)
    assert report.gap == pytest.approx(true_gap(fitted, X, y, weights), rel=1e-6)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_duality_gap_closes(name):
    X, y = problem(name, 600, classes=3)
    loose, tight = (make(name, tol=tol).fit(X, y).model_.report for tol in (1e-2, 1e-8))
    assert 0 <= tight.duality_gap < 1e-4 * loose.duality_gap
    assert loose.duality_gap < 0.01 * abs(loose.dual_objective)
    assert tight.iterations > loose.iterations > 0
    assert tight.kernel_values > 0
    assert tight.seconds > 0


def test_a_hard_margin_with_a_known_answer():
    model = svmcore.train([[0, 0], [2, 2], [2, 0], [3, 0]], [0, 0, 1, 1], kernel="linear", C=np.inf)
    assert_allclose(model.coef, [[1, -1]], atol=2e-3)
    assert_allclose(model.intercept, [-1], atol=2e-3)
    assert model.report.primal_objective == pytest.approx(1, abs=5e-3)
    assert model.report.dual_objective == pytest.approx(-1, abs=5e-3)
