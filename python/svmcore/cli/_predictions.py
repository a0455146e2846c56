"""Predictions as lines, or as a table that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

import numpy as np

from .._base._spelling import is_number
from .._model import Model
from ._console import one_line, write_lines, write_text
from ._input import TABLE_SUFFIX
from ._inspect import target_names

_FORMULA = re.compile(r"\s*[-+=@＝＋－＠].*|[\t\r].*", re.DOTALL)
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_KEPT_AS_TEXT = re.compile(
    _FORMULA.pattern + r"|[\s\d.,:/%$()eE+-]*\d[\s\d.,:/%$()eE+-]*|true|false"
    r"|(\d+[ -]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?(1)[ -]?\d*|[ -]?\d+)",
    re.DOTALL | re.IGNORECASE,
)


def as_word(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _as_cell(value: object) -> str:
    if isinstance(value, str) and _NOT_KEPT_AS_TEXT.fullmatch(value):
        return "'" + value
    return as_word(value)


def _as_kept(text: str | None) -> str:
    """An id must still match its source, so only a formula is changed."""
    return "'" + text if text and _FORMULA.fullmatch(text) and not is_number(text) else text or ""


def output_names(model: Model) -> list[str]:
    """Of the classes, or of the model's several outputs."""
    if model.quantiles is not None:
        return [f"quantile {level:g}" for level in np.atleast_1d(model.quantiles)]
    if model._scheme.has_outputs:
        names, count = target_names(model), model._scheme.functions
        return names if len(names) == count else [str(at) for at in range(count)]
    return [] if model.classes is None else list(map(as_word, model.classes.tolist()))


def _titles(model: Model, kind: str) -> list[str]:
    names = output_names(model)
    if kind == "probabilities":
        return [f"probability of {name}" for name in names]
    return model._scheme.titles(names)


def _table(
    model: Model,
    kept: dict[str, np.ndarray],
    predictions: np.ndarray,
    extras: dict[str, np.ndarray],
    separator: str,
) -> str:
    text = io.StringIO()
    # With both characters as its line end, the writer quotes a label that holds either.
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
    own = ["prediction"] if predictions.ndim == 1 else output_names(model)
    titles = (title for kind in extras for title in _titles(model, kind))
    writer.writerow([*map(_as_kept, [*kept, *own]), *titles])
    columns: list[Iterable[object]] = [map(_as_kept, cells) for cells in kept.values()]
    columns += (map(_as_cell, cells) for cells in np.atleast_2d(predictions.T).tolist())
    columns += (cells for values in extras.values() for cells in np.atleast_2d(values.T).tolist())
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def write_predictions(
    file: str,
    model: Model,
    kept: dict[str, np.ndarray],
    predictions: np.ndarray,
    extras: dict[str, np.ndarray],
) -> None:
    suffix = TABLE_SUFFIX.search(file)
    as_sets = model.multiclass == "multilabel" and not target_names(model)
    if suffix or extras or kept or (predictions.ndim > 1 and not as_sets):
        separator = "\t" if suffix and suffix[1] in "tT" else ","
        text = _table(model, kept, predictions, extras, separator)
        if not suffix:
            text = text.replace("\r\n", "\n")
            text = "\n".join(map(one_line, text.split("\n"))) if file == "-" else text
        elif not text.isascii():
            text = "\ufeff" + text  # without the mark, Excel does not take it for UTF-8
        write_text(text, file)
    elif as_sets:  # as LIBSVM's files have them
        write_lines((",".join(map(str, np.flatnonzero(row))) for row in predictions), file)
    else:
        write_lines(map(as_word, predictions.tolist()), file)
