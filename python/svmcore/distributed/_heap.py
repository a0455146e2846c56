"""Lets a worker reuse the memory that it frees during a fit.

A nanny starts its worker with MALLOC_TRIM_THRESHOLD_=65536. That also stops glibc from adapting its
thresholds, so every block of 128 kB or more is mapped anew, and paid for with a fault on each page.
A round allocates many such blocks.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import distributed

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # as in <malloc.h>
_USUAL_MMAP_THRESHOLD = 2**17
_LARGEST_KEPT = 2**25  # glibc adapts up to this by itself, and then trims at twice as much

_lock = threading.Lock()
_users: set[object] = set()


def _set_thresholds(trim: int, mmap: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, trim)
    libc.mallopt(_M_MMAP_THRESHOLD, mmap)
    libc.malloc_trim(0)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """When the last user leaves, the nanny's setting returns, and the system gets what is free."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mmap = os.environ.get("MALLOC_MMAP_THRESHOLD_", str(_USUAL_MMAP_THRESHOLD))
    has_nanny = distributed.get_worker().nanny is not None  # else it may have been set too late
    if not (has_nanny and trim.isdigit() and mmap.isdigit() and platform.libc_ver()[0] == "glibc"):
        yield
        return
    user = object()
    with _lock:
        if not _users:
            _set_thresholds(max(int(trim), 2 * _LARGEST_KEPT), _LARGEST_KEPT)
        _users.add(user)
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            if not _users:
                _set_thresholds(int(trim), int(mmap))
