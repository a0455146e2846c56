"""`Model.compress`: how close it comes, what it keeps, and what it says of itself."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.metrics import r2_score

import svmcore
from benchmarks.workloads import WORKLOADS
from svmcore import kernels as k
from svmcore._model.compression import moving
from svmcore._model.compression.derivatives import KernelOnRows

random = np.random.default_rng(0)
X, NEW = random.random((900, 3)), random.random((1500, 3))
SIGNAL = np.sin(5 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + 0.2 * random.normal(size=len(X))
TWO, FOUR = SIGNAL > 0.7, np.digitize(SIGNAL, np.quantile(SIGNAL, [0.25, 0.5, 0.75]))
KERNELS = [
    k.RBF(2.0),
    k.Laplacian(0.5),
    k.Exponential(1.0),
    k.ChiSquared(1.0),
    k.Polynomial(3, 1.0, -0.5),
    k.Sigmoid(0.3, -1.0),
    k.Tanimoto() + k.Tanimoto(counts="minmax").on([1, 2]),
    k.RBF(1.0).scaled([2, 0, 0.5]) * k.Cosine().on([0, 2]) + 0.1 * (k.Linear() + 1) ** 2,
    (k.Laplacian(1.0).on([1]) + k.Intersection() * k.Polynomial(2, 1.0)).normalized(),
]


@pytest.fixture(autouse=True)
def few_steps(monkeypatch, request):
    if "shared_data" not in request.fixturenames:
        monkeypatch.setattr(moving, "_MOST_STEPS", 40)


def distance(small, model, rows=NEW):
    """The error of the decision values, as a share of their spread."""
    expected = model.decision_function(rows)
    return np.sqrt(np.mean((small.decision_function(rows) - expected) ** 2)) / expected.std()


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_derivatives_are_those_of_the_cores_kernel(kernel, form):
    Z, pulls = NEW[:4], np.random.default_rng(1).normal(size=(4, 30))
    values, back = KernelOnRows(kernel._program(), form(X[:30]), np.float64)(Z)
    assert_allclose(values, kernel(Z, X[:30]), atol=1e-10)
    steps = 1e-6 * np.eye(Z.size).reshape(-1, *Z.shape)
    slopes = [np.vdot(kernel(Z + h, X[:30]) - kernel(Z - h, X[:30]), pulls) / 2e-6 for h in steps]
    assert_allclose(back(pulls).ravel(), slopes, atol=5e-3)


@pytest.mark.parametrize("kernel", KERNELS[:5], ids=repr)
def test_moving_beats_choosing(kernel, monkeypatch):
    model = svmcore.train(X, SIGNAL, task="svr", kernel=kernel)
    small = model.compress(6, X)
    monkeypatch.setattr(moving, "_MOST_STEPS", 0)
    chosen = model.compress(6, X)
    assert_array_equal(chosen.support_vectors, X[chosen.support])
    assert distance(small, model) < 0.85 * distance(chosen, model)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (TWO, {}),
        (TWO, {"probability": True, "task": "nu_svc", "nu": 0.3}),
        (TWO, {"task": "logistic", "kernel": "rbf"}),
        (TWO, {"kernel": "linear"}),
        (FOUR, {"probability": True}),
        (FOUR, {"multi_class": "ovr"}),
        (np.c_[TWO, FOUR == 1, 0 * FOUR], {}),
        (None, {"task": "one_class", "nu": 0.2}),
        (1e6 + 100 * SIGNAL, {"task": "svr", "C": 100}),
        (np.c_[SIGNAL, 1e-3 * X[:, 0] ** 2], {"task": "ridge", "kernel": "rbf"}),
        (SIGNAL, {"task": "quantile_svr", "quantiles": [0.2, 0.8]}),
    ],
)
def test_every_kind_of_model(y, options, tmp_path):
    model = svmcore.train(X, y, **options)
    model.compress(24, X).save(tmp_path / "m.svm")
    small = svmcore.load(tmp_path / "m.svm")
    assert small.support_vectors.shape == (24, 3) and small.n_support.sum() == 24
    assert small.kernel == model.kernel and small.report.status == "compressed"
    assert not small.report.converged and np.isnan(small.report.gap)
    before, after = model.predict(NEW), small.predict(NEW)
    if model._task.is_regression:
        assert r2_score(before, after) > 0.99 and small.report.held_out_agreement is None
    else:
        assert (before == after).mean() > 0.95
        assert small.report.held_out_agreement == pytest.approx((before == after).mean(), abs=0.06)
    if options.get("probability"):
        assert np.abs(small.predict_proba(NEW) - model.predict_proba(NEW)).mean() < 0.02


def test_the_reported_error_is_that_of_new_rows_also_where_the_fit_is_far_too_good():
    wide, new = np.split(np.random.default_rng(0).normal(size=(3300, 12)), [300])
    model = svmcore.train(wide, np.sin(wide).sum(axis=1), task="svr", gamma=0.2, C=10)
    rows = np.tile(new[:200], (5, 1))  # a row's copies must not count as held out
    small = model.compress(40, rows)
    spread, fitted = model.decision_function(new).std(), distance(small, model, rows)
    assert small.report.held_out_error / spread == pytest.approx(distance(small, model, new), 0.4)
    assert small.report.held_out_error / spread > 2 * fitted


def test_threads_and_the_order_of_the_rows_change_no_bit(monkeypatch):
    monkeypatch.setattr(moving, "_BLOCK_VALUES", 1)
    model = svmcore.train(X, TWO)
    one, other = model.compress(8, X, n_jobs=1), model.compress(8, X[::-1], n_jobs=2)
    assert_array_equal(one.decision_function(NEW), other.decision_function(NEW))


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e3, 1.7e9)])
def test_odd_scales_and_a_far_row(scale, offset):
    rows = np.vstack([X, [[1e4, 0, 0]]]) * scale + offset
    model = svmcore.train(rows, np.append(SIGNAL, 0), task="svr", gamma=3 / scale**2)
    assert distance(model.compress(10, rows), model, NEW * scale + offset) < 0.1


def test_wide_sparse_vectors_move_and_stay_sparse():
    wide = sp.random(1200, 1500, 0.01, "csr", random_state=0)
    model = svmcore.train(wide, wide[:, :300].sum(axis=1).A1 > 1.5, gamma=0.05)
    small = model.compress(5, wide)
    assert small.support_vectors.nnz < 0.3 * model.support_vectors.nnz
    assert small.report.held_out_agreement > 0.85


def test_other_kernels_keep_a_choice_of_their_vectors():
    points, y = make_moons(400, noise=0.3, random_state=0)
    K = k.RBF(1.0)(points)
    texts = ["".join(random.choice(list("ab"), 12)) for _ in range(400)]
    for rows, labels, kernel in [
        (K, y, "precomputed"),
        (points, y, lambda a, b: (1 + a @ b.T) ** 3),
        (texts, [text.count("aa") > 1 for text in texts], k.Spectrum(3)),
    ]:
        model = svmcore.train(rows, labels, kernel=kernel)
        small = model.compress(14, rows)
        assert len(set(small.support) & set(model.support)) == 14
        assert (small.predict(rows) == model.predict(rows)).mean() > 0.97


def test_the_threshold_stays_and_fewer_vectors_than_classes_will_do():
    model = svmcore.train(X, TWO).with_threshold(-0.8)
    small = model.compress(15, X)
    assert small.threshold == -0.8 and (small.predict(NEW) == model.predict(NEW)).mean() > 0.97
    assert len(svmcore.train(X, FOUR).compress(1, X).predict(NEW)) == len(NEW)
    whole = model.compress(10**6, X)
    assert whole.report.held_out_error == 0 and len(whole.support) == len(model.support)
    resumed = svmcore.train(X, TWO, warm_start=small)
    assert_allclose(resumed.decision_function(NEW), model.decision_function(NEW), atol=0.01)


def test_what_cannot_be_compressed_is_refused():
    model = svmcore.train(X, TWO)
    for call, message in [
        (lambda: model.compress(0, X), "n_vectors"),
        (lambda: model.compress(2.5, X), "n_vectors"),
        (lambda: model.compress(5, X[:, :2]), "2 features"),
        (lambda: model.compress(5, X[[0] * 50]), "1 different row"),
        (lambda: svmcore.train(X, TWO, task="linear_svc").compress(5, X), "only w"),
        (lambda: svmcore.train(X, TWO, cell_size=300).compress(5, X), "cells"),
        (lambda: svmcore.diagnostics.explain(model.compress(2, X), X[0]), "uncompressed"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.warns(UserWarning, match="only 30 different rows"):
        model.compress(20, X[:30])


def test_a_twentieth_of_the_vectors_keep_the_accuracy_on_ijcnn1(shared_data):
    workload = WORKLOADS["ijcnn1"]
    X, y, X_test, y_test = vars(workload.load(shared_data)).values()
    model = svmcore.train(X, y, **workload.parameters)
    small = model.compress(len(model.support) // 20, X)
    assert (
        np.mean(small.predict(X_test) == y_test) > np.mean(model.predict(X_test) == y_test) - 0.003
    )
