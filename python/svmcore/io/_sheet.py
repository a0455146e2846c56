"""A CSV file as a rectangle of cells: finds its separator and header, and skips what is no data."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._model.preparation import normal_text
from ._cells import is_number, is_text, plain_table
from ._limits import MOST_LINE_BYTES
from ._streams import Source

_SEPARATORS = "\t;|,"  # ties go to the first: commas between semicolons are decimal commas
_SAMPLE_ROWS = 100
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)

_Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Sheet:
    source: Source
    separator: str
    names: tuple[str, ...] | None
    lines: tuple[int, ...]
    columns: list[tuple[str, ...]]
    plain_numbers: np.ndarray | None  # by [row, column], if every cell is one with a decimal point

    def title(self, column: int) -> str:
        name = self.names[column] if self.names else ""
        return f"column {column + 1}" + (f" ({name[:40]!r})" if name else "")

    def fault(self, row: int, column: int, cause: str) -> ValueError:
        return ValueError(
            f"{self.source.name}, row {self.lines[row]}, {self.title(column)}: {cause}."
        )


def _read_lines(source: Source, encoding: str | None) -> list[str]:
    source.require_text()
    lines: list[str] = []
    try:
        text = io.TextIOWrapper(source.stream, encoding or source.encoding, newline="")
        while line := text.readline(MOST_LINE_BYTES + 1):
            if len(line) > MOST_LINE_BYTES:
                cause = f"the line is longer than the limit of {MOST_LINE_BYTES} characters"
                raise source.fault(cause, len(lines) + 1)
            if "\0" in line:
                cause = "there is a NUL character; for UTF-16 without a mark, give the encoding"
                raise source.fault(cause, len(lines) + 1)
            lines.append(line)
    except LookupError:
        raise ValueError(f"The encoding {encoding!r} is not known.") from None
    except UnicodeError:
        cause = (
            f"the text is not {encoding or source.encoding.removesuffix('-sig')}. Save it as "
            "UTF-8, or give its encoding, such as "
            + source.option('encoding="cp1252"', "--encoding cp1252")
        )
        raise source.fault(cause) from None
    return lines


def _records(lines: list[str], separator: str, *, quotes: bool = True) -> Iterator[_Row]:
    """The rows that are not empty. A csv.Error gets the line of its row as a second argument."""
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(str(error), line) from None


def _find_separator(lines: list[str]) -> str:
    def regular_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            records = _records(lines, separator, quotes=separator != "\t")
            for _, cells in itertools.islice(records, _SAMPLE_ROWS):
                widths[len(cells)] += 1
        best = max((count for width, count in widths.items() if width > 1), default=0)
        return best if best >= widths[1] else 0

    best = max(_SEPARATORS, key=regular_rows)
    if regular_rows(best):
        return best
    last_words = next((line.split() for line in reversed(lines) if line.strip()), [])
    return " " if regular_rows(" ") and any(map(is_number, last_words)) else ","


def _split(source: Source, lines: list[str], separator: str) -> list[_Row]:
    try:
        return list(_records(lines, separator))
    except csv.Error as error:
        if separator == "\t":  # many TSV files have no quoting, and so a quote is just a character
            with suppress(csv.Error):
                return list(_records(lines, separator, quotes=False))
        cause = f"the row cannot be split into cells; check its quotes ({error.args[0]})"
        raise source.fault(cause, error.args[1]) from None


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(at for at, cell in enumerate(cells) if cell.strip()) + 1]


def _is_mostly_numbers(cells: Sequence[str]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(1, sum(map(is_text, others)))


class _Top:
    """The first rows of a file, judged against the kinds of cell that its last rows have."""

    def __init__(self, source: Source, rows: list[_Row]) -> None:
        self._source, self._rows = source, rows[:_SAMPLE_ROWS]
        tail = [cells for _, cells in rows[len(rows) // 2 :][-_SAMPLE_ROWS:]]
        self.width = Counter(map(len, tail)).most_common(1)[0][0]
        columns = list(zip(*(cells for cells in tail if len(cells) == self.width), strict=True))
        self._used = [at for at, cells in enumerate(columns) if any(map(str.strip, cells))]
        self._numeric = [at for at in self._used if _is_mostly_numbers(columns[at])]
        self._all_rows = rows

    def _count(self, cells: list[str], test: Callable[[str], bool]) -> int:
        return sum(test(cells[at]) for at in self._numeric if at < len(cells))

    def _is_full(self, cells: list[str]) -> bool:
        """Whether it could name the columns. The first may be a data frame's unnamed index."""
        named = self._used[1:] if self._used[0] == 0 and len(self._used) > 1 else self._used
        return all(at < len(cells) and cells[at].strip() for at in named)

    def is_data(self, cells: list[str]) -> bool:
        filled = sum(bool(cell.strip()) for cell in cells)
        if len(cells) < self.width or (filled < min(2, len(self._used))):
            return self._count(cells, is_number) > 0 and not is_text(_trimmed(cells)[0])
        return self._count(cells, is_number) > 0 or not self._count(cells, is_text)

    def _has_unique_words(self, at: int) -> bool:
        """Whether the row has words of its own wherever the rows below repeat theirs."""
        unique = []
        for column in set(self._used) - set(self._numeric):
            below = [cells[column] for _, cells in self._all_rows[at + 1 :] if len(cells) > column]
            if min(Counter(below).values(), default=0) > 1:
                unique.append(self._rows[at][1][column] not in below)
        return bool(unique) and all(unique)

    def _ambiguous(self, at: int, cause: str) -> ValueError:
        choice = self._source.option(
            "header=LINE, or say header=False", "--header LINE, or say --no-header"
        )
        return self._source.fault(
            f"{cause}. Give the header's line with {choice}", self._rows[at][0]
        )

    def find_header(self, known_names: Sequence[str]) -> int | None:
        known = {name.casefold() for name in known_names if not is_number(name)}
        hits = [sum(normal_text(c).casefold() in known for c in row) for _, row in self._rows]
        if 2 * max(hits) > len(known):
            return hits.index(max(hits))
        full = [at for at, (_, cells) in enumerate(self._rows) if self._is_full(cells)]
        if not full:
            return None
        headers = list(itertools.takewhile(self._is_mostly_words, full))
        if headers:
            return self._choose(headers)
        first, cells = full[0], _trimmed(self._rows[full[0]][1])
        if len(cells) > 2 and cells == [str(number) for number in range(len(cells))]:
            return first  # a data frame's default names
        if self._count(cells, is_text) or (self._numeric and self._has_unique_words(first)):
            word = next(cell for cell in cells if is_text(cell))
            cause = f"with {word[:40]!r} among its numbers, this row may be the header or data"
            raise self._ambiguous(first, cause)
        if self._numeric:
            return None
        # A table of text alone: names, unlike values, do not come again in their columns.
        below = (row for _, row in self._all_rows[first + 1 :])
        return None if any(any(map(str.__eq__, cells, row)) for row in below) else first

    def _is_mostly_words(self, at: int) -> bool:
        cells = self._rows[at][1]
        return self._count(cells, is_text) > self._count(cells, is_number)

    def _choose(self, headers: list[int]) -> int:
        """Rows of units or of group names repeat themselves, and the column names do not."""
        rows = {at: _trimmed(self._rows[at][1]) for at in headers}
        distinct = [at for at in headers if len(set(rows[at])) == len(rows[at])] or headers
        if len(distinct) > 1:
            line = self._rows[distinct[1]][0]
            raise self._ambiguous(distinct[0], f"both this line and line {line} may be the header")
        for _, cells in self._rows[: distinct[0]]:
            if self._is_full(cells) and self.is_data(cells):
                raise self._ambiguous(distinct[0], "this looks like a header, but follows data")
        return distinct[0]


def _find_table(
    source: Source, rows: list[_Row], header: bool | int | None, known_names: Sequence[str]
) -> tuple[list[str] | None, list[_Row]]:
    top = _Top(source, rows)
    at: int | None = None
    if header is None:
        at = top.find_header(known_names)
    elif header is not False:
        at = next((at for at, row in enumerate(rows) if header is True or row[0] == header), None)
        if at is None:
            raise source.fault("there is no header here: the line is empty", header)
    # Titles come before a table, and units after its header.
    below = rows[0 if at is None else at + 1 :]
    start = next((n for n, (_, cells) in enumerate(below) if top.is_data(cells)), len(below))
    if start and at is not None and (start > 1 or len(below[0][1]) < top.width):
        start = 0  # too much to be units: let the checks of the cells name the fault
    return None if at is None else rows[at][1], below[start:]


def _check_no_total(source: Source, rows: list[_Row]) -> None:
    line, cells = rows[-1]
    at, word = next((at, cell) for at, cell in enumerate(cells) if cell.strip())
    if _TOTAL.fullmatch(word.strip()) and all(row[at : at + 1] != [word] for _, row in rows[:-1]):
        raise source.fault(f"the row {word.strip()!r} is a total, not a sample: delete it", line)


def read_sheet(
    source: Source,
    *,
    header: bool | int | None,
    separator: str | None,
    encoding: str | None,
    known_names: Sequence[str] = (),
) -> Sheet:
    lines = _read_lines(source, encoding)
    if lines and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', lines[0])):
        separator, lines[0] = separator or declared[1], "\n"
    separator = separator or _find_separator(lines)
    rows = _split(source, lines, separator)
    names, rows = _find_table(source, rows, header, known_names) if rows else (None, [])
    if not rows:
        raise source.fault("the file has no rows of data")
    _check_no_total(source, rows)

    usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    width = len(_trimmed(names)) if names else usual
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                cause = f"the row has {len(cells)} cell(s) where {width} were expected"
                raise source.fault(f"{cause}, with {separator!r} as the separator", line)
            del cells[width:]
    columns = list(zip(*(cells for _, cells in rows), strict=True))
    while not names and not any(map(str.strip, columns[-1])) and len(columns) > 1:
        columns.pop()  # each row ended in a separator
    return Sheet(
        source,
        separator,
        tuple(map(normal_text, names[:width])) if names else None,
        tuple(line for line, _ in rows),
        columns,
        plain_table([cells for _, cells in rows]),
    )
