"""A model over its data, in one or two dimensions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import _checks, _data
from .._base._types import Checked, Column, Estimator, Samples
from .._model import Model
from ..diagnostics._margins import margins_by_boundary
from ..diagnostics._subject import class_codes, unwrap
from ..kernels._external import Precomputed
from ._axes import as_text, axes, legend_entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

_GRID = 300
_LARGEST_DOT = 22
_MOST_IN_LEGEND = 12
_ON_TOP = 4  # the support vectors crowd around the lines, and would hide them
_MARKERS = "os^Dv<>p"


class _Scene:
    """A model and the points to draw, which a pipeline may transform on their way to it."""

    def __init__(self, given: Model | Estimator, X: Samples, features: int, caller: str) -> None:
        self._given, self._X = given, X
        self.model, self._inputs = unwrap(given, X)
        if isinstance(self.model.kernel, Precomputed):
            raise ValueError(f"{caller} must evaluate new points: a precomputed kernel cannot.")
        points = _data.vectors(X)
        if points.shape[1] != features:
            raise ValueError(
                f"{caller} draws {features} feature(s), but X has {points.shape[1]}. Train a "
                "model on that many to see it."
            )
        self.points = _data.dense(points)
        names = tuple(map(as_text, _data.feature_names(X) or ()))
        self.names = names or (("x",) if features == 1 else ("$x_1$", "$x_2$"))
        self.dot = float(np.clip(4000 / len(self.points), 3, _LARGEST_DOT))  # the area of a marker
        self.model._accept(self._inputs, 1)

    def span(self, feature: int, spare: float) -> np.ndarray:
        low, high = self.points[:, feature].min(), self.points[:, feature].max()
        pad = spare * (high - low) or 1
        return np.linspace(low - pad, high + pad, _GRID, dtype=np.float64)

    def inputs(self, points: np.ndarray) -> Any:
        if _data.is_frame(self._X) and hasattr(self._X, "iloc"):
            points = type(self._X)(points, columns=self._X.columns)
        return self.model._accept(unwrap(self._given, points)[1], 1)

    def support_rows(self) -> np.ndarray | None:
        """The rows of X that are the support vectors, if X is the training data."""
        model = self.model
        if not model._has_vectors or model.support.max(initial=0) >= len(self.points):
            return None
        rows = _data.dense(_data.take_rows(self._inputs, model.support))
        return model.support if np.allclose(rows, _data.dense(model.support_vectors)) else None

    def support_points(self) -> np.ndarray | None:
        if self._inputs is self._X and self.model._has_vectors:
            return _data.dense(self.model.support_vectors)
        rows = self.support_rows()
        return None if rows is None else self.points[rows]


def _contour(
    ax: "Axes", grid: Sequence[np.ndarray], values: np.ndarray, level: float, style: str
) -> None:
    from matplotlib.patheffects import withStroke

    if values.min() < level < values.max():
        heights, width = values.reshape(_GRID, _GRID), 1.4 if level == 0 else 0.8
        lines = ax.contour(
            *grid,
            heights,
            [level],
            colors="black",
            linestyles=style,
            linewidths=width,
            zorder=_ON_TOP,
        )
        lines.set_path_effects([withStroke(linewidth=2.8 * width, foreground="white")])


def _ring_support_vectors(ax: "Axes", x: np.ndarray, y: np.ndarray, dot: float) -> None:
    ax.scatter(
        x,
        y,
        s=3.5 * dot,
        label="support vectors",
        facecolors="none",
        edgecolors="black",
        linewidths=0.8 * (dot / _LARGEST_DOT) ** 0.5,
        zorder=3,
    )


def _colour(code: int, classes: int) -> "ColorType":
    from matplotlib import colormaps

    return f"C{code}" if classes <= 10 else colormaps["turbo"](code / (classes - 1))


def _draw_regions(ax: "Axes", model: Model, grid: Sequence[np.ndarray], inputs: Checked) -> None:
    def shade(side: np.ndarray, colour: "ColorType") -> None:
        if side.max() > 0:
            values = side.reshape(_GRID, _GRID)
            ax.contourf(*grid, values, [0, side.max()], colors=[colour], alpha=0.15)
        _contour(ax, grid, side, 0, "solid")

    ax.plot([], [], color="black", linewidth=1.4, label="boundary")
    if model.classes is None or model.threshold is not None:
        above = model.decision_function(inputs) - model._boundary
        for side, colour in (
            [(above, "C0")] if model.classes is None else [(-above, "C0"), (above, "C1")]
        ):
            shade(side, colour)
        return
    has_margin = not model._task.gives_log_odds
    scheme, scores = model._scheme, None
    if not scheme.boundaries.needs_only_signs:  # a class may win outside its own boundaries
        scores = scheme.class_scores(model.decision_function(inputs))
    for code in range(len(model.classes)):
        least = margins_by_boundary(model, inputs, np.full(_GRID**2, code)).min(axis=1)
        lead = least if scores is None else scores[:, code] - np.delete(scores, code, 1).max(axis=1)
        shade(lead, _colour(code, len(model.classes)))
        if has_margin:
            _contour(ax, grid, least, 1, "dashed")
    if has_margin:
        ax.plot([], [], color="black", linewidth=0.8, linestyle="dashed", label="margin")


def boundary(
    model: Model | Estimator, X: Samples, y: Column | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw a classifier or a one-class model on two features: boundary, margins, support vectors.

    With many classes, a region is where one class beats every other; ties stay white.

    Parameters
    ----------
    model : Model, or a fitted estimator, search or pipeline of svmcore
        A classifier or a one-class model.
    X : array-like of shape (n_samples, 2)
        The points to draw.
    y : array-like of shape (n_samples,), optional
        Labels, by which the points are coloured.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    scene = _Scene(model, X, 2, "plot.boundary")
    model, points = scene.model, scene.points
    if model._task.is_regression:
        raise ValueError(f"A {model.task!r} model has no boundary: use plot.regression.")
    codes = None
    if y is not None and model.classes is not None:
        codes = class_codes(model, y, len(points), "plot.boundary")
    ax = axes(ax)
    grid = np.meshgrid(scene.span(0, 0.08), scene.span(1, 0.08))
    _draw_regions(ax, model, grid, scene.inputs(np.column_stack([g.ravel() for g in grid])))
    if codes is None or model.classes is None:
        ax.scatter(points[:, 0], points[:, 1], s=scene.dot, color="C0", linewidths=0)
    else:
        for code, label in enumerate(model.classes):
            ax.scatter(
                points[codes == code, 0],
                points[codes == code, 1],
                s=scene.dot,
                color=_colour(code, len(model.classes)),
                marker=_MARKERS[code % len(_MARKERS)],
                linewidths=0,
                label=legend_entry(label) if len(model.classes) <= _MOST_IN_LEGEND else None,
            )
    if (support := scene.support_points()) is not None:
        _ring_support_vectors(ax, support[:, 0], support[:, 1], scene.dot)
    ax.set(xlim=(grid[0].min(), grid[0].max()), ylim=(grid[1].min(), grid[1].max()))
    ax.set(xlabel=scene.names[0], ylabel=scene.names[1])
    ax.legend(fontsize="small", loc="best")
    return ax


def _tube(given: Model | Estimator, scene: _Scene, targets: np.ndarray) -> float | None:
    """A Model does not hold epsilon, but no support vector lies inside the tube."""
    if (epsilon := getattr(given, "epsilon", None)) is not None:
        return float(epsilon)
    rows = scene.support_rows()
    if not scene.model._task.is_kernel_machine or rows is None or len(rows) == 0:
        return None
    fitted = scene.model.predict(scene.inputs(scene.points[rows]))
    return float(np.abs(targets[rows] - fitted).min())


def regression(
    model: Model | Estimator,
    X: Samples,
    y: Column,
    *,
    epsilon: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a regression on one feature, with its tube and support vectors.

    Parameters
    ----------
    model : Model, or a fitted estimator, search or pipeline of svmcore
        A regression.
    X : array-like of shape (n_samples, 1)
        The points to draw.
    y : array-like of shape (n_samples,)
        Their targets.
    epsilon : float, optional
        Half the tube's height. By default the estimator's or, on the training data, the smallest
        error of a support vector.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    scene = _Scene(model, X, 1, "plot.regression")
    if not scene.model._task.is_regression:
        raise ValueError(f"plot.regression needs a regression, not the task {scene.model.task!r}.")
    x, targets = scene.points[:, 0], _data.numbers(y, len(scene.points))
    if epsilon is None:
        epsilon = _tube(model, scene, targets)
    else:
        epsilon = _checks.number("epsilon", epsilon, at_least=0)
    ax = axes(ax)
    line = scene.span(0, 0.03)
    fitted = scene.model.predict(scene.inputs(line[:, None]))
    ax.scatter(x, targets, s=scene.dot, color="C0", linewidths=0)
    ax.plot(line, fitted, color="C1", label="fit", zorder=_ON_TOP)
    if epsilon:
        low, high, label = fitted - epsilon, fitted + epsilon, f"tube, ±{epsilon:.2g}"
        ax.fill_between(line, low, high, color="C1", alpha=0.2, linewidth=0, label=label)
    if (rows := scene.support_rows()) is not None:
        _ring_support_vectors(ax, x[rows], targets[rows], scene.dot)
    ax.set(xlabel=scene.names[0], ylabel=as_text(getattr(y, "name", None) or "y"))
    ax.legend(fontsize="small", loc="best")
    return ax
