"""Pictures of a cross-validated search."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base._types import Estimator
from ..diagnostics._subject import is_pipeline
from ._axes import as_text, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_MOST_TICKS = 12
# Scorers whose best value is 1, or 0 with the sign turned, have a natural error.
_ERROR_NAMES = {"accuracy_score": "error rate", "r2_score": "1 − R²"}


class _Results:
    """The candidates of a fitted search that have the winner's kernel and as many rows."""

    def __init__(self, search: Any) -> None:
        self.search = search = search[-1] if is_pipeline(search) else search
        if not hasattr(search, "cv_results_"):
            raise ValueError(f"Pass a fitted SVCCV or SVRCV: {search!r} has no cv_results_.")
        self._table = table = search.cv_results_
        self.best = search.best_params_
        several = isinstance(search.scorer_, dict)
        self._metric = search.refit if several else "score"
        self.scorer = search.scorer_[self._metric] if several else search.scorer_
        rungs = np.asarray(table.get("iter", np.zeros(len(table["params"]))))
        kept = [params.get("kernel") == self.best.get("kernel") for params in table["params"]]
        self._rows = np.flatnonzero(kept & (rungs == rungs[search.best_index_]))
        self.params = [table["params"][row] for row in self._rows]
        self.converged = np.asarray(table.get("converged", np.ones(len(kept), bool)))[self._rows]

    def scores(self, statistic: str) -> np.ndarray:
        return np.asarray(self._table[f"{statistic}_{self._metric}"])[self._rows]

    def values(self, name: str) -> list[Any]:
        """The distinct values of a parameter; sorted if they are numbers."""
        if name not in self.best:
            raise ValueError(f"The search has no parameter {name!r}; it has {list(self.best)}.")
        distinct = list(dict.fromkeys(params[name] for params in self.params))
        return sorted(distinct) if all(isinstance(v, Real) for v in distinct) else distinct

    @property
    def metric_name(self) -> str:
        return as_text(getattr(getattr(self.scorer, "_score_func", None), "__name__", "score"))

    @property
    def is_loss(self) -> bool:
        return getattr(self.scorer, "_sign", 1) < 0


def _label(value: object) -> str:
    return f"{float(value):.3g}" if isinstance(value, Real) else as_text(value)


def _title(parameter: str) -> str:
    return as_text(parameter.removeprefix("kernel__"))


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) and np.isfinite(float(value)) for value in values)


def _is_wide(numbers: Sequence[float]) -> bool:
    return min(numbers) > 0 and max(numbers) >= 8 * min(numbers)


def _places(values: Sequence[Any]) -> np.ndarray:
    """Where sorted values lie between 0 and their count less one, on a log or a linear scale."""
    if len(values) < 3 or not _are_numbers(values):
        return np.arange(len(values), dtype=float)
    at = np.array(values, float)
    positive = at[at > 0]
    if at[0] >= 0 and not np.allclose(np.diff(at), at[1] - at[0], atol=0):
        steps = np.diff(logs := np.log(positive))
        if _is_wide(positive.tolist()) or np.allclose(steps, steps[0]):
            at = logs if at[0] > 0 else np.r_[logs[0] - steps.max(), logs]  # 0 lies one step below
    return np.asarray(np.round((at - at[0]) / (at[-1] - at[0]) * (len(at) - 1), 9))


def _edges(places: np.ndarray) -> np.ndarray:
    before, after = 2 * places[[0, -1]] - places[[1, -2]] if len(places) > 1 else (-1, 1)
    return np.convolve([before, *places, after], [0.5, 0.5], "valid")


def _mark_values(axis: "Axis", name: str, values: Sequence[object], places: np.ndarray) -> None:
    shown = [0]
    for at in range(1, len(values)):
        if places[at] - places[shown[-1]] >= len(values) / _MOST_TICKS:
            shown.append(at)
    axis.set_ticks(places[shown], [_label(values[at]) for at in shown])
    axis.set_label_text(_title(name))


def search_scores(
    search: Estimator, *, x: str = "C", y: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the mean validation score over two parameters, by default C and gamma.

    A star marks the winner, and a cross a candidate that did not converge. Cells that were not
    tried are blank. Where other parameters vary too, a cell has the best of their scores.
    Numbers lie at their true distances, on a logarithmic axis if they span a wide range.

    Parameters
    ----------
    search : SVCCV or SVRCV, or a pipeline that ends in one
        A fitted search. Of several kernels, the winning one is drawn.
    x : str
        The parameter along the horizontal axis: a name from `search.best_params_`.
    y : str, optional
        The one along the vertical axis; by default a gamma, if the search has one.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    results = _Results(search)
    if y is None:
        others = [name for name in results.best if name not in (x, "kernel")]
        if not others:
            raise ValueError(f"The search varied only {x!r}: use validation_curve to draw it.")
        y = max(others, key=lambda name: name.endswith("gamma"))
    columns, rows = results.values(x), results.values(y)
    cells = np.full((len(rows), len(columns)), np.nan)
    unconverged = np.zeros(cells.shape, bool)
    for params, score, converged in zip(
        results.params, results.scores("mean_test"), results.converged, strict=True
    ):
        cell = rows.index(params[y]), columns.index(params[x])
        if np.isnan(cells[cell]) or score > cells[cell]:
            cells[cell], unconverged[cell] = score, not converged

    ax = axes(ax)
    # A few hopeless candidates would otherwise use up the colours that tell the good ones apart.
    finite = cells[np.isfinite(cells)]
    low = np.quantile(finite, 0.25) if len(finite) else None
    across, up = _places(columns), _places(rows)
    image = ax.pcolorfast(_edges(across), _edges(up), cells, vmin=low)
    name = results.metric_name.removesuffix("_score").replace("_", " ")
    ax.figure.colorbar(
        image, ax=ax, extend="min", label=f"validation {'−' * results.is_loss}{name}"
    )
    at = across[columns.index(results.best[x])], up[rows.index(results.best[y])]
    ax.plot(*at, "*", markersize=16, color="white", markeredgecolor="black")
    in_row, in_column = np.nonzero(unconverged)
    ax.plot(across[in_column], up[in_row], "x", color="red")
    _mark_values(ax.xaxis, x, columns, across)
    _mark_values(ax.yaxis, y, rows, up)
    ax.tick_params(axis="x", labelrotation=45 if len(columns) > 7 else 0)
    chosen = ", ".join(f"{_title(n)} = {_label(results.best[n])}" for n in (x, y))
    ax.set_title(f"Best: {results.search.best_score_:.4g} at {chosen}")
    return ax


def validation_curve(search: Estimator, *, x: str = "C", ax: "Axes | None" = None) -> "Axes":
    """Draw the training and the validation error along one parameter, the others being the best.

    Where both errors are high the model underfits. Where they part, it overfits. The bands are one
    standard deviation over the folds.

    Parameters
    ----------
    search : SVCCV or SVRCV, or a pipeline that ends in one
        A search that was fitted with `return_train_score=True`.
    x : str
        A name from `search.best_params_`.
    ax : matplotlib Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    results = _Results(search)
    if not any(key.startswith("mean_train_") for key in results.search.cv_results_):
        raise ValueError("The search has no training scores: fit it with return_train_score=True.")
    order = results.values(x)
    rows = [
        row for row, params in enumerate(results.params) if params == results.best | {x: params[x]}
    ]
    rows.sort(key=lambda row: order.index(results.params[row][x]))
    values = [results.params[row][x] for row in rows]
    numeric = _are_numbers(values)
    places = np.array(values if numeric else range(len(values)), float)

    ax = axes(ax)
    name = results.metric_name
    natural = results.is_loss or name.endswith("_score")
    for part, label in (("train", "training"), ("test", "validation")):
        mean, spread = (results.scores(f"{s}_{part}")[rows] for s in ("mean", "std"))
        errors = (0 if results.is_loss else 1) - mean if natural else mean
        ax.plot(places, errors, "o-", label=label)
        ax.fill_between(places, errors - spread, errors + spread, alpha=0.2)
    ax.axvline(places[values.index(results.best[x])], color="grey", linestyle=":", label="chosen")
    if not numeric:
        _mark_values(ax.xaxis, x, values, places)
    elif _is_wide(values):
        ax.set_xscale("log", base=2)
    plain = name.removesuffix("_score").replace("_", " ")
    ax.set_xlabel(_title(x))
    ax.set_ylabel(
        _ERROR_NAMES.get(name, f"1 − {plain}" if natural and not results.is_loss else plain)
    )
    ax.legend()
    return ax
