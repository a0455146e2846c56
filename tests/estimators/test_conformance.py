"""The estimators keep scikit-learn's conventions, and work inside its tools."""

import inspect

import numpy as np
import pytest
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import CLASSIFIERS, ESTIMATORS, blobs, make, problem, run_python, scores
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import svmcore
from svmcore.kernels import RBF

CHECKED = [
    *(make(name) for name in ESTIMATORS),
    # The checks for outlier detectors pass features where a kernel matrix belongs.
    *(make(name, kernel="precomputed") for name in ESTIMATORS if name != "OneClassSVM"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", CHECKED, ids=repr)
def test_every_estimator_check_passes(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 35
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_estimator_checks_with_probabilities(name):
    """One check also wants `predict` to follow the raw margins, and here it follows the argmax."""
    results = check_estimator(make(name, probability=True), on_fail=None)
    assert {r["check_name"] for r in results if r["status"] == "failed"} <= {
        "check_classifiers_train"
    }


@pytest.mark.parametrize("name", ESTIMATORS)
def test_signature_extends_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (svmcore, sklearn.svm))
    assert ours.keys() >= theirs.keys() | {"n_jobs", "precision", "max_time", "warm_start"}
    for key in theirs.keys() - {"cache_size", "probability"}:
        assert ours[key].default == theirs[key].default, key


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes_have_scikit_learns_shapes(name):
    X, y = problem(name, classes=3)
    ours, theirs = (
        make(name, m, kernel="linear", tol=1e-6).fit(X + 2, y) for m in (svmcore, sklearn.svm)
    )
    names = {n for n in dir(theirs) if n.endswith("_") and not n.startswith(("_", "prob"))}
    assert len(names) > 8
    for attribute in names:
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute)), attribute
        assert not hasattr(make(name), attribute)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_unfitted_estimator_says_so(name):
    with pytest.raises(NotFittedError, match=name):
        make(name).predict([[0.0]])


def test_import_loads_neither_scikit_learn_nor_scipy(tmp_path):
    code = """
        import sys, svmcore
        model = svmcore.train([[0], [1], [3], [4]], [0, 0, 1, 1], probability=True)
        model.save(sys.argv[1])
        assert svmcore.load(sys.argv[1]).predict([[5]]) == [1]
        print([name for name in ("sklearn", "scipy", "tqdm") if name in sys.modules])
    """
    assert run_python(code, tmp_path / "m.svm").strip() == "[]"


def test_grid_search_over_a_pipeline_matches_scikit_learn():
    X, y = blobs(120, classes=3)
    grid = {"svc__C": [0.1, 10], "svc__gamma": [0.1, "scale"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), m.SVC(tol=1e-6)), grid, cv=3).fit(X, y)
        for m in (svmcore, sklearn.svm)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_grid_search_reaches_into_a_kernel_object():
    X, y = blobs(90, apart=3)
    search = GridSearchCV(svmcore.SVC(kernel=RBF(1.0)), {"kernel__gamma": [1e4, 0.2]}, cv=3)
    assert search.fit(X, y).best_estimator_.model_.kernel == RBF(0.2)


def test_cross_validation_cuts_a_precomputed_matrix_both_ways():
    X, y = blobs(90)
    assert_array_equal(
        cross_val_score(svmcore.SVC(kernel="precomputed", tol=1e-6), X @ X.T, y, cv=3),
        cross_val_score(svmcore.SVC(kernel="linear", tol=1e-6), X, y, cv=3),
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_calibrated_classifier_matches_scikit_learn(classes):
    X, y = blobs(120, classes)
    ours, theirs = (
        CalibratedClassifierCV(m.SVC(tol=1e-7), cv=3).fit(X, y).predict_proba(X)
        for m in (svmcore, sklearn.svm)
    )
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    "wrap",
    [
        OneVsRestClassifier,
        lambda svc: RFE(svc, n_features_to_select=3),
        lambda svc: BaggingClassifier(svc, n_estimators=3, random_state=0),
        lambda svc: AdaBoostClassifier(svc.set_params(C=100), n_estimators=3, random_state=0),
    ],
)
def test_meta_estimators(wrap):
    X, y = blobs(90, classes=3, features=5, apart=5)
    assert wrap(svmcore.SVC(kernel="linear")).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("name", ESTIMATORS)
def test_weights_are_routed_as_metadata(name):
    X, y = problem(name)
    weights = np.random.RandomState(0).rand(len(y))
    train, test = np.arange(60), np.arange(60, 80)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = make(name).set_fit_request(sample_weight=True)
        result = cross_validate(
            make_pipeline(estimator),
            X,
            y,
            cv=[(train, test)],
            scoring=lambda *_: 0.0,
            params={"sample_weight": weights},
            return_estimator=True,
        )
    direct = clone(estimator).fit(X[train], y[train], sample_weight=weights[train])
    assert_array_equal(scores(result["estimator"][0], X), scores(direct, X))


def test_a_failed_fit_leaves_the_earlier_model():
    X, y = blobs()
    fitted = svmcore.SVC().fit(X, y)
    before = fitted.decision_function(X)
    with pytest.raises(ValueError, match="1 class"):
        fitted.fit(X[:, :2], np.zeros(len(y)))
    assert_array_equal(fitted.decision_function(X), before)
    assert fitted.n_features_in_ == 3


def test_a_subclass_can_add_a_parameter_and_hide_others():
    class Scaled(svmcore.SVC):
        def __init__(self, factor=2.0):
            super().__init__(C=factor)
            self.factor = factor

    X, y = blobs()
    assert_array_equal(
        clone(Scaled(3.0)).fit(X, y).decision_function(X),
        svmcore.SVC(C=3).fit(X, y).decision_function(X),
    )
