"""Arguments that could be taken for something else, and get their meaning or a message."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import svmcore
from svmcore.kernels import RBF
from svmcore.model_selection import c_path, leave_one_out
from tests.problems import blobs

X, y = blobs(40, classes=2, features=3)


def dot(A, B):
    return np.asarray(A, float) @ np.asarray(B, float).T


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.ma.masked_array(y, np.arange(40) == 3)}, "y has masked entries"),
        ({"X": set(range(40)), "kernel": dot}, "sequence of samples, not set"),
        ({"X": ["ACGT"] * 40}, "use a string kernel"),
        ({"X": X.reshape(40, 3, 1)}, r"reshape\(len\(X\), -1\)"),
        ({"kernel": RBF().on([True, False])}, "mask has 2 entries, but there are 3 columns"),
    ],
)
def test_the_message_names_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        svmcore.train(**{"X": X, "y": y} | arguments)


def test_a_kernel_function_gets_the_rows_of_a_frame_that_iterates_over_columns():
    class Frame:
        """As in polars."""

        columns = ("a", "b", "c")

        def __len__(self):
            return len(X)

        def __iter__(self):
            return iter(X.T)

        def __array__(self, dtype=None, copy=None):
            return X

    found, expected = (svmcore.train(rows, y, kernel=dot) for rows in (Frame(), X))
    np.testing.assert_array_equal(found.decision_function(X), expected.decision_function(X))


def test_degree_in_a_search_completes_only_the_kernels_that_are_given_by_name():
    search = svmcore.SVCCV([1], kernel=[RBF(0.3), "poly"], degree=0, cv=2).fit(X, y)
    assert search.model_.kernel == RBF(0.3)
    with pytest.raises(ValueError, match=r"'degree' .* beside the object RBF"):
        svmcore.SVCCV([1], kernel=RBF(), degree=2).fit(X, y)


def test_a_fitted_search_stands_for_its_winner():
    search = svmcore.SVCCV([3], [0.2], cv=2).fit(X, y)
    winner = svmcore.SVC(C=3, gamma=0.2)
    expected = leave_one_out(winner, X, y).predictions
    np.testing.assert_array_equal(leave_one_out(search, X, y).predictions, expected)
    assert c_path(search, X, y, [1])[0].kernel == RBF(0.2)


def test_a_warning_of_no_margin_quotes_no_gap():
    with pytest.warns(svmcore.ConvergenceWarning, match="optimal. The cause: .*not separable"):
        svmcore.train([[0], [1], [2]], [0, 1, 0], kernel="linear", C=np.inf)


def test_probabilities_that_run_out_of_time_say_so(monkeypatch):
    calibrate = svmcore._train.fit.calibrate
    monkeypatch.setattr(
        svmcore._train.fit, "calibrate", lambda *a, **k: calibrate(*a, **k | {"deadline": 0})
    )
    with pytest.warns(svmcore.ConvergenceWarning, match="probabilities reached max_time"):
        assert svmcore.train(X, y, probability=True).report.converged


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csr_array])
def test_w_on_sparse_rows_gives_the_dense_product_alone_and_in_a_batch(form):
    rows = sp.random(60, 50, 0.1, random_state=0).toarray()
    rows[0] = 0
    model = svmcore.train(form(rows), np.arange(60) % 3, task="linear_svc")
    batch = model.decision_function(form(rows))
    np.testing.assert_allclose(batch, rows @ model.coef.T + model.intercept, atol=1e-14)
    for row in range(3):
        np.testing.assert_array_equal(model.decision_function(form(rows[[row]])), batch[[row]])
    with pytest.raises(ValueError, match="overflows"):
        model.predict(form(1.7e308 * np.sign(model.coef[:1])))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("cba", "same columns in another order"), ("abd", r"lacks .*\['c'\] and has .*\['d'\]")],
)
def test_other_columns_are_told_by_their_difference(columns, cause):
    model = svmcore.train(pd.DataFrame(X, columns=list("abc")), y)
    with pytest.raises(ValueError, match=cause):
        model.predict(pd.DataFrame(X, columns=list(columns)))
