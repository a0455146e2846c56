"""A model with cells in files, and in the hands of the rest of the package."""

import dataclasses
import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from problems import blobs

import svmcore
from svmcore import diagnostics
from svmcore._model import model_file
from svmcore.kernels import RBF

X, y = blobs(300, classes=3)
MODEL = svmcore.train(X, y, cell_size=60, probability=True)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "cosine", RBF().scaled([1, 0, 2])])
def test_a_round_trip_is_exact(kernel, form, tmp_path):
    for options in ({"probability": True}, {"task": "svr"}):
        model = svmcore.train(form(X), y, kernel=kernel, cell_size=80, **options)
        model.save(tmp_path / "model.svm")
        for twin in (svmcore.load(tmp_path / "model.svm"), pickle.loads(pickle.dumps(model))):
            assert (twin.report, repr(twin)) == (model.report, repr(model))
            assert_array_equal(twin.cell_sizes, model.cell_sizes)
            assert_array_equal(twin.decision_function(X), model.decision_function(X))
            assert_array_equal(twin.predict(X), model.predict(X))
    assert "4 cells" in repr(model)


def test_a_row_gets_the_same_answer_in_any_company():
    rows = np.random.RandomState(0).randn(30_000, 3)
    together = MODEL.predict_proba(rows, n_jobs=3)
    assert_array_equal(MODEL.predict_proba(rows[:100], n_jobs=1), together[:100])
    assert_array_equal(MODEL.predict_proba(rows[-1:]), together[-1:])


def _changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


def damages():
    cells, replace = MODEL._cells, dataclasses.replace
    tree, (first, *rest) = cells.tree, cells.machines
    for change in (
        {"sides": _changed(tree.sides, (1, 0), 0)},
        {"sides": _changed(tree.sides, (0, 0), -99)},
        {"sides": _changed(tree.sides, 0, 1)},
        {"columns": _changed(tree.columns, -1, 3)},
        {"starts": _changed(tree.starts, 1, 99)},
        {"thresholds": _changed(tree.thresholds, 0, np.nan)},
        {"directions": tree.directions[1:]},
        {"features": (0, 7, 1)},
    ):
        yield {"cells": replace(cells, tree=replace(tree, **change))}
    for change in (
        {"sigmoids": None},
        {"expansion": replace(first.expansion, kernel=RBF(9.0))},
        {"expansion": replace(first.expansion, vectors=first.expansion.vectors[:, :2])},
        {"coef": np.ones(3)},
    ):
        yield {"cells": replace(cells, machines=(replace(first, **change), *rest))}
    yield {"cells": replace(cells, machines=tuple(rest)), "intercept": MODEL.intercept[1:]}
    yield {"intercept": MODEL.intercept[0]}
    yield {"report": replace(MODEL.report, status="optimal")}
    yield {"cells": None}


@pytest.mark.parametrize("damage", list(damages()))
def test_a_damaged_file_is_refused(damage, tmp_path, monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr(model_file, "check_parts", lambda _: None)
        model_file.save(MODEL._stored_parts() | damage, tmp_path / "model.svm")
    with pytest.raises(ValueError, match=r"model\.svm' is damaged"):
        svmcore.load(tmp_path / "model.svm")


@pytest.mark.parametrize(
    "call",
    [
        lambda: svmcore.io.write_libsvm_model(io.BytesIO(), MODEL),
        lambda: diagnostics.margins(MODEL, X, y),
        lambda: diagnostics.bounds(MODEL, X, y),
        lambda: diagnostics.explain(MODEL, X[0]),
        lambda: svmcore.train(X, y, warm_start=MODEL),
        lambda: MODEL.predict(X, device="cuda"),
        lambda: MODEL.dual_coef,
        lambda: MODEL.coef,
    ],
)
def test_what_needs_one_machine_says_so(call):
    with pytest.raises((ValueError, AttributeError), match="not available for a model with cells"):
        call()
