"""The text of a spreadsheet's cells: what is missing, what is a number, and in which notation."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})
_SPACES = " \u00a0\u202f'\u2019"  # between thousands; the Swiss use an apostrophe
_PLAIN = str.maketrans({"\u2212": "-"} | dict.fromkeys(_SPACES))


def _number_pattern(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)"
    return re.compile(rf"[-+\u2212]?(?:{digits}(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(known.pattern for known in _NUMBER.values()), re.IGNORECASE)
_NUMBER_WITH_UNIT = re.compile(
    r"[-+]?[$€£¥] ?[-\d.,]+|[-+]?\d[\d.,]*(?: ?[%$€£¥°]\w?|\s[^\d\s]{1,8}|-)|\([\d.,]+\)"
)


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def is_number(cell: str) -> bool:
    """In either notation."""
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def is_number_with_unit(cell: str) -> bool:
    """A number with a unit, a currency or an accountant's minus."""
    return _NUMBER_WITH_UNIT.fullmatch(cell.strip()) is not None


def decimal_evidence(cells: Sequence[str]) -> tuple[int, int, str | None]:
    """How many cells need a decimal point, how many a comma, and one that reads either way."""
    points = commas = 0
    either = None
    for cell in map(str.strip, cells):
        if "." in cell or "," in cell:
            by_point, by_comma = (bool(_NUMBER[mark].fullmatch(cell)) for mark in ".,")
            points += by_point and not by_comma
            commas += by_comma and not by_point
            if by_point and by_comma and (either is None or ("," in cell and "," not in either)):
                either = cell
    return points, commas, either


def plain_table(rows: list[list[str]]) -> np.ndarray | None:
    """All cells as numbers with a decimal point, or None. Row by row is the fast way to read."""
    if any("_" in "".join(cells) for cells in rows):  # Python reads 1_2 as 12
        return None
    try:
        return np.array(rows, float)
    except ValueError:
        return None


def to_numbers(cells: Sequence[str], decimal: str) -> np.ndarray:
    """NaN for a missing cell, and infinity for one that is no finite number."""
    joined = "".join(cells)
    if "_" not in joined and (decimal == "." or "." not in joined):  # Python reads 1_2 as 12
        with suppress(ValueError):
            plain = cells if decimal == "." else [cell.replace(",", ".") for cell in cells]
            return np.array(plain, float)

    def read(cell: str) -> float:
        if not _NUMBER[decimal].fullmatch(cell.strip()):
            return np.nan if is_missing(cell) else np.inf
        digits = cell.translate(_PLAIN).replace("," if decimal == "." else ".", "")
        return float(digits.replace(",", "."))

    value_of = {cell: read(cell) for cell in set(cells)}
    return np.array([value_of[cell] for cell in cells])
