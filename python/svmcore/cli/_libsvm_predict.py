"""`svmcore svm-predict`."""

from collections.abc import Sequence

import numpy as np

from .._base._types import Features
from .._model import Model
from ..io._libsvm_conventions import swap_two
from ..io._libsvm_data import read_rows
from ..io._libsvm_model_parser import parse_model
from . import _libsvm_statistics as statistics
from ._console import write_text
from ._libsvm_flags import Flags

_USAGE = """\
Usage: svmcore svm-predict [options] test_file model_file output_file
  -b 0|1  write probabilities too (0)
  -q      print nothing
"""


def _with_probabilities(model: Model, X: Features) -> tuple[np.ndarray, str]:
    if model.classes is None:
        assert model._libsvm_probability is not None
        values = model.decision_function(X)
        inlier = statistics.inlier_probability(model._libsvm_probability, values)
        title, predictions = "label normal outlier", np.where(values > 0, 1, -1)
        table = np.column_stack([inlier, 1 - inlier])
    else:
        labels, table = swap_two(model.classes), swap_two(model.predict_proba(X).T).T
        title, predictions = "labels " + " ".join(map(str, labels)), labels[table.argmax(axis=1)]
    layout = "%d" + " %g" * table.shape[1] + "\n"
    rows = zip(predictions.tolist(), table.tolist(), strict=True)
    return predictions, title + "\n" + "".join(layout % (label, *row) for label, row in rows)


def _score_lines(y: np.ndarray, predictions: np.ndarray, *, regression: bool) -> str:
    if regression:
        with np.errstate(invalid="ignore"):
            error, correlation = statistics.regression_scores(y, predictions)
        return (
            f"Mean squared error = {error:g} (regression)\n"
            f"Squared correlation coefficient = {correlation:g} (regression)\n"
        )
    correct = int((predictions == y).sum())
    return f"Accuracy = {correct / len(y) * 100:g}% ({correct}/{len(y)}) (classification)\n"


def run(words: Sequence[str]) -> None:
    flags = Flags(words, _USAGE, {"b": 1, "q": 0}, range(3, 4))
    wanted = flags.whole("b", 0, 0, 1)
    parsed, rows = parse_model(flags.files[1]), read_rows(flags.files[0], unknown=True)
    model, data = parsed.with_data(rows)
    y, regression = rows.labels(), model._task.is_regression
    available = model._sigmoids is not None or model._libsvm_probability is not None
    if wanted and not available:
        raise ValueError("The model does not support probability estimates: train it with -b 1.")
    said = ""
    if available and not wanted:
        said = "Model supports probability estimates, but disabled in prediction.\n"
    elif regression and model._libsvm_probability is not None:
        said = f"{statistics.LAPLACE}{model._libsvm_probability[0]:g}\n"
    if wanted and not regression:
        predictions, text = _with_probabilities(model, data.X)
    else:
        predictions = model._with(sigmoids=None).predict(data.X)  # by the votes
        text = "".join(f"{value:.17g}\n" for value in predictions.tolist())
    write_text(text, flags.files[2])
    if "q" not in flags:
        write_text(said + _score_lines(y, predictions, regression=regression))
