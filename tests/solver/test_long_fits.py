"""Watching, stopping and resuming a fit."""

import signal
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    ESTIMATORS,
    assert_same_bits,
    blobs,
    fit_and_listen,
    make,
    problem,
    run_python,
    scores,
    true_gap,
)

import svmcore


def interrupt_inside(function_name, action):
    """Run `action`, and press Ctrl-C once it has been in the named function for a moment."""
    main, done = threading.main_thread().ident, threading.Event()

    def press():
        sightings = 0
        while sightings < 3 and not done.wait(0.01):
            sightings += sys._current_frames()[main].f_code.co_name == function_name
        if not done.is_set():
            signal.raise_signal(signal.SIGINT)

    watcher = threading.Thread(target=press)
    watcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            action()
    finally:
        done.set()
        watcher.join()


# Left alone, these calls take minutes. The watcher's running also shows that the GIL is released.
@pytest.mark.parametrize(("classes", "n_jobs"), [(2, 1), (2, 3), (4, 3)])
def test_ctrl_c_ends_a_fit_and_leaves_the_process_usable(classes, n_jobs):
    before = svmcore.train(*blobs(900), n_jobs=n_jobs)
    X, y = blobs(60_000, classes, features=10, apart=0)
    interrupt_inside("solve", lambda: svmcore.train(X, y, C=1e4, n_jobs=n_jobs))
    assert_same_bits(svmcore.train(*blobs(900), n_jobs=n_jobs), before)


def test_ctrl_c_ends_a_prediction():
    X, y = blobs(2000, features=200, apart=0)
    model = svmcore.train(X, y)
    before = model.decision_function(X[:9])
    many = np.broadcast_to(X[0], (500_000, 200))
    interrupt_inside("sums", lambda: model.predict(many))
    assert_array_equal(model.decision_function(X[:9]), before)


def test_verbose_shows_the_gap_the_support_vectors_and_the_time_left(capsys):
    X, y = blobs(1500)
    silent = svmcore.SVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert_same_bits(svmcore.SVC(verbose=True).fit(X, y).model_, silent.model_)
    last = capsys.readouterr().err.split("\r")[-1]
    for words in ("100%", "gap ", " support vectors", " left"):
        assert words in last


def test_the_callback_sees_the_fit_advance():
    seen = []
    report = svmcore.train(*blobs(2000), callback=seen.append).report
    assert len(seen) > 3
    assert seen[-1].gap < seen[0].gap / 10
    assert seen[-1].iterations == report.iterations
    assert all(0 <= p.fraction <= 1 and p.support_vectors > 0 for p in seen)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_callback_can_stop_a_fit(classes, probability):
    X, y = blobs(1000 * classes, classes, features=4, apart=2.5)
    with pytest.warns(svmcore.ConvergenceWarning, match="callback"):
        model = svmcore.train(X, y, callback=lambda _: True, probability=probability)
    assert model.report.status == "stopped"
    assert (model.predict(X) == y).mean() > 0.6


@pytest.mark.parametrize(("limit", "value"), [("max_iter", 60), ("max_time", 1e-9)])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_limit_gives_a_usable_model_from_which_a_warm_start_goes_on(name, limit, value):
    X, y = problem(name, 1500, classes=2)
    fitted = make(name, warm_start=True, **{limit: value})
    (message,) = fit_and_listen(fitted, X, y)
    assert limit in message
    assert fitted.model_.report.status == limit
    assert 1e-3 < true_gap(fitted, X, y) < np.inf
    assert scores(fitted, X).std() > 0
    fitted.set_params(max_iter=-1, max_time=None).fit(X, y)
    assert true_gap(fitted, X, y) <= 1e-3


@pytest.mark.parametrize("name", ESTIMATORS)
def test_short_warm_fits_add_up_to_a_whole_one(name):
    X, y = problem(name, 200, classes=3)
    fitted = make(name, warm_start=True, max_iter=40)
    assert fit_and_listen(fitted, X, y)
    assert not all(fit_and_listen(fitted, X, y) for _ in range(60))
    assert true_gap(fitted, X, y) <= 1e-3


@pytest.mark.parametrize("seed", range(10))
def test_resuming_leaves_variables_near_a_bound_where_they_are(seed):
    X, y = problem("NuSVR", 200, classes=3)
    X = X + 1e-3 * np.random.default_rng(seed).normal(size=X.shape)
    fitted = make("NuSVR", warm_start=True, max_iter=40)
    assert not all(fit_and_listen(fitted, X, y) for _ in range(60))


@pytest.mark.parametrize("change", ["nothing", "higher", "lower", "more rows"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_warm_start_saves_steps(name, change):
    X, y = problem(name, 800, classes=3)
    rows = 780 if change == "more rows" else 800
    factor = {"higher": 1.02, "lower": 0.98}.get(change, 1)
    warm = make(name, warm_start=True, tol=1e-2).fit(X[:rows], y[:rows])
    later = make(name, C=factor, warm_start=True, tol=1e-2)
    warm.set_params(**later.get_params()).fit(X, y)
    assert true_gap(warm, X, y) <= 1e-2
    assert np.sum(warm.n_iter_) < np.sum(later.fit(X, y).n_iter_)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_warm_start_from_unrelated_data_reaches_the_same_optimum(name):
    fitted = make(name, warm_start=True, tol=1e-7, C=30).fit(*problem(name, 90, classes=3))
    fitted.set_params(**make(name, warm_start=True, tol=1e-7).get_params())
    for rows, classes, features in ((50, 3, 4), (120, 3, 6), (70, 2, 2)):
        X, y = problem(name, rows, classes=classes, features=features, seed=rows)
        y = np.roll(y, 1)
        cold = make(name, tol=1e-7).fit(X, y)
        assert_allclose(scores(fitted.fit(X, y), X), scores(cold, X), atol=1e-4)


def test_a_warm_start_to_and_from_the_hard_margin():
    X, y = blobs(600, apart=6)
    fitted = svmcore.SVC(warm_start=True)
    for C in (0.01, np.inf, 0.1, 1e3):
        assert true_gap(fitted.set_params(C=C).fit(X, y), X, y) <= 1e-3


class UsersError(Exception):
    pass


@pytest.mark.parametrize("error", [UsersError("mine"), KeyboardInterrupt(), StopIteration(1)])
@pytest.mark.parametrize("classes", [2, 3])
def test_exceptions_from_the_users_code_arrive_unchanged(classes, error):
    X, y = blobs(1500, classes)
    calls_left = [2]

    def kernel(A, B):
        calls_left[0] -= 1
        if calls_left[0] < 0:
            raise error
        return A @ B.T

    def callback(_):
        raise error

    def caught(action, *arguments, **options):
        with pytest.raises(type(error)) as info:
            action(*arguments, **options)
        return info.value

    assert caught(svmcore.train, X, y, kernel=kernel) is error
    assert caught(svmcore.train, X, y, callback=callback, n_jobs=3) is error
    calls_left[0] = 10**9
    model = svmcore.train(X[:50], y[:50], kernel=kernel)
    calls_left[0] = 0
    assert caught(model.predict, X) is error


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced limit on address space")
@pytest.mark.unsanitized("address", "thread", reason="it caps the address space")
def test_running_out_of_memory_is_a_memory_error():
    code = """
        import resource
        import numpy as np, svmcore
        rng = np.random.RandomState(0)
        X, y = rng.randn(6000, 600), np.arange(6000) % 2
        small = svmcore.train(X[:50], y[:50], n_jobs=1).intercept
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        for megabytes, n_jobs in ((0, 1), (1, 4), (4, 1), (8, 4), (12, 2)):
            resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, -1))
            try:
                svmcore.train(X, y, n_jobs=n_jobs, cache_size=1000)
            except MemoryError:
                print("MemoryError")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert svmcore.train(X[:50], y[:50], n_jobs=4).intercept == small
    """
    assert run_python(code).split() == ["MemoryError"] * 5


def test_a_notebook_without_widgets_gets_a_bar_and_no_warning():
    code = """
        import io, sys, types, warnings
        import svmcore
        shell = types.SimpleNamespace(config={"IPKernelApp": {}})
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell)
        sys.modules["ipywidgets"] = None
        sys.stderr = sys.stdout
        warnings.simplefilter("error")
        svmcore.train([[0], [1]], [0, 1], verbose=True)
    """
    assert "100%" in run_python(code)
