"""Where each row lies relative to a classifier's margin."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._report import IMPORTED
from .._base._resources import Threads
from .._base._types import Checked, Column, Estimator, Samples
from .._model import Model
from .._spec.options import Options
from ..kernels._base import WeightedRows
from ..kernels._external import Precomputed
from ._subject import class_codes, unwrap

PLACES = ("outside", "on", "inside", "misclassified")


@dataclass(frozen=True, kw_only=True, eq=False)
class Margins:
    """The margins of some rows. With many classes a row has its least over its decision functions.

    Attributes
    ----------
    functional : ndarray of shape (n_samples,)
        y f(x), with y = ±1. The edge of the margin is at 1.
    geometric : ndarray of shape (n_samples,)
        y f(x) / ‖w‖: the signed distance from the boundary in feature space.
    min_functional : float
        The least of `functional`: the functional margin of the set.
    min_geometric : float
        The least of `geometric`: the geometric margin of the set.
    slack : ndarray of shape (n_samples,)
        max(0, 1 - functional).
    place : ndarray of str, of shape (n_samples,)
        "outside" the margin, "on" it, "inside" it, or "misclassified".
    counts : dict
        The number of rows in each place.
    w_norm : float, or with many classes an ndarray of shape (n_boundaries,)
        ‖w‖. It is NaN where an indefinite kernel makes ‖w‖² negative.
    width : float, or with many classes an ndarray of shape (n_boundaries,)
        The margin's width, 2 / ‖w‖.
    """

    functional: np.ndarray = field(repr=False)
    geometric: np.ndarray = field(repr=False)
    min_functional: float
    min_geometric: float
    slack: np.ndarray = field(repr=False)
    place: np.ndarray = field(repr=False)
    counts: dict[str, int]
    w_norm: Any
    width: Any


def _boundaries(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each [class, slot]: which boundary concerns the class, and the sign of its side."""
    scheme = model._scheme.boundaries
    return scheme.function_in_slot.T, scheme.signs.T


def margins_by_boundary(model: Model, X: Checked, codes: np.ndarray) -> np.ndarray:
    """y f(x) of checked samples, for each boundary that concerns a row's class."""
    boundaries, signs = _boundaries(model)
    values = np.empty((len(codes), boundaries.shape[1]))
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)

        def own(f: np.ndarray, code: int = code) -> np.ndarray:
            return np.asarray(model._scheme.boundary_values(f)[:, boundaries[code]] * signs[code])

        values[rows] = model._evaluate(_data.take_rows(X, rows), None, own)
    return values


def _training_matrix(model: Model, gram: Samples) -> Any:
    gram = model._accept(gram, 1)
    try:
        model.kernel._resolve(WeightedRows.all_of(gram, 1))
    except ValueError as error:
        raise ValueError(
            "With a precomputed kernel, ‖w‖ needs the matrix that the model was trained on: pass "
            "it as `gram`."
        ) from error
    return gram


def w_norms(model: Model, gram: Samples) -> np.ndarray:
    """‖w‖ of each boundary: ‖w‖² = Σ coef (f(support vector) - intercept)."""
    if model._coef is not None:
        return np.asarray(np.linalg.norm(model._scheme.boundary_values(model._coef.T), axis=0))
    vectors = model.support_vectors
    if isinstance(model.kernel, Precomputed):
        vectors = _training_matrix(model, gram)[model.support]
    codes = model._vectors.codes
    boundaries, signs = (table[codes] for table in _boundaries(model))
    sums = margins_by_boundary(model, vectors, codes) * signs - model.intercept[boundaries]
    terms = model.dual_coef.T * sums
    squares = np.bincount(boundaries.ravel(), terms.ravel(), len(model.intercept))
    rounding = 1e-12 * np.abs(terms).sum()
    return np.asarray(np.sqrt(np.where(squares < -rounding, np.nan, np.maximum(squares, 0))))


def margins(
    model: Model | Estimator,
    X: Samples,
    y: Column,
    *,
    tol: float | None = None,
    gram: Samples | None = None,
) -> Margins:
    """The margins of the rows X with labels y, which need not be the training data.

    Parameters
    ----------
    model : Model, or a fitted estimator, search or pipeline of svmcore
        A classifier.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples.
    y : array-like of shape (n_samples,)
        Their labels.
    tol : float, optional
        A row is "on" the margin if its functional margin is this close to 1. By default the fit's,
        or 1e-3 for a model from a LIBSVM file.
    gram : array-like of shape (n_training_rows, n_training_rows), optional
        For a precomputed kernel: the training matrix, unless X is that matrix.

    Returns
    -------
    Margins
    """
    model, X = unwrap(model, X)
    model._refuse_cells("margins")
    if tol is None:
        tol = Options.tol if model.report.status == IMPORTED else model.report.tol
    tol = _checks.number("tol", tol, at_least=0)
    with Threads(None) as threads:
        X = model._accept(X, threads)
    codes = class_codes(model, y, _data.count_rows(X), "margins")
    assert model.classes is not None
    norms = w_norms(model, X if gram is None else gram)
    by_boundary = margins_by_boundary(model, X, codes)
    functional = by_boundary.min(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        geometric = (by_boundary / norms[_boundaries(model)[0][codes]]).min(axis=1)
        widths = 2 / norms

    wrong = functional <= 0
    if model.multiclass is not None and wrong.any():  # a class may lose to one rival and still win
        rows = np.flatnonzero(wrong)
        wrong[rows] = model.predict(_data.take_rows(X, rows)) != model.classes[codes[rows]]
    places = np.select([wrong, functional < 1 - tol, functional <= 1 + tol], [3, 2, 1], 0)
    return Margins(
        functional=functional,
        geometric=geometric,
        min_functional=float(functional.min()),
        min_geometric=float(geometric.min()),
        slack=np.maximum(1 - functional, 0),
        place=np.array(PLACES)[places],
        counts=dict(zip(PLACES, np.bincount(places, minlength=4).tolist(), strict=True)),
        w_norm=float(norms[0]) if len(norms) == 1 else norms,
        width=float(widths[0]) if len(norms) == 1 else widths,
    )
