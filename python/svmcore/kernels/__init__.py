"""Kernels. Each is immutable, `k(A, B)` gives its Gram matrix, and they combine with + * **."""

from . import _algebra, _columns  # noqa: F401  (a model file may name their classes)
from ._base import Kernel
from ._distance import RBF, ChiSquared, Exponential, Laplacian, Power
from ._external import Function
from ._vector import Cosine, Intersection, Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "ChiSquared",
    "Cosine",
    "Exponential",
    "Function",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Power",
    "Sigmoid",
]
