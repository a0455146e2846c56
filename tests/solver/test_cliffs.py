"""A change that leaves a problem the same, or nearly, leaves its work about the same."""

import numpy as np
import pytest
import scipy.sparse as sp
from problems import assert_same_bits, blobs, true_gap
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

import svmcore
from svmcore.kernels import RBF, Laplacian, Linear

C, GAMMA = 8, 32


def islands(rows=3000):
    """Groups so far apart that most kernel values are negligible."""
    rng = np.random.RandomState(0)
    X = np.hstack([rng.rand(rows, 6), np.eye(20)[rng.randint(20, size=rows)]])
    return X, np.sin(9 * X[:, 0]) + np.cos(7 * X[:, 1]) + 0.3 * rng.randn(rows) > 0


def rbf(A, B, gamma=GAMMA):
    if sp.issparse(A):
        return rbf_kernel(A, B, gamma=gamma)
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def with_cells(X, count, value):
    X = X.copy()
    X[np.arange(count), np.arange(count) % 3] = value
    return X


@pytest.fixture(scope="module")
def plain():
    report = svmcore.train(*islands(), C=C, gamma=GAMMA).report
    assert (report.method, report.precision) == ("nearby", "float32")
    return report


def assert_as_cheap(plain, X, kernel, formula):
    y = islands()[1]
    fitted = svmcore.SVC(C=C, kernel=kernel).fit(X, y)
    report = fitted.model_.report
    assert (report.status, report.method, report.precision) == ("optimal", "nearby", "float32")
    assert report.kernel_values <= 2 * plain.kernel_values
    assert true_gap(fitted, X, y, kernel=formula) <= report.tol


TABLES = {
    "zeros": lambda X: np.hstack([X, np.zeros((len(X), 80))]),
    "constants": lambda X: np.hstack([X, np.full((len(X), 80), 1e4)]),
    "one far cell": lambda X: with_cells(X, 1, 60),
    "placeholders": lambda X: with_cells(X, 20, -999_999),
    "an offset": lambda X: X + 1e5,
    "sparse": lambda X: sp.hstack([sp.csr_matrix(X), sp.csr_matrix((len(X), 5000))], "csr"),
}


@pytest.mark.parametrize("change", TABLES)
def test_a_change_to_the_table_keeps_the_skipping(plain, change):
    assert_as_cheap(plain, TABLES[change](islands()[0]), RBF(GAMMA), rbf)


KERNELS = {
    "weighted": (1.5 * RBF(GAMMA), lambda A, B: 1.5 * rbf(A, B)),
    "product": (RBF(8) * RBF(24), rbf),
    "plus linear": (RBF(GAMMA) + 0.01 * Linear(), lambda A, B: rbf(A, B) + 0.01 * A @ B.T),
    "times laplacian": (
        RBF(GAMMA) * Laplacian(0.01),
        lambda A, B: rbf(A, B) * np.exp(-0.01 * cdist(A, B, "cityblock")),
    ),
}


@pytest.mark.parametrize("change", KERNELS)
def test_every_kernel_that_decays_skips(plain, change):
    assert_as_cheap(plain, islands()[0], *KERNELS[change])


def test_one_large_class_leaves_the_others_their_blocks():
    rng = np.random.RandomState(0)
    X = sp.random(2400, 3000, density=0.01, format="csr", random_state=rng)
    y = np.arange(2400) % 40
    even, uneven = (svmcore.train(X, labels).report for labels in (y, np.maximum(y, 14)))
    assert even.method == uneven.method == "class_blocks"
    assert even.kernel_values < len(y) ** 2
    # The class of 900 rows is in 25 pairs. They share its matrix, and only their audits do not.
    assert uneven.kernel_values < len(y) ** 2 + 25 * 900**2


@pytest.mark.parametrize(("apart", "rows_are_used"), [(12, True), (1, False)])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_kernel_gets_smo_only_for_few_support_vectors(apart, rows_are_used, classes):
    X, y = blobs(1800, classes, features=20, apart=apart)
    fitted = svmcore.SVC(kernel="linear").fit(X, y)
    assert (fitted.model_.report.method != "linear") == rows_are_used
    assert true_gap(fitted, X, y) <= fitted.tol


def test_a_sample_that_misleads_costs_only_a_short_try():
    X, y = blobs(20_000, features=5, apart=12)
    y[np.random.RandomState(3).choice(len(y), 30)] ^= 1
    fitted = svmcore.SVC(kernel="linear", C=100).fit(X * [1, 1, 1, 30, 300], y)
    assert (fitted.model_.report.status, fitted.model_.report.method) == ("optimal", "linear")


def test_the_method_is_stored(tmp_path):
    model = svmcore.train(*islands(600), gamma=GAMMA)
    model.save(tmp_path / "model")
    assert svmcore.load(tmp_path / "model").report.method == model.report.method is not None


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_a_large_c_takes_few_steps_for_each_free_variable(name):
    rng = np.random.RandomState(0)
    X = rng.randn(2500, 6)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.7 * rng.randn(len(X))
    y = y > 0 if name == "SVC" else y
    fitted, other = (
        getattr(svmcore, name)(C=1000, gamma=0.2, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2)
    )
    assert_same_bits(fitted.model_, other.model_)
    assert true_gap(fitted, X, y) <= fitted.tol
    free = np.count_nonzero(np.abs(fitted.dual_coef_) < 1000)
    assert free > 500
    assert fitted.model_.report.iterations < 150 * free


def test_noisy_rows_on_their_way_to_a_bound_are_left_to_the_rounds():
    """Newton's steps on the few free variables would each cost a pass, and settle few rows."""
    rng = np.random.RandomState(0)
    X = rng.randn(12_000, 20)
    report = svmcore.train(X, X[:, 0] + rng.randn(len(X)) > 0, kernel="poly", coef0=1).report
    assert report.status == "optimal"
    assert report.kernel_values < 4 * len(X) ** 2


@pytest.mark.parametrize("classes", [2, 5])
def test_more_features_than_rows_get_their_matrix_once(classes):
    X, y = blobs(500, classes, features=1300, apart=0.3)
    fitted = svmcore.SVC(C=10).fit(X, y)
    report = fitted.model_.report
    assert (report.status, report.method, report.precision) == ("optimal", "matrix", "float64")
    assert report.kernel_values <= len(X) ** 2
    assert true_gap(fitted, X, y) <= fitted.tol
    forced = svmcore.SVC(C=10, precision="float32").fit(X, y)
    assert true_gap(forced, X, y) <= forced.tol
