"""A large fit that is cut short leaves a useful model, and a long one knows how long it is."""

import dataclasses
import pickle
import time

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from problems import assert_same_bits, fit_and_listen, true_gap
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import svmcore
from svmcore._base._progress import watching
from svmcore._base._report import Status
from svmcore._core import SolverProgress
from svmcore._engines.smo import SmoEngine
from svmcore._train import growth
from svmcore.kernels import RBF

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = 10_000
TASKS = {
    "svc": {},
    "nu_svc": {"nu": 0.45},
    "svr": {},
    "nu_svr": {},
    "one_class": {"nu": 0.2},
    "ridge": {"kernel": RBF(0.1)},
    "logistic": {"kernel": RBF(0.1)},
}


def noisy(task="svc", rows=ROWS, classes=2, seed=0):
    """Targets that overlap so much that half of the rows become support vectors."""
    rng = np.random.RandomState(seed)
    X = rng.randn(rows, 8)
    y = 2 * X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=rows)
    if task in ("svr", "nu_svr", "ridge"):
        return X, y
    return X, None if task == "one_class" else np.digitize(y, [1, -1.5][: classes - 1])


def score(model):
    """On new rows. For outliers it is highest where their share is nu."""
    X, y = noisy(model.task, 3000, 2 if model.classes is None else len(model.classes), seed=1)
    if y is None:
        return -abs(np.mean(model.predict(X) < 0) - TASKS["one_class"]["nu"])
    if model.classes is None:
        return r2_score(y, model.predict(X))
    if len(model.classes) == 2:
        return roc_auc_score(y, model.decision_function(X))
    return np.mean(model.predict(X) == y)


def exact_on_first(rows, X, y, **options):
    return svmcore.train(X[:rows], None if y is None else y[:rows], **options)


def once_on_all_rows(progress):
    return progress.rows >= ROWS


class WorkClock:
    """Time that passes only as the kernel solver works, and by which its deadlines go."""

    def __init__(self):
        self.now, self.seconds_per_value, self.seconds_to_set_up = 0.0, 1e-9, 0.0

    def solve(self, solve, engine, options, *, observer=None, **rest):
        self.now += self.seconds_to_set_up
        began, core, late = self.now, engine.store().core, []
        before = sum(core.work())

        def observe(latest):
            work = sum(core.work()) - before + 2000 * latest.iterations
            self.now = began + self.seconds_per_value * work
            if self.now - began > options.max_time:
                late.append(True)
            return (observer is not None and observer(latest)) or bool(late)

        found = solve(engine, options.replace(max_time=np.inf), observer=observe, **rest)
        status = found.reports.status
        status = np.where(bool(late) & (status == Status.STOPPED), Status.MAX_TIME, status)
        return dataclasses.replace(found, reports=dataclasses.replace(found.reports, status=status))


@pytest.fixture
def clock(monkeypatch):
    clock, solve = WorkClock(), SmoEngine.solve
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(SmoEngine, "solve", lambda *a, **k: clock.solve(solve, *a, **k))
    return clock


@pytest.mark.parametrize("task", TASKS)
def test_a_callback_leaves_the_model_of_a_sample(task):
    (X, y), options, sizes = noisy(task, 30_000), {"task": task, **TASKS[task]}, []

    def after_a_thousand_rows(progress):
        sizes.append(progress.rows)
        return any(1000 <= size < progress.rows for size in sizes)

    with pytest.warns(svmcore.ConvergenceWarning, match=r"sample of [\d,]+ of the 30,000 rows"):
        model = svmcore.train(X, y, callback=after_a_thousand_rows, **options)
    report = model.report
    assert (report.status, report.gap) == ("stopped", np.inf)
    assert report.rows in sizes
    assert len(model.support) <= report.rows >= 1000
    assert_array_equal(model.support_vectors, X[model.support])
    assert score(model) > score(exact_on_first(1000, X, y, **options)) - 0.03


def test_an_early_iterate_on_all_rows_gives_way_to_the_sample():
    X, y = noisy("svr")
    model = svmcore.train(X, y, task="svr", callback=once_on_all_rows)
    assert ROWS / 30 < model.report.rows < ROWS / 2
    assert score(model) > score(exact_on_first(model.report.rows, X, y, task="svr")) - 0.03


@pytest.mark.parametrize(("task", "classes"), [("svc", 2), ("svc", 3), ("svr", 2), ("nu_svc", 2)])
def test_max_iter_gives_as_many_rows_as_it_allows_on_any_number_of_threads(task, classes):
    (X, y), options = noisy(task, classes=classes), {"task": task, **TASKS[task]}
    sample = exact_on_first(1000, X, y, **options)
    steps = 3 * max(sample.report.iterations_by_problem)
    model = svmcore.train(X, y, max_iter=steps, n_jobs=1, **options)
    assert model.report.status == "max_iter"
    assert max(model.report.iterations_by_problem) <= steps
    assert model.report.rows > 1000
    assert score(model) > score(sample) - 0.02
    assert_same_bits(svmcore.train(X, y, max_iter=steps, n_jobs=3, **options), model)


@pytest.mark.parametrize("task", ["svc", "svr"])
def test_max_time_does_about_as_well_as_a_sample_in_a_third_of_it(task, clock):
    X, y = noisy(task, 100_000)
    sample = exact_on_first(3000, X, y, task=task)
    seconds = 3 * sample.report.seconds
    model = svmcore.train(X, y, task=task, max_time=seconds)
    assert model.report.status == "max_time"
    assert seconds / 2 < model.report.seconds < 1.1 * seconds
    assert model.report.rows > 2200
    assert score(model) > score(sample) - 0.015


@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"callback": lambda _: True}])
@pytest.mark.usefixtures("clock")
def test_a_stop_at_once_still_leaves_a_solved_sample(limit):
    model = svmcore.train(*noisy(), **limit)
    assert model.report.status == ("max_time" if "max_time" in limit else "stopped")
    assert 100 < model.report.rows < 1000
    assert score(model) > 0.8


def test_a_limit_on_newtons_steps_is_spent_on_all_rows():
    options = {"task": "logistic", "kernel": RBF(0.1), "max_iter": 1, "callback": [].append}
    report = svmcore.train(*noisy(), **options).report
    assert (report.status, report.rows) == ("max_iter", ROWS)


@pytest.mark.parametrize("is_sample", [False, True])
def test_a_callback_sees_no_small_gap_before_the_first_round(is_sample):
    seen = []
    with watching(False, seen.append) as watch:
        watch.begin(ROWS, is_sample=is_sample)
        watch.observer(SolverProgress(gap=0))
        watch.observer(SolverProgress(gap=2, support_vectors=5))
    assert [progress.gap for progress in seen] == [np.inf, 2]


def test_a_late_stop_keeps_the_iterate_on_all_rows():
    """Whether there is time to restore shrunk rows after a stop would depend on the clock."""
    X, y = noisy()
    fitted = svmcore.train(X, y, shrinking=False, callback=lambda progress: progress.gap < 0.1)
    assert fitted.report.duality_gap < 0.003 * fitted.report.primal_objective
    assert (fitted.report.status, fitted.report.rows) == ("stopped", ROWS)
    assert 1e-3 < fitted.report.gap < 1


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fit_that_is_not_stopped_has_the_same_bits_and_little_more_work(classes, clock):
    X, y = noisy(classes=classes)
    plain = svmcore.train(X, y, n_jobs=1)
    assert plain.report.rows == ROWS
    steps, seconds = plain.report.iterations, plain.report.seconds
    for limit in ({"callback": [].append}, {"max_iter": 2 * steps}, {"max_time": 2 * seconds}):
        model = svmcore.train(X, y, n_jobs=1, **limit)
        assert_same_bits(model, plain)
        assert (model.report.status, model.report.rows) == ("optimal", ROWS)
        assert model.report.iterations == steps
        assert seconds < model.report.seconds < 1.2 * seconds


def test_a_fit_without_limit_or_watcher_draws_no_sample(monkeypatch):
    monkeypatch.delattr(growth, "NestedSamples")
    assert svmcore.train(*noisy("one_class"), task="one_class", nu=0.01).report.converged


def test_warm_starts_go_on_to_more_rows_and_at_last_to_the_optimum():
    X, y = noisy()
    fitted, rows = svmcore.SVC(max_iter=1200, warm_start=True), []
    while len(rows) < 30 and fit_and_listen(fitted, X, y):
        rows.append(fitted.model_.report.rows)
        assert score(fitted.model_) > 0.8
        fitted = pickle.loads(pickle.dumps(fitted))
    assert rows == sorted(rows)
    assert len(set(rows)) > 2
    assert true_gap(fitted, X, y) <= 1e-3


def test_a_file_keeps_the_rows_and_the_place_to_go_on_from(tmp_path):
    X, y = noisy()
    model = svmcore.train(X, y, max_iter=1500)
    model.save(tmp_path / "model.svm")
    loaded = svmcore.load(tmp_path / "model.svm")
    assert loaded.report.rows == model.report.rows
    later = [svmcore.train(X, y, max_iter=3000, warm_start=each) for each in (model, loaded)]
    assert_same_bits(*later)
    assert later[0].report.rows > model.report.rows


def test_a_stopped_fit_keeps_a_good_warm_start_and_drops_a_bad_one():
    X, y = noisy()
    good, bad = (exact_on_first(5000, X, labels, C=0.5) for labels in (y, 1 - y))
    kept, dropped = (svmcore.train(X, y, max_iter=600, warm_start=each) for each in (good, bad))
    assert kept.report.rows >= 5000
    assert score(kept) > score(good) - 0.01
    assert score(dropped) > 0.75


def test_the_probabilities_of_a_sample_are_calibrated():
    (X, y), (new_X, new_y) = noisy(), noisy(rows=3000, seed=1)
    model = svmcore.train(X, y, probability=True, max_iter=1000)
    assert model.report.rows < ROWS / 4
    sample = exact_on_first(model.report.rows, X, y, probability=True)
    losses = [log_loss(new_y, each.predict_proba(new_X)) for each in (model, sample)]
    assert losses[0] < losses[1] + 0.03


def test_a_sample_keeps_a_rare_class_and_heeds_the_weights():
    X, y = noisy()
    X[:20], y[:20] = 0.1 * X[:20] + 4, 2
    weights = np.ones(ROWS + 5000)
    weights[ROWS:] = 1e-3  # rows that say the opposite
    X, y = np.vstack([X, X[-5000:] + 0.01]), np.append(y, 1 - y[-5000:])
    model = svmcore.train(sp.csr_array(X), y, sample_weight=weights, max_iter=1500)
    assert model.report.rows < ROWS
    assert (model.predict(X[:20]) == 2).all()
    assert np.mean(model.predict(X[20:ROWS]) == y[20:ROWS]) > 0.76


@pytest.mark.parametrize("kind", ["precomputed", "function"])
def test_samples_of_kernels_that_read_no_features(kind, monkeypatch):
    monkeypatch.setattr(growth, "FEWEST_MEMBERS", 1000)
    X, y = noisy(rows=1500)
    kernel, given = RBF(0.1), X.tolist()
    if kind == "precomputed":
        model = svmcore.train(given := kernel(X, X), y, kernel=kind, max_iter=500)
    else:
        model = svmcore.train(given, y, kernel=kernel.__call__, max_iter=500)
    assert model.report.rows < 1500
    assert roc_auc_score(y, model.decision_function(given)) > 0.8


def test_stopped_cells_count_their_rows_and_stay_useful():
    X, y = noisy(rows=40_000)
    model = svmcore.train(X, y, cell_size=10_000, max_iter=1000)
    assert model.report.status == "max_iter"
    assert 0 < model.report.rows < 20_000
    assert score(model) > 0.75
    assert svmcore.train(X[:2000], y[:2000], cell_size=500).report.rows == 2000


def test_a_search_short_of_time_compares_on_a_sample_and_delivers_its_score(clock):
    (X, y), (new_X, new_y) = noisy(rows=60_000), noisy(rows=4000, seed=1)
    search = svmcore.SVCCV([0.3, 3], [0.02, 5], cv=3, max_time=0.6, n_jobs=1)
    assert any("only a sample of" in message for message in fit_and_listen(search, X, y))
    assert clock.now < 0.66
    assert len(search.cv_results_["converged"]) >= 3
    assert search.cv_results_["converged"].all()
    assert search.best_params_["gamma"] == 0.02
    assert search.model_.report.rows > 2 / 3 * search.cv_results_["n_resources"][0]  # a fold's
    assert search.score(new_X, new_y) > search.best_score_ - 0.02 > 0.75


@pytest.mark.parametrize(
    ("task", "classes", "options", "set_up"),
    [
        ("svc", 2, {"C": 0.1}, 0),
        ("svc", 2, {"C": 8}, 0),
        ("svc", 3, {}, 0),
        ("svc", 3, {}, 0.01),  # as when a sample computes its whole kernel matrix first
        ("svr", 2, {}, 0),
    ],
)
def test_the_fraction_tells_the_work_of_the_whole_fit(task, classes, options, set_up, clock):
    seen, clock.seconds_to_set_up = [], set_up
    svmcore.train(
        *noisy(task, 16_000, classes), task=task, callback=seen.append, n_jobs=1, **options
    )
    fractions = [progress.fraction for progress in seen]
    assert fractions == sorted(fractions)
    totals = [p.seconds / p.fraction for p in seen if p.seconds > clock.now / 5]
    assert clock.now / 2 < min(totals) <= max(totals) < 2 * clock.now


def test_the_bar_names_quicker_ways_and_stays_put_at_a_stop(clock, capsys):
    X, y = noisy()
    svmcore.train(X, y, verbose=True, callback=once_on_all_rows)
    assert "minutes" not in capsys.readouterr().err
    clock.seconds_per_value = 1e-5
    svmcore.train(X, y, verbose=True, callback=once_on_all_rows)
    shown = capsys.readouterr().err
    assert shown.count("CellSVC") == 1
    assert "minutes" in shown
    assert "(stopped)" in shown
    assert "100%" not in shown
