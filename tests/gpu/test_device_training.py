"""Fits on a device, judged by the referee and against the CPU path."""

import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from device_problems import ESTIMATORS, judged_fit, problem
from sklearn.exceptions import ConvergenceWarning

import svmcore
from benchmarks.referee import true_gap
from svmcore._device import Device
from svmcore._engines.gpu.rows import DeviceRows
from svmcore._spec.options import Options
from svmcore._train.fit import fit
from svmcore.kernels import RBF, Laplacian, Linear, Spectrum


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_formulation_meets_its_tolerance(device, name, calls):
    X, y = problem(classes=2 if "SVC" in name else 0)
    weights = np.random.default_rng(2).choice([0, 0.5, 1, 3], len(y), p=[0.1, 0.3, 0.3, 0.3])
    fitted = judged_fit(name, device, X, y, weights=weights)
    assert {"restore", "float64_sums"} <= set(calls)
    assert device.traffic["tiles"] > device.traffic["rounds"]
    on_cpu = getattr(svmcore, name)(gamma=0.5, **ESTIMATORS[name]).fit(X, y, weights)
    np.testing.assert_allclose(
        fitted.model_.decision_function(X, device=device),
        on_cpu.model_.decision_function(X),
        atol=0.02,
    )


def test_many_classes_give_a_model_that_needs_no_device(device, tmp_path):
    X, y = problem(450, classes=4)
    y = np.array(list("abcd"))[y]
    fitted = judged_fit("SVC", device, X, y, class_weight="balanced", decision_function_shape="ovo")
    fitted.model_.save(tmp_path / "model.svm")
    loaded = svmcore.load(tmp_path / "model.svm")
    np.testing.assert_allclose(fitted.decision_function(X), loaded.decision_function(X), atol=1e-10)
    np.testing.assert_array_equal(fitted.predict(X), loaded.predict(X))


@pytest.mark.parametrize(
    "kernel", [RBF(0.5) * Laplacian(0.1).on([0, 1]) + 0.1 * Linear(), Laplacian(8.0)]
)
def test_other_kernels_meet_the_tolerance(device, kernel):
    judged_fit("SVC", device, *problem(500, 2), kernel=kernel, gamma="scale", judge=kernel)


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


def test_a_fit_that_float32_cannot_finish_moves_to_float64(device, calls):
    X, y = problem(500, classes=0)
    judged_fit("SVR", device, X, y * 1e4, C=1e4, epsilon=5e3, tol=1e-5, gamma=2.0)
    assert "use_float64" in calls


def test_tiles_of_full_size_meet_the_tolerance(device):
    device.tile_size = Device.tile_size
    judged_fit("SVC", device, *problem(2200, 3), C=1, gamma=3.0)
    assert device.traffic["tiles"] > device.traffic["rounds"]


def test_the_host_finishes_an_ill_conditioned_tile(device, calls):
    judged_fit("SVC", device, *problem(300, 3), C=1e5, gamma=0.1)
    assert "first_tile" in calls


@pytest.mark.parametrize("seed", range(10))
def test_odd_shapes_meet_the_tolerance(device, seed):
    rng = np.random.default_rng(seed)
    name = list(ESTIMATORS)[seed % 5]
    rows, features = rng.choice([20, 63, 64, 65, 127, 128, 129, 257]), rng.choice([1, 7, 33, 129])
    X, y = problem(rows, features, classes=2 if "SVC" in name else 0, seed=seed)
    precision = rng.choice(["float32", "float64"]).item()
    more = {"nu": 0.8} if name == "NuSVC" else {}  # one feature leaves no margin at less
    judged_fit(name, device, X, y, precision=precision, shrinking=bool(seed % 3), **more)


@pytest.mark.parametrize(
    ("precision", "rare"), [("float32", False), ("float64", False), ("float64", True)]
)
def test_the_audit_finds_errors_that_a_device_makes(device, monkeypatch, precision, rare):
    """Each row's sum starts with an error: a small one in all, or a large one in a few."""
    X, y = problem(500, 3)
    errors = np.random.default_rng(1).normal(0, 0.05, len(X))
    if rare:  # no sample would show these, so only the rule for float64 finds them
        errors = np.where(np.arange(len(X)) % 50 == 0, 30, 0)
    build = DeviceRows.__init__

    def build_with_errors(self, *arguments):
        build(self, *arguments)
        self.replace_sums(np.arange(len(X)), errors)

    monkeypatch.setattr(DeviceRows, "__init__", build_with_errors)
    options = Options.checked("svc", precision=precision, device=device)
    gaps = []
    for audit in (False, True):
        model = fit(X, y, RBF(2.0), options.replace(audit=audit)).model
        assert model.report.status == "optimal"
        gaps.append(true_gap("SVC", svmcore.SVC.from_model(model), X, y, {"gamma": 2.0}))
    assert gaps[1] <= 1e-3 < gaps[0] / 3


def test_cells_match_those_of_the_cpu(device):
    X, y = problem(600, 3, classes=3)
    here, there = (
        svmcore.train(X, y, cell_size=150, tol=1e-7, device=place) for place in ("cpu", device)
    )
    assert there.report.status == "cells_converged"
    np.testing.assert_allclose(there.decision_function(X), here.decision_function(X), atol=1e-4)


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


def test_nothing_holds_the_device_after_a_call(fake_cupy):
    device = Device()
    alive = weakref.ref(device)
    X, y = problem(100)
    model = svmcore.train(X, y, device=device)
    model.predict(X, device=device)
    del device
    assert alive() is None
    assert fake_cupy.card.used() == 0


def test_prediction_keeps_within_the_free_memory(fake_cupy):
    X, y = problem(300, classes=3)
    model, samples = svmcore.train(X, y), problem(5000, seed=1)[0]
    fake_cupy.card.capacity = 2**19  # less than the samples take
    values = model.decision_function(samples, device="cuda")
    np.testing.assert_allclose(values, model.decision_function(samples), atol=1e-11)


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
