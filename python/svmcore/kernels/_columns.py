"""A kernel on some of the columns of X."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._types import Checked, Floats
from ._algebra import ATOM, _Wrapper, operand
from ._base import Kernel, WeightedRows
from ._program import Program, View
from ._samples import Names, Reads, take_columns

_FORMS = "a position or a name, a list of them that is not empty, a slice or a boolean mask"


def _is_flag(item: object) -> bool:
    return isinstance(item, bool | np.bool_)


def _as_slice(columns: slice) -> slice:
    ends = (columns.start, columns.stop, columns.step)
    if columns.step == 0 or not all(end is None or isinstance(end, Integral) for end in ends):
        raise _checks.refuse("columns", _FORMS, columns)
    return columns


def _as_choice(columns: Any) -> tuple[tuple[int | str, ...] | slice, int | None]:
    """Positions, names or a slice; and the length of the mask, if they came as one."""
    if isinstance(columns, slice):
        return _as_slice(columns), None
    many = np.iterable(columns) and not isinstance(columns, str | set | frozenset)
    items = list(columns) if many else [columns]
    if all(map(_is_flag, items)) and any(items):
        return tuple(np.flatnonzero(items).tolist()), len(items)
    if not items or any(_is_flag(item) or not isinstance(item, Integral | str) for item in items):
        raise _checks.refuse("columns", _FORMS, columns)
    return tuple(str(item) if isinstance(item, str) else int(item) for item in items), None


def position_of(column: int | str, width: int, names: Names) -> int:
    if not isinstance(column, str):
        if not -width <= column < width:
            raise ValueError(f"The kernel reads column {column}, but there are {width} columns.")
        return column % width
    if names is None or names.count(column) != 1:
        found = "have no names: pass a data frame" if names is None else f"are {list(names)}"
        raise ValueError(f"The kernel reads the one column {column!r}, but the columns {found}.")
    return names.index(column)


def _show(columns: tuple[int | str, ...] | slice) -> str:
    if isinstance(columns, slice):
        return repr(columns)
    first = columns[0]
    if len(columns) > 3 and isinstance(first, int):
        run = range(first, first + len(columns))
        if columns == tuple(run):
            return repr(run)
    return repr(list(columns))


@dataclass(frozen=True, repr=False)
class OnColumns(_Wrapper):
    # Once resolved, positions from 0 up. A slice has no hash before Python 3.12.
    columns: Any = field(hash=False)
    _mask_length: int | None = field(default=None, init=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        columns, mask_length = _as_choice(self.columns)
        self._set(columns=columns, _mask_length=mask_length)

    def __repr__(self) -> str:
        return f"{operand(self.kernel, ATOM)}.on({_show(self.columns)})"

    @property
    def _reads(self) -> Reads:
        # Other columns may hold text, for another part. Records that hold none become vectors.
        return Reads.RECORDS

    def _positions(self, width: int, names: Names) -> tuple[tuple[int, ...], Names]:
        """The positions of the chosen columns, and their names."""
        if self._mask_length not in (None, width):
            raise ValueError(
                f"The kernel's mask has {self._mask_length} entries, but there are {width} columns."
            )
        if isinstance(self.columns, slice):
            positions = tuple(range(width)[self.columns])
            if not positions:
                raise ValueError(f"{self.columns!r} chooses none of the {width} columns.")
        else:
            positions = tuple(position_of(column, width, names) for column in self.columns)
        return positions, names and tuple(names[p] for p in positions)

    def _select(self, X: Checked, names: Names) -> tuple[tuple[int, ...], Checked, Names]:
        """The positions of the chosen columns, the samples in them, and their names."""
        positions, names = self._positions(self._width(X) or 0, names)
        return positions, take_columns(X, positions), names

    def _column_scales(self, width: int, names: Names = None) -> Floats:
        positions, names = self._positions(width, names)
        scales = np.zeros(width)
        np.maximum.at(scales, list(positions), self.kernel._column_scales(len(positions), names))
        return scales

    def _check(self, X: Checked, name: str, names: Names) -> None:
        positions, chosen, names = self._select(X, names)
        name = f"{name}[:, {_show(names or positions)}]"
        reads = self.kernel._reads
        if reads is Reads.RECORDS and len(positions) == 1 and isinstance(chosen, list):
            raise ValueError(f"{self!r} chooses columns within one column of text.")
        if reads is Reads.VECTORS and isinstance(chosen, list):
            row = next(
                r for r, cells in enumerate(X) if any(type(cells[p]) is str for p in positions)
            )
            raise ValueError(
                f"{self.kernel!r} needs numbers, but row {row} of {name} is {chosen[row]!r:.60}."
            )
        if reads is Reads.STRINGS:
            self.kernel._accept(chosen, name, 1)
            return
        if isinstance(X, list) and isinstance(chosen, np.ndarray):
            _data.vectors(chosen, name)
        self.kernel._check(chosen, name, names)

    def _texts(self, X: Checked) -> Iterator[list[str]]:
        if any(leaf._reads is Reads.STRINGS for leaf in self._leaves()):
            yield from self.kernel._texts(take_columns(X, self.columns))

    def _resolve(self, data: WeightedRows) -> Kernel:
        positions, chosen, names = self._select(data.X, data.names)
        scales = None if data.scales is None else data.scales[list(positions)]
        inner = dataclasses.replace(data, X=chosen, names=names, scales=scales)
        return OnColumns(self.kernel._resolve(inner), positions)

    def _emit(self, program: Program, view: View) -> None:
        self.kernel._emit(program, view.on(tuple(map(int, self.columns))))
