"""`svmcore inspect`."""

import argparse
from typing import Any

import numpy as np

from .._base._report import COMPRESSED, IMPORTED
from .._model import Model
from .._model.preparation import Preparation
from ..io._libsvm_model_parser import ModelFile
from ._console import write_facts
from ._input import read_model


def describe(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("model", metavar="MODEL", help="a model file of svmcore or of LIBSVM")


def target_names(model: Model) -> list[str]:
    targets = model._preparation.layout.targets if model._preparation else ()
    return [name or f"column {at + 1}" for at, name in targets]


def summary(model: Model) -> dict[str, Any]:
    steps, report = model._preparation, model.report
    facts = {
        "task": model.task,
        "target": ", ".join(target_names(model)) or None,
        "classes": model.classes,
        **({} if model.quantiles is None else {"quantiles": model.quantiles}),
        **({} if model.threshold is None else {"threshold": model.threshold}),
        "features": model.n_features,
        "scaled": steps is not None and steps.scaling is not None,
        "kernel": repr(model.kernel),
        "support_vectors": len(model.support) if model._has_vectors else None,
        **({} if model._cells is None else {"cells": len(model.intercept)}),
        "status": report.status,
    }
    if report.status == IMPORTED:
        return facts
    if report.status == COMPRESSED:
        names = ("held_out_error", "held_out_agreement", "seconds")
        return facts | {name: getattr(report, name) for name in names}
    if not report.converged and report.rows is not None:
        facts["rests_on_rows"] = report.rows
    return facts | {"gap": report.gap, "seconds": report.seconds}


def _reading(steps: Preparation) -> dict[str, Any]:
    positions = steps.layout.positions
    names = steps.names or [f"column {at + 1}" for at in positions]
    return {
        "columns": steps.names,
        "text_columns": [
            name for name, levels in zip(names, steps.levels or (), strict=False) if levels
        ],
        "date_columns": [
            name for name, moments in zip(names, steps.formats or (), strict=False) if moments
        ],
        "fills_missing": steps.fill is not None,
        "first_index": None if positions else int(not steps.layout.zero_based),
    }


def run(arguments: argparse.Namespace) -> None:
    model = read_model(arguments.model)
    if isinstance(model, ModelFile):
        model = model.model()
    facts = summary(model)
    if model.report.status not in (IMPORTED, COMPRESSED):
        names = ("tol", "iterations", "primal_objective", "dual_objective", "duality_gap")
        facts |= {name: getattr(model.report, name) for name in names}
    if (sizes := model.cell_sizes) is not None:
        facts |= {"smallest_cell": int(sizes.min()), "largest_cell": int(sizes.max())}
    if model._has_vectors and model._scheme.has_outputs:
        facts[f"support_by_{model._scheme.unit}"] = np.count_nonzero(model.dual_coef, axis=1)
    elif model._has_vectors and model.classes is not None:
        facts["support_by_class"] = model.n_support
    facts["probabilities"] = model._has_probabilities
    if model._preparation is None:
        facts["columns"] = model.feature_names
    else:
        facts |= _reading(model._preparation)
    write_facts(facts, as_json=arguments.json)
