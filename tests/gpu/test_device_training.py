"""Fits on a device, judged by the referee and against the CPU path."""

import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from gpu_stand_ins import SmallDevice
from sklearn.exceptions import ConvergenceWarning

import svmcore
from benchmarks.referee import true_gap
from svmcore._engines.gpu.sums import RunningSums
from svmcore.kernels import RBF, Laplacian, Linear, Spectrum

ESTIMATORS = {
    "SVC": {"C": 10},
    "NuSVC": {"nu": 0.3},
    "SVR": {"C": 3, "epsilon": 0.3},
    "NuSVR": {"C": 3, "nu": 0.3},
    "OneClassSVM": {"nu": 0.2},
}
EVERY_DEVICE = pytest.mark.parametrize("device", ["numpy", "strict", "real_gpu"], indirect=True)


def problem(rows=700, features=16, classes=2, seed=0):
    """With no classes, y is numbers. Three directions matter, so many rows can be set aside."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, 3))
    X = latent @ np.random.default_rng(1).normal(size=(3, features)) / np.sqrt(features)
    y = latent[:, 0] + np.sin(2 * latent[:, 1]) + 0.2 * rng.normal(size=rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def judged_fit(name, device, X, y, *, weights=None, judge=None, **given):
    parameters = {"gamma": 0.5, "tol": 1e-3} | ESTIMATORS[name] | given
    fitted = getattr(svmcore, name)(device=device, **parameters).fit(X, y, weights)
    assert 0 < len(fitted.support_) < X.shape[0]
    gap = true_gap(name, fitted, X, y, parameters, weights=weights, kernel=judge)
    assert gap <= parameters["tol"]
    return fitted


@pytest.fixture
def calls(monkeypatch):
    """The names of the rarer steps that a fit took."""
    seen = []
    for name in ("keep_only", "restore", "in_float64", "recompute_in_float64"):

        def noted(*arguments, name=name, method=getattr(RunningSums, name)):  # noqa: B008
            seen.append(name)
            return method(*arguments)

        monkeypatch.setattr(RunningSums, name, noted)
    return seen


@EVERY_DEVICE
@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_formulation_meets_its_tolerance(device, name, calls):
    X, y = problem(classes=2 if "SVC" in name else 0)
    weights = np.random.default_rng(2).choice([0, 0.5, 1, 3], len(y), p=[0.1, 0.3, 0.3, 0.3])
    fitted = judged_fit(name, device, X, y, weights=weights)
    assert {"keep_only", "restore", "in_float64"} <= set(calls)
    on_cpu = getattr(svmcore, name)(gamma=0.5, **ESTIMATORS[name]).fit(X, y, weights)
    np.testing.assert_allclose(
        fitted.model_.decision_function(X, device=device),
        on_cpu.model_.decision_function(X),
        atol=0.02,
    )


@pytest.mark.parametrize("device", ["strict", "emulated", "real_gpu"], indirect=True)
def test_many_classes_give_a_model_that_needs_no_device(device, tmp_path):
    X, y = problem(450, classes=4)
    y = np.array(list("abcd"))[y]
    fitted = judged_fit("SVC", device, X, y, class_weight="balanced", decision_function_shape="ovo")
    fitted.model_.save(tmp_path / "model.svm")
    loaded = svmcore.load(tmp_path / "model.svm")
    np.testing.assert_allclose(fitted.decision_function(X), loaded.decision_function(X), atol=1e-10)
    np.testing.assert_array_equal(fitted.predict(X), loaded.predict(X))


def test_a_combined_kernel_meets_its_tolerance(device):
    kernel = RBF(0.5) * Laplacian(0.1).on([0, 1]) + 0.1 * Linear()
    judged_fit("SVC", device, *problem(500, 4), kernel=kernel, gamma="scale", judge=kernel)


def test_sparse_input_gives_a_sparse_model(device):
    X, y = problem(300)
    X = sp.csr_array(np.where(np.abs(X) > 0.3, X, 0).astype(np.float32))
    fitted = judged_fit("SVC", device, X, y)
    assert sp.issparse(fitted.support_vectors_)
    for samples in (X, X.toarray()):
        expected = fitted.model_.decision_function(samples)
        np.testing.assert_allclose(fitted.decision_function(samples), expected, atol=1e-10)


def test_a_string_kernel_works_through_its_table(device):
    words = ["".join(row) for row in np.random.default_rng(0).choice(list("acgt"), (30, 12))]
    here, there = (
        svmcore.train(words, np.arange(30) % 2, kernel=Spectrum(), tol=1e-8, device=place)
        for place in ("cpu", device)
    )
    new = ["acgtxx", "tttt", ""]
    values = there.decision_function(new, device=device)
    np.testing.assert_allclose(values, here.decision_function(new), atol=1e-6)


def test_the_hard_margin_separates(device):
    X, y = problem(300, classes=3)
    X, y = X[y != 1], y[y != 1]
    values = svmcore.train(X, y, C=np.inf, device=device).decision_function(X)
    assert np.min(values * (y - 1)) == pytest.approx(1, abs=1e-3)


@EVERY_DEVICE
def test_a_fit_that_float32_cannot_finish_moves_to_float64(device, calls):
    X, y = problem(500, classes=0)
    judged_fit("SVR", device, X, y * 1e4, C=1e4, epsilon=5e3, tol=1e-5, gamma=2.0)
    assert "recompute_in_float64" in calls


def test_the_audit_finds_errors_in_float32_products():
    class Biased(SmallDevice):
        def products(self, sources, targets):
            return super().products(sources, targets) * (1 - 1e-3 * (sources.dtype == np.float32))

    judged_fit("SVC", Biased(), *problem())


@pytest.mark.parametrize("cache_size", [1e-6, 0.3, 10])
def test_any_cache_gives_an_optimum(device, cache_size):
    report = judged_fit("SVC", device, *problem(), cache_size=cache_size).model_.report
    assert (report.cache_hit_rate > 0) == (cache_size > 1e-6)


def test_a_warm_start_saves_steps(device):
    X, y = problem()
    cold = svmcore.train(X, y, C=10, device=device)
    warm = svmcore.train(X, y, C=10, device=device, warm_start=cold)
    assert warm.report.converged
    assert warm.report.iterations < cold.report.iterations / 5


def test_probabilities_match_those_of_the_cpu(device):
    X, y = problem(300, classes=3)
    here, there = (
        svmcore.train(X, y, probability=True, random_state=0, device=place).predict_proba(
            X, device=place
        )
        for place in ("cpu", device)
    )
    np.testing.assert_allclose(there, here, atol=0.02)


def test_a_stopped_fit_reports_the_gap_of_all_rows(device, calls):
    X, y = problem()
    options = {"C": 10, "gamma": 0.5}
    steps = svmcore.train(X, y, device=device, **options).report.iterations
    calls.clear()
    with pytest.warns(ConvergenceWarning):
        fitted = svmcore.SVC(device=device, max_iter=steps - 30, max_time=1e3, **options).fit(X, y)
    assert "restore" in calls
    gap = true_gap("SVC", fitted, X, y, options)
    assert fitted.model_.report.gap == pytest.approx(gap, abs=1e-4)


def test_a_round_waits_for_the_device_few_times():
    device, steps = SmallDevice(), set()
    X, y = problem(2500, features=3)
    svmcore.train(X, y, C=100, device=device, callback=lambda now: steps.add(now.iterations))
    rounds = len(steps - {0})
    assert rounds > 10
    assert device.transfers <= 3.25 * rounds + 15


def test_nothing_holds_the_device_after_a_call():
    device = SmallDevice()
    alive = weakref.ref(device)
    X, y = problem(100)
    model = svmcore.train(X, y, device=device)
    model.predict(X, device=device)
    del device
    assert alive() is None


@pytest.mark.parametrize(("rows", "features", "megabytes"), [(2000, 16, 5), (450, 400, 9)])
def test_a_fit_stays_within_the_free_memory(rows, features, megabytes):
    X, y = problem(rows, features)
    device = SmallDevice(free=megabytes * 2**20)
    device.block_bytes = 2**40
    svmcore.train(X[:50], y[:50], device=device)  # so that no import is counted
    tracemalloc.start()
    try:
        svmcore.train(X, y, C=0.1, device=device).predict(X, device=device)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert device.free / 3 < peak < device.free


@EVERY_DEVICE
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_prediction_in_many_batches_matches_the_cpu(device, kernel, monkeypatch):
    monkeypatch.setattr("svmcore._device.prediction._LARGEST_BATCH", 37)
    X, y = problem(100, classes=3)
    model = svmcore.train(X, y, kernel=kernel)
    values = model.decision_function(X, device=device)
    np.testing.assert_allclose(values, model.decision_function(X), atol=1e-11)


def test_a_model_without_support_vectors_predicts_its_intercept(device):
    X, y = problem(50, classes=0)
    model = svmcore.train(X, y, task="svr", epsilon=100, device=device)
    assert len(model.support) == 0
    assert (model.predict(X, device=device) == model.intercept).all()
