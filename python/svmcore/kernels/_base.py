"""What all kernels share."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core, _data
from .._resources import Threads
from ._program import Program, View


@dataclass(frozen=True)
class WeightedRows:
    """The rows of X from which a kernel takes its data-driven defaults."""

    X: Any
    rows: np.ndarray
    weights: np.ndarray
    threads: int


class Kernel(ABC):
    """The base of all kernels, for `isinstance`. For a kernel of your own, pass a function."""

    # The names under which model files store kernels. A name, once used, never changes.
    _by_name: ClassVar[dict[str, type["Kernel"]]] = {}
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(__package__ or ""):
            Kernel._by_name[cls.__name__] = cls

    def __call__(self, A: Any, B: Any = None) -> np.ndarray:
        """The Gram matrix, of shape (len(A), len(B)). Defaults such as gamma are taken from B."""
        with Threads(None) as threads:
            A = self._accept(A, "A", threads)
            B = A if B is None else self._accept(B, "B", threads)
            if self._width(A) != self._width(B):
                raise ValueError(f"A has {self._width(A)} features, but B has {self._width(B)}.")
            count = _data.count_rows(B)
            rows = WeightedRows(B, np.arange(count), np.ones(count), threads)
            program = self._resolve(rows)._program()
            return _core.gram_matrix(
                program.tables(A, B),
                program.tables(B, B),
                program.code,
                program.limit_threads(threads),
            )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; with `deep`, those of its parts too, as `part__name`."""
        parameters = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.init}
        for name, value in list(parameters.items()):
            if deep and isinstance(value, Kernel):
                parameters |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return parameters

    def replace(self, **parameters: Any) -> Self:
        """A copy with other parameters, named as in `get_params`."""
        own = self.get_params(deep=False)
        changes = {name: value for name, value in parameters.items() if name in own}
        for name in parameters.keys() - changes.keys():
            part, _, rest = name.partition("__")
            inner = changes.get(part, own.get(part))
            if not isinstance(inner, Kernel):
                raise ValueError(
                    f"{self!r} has no parameter {name!r}; it has {list(self.get_params())}."
                )
            changes[part] = inner.replace(**{rest: parameters[name]})
        return dataclasses.replace(self, **changes)

    def __sklearn_clone__(self) -> Self:
        return self

    def _set(self, **checked: Any) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _accept(self, X: Any, name: str, threads: int) -> Any:
        """X, checked and in the form that this kernel's views read."""
        return _data.vectors(X, name, threads)

    def _width(self, X: Any) -> int | None:
        """The number of features that later samples must have too, if there is such a rule."""
        return int(X.shape[1])

    def _resolve(self, data: WeightedRows) -> "Kernel":  # noqa: ARG002
        """This kernel with every data-driven default replaced by its value."""
        return self

    @abstractmethod
    def _emit(self, program: Program, view: View) -> None:
        """Append the nodes that leave this kernel's value on the stack."""

    def _program(self) -> Program:
        program = Program()
        self._emit(program, View())
        return program
