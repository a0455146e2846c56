"""Kernels. Each is immutable, `k(A, B)` gives its Gram matrix, and they combine with + * **."""

from .._base._public import publish
from . import _algebra, _columns, _scales  # noqa: F401  (methods and model files name their classes)
from ._base import Kernel
from ._distance import RBF, ChiSquared, Exponential, Laplacian, Power
from ._external import Function
from ._fisher import Fisher
from ._strings import Mismatch, Spectrum, WeightedDegree
from ._vector import Cosine, Intersection, Linear, Polynomial, Sigmoid, Tanimoto

__all__ = [
    "RBF",
    "ChiSquared",
    "Cosine",
    "Exponential",
    "Fisher",
    "Function",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mismatch",
    "Polynomial",
    "Power",
    "Sigmoid",
    "Spectrum",
    "Tanimoto",
    "WeightedDegree",
]
publish(globals())
# skops stores a kernel by its class's module, so the combinations too are to be found in this one.
for _kind in Kernel._by_name.values():
    _kind.__module__, globals()[_kind.__name__] = __name__, _kind
