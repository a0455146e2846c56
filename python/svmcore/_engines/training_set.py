"""The caller's rows as the solver sees them, and the way back.

Rows of weight zero are dropped and equal rows are merged into one weighted "member". Members are
sorted by class, and within a class by their contents. So weights, repetition and the order of the
rows cannot change a result.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base import _data
from .._base._copies import replaced
from .._base._types import Booleans, ClassWeight, Column, Floats, Integers, Samples
from .._spec.options import Options
from .._spec.schemes import Scheme
from ..kernels._base import Kernel, WeightedRows
from ..kernels._external import Precomputed
from .responses import Responses, label_factors
from .solution import Coefficients


def is_float_table(X: object) -> bool:
    if isinstance(X, np.ndarray):
        return X.ndim == 2 and X.dtype in (np.float32, np.float64) and X.strides[1] == X.itemsize
    return _data.is_sparse(X)


def _merged(row_values: Floats, member_of_row: Integers, members: int) -> Floats:
    return np.bincount(member_of_row + 1, row_values, members + 1)[1:].astype(float, copy=False)


def _sums_before(values: Floats, members: Integers) -> Floats:
    """The sum of the earlier values of the same member. No other member's rounding enters it."""
    sums = np.where(np.diff(members, prepend=-1) == 0, np.roll(values, 1), 0)
    step = 1
    while (same := members[step:] == members[:-step]).any():
        sums[step:] += np.where(same, sums[:-step], 0)
        step *= 2
    return sums


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSet:
    """Make one with `checked`. Without classes, all rows count as being of one."""

    X: Any  # in the form that the kernel reads
    feature_names: tuple[str, ...] | None
    has_features: bool  # whether X is a table of them
    classes: np.ndarray | None
    class_factors: Floats  # what class_weight came to
    side_factors: Floats | None  # see Responses
    scheme: Scheme

    # By row.
    row_codes: Integers  # the position of its class
    row_weights: Floats
    member_of_row: Integers  # -1 if it was dropped

    # By member.
    rows: Integers  # one that it stands for
    copies: Integers  # how many it stands for
    codes: Integers
    targets: Floats  # [slot, member] if y has several columns
    sample_weights: Floats
    weights: Floats  # times the class's factor
    class_starts: Integers  # where each class's members begin, and the last one's end

    @classmethod
    def checked(
        cls,
        X: Samples,
        y: Column | None,
        kernel: Kernel,
        options: Options,
        *,
        sample_weight: Column | None = None,
        threads: int = 1,
    ) -> Self:
        samples, feature_names = cls._accept(_data.on_host(X), kernel, threads)
        responses = Responses.checked(y, sample_weight, _data.count_rows(samples), kernel, options)
        return cls.of(samples, responses, kernel, threads, feature_names)

    @classmethod
    def of(
        cls,
        samples: Any,
        responses: Responses,
        kernel: Kernel,
        threads: int,
        feature_names: tuple[str, ...] | None = None,
    ) -> Self:
        """From samples that the kernel has accepted."""
        classes, class_factors, scheme = (
            responses.classes,
            responses.class_factors,
            responses.scheme,
        )
        row_codes, targets, row_weights = responses.codes, responses.targets, responses.weights
        has_features = is_float_table(samples) and not isinstance(kernel, Precomputed)
        if has_features:
            rows, member_of_row = responses.distinct_rows(samples, threads)
        else:
            used = np.flatnonzero(row_weights)
            rows = used[np.argsort(row_codes[used], kind="stable")]
            member_of_row = np.full(len(row_weights), -1)
            member_of_row[rows] = np.arange(len(rows))

        # Where the three kinds of weight are equal, they share one array.
        codes, sample_weights = row_codes[rows], row_weights
        if len(rows) < len(row_weights) or np.ptp(row_weights) > 0:
            sample_weights = _merged(row_weights, member_of_row, len(rows))
        has_factors = (class_factors != 1).any()
        return cls(
            X=samples,
            feature_names=feature_names,
            has_features=has_features,
            classes=classes,
            class_factors=class_factors,
            side_factors=responses.side_factors,
            scheme=scheme,
            row_codes=row_codes,
            row_weights=row_weights,
            member_of_row=member_of_row,
            rows=rows,
            copies=np.bincount(member_of_row + 1)[1:],
            codes=codes,
            targets=targets.T.take(rows, axis=0).T,
            sample_weights=sample_weights,
            weights=sample_weights * class_factors[codes] if has_factors else sample_weights,
            class_starts=np.searchsorted(codes, np.arange(scheme.classes + 1)),
        )

    @classmethod
    def _accept(
        cls, X: Samples, kernel: Kernel, threads: int
    ) -> tuple[Any, tuple[str, ...] | None]:
        """The checked samples, and the names of their columns."""
        return kernel._accept(X, "X", threads), _data.feature_names(X)

    def with_weights(self, row_weights: Floats, class_weight: ClassWeight = None) -> Self:
        """The same members, which the same kernel store can serve. "balanced" is taken anew."""
        sample_weights, factors = self.merge(row_weights), self.class_factors
        sides = self.side_factors
        if self.has_labels and isinstance(class_weight, str):
            sides = label_factors(class_weight, self.targets, sample_weights)
        elif self.classes is not None and isinstance(class_weight, str):
            totals = np.bincount(self.row_codes, row_weights, len(self.classes))
            factors = _data.class_weights(class_weight, self.classes, totals)
        return replaced(
            self,
            row_weights=row_weights,
            class_factors=factors,
            side_factors=sides,
            sample_weights=sample_weights,
            weights=sample_weights * factors[self.codes],
        )

    def without(self, held_out: Booleans) -> Self:
        """The same members, of which the marked ones have no weight."""
        return self.with_weights(np.where(held_out[self.member_of_row], 0, self.row_weights))

    def with_targets(self, targets: Floats) -> Self:
        return replaced(self, targets=targets)

    def unmerged(self) -> Self:
        """The same rows, each as a member of its own."""
        used = np.flatnonzero(self.member_of_row >= 0)
        rows = used[np.argsort(self.member_of_row[used], kind="stable")]
        member_of_row, codes = np.full_like(self.member_of_row, -1), self.row_codes[rows]
        member_of_row[rows] = np.arange(len(rows))
        return replaced(
            self,
            member_of_row=member_of_row,
            rows=rows,
            copies=np.ones_like(rows),
            codes=codes,
            targets=self.targets[..., self.member_of_row[rows]],
            sample_weights=self.row_weights[rows],
            weights=self.row_weights[rows] * self.class_factors[codes],
            class_starts=np.searchsorted(codes, np.arange(self.scheme.classes + 1)),
        )

    def sharing_errors(self) -> Floats:
        """By member: how far its rows' coefficients may be from adding up to its own, as a share.

        The SMO solver allows for the same; see uncertainty_of in src/cpp/product/training_rows.hpp.
        """
        return np.where(self.copies > 1, (3 * self.copies + 4) * np.finfo(float).eps, 0)

    def part(self, members: Integers, factors: Floats, *, keeps_table: bool = False) -> Self:
        """A set of only these members, with their weights times `factors`.

        Each is one row. Its X has only those, unless it `keeps_table`.
        """
        kept, own = self.rows[members], np.arange(len(members))
        rows = kept if keeps_table else own
        member_of_row = np.full(len(self.row_codes) if keeps_table else len(members), -1)
        member_of_row[rows] = own
        codes, sample_weights = self.codes[members], self.sample_weights[members] * factors
        return replaced(
            self,
            X=self.X if keeps_table else _data.take_rows(self.X, kept),
            row_codes=self.row_codes if keeps_table else codes,
            row_weights=np.append(sample_weights, 0)[member_of_row],
            member_of_row=member_of_row,
            rows=rows,
            copies=np.ones_like(rows),
            codes=codes,
            targets=self.targets[..., members],
            sample_weights=sample_weights,
            weights=self.weights[members] * factors,
            class_starts=np.searchsorted(codes, np.arange(self.scheme.classes + 1)),
        )

    @property
    def rows_in_use(self) -> int:
        return int(np.count_nonzero(self.row_weights))

    @property
    def has_labels(self) -> bool:
        """Whether y was an indicator matrix."""
        return self.classes is not None and self.scheme.has_outputs

    @property
    def signs(self) -> np.ndarray:
        """[slot, member]: a classifier's targets, +1 or -1."""
        return self.targets if self.has_labels else self.scheme.signs[:, self.codes]

    def _by_side(self, signs: Floats) -> Floats | float:
        sides = self.side_factors
        return 1.0 if sides is None else np.where(signs > 0, sides[:, 1:], sides[:, :1])

    def loss_weights(self) -> Floats:
        """The factors of the losses: by member, or [slot, member] if the labels' differ."""
        if not self.has_labels or np.all(self.side_factors == 1):
            return self.weights
        return self._by_side(self.targets) * self.weights

    def bounds(self, found: Coefficients, box: float) -> Floats:
        """[slot, position in support]: how large these coefficients may be."""
        return box * (self._by_side(found.values) * self.weights[found.support])

    def __len__(self) -> int:
        return len(self.rows)

    def merge(self, row_values: Floats) -> Floats:
        """The sum of `row_values` over the rows of each member."""
        return _merged(row_values, self.member_of_row, len(self))

    def resolve(self, kernel: Kernel, threads: int) -> Kernel:
        # With weight in only one class there is nothing to optimise, so any kernel will do.
        optimises = self.scheme.classes == 1 or np.count_nonzero(self.class_totals()) > 1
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
        weights, factors = self.row_weights[rows], self.class_factors[codes]
        if np.isinf(boxes).any():
            return np.asarray(totals * (weights / self.sample_weights[members]))
        box = boxes[self.scheme.function_in_slot[:, codes]]
        sides = self._by_side(totals)
        factors = factors * sides
        bound, whole = box * (factors * weights), box * (sides * self.weights[members])
        left = np.abs(totals) - box * (factors * _sums_before(weights, members))
        rounding = np.finfo(float).eps * (self.copies[members] + 2) * np.abs(totals)
        rounding[np.abs(totals) + rounding >= whole] = np.inf
        sizes = np.where(left >= bound - rounding, bound, np.where(left > rounding, left, 0))
        return np.asarray(np.sign(totals) * sizes)
