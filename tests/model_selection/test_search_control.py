"""Automatic ranges, halving, limits and bad input."""

import _thread
import threading
import warnings

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1, make_moons
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmcore import SVCCV, SVRCV
from svmcore.kernels import RBF, Linear

X, y = make_moons(150, noise=0.3, random_state=0)


def tried(search, name):
    return sorted(set(search.cv_results_[f"param_{name}"].compressed()))


@pytest.mark.parametrize(("unit", "weight"), [(1, 1), (2.0**20, 1), (2.0**-20, 2.0**-12)])
def test_ranges_follow_the_units_of_the_data(unit, weight):
    search = SVCCV().fit(X * unit, y, np.full(len(y), weight))
    grid = SVCCV(4.0 ** np.arange(-1, 5), 4.0 ** np.arange(-3, 3)).fit(X, y)
    assert search.best_score_ >= grid.best_score_ - 0.015
    assert 0.05 < search.best_params_["gamma"] * unit**2 < 20


def test_a_range_widens_until_the_winner_is_inside():
    rng = np.random.RandomState(0)
    points = rng.rand(500, 1)
    stripes = np.floor(points[:, 0] * 24) % 2
    search = SVCCV().fit(points, stripes)
    assert search.best_score_ > 0.9
    assert search.best_params_["gamma"] >= 16 / points.var()
    for name, best in search.best_params_.items():
        assert tried(search, name)[0] < best < tried(search, name)[-1]


def test_only_what_has_no_list_is_chosen():
    search = SVCCV([3.0], kernel=RBF() + 0.5 * Linear(), kernel_params={"k2__weight": None})
    search.fit(X, y)
    assert tried(search, "C") == [3.0]
    assert len(tried(search, "kernel__k1__gamma")) > 3
    assert len(tried(search, "kernel__k2__weight")) > 3
    assert list(SVCCV(kernel=RBF(2.0)).fit(X, y).best_params_) == ["C"]
    assert SVCCV(kernel=["linear", "rbf"]).fit(X, y).best_params_["kernel"] == "rbf"


def test_regression_ranges_follow_the_units_of_the_target():
    features, target = make_friedman1(120, 5, noise=1, random_state=0)
    small, large = (SVRCV(cv=3).fit(features, target * unit) for unit in (1, 1024))
    assert small.best_score_ > 0.8
    assert large.best_score_ == pytest.approx(small.best_score_, abs=0.01)
    assert 100 < large.best_params_["epsilon"] / small.best_params_["epsilon"] < 10_000


def test_halving_tries_few_candidates_on_all_rows():
    features, labels = make_moons(3300, noise=0.2, random_state=0)
    lists = [0.01, 1, 10], [1e-3, 0.1, 2]
    search = SVCCV(*lists, cv=2, halving=True).fit(features, labels)
    assert search.cv_results_["n_resources"].tolist() == [1100] * 9 + [3300] * 3
    assert search.cv_results_["rank_test_score"][search.best_index_] == 1
    assert search.best_score_ == SVCCV(*lists, cv=2).fit(features, labels).best_score_


def test_a_candidate_that_does_not_converge_is_marked_and_cannot_win():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        search = SVCCV([1e-3, 1e7], [1.0], max_iter=300).fit(X, y)
    assert search.cv_results_["converged"].tolist() == [True, False]
    assert search.cv_results_["max_gap"][1] > search.tol
    assert search.best_params_["C"] == 1e-3
    with pytest.warns(ConvergenceWarning, match="1 of 1 candidates did not converge"):
        SVCCV([1e7], [1.0], max_iter=300, refit=False).fit(X, y)


def test_the_time_limit_leaves_a_model_that_predicts():
    with pytest.warns(ConvergenceWarning) as caught:
        search = SVCCV(max_time=1e-9).fit(X, y)
    assert any("reached max_time after 1 candidates" in str(w.message) for w in caught)
    assert search.score(X, y) > 0.7
    assert SVCCV([1, 9], max_time=1e4).fit(X, y).best_score_ == SVCCV([1, 9]).fit(X, y).best_score_


def test_ctrl_c_ends_the_search_and_its_threads():
    calls = []

    def interrupt(*_):
        if not calls:
            _thread.interrupt_main()
        calls.append(None)
        threading.Event().wait(0.01)
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        SVCCV(np.linspace(1, 2, 2000), [1.0], scoring=interrupt, n_jobs=2).fit(X, y)
    for thread in threading.enumerate():
        if thread.name.startswith("svmcore"):  # the interrupt came while it was being started
            thread.join(60)
            assert not thread.is_alive()
    assert len(calls) < 5000


def test_the_progress_bar_reaches_the_end(capsys):
    SVCCV([1, 2], [1], verbose=True).fit(X, y)
    assert "100%" in (shown := capsys.readouterr().err)
    assert "10 fits" in shown


def test_a_small_class_is_named():
    labels = np.array(["common", "usual", "rare"])[np.r_[y[:-2], 2, 2]]
    with pytest.warns(UserWarning, match=r"5 folds in class 'rare' \(2 rows\)") as caught:
        search = SVCCV([1], [1], probability=True).fit(X, labels)
    assert len(caught) == 2 and "never predicts the class 'rare'" in str(caught[1].message)
    assert np.isfinite(search.predict_proba(X)).all()
    with pytest.warns(UserWarning, match="Fold 4 has no training rows of class 'rare'"):
        SVCCV([1], [1], cv=KFold(5)).fit(X, labels)
    with pytest.raises(ValueError, match=r"class 0 \(2 rows\), class 1 \(1 row\)"):
        SVCCV().fit(X[:3], [0, 0, 1])


def test_without_a_refit_there_are_results_but_no_model():
    search = SVCCV([1], [1]).fit(X, y).set_params(refit=False).fit(X, y)
    assert search.best_params_ == {"C": 1, "gamma": 1}
    with pytest.raises(NotFittedError, match="refit=False"):
        search.predict(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": []}, "'Cs' parameter must be None or a non-empty list"),
        ({"Cs": 10}, "'Cs' parameter must be None or a non-empty list"),
        ({"Cs": [1, -1]}, "'Cs' parameter must be a number above 0"),
        ({"gammas": [np.nan]}, "'gamma' parameter"),
        ({"gammas": [1], "kernel": "linear"}, "leaves no gamma"),
        ({"kernel": []}, "'kernel' parameter"),
        ({"kernel": ["rbf", "precomputed"]}, "same kind of X"),
        ({"kernel_params": {"width": [1]}}, r"names \['width'\]"),
        ({"kernel_params": [{}, {}]}, "one for each kernel"),
        ({"kernel": "poly", "kernel_params": {"degree": None}}, "needs a list for 'degree'"),
        ({"cv": 1}, "'cv' parameter"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1], [])]}, "non-empty list of test rows"),
        ({"cv": [([0, 999], [1])]}, "invalid training rows"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": ["f1", "accuracy"]}, "'refit' parameter must be one of"),
        ({"scoring": lambda *_: {"a": 1}}, "must return one number"),
        ({"halving": "yes"}, "'halving' parameter"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**options).fit(X, y)


def test_an_error_in_a_scorer_reaches_the_caller():
    features, labels = make_classification(60, n_informative=4, n_classes=3, random_state=0)
    with pytest.raises(ValueError, match="Target is multiclass"):
        SVCCV(scoring="f1").fit(features, labels)


@parametrize_with_checks([SVCCV([1, 4], ["scale"], cv=2), SVRCV([1], [0.1], cv=2, epsilons=[0.1])])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_conventions_of_scikit_learn(estimator, check):
    check(estimator)
