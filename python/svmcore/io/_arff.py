"""Weka's ARFF files: a header that declares the columns, and then rows with commas."""

import dataclasses
import re

from ._delimited import Body, Verbatim, read_body
from ._header import LINE, Top
from ._request import Request
from ._sheet import Sheet
from ._streams import Source
from ._text import line_at, read_text

_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^\s{]+))\s*(\S.*)""", re.I
)
# A cell in either kind of quotes, or a comment.
_QUOTED_OR_COMMENT = re.compile(
    rb"""(?<![^,\r\n])[ \t]*+(?:'((?:[^'\\\r\n]|\\.)*+)'|"((?:[^"\\\r\n]|\\.)*+)")|%[^\r\n]*+"""
)


def _requoted(found: re.Match[bytes]) -> bytes:
    if found.lastindex is None:
        return b""
    return b'"%s"' % re.sub(rb"\\(['\"\\%])", rb"\1", found[found.lastindex]).replace(b'"', b'""')


def _declarations(source: Source, text: bytearray) -> tuple[list[tuple[str, str]], int]:
    """Each column's name and type, and where the rows begin."""
    columns: list[tuple[str, str]] = []
    for number, found in enumerate(LINE.finditer(text), 1):
        line = found[0].decode().strip()
        if line.lower().startswith("@data"):
            return columns, found.end()
        if attribute := _ATTRIBUTE.match(line):
            name, kind = attribute[1] or attribute[2] or attribute[3] or "", attribute[4].lower()
            if kind.startswith("relational"):
                raise source.fault("ARFF's relational attributes are not supported", number)
            columns.append((name, kind))
        elif line and not line.lower().startswith(("%", "@relation")):
            if not columns or not columns[-1][1].startswith("{") or "}" in columns[-1][1]:
                raise source.fault(f"{line[:40]!r} does not belong in an ARFF header", number)
            columns[-1] = columns[-1][0], columns[-1][1] + line
    raise source.fault("the ARFF file has no line @data")


def arff_sheet(source: Source, request: Request, verbatim: Verbatim) -> Sheet:
    text, longest = read_text(source, request.encoding)
    columns, start = _declarations(source, text)
    text[start:] = _QUOTED_OR_COMMENT.sub(_requoted, bytes(text[start:]))
    if sparse := re.compile(rb"(?<![^,\r\n])[ \t]*\{").search(text, start):
        cause = "ARFF's sparse rows and row weights are not supported: save it as CSV or for LIBSVM"
        raise source.fault(cause, line_at(text, sparse.start()))
    if not columns or not text[start:].strip():
        raise source.fault("the ARFF file has no rows of data")
    body = Body(source, text, start, len(text), 2 * longest, len(columns), ",", quotes=True)
    # In ARFF only the question mark is missing, and the decimal mark is a point.
    missing = request.missing if request.sets_missing else ("?",)
    request = dataclasses.replace(request, missing=missing, decimal=".")
    sheet = read_body(body, Top([name for name, _ in columns], None, []), request, verbatim, "ARFF")
    for at, (_, kind) in enumerate(columns[: sheet.heading.width]):
        sheet.columns[at].is_categorical = kind.startswith(("{", "string"))
    return sheet
