"""Totals and averages below a table, which are no samples."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from .._base._column import matches, to_numpy
from .._base._types import Floats
from ._sheet import Sheet

_TOTAL = r"(?:grand |sub ?-?)?totals?:?|sum:?"
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    rf"{_TOTAL}|(?:summe|gesamt|totale?|somme|suma|all|overall):?": np.sum,
    r"(?:average|avg\.?|mean|mittelwert|moyenne|media|promedio|all|overall):?": np.mean,
    r"median:?": np.median,
}
# These are also names of people and things, so they count only beside one of those above.
_OTHERS = r"(?:min|max|minimum|maximum|count|n|sd|std\.?(?: ?dev\.?)?|stdev|var|variance):?"
_ANY = "|".join([*_STATISTICS, _OTHERS])
_LAST_ROWS, _FIRST_COLUMNS, _MOST_COLUMNS = 10, 3, 20


def _agrees(sheet: Sheet, row: int, samples: int, statistic: Callable[[Floats], float]) -> bool:
    """Whether most of the row's numbers are this statistic of their columns, as far as shown."""
    votes = []
    for column in list(sheet.columns.values())[:_MOST_COLUMNS]:
        values = column.numbers(sheet.decimal or ".")
        above = values[:samples][np.isfinite(values[:samples])]
        if np.isfinite(values[row]) and len(above) > 1:
            decimals = len(repr(float(values[row])).removesuffix(".0").partition(".")[2])
            slack = min(0.51 * 10.0**-decimals, 0.1 * above.std()) + 1e-9 * abs(values[row])
            votes.append(abs(statistic(above) - values[row]) <= slack)
    return 2 * sum(votes) > len(votes)


def _is_summary(sheet: Sheet, at: int, first: int, row: int) -> bool:
    column = sheet.columns[at]
    word = column.cells.slice(row, 1)
    statistics = [function for names, function in _STATISTICS.items() if matches(word, names)[0]]
    if not statistics:
        return False
    heads_numbers = np.isfinite(column.numbers(sheet.decimal or ".")[:first]).all()
    if matches(word, _TOTAL)[0] or heads_numbers:
        return True
    return any(_agrees(sheet, row, first, statistic) for statistic in statistics)


def leave_out_summaries(sheet: Sheet, *, only_warn: bool = False) -> None:
    """A word such as "Average" may also be a value, so the row's numbers must bear it out."""
    count = len(sheet)
    for at, column in list(sheet.columns.items())[:_FIRST_COLUMNS]:
        if column.stored_as != "text" or count < 2:
            continue
        last = matches(column.cells.slice(max(1, count - _LAST_ROWS)), _ANY)
        first = count - int(np.append(last[::-1], False).argmin())
        above = column.cells.slice(0, first)
        if first == count or matches(above, _ANY).any():
            _question_subtotals(sheet, at)
            continue
        cause = f"the row {column.cell(first)!r}"
        if not only_warn and any(_is_summary(sheet, at, first, row) for row in range(first, count)):
            rest = f", as are the {count - first - 1} after it" if count - first > 1 else ""
            sheet.warn_of_row(first, f"{cause} is a summary and not a sample. It is left out{rest}")
            sheet.leave_out(np.arange(count) >= first, "summary")
        elif not matches(column.cells.slice(first), _OTHERS).all():
            sheet.warn_of_row(first, f"{cause} is read as a sample. If it is a summary, delete it")
        return


def _question_subtotals(sheet: Sheet, at: int) -> None:
    column = sheet.columns[at]
    pattern = r"(?i)^(?:(?:grand |sub ?-?)?totals?:?|total \S+|\S+ total)$"
    totals = to_numpy(pc.match_substring_regex(column.cells, pattern), bool)
    if 0 < np.count_nonzero(totals) < len(sheet) / 3:
        row = int(totals.argmax())
        cause = f"the row {column.cell(row)!r} is read as a sample. If it is a summary, delete it"
        sheet.warn_of_row(row, cause)


def question_last_row(sheet: Sheet, table: Floats, numeric: list[int]) -> None:
    """A row of sums may have no word at all."""
    columns = [table[:, place] for place in numeric[:_MOST_COLUMNS]]
    agrees = sum(
        abs(values[-1]) > np.fmax.reduce(np.abs(values[:-1][:100]), initial=0)
        and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0)
        and np.count_nonzero(values) > 5
        for values in columns
    )
    if 0 < len(columns) <= 2 * agrees:
        message = "the last row holds the sums of the others, and is read as a sample"
        sheet.warn_of_row(len(table) - 1, f"{message}. If it is a summary, delete it")
