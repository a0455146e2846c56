"""The options of reading a table, checked once for files, frames and commands."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _checks, _dates
from .._base._spelling import USUAL_MISSING, Missing, Names, normal_text, spelled
from .._model.preparation import Preparation
from ._streams import Origin

Key = str | int  # a column, by its name or its position
Keys = Key | Iterable[Key]

SIDE_ROLES = ("weight", "groups", "time")
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


class _Auto(str):
    """Equal to no other text, since a column may have any name."""

    def __repr__(self) -> str:
        return "AUTO"


AUTO = _Auto()


def _listed(keys: Any) -> tuple[Any, ...]:
    if keys is None:
        return ()
    return tuple(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else (keys,)


@dataclass(frozen=True)
class Trained:
    """What a second table is read against."""

    preparation: Preparation
    classes: np.ndarray | None  # or any labels of the right type
    checks_labels: bool  # whether `classes` has all that are known


@dataclass(frozen=True, kw_only=True)
class Request:
    targets: tuple[Key, ...] | None  # None is the default one
    like: Trained | None
    fill_missing: bool
    skip_unlabelled: bool
    text: tuple[Key, ...]
    ignore: tuple[Key, ...]
    keep: tuple[Key, ...]
    sides: dict[str, Key]  # by role
    missing: Missing
    sets_missing: bool
    dates: str | None
    decimal: str | None
    header: bool | int | None
    separator: str | None
    encoding: str | None

    @classmethod
    def checked(
        cls,
        *,
        target: Keys | None = AUTO,
        like: Trained | None = None,
        fill_missing: bool = False,
        skip_unlabelled: bool = False,
        text: Keys = (),
        ignore: Keys = (),
        keep: Keys = (),
        missing: object = None,
        dates: str | None = None,
        decimal: str | None = None,
        header: bool | int | None = None,
        separator: str | None = None,
        encoding: str | None = None,
        **sides: Key | None,
    ) -> Self:
        if separator is not None and (len(separator) != 1 or separator in '"\r\n\0'):
            raise _checks.refuse("separator", "one character, and no quote or line end", separator)
        text, ignore = _listed(text), _listed(ignore)
        if like is not None and (fill_missing or text or ignore):
            raise ValueError(
                "With `like`, the training data decides fill_missing, text and ignore."
            )
        spellings = None if like is None else like.preparation.missing
        if missing is not None:
            spellings = tuple(sorted({spelled(one).casefold() for one in _listed(missing)} - {""}))
        return cls(
            targets=None if target is AUTO else _listed(target),
            like=like,
            fill_missing=_checks.flag("fill_missing", fill_missing),
            skip_unlabelled=_checks.flag("skip_unlabelled", skip_unlabelled),
            text=text,
            ignore=ignore,
            keep=_listed(keep),
            sides={role: key for role, key in sides.items() if key is not None},
            missing=USUAL_MISSING if spellings is None else spellings,
            sets_missing=missing is not None,
            dates=None if dates is None else _checks.choice("dates", dates, _dates.ORDERS),
            decimal=None if decimal is None else _MARKS[_checks.choice("decimal", decimal, _MARKS)],
            header=header
            if isinstance(header, bool | None)
            else _checks.integer("header", header, at_least=1),
            separator=separator,
            encoding=encoding,
        )

    @property
    def known_names(self) -> Sequence[str]:
        return (self.like and self.like.preparation.names) or ()


class Heading:
    """A table's columns, before or after their cells are read."""

    def __init__(self, origin: Origin, names: Sequence[str] | None, width: int) -> None:
        self.origin, self.names, self.width = origin, names, width
        self.labels = [name or f"column {at + 1}" for at, name in enumerate(names or [""] * width)]
        self.index = Names(self.labels if names else ())
        self.numbered: dict[object, int] = {}  # a frame's names that are integers

    def title(self, at: int) -> str:
        name = self.names[at] if self.names else ""
        return f"column {at + 1}" + (f" ({name[:40]!r})" if name else "")

    def position(self, key: Key) -> int:
        count = self.width
        if isinstance(key, str):
            if (at := self.index.find(normal_text(key))) is not None:
                return at
            number = {"first": "1", "last": "-1"}.get(key, key)
            if re.fullmatch(r"-?[1-9]\d{0,9}", number) and abs(int(number)) <= count:
                return int(number) - 1 if int(number) > 0 else int(number) + count
        elif (whole := _checks.integer("column", key, at_least=-(2**62))) in self.numbered:
            return self.numbered[whole]
        elif -count <= whole < (0 if self.numbered else count):
            return whole % count
        known = f"its columns are {list(self.names)!r:.300}" if self.names else "it has no header"
        raise self.origin.fault(
            f"there is no column {key!r}: {known}. The numbers '1' to '{count}' name them too"
        )

    def positions(self, keys: Iterable[Key]) -> list[int]:
        return [self.position(key) for key in keys]
