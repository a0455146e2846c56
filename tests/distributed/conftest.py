"""One cluster of two worker processes, which lives while the tests of this folder run."""

import functools
import logging
import os
import signal
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.dask_cluster import loopback_client

collect_ignore_glob = [] if find_spec("dask") else ["test_*.py"]
_open = ExitStack()


@functools.cache
def _start_cluster():
    import dask

    _open.callback(_start_cluster.cache_clear)
    _open.enter_context(dask.config.set({"distributed.worker.profile.enabled": False}))
    return _open.enter_context(loopback_client(2, silence_logs=logging.CRITICAL))


@pytest.hookimpl(trylast=True)  # after the fixtures, which still need the cluster
def pytest_runtest_teardown(nextitem):
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _open.close()


def pytest_sessionfinish():
    _open.close()


@pytest.fixture
def client():
    try:
        _start_cluster().wait_for_workers(2, timeout=30)
    except TimeoutError:  # a nanny does not always bring back the worker that a test has killed
        _open.close()
    return _start_cluster()


@pytest.fixture
def wait_until_empty(client):
    """Returns once no worker has data, a task or a shard of this test. Fails if that never comes.

    The death of a worker in an earlier test can leave scattered keys on the other one.
    """

    def contents(dask_worker):
        import gc

        shards = [o for o in gc.get_objects() if type(o).__name__ in ("Shard", "ShardActor")]
        shards = [shard for shard in shards if getattr(shard, "__dict__", True)]  # not emptied
        return [*dask_worker.data, *dask_worker.state.tasks, *map(repr, shards)]

    def held():
        return {name for own in client.run(contents).values() for name in own}

    earlier = {name for name in held() if str(name).startswith("Parcel-")}

    def wait():
        for _ in range(30):
            if not (left := held() - earlier):
                return
            time.sleep(0.5)
        pytest.fail(f"The workers still hold {left}")

    return wait


@pytest.fixture
def watch_leaders(client):
    """watch_leaders(method, see) has the workers call see(notes, *arguments) before that method
    of a leader's link. It returns a function that gathers the notes."""

    def patch(method, see, dask_worker):
        from svmcore.distributed._link import Link

        original = (
            vars(dask_worker).setdefault("patched", {}).setdefault(method, vars(Link)[method])
        )
        notes = vars(dask_worker).setdefault("notes", [])
        setattr(Link, method, lambda *given: (see(notes, *given), original(*given))[1])

    def undo(dask_worker):
        from svmcore.distributed._link import Link

        vars(dask_worker).pop("notes", None)
        for method, original in vars(dask_worker).pop("patched", {}).items():
            setattr(Link, method, original)

    def notes_of(dask_worker):
        notes = vars(dask_worker).get("notes", [])
        return [notes.pop(0) for _ in range(len(notes))]

    def watch(method, see):
        client.run(patch, method, see)
        return lambda: [note for own in client.run(notes_of).values() for note in own]

    yield watch
    client.run(undo, on_error="ignore")


@pytest.fixture
def in_round(watch_leaders, monkeypatch, tmp_path):
    """in_round(n, action) holds a leader in its nth round, while the client calls the action."""
    from svmcore.distributed._sharded_store import ShardedStore

    reached, released = tmp_path / "reached", tmp_path / "released"

    def arrange(number, action):
        def wait(notes, *_):
            notes.append(None)
            if len(notes) == number and not reached.exists():
                reached.touch()
                while not released.exists():
                    time.sleep(0.01)

        watch = ShardedStore._watch

        def watching(store, futures, leaders, observer):
            while not reached.exists():
                assert not all(future.done() for future in futures), "the fit was too short"
                time.sleep(0.01)
            if not released.exists():
                try:
                    action(store, leaders)
                finally:
                    released.touch()
            return watch(store, futures, leaders, observer)

        watch_leaders("step", wait)
        monkeypatch.setattr(ShardedStore, "_watch", watching)

    return arrange


@pytest.fixture
def kill_a_worker(client):
    """Kills a worker outright, by default the one that leads. Its nanny starts another."""
    pids = client.run(os.getpid)
    return lambda which=min: os.kill(pids[which(pids)], signal.SIGKILL)
