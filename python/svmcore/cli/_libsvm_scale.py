"""`svmcore svm-scale`. Columns here are the file's own indices, so column 0 is usually empty."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from .._base._types import Sparse
from .._model.scaling import varying_columns
from ..io._libsvm_data import read_rows, write_rows
from ..io._limits import MOST_INDEX
from ..io._streams import reading, writing
from ._console import UsageError, warn, write_text
from ._libsvm_flags import Flags

_USAGE = """\
Usage: svmcore svm-scale [options] data_filename
  -l LOWER        the features' least value (-1)
  -u UPPER        their greatest (1)
  -y LOWER UPPER  scale the labels too
  -s FILE         save the ranges
  -r FILE         use saved ranges
"""
_VALUES_AT_ONCE = 2**20
_DIGITS = (17, 6)  # LIBSVM's, for labels and for values


@dataclass(frozen=True)
class _Map:
    """From [low, high], which may be arrays, to [lower, upper]."""

    lower: float
    upper: float
    low: Any
    high: Any

    def __call__(self, values: np.ndarray, which: np.ndarray | EllipsisType = ...) -> np.ndarray:
        low, high = np.asarray(self.low)[which], np.asarray(self.high)[which]
        with np.errstate(all="ignore"):
            between = self.lower + (self.upper - self.lower) * (values - low) / (high - low)
        scaled = np.where(values == low, self.lower, np.where(values == high, self.upper, between))
        if not np.isfinite(scaled).all():
            raise ValueError("A scaled value is not finite: a range is empty, or too wide.")
        return scaled


@dataclass(frozen=True)
class _Ranges:
    columns: np.ndarray
    x: _Map
    y: _Map | None

    def text(self) -> str:
        x, y = self.x, self.y
        lines: list[Any] = [] if y is None else ["y", (y.lower, y.upper), (y.low, y.high)]
        lines += ["x", (x.lower, x.upper), *zip(self.columns, x.low, x.high, strict=True)]
        return "".join(
            (line if isinstance(line, str) else " ".join(f"{n:.17g}" for n in line)) + "\n"
            for line in lines
        )

    def blocks(self, X: Sparse) -> Iterator[tuple[slice, Sparse]]:
        """Slices of rows, scaled. Columns whose zero moves become full, so not all at once."""
        full = np.flatnonzero(self.x(np.zeros(len(self.columns))))
        width = max(X.shape[1], int(self.columns.max(initial=0)) + 1)
        step = max(1, _VALUES_AT_ONCE // (len(full) + X.nnz // X.shape[0] + 1))
        for start in range(0, X.shape[0], step):
            block = X[start : start + step].tocoo()
            known = np.isin(block.col, self.columns)
            rows, values = block.row[known], block.data[known]
            place = np.searchsorted(self.columns, block.col[known])
            moves = np.isin(place, full)
            filled = np.zeros((block.shape[0], len(full)))
            filled[rows[moves], np.searchsorted(full, place[moves])] = values[moves]
            every_row, each = np.indices(filled.shape).reshape(2, -1)
            rows, place = np.r_[rows[~moves], every_row], np.r_[place[~moves], full[each]]
            values = self.x(np.r_[values[~moves], filled.ravel()], place)
            scaled = type(X)((values, (rows, self.columns[place])), shape=(len(filled), width))
            yield slice(start, start + step), scaled


def _read_ranges(file: str) -> _Ranges:
    with reading(file) as source:
        words = source.stream.read().decode(source.encoding, "replace").split()
    fault = source.fault("this is not a file of ranges as svm-scale -s writes it")
    at = 5 if words[:1] == ["y"] else 0
    try:
        y, x = np.array(words[1:at], float), np.array(words[at + 1 : at + 3], float)
        table = np.array(words[at + 3 :], float).reshape(-1, 3)
    except ValueError:
        raise fault from None
    indices = table[:, 0]
    if words[at : at + 1] != ["x"] or len(x) != 2 or not np.isfinite(np.r_[x, y, table.flat]).all():
        raise fault
    if (indices != np.clip(np.round(indices), 0, MOST_INDEX)).any():
        raise fault
    table = table[table[:, 1] != table[:, 2]]
    columns, first = np.unique(table[:, 0].astype(np.int64), return_index=True)
    features = _Map(x[0], x[1], table[first, 1], table[first, 2])
    return _Ranges(columns, features, _Map(y[0], y[1], y[2], y[3]) if at else None)


def run(words: Sequence[str]) -> None:
    flags = Flags(words, _USAGE, {"l": 1, "u": 1, "y": 2, "s": 1, "r": 1}, range(1, 2))
    x_limits = flags.number("l", -1), flags.number("u", 1)
    y_limits = flags.number("y", -1), flags.number("y", 1, at=1)
    if not all(-math.inf < lower < upper < math.inf for lower, upper in (x_limits, y_limits)):
        raise UsageError("Each lower limit must be finite, and below its upper limit.")
    if "r" in flags and "s" in flags:
        raise UsageError("-r and -s cannot be used together.")
    rows = read_rows(flags.files[0], unknown="y" not in flags)
    X, y = rows.sparse(0, rows.width(0)), rows.labels()
    columns, low, high = varying_columns(X)
    labels = _Map(*y_limits, y.min(), y.max()) if "y" in flags else None
    ranges = _Ranges(columns, _Map(*x_limits, low, high), labels)
    if "r" in flags:
        ranges = _read_ranges(flags.text("r"))
        if (new := np.setdiff1d(columns, ranges.columns)).size:
            warn(f"{len(new)} feature(s), such as {new[0]}, have no saved range, and become 0")
    if (labels := ranges.y or labels) is not None:
        y = labels(y)
    written = 0
    with writing("-") as stream:
        for part, scaled in ranges.blocks(X):
            write_rows(stream, y[part], scaled, 0, _DIGITS)
            written += int(np.count_nonzero(scaled.data))
    if "s" in flags:
        write_text(ranges.text(), flags.text("s"))
    if written > 1.5 * X.nnz:
        warn(f"{X.nnz} non-zeros became {written}. For sparse data without negatives, use -l 0")
