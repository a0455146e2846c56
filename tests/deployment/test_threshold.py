"""A threshold that lives in the model, and the search that tunes it."""

import io
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, f1_score, make_scorer, precision_recall_curve

import svmcore
from svmcore import SVCCV

random = np.random.default_rng(0)
X, NEW = random.normal(size=(2, 900, 4))
RARE, NEW_RARE = (rows[:, 0] + 1.3 * random.normal(size=900) > 2.2 for rows in (X, NEW))
WORDS = np.where(RARE, "yes", "no")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"probability": True},
        {"task": "linear_svc"},
        {"task": "logistic"},
        {"task": "one_class"},
        {"cell_size": 300, "probability": True},
    ],
    ids=str,
)
def test_the_labels_change_exactly_at_the_threshold(options, tmp_path):
    model = svmcore.train(X, WORDS, **options)
    values = model.decision_function(NEW)
    for threshold in np.sort(values)[[100, 800]]:
        model.with_threshold(threshold).save(tmp_path / "m.svm")
        moved = pickle.loads(pickle.dumps(svmcore.load(tmp_path / "m.svm")))
        labels = np.array([-1, 1]) if model.classes is None else model.classes
        assert_array_equal(moved.predict(NEW), labels[(values > threshold) * 1])
        assert_array_equal(moved.decision_function(NEW), values)
    assert model.threshold is None and moved.threshold == threshold
    assert_array_equal(moved.with_threshold().predict(NEW), model.predict(NEW))


@pytest.mark.parametrize("options", [{"probability": True}, {"task": "logistic"}], ids=str)
def test_a_threshold_on_the_probability_and_one_for_each_label(options):
    model = svmcore.train(X, RARE, **options)
    chances = model.predict_proba(NEW)[:, 1]
    assert_array_equal(model.with_threshold(probability=0.1).predict(NEW), chances > 0.1)
    many = svmcore.train(X, np.c_[RARE, X[:, 1] > 0], **options)
    moved = pickle.loads(pickle.dumps(many.with_threshold(probability=[0.1, 0.9])))
    assert_array_equal(moved.predict(NEW), many.predict_proba(NEW) > [0.1, 0.9])


def test_an_outlier_detector_keeps_scikit_learns_conventions():
    plain = svmcore.OneClassSVM(nu=0.2).fit(X)
    moved = svmcore.OneClassSVM.from_model(plain.model_.with_threshold(-3))
    assert_array_equal(moved.predict(NEW) > 0, moved.decision_function(NEW) > 0)
    assert_allclose(moved.score_samples(NEW), plain.score_samples(NEW))


def test_bad_thresholds_are_refused():
    model, chances = svmcore.train(X, RARE), svmcore.train(X, RARE, task="logistic")
    three = np.arange(len(X)) % 3
    for call, message in [
        *(
            (lambda t=t: model.with_threshold(t), "'threshold'")
            for t in (np.nan, "1", [1, 2], True)
        ),
        (lambda: model.with_threshold(probability=0.3), "no probabilities"),
        (lambda: chances.with_threshold(probability=1), "between 0 and 1"),
        (lambda: chances.with_threshold(0, probability=0.3), "left at None"),
        (lambda: svmcore.train(X, three).with_threshold(0), "has 3 classes"),
        (lambda: svmcore.train(X, three, task="ridge").with_threshold(0), "is a regression"),
        (lambda: svmcore.io.write_libsvm_model(io.BytesIO(), model.with_threshold(1)), "threshold"),
        (lambda: SVCCV(threshold="tune").fit(X, three), "needs two classes"),
        (lambda: SVCCV(threshold=0.3).fit(X, RARE), "with_threshold"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def search(y=RARE, weights=None, **options):
    return SVCCV([0.3], [0.05], cv=3, **options).fit(X, y, weights)


@pytest.mark.parametrize(
    ("y", "options", "named"),
    [
        (WORDS, {}, "class 'yes' "),
        (np.where(RARE, 2, X[:, 1] > 0), {}, "class 2 "),
        (
            np.where(RARE, 2, X[:, 1] > 0),
            {"decision_function_shape": "ovo", "refit": False},
            "class 2 ",
        ),
        (np.c_[X[:, 1] > 0, RARE, 0 * RARE], {}, "label 1 "),
    ],
)
def test_a_winner_that_never_predicts_a_class_says_so(y, options, named):
    with pytest.warns(UserWarning, match=f"never predicts the {named}"):
        search(y, **options)


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
def test_the_tuned_threshold_is_the_best_on_the_out_of_fold_values(scoring):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*never predicts")
        fitted = search(scoring=scoring, threshold="tune", class_weight={True: 3})
    values = fitted.oof_decision_function_
    precision, recall, _ = precision_recall_curve(RARE, values)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    assert f1_score(RARE, values > fitted.best_threshold_) == fitted.threshold_score_
    assert fitted.threshold_score_ == pytest.approx(best, abs=0.003)
    for each in (fitted, fitted.best_estimator_, pickle.loads(pickle.dumps(fitted.model_))):
        assert_array_equal(each.predict(NEW), each.decision_function(NEW) > fitted.best_threshold_)
    assert f1_score(NEW_RARE, fitted.predict(NEW)) > 0.3


@pytest.mark.parametrize(
    "scoring",
    ["balanced_accuracy", "roc_auc", "neg_log_loss", make_scorer(balanced_accuracy_score)],
)
def test_weights_and_text_labels_count_in_the_tuning(scoring):
    weights = np.random.default_rng(1).integers(0, 4, len(X))
    fitted = search(WORDS, weights, scoring=scoring, threshold="tune")
    above = fitted.oof_decision_function_ > fitted.best_threshold_
    expected = balanced_accuracy_score(RARE, above, sample_weight=weights)
    assert fitted.threshold_score_ == pytest.approx(expected) and expected > 0.53


def test_a_scorer_of_ones_own_and_many_labels():
    def gain(estimator, X, y):
        return float(np.mean(estimator.predict(X) * (10 * y - 1)))

    assert search(scoring=gain, threshold="tune").score(NEW, NEW_RARE) > 0.05
    Y = np.c_[RARE, X[:, 1] + random.normal(size=len(X)) > 1.8]
    fitted = search(Y, scoring="f1_macro", threshold="tune")
    assert fitted.model_.threshold == (fitted.best_threshold_,) * 2
    assert fitted.threshold_score_ > fitted.best_score_ + 0.1
