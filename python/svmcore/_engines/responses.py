"""What a fit knows of its rows besides X: the checked y and weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._base import _checks, _data
from .._base._advice import USE_REGRESSION, Advice
from .._base._copies import replaced
from .._base._types import ClassWeight, Column, Features, Floats, Integers
from .._spec.options import Options
from .._spec.outputs import MOST_OUTPUTS, output_scheme, quantile_scheme
from .._spec.schemes import Scheme, scheme_for
from .._spec.tasks import TASKS
from ..kernels import Kernel, Linear

_FEW_ROWS = 20


def _question_classes(scheme: Scheme, rows: int) -> None:
    """Very many classes are most often the targets of a regression, or the rows' names."""
    found = f"y has {scheme.classes:,} different labels in {rows:,} rows"
    question = f"Is this a regression, or the wrong column? {USE_REGRESSION}"
    if scheme.classes > scheme.most_classes:
        raise ValueError(
            f"{found}, which is above the limit of {scheme.most_classes:,} classes with one "
            f"function for each {scheme.unit}. {question}"
        )
    if rows > _FEW_ROWS and 2 * scheme.classes > rows + 1:
        Advice(f"{found}, so the classes have fewer than two rows on average. {question}").warn()


def _scheme_for(options: Options, kernel: Kernel, classes: int) -> Scheme:
    has_vectors = options.task.is_kernel_machine or not isinstance(kernel, Linear)
    return scheme_for(options.task, classes, options.multi_class, has_vectors=has_vectors)


def _count_columns(y: Column | None) -> int:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape  # type: ignore[union-attr]
    return max(int(shape[1]), 1) if len(shape) == 2 else 1


def refuse_columns(y: Column | None, caller: str) -> None:
    if (columns := _count_columns(y)) > 1:
        raise ValueError(
            f"y should be a 1d array, but it has {columns} columns, and {caller} does not support "
            "several outputs. Give it one column at a time."
        )


def _outputs(y: Column, rows: int, options: Options) -> Floats:
    """A y of several columns as [column, row]. Labels become +1 and -1."""
    task = options.task
    if not task.takes_columns:
        able = [t.name for t in TASKS.values() if t.takes_columns and t.target is task.target]
        refuse_columns(y, f"task={task.name!r}, unlike {', '.join(map(repr, able))},")
    if options.cell_size is not None:
        refuse_columns(y, "a fit with cells")
    if (columns := _count_columns(y)) > MOST_OUTPUTS:
        raise ValueError(
            f"y has {columns:,} columns, which is above the limit of {MOST_OUTPUTS:,}."
        )
    rule = (
        "A y of several columns must be an indicator matrix of 0 and 1, with a column for each "
        "label. For lists of labels use sklearn.preprocessing.MultiLabelBinarizer, and for columns "
        "of many classes sklearn.multioutput.MultiOutputClassifier."
    )
    try:
        table = _data.vectors(y, "y")
    except _checks.ParameterError as error:
        raise _checks.ParameterError(
            f"{error}. {rule}" if task.classifies else str(error)
        ) from None
    if table.shape[0] != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {rows} and {table.shape[0]}."
        )
    table = _data.dense(table)
    if not task.classifies:
        return np.asarray(table, np.float64).T
    if (odd := (table != 0) & (table != 1)).any():
        row, column = np.unravel_index(odd.argmax(), odd.shape)
        raise ValueError(f"y has {table[row, column]:g} in row {row}, column {column}. {rule}")
    return np.where(table, 1.0, -1.0).T


def label_factors(class_weight: ClassWeight, targets: Floats, weights: Floats) -> Floats:
    """[label, absent or present]: what `class_weight` comes to in a separate fit of each label."""
    totals = np.stack([(targets < 0) @ weights, (targets > 0) @ weights], axis=1)
    return np.array([_data.class_weights(class_weight, np.arange(2), own) for own in totals])


@dataclass(frozen=True, kw_only=True, eq=False)
class Responses:
    classes: np.ndarray | None  # with many labels, the numbers of their columns
    class_factors: Floats
    scheme: Scheme
    codes: Integers
    targets: Floats  # by row, or [slot, row] if y has several columns
    weights: Floats
    # [slot, negative or positive]: with many labels or quantiles, a further factor in the bound of
    # a dual coefficient, by its sign.
    side_factors: Floats | None = None

    @classmethod
    def checked(
        cls,
        y: Column | None,
        sample_weight: Column | None,
        count: int,
        kernel: Kernel,
        options: Options,
    ) -> Self:
        task, y = options.task, _data.on_host(y)
        weights = _data.sample_weights(_data.on_host(sample_weight), count)
        classes, codes, class_factors = None, np.zeros(count, np.int64), np.ones(1)
        side_factors = None
        if y is not None and not task.detects_outliers and _count_columns(y) > 1:
            targets = _outputs(y, count, options)
            scheme = output_scheme(task, len(targets))
            if task.classifies:
                classes = np.arange(len(targets))
                side_factors = label_factors(options.class_weight, targets, weights)
        elif task.classifies:
            classes, codes = _data.labels(y, count)
            scheme = _scheme_for(options, kernel, len(classes))
            _question_classes(scheme, count)
            targets = codes.astype(np.float64)
            totals = np.bincount(codes, weights)
            class_factors = _data.class_weights(options.class_weight, classes, totals)
        else:
            scheme = _scheme_for(options, kernel, 1)
            targets = _data.numbers(y, count) if task.is_regression else np.zeros(count)
        if task.takes("quantiles"):
            scheme = quantile_scheme(options.quantiles)
            side_factors = np.array([(1 - level, level) for level in scheme.quantiles])
        return cls(
            classes=classes,
            class_factors=class_factors,
            scheme=scheme,
            codes=codes,
            targets=targets,
            weights=weights,
            side_factors=side_factors,
        )

    def take(self, rows: Integers) -> Self:
        """Those of some rows. The classes remain those of all."""
        targets = self.targets[..., rows]
        return replaced(self, codes=self.codes[rows], targets=targets, weights=self.weights[rows])

    def distinct_rows(self, X: Features, threads: int) -> tuple[Integers, Integers]:
        """One row for each distinct pair of features and targets, and each row's place there."""

        def distinct(table: Features, keys: Floats) -> tuple[Integers, Integers]:
            by_class = self.scheme.classes > 1
            return _core.distinct_rows(
                _data.table(table), keys, self.weights, by_class, (), threads
            )

        if self.targets.ndim == 1:
            return distinct(X, self.targets)
        Y, no_keys = self.targets.T, np.zeros(len(self.weights))
        rows, place = distinct(X, no_keys)
        copies = np.flatnonzero((place >= 0) & (rows[place] != np.arange(len(place))))
        if np.array_equal(Y[copies], Y[rows[place[copies]]]):
            return rows, place
        return distinct(X, distinct(np.ascontiguousarray(Y), no_keys)[1].astype(float))
