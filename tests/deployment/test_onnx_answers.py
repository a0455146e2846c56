"""An exported graph gives its estimator's answers, in bounded memory."""

import json
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import svmcore
from svmcore import kernels as k
from svmcore.io import _onnx_values, to_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheels for this Python")

random = np.random.default_rng(0)
X, NEW = random.normal(size=(300, 2)), random.normal(size=(1300, 2))
SIGNAL = X[:, 0] + X[:, 1] ** 2 + 0.5 * random.normal(size=300)
TWO, SIX = SIGNAL > 1, random.integers(0, 6, 300)
LABELS = np.c_[TWO, X[:, 1] > 0, 0 * SIX]


def session_of(subject, **options):
    proto = to_onnx(subject, **options)
    onnx.checker.check_model(proto, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), settings)


def run(subject, rows, dtype="float64"):
    session = session_of(subject, dtype=dtype)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": rows.astype(dtype)}), strict=True))


@pytest.mark.parametrize(
    ("estimator", "y", "threshold"),
    [
        (svmcore.SVC(break_ties=True, gamma=2), SIX, None),
        (svmcore.NuSVC(break_ties=True, gamma=2, probability=True), SIX, None),
        (svmcore.SVC(multi_class="ovr"), SIX, None),
        (svmcore.SVC(multi_class="ovr", probability=True, class_weight={2: 0}), SIX, None),
        (svmcore.SVC(), TWO, -0.6),
        (svmcore.SVC(probability=True), TWO, 0.7),
        (svmcore.OneClassSVM(), None, -2),
        (svmcore.SVC(), LABELS, [0.5, -0.5, -2]),
        (svmcore.SVC(probability=True), LABELS, None),
        (svmcore.LogisticRegression(), LABELS, None),
        (svmcore.SVR(), np.c_[SIGNAL, X[:, 1]], None),
        (svmcore.Ridge(), np.c_[SIGNAL, X[:, 1]], None),
        (svmcore.QuantileSVR([0.6, 0.4, 0.5], C=100), SIGNAL, None),
        (svmcore.QuantileSVR([0.6]), SIGNAL, None),
        (svmcore.QuantileSVR(0.6), SIGNAL, None),
        (svmcore.SVCCV([1], [1], cv=2, scoring="f1", threshold="tune"), TWO, None),
        (svmcore.SVCCV([1], [1], cv=2, scoring="neg_log_loss"), TWO, None),
        (svmcore.CellSVC(cell_size=60, C=1, gamma=1, probability=True), SIX, None),
        (svmcore.CellSVC(cell_size=60, C=1, kernel=k.Cosine()), TWO, 0.3),
        (svmcore.CellSVC(C=1, gamma=1, probability=True), TWO, None),
        (svmcore.CellSVR(cell_size=60, C=1, epsilon=0.1, kernel=k.RBF().on([1])), SIGNAL, None),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_the_graph_answers_as_the_estimator_does(estimator, y, threshold):
    fitted = estimator.fit(X, y)
    if threshold is not None:
        fitted.model_ = fitted.model_.with_threshold(threshold)
    found, expected = run(fitted, NEW), fitted.predict(NEW)
    assert found["prediction"].shape == expected.shape
    assert_allclose(found["prediction"] * 1.0, expected * 1.0, atol=1e-9)
    assert ("probabilities" in found) == hasattr(fitted, "predict_proba")
    if "probabilities" in found:
        assert_allclose(found["probabilities"], fitted.predict_proba(NEW), atol=1e-9)


def test_cells_that_share_out_tied_rows_are_refused():
    rows = sp.identity(6000, format="csr")  # a cut is found on a sample, and misses the rest
    model = svmcore.train(rows, np.arange(6000) < 9, cell_size=1000)
    with pytest.raises(ValueError, match="exactly on a cut"):
        to_onnx(model)


TIMES = np.c_[1.7e9 + 3000 * random.random(300), random.random(300)]


@pytest.mark.parametrize(
    "train",
    [
        lambda rows: svmcore.SVC(gamma=1e-4, C=10).fit(rows, np.sin(rows[:, 0] / 100) > 0),
        lambda rows: svmcore.SVR(gamma=1e-4).fit(rows, np.sin(rows[:, 0] / 100)),
        lambda rows: svmcore.OneClassSVM(gamma=1e-4).fit(rows),
        lambda rows: svmcore.LogisticRegression().fit(rows, TIMES[:, 0] > 1.7e9 + 1500),
        lambda rows: svmcore.Ridge().fit(rows, TIMES[:, 0] - 1.7e9),
    ],
)
def test_float32_input_warns_only_where_it_loses_digits(train):
    with pytest.warns(UserWarning, match="float32 .* dtype='float64'"):
        to_onnx(fitted := train(TIMES))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_allclose(run(fitted, TIMES)["prediction"] * 1.0, fitted.predict(TIMES), atol=1e-5)
        to_onnx(train(TIMES - [1.7e9, 0]))


@pytest.mark.parametrize("task", ["svc", "linear_svc"])
def test_the_warning_sees_through_a_models_own_scaling(task, tmp_path):
    table = np.c_[TIMES, TIMES[:, 0] > 1.7e9 + 1500]
    np.savetxt(tmp_path / "t.csv", table, "%.12g", ",", header="t,u,y", comments="")
    with pytest.warns(UserWarning, match="float32"):
        to_onnx(svmcore.io.read_csv(tmp_path / "t.csv").train(task=task))


@pytest.mark.parametrize("thin", [False, True])
@pytest.mark.parametrize(
    "kernel", [k.RBF(1.0), k.Exponential(1.0), k.RBF(1.0) + k.Power()], ids=repr
)
def test_distances_do_not_cancel_between_far_clusters(kernel, thin):
    rows = X + np.c_[1e8 * (SIX > 2), 1e5 * (SIX % 2)]
    if thin:
        rows = np.pad(rows, ((0, 0), (0, 200)))
    model = svmcore.train(sp.csr_array(rows) if thin else rows, TWO, kernel=kernel, tol=0.1)
    assert_allclose(run(model, rows)["decision"][:, 0], model.decision_function(rows), atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_large_model_in_float32_keeps_the_labels_of_rows_on_its_boundary(kernel, classes):
    rows = np.vstack([random.normal(size=(1800, 3)), [[1e4, 0, 0]]])
    y = (rows[:, 0] + 2 * random.normal(size=len(rows)) > 0) + (classes - 2) * (rows[:, 1] > 1) * 2
    model = svmcore.train(rows, np.minimum(y, classes - 1), kernel=kernel, gamma=0.3)
    low, high = rows[:600].astype(np.float32), rows[600:1200].astype(np.float32)
    for _ in range(24):
        middle = (low + high) / 2
        same = (model.predict(middle) == model.predict(low))[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    queries = np.vstack([low, high, rows[-200:].astype(np.float32)])
    found = run(model, queries, "float32")
    assert_array_equal(found["prediction"], model.predict(queries))
    errors = np.abs(found["decision"].squeeze() - model.decision_function(queries))
    assert 1e-8 < errors.max() < 1e-3  # so float32 was at work


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 50])
def test_any_number_of_rows_goes_through_the_blocks(rows, monkeypatch):
    monkeypatch.setattr(_onnx_values, "_ROWS_AT_ONCE", 7)
    model = svmcore.train(X, SIX)
    assert_allclose(
        run(model, NEW[:rows])["decision"], model.decision_function(NEW[:50])[:rows], atol=1e-9
    )


def test_no_table_of_all_rows_and_all_vectors_is_made(tmp_path):
    model = svmcore.train(X, SIX > 2, kernel="laplacian").with_threshold(0.1)
    proto, settings = to_onnx(model), onnxruntime.SessionOptions()
    settings.enable_profiling, settings.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(proto.SerializeToString(), settings)
    session.run(None, {"X": np.zeros((40_000, 2), np.float32)})
    with open(session.end_profiling()) as stream:
        sizes = [int(event.get("args", {}).get("output_size", 0)) for event in json.load(stream)]
    assert 0 < max(sizes) < 8 * 40_000 * len(model.support) / 20
    assert {entry.key: entry.value for entry in proto.metadata_props}["threshold"] == "0.1"
