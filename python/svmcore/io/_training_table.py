"""A sheet as training data: the role of each column, and the preparation that it calls for."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from .._base import _spelling
from .._base._advice import Advice
from .._base._column import matches
from .._model.preparation import Layout, Preparation
from .._model.raw_table import RawTable, look_up
from . import _doubts
from ._contents import Contents, looks_like_classes, whole_if_possible
from ._kinds import Kinds, Values, find_decimal
from ._request import Heading, Request
from ._sheet import Sheet
from ._summary_rows import question_last_row

_USUAL_TARGETS = ("target", "label", "class")


def _usual_targets(heading: Heading, among: Collection[int]) -> list[int]:
    return [at for at in among if heading.labels[at].casefold() in _USUAL_TARGETS]


def verbatim(heading: Heading, request: Request) -> set[int]:
    """The columns whose cells may be needed as they were written."""
    named = {*heading.positions((*request.text, *request.ignore, *request.sides.values()))}
    if request.targets is not None:
        return named | {*heading.positions(request.targets)}
    rest = [at for at in range(heading.width) if at not in named]
    return named | {*_usual_targets(heading, rest), *rest[-1:], *rest[: not heading.names]}


def _used_columns(sheet: Sheet, others: Collection[int]) -> list[int]:
    """Without a name, an empty column is a spacer, and a first one is a data frame's index."""
    heading, used = sheet.heading, []
    for at, column in sheet.columns.items():
        name = heading.names[at] if heading.names else ""
        if at in others:
            continue
        if not name and heading.names and at == 0:
            sheet.note(at, "row names")
        elif not name and column.blanks().all():
            sheet.note(at, "empty")
        else:
            used.append(at)
    names: set[str] = set()
    for name in (heading.labels[at] for at in used):
        if name in names:
            raise sheet.origin.fault(f"several columns have the name {name!r}")
        names.add(name)
    return used


def _default_target(sheet: Sheet, kinds: Kinds, used: list[int]) -> int:
    """A column with a usual name; or the last; or the first, if only that can hold classes."""
    if sheet.heading.names:
        named = _usual_targets(sheet.heading, used)
        return named[0] if len(named) == 1 else used[-1]

    def could_be_classes(at: int) -> bool:
        values = sheet.columns[at].numbers(kinds.decimal)
        return kinds.is_text(at) or looks_like_classes(values[np.isfinite(values)])

    only_first = not any(map(could_be_classes, reversed(used[1:]))) and could_be_classes(used[0])
    return used[0] if only_first else used[-1]


def _target(sheet: Sheet, kinds: Kinds, at: int, *, literally: bool) -> Values:
    """Labels stay as they were written, and so TRUE and 007 stay text."""
    column = sheet.columns[at]
    is_text = literally or kinds.is_text(at)
    if not is_text and column.stored_as == "text":
        values = column.numbers(kinds.decimal)
        is_text = not (values % 1 > 0).any() if sheet.separator is None else False
        is_text = is_text or bool(matches(column.cells, _spelling.PADDED).any())
    if is_text:
        return kinds.text(at, literally=literally)
    return Values(column.stored_as.replace("text", "number"), kinds.numbers(at))


def _labels(sheet: Sheet, kinds: Kinds, request: Request, targets: list[int]) -> np.ndarray:
    text = sheet.heading.positions(request.text)

    found = [_target(sheet, kinds, at, literally=at in text) for at in targets]
    table = np.column_stack([values.numbers for values in found])
    if request.skip_unlabelled and (gaps := np.asarray(np.isnan(table).any(axis=1))).any():
        if gaps.all():
            raise sheet.origin.fault(f"no row has a value in {sheet.heading.title(targets[0])}")
        sheet.leave_out(gaps, "without a target")
        return _labels(sheet, kinds, request, targets)
    skip = sheet.origin.option("skip_unlabelled=True", "--skip-unlabelled")
    sheet.refuse_gaps(
        targets, table, f"A label is never filled in: leave such rows out with {skip}"
    )
    columns = []
    for at, values in zip(targets, found, strict=True):
        sheet.note(at, "target", values.kind, values.numbers)
        if values.levels is None:
            y = values.numbers
            columns.append(y.astype(bool) if values.kind == "boolean" else whole_if_possible(y))
            _doubts.warn_of([*_doubts.placeholder_numbers(sheet, [at], y[:, None])])
            continue
        doubts = [
            _doubts.other_spelling(sheet, at, values.levels, letters=1 + (len(values.levels) > 8))
        ]
        doubts += [] if at in text else [_doubts.numbers_as_text(sheet, at, values.levels)]
        _doubts.warn_of([*filter(None, doubts)])
        columns.append(look_up(values.levels, values.numbers, None))
    if len(columns) == 1:
        return columns[0]
    for place, at in enumerate(targets):
        if columns[place].dtype.kind == "O":
            columns[place] = _as_indicator(sheet, at, columns[place])
    return np.column_stack(columns)


def _as_indicator(sheet: Sheet, at: int, labels: np.ndarray) -> np.ndarray:
    values = sheet.columns[at].numbers_or_truths(also_yes_and_no=True)
    if (bad := np.isinf(values)).any():
        rule = "with several targets, each must hold numbers, true and false, or yes and no"
        raise sheet.fault(at, int(bad.argmax()), f"{labels[bad][0]!r:.40} is text, but {rule}")
    return whole_if_possible(values)


def _side_column(sheet: Sheet, kinds: Kinds, role: str, at: int) -> np.ndarray:
    if role == "weight":
        values = Values("number", kinds.numbers(at, truths=True, remedy=False))
        if (negative := values.numbers < 0).any():
            raise sheet.fault(at, int(negative.argmax()), "a weight must not be negative")
    else:
        values = kinds.text(at, literally=True) if role == "groups" else kinds.read(at)
    if role == "time" and values.levels is not None:
        cause = f"{sheet.heading.title(at)} cannot order the rows in time, since it is text"
        raise sheet.origin.fault(cause)
    sheet.refuse_gaps([at], values.numbers[:, None], f"Each row needs its {role.rstrip('s')}")
    sheet.note(at, role, values.kind, values.numbers)
    return values.numbers


class _Features:
    """Reads columns into one table, and lets go of each, so that both are not held whole."""

    def __init__(self, sheet: Sheet, kinds: Kinds, request: Request, positions: list[int]) -> None:
        self._sheet, self._positions = sheet, positions
        self.numbers = np.empty((len(sheet), len(positions)), order="F")
        self.found: list[Values] = []
        self.advice: list[Advice] = []
        self._doubts: dict[str, list[Advice | None]] = defaultdict(list)
        text = {*sheet.heading.positions(request.text)}
        for place, at in enumerate(positions):
            values = kinds.text(at, literally=True) if at in text else kinds.read(at)
            self._question(at, values, as_asked=at in text)
            order = values.format if values.format != values.kind else None
            sheet.note(at, "feature", values.kind + f", {order}" * bool(order), values.numbers)
            self.numbers[:, place] = values.numbers
            self.found.append(Values(values.kind, np.empty(0), values.levels, values.format))
            del sheet.columns[at]
            if len(sheet) > 2**16:
                pa.default_memory_pool().release_unused()

    def _question(self, at: int, values: Values, *, as_asked: bool) -> None:
        sheet, doubts = self._sheet, self._doubts
        if values.kind == "number":
            doubts["id"].append(_doubts.identifier(sheet, at, values.numbers))
            doubts["code"].append(_doubts.padded_codes(sheet, at))
        if not values.levels:
            return
        indicators = None if as_asked else _doubts.many_indicators(sheet, at, values.levels)
        if advice := indicators or _doubts.other_spelling(sheet, at, values.levels):
            self.advice.append(advice)
        if not as_asked:
            doubts["amounts"].append(_doubts.numbers_as_text(sheet, at, values.levels))
            doubts["dates"].append(_doubts.dates_as_text(sheet, at, values.levels))
            doubts["NA"].append(_doubts.code_taken_as_missing(sheet, at, values))

    def warn(self, request: Request) -> None:
        sheet = self._sheet
        for doubts in self._doubts.values():
            _doubts.warn_of([*filter(None, doubts)])
        plain = [place for place, values in enumerate(self.found) if values.kind == "number"]
        # Neighbouring columns can be looked at without a copy.
        for run in np.split(plain, np.flatnonzero(np.diff(plain) > 1) + 1) if plain else ():
            places = slice(run[0], run[-1] + 1)
            found = _doubts.placeholder_numbers(
                sheet, self._positions[places], self.numbers[:, places]
            )
            self._doubts["placeholder"] += found
        _doubts.warn_of([*filter(None, self._doubts["placeholder"])])
        question_last_row(sheet, self.numbers, plain)
        if sheet.heading.names is None and request.header is None:
            _doubts.header_of_numbers(sheet, self.numbers[:1000, plain])


def _check_gaps(sheet: Sheet, request: Request, positions: list[int], numbers: np.ndarray) -> None:
    origin = sheet.origin
    for at in positions:
        if sheet.roles[at]["missing"] == len(sheet):
            cause = f"has no values: leave it out with {origin.flag('ignore')}"
            raise origin.fault(f"{sheet.heading.title(at)} {cause}")
    if not request.fill_missing and any(sheet.roles[at]["missing"] for at in positions):
        fill = origin.option("fill_missing=True", "--fill-missing")
        remedy = f"Use {fill} to fill in the training medians, or {origin.flag('missing')} to say "
        sheet.refuse_gaps(positions, numbers, remedy + "which spellings mean a missing value")


def read_for_training(sheet: Sheet, request: Request) -> Contents:
    heading = sheet.heading
    ignored, text = ({*heading.positions(keys)} for keys in (request.ignore, request.text))
    sides = {role: heading.position(key) for role, key in request.sides.items()}
    used = _used_columns(sheet, {*ignored, *sides.values()})
    for at in ignored:
        sheet.note(at, "ignored")
    numeric = [at for at in (*used, *sides.values()) if at not in text]
    kinds = Kinds(sheet, request, find_decimal(sheet, request, numeric))
    if request.targets is None:
        targets = [_default_target(sheet, kinds, used)] if used else []
    else:
        targets = heading.positions(request.targets)
    taken = [*targets, *sides.values()]
    if len(set(taken)) < len(taken):
        twice = next(at for at in taken if taken.count(at) > 1)
        raise sheet.origin.fault(f"{heading.title(twice)} is given two roles")
    positions = sorted({*used} - {*targets})
    if not positions:
        split = f", with {sheet.separator!r} as the separator" if sheet.separator else ""
        raise sheet.origin.fault(f"there is no column of features{split}")

    y = _labels(sheet, kinds, request, targets) if targets else None
    side_values = {role: _side_column(sheet, kinds, role, at) for role, at in sides.items()}
    features = _Features(sheet, kinds, request, positions)
    _check_gaps(sheet, request, positions, features.numbers)
    features.warn(request)

    table = RawTable(features.numbers, tuple(values.levels for values in features.found))
    formats = tuple(values.format for values in features.found)
    named = [(at, heading.labels[at] if heading.names else None) for at in targets]
    # Without text, the usual spellings go without saying, and so 0.1.0 can read the model's file.
    is_implied = request.missing == _spelling.USUAL_MISSING and not any(table.levels)
    preparation = Preparation(
        width=len(positions),
        layout=Layout(
            positions=tuple(positions),
            columns=heading.width,
            target_position=named[0][0] if named else None,
            target_name=named[0][1] if named else None,
            further_targets=tuple(named[1:]),
            decimal=kinds.decimal,
        ),
        names=tuple(heading.labels[at] for at in positions) if heading.names else None,
        levels=table.levels if any(table.levels) else None,
        fill=np.zeros(len(positions)) if request.fill_missing else None,
        formats=formats if any(formats) else None,
        missing=None if is_implied else request.missing,
    )
    if request.fill_missing:
        preparation = preparation.learnt_from(table)
    advice = tuple(_doubts.abridged(features.advice))
    return Contents(table, y, preparation, sheet.account(kinds.decimal), advice, side_values)
