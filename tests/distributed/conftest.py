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


def pytest_runtest_teardown(nextitem):
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _open.close()


def pytest_sessionfinish():
    _open.close()


@pytest.fixture
def client():
    client = _start_cluster()
    client.wait_for_workers(2)
    return client


@pytest.fixture
def wait_until_empty(client):
    """Returns once no worker has data, a task or a shard. Fails if that never comes."""

    def contents(dask_worker):
        import gc

        shards = [o for o in gc.get_objects() if type(o).__name__ in ("Shard", "ShardActor")]
        shards = [shard for shard in shards if getattr(shard, "__dict__", True)]  # not emptied
        return [*dask_worker.data, *dask_worker.state.tasks, *map(repr, shards)]

    def wait():
        for _ in range(12):
            if not any((left := client.run(contents)).values()):
                return
            time.sleep(0.5)
        pytest.fail(f"The workers still hold {left}")

    return wait


@pytest.fixture
def in_round(monkeypatch):
    """in_round(n, action) calls action() in the middle of a sharded fit's nth round."""
    from svmcore.distributed._rows import ShardedRows

    def arrange(number, action):
        apply, rounds = ShardedRows.apply, iter(range(1, 10**9))

        def counted(*arguments):
            if next(rounds) == number:
                action()
            apply(*arguments)

        monkeypatch.setattr(ShardedRows, "apply", counted)

    return arrange


@pytest.fixture
def kill_a_worker(client):
    """Kills the first of this cluster's workers outright. Its nanny starts another."""
    pids = client.run(os.getpid)
    return lambda: os.kill(pids[min(pids)], signal.SIGKILL)
