"""The Axes to draw on. matplotlib is imported only here, and only when a figure is needed."""

from typing import Any

from .._base import _checks


def axes(ax: Any) -> Any:
    """`ax`, or the Axes of a new figure if it is None."""
    if ax is not None:
        if not hasattr(ax, "set_xlabel"):
            raise _checks.refuse("ax", "None or one matplotlib Axes", ax)
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("svmcore.plot needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]
