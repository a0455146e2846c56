"""What was read from a table, and an account of it for people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base._advice import Advice
from .._base._spelling import find_values, spelled
from .._base._types import Booleans
from .._model.preparation import Preparation
from .._model.raw_table import RawTable

_FEW_CLASSES = 20
_MOST_SHOWN = 24  # columns
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}

Account = dict[str, Any]  # in JSON's types


@dataclass(frozen=True)
class Contents:
    table: RawTable
    y: np.ndarray | None
    preparation: Preparation
    account: Account
    advice: tuple[Advice, ...] = ()  # about the indicators that training makes of text
    sides: dict[str, np.ndarray] = field(default_factory=dict)  # weight, groups and time
    kept: dict[str, np.ndarray] = field(default_factory=dict)  # as text, by name


def whole_if_possible(y: np.ndarray) -> np.ndarray:
    return y.astype(np.int64) if (y == np.round(y)).all() and np.abs(y).max() < 2**53 else y


def has_label(y: np.ndarray) -> Booleans:
    """By row. One without a label has None, or NaN."""
    gaps = np.equal(y, np.array(None)) if y.dtype.kind == "O" else y != y  # noqa: PLR0124
    return np.asarray(~gaps.reshape(len(y), -1).any(axis=1))


def unknown_labels(y: np.ndarray, classes: np.ndarray) -> str | None:
    counts, known = Counter(y[has_label(y)].tolist()), set(classes.tolist())
    if not (new := [label for label, _ in counts.most_common() if label not in known]):
        return None
    return (
        f"{sum(map(counts.__getitem__, new))} row(s) have a label that the model never saw, and "
        f"cannot predict: {_some(new)}. Its labels are {_some(classes.tolist())}"
    )


def find_label(given: object, classes: np.ndarray, option: str) -> object:
    """The class that a caller means, who may have only text to say it with."""
    labels, text = classes.tolist(), spelled(given)
    if classes.dtype.kind in "iuf":
        text = text.removeprefix("+")
    if (at := find_values([text], [spelled(label) for label in labels])[0]) < 0:
        raise ValueError(f"{option} is {given!r:.40}, but the labels are {_some(labels)}.")
    return labels[at]


def _some(labels: list[object]) -> str:
    shown = (repr(x).removesuffix(".0")[:40] for x in labels[:8])
    return ", ".join(shown) + (f" and {len(labels) - 8} more" if len(labels) > 8 else "")


def looks_like_classes(y: np.ndarray) -> bool:
    """Text; or a few whole numbers; or a run of whole numbers that each come several times."""
    if y.dtype.kind not in "if":
        return True
    if y.ndim == 2:
        return bool(np.isin(y, (0, 1)).all())
    distinct = np.unique(y)
    if not len(y) or (distinct != np.round(distinct)).any():
        return False
    is_run = distinct[-1] / 2 - distinct[0] / 2 < len(distinct) and 5 * len(distinct) <= len(y)
    return bool(is_run or len(distinct) <= min(_FEW_CLASSES, max(2, 0.7 * len(y))))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]


def _left_out(entry: Account) -> str:
    lines = ", ".join(map(str, entry["lines"][:5])) + ", ..." * (entry["count"] > 5)
    return f"{entry['count']} {entry['why']} (row{'s' * (entry['count'] > 1)} {lines})"


def _shown(columns: list[Account]) -> list[Account]:
    """All of a few; otherwise those that are more than a feature of numbers with none missing."""
    if len(columns) <= _MOST_SHOWN:
        return columns
    usual = {"role": "feature", "kind": "number", "missing": 0}.items()
    odd = [at for at, column in enumerate(columns) if not usual <= column.items()]
    odd.sort(key=lambda at: columns[at]["role"] == "feature")
    return [columns[at] for at in sorted({*odd[: _MOST_SHOWN - 3], 0, 1, 2})]


def describe(account: Account) -> list[str]:
    """The lines of a short table."""
    facts = [f"{account['rows']} rows of {account['format']}"]
    if (separator := account["separator"]) and account["format"] == "CSV":
        facts.append(f"separated by {_SEPARATORS.get(separator, repr(separator))}")
        facts += ["with decimal commas"] * (account["decimal"] == ",")
        line = account["header_line"]
        facts.append(f"header in line {line}" if line else "no header")
    lines = [f"{account['source']}: {', '.join(facts)}"]
    lines.append(f"left out: {', '.join(map(_left_out, account['left_out'])) or 'no rows'}")
    shown = _shown(account["columns"])
    rows = [("column", "role", "kind", "missing")]
    for column in shown:
        kind = column["kind"] or ""
        kind += f", {column['values']} values" if "values" in column else ""
        missing = "" if column["missing"] is None else str(column["missing"])
        rows.append((f"{column['name']:.32}", column["role"], kind, missing))
    lines += aligned(rows)
    hidden = [c for c in account["columns"] if not any(c is other for other in shown)]
    if hidden:
        counts = Counter(column["kind"] or column["role"] for column in hidden)
        kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        gaps = sum(column["missing"] or 0 for column in hidden)
        lines.append(f"and {len(hidden)} more columns ({kinds}), with {gaps} missing")
    return lines
