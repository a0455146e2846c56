"""Kernels on vectors of numbers."""

import math
from dataclasses import dataclass
from typing import Any, Self

from .. import _checks, _core, _data
from ._base import Kernel, WeightedRows
from ._program import Program, View


def check_gamma(gamma: Any) -> float | str:
    if isinstance(gamma, str):
        if gamma not in ("scale", "auto"):
            raise _checks.refuse("gamma", "'scale', 'auto' or a finite number at least 0", gamma)
        return gamma
    return _checks.number("gamma", gamma, at_least=0)


def _gamma_from(rule: str, data: WeightedRows) -> float:
    features: int = data.X.shape[1]
    if rule == "auto":
        return 1 / features
    variance = _core.entry_variance(_data.table(data.X), data.rows, data.weights, data.threads)
    gamma = 1 / (features * variance) if variance != 0 else 1.0
    if not 0 < gamma < math.inf:
        raise ValueError("gamma='scale' overflows float64 on X: scale the features.")
    return gamma


class _WithGamma(Kernel):
    gamma: float | str

    def _resolve(self, data: WeightedRows) -> Self:
        if isinstance(self.gamma, str):
            return self.replace(gamma=_gamma_from(self.gamma, data))
        return self


@dataclass(frozen=True)
class Linear(Kernel):
    """x·z"""

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")


@dataclass(frozen=True)
class Polynomial(_WithGamma):
    """(gamma x·z + coef0) ** degree. It is homogeneous if `coef0` is 0."""

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0

    def __post_init__(self) -> None:
        self._set(
            degree=_checks.integer("degree", self.degree, at_least=0),
            gamma=check_gamma(self.gamma),
            coef0=_checks.number("coef0", self.coef0),
        )

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")
        program.apply("affine", float(self.gamma), self.coef0)
        program.apply("power", self.degree)


@dataclass(frozen=True)
class Sigmoid(_WithGamma):
    """tanh(gamma x·z + coef0). It is not positive definite, so an optimum may be a local one."""

    gamma: float | str = "scale"
    coef0: float = 0.0

    def __post_init__(self) -> None:
        self._set(gamma=check_gamma(self.gamma), coef0=_checks.number("coef0", self.coef0))

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")
        program.apply("affine", float(self.gamma), self.coef0)
        program.apply("tanh")


@dataclass(frozen=True)
class RBF(_WithGamma):
    """exp(-gamma ‖x - z‖²)"""

    gamma: float | str = "scale"

    def __post_init__(self) -> None:
        self._set(gamma=check_gamma(self.gamma))

    def _emit(self, program: Program, view: View) -> None:
        program.push("gaussian", view, "product", float(self.gamma))
