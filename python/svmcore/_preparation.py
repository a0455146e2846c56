"""What a model does to raw samples before its kernel sees them: fill, encode and scale."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _data
from ._advice import Advice

_MOST_DENSE_INDICATORS = 256  # one-hot features beyond these make the table sparse


def normal_text(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value).strip())


def find_name(name: str, names: Sequence[str]) -> int | None:
    """The position of `name`; failing that, of the only name that differs from it just in case."""
    if name in names:
        return names.index(name)
    alike = [at for at, other in enumerate(names) if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)  # noqa: PLR0124
    except TypeError:  # pandas.NA is neither equal nor unequal
        return True


@dataclass(frozen=True, eq=False)
class Scaling:
    """x → (x - offset) / span in `columns`. The others were constant in training, and become 0.

    The offset is the point of a column's range that is nearest to zero. So a column that has any
    zero keeps its zeros, and sparse data stays as sparse as it was.
    """

    columns: np.ndarray
    offset: np.ndarray
    span: np.ndarray

    @classmethod
    def fit(cls, X: Any) -> "Scaling":
        columns, low, high = column_ranges(X)
        if (high / 2 - low / 2 >= np.finfo(float).max / 2).any():
            raise ValueError("A feature's range overflows float64, so it cannot be scaled.")
        return cls(columns, np.clip(0, low, high), high - low)

    def apply(self, X: Any) -> Any:
        if not _data.is_sparse(X):
            scaled = np.zeros(X.shape)
            scaled[:, self.columns] = (X[:, self.columns] - self.offset) / self.span
            return scaled
        rows, shifted = X.shape[0], np.flatnonzero(self.offset)
        starts = np.arange(rows + 1) * len(shifted)
        offsets = np.tile(self.offset[shifted], rows), np.tile(self.columns[shifted], rows), starts
        X = X - type(X)(offsets, shape=X.shape)
        place = np.searchsorted(self.columns, X.indices)
        varies = np.append(self.columns, -1)[place] == X.indices
        X.data = np.where(varies, X.data / np.append(self.span, 1)[place], 0)
        X.eliminate_zeros()
        return X


def column_ranges(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that are not constant, with their least and greatest values."""
    if _data.is_sparse(X):
        columns, place, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
        has_zeros = counts < X.shape[0]
        low, high = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
        np.minimum.at(low, place, X.data)
        np.maximum.at(high, place, X.data)
    else:
        columns, low, high = np.arange(X.shape[1]), X.min(axis=0), X.max(axis=0)
    varies = low < high
    return columns[varies].astype(np.int64), low[varies].astype(float), high[varies].astype(float)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where the training file had its features and its target, for reading later files alike."""

    zero_based: bool = False
    positions: tuple[int, ...] = ()  # of the features, among a table's columns
    columns: int = 0  # in that table, the target and ignored ones included
    target_position: int | None = None
    target_name: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Preparation:
    """A raw column of numbers gives one feature; one of text gives an indicator for each level."""

    width: int
    layout: Layout
    names: tuple[str, ...] | None = None
    levels: tuple[tuple[str, ...] | None, ...] | None = None  # by column; None if none is text
    fill: np.ndarray | None = None  # by column: the median, or the commonest level's position
    scaling: Scaling | None = None

    @property
    def n_features(self) -> int:
        if self.levels is None:
            return self.width
        return sum(1 if levels is None else len(levels) for levels in self.levels)

    def feature_names(self) -> tuple[str, ...] | None:
        if self.names is None or self.levels is None:
            return self.names
        return tuple(
            name if level is None else f"{name}={level}"
            for name, levels in zip(self.names, self.levels, strict=True)
            for level in levels or [None]
        )

    def features_of(self, column: int) -> range:
        sizes = [len(levels or [None]) for levels in self.levels or [None] * (column + 1)]
        return range(sum(sizes[:column]), sum(sizes[: column + 1]))

    def apply(self, X: Any) -> Any:
        X = self.encode(X)
        return X if self.scaling is None else self.scaling.apply(_data.vectors(X))

    def encode(self, X: Any) -> Any:
        if self.names is not None and (isinstance(X, Mapping) or _data.feature_names(X)):
            X = self._by_name(X, self.names)
        if self.levels is None and self.fill is None:
            return self._check_width(_data.vectors(X))
        if _data.is_sparse(X):
            X = X.toarray()
        cells = self._check_width(X if isinstance(X, np.ndarray) else np.array(X, object))
        numbers = np.column_stack([self._column(cells[:, at], at) for at in range(self.width)])
        if self.fill is not None:
            numbers = np.where(np.isnan(numbers), self.fill, numbers)
        numbers = _data.vectors(numbers)
        return numbers if self.levels is None else self._one_hot(numbers, self.levels)

    def _check_width(self, X: Any) -> Any:
        if X.ndim != 2 or X.shape[1] != self.width:
            raise ValueError(
                f"X has the shape {X.shape}, but the model is expecting rows of {self.width} "
                "features as input."
            )
        return X

    @staticmethod
    def _by_name(X: Any, names: tuple[str, ...]) -> np.ndarray:
        given = list(X if isinstance(X, Mapping) else X.columns)
        known = [normal_text(name) for name in given]
        columns = []
        for name in names:
            at = find_name(name, known)
            if at is None:
                raise ValueError(f"X lacks the column {name!r}, which the model was trained on.")
            cells = X[given[at]]
            column = np.asarray(cells, None if hasattr(cells, "dtype") else object)
            columns.append(column if column.dtype.kind in "fiu" else column.astype(object))
        return np.column_stack(columns)

    def _column(self, cells: np.ndarray, at: int) -> np.ndarray:
        """Numbers, or positions among the levels with -1 for a new one. NaN is missing."""
        levels = None if self.levels is None else self.levels[at]
        name = repr(self.names[at]) if self.names else str(at)
        if levels is None:
            if cells.dtype.kind == "O":
                cells = np.array([None if _is_missing(cell) else cell for cell in cells], object)
            try:
                return cells.astype(float)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Column {name} of X must hold numbers: {error}") from None
        position = {level: code for code, level in enumerate(levels)}
        codes = np.array(
            [np.nan if _is_missing(c) else position.get(normal_text(c), -1) for c in cells], float
        )
        if (new := np.flatnonzero(codes == -1)).size:
            message = (
                f"Column {name} has a value that training never saw in {len(new)} row(s), such as "
                f"{str(cells[new[0]])[:40]!r}. It counts as none of the known values."
            )
            Advice(message, about_convergence=False).warn()
        return codes

    def _one_hot(self, numbers: np.ndarray, levels: tuple[tuple[str, ...] | None, ...]) -> Any:
        is_text = np.array([known is not None for known in levels])
        sizes = np.array([1 if known is None else len(known) for known in levels])
        features = np.cumsum(sizes) - sizes + np.where(is_text, numbers.clip(0), 0).astype(int)
        values = np.where(is_text, numbers >= 0, numbers)
        shape = len(numbers), self.n_features
        if self.n_features - self.width <= _MOST_DENSE_INDICATORS:
            encoded = np.zeros(shape)
            np.put_along_axis(encoded, features, values, axis=1)
            return encoded
        import scipy.sparse as sp

        starts = np.arange(len(numbers) + 1) * self.width
        return sp.csr_matrix((values.ravel(), features.ravel(), starts), shape=shape)

    def is_valid(self, n_features: int | None) -> bool:
        """Whether parts that came from a file fit one another, and a model of this width."""
        return (
            type(self.width) is int
            and _is_valid_layout(self.layout, self.width)
            and (self.names is None or (_are_texts(self.names) and len(self.names) == self.width))
            and (
                self.levels is None
                or (
                    type(self.levels) is tuple
                    and len(self.levels) == self.width
                    and all(known is None or _are_texts(known) for known in self.levels)
                )
            )
            and self.n_features == n_features
            and (self.fill is None or self._is_valid_fill(self.fill))
            and (self.scaling is None or _is_valid_scaling(self.scaling, self.n_features))
        )

    def _is_valid_fill(self, fill: np.ndarray) -> bool:
        return _are_floats(fill, self.width) and all(
            known is None or (fill[at].is_integer() and 0 <= fill[at] < len(known))
            for at, known in enumerate(self.levels or ())
        )


def _are_texts(texts: Any) -> bool:
    return type(texts) is tuple and len(texts) > 0 and all(type(text) is str for text in texts)


def _are_floats(array: Any, count: int) -> bool:
    fits = isinstance(array, np.ndarray) and array.dtype == "f8" and array.shape == (count,)
    return fits and bool(np.isfinite(array).all())


def _is_valid_layout(layout: Any, width: int) -> bool:
    if not isinstance(layout, Layout) or type(layout.positions) is not tuple:
        return False
    target = () if layout.target_position is None else (layout.target_position,)
    return (
        type(layout.zero_based) is bool
        and type(layout.columns) is int
        and len(layout.positions) == (width if layout.columns else 0)
        and all(type(at) is int and 0 <= at < layout.columns for at in layout.positions + target)
        and isinstance(layout.target_name, str | None)
    )


def _is_valid_scaling(scaling: Any, n_features: int) -> bool:
    if not isinstance(scaling, Scaling) or not isinstance(scaling.columns, np.ndarray):
        return False
    columns = scaling.columns
    return bool(
        columns.dtype == "i8"
        and columns.ndim == 1
        and ((columns >= 0) & (columns < n_features)).all()
        and (np.diff(columns) > 0).all()
        and _are_floats(scaling.offset, len(columns))
        and _are_floats(scaling.span, len(columns))
        and (scaling.span > 0).all()
    )
