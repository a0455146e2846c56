"""Pictures that need no view of the features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import diagnostics
from .._base import _checks
from .._base._progress import Progress
from .._base._types import Column, Estimator, Samples
from .._model import Model
from ..kernels._names import KernelLike
from ._axes import axes, legend_entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLACE_COLOURS = {"misclassified": "C3", "inside": "C1", "on": "C2", "outside": "C0"}
_BINS = 50


def margins(
    model: Model | Estimator,
    X: Samples,
    y: Column,
    *,
    gram: Samples | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the distribution of y f(x), coloured by each row's place relative to the margin.

    Parameters
    ----------
    model : Model, or a fitted estimator, search or pipeline of svmcore
        A classifier.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples.
    y : array-like of shape (n_samples,)
        Their labels.
    gram : array-like of shape (n_training_rows, n_training_rows), optional
        For a precomputed kernel: the training matrix, unless X is that matrix.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    found = diagnostics.margins(model, X, y, gram=gram)
    values = found.functional
    low, high = min(values.min(), 0), max(values.max(), 1)
    # Where the range allows, 0 is the edge of a bin and 1 the middle of one.
    step = (high - low) / _BINS
    step = 1 / (round(1 / step) + 0.5) if step < 1 else step
    edges = step * np.arange(np.floor(low / step) - 1, np.ceil(high / step) + 2)
    ax = axes(ax)
    ax.hist(
        [values[found.place == place] for place in _PLACE_COLOURS],
        edges.tolist(),
        stacked=True,
        color=list(_PLACE_COLOURS.values()),
        label=[f"{place}: {found.counts[place]:,}" for place in _PLACE_COLOURS],
    )
    ax.axvline(0, color="black", linewidth=1.2)
    ax.axvline(1, color="black", linewidth=0.8, linestyle="dashed")
    ax.set(xlabel="functional margin, y f(x)", ylabel="rows")
    ax.legend(fontsize="small", loc="best")
    return ax


def losses(
    kind: str = "classification", *, epsilon: float = 0.5, ax: "Axes | None" = None
) -> "Axes":
    """Draw the losses that svmcore minimises.

    Parameters
    ----------
    kind : {"classification", "regression"}
        Which losses to draw.
    epsilon : float
        Half the width of the tube, for regression.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    kind = _checks.choice("kind", kind, ("classification", "regression"))
    epsilon = _checks.number("epsilon", epsilon, at_least=0)
    ax = axes(ax)
    if kind == "classification":
        x = np.linspace(-2, 3, 501)
        hinge = np.maximum(1 - x, 0)
        curves = {"hinge": hinge, "squared hinge": hinge**2, "logistic": np.logaddexp(0, -x)}
        ax.plot([-2, 0, 0, 3], [1, 1, 0, 0], color="black", linestyle="dotted", label="error")
        ax.set(xlabel="functional margin, y f(x)", ylim=(-0.1, 4))
    else:
        x = np.linspace(-1, 1, 501) * (epsilon + 1.5)
        outside = np.maximum(np.abs(x) - epsilon, 0)
        curves = {"ε-insensitive": outside, "squared ε-insensitive": outside**2, "squared": x**2}
        ax.set(xlabel=f"residual, y − f(x); ε = {epsilon:g}", ylim=(-0.06, 2.4))
    for name, loss in curves.items():
        ax.plot(x, loss, label=name)
    ax.set(ylabel="loss", xlim=(x[0], x[-1]))
    ax.legend(fontsize="small", loc="best")
    return ax


def spectrum(
    kernel: KernelLike | Model | Estimator,
    X: Samples,
    *,
    max_rows: int = 1000,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the Gram matrix's eigenvalues, largest first, and mark those that are negative.

    Parameters
    ----------
    kernel : str, Kernel, function, or a fitted model
        The kernel, as for `svmcore.train`; or a model, whose kernel is meant.
    X : array-like or sparse matrix of shape (n_samples, n_features), or a sequence of samples
        The samples; with "precomputed", the matrix itself.
    max_rows : int
        From a larger X, this many rows are drawn.
    label : str, optional
        To tell several kernels on one `ax` apart; by default the kernel's name.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    found = diagnostics.check_mercer(kernel, X, max_rows=max_rows)
    values = found.eigenvalues
    ranks = np.arange(1, len(values) + 1)
    if label is None:
        label = kernel if isinstance(kernel, str) else getattr(kernel, "__name__", repr(kernel))
    ax = axes(ax)
    (line,) = ax.plot(ranks, values, marker=".", markersize=3, label=legend_entry(label))
    largest = max(np.abs(drawn.get_ydata()).max(initial=0) for drawn in ax.lines) or 1.0
    # Logarithmic over eight decades either side of zero; rounding errors lie flat between them.
    flat = 10 ** np.ceil(np.log10(largest) - 8)
    ax.set_yscale("symlog", linthresh=flat)
    ax.locator_params(axis="y", numticks=11)
    if not found.is_psd and (negative := values < -flat).any():
        ax.scatter(
            ranks[negative],
            values[negative],
            s=20,
            marker="x",
            color=line.get_color(),
            zorder=3,
            label=f"{negative.sum()} negative",
        )
    ax.autoscale_view()
    ax.set(xlabel="rank", ylabel="eigenvalue")
    ax.legend(fontsize="small", loc="best")
    return ax


def convergence(
    model: Model, history: Sequence[Progress], *, label: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the gap of a fit against its steps. With many classes, each pair starts afresh.

    Parameters
    ----------
    model : Model
        The result, whose report gives the last point and the tolerance.
    history : list of Progress
        What the fit's callback was shown: `model = train(X, y, callback=history.append)`.
    label : str, optional
        To tell several fits on one `ax` apart.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(model, Model):
        raise _checks.refuse("model", "the Model that train returned", model)
    if not isinstance(history, Sequence) or not all(isinstance(p, Progress) for p in history):
        rule = "the list that train(..., callback=history.append) has filled"
        raise _checks.refuse("history", rule, history)
    report = model.report
    points = [(p.iterations, p.gap) for p in history if 0 < p.gap < np.inf]
    points.append((report.iterations, report.gap or report.tol / 10))  # 0 has no logarithm
    ax = axes(ax)
    ax.plot(*np.transpose(points), marker=".", label=None if label is None else legend_entry(label))
    level = f"tol = {report.tol:g}"
    if all(line.get_label() != level for line in ax.lines):
        ax.axhline(report.tol, color="black", linewidth=0.8, linestyle="dashed", label=level)
    ax.set(xlabel="steps", ylabel="gap", yscale="log")
    ax.legend(fontsize="small", loc="best")
    return ax
