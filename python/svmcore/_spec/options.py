"""Every parameter of a fit, with its default and its check. The kernel has its own."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self, TypeVar

import numpy as np

from .._base import _checks
from .._base._copies import replaced
from .._base._types import ClassWeight
from .outputs import Levels, checked_levels
from .tasks import TASKS, Task, task_named

Value = TypeVar("Value")
Check = Callable[[str, Any], object]  # from a parameter's name and what was given, to its value


def _option(default: Value, check: Check | None = None, *, optional: bool = False) -> Value:
    """A parameter that callers may give. If it is `optional`, None stands for the default.

    One without a check is checked where it is used, against the data or the machine.
    """
    return dataclasses.field(default=default, metadata={"check": check, "optional": optional})


def _one_of(*words: str) -> Check:
    return partial(_checks.choice, options=words)


def _auto_or_flag(name: str, value: object) -> bool | str:
    is_word = isinstance(value, str)
    return _checks.choice(name, value, ("auto",)) if is_word else _checks.flag(name, value)


def _penalty(name: str, value: object) -> str:
    if value is None or (isinstance(value, str) and value == "none"):
        raise _checks.ParameterError(f"penalty={value!r} is not supported. {_NO_PENALTY}")
    return _checks.choice(name, value, ("l2", "l1"))


_positive = partial(_checks.number, above=0)
_NO_PENALTY = (
    "Without a penalty, separable data has no optimum. A large C, such as C=1e8 with penalty='l2', "
    "gives the unpenalised fit where there is one."
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Make one with `checked`. `train` describes the fields, and the core reads them by name."""

    task: Task

    # The problem. `checked` holds C, loss and multi_class against the task.
    C: float = _option(1.0)
    nu: float = _option(0.5, partial(_checks.number, above=0, at_most=1))
    epsilon: float = _option(0.0, partial(_checks.number, at_least=0), optional=True)
    quantiles: Levels = _option(0.5, checked_levels, optional=True)  # noqa: RUF009
    loss: str | None = _option(None, optional=True)
    penalty: str = _option("l2", _penalty)
    fit_intercept: bool = _option(True, _checks.flag)
    intercept_scaling: float | None = _option(
        None, partial(_checks.number, at_least=1e-100, at_most=1e100), optional=True
    )
    multi_class: str | None = _option(None, optional=True)
    class_weight: ClassWeight = _option(None)  # noqa: RUF009
    probability: bool = _option(False, _checks.flag)
    random_state: int = _option(0, lambda _, value: _checks.seed(value), optional=True)
    cell_size: int | None = _option(None, partial(_checks.integer, at_least=2), optional=True)

    # When to stop.
    tol: float = _option(1e-3, _positive, optional=True)
    max_iter: int = _option(-1, partial(_checks.integer, at_least=-1), optional=True)
    max_time: float = _option(math.inf, partial(_positive, infinite=True), optional=True)

    # How to get there. None of these changes the optimum.
    dual: bool | str = _option("auto", _auto_or_flag)
    precision: str = _option("auto", _one_of("auto", "float32", "float64"))
    shrinking: bool = _option(True, _checks.flag)
    cache_size: float | None = _option(None, _positive, optional=True)
    n_jobs: int | None = _option(None)
    device: str = _option("cpu")
    verbose: bool = _option(False, lambda _, value: _checks.verbose(value))

    audit: bool = True  # False for helper fits, whose gap is promised to nobody
    few_vectors: bool = False  # whether a sample has shown that small working sets will do

    @staticmethod
    def checked(task: str, /, **given: object) -> "Options":
        """The task's defaults, and what was given. An option that it has no use for is refused."""
        own, values = task_named(task), dict[str, Any]()
        usual = _defaults_of(own)
        for name, value in given.items():
            default, field = vars(usual)[name], PARAMETERS[name]
            if value is None and field.metadata["optional"]:
                continue
            if type(value) is type(default) and value == default and not field.metadata["optional"]:
                continue
            if name in TASK_SPECIFIC and not own.takes(name):
                _refuse_unless_default(own, name, value)
            else:
                check = field.metadata["check"]
                values[name] = value if check is None else check(name, value)
        if "C" in values:
            if own.gives_log_odds and isinstance(values["C"], float) and values["C"] == math.inf:
                raise _checks.ParameterError(f"The 'C' parameter must be finite. {_NO_PENALTY}")
            values["C"] = _positive("C", values["C"], infinite=own.has_hard_margin)
        for name, words in (("loss", own.losses), ("multi_class", own.schemes)):
            if values.get(name) is not None:
                _checks.choice(name, values[name], words)
        options = replaced(usual, **values)
        if options.penalty == "l1":
            options._check_l1()
        return options

    def _check_l1(self) -> None:
        if self.loss in ("hinge", "epsilon_insensitive"):
            raise ValueError(
                f"penalty='l1' is not supported with loss={self.loss!r}; use "
                f"loss='squared_{self.loss}'."
            )
        if self.dual is True:
            raise ValueError("dual=True is not supported with penalty='l1'; use dual='auto'.")

    def require_defaults(self, where: str, *names: str) -> None:
        given = {name: getattr(self, name) for name in names}
        _checks.left_unset(where, vars(Options), **given)

    def replace(self, **changes: object) -> Self:
        """A copy with other values, which are not checked."""
        return replaced(self, **changes)

    @property
    def squared_loss(self) -> bool:
        return self.loss is not None and self.loss.startswith("squared")

    @property
    def box(self) -> float:
        """Where C alone bounds the dual coefficients: the bound for a row of weight 1."""
        return math.inf if self.squared_loss else self.C


PARAMETERS = {field.name: field for field in dataclasses.fields(Options) if field.metadata}
TASK_SPECIFIC = frozenset(name for task in TASKS.values() for name in task.options)


@cache
def _defaults_of(task: Task) -> Options:
    usual = Options(task=task, loss=task.losses[0] if task.losses else None)
    return replaced(usual, **task.defaults)


def _refuse_unless_default(task: Task, name: str, value: object) -> None:
    if name == "class_weight" and value is not None:
        raise ValueError(f"class_weight applies to classification, not to task={task.name!r}.")
    field = PARAMETERS[name]
    default = None if field.metadata["optional"] else field.default
    value = value.tolist() if isinstance(value, np.ndarray) else value
    _checks.left_unset(f"for task={task.name!r}", {name: default}, **{name: value})
