"""CSV and TSV files as sheets. Arrow splits the rows and parses the numbers."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from .._base import _spelling
from .._base._advice import Advice
from .._base._column import Column, matches, to_numpy
from .._base._types import Booleans, Integers
from ._header import Row, Top, find_separator, find_top, first_rows, trimmed
from ._request import Heading, Request
from ._sheet import Sheet
from ._streams import Source
from ._text import line_at, read_text, start_of_line, tidied

# From a table's columns, to those whose cells are needed as they were written.
Verbatim = Callable[[Heading], Collection[int]]

_BLOCK_BYTES = 2**20
_BLOCK_BYTES_PER_COLUMN = 2**12  # each column costs some time in each block
_MOST_NOTES = 20
_PLAIN = {
    mark: re.compile(
        rf" *(?:(?!0\d)[-+]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?) *", re.ASCII
    )
    for mark in ".,"
}


@dataclass(frozen=True)
class Body:
    """The rows of data: text from `start` to `end`, in which each row has `width` cells."""

    source: Source
    text: bytearray
    start: int
    end: int
    longest_line: int
    width: int
    separator: str
    quotes: bool

    def _split(self, row: str) -> list[str]:
        if not self.quotes:
            return row.split(self.separator)
        with suppress(csv.Error):
            return next(csv.reader([row], delimiter=self.separator), [])
        return [row]

    def parse(
        self,
        numeric: Collection[int],
        decimal: str,
        missing: _spelling.Missing,
        on_odd_row: Callable[[arrow_csv.InvalidRow], str] | None = None,
    ) -> list[pa.ChunkedArray]:
        names = [str(at) for at in range(self.width)]
        types = dict.fromkeys(names, pa.string()) | {str(at): pa.float64() for at in numeric}
        cases = (str.lower, str.upper, str.title)
        block = max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * self.width, 2 * self.longest_line)
        return list(
            arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(self.text).slice(self.start, self.end - self.start)),
                # Threads would leave an odd row without its number.
                arrow_csv.ReadOptions(
                    use_threads=on_odd_row is None and len(self.text) > 4 * block,
                    column_names=names,
                    block_size=min(block, 2**28),
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if self.quotes else False,
                    newlines_in_values=self.quotes,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_odd_row,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    null_values=["", *(case(text) for text in missing for case in cases)],
                    decimal_point=decimal,
                ),
            ).columns
        )

    def _lines(self, records: Integers, columns: list[pa.ChunkedArray]) -> Integers:
        """The line of each record. A cell in quotes may take several."""
        lines = records + line_at(self.text, self.start)
        if self.quotes:
            for cells in columns:
                if cells.type == pa.string() and any(
                    b"\n" in c.buffers()[2].to_pybytes() for c in cells.chunks if c.buffers()[2]
                ):
                    breaks = to_numpy(pc.count_substring(cells, "\n"), np.int32)
                    lines += np.cumsum(breaks) - breaks
        return lines

    def _are_empty(self, lines: Integers, last_line: int) -> bool:
        ends = np.flatnonzero(np.frombuffer(self.text, np.uint8, self.end) == ord("\n"))
        if len(ends) != last_line - 1:
            return False
        edges, filler = np.r_[-1, ends, self.end], b' \t\r"' + self.separator.encode()
        return not any(self.text[edges[n - 1] + 1 : edges[n]].strip(filler) for n in lines)

    def regular(
        self, numeric: Collection[int], decimal: str, missing: _spelling.Missing
    ) -> tuple[list[pa.ChunkedArray], Integers] | None:
        """The quick way, if the rows have one length and `numeric` columns have plain numbers."""
        try:
            columns = self.parse(numeric, decimal, missing)
        except pa.ArrowInvalid:
            return None
        lines = self._lines(np.arange(len(columns[0])), columns)
        blank = _blank_rows(columns)  # as nulls, a row of NA looks the same
        return (
            None
            if blank.any() and not self._are_empty(lines[blank], lines[-1])
            else (columns, lines)
        )

    def irregular(self, least: int) -> tuple[list[pa.ChunkedArray], Integers, list[int]]:
        """All cells as text, their rows' lines, and those of comments.

        A row may have any number of empty cells after its first `least`.
        """
        odd: dict[int, list[str]] = {}
        comments: list[int] = []
        wrong: list[tuple[int, int]] = []

        def on_odd_row(row: arrow_csv.InvalidRow) -> str:
            if wrong:
                return "skip"
            cells = self._split(row.text)
            used = len(trimmed(cells))
            if used and not used <= self.width >= least <= len(cells):
                if not row.text.startswith("#"):
                    wrong.append((row.number - 1, len(cells)))
                    return "skip" if self.quotes else "error"  # to count the lines of earlier cells
                comments.append(row.number - 1)
                cells = []
            odd[row.number - 1] = (cells + [""] * self.width)[: self.width]
            return "skip"

        try:
            columns = self.parse((), ".", (), on_odd_row)
        except pa.ArrowInvalid as error:
            if not wrong:
                raise self.source.fault(f"the rows cannot be split ({error!s:.200})") from None
            columns = []
        if odd and columns:
            count = len(columns[0]) + len(odd)
            order = np.argsort(np.r_[np.delete(np.arange(count), list(odd)), list(odd)])
            added = map(pa.array, zip(*odd.values(), strict=True))
            columns = [
                pa.chunked_array([*cells.chunks, more]).take(order)
                for cells, more in zip(columns, added, strict=True)
            ]
        if wrong:
            record, cells = wrong[0]
            earlier = [column.slice(0, record) for column in columns]
            breaks = sum(
                int(to_numpy(pc.count_substring(c, "\n"), np.int32).sum()) for c in earlier
            )
            line = line_at(self.text, self.start) + record + breaks
            raise _wrong_length(self.source, line, cells, least, self.separator)
        lines = self._lines(np.arange(len(columns[0])), columns)
        return columns, lines, lines[comments].tolist()


def _wrong_length(source: Source, line: int, cells: int, width: int, separator: str) -> ValueError:
    cause = f"the row has {cells} cell(s) where {width} were expected"
    return source.fault(f"{cause}, with {separator!r} as the separator", line)


def _blank_rows(columns: list[pa.ChunkedArray]) -> Booleans:
    blank = np.ones(len(columns[0]), bool)
    for cells in sorted(columns, key=lambda cells: cells.type == pa.string()):
        if not (blank := blank & Column(cells, ()).blanks()).any():
            break
    return blank


def _repeated_headers(sheet: Sheet) -> Booleans:
    """Files that were joined end to end bring their headers along."""
    names = sheet.heading.names or ()
    repeats = np.full(len(sheet), len(names) > 1 and not all(map(_spelling.is_number, names)))
    if any(column.stored_as != "text" for column in sheet.columns.values()):
        return np.zeros_like(repeats)
    for name, column in zip(names, sheet.columns.values(), strict=False):
        if repeats.any():
            repeats &= matches(column.cells, "\ufeff?" + _spelling.literal(name))
    return repeats


def _plain_columns(
    samples: list[Row], body: Body, request: Request, verbatim: Collection[int]
) -> tuple[list[int], str | None]:
    """The columns that begin with plain numbers, and the decimal mark if the first rows show it."""
    rows = [cells for _, cells in samples if len(cells) == body.width]
    columns = {
        at: {cell for cell in set(cells) if not _spelling.is_missing(cell, request.missing)}
        for at, cells in enumerate(zip(*rows, strict=True))
        if at not in verbatim
    }
    decimal = request.decimal
    if decimal is None:
        some = (cell for cells in list(columns.values())[:200] for cell in sorted(cells)[::3])
        points, commas, either = _spelling.decimal_evidence(some)
        points_are_safe = body.separator in ", " and "," not in (either or "")
        if points or commas or (either and points_are_safe):
            decimal = "," if commas > points else "."
        elif not points_are_safe and (either or body.text.find(b".", body.start) >= 0):
            return [], None
    is_plain = _PLAIN[decimal or "."].fullmatch
    return [at for at, cells in columns.items() if cells and all(map(is_plain, cells))], decimal


def _end_of_data(text: bytearray, start: int, separator: str, width: int) -> tuple[int, list[int]]:
    """Where the last row ends, and where the notes begin that follow it."""
    end, mark = len(text), separator.encode()
    notes: list[int] = []
    while len(notes) <= _MOST_NOTES:
        while end > start and text[end - 1] in b"\r\n":
            end -= 1
        begin = max(start, text.rfind(b"\n", start, end) + 1)
        begin = max(begin, text.rfind(b"\r", begin, end) + 1)
        line = text[begin:end]
        if begin > start and not line.strip(b" \t" + mark):
            end = begin
            continue
        is_alone = mark not in line and b'"' not in line and not _spelling.is_number(line.decode())
        is_comment = line.startswith(b"# ") and (separator == " " or line.count(mark) + 1 < width)
        if begin == start or width < 2 or not (is_alone or is_comment):
            return end, notes[::-1]
        end = begin
        notes.append(begin)
    return len(text), []


def _recurs(text: bytearray, separator: str) -> Callable[[str], bool]:
    bounds = re.escape(separator.encode()) + rb'\r\n" '

    def recurs(cell: str) -> bool:
        word = re.escape(cell.strip().encode())
        found = re.finditer(rb"%s(?<![^%s]%s)(?![^%s])" % (word, bounds, word, bounds), text)
        return next(found, None) is not None and next(found, None) is not None

    return recurs


def read_body(body: Body, top: Top, request: Request, verbatim: Verbatim, kind: str) -> Sheet:
    source, separator = body.source, body.separator
    names = [_spelling.normal_text(name) for name in trimmed(top.names)] if top.names else None
    least = len(names) if names else body.width
    seen = least if names else max(len(trimmed(cells)) for _, cells in top.samples)
    numeric, decimal = _plain_columns(
        top.samples, body, request, verbatim(Heading(source, names, min(seen, least)))
    )
    comments: list[int] = []
    if found := body.regular(numeric, decimal or ".", request.missing):
        columns, lines = found
    else:
        columns, lines, comments = body.irregular(least)
    for cells in columns[least:]:
        if not (empty := Column(cells, ()).blanks()).all():
            raise _wrong_length(source, lines[empty.argmin()], body.width, least, separator)
    del columns[least:]
    while not names and len(columns) > 1 and Column(columns[-1], ()).blanks().all():
        columns.pop()  # each row ended in a separator
    sheet = Sheet(
        Heading(source, names, len(columns)),
        {at: Column(cells, request.missing) for at, cells in enumerate(columns)},
        lines,
        kind,
        separator,
        top.header_line,
        decimal,
        top.left_out,
    )
    blank = _blank_rows(columns)
    del columns, found  # so that each column's memory is free once it is replaced
    sheet.leave_out(blank, "empty or a comment" if comments else "empty")
    sheet.leave_out(_repeated_headers(sheet), "repeated header")
    return sheet


def delimited_sheet(source: Source, request: Request, verbatim: Verbatim) -> Sheet:
    text, longest = read_text(source, request.encoding)
    separator = request.separator
    if declared := re.match(
        rb'"?sep=([^"\r\n\x80-\xff]|[\xc2-\xf4][\x80-\xbf]+)"? *(?![^\r\n])', text
    ):
        separator = separator or declared[1].decode()
        text = text[declared.end() :]
    separator = given = separator or find_separator(text)
    if not separator.isascii():  # Arrow's separator is one byte
        text, separator = text.replace(given.encode(), b"\x1f"), "\x1f"
    text, quotes = tidied(source, text, separator)
    rows = first_rows(source, text, separator, quotes=quotes, header=request.header)
    top = find_top(source, rows, request, _recurs(text, separator)) if rows else None
    if top is None or not top.samples:
        raise source.fault("the file has no rows of data")
    usual = Counter(len(cells) for _, cells in top.samples).most_common(1)[0][0]
    width = max(usual, len(trimmed(top.names or [])))
    start = start_of_line(text, top.samples[0][0])
    end, notes = _end_of_data(text, start, separator, width)
    body = Body(source, text, start, end, longest, width, separator, quotes)
    sheet = read_body(body, top, request, verbatim, "CSV")
    if notes:
        lines = [line_at(text, offset) for offset in notes]
        sheet.left_out.append(("note", lines))
        if not text.startswith(b"#", notes[0]):
            cause = "this line has only one cell, and is left out as a note below the table"
            Advice(f"{source.name}, line {lines[0]}: {cause}.").warn()
    sheet.separator = given
    return sheet
