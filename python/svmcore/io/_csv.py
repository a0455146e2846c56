"""CSV and TSV files as samples: which columns are features, and what their cells mean."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from .._base import _checks
from .._base._types import Estimator
from .._model import Model
from .._model.preparation import Layout, Preparation, find_name, normal_text
from . import _cells
from ._columns import (
    Columns,
    advice_on_indicators,
    advice_on_spelling,
    find_decimal,
    read_labels,
    refuse_gaps,
)
from ._dataset import Dataset, as_model, find_gaps, levels_of, typical
from ._sheet import Sheet, read_sheet
from ._streams import File, Source, reading

Column = str | int

_USUAL_TARGETS = ("target", "label", "class")
_PADDED = re.compile(r"\s*0\d+\s*")  # a code such as 007


def _position(sheet: Sheet, column: Column) -> int:
    count = len(sheet.columns)
    if isinstance(column, str):
        at = find_name(normal_text(column), sheet.names or ())
        if at is not None:
            return at
        number = {"first": "1", "last": "-1"}.get(column, column)
        if re.fullmatch(r"-?[1-9]\d{0,9}", number) and abs(int(number)) <= count:
            return int(number) - 1 if int(number) > 0 else int(number) + count
    elif -count <= _checks.integer("column", column, at_least=-(2**62)) < count:
        return int(column) % count
    known = f"its columns are {list(sheet.names)!r:.300}" if sheet.names else "it has no header"
    raise sheet.source.fault(
        f"there is no column {column!r}: {known}. The numbers '1' to '{count}' name them too"
    )


def _listed(columns: Column | Iterable[Column]) -> list[Column]:
    return [columns] if isinstance(columns, Column | np.integer) else list(columns)


def _default_target(sheet: Sheet, columns: Columns, used: list[int]) -> int:
    """A column with a usual name; or the last; or the first, if only that can hold classes."""
    if sheet.names:
        named = [at for at in used if sheet.names[at].casefold() in _USUAL_TARGETS]
        return named[0] if len(named) == 1 else used[-1]
    only_first = columns.could_be_classes(used[0]) and not any(
        map(columns.could_be_classes, reversed(used[1:]))
    )
    return used[0] if only_first else used[-1]


def _used_columns(sheet: Sheet, ignored: set[int]) -> list[int]:
    """Without a name, an empty column is a spacer, and a first one is a data frame's index."""
    used = [
        at
        for at, cells in enumerate(sheet.columns)
        if at not in ignored
        and (
            sheet.names[at] or (at > 0 and any(map(str.strip, cells)))
            if sheet.names
            else any(map(str.strip, cells))
        )
    ]
    names = Counter(sheet.names[at] for at in used if sheet.names[at]) if sheet.names else Counter()
    if names and names.most_common(1)[0][1] > 1:
        raise sheet.source.fault(f"several columns have the name {names.most_common(1)[0][0]!r}")
    return used


def _fill_option(sheet: Sheet) -> str:
    return sheet.source.option("fill_missing=True", "--fill-missing")


def _check_gaps(sheet: Sheet, features: dict[int, np.ndarray], *, fill_missing: bool) -> None:
    for at, values in features.items():
        if find_gaps(values).all():
            ignore = sheet.source.option("ignore=", "--ignore")
            raise sheet.source.fault(f"{sheet.title(at)} has no values: leave it out with {ignore}")
    if not fill_missing:
        refuse_gaps(sheet, features, f"Use {_fill_option(sheet)} to fill in the training medians")


def _read_for_training(
    sheet: Sheet,
    target: Column | None,
    decimal: str | None,
    text: set[int],
    ignored: set[int],
    fill_missing: bool,
) -> Dataset:
    used = _used_columns(sheet, ignored)
    columns = Columns(sheet, decimal or find_decimal(sheet, [c for c in used if c not in text]))
    target_at = None
    if target is not None and used:
        target_at = (
            _default_target(sheet, columns, used) if target is AUTO else _position(sheet, target)
        )
    features = {
        at: columns.read(at, as_text=at in text or columns.is_text(at))
        for at in used
        if at != target_at
    }
    if not features:
        cause = f"there is no column of features, with {sheet.separator!r} as the separator"
        raise sheet.source.fault(cause)
    _check_gaps(sheet, features, fill_missing=fill_missing)
    y = None
    if target_at is not None:
        padded = any(map(_PADDED.fullmatch, set(sheet.columns[target_at])))
        as_text = target_at in text or padded or columns.is_text(target_at)
        y = read_labels(sheet, columns, target_at, as_text=as_text)
        if as_text and (advice := advice_on_spelling(sheet, target_at, levels_of(y))):
            advice.warn()

    levels = tuple(levels_of(v) if v.dtype == "O" else None for v in features.values())
    doubts = [
        advice_on_indicators(sheet, at, known)
        for at, known in zip(features, levels, strict=True)
        if known
    ]
    names = sheet.names and tuple(name or f"column {at + 1}" for at, name in enumerate(sheet.names))
    preparation = Preparation(
        width=len(features),
        layout=Layout(
            positions=tuple(features),
            columns=len(sheet.columns),
            target_position=target_at,
            target_name=names[target_at] if names and target_at is not None else None,
        ),
        names=tuple(names[at] for at in features) if names else None,
        levels=levels if any(levels) else None,
        fill=np.array(list(map(typical, features.values(), levels)), float)
        if fill_missing
        else None,
    )
    return Dataset(np.column_stack([*features.values()]), y, preparation, (*filter(None, doubts),))


def _match_by_name(sheet: Sheet, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    given = [name or f"column {at + 1}" for at, name in enumerate(names)]
    counts, place = Counter(given), {name: at for at, name in enumerate(given)}
    found = [place[name] if name in place else find_name(name, given) for name in wanted]
    if None in found:
        lacking = [name for name, at in zip(wanted, found, strict=True) if at is None]
        raise sheet.source.fault(f"the model needs the column(s) {lacking!r:.300}, which it lacks")
    for name in wanted:
        if counts[name] > 1:
            raise sheet.source.fault(f"several columns have the name {name!r}")
    return [at for at in found if at is not None]


def _match(sheet: Sheet, known: Preparation, target: int | None) -> tuple[list[int], int | None]:
    """The positions in this sheet of the model's features, and of the target if it is here."""
    layout, count = known.layout, len(sheet.columns)
    if sheet.names and known.names:
        if target is None and layout.target_name is not None:
            target = find_name(layout.target_name, sheet.names)
        return _match_by_name(sheet, sheet.names, known.names), target
    if target is None and count == layout.columns:
        return list(layout.positions), layout.target_position
    if target is None and count == layout.columns - 1 and layout.target_position is not None:
        return [at - (at > layout.target_position) for at in layout.positions], None
    features = [at for at in range(count) if at != target]
    if len(features) != known.width:
        cause = f"there are {len(features)} columns, but the model takes {known.width}"
        option = sheet.source.option("target=", "--target")
        raise sheet.source.fault(f"{cause}. If one holds the labels, name it with {option}")
    return features, target


def _read_for_prediction(
    sheet: Sheet, known: Preparation, target: Column | None, decimal: str | None, text_labels: bool
) -> Dataset:
    named = None if target is None or target is AUTO else _position(sheet, target)
    positions, target_at = _match(sheet, known, named)
    levels = dict(zip(positions, known.levels or [None] * known.width, strict=True))
    if target is None or (
        target_at is not None and all(map(_cells.is_missing, sheet.columns[target_at]))
    ):
        target_at = None
    numeric = [at for at in positions if levels[at] is None]
    numeric += [] if target_at is None or text_labels else [target_at]
    columns = Columns(sheet, decimal or find_decimal(sheet, numeric))
    features = {at: columns.text(at) if levels[at] else columns.numbers(at) for at in positions}
    if known.fill is None:
        remedy = f"If the training data is read with {_fill_option(sheet)}, its model fills it in"
        refuse_gaps(sheet, features, remedy)
    y = None if target_at is None else read_labels(sheet, columns, target_at, as_text=text_labels)
    return Dataset(
        np.column_stack([*features.values()]), y, dataclasses.replace(known, scaling=None)
    )


def _expected(like: Dataset | Model | Estimator) -> tuple[Preparation, bool]:
    """The columns that a model or its training data has, and whether its labels are text."""
    if isinstance(like, Dataset):
        return like._preparation, like.y is not None and like.y.dtype.kind in "OU"
    model = as_model(like)
    if model.n_features is None:
        raise ValueError(f"The kernel {model.kernel!r} does not take rows of a table.")
    plain = Preparation(width=model.n_features, layout=Layout(), names=model.feature_names)
    return (
        model._preparation or plain,
        model.classes is not None and model.classes.dtype.kind in "OU",
    )


class _Auto(str):
    """Equal to no other text, since a column may have any name."""

    def __repr__(self) -> str:
        return "AUTO"


AUTO = _Auto()


def read_csv(
    file: File | Source,
    *,
    target: Column | None = AUTO,
    like: Dataset | Model | Estimator | None = None,
    fill_missing: bool = False,
    text: Column | Iterable[Column] = (),
    ignore: Column | Iterable[Column] = (),
    header: bool | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a CSV or TSV file as a spreadsheet saves it. docs/files.md gives the rules.

    A column is given by its name, or by its position as in a list. Text that is no column's name
    may be "first", "last", or a number that counts from 1, as on the command line.

    Parameters
    ----------
    file : path, "-" for standard input, or a binary stream
        Plain, or compressed with gzip, bzip2 or xz.
    target : column, or None for no labels
        By default the column named target, label or class, or else the last. Without a header it
        is the first, if that alone holds classes.
    like : Dataset, Model or fitted estimator, optional
        The training data, or its model. Its columns are then found by name, and read as it read
        them. The target is read if it is there.
    fill_missing : bool
        Accept missing cells. `Dataset.train` then stores each column's median, or its commonest
        text, in the model, which fills them in.
    text : column, or a list of them
        Those to read as text though they hold numbers.
    ignore : column, or a list of them
        Those to leave out.
    header : bool or int, optional
        Whether the first row names the columns, or the line that does, counted from 1. By default
        it is found from the contents, like the next two.
    separator : str, optional
        The one character between cells.
    decimal : {"point", "comma"}, optional
        The decimal mark. "." and "," mean the same.
    encoding : str, optional
        By default UTF-8, or UTF-16 with its byte-order mark.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        With the file, the row, the column and the cause, if a cell is wrong or ambiguous.
    """
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise _checks.refuse("separator", "one character, and no quote or line end", separator)
    if not isinstance(header, bool | None):
        header = _checks.integer("header", header, at_least=1)
    if decimal is not None:
        marks = {"point": ".", "comma": ",", ".": ".", ",": ","}
        decimal = marks[_checks.choice("decimal", decimal, marks)]
    if like is not None and (fill_missing or _listed(text) or _listed(ignore)):
        raise ValueError("With `like`, the training data decides fill_missing, text and ignore.")
    known, text_labels = (None, False) if like is None else _expected(like)
    with reading(file) as source:
        names = known.names if known and known.names else ()
        sheet = read_sheet(
            source, header=header, separator=separator, encoding=encoding, known_names=names
        )
    if known is not None:
        return _read_for_prediction(sheet, known, target, decimal, text_labels)
    as_text, ignored = ({_position(sheet, c) for c in _listed(some)} for some in (text, ignore))
    fill_missing = _checks.flag("fill_missing", fill_missing)
    return _read_for_training(sheet, target, decimal, as_text, ignored, fill_missing)
