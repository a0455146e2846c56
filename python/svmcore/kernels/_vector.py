"""Kernels on vectors that grow with a sum over the features, such as the dot product."""

import math
from dataclasses import dataclass
from typing import Self

from .. import _core
from .._base import _checks, _data
from .._base._types import Checked
from ._base import Kernel, WeightedRows
from ._program import Program, View
from ._samples import Names, check_not_negative


def check_gamma(gamma: object) -> float | str:
    if isinstance(gamma, str):
        if gamma not in ("scale", "auto"):
            raise _checks.refuse("gamma", "'scale', 'auto' or a finite number at least 0", gamma)
        return gamma
    return _checks.number("gamma", gamma, at_least=0)


class _WithGamma(Kernel):
    gamma: float | str

    def _scale(self, data: WeightedRows) -> float:
        """What gamma="scale" is the inverse of."""
        variance = _core.entry_variance(_data.table(data.X), data.rows, data.weights, data.threads)
        return float(data.X.shape[1] * variance)

    def _resolve(self, data: WeightedRows) -> Self:
        if not isinstance(self.gamma, str):
            return self
        data = data.scaled()
        scale = data.X.shape[1] if self.gamma == "auto" else self._scale(data)
        gamma = 1 / scale if scale != 0 else 1.0
        if not 0 < gamma < math.inf:
            raise ValueError("gamma='scale' overflows float64 on X: scale the features.")
        return self.replace(gamma=gamma)


@dataclass(frozen=True)
class Linear(Kernel):
    """The dot product, x·z."""

    @property
    def _known_positive(self) -> bool:
        return True

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")


@dataclass(frozen=True)
class Polynomial(_WithGamma):
    """The polynomial kernel, (gamma x·z + coef0) ** degree.

    Parameters
    ----------
    degree : int
        The exponent.
    gamma : float, "scale" or "auto"
        "auto" is 1 / n_features.
        "scale" is 1 / (n_features · variance of X).
    coef0 : float
        The constant. With 0 the kernel is homogeneous.
    """

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0

    def __post_init__(self) -> None:
        self._set(
            degree=_checks.integer("degree", self.degree, at_least=0),
            gamma=check_gamma(self.gamma),
            coef0=_checks.number("coef0", self.coef0),
        )

    @property
    def _known_positive(self) -> bool:
        return self.coef0 >= 0

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")
        program.apply("affine", float(self.gamma), self.coef0)
        program.apply("power", self.degree)


@dataclass(frozen=True)
class Sigmoid(_WithGamma):
    """tanh(gamma x·z + coef0). It is not positive definite, so an optimum may be a local one.

    Parameters
    ----------
    gamma : float, "scale" or "auto"
        "auto" is 1 / n_features.
        "scale" is 1 / (n_features · variance of X).
    coef0 : float
        The constant.
    """

    gamma: float | str = "scale"
    coef0: float = 0.0

    def __post_init__(self) -> None:
        self._set(gamma=check_gamma(self.gamma), coef0=_checks.number("coef0", self.coef0))

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")
        program.apply("affine", float(self.gamma), self.coef0)
        program.apply("tanh")


@dataclass(frozen=True)
class Cosine(Kernel):
    """x·z / (‖x‖ ‖z‖), and 0 if either vector is zero."""

    @property
    def _known_positive(self) -> bool:
        return True

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "product")
        program.apply("normalize")


@dataclass(frozen=True)
class Intersection(Kernel):
    """Σ min(xᵢ, zᵢ), for histograms: no bin may be negative."""

    def _check(self, X: Checked, name: str, names: Names) -> None:  # noqa: ARG002
        check_not_negative(X, name, "Intersection is for histograms, whose bins")

    @property
    def _known_positive(self) -> bool:
        return True

    def _emit(self, program: Program, view: View) -> None:
        program.push("similarity", view, "minimum")


@dataclass(frozen=True, kw_only=True)
class Tanimoto(Kernel):
    """Tanimoto's coefficient, for fingerprints. It is 0 if either vector is zero.

    On bits, it is the number that both vectors have over the number that either has.

    Parameters
    ----------
    counts : {"dot", "minmax"}
        How it extends to other values. "dot" is x·z / (‖x‖² + ‖z‖² - x·z), for any vectors.
        "minmax" is Σ min(xᵢ, zᵢ) / Σ max(xᵢ, zᵢ), as in RDKit, and no entry may be negative.
    """

    counts: str = "dot"

    def __post_init__(self) -> None:
        self._set(counts=str(_checks.choice("counts", self.counts, ("dot", "minmax"))))

    def _check(self, X: Checked, name: str, names: Names) -> None:  # noqa: ARG002
        if self.counts == "minmax":
            check_not_negative(X, name, "Tanimoto is for fingerprints, whose counts")

    @property
    def _known_positive(self) -> bool:
        return True

    def _emit(self, program: Program, view: View) -> None:
        program.push("tanimoto", view, "minimum" if self.counts == "minmax" else "product")
