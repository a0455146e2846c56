"""Platt's sigmoids and their coupling."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import CLASSIFIERS, assert_same_bits, blobs, make
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

import svmcore
from svmcore._model.probability import fit_sigmoids
from svmcore._spec.coupling import couple


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_predict_is_the_argmax_and_the_margins_stay_raw(name, classes):
    X, y = blobs(200, classes)
    fitted, plain = (make(name, probability=on).fit(X, y) for on in (True, False))
    p = fitted.predict_proba(X)
    assert p.min() > 0
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(np.exp(fitted.predict_log_proba(X)), p)
    assert_array_equal(fitted.predict(X), p.argmax(axis=1))
    assert_same_bits(fitted.model_, plain.model_)


@pytest.mark.parametrize("rows", [2, 3, 5, 10, 11, 20, 80])
def test_probabilities_rise_with_the_decision_value_even_on_noise(rows):
    for seed in range(8):
        X, y = blobs(rows, apart=0, seed=seed)
        model = svmcore.train(X, y, probability=True, C=10.0 ** (seed - 4))
        p = model.predict_proba(X)[model.decision_function(X).argsort(), 1]
        assert (np.diff(p) >= 0).all()
        assert p[-1] > p[0]


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize(
    "sizes", [(1, 1), (1, 30), (2, 9), (5, 5), (1, 1, 1), (1, 3, 40), (5, 6, 7)]
)
def test_well_separated_classes_of_any_size_are_predicted(sizes, C):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 20 * np.eye(3)[y] + np.random.RandomState(0).randn(len(y), 3) / 4
    model = svmcore.train(X, y, kernel="linear", C=C, probability=True)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("name", "parameters"), [("SVC", {}), ("SVC", {"C": 30, "gamma": 2}), ("NuSVC", {"nu": 0.6})]
)
def test_quality_matches_scikit_learns_cross_validated_sigmoid(name, parameters, classes):
    X, y = blobs(2500, classes, features=4)
    ours = make(name, probability=True, **parameters).fit(X[:500], y[:500])
    theirs = CalibratedClassifierCV(make(name, sklearn.svm, **parameters), ensemble=False)
    theirs.fit(X[:500], y[:500])
    our_loss, their_loss = (log_loss(y[500:], m.predict_proba(X[500:])) for m in (ours, theirs))
    assert our_loss < (1.02 if classes == 2 else 1.1) * their_loss  # theirs is not pairwise


def test_probabilities_approach_the_true_ones():
    X, y = blobs(3000, features=2)
    y[(y == 1) & (np.arange(3000) > 1000)] = -1
    X, y = X[y >= 0], y[y >= 0]
    truth = expit(1.5 * (X[:, 1] - X[:, 0]) + np.log(500 / 1500))
    p = svmcore.train(X, y, kernel="linear", probability=True).predict_proba(X)[:, 1]
    assert np.abs(p - truth).mean() < 0.02


def test_class_weights_count_in_the_probabilities_like_any_weights():
    X, y = blobs(200, apart=1)
    by_class = svmcore.train(X, y, class_weight={1: 4}, probability=True)
    by_row = svmcore.train(
        X, y, sample_weight=1 + 3 * y, gamma=by_class.kernel.gamma, probability=True
    )
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-9)


def test_a_class_without_weight_has_probability_zero():
    X, y = blobs(90, classes=3, apart=4)
    p = svmcore.train(X, y, sample_weight=y != 1, probability=True).predict_proba(X)
    assert not p[:, 1].any()
    assert (p.argmax(axis=1) == y)[y != 1].mean() > 0.95


def test_the_seed_chooses_the_folds():
    X, y = blobs(100)
    a, b, c = (svmcore.train(X, y, probability=True, random_state=s) for s in (1, 1, 2))
    assert_array_equal(a.predict_proba(X), b.predict_proba(X))
    assert not np.array_equal(a.predict_proba(X), c.predict_proba(X))


def test_probA_and_probB_follow_libsvms_convention():
    X, y = blobs(100)
    fitted = svmcore.SVC(probability=True).fit(X[:71], y[:71])
    first_class = 1 / (1 + np.exp(fitted.probA_ * -fitted.decision_function(X) + fitted.probB_))
    assert_allclose(fitted.predict_proba(X)[:, 0], first_class)


def test_probabilities_must_be_asked_for_before_the_fit():
    X, y = blobs()
    fitted = svmcore.SVC().fit(X, y)
    assert not hasattr(fitted, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        fitted.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="probability=True"):
        fitted.model_.predict_proba(X)


def test_coupling_recovers_consistent_probabilities():
    p = softmax(np.random.RandomState(0).randn(20, 5), axis=1)
    first, second = np.triu_indices(5, 1)
    assert_allclose(couple(np.log(p[:, first] / p[:, second]), 5), p, atol=1e-9)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e200])
def test_the_sigmoid_maximises_platts_likelihood(scale):
    rng = np.random.RandomState(0)
    positive, weights = rng.rand(200) < 0.3, rng.randint(1, 4, 200)
    f = rng.randn(200) + 2 * positive
    up, down = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (up + 1) / (up + 2), 1 / (down + 2))

    def loss(line):
        z = line[0] * f + line[1]
        return weights @ (np.logaddexp(0, z) - targets * z)

    slope, offset = fit_sigmoids(scale * f, positive, weights, np.zeros(200, int), 1)
    assert_allclose([scale * slope[0], offset[0]], minimize(loss, [0, 0]).x, atol=1e-4)


def test_coupling_recovers_consistent_probabilities_of_many_classes():
    p = np.random.default_rng(0).dirichlet(np.full(90, 5.0), 40)  # several blocks of rows
    first, second = np.triu_indices(90, 1)
    found = couple(np.log(p[:, first] / p[:, second]), 90)
    np.testing.assert_allclose(found, p, atol=1e-12)
