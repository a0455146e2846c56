"""The kernel that a `kernel` argument stands for."""

from collections.abc import Callable
from typing import TypeAlias

from .._base import _checks
from ._base import Kernel
from ._distance import RBF, ChiSquared, Exponential, Laplacian, Power
from ._external import Function, Precomputed
from ._fisher import Fisher
from ._strings import Mismatch, Spectrum, WeightedDegree
from ._vector import Cosine, Intersection, Linear, Polynomial, Sigmoid, Tanimoto, check_gamma

KernelLike: TypeAlias = str | Kernel | Callable[..., object]

_DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}
_NAMES = (
    "'linear', 'poly', 'rbf', 'sigmoid', 'laplacian', 'chi2', 'cosine', 'tanimoto', "
    "'precomputed', a kernel object or a function"
)
_OBJECTS = (
    *(Linear, Polynomial, Sigmoid, Cosine, Intersection, Tanimoto),
    *(RBF, Laplacian, Exponential, ChiSquared, Power),
    *(Spectrum, Mismatch, WeightedDegree, Fisher),
)


def _unknown(kernel: object) -> _checks.ParameterError:
    """The commands take a class's name, in any case and with underscores, so people try it here."""
    error = _checks.refuse("kernel", _NAMES, kernel)
    for name in (kind.__name__ for kind in _OBJECTS):
        if isinstance(kernel, str) and kernel.lower().replace("_", "") == name.lower():
            return _checks.ParameterError(f"{error} Pass the object svmcore.kernels.{name}().")
    return error


def as_kernel(
    kernel: KernelLike, gamma: float | str = "scale", degree: int = 3, coef0: float = 0.0
) -> Kernel:
    """`gamma`, `degree` and `coef0` complete a kernel that is given by name."""
    gamma = check_gamma(gamma)
    degree = _checks.integer("degree", degree, at_least=0)
    coef0 = _checks.number("coef0", coef0)
    if isinstance(kernel, Kernel):
        where = f"beside the object {kernel!r}, which has its own parameters"
        _checks.left_unset(where, _DEFAULTS, gamma=gamma, degree=degree, coef0=coef0)
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Function(kernel)
    match kernel if isinstance(kernel, str) else None:
        case "rbf":
            return RBF(gamma)
        case "linear":
            return Linear()
        case "poly":
            return Polynomial(degree, gamma, coef0)
        case "sigmoid":
            return Sigmoid(gamma, coef0)
        case "laplacian":
            return Laplacian(gamma)
        case "chi2":
            return ChiSquared(gamma)
        case "cosine":
            return Cosine()
        case "tanimoto":
            return Tanimoto()
        case "precomputed":
            return Precomputed()
    raise _unknown(kernel)
