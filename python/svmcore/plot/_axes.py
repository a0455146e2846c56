"""The Axes to draw on. matplotlib is imported only here, and only when a figure is needed."""

from typing import TYPE_CHECKING

from .._base import _checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes(ax: "Axes | None") -> "Axes":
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


def as_text(value: object) -> str:
    """What matplotlib draws as str(value). It would read a pair of dollar signs as a formula."""
    return str(value).replace("$", r"\$")


def legend_entry(value: object) -> str:
    """Likewise for a legend, which leaves out a label that begins with an underscore."""
    text = as_text(value)
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text
