"""How good predictions are, on the rows that have a label."""

from collections import Counter
from typing import Any

import numpy as np

from .._model import Model
from ..io._contents import aligned, has_label
from ._predictions import as_word, output_names

Score = tuple[dict[str, Any], list[str]]  # the facts, and the lines that say them

_MOST_CLASSES_SHOWN = 30


def _regression(y: np.ndarray, predictions: np.ndarray) -> Score:
    error, variance = float(np.mean((predictions - y) ** 2)), float(y.var())
    r2 = 1 - error / variance if variance else np.nan
    line = f"R2 {r2:.6g}, root mean squared error {error**0.5:.6g} ({len(y)} rows)"
    return {"r2": r2, "rmse": error**0.5, "rows": len(y)}, [line]


def _quantile(y: np.ndarray, predictions: np.ndarray, level: float) -> Score:
    errors = y - predictions
    loss = float(np.maximum(level * errors, (level - 1) * errors).mean())
    below = float(np.mean(errors <= 0))
    line = f"{100 * below:.4g}% of {len(y)} rows at or below it, pinball loss {loss:.6g}"
    return {"share_below": below, "pinball_loss": loss, "rows": len(y)}, [line]


def _by_output(names: list[str], scores: list[Score]) -> Score:
    named = list(zip(names, scores, strict=True))
    facts = {"outputs": {name: own for name, (own, _) in named}, "rows": scores[0][0]["rows"]}
    return facts, [f"{name}: {lines[0]}" for name, (_, lines) in named]


def _rates(hits: int, true: int, predicted: int) -> dict[str, Any]:
    """A rate of no rows is NaN."""
    return {
        "rows": true,
        "predicted": predicted,
        "recall": hits / true if true else np.nan,
        "precision": hits / predicted if predicted else np.nan,
        "f1": 2 * hits / (true + predicted) if true + predicted else np.nan,
    }


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{100 * share:.1f}%"


def _class_table(title: str, by_class: dict[str, dict[str, Any]]) -> list[str]:
    """Of very many classes, those with the lowest F1."""
    present = [name for name, own in by_class.items() if own["rows"] or own["predicted"]]
    shown = set(sorted(present, key=lambda name: by_class[name]["f1"])[:_MOST_CLASSES_SHOWN])
    rows: list[tuple[str, ...]] = [(title, "rows", "predicted", "recall", "precision", "F1")]
    for name in filter(shown.__contains__, present):
        own = by_class[name]
        rates = (_percent(own[rate]) for rate in ("recall", "precision", "f1"))
        rows.append((name[:32], str(own["rows"]), str(own["predicted"]), *rates))
    hidden = len(present) - len(shown)
    return aligned(rows) + [f"and {hidden} more with no lower F1, which --json gives"] * (
        hidden > 0
    )


def _labels(names: list[str], y: np.ndarray, predictions: np.ndarray) -> Score:
    counts = np.array([(y * predictions).sum(0), y.sum(0), predictions.sum(0)], int)
    by_label = {name: _rates(*own) for name, own in zip(names, counts.T.tolist(), strict=True)}
    f1, correct = _rates(*counts.sum(axis=1).tolist())["f1"], int((y == predictions).all(1).sum())
    facts = {"accuracy": correct / len(y), "correct": correct, "rows": len(y), "micro_f1": f1}
    line = f"micro F1 {_percent(f1)}, all labels right in {correct}/{len(y)} rows"
    return facts | {"by_class": by_label}, [line, *_class_table("label", by_label)]


def _classes(
    classes: list[object], y: np.ndarray, predictions: np.ndarray, positive: object
) -> Score:
    right = predictions.astype(object) == y.astype(object)
    hits, true, predicted = (Counter(v.tolist()) for v in (y[right], y, predictions))
    by_class = {as_word(c): _rates(hits[c], true[c], predicted[c]) for c in classes}
    correct = int(right.sum())
    facts = {"accuracy": correct / len(y), "correct": correct, "rows": len(y), "by_class": by_class}
    lines = [f"accuracy {100 * correct / len(y):.6g}% ({correct}/{len(y)})"]
    if positive is not None:
        own = by_class[as_word(positive)]
        facts |= {"positive": positive} | {
            rate: own[rate] for rate in ("recall", "precision", "f1")
        }
        lines.append(f"F1 for {as_word(positive)} {_percent(own['f1'])}")
    return facts, lines + _class_table("class", by_class)


def score(model: Model, y: np.ndarray, predictions: np.ndarray, positive: object) -> Score:
    labelled, names = has_label(y), output_names(model)
    y, predictions = y[labelled], predictions[labelled]
    columns = predictions.reshape(len(y), -1 if len(y) else 1).T
    if not len(y) or y.size != (len(y) if model.quantiles is not None else predictions.size):
        raise ValueError(
            f"The model has {len(columns)} output(s): give --target for each or for none."
        )
    if model.quantiles is not None:
        levels = zip(columns, np.atleast_1d(model.quantiles).tolist(), strict=True)
        facts, lines = _by_output(names, [_quantile(y, *own) for own in levels])
    elif model._task.is_regression and y.ndim > 1:
        facts, lines = _by_output(names, list(map(_regression, y.T, columns)))
    elif model._task.is_regression:
        facts, lines = _regression(y, columns[0])
    elif y.ndim > 1:
        facts, lines = _labels(names, y, predictions)
    else:
        classes = [1, -1] if model.classes is None else model.classes.tolist()
        facts, lines = _classes(classes, y, columns[0], positive)
    if unlabelled := len(labelled) - len(y):
        lines.append(f"{unlabelled} row(s) have no label, and do not count in the score")
    return facts, lines
