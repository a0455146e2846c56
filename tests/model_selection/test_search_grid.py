"""With lists, a search gives what GridSearchCV gives by fitting every fold from nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import model_selection as ms
from sklearn import svm
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss

import svmcore
from svmcore import SVCCV, SVRCV, _core
from svmcore.kernels import RBF, Linear
from svmcore.model_selection._sweeps import run_sweeps

GRID = {"C": [8.0, 0.5, 64.0], "gamma": [0.02, 0.3]}
TIGHT = {"tol": 1e-7}


def problem(classes=2, rows=120, seed=0):
    return make_classification(
        rows, 6, n_informative=4, n_classes=classes, flip_y=0.1, random_state=seed
    )


def search(**options):
    return SVCCV(GRID["C"], GRID["gamma"], **TIGHT | options)


def assert_same_results(ours, theirs, atol=1e-4):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert theirs.cv_results_.keys() <= ours.cv_results_.keys()
    for key, column in theirs.cv_results_.items():
        if key.startswith(("split", "mean_t", "std_t")):
            np.testing.assert_allclose(ours.cv_results_[key], column, atol=atol, err_msg=key)
        elif key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == column.tolist()
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=atol)


@pytest.mark.parametrize("classes", [2, 5])
def test_results_are_those_of_scikit_learn(classes):
    X, y = problem(classes)
    ours = search(return_train_score=True).fit(X, y)
    theirs = ms.GridSearchCV(svm.SVC(**TIGHT), GRID, return_train_score=True).fit(X, y)
    assert_same_results(ours, theirs)
    assert np.ptp(ours.cv_results_["mean_test_score"]) > 0.02
    assert (ours.best_index_, ours.best_params_) == (theirs.best_index_, theirs.best_params_)
    assert (ours.cv_results_["rank_test_score"] == theirs.cv_results_["rank_test_score"]).all()
    assert (ours.predict(X) == theirs.predict(X)).all()
    held_out = ms.cross_val_predict(theirs.best_estimator_, X, y, method="decision_function")
    np.testing.assert_allclose(ours.oof_decision_function_, held_out, atol=1e-3)


@pytest.mark.parametrize(
    "cv",
    [
        ms.GroupKFold(3),
        ms.ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0),
        ms.TimeSeriesSplit(2),
        [(np.r_[0:80, 0:40], np.arange(70, 120))],
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter(cv):
    X, y = problem(3)
    groups = np.arange(len(y)) % 7
    theirs = ms.GridSearchCV(svm.SVC(**TIGHT), GRID, cv=cv).fit(X, y, groups=groups)
    ours = search(cv=cv).fit(X, y, groups=groups)
    assert_same_results(ours, theirs)
    splits = cv if isinstance(cv, list) else cv.split(X, y, groups)
    tested = np.isin(np.arange(len(y)), np.concatenate([test for _, test in splits]))
    assert (np.isfinite(ours.oof_decision_function_).all(axis=1) == tested).all()


def few_vectors(estimator, X, y):
    return estimator.score(X[::2], y[::2]) - 1e-3 * estimator.n_support_.sum()


@pytest.mark.parametrize(
    ("classes", "scoring"),
    [(2, "roc_auc"), (2, few_vectors), (4, "f1_macro"), (4, "top_k_accuracy")],
)
def test_any_scorer(classes, scoring):
    X, y = problem(classes)
    options = {"cv": 2, "scoring": scoring}
    theirs = ms.GridSearchCV(svm.SVC(**TIGHT), GRID, **options).fit(X, y)
    ours = search(**options).fit(X, y)
    assert_same_results(ours, theirs)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


def test_several_metrics():
    X, y = problem()
    options = {"cv": 2, "scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"}
    theirs = ms.GridSearchCV(svm.SVC(**TIGHT), GRID, **options).fit(X, y)
    assert_same_results(search(**options).fit(X, y), theirs)


@pytest.mark.skipif(
    sklearn.__version__.startswith("1.6."), reason="its GridSearchCV scores without the weights"
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_weights_and_repeated_rows_in_sparse_input(classes, scoring):
    X, y = problem(classes, rows=80)
    rng = np.random.RandomState(0)
    rows = rng.randint(80, size=130)
    X, y, weights = sp.csr_matrix(X[rows]), np.array(list("abc"))[y[rows]], rng.randint(4, size=130)
    plain = svmcore.SVC(class_weight="balanced", **TIGHT)
    options = {"cv": ms.StratifiedKFold(3), "scoring": scoring}
    theirs = ms.GridSearchCV(plain, GRID, **options).fit(X, y, sample_weight=weights)
    ours = search(class_weight="balanced", **options).fit(X, y, weights)
    assert_same_results(ours, theirs)
    held_out = ms.cross_val_predict(
        theirs.best_estimator_.set_params(**ours.best_params_),
        X,
        y,
        cv=options["cv"],
        method="decision_function",
        params={"sample_weight": weights},
    )
    np.testing.assert_allclose(ours.oof_decision_function_, held_out, atol=1e-3)


def test_regression():
    X, y = make_friedman1(100, 5, noise=1, random_state=0)
    grid = {"C": [30.0, 1.0], "epsilon": [0.1, 2.0, 0.0], "gamma": [0.2, 2.0]}
    ours = SVRCV(grid["C"], grid["gamma"], cv=3, epsilons=grid["epsilon"], **TIGHT).fit(X, y)
    theirs = ms.GridSearchCV(svm.SVR(**TIGHT), grid, cv=3).fit(X, y)
    assert_same_results(ours, theirs)
    held_out = ms.cross_val_predict(theirs.best_estimator_, X, y, cv=3)
    np.testing.assert_allclose(ours.oof_prediction_, held_out, atol=1e-3)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)


def test_weights_of_a_combination_and_a_choice_of_kernels():
    X, y = problem()
    mixed = RBF(0.2) + 0.1 * Linear()
    lists = [{"k2__weight": [0.0, 1.0], "k1__sigma": [2.0, 9.0]}, {"degree": [2, 3]}, {}]
    ours = SVCCV(
        [0.1, 1], [0.1], kernel=[mixed, "poly", "linear"], cv=2, kernel_params=lists, **TIGHT
    )
    grids = [
        {"kernel": [mixed]} | {f"kernel__{name}": values for name, values in lists[0].items()},
        {"kernel": ["poly"], "degree": [2, 3], "gamma": [0.1]},
        {"kernel": ["linear"]},
    ]
    theirs = ms.GridSearchCV(svmcore.SVC(**TIGHT), [{"C": [0.1, 1]} | g for g in grids], cv=2)
    assert_same_results(ours.fit(X, y), theirs.fit(X, y))
    assert ours.model_.kernel == theirs.best_estimator_.model_.kernel


def test_precomputed_and_function_kernels_on_strings():
    X, y = problem(3, rows=60)
    expected = SVCCV([1, 10], [0.1], cv=3, **TIGHT).fit(X, y).oof_decision_function_
    given = SVCCV([1, 10], kernel="precomputed", cv=3, **TIGHT).fit(RBF(0.1)(X), y)
    np.testing.assert_allclose(given.oof_decision_function_, expected, atol=1e-4)

    def by_name(A, B):
        return RBF(0.1)(X[[int(a) for a in A]], X[[int(b) for b in B]])

    names = [str(row) for row in range(len(y))]
    called = SVCCV([1, 10], kernel=by_name, cv=3, **TIGHT).fit(names, y)
    np.testing.assert_allclose(called.oof_decision_function_, expected, atol=1e-4)


def test_data_frames_keep_their_names():
    X, y = problem()
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(len(y))[::-1])
    kernel = RBF().on(["a", "c"]) + Linear().on(["f"])
    named = SVCCV([1], [0.1, 1], kernel=kernel, cv=2, scoring="f1").fit(frame, pd.Series(y))
    plain = SVCCV(
        [1], [0.1, 1], kernel=RBF().on([0, 2]) + Linear().on([5]), cv=2, scoring="f1"
    ).fit(X, y)
    assert named.best_params_ == plain.best_params_
    assert (named.predict(frame) == plain.predict(X)).all()
    assert list(named.feature_names_in_) == list("abcdef")


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_as_good_as_those_of_a_single_fit(classes):
    X, y = problem(classes, rows=900)
    ours = SVCCV([1, 10], [0.2], probability=True).fit(X[:300], y[:300])
    single = svmcore.SVC(probability=True, **ours.best_params_).fit(X[:300], y[:300])
    found, expected = ours.predict_proba(X[300:]), single.predict_proba(X[300:])
    assert log_loss(y[300:], found) < log_loss(y[300:], expected) + 0.02
    assert np.abs(found - expected).mean() < 0.03
    assert (ours.predict(X[300:]) == found.argmax(axis=1)).all()
    assert (ours.best_estimator_.predict_proba(X[300:]) == found).all()


def test_a_probability_scorer_calibrates_inside_each_fold():
    X, y = problem(rows=300)
    options = {"cv": 2, "scoring": "neg_log_loss"}
    theirs = ms.GridSearchCV(svmcore.SVC(probability=True), GRID, **options).fit(X, y)
    ours = search(**options).fit(X, y)
    expected = theirs.cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], expected, atol=0.04)


def test_threads_and_cache_size_change_nothing():
    X, y = make_classification(600, 300, random_state=0)
    fits = [
        SVCCV([0.5, 8], [1e-3, 4e-3], cv=3, n_jobs=n_jobs, cache_size=size).fit(X, y)
        for n_jobs, size in ((1, None), (5, None), (2, 0.3))
    ]
    for other in fits[1:]:
        assert (other.oof_decision_function_ == fits[0].oof_decision_function_).all()
        assert (other.cv_results_["mean_n_iter"] == fits[0].cv_results_["mean_n_iter"]).all()


def test_one_store_serves_all_fits_with_one_gamma(monkeypatch):
    budgets, build = [], _core.KernelStore

    def counted(*arguments):
        budgets.append(arguments[4])
        return build(*arguments)

    monkeypatch.setattr(_core, "KernelStore", counted)
    search(refit=False, cache_size=8, n_jobs=2, scoring="neg_log_loss").fit(*problem(3))
    assert budgets == [4 * 2**20] * len(GRID["gamma"])


def test_squared_hinge():
    X, y = problem()
    plain = svmcore.SVC(loss="squared_hinge", **TIGHT)
    theirs = ms.GridSearchCV(plain, GRID, cv=2, scoring="roc_auc").fit(X, y)
    ours = search(loss="squared_hinge", cv=2, scoring="roc_auc").fit(X, y)
    assert_same_results(ours, theirs)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X))


def test_warm_starts_save_steps_and_keep_the_values_over_a_long_path():
    X, y = make_classification(1500, 4, weights=[0.85], flip_y=0.05, random_state=0)
    Cs = 2.0 ** np.arange(-12, 3)
    ours = SVCCV(Cs, [2.0], cv=2, scoring=lambda fit, X, y: fit.decision_function(X).std())
    theirs = ms.GridSearchCV(svmcore.SVC(gamma=2.0), {"C": Cs}, cv=2, scoring=ours.scoring)
    expected = theirs.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours.fit(X, y).cv_results_["mean_test_score"], expected, atol=2e-3)
    cold = sum(svmcore.SVC(C=C, gamma=2.0).fit(X[::2], y[::2]).n_iter_[0] for C in Cs)
    assert ours.cv_results_["mean_n_iter"].sum() < 0.8 * cold


def test_each_sweep_can_run_in_another_process():
    class Elsewhere(SVCCV):
        def _map_sweeps(self, study, sweeps, **_):
            def sent(value):
                return pickle.loads(pickle.dumps(value))

            options = {"threads": 1, "cache_size": None}
            return [sent(run_sweeps(sent(study), [sent(s)], **options)[0]) for s in sweeps]

    X, y = problem(3)
    there = Elsewhere(GRID["C"], GRID["gamma"], **TIGHT).fit(X, y)
    assert (there.oof_decision_function_ == search().fit(X, y).oof_decision_function_).all()
