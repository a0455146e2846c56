"""`kernel.scaled(scales)` is that kernel on a scaled copy of X."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import svmcore
from svmcore.io import write_libsvm_model
from svmcore.kernels import (
    RBF,
    ChiSquared,
    Cosine,
    Exponential,
    Function,
    Intersection,
    Laplacian,
    Linear,
    Polynomial,
    Spectrum,
)

SCALES = np.array([3, 0, 0.1, 1, 0, 0.7])
KEPT = SCALES > 0
rng = np.random.default_rng(0)
X = rng.random((90, 6)) * (rng.random((90, 6)) < 0.7)
y = X[:, 0] + X[:, 3] * X[:, 5] > 0.5
FORMS = [np.asarray, np.float32, np.asfortranarray, sp.csr_array, sp.csc_matrix]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "base",
    [RBF(), RBF("auto"), Laplacian(), ChiSquared(), Polynomial(2) * Exponential() + Cosine()],
    ids=repr,
)
def test_a_fit_is_that_on_the_scaled_columns_and_keeps_the_rows_of_x(base, form):
    given = form(X)
    rows = sp.csr_array(given).toarray()
    copy = (rows * SCALES)[:, KEPT]
    model = svmcore.train(given, y, kernel=base.scaled(SCALES), tol=1e-9)
    twin = svmcore.train(copy, y, kernel=base, tol=1e-9)
    np.testing.assert_allclose(model.kernel(given), twin.kernel(copy), rtol=1e-10, atol=1e-12)
    values = model.decision_function(given)
    np.testing.assert_allclose(values, twin.decision_function(copy), atol=1e-6)
    np.testing.assert_array_equal(model.predict(given), values > 0)
    np.testing.assert_array_equal(
        sp.csr_array(model.support_vectors).toarray(), rows[model.support]
    )


def test_scales_and_columns_nest_in_either_order():
    inner = RBF().on([3, 1, 0]) + Linear().scaled([2, 5]).on([5, 4]) + Laplacian().on([1, 4])
    scaled = X * SCALES
    expected = RBF()(scaled[:, [3, 0]]) + 4 * np.outer(scaled[:, 5], scaled[:, 5]) + 1
    np.testing.assert_allclose(inner.scaled(SCALES)(X), expected)
    np.testing.assert_allclose(inner.scaled(SCALES)._column_scales(6), [3, 0, 0, 1, 0, 1.4])
    twice = RBF().scaled(SCALES).scaled(SCALES)
    np.testing.assert_allclose(twice(X), RBF()((scaled * SCALES)[:, KEPT]))


def test_a_function_keeps_the_positions_of_its_columns():
    last = Function(lambda A, B: np.outer(A[:, 5], B[:, 5]) + np.outer(A[:, 4], B[:, 4]))
    np.testing.assert_allclose(last.scaled(SCALES)(X), 0.49 * np.outer(X[:, 5], X[:, 5]))
    np.testing.assert_allclose(last.normalized().scaled(SCALES)(X), np.outer(*[X[:, 5] > 0] * 2))


def test_dropped_columns_leave_the_skipping_of_tiles_as_it_is():
    wide = np.random.default_rng(1).random((3000, 200))
    scales = np.r_[30.0, 20.0, np.zeros(198)]
    labels = np.sin(20 * wide[:, 0]) > np.cos(15 * wide[:, 1])
    scaled = svmcore.train(wide, labels, kernel=RBF(1.0).scaled(scales))
    plain = svmcore.train(wide[:, :2] * scales[:2], labels, kernel=RBF(1.0))
    assert scaled.report.kernel_values < 1.3 * plain.report.kernel_values
    assert scaled.report.dual_objective == pytest.approx(plain.report.dual_objective, rel=1e-4)


def test_scales_by_name():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    expected = RBF().scaled(SCALES)(X)
    series = pd.Series(SCALES, frame.columns)
    for scales in (series[::-1], series.drop("d").to_dict(), pd.Series(SCALES)):
        kernel = RBF().scaled(scales)
        np.testing.assert_array_equal(kernel(frame), expected)
        assert eval(repr(kernel)) == kernel == pickle.loads(pickle.dumps(kernel))
    model = svmcore.train(frame, y, kernel=RBF(1.0).scaled({"b": 0, "a": 2}))
    assert model.kernel == RBF(1.0).scaled([2, 0, 1, 1, 1, 1])


def test_scales_beside_a_string_kernel():
    frame = pd.DataFrame({"text": ["ab", "ba", "aa"], "u": [1.0, 2, 4], "v": [0.0, 3, 1]})
    kernel = Spectrum(1).on("text") + RBF(1.0).scaled({"v": 0.5}).on(["u", "v"])
    expected = Spectrum(1)(frame["text"]) + RBF(1.0)(frame[["u", "v"]] * [1, 0.5])
    np.testing.assert_allclose(kernel(frame), expected)


def test_parameters_files_and_pickles(tmp_path):
    scales = SCALES.copy()
    estimator = svmcore.SVC(kernel=RBF().scaled(scales))
    scales[:] = 1
    assert clone(estimator).get_params()["kernel__scales"] == tuple(SCALES)
    estimator.set_params(kernel__scales=2 * SCALES, kernel__kernel__gamma=0.5).fit(X, y)
    assert {estimator.kernel} == {RBF(0.5).scaled(2 * SCALES)}
    estimator.model_.save(tmp_path / "model")
    for copy in (svmcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        np.testing.assert_array_equal(copy.decision_function(X), estimator.decision_function(X))
    with pytest.raises(ValueError, match=r"cannot hold the kernel .*scaled"):
        write_libsvm_model(io.BytesIO(), estimator)
    assert repr(Linear().scaled(np.ones(500))) == "Linear().scaled([1.0, 1.0, 1.0, and 497 more])"


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_dropped_column_may_break_the_kernels_rule(form):
    signed = X.copy()
    signed[2, 1] = -1
    kernel = Intersection().scaled(SCALES)
    np.testing.assert_array_equal(kernel(form(signed)), kernel(form(X)))
    signed[7, 5] = -2
    with pytest.raises(ValueError, match="row 7, column 5 of A is -2"):
        kernel(form(signed))


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda: RBF().scaled([1, -2]), "column 1 is -2"),
        (lambda: RBF().scaled([np.nan, 1]), "column 0 is nan"),
        (lambda: RBF().scaled({"a": np.inf}), "column 'a' is inf"),
        (lambda: RBF().scaled([0, 0]), "all zero"),
        *((lambda s=s: RBF().scaled(s), "a number for each") for s in (2, [], {}, None, "ab")),
        *((lambda s=s: RBF().scaled(s), "a number for each") for s in (X, [1, [2]], [1j], {0: 1})),
        (lambda: RBF().scaled(pd.Series([1, 2], ["a", "a"])), "twice"),
        (lambda: Spectrum().scaled([1]), "reads strings"),
        (lambda: RBF().scaled([1, 2])(X), "2 scales, but there are 6 columns"),
        (lambda: RBF().scaled({"a": 2})(X), "have no names"),
        (lambda: RBF(1.0).scaled([1e300])([[1], [1e10]]), "overflow float64 on row 1"),
    ],
)
def test_bad_scales_are_refused(use, reason):
    with pytest.raises(ValueError, match=reason):
        use()
