"""An indicator matrix gives, label for label, what separate fits give."""

import io
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from output_problems import coefficients, gap_of, labelled, with_copies
from problems import blobs
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import get_tags

import svmcore
from svmcore import SVC, SVCCV, LinearSVC, LogisticRegression

CLASSIFIERS = [
    SVC(tol=1e-7),
    SVC(tol=1e-7, loss="squared_hinge", class_weight={1: 3}),
    SVC(tol=1e-7, kernel="poly", class_weight="balanced"),
    LinearSVC(tol=1e-8, class_weight="balanced"),
    LinearSVC(tol=1e-7, penalty="l1"),
    LogisticRegression(tol=1e-8),
    LogisticRegression(tol=1e-7, kernel="rbf", class_weight="balanced"),
]


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_each_label_equals_its_separate_fit(estimator):
    X, Y, weights = with_copies(*labelled())
    together = clone(estimator).fit(X, Y, weights)
    apart = [clone(estimator).fit(X, y, weights) for y in Y.T]
    values = np.column_stack([each.decision_function(X) for each in apart])
    assert_allclose(together.decision_function(X), values, atol=1e-4)
    assert_array_equal(together.predict(X), values > 0)
    assert_array_equal(together.classes_, np.arange(4))
    report = together.model_.report
    assert len(report.gap_by_output) == len(report.iterations_by_problem) == 4
    assert report.gap == max(report.gap_by_output) <= estimator.tol
    total = sum(each.model_.report.primal_objective for each in apart)
    assert report.primal_objective == pytest.approx(total, rel=1e-5)
    assert get_tags(estimator).classifier_tags.multi_label


@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 160), ("linear", 700)])
def test_the_stored_coefficients_are_optimal_under_each_labels_own_bounds(kernel, rows):
    X, Y, weights = with_copies(*labelled(rows))
    fitted = SVC(kernel=kernel, C=2, class_weight="balanced").fit(X, Y, weights)
    K, table = fitted.model_.kernel(X), coefficients(fitted.model_, len(X))
    assert len(set(fitted.support_)) == len(fitted.support_) and table.any(axis=0).sum() > 50
    for beta, y, factors in zip(table, Y.T, fitted.class_weight_, strict=True):
        assert_allclose(factors, weights.sum() / (2 * np.bincount(y, weights)))
        ends = (2 * y - 1) * (2 * (factors[y] * weights))
        assert gap_of(K, beta, 2 * y - 1, np.minimum(ends, 0), np.maximum(ends, 0)) <= 1e-3


def test_the_labels_share_their_kernel_rows():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(700, 400)), random.random((700, 12)) < 0.3
    model = svmcore.train(X, Y, precision="float32")
    assert model.report.kernel_values < 4 * len(X) ** 2  # the audits share theirs too
    cramped = svmcore.train(X, Y, precision="float32", cache_size=1, n_jobs=2)
    assert_array_equal(cramped.dual_coef, model.dual_coef)


@pytest.mark.parametrize(
    "estimator",
    [SVC(), SVC(probability=True), LinearSVC(), LogisticRegression(), CLASSIFIERS[-1]],
    ids=repr,
)
def test_a_label_that_is_always_or_never_present(estimator):
    X, Y = labelled()
    Y[:, 0], Y[:, 2] = 0, 1
    fitted = clone(estimator).fit(X, Y)
    assert_array_equal(fitted.predict(3 * X)[:, [0, 2]], Y[:, [0, 2]])
    assert (fitted.predict(X) == Y).mean() > 0.9
    if hasattr(fitted, "predict_proba"):
        assert_allclose(fitted.predict_proba(X)[:, [0, 2]], Y[:, [0, 2]], atol=0.01)
    assert not pickle.loads(pickle.dumps(clone(estimator).fit(X, 0 * Y))).predict(X).any()


def test_the_forms_of_y_and_the_order_of_the_rows_change_no_bit():
    import pandas as pd

    X, Y = labelled()
    expected = svmcore.train(X, Y).decision_function(X)
    for y in (sp.csr_matrix(Y), sp.coo_array(Y), Y > 0, Y * 1.0, Y.tolist(), pd.DataFrame(Y)):
        assert_array_equal(svmcore.train(X, y).decision_function(X), expected)
    assert_allclose(svmcore.train(X[::-1], Y[::-1]).decision_function(X), expected, atol=1e-13)


def test_probabilities_are_those_of_each_label():
    X, Y = labelled(1500)
    fitted = SVC(probability=True).fit(X[:600], Y[:600])
    apart = OneVsRestClassifier(SVC(probability=True)).fit(X[:600], Y[:600])
    chances = fitted.predict_proba(X[600:])
    assert np.abs(chances - apart.predict_proba(X[600:])).mean() < 0.02
    assert_allclose(chances.mean(axis=0), Y[600:].mean(axis=0), atol=0.05)
    assert_array_equal(fitted.predict(X[600:]), chances > 0.5)


@pytest.mark.parametrize("estimator", [CLASSIFIERS[2], *CLASSIFIERS[-2:]], ids=repr)
def test_a_warm_start_goes_on_from_every_label(estimator):
    X, Y = labelled()
    fitted = clone(estimator).set_params(warm_start=True).fit(X, Y)
    cold = fitted.model_.report.iterations
    assert fitted.fit(X, Y).model_.report.iterations < cold / 4
    for y in (Y[:, :3], Y[:, 0], Y):
        fresh = clone(estimator).set_params(C=0.3).fit(X, y).decision_function(X)
        assert_allclose(fitted.set_params(C=0.3).fit(X, y).decision_function(X), fresh, atol=1e-4)


def test_a_warning_names_the_labels_that_fell_short():
    X, Y = labelled()
    Y[:, :3] = 0
    with pytest.warns(svmcore.ConvergenceWarning, match="for label 3 "):
        SVC(max_iter=2).fit(X, Y)


def test_a_large_fit_that_is_stopped_keeps_the_model_of_a_sample():
    X, Y = labelled(12_000, 2)
    with pytest.warns(svmcore.ConvergenceWarning, match="sample"):
        model = svmcore.train(X, Y, max_iter=300, probability=True, class_weight="balanced")
    assert (model.predict(X[:2000]) == Y[:2000]).mean() > 0.75


def test_the_file_holds_no_zeros_and_reads_back_exactly(tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 2))
    model = svmcore.train(X, X[:, :1] > np.linspace(-2, 2, 60), C=100, probability=True)
    model.save(tmp_path / "m.svm")
    assert (tmp_path / "m.svm").stat().st_size < model.dual_coef.nbytes / 3
    loaded = svmcore.load(tmp_path / "m.svm")
    assert_array_equal(loaded.dual_coef, model.dual_coef)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.report == model.report and "60 labels" in repr(loaded)


def test_one_against_the_rest_equals_the_wrapper():
    X, y = blobs(150, classes=4)
    ours = SVC(multi_class="ovr", tol=1e-7).fit(X, y)
    theirs = OneVsRestClassifier(SVC(tol=1e-7)).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))
    chances = ours.set_params(probability=True).fit(X, y).predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    with pytest.raises(ValueError, match="multi_class='ovo'"):
        SVC(multi_class="ovr", decision_function_shape="ovo").fit(X, y)


@pytest.mark.parametrize(
    ("scoring", "options"),
    [
        (None, {}),
        ("f1_micro", {"class_weight": "balanced"}),
        ("roc_auc", {}),
        (None, {"multi_class": "ovr"}),
    ],
)
def test_a_search_scores_as_grid_search_does(scoring, options):
    X, Y = blobs(120, classes=3) if "multi_class" in options else labelled(120)
    ours = SVCCV([0.3, 3], [0.1], cv=3, scoring=scoring, tol=1e-7, **options).fit(X, Y)
    plain = SVC(gamma=0.1, tol=1e-7, **options)
    theirs = GridSearchCV(plain, {"C": [0.3, 3]}, cv=3, scoring=scoring).fit(X, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))
    assert ours.oof_decision_function_.shape == ours.decision_function(X).shape


def test_a_search_ranks_two_labels_and_skips_a_constant_one():
    X, Y = labelled(120, 2)
    search = SVCCV([1], [0.1], cv=3, scoring="roc_auc", probability=True)
    two = search.fit(X, sp.csr_array(Y)).best_score_
    assert 0.8 < two == pytest.approx(search.fit(X, np.c_[Y, 0 * Y[:, 0]]).best_score_)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, Y: SVC().fit(X, 2 * Y), "y has 2 in row .* indicator matrix"),
        (lambda X, Y: SVC().fit(X, 2 * Y - 1), "y has -1 in row"),
        (lambda X, Y: SVC().fit(X, np.where(Y, "yes", "no")), "MultiLabelBinarizer"),
        (lambda X, Y: SVC().fit(X, np.where(Y, np.nan, 0)), "y contains NaN"),
        (lambda X, Y: SVC().fit(X, Y[1:]), "inconsistent numbers"),
        (lambda X, Y: SVC().fit(X, sp.csr_array((len(X), 70_000))), "limit of 65,536"),
        (lambda X, Y: svmcore.NuSVC().fit(X, Y), "does not support several outputs"),
        (lambda X, Y: svmcore.CellSVC().fit(X, Y), "cells does not support"),
        (lambda X, Y: svmcore.train(X, Y, cell_size=50), "cells does not support"),
        (lambda X, Y: SVCCV(learn_scales=True).fit(X, Y), "learning a kernel does not"),
        (lambda X, Y: svmcore.model_selection.leave_one_out(SVC(), X, Y), "leave_one_out does"),
        (lambda X, Y: svmcore.diagnostics.margins(SVC().fit(X, Y), X, Y), "has 4 labels"),
        (lambda X, Y: svmcore.io.write_libsvm_model(io.BytesIO(), SVC().fit(X, Y)), "has 4 labels"),
    ],
)
def test_what_is_not_supported_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(*labelled(60))
