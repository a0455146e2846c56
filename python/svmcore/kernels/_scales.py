"""A kernel with a scale for each column of X."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _checks
from .._base._forking import cached_property
from .._base._types import Checked, Floats
from ._algebra import ATOM, _Wrapper, operand
from ._base import Kernel, WeightedRows
from ._columns import position_of
from ._program import Program, View
from ._samples import Names, Reads, scale_columns

_FORMS = "a number for each column, or a dict from the names of columns to numbers"
_MOST_SHOWN = 100


def _named(scales: Any) -> dict[Any, Any] | None:
    """A dict, a Series with names or stored pairs as a dict. None for scales by position."""
    if isinstance(scales, Mapping):
        return dict(scales)
    pairs = tuple(scales.items()) if hasattr(scales, "iloc") and scales.ndim == 1 else scales
    if not (isinstance(pairs, tuple) and pairs):
        return None
    if not all(
        type(pair) is tuple and len(pair) == 2 and isinstance(pair[0], str) for pair in pairs
    ):
        return None
    if len(dict(pairs)) < len(pairs):
        raise _checks.ParameterError("The 'scales' parameter names a column twice.")
    return dict(pairs)


def _checked(given: Any, names: Names) -> list[float]:
    try:
        scales = np.asarray(given)
    except ValueError:
        scales = np.empty(0)
    if scales.ndim != 1 or not len(scales) or scales.dtype.kind not in "biuf":
        raise _checks.ParameterError(
            f"The 'scales' parameter must be {_FORMS}. Got {given!r:.100} instead."
        )
    scales = np.ma.filled(given, np.nan) if np.ma.is_masked(given) else scales
    wrong = ~(np.isfinite(scales) & (scales >= 0))
    if wrong.any():
        at = int(np.argmax(wrong))
        raise _checks.ParameterError(
            "The 'scales' parameter must hold finite numbers of at least 0, but the scale of "
            f"column {names[at] if names else at!r} is {scales[at]}."
        )
    if names is None and not scales.any():
        raise _checks.ParameterError("The 'scales' are all zero, which would drop every column.")
    checked: list[float] = scales.astype(np.float64).tolist()
    return checked


@dataclass(frozen=True, repr=False)
class ScaledColumns(_Wrapper):
    """k(s∘x, s∘z), where each product is rounded to float64.

    The core sees only those products, so its strategies and its bounds on rounding are those of
    the inner kernel on a scaled copy of X.
    """

    # A number for each column. Until it is resolved, it may be pairs of a name and a number.
    scales: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(leaf._reads is Reads.STRINGS for leaf in self._leaves()):
            raise ValueError(
                f"{self.kernel!r} reads strings, which have no scales. Scale only the parts that "
                "read numbers, as in RBF().scaled(scales).on(columns)."
            )
        named = _named(self.scales)
        if named is None:
            self._set(scales=tuple(_checked(self.scales, None)))
        elif named and all(isinstance(name, str) for name in named):
            names = tuple(map(str, named))
            values = _checked(list(named.values()), names)
            self._set(scales=tuple(zip(names, values, strict=True)))
        else:
            raise _checks.refuse("scales", _FORMS, self.scales)

    def __repr__(self) -> str:
        shown = self.scales if len(self.scales) <= _MOST_SHOWN else self.scales[:3]
        text = repr(dict(shown) if self._is_by_name else list(shown))
        if shown is not self.scales:
            text = f"{text[:-1]}, and {len(self.scales) - len(shown)} more{text[-1]}"
        return f"{operand(self.kernel, ATOM)}.scaled({text})"

    @property
    def _reads(self) -> Reads:
        return Reads.VECTORS

    @property
    def _is_by_name(self) -> bool:
        return isinstance(self.scales[0], tuple)

    @cached_property
    def _array(self) -> Floats:
        return np.array(self.scales, np.float64)

    def _own_scales(self, width: int, names: Names) -> Floats:
        if self._is_by_name:
            scales = np.ones(width)
            for name, scale in self.scales:
                scales[position_of(name, width, names)] = scale
            return scales
        if len(self.scales) != width:
            raise ValueError(
                f"The kernel has {len(self.scales)} scales, but there are {width} columns."
            )
        return self._array

    def _column_scales(self, width: int, names: Names = None) -> Floats:
        return self._own_scales(width, names) * self.kernel._column_scales(width, names)

    def _check(self, X: Checked, name: str, names: Names) -> None:
        scales = self._own_scales(self._width(X) or 0, names)
        # A rule on the entries does not hold for a dropped column. Others keep their own numbers.
        if not scales.all() and any(leaf._has_domain for leaf in self._leaves()):
            X = scale_columns(X, np.sign(scales))
        self.kernel._check(X, name, names)

    def _resolve(self, data: WeightedRows) -> Kernel:
        own = self._own_scales(data.X.shape[1], data.names)
        scales = own if data.scales is None else data.scales * own
        return ScaledColumns(self.kernel._resolve(dataclasses.replace(data, scales=scales)), own)

    def _emit(self, program: Program, view: View) -> None:
        self.kernel._emit(program, view.scaled(self._array))
