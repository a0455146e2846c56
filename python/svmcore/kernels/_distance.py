"""Kernels on vectors that fall with a distance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _checks, _data
from .._base._types import Checked
from ._base import Kernel, WeightedRows
from ._program import Program, View
from ._samples import Names, check_not_negative
from ._vector import _WithGamma, check_gamma

_ENTRIES_AT_ONCE = 2**21


def _chunks(data: WeightedRows) -> Iterator[tuple[Any, np.ndarray]]:
    """The rows and their shares of the weight, in float64, without a copy of all X."""
    step = _ENTRIES_AT_ONCE // min(data.X.shape[1], 256 if _data.is_sparse(data.X) else 2**20)
    shares = data.weights / data.weights.sum()
    for at in range(0, len(data.rows), step):
        rows = data.X[data.rows[at : at + step]]
        yield rows.astype(np.float64, copy=False), shares[at : at + step]


def _spread(data: WeightedRows, measure: str) -> float:
    """The weighted mean of a measure's distance between the rows and their weighted mean."""
    # einsum, unlike BLAS, adds in the same order on any number of threads.
    if _data.is_sparse(data.X):
        parts = (type(rows)(shares[None]) @ rows for rows, shares in _chunks(data))
    else:
        parts = (np.einsum("r,rf->f", shares, rows)[None] for rows, shares in _chunks(data))
    centre = _data.vectors(sum(parts), "The mean of X")
    program = Program()
    program.push("distance", View(), measure)
    spread = sum(
        float(np.einsum("r,r", program.gram(centre, rows, data.threads)[0], shares))
        for rows, shares in _chunks(data)
    )
    origin = centre * 0
    # Equal rows still differ from their rounded mean.
    rounding = program.gram(centre * 1e-14, origin, 1)[0, 0]
    return spread if spread > rounding else 0.0


@dataclass(frozen=True, init=False)
class _Decaying(_WithGamma):
    gamma: float | str

    def __init__(self, gamma: float | str = "scale", *, sigma: float | None = None) -> None:
        gamma = check_gamma(gamma)
        if sigma is not None:
            if gamma != "scale":
                raise ValueError("Give gamma or sigma, not both: gamma is 1 / sigma.")
            gamma = check_gamma(1 / _checks.number("sigma", sigma, above=0))
        self._set(gamma=gamma)

    @property
    def _known_positive(self) -> bool:
        return True

    @property
    def sigma(self) -> float | None:
        """1 / gamma, or None while gamma is left to the data."""
        if isinstance(self.gamma, str):
            return None
        return 1 / self.gamma if self.gamma else math.inf

    def replace(self, **parameters: Any) -> Self:
        """A copy with other parameters.

        Parameters
        ----------
        **parameters
            New values, under the names that `get_params` gives, or `sigma`.

        Returns
        -------
        Kernel
        """
        if "sigma" in parameters:
            given = {name: parameters.pop(name) for name in {"gamma", "sigma"} & parameters.keys()}
            parameters["gamma"] = type(self)(**given).gamma
        return super().replace(**parameters)


class RBF(_Decaying):
    """The Gaussian kernel, exp(-gamma ‖x - z‖²).

    Parameters
    ----------
    gamma : float, "scale" or "auto"
        "auto" is 1 / n_features.
        "scale" is 1 / (n_features · variance of X).
    sigma : float, optional
        Another way to give gamma, as exactly 1 / sigma. Other texts write 1 / (2 sigma²).
    """

    def _emit(self, program: Program, view: View) -> None:
        program.push("gaussian", view, "product", float(self.gamma))


class Laplacian(_Decaying):
    """The Laplacian kernel, exp(-gamma ‖x - z‖₁).

    Parameters
    ----------
    gamma : float, "scale" or "auto"
        "auto" is 1 / n_features.
        "scale" is 1 / the mean L1 distance of the rows from their mean.
    sigma : float, optional
        Another way to give gamma, as exactly 1 / sigma.
    """

    def _scale(self, data: WeightedRows) -> float:
        return _spread(data, "minimum")

    def _emit(self, program: Program, view: View) -> None:
        program.push("gaussian", view, "minimum", float(self.gamma))


class Exponential(_Decaying):
    """The exponential kernel, exp(-gamma ‖x - z‖₂).

    Parameters
    ----------
    gamma : float, "scale" or "auto"
        "auto" is 1 / n_features.
        "scale" is 1 / the root mean square distance of the rows from their mean.
    sigma : float, optional
        Another way to give gamma, as exactly 1 / sigma.
    """

    def _scale(self, data: WeightedRows) -> float:
        return math.sqrt(_spread(data, "product"))

    def _emit(self, program: Program, view: View) -> None:
        program.push("distance", view, "product")
        program.apply("power", 0.5)
        program.apply("exp", -float(self.gamma))


class ChiSquared(_Decaying):
    """exp(-gamma Σ (xᵢ - zᵢ)² / (xᵢ + zᵢ)), for histograms: no bin may be negative.

    Parameters
    ----------
    gamma : float, "scale" or "auto"
        "auto" is 1 / n_features.
        "scale" is 1 / the mean of that sum between the rows and their mean.
    sigma : float, optional
        Another way to give gamma, as exactly 1 / sigma.
    """

    def _check(self, X: Checked, name: str, names: Names) -> None:  # noqa: ARG002
        check_not_negative(X, name, "ChiSquared is for histograms, whose bins")

    def _scale(self, data: WeightedRows) -> float:
        return _spread(data, "harmonic")

    def _emit(self, program: Program, view: View) -> None:
        program.push("gaussian", view, "harmonic", float(self.gamma))


@dataclass(frozen=True)
class Power(Kernel):
    """The power kernel, -‖x - z‖ ** beta.

    It is conditionally positive, which is enough for a machine with an intercept.

    Parameters
    ----------
    beta : float
        The exponent, in (0, 2].
    """

    beta: float = 1.0

    def __post_init__(self) -> None:
        self._set(beta=_checks.number("beta", self.beta, above=0, at_most=2))

    @property
    def _known_positive(self) -> bool:
        return True

    @property
    def _conditional(self) -> bool:
        return True

    def _emit(self, program: Program, view: View) -> None:
        program.push("distance", view, "product")
        program.apply("power", self.beta / 2)
        program.apply("affine", -1.0)
