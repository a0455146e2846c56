"""Writing a file so that it is either whole or as it was before."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(6)}.partial")
    try:
        new = partial.open("xb")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with new:
            yield new
            new.flush()
            os.fsync(new.fileno())
        if target.exists():
            partial.chmod(stat.S_IMODE(target.stat().st_mode))
        try:
            partial.replace(target)
        except PermissionError as error:
            partial.chmod(stat.S_IREAD | stat.S_IWRITE)  # or Windows would not delete it
            cause = f"{error.strerror}. The file may be read-only, or open in another program"
            raise PermissionError(error.errno, cause, os.fspath(path)) from None
    finally:
        partial.unlink(missing_ok=True)
