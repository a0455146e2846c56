"""Bad input gets an error that names the argument and the rule, before any costly work."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from problems import ESTIMATORS, blobs, make

import svmcore

X, y = blobs(20)
K = X @ X.T


def changed(array, at, value, dtype=float):
    array = np.array(array, dtype)
    array[at] = value
    return array


def corrupt(form, name, value):
    S = form(X)
    getattr(S, name)[3] = value
    return S


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", None, 10**400],
    "nu": [0, 1.5, np.nan],
    "epsilon": [-0.1, np.inf],
    "gamma": [-1, np.inf, "large", None],
    "degree": [-1, 2.5],
    "coef0": [np.nan],
    "kernel": ["gaussian", None, 3, svmcore.kernels.RBF],
    "tol": [0, np.inf],
    "max_iter": [-2, 1.5, 2**70],
    "max_time": [0, "1h"],
    "cache_size": [0, -5, np.nan],
    "n_jobs": [0, 1.5, "all"],
    "precision": ["float16", np.float32],
    "shrinking": ["yes"],
    "probability": ["no"],
    "verbose": [-1, "yes"],
    "warm_start": ["yes"],
    "random_state": [-1, "seed"],
    "class_weight": ["auto", [1, 2]],
    "decision_function_shape": ["ova"],
    "break_ties": ["no"],
}


@pytest.mark.parametrize("parameter", BAD_PARAMETERS)
def test_a_parameter_out_of_range_is_named_with_its_rule(parameter):
    owners = [name for name in ESTIMATORS if parameter in make(name).get_params()]
    assert owners
    for name in owners:
        for value in BAD_PARAMETERS[parameter]:
            with pytest.raises(ValueError, match=f"The '{parameter}' parameter must be .* Got "):
                getattr(svmcore, name)(**{parameter: value}).fit(X, y)


BAD_CALLS = [
    ({"X": changed(X, (4, 2), np.nan)}, "X contains NaN in row 4, column 2"),
    ({"X": changed(X, (19, 0), -np.inf, np.float32)}, "X contains infinity in row 19, column 0"),
    ({"X": sp.csc_array(changed(X, (4, 2), np.nan))}, "X contains NaN in row 4, column 2"),
    ({"X": changed(X, (4, 2), None, object)}, "X contains NaN in row 4, column 2"),
    ({"X": pd.DataFrame(changed(X, (4, 2), np.nan)).astype("Float64")}, "X .*missing"),
    ({"X": changed(X, (4, 2), "red", object)}, "X must hold numbers.*red"),
    ({"X": np.ma.masked_greater(X, 1)}, "X has masked entries"),
    ({"X": X + 1j}, "X must be real"),
    ({"X": sp.csr_array(X + 1j)}, "X must be real"),
    ({"X": X[:, 0]}, "X must be a 2D array"),
    ({"X": X[None]}, "X must be a 2D array"),
    ({"X": None}, "X must be a 2D array"),
    ({"X": X[:0], "y": y[:0]}, "X is empty"),
    ({"X": X[:, :0]}, "X is empty"),
    ({"X": [[1, 2], [3]]}, "X is not a rectangular array"),
    ({"X": corrupt(sp.csr_array, "indices", 3)}, "X is a corrupt sparse matrix"),
    ({"X": corrupt(sp.csc_array, "indices", -1)}, "X is a corrupt sparse matrix"),
    ({"X": corrupt(sp.csr_array, "indptr", 10**6)}, "X is a corrupt sparse matrix"),
    ({"X": corrupt(sp.coo_array, "row", 10**9)}, "X is a corrupt sparse matrix"),
    ({"y": None}, "requires y"),
    ({"y": y[:-1]}, "X and y have inconsistent numbers of samples: 20 and 19"),
    ({"y": np.c_[y, y], "task": "nu_svc"}, "y should be a 1d array"),
    ({"y": sp.csr_array(y[:, None])}, "y must be a dense"),
    ({"y": np.ones(20, int)}, "y has 1 class, 1"),
    ({"y": changed(y, 5, np.nan)}, "y contains NaN in row 5"),
    ({"y": changed(y, 5, np.nan, object)}, "y contains NaN"),
    ({"y": changed(y, 5, None, object)}, "y .*missing"),
    ({"y": pd.Series(["a", None] * 10, dtype="string")}, "y .*missing"),
    ({"y": ["a", 1] * 10}, "labels in y must be of one sortable type"),
    ({"y": X[:, 0]}, "y has fractional values"),
    ({"y": X[:, 0].astype(object)}, "y has fractional values"),
    ({"y": changed(y, 5, np.inf), "task": "svr"}, "y contains infinity in row 5"),
    ({"y": ["a"] * 20, "task": "svr"}, "y must hold numbers"),
    ({"sample_weight": changed(y, 2, -1)}, "sample_weight must not be negative, but row 2"),
    ({"sample_weight": changed(y, 2, np.nan)}, "sample_weight contains NaN in row 2"),
    ({"sample_weight": changed(y, 2, np.inf)}, "sample_weight contains infinity in row 2"),
    ({"sample_weight": np.zeros(20)}, "sample_weight .* all are zero"),
    ({"sample_weight": np.ones(19)}, "X and sample_weight have inconsistent"),
    ({"sample_weight": np.full(20, 1e308)}, "sample_weight is too large"),
    ({"class_weight": {0: -1}}, r"class_weight\[0\].* at least 0"),
    ({"class_weight": {"0": 2}}, r"class_weight names \['0'\]"),
    ({"class_weight": {0: 0, 1: 0}}, "every row a weight of zero"),
    ({"class_weight": {0: 1e308}}, "class_weight is too large"),
    ({"class_weight": "balanced", "task": "svr"}, "class_weight applies to classification"),
    ({"probability": True, "task": "svr"}, "'probability' parameter must be left at False"),
    ({"nu": 0.1}, "'nu' parameter must be left at 0.5 for task='svc'"),
    ({"task": "nu_svc", "C": 10}, "'C' parameter must be left at 1.0 for task='nu_svc'"),
    ({"task": "nu_svr", "epsilon": 0.1}, "'epsilon' parameter must be left at None"),
    ({"kernel": svmcore.kernels.RBF(), "gamma": 0.5}, "'gamma' .* beside the object RBF"),
    ({"task": "cluster"}, "'task' parameter must be one of"),
    ({"task": "nu_svc", "nu": 0.9, "y": np.arange(20) < 5}, "nu is infeasible.*at most 0.5"),
    ({"callback": 3}, "'callback' parameter"),
    ({"warm_start": True}, "'warm_start' parameter must be None or a Model"),
    ({"kernel": "precomputed"}, "must be a square matrix"),
    ({"kernel": "precomputed", "X": np.triu(K)}, "must be symmetric"),
    ({"kernel": lambda A, B: A @ B.T[:, :1]}, "one value for each pair of samples"),
    ({"kernel": lambda A, B: A @ B.T * np.nan}, "returned NaN"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD_CALLS, ids=[m for _, m in BAD_CALLS])
def test_bad_data_is_refused_before_the_solver_starts(arguments, message):
    with pytest.raises(ValueError, match=message):
        svmcore.train(**{"X": X, "y": y, "callback": pytest.fail} | arguments)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[:, :2], "X has 2 features, but .* is expecting 3"),
        (X[:, :2].tolist(), "X has 2 features, but .* is expecting 3"),
        (sp.csr_array((2, 4)), "X has 4 features, but .* is expecting 3"),
        (X[0], "Reshape your data"),
        (X[:0], "X is empty"),
        (changed(X, (7, 1), np.nan), "X contains NaN in row 7, column 1"),
    ],
)
def test_bad_data_is_refused_in_prediction(kernel, rows, message):
    fitted = svmcore.SVC(kernel=kernel).fit(X, y)
    for predictor in (fitted, fitted.model_):
        with pytest.raises(ValueError, match=message):
            predictor.predict(rows)


def test_a_model_is_immutable():
    model = svmcore.train(X, y)
    with pytest.raises(AttributeError, match="immutable"):
        model.intercept = 0
    for array in (model.intercept, model.dual_coef, model.support_vectors, model.classes):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
