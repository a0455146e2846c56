"""One column of a table, held by Arrow, as numbers, dates or text.

Each conversion gives NaN for a missing cell, and infinity for one that is not of the kind asked
for. Dates and times count in days. Arrow's own ways to and from NumPy would import pandas, which
takes as long as reading a large file, so they are avoided.
"""

import dataclasses
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import _dates, _spelling
from ._forking import cached_property
from ._spelling import Missing
from ._types import Booleans, Floats, Integers

if TYPE_CHECKING:
    from narwhals import Series

_TRIAL = 64  # cells show whether a conversion is worth trying on all
_DECIMAL_SAMPLE = 2000
_FLOAT = pa.float64()


def _parts(cells: pa.ChunkedArray | pa.Array) -> Iterator[tuple[slice, pa.Array]]:
    first = 0
    for chunk in getattr(cells, "chunks", [cells]):
        if len(chunk):
            yield slice(first, first + len(chunk)), chunk
        first += len(chunk)


def _bits(chunk: pa.Array, buffer: int) -> Booleans:
    bits = np.unpackbits(np.frombuffer(chunk.buffers()[buffer], np.uint8), bitorder="little")
    return bits[chunk.offset : chunk.offset + len(chunk)].view(bool)


def to_numpy(cells: pa.ChunkedArray | pa.Array, dtype: type, null: float = 0) -> np.ndarray:
    """Of cells that are stored as this type."""
    values: np.ndarray = np.empty(len(cells), dtype)
    for rows, chunk in _parts(cells):
        if dtype is bool:
            values[rows] = _bits(chunk, 1)
        else:
            start = chunk.offset * values.itemsize
            values[rows] = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), start)
        if chunk.null_count:
            values[rows][~_bits(chunk, 0)] = null
    return values


def to_mask(marked: Booleans) -> pa.Array:
    bits = pa.py_buffer(np.packbits(marked, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(marked), [None, bits])


def matches(texts: pa.ChunkedArray | pa.Array, pattern: str) -> Booleans:
    return to_numpy(pc.match_substring_regex(texts, rf"(?is)^\s*(?:{pattern})\s*$"), bool)


def _cast(texts: pa.ChunkedArray | pa.Array, to: pa.DataType) -> pa.ChunkedArray | None:
    with suppress(pa.ArrowInvalid):
        texts.slice(0, _TRIAL).cast(to)  # Arrow does not stop at the first failure
        return texts.cast(to)
    return None


def _days(cells: pa.ChunkedArray | pa.Array) -> Floats:
    kind = cells.type
    if pa.types.is_duration(kind):
        exact = pa.duration("us")
    else:
        exact = pa.time64("us") if pa.types.is_time(kind) else pa.timestamp("us")
    microseconds = cells.cast(exact, safe=False).cast(pa.int64()).cast(_FLOAT, safe=False)
    return np.asarray(to_numpy(microseconds, float, np.nan) / _dates.DAY)


def _iso_days(texts: pa.ChunkedArray | pa.Array) -> Floats | None:
    for zone in (None, "UTC"):
        if (cells := _cast(texts, pa.timestamp("us", zone))) is not None:
            return _days(cells)
    return None


def _written_numbers(texts: pa.Array, decimal: str) -> Floats:
    """With any grouping of thousands, any minus sign and the digits of any script."""
    values = np.full(len(texts), np.inf)
    valid = matches(texts, _spelling.NUMBER[decimal])
    other_mark = "," if decimal == "." else "."
    digits = texts.filter(to_mask(valid))
    digits = pc.replace_substring_regex(digits, f"[{other_mark}{_spelling.GROUPING}]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), _spelling.MINUS, "-")
    # Unicode's case folding lets some letters pass for those of "inf".
    values[valid] = np.inf if (read := _cast(digits, _FLOAT)) is None else to_numpy(read, float)
    foreign = ~valid & matches(texts, r"[^\pL]*[^\P{Nd}0-9][^\pL]*")
    if foreign.any():
        rest = texts.filter(to_mask(foreign)).to_pylist()
        plain = ["".join(str(unicodedata.decimal(c, c)) for c in text) for text in rest]
        if plain != rest:
            values[foreign] = _written_numbers(pa.array(plain), decimal)
    return values


class Column:
    def __init__(self, cells: pa.ChunkedArray | pa.Array, missing: Missing) -> None:
        self.is_categorical = pa.types.is_dictionary(cells.type)
        if self.is_categorical:
            kind = cells.type.value_type
            if pa.types.is_string_view(kind):  # which Arrow cannot decode
                cells = cells.cast(pa.dictionary(pa.int64(), kind := pa.large_string()))
            cells = cells.cast(kind)
        if any(is_a(cells.type) for is_a in (pa.types.is_null, pa.types.is_string_view)):
            cells = cells.cast(pa.large_string())
        self.cells, self.missing = cells, missing
        self._numbers: dict[str, Floats] = {}

    @classmethod
    def of(cls, values: "Series | np.ndarray | Sequence[object]", missing: Missing) -> Self:
        """Python objects of several types are read as the text that a sheet would have for them."""
        native: Any = values.to_native() if hasattr(values, "to_native") else values
        if hasattr(native, "iloc") and native.dtype.name.startswith("period["):
            values = native.dt.start_time.to_numpy()
        with suppress(pa.ArrowException, OverflowError, TypeError):
            if hasattr(values, "to_arrow") and str(getattr(values, "dtype", "")) != "Object":
                return cls(values.to_arrow(), missing)
            if isinstance(values, np.ndarray) and values.dtype.kind != "O":
                return cls(pa.array(values), missing)
        objects = values.to_list() if hasattr(values, "to_list") else values
        cells = [None if _spelling.is_gap(value) else value for value in objects]
        if len({type(cell) for cell in cells if cell is not None}) == 1:
            with suppress(pa.ArrowException, OverflowError, TypeError):
                return cls(pa.array(cells), missing)
        texts = [None if cell is None else _spelling.spelled(cell) for cell in cells]
        return cls(pa.array(texts, pa.large_string()), missing)

    def with_cells(self, cells: pa.ChunkedArray | pa.Array) -> "Column":
        column = Column(cells, self.missing)
        column.is_categorical = self.is_categorical
        return column

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def stored_as(self) -> str:
        """One of number, boolean, date, time and text, or else Arrow's name for the type."""
        kind, types = self.cells.type, pa.types
        if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind):
            return "number"
        if types.is_string(kind) or types.is_large_string(kind):
            return "text"
        if types.is_timestamp(kind) or types.is_date(kind):
            return "date"
        if types.is_time(kind) or types.is_duration(kind):
            return "time"
        return "boolean" if types.is_boolean(kind) else str(kind)

    def blanks(self) -> Booleans:
        """The cells with nothing in them."""
        if self.stored_as != "text":
            return to_numpy(pc.is_null(self.cells), bool)
        lengths = pc.binary_length(pc.utf8_trim_whitespace(self.cells)).cast(pa.int64())
        return np.asarray(to_numpy(lengths, np.int64) == 0)

    def cell(self, row: int) -> str:
        """For a message."""
        value = self.cells[int(row)].as_py()
        return "" if value is None else _spelling.spelled(value)[:40]

    @cached_property
    def _distinct(self) -> tuple[pa.Array, Integers]:
        """The different cells, and each row's position among them, which is -1 for a null."""
        coded = pc.dictionary_encode(self.cells)
        chunks = [chunk for _, chunk in _parts(coded)]
        codes = to_numpy(pa.chunked_array([c.indices for c in chunks], pa.int32()), np.int32, -1)
        distinct = chunks[-1].dictionary if chunks else pa.nulls(0, self.cells.type)
        return pc.utf8_trim_whitespace(distinct) if self.stored_as == "text" else distinct, codes

    @property
    def distinct(self) -> pa.Array:
        """Of text: the different cells that are not missing."""
        return self._distinct[0].filter(to_mask(self._present))

    @cached_property
    def _present(self) -> Booleans:
        return ~matches(self._distinct[0], _spelling.literal("", *self.missing))

    def _by_row(self, of_distinct: Floats) -> Floats:
        values = np.full(len(self._present) + 1, np.nan)
        values[:-1][self._present] = of_distinct
        return values[self._distinct[1]]

    def numbers(self, decimal: str = ".") -> Floats:
        """Truth values are 0 and 1, unless they are spelled out."""
        if decimal in self._numbers:
            return self._numbers[decimal]
        if self.stored_as in ("number", "boolean"):
            cells = self.cells if self.cells.type == _FLOAT else self.cells.cast(_FLOAT, safe=False)
            values = to_numpy(cells, float, np.nan)
        elif self.stored_as != "text":
            values = np.where(self.blanks(), np.nan, np.inf)
        elif decimal == "." and (cells := _cast(self.cells, _FLOAT)) is not None:
            values = to_numpy(cells, float, np.nan)
        else:
            values = self._by_row(_written_numbers(self.distinct, decimal))
            values[np.isinf(values) & self.matching("nan")] = np.nan
        if codes := _spelling.missing_numbers(self.missing):
            values[np.isin(values, codes)] = np.nan
        if self.stored_as == "text":
            self._numbers[decimal] = values
        return values

    def matching(self, pattern: str) -> Booleans:
        """Of text: the rows that the pattern describes, in any case."""
        distinct, codes = self._distinct
        return np.asarray(np.append(matches(distinct, pattern), False)[codes])

    def with_marks(self) -> list[str]:
        """Of text: the first cells that have nothing but digits, signs, points and commas."""
        pattern, found = r"^[^A-DF-Za-df-z]*[.,][^A-DF-Za-df-z]*$", []
        for _, chunk in _parts(self.cells):
            marked = chunk.filter(pc.match_substring_regex(chunk, pattern))
            found += marked.slice(0, _DECIMAL_SAMPLE).to_pylist()
            if len(found) >= _DECIMAL_SAMPLE:
                break
        return found

    def numbers_or_truths(self, decimal: str = ".", *, also_yes_and_no: bool = False) -> Floats:
        values = self.numbers(decimal)
        true, false = ("true|yes", "false|no") if also_yes_and_no else ("true", "false")
        if self.stored_as == "text" and np.isinf(values).any():
            values = np.where(self.matching(true), 1, np.where(self.matching(false), 0, values))
        return values

    def times(self) -> Floats:
        if self.stored_as == "text":
            return self._by_row(_dates.read_times(self.distinct.to_pylist()))
        return _days(self.cells) if self.stored_as == "time" else self._all_wrong()

    @cached_property
    def iso_days(self) -> Floats | None:
        """If it is text in which each cell is a date as ISO 8601 has it. That is quick to find."""
        may_mask_dates = any("-" in text[1:] for text in self.missing)  # such as 1900-01-01
        return None if self.stored_as != "text" or may_mask_dates else _iso_days(self.cells)

    def dates(self, asked: str | None, usual: str | None = None) -> _dates.Dates:
        if self.stored_as == "date":
            return _dates.Dates(_days(self.cells))
        if self.stored_as == "number":  # such as 20240131
            return Column(self.cells.cast(pa.string()), (*self.missing, "nan")).dates(asked)
        if self.stored_as != "text":
            return _dates.Dates(self._all_wrong())
        if self.iso_days is not None:
            return _dates.Dates(self.iso_days)
        if (days := _iso_days(texts := self.distinct)) is not None:
            return _dates.Dates(self._by_row(days))
        found = _dates.read_dates(texts.to_pylist(), asked, usual)
        return dataclasses.replace(found, days=self._by_row(found.days))

    def _all_wrong(self) -> Floats:
        return np.where(np.isnan(self.numbers()), np.nan, np.inf)

    def text(self, kept: Sequence[str] | None = ()) -> tuple[tuple[str, ...], Floats]:
        """The sorted values, and each row's position among them.

        A spelling of a missing value is a value if it is in `kept`; with None, all of them are.
        """
        distinct, codes = self._distinct
        texts = [
            "" if _spelling.is_gap(value) else _spelling.spelled(value)
            for value in distinct.to_pylist()
        ]
        found = set(texts)
        gaps = {t for t in found if t.casefold() in self.missing} if kept is not None else set()
        levels = tuple(sorted(found - gaps.difference(kept or ()) - {""}))
        position = {text: at for at, text in enumerate(levels)}
        return levels, np.array([*(position.get(t, np.nan) for t in texts), np.nan], float)[codes]
