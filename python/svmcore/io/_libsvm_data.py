"""Data files in the format of LIBSVM and SVMlight."""

import dataclasses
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
from ._contents import unknown_labels
from ._dataset import Dataset, as_model
from ._limits import MOST_INDEX, MOST_LABELS, MOST_LINE_BYTES
from ._streams import File, Source, reading, writing

ZERO_BASED_REMEDY = "If the file is zero-based, as scikit-learn writes by default, write it from 1"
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
    label_counts: np.ndarray
    first_line_without_label: int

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

    @property
    def has_label_sets(self) -> bool:
        return bool(self.label_counts.max(initial=0) > 1)

    def one_label_each(self) -> np.ndarray | None:
        """An unknown label is NaN."""
        if self.has_label_sets:
            raise self.source.fault(
                "rows have multiple labels or decimal commas, where one label is needed"
            )
        if len(self.leading) and self.first_line_without_label:
            cause = "the row has no label, but others have. Write nan for one that is not known"
            raise self.source.fault(cause, self.first_line_without_label)
        return np.where(np.isinf(self.leading), np.nan, self.leading) if len(self.leading) else None

    def indicators(self, known: int | None) -> np.ndarray | None:
        """Column k says whether a row has the label k."""
        labels = self.leading
        if not len(labels):
            return None
        if (odd := labels[labels != np.clip(np.round(labels), 0, MOST_LABELS - 1)]).size:
            rule = f"multiple labels are whole numbers from 0 to the limit of {MOST_LABELS - 1}"
            raise self.source.fault(f"there is a label {odd[0]:g}, but {rule}")
        rows, columns = np.repeat(np.arange(len(self)), self.label_counts), labels.astype(int)
        y = np.zeros((len(self), known or max(2, columns.max() + 1)), np.int8)
        if (new := np.unique(columns[columns >= y.shape[1]])).size:
            cause = f"the model never saw the label(s) {new.tolist()!r:.100}, which are left out"
            Advice(str(self.source.fault(cause))).warn()
        y[rows[columns < y.shape[1]], columns[columns < y.shape[1]]] = 1
        return y

    def without_index_zero(self) -> "Rows":
        kept = self.indices > 0
        return dataclasses.replace(
            self,
            values=self.values[kept],
            indices=self.indices[kept],
            starts=np.r_[0, np.cumsum(kept)][self.starts],
            first_line_with_index_zero=0,
        )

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


def parse_rows(
    source: Source,
    leading_numbers: int = 1,
    first_line: int = 1,
    *,
    unknown: bool = False,
    sets: bool = False,
) -> Rows:
    last = b"\n"

    def pieces() -> Iterator[bytes]:
        nonlocal last
        for piece in source.pieces():
            last = piece or last
            yield piece

    try:
        parts = _core.parse_libsvm(
            pieces(), leading_numbers, first_line, MOST_INDEX, MOST_LINE_BYTES, unknown, sets
        )
    except ValueError as error:
        raise ValueError(f"{source.name}, {error}.") from None
    return Rows(source, last.endswith((b"\n", b"\r")), *parts)


def read_rows(file: File | Source, *, unknown: bool = False, sets: bool = False) -> Rows:
    """With `unknown`, a label may be NaN. With `sets`, a row may have any number of labels."""
    with reading(file) as source:
        source.require_text()
        if source.is_arff:
            raise source.fault("this is an ARFF file, where LIBSVM's format was expected")
        rows = parse_rows(source, unknown=unknown, sets=sets)
    if not len(rows):
        raise source.fault("the file has no rows of data")
    return rows


def _label_columns(like: Dataset | Model | Estimator | None) -> int | None:
    """The number of labels, if each row may have several."""
    if like is None or isinstance(like, Dataset):
        return like.y.shape[1] if like and like.y is not None and like.y.ndim == 2 else None
    model = as_model(like)
    return model._scheme.functions if model.multiclass == "multilabel" else None


def labels_of(
    rows: Rows, like: Dataset | Model | Estimator | None, *, multilabel: bool = False
) -> np.ndarray | None:
    if (columns := _label_columns(like)) or multilabel:
        return rows.indicators(columns)
    y = rows.one_label_each()
    if y is None or np.isnan(y).all():
        return None
    classes = None if like is None or isinstance(like, Dataset) else as_model(like).classes
    if classes is not None and (doubt := unknown_labels(y, classes)):
        Advice(str(rows.source.fault(doubt))).warn()
    return y


def as_dataset(
    rows: Rows,
    *,
    like: Dataset | Model | Estimator | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
    compact: bool = False,
    multilabel: bool = False,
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
        remedy = "" if like is None else f". {ZERO_BASED_REMEDY}"
        raise rows.source.fault(cause + remedy, rows.first_line_with_index_zero)
    width = rows.width(first_index)
    if n_features is not None:
        if width > _checks.integer("n_features", n_features, at_least=1):
            cause = f"index {rows.largest_index} is beyond the {n_features} features expected"
            fault = rows.source.fault(cause, rows.line_of_largest_index)
            if like is None:
                raise fault
            message = f"{fault} Such features are left out."
            if first_index < rows.first_index:
                message += " The training file's indices start at 0, and these may start at 1."
            Advice(message).warn()
        width = int(n_features)
    return Dataset(
        (rows.compact if compact else rows.sparse)(first_index, width),
        labels_of(rows, like, multilabel=multilabel),
        Preparation(width=width, layout=Layout(zero_based=first_index == 0)),
    )


def read_libsvm(
    file: File,
    *,
    like: Dataset | Model | Estimator | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
    multilabel: bool = False,
) -> Dataset:
    """Read a LIBSVM or SVMlight data file, as `X, y = read_libsvm(path)`.

    Parameters
    ----------
    file : path, "-" for standard input, or a binary stream
        Plain, or compressed with gzip, bzip2 or xz.
    like : Dataset, Model or fitted estimator, optional
        The training data, or its model. The width and the index base then follow it. Features
        that it lacks are left out, with a warning. A label that is not known may be `nan`.
    n_features : int, optional
        By default, up to the largest index.
    zero_based : bool, optional
        By default, whether index 0 occurs.
    multilabel : bool
        Each row has any number of labels, such as `0,3`. Column k of y then says whether it has
        the label k. With `like`, that is found out.

    Returns
    -------
    Dataset
        With a CSR matrix and float labels.

    Raises
    ------
    ValueError
        With the file, the line and the cause.
    """
    sets = _checks.flag("multilabel", multilabel) or _label_columns(like) is not None
    rows = read_rows(file, unknown=like is not None, sets=sets)
    return as_dataset(
        rows, like=like, n_features=n_features, zero_based=zero_based, multilabel=sets
    )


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
