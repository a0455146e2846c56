"""Sharing the machine: forks, joblib, threads, and the limits of a container."""

import multiprocessing
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import psutil
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal
from problems import assert_same_bits, blobs, run_python

import svmcore
from svmcore._base import _resources

MB = 2**20


def fit_in_parallel(seed):
    return svmcore.train(*blobs(1500, classes=3, features=20, seed=seed), n_jobs=3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.unsanitized("thread", reason="it does not follow a fork of several threads")
@pytest.mark.parametrize(
    "start", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_child_can_use_threads_after_its_parent_has(start):
    expected = fit_in_parallel(0)
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert_same_bits(pool.apply_async(fit_in_parallel, [0]).get(timeout=600), expected)


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    configs = joblib.Parallel(n_jobs=2)(joblib.delayed(svmcore.build_config)() for _ in range(2))
    assert all(c["threads"] <= max(1, joblib.cpu_count() // 2) for c in configs)
    assert all(c["cache_mb"] < 0.75 * svmcore.build_config()["cache_mb"] for c in configs)


def test_fits_and_predictions_from_many_threads():
    X, _ = blobs(500, features=20)
    expected = [fit_in_parallel(seed) for seed in range(2)]
    shared = fit_in_parallel(0)  # has not predicted yet, so the threads race to prepare it
    with ThreadPoolExecutor(6) as pool:
        values = [pool.submit(shared.decision_function, X, n_jobs=2) for _ in range(6)]
        for seed, model in enumerate(pool.map(fit_in_parallel, [0, 1, 0, 1])):
            assert_same_bits(model, expected[seed % 2])
    for value in values:
        assert_array_equal(value.result(), expected[0].decision_function(X))


@pytest.mark.parametrize("module", ["scipy.sparse", "cupy", "multiprocessing"])
def test_a_fit_while_another_thread_is_halfway_through_an_import(module, monkeypatch):
    data = blobs(1600)
    expected = svmcore.train(*data)
    monkeypatch.setitem(sys.modules, module, SimpleNamespace())
    assert_same_bits(svmcore.train(*data), expected)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_a_free_threaded_python_stays_free():
    code = "import sys, svmcore.io._tables; svmcore.SVC().fit([[0], [1]], [0, 1]); "
    assert run_python(code + "print(sys._is_gil_enabled())").split() == ["False"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Writes the files of a pretended machine with 16 cores and 8,000 MB available."""
    monkeypatch.setattr(_resources, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(_resources, "_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8000 * MB))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        _resources._cpu_quota.cache_clear()
        config = svmcore.build_config()
        return config["threads"], config["cache_mb"]

    yield write
    _resources._cpu_quota.cache_clear()
    _resources._workers_of.cache_clear()


def test_without_limits_all_cores_and_a_quarter_of_the_memory(machine):
    unlimited = {"cgroup/cpu.max": "max 100000", "cgroup/memory.max": "max"}
    assert machine({"proc/self/cgroup": "0::/"} | unlimited) == (16, 2000)


def test_cgroup_2_limits_of_any_ancestor_apply(machine):
    assert machine(
        {
            "proc/self/cgroup": "0::/pod/my job",
            "cgroup/pod/my job/cpu.max": "250000 100000",
            "cgroup/pod/my job/memory.max": "max",
            "cgroup/pod/cpu.max": "800000 100000",
            "cgroup/pod/memory.max": 1000 * MB,
            "cgroup/pod/memory.current": 700 * MB,
            "cgroup/pod/memory.stat": f"anon 1\ninactive_file {100 * MB}",
        }
    ) == (3, 100)


def test_cgroup_1_limits_apply_where_the_host_path_is_hidden(machine):
    assert machine(
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
            "cgroup/cpu,cpuacct/cpu.cfs_quota_us": 200000,
            "cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cgroup/memory/memory.limit_in_bytes": 500 * MB,
            "cgroup/memory/memory.usage_in_bytes": 100 * MB,
        }
    ) == (2, 100)


def test_memory_high_applies_and_page_cache_is_not_counted_as_used(machine):
    files = {"proc/self/cgroup": "0::/", "cgroup/memory.max": 4000 * MB}
    files |= {"cgroup/memory.high": 1000 * MB, "cgroup/memory.current": 990 * MB}
    stat = f"anon {150 * MB}\nshmem {50 * MB}\nactive_file {700 * MB}\ninactive_file {90 * MB}"
    assert machine(files | {"cgroup/memory.stat": stat}) == (16, 200)
    assert machine({"cgroup/memory.high": 100 * MB}) == (16, 0)


def test_cgroup_1_counts_the_page_cache_of_its_children_too(machine):
    files = {"proc/self/cgroup": "4:memory:/", "cgroup/memory/memory.limit_in_bytes": 500 * MB}
    files["cgroup/memory/memory.usage_in_bytes"] = 500 * MB
    files["cgroup/memory/memory.stat"] = f"active_file {MB}\ntotal_active_file {400 * MB}"
    assert machine(files) == (16, 100)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="this system has no such limit")
def test_a_limit_on_address_space_applies(machine, monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (900 * MB, psutil.RLIM_INFINITY))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(vms=500 * MB))
    assert machine({}) == (16, 100)


def test_threadpoolctl_sets_the_default_threads(machine, monkeypatch):
    machine({})
    for user_api, expected in ((None, 3), ("openmp", 3), ("blas", 16)):
        with threadpoolctl.threadpool_limits(3, user_api):
            assert default_threads() == expected
            with _resources.Threads(5) as asked:
                assert asked == 5
        assert default_threads() == 16
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert default_threads() == 2
    with threadpoolctl.threadpool_limits(6):
        assert default_threads() == 6


@pytest.mark.parametrize("imports", ["svmcore, threadpoolctl", "threadpoolctl, svmcore"])
def test_threadpoolctl_finds_svmcore_in_either_order_of_import(imports):
    code = f"import {imports}; print(*(i['internal_api'] for i in threadpoolctl.threadpool_info()))"
    assert subprocess.check_output([sys.executable, "-c", code]).split().count(b"svmcore") == 1


@pytest.mark.parametrize(
    ("value", "threads"), [("3", 3), ("4,2", 4), ("99", 16), ("", 16), ("0", 16)]
)
def test_omp_num_threads(machine, monkeypatch, value, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert machine({})[0] == threads


def test_n_jobs_and_overlapping_calls(machine):
    machine({})
    for n_jobs, expected in ((None, 16), (-1, 16), (-3, 14), (-99, 1), (40, 40)):
        with _resources.Threads(n_jobs) as threads:
            assert threads == expected
    with _resources.Threads(None), ThreadPoolExecutor(1) as pool:
        assert pool.submit(default_threads).result() == 8
        assert pool.submit(default_cache).result() == 1000


def default_threads():
    with _resources.Threads(None) as threads:
        return threads


def default_cache():
    return svmcore.build_config()["cache_mb"]


def test_an_interrupted_call_gives_its_cores_back(machine, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    machine({})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as kept:
        patch.setattr(_resources.Threads, "__exit__", interrupt)
        default_threads()
    assert default_threads() == 16  # although the traceback lives on, as it does in a notebook
    kept.value.__traceback__ = None
    del kept
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(default_threads).result() == 16


def test_a_call_may_end_while_another_thread_counts_the_calls(monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", (errors := []).append)
    with _resources.Threads(None):
        counted = _resources._calls_running.copy()
    assert [call() for call in counted] == [None]
    assert errors == []


def test_joblib_threads_share_the_cache(machine):
    machine({})
    jobs = (joblib.delayed(default_cache)() for _ in range(5))
    assert joblib.Parallel(5, backend="threading")(jobs) == [400] * 5


def test_a_worker_counts_the_other_workers_of_its_parent(machine, monkeypatch):
    def ended():
        raise psutil.NoSuchProcess(1)

    tracker = ["python", "-c", "from multiprocessing.resource_tracker import main"]
    commands = [ended, list, lambda: tracker, *[lambda: ["python", "-m", "worker"]] * 4]
    children = [SimpleNamespace(cmdline=command) for command in commands]
    monkeypatch.setattr(psutil.Process, "children", lambda _: children)
    assert machine({}) == (16, 2000)
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    assert machine({}) == (16, 500)


def share_of_the_cache():
    return 4 * default_cache() * MB / _resources.available_memory()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.unsanitized("thread", reason="it does not follow a fork of several threads")
def test_joblib_processes_share_the_cache():
    jobs = (joblib.delayed(share_of_the_cache)() for _ in range(4))
    assert 0 < sum(joblib.Parallel(4, backend="multiprocessing")(jobs)) < 1.2
