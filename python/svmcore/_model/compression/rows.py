"""The rows of a compression: those to fit on, and those to measure the error on."""

from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._base import _data
from ..._base._advice import Advice
from ..._base._types import Floats, Integers
from ..._spec.schemes import Scheme

_FEWEST_ROWS, _MOST_ROWS = 10, 100_000
_MOST_VALUES = 2**25  # decision values
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 5000


class Rows(NamedTuple):
    X: Any
    weights: Floats  # how often each was given


def is_table(X: object) -> bool:
    """Whether checked samples are vectors."""
    return _data.is_sparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f")


def _distinct(X: Any, threads: int) -> tuple[Integers, Integers]:
    """In an order that is as good as random, and each row's place there."""
    count = _data.count_rows(X)
    if is_table(X):
        table = _data.table(_data.vectors(X))
        return _core.distinct_rows(table, np.zeros(count), np.ones(count), False, (), threads)
    rows = place = np.arange(count)
    if isinstance(X, list) and all(isinstance(sample, str) for sample in X):
        _, rows, place = np.unique(np.array(X, object), return_index=True, return_inverse=True)
    order = np.random.default_rng(0).permutation(len(rows))
    return rows[order], np.argsort(order)[place]


def split_rows(X: Any, scheme: Scheme, vectors: int, threads: int) -> tuple[Rows, Rows]:
    """Copies of a row stay on one side."""
    rows, place = _distinct(X, threads)
    if len(rows) < _FEWEST_ROWS:
        raise ValueError(
            f"X has {len(rows)} different row(s), but compression needs at least {_FEWEST_ROWS}, "
            "and many more than n_vectors. Give it the training rows, or others like them."
        )
    if len(rows) < 2 * vectors:
        Advice(
            f"X has only {len(rows):,} different rows to fit {vectors:,} vectors to, so the "
            "compressed model may predict badly. Give more rows, such as those of the training."
        ).warn()
    used = min(len(rows), _MOST_ROWS, max(_MOST_VALUES // scheme.functions, _FEWEST_ROWS))
    held_out, copies = min(int(_HELD_OUT_SHARE * used), _MOST_HELD_OUT), np.bincount(place)
    fitted, measured = (
        Rows(_data.take_rows(X, rows[part]), copies[part].astype(float))
        for part in (slice(held_out, used), slice(held_out))
    )
    return fitted, measured
