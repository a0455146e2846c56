"""Keeps a forked child from inheriting a lock that a thread of its parent holds."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")
_LONGEST_IMPORT = 30.0  # seconds; the import may itself be waiting for the thread that forks


class cached_property(Generic[_Value]):  # noqa: N801
    """Like that of functools, which before Python 3.12 computes under one lock for all instances.

    Threads that race may each compute the value, and all get the first.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: _Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def _imports_for_us(innermost: FrameType) -> bool:
    """Whether this stack is inside an import that svmcore's code has set off."""
    importing = False
    for frame, _ in traceback.walk_stack(innermost):
        importing |= frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        if importing and str(frame.f_globals.get("__name__")).partition(".")[0] == "svmcore":
            return True
    return False


def _wait_for_imports() -> None:
    """Modules load on first use, each under a lock. A child would wait for ever for such a one."""
    own, give_up = threading.get_ident(), time.monotonic() + _LONGEST_IMPORT
    while time.monotonic() < give_up and any(
        thread != own and _imports_for_us(frame) for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.005)


def at_fork(**actions: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):  # Windows does not fork
        os.register_at_fork(**actions)


def hold_during_forks(lock: Any) -> None:
    """Make every fork wait for this lock, so that the child finds it free."""
    at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


at_fork(before=_wait_for_imports)
