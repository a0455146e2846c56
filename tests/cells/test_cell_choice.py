"""What CellSVC and CellSVR choose when they are not told."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import fit_and_listen
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmcore
from svmcore import SVCCV, CellSVC, CellSVR
from svmcore.kernels import RBF, Linear
from svmcore.model_selection import _cell_choice


def table(rows, seed=0):
    """Two columns matter, in units far apart, and four of noise are larger than either."""
    rng = np.random.RandomState(seed)
    Z = rng.randn(rows, 6)
    target = np.sin(2 * Z[:, 0]) * Z[:, 1] + 0.1 * rng.randn(rows)
    return Z * [1e-3, 10, 1e3, 1e3, 1e5, 50] + [0, 1e4, 0, 0, 0, 0], target


X, t = table(1500)
X_test, t_test = table(1000, seed=1)


def test_a_raw_table_with_outliers_is_learnt_on_patches():
    frame, spoilt = pd.DataFrame(X.copy(), columns=list("abcdef")), t.copy()
    frame.iloc[0, 0], spoilt[1] = -9999, 1e6
    fitted = CellSVR(cell_size=400).fit(frame, spoilt)
    assert fitted.n_cells_ == 4
    assert fitted.score(pd.DataFrame(X_test, columns=frame.columns), t_test) > 0.9
    assert fitted.feature_importances_[["a", "b"]].sum() > 0.8
    restored = pickle.loads(pickle.dumps(fitted))
    assert restored.best_params_ == fitted.best_params_


def test_what_was_chosen_repeats_the_model_and_the_threads_and_row_order_do_not_matter():
    first = CellSVC(cell_size=400, n_jobs=1).fit(X, t > 0)
    assert first.score(X_test, t_test > 0) > 0.85
    other = CellSVC(cell_size=400, n_jobs=3).fit(X[::-1], t[::-1] > 0)
    assert other.best_params_ == first.best_params_
    again = CellSVC(cell_size=400, **first.best_params_).fit(X, t > 0)
    assert not hasattr(again, "feature_importances_")
    assert_array_equal(again.decision_function(X_test), first.decision_function(X_test))


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_the_unit_of_the_target_does_not_matter(unit):
    plain, scaled = (CellSVR(kernel="rbf").fit(X[:200], u * t[:200]) for u in (1, unit))
    assert scaled.best_params_["C"] == unit * plain.best_params_["C"]
    assert_allclose(scaled.predict(X_test) / unit, plain.predict(X_test), atol=0.02)


@pytest.mark.parametrize(
    ("given", "kernel"),
    [
        ({"gamma": 0.7}, RBF(0.7)),
        ({"kernel": RBF(2.0) + Linear(), "epsilon": 0.3}, RBF(2.0) + Linear()),
        ({"kernel": "linear", "C": 0.3}, Linear()),
    ],
)
def test_what_is_given_is_used_as_given(given, kernel):
    fitted = CellSVR(**given).fit(StandardScaler().fit_transform(X[:200]), t[:200])
    assert fitted.model_.kernel == kernel
    for name in given.keys() & {"C", "epsilon"}:
        assert fitted.best_params_[name] == given[name]


def test_a_small_table_is_one_cell_and_as_good_as_a_search():
    rows, labels = load_wine(return_X_y=True)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    searched = cross_val_score(make_pipeline(StandardScaler(), SVCCV()), rows, labels, cv=folds)
    found = cross_validate(CellSVC(), rows, labels, cv=folds, return_estimator=True)
    assert [fitted.n_cells_ for fitted in found["estimator"]] == [1, 1, 1]
    assert found["test_score"].mean() > searched.mean() - 0.02


def test_of_very_many_rows_a_part_is_used_for_the_choice(monkeypatch):
    monkeypatch.setattr(_cell_choice, "_MOST_ROWS", 600)
    seen, of = [], _cell_choice.TrialRows.of
    monkeypatch.setattr(_cell_choice.TrialRows, "of", lambda *s: seen.append(len(s[0])) or of(*s))
    weights = np.arange(len(t)) % 3
    fitted = CellSVC(kernel="rbf", cell_size=300).fit(sp.csr_array(X), t > 0, weights)
    assert seen == [600]
    assert fitted.model_.report.rows == 1000
    assert fitted.score(X_test, t_test > 0) > 0.8


def test_a_choice_without_time_warns_and_leaves_a_model():
    fitted = CellSVR(cell_size=400, max_time=1e-9)
    assert "max_time" in fit_and_listen(fitted, X, t)[0]
    assert np.isfinite(fitted.predict(X_test)).all()


def test_a_learnt_model_survives_its_file(tmp_path):
    fitted = CellSVC(kernel="laplacian", C=10, cell_size=300).fit(X[:600], t[:600] > 0)
    fitted.model_.save(tmp_path / "model")
    assert_array_equal(svmcore.load(tmp_path / "model").predict(X_test), fitted.predict(X_test))
