"""Sharing the machine: forks, joblib, threads, and the limits of a container."""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal
from problems import assert_same_bits, blobs

import svmcore
from svmcore._base import _resources

MB = 2**20


def fit_in_parallel(seed):
    return svmcore.train(*blobs(1500, classes=3, features=20, seed=seed), n_jobs=3)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.unsanitized("thread", reason="it does not follow a fork of several threads")
def test_a_forked_child_can_use_threads_after_its_parent_has():
    expected = fit_in_parallel(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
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


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Writes the files of a pretended machine with 16 cores and 8,000 MB available."""
    monkeypatch.setattr(_resources, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(_resources, "_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def write(files):
        for name, text in ({"proc/meminfo": f"MemAvailable: {8000 * 1024} kB"} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        _resources._cpu_quota.cache_clear()
        config = svmcore.build_config()
        return config["threads"], config["cache_mb"]

    yield write
    _resources._cpu_quota.cache_clear()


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


def test_a_limit_on_address_space_applies(machine):
    limits = {"proc/self/limits": f"Max address space {900 * MB} unlimited bytes"}
    assert machine(limits | {"proc/self/status": f"VmSize: {500 * 1024} kB"}) == (16, 100)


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


def test_joblib_threads_share_the_cache(machine):
    machine({})
    jobs = (joblib.delayed(default_cache)() for _ in range(5))
    assert joblib.Parallel(5, backend="threading")(jobs) == [400] * 5


def test_a_worker_counts_the_other_workers_of_its_parent(machine, monkeypatch):
    tasks = f"proc/{os.getppid()}/task"
    files = {f"{tasks}/1/children": "11 12 13", f"{tasks}/2/children": "14 15 16"}
    files |= {f"proc/{pid}/cmdline": "python -m worker" for pid in (11, 12, 14, 15)}
    files["proc/13/cmdline"] = "python -c from multiprocessing.resource_tracker import main"
    assert machine(files) == (16, 2000)
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    assert machine(files) == (16, 500)


def share_of_the_cache():
    return 4 * default_cache() * MB / _resources.available_memory()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not list a pool's workers")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.unsanitized("thread", reason="it does not follow a fork of several threads")
def test_joblib_processes_share_the_cache():
    jobs = (joblib.delayed(share_of_the_cache)() for _ in range(4))
    assert 0 < sum(joblib.Parallel(4, backend="multiprocessing")(jobs)) < 1.2
