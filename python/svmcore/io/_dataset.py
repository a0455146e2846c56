"""What a data file holds, and models that remember how to read the like."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import _checks, _data
from .._base._advice import Advice
from .._model import Model
from .._model.expansion import Expansion
from .._model.preparation import Layout, Preparation
from .._model.scaling import Scaling
from .._spec.tasks import Task, task_named
from .._train import train
from ..kernels import Kernel
from ..kernels._samples import Reads


def as_model(model: object) -> Model:
    found = model if isinstance(model, Model) else getattr(model, "model_", None)
    if not isinstance(found, Model):
        raise _checks.refuse("model", "a Model or a fitted svmcore estimator", model)
    return found


def whole_if_possible(y: np.ndarray) -> np.ndarray:
    return y.astype(np.int64) if (y == np.round(y)).all() and np.abs(y).max() < 2**53 else y


def find_gaps(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.equal(values, np.array(None)) if values.dtype == "O" else np.isnan(values))


def levels_of(values: np.ndarray) -> tuple[str, ...]:
    return tuple(sorted({value for value in values if value is not None}))


def typical(values: np.ndarray, levels: tuple[str, ...] | None) -> float:
    """What a missing cell is filled with: the median, or the commonest level's position."""
    present = values[~find_gaps(values)]
    if levels is None:
        return float(np.median(present))
    return levels.index(max(levels, key=Counter(present).__getitem__))


def _learned_again(steps: Preparation, X: np.ndarray) -> Preparation:
    """With the levels and the fill of these rows. A column without values keeps what it had."""
    if steps.levels is None and steps.fill is None:
        return steps
    levels = list(steps.levels or [None] * steps.width)
    fill = None if steps.fill is None else steps.fill.copy()
    for at, known in enumerate(levels):
        values = X[:, at] if known else X[:, at].astype(float)
        if not find_gaps(values).all():
            levels[at] = known and levels_of(values)
            if fill is not None:
                fill[at] = typical(values, levels[at])
    return dataclasses.replace(steps, levels=steps.levels and tuple(levels), fill=fill)


def _in_target_units(model: Model, centre: float, spread: float) -> Model:
    """From a model of (y - centre) / spread, the model of y."""

    def scaled(expansion: Expansion | None, coef: np.ndarray | None) -> dict[str, Any]:
        if expansion is not None:
            expansion = dataclasses.replace(expansion, dual_coef=expansion.dual_coef * spread)
        return {"expansion": expansion, "coef": None if coef is None else coef * spread}

    if (cells := model._cells) is not None:
        machines = (dataclasses.replace(c, **scaled(c.expansion, c.coef)) for c in cells.machines)
        cells = dataclasses.replace(cells, machines=tuple(machines))
    intercept = model.intercept * spread + centre
    return model._with(cells=cells, intercept=intercept, **scaled(model._expansion, model._coef))


@dataclass(frozen=True)
class Prepared:
    """Data as the solver takes it, with the way back to a model of the raw data."""

    X: Any
    y: np.ndarray | None
    preparation: Preparation
    centre: float = 0.0
    spread: float = 1.0

    def restore(self, model: Model) -> Model:
        if (self.centre, self.spread) != (0, 1):
            model = _in_target_units(model, self.centre, self.spread)
        names = self.preparation.feature_names()
        return model._with(preparation=self.preparation, feature_names=names)

    def fit(self, fit: Callable[..., Model], **options: Any) -> Model:
        if options.get("epsilon") is not None:
            options["epsilon"] = _checks.number("epsilon", options["epsilon"]) / self.spread
        return self.restore(fit(self.X, self.y, **options))


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples of a file, as they were written. It unpacks as `X, y`.

    `len(data)` is the number of rows. `data[rows]`, with a slice, a list of positions or a mask, is
    a Dataset of those rows, whose `train` learns nothing from the others.

    Attributes
    ----------
    X : ndarray or CSR matrix of shape (n_samples, n_columns)
        An array of objects if some columns are text. A missing cell is NaN, or None in text.
    y : ndarray of shape (n_samples,), or None
        The labels or targets, if the file has any.
    """

    X: Any = field(repr=False)
    y: np.ndarray | None = field(repr=False)
    _preparation: Preparation = field(repr=False)
    _advice: tuple[Advice, ...] = ()  # about the indicators that training makes of text

    def __getstate__(self) -> dict[str, Any]:
        """In plain types, so that a pickle names no private class."""
        steps, messages = dataclasses.asdict(self._preparation), [a.message for a in self._advice]
        return {"X": self.X, "y": self.y, "preparation": steps, "advice": messages}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "preparation" not in state:  # the first release stored the fields as they are
            vars(self).update(state)
            return
        steps = state["preparation"]
        scaling = steps["scaling"] and Scaling(**steps["scaling"])
        preparation = Preparation(
            **steps | {"layout": Layout(**steps["layout"]), "scaling": scaling}
        )
        advice = tuple(map(Advice, state["advice"]))
        vars(self).update(vars(Dataset(state["X"], state["y"], preparation, advice)))

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, rows: slice | Sequence[int] | np.ndarray) -> "Dataset":
        if not isinstance(rows, slice) and (isinstance(rows, tuple) or np.ndim(rows) != 1):
            raise _checks.refuse("rows", "a slice, a list of positions or a mask", rows)
        chosen = np.arange(len(self))[rows]
        X, y = self.X[chosen], None if self.y is None else self.y[chosen]
        return Dataset(X, y, _learned_again(self._preparation, X), self._advice)

    def __repr__(self) -> str:
        return f"<svmcore.io.Dataset: {self.X.shape[0]} rows, {self.X.shape[1]} columns>"

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of X's columns, if the file had a header."""
        return self._preparation.names

    def _prepare(self, task: Task, *, scale: bool) -> Prepared:
        for advice in self._advice:
            advice.warn()
        X = _data.vectors(self._preparation.encode(self.X))
        y = self.y
        if task.classifies and y is not None and y.dtype.kind == "f":
            y = whole_if_possible(y)
        if not scale:
            return Prepared(X, y, self._preparation)
        scaling = Scaling.fit(X)
        X, preparation = scaling.apply(X), dataclasses.replace(self._preparation, scaling=scaling)
        if not task.is_regression:
            return Prepared(X, y, preparation)
        y = _data.numbers(y, X.shape[0])
        centre, spread = float(y.mean()), float(y.std()) or 1.0
        return Prepared(X, (y - centre) / spread, preparation, centre, spread)

    def train(self, *, task: str = "svc", scale: bool = True, **options: Any) -> Model:
        """Train a model that takes raw samples: it stores how to fill, encode and scale them.

        Parameters
        ----------
        task : str
            As for `svmcore.train`.
        scale : bool
            Bring each feature to a range of 1, keeping zeros. A regression target is standardised
            for the fit, so `C`, `tol`, the default `epsilon` and the report do not depend on its
            unit. Predictions, and an `epsilon` that you give, are in the target's own unit.
        **options
            Any other options of `svmcore.train`.

        Returns
        -------
        Model
        """
        kernel = options.get("kernel")
        if isinstance(kernel, Kernel) and any(k._reads is Reads.STRINGS for k in kernel._leaves()):
            raise ValueError(
                f"Dataset.train turns text into indicators, but {kernel!r} reads the text itself. "
                "Use svmcore.train(data.X, data.y, kernel=...)."
            )
        scale = _checks.flag("scale", scale) and kernel != "precomputed"
        return self._prepare(task_named(task), scale=scale).fit(train, task=task, **options)
