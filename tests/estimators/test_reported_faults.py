"""Faults that users have reported against other SVM libraries. Each test names its report."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import ESTIMATORS, blobs, fit_and_listen, make, scores, true_gap

from svmcore import SVC, SVR, LinearSVC, NuSVC

WITH_LINEAR = (*ESTIMATORS, "LinearSVC")


def test_two_rows_that_share_a_huge_feature_lie_on_the_margins():  # scikit-learn#4648
    X = [[3, 7e4], [4, 7e4]]
    fitted = SVC(kernel="poly", degree=2, gamma=0.5).fit(X, [0, 1])
    assert_allclose(fitted.decision_function(X), [-1, 1], atol=0.01)


def test_a_polynomial_of_huge_values_ends_and_says_to_scale():  # scikit-learn#13557
    X, y = blobs(12, features=1, apart=0.5)
    (message,) = fit_and_listen(SVC(kernel="poly", degree=7, gamma=3000), X + 5, y)
    assert "Scale the data" in message


def test_infinite_C_is_the_hard_margin():  # scikit-learn#29772
    X = [[0], [1], [3], [5]]
    hard = SVC(kernel="linear", C=np.inf)
    assert_allclose(hard.fit(X, [0, 0, 1, 1]).decision_function(X), [-2, -1, 1, 3], atol=1e-9)
    (message,) = fit_and_listen(hard, X, [0, 1, 0, 1])
    assert "not separable" in message


def test_large_C_with_small_gamma_is_optimal():  # thundersvm#125
    X, y = blobs(120, features=4)
    assert true_gap(SVC(C=1e5, gamma=1e-3).fit(X, y), X, y) <= 1e-3


def test_the_order_of_the_rows_cannot_change_a_thin_margin():  # cjlin1/libsvm#98
    rng = np.random.RandomState(0)
    X, y, order = rng.rand(60, 2), np.arange(60) % 2, rng.permutation(60)
    a, b = (NuSVC(nu=0.15, gamma=0.7, max_iter=50_000) for _ in range(2))
    assert fit_and_listen(a, X, y) == fit_and_listen(b, X[order], y[order])
    by_row = [
        dict(zip(a.support_, a.dual_coef_[0], strict=True)),
        dict(zip(order[b.support_], b.dual_coef_[0], strict=True)),
    ]
    assert by_row[0] == by_row[1]
    # The huge coefficients are equal, but prediction adds them in the caller's order.
    rounding = 2 * np.finfo(float).eps * np.abs(a.dual_coef_).sum()
    assert_allclose(a.decision_function(X), b.decision_function(X), atol=rounding)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_support_indexes_the_callers_rows(name):  # scikit-learn#27763
    X, y = blobs()
    fitted = make(name).fit(X, y, sample_weight=np.arange(60) >= 10)
    assert_array_equal(X[fitted.support_], fitted.support_vectors_)
    assert fitted.support_.min() >= 10


@pytest.mark.parametrize("gone", range(3))
@pytest.mark.parametrize("by_class", [False, True])  # scikit-learn#5150, cjlin1/libsvm#50
def test_a_class_without_weight_keeps_its_column_and_never_wins(gone, by_class):
    X, y = blobs(classes=3, apart=5)
    fitted = SVC(gamma=0.2, class_weight={gone: 0} if by_class else None)
    fitted.fit(X, y, sample_weight=None if by_class else y != gone)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert fitted.decision_function(X).shape == (60, 3)
    assert gone not in fitted.predict(X)
    assert fitted.score(X[y != gone], y[y != gone]) == 1


@pytest.mark.parametrize("name", ESTIMATORS)
def test_weights_enter_the_default_gamma(name):  # scikit-learn#30332
    X, y = blobs()
    X[:10] *= 4
    copies = np.where(np.arange(60) < 10, 4, 1)
    fitted = make(name).fit(X, y, sample_weight=copies)
    assert fitted._gamma == pytest.approx(1 / (3 * X.repeat(copies, axis=0).var()))


def test_class_weight_acts_on_nu_svc():  # scikit-learn#30332
    X, y = blobs(apart=1)
    by_class = NuSVC(nu=0.4, gamma=0.5, class_weight={1: 3}).fit(X, y)
    by_row = NuSVC(nu=0.4, gamma=0.5).fit(X, y, sample_weight=1 + 2 * y)
    assert_allclose(by_class.decision_function(X), by_row.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("rows", range(2, 14))
def test_probabilities_on_a_few_rows_favour_the_right_class(rows):  # scikit-learn#13662
    y = np.arange(rows) % 2
    X = (6 * y + np.arange(rows) / 10)[:, None]
    p = SVC(kernel="linear", probability=True).fit(X, y).predict_proba(X)
    assert (p[np.arange(rows), y] > 0.5).all()


def test_all_outputs_follow_the_sorted_labels():  # thundersvm#134, thundersvm#147
    X, y = blobs(apart=5)
    fruit = np.where(y, "apple", "pear")
    fitted = SVC(kernel="linear", probability=True).fit(X, fruit)
    assert fitted.classes_.tolist() == ["apple", "pear"]
    assert_array_equal(fitted.predict_proba(X)[:, 1] > 0.5, fruit == "pear")
    assert_array_equal(fitted.decision_function(X) > 0, fruit == "pear")
    assert_allclose(X @ fitted.coef_[0] + fitted.intercept_, fitted.decision_function(X))


@pytest.mark.parametrize("name", WITH_LINEAR)
def test_sparse_input_with_64_bit_indices(name):  # scikit-learn#11356
    X, y = blobs()
    S = sp.csr_matrix(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    sparse, dense = (scores(make(name, tol=1e-6).fit(data, y), data) for data in (S, X))
    assert_allclose(sparse, dense, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_sparse_row_alone(classes):  # scikit-learn-intelex#1880, scikit-learn#13030
    X, y = blobs(classes=classes, features=6)
    S = sp.csr_matrix(X * (X > 0.5))
    fitted = SVC().fit(S, y)
    alone = [fitted.decision_function(row)[0] for row in S]
    assert_array_equal(alone, fitted.decision_function(S))


def test_one_iteration_is_one_iteration():  # scikit-learn-intelex#1712
    X, _ = blobs(300)
    estimator = SVR(C=100, tol=1e-6, max_iter=1)
    (message,) = fit_and_listen(estimator, X, np.sin(3 * X[:, 0]))
    assert "max_iter=1" in message
    assert estimator.n_iter_ == 1


@pytest.mark.parametrize("megabytes", [2048, 4096, 5000, 1e30])
def test_cache_sizes_past_32_bits(megabytes):  # scikit-learn#8012, cjlin1/libsvm#80
    X, y = blobs(200, features=150)
    assert_array_equal(SVC(cache_size=megabytes).fit(X, y).dual_coef_, SVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize("name", WITH_LINEAR)
def test_a_pickle_keeps_outputs_and_attributes(name):  # thundersvm#110, thundersvm#135
    X, y = blobs(classes=3)
    fitted = make(name).fit(X, y)
    copy = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(scores(copy, X), scores(fitted, X))
    for attribute in dir(fitted):
        if attribute.endswith("_") and attribute[0] != "_" and attribute != "model_":
            assert_array_equal(getattr(copy, attribute, None), getattr(fitted, attribute, None))


def test_seeded_fits_in_threads_agree():  # scikit-learn#8410, scikit-learn#31908
    X, y = blobs(400, features=20, apart=1)

    def job(_):
        linear = LinearSVC(dual=True, random_state=0).fit(X, y)
        kernel = SVC(probability=True, random_state=0).fit(X, y)
        return linear.decision_function(X), kernel.predict_proba(X)[:, 1]

    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(job, range(6)):
            assert_array_equal(result, job(0))


# Ctrl-C (scikit-learn#9136, thundersvm#208, cuml#4384) is in tests/solver/test_long_fits.py.
