"""How tables spell missing values, numbers and truth values.

The patterns mean the same to Python and to Arrow's RE2, which applies them to whole columns.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

Missing = tuple[str, ...]  # spellings in lower case; an empty cell is missing under any of them

USUAL_MISSING: Missing = ("?", "na", "n/a", "#n/a", "nan", "null")
GROUPING = " \u00a0\u202f'\u2019"  # between thousands; the Swiss use an apostrophe
MINUS = "\u2212"


def _number_pattern(point: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands}{GROUPING}]\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)"
    return rf"[-+{MINUS}]?(?:{digits}(?:e[-+]?\d+)?|inf|infinity)"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
ANY_NUMBER = "|".join(NUMBER.values())
PADDED = r"0\d+"  # a code such as 007
PLACEHOLDER = "[-\u2013\u2014._*x]+|none|nil|missing|unknown|n\\.?[ad]\\.?|tbd|<na>|nat|#.*[!?]"
_BY_MARK = {mark: re.compile(pattern, re.IGNORECASE) for mark, pattern in NUMBER.items()}
_ANY_NUMBER = re.compile(ANY_NUMBER, re.IGNORECASE)


def normal_text(value: object) -> str:
    return unicodedata.normalize("NFC", str(value).strip())


def spelled(value: object) -> str:
    """A value of a frame as a sheet would have it. A column of codes with gaps has floats."""
    return str(value).removesuffix(".0") if isinstance(value, float) else normal_text(value)


def is_missing(cell: str, missing: Missing) -> bool:
    cell = cell.strip()
    return not cell or cell.casefold() in missing


def is_gap(value: object) -> bool:
    try:
        return value is None or bool(value != value)  # noqa: PLR0124
    except (TypeError, ValueError):  # pandas.NA is neither equal nor unequal, and nor is an array
        return not hasattr(value, "__len__")


@lru_cache(maxsize=8)
def missing_numbers(missing: Missing) -> tuple[float, ...]:
    """Codes such as -999 stand for a missing value however they are written."""
    return tuple(float(text) for text in missing if re.fullmatch(r"[-+]?\d+(\.\d*)?", text))


def is_number(cell: str) -> bool:
    """In either notation."""
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def literal(*texts: str) -> str:
    """The pattern of just these texts."""
    return "|".join(map(re.escape, texts))


def is_placeholder(cell: str) -> bool:
    return re.fullmatch(PLACEHOLDER, cell.strip(), re.IGNORECASE) is not None


def decimal_evidence(cells: Iterable[str]) -> tuple[int, int, str | None]:
    """How many cells need a decimal point, how many a comma, and one that reads either way."""
    points = commas = 0
    either = None
    for cell in map(str.strip, cells):
        if "." in cell or "," in cell:
            by_point, by_comma = (bool(_BY_MARK[mark].fullmatch(cell)) for mark in ".,")
            points += by_point and not by_comma
            commas += by_comma and not by_point
            if by_point and by_comma and (either is None or ("," in cell and "," not in either)):
                either = cell
    return points, commas, either


def _plain_name(name: str) -> str:
    return name.removeprefix("# ").casefold()


class Names:
    """Finds a name; failing that, the only one that differs from it in case or a comment's sign."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._alike: dict[str, list[int]] = {}
        for at, name in enumerate(names):
            self._exact.setdefault(name, []).append(at)
            self._alike.setdefault(_plain_name(name), []).append(at)

    def find(self, name: str) -> int | None:
        alike = self._alike.get(_plain_name(name), [])
        return (
            self._exact[name][0] if name in self._exact else alike[0] if len(alike) == 1 else None
        )

    def is_repeated(self, name: str) -> bool:
        return len(self._exact.get(name, ())) > 1


def _plain_value(text: str) -> str:
    if text.casefold() in ("true", "false"):
        return text.casefold()
    return re.sub(r"(?<=\d)(\.0+|[ T]00:00:00(\.0+)?)$", "", text)


def find_values(values: Sequence[str], known: Sequence[str], *, exactly: bool = False) -> list[int]:
    """Each value's position among the known ones, or -1.

    A frame and its file write some values differently: 3 and 3.0, True and TRUE, 7 and 007.
    """
    position = {text: at for at, text in enumerate(known)}
    if exactly or all(value in position for value in values):
        return [position.get(value, -1) for value in values]
    alike: dict[str, int] = {}
    for at, text in enumerate(map(_plain_value, known)):
        for key in {text, text.lstrip("0") or "0"} if text.isdigit() else {text}:
            alike[key] = -1 if key in alike else at
    return [position.get(value, alike.get(_plain_value(value), -1)) for value in values]
