"""The columns of a sheet as numbers, text or labels."""

import unicodedata
from collections.abc import Iterable

import numpy as np

from .._base._advice import Advice
from .._model.preparation import normal_text
from . import _cells
from ._dataset import find_gaps, whole_if_possible
from ._sheet import Sheet

_FEW_CLASSES = 20
_FEW_LEVELS = 10
_DECIMAL_SAMPLE = 2000  # cells of each column


def looks_like_classes(y: np.ndarray) -> bool:
    """Text; or a few whole numbers; or a run of whole numbers that each come several times."""
    if y.dtype.kind not in "if":
        return True
    distinct = np.unique(y)
    if (distinct != np.round(distinct)).any():
        return False
    is_run = distinct[-1] / 2 - distinct[0] / 2 < len(distinct) and 5 * len(distinct) <= len(y)
    return bool(is_run or len(distinct) <= min(_FEW_CLASSES, max(2, 0.7 * len(y))))


def find_decimal(sheet: Sheet, used: Iterable[int]) -> str:
    columns = [sheet.columns[at] for at in used]
    has_commas = sheet.plain_numbers is None and any("," in "".join(cells) for cells in columns)
    if not has_commas and sheet.separator != ";":
        return "."
    sample = [
        cell
        for cells in columns
        for cell in [c for c in cells if "," in c or "." in c][:_DECIMAL_SAMPLE]
    ]
    points, commas, either = _cells.decimal_evidence(sample)
    if points or commas or either is None or ("," not in either and sheet.separator != ";"):
        return "," if commas > points else "."
    at = next(at for at in used if either in map(str.strip, sheet.columns[at]))
    row = [cell.strip() for cell in sheet.columns[at]].index(either)
    choice = sheet.source.option(
        'decimal="point" or decimal="comma"', "--decimal point or --decimal comma"
    )
    raise sheet.fault(row, at, f"{either!r} may have decimals or thousands. Say {choice}")


class Columns:
    """Reads each column of a sheet as numbers or as text."""

    def __init__(self, sheet: Sheet, decimal: str) -> None:
        self._sheet, self._decimal = sheet, decimal
        self._numbers: dict[int, np.ndarray] = {}

    def _lenient(self, at: int) -> np.ndarray:
        if self._sheet.plain_numbers is not None and self._decimal == ".":
            return self._sheet.plain_numbers[:, at]
        if at not in self._numbers:
            self._numbers[at] = _cells.to_numbers(self._sheet.columns[at], self._decimal)
        return self._numbers[at]

    def is_text(self, at: int) -> bool:
        """A few words among numbers are faults, and not a reason to one-hot encode the numbers."""
        values, cells = self._lenient(at), self._sheet.columns[at]
        if np.isinf(values).sum() <= np.isfinite(values).sum():
            return False
        distinct = set(cells)
        amounts = sum(_cells.is_number_with_unit(c) or _cells.is_number(c) for c in distinct)
        return amounts <= max(len(distinct) / 2, min(_FEW_LEVELS, len(cells) / 2))

    def numbers(self, at: int, remedy: str = "") -> np.ndarray:
        values = self._lenient(at)
        if (bad := np.flatnonzero(np.isinf(values))).size:
            cell = self._sheet.columns[at][bad[0]].strip()[:40]
            mark = "point" if self._decimal == "." else "comma"
            notation = f" with a decimal {mark}" if "," in cell or "." in cell else ""
            raise self._sheet.fault(
                bad[0], at, f"{cell!r} is not a finite number{notation}{remedy}"
            )
        return values

    def text(self, at: int) -> np.ndarray:
        cells = self._sheet.columns[at]
        meaning = {c: None if _cells.is_missing(c) else normal_text(c) for c in set(cells)}
        return np.array([meaning[cell] for cell in cells], object)

    def read(self, at: int, *, as_text: bool) -> np.ndarray:
        option = self._sheet.source.option
        remedy = (
            f". Correct it; or name the column with {option('text=', '--text')} if it is text, or "
            f"with {option('ignore=', '--ignore')}"
        )
        return self.text(at) if as_text else self.numbers(at, remedy)

    def could_be_classes(self, at: int) -> bool:
        values = self._lenient(at)
        return self.is_text(at) or looks_like_classes(values[np.isfinite(values)])


def refuse_gaps(sheet: Sheet, columns: dict[int, np.ndarray], remedy: str) -> None:
    gaps = np.column_stack([find_gaps(values) for values in columns.values()])
    if gaps.any():
        row, place = divmod(int(gaps.argmax()), len(columns))
        at, count = list(columns)[place], int(gaps.sum())
        others = f", as are {count - 1} more" if count > 1 else ""
        cause = f"the value is missing ({sheet.columns[at][row].strip()!r}){others}. {remedy}"
        raise sheet.fault(row, at, cause)


def read_labels(sheet: Sheet, columns: Columns, at: int, *, as_text: bool) -> np.ndarray:
    y = columns.read(at, as_text=as_text)
    refuse_gaps(sheet, {at: y}, "A label is never filled in: correct or delete the row")
    return y if as_text else whole_if_possible(y)


def _advice(sheet: Sheet, column: int, message: str) -> Advice:
    return Advice(f"{sheet.source.name}, {sheet.title(column)}: {message}.")


def advice_on_spelling(sheet: Sheet, at: int, levels: tuple[str, ...]) -> Advice | None:
    spellings: dict[str, str] = {}
    for level in levels:
        plain = unicodedata.normalize("NFKC", level).casefold().rstrip(".")
        other = spellings.setdefault(plain, level)
        if other != level and len(level) > 1:
            return _advice(
                sheet, at, f"{other[:40]!r} and {level[:40]!r} count as different values"
            )
    return None


def advice_on_indicators(sheet: Sheet, at: int, levels: tuple[str, ...]) -> Advice | None:
    """What may be wrong with making a feature of each level of this column."""
    if len(levels) <= max(_FEW_LEVELS, len(sheet.lines) / 2):
        return advice_on_spelling(sheet, at, levels)
    message = (
        f"the text has {len(levels)} different values, and each becomes a feature. If it is a name "
        f"or a date, leave it out with {sheet.source.option('ignore=', '--ignore')}"
    )
    return _advice(sheet, at, message)
