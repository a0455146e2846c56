"""The data file and the model file of a command, whichever their formats."""

import argparse
import codecs
import dataclasses
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import _dates
from .._model import Model, container, model_file
from .._spec.tasks import Task
from ..io._dataset import Dataset, trained_on
from ..io._libsvm_data import Rows, as_dataset, read_rows
from ..io._libsvm_model_parser import ModelFile, parse_model, refuse_other_models
from ..io._request import SIDE_ROLES, Request
from ..io._streams import Source, reading
from ..kernels._external import Precomputed
from ._console import UsageError

_TABLE_OPTIONS = (
    *("target", "header", "separator", "decimal", "encoding", "missing", "dates", "keep"),
    *("fill_missing", "skip_unlabelled", "text", "ignore", *SIDE_ROLES),
)
TABLE_SUFFIX = re.compile(r"\.([ct])sv(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_LIBSVM_ROW = re.compile(r"^[ \t]*([-+.,\w]+[ \t]+)?(qid|\+?\d+):[^\s,;:]*(\s|$)", re.MULTILINE)


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def add_data_options(parser: argparse.ArgumentParser, *, training: bool) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="CSV, TSV, Parquet, ARFF or LIBSVM; also .gz, .bz2 or .xz; - is stdin",
    )
    add = parser.add_argument_group("reading the data").add_argument
    add(
        "--format",
        choices=("libsvm", "csv"),
        help="csv is any table (found from the contents)",
    )
    usual = "target, label, class, or the last" if training else "as in training"
    which = f"a name, a number from 1, first or last; can be repeated ({usual})"
    add("--target", action="append", metavar="COLUMN", help=which)
    if training:
        add("--fill-missing", action="store_true", default=None, help="with the training medians")
        add("--text", action="append", metavar="COLUMN", help="one-hot encode it; can be repeated")
        add("--ignore", action="append", metavar="COLUMN", help="leave it out; can be repeated")
        add("--skip-unlabelled", action="store_true", default=None, help="rows without a target")
        add("--weight", metavar="COLUMN", help="the rows' weights")
        add("--groups", metavar="COLUMN", help="no feature; tune keeps each group in one fold")
        add(
            "--time",
            metavar="COLUMN",
            help="no feature; tune tests on later rows than it trains on",
        )
    spellings = "means a missing value; can be repeated (?, NA, N/A, #N/A, NaN, null)"
    add("--missing", action="append", metavar="TEXT", help=spellings)
    add("--dates", choices=_dates.ORDERS, help="how to read 01/02/2024")
    add("--header", type=int, metavar="LINE", help="the line that names the columns")
    add("--no-header", dest="header", action="store_const", const=False, help="there is none")
    add("--separator", type=_separator, metavar="CHARACTER", help="or the word tab, or space")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", help="such as cp1252 (UTF-8, or UTF-16 with its mark)")


def check_output(arguments: argparse.Namespace, inputs: Sequence[str] = ("data",)) -> None:
    """Before the work, which may be long."""
    output = arguments.output
    if output in (None, "-"):
        return
    if os.path.isdir(output) or not os.path.isdir(os.path.dirname(output) or "."):
        raise ValueError(f"{output} cannot be written: it is a folder, or its folder is missing.")
    for name in inputs:
        both = output, getattr(arguments, name)
        if all(map(os.path.isfile, both)) and os.path.samefile(*both):
            raise UsageError(f"The output would overwrite the {name}, {output}.")


def _is_libsvm(source: Source) -> bool:
    if TABLE_SUFFIX.search(source.name) or source.is_parquet or source.is_arff:
        return False
    text = codecs.decode(source.head, source.encoding, "replace").replace("\r", "\n")
    return _LIBSVM_ROW.search(text) is not None


def _read_table(source: Source, model: Model | None, options: dict[str, Any]) -> Dataset:
    from ..io._tables import read_file

    request = Request.checked(like=trained_on(model), **options)
    return Dataset._of(read_file(dataclasses.replace(source, for_command=True), request))


def _table_options(arguments: argparse.Namespace, source: Source) -> dict[str, Any] | None:
    """None if the data is in LIBSVM's format."""
    given = {name: getattr(arguments, name, None) for name in _TABLE_OPTIONS}
    options = {name: value for name, value in given.items() if value is not None}
    if not (arguments.format == "libsvm" if arguments.format else _is_libsvm(source)):
        return options
    if options:
        flag = "--" + next(iter(options)).replace("_", "-")
        raise UsageError(f"{flag} applies to tables, but {source.name} is in LIBSVM's format.")
    return None


def _has_serial_numbers(rows: Rows) -> bool:
    """LIBSVM's precomputed kernels have one more column than rows, with the index 0."""
    if rows.first_index > 0 or rows.largest_index < len(rows):
        return False
    if not np.array_equal(rows.values[rows.indices == 0], np.arange(1, len(rows) + 1)):
        cause = "the serial numbers under index 0 do not count the rows from 1"
        raise rows.source.fault(f"{cause}. For some rows of a kernel matrix, use svm-train -t 4")
    return True


def read_training_data(
    arguments: argparse.Namespace, task: Task | None, *, precomputed: bool
) -> Dataset:
    with reading(arguments.data) as source:
        if (options := _table_options(arguments, source)) is not None:
            unlabelled = {"target": None} if task is not None and task.detects_outliers else {}
            return _read_table(source, None, unlabelled | options)
        rows = read_rows(source, sets=True)
    if precomputed and _has_serial_numbers(rows):
        rows = rows.without_index_zero()
    multilabel = rows.has_label_sets and (task is None or not task.is_regression)
    return as_dataset(rows, compact=True, multilabel=multilabel)


def read_data(arguments: argparse.Namespace, model: Model | ModelFile) -> tuple[Dataset, Model]:
    """The data; and the model, since one of LIBSVM's takes its width from the data."""
    with reading(arguments.data) as source:
        if (options := _table_options(arguments, source)) is not None:
            model = model.model() if isinstance(model, ModelFile) else model
            return _read_table(source, model, options), model
        rows = read_rows(source, unknown=True, sets=True)
    if isinstance(model, ModelFile):
        model, data = model.with_data(rows)
        return data, model
    steps = model._preparation
    if steps is not None and steps.levels:
        raise source.fault("the model has text columns, which LIBSVM's format cannot hold")
    if isinstance(model.kernel, Precomputed) and rows.largest_index == model.n_features:
        rows = rows.without_index_zero() if not (steps and steps.layout.zero_based) else rows
    return as_dataset(rows, like=model, compact=True), model


def read_model(file: str) -> Model | ModelFile:
    with reading(file) as source:
        if source.head.lstrip(codecs.BOM_UTF8).lstrip().startswith(b"svm_type"):
            return parse_model(source)
        refuse_other_models(source)
        is_ours = source.head.startswith(container.MAGIC)
        content = source.stream.read() if is_ours else source.head
    return Model(**model_file.from_bytes(content, [], repr(source.name)))
