"""What may be wrong with a column that could be read. Each doubt names the option that ends it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from .._base import _spelling
from .._base._advice import Advice
from .._base._column import matches
from .._base._types import Floats
from .._model.raw_table import Levels
from ._header import header_remedy
from ._kinds import Values
from ._sheet import Sheet

_FEW_LEVELS, _MANY_LEVELS = 10, 100
_FEW_ROWS = 10
_SAMPLE = 1000
_MOST_ALIKE = 3  # warnings of one kind
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index|key|uuid|row|serial|no|nr|num|number)\.?|id[\W_].*|unnamed.*|#"
    r"|row_?(id|num|number|names)|[xv]?\.*1?)|.*[a-z](Id|ID)"
)
_CERTAIN_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|unnamed: \d+|index)|.*[a-z](Id|ID)")
_NINES = [float(sign + "9" * digits) for sign in "+-" for digits in range(2, 10)] + [-9.0]
_NINES += [999.9, 9999.9, 99.9, 99.99, -99.9, -99.99, -999.9, -999.25]
_CURRENCY = r"[^\w\s]{1,2}|[A-Z]{3}|[A-Z]{1,2}\$|Rs\.?|kr\.?"
_UNIT = r"(?!(st|nd|rd|th)$)[^\d\s.,\]][^\d]{0,10}[23]?"
_AMOUNT = re.compile(rf"\(?[-+]?(?:(?:{_CURRENCY})\s?)?[-+]?\d[\d.,\s]*(?:{_UNIT})?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A day or a year beside a month; or a moment in a zone that has only a name, such as CST.
_UNCLEAR_DATE = re.compile(
    rf"{_MONTH}[-/ ']+\d\d?|\d\d?[-/ ]{_MONTH}|.*\d[-/. ].*\d:\d\d.* [a-z]{{3,5}}( \d{{4}})?", re.I
)


def warn_of(doubts: Sequence[Advice]) -> None:
    for advice in abridged(doubts):
        advice.warn()


def abridged(doubts: Sequence[Advice]) -> list[Advice]:
    """A wide table may raise one doubt in thousands of columns."""
    if len(doubts) <= _MOST_ALIKE + 1:
        return list(doubts)
    *first, last = doubts[:_MOST_ALIKE]
    return [*first, Advice(f"{last.message} So do {len(doubts) - _MOST_ALIKE} more columns.")]


def identifier(sheet: Sheet, at: int, values: Floats) -> Advice | None:
    name = sheet.heading.names[at] if sheet.heading.names else ""
    is_named = bool(name and _ID_NAME.fullmatch(name))
    if len(values) < _FEW_ROWS or not (is_named or at == 0 or values[1] == values[0] + 1):
        return None
    values = values[~np.isnan(values)]
    if (values[:_SAMPLE] % 1).any() or len(values) < _FEW_ROWS:
        return None
    steps = np.diff(values)
    if (steps == 1).all() and (is_named or at == 0 or values[0] in (0, 1)):
        what = "the numbers count the rows"
    elif is_named or at == 0:
        sample = values[:: 1 + len(values) // (10 * _SAMPLE)]
        distinct = len(np.unique(sample))
        is_run = np.ptp(values) == len(values) - 1
        all_differ = distinct == len(sample) and (is_named or is_run or (steps > 0).all())
        if not (all_differ or (distinct > _FEW_LEVELS and _CERTAIN_ID_NAME.fullmatch(name))):
            return None
        what = "the numbers look like ids"
    else:
        return None
    remedy = f"leave it out with {sheet.origin.flag('ignore')}"
    return sheet.advice(at, f"{what}, and are used as a feature. If they only name rows, {remedy}")


def padded_codes(sheet: Sheet, at: int) -> Advice | None:
    column = sheet.columns[at]
    if column.stored_as != "text":
        return None
    if not (padded := matches(column.cells.slice(0, _SAMPLE), r"0\d\d+")).any():
        return None
    cell, text = column.cell(int(padded.argmax())), sheet.origin.flag("text")
    return sheet.advice(at, f"{cell!r} is read as a number. If it is a code, name it with {text}")


def placeholder_numbers(sheet: Sheet, positions: Sequence[int], table: Floats) -> Iterator[Advice]:
    """A row of nines far from the other values, or one negative value below many that are not."""
    low, high = np.fmin.reduce(table), np.fmax.reduce(table)
    suspects = np.isin(low, _NINES) | np.isin(high, _NINES) | ((low < 0) & (low == np.round(low)))
    for place in np.flatnonzero(suspects & (low < high)).tolist():
        values = table[:, place]
        for code in (low[place], high[place]):
            rest = values[(values != code) & ~np.isnan(values)]
            gap = max(rest.min() - code, code - rest.max())
            repeats = np.count_nonzero(values == code)
            is_far = code in _NINES and gap > 2 * np.ptp(rest) > 0
            is_only_negative = code < 0 <= rest.min() and repeats > 2 and code.is_integer()
            if is_far or (is_only_negative and len(np.unique(rest[:_SAMPLE])) > 2 * _FEW_LEVELS):
                yield sheet.advice(
                    positions[place],
                    f"{code:.10g}, in {repeats} row(s), lies apart from the other values. If it "
                    f"stands for a missing value, say so with {sheet.origin.flag('missing')}",
                )


def header_of_numbers(sheet: Sheet, table: Floats) -> None:
    """Years or wavelengths as names: the first row rises or falls steadily, unlike the others."""
    if table.shape[1] < 2 or len(table) < 4:
        return
    first, others = table[0], table[1:_SAMPLE]
    steps, their_steps = np.diff(first), np.diff(others)
    if not ((steps > 0).all() or (steps < 0).all()):
        return
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    is_outside = np.mean((first < 2 * low - high) | (first > 2 * high - low)) > 0.5
    is_even = np.allclose(steps, steps[0]) and np.isclose(their_steps, steps).all(1).mean() < 0.01
    is_alone_whole = not (first % 1).any() and (others % 1 > 0).any(axis=1).all()
    if is_outside or (is_even and (len(steps) > 3 or is_alone_whole)):
        remedy = header_remedy(sheet.origin)
        sheet.warn_of_row(0, f"this looks like a header of numbers, but is read as data. {remedy}")


def other_spelling(sheet: Sheet, at: int, levels: Levels, *, letters: int = 2) -> Advice | None:
    spellings: dict[str, str] = {}
    for level in levels[: 100 * _SAMPLE]:
        plain = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
        other = spellings.setdefault(plain, level)
        if other != level and len(level) >= letters:
            message = f"{other[:40]!r} and {level[:40]!r} count as different values"
            return sheet.advice(at, f"{message}. If they are one, spell them alike")
    return None


def numbers_as_text(sheet: Sheet, at: int, levels: Levels) -> Advice | None:
    sample, flag = levels[:: 1 + len(levels) // _SAMPLE], sheet.origin.flag
    words = [level for level in sample if not _spelling.is_number(level)]
    if 0 < len(words) < len(sample) and all(map(_spelling.is_placeholder, words)):
        return sheet.advice(
            at,
            f"{words[0][:40]!r} among its numbers makes it text. If that stands for a missing "
            f"value, say so with {flag('missing')}",
        )
    amounts = [word for word in words if _AMOUNT.fullmatch(word) and word.strip("0123456789., ")]
    if amounts and len(sample) > 2 and len(words) - len(amounts) <= len(sample) / 4:
        return sheet.advice(
            at,
            f"amounts such as {amounts[0][:40]!r} are read as text, and not as numbers. Remove the "
            f"unit, or name the column with {flag('text')} if it is text",
        )
    return None


def dates_as_text(sheet: Sheet, at: int, levels: Levels) -> Advice | None:
    sample = [level[:60] for level in levels[:: 1 + len(levels) // _SAMPLE]]
    dates = [*filter(_UNCLEAR_DATE.fullmatch, sample)]
    if 2 * len(dates) <= len(sample):
        return None
    return sheet.advice(
        at,
        f"{dates[0]!r} may mean several dates, and is read as text. Write them as in 2024-01-31 or "
        f"2024-01-31 13:05+01:00, or name the column with {sheet.origin.flag('text')}",
    )


def code_taken_as_missing(sheet: Sheet, at: int, values: Values) -> Advice | None:
    """NA is also North America and Namibia."""
    column, levels = sheet.columns[at], values.levels or ()
    if "na" not in column.missing or column.stored_as != "text":
        return None
    if not all(level.isupper() and 2 <= len(level) <= 5 for level in levels):
        return None
    if not column.matching("(?-i:NA)").any():
        return None
    message = "'NA' is read as a missing value. If it is a code as the others, name the column"
    return sheet.advice(at, f"{message} with {sheet.origin.flag('text')}")


def many_indicators(sheet: Sheet, at: int, levels: Levels) -> Advice | None:
    if len(levels) < _MANY_LEVELS and len(levels) <= max(_FEW_LEVELS, len(sheet) / 2):
        return None
    return sheet.advice(
        at,
        f"the text has {len(levels)} different values, and each becomes a feature. If it is a name "
        f"or free text, leave it out with {sheet.origin.flag('ignore')}",
    )
