"""Each cell is the exact SVM of its rows, and no process is sent all of them."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import svmcore
from svmcore._base import _data
from svmcore.distributed import CellSVC, CellSVR, _cells
from svmcore.distributed._partitions import PartitionedRows

pytestmark = pytest.mark.usefixtures("client")
GIVEN = {"cell_size": 400, "C": 3, "gamma": 1}


def waves(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=rows)


def cell_of(fitted, X):
    return fitted.model_._cells.router.route(_data.table(X), 1)


def test_every_row_meets_the_optimality_conditions_in_its_own_cell(wait_until_empty):
    X, t = waves(6000)
    fitted = CellSVC(**GIVEN).fit(da.from_array(X, (700, 3)), da.from_array(t > 0, 900))
    report, cells, signs = fitted.model_.report, cell_of(fitted, X), np.where(t > 0, 1, -1)
    assert (report.status, report.rows) == ("cells_converged", len(X))
    own = np.bincount(cells)
    assert 15 <= len(own) == fitted.n_cells_ < 25
    assert own.max() <= 400
    assert 1.2 < sum(fitted.model_.cell_sizes) / len(X) < 1.45
    for cell, machine in enumerate(fitted.model_._cells.machines):
        vectors, rows = machine.expansion, np.flatnonzero(cells == cell)
        assert (vectors.vectors == X[vectors.support]).all()
        alpha = np.zeros(len(X))
        alpha[vectors.support] = np.abs(vectors.dual_coef[0])
        kernel = np.exp(-(((X[rows, None] - X) ** 2).sum(axis=2)))
        values = kernel @ (signs * alpha) + fitted.intercept_[cell, 0]
        np.testing.assert_allclose(fitted.decision_function(X[rows]), values, atol=1e-5)
        margins = signs[rows] * values
        assert (margins[alpha[rows] < 3] > 1 - 1e-3).all()
        assert (margins[alpha[rows] > 0] < 1 + 1e-3).all()
    wait_until_empty()


def test_the_model_depends_neither_on_partitions_nor_on_workers(monkeypatch):
    X, t = waves(3000)
    first = CellSVR(epsilon=0.1, **GIVEN).fit(da.from_array(X, (1000, 3)), t)
    assert (
        first.score(*waves(1000, 1))
        > svmcore.CellSVR(epsilon=0.1, **GIVEN).fit(X, t).score(*waves(1000, 1)) - 0.005
    )
    twice = CellSVR(epsilon=0.1, **GIVEN | {"C": 1.5}).fit(np.tile(X, (2, 1)), np.tile(t, 2))
    assert abs(twice.n_cells_ - first.n_cells_) <= 2  # equal rows count once
    monkeypatch.setattr(_cells, "_dealt", lambda regions, threads: {min(threads): regions})
    order = np.argsort(t)
    second = CellSVR(epsilon=0.1, **GIVEN).fit(da.from_array(X[order], (450, 3)), t[order])
    np.testing.assert_allclose(second.predict(X), first.predict(X), atol=1e-9)


def test_no_process_is_sent_all_rows_and_the_rest_is_chosen_on_a_sample(monkeypatch, tmp_path):
    solve, fetch, fetched = _cells._solve_bundle, PartitionedRows.fetch, []

    def counting(parcels, job):
        rows = sum(len(parcel.content.rows) for parcel in parcels)
        (tmp_path / str(job.content.regions[0])).write_text(str(rows))
        return solve(parcels, job)

    monkeypatch.setattr(_cells, "_solve_bundle", counting)
    monkeypatch.setattr(
        PartitionedRows, "fetch", lambda X, rows: fetched.append(len(rows)) or fetch(X, rows)
    )
    X, t = waves(2400)
    table = pd.DataFrame(X * [1, 100, 1], columns=list("abc"))
    frame = dd.from_pandas(table.assign(y=np.array(list("pqr"))[np.digitize(t, [-1, 1])]), 3)
    fitted = CellSVC(cell_size=300, kernel="rbf", C=3, probability=True, random_state=0)
    fitted.fit(frame[list("abc")], frame.y)
    held = [int(path.read_text()) for path in tmp_path.iterdir()]
    assert len(held) == 2
    assert max(held) < 0.75 * len(X) < len(X) < sum(held)
    assert max(fetched) < 0.26 * len(X)
    assert fitted.feature_importances_.idxmin() == "c"
    assert fitted.score(frame[list("abc")], frame.y) > 0.85
    np.testing.assert_allclose(fitted.predict_proba(frame[list("abc")]).sum(axis=1).compute(), 1)
    fitted.model_.save(tmp_path / "cells.svm")
    assert (svmcore.load(tmp_path / "cells.svm").predict(table) == fitted.predict(table)).all()


def test_sparse_rows_weights_and_the_default_gamma_of_all_rows():
    X = sp.random(1500, 40, 0.2, "csr", random_state=0)
    y = X @ np.random.default_rng(0).normal(size=40) > 0
    weights = np.arange(len(y)) % 3
    options = {"cell_size": 300, "C": 5, "gamma": "scale", "class_weight": "balanced"}
    fitted, local = (cls(**options).fit(X, y, weights) for cls in (CellSVC, svmcore.CellSVC))
    assert fitted.model_.kernel.gamma == pytest.approx(local.model_.kernel.gamma)
    np.testing.assert_allclose(fitted.class_weight_, local.class_weight_)
    assert weights[fitted.support_].all()
    assert fitted.model_.report.rows == 1000
    assert fitted.score(X, y) > local.score(X, y) - 0.03


def test_regions_that_are_too_large_are_cut_again(monkeypatch):
    monkeypatch.setattr(_cells, "_MOST_REGIONS", 3)
    X, t = waves(3000)
    fitted = CellSVR(epsilon=0.1, **GIVEN).fit(X, t)
    own = np.bincount(cell_of(fitted, X))
    assert 200 < own.min() <= own.max() <= 400
    assert fitted.score(X, t) > 0.95


def test_cells_outlive_a_worker(kill_a_worker, monkeypatch):
    X, t = waves(2000)
    wanted, collect = CellSVR(epsilon=0.1, **GIVEN).fit(X, t).predict(X), _cells._Run._collect

    def after_a_death(*arguments):
        monkeypatch.undo()
        kill_a_worker()
        collect(*arguments)

    monkeypatch.setattr(_cells._Run, "_collect", after_a_death)
    np.testing.assert_allclose(
        CellSVR(epsilon=0.1, **GIVEN).fit(X, t).predict(X), wanted, atol=1e-9
    )


def test_few_rows_a_time_limit_and_bad_input(wait_until_empty):
    X, t = waves(1200)
    one = CellSVC(**GIVEN).fit(X[:30], t[:30] > 0)
    local = svmcore.CellSVC(**GIVEN).fit(X[:30], t[:30] > 0)
    np.testing.assert_allclose(one.decision_function(X), local.decision_function(X), atol=1e-9)
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        assert np.isfinite(CellSVR(epsilon=0.1, **GIVEN, max_time=1e-6).fit(X, t).predict(X)).all()
    for kernel, y, message in [("precomputed", t, "regions of space"), ("rbf", t[1:], "1200 and")]:
        with pytest.raises(ValueError, match=message):
            CellSVR(epsilon=0.1, **GIVEN, kernel=kernel).fit(da.from_array(X, (600, 3)), y)
    wait_until_empty()
