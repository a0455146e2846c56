"""`svmcore predict`."""

import argparse

from ..io._contents import find_label
from ._console import UsageError, note, write_json
from ._input import add_data_options, check_output, read_data, read_model
from ._predictions import write_predictions
from ._scores import score


def describe(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file of svmcore or of LIBSVM")
    add_data_options(parser, training=False)
    add("-o", "--output", default="-", metavar="FILE", help="a table if it ends in .csv or .tsv")
    add("--probabilities", action="store_true", help="a table, with a column for each class")
    add("--decision", action="store_true", help="a table, with the decision values")
    add("--keep", action="append", metavar="COLUMN", help="copy it to the output; can be repeated")
    add("--threshold", type=float, metavar="VALUE", help="on the decision value (the model's own)")
    add("--positive", metavar="LABEL", help="the class whose F1 is the score")
    add("-j", "--jobs", type=int, metavar="THREADS", help="(all cores)")


def run(arguments: argparse.Namespace) -> None:
    check_output(arguments, ("data", "model"))
    data, model = read_data(arguments, read_model(arguments.model))
    if arguments.probabilities and not model._has_probabilities:
        raise ValueError("This model has no probabilities: train it with --probability.")
    if arguments.threshold is not None:
        model = model.with_threshold(arguments.threshold)
    positive = arguments.positive
    if positive is not None:
        if model.classes is None or model._scheme.has_outputs:
            raise UsageError("--positive applies only to a model of one column of classes.")
        positive = find_label(positive, model.classes, "--positive")
    steps, jobs = model._preparation, arguments.jobs
    X = data.X if steps is None else steps.apply(data._samples)  # once, for all the outputs
    bare = model._with(preparation=None)
    predictions = bare.predict(X, n_jobs=jobs)
    extras = {}
    if arguments.probabilities:
        extras["probabilities"] = bare.predict_proba(X, n_jobs=jobs)
    if arguments.decision:
        extras["decision"] = bare.decision_function(X, n_jobs=jobs)
    scores, lines = (None, []) if data.y is None else score(model, data.y, predictions, positive)
    if arguments.json:
        facts = {"predictions": predictions, "classes": model.classes, **extras, "score": scores}
        write_json(facts | ({"kept": data._kept} if data._kept else {}), arguments.output)
    else:
        write_predictions(arguments.output, model, data._kept, predictions, extras)
    for line in lines:
        note(line)
