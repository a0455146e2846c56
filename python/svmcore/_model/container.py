"""The bytes of a model file: a JSON header, raw arrays and a checksum. See docs/model-file.md."""

import hashlib
import json
import math
import re
import struct
from typing import Any

import numpy as np

MAGIC = b"\x89svmcore\r\n\x1a\n"
VERSION = 1
_PREAMBLE = struct.Struct("<12sIQQ")  # magic, version, header bytes, total bytes
_DIGEST_BYTES = 32
_DTYPE = re.compile(
    r"\|b1|\|[iu]1|<[iu][248]|<f[248]|<U[1-9]\d{0,6}|\|S[1-9]\d{0,6}|<[mM]8\[\w{1,8}]"
)


class FormatError(ValueError):
    """What is wrong with a file, as the rest of a sentence that begins with its name."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ValueError, self.args  # it may be pickled as the context of the public error


def can_hold(dtype: np.dtype) -> bool:
    return dtype.kind != "T" and _DTYPE.fullmatch(dtype.newbyteorder("<").str) is not None


def pieces(content: object, arrays: list[np.ndarray], remarks: object) -> list[bytes | memoryview]:
    """The file, piece by piece. `content` is JSON that refers to `arrays` by position."""
    arrays = [np.asarray(a, a.dtype.newbyteorder("<"), order="C") for a in arrays]
    listed = [{"dtype": a.dtype.str, "shape": a.shape} for a in arrays]
    sections = {"arrays": listed, "model": content, "remarks": remarks}
    header = json.dumps(sections, allow_nan=False).encode()
    if json.loads(header)["model"] != content:  # JSON joins the halves of a surrogate pair
        raise FormatError("has text that is not Unicode")
    header += b" " * (-len(header) % 8)
    body: list[bytes | memoryview] = [header]
    for entry, array in zip(listed, arrays, strict=True):
        raw = array.reshape(-1).view(np.uint8).data
        _read_array(entry, raw)  # refuses what `parse` would
        body += [raw, bytes(-array.nbytes % 8)]
    total = _PREAMBLE.size + sum(map(len, body)) + _DIGEST_BYTES
    body.insert(0, _PREAMBLE.pack(MAGIC, VERSION, len(header), total))
    digest = hashlib.sha256()
    for piece in body:
        digest.update(piece)
    return [*body, digest.digest()]


def check_start(start: bytes) -> None:
    if not start or not MAGIC.startswith(start[: len(MAGIC)]):
        raise FormatError("is not an svmcore model file")


def _read_array(entry: Any, body: memoryview) -> np.ndarray:
    shape, dtype = entry["shape"], entry["dtype"]
    if not _DTYPE.fullmatch(dtype) or len(shape) > 8:
        raise FormatError("is damaged: it lists an array of an unknown type")
    if not all(type(n) is int and 0 <= n < 2**48 for n in shape):
        raise FormatError("is damaged: an array has an impossible shape")
    count = math.prod(shape)
    if count * np.dtype(dtype).itemsize > len(body):
        raise FormatError("is damaged: an array is larger than the file")
    array = np.frombuffer(body, dtype, count).reshape(shape)
    if array.dtype.kind == "U" and count and array.reshape(-1).view("<u4").max() > 0x10FFFF:
        raise FormatError("is damaged: it holds text that is not Unicode")
    return np.require(array, array.dtype.newbyteorder("="), "A")


def parse(data: bytes) -> tuple[Any, list[np.ndarray], Any]:
    check_start(data)
    if len(data) < _PREAMBLE.size + _DIGEST_BYTES:
        raise FormatError(f"is truncated: it has only {len(data)} bytes")
    _, version, header_bytes, total = _PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise FormatError(
            f"has format version {version}, which is newer than this svmcore reads "
            f"({VERSION}): upgrade svmcore"
        )
    if len(data) < total:
        raise FormatError(f"is truncated: it has {len(data)} of {total} bytes")
    signed = memoryview(data)[:-_DIGEST_BYTES]
    if len(data) > total or hashlib.sha256(signed).digest() != data[-_DIGEST_BYTES:]:
        raise FormatError("is damaged or was altered: its checksum does not match")
    body = signed[_PREAMBLE.size :]
    if version < 1 or header_bytes > len(body):
        raise FormatError("is damaged: its first bytes are inconsistent")
    header = json.loads(bytes(body[:header_bytes]))
    body = body[header_bytes:]
    arrays = []
    for entry in header["arrays"]:
        arrays.append(_read_array(entry, body))
        body = body[arrays[-1].nbytes + -arrays[-1].nbytes % 8 :]
    if len(body):
        raise FormatError("is damaged: it has bytes that belong to no array")
    return header["model"], arrays, header.get("remarks", {})
