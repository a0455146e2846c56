"""The process outlives a fork at an awkward moment, and the end of its memory."""

import os
import signal
import sys
import threading
import time

import pytest
from problems import blobs, run_python

import svmcore
from svmcore import kernels
from svmcore._base._progress import progress_bar
from svmcore._engines import pacing

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
X, y = blobs()


def forks(test):
    unsanitized = pytest.mark.unsanitized("thread", reason="it does not follow a fork of threads")
    return pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has none")(unsanitized(test))


def child_finishes(job, meanwhile, reached, go_on):
    """Fork once another thread, which runs `meanwhile`, has set `reached`."""
    thread = threading.Thread(target=meanwhile)
    thread.start()
    try:
        assert reached.wait(60)
        if (pid := os.fork()) == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                job()
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(pid, 0)[1] == 0
    finally:
        go_on.set()
        thread.join()


@forks
@pytest.mark.parametrize("stalls_in", ["fit", "predict"])
def test_a_fork_while_another_thread_prepares_its_tables(stalls_in, monkeypatch):
    reached, go_on = threading.Event(), threading.Event()
    model, tables = svmcore.train(X, y), kernels._program.Program.tables

    def stalling(*arguments):
        if not reached.is_set():
            reached.set()
            go_on.wait()
        return tables(*arguments)

    def job():
        return svmcore.train(X, y, n_jobs=1) if stalls_in == "fit" else model.predict(X, n_jobs=1)

    monkeypatch.setattr(kernels._program.Program, "tables", stalling)
    assert child_finishes(job, job, reached, go_on)


@forks
def test_a_fork_while_another_thread_imports_on_first_use(tmp_path, monkeypatch):
    reached = threading.Event()
    monkeypatch.setattr(sys, "import_began", reached, raising=False)
    (tmp_path / "slow_to_load.py").write_text(
        "import sys, time\nsys.import_began.set()\ntime.sleep(0.2)"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def kernel(A, B):
        import slow_to_load  # noqa: F401

        return A @ B.T

    def job():
        svmcore.train(X, y, kernel=kernel)

    assert child_finishes(job, job, reached, threading.Event())


@forks
def test_a_fork_while_another_thread_draws_a_bar():
    reached = threading.Event()

    def draw():
        with progress_bar("parent") as bar, bar.get_lock():
            reached.set()
            time.sleep(0.2)

    def job():
        svmcore.train(X, y, verbose=True, n_jobs=1)

    assert child_finishes(job, draw, reached, threading.Event())


@pytest.mark.parametrize("name", ["SVCCV", "LeastSquares"])
def test_a_refused_thread_is_a_memory_error(name, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(pacing, "_QUICK_FACTORING", 0)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(MemoryError, match="refused to start a thread"):
        getattr(svmcore, name)().fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.unsanitized("address", "thread", reason="it caps the address space")
def test_memory_that_ends_just_as_a_thread_starts():
    """Each child has room for one more thread's stack, and from there on a little more."""
    endings = run_python(
        """
        import os, resource
        import numpy as np
        from scipy.sparse import csr_array
        import svmcore

        X = np.random.default_rng(0).normal(size=(300, 40))
        model = svmcore.train(X, X[:, 0] > 0, n_jobs=1)
        queries = csr_array(np.tile(X, (4, 1)))
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        stack = 2**21 if stack == resource.RLIM_INFINITY else stack
        for spare in [*range(0, 2**16, 2**12), *range(2**16, 2**20, 2**15)]:
            if (pid := os.fork()) == 0:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + stack + spare, -1))
                try:
                    model.decision_function(queries, n_jobs=2)
                except MemoryError:
                    pass
                os._exit(0)
            print(os.waitpid(pid, 0)[1])
        """,
        OPENBLAS_NUM_THREADS="1",  # or a child would find the stacks of its threads free
    )
    assert set(endings.split()) == {"0"}
