"""The checked parameters of one kernel fit. The core reads these fields by name."""

import math
from dataclasses import dataclass
from typing import Any

from .._base import _checks

TASKS = ("svc", "nu_svc", "svr", "nu_svr", "one_class")
LOSS_TASKS = ("linear_svc", "linear_svr", "logistic", "ridge", "least_squares")  # see _linear
CLASSIFYING = ("svc", "nu_svc", "linear_svc", "logistic")
# The tasks on which an option has an effect. The others refuse it.
USED_BY = {
    "C": ("svc", "svr", "nu_svr", "linear_svc", "linear_svr", "logistic", "ridge"),
    "nu": ("nu_svc", "nu_svr", "one_class"),
    "epsilon": ("svr", "linear_svr"),
    "class_weight": CLASSIFYING,
    "probability": ("svc", "nu_svc", "logistic"),
    "precision": TASKS,
    "shrinking": TASKS,
    "device": TASKS,
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    task: str = "svc"
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    squared_loss: bool = False
    tol: float = 1e-3
    max_iter: int = -1
    max_time: float = math.inf
    shrinking: bool = True
    precision: str = "auto"
    audit: bool = True  # False for helper fits, whose gap is promised to nobody
    pairs: tuple[int, ...] = ()  # the class pairs to solve, where a cluster shares them out

    @classmethod
    def checked(cls, *, max_iter: Any = None, max_time: Any = None, **given: Any) -> "Settings":
        raw = cls(**given)
        task = _checks.choice("task", raw.task, TASKS)
        return cls(
            task=task,
            C=_checks.number("C", raw.C, above=0, infinite=task != "nu_svr"),
            nu=_checks.number("nu", raw.nu, above=0, at_most=1),
            epsilon=_checks.number("epsilon", raw.epsilon, at_least=0),
            squared_loss=raw.squared_loss,
            tol=_checks.number("tol", raw.tol, above=0),
            max_iter=-1 if max_iter is None else _checks.integer("max_iter", max_iter, at_least=-1),
            max_time=math.inf
            if max_time is None
            else _checks.number("max_time", max_time, above=0, infinite=True),
            shrinking=_checks.flag("shrinking", raw.shrinking),
            precision=_checks.choice("precision", raw.precision, ("auto", "float32", "float64")),
        )
