"""Models with cells: how space is divided, and what each cell's machine is."""

import math
import signal
import threading

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import blobs, fit_and_listen
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import svmcore
from svmcore import SVC, CellSVC, CellSVR
from svmcore import kernels as k
from svmcore._base import _data
from svmcore._spec.options import Options
from svmcore._train.cell_plan import CellPlan

X, y = make_moons(1200, noise=0.25, random_state=0)
X_test, y_test = make_moons(2000, noise=0.25, random_state=1)
t, t_test = (np.sin(3 * A[:, 0]) + A[:, 1] for A in (X, X_test))
RBF = k.RBF(1.0)


def plan_of(rows, targets, cell_size, task="svc", kernel=RBF, deadline=math.inf):
    options = Options.checked(task, cell_size=cell_size)
    return CellPlan.checked(
        rows, targets, kernel, options, sample_weight=None, threads=2, deadline=deadline
    )


def cell_of(model, rows):
    return model._cells.router.route(_data.table(_data.vectors(rows)), 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [CellSVC(cell_size=70, gamma="scale"), CellSVR(cell_size=70, kernel="rbf", C=1, epsilon=0.1)],
)
def test_every_estimator_check_passes(estimator):
    """Each chooses only some of its parameters, since choosing all takes long in so many fits."""
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 35
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize(("task", "targets"), [("svc", y), ("svr", t)])
def test_each_cell_is_the_svm_of_its_rows(task, targets):
    model = svmcore.train(X, targets, task=task, gamma=1.0, C=3, tol=1e-6, cell_size=300)
    plan, asked = plan_of(X, targets, 300, task), cell_of(model, X_test)
    assert (model.report.status, model.report.converged) == ("cells_converged", True)
    assert model.report.gap <= 1e-6
    assert model.cell_sizes.tolist() == [390] * 4
    for cell in range(4):
        rows = plan.rows[plan.members(cell, len(X))]
        peer = getattr(sklearn.svm, task.upper())(gamma=1.0, C=3, tol=1e-7)
        peer.fit(X[rows], targets[rows])
        expected = getattr(peer, "decision_function", peer.predict)(X_test[asked == cell])
        assert_allclose(model.decision_function(X_test)[asked == cell], expected, atol=2e-3)
        assert (cell_of(model, X[plan.rows[plan.own[cell]]]) == cell).all()
    assert_array_equal(model.support_vectors, X[model.support])


def test_one_cell_is_the_exact_model_but_does_not_say_so():
    cells, exact = CellSVC(C=1, gamma="scale").fit(X, y), SVC().fit(X, y)
    assert (cells.n_cells_, cells.model_.report.status) == (1, "cells_converged")
    assert_array_equal(cells.support_, exact.support_)
    assert_allclose(cells.decision_function(X_test), exact.decision_function(X_test), atol=1e-9)


def test_the_overlap_mends_the_seams():
    cells = CellSVR(cell_size=100, gamma=2, C=10, epsilon=0.01).fit(X, t)
    errors = np.abs(cells.predict(X_test) - t_test)
    moved = [cell_of(cells.model_, X_test + step) for step in 0.04 * np.r_[np.eye(2), -np.eye(2)]]
    at_a_seam = np.ptp(moved, axis=0) > 0
    assert at_a_seam.sum() > 100
    assert errors[at_a_seam].mean() < 1.2 * errors[~at_a_seam].mean() < 0.02


def hard_tables():
    rng = np.random.RandomState(0)
    yield "outliers", rng.standard_cauchy((3000, 3))
    yield "few values", rng.randint(0, 2, (3000, 12)).astype(float)
    yield "disjoint sparse rows", sp.identity(3000, format="csr")
    yield "huge", rng.randn(3000, 2) * 1e307


@pytest.mark.parametrize(("name", "rows"), list(hard_tables()))
def test_cells_are_balanced(name, rows):
    plan = plan_of(rows, np.arange(3000) % 2, 130)
    sizes = [len(own) for own in plan.own]
    assert len(sizes) == math.ceil(len(plan.rows) / 130), name
    assert max(sizes) - min(sizes) <= 4
    assert_array_equal(np.sort(np.concatenate(plan.own)), np.arange(len(plan.rows)))


def test_one_point_with_very_many_targets_makes_no_giant_cell():
    rng = np.random.RandomState(0)
    rows = rng.randint(0, 3, (6000, 1)).astype(float)
    fitted = CellSVR(cell_size=300, C=10).fit(rows, rows[:, 0] ** 2 + rng.randn(6000))
    assert fitted.model_.cell_sizes.max() < 400
    assert_allclose(fitted.predict([[0], [1], [2]]), [0, 1, 4], atol=0.1)


@pytest.mark.parametrize("probability", [False, True])
def test_threads_order_storage_and_repetition_change_nothing(probability):
    rows, labels = blobs(900, classes=3, features=4)
    rows[np.abs(rows) < 0.5] = 0
    weights, order = np.arange(900) // 7 % 3, np.random.RandomState(0).permutation(900)

    def outputs(rows_given, labels, weights=None, **options):
        options |= {"cell_size": 130, "gamma": 0.5, "probability": probability}
        model = svmcore.train(rows_given, labels, sample_weight=weights, **options)
        method = model.predict_proba if probability else model.decision_function
        return method(rows, n_jobs=options.get("n_jobs"))

    expected = outputs(rows, labels, weights, n_jobs=1)
    assert_array_equal(outputs(rows, labels, weights, n_jobs=3), expected)
    assert_array_equal(outputs(rows, labels, weights, callback=lambda _: False), expected)
    assert_array_equal(outputs(rows[order], labels[order], weights[order]), expected)
    assert_allclose(outputs(rows.repeat(weights, 0), labels.repeat(weights)), expected, atol=1e-9)
    assert_allclose(outputs(sp.csr_array(rows), labels, weights), expected, atol=1e-9)


def test_cells_that_lack_classes_predict_theirs_and_rule_none_out():
    rng = np.random.RandomState(0)
    rows, asked = rng.rand(1500, 1), rng.rand(1000, 1)
    labels, true = (np.array(list("abcde"))[(5 * A[:, 0]).astype(int)] for A in (rows, asked))
    for probability in (False, True):
        fitted = CellSVC(cell_size=100, gamma=1000, C=100, probability=probability).fit(
            rows, labels
        )
        assert fitted.score(asked, true) > 0.99
    assert any(len(cell.expansion.support) == 0 for cell in fitted.model_._cells.machines)
    chances = fitted.predict_proba(asked)
    assert chances.min() > 1e-4
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(fitted.classes_[chances.argmax(axis=1)], fitted.predict(asked))
    assert log_loss(true, chances) < 0.1


def test_probabilities_are_as_good_as_the_exact_models():
    fits = (
        kind(probability=True, gamma=2, **own)
        for kind, own in ((CellSVC, {"cell_size": 300}), (SVC, {}))
    )
    cells, exact = (log_loss(y_test, fit.fit(X, y).predict_proba(X_test)) for fit in fits)
    assert cells < exact + 0.02


def test_class_weights_are_those_of_the_whole():
    labels = y * (np.arange(len(y)) % 4 == 0)
    balanced = CellSVC(cell_size=200, gamma=1, class_weight="balanced").fit(X, labels)
    factors = len(y) / (2 * np.bincount(labels))
    weighted = CellSVC(cell_size=200, gamma=1).fit(X, labels, factors[labels])
    assert_allclose(balanced.class_weight_, factors)
    assert_allclose(balanced.decision_function(X), weighted.decision_function(X), atol=1e-9)
    assert not CellSVC(cell_size=200, class_weight={0: 1, 1: 0}).fit(X, y).predict(X).any()


KERNELS = ["linear", "poly", "sigmoid", "laplacian", "chi2", "cosine", k.Exponential(), k.Power()]
KERNELS += [k.RBF().on(0) + k.Linear().on(1), k.Polynomial(2).normalized(), lambda A, B: A @ B.T]


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_vector_kernel_scores_as_its_exact_model_does(kernel):
    rows, asked = (np.abs(A + 2) / 4 for A in (X[:500], X_test))
    own = {"kernel": kernel, "C": 5} | ({"gamma": 0.5} if kernel in ("poly", "sigmoid") else {})
    cells = CellSVC(cell_size=130, **own).fit(rows, y[:500])
    assert cells.n_cells_ == 4
    assert cells.score(asked, y_test) > SVC(**own).fit(rows, y[:500]).score(asked, y_test) - 0.05


def test_cells_are_cut_in_the_space_of_the_kernel():
    noise = np.random.RandomState(0).randn(len(X), 1)
    wide, kernel = np.hstack([X * [64, 0.125], 1e3 * noise]), RBF.scaled([1 / 64, 8, 0])

    def spreads(plan):
        return np.mean([X[plan.rows[own]].std(axis=0) for own in plan.own], axis=0)

    plain = spreads(plan_of(X, y, 50))
    assert_allclose(spreads(plan_of(wide, y, 50, kernel=kernel)), plain, rtol=0.15)
    assert spreads(plan_of(wide[:, :2], y, 50))[1] > 2 * plain[1]
    fitted = CellSVC(cell_size=100, kernel=kernel).fit(wide, y)
    assert_array_equal(fitted.decision_function(wide * [1, 1, 0]), fitted.decision_function(wide))


def test_a_memory_map_is_read_in_place(tmp_path):
    np.save(tmp_path / "rows.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert np.shares_memory(plan_of(mapped, y, 100).X, mapped)
    assert CellSVC(cell_size=100, gamma=2).fit(mapped, y).score(X_test, y_test) > 0.92


def test_progress_rises_to_the_end():
    history = []
    model = svmcore.train(*blobs(12_000, apart=1), cell_size=1000, callback=history.append)
    fractions = [progress.fraction for progress in history]
    assert fractions[-1] > 0.99
    assert np.all(np.diff([progress.iterations for progress in history]) >= 0)
    assert history[-1].iterations == model.report.iterations


@pytest.mark.parametrize("limit", [{"callback": lambda _: True}, {"max_iter": 400}])
def test_a_stopped_fit_keeps_the_machines_of_samples(limit):
    rows, labels = make_moons(40_000, noise=0.25, random_state=2)
    status = "max_iter" if "max_iter" in limit else "stopped"
    options = {"cell_size": 20_000, "gamma": 30, "C": 1000 if status == "stopped" else 1}
    with pytest.warns(ConvergenceWarning, match="2 of the 2 cells did not meet tol"):
        model = svmcore.train(rows, labels, **options, **limit)
    assert (model.report.status, model.report.gap) == (status, math.inf)
    assert 0 < model.cell_sizes.min() <= model.cell_sizes.max() < 20_000
    assert (model.predict(X_test) == y_test).mean() > 0.85


@pytest.mark.parametrize("probability", [False, True])
def test_without_any_time_the_model_is_the_best_constant(probability):
    labels = np.minimum(np.arange(len(X)) % 5, 2)
    fitted = CellSVC(cell_size=100, max_time=1e-9, probability=probability)
    [message] = fit_and_listen(fitted, X, labels)
    assert "max_time" in message
    assert (fitted.fit_status_, fitted.model_.report.status) == (1, "max_time")
    assert (fitted.predict(X_test) == 2).all()
    if probability:
        assert_allclose(fitted.predict_proba(X[:1]), [[0.2, 0.2, 0.6]], atol=0.01)
    fitted = CellSVR(max_time=1e-9)
    assert fit_and_listen(fitted, X, t)
    assert_allclose(fitted.predict(X[:2]), t.mean())


def test_a_cell_without_a_solution_is_reported():
    fitted = CellSVC(cell_size=100, kernel="linear", C=math.inf)
    [message] = fit_and_listen(fitted, X, y)
    assert fitted.model_.report.status == "no_margin"
    assert "of the 12 cells did not meet tol" in message
    assert "Use a finite C" in message


# Left alone, this fit takes minutes.
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_ends_all_lanes(n_jobs):
    def press(_):
        signal.raise_signal(signal.SIGINT)

    before, data = threading.active_count(), blobs(60_000, features=10, apart=0)
    with pytest.raises(KeyboardInterrupt):
        svmcore.train(*data, C=1e4, cell_size=20_000, n_jobs=n_jobs, callback=press)
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell_size": 1}, "'cell_size' parameter must be an integer of at least 2"),
        ({"task": "nu_svc"}, "'cell_size' parameter must be left at None for task='nu_svc'"),
        ({"kernel": "precomputed"}, "a kernel on vectors"),
        ({"kernel": k.Spectrum()}, "a kernel on vectors"),
        ({"warm_start": svmcore.train(X[:9], y[:9])}, "None when cell_size is given"),
    ],
)
def test_what_cells_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        svmcore.train(X, y, **{"cell_size": 100} | options)
