"""Fits that float64 alone would misjudge: "optimal" must be true, and must not be withheld."""

import warnings

import numpy as np
import pytest
from extended_referee import extended_gap, needs_extended_precision, wide_gram
from problems import ESTIMATORS, blobs, fit_and_listen, make

import svmcore
from svmcore import kernels


def assert_truly_optimal(model, X, y, **problem):
    gap, _ = extended_gap(model, wide_gram(model.kernel, X, X[model.support]), y, **problem)
    assert model.report.status == "optimal"
    assert gap <= model.report.tol


@needs_extended_precision
@pytest.mark.parametrize("rows", [300, 900])
def test_rbf_on_distant_clusters_reaches_a_tight_tolerance(rows):
    rng = np.random.default_rng(rows)
    local = rng.normal(size=(rows, 2))
    X = local + 400 * rng.normal(size=(6, 2))[np.arange(rows) % 6]
    y = local[:, 0] * local[:, 1] + 0.3 * rng.normal(size=rows) > 0
    assert_truly_optimal(svmcore.train(X, y, C=2000, gamma=0.05, tol=1e-9), X, y, C=2000)


@needs_extended_precision
@pytest.mark.parametrize("first_column", ["age", "unix time"])
def test_a_linear_kernel_reaches_the_optimum_on_unscaled_columns(first_column):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 3))
    X = np.round([45, 5e4, 2e5] + z * [15, 2e4, 8e4])
    y = z[:, 0] + z[:, 1] + rng.normal(size=300) > 0
    X[:, 0] += 1.7e9 * (first_column == "unix time")
    model = svmcore.train(X, y, kernel="linear")
    assert_truly_optimal(model, X - X[0], y)
    assert model.dual_coef.astype(np.longdouble).sum() == pytest.approx(0, abs=1e-17)


@needs_extended_precision
@pytest.mark.parametrize("cell", [99, 999, -9999])
def test_one_outlying_cell_does_not_end_a_polynomial_fit(cell):
    X = np.random.default_rng(1).normal(size=(700, 6))
    y = X[:, 0] * X[:, 1] > X[:, 2]
    X[5, 4] = cell
    assert_truly_optimal(svmcore.train(X, y, kernel="poly", coef0=1, gamma=0.2), X, y)


def test_a_row_that_rounding_puts_beyond_reach_does_not_spoil_the_model():
    X = np.random.default_rng(3).normal(size=(700, 6))
    y = X[:, 0] * X[:, 1] > X[:, 2]
    X[5, 4] = 999_999
    with pytest.warns(svmcore.ConvergenceWarning, match="rounding"):
        model = svmcore.train(X, y, kernel="poly", coef0=1, gamma=0.2)
    assert (model.predict(X) == y).mean() > 0.97


@needs_extended_precision
@pytest.mark.parametrize("task", ["svr", "nu_svr"])
def test_targets_far_from_zero_allow_a_tight_tolerance(task):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = 1e10 + np.sin(X[:, 0])
    assert_truly_optimal(svmcore.train(X, y, task=task, tol=1e-9), X, y)


@pytest.mark.parametrize("kernel", ["poly", "rbf", kernels.RBF() + kernels.Linear()])
def test_labels_are_the_signs_of_the_decision_values_on_wide_rows(kernel):
    X = 0.3 * (np.random.default_rng(5).random((150, 6000)) < 0.6)
    model = svmcore.train(X, task="one_class", kernel=kernel)
    values = model.decision_function(X)
    np.testing.assert_array_equal(model.predict(X) > 0, values > 0)
    assert [model.predict(X[[k]])[0] > 0 for k in range(10)] == list(values[:10] > 0)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize("rows", [150, 900])
@pytest.mark.parametrize("nu", [0.002, 0.03, 0.4])
def test_one_class_flags_at_most_nu_of_its_training_rows(nu, rows, kernel):
    rng = np.random.default_rng(rows)
    X, weights = 1 + rng.normal(size=(rows, 15)).round(1), rng.integers(1, 4, rows)
    fitted = svmcore.OneClassSVM(nu=nu, kernel=kernel).fit(X, sample_weight=weights)
    flagged = np.average(fitted.predict(X) < 0, weights=weights)
    supporting = weights[fitted.support_].sum() / weights.sum()
    assert flagged <= nu <= supporting
    assert flagged > nu / 2 or nu < 0.4


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_four_rows_with_absurd_parameters_end_at_once(name, kernel):
    tables = [[0, 0], [1, 1], [0, 1], [1, 0]], [[0.3, 1], [0.3, 1], [2, -1], [5, 7]]
    for X in tables:
        for C, tol in [(1e300, 1e-3), (1e30, 1e-300), (1e-300, 1e-300), (1, 5e-324), (1, 1e300)]:
            fitted = make(name, kernel=kernel, C=C, tol=tol)
            fit_and_listen(fitted, X, [0, 1, 0, 1] if X is tables[1] else [0, 0, 1, 1])
            report = fitted.model_.report
            assert report.iterations < 20_000, (C, tol)
            numbers = report.gap, report.dual_objective, report.primal_objective
            assert np.isfinite([*numbers, *fitted.intercept_, *fitted.predict(X)]).all(), (C, tol)


@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_max_time_breaks_off_the_starting_gradient(name):
    X, y = blobs(60_000, features=30)
    fitted = make(name, max_time=1e-3)
    with warnings.catch_warnings(action="ignore"):
        report = fitted.fit(X, y).model_.report
    assert report.status == "max_time"
    assert report.kernel_values < 0.25 * len(X) * len(X) / 2
    assert np.isfinite(fitted.intercept_).all()
