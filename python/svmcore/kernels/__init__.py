"""Kernels. Each is immutable, and `k(A, B)` gives its Gram matrix."""

from ._base import Kernel
from ._vector import RBF, Linear, Polynomial, Sigmoid

__all__ = ["RBF", "Kernel", "Linear", "Polynomial", "Sigmoid"]
