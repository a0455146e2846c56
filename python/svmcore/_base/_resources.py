"""How many cores and how much memory this process may use."""

import math
import os
import platform
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

from .. import _core
from .._version import __version__
from . import _checks
from ._after_import import after_import, if_loaded
from ._forking import at_fork

MEGABYTE = 2**20
_CGROUPS = Path("/sys/fs/cgroup")
_PROC = Path("/proc")
_MOST_THREADS = 1024
_PAGE_CACHE = "active_file", "inactive_file"


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, of versions 1 and 2. Any may limit it.

    psutil knows nothing of them, and joblib reads only the root's, which misses a batch job's.
    """
    for line in _text(_PROC / "self/cgroup").splitlines():
        if line.count(":") < 2:
            continue
        _, controllers, group = line.split(":", 2)
        if controllers == "" or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            yield from (_CGROUPS / controllers / part for part in (relative, *relative.parents))


@cache
def _cpu_quota() -> int:
    quota = _MOST_THREADS
    for folder in _cgroup_folders("cpu"):
        limit = _words(folder / "cpu.max") or (
            _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            quota = min(quota, math.ceil(int(limit[0]) / int(limit[1])))
    return quota


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return max(1, min(len(affinity(0)) if affinity else os.cpu_count() or 1, _cpu_quota()))


def _share_of_cores() -> int:
    # joblib sets this in its workers, to share the cores among them.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    share = int(asked) if asked.isdecimal() else 0
    return min(usable_cores(), share or _MOST_THREADS)


class _Limit:
    """What threadpoolctl has set. As with OpenMP, it goes before the environment."""

    threads: int | None = None


def available_cores() -> int:
    return min(usable_cores(), limit) if (limit := _Limit.threads) else _share_of_cores()


def _register_with_threadpoolctl() -> None:
    import threadpoolctl

    class Controller(threadpoolctl.LibController):
        user_api = "openmp"  # a limit on OpenMP is meant for every library's own loops
        internal_api = "svmcore"
        filename_prefixes = ("_core.",)
        check_symbols = ("svmcore_marker",)

        def get_version(self) -> str:
            return __version__

        def get_num_threads(self) -> int:
            return available_cores()

        def set_num_threads(self, num_threads: int) -> None:
            """A limit is lifted by setting the number that it found."""
            _Limit.threads = None if num_threads == _share_of_cores() else max(1, num_threads)

    threadpoolctl.register(Controller)


after_import("threadpoolctl", _register_with_threadpoolctl)


# The thread of each call. Ctrl-C can skip a call's exit: its entry then goes with its traceback,
# and until then it takes nothing from the later calls of its own thread.
_calls_running: dict[weakref.ref, int] = {}
at_fork(after_in_child=_calls_running.clear)


def _end_call(call: weakref.ref) -> None:
    _calls_running.pop(call, None)  # twice, if another thread's copy has kept the reference alive


def _threads_in_calls() -> int:
    """Those that are inside a call, this one included."""
    return len({threading.get_ident(), *_calls_running.copy().values()})


class Threads:
    """The threads for one call. By default, calls that overlap in time share the cores."""

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, int | Integral) or n_jobs == 0):
            raise _checks.refuse("n_jobs", "None or an integer other than 0", n_jobs)
        self._n_jobs = n_jobs

    def __enter__(self) -> int:
        _calls_running[weakref.ref(self, _end_call)] = threading.get_ident()
        if self._n_jobs is None:
            return max(1, available_cores() // _threads_in_calls())
        if self._n_jobs < 0:
            return max(1, available_cores() + 1 + int(self._n_jobs))
        return min(int(self._n_jobs), _MOST_THREADS)

    def __exit__(self, *_: object) -> None:
        _end_call(weakref.ref(self))


def _room_in_address_space() -> float:
    import psutil

    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    return math.inf if limit == psutil.RLIM_INFINITY else limit - process.memory_info().vms


def _room_in_cgroup(folder: Path) -> float:
    """Past memory.high a process is not ended, but it is slowed to a crawl."""
    names = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = [int(word) for name in names for word in _words(folder / name) if word.isdigit()]
    if not limits:
        return math.inf
    used = _words(folder / "memory.current") or _words(folder / "memory.usage_in_bytes")
    words = _words(folder / "memory.stat")
    counts = dict(zip(words[::2], words[1::2], strict=False))
    reclaimable = sum(int(counts.get(f"total_{key}", counts.get(key, 0))) for key in _PAGE_CACHE)
    return min(limits) - max(0, sum(map(int, used)) - reclaimable)


def available_memory() -> int:
    """Bytes that this process could still take, under the machine's and every container's limit."""
    import psutil

    rooms = map(_room_in_cgroup, _cgroup_folders("memory"))
    return max(0, int(min(psutil.virtual_memory().available, _room_in_address_space(), *rooms)))


@lru_cache(maxsize=1)
def _workers_of(parent: int, _moment: int) -> int:
    """It takes a look at every process of the machine, so the answer is kept for a moment."""
    import psutil

    workers = 0
    with suppress(psutil.Error):
        for child in psutil.Process(parent).children():
            with suppress(psutil.Error):
                command = " ".join(child.cmdline())
                workers += bool(command) and "resource_tracker" not in command
    return workers


def _worker_processes() -> int:
    """The size of the pool that this process works in. joblib does not tell its workers."""
    parent_process = if_loaded("multiprocessing", "parent_process")  # as it is in every worker
    if parent_process is None or parent_process() is None:
        return 1
    return _workers_of(os.getppid(), int(time.monotonic())) or usable_cores() // available_cores()


def _worker_threads() -> int:
    """Likewise for joblib's threads, which are those of a multiprocessing.pool.ThreadPool."""
    kind = type(threading.current_thread())
    if kind.__module__ != "multiprocessing.dummy":
        return 1
    return sum(type(thread) is kind for thread in threading.enumerate())


def _default_cache_bytes() -> int:
    """A quarter of the available memory, divided among all who may be asking for it."""
    sharers = _worker_processes() * max(_worker_threads(), _threads_in_calls())
    return available_memory() // (4 * sharers)


def cache_bytes(cache_size: float | None, rows: int) -> int:
    """The cache's budget: `cache_size` MB, or this call's share of the default."""
    if cache_size is not None:
        return int(min(cache_size * MEGABYTE, 2**60))
    if rows <= 1500:  # all that could be cached fits in this: not worth a look at the system
        return 32 * MEGABYTE
    return _default_cache_bytes()


def build_config() -> dict[str, Any]:
    """Say what this installation uses.

    Returns
    -------
    dict
        `version`, `compiler` and `machine`; `simd`, the vector instructions in use, and
        `simd_available`, those that the environment variable `SVMCORE_SIMD` may choose from;
        `threads` and `cache_mb`, what `n_jobs` and `cache_size` come to by default.
    """
    return {
        "version": __version__,
        "compiler": _core.compiler,
        "machine": platform.machine(),
        "simd": _core.simd_level(),
        "simd_available": _core.simd_levels(),
        "threads": available_cores(),
        "cache_mb": _default_cache_bytes() // MEGABYTE,
    }
