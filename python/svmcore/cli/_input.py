"""The data file and the model file of a command, whichever their formats."""

import argparse
import codecs
import dataclasses
import re

from .._model import Model, container, model_file
from ..io import Dataset, read_csv
from ..io._libsvm_data import as_dataset, read_rows
from ..io._libsvm_model import ModelFile, parse_model
from ..io._streams import Source, reading
from ._console import UsageError

_TABLE_OPTIONS = ("target", "header", "separator", "decimal", "encoding")
_TRAINING_OPTIONS = ("fill_missing", "text", "ignore")
TABLE_SUFFIX = re.compile(r"\.([ct])sv(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_LIBSVM_ROW = re.compile(r"^[ \t]*([-+.,\w]+[ \t]+)?(qid|\d+):[^\s,;]*(\s|$)", re.MULTILINE)


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def add_data_options(parser: argparse.ArgumentParser, *, training: bool) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="LIBSVM, CSV or TSV; plain, .gz, .bz2 or .xz; - reads stdin"
    )
    add = parser.add_argument_group("reading the data").add_argument
    add("--format", choices=("libsvm", "csv"), help="by default, found from the contents")
    usual = "target, label, class, or the last" if training else "as in training"
    add("--target", metavar="COLUMN", help=f"a name, a number from 1, first or last ({usual})")
    if training:
        add("--fill-missing", action="store_true", default=None, help="with the training medians")
        add("--text", action="append", metavar="COLUMN", help="one-hot encode it; can be repeated")
        add("--ignore", action="append", metavar="COLUMN", help="leave it out; can be repeated")
    add("--header", type=int, metavar="LINE", help="the line that names the columns")
    add("--no-header", dest="header", action="store_const", const=False, help="there is none")
    add("--separator", type=_separator, metavar="CHARACTER", help="or the word tab, or space")
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", help="such as cp1252 (UTF-8, or UTF-16 with its mark)")


def _is_libsvm(source: Source) -> bool:
    if TABLE_SUFFIX.search(source.name):
        return False
    text = codecs.decode(source.head, source.encoding, "replace").replace("\r", "\n")
    return _LIBSVM_ROW.search(text) is not None


def read_data(
    arguments: argparse.Namespace, model: Model | ModelFile | None = None, *, labelled: bool = True
) -> tuple[Dataset, Model | None]:
    """The data; and the model, since one of LIBSVM's takes its width from the data."""
    given = {name: getattr(arguments, name, None) for name in _TABLE_OPTIONS + _TRAINING_OPTIONS}
    options = {name: value for name, value in given.items() if value is not None}
    with reading(arguments.data) as source:
        if not (arguments.format == "libsvm" if arguments.format else _is_libsvm(source)):
            if isinstance(model, ModelFile):
                model = model.model()
            if not labelled:
                options.setdefault("target", None)
            table = dataclasses.replace(source, for_command=True)
            return read_csv(table, like=model, **options), model
        if options:
            flag = "--" + next(iter(options)).replace("_", "-")
            raise UsageError(f"{flag} applies to tables, but {source.name} is in LIBSVM's format.")
        rows = read_rows(source)
    if isinstance(model, ModelFile):
        model, data = model.with_data(rows)
        return data, model
    if model is not None and model._preparation is not None and model._preparation.levels:
        raise source.fault("the model has text columns, which LIBSVM's format cannot hold")
    return as_dataset(rows, like=model, compact=True), model


def read_model(file: str) -> Model | ModelFile:
    with reading(file) as source:
        if source.head.lstrip(codecs.BOM_UTF8).startswith(b"svm_type"):
            return parse_model(source)
        is_ours = source.head.startswith(container.MAGIC)
        content = source.stream.read() if is_ours else source.head
    return Model(**model_file.from_bytes(content, [], repr(source.name)))
