"""Metadata reaches the training, the scorers and the splitter as it does in GridSearchCV."""

import numpy as np
import pytest
import sklearn
from sklearn import model_selection as ms
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import make_pipeline

from svmcore import SVC, SVCCV, SVR, SVRCV

X, y = make_classification(90, 5, flip_y=0.3, random_state=0)
W, V = np.random.RandomState(0).exponential(size=(2, 90)) ** 2
GROUPS = np.arange(90) % 7


@pytest.fixture(autouse=True)
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def scorer(**requests):
    return make_scorer(accuracy_score).set_score_request(**requests)


def both(fit=None, score=None, cv=2, **options):
    ours, plain = SVCCV([1], [0.2], cv=cv, tol=1e-7, **options), SVC(gamma=0.2, tol=1e-7)
    for estimator in (ours, plain):
        estimator.set_fit_request(sample_weight=fit).set_score_request(sample_weight=score)
    return ours, ms.GridSearchCV(plain, {"C": [1]}, cv=cv, **options)


def assert_alike(ours, theirs):
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-6)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("wrap", [lambda search: search, make_pipeline])
@pytest.mark.parametrize("default_scorer", [False, True])
@pytest.mark.parametrize(
    ("fit", "score", "params"),
    [
        (True, True, {"sample_weight": W}),
        (True, False, {"sample_weight": W}),
        (False, True, {"sample_weight": W}),
        ("w", "v", {"w": W, "v": V}),
        ("w", True, {"w": W, "sample_weight": V}),
        (True, "v", {"sample_weight": W, "v": V}),
    ],
)
def test_weights(wrap, default_scorer, fit, score, params):
    searches = (
        both(fit, score) if default_scorer else both(fit, scoring=scorer(sample_weight=score))
    )
    fitted = [wrap(search).fit(X, y, **params) for search in searches]
    assert_alike(*searches)
    if score:
        given = {"sample_weight" if score is True else score: V}
        expected = accuracy_score(y, searches[1].predict(X), sample_weight=V)
        assert fitted[0].score(X, y, **given) == pytest.approx(expected)


def test_each_scorer_and_the_splitter_get_their_own_metadata_in_a_nested_search():
    def gain(y_true, y_pred, price, unit):
        return unit * price[y_true == y_pred].sum()

    scoring = {
        "gain": make_scorer(gain).set_score_request(price=True, unit=True),
        "share": scorer(sample_weight="price"),
    }
    cv = ms.GroupKFold(2).set_split_request(groups="site")
    params = {"price": V, "unit": 3, "site": GROUPS, "sample_weight": W}
    ours, theirs = (
        ms.cross_validate(
            search, X, y, cv=2, scoring=scoring["gain"], params=params, return_estimator=True
        )["estimator"][0]
        for search in both(True, cv=cv, scoring=scoring, refit="gain")
    )
    assert_alike(ours, theirs)
    assert ours.cv_results_["mean_test_share"] == pytest.approx(
        theirs.cv_results_["mean_test_share"]
    )
    assert ours.score(X, y, price=V, unit=2) == theirs.score(X, y, price=V, unit=2)


def test_groups_pass_through_a_pipeline():
    ours = SVRCV([1], [0.2], epsilons=[0.1], cv=ms.GroupKFold(3), tol=1e-7)
    make_pipeline(ours).fit(X, y, groups=GROUPS)
    plain, folds = SVR(gamma=0.2, tol=1e-7), ours.cv.split(X, y, GROUPS)
    expected = ms.cross_val_score(plain, X, y, cv=folds, params={}).mean()
    assert ours.best_score_ == pytest.approx(expected, abs=1e-5)


def test_the_same_errors():
    for search in both(True, scoring=scorer(sample_weight=None)):
        with pytest.raises(UnsetMetadataPassedError):
            search.fit(X, y, sample_weight=W)
    for search in both(scoring=scorer(sample_weight=True)):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(search).fit(X, y, sample_weight=W)
        for params in ({"price": V}, {"groups": GROUPS}):
            with pytest.raises(TypeError, match="not routed to any object"):
                search.fit(X, y, **params)
        search.fit(X, y)
        with (
            sklearn.config_context(enable_metadata_routing=False),
            pytest.raises(ValueError, match="enable_metadata_routing=True"),
        ):
            search.score(X, y, price=V)


class Bare:
    def split(self, X, y, groups):
        return ms.GroupKFold(2).split(X, y, groups)


@pytest.mark.parametrize("scoring", [None, "f1"])
@pytest.mark.parametrize("cv", [ms.GroupKFold(2), Bare()])
def test_calls_that_state_no_request_for_the_scorer_are_as_without_routing(scoring, cv):
    def search():
        return SVCCV([1], [0.2], cv=cv, scoring=scoring)

    with sklearn.config_context(enable_metadata_routing=False):
        expected = search().fit(X, y, W, groups=GROUPS)
        score = expected.score(X, y, V)
    direct = search().fit(X, y, W, groups=GROUPS)
    assert_alike(direct, expected)
    assert direct.score(X, y, V) == score
    aliased = search().set_fit_request(sample_weight="w", groups="site")
    assert_alike(make_pipeline(aliased).fit(X, y, w=W, site=GROUPS)[0], expected)
    assert_alike(aliased.fit(X, y, W, groups=GROUPS), expected)
