"""Data files in the format of LIBSVM and SVMlight."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from .. import _core
from .._base import _checks, _data
from .._base._advice import Advice
from .._base._types import Column, Estimator, Features, Samples, Sparse
from .._model import Model
from .._model.preparation import Layout, Preparation
from ._dataset import Dataset, as_model
from ._limits import MOST_INDEX, MOST_LINE_BYTES
from ._streams import File, Source, reading, writing

_VALUES_AT_ONCE = 2**18
# At this share of non-zeros an array is about as small as a sparse matrix, and needs no SciPy.
_FULL_ENOUGH = 0.4


@dataclass(frozen=True)
class Rows:
    """See `TextRows` in src/cpp/data/libsvm_text.hpp."""

    source: Source
    has_last_line_end: bool
    leading: np.ndarray
    values: np.ndarray
    indices: np.ndarray
    starts: np.ndarray
    largest_index: int
    line_of_largest_index: int
    first_line_with_index_zero: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def first_index(self) -> int:
        return 0 if self.first_line_with_index_zero else 1

    def width(self, first_index: int) -> int:
        return max(1, self.largest_index + 1 - first_index)

    def labels(self) -> np.ndarray:
        if not len(self.leading):
            raise self.source.fault("the rows have no labels")
        return self.leading

    def sparse(self, first_index: int, width: int) -> Sparse:
        import scipy.sparse as sp

        parts = self.values, self.indices - first_index, self.starts
        X = sp.csr_matrix(parts, shape=(len(self), max(width, self.width(first_index))))
        return X if X.shape[1] == width else X[:, :width]

    def compact(self, first_index: int, width: int) -> Features:
        """An array if the rows are nearly full; otherwise a sparse matrix."""
        if len(self.values) < _FULL_ENOUGH * len(self) * width or width < self.width(first_index):
            return self.sparse(first_index, width)
        X = np.zeros((len(self), width))
        row_starts = np.arange(len(self)) * width - first_index
        X.ravel()[np.repeat(row_starts, np.diff(self.starts)) + self.indices] = self.values
        return X


def parse_rows(source: Source, leading_numbers: int = 1, first_line: int = 1) -> Rows:
    last = b"\n"

    def pieces() -> Iterator[bytes]:
        nonlocal last
        for piece in source.pieces():
            last = piece or last
            yield piece

    try:
        parts = _core.parse_libsvm(
            pieces(), leading_numbers, first_line, MOST_INDEX, MOST_LINE_BYTES
        )
    except ValueError as error:
        raise ValueError(f"{source.name}, {error}.") from None
    return Rows(source, last.endswith((b"\n", b"\r")), *parts)


def read_rows(file: File | Source) -> Rows:
    with reading(file) as source:
        source.require_text()
        rows = parse_rows(source)
    if not len(rows):
        raise source.fault("the file has no rows of data")
    return rows


def as_dataset(
    rows: Rows,
    *,
    like: Dataset | Model | Estimator | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
    compact: bool = False,
) -> Dataset:
    if like is not None:
        if n_features is not None or zero_based is not None:
            raise ValueError("`like` sets n_features and zero_based: give it or them, not both.")
        trained = like if isinstance(like, Dataset) else as_model(like)
        if (steps := trained._preparation) is not None:
            n_features, zero_based = steps.width, steps.layout.zero_based
        else:  # trained on arrays, so there is no training file to follow
            n_features = as_model(like).n_features
    if zero_based is None:
        zero_based = rows.first_index == 0
    first_index = 0 if _checks.flag("zero_based", zero_based) else 1
    if first_index > rows.first_index:
        cause = "there is an index 0, but " + (
            "zero_based is False" if like is None else "the training file's indices start at 1"
        )
        raise rows.source.fault(cause, rows.first_line_with_index_zero)
    width = rows.width(first_index)
    if n_features is not None:
        if width > _checks.integer("n_features", n_features, at_least=1):
            cause = f"index {rows.largest_index} is beyond the {n_features} features expected"
            fault = rows.source.fault(cause, rows.line_of_largest_index)
            if like is None:
                raise fault
            Advice(f"{fault} Such features are left out.").warn()
        width = int(n_features)
    return Dataset(
        (rows.compact if compact else rows.sparse)(first_index, width),
        rows.leading if len(rows.leading) else None,
        Preparation(width=width, layout=Layout(zero_based=first_index == 0)),
    )


def read_libsvm(
    file: File,
    *,
    like: Dataset | Model | Estimator | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
) -> Dataset:
    """Read a LIBSVM or SVMlight data file, as `X, y = read_libsvm(path)`.

    Parameters
    ----------
    file : path, "-" for standard input, or a binary stream
        Plain, or compressed with gzip, bzip2 or xz.
    like : Dataset, Model or fitted estimator, optional
        The training data, or its model. The width and the index base then follow it. Features
        that it lacks are left out, with a warning.
    n_features : int, optional
        By default, up to the largest index.
    zero_based : bool, optional
        By default, whether index 0 occurs.

    Returns
    -------
    Dataset
        With a CSR matrix and float labels.

    Raises
    ------
    ValueError
        With the file, the line and the cause.
    """
    return as_dataset(read_rows(file), like=like, n_features=n_features, zero_based=zero_based)


def _check_index_range(X: Features, first_index: int) -> None:
    """Refuse to write what `parse_rows` would not read."""
    last = int(X.indices.max(initial=0)) if _data.is_sparse(X) else X.shape[1] - 1
    if last + first_index > MOST_INDEX:
        raise ValueError(
            f"The file would have the index {last + first_index}, and could not be read back: the "
            f"limit is {MOST_INDEX}. Leave out the columns that are not used."
        )


def write_lines(stream: BinaryIO, text: bytes) -> None:
    if len(text) > MOST_LINE_BYTES and max(map(len, text.splitlines(True))) > MOST_LINE_BYTES:
        raise ValueError(
            f"A line of the file would be longer than the limit of {MOST_LINE_BYTES} bytes, and "
            "could not be read back."
        )
    stream.write(text)


def write_rows(
    stream: BinaryIO,
    leading: np.ndarray,
    X: Features,
    first_index: int,
    digits: tuple[int, int] = (0, 0),
) -> None:
    """`digits` are for the leading numbers and for the values; 0 writes them exactly."""
    _check_index_range(X, first_index)
    stored = (X.nnz if _data.is_sparse(X) else X.size) + leading.size
    step = max(1, _VALUES_AT_ONCE * len(leading) // max(stored, 1))
    for at in range(0, len(leading), step):
        part = slice(at, at + step)
        text = _core.format_libsvm(leading[part], _data.table(X[part]), first_index, *digits)
        write_lines(stream, text)


def write_libsvm(file: File, X: Samples, y: Column, *, zero_based: bool = False) -> None:
    """Write a LIBSVM data file whose numbers read back exactly.

    Parameters
    ----------
    file : path, "-" for standard output, or a binary stream
        A path is written atomically, and compressed if it ends in .gz, .bz2 or .xz.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples. Zeros are left out.
    y : array-like of shape (n_samples,)
        Numbers: the format has no text labels.
    zero_based : bool
        Number the features from 0.
    """
    X = _data.vectors(X)
    y = _data.numbers(y, X.shape[0])
    first_index = 0 if _checks.flag("zero_based", zero_based) else 1
    with writing(file) as stream:
        write_rows(stream, y, X, first_index)
