"""Kernels on vectors and their algebra, against plain NumPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.model_selection import GridSearchCV

import svmcore
from svmcore import kernels
from svmcore.kernels import (
    RBF,
    ChiSquared,
    Cosine,
    Exponential,
    Function,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Power,
    Sigmoid,
    Tanimoto,
)


def dot(A, B):
    return A @ B.T


def lp(A, B, p):
    return (np.abs(A[:, None] - B) ** p).sum(axis=2)


def rbf(A, B):
    return np.exp(-0.3 * lp(A, B, 2))


def chi2(A, B):
    total = A[:, None] + B
    return ((A[:, None] - B) ** 2 / np.where(total > 0, total, 1)).sum(axis=2)


def ratio(above, below):
    return above / np.where(below > 0, below, np.inf)


def normalized(formula):
    def values(A, B):
        norms = np.sqrt(np.outer(np.diag(formula(A, A)), np.diag(formula(B, B))))
        return ratio(formula(A, B), norms)

    return values


MINMAX = Tanimoto(counts="minmax")
FORMULAS = {
    Linear(): dot,
    Polynomial(3, 0.5, 1.0): lambda A, B: (0.5 * dot(A, B) + 1) ** 3,
    Polynomial(2, 1.0): lambda A, B: dot(A, B) ** 2,
    Sigmoid(0.02, -0.5): lambda A, B: np.tanh(0.02 * dot(A, B) - 0.5),
    RBF(0.3): rbf,
    RBF(sigma=4): lambda A, B: np.exp(-lp(A, B, 2) / 4),
    Laplacian(sigma=5): lambda A, B: np.exp(-lp(A, B, 1) / 5),
    Exponential(0.7): lambda A, B: np.exp(-0.7 * np.sqrt(lp(A, B, 2))),
    ChiSquared(0.4): lambda A, B: np.exp(-0.4 * chi2(A, B)),
    Intersection(): lambda A, B: np.minimum(A[:, None], B).sum(axis=2),
    Cosine(): normalized(dot),
    MINMAX: lambda A, B: ratio(*(f(A[:, None], B).sum(2) for f in (np.minimum, np.maximum))),
    Tanimoto(): lambda A, B: ratio(dot(A, B), dot(A, B) + lp(A, B, 2)),
    Power(): lambda A, B: -np.sqrt(lp(A, B, 2)),
    Power(1.5): lambda A, B: -(lp(A, B, 2) ** 0.75),
    RBF(0.3) + 0.1 * Linear() + Power(): lambda A, B: (
        rbf(A, B) + 0.1 * dot(A, B) - np.sqrt(lp(A, B, 2))
    ),
    RBF(0.3) * (Linear() + 1) ** 2: lambda A, B: rbf(A, B) * (dot(A, B) + 1) ** 2,
    (RBF(0.3) + Linear() / 2).normalized(): normalized(lambda A, B: rbf(A, B) + dot(A, B) / 2),
    RBF(0.3).on([4, 0, -1]) + Linear().on(slice(2, None)): lambda A, B: (
        rbf(A[:, [4, 0, -1]], B[:, [4, 0, -1]]) + dot(A[:, 2:], B[:, 2:])
    ),
    (Cosine().on([0, 2]) * RBF(0.3)).on(range(1, 6)): lambda A, B: (
        normalized(dot)(A[:, [1, 3]], B[:, [1, 3]]) * rbf(A[:, 1:6], B[:, 1:6])
    ),
    RBF(0.3).scaled([2, 0, 0.5]).on([5, 1, 2]) * Cosine(): lambda A, B: (
        rbf(A[:, [5, 2]] * [2, 0.5], B[:, [5, 2]] * [2, 0.5]) * normalized(dot)(A, B)
    ),
}


def samples(kernel, rows, columns=8, density=0.7, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    X[0] = 0
    return np.abs(X) if isinstance(kernel, ChiSquared | Intersection) or kernel == MINMAX else X


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
@pytest.mark.parametrize(("columns", "density"), [(8, 0.7), (1200, 0.01)])
def test_kernel_equals_its_formula_dense_and_sparse(kernel, columns, density):
    A, B = (samples(kernel, rows, columns, density, seed=rows) for rows in (13, 29))
    B[5] = A[7]
    expected = FORMULAS[kernel](A, B)
    for left, right in [(A, B), (sp.csr_array(A), sp.csc_matrix(B)), (A, sp.csr_array(B))]:
        np.testing.assert_allclose(kernel(left, right), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "kernel", [*FORMULAS, Polynomial(2, 1.0, -1.0), RBF(30.0) + 100 * Sigmoid(1.0)], ids=repr
)
def test_a_kernel_knows_whether_it_is_positive(kernel):
    centring = np.eye(40) - 1 / 40
    eigenvalues = np.linalg.eigvalsh(centring @ kernel(samples(kernel, 40)) @ centring)
    assert kernel._known_positive == (eigenvalues[0] > -1e-10 * eigenvalues[-1])


@pytest.mark.parametrize("kernel", [k for k in FORMULAS if not isinstance(k, Sigmoid)], ids=repr)
def test_model_equals_libsvm_on_the_matrix_and_survives_its_file(kernel, tmp_path):
    X, queries = samples(kernel, 70), samples(kernel, 9, seed=1)
    y = np.abs(X[:, 0]) + np.abs(X[:, 3]) > 1
    formula = FORMULAS[kernel]
    peer = svm.SVC(kernel="precomputed", tol=1e-8).fit(formula(X, X), y)
    for form in (np.asarray, sp.csr_array):
        model = svmcore.train(form(X), y, kernel=kernel, tol=1e-8)
        values = model.decision_function(queries)
        np.testing.assert_allclose(values, peer.decision_function(formula(queries, X)), atol=2e-4)
        model.save(tmp_path / "model")
        loaded = svmcore.load(tmp_path / "model")
        assert loaded.kernel == model.kernel
        np.testing.assert_array_equal(loaded.decision_function(queries), values)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_every_estimator_takes_a_combination(name):
    kernel = Laplacian(0.3).on([0, 1, 2]) + 0.5 * Exponential(0.4) + Power()
    X = samples(kernel, 450)  # enough rows for the float32 path
    y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(float)
    ours = getattr(svmcore, name)(kernel=kernel, tol=1e-4).fit(X, y)
    peer = getattr(svm, name)(kernel="precomputed", tol=1e-6).fit(kernel(X), y)
    method = "predict" if name.endswith("SVR") else "decision_function"
    expected = getattr(peer, method)(kernel(X))
    np.testing.assert_allclose(getattr(ours, method)(X), expected, atol=2e-3)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_tanimoto_on_bits_is_jaccards_index(form):
    bits = np.random.default_rng(0).random((700, 2048)) < 0.015
    y = bits[:, :100].sum(axis=1) > bits[:, 100:200].sum(axis=1)
    jaccard = 1 - cdist(bits[:60], bits, "jaccard")
    for kernel in (Tanimoto(), MINMAX):
        np.testing.assert_allclose(kernel(form(bits[:60]), form(bits)), jaccard, atol=1e-15)
    ours = svmcore.SVC(kernel="tanimoto").fit(form(bits), y)
    peer = svm.SVC(kernel="precomputed", tol=1e-6).fit(Tanimoto()(bits), y)
    assert ours.model_.report.status == "optimal"
    values = ours.decision_function(form(bits[:60]))
    np.testing.assert_allclose(values, peer.decision_function(jaccard), atol=2e-3)


def test_quadratic_kernel_is_the_linear_one_on_the_explicit_map():
    X = np.random.default_rng(0).normal(size=(120, 2))
    y = (X**2).sum(axis=1) + 0.3 * X[:, 0] > 1.3
    mapped = np.column_stack([X[:, 0] ** 2, np.sqrt(2) * X[:, 0] * X[:, 1], X[:, 1] ** 2])
    implicit = svmcore.train(X, y, kernel=Polynomial(2, 1.0), tol=1e-9)
    explicit = svmcore.train(mapped, y, kernel=Linear(), tol=1e-9)
    assert 3 < len(implicit.support) < 100
    np.testing.assert_array_equal(implicit.support, explicit.support)
    np.testing.assert_allclose(implicit.dual_coef, explicit.dual_coef, atol=1e-5)
    values = implicit.decision_function(X)
    np.testing.assert_allclose(values, explicit.decision_function(mapped), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_default_gamma_follows_its_rule_and_the_weights(form):
    X = samples(Intersection(), 30)
    weights = np.arange(30) % 3
    copies = X.repeat(weights, axis=0)
    mean = copies.mean(axis=0, keepdims=True)
    scales = {
        RBF(): 8 * copies.var(),
        Laplacian(): lp(copies, mean, 1).mean(),
        Exponential(): np.sqrt(lp(copies, mean, 2).mean()),
        ChiSquared(): chi2(copies, mean).mean(),
    }
    for kernel, scale in scales.items():
        model = svmcore.train(form(X), np.arange(30) % 2, kernel=kernel, sample_weight=weights)
        assert model.kernel.sigma == pytest.approx(scale)
        same = svmcore.train(form(np.full((7, 3), 0.1)), np.arange(7.0), task="svr", kernel=kernel)
        assert isinstance(kernel, RBF) or same.kernel.gamma == 1
    model = svmcore.train(form(X), np.arange(30) % 2, kernel=RBF().on([1, 2]) + Linear())
    assert model.kernel.get_params()["k1__kernel__gamma"] == pytest.approx(0.5 / X[:, 1:3].var())


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
def test_kernels_are_immutable_values_whose_repr_rebuilds_them(kernel):
    assert eval(repr(kernel), vars(kernels).copy()) == kernel
    assert pickle.loads(pickle.dumps(kernel)) == kernel == kernel.replace()
    with pytest.raises(AttributeError):
        kernel.gamma = 1


def test_parts_share_their_dot_products():
    kernel = RBF(1.0) + Linear() * Polynomial(2, 1.0) + Exponential(1.0) + Cosine()
    assert len(kernel._program().measures) == 1


def test_nested_parameters_in_a_grid_search():
    X = samples(None, 90, 2, 1)
    y = X[:, 0] * X[:, 1] > 0
    grid = {"kernel__k1__sigma": [1e5, 1.0], "kernel__k2__weight": [0.1]}
    search = GridSearchCV(svmcore.SVC(kernel=RBF() + 1 * Linear()), grid, cv=3).fit(X, y)
    assert search.best_estimator_.kernel == RBF(1.0) + 0.1 * Linear()
    search = GridSearchCV(svmcore.SVC(kernel=Laplacian()), {"kernel__gamma": [1e-5, 1]}, cv=3)
    assert search.fit(X, y).best_estimator_.kernel == Laplacian(1)


def test_nested_normalisations_are_compiled_once_each():
    X = samples(None, 20, 3)
    kernel, values = Linear(), dot(X, X)
    for _ in range(40):  # compiling a part twice would never end
        kernel, values = (kernel + 0.01).normalized(), values + 0.01
        values /= np.sqrt(np.outer(values.diagonal(), values.diagonal()))
    np.testing.assert_allclose(kernel(X), values, atol=1e-12)


def test_a_long_sum_stays_flat_and_can_be_loaded(tmp_path):
    X = samples(None, 20, 150)
    kernel = sum(np.float64(0.5) * Linear().on(column) for column in range(150))
    np.testing.assert_allclose(kernel(X), dot(X, X) / 2, atol=1e-12)
    svmcore.train(X, np.arange(20) % 2, kernel=kernel).save(tmp_path / "model")
    assert svmcore.load(tmp_path / "model").kernel == kernel


def test_columns_by_name_and_by_mask():
    X = samples(None, 40, 3)
    frame, y = pd.DataFrame(X, columns=["a", "b", "c"]), X[:, 0] > 0
    named = svmcore.SVC(kernel=RBF().on(["c", "a"]), tol=1e-10).fit(frame, y)
    masked = svmcore.SVC(kernel=RBF().on([True, False, True]), tol=1e-10).fit(X, y)
    np.testing.assert_allclose(named.decision_function(frame), masked.decision_function(X))
    with pytest.raises(ValueError, match="'c', but the columns have no names"):
        named.fit(X, y)
    with pytest.raises(ValueError, match="column 3, but there are 3"):
        RBF().on([3])(X)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: -1 * RBF(), "would not be positive"),
        (lambda: RBF() + (-1), "would not be positive"),
        (lambda: (2 * RBF()).replace(weight=-2), "would not be positive"),
        (lambda: RBF() - Linear(), "negative weight"),
        (lambda: -RBF(), "negative weight"),
        (lambda: Linear() ** 0.5, "whole number"),
        (lambda: Linear() ** -1, "whole number"),
        (lambda: Power() * RBF(), "conditionally positive"),
        (lambda: (Power() + RBF()) ** 2, "conditionally positive"),
        (lambda: Power().on([0]).normalized(), "conditionally positive"),
        (lambda: Tanimoto(counts="dice"), "'dot', 'minmax'"),
        (lambda: Power(2.5), "at most 2"),
        (lambda: RBF(1.0, sigma=1.0), "not both"),
        (lambda: RBF(sigma=0), "above 0"),
        (lambda: RBF() * np.nan, "finite"),
        (lambda: RBF().on([]), "not empty"),
        (lambda: RBF().on([0.5]), "a position or a name"),
        (lambda: (RBF() + Linear()).replace(gamma=1), "k1__gamma"),
    ],
)
def test_invalid_kernels_are_refused(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [ChiSquared(), MINMAX, Intersection() + RBF()], ids=repr)
def test_a_negative_bin_is_named(kernel, form):
    X = samples(Intersection(), 10)
    model = svmcore.train(form(X), np.arange(10) % 2, kernel=kernel)
    X[6, 3] = -2
    for use in (model.predict, kernel):
        with pytest.raises(ValueError, match=r"at least 0, but row 6, column 3 of . is -2"):
            use(form(X))
    assert Intersection().on([0, 1])(form(X)).shape == (10, 10)


def overlap(A, B):
    return np.array([[len(a & b) for b in B] for a in A], dtype=float)


def test_a_function_on_objects_combines_but_is_not_saved(tmp_path):
    members = np.random.default_rng(0).random((80, 12)) < 0.3
    members[0] = False
    sets = [set(np.flatnonzero(row).tolist()) for row in members]
    y = members[:, :6].sum(axis=1) > members[:, 6:].sum(axis=1)
    model = svmcore.train(sets, y, kernel=2 * Function(overlap).normalized() + overlap, tol=1e-8)
    twin = svmcore.train(members, y, kernel=2 * Cosine() + Linear(), tol=1e-8)
    values = model.decision_function(sets)
    np.testing.assert_allclose(values, twin.decision_function(members), atol=1e-6)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(sets), values)
    with pytest.raises(ValueError, match="holds no code"):
        model.save(tmp_path / "model")


def test_a_function_sees_blocks_of_its_own_columns():
    shapes = []

    def watched(A, B):
        shapes.append((len(A), len(B), A.shape[1]))
        return A @ B.T

    X = samples(None, 1500, 4, 1)
    model = svmcore.train(X, X[:, 0] > 0, kernel=Function(watched).on([0, 1]) + RBF().on([2, 3]))
    assert (model.predict(X) == (X[:, 0] > 0)).mean() > 0.97
    assert max(rows * columns for rows, columns, _ in shapes) < 1500**2 / 3
    assert {width for *_, width in shapes} == {2}
