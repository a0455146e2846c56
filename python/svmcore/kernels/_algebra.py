"""Kernels made of kernels. Each operation here keeps a positive kernel positive."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from .._base import _checks
from .._base._forking import cached_property
from .._base._types import Checked, Floats
from ._base import Kernel, WeightedRows
from ._external import Calls, Function, Precomputed
from ._program import Program, View
from ._samples import Names, Reads

# How tightly a kernel's repr binds, as in Python. Anything else is an atom.
_SUM, _PRODUCT, _POWER, ATOM = range(4)


def operand(kernel: Kernel, binding: int) -> str:
    """The repr, in brackets unless it binds at least as tightly as `binding`."""
    return repr(kernel) if getattr(kernel, "_binding", ATOM) >= binding else f"({kernel!r})"


def _as_part(name: str, part: object) -> Kernel:
    if isinstance(part, Precomputed):
        raise ValueError("A precomputed kernel cannot be combined: combine the matrices instead.")
    if isinstance(part, Kernel):
        return part
    if callable(part) and not isinstance(part, type):
        return Function(part)
    raise _checks.refuse(name, "a kernel object or a function", part)


def _not_negative(name: str, value: object) -> float:
    if isinstance(value, Real) and float(value) < 0:
        raise _checks.refuse(name, "at least 0, or the kernel would not be positive", value)
    return _checks.number(name, value, at_least=0)


class _Combination(Kernel):
    @property
    def _parts(self) -> list[Kernel]:
        return [part for part in self._parameters().values() if isinstance(part, Kernel)]

    def _leaves(self) -> Iterator[Kernel]:
        for part in self._parts:
            yield from part._leaves()

    def _texts(self, X: Checked) -> Iterator[list[str]]:
        for part in self._parts:
            yield from part._texts(X)

    @cached_property
    def _reads(self) -> Reads:
        return max(part._reads for part in self._parts)

    @property
    def _known_positive(self) -> bool:
        return all(part._known_positive for part in self._parts)

    @property
    def _conditional(self) -> bool:
        return any(part._conditional for part in self._parts)

    def _column_scales(self, width: int, names: Names = None) -> Floats:
        scales: Floats = np.max([part._column_scales(width, names) for part in self._parts], axis=0)
        return scales

    def _require_positive(self, done: str) -> None:
        for part in self._parts:
            if part._conditional:
                raise ValueError(
                    f"{part!r} is only conditionally positive, and would not stay so if {done}. "
                    "It can be weighted and added."
                )

    def _check(self, X: Checked, name: str, names: Names) -> None:
        for part in self._parts:
            part._check(X, name, names)

    def _resolve(self, data: WeightedRows) -> Kernel:
        return self._from_parameters(
            {
                name: value._resolve(data) if isinstance(value, Kernel) else value
                for name, value in self._parameters().items()
            }
        )


@dataclass(frozen=True, repr=False)
class _Chain(_Combination):
    """Any number of parts under one operation. As parameters they are k1, k2 ..."""

    parts: tuple[Kernel, ...]
    _op: ClassVar[str]
    _sign: ClassVar[str]
    _binding: ClassVar[int]

    def __post_init__(self) -> None:
        self._set(parts=tuple(_as_part(name, part) for name, part in self._parameters().items()))
        if len(self.parts) < 2:
            raise _checks.refuse("parts", "two kernels or more", self.parts)
        kinds = {part._reads for part in self.parts}
        if Reads.STRINGS in kinds and max(kinds) > Reads.STRINGS:
            raise ValueError(
                f"{self!r} needs samples that are both strings and rows of a table. Put the "
                "strings in a column, and give each part its columns with .on(...)."
            )

    @classmethod
    def of(cls, left: Any, right: Any) -> Self:
        sides = [side.parts if isinstance(side, cls) else (side,) for side in (left, right)]
        return cls(sides[0] + sides[1])

    def __repr__(self) -> str:
        return self._sign.join(operand(part, self._binding + 1) for part in self.parts)

    def _parameters(self) -> dict[str, Any]:
        return {f"k{number}": part for number, part in enumerate(self.parts, 1)}

    def _from_parameters(self, parameters: dict[str, Any]) -> Self:
        return type(self)(tuple(parameters.values()))

    def _emit(self, program: Program, view: View) -> None:
        self.parts[0]._emit(program, view)
        for part in self.parts[1:]:
            part._emit(program, view)
            program.apply(self._op)


class Sum(_Chain):
    _op, _sign, _binding = "add", " + ", _SUM


class Product(_Chain):
    _op, _sign, _binding = "multiply", " * ", _PRODUCT

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("multiplied by a kernel")


@dataclass(frozen=True, repr=False)
class _Wrapper(_Combination):
    kernel: Kernel

    def __post_init__(self) -> None:
        self._set(kernel=_as_part("kernel", self.kernel))


@dataclass(frozen=True, repr=False)
class Scaled(_Wrapper):
    weight: float
    _binding: ClassVar[int] = _PRODUCT

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(weight=_not_negative("weight", self.weight))

    def __repr__(self) -> str:
        return f"{self.weight!r} * {operand(self.kernel, _POWER)}"

    def _emit(self, program: Program, view: View) -> None:
        self.kernel._emit(program, view)
        program.apply("affine", self.weight)


@dataclass(frozen=True, repr=False)
class Shifted(_Wrapper):
    constant: float
    _binding: ClassVar[int] = _SUM

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(constant=_not_negative("constant", self.constant))

    def __repr__(self) -> str:
        return f"{self.kernel!r} + {self.constant!r}"

    def _emit(self, program: Program, view: View) -> None:
        self.kernel._emit(program, view)
        program.apply("affine", 1.0, self.constant)


@dataclass(frozen=True, repr=False)
class Raised(_Wrapper):
    exponent: int
    _binding: ClassVar[int] = _POWER

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.exponent, Integral) or self.exponent < 0:
            rule = "a whole number of at least 0, or the kernel might not be positive"
            raise _checks.refuse("exponent", rule, self.exponent)
        self._set(exponent=_checks.integer("exponent", self.exponent, at_least=0))
        self._require_positive("raised to a power")

    def __repr__(self) -> str:
        return f"{operand(self.kernel, ATOM)} ** {self.exponent}"

    def _emit(self, program: Program, view: View) -> None:
        self.kernel._emit(program, view)
        program.apply("power", self.exponent)


@dataclass(frozen=True, repr=False)
class Normalized(_Wrapper):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("normalised")

    def __repr__(self) -> str:
        return f"{operand(self.kernel, ATOM)}.normalized()"

    def _emit(self, program: Program, view: View) -> None:
        if any(leaf._program().calls_back for leaf in self._leaves()):
            # The core has no k(x, x) of a function.
            program.push("similarity", Calls(self._block, view), "callback")
        else:
            self.kernel._emit(program, view)
            program.apply("normalize")

    def _block(self, A: Checked, B: Checked) -> np.ndarray:
        program = self.kernel._program()
        left, right = (np.sqrt(np.maximum(program.diagonal(X), 0)) for X in (A, B))
        norms = np.outer(left, right)
        values: np.ndarray = program.gram(A, B, 1) / np.where(norms > 0, norms, np.inf)
        return values
