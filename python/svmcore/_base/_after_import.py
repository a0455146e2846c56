"""Work that waits until the user imports some package, which is too slow to import unasked."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher:
    """A finder that lets the others find one package, and acts once that has been loaded."""

    def __init__(self, package: str, action: Callable[[], None]) -> None:
        self._package, self._action, self._is_asking = package, action, False

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != self._package or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_act(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:  # a loader may serve many modules
                self._action()

        spec.loader.exec_module = load_and_act  # type: ignore[method-assign]
        return spec


def if_loaded(module: str, name: str) -> Any:
    """None if nothing has imported it. Another thread may be halfway through the module."""
    return getattr(sys.modules.get(module), name, None)


def after_import(package: str, action: Callable[[], None]) -> None:
    """At once, if the package has been imported already."""
    if sys.modules.get(package) is not None:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(package, action))
