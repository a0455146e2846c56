"""The first rows of a text file: its separator, its header, and where its data begins."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from .._base._advice import Advice
from .._base._spelling import is_missing, is_number, is_placeholder, normal_text
from ._request import Request
from ._streams import Origin, Source

_SEPARATORS = "\t;|,"  # ties go to the first: commas between semicolons are decimal commas
_MOST_ROWS, _TITLE_ROWS = 300, 100
_ENOUGH_CHARACTERS, _ROWS_BEYOND = 2**16, 8  # very long rows need not be many
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")

Row = tuple[int, list[str]]  # its line, and its cells


def _records(text: bytearray, separator: str, *, quotes: bool, start: int = 0) -> Iterator[Row]:
    """The first rows that are not empty. Their lengths differ, which Arrow does not allow."""
    lines = (line[0].decode() for line in LINE.finditer(text))
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    line, rows, size, beyond = 1, 0, 0, 0
    for cells in reader:
        if line >= start and any(map(str.strip, cells)):
            yield line, cells
            rows, size = rows + 1, size + sum(map(len, cells)) + len(cells)
            beyond += size > _ENOUGH_CHARACTERS
        if rows == _MOST_ROWS or beyond == _ROWS_BEYOND:
            return
        line = reader.line_num + 1


def first_rows(
    source: Source, text: bytearray, separator: str, *, quotes: bool, header: int | None
) -> list[Row]:
    start = header if header and header > _TITLE_ROWS else 0
    try:
        return list(_records(text, separator, quotes=quotes, start=start))
    except csv.Error as error:
        raise source.fault(f"the first rows cannot be split into cells ({error})") from None


def find_separator(text: bytearray) -> str:
    def sample(separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            records = _records(text, separator, quotes=separator != "\t")
            rows.extend(cells for _, cells in itertools.islice(records, _TITLE_ROWS))
        return rows

    def regular_rows(separator: str) -> int:
        rows = sample(separator)
        # A separator within quoted text leaves one end of the quotes on each side of it.
        cut = [
            len(r) > 1 and separator != "\t" and ' "' in r[0] and r[0].count('"') % 2 for r in rows
        ]
        widths = Counter(1 if is_cut else len(r) for r, is_cut in zip(rows, cut, strict=True))
        best = max((count for width, count in widths.items() if width > 1), default=0)
        return best if best >= widths[1] else 0

    counts = {separator: regular_rows(separator) for separator in _SEPARATORS}
    if counts[best := max(counts, key=counts.__getitem__)]:
        return best
    words = [word for cells in sample(" ")[-2:] for word in cells]
    is_table = any(map(is_number, words)) or re.match(rb'"[^"\r\n]*" "', text)
    return " " if is_table and regular_rows(" ") else ","


def trimmed(cells: list[str]) -> list[str]:
    ends = (at + 1 for at in reversed(range(len(cells))) if cells[at].strip())
    return cells[: next(ends, 0)]


@dataclass
class Top:
    """What the first rows say of a table."""

    names: list[str] | None
    header_line: int | None
    samples: list[Row]  # the first rows of data
    left_out: list[tuple[str, Sequence[int]]] = field(default_factory=list)


class _Judge:
    """Judges the first rows against the kinds of cell that the later ones have."""

    def __init__(
        self, source: Source, rows: list[Row], request: Request, recurs: Callable[[str], bool]
    ) -> None:
        """`recurs` tells whether a text is a whole cell more than once in the file."""
        self._source, self.rows, self._missing, self._recurs = source, rows, request.missing, recurs
        tail = [cells for _, cells in rows[len(rows) // 2 :]]
        tail = [cells for cells in tail if cells[0][:2] not in ("#", "# ")] or tail
        self.width = Counter(map(len, tail)).most_common(1)[0][0]
        self._tail = [cells for cells in tail if len(cells) == self.width]
        columns = list(zip(*self._tail, strict=True))
        self._used = [at for at, cells in enumerate(columns) if any(map(str.strip, cells))]
        self._numeric = [at for at in self._used if self._is_mostly_numbers(columns[at])]

    def _is_text(self, cell: str) -> bool:
        return not is_missing(cell, self._missing) and not is_number(cell)

    def _is_mostly_numbers(self, cells: Sequence[str]) -> bool:
        others = [cell for cell in cells if not is_number(cell)]
        return len(cells) - len(others) >= max(1, sum(map(self._is_text, others)))

    def _count(self, cells: list[str], test: Callable[[str], bool]) -> int:
        return sum(test(cells[at]) for at in self._numeric if at < len(cells))

    def _is_full(self, cells: list[str]) -> bool:
        """Whether it could name the columns. The first may be a data frame's unnamed index."""
        named = self._used[1:] if self._used[0] == 0 and len(self._used) > 1 else self._used
        return all(at < len(cells) and cells[at].strip() for at in named)

    def is_data(self, cells: list[str]) -> bool:
        filled = sum(bool(cell.strip()) for cell in cells)
        if len(cells) < self.width or (filled < min(2, len(self._used))):
            return self._count(cells, is_number) > 0 and not self._is_text(trimmed(cells)[0])
        return self._count(cells, is_number) > 0 or not self._count(cells, self._is_text)

    def could_be_data(self, at: int) -> bool:
        """A row with no number, whose cells are placeholders or values of their columns."""
        cells, below = self.rows[at][1], [row for _, row in self.rows[at + 1 :]]
        words = [(k, cell) for k, cell in enumerate(cells) if self._is_text(cell)]
        known = (any(row[k : k + 1] == [cell] for row in below) for k, cell in words)
        return all(is_placeholder(cell) for _, cell in words) or any(known)

    def mend_names(self) -> None:
        """R writes no name above its row names, and NumPy writes its header as a comment."""
        if self._used[-1] < self.width - 1:
            return
        for at, (line, cells) in enumerate(self.rows[:_TITLE_ROWS]):
            if len(cells) == self.width and self._is_full(cells) and self.is_data(cells):
                return
            below = self.rows[at + 1][1] if at + 1 < len(self.rows) else []
            if len(below) != self.width or not self.is_data(below):
                if cells[0] == "#" and len(cells) != self.width:
                    self.rows[at] = line, [" ".join(cells)]
            elif cells[0] == "#" or (cells[0].startswith("# ") and not cells[0].startswith("# of")):
                self.rows[at] = line, self._uncommented(cells)
                return
            elif len(cells) == self.width - 1 and all(cells) and self._has_row_names(at):
                self.rows[at] = line, ["", *cells]
                return

    def _uncommented(self, cells: list[str]) -> list[str]:
        if cells[0] == "#" and len(cells) == self.width and self._has_row_numbers():
            return cells
        names = [cells[0][2:], *cells[1:]] if cells[0] != "#" else cells[1:]
        if len(names) != self.width:  # the header's author need not know of the separator
            words = re.split(r"[\s,;]+", " ".join(names).strip())
            return (
                words if len(words) == self.width else cells if len(cells) == self.width else ["#"]
            )
        return names

    def _has_row_numbers(self) -> bool:
        return all(cells[0].strip().isdecimal() for cells in self._tail)

    def _has_row_names(self, at: int) -> bool:
        names, first = self.rows[at][1], [cells[0] for _, cells in self.rows[at + 1 :]]
        if len(set(first)) < len(first) or len(first) < 2 or any(map(is_number, names)):
            return False
        return (self._has_row_numbers() or 0 not in self._numeric) and (
            len(names) > 1 or self._source.head.lstrip().startswith(b'"')
        )

    def _has_unique_words(self, at: int) -> bool:
        """Whether the row has words of its own wherever the rows below repeat theirs."""
        words = []
        for column in set(self._used) - set(self._numeric):
            below = [cells[column] for _, cells in self.rows[at + 1 :] if len(cells) > column]
            if min(Counter(below).values(), default=0) > 1:
                if (word := self.rows[at][1][column]) in below or is_missing(word, self._missing):
                    return False
                words.append(word)
        return bool(words) and not self._any_recurs(words)

    def _any_recurs(self, words: Iterable[str]) -> bool:
        return any(map(self._recurs, itertools.islice(words, 10)))

    def _ambiguous(self, at: int, cause: str) -> ValueError:
        return self._source.fault(f"{cause}. {header_remedy(self._source)}", self.rows[at][0])

    def _with_known_names(self, known_names: Sequence[str]) -> int | None:
        """Numbers count as names only in the first row that could be a header."""
        known = {name.casefold() for name in known_names}
        words = {name for name in known if not is_number(name)}
        rows = [[normal_text(c).casefold() for c in row] for _, row in self.rows[:_TITLE_ROWS]]
        hits = [sum(cell in words for cell in row) for row in rows]
        if 2 * max(hits) > len(words):
            return hits.index(max(hits))
        first = next((at for at, row in enumerate(rows) if self._is_full(row)), 0)
        shared = len(known.intersection(rows[first]))
        return first if shared == len(known) or 2 * shared > max(len(known), 4) else None

    def find_header(self, known_names: Sequence[str]) -> int | None:
        if known_names and (at := self._with_known_names(known_names)) is not None:
            return at
        full = (at for at, (_, row) in enumerate(self.rows[:_TITLE_ROWS]) if self._is_full(row))
        if (first := next(full, None)) is None:
            return None
        if headers := list(
            itertools.takewhile(self._is_mostly_words, itertools.chain([first], full))
        ):
            return self._choose(headers)
        line, cells = self.rows[first][0], trimmed(self.rows[first][1])
        if not cells[0].strip() and len(cells) > 2 and _counts_up(cells[1:]):
            return first  # a data frame's default names, after its index
        if len(cells) > 2 and _counts_up(cells):
            Advice(
                f"{self._source.name}, line {line}: this row of the numbers from 0 is taken for "
                f"the header. {header_remedy(self._source)}."
            ).warn()
            return first
        if self._count(cells, self._is_text) or (self._numeric and self._has_unique_words(first)):
            word = next((cell for cell in cells if self._is_text(cell)), cells[-1])
            cause = f"with {word[:40]!r} among its numbers, this row may be the header or data"
            raise self._ambiguous(first, cause)
        if self._numeric:
            return None
        # A table of text alone: names, unlike values, do not come again in their columns.
        below = (row for _, row in self.rows[first + 1 :])
        return None if any(any(map(str.__eq__, cells, row)) for row in below) else first

    def _is_mostly_words(self, at: int) -> bool:
        cells = self.rows[at][1]
        return self._count(cells, self._is_text) > self._count(cells, is_number)

    def _choose(self, headers: list[int]) -> int:
        """Rows of units or of group names repeat themselves, and the column names do not."""
        rows = {at: trimmed(self.rows[at][1]) for at in headers}
        distinct = [at for at in headers if len(set(rows[at])) == len(rows[at])] or headers
        if len(distinct) > 1:
            line = self.rows[distinct[1]][0]
            raise self._ambiguous(distinct[0], f"both this line and line {line} may be the header")
        for _, cells in self.rows[: distinct[0]]:
            if self._is_full(cells) and self.is_data(cells):
                raise self._ambiguous(distinct[0], "this looks like a header, but follows data")
        return distinct[0]


def _counts_up(cells: list[str]) -> bool:
    return all(cell.strip() == str(number) for number, cell in enumerate(cells))


def header_remedy(source: Origin) -> str:
    choice = source.option("header=LINE, or say header=False", "--header LINE, or say --no-header")
    return f"Give the header's line with {choice}"


def find_top(
    source: Source, rows: list[Row], request: Request, recurs: Callable[[str], bool]
) -> Top:
    judge, header = _Judge(source, rows, request, recurs), request.header
    at: int | None = None
    if header is not False:
        judge.mend_names()
    if header is None:
        at = judge.find_header(request.known_names)
    elif header is not False:
        at = next((at for at, row in enumerate(rows) if header is True or row[0] == header), None)
        if at is None:
            raise source.fault("there is no header here: the line is empty", header)
    # Titles come before a table, and units after its header.
    first = 0 if at is None else at + 1
    start = next((k for k in range(first, len(rows)) if judge.is_data(rows[k][1])), len(rows))
    if (
        at is not None
        and start > first
        and (start > first + 1 or len(rows[first][1]) < judge.width)
    ):
        start = first  # too much to be units: let the checks of the cells name the fault
    top = Top(
        None if at is None else rows[at][1], None if at is None else rows[at][0], rows[start:]
    )
    if titles := rows[: start if at is None else at]:
        top.left_out.append(("title", [line for line, _ in titles]))
    if at is not None and start > first:
        top.left_out.append(("units", [rows[first][0]]))
    if start > first and len(rows[start - 1][1]) == judge.width and judge.could_be_data(start - 1):
        Advice(
            f"{source.name}, line {rows[start - 1][0]}: this row has no number, and is left out as "
            "a row of units or a title. If it is a sample, say how it spells a missing value with "
            f"{source.flag('missing')}."
        ).warn()
    return top
