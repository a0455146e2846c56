"""How many cores and how much memory this process may use."""

import math
import os
import platform
import sys
import threading
import weakref
from collections.abc import Iterator
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from .. import _core
from .._version import __version__
from . import _checks

MEGABYTE = 2**20
_CGROUPS = Path("/sys/fs/cgroup")
_PROC = Path("/proc")
_MOST_THREADS = 1024


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, of versions 1 and 2. Any may limit it."""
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


def available_cores() -> int:
    # joblib sets this in its workers, to share the cores among them.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    share = int(asked) if asked.isdecimal() else 0
    return min(usable_cores(), share or _MOST_THREADS)


# The thread of each call. Ctrl-C can skip a call's exit: its entry then goes with its traceback,
# and until then it takes nothing from the later calls of its own thread.
_calls_running: dict[weakref.ref, int] = {}
os.register_at_fork(after_in_child=_calls_running.clear)


def _threads_in_calls() -> int:
    """Those that are inside a call, this one included."""
    return len({threading.get_ident(), *_calls_running.values()})


class Threads:
    """The threads for one call. By default, calls that overlap in time share the cores."""

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, int | Integral) or n_jobs == 0):
            raise _checks.refuse("n_jobs", "None or an integer other than 0", n_jobs)
        self._n_jobs = n_jobs

    def __enter__(self) -> int:
        _calls_running[weakref.ref(self, _calls_running.pop)] = threading.get_ident()
        if self._n_jobs is None:
            return max(1, available_cores() // _threads_in_calls())
        if self._n_jobs < 0:
            return max(1, available_cores() + 1 + int(self._n_jobs))
        return min(int(self._n_jobs), _MOST_THREADS)

    def __exit__(self, *_: object) -> None:
        _calls_running.pop(weakref.ref(self), None)


def _value_after(words: list[str], key: str) -> int | None:
    return int(words[words.index(key) + 1]) if key in words else None


def _room_in_address_space() -> float:
    limits = _words(_PROC / "self/limits")
    soft = limits[limits.index("space") + 1] if "space" in limits else ""
    used_kb = _value_after(_words(_PROC / "self/status"), "VmSize:") or 0
    return int(soft) - 1024 * used_kb if soft.isdigit() else math.inf


def available_memory() -> int:
    """Bytes that this process could still take, under the machine's and every container's limit."""
    free_kb = _value_after(_words(_PROC / "meminfo"), "MemAvailable:")
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    room = min(installed / 2 if free_kb is None else 1024 * free_kb, _room_in_address_space())
    for folder in _cgroup_folders("memory"):
        for limit_file, usage_file, reclaimable in (
            ("memory.max", "memory.current", "inactive_file"),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ):
            limit = "".join(_words(folder / limit_file))
            if limit.isdigit():
                used = int("".join(_words(folder / usage_file)) or 0)
                used -= _value_after(_words(folder / "memory.stat"), reclaimable) or 0
                room = min(room, int(limit) - used)
    return max(0, int(room))


def _worker_processes() -> int:
    """The size of the pool that this process works in. joblib does not tell its workers."""
    multiprocessing = sys.modules.get("multiprocessing")  # every worker has it loaded
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return 1
    lists = (_PROC / str(os.getppid())).glob("task/*/children")
    commands = [_text(_PROC / sibling / "cmdline") for path in lists for sibling in _words(path)]
    workers = sum(bool(command) and "resource_tracker" not in command for command in commands)
    return workers or usable_cores() // available_cores()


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
