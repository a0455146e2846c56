"""The checked parameters of a fit of one of the LOSS_TASKS. The core reads these fields by name."""

import math
from dataclasses import dataclass
from typing import Any

from .._base import _checks
from .options import Settings

# The first of each is the default.
LOSSES = {
    "svc": ("hinge", "squared_hinge"),
    "svr": ("epsilon_insensitive", "squared_epsilon_insensitive"),
    "linear_svc": ("squared_hinge", "hinge"),
    "linear_svr": ("epsilon_insensitive", "squared_epsilon_insensitive"),
    "logistic": ("logistic",),
    "ridge": ("squared_error",),
    "least_squares": ("squared_error",),
}
_DEFAULT_TOL = {"ridge": 1e-6, "least_squares": 1e-10}


def loss_of(task: str, loss: Any) -> str:
    """The name of the loss; empty for a task that has no choice of one."""
    if task in LOSSES:
        return _checks.choice("loss", LOSSES[task][0] if loss is None else loss, LOSSES[task])
    if loss is not None:
        raise _checks.refuse("loss", f"None for task={task!r}", loss)
    return ""


def is_squared(task: str, loss: Any) -> bool:
    return loss_of(task, loss).startswith("squared")


@dataclass(frozen=True, kw_only=True)
class LossSettings:
    task: str
    loss: str
    C: float
    epsilon: float
    tol: float
    max_iter: int = -1
    max_time: float = math.inf
    penalty: str = "l2"
    fit_intercept: bool = True
    intercept_scaling: float | None = None
    method: str = "auto"
    dual_answer: bool = False  # see Options in src/cpp/linear/problem.hpp

    @classmethod
    def checked(
        cls,
        task: str,
        *,
        loss: Any = None,
        C: Any = 1.0,
        epsilon: Any = None,
        tol: Any = None,
        max_iter: Any = None,
        max_time: Any = None,
        penalty: Any = "l2",
        fit_intercept: Any = True,
        intercept_scaling: Any = None,
        dual: Any = "auto",
    ) -> "LossSettings":
        shared = Settings.checked(
            C=_checks.number("C", C, above=0),
            epsilon=0.0 if epsilon is None else epsilon,
            tol=_DEFAULT_TOL.get(task, 1e-4) if tol is None else tol,
            max_iter=max_iter,
            max_time=max_time,
        )
        loss = loss_of(task, loss)
        if _checks.choice("penalty", penalty, ("l2", "l1")) == "l1":
            if loss in ("hinge", "epsilon_insensitive"):
                raise ValueError(
                    f"penalty='l1' is not supported with loss={loss!r}; use loss='squared_{loss}'."
                )
            if task == "least_squares":
                raise ValueError("Least squares has no penalty; use task='ridge' for penalty='l1'.")
        if intercept_scaling is not None:
            intercept_scaling = _checks.number(
                "intercept_scaling", intercept_scaling, at_least=1e-100, at_most=1e100
            )
        return cls(
            task=task,
            loss="squared_epsilon_insensitive" if loss == "squared_error" else loss,
            C=shared.C,
            epsilon=shared.epsilon,
            tol=shared.tol,
            max_iter=shared.max_iter,
            max_time=shared.max_time,
            penalty=penalty,
            fit_intercept=_checks.flag("fit_intercept", fit_intercept),
            intercept_scaling=intercept_scaling,
            method=_method(dual, penalty),
        )


def refuse_linear_options(where: str, **given: Any) -> None:
    """Raise if an option is set that only a fit with an explicit w can honour."""
    own = {name: given[name] for name in ("penalty", "fit_intercept", "intercept_scaling")}
    _checks.left_unset(where, vars(LossSettings), **own)


def _method(dual: Any, penalty: str) -> str:
    if isinstance(dual, str):
        return _checks.choice("dual", dual, ("auto",))
    if _checks.flag("dual", dual) and penalty == "l1":
        raise ValueError("dual=True is not supported with penalty='l1'; use dual='auto'.")
    return "coordinate" if dual else "newton"
