"""Samples before they are filled and encoded, from whatever form a caller has them in."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._base import _data, _dates, _frames, _spelling
from .._base._advice import Advice
from .._base._spelling import Missing, Names
from .._base._types import Floats, Integers, Samples

if TYPE_CHECKING:
    from narwhals import Series

    from .._base._column import Column

Levels: TypeAlias = tuple[str, ...]
Cells: TypeAlias = "Series | np.ndarray | Sequence[object]"  # of one column
Fault: TypeAlias = Callable[[int, str], ValueError]  # from a row and a cause

# A column of dates whose spelling needed an order has that order as its format.
FORMATS = ("time", "date", *_dates.ORDERS)


@dataclass(frozen=True, eq=False)
class RawTable:
    """Text is held as positions among its column's levels. NaN is a missing cell."""

    numbers: Floats
    levels: tuple[Levels | None, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __getitem__(self, rows: Integers) -> "RawTable":
        return RawTable(self.numbers[rows], self.levels)

    def as_array(self) -> np.ndarray:
        """Of objects if there is text, in which None is a missing cell."""
        if all(levels is None for levels in self.levels):
            return self.numbers
        cells = np.empty(self.shape, object)
        for at, (values, levels) in enumerate(zip(self.numbers.T, self.levels, strict=True)):
            cells[:, at] = values if levels is None else look_up(levels, values, None)
        return cells


def look_up(items: Sequence[object], codes: Floats, gap: float | None) -> np.ndarray:
    table = np.array([*items, gap], object if gap is None else float)
    return np.asarray(table[np.where(np.isnan(codes), -1, codes).astype(np.intp)])


def checked(values: Floats, column: "Column", fault: Fault, cause: str) -> Floats:
    """Infinity marks a cell that could not be read."""
    if (bad := np.isinf(values)).any():
        row = int(bad.argmax())
        raise fault(row, f"{column.cell(row)!r} {cause}")
    return values


def read_moments(
    column: "Column", trained: str, asked: str | None, fault: Fault, remedy: str
) -> Floats:
    """Dates or times, in a column that had the format `trained` in training."""
    if trained == "time":
        return checked(column.times(), column, fault, "is not a time, which training had here")
    found = column.dates(asked, trained)
    if found.doubtful is not None:
        row = int(column.matching(_spelling.literal(found.doubtful)).argmax())
        raise fault(row, f"{found.doubtful!r} may have the day or the month first. {remedy}")
    return checked(found.days, column, fault, "is not a date, which training had here")


def read_numbers(cells: Cells, moments: str | None, missing: Missing, fault: Fault) -> Floats:
    """Those of an array or a list need no Arrow, which one row should not wait for."""
    if moments is None and (plain := plain_numbers(cells)) is not None:
        codes = _spelling.missing_numbers(missing)
        return np.where(np.isin(plain, codes), np.nan, plain) if codes else plain
    from .._base._column import Column

    column = Column.of(cells, missing)
    if moments is not None:
        return read_moments(column, moments, None, fault, "Write dates as in 2024-01-31")
    if column.stored_as == "text":
        points, _, either = _spelling.decimal_evidence(column.with_marks())
        if either and "," in either and not points:
            row = int(column.matching(_spelling.literal(either)).argmax())
            raise fault(row, f"{either!r} may have decimals or thousands: pass it as a number")
    cause = "is not a finite number, and the column must hold numbers"
    return checked(column.numbers_or_truths(), column, fault, cause)


def plain_numbers(cells: Cells) -> Floats | None:
    if isinstance(cells, np.ndarray) and cells.dtype.kind != "O":
        return cells.astype(float) if cells.dtype.kind in "biuf" else None
    if not isinstance(cells, np.ndarray | Sequence):
        return None
    kinds = {type(None), *map(type, cells)} - {type(None), bool, int, float}
    if all(issubclass(kind, np.generic) and np.dtype(kind).kind in "biuf" for kind in kinds):
        return np.array(cells, float)
    return None


def read_text(cells: Cells, known: Levels, missing: Missing | None) -> tuple[Levels, Floats]:
    """Without `missing`, any text is a value, and a number is the text that Python prints."""
    if not isinstance(cells, np.ndarray | Sequence):
        if missing is not None:
            from .._base._column import Column

            return Column.of(cells, missing).text(known)
        cells = cells.to_list()
    spell = _spelling.normal_text if missing is None else _spelling.spelled
    texts = [c if type(c) is str else None if _spelling.is_gap(c) else spell(c) for c in cells]
    meaning = {text: _spelling.normal_text(text) for text in set(texts) if text is not None}
    values = set(meaning.values())
    if missing is not None:
        values -= {v for v in values if _spelling.is_missing(v, missing) and v not in known}
    levels = tuple(sorted(values))
    position = {level: float(at) for at, level in enumerate(levels)}
    code = {None: np.nan} | {text: position.get(value, np.nan) for text, value in meaning.items()}
    return levels, np.fromiter(map(code.__getitem__, texts), float, len(texts))


def _positions(given: Sequence[object], names: Sequence[str], subject: str = "X") -> list[int]:
    known = Names([_spelling.normal_text(name) for name in given])
    positions = []
    for name in names:
        if (at := known.find(name)) is None:
            raise ValueError(
                f"{subject} lacks the column {name!r}, which the model was trained on. Its columns "
                f"are {list(given)!r:.200}."
            )
        if known.is_repeated(name):
            raise ValueError(f"{subject} has several columns with the name {name!r}.")
        positions.append(at)
    return positions


def _from_records(records: Sequence[Any], names: Sequence[str]) -> list[Cells]:
    keys_for: dict[tuple[object, ...], list[object]] = {}
    rows = []
    for number, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise ValueError(f"Row 0 of X is a dict, but row {number} is {record!r:.60}.")
        if (keys := tuple(record)) not in keys_for:
            keys_for[keys] = [keys[at] for at in _positions(keys, names, f"Row {number} of X")]
        rows.append([record[key] for key in keys_for[keys]])
    return list(zip(*rows, strict=True))


def _as_cells(values: Any) -> Cells:
    """An entry of a dict: one cell, or a column of them."""
    if isinstance(values, list | tuple | range):
        return values
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        return [values]
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    is_plain = isinstance(values, np.ndarray) or not hasattr(values, "to_list")
    return np.ravel(values) if is_plain else list(values.to_list())


def columns_by_name(X: Any, names: Sequence[str] | None) -> list[Cells] | None:
    """The model's columns, or None if X has no names and so must have them in their order."""
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            f"X is {X!r:.60}, and not rows. For a file, pass svmcore.io.read_csv(file, "
            "like=model).X."
        )
    if hasattr(X, "iloc") and X.ndim == 1:  # one row of a frame
        X = X.to_dict()
    elif isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    are_records = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)
    if are_records or isinstance(X, Mapping):
        if names is None:
            raise ValueError("The model's columns have no names: pass rows as lists, not as dicts.")
        if are_records:
            return _from_records(X, names)
        values = list(X.values())
        columns = [_as_cells(values[at]) for at in _positions(list(X), names)]
        if len(lengths := {len(cells) for cells in columns}) > 1:
            raise ValueError(f"The columns of X have different lengths: {sorted(lengths)}.")
        return columns
    if (given := _frames.column_names(X)) is None or (series := _frames.series_of(X)) is None:
        return None
    given = list(given)
    is_numbered = given == list(range(len(given))) and not set(names or ()) & set(map(str, given))
    if names is not None and is_numbered:
        Advice("The columns of X have no names, so they are taken in the order of training.").warn()
    if names is None or is_numbered:
        return list(series)
    return [series[at] for at in _positions(given, names)]


def cells_by_position(X: Samples) -> np.ndarray:
    if _data.is_sparse(X):
        return _data.dense(X)
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries; make them NaN first.")
    return X if isinstance(X, np.ndarray) else np.array(X, object)
