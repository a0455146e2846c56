"""Files and pickles that earlier releases wrote still load, and predict what they did then.

For a new version or part of the format, run this file as a script, which adds the samples that are
missing. For pickles, use the oldest supported NumPy, whose pickles all later ones read.
"""

import io
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import svmcore
from svmcore import kernels as k
from svmcore._model.container import VERSION
from svmcore.io import read_csv
from svmcore.kernels import RBF, Linear

SAMPLES = Path(__file__).with_name("samples")
COMBINED = (
    (k.Laplacian().on([0, 2]) * k.Exponential() + k.Cosine() + 1).normalized() ** 2
    + 0.1 * k.Sigmoid(0.01)
    + k.Power()
)


def outputs(model, rows):
    found = {"decision_function": model.decision_function(rows)}
    if getattr(model, "model_", model)._sigmoids is not None:
        found["predict_proba"] = model.predict_proba(rows)
    return {name: values.tolist() for name, values in found.items()}


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_samples_of_every_version(version):
    folder = SAMPLES / f"version-{version}"
    stored = json.loads((folder / "expected.json").read_text())
    assert len(stored["files"]) >= 5
    for name, (labels, expected) in stored["files"].items():
        path = folder / name
        model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else svmcore.load(path)
        rows = stored["own rows"].get(name, stored["rows"])
        for method, values in outputs(model, rows).items():
            assert_allclose(values, expected.pop(method), atol=1e-9, err_msg=name)
        assert not expected
        assert labels is None or model.predict(rows).tolist() == labels


def test_a_stopped_fit_keeps_what_a_warm_start_needs():
    model = svmcore.load(SAMPLES / "version-1" / "stopped.svm")
    resumption = model._resumption
    assert model.report.status == "max_iter"
    assert model.report.rows == resumption.size == resumption.iterate.size == 32
    assert resumption.problem == 2000418788
    assert resumption.iterate.values.shape == (1, len(resumption.iterate.support))


def of_other_samples(X, y):
    """By file: a model that takes other rows than the usual, and some of those."""
    words = ["".join(row) for row in np.random.RandomState(0).choice(list("ACGT"), (18, 8))]
    strings = k.Spectrum(2) + k.Mismatch(3, 1) + k.WeightedDegree(2) + k.Fisher()
    counts, gram = np.abs(X), np.round(X @ X.T, 2)
    histograms = k.ChiSquared() + 0.1 * k.Intersection() + k.Tanimoto()
    cells = [
        [f"{at + 10}/01/2024", f"{at}:30", ["Ulm", "Köln", "-"][at % 3], f"{a}".replace(".", ",")]
        for at, a in enumerate(X[:, 0])
    ]
    lines = [
        f"{';'.join(row)};{b:.0f};{label}\n"
        for row, b, label in zip(cells, X[:, 1], y, strict=True)
    ]
    table = "".join(["day;at;town;a;b;c\n", *lines]).encode()
    data = read_csv(io.BytesIO(table), target=["b", "c"], missing="-", fill_missing=True)
    raw = [[*row[:3], a] for row, a in zip(cells, X[:, 0].tolist(), strict=True)]
    return {
        "strings.svm": (svmcore.train(words, y, kernel=strings), words[:4]),
        "histograms.svm": (svmcore.train(counts, y, kernel=histograms), counts[:4].tolist()),
        "precomputed.svm": (svmcore.train(gram, y, kernel="precomputed"), gram[:4].tolist()),
        "table-regression.svm": (data.train(task="svr"), raw[:4]),
    }


def stopped_fit():
    """Of the stops in one large fit, the first that leaves an unfinished solve."""
    rng = np.random.RandomState(0)
    y = np.arange(20_000) % 2
    X = rng.randn(len(y), 3) + 2.5 * y[:, None]
    for steps in (2**power for power in range(4, 12)):
        with warnings.catch_warnings(action="ignore"):
            model = svmcore.train(X, y, gamma=0.1, max_iter=steps)
        if model._resumption is not None and model._resumption.iterate is not None:
            return model
    raise AssertionError("no stop left an unfinished solve")


def write_samples(folder):
    rng = np.random.RandomState(0)
    y = np.arange(18) % 3
    X = np.round(rng.randn(18, 3) + 2 * np.eye(3)[y], 1)
    names, rows = np.array(["ash", "elm", "oak"])[y], X[:4].tolist()
    sparse = sp.csr_array(np.maximum(X, 0))
    table = "".join(f"{a},{b},{c},{name}\n" for (a, b, c), name in zip(X, names, strict=True))
    models = {
        "probabilities.svm": svmcore.train(X, names, probability=True),
        "sparse-regression.svm": svmcore.train(sparse, X[:, 0], task="svr", kernel="poly"),
        "one-class.svm": svmcore.train(X, task="one_class", kernel=RBF(0.5) + 0.1 * Linear()),
        "linear.svm": svmcore.train(X, y, task="linear_svc"),
        "estimator.pickle": svmcore.SVC(kernel=RBF(0.3), probability=True).fit(X, names),
        "kernels.svm": svmcore.train(X, y, kernel=COMBINED),
        "prepared.svm": read_csv(io.BytesIO(table.encode()), fill_missing=True).train(),
        "search.pickle": svmcore.SVCCV([1], kernel=RBF(0.3) + 0.1 * Linear(), cv=2).fit(X, names),
        "one-against-rest.svm": svmcore.train(X, names, multi_class="ovr"),
        "labels.svm": svmcore.train(X, X > 1, probability=True).with_threshold([-0.9, 0, 0.9]),
        "linear-labels.svm": svmcore.train(sparse, X > 1, task="logistic"),
        "targets-regression.svm": svmcore.train(X, X[:, :2] ** 2, task="svr"),
        "quantile-regression.svm": svmcore.train(X, y, task="quantile_svr", quantiles=[0.8, 0.2]),
        "compressed.svm": svmcore.train(X, y > 0).with_threshold(0.9).compress(3, X),
        "cells.svm": svmcore.train(np.r_[X, X + 0.05, X - 0.05], np.tile(y, 3), cell_size=30),
        "scaled-columns.svm": svmcore.train(X, y, kernel=RBF().scaled([2, 0, 0.5])),
        "stopped.svm": stopped_fit(),
    }
    others = of_other_samples(X, y)
    models |= {name: model for name, (model, _) in others.items()}
    own_rows = {name: own for name, (_, own) in others.items()}
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / "expected.json"
    files = json.loads(listing.read_text())["files"] if listing.exists() else {}
    for name, model in models.items():
        if name in files:
            continue
        if name.endswith(".pickle"):
            (folder / name).write_bytes(pickle.dumps(model, protocol=4))
        else:
            model.save(folder / name)
        own = own_rows.get(name, rows)
        labels = None if "regression" in name else model.predict(own).tolist()
        files[name] = labels, outputs(model, own)
    listing.write_text(json.dumps({"rows": rows, "own rows": own_rows, "files": files}) + "\n")


if __name__ == "__main__":
    write_samples(SAMPLES / f"version-{VERSION}")
