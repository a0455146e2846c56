"""The process outlives a fork at an awkward moment, and the end of its memory."""

import os
import signal
import sys
import threading
import time

import pytest
from problems import blobs

import svmcore
from svmcore import kernels
from svmcore._base._progress import progress_bar

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
X, y = blobs()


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


def test_a_fork_while_another_thread_draws_a_bar():
    reached = threading.Event()

    def draw():
        with progress_bar("parent") as bar, bar.get_lock():
            reached.set()
            time.sleep(0.2)

    def job():
        svmcore.train(X, y, verbose=True, n_jobs=1)

    assert child_finishes(job, draw, reached, threading.Event())
