"""A search scores what it delivers: by the same rule, with rare classes, and within its limits."""

import pickle
import time

import numpy as np
import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.datasets import make_classification

from svmcore import SVC, SVCCV
from svmcore._engines.smo import SmoEngine
from svmcore.model_selection import _fold_fit, c_path, leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TIGHT = {"tol": 1e-7}


def overlapping(classes, rows=150):
    shares = [0.7] + [0.3 / (classes - 1)] * (classes - 1)
    return make_classification(
        rows, 6, n_informative=4, n_classes=classes, weights=shares, flip_y=0.3, random_state=1
    )


def with_rare_class(classes, rare_rows):
    X, y = make_classification(60, 6, n_informative=4, n_classes=3, random_state=0)
    y = 1 + y % (classes - 1)
    y[:rare_rows] = 0
    return X, np.array(list("abcd"))[y]


def on_other_rows(estimator, X, y):
    return estimator.score(X[::2], y[::2])


@pytest.mark.parametrize(
    ("classes", "class_weight", "scoring"),
    [(2, None, "f1"), (2, "balanced", "recall"), (3, {1: 4}, None), (3, None, on_other_rows)],
)
def test_with_probabilities_the_most_probable_class_is_scored(classes, class_weight, scoring):
    X, y = overlapping(classes)
    options = {"class_weight": class_weight, "random_state": 3, **TIGHT}
    search = SVCCV([5], [0.2], cv=3, scoring=scoring, probability=True, **options).fit(X, y)
    plain = SVC(C=5, gamma=0.2, probability=True, **options)
    expected = ms.cross_val_score(plain, X, y, cv=3, scoring=scoring).mean()
    by_vote = ms.cross_val_score(SVC(C=5, gamma=0.2, **options), X, y, cv=3, scoring=scoring).mean()
    assert search.best_score_ == pytest.approx(expected, abs=1e-9)
    assert abs(by_vote - expected) > 1e-3
    np.testing.assert_allclose(search.predict_proba(X), plain.fit(X, y).predict_proba(X))


def test_probabilities_that_were_scored_are_delivered_and_leave_the_vote_alone():
    X, y = overlapping(2)
    search = SVCCV([5], [0.2], cv=2, scoring="neg_log_loss").fit(X, y)
    search = pickle.loads(pickle.dumps(search))
    expected = SVC(C=5, gamma=0.2, probability=True).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(search.predict_proba(X), expected)
    assert search.score(X, y) == pytest.approx(-metrics.log_loss(y, expected))
    assert (search.predict(X) == SVC(C=5, gamma=0.2).fit(X, y).predict(X)).all()
    assert not hasattr(search.set_params(scoring=None).fit(X, y), "predict_proba")


def test_a_scorer_sees_the_shape_of_the_delivered_decision_function():
    X, y = overlapping(4)
    scoring = {"width": lambda fit, X, y: fit.decision_function(X).shape[1], "k": "top_k_accuracy"}
    search = SVCCV([1], [0.2], cv=2, scoring=scoring, refit="k")
    by_class = clone(search).fit(X, y)
    search.set_params(decision_function_shape="ovo").fit(X, y)
    assert search.cv_results_["mean_test_width"] == search.decision_function(X).shape[1] == 6
    assert (search.best_score_, search.score(X, y)) == (by_class.best_score_, by_class.score(X, y))


def by_class(metric, truth, values):
    present = np.flatnonzero(truth.any(axis=0))
    return np.mean([metric(truth[:, k], values[:, k]) for k in present])


def by_pair(truth, p):
    present = np.flatnonzero(truth.any(axis=0))
    pairs = [(a, truth[:, a] | truth[:, b]) for a in present for b in present if a != b]
    return np.mean([metrics.roc_auc_score(truth[rows, a], p[rows, a]) for a, rows in pairs])


RECOMPUTED = {
    "neg_log_loss": lambda truth, p, _: np.log(np.maximum(p[truth], 2.0**-52)).mean(),
    "roc_auc_ovr": lambda truth, p, _: by_class(metrics.roc_auc_score, truth, p),
    "roc_auc_ovo": lambda truth, p, _: by_pair(truth, p),
    "top_k_accuracy": lambda truth, _, f: ((f > f[truth][:, None]).sum(axis=1) < 2).mean(),
}


@pytest.mark.parametrize("rare_rows", [1, 2])
def test_folds_that_lack_one_of_many_classes(rare_rows):
    X, y = with_rare_class(4, rare_rows)
    options = {"cv": 3, "scoring": list(RECOMPUTED), "refit": "neg_log_loss", **TIGHT}
    table = SVCCV([1], [0.2], **options).fit(X, y).cv_results_
    for k, (train, test) in enumerate(ms.StratifiedKFold(3).split(X, y)):
        weights = np.isin(np.arange(len(y)), train)
        plain = SVC(gamma=0.2, probability=True, **TIGHT).fit(X, y, weights)
        truth = y[test, None] == plain.classes_
        for name, score in RECOMPUTED.items():
            expected = score(truth, plain.predict_proba(X[test]), plain.decision_function(X[test]))
            assert table[f"split{k}_test_{name}"][0] == pytest.approx(expected, abs=0.01), name


def test_folds_that_test_only_one_of_two_classes():
    X, y = with_rare_class(2, 2)
    y = np.where(y == "a", 7, 3)
    scoring = ["roc_auc", "neg_brier_score", "neg_log_loss"]
    with pytest.warns(UserWarning, match="undefined on 1 of 3 folds"):
        search = SVCCV([1], [0.2], cv=3, scoring=scoring, refit="roc_auc", **TIGHT).fit(X, y)
    areas, errors = [], []
    for train, test in ms.StratifiedKFold(3).split(X, y):
        plain = SVC(gamma=0.2, probability=True, **TIGHT).fit(X[train], y[train])
        errors.append(np.mean((plain.predict_proba(X[test])[:, 1] - (y[test] == 7)) ** 2))
        if 7 in y[test]:
            areas.append(metrics.roc_auc_score(y[test], plain.decision_function(X[test])))
    assert search.best_score_ == pytest.approx(np.mean(areas))
    table = search.cv_results_
    assert table["mean_test_neg_brier_score"][0] == pytest.approx(-np.mean(errors), abs=1e-4)
    assert -1 < table["mean_test_neg_log_loss"][0] < 0


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_every_solve_ends_by_the_deadline_and_can_be_stopped(monkeypatch, scoring):
    ends, stoppable, solve = [], [], SmoEngine.solve

    def watched(self, settings, *arguments, **options):
        ends.append(time.perf_counter() + settings.max_time)
        stoppable.append(settings.audit or options["observer"] is not None)
        return solve(self, settings, *arguments, **options)

    monkeypatch.setattr(SmoEngine, "solve", watched)
    X, y = overlapping(3)
    SVCCV([1, 2], [0.2], cv=2, scoring=scoring, probability=True, max_time=1e4).fit(X, y)
    assert len(ends) == (2 * 2 + 1) * 6
    assert max(ends) < time.perf_counter() + 1e4
    assert all(stoppable[:-5])  # the last five run on the calling thread
    ends.clear()
    c_path(SVC(probability=True, max_time=1e4), X, y, [1])
    assert ends[0] < time.perf_counter() + 0.9e4


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_out_of_fold_values_give_way_to_the_deadline(monkeypatch):
    monkeypatch.setattr(_fold_fit, "_ROWS_AT_ONCE", 16)
    X, y = overlapping(3)
    with pytest.warns(UserWarning, match="ran out before the out-of-fold values"):
        search = SVCCV(cv=2, probability=True, max_time=1e-9).fit(X, y)
    assert np.isnan(search.oof_decision_function_).all()
    assert np.isfinite(search.predict_proba(X)).all()


def test_leave_one_out_breaks_ties_as_its_estimator_does():
    rng = np.random.RandomState(0)
    X, y = rng.randn(50, 3), np.arange(50) % 5
    estimator = SVC(gamma=0.3, break_ties=True, **TIGHT)
    expected = ms.cross_val_predict(estimator, X, y, cv=ms.LeaveOneOut())
    assert (leave_one_out(estimator, X, y).predictions == expected).all()
    with pytest.warns(UserWarning, match="that of the vote"):
        by_vote = leave_one_out(SVC(gamma=0.3, probability=True, **TIGHT), X, y)
    assert (by_vote.predictions != expected).any()
