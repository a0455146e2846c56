"""Users' text is drawn as it is written."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from problems import blobs

import svmcore
from svmcore import plot

matplotlib = pytest.importorskip("matplotlib", reason="svmcore.plot needs matplotlib")
figure = pytest.importorskip("matplotlib.figure")

WORDS = ["$5_$10", "_other", r"a\$b\frac$"]
X, y = blobs(30, classes=3, features=2)


def drawn(picture, *arguments, **options):
    ax = picture(*arguments, **options, ax=figure.Figure().subplots())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    texts = ElementTree.fromstring(file.getvalue()).findall(".//{*}text")
    return [str(text.text).lstrip("\N{ZERO WIDTH SPACE}") for text in texts]


def test_labels_and_feature_names():
    table, labels = pd.DataFrame(X, columns=["$a$", "$^$"]), np.take(WORDS, y)
    texts = drawn(plot.boundary, svmcore.train(table, labels), table, labels)
    assert {*WORDS, *table} <= set(texts)
    column, targets = table[["$^$"]], table["$a$"]
    model = svmcore.train(column, targets, task="svr")
    assert set(table) <= set(drawn(plot.regression, model, column, targets))


def test_names_of_curves():
    assert "_$k$" in drawn(plot.spectrum, "rbf", X, label="_$k$")
    assert "_$k$" in drawn(plot.convergence, svmcore.train(X, y), [], label="_$k$")


def test_values_of_parameters():
    search = svmcore.SVCCV([1], [1], cv=2, return_train_score=True).fit(X, y)
    search.best_params_ = search.cv_results_["params"][0] = {"C": 1, "$p$": WORDS[0]}
    for picture in (plot.search_scores, plot.validation_curve):
        assert {"$p$", WORDS[0]} <= set(drawn(picture, search, x="$p$"))
