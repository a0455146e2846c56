"""LIBSVM's names for tasks and kernels, and its order of classes.

Its decision function is Σ coef·k - rho, and is positive for the first label of a pair. Ours is too,
except with two classes, where it is positive for the second. So two labels change places on the way
in and out, and every value keeps its sign.
"""

from collections.abc import Mapping

import numpy as np

from .._spec.schemes import Scheme, scheme_for
from .._spec.tasks import Task
from ..kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from ..kernels._external import Precomputed

# Both in the order of svm-train's numbers for them.
TASKS = {
    "c_svc": "svc",
    "nu_svc": "nu_svc",
    "one_class": "one_class",
    "epsilon_svr": "svr",
    "nu_svr": "nu_svr",
}
KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
DENSITY_MARKS = 10
KERNEL_KEYS = {
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
MOST_INT = 2**31 - 1


def make_kernel(name: str, parameters: Mapping[str, float]) -> Kernel:
    return KERNELS[name](**{key: parameters[key] for key in KERNEL_KEYS.get(name, ())})


def swap_two(by_class: np.ndarray) -> np.ndarray:
    """Between our order of the classes and LIBSVM's."""
    return by_class[::-1] if len(by_class) == 2 else by_class


def swapped_vectors(n_support: np.ndarray) -> np.ndarray:
    order = np.arange(n_support.sum())
    return np.roll(order, n_support[1]) if len(n_support) == 2 else order


def libsvm_scheme(task: Task, classes: int) -> Scheme:
    return scheme_for(task, classes, "ovo", has_vectors=True)
