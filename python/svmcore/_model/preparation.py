"""What a model does to raw samples before its kernel sees them: fill, encode and scale."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _data, _spelling
from .._base._advice import Advice
from .._base._spelling import Missing
from .._base._types import Floats, Integers, Samples
from . import raw_table
from .raw_table import Cells, Levels, RawTable
from .scaling import Scaling

_MOST_DENSE_INDICATORS = 256  # one-hot features beyond these make the table sparse


def _median(values: Floats) -> float:
    """It reorders the values. np.median selects three places, and takes several times as long."""
    half = len(values) // 2
    values.partition(half)
    return float(values[half] if len(values) % 2 else (values[:half].max() + values[half]) / 2)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where the training file had its features and its target, for reading later files alike."""

    zero_based: bool = False
    positions: tuple[int, ...] = ()  # of the features, among a table's columns
    columns: int = 0  # in that table, the target and ignored ones included
    target_position: int | None = None
    target_name: str | None = None
    further_targets: tuple[tuple[int, str | None], ...] = ()  # their positions and names
    decimal: str = "."

    @property
    def targets(self) -> tuple[tuple[int, str | None], ...]:
        if self.target_position is None:
            return ()
        return (self.target_position, self.target_name), *self.further_targets


@dataclass(frozen=True, kw_only=True, eq=False)
class Preparation:
    """A raw column of numbers gives one feature; one of text gives an indicator for each level."""

    width: int
    layout: Layout
    names: tuple[str, ...] | None = None
    levels: tuple[Levels | None, ...] | None = None  # by column; None if none is text
    fill: np.ndarray | None = None  # by column: the median, or the commonest level's position
    scaling: Scaling | None = None
    formats: tuple[str | None, ...] | None = None  # by column, of dates and times
    # If None, the usual ones hold among numbers, and text in a frame or a dict is literal.
    missing: Missing | None = None

    @property
    def levels_by_column(self) -> tuple[Levels | None, ...]:
        return self.levels or (None,) * self.width

    @property
    def sizes(self) -> Integers:
        """By column: the number of its features."""
        return np.array([len(levels or [None]) for levels in self.levels_by_column])

    @property
    def n_features(self) -> int:
        return self.width if self.levels is None else int(self.sizes.sum())

    def feature_names(self) -> tuple[str, ...] | None:
        if self.names is None or self.levels is None:
            return self.names
        return tuple(
            name if level is None else f"{name}={level}"
            for name, levels in zip(self.names, self.levels, strict=True)
            for level in levels or [None]
        )

    def features_of(self, column: int) -> range:
        sizes = self.sizes
        return range(sizes[:column].sum(), sizes[: column + 1].sum())

    def learnt_from(self, table: RawTable) -> Self:
        """With the levels and the fill of these rows. A column without values keeps what it had."""
        if self.levels is None and self.fill is None:
            return self
        levels = list(self.levels_by_column)
        fill = None if self.fill is None else self.fill.copy()
        for at, (values, own) in enumerate(zip(table.numbers.T, table.levels, strict=True)):
            if not len(present := values[~np.isnan(values)]):
                continue
            if own is not None:
                counts = np.bincount(present.astype(np.intp))
                levels[at] = tuple(own[code] for code in np.flatnonzero(counts).tolist())
            if fill is not None:
                fill[at] = _median(present) if own is None else counts[counts > 0].argmax()
        return dataclasses.replace(self, levels=self.levels and tuple(levels), fill=fill)

    def apply(self, X: Samples | RawTable) -> Any:
        X = self.encode(X)
        return X if self.scaling is None else self.scaling.apply(X)

    def encode(self, X: Samples | RawTable) -> Any:
        """Checked features, before scaling."""
        table = X if isinstance(X, RawTable) else self.read(X)
        if not isinstance(table, RawTable):
            return table
        numbers = table.numbers
        if self.levels is not None or self.fill is not None:
            numbers = np.array(numbers, order="C")
        for at, (own, known) in enumerate(zip(table.levels, self.levels or (), strict=False)):
            if own is not None and known is not None and own != known:
                numbers[:, at] = self._among_known(at, own, known, numbers[:, at])
        if (gaps := np.isnan(numbers)).any():
            if self.fill is None:
                cause = (
                    "the value is missing. A model fills it in if its data had fill_missing=True"
                )
                row, at = divmod(int(gaps.argmax()), self.width)
                raise self._fault(at, row, f"{cause}, or else X must not contain NaN")
            np.copyto(numbers, self.fill, where=gaps)
        numbers = _data.vectors(numbers)
        return numbers if self.levels is None else self._one_hot(numbers, self.levels)

    def read(self, X: Samples) -> Any:
        """A `RawTable`, or checked features if X is plain numbers that need nothing done."""
        columns = raw_table.columns_by_name(X, self.names)
        by_position = columns is None
        if columns is None:
            codes = _spelling.missing_numbers(self.missing or ())
            is_plain = self.levels is None and self.fill is None and not codes
            if is_plain and (self.formats is None or _data.is_sparse(X)):
                X = _data.vectors(X)
                self._check_shape(X.shape)
                return X
            cells = raw_table.cells_by_position(X)
            self._check_shape(cells.shape)
            if cells.dtype.kind == "f" and self.levels is None and not codes:
                return RawTable(cells.astype(float, copy=False), self.levels_by_column)
            columns = list(cells.T)
        self._check_shape((len(columns[0]) if columns else 0, len(columns)))
        numbers, levels = np.empty((len(columns[0]), self.width), order="F"), []
        for at, column in enumerate(columns):
            own, numbers[:, at] = self._read_column(column, at, by_position=by_position)
            levels.append(own)
        return RawTable(numbers, tuple(levels))

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2 or shape[1] != self.width:
            raise ValueError(
                f"X has the shape {shape}, but the model is expecting rows of {self.width} "
                "features as input."
            )

    def _title(self, at: int) -> str:
        return f"Column {self.names[at]!r}" if self.names else f"Column {at}"

    def _fault(self, at: int, row: int, cause: str) -> ValueError:
        return ValueError(f"{self._title(at)} of X, row {row}: {cause}.")

    def _read_column(
        self, cells: Cells, at: int, *, by_position: bool
    ) -> tuple[Levels | None, Floats]:
        if self.levels and (known := self.levels[at]) is not None:
            return raw_table.read_text(cells, known, self.missing)
        moments = self.formats[at] if self.formats else None
        # `Dataset.X` has dates as days. A number under a date's name may be in any other unit.
        if moments and by_position and (days := raw_table.plain_numbers(cells)) is not None:
            return None, days
        fault = functools.partial(self._fault, at)
        missing = _spelling.USUAL_MISSING if self.missing is None else self.missing
        return None, raw_table.read_numbers(cells, moments, missing, fault)

    def _among_known(self, at: int, own: Levels, known: Levels, codes: Floats) -> Floats:
        """Positions among the known levels, with -1 for a new one."""
        found = _spelling.find_values(own, known, exactly=self.missing is None)
        positions = raw_table.look_up(found, codes, np.nan)
        if (new := np.flatnonzero(positions == -1)).size:
            Advice(
                f"{self._title(at)} has a value that training never saw in {len(new)} row(s), such "
                f"as {own[int(codes[new[0]])][:40]!r}. It counts as none of the known values."
            ).warn()
        return positions

    def _one_hot(self, numbers: np.ndarray, levels: tuple[Levels | None, ...]) -> Any:
        is_text = np.array([known is not None for known in levels])
        sizes = self.sizes
        features = np.cumsum(sizes) - sizes + np.where(is_text, numbers.clip(0), 0).astype(int)
        values = np.where(is_text, numbers >= 0, numbers)
        shape = len(numbers), int(sizes.sum())
        if shape[1] - self.width <= _MOST_DENSE_INDICATORS:
            encoded = np.zeros(shape)
            np.put_along_axis(encoded, features, values, axis=1)
            return encoded
        import scipy.sparse as sp

        starts = np.arange(len(numbers) + 1) * self.width
        return sp.csr_matrix((values.ravel(), features.ravel(), starts), shape=shape)
