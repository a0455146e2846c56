"""What all kernels share."""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base import _data
from .._base._forking import cached_property
from .._base._resources import Threads
from .._base._types import Checked, Floats, Samples
from ._program import Program, Rescaled, View
from ._samples import Names, Reads, convert

ColumnChoice: TypeAlias = int | str | slice | Iterable[int | str]


@dataclass(frozen=True)
class WeightedRows:
    """The rows of X from which a kernel takes its data-driven defaults."""

    X: Any
    rows: np.ndarray
    weights: np.ndarray
    threads: int
    names: Names = None  # of X's columns
    must_be_symmetric: bool = True
    scales: Floats | None = None  # of X's columns, if the kernel has any; see `scaled`

    @classmethod
    def all_of(
        cls, X: Checked, threads: int, *, names: Names = None, must_be_symmetric: bool = True
    ) -> "WeightedRows":
        count = _data.count_rows(X)
        return cls(X, np.arange(count), np.ones(count), threads, names, must_be_symmetric)

    def scaled(self) -> "WeightedRows":
        """The rows as the kernel sees them: times the scales, and without the dropped columns."""
        if self.scales is None:
            return self
        X = Rescaled(View(), tuple(self.scales.tolist())).kept.samples(self.X)
        return dataclasses.replace(self, X=X, names=None, scales=None)


def stored_fields(record: Any) -> list[str]:
    """What files and pickles hold of a dataclass: the arguments that make it again."""
    return [field.name for field in dataclasses.fields(record) if field.init]


def _combination(name: str) -> Any:
    """The combinations derive from Kernel, so its operators find them by name."""
    return Kernel._by_name[name]


def _combine(left: object, right: object, chain: str, with_number: str) -> "Kernel":
    kernel, other = (left, right) if isinstance(left, Kernel) else (right, left)
    combined: Kernel = NotImplemented
    if isinstance(other, Real):
        combined = _combination(with_number)(kernel, other)
    elif callable(other):
        combined = _combination(chain).of(left, right)
    return combined


class Kernel(ABC):
    """The base of all kernels, for `isinstance`. For a kernel of your own, pass a function.

    `k1 + k2`, `k1 * k2`, `c * k`, `k + c` and `k ** p` are kernels again, for c ≥ 0 and whole p.
    """

    # The names under which model files store kernels. A name, once used, never changes.
    _by_name: ClassVar[dict[str, type["Kernel"]]] = {}
    # Fields are stored in model files. Those that begin with "_" are learned, and no parameters.
    __dataclass_fields__: ClassVar[dict[str, Any]]
    __array_ufunc__ = None  # so that a NumPy number leaves `c * k` to the kernel

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            Kernel._by_name[cls.__name__] = cls

    def __call__(self, A: Samples, B: Samples | None = None) -> np.ndarray:
        """The Gram matrix.

        Parameters
        ----------
        A : array-like or sparse matrix of shape (n_a, n_features), or a sequence of samples
            The samples of the rows.
        B : the same kind, with n_b samples, optional
            The samples of the columns; by default A. Defaults such as gamma are taken from them.

        Returns
        -------
        ndarray of shape (n_a, n_b)
        """
        with Threads(None) as threads:
            own, names = _data.feature_names(A), _data.feature_names(A if B is None else B)
            if own is not None and names is not None and own != names:
                raise ValueError(f"A has the columns {list(own)}, but B has {list(names)}.")
            right = self._accept(A, "A", threads) if B is None else self._accept(B, "B", threads)
            kernel = self._resolve(WeightedRows.all_of(right, threads, names=names))
            left = right if B is None else kernel._accept(A, "A", threads)
            widths = self._width(left), self._width(right)
            if widths[0] != widths[1] and None not in widths:
                raise ValueError(f"A has {widths[0]} features, but B has {widths[1]}.")
            return kernel._program().gram(left, right, threads)

    def normalized(self) -> "Kernel":
        """k(x, z) / √(k(x, x) k(z, z)), and 0 where that would divide by 0.

        Returns
        -------
        Kernel
        """
        normalized: Kernel = _combination("Normalized")(self)
        return normalized

    def on(self, columns: ColumnChoice) -> "Kernel":
        """This kernel on some of the columns of X.

        Parameters
        ----------
        columns : int, str, a list of them, slice or boolean mask
            Positions, or the names of a data frame's columns.

        Returns
        -------
        Kernel
        """
        restricted: Kernel = _combination("OnColumns")(self, columns)
        return restricted

    def scaled(self, scales: ArrayLike | Mapping[str, float]) -> "Kernel":
        """This kernel with a scale for each column: k(scales * x, scales * z).

        Defaults such as gamma="scale" are taken from the scaled columns. The products are rounded
        to float64, and a model's support vectors remain rows of X.

        Parameters
        ----------
        scales : array-like of shape (n_features,), or dict
            Finite numbers of at least 0. A scale of 0 drops its column. A dict or a Series gives
            them by the names of a data frame's columns, and any other column keeps the scale 1.

        Returns
        -------
        Kernel
        """
        scaled: Kernel = _combination("ScaledColumns")(self, scales)
        return scaled

    def __add__(self, other: object) -> "Kernel":
        return _combine(self, other, "Sum", "Shifted")

    def __radd__(self, other: object) -> "Kernel":
        starts_a_sum = type(other) is int and other == 0
        return self if starts_a_sum else _combine(other, self, "Sum", "Shifted")

    def __mul__(self, other: object) -> "Kernel":
        return _combine(self, other, "Product", "Scaled")

    def __rmul__(self, other: object) -> "Kernel":
        return _combine(other, self, "Product", "Scaled")

    def __truediv__(self, divisor: float) -> "Kernel":
        return self * (1 / divisor)

    def __pow__(self, exponent: int) -> "Kernel":
        raised: Kernel = _combination("Raised")(self, exponent)
        return raised

    def __neg__(self, _: object = None) -> NoReturn:
        raise ValueError(
            "A kernel cannot be negated or take part in a subtraction: a negative weight would "
            "break positive definiteness."
        )

    __sub__ = __rsub__ = __neg__

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name.

        Those of a sum or a product are `k1`, `k2` and so on. Any other combination has `kernel`,
        and its `weight`, `constant`, `exponent`, `columns` or `scales`.

        Parameters
        ----------
        deep : bool
            Include the parameters of the parts, as `part__name`.

        Returns
        -------
        dict
        """
        parameters = self._parameters()
        for name, value in list(parameters.items()):
            if deep and isinstance(value, Kernel):
                parameters |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return parameters

    def replace(self, **parameters: Any) -> Self:
        """A copy with other parameters.

        Parameters
        ----------
        **parameters
            New values, under the names that `get_params` gives.

        Returns
        -------
        Kernel
        """
        own = self._parameters()
        changes = {name: value for name, value in parameters.items() if name in own}
        nested: dict[str, dict[str, Any]] = {}
        for name in parameters.keys() - changes.keys():
            part, _, rest = name.partition("__")
            if not isinstance(changes.get(part, own.get(part)), Kernel):
                raise ValueError(
                    f"{self!r} has no parameter {name!r}; it has {list(self.get_params())}."
                )
            nested.setdefault(part, {})[rest] = parameters[name]
        for part, inner in nested.items():
            changes[part] = changes.get(part, own[part]).replace(**inner)
        return self._from_parameters(own | changes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A kernel is immutable: use replace({name}=...) for a copy.")

    def __sklearn_clone__(self) -> Self:
        return self

    def __reduce__(self) -> Any:
        if Kernel._by_name.get(type(self).__name__) is not type(self):  # defined outside svmcore
            return super().__reduce__()
        fields = {name: getattr(self, name) for name in stored_fields(self)}
        return Kernel._unpickle, (type(self).__name__, fields)

    def __getstate__(self) -> dict[str, Any]:
        """skops stores this, and would name the private classes of what is only cached."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(inspect.getattr_static(type(self), name, None), cached_property)
        }

    @classmethod
    def _unpickle(cls, name: str, fields: Mapping[str, object]) -> "Kernel":
        """Stored pickles name this method: it must keep its name and its arguments."""
        return cls._by_name[name](**fields)

    def _parameters(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in stored_fields(self) if not name.startswith("_")
        }

    def _from_parameters(self, parameters: dict[str, Any]) -> Self:
        return type(self)(**parameters)

    def _set(self, **checked: object) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _leaves(self) -> Iterator["Kernel"]:
        """The kernels that this one is made of, and that are not combinations themselves."""
        yield self

    def _texts(self, X: Checked) -> Iterator[list[str]]:  # noqa: ARG002
        """The strings that each string kernel within this resolved one reads of checked samples."""
        yield from ()

    @property
    def _reads(self) -> Reads:
        return Reads.VECTORS

    @property
    def _known_positive(self) -> bool:
        """Whether it is positive semi-definite on all data, at least conditionally."""
        return False

    @property
    def _conditional(self) -> bool:
        """Whether it is positive only for coefficients that sum to zero."""
        return False

    @property
    def _has_domain(self) -> bool:
        """Whether `_check` may refuse anything."""
        return type(self)._check is not Kernel._check

    def _contains(self, *kinds: type["Kernel"]) -> bool:
        """Whether it, or any kernel within it, is of one of these kinds."""
        return any(isinstance(part, kinds) for part in (self, *self.get_params().values()))

    def _column_scales(self, width: int, names: Names = None) -> Floats:  # noqa: ARG002
        """The greatest scale that any part gives each column of X, and 0 where none reads it.

        Gamma and the weights of parts are no part of it.
        """
        return np.ones(width)

    def _accept(self, X: Samples, name: str, threads: int) -> Any:
        """X, checked and in the form that this kernel's views read."""
        accepted = convert(X, self._reads, name, threads)
        self._check(accepted, name, _data.feature_names(X))
        return accepted

    def _check(self, X: Checked, name: str, names: Names) -> None:  # noqa: B027
        """Refuse converted samples outside this kernel's domain, naming the row and the rule."""

    def _width(self, X: Checked) -> int | None:
        """The number of features that later samples must have too, if there is such a rule."""
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2:
            return int(shape[1])
        return len(X[0]) if self._reads is Reads.RECORDS and X else None

    def _resolve(self, data: WeightedRows) -> "Kernel":  # noqa: ARG002
        """This kernel with every data-driven default replaced by its value."""
        return self

    @abstractmethod
    def _emit(self, program: Program, view: View) -> None:
        """Append the nodes that leave this kernel's value on the stack."""

    def _program(self) -> Program:
        program = Program()
        self._emit(program, View())
        return program
