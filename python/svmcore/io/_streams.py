"""Files as streams of bytes: plain or compressed, by name or already open."""

import bz2
import codecs
import errno
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from .._base._files import atomic_write

File = str | os.PathLike[str] | BinaryIO

_HEAD_BYTES = 2**16
_PIECE_BYTES = 2**20
_PACKED_AT_ONCE = 2**15
_COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    ".gz": (rb"\x1f\x8b", gzip),
    ".bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2),
    ".xz": (rb"\xfd7zXZ\x00", lzma),
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook: unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook: save the sheet as CSV",
    b"\x89svmcore": "an svmcore model, where text was expected",
    b"PAR1\x15": "a Parquet file, where text was expected",
    b"ARROW1": "an Arrow or Feather file: save the table as Parquet or CSV",
    b"\x93NUMPY": "a NumPy array: save it with numpy.savetxt",
    **dict.fromkeys((b'{"', b'[{"'), "JSON: save the table as CSV or Parquet"),
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard: unpack it",
}


class _Replay(io.RawIOBase):
    """A stream with the bytes that were read from it put back. A pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)


class _SmallWrites(io.RawIOBase):
    """Feeds a compressor a little at a time: it does not heed Ctrl-C within one write."""

    def __init__(self, packer: BinaryIO) -> None:
        self._packer = packer

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return int(self._packer.write(data[:_PACKED_AT_ONCE]))


def _peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    head = b""
    while len(head) < _HEAD_BYTES and (piece := stream.read(_HEAD_BYTES - len(head))):
        if not isinstance(piece, bytes):
            raise TypeError("The file must be open in binary mode.")
        head += piece
    return head, io.BufferedReader(_Replay(head, stream))


@dataclass(frozen=True)
class Origin:
    """Where data comes from, for messages about it."""

    name: str
    for_command: bool = field(default=False, kw_only=True)

    def option(self, in_python: str, as_flag: str) -> str:
        """An option of the reader, as whoever gets the message would write it."""
        return as_flag if self.for_command else in_python

    def flag(self, name: str) -> str:
        return self.option(f"{name}=", f"--{name}")

    def fault(self, cause: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.name}{'' if line is None else f', line {line}'}: {cause}.")


@dataclass(frozen=True)
class Source(Origin):
    head: bytes  # the first bytes, which `stream` still has
    stream: BinaryIO

    @property
    def encoding(self) -> str:
        """What the byte-order mark says."""
        wide = self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return "utf-16" if wide else "utf-8-sig"

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith(b"PAR1\x15")

    @property
    def is_arff(self) -> bool:
        text = self.head.decode(self.encoding, "replace")
        return re.match(r"(?i)(?:\s++|%[^\r\n]*+)*+@relation\s", text) is not None

    def require_text(self) -> None:
        for start, kind in _NOT_TEXT.items():
            if self.head.startswith(start):
                raise self.fault(f"this is {kind}")

    def pieces(self) -> Iterator[bytes]:
        """What is left of the stream, in UTF-8. PowerShell's `>` writes UTF-16."""
        pieces = iter(lambda: self.stream.read(_PIECE_BYTES), b"")
        if self.encoding == "utf-16":
            return (text.encode() for text in codecs.iterdecode(pieces, "utf-16", "replace"))
        return pieces


@contextmanager
def reading(file: File | Source) -> Iterator[Source]:
    """Open a path, "-" for standard input, or a binary stream. Its first bytes name its packing."""
    if isinstance(file, Source):
        yield file
        return
    with ExitStack() as stack:
        if isinstance(file, str) and file == "-":
            name, stream = "standard input", sys.stdin.buffer
        elif isinstance(file, str | os.PathLike):
            name, stream = os.fspath(file), stack.enter_context(open(file, "rb"))
        else:
            name, stream = str(getattr(file, "name", "the stream")), file
        head, stream = _peek(stream)
        packing = [module for start, module in _COMPRESSIONS.values() if re.match(start, head)]
        try:
            if packing:
                head, stream = _peek(stack.enter_context(packing[0].open(stream)))
            yield Source(name, head, stream)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if not packing or getattr(error, "errno", None):
                raise
            raise ValueError(f"{name}: the compressed file is cut short or damaged.") from error


@contextmanager
def writing(file: File) -> Iterator[BinaryIO]:
    """A path is written atomically, and compressed if its suffix asks. "-" is standard output."""
    if isinstance(file, str) and file == "-":
        try:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        except OSError as error:
            if os.name == "nt" and error.errno == errno.EINVAL:  # its word for a closed pipe
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise
    elif isinstance(file, str | os.PathLike):
        with atomic_write(file) as stream, ExitStack() as stack:
            if packing := _COMPRESSIONS.get(Path(file).suffix.lower()):
                packer = stack.enter_context(packing[1].open(stream, "wb"))
                yield stack.enter_context(io.BufferedWriter(_SmallWrites(packer)))
            else:
                yield stream
    else:
        yield file
