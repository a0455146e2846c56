"""The caller's rows as the solver sees them, and the way back.

Rows of weight zero are dropped and equal rows are merged into one weighted "member". Members are
sorted by class, and within a class by their contents. So weights, repetition and the order of the
rows cannot change a result.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._base import _data
from .._base._advice import Advice
from .._spec import _pairs
from .._spec.options import CLASSIFYING
from ..kernels import Linear
from ..kernels._base import Kernel, WeightedRows
from ..kernels._external import Precomputed

_MOST_CLASSES_IN_PAIRS = 2**13  # 34 million pairs, whose fit takes about 10 GB at one row a class
_MOST_CLASSES = 2**16  # with one function for each
_FEW_ROWS = 20


@dataclass(frozen=True)
class Coefficients:
    """Dual coefficients by member. See `Coefficients` in src/cpp/training/pairwise.hpp."""

    support: np.ndarray
    values: np.ndarray
    kernel_sums: np.ndarray | None = None


def is_float_table(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.ndim == 2 and X.dtype in (np.float32, np.float64) and X.strides[1] == X.itemsize
    return _data.is_sparse(X)


def _question_classes(classes: int, rows: int, scheme: str | None) -> None:
    """Very many classes are most often the targets of a regression, or the rows' names."""
    found = f"y has {classes:,} different labels in {rows:,} rows"
    question = "Is this a regression, or the wrong column?"
    most, how = _MOST_CLASSES, "with one function for each class"
    if scheme == "ovo":
        most, how = _MOST_CLASSES_IN_PAIRS, "with one function for each pair"
    if classes > most:
        raise ValueError(f"{found}, which is above the limit of {most:,} classes {how}. {question}")
    if rows > _FEW_ROWS and 2 * classes > rows + 1:
        Advice(f"{found}, so the classes have fewer than two rows on average. {question}").warn()


class TrainingSet:
    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        task: str,
        kernel: Kernel,
        sample_weight: Any = None,
        class_weight: Any = None,
        threads: int = 1,
    ) -> None:
        X, y, sample_weight = map(_data.on_host, (X, y, sample_weight))
        self.feature_names = _data.feature_names(X)
        self.X = self._accept(X, kernel, threads)
        count = _data.count_rows(self.X)
        self.row_weights = _data.sample_weights(sample_weight, count)
        self.classes: np.ndarray | None = None
        self.row_codes = np.zeros(count, np.int64)
        if task in CLASSIFYING:
            self.classes, self.row_codes = _data.labels(y, count)
            classes, has_vectors = len(self.classes), not isinstance(kernel, Linear)
            scheme = _pairs.multiclass_scheme(task, classes, has_vectors=has_vectors)
            _question_classes(classes, count, scheme)
            targets = self.row_codes.astype(np.float64)
            totals = np.bincount(self.row_codes, self.row_weights)
            self.class_factors = _data.class_weights(class_weight, self.classes, totals)
        elif class_weight is not None:
            raise ValueError(f"class_weight applies to classification, not to task={task!r}.")
        else:
            targets = np.zeros(count) if task == "one_class" else _data.numbers(y, count)
            self.class_factors = np.ones(1)

        self.has_features = is_float_table(self.X) and not isinstance(kernel, Precomputed)
        if self.has_features:
            self.rows, self.member_of_row = _core.distinct_rows(
                _data.table(self.X), targets, self.row_weights, task in CLASSIFYING, threads
            )
        else:
            used = np.flatnonzero(self.row_weights)
            self.rows = used[np.argsort(self.row_codes[used], kind="stable")]
            self.member_of_row = np.full(count, -1)
            self.member_of_row[self.rows] = np.arange(len(self.rows))

        self.targets = targets[self.rows]
        self.codes = self.row_codes[self.rows]
        self.class_starts = np.searchsorted(self.codes, np.arange(len(self.class_factors) + 1))
        self.sample_weights = self.merge(self.row_weights)
        self.weights = self.sample_weights * self.class_factors[self.codes]

    def _accept(self, X: Any, kernel: Kernel, threads: int) -> Any:
        return kernel._accept(X, "X", threads)

    def __len__(self) -> int:
        return len(self.rows)

    def merge(self, row_values: np.ndarray) -> np.ndarray:
        """The sum of `row_values` over the rows of each member."""
        return np.bincount(self.member_of_row + 1, row_values, len(self) + 1)[1:]

    def resolve(self, kernel: Kernel, threads: int) -> Kernel:
        # With weight in only one class there is nothing to optimise, so any kernel will do.
        optimises = self.classes is None or np.count_nonzero(self.class_totals()) > 1
        return kernel._resolve(
            WeightedRows(
                self.X,
                self.rows,
                self.sample_weights,
                threads,
                self.feature_names,
                must_be_symmetric=bool(optimises),
            )
        )

    def class_totals(self) -> np.ndarray:
        return np.bincount(self.codes, self.weights, len(self.class_factors))

    def to_members(self, support: np.ndarray, values: np.ndarray) -> Coefficients:
        """Coefficients by member, from ones by row. Rows that do not exist here are left out."""
        inside = support < len(self.member_of_row)
        members = self.member_of_row[support[inside]]
        distinct, place = np.unique(members[members >= 0], return_inverse=True)
        merged = np.zeros((len(distinct), len(values)))
        np.add.at(merged, place, values[:, inside][:, members >= 0].T)
        return Coefficients(distinct, merged.T)

    def to_rows(self, found: Coefficients, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The supporting rows, by class and then by number, and their coefficients."""
        place = np.full(len(self) + 1, -1)
        place[found.support] = np.arange(len(found.support))
        rows = np.flatnonzero(place[self.member_of_row] >= 0)
        rows = rows[np.argsort(self.row_codes[rows], kind="stable")]
        members = self.member_of_row[rows]
        values = found.values[:, place[members]]
        if len(rows) == len(found.support):
            return rows, values
        shared = np.flatnonzero(np.bincount(members)[members] > 1)
        shared = shared[np.argsort(members[shared], kind="stable")]
        values[:, shared] = self._share_out(rows[shared], values[:, shared], boxes)
        supporting = values.any(axis=0)
        return rows[supporting], values[:, supporting]

    def _share_out(self, rows: np.ndarray, totals: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Divide each member's coefficient among its rows, which are adjacent in `rows`.

        Rows are filled to their bound one after another, which leaves the fewest support vectors.
        """
        members, codes = self.member_of_row[rows], self.row_codes[rows]
        share = self.row_weights[rows] / self.sample_weights[members]
        if np.isinf(boxes).any():
            return totals * share
        passed = np.cumsum(share) - share
        before = passed - passed[np.searchsorted(members, members)]
        box = boxes[_pairs.pair_in_slot(len(self.class_factors))[:, codes]]
        bound = box * self.class_factors[codes] * self.row_weights[rows]
        whole = box * self.weights[members]
        left = np.abs(totals) - whole * before
        rounding = np.where(np.abs(totals) >= whole * (1 - 1e-12), np.inf, 1e-12 * np.abs(totals))
        sizes = np.where(left >= bound - rounding, bound, np.where(left > rounding, left, 0))
        return np.sign(totals) * sizes
