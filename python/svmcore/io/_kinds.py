"""What the cells of one column are: numbers, truth values, dates, times or text."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._base import _dates, _spelling
from .._base._column import Column, matches
from .._base._types import Floats
from .._model.raw_table import Levels, checked
from ._request import Request
from ._sheet import Sheet

_FEW_LEVELS = 10
_TRIAL = 30  # different cells show whether a column is worth reading as dates
# An amount with a unit, a currency or an accountant's minus.
_AMOUNT = (
    r"[-+]?[$€£¥] ?[-\d.,]+|\([\d.,]+\)"
    r"|[-+]?\d[\d.,]*(?: ?[%$€£¥°][\pL\d]?|[\s\pZ][^\d\s\pZ]{1,8}|-)"
)
_DATE_NAME = re.compile(r"date|datum|fecha|day|time|(?<![a-z])dt(?![a-z])", re.IGNORECASE)
_YEARS_OF_EITHER_CENTURY = 60 * 365.25  # days from 1970 to 2030


@dataclass(frozen=True)
class Values:
    kind: str
    numbers: Floats  # of text, the positions among its levels
    levels: Levels | None = None
    format: str | None = None


def order_remedy(sheet: Sheet) -> str:
    flags = "--dates day-first or --dates month-first"
    return "Say " + sheet.origin.option('dates="day-first" or dates="month-first"', flags)


def find_decimal(sheet: Sheet, request: Request, used: Iterable[int]) -> str:
    if given := request.decimal or sheet.decimal:
        return given
    texts = (at for at in used if sheet.columns[at].stored_as == "text")
    marked = {at: [cell.strip() for cell in sheet.columns[at].with_marks()] for at in texts}
    points, commas, either = _spelling.decimal_evidence(c for cs in marked.values() for c in cs)
    if points or commas or either is None:
        return "," if commas > points else "."
    if "," not in either and sheet.separator in (",", " ", None):
        return "."
    at = next(at for at, cells in marked.items() if either in cells)
    row = int(sheet.columns[at].matching(_spelling.literal(either)).argmax())
    choice = sheet.origin.option(
        'decimal="point" or decimal="comma"', "--decimal point or --decimal comma"
    )
    cause = f"{either!r} may have decimals or thousands"
    had_commas = request.like is not None and request.like.preparation.layout.decimal == ","
    if "," in either or sheet.separator == ";" or had_commas:
        raise sheet.fault(at, row, f"{cause}. Say {choice}")
    sheet.advice(at, f"{cause}, and is read with decimals. Say {choice}").warn()
    return "."


class Kinds:
    def __init__(self, sheet: Sheet, request: Request, decimal: str) -> None:
        self._sheet, self._request, self.decimal = sheet, request, decimal

    def is_text(self, at: int) -> bool:
        """A few words among numbers are faults, and not a reason to one-hot encode the numbers."""
        column = self._sheet.columns[at]
        if column.stored_as != "text":
            return column.stored_as not in ("number", "boolean")
        values = column.numbers(self.decimal)
        if np.count_nonzero(np.isinf(values)) <= np.count_nonzero(np.isfinite(values)):
            return False
        distinct = column.distinct
        amounts = np.count_nonzero(matches(distinct, f"{_AMOUNT}|{_spelling.ANY_NUMBER}"))
        levels = len(distinct) + np.isnan(values).any()
        return bool(amounts <= max(levels / 2, min(_FEW_LEVELS, len(column) / 2)))

    def numbers(self, at: int, *, truths: bool = False, remedy: bool = True) -> Floats:
        column, flag = self._sheet.columns[at], self._sheet.origin.flag
        values = (column.numbers_or_truths if truths else column.numbers)(self.decimal)
        if not (bad := np.isinf(values)).any():
            return values
        cell, cause = column.cell(int(bad.argmax())), "is not a finite number"
        if "," in cell or "." in cell:
            cause += f" with a decimal {'point' if self.decimal == '.' else 'comma'}"
        cause += f". Correct it, or say with {flag('missing')} that it stands for a missing value"
        if remedy:
            cause += f"; or name the column with {flag('text')} if it is text, or with "
            cause += flag("ignore")
        return checked(values, column, functools.partial(self._sheet.fault, at), cause)

    def text(self, at: int, *, literally: bool = False) -> Values:
        """`literally`, only an empty cell is missing, unless the caller has named others."""
        kept = None if literally and not self._request.sets_missing else ()
        levels, codes = self._sheet.columns[at].text(kept)
        return Values("text", codes, levels)

    def read(self, at: int) -> Values:
        column = self._sheet.columns[at]
        stored = column.stored_as
        if stored not in ("number", "boolean", "date", "time", "text"):
            ignore = self._sheet.origin.flag("ignore")
            cause = f"has the type {stored:.60}, which is no feature: leave it out with {ignore}"
            raise self._sheet.origin.fault(f"{self._sheet.heading.title(at)} {cause}")
        if stored == "boolean" or (stored == "text" and _holds_truths(column)):
            return Values("boolean", column.numbers_or_truths(self.decimal))
        if column.is_categorical:
            return self.text(at)
        if column.iso_days is not None:
            return Values("date", column.iso_days, format="date")
        if stored == "number" or (
            stored == "text" and not np.isinf(column.numbers(self.decimal)).any()
        ):
            values = self.numbers(at)
            return self._packed_dates(at, values) or Values("number", values)
        if (moments := self._moments(at)) is not None:
            return moments
        return self.text(at) if self.is_text(at) else Values("number", self.numbers(at))

    def _packed_dates(self, at: int, values: Floats) -> Values | None:
        """20240131 is a date only under the name of one."""
        if not _DATE_NAME.search(self._sheet.heading.labels[at]):
            return None
        if not 19e6 < np.fmin.reduce(values) <= np.fmax.reduce(values) < 21e6:
            return None
        days = self._sheet.columns[at].dates(None).days
        return None if np.isinf(days).any() else Values("date", days, format="date")

    def _moments(self, at: int) -> Values | None:
        """What only looks like dates stays text, with a warning."""
        column, sheet, asked = self._sheet.columns[at], self._sheet, self._request.dates
        kind = column.stored_as
        if kind == "text":
            trial = column.distinct.slice(0, _TRIAL).to_pylist()
            fits = {"date": _dates.read_dates(trial, asked).days, "time": _dates.read_times(trial)}
            shares = {name: np.isfinite(days).mean() for name, days in fits.items()}
            if shares[kind := max(shares, key=shares.__getitem__)] < 0.5:
                return None
        found = column.dates(asked) if kind == "date" else _dates.Dates(column.times())
        if (bad := np.isinf(found.days)).any():
            row = int(bad.argmax())
            doubt = f"{column.cell(row)!r} in row {sheet.lines[row]} is not a {kind} as the others"
            remedy = f"Correct it, or say with {sheet.origin.flag('missing')} that it is missing"
        elif found.doubtful is not None:
            doubt = f"{found.doubtful!r} may have the day or the month first"
            remedy = order_remedy(sheet)
        else:
            if kind == "date" and column.stored_as == "text":
                self._question_century(at, found.days)
            return Values(kind, found.days, format=found.order or kind)
        if self.is_text(at):
            sheet.advice(at, f"{doubt}, so the column is read as text. {remedy}").warn()
        return None

    def _question_century(self, at: int, days: Floats) -> None:
        if (late := days > _YEARS_OF_EITHER_CENTURY).any():
            cell = self._sheet.columns[at].cell(int(late.argmax()))
            if not re.search(r"\d{4}", cell):
                message = (
                    f"{cell!r} is read as a date after 2029. If it is not, write years in full"
                )
                self._sheet.advice(at, message).warn()


def _holds_truths(column: Column) -> bool:
    if matches(column.cells.slice(0, 1), r".*\d.*").any():
        return False
    return len(column.distinct) > 0 and bool(matches(column.distinct, "true|false").all())
