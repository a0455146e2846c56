"""`svmcore predict`."""

import argparse
import csv
import io
import re
from typing import Any

import numpy as np

from .._model import Model
from ._console import note, one_line, write_json, write_text
from ._input import TABLE_SUFFIX, add_data_options, read_data, read_model

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_KEPT_AS_TEXT = re.compile(
    r"\s*[-+=@＝＋－＠].*|[\t\r].*|[\s\d.,:/%$()eE+-]*\d[\s\d.,:/%$()eE+-]*|true|false"
    r"|(\d+[ -]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?(1)[ -]?\d*|[ -]?\d+)",
    re.DOTALL | re.IGNORECASE,
)


def describe(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file of svmcore or of LIBSVM")
    add_data_options(parser, training=False)
    add("-o", "--output", default="-", metavar="FILE", help="a table if it ends in .csv or .tsv")
    add("--probabilities", action="store_true", help="a table, with a column for each class")
    add("--decision", action="store_true", help="a table, with the decision values")
    add("-j", "--jobs", type=int, metavar="THREADS", help="(all cores)")


def _score(model: Model, y: np.ndarray, predictions: np.ndarray) -> tuple[dict[str, Any], str]:
    rows = len(y)
    if model._task.is_regression:
        error, variance = float(np.mean((predictions - y) ** 2)), float(y.var())
        r2 = 1 - error / variance if variance else np.nan
        line = f"R2 {r2:.6g}, root mean squared error {error**0.5:.6g} ({rows} rows)"
        return {"r2": r2, "rmse": error**0.5, "rows": rows}, line
    correct = int((predictions.astype(object) == y.astype(object)).sum())
    facts = {"accuracy": correct / rows, "correct": correct, "rows": rows}
    return facts, f"accuracy {100 * correct / rows:.6g}% ({correct}/{rows})"


def _as_word(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _as_cell(value: object) -> str:
    if isinstance(value, str) and _NOT_KEPT_AS_TEXT.fullmatch(value):
        return "'" + value
    return _as_word(value)


def _titles(model: Model, kind: str) -> list[str]:
    classes = [] if model.classes is None else list(map(_as_word, model.classes.tolist()))
    if kind == "probabilities":
        return [f"probability of {label}" for label in classes]
    return model._scheme.titles(classes)


def _table(
    model: Model, predictions: np.ndarray, extras: dict[str, np.ndarray], separator: str
) -> str:
    text = io.StringIO()
    # With both characters as its line end, the writer quotes a label that holds either.
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
    writer.writerow(["prediction", *(title for kind in extras for title in _titles(model, kind))])
    numbers = np.column_stack([np.empty((len(predictions), 0)), *extras.values()])
    for label, row in zip(predictions.tolist(), numbers.tolist(), strict=True):
        writer.writerow([_as_cell(label), *row])
    return text.getvalue()


def _write(
    arguments: argparse.Namespace,
    model: Model,
    predictions: np.ndarray,
    extras: dict[str, np.ndarray],
) -> None:
    suffix = TABLE_SUFFIX.search(arguments.output)
    if suffix or extras:
        text = _table(model, predictions, extras, "\t" if suffix and suffix[1] in "tT" else ",")
        if not suffix:
            text = text.replace("\r\n", "\n")
        elif not text.isascii():
            text = "\ufeff" + text  # without the mark, Excel does not take it for UTF-8
    else:
        text = "".join(one_line(_as_word(label)) + "\n" for label in predictions.tolist())
    write_text(text, arguments.output)


def run(arguments: argparse.Namespace) -> None:
    data, model = read_data(arguments, read_model(arguments.model))
    assert model is not None
    if arguments.probabilities and not model._has_probabilities:
        raise ValueError("This model has no probabilities: train it with --probability.")
    X, jobs = data.X, arguments.jobs
    if model._preparation is not None:  # once, for all the outputs
        X = model._preparation.apply(X)
        model = model._with(preparation=None)
    predictions = model.predict(X, n_jobs=jobs)
    extras = {}
    if arguments.probabilities:
        extras["probabilities"] = model.predict_proba(X, n_jobs=jobs)
    if arguments.decision:
        extras["decision"] = model.decision_function(X, n_jobs=jobs)
    score, line = (None, "") if data.y is None else _score(model, data.y, predictions)
    if arguments.json:
        facts = {"predictions": predictions, "classes": model.classes, **extras, "score": score}
        write_json(facts, arguments.output)
    else:
        _write(arguments, model, predictions, extras)
    if line:
        note(line)
