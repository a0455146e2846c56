"""What a model does to raw samples before its kernel sees them: fill, encode and scale."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _data
from .._base._advice import Advice
from .._base._types import Features, Samples
from .scaling import Scaling

_MOST_DENSE_INDICATORS = 256  # one-hot features beyond these make the table sparse


def normal_text(value: object) -> str:
    return unicodedata.normalize("NFC", str(value).strip())


def find_name(name: str, names: Sequence[str]) -> int | None:
    """The position of `name`; failing that, of the only name that differs from it just in case."""
    if name in names:
        return names.index(name)
    alike = [at for at, other in enumerate(names) if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _is_missing(value: object) -> bool:
    try:
        return value is None or bool(value != value)  # noqa: PLR0124
    except TypeError:  # pandas.NA is neither equal nor unequal
        return True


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

    def apply(self, X: Samples) -> Any:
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

    def _check_width(self, X: Features) -> Any:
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
            Advice(message).warn()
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
