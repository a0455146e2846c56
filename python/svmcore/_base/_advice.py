"""Warnings that point at the caller's line, and that a command can print in its own way."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# For those who gave a regression's target to a classifier, in any of the three ways to train.
USE_REGRESSION = 'To predict a number, use task="svr", or --task svr in a command, or SVR or SVRCV.'
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def redirected_advice(listener: Callable[[str], None]) -> Iterator[None]:
    """Give each message to `listener`. A warning's category would load scikit-learn."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@dataclass(frozen=True)
class Advice:
    message: str
    _: KW_ONLY
    about_convergence: bool = False

    def warn(self) -> None:
        """Raise the warning at the first line outside this package."""
        if (listener := _listener.get()) is not None:
            listener(self.message)
            return
        category: type[Warning] = UserWarning
        if self.about_convergence:
            from sklearn.exceptions import ConvergenceWarning

            category = ConvergenceWarning
        frame: Any = sys._getframe()
        level = 1
        while frame and frame.f_code.co_filename.startswith(_PACKAGE):
            frame, level = frame.f_back, level + 1
        warnings.warn(self.message, category, stacklevel=level)
