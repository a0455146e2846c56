"""A sheet as rows to predict: its columns are found by name, and read as training read them."""

import dataclasses
import functools

import numpy as np

from .._base import _spelling
from .._model.preparation import Preparation
from .._model.raw_table import Levels, RawTable, look_up, read_moments
from ._contents import Contents, has_label, unknown_labels, whole_if_possible
from ._kinds import Kinds, find_decimal, order_remedy
from ._request import Heading, Request, Trained
from ._sheet import Sheet


def _by_name(heading: Heading, names: tuple[str, ...]) -> list[int]:
    found = [heading.index.find(name) for name in names]
    if lacking := [name for name, at in zip(names, found, strict=True) if at is None]:
        raise heading.origin.fault(
            f"the model needs the column(s) {lacking!r:.300}, which it lacks. Its columns are "
            f"{heading.labels!r:.300}"
        )
    for name in filter(heading.index.is_repeated, names):
        raise heading.origin.fault(f"several columns have the name {name!r}")
    return [at for at in found if at is not None]


def _match(heading: Heading, known: Preparation, request: Request) -> tuple[list[int], list[int]]:
    """The positions of the model's features, and of the targets if they are here."""
    layout, count = known.layout, heading.width
    targets = heading.positions(request.targets or ())
    trained = [at for at, _ in layout.targets]
    if heading.names and known.names:
        found = [heading.index.find(name or "") for _, name in layout.targets]
        if not targets and None not in found:
            targets = [at for at in found if at is not None]
        return _by_name(heading, known.names), targets
    if not targets and count == layout.columns:
        return list(layout.positions), trained
    if not targets and trained and count == layout.columns - len(trained):
        return [at - sum(at > other for other in trained) for at in layout.positions], []
    features = [at for at in range(count) if at not in targets]
    if len(features) != known.width:
        others = heading.positions(request.keep) + [0] * bool(
            heading.names and not heading.names[0]
        )
        features = [at for at in features if at not in others]
    if len(features) != known.width:
        cause = f"there are {count - len(targets)} columns, but the model takes {known.width}"
        option = heading.origin.flag("target")
        raise heading.origin.fault(f"{cause}. If one holds the labels, name it with {option}")
    return features, targets


def verbatim(heading: Heading, request: Request, like: Trained) -> set[int]:
    """The columns whose cells are needed as they were written, or are not needed at all."""
    positions, _ = _match(heading, like.preparation, request)
    levels = like.preparation.levels_by_column
    numeric = {at for at, known in zip(positions, levels, strict=True) if known is None}
    return {*range(heading.width)} - numeric | {*heading.positions(request.keep)}


def _labels(sheet: Sheet, kinds: Kinds, at: int, like: Trained) -> np.ndarray:
    """A row without a label has None, or NaN among numbers."""
    column, classes = sheet.columns[at], like.classes
    if classes is None or classes.dtype.kind in "biuf":
        values = column.numbers_or_truths(kinds.decimal)
        if classes is None or not np.isinf(values).any():
            values = kinds.numbers(at, truths=True, remedy=False)
            are_truths = classes is not None and classes.dtype.kind == "b"
            if are_truths and np.isin(values, (0, 1)).all():
                return values.astype(bool)
            return whole_if_possible(values)
    known = list(dict.fromkeys(classes.tolist()))
    spellings = [_spelling.spelled(label) for label in known]
    levels, codes = column.text(spellings)
    found = _spelling.find_values(levels, spellings)
    labels = [level if k < 0 else known[k] for level, k in zip(levels, found, strict=True)]
    return look_up(labels, codes, None)


def _targets(sheet: Sheet, kinds: Kinds, targets: list[int], like: Trained) -> np.ndarray | None:
    if len(targets) > 1:
        read = (
            sheet.columns[at].numbers_or_truths(kinds.decimal, also_yes_and_no=True)
            for at in targets
        )
        y = np.column_stack([*read])
        for at, values in zip(targets, y.T, strict=True):
            if np.isinf(values).any():
                kinds.numbers(at, truths=True, remedy=False)
        return None if not has_label(y).any() else whole_if_possible(y)
    y = _labels(sheet, kinds, targets[0], like)
    if (
        like.checks_labels
        and like.classes is not None
        and (doubt := unknown_labels(y, like.classes))
    ):
        sheet.advice(targets[0], doubt).warn()
    return y if has_label(y).any() else None


def read_for_prediction(sheet: Sheet, request: Request, like: Trained) -> Contents:
    known, heading = like.preparation, sheet.heading
    positions, targets = _match(heading, known, request)
    if request.targets == ():
        targets = []
    formats = known.formats or (None,) * known.width
    wanted = list(zip(positions, known.levels_by_column, formats, strict=True))
    numeric = [at for at, levels, moments in wanted if levels is None and moments is None]
    numeric += targets if like.classes is None or like.classes.dtype.kind not in "OU" else []
    kinds = Kinds(sheet, request, find_decimal(sheet, request, numeric))
    y = _targets(sheet, kinds, targets, like) if targets else None
    if request.skip_unlabelled and y is not None:
        sheet.leave_out(~has_label(y), "without a target")
        y = _targets(sheet, kinds, targets, dataclasses.replace(like, checks_labels=False))
    for at in targets:
        sheet.note(at, "target")
    kept = {}
    for at in heading.positions(request.keep):
        levels, codes = sheet.columns[at].text(None)
        kept[heading.labels[at]] = look_up(levels, codes, None)

    numbers = np.empty((len(sheet), known.width), order="F")
    found: list[Levels | None] = [None] * known.width
    for place, (at, trained, moments) in enumerate(wanted):
        column, fault = sheet.columns[at], functools.partial(sheet.fault, at)
        if trained is not None:
            found[place], values = column.text(trained)
        elif moments is not None:
            values = read_moments(column, moments, request.dates, fault, order_remedy(sheet))
        else:
            values = kinds.numbers(at, truths=True, remedy=False)
        numbers[:, place] = values
        sheet.note(at, "feature", "text" if trained else moments or "number", values)
    if known.fill is None:
        fill = sheet.origin.option("fill_missing=True", "--fill-missing")
        remedy = f"If the training data is read with {fill}, its model fills it in"
        sheet.refuse_gaps(positions, numbers, remedy)
    preparation = dataclasses.replace(known, scaling=None)
    account = sheet.account(kinds.decimal)
    return Contents(RawTable(numbers, tuple(found)), y, preparation, account, kept=kept)
