"""Pipelines that end in our estimators, through skl2onnx's own call and through ours."""

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import run_python
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import svmcore

skl2onnx = pytest.importorskip("skl2onnx")
onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheels for this Python")

random = np.random.default_rng(0)
X = (random.normal(size=(120, 3)) * [1, 10, 100]).astype(np.float32)
Y = np.digitize(X[:, 0] + X[:, 1] / 10, [-0.7, 0.7])
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "id": 0, "word": random.choice(["p", "q"], 120)})
FRAME.loc[3, "b"] = np.nan
QUICK = {
    "SVCCV": {"Cs": [1], "gammas": [1]},
    "SVRCV": {"Cs": [1], "gammas": [1], "epsilons": [0.1]},
}
QUICK |= {"CellSVC": {"C": 1, "gamma": 1, "cell_size": 50}}
QUICK |= {"CellSVR": QUICK["CellSVC"] | {"epsilon": 0.1}}
ESTIMATORS = [name for name in svmcore.__all__ if hasattr(getattr(svmcore, name), "fit")]


def run(proto, **inputs):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), settings)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def first(outputs):
    return next(iter(outputs.values()))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pipeline_that_ends_in_any_estimator(name):
    pipeline = make_pipeline(StandardScaler(), getattr(svmcore, name)(**QUICK.get(name, {})))
    expected = pipeline.fit(X, Y).predict(X)
    for proto in (skl2onnx.to_onnx(pipeline, X[:1]), svmcore.io.to_onnx(pipeline)):
        agrees = np.isclose(first(run(proto, X=X)).ravel(), expected, atol=1e-4)
        assert agrees.mean() >= (0.9 if name == "OneClassSVM" else 1)  # some rows lie on its edge


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("name", "options", "y"),
    [
        ("SVC", {}, np.array(list("abc"))[Y]),
        ("LinearSVC", {}, Y),
        ("LinearSVC", {}, np.minimum(Y, 1)),
        ("SVR", {}, Y),
        ("OneClassSVM", {}, None),
    ],
)
def test_the_outputs_are_those_of_scikit_learns_estimator(name, options, y):
    def outputs(module):
        estimator = getattr(module, name)(tol=1e-7, **options)
        if name == "LinearSVC":
            estimator.set_params(intercept_scaling=1, max_iter=10_000)
        rows = X / X.std(axis=0)
        plain = {id(estimator): {"zipmap": False}} if name == "SVC" else None
        return run(
            skl2onnx.to_onnx(estimator.fit(rows, y), X, options=plain), X=rows * np.float32(0.9)
        )

    ours, theirs = outputs(svmcore), outputs(sklearn.svm)
    assert list(ours) == list(theirs)
    for own, other in zip(ours.values(), theirs.values(), strict=True):
        assert (own.shape, own.dtype) == (other.shape, other.dtype)
        assert_allclose(own, other, atol=1e-3) if own.dtype.kind == "f" else assert_array_equal(
            own, other
        )


@pytest.mark.parametrize("opset", [12, 17, None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_options_and_opsets(opset, dtype):
    rows = X.astype(dtype)
    pipeline = make_pipeline(StandardScaler(), svmcore.SVC(probability=True)).fit(rows, Y)
    found = run(skl2onnx.to_onnx(pipeline, rows[:1], target_opset=opset), X=rows)
    assert_allclose(
        pd.DataFrame(found["output_probability"]), pipeline.predict_proba(rows), atol=1e-5
    )
    options = {svmcore.SVC: {"zipmap": False, "raw_scores": True}}
    found = run(skl2onnx.to_onnx(pipeline, rows[:1], target_opset=opset, options=options), X=rows)
    assert_allclose(found["probabilities"], pipeline.decision_function(rows), atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (svmcore.SVC(probability=True), np.c_[Y == 0, Y > 0]),
        (svmcore.QuantileSVR([0.2, 0.8]), X[:, 0]),
        (svmcore.SVR(gamma=0.3, epsilon=0), X[:, 2]),
        (svmcore.SVC(gamma=0.3, C=0.1), X[:, 2] > 0),
    ],
)
def test_columns_of_a_frame_with_text_and_gaps(estimator, y):
    copies = 10 if estimator.gamma == 0.3 else 1  # enough vectors for float32
    frame = pd.concat([FRAME.assign(a=FRAME["a"] + np.float32(at / 9)) for at in range(copies)])
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["a", "b"]), (OneHotEncoder(), ["word"]))
    pipeline = make_pipeline(columns, estimator).fit(frame, np.concatenate([y] * copies))
    inputs = {name: FRAME[[name]].to_numpy() for name in FRAME}
    used = {name: inputs[name] for name in ("a", "b", "word")}
    types = skl2onnx.common.data_types
    described = [(name, types.FloatTensorType([None, 1])) for name in "ab"]
    described.append(("word", types.StringTensorType([None, 1])))
    expected = pipeline.predict(FRAME) * 1.0
    for proto in (svmcore.io.to_onnx(pipeline), skl2onnx.convert_sklearn(pipeline, "p", described)):
        found = first(run(proto, **used)).reshape(expected.shape)
        assert_allclose(found * 1.0, expected, atol=5e-3 if is_regressor(estimator) else 0)


def test_searches_frozen_estimators_and_float64():
    pipeline = make_pipeline(StandardScaler(), svmcore.SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1, 2]}, cv=2).fit(X, Y)
    frozen = make_pipeline(
        StandardScaler(), "passthrough", FrozenEstimator(search.best_estimator_[-1])
    )
    for fitted in (search, frozen.fit(X, Y)):
        found = run(svmcore.io.to_onnx(fitted, dtype="float64"), X=X.astype(float))
        assert_array_equal(found["prediction"], search.predict(X))
    assert_array_equal(first(run(skl2onnx.to_onnx(search, X[:1]), X=X)), search.predict(X))


def test_unix_times_in_float32_get_a_warning():
    times = X.astype(float) + np.array([0, 0, 1.7e9])
    with pytest.warns(UserWarning, match="dtype='float64'"):
        svmcore.io.to_onnx(make_pipeline(StandardScaler(), svmcore.SVC()).fit(times, Y))
    with pytest.warns(UserWarning, match="DoubleTensorType"):
        skl2onnx.to_onnx(svmcore.SVC(gamma=1e-4).fit(times, Y), X[:1])


def test_skl2onnx_may_also_be_imported_first():
    code = """
        import numpy as np, skl2onnx, svmcore
        X = np.eye(2, dtype="float32")
        print(skl2onnx.to_onnx(svmcore.SVR().fit(X, [0, 1]), X).graph.output[0].name)
    """
    assert run_python(code).strip() == "variable"
