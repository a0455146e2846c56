"""Whether a hard margin exists."""

import math

import numpy as np

from .._base import _data
from .._base._resources import Threads
from .._base._types import Column, Features, Samples
from .._engines.responses import refuse_columns
from .._engines.training_set import TrainingSet
from .._spec.options import Options
from .._train.fit import fit
from ..kernels import Kernel, Linear, Power
from ..kernels._distance import _Decaying
from ..kernels._names import KernelLike, as_kernel
from ._factorisations import row_blocks, triangular_factor
from ._margins import margins_by_boundary

# Any separating plane settles the question, and this gap leaves every margin above 1/2.
_LOOSE = 0.5
_WIDEST_WHITENED = 1000


def _rescaled(X: Features) -> Features:
    """X under an invertible affine map, which keeps separability but widens a thin margin."""
    if _data.is_sparse(X) and X.shape[0] * X.shape[1] > 2**22:
        X = X.astype(np.float64)
        X.eliminate_zeros()
        _, column = np.unique(X.indices, return_inverse=True)
        largest = np.zeros(X.nnz)
        np.maximum.at(largest, column, np.abs(X.data))
        X.data /= largest[column]
        return X
    X = _data.dense(X).astype(np.float64)
    X -= X[0].copy()  # exact for a constant column, unlike the mean
    X /= np.where(X.any(axis=0), np.abs(X).max(axis=0), 1)
    X -= X.mean(axis=0)
    if min(X.shape) > _WIDEST_WHITENED or not X.any():
        return X
    if len(X) < X.shape[1]:
        X = triangular_factor(X.T).T  # the same points, in a basis of their span
    _, spreads, directions = np.linalg.svd(triangular_factor(X))
    # Below this a direction may be the rounding of float32 data, which must not be magnified.
    whitening = directions.T / np.maximum(spreads, 1e-4 * spreads[0]) * math.sqrt(len(X))
    return np.vstack([block @ whitening for block in row_blocks(X)])


def _is_strictly_positive(kernel: Kernel) -> bool:
    """Such a kernel separates any distinct points, if perhaps by too thin a margin to compute."""
    if isinstance(kernel, Power):
        return kernel.beta < 2
    return isinstance(kernel, _Decaying) and kernel.gamma != 0


def is_separable(X: Samples, y: Column, *, kernel: KernelLike = "linear") -> bool:
    """Whether every two classes can be separated without error in the kernel's feature space.

    True is proved by a boundary that does so. False means that the convex hulls of two classes
    meet, to within the rounding of float64. The distance kernels, such as RBF, separate any
    distinct points, so for them the answer is whether no two equal rows differ in their labels.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or a sequence of samples
        The samples; with "precomputed", the kernel matrix.
    y : array-like of shape (n_samples,)
        Their labels.
    kernel : str, Kernel or function
        As for `svmcore.train`.

    Returns
    -------
    bool

    Raises
    ------
    RuntimeError
        If the solver reached its limit on steps with neither.
    """
    kernel = as_kernel(kernel)
    refuse_columns(y, "a test of separability")
    if _is_strictly_positive(kernel):
        labelled = TrainingSet.checked(X, y, kernel, Options.checked("svc"))
        unlabelled = TrainingSet.checked(labelled.X, None, kernel, Options.checked("one_class"))
        return len(labelled) == len(unlabelled)
    if isinstance(kernel, Linear):
        with Threads(None) as threads:
            X = _rescaled(kernel._accept(X, "X", threads))
    found = fit(X, y, kernel, Options.checked("svc", C=math.inf, tol=_LOOSE))
    if margins_by_boundary(found.model, found.data.X, found.data.row_codes).min() > 0:
        return True
    if found.model.report.status in ("no_margin", "rounding"):
        return False
    raise RuntimeError(
        f"Separability is undecided after {found.model.report.iterations} steps: the margin is "
        "nearly or exactly zero. Scaling the features may settle it."
    )
