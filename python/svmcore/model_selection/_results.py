"""What a search leaves: its table, and the winner's values on the rows that it did not see."""

import dataclasses
from numbers import Real
from typing import Any

import numpy as np

from .._base._advice import Advice
from ._fold_fit import CutShortError, FoldFit
from ._scoring import mean_and_spread
from ._search import Entry
from ._study import Study


def _parameter_column(name: str, params: list[dict[str, object]]) -> np.ma.MaskedArray:
    values = {row: given[name] for row, given in enumerate(params) if name in given}
    numeric = all(isinstance(value, Real) for value in values.values())
    kind = np.array([*values.values()]).dtype if numeric else object
    column: np.ma.MaskedArray = np.ma.MaskedArray(np.zeros(len(params), kind), mask=True)
    for row, value in values.items():
        column[row] = value
    return column


def _ranks(merits: list[tuple[float, ...]]) -> np.ndarray:
    first_place: dict[tuple[Any, ...], int] = {}
    for place, merit in enumerate(sorted(merits, reverse=True), 1):
        first_place.setdefault(merit, place)
    return np.array([first_place[merit] for merit in merits], np.int32)


def results_table(entries: list[Entry], *, halving: bool) -> dict[str, Any]:
    """`cv_results_`."""
    table: dict[str, Any] = {}

    def by_fold(field: str) -> list[list[Any]]:
        return [[getattr(fold, field) for fold in entry.trial.folds] for entry in entries]

    def summarise(name: str, values: list[list[float | None]]) -> None:
        summaries = [mean_and_spread(folds) for folds in values]
        table[f"mean_{name}"], table[f"std_{name}"] = np.transpose(summaries)

    if halving:
        table["iter"] = np.array([entry.rung for entry in entries])
        table["n_resources"] = np.array([entry.rows for entry in entries])
    for name in ("fit_time", "score_time"):
        summarise(name, by_fold(name))
    params = [entry.params for entry in entries]
    for name in dict.fromkeys(name for given in params for name in given):
        table[f"param_{name}"] = _parameter_column(name, params)
    table["params"] = params
    for part in ("test", "train"):
        scores = by_fold(f"{part}_scores")
        for metric in scores[0][0]:
            values = [[fold[metric] for fold in folds] for folds in scores]
            columns = np.array(values, float).T
            table |= {f"split{k}_{part}_{metric}": column for k, column in enumerate(columns)}
            summarise(f"{part}_{metric}", values)
            if part == "test":
                means = table[f"mean_test_{metric}"].tolist()
                table[f"rank_test_{metric}"] = _ranks(
                    [
                        (entry.rung, *dataclasses.replace(entry.trial, score=mean).merit)
                        for entry, mean in zip(entries, means, strict=True)
                    ]
                )
    table["converged"] = np.array([entry.trial.converged for entry in entries])
    table["max_gap"] = np.max(by_fold("gap"), 1)
    table["mean_n_support"] = np.mean(by_fold("n_support"), 1)
    table["mean_n_iter"] = np.mean(by_fold("iterations"), 1)
    return table


def out_of_fold_values(study: Study, fits: list[FoldFit], shape: str) -> np.ndarray:
    """Each row's mean decision value over the folds that test it; NaN if none does."""
    scheme = study.data.scheme
    columns = scheme.classes if shape == "ovr" and scheme.votes else scheme.functions
    width = () if scheme.functions == 1 else (columns,)
    totals, counts = np.zeros((len(study.y), *width)), np.zeros(len(study.y))
    for fold, fit in zip(study.folds, fits, strict=True):
        rows = np.unique(fold.test)
        try:
            totals[rows] += fit.decision_function(rows, shape)
            counts[rows] += 1
        except CutShortError:
            message = "max_time ran out before the out-of-fold values: the missing ones are NaN."
            Advice(message).warn()
            break
    return np.asarray((totals.T / np.where(counts > 0, counts, np.nan)).T)
