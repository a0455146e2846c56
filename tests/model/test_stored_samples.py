"""Files and pickles that earlier releases wrote still load, and predict what they did then.

For a new version or part of the format, run this file as a script, which adds the samples that are
missing. For pickles, use the oldest supported NumPy, whose pickles all later ones read.
"""

import io
import json
import pickle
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
        for method, values in outputs(model, stored["rows"]).items():
            assert_allclose(values, expected.pop(method), atol=1e-9, err_msg=name)
        assert not expected
        assert labels is None or model.predict(stored["rows"]).tolist() == labels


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
    }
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
        labels = None if "regression" in name else model.predict(rows).tolist()
        files[name] = labels, outputs(model, rows)
    listing.write_text(json.dumps({"rows": rows, "files": files}) + "\n")


if __name__ == "__main__":
    write_samples(SAMPLES / f"version-{VERSION}")
