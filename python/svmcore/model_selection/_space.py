"""The candidates of a search: for each kernel, a lattice with one axis for each parameter."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._base import _checks
from .._base._types import Column, Floats
from .._engines.training_set import TrainingSet
from ..kernels import Kernel, Polynomial
from ..kernels._names import as_kernel
from ._fold_fit import kernel_block

Position = tuple[int, ...]

# An automatic axis has the values centre · 2^i. These are the i of its first, coarse look.
_COARSE_C = (-1, 1, 3, 5)
_COARSE_KERNEL = (0, -2, -4, 2)
_COARSE_EPSILON = (0,)
# The corners where C and gamma are both low, or both high, wait until a neighbour wins.
_RIDGE = range(-1, 6)
_FARTHEST = 20
_SAMPLE = 64


@dataclass(frozen=True)
class Axis:
    name: str  # as SVC.set_params takes it
    listed: Sequence[Any] | None
    centre: float = 1.0
    coarse: Sequence[int] = ()

    @property
    def first_look(self) -> Sequence[int]:
        return self.coarse if self.listed is None else range(len(self.listed))

    def value(self, index: int) -> Any:
        return self.centre * 2.0**index if self.listed is None else self.listed[index]


def _automatic(name: str, guess: float, coarse: Sequence[int]) -> Axis:
    return Axis(name, None, 2.0 ** round(math.log2(guess)) if 0 < guess < math.inf else 1.0, coarse)


def as_list(name: str, values: object) -> list[Any] | None:
    if values is None:
        return None
    listed = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(listed, list | tuple | range) or len(listed) == 0:
        raise _checks.refuse(name, "None or a non-empty list of values", values)
    return list(listed)


@dataclass(frozen=True)
class KernelChoice:
    """One entry of `kernel`, with the values to try for its parameters; None is automatic."""

    given: Any
    kernel: Kernel
    grid: dict[str, list[Any] | None]
    by_fold: tuple[Kernel, ...] = ()  # if it was learnt: what each fold learnt in its place
    shares: Floats | None = None  # of the parts of a sum, if their weights were learnt

    @property
    def prefix(self) -> str:
        """What `SVC.set_params` needs before the names of this kernel's parameters."""
        return "" if isinstance(self.given, str) else "kernel__"


def _settable(kernel: Kernel) -> set[str]:
    names = set(kernel.get_params())
    return names | {name.removesuffix("gamma") + "sigma" for name in names if _is_gamma(name)}


def _is_gamma(name: str) -> bool:
    return name.rpartition("__")[2] == "gamma"


def _has_useful_gamma(kernel: Kernel, name: str) -> bool:
    owner = kernel.get_params().get(name.removesuffix("__gamma")) if "__" in name else kernel
    # Without coef0, a polynomial's gamma is only another C.
    return not (isinstance(owner, Polynomial) and owner.coef0 == 0)


def _check_grid(kernel: Kernel, grid: dict[str, list[Any] | None]) -> None:
    for name, values in grid.items():
        current = kernel.get_params().get(name)
        for value in values or ():
            kernel.replace(**{name: value})
        if values is None and not (isinstance(current, str | float) and current != 0):
            raise ValueError(
                f"kernel_params needs a list for {name!r}: a range can be chosen only around a "
                f"positive real value, and it is {current!r}."
            )


def _is_one_dict_each(grids: Any, kernels: int) -> bool:
    fits = isinstance(grids, list) and len(grids) == kernels
    return fits and all(isinstance(grid, Mapping) for grid in grids)


def kernel_choices(
    kernel: Any,
    gammas: Column | None,
    kernel_params: Any,
    degree: int,
    coef0: float,
) -> list[KernelChoice]:
    given = list(kernel) if isinstance(kernel, list | tuple) else [kernel]
    if not given:
        raise _checks.refuse("kernel", "a kernel or a non-empty list of them", kernel)
    any_by_name = not all(isinstance(one, Kernel) for one in given)
    kernels = [
        one if any_by_name and isinstance(one, Kernel) else as_kernel(one, "scale", degree, coef0)
        for one in given
    ]
    shared = {} if kernel_params is None else kernel_params
    if isinstance(shared, Mapping):
        known = {name for one in kernels for name in _settable(one)}
        if unknown := [name for name in shared if name not in known]:
            raise ValueError(
                f"kernel_params names {unknown}, but the parameters of kernel={kernel!r} are "
                f"{sorted(known)}."
            )
        grids = [{n: v for n, v in shared.items() if n in _settable(one)} for one in kernels]
    elif _is_one_dict_each(shared, len(given)):
        grids = shared
    else:
        raise _checks.refuse("kernel_params", "a dict, or a list of one for each kernel", shared)

    gammas = as_list("gammas", gammas)
    choices, gammas_used = [], False
    for entry, one, lists in zip(given, kernels, grids, strict=True):
        grid = {name: as_list(f"kernel_params[{name!r}]", v) for name, v in lists.items()}
        for name, value in one.get_params().items():
            replaced = any(name.startswith(f"{part}__") for part in grid)
            has_sigma = name.removesuffix("gamma") + "sigma" in grid
            if not _is_gamma(name) or name in grid or replaced or has_sigma:
                continue
            if gammas is not None and (name == "gamma" or isinstance(value, str)):
                grid[name], gammas_used = gammas, True
            elif isinstance(value, str) and (_has_useful_gamma(one, name) or "coef0" in grid):
                grid[name] = None
        _check_grid(one, grid)
        if isinstance(entry, str) and "sigma" in grid:
            raise ValueError("sigma is a parameter of kernel objects: pass one, or use gammas.")
        choices.append(KernelChoice(entry, one, grid))
    if gammas is not None and not gammas_used:
        raise ValueError(f"gammas is given, but kernel={kernel!r} leaves no gamma to set with it.")
    return choices


def _spread_in_feature_space(data: TrainingSet, kernel: Kernel) -> float:
    """The variance of φ(x). A C of its inverse makes one vector move f by about the margin."""
    members = np.unique(np.linspace(0, len(data) - 1, _SAMPLE).astype(np.int64))
    gram = kernel_block(data, kernel, members, members)
    return float(np.diag(gram).mean() - gram.mean())


def _spread_of_targets(data: TrainingSet) -> float:
    if data.classes is not None:
        return 1.0
    mean = np.average(data.targets, -1, data.weights, keepdims=True)
    return math.sqrt(np.average((data.targets - mean) ** 2, -1, data.weights).mean())


class Lattice:
    """The candidates with one choice of kernel. Axes are sorted by name, as in `GridSearchCV`."""

    def __init__(
        self,
        choice: KernelChoice,
        data: TrainingSet,
        costs: Mapping[str, list[float] | None],
        *,
        one_of_several: bool,
        threads: int,
    ) -> None:
        self.choice = choice
        self._own = {"kernel": choice.given} if one_of_several else {}
        automatic = None in (*choice.grid.values(), *costs.values())
        typical = data.resolve(choice.kernel, threads) if automatic else choice.kernel
        axes = []
        for name, values in choice.grid.items():
            guess = typical.get_params().get(name)
            if values is None and isinstance(guess, Real):
                axes.append(_automatic(choice.prefix + name, float(guess), _COARSE_KERNEL))
            else:
                axes.append(Axis(choice.prefix + name, values or [guess]))
        for name, values in costs.items():
            if values is not None:
                axes.append(Axis(name, values))
            elif name == "epsilon":
                axes.append(_automatic(name, _spread_of_targets(data) / 8, _COARSE_EPSILON))
            else:
                # Weights that are scaled to a small sum act as a small C.
                unit = _spread_in_feature_space(data, typical) * min(1, data.sample_weights.mean())
                guess = _spread_of_targets(data) / unit if unit > 0 else 1.0
                axes.append(_automatic(name, guess, _COARSE_C))
        self.axes = sorted(axes, key=lambda axis: axis.name)
        assert self.axes[0].name == "C"
        self._of_kernel = [k for k, axis in enumerate(self.axes) if axis.name not in costs]
        self._moving = [k for k, axis in enumerate(self.axes) if axis.listed is None]

    def params(self, position: Position) -> dict[str, Any]:
        pairs = zip(self.axes, position, strict=True)
        return {axis.name: axis.value(index) for axis, index in pairs} | self._own

    def kernel_position(self, position: Position) -> Position:
        return tuple(position[k] for k in self._of_kernel)

    def _changed(self, kernel: Kernel, position: Position) -> Kernel:
        changes = {
            self.axes[k].name.removeprefix(self.choice.prefix): self.axes[k].value(position[k])
            for k in self._of_kernel
        }
        return kernel.replace(**changes) if changes else kernel

    def kernel(self, position: Position) -> Kernel:
        """That for all rows."""
        return self._changed(self.choice.kernel, position)

    def kernels(self, position: Position) -> tuple[Kernel, ...]:
        """One for each fold, or one for all."""
        return tuple(
            self._changed(k, position) for k in self.choice.by_fold or [self.choice.kernel]
        )

    def first_look(self) -> Iterator[Position]:
        """All listed values, and coarse steps along one automatic kernel axis at a time."""
        moving = set(self._moving) & set(self._of_kernel)
        for position in itertools.product(*(axis.first_look for axis in self.axes)):
            steps = [position[k] for k in moving if position[k] != 0]
            off_ridge = 0 in self._moving and position[0] + sum(steps) not in _RIDGE
            if len(steps) <= 1 and not off_ridge:
                yield position

    def around(self, position: Position, step: int) -> Iterator[Position]:
        """The neighbours along each automatic axis. They include the ridge on which a smoother
        kernel makes up for a greater C."""
        moves: list[dict[int, int]] = [{k: way} for k in self._moving for way in (-step, step)]
        if 0 in self._moving:  # C
            kernel_moves = [(k, way) for move in moves for k, way in move.items()]
            moves += [{0: -way, k: way} for k, way in kernel_moves if k in self._of_kernel]
        for move in moves:
            if all(abs(position[k] + way) <= _FARTHEST for k, way in move.items()):
                yield tuple(index + move.get(k, 0) for k, index in enumerate(position))
