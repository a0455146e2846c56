"""A file's text in UTF-8, in the one form of quoting and spacing that Arrow's reader takes."""

import io
import itertools
import re

import numpy as np

from ._header import LINE
from ._limits import MOST_LINE_BYTES
from ._streams import Source

_PIECE = 2**18
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'


def line_at(text: bytearray, offset: int) -> int:
    ends = text.count(b"\n", 0, offset) + text.count(b"\r", 0, offset)
    return 1 + ends - text.count(b"\r\n", 0, offset)


def start_of_line(text: bytearray, line: int) -> int:
    found = next(itertools.islice(LINE.finditer(text), line - 1, None), None)
    return len(text) if found is None else found.start()


def read_text(source: Source, encoding: str | None) -> tuple[bytearray, int]:
    """The text, and a bound on the length of its lines."""
    source.require_text()
    text, longest, line_start = bytearray(), 0, 0
    try:
        stream = io.TextIOWrapper(source.stream, encoding or source.encoding, newline="")
        while piece := stream.read(_PIECE):
            known = len(text)
            text += piece.encode()
            if (at := text.find(b"\0", known)) >= 0:
                cause = "there is a NUL character; for UTF-16 without a mark, give the encoding"
                raise source.fault(cause, line_at(text, at))
            longest = max(longest, len(text) - line_start)
            line_start = max(line_start, *(text.rfind(end, known) + 1 for end in (b"\n", b"\r")))
            if len(text) - line_start > MOST_LINE_BYTES:
                cause = f"the line is longer than the limit of {MOST_LINE_BYTES} bytes"
                raise source.fault(cause, line_at(text, line_start))
    except LookupError:
        raise ValueError(f"The encoding {encoding!r} is not known.") from None
    except UnicodeError:
        cause = (
            f"the text is not {encoding or source.encoding.removesuffix('-sig')}. Save it as "
            "UTF-8, or give its encoding, such as "
            + source.option('encoding="cp1252"', "--encoding cp1252")
        )
        raise source.fault(cause) from None
    return text, longest


def _is_plainly_quoted(text: bytearray, separator: str) -> bool:
    """Whether the quotes open and close cells by turns. This quickly passes the usual file."""
    codes, seen = np.frombuffer(text, np.uint8), 0
    may_adjoin = np.isin(np.arange(256), [*f'{separator}\r\n"'.encode()])
    for first in range(0, len(codes), _PIECE):
        quotes = np.flatnonzero(codes[first : first + _PIECE] == ord('"')) + first
        outside = quotes[seen % 2 :: 2] - 1, quotes[1 - seen % 2 :: 2] + 1
        if not all(may_adjoin[codes.take(at, mode="clip")].all() for at in outside):
            return False
        seen += len(quotes)
    return seen % 2 == 0


def _well_quoted(text: bytearray, bounds: bytes) -> int:
    """How far each cell that opens with a quote also ends with one. Arrow would not say."""
    cell = rb"(?<![^%s])%s *(?![^%s])" % (bounds, _QUOTED, bounds)
    found = re.match(rb'(?:[^"]*+(?:%s|(?<=[^%s])"))*+[^"]*+' % (cell, bounds), text)
    assert found is not None
    return found.end()


def _squeezed(text: bytes | bytearray) -> bytearray:
    """Without the runs of spaces that align a table, and the space around its lines."""
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    for blank, end in itertools.product((b" ", b"\t", b" "), (b"\n", b"\r")):
        if blank in text and end in text:
            text = text.replace(blank + end, end).replace(end + blank, end)
    return bytearray(text.strip(b" "))


def _has_alignment(text: bytearray) -> bool:
    codes = np.frombuffer(text, np.uint8)
    for first in range(0, len(codes), _PIECE):
        piece = codes[first : first + _PIECE + 1]
        spaces, blanks = piece == ord(" "), piece <= ord(" ")
        if (spaces[1:] & blanks[:-1]).any() or (spaces[:-1] & blanks[1:]).any():
            return True
    return b"\t" in text or b" " in (text[:1], text[-1:])


def _without_alignment(text: bytearray) -> bytearray:
    if not _has_alignment(text):
        return text
    parts = re.split(rb"(?<!\S)(%s)" % _QUOTED, text) if b'"' in text else [text]
    parts[::2] = _squeezed(b"\0".join(parts[::2])).split(b"\0")
    return bytearray().join(parts)


def tidied(source: Source, text: bytearray, separator: str) -> tuple[bytearray, bool]:
    """The text with the same lines, and whether quotes enclose its cells."""
    if separator == " ":
        text = _without_alignment(text)
    if b'"' not in text:
        return text, False
    if _is_plainly_quoted(text, separator):
        return text, True
    bounds, quoted = re.escape(separator.encode()) + rb"\r\n", text
    if separator != " " and any(c.encode() + b' "' in text for c in (separator, " ", "\n", "\r")):
        quoted = bytearray(re.sub(rb"(?<![^%s]) *+(%s)" % (bounds, _QUOTED), rb"\1", text))
    if (end := _well_quoted(quoted, bounds)) == len(quoted):
        return quoted, True
    if separator == "\t":  # many TSV files have no quoting, and so a quote is just a character
        return text, False
    doubled = quoted.replace(b'\\"', b'""')  # R's write.table escapes a quote with a backslash
    if _well_quoted(doubled, bounds) == len(doubled):
        return doubled, True
    raise source.fault("the row cannot be split into cells; check its quotes", line_at(quoted, end))
