"""Data frames of pandas, polars, Arrow and others, column by column through narwhals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks
from ._advice import Advice
from ._types import DataFrame, Features, Sparse

if TYPE_CHECKING:
    from narwhals import Series

_ROWS_AT_ONCE = 4096  # are turned from columns into rows while they are in the cache
_REMEDY = "svmcore.io.Dataset.from_frame encodes text and dates, and can fill in missing values."


def column_names(X: object) -> Sequence[Any] | None:
    """An Arrow table's `columns` are the arrays themselves."""
    kind = "column_names" if hasattr(type(X), "column_names") else "columns"
    return getattr(X, kind, None)


def series_of(frame: DataFrame) -> "list[Series] | None":
    """The columns, or None if narwhals does not know this as a frame in memory."""
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_pandas_dataframe(frame):  # its names may repeat, which narwhals refuses
        return [nw.from_native(column, series_only=True) for _, column in frame.items()]
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(frame, arrow.RecordBatch):
        frame = arrow.table(frame)
    known = nw.from_native(frame, pass_through=True)
    if isinstance(known, nw.LazyFrame) and not hasattr(frame, "__array__"):
        raise _checks.ParameterError("The frame is not in memory: collect a lazy one first.")
    return list(known.iter_columns()) if isinstance(known, nw.DataFrame) else None


def float_type(dtypes: Sequence[np.dtype]) -> type[np.floating]:
    """float32 if it holds all of these types exactly."""
    return np.float32 if all(np.can_cast(dtype, np.float32) for dtype in dtypes) else np.float64


def _is_polars_moment(series: "Series") -> bool:
    """polars itself gives NumPy a date or a time as a count of its units, unlike the others."""
    return series.implementation.is_polars() and series.dtype.is_temporal()


def _numbers(series: "Series", name: str) -> np.ndarray:
    """Missing values are NaN."""
    import narwhals.stable.v2 as nw

    subject = f"Column {series.name!r:.60} of {name}"
    if _is_polars_moment(series):
        Advice(
            f"{subject} holds {series.dtype}, and is taken for the whole numbers that polars "
            f"stores, such as days or microseconds since 1970. {_REMEDY}"
        ).warn()
        series = nw.from_native(series.to_native().to_physical(), series_only=True)
    if series.dtype.is_temporal() or series.dtype.is_nested():
        raise _checks.ParameterError(f"{subject} must hold numbers, not {series.dtype}. {_REMEDY}")
    if (series.dtype.is_numeric() or series.dtype == nw.Boolean) and series.null_count():
        filled = series.cast(nw.Float64).fill_null(0).to_numpy()  # older pandas would keep NA
        return np.where(series.is_null().to_numpy(), np.nan, np.asarray(filled, float))
    values = np.asarray(series.to_numpy())
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {subject} must be real.")
    try:
        return values.astype(object).astype(np.float64)
    except (TypeError, ValueError) as error:
        message = f"{subject} must hold numbers, with none missing: {error!s:.120}. {_REMEDY}"
        raise _checks.ParameterError(message) from None


def _is_sparse_type(dtype: object) -> bool:
    return hasattr(dtype, "fill_value")


def _entries(series: "Series", name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows in which a column of pandas is not zero, and its values there."""
    stored = series.to_native().array
    if _is_sparse_type(stored.dtype) and stored.dtype.subtype.kind in "biuf":
        if stored.fill_value == 0 or stored.npoints == len(stored):
            return stored.sp_index.indices, stored.sp_values
        if np.isnan(stored.fill_value):
            raise ValueError(
                f"Input {name} contains NaN: it is the fill value of the sparse column "
                f"{series.name!r:.60}. If zeros are meant, pass {name}.sparse.to_coo()."
            )
    values = _numbers(series, name)
    return np.flatnonzero(values), values[values != 0]


def _sparse(columns: "list[Series]", name: str) -> Sparse:
    import scipy.sparse as sp

    rows, values = zip(*(_entries(series, name) for series in columns), strict=True)
    data = np.concatenate(values).astype(float_type([part.dtype for part in values]))
    parts = data, np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    return sp.csc_matrix(parts, shape=(len(columns[0]), len(columns))).tocsr()


def as_numbers(frame: DataFrame, name: str) -> Features | DataFrame:
    """An array, or CSR if columns are sparse. What narwhals does not know stays as it is."""
    dtypes = list(set(frame.dtypes)) if hasattr(frame, "iloc") else []
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        if hasattr(frame, "to_numpy"):  # pandas keeps such columns in blocks
            return np.asarray(frame.to_numpy(float_type(dtypes)))
        return frame
    columns = series_of(frame)
    if not columns:
        return frame
    if any(map(_is_sparse_type, dtypes)):
        return _sparse(columns, name)
    arrays = [_numbers(series, name) for series in columns]
    X: Any = np.empty((len(arrays[0]), len(arrays)), float_type([a.dtype for a in arrays]))
    for first in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        for at, values in enumerate(arrays):
            X[rows, at] = values[rows]
    return X


def as_objects(frame: DataFrame) -> np.ndarray:
    """Each cell as the Python object that it is. NumPy's own conversion makes dates numbers."""
    columns = None if hasattr(frame, "iloc") else series_of(frame)
    if not columns:
        return np.asarray(frame, dtype=object)
    return np.column_stack([np.fromiter(c.to_list(), object, len(c)) for c in columns])


def holds_only_numbers(frame: DataFrame) -> bool:
    if hasattr(frame, "iloc"):
        return all(getattr(dtype, "kind", "O") in "biufc" for dtype in frame.dtypes)
    import narwhals.stable.v2 as nw

    columns = series_of(frame) or ()
    return all(
        c.dtype.is_numeric() or c.dtype == nw.Boolean or _is_polars_moment(c) for c in columns
    )
