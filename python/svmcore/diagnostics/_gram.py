"""What a kernel's Gram matrix says about the kernel."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._base import _checks, _data
from .._base._resources import Threads
from .._base._types import Column, Estimator, Samples, Seed
from .._model import Model
from ..kernels._base import WeightedRows
from ..kernels._external import Precomputed
from ..kernels._names import KernelLike, as_kernel
from . import _factorisations
from ._subject import unwrap

if TYPE_CHECKING:
    from typing_extensions import TypeIs


@dataclass(frozen=True, kw_only=True, eq=False)
class MercerCheck:
    """A kernel's Gram matrix on some rows. It can refute positivity, but never prove it.

    Attributes
    ----------
    is_symmetric : bool
        Whether k(x, z) equals k(z, x), up to rounding.
    is_psd : bool
        Symmetric, with no eigenvalue below zero beyond rounding.
    is_conditionally_psd : bool
        The same for coefficients that sum to zero, which is all that an SVM needs.
    asymmetry : float
        The largest |k(x, z) - k(z, x)|.
    min_eigenvalue : float
        The last of `eigenvalues`.
    eigenvalues : ndarray of shape (n_rows,)
        The spectrum of the symmetric part, largest first.
    rows : ndarray of shape (n_rows,)
        The rows of X that were used.
    """

    is_symmetric: bool
    is_psd: bool
    is_conditionally_psd: bool
    asymmetry: float
    min_eigenvalue: float
    eigenvalues: np.ndarray = field(repr=False)
    rows: np.ndarray = field(repr=False)


def _is_trained(given: object) -> "TypeIs[Model | Estimator]":
    return isinstance(given, Model) or hasattr(given, "fit")


def _sampled_gram(
    kernel: KernelLike | Model | Estimator, X: Samples, max_rows: int, random_state: Seed
) -> tuple[np.ndarray, np.ndarray, int]:
    """The Gram matrix of a sample, the sample's rows, and the number of all rows."""
    max_rows = _checks.integer("max_rows", max_rows, at_least=2)
    generator = np.random.default_rng(_checks.seed(random_state))
    if _is_trained(kernel):
        model, X = unwrap(kernel, X)
        kernel = model.kernel
    kernel, names = as_kernel(kernel), _data.feature_names(X)
    with Threads(None) as threads:
        X = kernel._accept(X, "X", threads)
        data = WeightedRows.all_of(X, threads, names=names, must_be_symmetric=False)
        kernel, count = kernel._resolve(data), len(data.rows)
        rows = np.sort(generator.choice(count, min(count, max_rows), replace=False))
        if isinstance(kernel, Precomputed):
            return X[np.ix_(rows, rows)], rows, count
        sample = _data.take_rows(X, rows)
        gram = kernel._program().gram(sample, sample, threads)
    if not np.isfinite(gram).all():
        raise ValueError(f"{kernel!r} overflows float64 on X: scale the features.")
    return gram, rows, count


def _centred(matrix: np.ndarray) -> np.ndarray:
    matrix = matrix - matrix.mean(axis=0)
    return np.asarray(matrix - matrix.mean(axis=1, keepdims=True))


def check_mercer(
    kernel: KernelLike | Model | Estimator,
    X: Samples,
    *,
    max_rows: int = 1000,
    random_state: Seed = None,
) -> MercerCheck:
    """Test whether a kernel is symmetric and positive on X.

    Parameters
    ----------
    kernel : str, Kernel, function, or a fitted model
        The kernel, as for `svmcore.train`; or a model, whose kernel is meant.
    X : array-like or sparse matrix of shape (n_samples, n_features), or a sequence of samples
        The samples; with "precomputed", the matrix itself.
    max_rows : int
        From a larger X, this many rows are drawn.
    random_state : int or NumPy generator, optional
        Chooses those rows. None draws the same ones each time.

    Returns
    -------
    MercerCheck
    """
    gram, rows, _ = _sampled_gram(kernel, X, max_rows, random_state)
    # Values that float32 holds exactly were probably computed in it, unless they are counts.
    with np.errstate(over="ignore"):
        narrow = (gram.astype(np.float32) == gram).all() and (gram != np.round(gram)).any()
    rounding = (1e-6 if narrow else 1e-12) * float(np.abs(gram).max())
    gram = gram.astype(np.float64)
    asymmetry = float(np.abs(gram - gram.T).max())
    symmetric = asymmetry <= 10 * rounding
    gram = (gram + gram.T) / 2
    eigenvalues = _factorisations.eigenvalues(gram)[::-1]
    floor = -rounding * len(rows)  # errors of that size move no eigenvalue further
    positive = symmetric and bool(eigenvalues[-1] >= floor)
    conditional = positive or (
        symmetric and bool(_factorisations.eigenvalues(_centred(gram))[0] >= floor)
    )
    return MercerCheck(
        is_symmetric=symmetric,
        is_psd=positive,
        is_conditionally_psd=conditional,
        asymmetry=asymmetry,
        min_eigenvalue=float(eigenvalues[-1]),
        eigenvalues=eigenvalues,
        rows=rows,
    )


def alignment(
    kernel: KernelLike | Model | Estimator,
    X: Samples,
    y: Column,
    *,
    centered: bool = False,
    max_rows: int = 2000,
    random_state: Seed = None,
) -> float:
    """Kernel-target alignment: the cosine between the Gram matrix and the ideal one for y.

    The ideal matrix has 1 for rows of one class and -1 / (n_classes - 1) for others, which is yyᵀ
    for two classes. If y has fractional values it is a regression target, and the ideal is yyᵀ.

    Parameters
    ----------
    kernel : str, Kernel, function, or a fitted model
        The kernel, as for `svmcore.train`; or a model, whose kernel is meant.
    X : array-like or sparse matrix of shape (n_samples, n_features), or a sequence of samples
        The samples; with "precomputed", the matrix itself.
    y : array-like of shape (n_samples,)
        Labels, or the targets of a regression.
    centered : bool
        Centre both matrices first. This removes the effect of a constant in the kernel and of
        unequal class sizes, and compares kernels more fairly.
    max_rows : int
        From a larger X, this many rows are drawn.
    random_state : int or NumPy generator, optional
        Chooses those rows. None draws the same ones each time.

    Returns
    -------
    float
        From -1 to 1; 0 if either matrix is zero.
    """
    centered = _checks.flag("centered", centered)
    gram, rows, count = _sampled_gram(kernel, X, max_rows, random_state)
    values = np.asarray(y)
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        targets = _data.numbers(y, count)[rows]
        ideal = np.outer(targets, targets)
    else:
        classes, codes = _data.labels(y, count)
        ideal = np.where(codes[rows, None] == codes[rows], 1, -1 / (len(classes) - 1))
    gram = gram.astype(np.float64) / (np.abs(gram).max() or 1)
    if centered:
        gram, ideal = _centred(gram), _centred(ideal)
    norms = np.linalg.norm(gram) * np.linalg.norm(ideal)
    return float(np.vdot(gram, ideal) / norms) if norms else 0.0
