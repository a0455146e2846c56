"""The names under which classes and functions appear in pickles, reprs and help."""

from types import FunctionType
from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Give the classes and functions in a package's `__all__` that package as their module.

    Pickles then name `svmcore.Model`, which stays, and not a private module, which may move.
    """
    for name in namespace["__all__"]:
        if isinstance(value := namespace.get(name), type | FunctionType):
            value.__module__ = namespace["__name__"]
