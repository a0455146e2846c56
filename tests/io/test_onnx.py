import io

import numpy as np
import onnx
import pytest
import scipy.sparse as sp

import svmcore
from svmcore import kernels as k
from svmcore.io import read_csv, to_onnx

onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheels for this Python")

rng = np.random.default_rng(0)
X, X_NEW = (rng.random((rows, 5)) * (rng.random((rows, 5)) < 0.7) for rows in (120, 30))
X[0] = X_NEW[0] = 0
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=120)
FOUR = np.array(["b", "é", "a", "c"])[np.digitize(SCORE, np.quantile(SCORE, [0.25, 0.5, 0.75]))]


def assert_same(model, raw=X_NEW, inputs=None, dtype="float64"):
    proto = to_onnx(model, dtype=dtype)
    onnx.checker.check_model(proto, full_check=True)
    assert {node.domain for node in proto.graph.node} == {""}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    names = [output.name for output in session.get_outputs()]
    found = dict(zip(names, session.run(None, inputs or {"X": raw}), strict=True))
    values = model.decision_function(raw)
    if "decision" in found:
        np.testing.assert_allclose(found["decision"].squeeze(), values, atol=1e-6)
        assert found["prediction"].tolist() == model.predict(raw).tolist()
    else:
        np.testing.assert_allclose(found["prediction"], values, rtol=1e-7, atol=1e-6)
    if "probabilities" in found:
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(raw), atol=1e-6)
    return names


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    "kernel",
    [
        *(kind() for kind in (k.Linear, k.RBF, k.Laplacian, k.Exponential, k.ChiSquared)),
        *(kind() for kind in (k.Intersection, k.Cosine, k.Power, k.Tanimoto)),
        (k.Tanimoto(counts="minmax") + k.Tanimoto().on([1, 2])).normalized(),
        k.Polynomial(3, 1.0, -0.5),
        k.Sigmoid(0.3, -1.0),
        k.RBF() * k.Cosine().on([0, 3]) + 0.1 * (k.Linear() + 1) ** 2,
        (k.Cosine() + k.Laplacian().on([1]) + k.Intersection() * k.Polynomial(2)).normalized(),
        k.RBF().scaled([2, 0, 0.5, 1, 0]),
        (k.Laplacian().on([1]) + k.Cosine().scaled([1, 3]).on([4, 0])).scaled([2, 0, 1, 1, 0.3]),
    ],
    ids=repr,
)
def test_every_vector_kernel(kernel, form):
    assert_same(svmcore.train(form(X), FOUR, kernel=kernel))


@pytest.mark.parametrize(
    ("y", "options", "outputs"),
    [
        (SCORE > 0.5, {}, 2),
        (np.where(SCORE > 0.5, 7, -3), {"task": "nu_svc", "nu": 0.3, "probability": True}, 3),
        (FOUR, {"probability": True}, 3),
        (FOUR, {"probability": True, "class_weight": {"a": 0}}, 3),
        (None, {"task": "one_class"}, 2),
        (SCORE, {"task": "svr"}, 1),
        (SCORE, {"task": "svr", "epsilon": 100}, 1),
        (SCORE, {"task": "ridge"}, 1),
        (FOUR, {"task": "linear_svc"}, 2),
        (FOUR, {"task": "logistic"}, 3),
        (SCORE > 0.5, {"task": "logistic", "kernel": "rbf"}, 3),
    ],
)
def test_every_kind_of_model(y, options, outputs):
    model = svmcore.train(X, y, **options)
    assert len(assert_same(model, X_NEW.astype(np.float32), dtype="float32")) == outputs


def test_wide_sparse_vectors_stay_small():
    wide = sp.random(60, 3000, 0.005, "csr", random_state=0)
    model = svmcore.train(wide, np.arange(60) % 2)
    assert_same(model, wide[:9].toarray())
    assert to_onnx(model).ByteSize() < 50_000


def test_far_from_the_origin():
    assert_same(svmcore.train(X + 1e8, FOUR, gamma=1.0), X_NEW + 1e8)


def test_filling_encoding_and_scaling_are_exported():
    lines = (
        f"{'xyz'[n % 3]},{1e3 + 50 * a},7,{'pq'[n % 2]},{b}\n"
        for n, (a, b) in enumerate(zip(SCORE, FOUR, strict=True))
    )
    data = read_csv(io.BytesIO(("u,v,w,t,label\n" + "".join(lines)).encode()), fill_missing=True)
    raw = data.X[:20].copy()
    raw[3, 0], raw[4, 1] = None, np.nan
    text = np.where(np.equal(raw[:, [0, 3]], None), "", raw[:, [0, 3]])
    assert_same(data.train(), raw, {"X": raw[:, [1, 2]].astype(float), "text": text})


def test_other_kernels_are_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="Precomputed"):
        to_onnx(svmcore.train(X @ X.T, FOUR, kernel="precomputed"))
    with pytest.raises(ValueError, match="Function"):
        to_onnx(svmcore.train(X, FOUR, kernel=lambda a, b: a @ b.T), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
