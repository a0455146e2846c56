"""Input is taken as it comes, and never changed."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import ESTIMATORS, blobs, make, scores, true_gap

import svmcore

# Small whole numbers, which every type holds exactly.
X = np.random.RandomState(0).randint(0, 5, (50, 6)).astype(float)
y = (X[:, 0] + X[:, 1] > X[:, 2] + X[:, 3]).astype(int)
NAMES = list("abcdef")


def read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


def with_indices(array, indices, starts):
    S = sp.csr_array(array)
    S.indices, S.indptr = S.indices.astype(indices), S.indptr.astype(starts)
    return S


def untidy(array):
    """CSR with every entry, zeros included, stored in two halves and in falling order."""
    rows, columns = array.shape
    data = np.tile(array[:, ::-1] / 2, 2).ravel()
    indices = np.tile(np.arange(columns)[::-1], 2 * rows)
    return sp.csr_array((data, indices, np.arange(rows + 1) * 2 * columns), array.shape)


def frozen(S):
    S.data, S.indices, S.indptr = map(read_only, (S.data, S.indices, S.indptr))
    return S


def with_spare_room(array):
    S = sp.csr_array(array)
    S.data, S.indices = np.append(S.data, np.nan), np.append(S.indices, S.indices[:1] + 99)
    return S


FORMS = {
    "list": np.ndarray.tolist,
    "tuples": lambda a: tuple(map(tuple, a)),
    "list of arrays": list,
    **{str(t): lambda a, t=t: a.astype(t) for t in ("f2", "f4", "g", ">f8", "i1", "u8", "O")},
    "fortran": np.asfortranarray,
    "every other column": lambda a: a.repeat(2, axis=1)[:, ::2],
    "every other row": lambda a: a.repeat(2, axis=0)[::2],
    "reversed rows": lambda a: a[::-1].copy()[::-1],
    "reversed columns": lambda a: a[:, ::-1].copy()[:, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "matrix": lambda a: a.view(np.matrix),
    "masked, with no mask": np.ma.array,
    "frame": pd.DataFrame,
    "frame of nullable types": lambda a: pd.DataFrame(a).astype({0: "Int64", 1: "Float32"}),
    "frame with sparse columns": lambda a: pd.DataFrame(a).astype(pd.SparseDtype(float, 0)),
    **{f: getattr(sp, f"{f}_array") for f in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")},
    "csr_matrix": sp.csr_matrix,
    "csr of float32": lambda a: sp.csr_array(a, dtype=np.float32),
    "csr of integers": lambda a: sp.csr_array(a, dtype=np.int16),
    "64-bit indices": lambda a: with_indices(a, np.int64, np.int64),
    "mixed indices": lambda a: with_indices(a, np.int32, np.int64),
    "untidy csr": untidy,
    "untidy coo": lambda a: untidy(a).tocoo(),
    "untidy csc": lambda a: untidy(a.T).T,
    "read-only untidy csr": lambda a: frozen(untidy(a)),
    "csr with spare room": with_spare_room,
}


def contents(data):
    if sp.issparse(data):
        return pickle.dumps({k: v for k, v in vars(data).items() if not k.startswith("_has")})
    return data.to_csv() if isinstance(data, pd.DataFrame) else pickle.dumps(data)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_every_form_of_X_gives_the_same_model_and_is_left_alone(kernel, form):
    data = FORMS[form](X)
    before = contents(data)
    plain, model = (svmcore.train(rows, y, kernel=kernel, tol=1e-9) for rows in (X, data))
    expected = plain.decision_function(X)
    for trained, rows in ((model, data), (model, X), (plain, data)):
        assert_allclose(trained.decision_function(rows), expected, atol=1e-7)
    assert contents(data) == before


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
def test_booleans(form):
    flags = form(X > 2)
    expected = svmcore.train(1.0 * (X > 2), y, tol=1e-9).decision_function(1.0 * (X > 2))
    assert_allclose(svmcore.train(flags, y, tol=1e-9).decision_function(flags), expected, atol=1e-7)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_read_only_memory_maps(name, tmp_path):
    def mapped(array, file):
        np.save(tmp_path / file, array)
        return np.load(tmp_path / file, mmap_mode="r")

    weights = 1.0 + np.arange(50) % 3
    fitted = make(name).fit(mapped(X, "X.npy"), mapped(y, "y.npy"), mapped(weights, "w.npy"))
    assert_array_equal(scores(fitted, X), scores(make(name).fit(X, y, weights), X))


@pytest.mark.parametrize("kernel", ["rbf", "linear", lambda A, B: A @ B.T])
def test_the_model_keeps_no_hold_on_the_callers_arrays(kernel):
    rows, labels = X.copy(), y.copy()
    model = svmcore.train(rows, labels, kernel=kernel)
    expected = svmcore.train(X, y, kernel=kernel).predict(X)
    rows[:], labels[:] = 0, 7
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("columns", [10**7, 2**40])
def test_a_very_wide_sparse_matrix_is_never_made_dense(columns):
    narrow = sp.csr_array(X)
    spread = narrow.indices.astype(np.int64) * (columns // 6)
    wide = sp.csr_array((narrow.data, spread, narrow.indptr.astype(np.int64)), (50, columns))
    for kernel in ("rbf", "linear"):
        tracemalloc.start()
        values = (
            svmcore.SVC(kernel=kernel, gamma=0.1, tol=1e-9).fit(wide, y).decision_function(wide)
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 5e6
        expected = svmcore.train(X, y, kernel=kernel, gamma=0.1, tol=1e-9).decision_function(X)
        assert_allclose(values, expected, atol=1e-7)


def test_sparse_rows_without_entries():
    S = sp.csr_array(X * (np.arange(50) % 4 > 0)[:, None])
    assert true_gap(svmcore.SVC().fit(S, y), S, y) <= 1e-3
    nothing = sp.csr_array((50, 600))
    assert len(set(svmcore.SVC().fit(nothing, y).predict(nothing))) == 1


LABELS = {
    "strings": np.array(["b", "ä", "10"]),
    "bytes": np.array([b"x", b"y", b"z"]),
    "objects": np.array(["b", "c", "a"], object),
    "variable-width strings": np.array(["b", "c", "a"], getattr(np.dtypes, "StringDType", str)),
    "floats": np.array([-1.0, 0.0, 7.0], np.float32),
    "large integers": np.array([2**64 - 1, 2**64 - 2, 0], np.uint64),
    "huge integers": np.array([10**30, 10**30 + 1, 0], object),
    "booleans": np.array([True, False, False]),
    "NumPy dates": np.array(["2020-01-01", "2019-01-01", "2021-05-05"], "M8[D]"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_type_come_back_as_they_went_in(kind, tmp_path):
    rows, codes = blobs(classes=3, apart=8)
    labels = LABELS[kind][codes]
    model = svmcore.train(rows, labels, class_weight={labels[0]: 2})
    model.save(tmp_path / "model")
    for predictor in (model, svmcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        predicted = predictor.predict(rows)
        assert predicted.dtype == labels.dtype
        assert predicted.tolist() == labels.tolist()


def test_labels_that_no_file_can_hold_can_be_pickled(tmp_path):
    rows, codes = blobs(apart=8)
    labels = [datetime.date(2020, 1, 1 + code) for code in codes.tolist()]
    model = svmcore.train(rows, labels)
    with pytest.raises(ValueError, match="pickle the model"):
        model.save(tmp_path / "model")
    assert pickle.loads(pickle.dumps(model)).predict(rows).tolist() == labels


@pytest.mark.parametrize("dtype", ["category", "string", "object"])
def test_labels_in_a_series_with_its_own_index(dtype):
    rows, codes = blobs(classes=3, apart=8)
    labels = pd.Series(np.array(["x", "y", "z"])[codes], np.arange(60)[::-1], dtype)
    assert svmcore.SVC().fit(rows, labels).predict(rows).tolist() == labels.tolist()


def test_feature_names_are_kept_and_checked():
    frame = pd.DataFrame(X, columns=NAMES)
    fitted = svmcore.SVC().fit(frame, y)
    assert fitted.feature_names_in_.tolist() == list(fitted.model_.feature_names) == NAMES
    assert_array_equal(fitted.predict(frame), fitted.model_.predict(X))
    for predictor in (fitted, fitted.model_):
        with pytest.raises(ValueError, match="order"):
            predictor.predict(frame[NAMES[::-1]])
    with pytest.warns(UserWarning, match="feature names"):
        fitted.predict(X)
    assert not hasattr(fitted.fit(X, y), "feature_names_in_")


def test_a_kernel_function_gets_the_samples_in_their_own_form():
    words = ["aab", "aaa", "ab", "bbb", "abb", "bb"]

    def shared_letters(A, B):
        return [[sum(a.count(c) * b.count(c) for c in "ab") for b in B] for a in A]

    for form in (list, tuple, np.array, lambda w: pd.Series(w, range(9, 9 + len(w)))):
        fitted = svmcore.SVC(kernel=shared_letters).fit(form(words), [0, 0, 0, 1, 1, 1])
        assert fitted.predict(form(["aaaa", "bbbb"])).tolist() == [0, 1]
