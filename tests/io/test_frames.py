"""Data frames as the X of an estimator."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import svmcore
from svmcore._base import _data
from svmcore.kernels import RBF, Spectrum

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
rng = np.random.default_rng(0)
COLUMNS = {"x": rng.normal(size=30), "n": rng.integers(0, 9, 30), "flag": rng.random(30) < 0.5}
ARRAY = np.column_stack(list(COLUMNS.values()))
y = COLUMNS["x"] + COLUMNS["flag"] > 0.5


@pytest.fixture(params=LIBRARIES)
def make(request):
    return LIBRARIES[request.param]


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("estimator", [svmcore.SVC(), svmcore.SVCCV([1], [1], cv=2)], ids=repr)
def test_a_frame_gives_the_result_of_its_numbers(make, estimator):
    expected = estimator.fit(ARRAY, y).decision_function(ARRAY)
    frame = make(COLUMNS)
    np.testing.assert_array_equal(estimator.fit(frame, y).decision_function(frame), expected)
    assert estimator.model_.feature_names == ("x", "n", "flag")
    with pytest.raises(ValueError, match="another order"):
        estimator.model_.predict(make(dict(reversed(COLUMNS.items()))))


@pytest.mark.parametrize(
    "values",
    [
        ["north", "south"] * 15,
        [[1, 2]] * 30,
        [1, None] * 15,
        [True, None] * 15,
        [1.0, np.inf] * 15,
    ],
    ids=lambda values: repr(values[1]),
)
def test_an_error_names_the_column(make, values):
    with pytest.raises(ValueError, match="'odd'"):
        svmcore.SVC().fit(make(COLUMNS | {"odd": values}), y)


@pytest.mark.parametrize("kernel", [RBF(), RBF().on(["x", "odd"])], ids=repr)
@pytest.mark.parametrize(
    "values",
    [
        [datetime.datetime(2020, 1, day) for day in range(1, 31)],
        [datetime.date(2020, 1, day) for day in range(1, 31)],
        [datetime.timedelta(day) for day in range(30)],
        [datetime.time(1, minute) for minute in range(30)],
    ],
    ids=lambda values: repr(values[1]),
)
def test_dates_are_refused_but_those_of_polars_are_its_numbers(make, values, kernel):
    frame = make({"x": COLUMNS["x"], "odd": values})
    if make is not pl.DataFrame:
        with pytest.raises(ValueError, match=r"'odd'|column 1"):
            svmcore.SVC(kernel=kernel).fit(frame, y)
        return
    with pytest.warns(UserWarning, match="'odd' of X holds .* whole numbers"):
        model = svmcore.SVC(kernel=kernel).fit(frame, y).model_
    assert np.array_equal(model.support_vectors, np.asarray(frame)[model.support])
    with pytest.warns(UserWarning, match="'odd'"):
        values = model.decision_function(frame)
    assert np.array_equal(values, model.decision_function(np.asarray(frame)))


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "Float32", "int64[pyarrow]", "category"])
def test_the_extension_types_of_pandas(dtype):
    frame = pd.DataFrame({"a": [0.5, 2], "b": pd.Series([1, 0]).astype(dtype)})
    assert _data.vectors(frame).tolist() == [[0.5, 1], [2, 0]]
    frame.loc[1, "b"] = None
    with pytest.raises(ValueError, match="NaN in row 1, column 'b'"):
        _data.vectors(frame)


def test_decimals_and_narrow_types(make):
    assert _data.vectors(make({"a": [decimal.Decimal("1.5")], "b": [2]})).tolist() == [[1.5, 2]]
    narrow = {"a": np.ones(2, np.float32), "b": np.ones(2, bool)}
    assert _data.vectors(make(narrow)).dtype == np.float32
    assert _data.vectors(make(narrow | {"c": np.full(2, 2**24 + 1, np.int32)}))[0, 2] == 2**24 + 1


def test_a_sparse_frame_stays_sparse():
    codes = rng.integers(0, 300, 8000)
    frame = pd.get_dummies(codes, sparse=True).assign(dense=codes % 3 * 0.5)
    X = _data.vectors(frame)
    assert sp.issparse(X)
    np.testing.assert_array_equal(X.toarray(), np.c_[np.eye(300)[codes], codes % 3 * 0.5])
    assert peak_bytes(lambda: _data.vectors(frame)) < frame.size
    with pytest.raises(ValueError, match="fill value of the sparse column 'a'"):
        _data.vectors(pd.DataFrame({"a": pd.arrays.SparseArray([1, np.nan])}))


def test_a_column_of_booleans_makes_no_python_objects(make):
    frame = make({f"x{at}": rng.random(5000) for at in range(20)} | {"flag": np.ones(5000, bool)})
    _data.vectors(frame)
    assert peak_bytes(lambda: _data.vectors(frame)) < 2.2 * 5000 * 21 * 8


def test_a_kernel_on_text_and_numbers_takes_any_frame(make):
    columns = {"x": COLUMNS["x"], "word": ["ACGT", "TTGA", "CCCA"] * 10}
    kernel = RBF(1).on(["x"]) + Spectrum(2).on(["word"])
    expected = svmcore.train(pd.DataFrame(columns), y, kernel=kernel).dual_coef
    np.testing.assert_array_equal(
        svmcore.train(make(columns), y, kernel=kernel).dual_coef, expected
    )
