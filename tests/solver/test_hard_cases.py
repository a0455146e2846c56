"""The promise: a fit passes the float64 referee, or warns with its gap and the remedy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from problems import ESTIMATORS, blobs, fit_and_listen, make, problem, scores, true_gap

import svmcore

# One size is solved in float64 as a single tile, the other starts in float32.
SIZES = pytest.mark.parametrize("rows", [40, 700])
FEW_STEPS = 30_000


def with_outlier(X):
    return np.vstack([np.full(X.shape[1], 1e7), X[1:]])


def twice(X):
    """Rows 2k and 2k + 1, whose labels differ, become equal."""
    return np.vstack([X[:20:2].repeat(2, axis=0), X[20:]])


SOLVABLE = {
    "offset 1e4": (lambda X: X + 1e4, {}),
    "offset 1e9": (lambda X: X + 1e9, {}),
    "sparse offset": (lambda X: sp.csr_array(X + 1e7), {}),
    "float32 offset": (lambda X: (X + 1e4).astype(np.float32), {}),
    "scale 1e-100": (lambda X: X * 1e-100, {}),
    "scale 1e100": (lambda X: X * 1e100, {}),
    "uneven scales": (lambda X: X * [1e-4, 1, 1e2, 1e4], {"gamma": 1.0}),
    "outlier": (with_outlier, {"gamma": 0.3}),
    "opposite duplicates": (twice, {"nu": 0.7}),
    "gamma 1e4": (np.asarray, {"gamma": 1e4}),
    "gamma 1e300": (np.asarray, {"gamma": 1e300}),
    "C 1e-300": (np.asarray, {"C": 1e-300}),
    "C 1e4": (np.asarray, {"C": 1e4, "gamma": 5.0}),
    "nu 1e-9": (np.asarray, {"nu": 1e-9, "gamma": 30.0}),
    "nu 1": (np.asarray, {"nu": 1.0}),
    "tol 1e-9": (np.asarray, {"tol": 1e-9, "gamma": 2.0}),
}
DOUBTFUL = {
    "linear on uneven scales": (lambda X: X * [1e-4, 1, 1e2, 1e5], {"kernel": "linear"}),
    "polynomial with an offset": (lambda X: X + 1e3, {"kernel": "poly"}),
    "polynomial with an outlier": (with_outlier, {"kernel": "poly", "gamma": 0.3}),
    "degree 25": (np.asarray, {"kernel": "poly", "degree": 25, "coef0": 1}),
    "indefinite polynomial": (np.asarray, {"kernel": "poly", "degree": 2, "coef0": -3}),
    "indefinite sigmoid": (np.asarray, {"kernel": "sigmoid", "gamma": 3.0, "coef0": 1}),
    "equal rows": (np.ones_like, {}),
    "gamma 0": (np.asarray, {"gamma": 0.0}),
    "gamma 1e-12": (np.asarray, {"gamma": 1e-12, "C": 1e10}),
    "C 1e15 on duplicates": (twice, {"C": 1e15}),
    "C 1e100": (np.asarray, {"C": 1e100}),
    "tol 1e-300": (np.asarray, {"tol": 1e-300}),
    "forced float32": (np.asarray, {"precision": "float32", "C": 1e5, "tol": 1e-7}),
}


@SIZES
@pytest.mark.parametrize("case", SOLVABLE)
def test_awkward_problems_are_solved(case, rows):
    change, parameters = SOLVABLE[case]
    for name in ESTIMATORS:
        X, y = problem(name, rows)
        X = change(X)
        fitted = make(name, **parameters).fit(X, y)
        assert true_gap(fitted, X, y) <= fitted.tol, name
        assert np.isfinite(scores(fitted, X)).all()


@SIZES
@pytest.mark.parametrize("case", DOUBTFUL)
def test_extreme_problems_are_solved_or_say_that_they_are_not(case, rows):
    change, parameters = DOUBTFUL[case]
    for name in ESTIMATORS:
        X, y = problem(name, rows)
        X = change(X)
        fitted = make(name, max_iter=FEW_STEPS, **parameters)
        messages = fit_and_listen(fitted, X, y)
        report = fitted.model_.report
        assert len(messages) == fitted.fit_status_ == (not report.converged)
        if report.status == "no_margin":
            assert "margin" in messages[0] and "its gap" not in messages[0]
        elif messages:
            assert f"its gap is {report.gap:.3g}" in messages[0]
        else:
            assert true_gap(fitted, X, y) <= fitted.tol, name
        assert np.isfinite(scores(fitted, X)).all()


@SIZES
@pytest.mark.parametrize("exponents", [(-200, -200), (-12, 1), (-2, 2)])
def test_extreme_weights(exponents, rows):
    weights = 10 ** np.random.RandomState(0).uniform(*exponents, rows)
    for name in ESTIMATORS:
        X, y = problem(name, rows)
        fitted = make(name, nu=0.2, gamma=2.0).fit(X, y, sample_weight=weights)
        assert true_gap(fitted, X, y, weights) <= 1e-3, name


@SIZES
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_offset_changes_no_prediction(kernel, rows):
    X, y = blobs(rows)
    near, far = (
        svmcore.train(X + offset, y, kernel=kernel, gamma=0.3, tol=1e-4).decision_function(
            X + offset
        )
        for offset in (0, 1e8)
    )
    assert_allclose(far, near, atol=5e-3)


@SIZES
@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_an_offset_in_the_targets_moves_only_the_intercept(name, rows):
    X, y = problem(name, rows)
    near, far = (make(name).fit(X, y + offset).predict(X) - offset for offset in (0, 1e9))
    assert_allclose(far, near, atol=5e-3)


@SIZES
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_hard_margin_separates_or_says_that_it_cannot(kernel, rows):
    X, y = blobs(rows, apart=8)
    fitted = svmcore.SVC(kernel=kernel, C=np.inf).fit(X, y)
    assert ((2 * y - 1) * fitted.decision_function(X)).min() == pytest.approx(1, abs=1e-3)
    (message,) = fit_and_listen(fitted, twice(X), y)
    assert "not separable" in message
    assert fitted.model_.report.status == "no_margin"


@SIZES
def test_a_vanishing_nu_margin_says_to_raise_nu(rows):
    X, y = blobs(rows, apart=0.2)
    (message,) = fit_and_listen(svmcore.NuSVC(kernel="linear", nu=0.05), X, y)
    assert "Raise nu" in message


@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_a_regression_that_has_no_solution_ends(kernel):
    X, y = problem("SVR", 150, features=1)
    (message,) = fit_and_listen(svmcore.SVR(kernel=kernel, C=np.inf), X, y)
    assert "finite C" in message


@SIZES
@pytest.mark.parametrize(
    ("scale", "parameters"),
    [
        (1e200, {}),
        (1e200, {"kernel": "linear"}),
        (1e200, {"gamma": 1.0}),
        (1.0, {"kernel": "poly", "degree": 400, "gamma": 10.0}),
    ],
)
def test_a_kernel_that_overflows_is_refused(scale, parameters, rows):
    X, y = blobs(rows)
    with pytest.raises(ValueError, match=r"overflows.*scale"):
        svmcore.train(X * scale, y, **parameters)


def test_overflow_in_prediction_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="overflows"):
        svmcore.train(X, y, kernel="poly").predict(X * 1e200)


def test_badly_scaled_features_that_slow_a_fit_are_pointed_out():
    X, y = blobs(200, features=30)
    with pytest.warns(UserWarning, match="badly scaled.*StandardScaler"):
        svmcore.train(X * np.geomspace(1, 1e4, 30), y, kernel="poly", coef0=1, C=1e9, max_iter=50)


@pytest.mark.parametrize(
    ("rows", "parameters", "precision"),
    [
        (100, {}, "float64"),
        (1000, {}, "float32"),
        (1000, {"tol": 1e-7}, "float64"),
        (1000, {"gamma": 1e6}, "float64"),
        (1000, {"C": 1e6, "gamma": 1e-4}, "float64"),
        (100, {"precision": "float32"}, "float32"),
        (1000, {"precision": "float64"}, "float64"),
    ],
)
def test_the_choice_of_precision(rows, parameters, precision):
    X, y = blobs(rows)
    fitted = svmcore.SVC(**parameters).fit(X, y)
    assert fitted.model_.report.precision == precision
    assert true_gap(fitted, X, y) <= fitted.tol


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(svmcore.ConvergenceWarning) as seen:
        svmcore.SVC(max_iter=1).fit(*blobs())
    assert seen[0].filename == __file__


@pytest.mark.parametrize("rows", [150, 700])
@pytest.mark.parametrize(
    ("name", "stretch", "parameters"),
    [
        ("SVC", 1, {"kernel": "linear", "C": 1e7}),
        ("SVC", [1e-2, 1, 1e2, 1e4], {"kernel": "linear"}),
        ("SVC", 1, {"C": 1e6, "gamma": 0.01}),
        ("SVR", 1, {"kernel": "poly", "coef0": 1, "C": 1e5}),
        ("NuSVR", 1, {"kernel": "linear", "C": 1e6}),
    ],
)
def test_nearly_flat_problems_need_few_steps(name, stretch, parameters, rows):
    """Steps on two variables alone would need millions here."""
    X, y = problem(name, rows)
    fitted = make(name, max_iter=300_000, **parameters).fit(X * stretch, y)
    assert true_gap(fitted, X * stretch, y) <= 1e-3


@pytest.mark.parametrize("levels", [60, 400])
def test_indicators_beside_raw_numbers_need_no_more_steps_than_centred_ones(levels):
    """Such a table is sparse. With many levels it stays so, and cannot be centred."""
    rng = np.random.RandomState(0)
    numbers = rng.randn(1500, 3)
    y = np.sin(3 * numbers[:, 0]) * numbers[:, 1] + 0.1 * rng.logistic(size=1500) > 0
    indicators = 0.02 * np.eye(levels)[rng.randint(levels, size=1500)]
    centred, raw = (np.hstack([numbers + offset, indicators]) for offset in (0, 50))
    steps = svmcore.train(centred, y, C=100, gamma=1).report.iterations
    fitted = svmcore.SVC(C=100, gamma=1, max_iter=10 * steps).fit(raw, y)
    assert true_gap(fitted, centred, y) <= 1e-3
