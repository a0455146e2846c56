"""Limits on what a file may ask for. docs/files.md states them."""

from .._base._advice import USE_REGRESSION

MOST_INDEX = 2**28
MOST_LINE_BYTES = 2**26
MOST_CLASSES = 2048  # one against one, which then has two million pairs
MOST_LABELS = 2**14  # of a file with multiple labels
MOST_KERNEL_DEPTH = 32


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        raise ValueError(
            f"The labels have {count} different values, which is above the limit of "
            f"{MOST_CLASSES} classes. Is this a regression, or the wrong column? {USE_REGRESSION}"
        )
