"""Saving with the real skops and MLflow."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmcore
from svmcore import kernels as k

sio = pytest.importorskip("skops.io")

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
y, Y = np.digitize(X["a"] + X["b"], [-0.7, 0.7]), (X > 0).to_numpy(int)
COMBINED = (k.RBF(0.3).on([0, 1]) * k.Cosine() + 0.1 * k.Linear() + 1).normalized() ** 2


def round_trip(value):
    stored = sio.dumps(value)
    names = sio.get_untrusted_types(data=stored)
    assert names and all(name.startswith("svmcore.") and "._" not in name for name in names), names
    return sio.loads(stored, trusted=names)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (svmcore.SVC(kernel=COMBINED, probability=True), y),
        (svmcore.LogisticRegression(), Y),
        (svmcore.Ridge(), X),
        (svmcore.QuantileSVR([0.1, 0.9]), y),
        (svmcore.OneClassSVM(), None),
        (svmcore.CellSVC(cell_size=40, C=1, gamma=0.3), y),
        (svmcore.SVCCV([1], [0.3], cv=2, scoring="f1", threshold="tune"), y > 0),
        (make_pipeline(StandardScaler(), svmcore.SVR()), y),
    ],
    ids=lambda value: type(value).__name__,
)
def test_skops_keeps_an_estimator_under_names_that_stay(estimator, target):
    fitted = clone(estimator).fit(X, target)
    again = round_trip(fitted)
    assert repr(again) == repr(fitted)
    assert_array_equal(again.predict(X), fitted.predict(X))


def test_skops_keeps_a_kernel_that_has_been_used():
    gram = COMBINED(X)
    assert_array_equal(round_trip(COMBINED)(X), gram)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_mlflow_serves_a_compressed_model_once_its_types_are_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    mlflow = pytest.importorskip("mlflow")
    model = svmcore.train(X, y > 0).with_threshold(0.3).compress(5, X)
    mlflow.sklearn.save_model(
        svmcore.SVC.from_model(model),
        tmp_path / "model",
        serialization_format="skops",
        skops_trusted_types=["svmcore.SVC", "svmcore.Model", "svmcore.kernels.RBF"],
        pip_requirements=["svmcore"],
    )
    served = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    assert_array_equal(served.predict(X), model.predict(X))
