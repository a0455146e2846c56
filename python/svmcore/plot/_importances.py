"""The picture of learnt scales."""

from typing import TYPE_CHECKING

import numpy as np

from .._base import _checks
from .._base._types import Estimator
from ..diagnostics._subject import is_pipeline
from ._axes import as_text, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _names(estimator: Estimator, count: int) -> list[object]:
    """Those that the columns had when they reached the last step."""
    if is_pipeline(estimator):
        steps = estimator.steps[:-1]
        if steps and all(hasattr(step, "get_feature_names_out") for _, step in steps):
            return list(estimator[:-1].get_feature_names_out())
        estimator = estimator[-1]
    return list(getattr(estimator, "feature_names_in_", [f"column {at}" for at in range(count)]))


def feature_importances(estimator: Estimator, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw the learnt scales as bars, by the names of their columns and with the largest on top.

    Parameters
    ----------
    estimator : a fitted estimator or pipeline
        One that has `feature_importances_`, such as `SVCCV(learn_scales=True)`.
    top : int
        The most bars. The label of the axis says what the other columns add up to.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    top = _checks.integer("top", top, at_least=1)
    last = estimator[-1] if is_pipeline(estimator) else estimator
    if (importances := getattr(last, "feature_importances_", None)) is None:
        rule = "a fitted estimator that has learnt scales, such as SVCCV(learn_scales=True)"
        raise _checks.refuse("estimator", rule, estimator)
    shares = np.asarray(importances)
    names, order = _names(estimator, len(shares)), np.argsort(-shares, kind="stable")
    shown, rest = order[:top], shares[order[top:]]
    ax = axes(ax)
    ax.barh(range(len(shown)), shares[shown], tick_label=[as_text(names[at]) for at in shown])
    others = f"\n({len(rest):,} more have {rest.sum():.1%} together)" if len(rest) else ""
    ax.set(xlabel=f"share of the learnt scales{others}", ylim=(len(shown) - 0.4, -0.6))
    return ax
