"""The one path by which features, labels and weights come in. The caller's data is never changed.

Some messages contain phrases that scikit-learn's estimator checks look for.
"""

from collections.abc import Mapping, Set
from typing import Any, TypeGuard

import numpy as np

from .. import _core
from . import _checks, _frames
from ._advice import USE_REGRESSION
from ._after_import import if_loaded
from ._types import ClassWeight, Column, DataFrame, Features, Sparse, Table

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def is_sparse(X: object) -> TypeGuard[Sparse]:
    # Without SciPy loaded there can be no sparse matrix, so this need not import it.
    issparse = if_loaded("scipy.sparse", "issparse")
    return issparse is not None and issparse(X)


def is_frame(X: object) -> TypeGuard[DataFrame]:
    return hasattr(X, "columns")


def on_host(values: Any) -> Any:
    """A host copy of a CuPy array or sparse matrix, and anything else as it is."""
    array = if_loaded("cupy", "ndarray")  # where it is not loaded there can be no such array
    if array is None:
        return values
    issparse = if_loaded("cupyx.scipy.sparse", "issparse")
    on_device = isinstance(values, array) or (issparse is not None and issparse(values))
    return values.get() if on_device else values


def dense(X: Features) -> np.ndarray:
    return np.asarray(X.toarray() if is_sparse(X) else X)


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: np.ndarray | slice) -> Any:
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if isinstance(X, list) and not isinstance(rows, slice):
        return [X[row] for row in rows.tolist()]
    return X[rows]


def feature_names(X: object) -> tuple[str, ...] | None:
    columns = _frames.column_names(X)
    if columns is None or not all(isinstance(name, str) for name in columns):
        return None
    return tuple(columns)


def check_same_columns(names: tuple[str, ...], expected: tuple[str, ...]) -> None:
    if names == expected:
        return
    differences = [
        f"{verb} the columns {some!r:.200}"
        for verb, some in (
            ("lacks", sorted(set(expected) - set(names))),
            ("has", sorted(set(names) - set(expected))),
        )
        if some
    ]
    cause = " and ".join(differences) or "has the same columns in another order"
    raise ValueError(f"X must have the columns that the model was trained on, but {cause}.")


def table(X: Features) -> Table:
    """Checked features, in the form that the compiled core reads."""
    return X if isinstance(X, np.ndarray) else (X.data, X.indices, X.indptr, X.shape[1])


def column_ranges(X: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that have stored entries, with their least and greatest values."""
    if isinstance(X, np.ndarray):
        return np.arange(X.shape[1]), X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    columns, place, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
    has_zeros = counts < X.shape[0]
    low, high = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.minimum.at(low, place, X.data)
    np.maximum.at(high, place, X.data)
    return columns.astype(np.int64), low, high


def _refuse_masked(values: object, name: str) -> None:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; fill or drop them first.")


def _as_floats(values: object, name: str) -> np.ndarray:
    _refuse_masked(values, name)
    try:
        array = np.asarray(values)
    except _checks.ParameterError:
        raise
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype in _FLOATS:
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    if array.dtype.kind in "mMV":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}.")
    small = array.dtype.kind in "biuf" and array.dtype.itemsize <= 2  # float32 holds these exactly
    try:
        return array.astype(np.float32 if small else np.float64, order="C")
    except (TypeError, ValueError) as error:
        message = f"{name} must hold numbers, with none missing: {error!s:.120}"
        if name == "X" and "convert string" in message:
            message += ". For text, use a string kernel from svmcore.kernels, or a vectoriser."
        raise _checks.ParameterError(message) from None


def _all_below(indices: np.ndarray, limit: int) -> bool:
    return len(indices) == 0 or bool(0 <= indices.min() <= indices.max() < limit)


def _check_indices(X: Sparse, name: str) -> None:
    """SciPy's own conversions trust these arrays, and would crash on wrong ones."""
    valid = True
    if X.format == "coo":
        valid = len(X.row) == len(X.col) == len(X.data)
        valid = valid and _all_below(X.row, X.shape[0]) and _all_below(X.col, X.shape[1])
    elif X.format in ("csr", "csc", "bsr"):
        rows, columns = np.floor_divide(X.shape, X.blocksize if X.format == "bsr" else 1)
        major, minor = (columns, rows) if X.format == "csc" else (rows, columns)
        starts = X.indptr
        valid = (
            len(starts) == major + 1
            and starts[0] == 0
            and (starts[1:] >= starts[:-1]).all()
            and starts[-1] <= min(len(X.data), len(X.indices))
            and _all_below(X.indices[: starts[-1]], minor)
        )
    if not valid:
        raise ValueError(f"{name} is a corrupt sparse matrix: an index is out of range.")


def _as_csr(X: Sparse, name: str) -> Any:
    import scipy.sparse as sp

    _check_indices(X, name)
    if X.dtype.kind == "b":  # repeated entries of a boolean matrix mean "or"
        X = X.tocsr(copy=True)
        X.sum_duplicates()
    csr = X.tocsr()
    index_type = np.int32 if csr.indices.dtype == csr.indptr.dtype == np.int32 else np.int64
    # A new object over the same memory. The caller's may claim an order that it no longer has.
    view = (sp.csr_array if isinstance(X, sp.sparray) else sp.csr_matrix)(csr.shape)
    used = slice(csr.indptr[-1])
    view.data = np.require(_as_floats(csr.data[used], name), requirements=["C", "A"])
    view.indices = np.require(csr.indices[used], index_type, ["C", "A"])
    view.indptr = np.require(csr.indptr, index_type, ["C", "A"])
    if not view.has_canonical_format:
        view = view.copy()
        view.sum_duplicates()
    return view


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        remedy = (
            "reshape(len(X), -1), which puts all of a sample's values in one row"
            if len(shape) > 2
            else "reshape(-1, 1) if it has one feature, or with reshape(1, -1) if it is one sample"
        )
        raise ValueError(
            f"{name} must be a 2D array, with one row for each sample, but its shape is {shape}. "
            f"Reshape your data with {remedy}."
        )
    for count, what in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise ValueError(
                f"{name} is empty: found 0 {what}(s) (shape={shape}) while a minimum of 1 is "
                "required."
            )


def vectors(X: Any, name: str = "X", threads: int = 1, *, scan: bool = True) -> Any:
    """X as a float array with adjacent entries in each row, or as canonical CSR.

    With `scan`, values that are not finite are refused.
    """
    names = None if type(X) is np.ndarray else _frames.column_names(X)
    if names is not None:
        X = _frames.as_numbers(X, name)
    if type(X) is not np.ndarray and is_sparse(X):
        _check_shape(X.shape, name)
        X = _as_csr(X, name)
    else:
        if type(X) is not np.ndarray or X.dtype not in _FLOATS:
            X = _as_floats(X, name)
        _check_shape(X.shape, name)
        if X.strides[1] != X.itemsize or X.strides[0] % X.itemsize or not X.flags.aligned:
            X = np.array(X, order="C")
    row = _core.first_non_finite_row(table(X), threads) if scan else -1
    if row >= 0:
        entries = dense(X[[row]])[0]
        column = int(np.argmin(np.isfinite(entries)))
        what = "NaN" if np.isnan(entries[column]) else "infinity"
        title = column if names is None else f"{list(names)[column]!r:.60}"
        raise ValueError(
            f"Input {name} contains {what} in row {row}, column {title}. All values must be "
            "finite: fill or drop the missing ones first."
        )
    return X


def objects(X: Any, name: str = "X") -> Any:
    """X as any sequence of samples that `take_rows` can index."""
    if is_sparse(X):
        return vectors(X, name)
    if isinstance(X, str | bytes | Mapping | Set) or not hasattr(X, "__len__"):
        raise ValueError(f"{name} must be a sequence of samples, not {type(X).__name__}.")
    if len(X) == 0:
        raise ValueError(f"{name} is empty: found 0 sample(s) while a minimum of 1 is required.")
    if isinstance(X, np.ndarray | list) or hasattr(X, "iloc"):
        return X
    if not is_frame(X):
        return list(X)
    return np.asarray(X) if _frames.holds_only_numbers(X) else _frames.as_objects(X)


def _one_per_row(values: np.ndarray, rows: int, name: str) -> np.ndarray:
    if values.ndim == 2 and values.shape[1] == 1 and name == "y":
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array, got an array of shape {values.shape} instead."
        )
    if len(values) != rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {rows} and {len(values)}."
        )
    return values


def _check_finite(values: np.ndarray, name: str) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        row = int(np.argmin(finite))
        what = "NaN" if np.isnan(values[row]) else "infinity"
        raise ValueError(f"Input {name} contains {what} in row {row}. All values must be finite.")


def _require_y(y: object, name: str = "y") -> None:
    if is_sparse(y):
        raise _checks.ParameterError(f"{name} must be a dense array, not a sparse one.")
    if y is None:
        raise ValueError("This task requires y to be passed, but the target y is None.")


def numbers(values: Column | None, rows: int, name: str = "y") -> np.ndarray:
    """One finite float64 for each row."""
    _require_y(values, name)
    array = _one_per_row(_as_floats(values, name), rows, name).astype(np.float64, copy=False)
    _check_finite(array, name)
    return array


def _is_fractional(label: object) -> bool:
    return isinstance(label, float | np.floating) and not float(label).is_integer()


def label_column(y: Column | None, rows: int) -> np.ndarray:
    """One label for each row, each of the type that it came in."""
    _require_y(y)
    _refuse_masked(y, "y")
    array = np.asarray(y)
    if array.dtype.kind in "US" and isinstance(y, list | tuple):
        # NumPy would quietly turn 1 into "1".
        array = array if len({isinstance(v, str | bytes) for v in y}) == 1 else np.array(y, object)
    return _one_per_row(array, rows, "y")


def labels(y: Column | None, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    array = label_column(y, rows)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must be real.")
    if array.dtype.kind == "f":
        _check_finite(array, "y")
    try:
        if array.dtype.kind in "biuf":  # for these, a search among the classes beats an argsort
            classes = np.unique(array)
            codes = classes.searchsorted(array)
        else:
            classes, codes = np.unique(array, return_inverse=True)
    except TypeError as error:
        raise ValueError(
            f"The labels in y must be of one sortable type, with none missing: {error}"
        ) from None
    if array.dtype.kind in "OmM" and any(label is None or label != label for label in classes):  # noqa: PLR0124
        raise ValueError("Input y contains NaN or None. No label may be missing.")
    if array.dtype.kind in "fO" and any(_is_fractional(label) for label in classes):
        raise ValueError(
            "Unknown label type: continuous. y has fractional values, which are not classes; "
            f"use regression, or turn the labels into integers or strings. {USE_REGRESSION}"
        )
    if len(classes) < 2:
        raise ValueError(
            "The number of classes has to be greater than one; "
            f"y has 1 class, {classes.tolist()[0]!r}."
        )
    return classes, codes.astype(np.int64, copy=False)


def sample_weights(sample_weight: Column | None, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = numbers(sample_weight, rows, "sample_weight")
    if weights.min() < 0:
        row = int(np.argmin(weights))
        raise ValueError(f"sample_weight must not be negative, but row {row} has {weights[row]:g}.")
    if weights.max() == 0:
        raise ValueError("sample_weight must contain at least one non-zero weight: all are zero.")
    if weights.max() > 1e300 / rows:
        raise ValueError("sample_weight is too large: its sum overflows. Scale it down.")
    return weights


def class_weights(class_weight: ClassWeight, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The factor of each class, given the total sample weight of each."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        return np.where(present, totals.sum() / (present.sum() * np.where(present, totals, 1)), 1.0)
    if not isinstance(class_weight, Mapping):
        raise _checks.refuse("class_weight", "None, 'balanced' or a dict", class_weight)
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    # A key without a class is fine when every class has one: a fold may lack a class.
    if unknown and any(label not in class_weight for label in known):
        raise ValueError(f"class_weight names {unknown}, which are not among the classes {known}.")
    factors = np.array(
        [_checks.number(f"class_weight[{c!r}]", class_weight.get(c, 1), at_least=0) for c in known]
    )
    if factors.max() > 1e300 / max(totals.sum(), 1):
        raise ValueError("class_weight is too large: the sum of the weights overflows.")
    if not (factors * totals).any():
        raise ValueError(
            "class_weight and sample_weight together leave every row a weight of zero."
        )
    return factors
