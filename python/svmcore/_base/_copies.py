"""Copies of plain objects. `dataclasses.replace` and `copy.copy` would be felt in a small fit."""

from typing import TypeVar

Record = TypeVar("Record")


def replaced(record: Record, **changes: object) -> Record:
    """A shallow copy with other attributes. No constructor runs."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **changes)
    return copy
