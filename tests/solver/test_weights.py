"""A weight of k means k copies of a row."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import CLASSIFIERS, ESTIMATORS, blobs, make, problem, scores, true_gap

import svmcore
from svmcore._engines.solution import Coefficients
from svmcore._engines.training_set import TrainingSet
from svmcore._spec.options import Options
from svmcore.kernels import RBF

COPIES = np.random.RandomState(5).randint(0, 4, 60)
REPEATED = np.arange(60).repeat(COPIES)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_weights_equal_repeated_rows(name, kernel, form):
    X, y = problem(name, 60, classes=3, zeros=0.2)
    options = {"kernel": kernel, "class_weight": "balanced", "nu": 0.8, "coef0": 0.5}
    weighted = make(name, **options).fit(form(X), y, sample_weight=COPIES)
    repeated = make(name, **options).fit(form(X[REPEATED]), y[REPEATED])
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-9)
    assert COPIES[weighted.support_].all()
    assert true_gap(weighted, X, y, COPIES) <= 1e-3
    assert true_gap(repeated, X[REPEATED], y[REPEATED]) <= 1e-3


@pytest.mark.parametrize("name", ESTIMATORS)
def test_weights_equal_repeated_rows_with_a_kernel_from_the_caller(name):
    X, y = problem(name, 60, classes=3)
    kernel = RBF(0.3)
    expected = scores(make(name, gamma=0.3, tol=1e-8).fit(X[REPEATED], y[REPEATED]), X)
    for rows, weights in ((np.arange(60), COPIES), (REPEATED, None)):
        by_matrix = make(name, kernel="precomputed", tol=1e-8)
        by_matrix.fit(kernel(X[rows]), y[rows], sample_weight=weights)
        assert_allclose(scores(by_matrix, kernel(X, X[rows])), expected, atol=1e-6)
        by_function = make(name, kernel=kernel.__call__, tol=1e-8)
        by_function.fit(X[rows].tolist(), y[rows], sample_weight=weights)
        assert_allclose(scores(by_function, X.tolist()), expected, atol=1e-6)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_probabilities_take_weights_as_repeated_rows(name):
    X, y = blobs(60, classes=3)
    weighted = make(name, probability=True).fit(X, y, sample_weight=COPIES)
    repeated = make(name, probability=True).fit(X[REPEATED], y[REPEATED])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_row_of_weight_zero_has_no_effect_however_wild(name):
    X, y = problem(name, 500)
    X[:3] = [[1e300], [-1e300], [1e-300]]
    weighted = make(name).fit(X, y, sample_weight=np.arange(500) >= 3)
    dropped = make(name).fit(X[3:], y[3:])
    assert_array_equal(weighted.support_, dropped.support_ + 3)
    assert_array_equal(weighted.dual_coef_, dropped.dual_coef_)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_equal_rows_with_fractional_weights_stay_within_their_own_bounds(name):
    X, y = problem(name, 40, classes=3)
    rng = np.random.RandomState(0)
    rows, weights = rng.randint(40, size=900), rng.rand(900) * (rng.rand(900) < 0.9)
    fitted = make(name, C=0.2).fit(X[rows], y[rows], sample_weight=weights)
    assert true_gap(fitted, X[rows], y[rows], weights) <= 1e-3


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_one_weight_for_all_rows_is_a_factor_of_C(name):
    X, y = problem(name)
    weighted = make(name, C=1, tol=1e-8).fit(X, y, sample_weight=0.25)
    assert_allclose(
        scores(weighted, X), scores(make(name, C=0.25, tol=1e-8).fit(X, y), X), atol=1e-6
    )


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_one_class_with_weight_is_always_predicted(name, classes, probability, tmp_path):
    X, y = blobs(classes=classes)
    for kept in range(classes):
        fitted = make(name, probability=probability).fit(X, y, sample_weight=y == kept)
        fitted.model_.save(tmp_path / "model")
        for predictor in (fitted, svmcore.load(tmp_path / "model")):
            assert (predictor.predict(X) == kept).all()
        assert fitted.support_vectors_.shape == (0, 3)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_a_tube_that_holds_every_row_has_no_support_vectors(kernel, form, tmp_path):
    X, y = blobs()
    X = X @ X.T if kernel == "precomputed" else form(X)
    fitted = svmcore.SVR(kernel=kernel, epsilon=10).fit(X, 2 + y)
    assert fitted.dual_coef_.shape == (1, 0)
    fitted.model_.save(tmp_path / "model")
    assert_array_equal(svmcore.load(tmp_path / "model").predict(X), np.full(60, 2.5))


def test_a_nu_that_only_some_pairs_cannot_have_is_lowered_for_them():
    X, y = blobs(90, classes=3, apart=4)
    weights = np.where(y == 2, 0.3, 1)
    with pytest.warns(UserWarning, match="classes 0 and 2 allow at most 0.46"):
        model = svmcore.train(X, y, task="nu_svc", gamma=0.1, tol=1e-8, sample_weight=weights)
    unaffected = svmcore.train(X[y < 2], y[y < 2], task="nu_svc", gamma=0.1, tol=1e-8)
    assert_allclose(model.decision_function(X)[:, 0], -unaffected.decision_function(X), atol=1e-6)
    assert (model.predict(X) == 2).any()


def test_past_the_largest_nu_a_lighter_class_keeps_losing_ground():
    X, y = blobs(90, apart=4)
    shares = []
    for factor in (3.3, 5, 1000):
        with pytest.warns(UserWarning, match="nu is infeasible"):
            shares.append(svmcore.NuSVC(class_weight={0: factor}).fit(X, y).predict(X).mean())
    assert shares[0] > shares[1] > shares[2]


def test_a_light_row_does_not_spoil_the_shares_of_its_heavy_copy():
    rng = np.random.default_rng(0)
    X, weights = np.tile(rng.normal(size=(40, 2)), (2, 1)), np.repeat([1.1e-9, 1.3], 40)
    options = Options.checked("svr", C=0.7)
    data = TrainingSet.checked(X, X[:, 0], RBF(), options, sample_weight=weights)
    totals = rng.uniform(1e-9, 3e-9, (1, 40))
    rows, values = data.to_rows(Coefficients(np.arange(40), totals), np.array([0.7]))
    assert len(rows) == 80
    errors = np.abs(np.bincount(data.member_of_row[rows], values[0]) / totals[0] - 1)
    assert (errors <= data.sharing_errors()).all()
