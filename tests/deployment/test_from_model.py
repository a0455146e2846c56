"""From a model back to an estimator."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmcore

X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=list("abc"))
Y = np.digitize(X["a"] + X["b"], [-0.7, 0.7])
ESTIMATORS = [
    svmcore.SVC(probability=True, multi_class="ovr", kernel="poly"),
    svmcore.NuSVC(kernel="linear"),
    svmcore.SVR(),
    svmcore.NuSVR(),
    svmcore.QuantileSVR([0.2, 0.8]),
    svmcore.OneClassSVM(),
    svmcore.LinearSVC(),
    svmcore.LinearSVR(),
    svmcore.LogisticRegression(),
    svmcore.LogisticRegression(kernel="rbf"),
    svmcore.Ridge(),
    svmcore.LeastSquares(),
    svmcore.CellSVC(cell_size=40, C=1, gamma=0.3),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_loaded_model_answers_as_its_estimator_did(estimator, tmp_path):
    fitted = clone(estimator).fit(X, Y)
    fitted.model_.save(tmp_path / "m.svm")
    again = pickle.loads(pickle.dumps(type(fitted).from_model(svmcore.load(tmp_path / "m.svm"))))
    for method in ("predict", "decision_function", "predict_proba"):
        assert hasattr(again, method) == hasattr(fitted, method)
        if hasattr(fitted, method):
            assert_array_equal(getattr(again, method)(X), getattr(fitted, method)(X))
    assert not hasattr(fitted, "score") or again.score(X, Y) == fitted.score(X, Y)
    with pytest.raises(ValueError, match="feature names should match"):
        again.predict(X[["b", "a", "c"]])
    if fitted.model_.cell_sizes is None:
        assert_array_equal(clone(again).fit(X, Y).predict(X), fitted.predict(X))


def test_a_compressed_model_stays_in_a_pipeline_that_is_fitted():
    small = svmcore.train(StandardScaler().fit_transform(X), Y).compress(9, X.to_numpy())
    estimator = svmcore.SVC.from_model(small, C=3)
    pipeline = make_pipeline(StandardScaler(), FrozenEstimator(estimator)).fit(X, Y)
    assert pipeline.score(X, Y) > 0.8 and len(estimator.support_) == 9 and estimator.C == 3


def test_a_model_with_a_preparation_takes_raw_columns():
    frame = X.assign(word=np.where(Y == 1, "in", "out"))
    model = svmcore.io.read_csv(io.BytesIO(frame.assign(y=Y).to_csv(index=False).encode())).train()
    estimator = svmcore.SVC.from_model(model.compress(12, frame))
    assert estimator.feature_names_in_.tolist() == list(frame) and estimator.n_features_in_ == 4
    assert estimator.score(frame, Y) > 0.9


def test_the_wrong_estimator_is_refused():
    model = svmcore.train(X, Y)
    for kind, given, message in [
        (svmcore.SVR, model, "this model's task is 'svc'"),
        (svmcore.SVC, "model.svm", "svmcore.load"),
        (svmcore.SVCCV, model, "use SVC.from_model"),
        (svmcore.CellSVC, model, "no cells"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind.from_model(given)
