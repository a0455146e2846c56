"""The parts of a Model as the JSON and arrays of a model file, and back. See docs/model-file.md."""

import dataclasses
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._base import _data
from .._base._files import atomic_write
from .._base._report import Report
from ..kernels import Kernel
from ..kernels._base import stored_fields
from ..kernels._external import Function
from . import container
from .cells import Cell, Cells, CellTree
from .container import FormatError
from .expansion import Expansion
from .model_checks import check_parts, check_remarks, expect, expect_array, from_a_later_release
from .preparation import Layout, Preparation
from .probability import Sigmoids
from .resumption import Iterate, Resumption
from .scaling import Scaling

# The only classes that a file can name, besides kernels. A name, once used, never changes.
_RECORDS: dict[str, type] = {"Expansion": Expansion, "Report": Report, "Sigmoids": Sigmoids}
_RECORDS |= {"Layout": Layout, "Preparation": Preparation, "Scaling": Scaling}
_RECORDS |= {"Cell": Cell, "Cells": Cells, "CellTree": CellTree}
_RECORDS |= {"Iterate": Iterate, "Resumption": Resumption}
_REMARKS = {("Report", "rows"), ("Report", "method")}  # stored apart from their record
# Fields that are left out while they have their default, so that earlier releases read on.
_LATER = {("Report", key) for key in ("gap_by_output", "held_out_error", "held_out_agreement")}
_LATER |= {("Mismatch", "_pairwise"), ("WeightedDegree", "_pairwise")}
_LATER |= {("Preparation", "formats"), ("Preparation", "missing")}
_LATER |= {("Layout", "further_targets"), ("Layout", "decimal")}
_DEEPEST = 100
_TOO_DEEP = f"has a kernel or a label that is nested too deeply: the limit is {_DEEPEST} levels"


@dataclasses.dataclass(frozen=True)
class _MostlyZero:
    """A table that is written as one bit for each entry, and the values that are not zero."""

    table: np.ndarray


def _unpacked(marks: np.ndarray, columns: int, values: np.ndarray) -> np.ndarray:
    expect(marks.ndim == 2 and 0 <= 8 * marks.shape[1] - columns < 8, "a table of coefficients")
    stored = np.unpackbits(marks, axis=1, count=columns).view(bool)
    expect_array(values, "f8", (np.count_nonzero(stored),), "a table of coefficients")
    table = np.zeros(stored.shape)
    table[stored] = values
    return table


def _compact(parts: dict[str, Any]) -> dict[str, Any]:
    """A vector serves few of many outputs. Only files that earlier releases refuse are changed."""
    expansion = parts.get("expansion")
    if expansion is None or "scheme" not in parts:
        return parts
    table: Any = _MostlyZero(expansion.dual_coef)
    return parts | {"expansion": dataclasses.replace(expansion, dual_coef=table)}


class _Encoder:
    """Values become JSON. Whatever JSON lacks becomes an object with one key, which says its kind.

    A pickle, unlike a file, may carry any object as an attachment.
    """

    def __init__(self, *, attach: bool) -> None:
        self.arrays: list[np.ndarray] = []
        self.attachments: list[Any] = []
        self._attach = attach

    def fields(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def encode(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if type(value) in (tuple, list):
            return {type(value).__name__: [self.encode(item) for item in value]}
        if isinstance(value, np.generic) and container.can_hold(value.dtype):
            return {"scalar": self.encode(np.array([value]))}
        if isinstance(value, _MostlyZero):
            stored = (value.table != 0) | np.signbit(value.table)
            marks = np.packbits(stored, axis=1)
            return {"nonzeros": self.encode((marks, stored.shape[1], value.table[stored]))}
        if isinstance(value, np.ndarray) and container.can_hold(value.dtype):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OT" and value.ndim == 1:
            kind = "objects" if value.dtype.kind == "O" else "strings"
            return {kind: [self.encode(item) for item in value]}
        if _data.is_sparse(value):
            parts = (value.data, value.indices, value.indptr, int(value.shape[1]))
            return {type(value).__name__: self.encode(parts)}
        name = type(value).__name__
        if (_RECORDS | Kernel._by_name).get(name) is type(value):
            if isinstance(value, Function) and not self._attach:
                raise ValueError(
                    "This model cannot be saved: its kernel is a Python function, and a model file "
                    "holds no code. Use a kernel from svmcore.kernels, or pickle the model."
                )
            keys = [key for key in stored_fields(value) if (name, key) not in _REMARKS]
            found = {key: getattr(value, key) for key in keys}
            # A dataclass keeps a field's plain default as an attribute of the class.
            unset = {k for k in keys if (name, k) in _LATER and found[k] == getattr(type(value), k)}
            return {name: self.fields({key: found[key] for key in keys if key not in unset})}
        if not self._attach:
            raise ValueError(
                f"This model cannot be saved: it holds a {name}, and a model file holds only "
                "numbers, strings and NumPy dates. Use such labels, or pickle the model."
            )
        self.attachments.append(value)
        return {"attachment": len(self.attachments) - 1}


def _item(items: list[Any], position: object) -> Any:
    if type(position) is not int or not 0 <= position < len(items):
        raise FormatError("is damaged: it refers to a part that it does not have")
    return items[position]


def _sparse(
    kind: str, data: np.ndarray, indices: np.ndarray, starts: np.ndarray, columns: int
) -> Any:
    import scipy.sparse as sp

    if indices.dtype.kind != "i" or starts.dtype.kind != "i" or data.dtype.kind != "f":
        raise FormatError("is damaged: a sparse matrix has arrays of the wrong type")
    return getattr(sp, kind)((data, indices, starts), shape=(len(starts) - 1, columns))


class _Decoder:
    def __init__(self, arrays: list[np.ndarray], attachments: list[Any]) -> None:
        self._arrays = arrays
        self._attachments = attachments

    def fields(self, encoded: Any, depth: int = 0) -> dict[str, Any]:
        return {name: self.decode(value, depth + 1) for name, value in encoded.items()}

    def decode(self, encoded: Any, depth: int) -> Any:
        if not isinstance(encoded, dict | list):
            return encoded
        if depth > _DEEPEST:
            raise FormatError(_TOO_DEEP)
        if isinstance(encoded, list):
            raise FormatError("is damaged: its header is nested wrongly")
        ((kind, body),) = encoded.items()
        match kind:
            case "float":
                return float(body)
            case "array":
                return _item(self._arrays, body)
            case "attachment":
                return _item(self._attachments, body)
            case "scalar":
                return self.decode(body, depth + 1)[0]
            case "strings":
                return np.array([str(item) for item in body], "T")
            case "tuple" | "list" | "objects":
                items = [self.decode(item, depth + 1) for item in body]
                if kind == "objects":
                    return np.fromiter(items, object, len(items))
                return items if kind == "list" else tuple(items)
            case "nonzeros":
                return _unpacked(*self.decode(body, depth + 1))
            case "csr_matrix" | "csr_array":
                return _sparse(kind, *self.decode(body, depth + 1))
        record = (_RECORDS | Kernel._by_name).get(kind)
        if record is None:
            raise from_a_later_release(f"a {kind!r}")
        if unknown := sorted(body.keys() - stored_fields(record)):
            raise from_a_later_release(f"a {kind} with the fields {unknown}")
        return record(**self.fields(body, depth))


@contextmanager
def _faults_of(name: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise ValueError(f"{name} {error}.") from None
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{name} is damaged: {error}") from error


def _decoded(content: Any, remarks: Any, decoder: _Decoder) -> dict[str, Any]:
    """Remarks change no prediction. A reader that does not know one skips it."""
    parts = decoder.fields(content)
    check_parts(parts)
    names = "rows", "method", "resumption"
    rows, method, resumption = (decoder.decode(remarks.get(name), 1) for name in names)
    check_remarks(rows, method, resumption, parts)
    report = dataclasses.replace(parts["report"], rows=rows, method=method)
    return parts | {"report": report, "resumption": resumption}


def from_bytes(
    data: bytes, attachments: list[Any], name: str = "The pickled model"
) -> dict[str, Any]:
    with _faults_of(name):
        content, arrays, remarks = container.parse(data)
        return _decoded(content, remarks, _Decoder(arrays, attachments))


def load(path: str | os.PathLike[str]) -> dict[str, Any]:
    with open(path, "rb") as stream:
        data = stream.read(len(container.MAGIC))
        if data == container.MAGIC:  # anything else is refused without reading on
            data += stream.read()
    return from_bytes(data, [], repr(os.fspath(path)))


def _written(parts: dict[str, Any], *, attach: bool) -> tuple[list[bytes | memoryview], list[Any]]:
    """The pieces of a file and its attachments, once the reader's own checks have passed them."""
    encoder, parts = _Encoder(attach=attach), _compact(parts)
    try:
        content = encoder.fields({name: parts[name] for name in parts if name != "resumption"})
    except RecursionError:
        raise ValueError(f"This model cannot be saved: it {_TOO_DEEP}.") from None
    apart = {key: getattr(parts["report"], key) for _, key in sorted(_REMARKS)}
    remarks = encoder.fields(apart | {"resumption": parts.get("resumption")})
    with _faults_of("This model cannot be saved, because it could not be read back. The copy"):
        pieces = container.pieces(content, encoder.arrays, remarks)
        _decoded(content, remarks, _Decoder(encoder.arrays, encoder.attachments))
    return pieces, encoder.attachments


def save(parts: dict[str, Any], path: str | os.PathLike[str]) -> None:
    pieces, _ = _written(parts, attach=False)
    with atomic_write(path) as stream:
        stream.writelines(pieces)


def to_pickle(parts: dict[str, Any]) -> tuple[bytes, list[Any]]:
    pieces, attachments = _written(parts, attach=True)
    return b"".join(pieces), attachments
