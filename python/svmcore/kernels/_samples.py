"""The kinds of sample that kernels read, beyond the vectors and objects of `_data`."""

from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._base import _data, _frames
from .._base._types import Checked, Features, Floats, Samples

Names = tuple[str, ...] | None


class Reads(IntEnum):
    """A combination reads X in the form of its most demanding part, which is the highest here."""

    OBJECTS = 0
    STRINGS = 1
    RECORDS = 2
    VECTORS = 3


def _as_list(X: Any, name: str, rule: str) -> list[Any]:
    if _data.is_sparse(X):
        raise ValueError(f"{rule}, but {name} is a sparse matrix of numbers, from row 0 on.")
    if _data.is_frame(X):
        X = _frames.as_objects(X)
    X = _data.objects(X, name)
    return X.tolist() if hasattr(X, "tolist") else list(X)


def strings(X: Samples, name: str) -> list[str]:
    """X as a list of exactly `str`. A table of one column will do."""
    rule = "A string kernel needs one str for each sample"
    samples = _as_list(X, name, rule)
    for row, sample in enumerate(samples):
        if type(sample) is str:
            continue
        text = sample[0] if isinstance(sample, list | tuple) and len(sample) == 1 else sample
        if not isinstance(text, str):
            raise ValueError(
                f"{rule}, but row {row} of {name} is of type {type(text).__name__}: {text!r:.60}."
            )
        samples[row] = str.__str__(text)
    return samples


def records(X: Samples, name: str, threads: int) -> Any:
    """A table of text and numbers as a list of tuples; one of numbers alone as vectors."""
    kind = getattr(getattr(X, "dtype", None), "kind", "O")
    if _frames.holds_only_numbers(X) if _data.is_frame(X) else kind in "biufc":
        return _data.vectors(X, name, threads)
    rule = "A kernel on chosen columns needs a table with rows of one length"
    rows = _as_list(X, name, rule)

    def checked(row: int, column: int, cell: object) -> str | float:
        if isinstance(cell, str):
            return str.__str__(cell)
        if isinstance(cell, float | int | Real | np.bool_):
            return float(cell)
        raise ValueError(
            f"Each cell of {name} must be a str or a number, but row {row}, column {column} is "
            f"{cell!r:.60}."
        )

    for row, cells in enumerate(rows):
        if not isinstance(cells, list | tuple | np.ndarray) or len(cells) != len(rows[0]):
            raise ValueError(f"{rule}, but row {row} of {name} is {cells!r:.60}.")
        rows[row] = tuple(checked(row, column, cell) for column, cell in enumerate(cells))
    has_text = any(type(cell) is str for cells in rows for cell in cells)
    return rows if has_text else _data.vectors(rows, name, threads)


def convert(X: Samples, reads: Reads, name: str, threads: int) -> Any:
    if reads is Reads.VECTORS:
        return _data.vectors(X, name, threads)
    if reads is Reads.RECORDS:
        return records(X, name, threads)
    return strings(X, name) if reads is Reads.STRINGS else _data.objects(X, name)


def take_columns(X: Checked, columns: tuple[int, ...] | np.ndarray) -> Checked:
    """Columns of vectors or records: as vectors if all are numbers, as strings if one of text."""
    if isinstance(X, np.ndarray):
        return X.take(columns, axis=1)
    if _data.is_sparse(X):
        chosen = X[:, np.asarray(columns)]
        chosen.sort_indices()
        return chosen
    rows = [tuple([cells[column] for column in columns]) for cells in X]
    kinds = {type(cell) for cells in rows for cell in cells}
    if str not in kinds:
        return np.array(rows, dtype=np.float64).reshape(len(rows), len(columns))
    return [cells[0] for cells in rows] if len(kinds) == len(columns) == 1 else rows


def scale_columns(X: Features, scales: Floats) -> Any:
    """X with each column times its scale, in float64."""
    with np.errstate(over="ignore"):
        if _data.is_sparse(X):
            scaled = type(X)(X.shape)  # the constructor would copy and check the indices
            scaled.indices, scaled.indptr = X.indices, X.indptr
            scaled.data = X.data * scales[X.indices]
        else:
            scaled = np.multiply(X, scales, order="C")
    if (row := _core.first_non_finite_row(_data.table(scaled), 1)) >= 0:
        raise ValueError(f"The kernel's scales overflow float64 on row {row}: lower them.")
    return scaled


def kept_columns(scales: Floats) -> np.ndarray:
    """The positions of the scales that are not zero. A table needs at least one column."""
    return np.flatnonzero(scales) if scales.any() else np.zeros(1, np.int64)


def check_not_negative(X: Checked, name: str, subject: str) -> None:
    values = X.data[: X.indptr[-1]] if _data.is_sparse(X) else np.asarray(X)
    if values.size == 0 or values.min() >= 0:
        return
    at = int(np.argmax(values < 0))
    if _data.is_sparse(X):
        row, column = int(np.searchsorted(X.indptr, at, "right")) - 1, X.indices[at]
    else:
        row, column = divmod(at, values.shape[1])
    raise ValueError(
        f"Negative values in data: {subject} must be at least 0, but "
        f"row {row}, column {column} of {name} is {values.flat[at]:g}."
    )
