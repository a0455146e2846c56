"""Data as the solver takes it, with the way back to a model of the raw data."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._base import _checks, _data
from .._base._types import Features, Floats, Integers
from .._model import Model
from .._model.expansion import Expansion
from .._model.preparation import Preparation
from .._model.raw_table import RawTable
from .._model.scaling import Scaling
from .._spec.tasks import Task
from ._contents import whole_if_possible

Unit = float | Floats  # with several targets, one for each


def _in_target_units(model: Model, centre: Unit, spread: Unit) -> Model:
    """From a model of (y - centre) / spread, the model of y."""
    by_function = np.reshape(spread, (-1, 1))

    def scaled(expansion: Expansion | None, coef: np.ndarray | None) -> dict[str, Any]:
        if expansion is not None:
            expansion = dataclasses.replace(expansion, dual_coef=expansion.dual_coef * by_function)
        return {"expansion": expansion, "coef": None if coef is None else coef * by_function}

    if (cells := model._cells) is not None:
        machines = (dataclasses.replace(c, **scaled(c.expansion, c.coef)) for c in cells.machines)
        cells = dataclasses.replace(cells, machines=tuple(machines))
    intercept = model.intercept * spread + centre
    return model._with(cells=cells, intercept=intercept, **scaled(model._expansion, model._coef))


@dataclass(frozen=True)
class Prepared:
    X: Any
    y: np.ndarray | None
    preparation: Preparation
    raw: RawTable | Features
    centre: Unit = 0.0
    spread: Unit = 1.0
    sides: dict[str, np.ndarray] = field(default_factory=dict)  # weight, groups and time

    @classmethod
    def of(
        cls,
        raw: RawTable | Features,
        y: np.ndarray | None,
        steps: Preparation,
        sides: dict[str, np.ndarray],
        task: Task,
        *,
        scale: bool,
        in_one_unit: bool,
    ) -> Self:
        """Several targets are each standardised, unless one epsilon needs them `in_one_unit`."""
        centre: Unit = 0.0
        spread: Unit = 1.0
        X = steps.encode(raw)
        if task.classifies and y is not None and y.dtype.kind == "f":
            y = whole_if_possible(y)
        weights = _data.sample_weights(sides.get("weight"), X.shape[0])
        if scale:
            scaling = Scaling.fit(X if weights.all() else X[np.flatnonzero(weights)])
            X, steps = scaling.apply(X), dataclasses.replace(steps, scaling=scaling)
        if scale and task.is_regression:
            y = (
                _data.vectors(y, "y").astype(float)
                if y is not None and y.ndim == 2
                else _data.numbers(y, X.shape[0])
            )
            shares = weights / weights.max()
            centre = np.average(y, axis=0, weights=shares)
            deviation = np.sqrt(np.average((y - centre) ** 2, axis=0, weights=shares))
            spread = np.where(deviation > 0, deviation, 1)
            if y.ndim == 1 or in_one_unit:
                spread = float(np.exp(np.log(spread).mean()) if y.ndim == 2 else spread)
            y = (y - centre) / spread
        return cls(X, y, steps, raw, centre, spread, sides)

    def features_for(self, training: Integers) -> Features | None:
        """All rows, prepared as these alone would have it; or None if that makes no difference.

        The features keep their places. An indicator of a value that these rows lack is always 0.
        """
        whole, raw = self.preparation, self.raw
        steps, unseen = whole, np.zeros(whole.n_features, bool)
        if isinstance(raw, RawTable) and (whole.levels or whole.fill is not None):
            own = whole.learnt_from(raw[training])
            fill, first = own.fill, 0
            for at, known in enumerate(whole.levels_by_column):
                if known and (seen := own.levels_by_column[at]):
                    unseen[first : first + len(known)] = [*map(set(seen).isdisjoint, zip(known))]
                    if fill is not None and seen[int(fill[at])] in known:
                        fill[at] = known.index(seen[int(fill[at])])
                first += len(known or [None])
            steps = dataclasses.replace(whole, fill=fill)
        X = steps.encode(raw)
        if whole.scaling is not None:
            if "weight" in self.sides and (weighs := self.sides["weight"][training] > 0).any():
                training = training[weighs]
            X = Scaling.fit(X[training]).apply(X)
        elif unseen.any():
            seen_at = np.flatnonzero(~unseen)
            X = Scaling(seen_at, np.zeros(len(seen_at)), np.ones(len(seen_at))).apply(X)
        return X if (X != self.X).sum() else None

    def restore(self, model: Model) -> Model:
        if np.any(self.centre) or np.any(self.spread != 1):
            model = _in_target_units(model, self.centre, self.spread)
        names = self.preparation.feature_names()
        return model._with(preparation=self.preparation, feature_names=names)

    def fit(self, fit: Callable[..., Model], **options: Any) -> Model:
        if options.get("epsilon") is not None:
            options["epsilon"] = _checks.number("epsilon", options["epsilon"]) / self.spread
        if self.sides.get("weight") is not None:
            options.setdefault("sample_weight", self.sides["weight"])
        return self.restore(fit(self.X, self.y, **options))
