"""Results that others have published for public data."""

import pytest
from sklearn.preprocessing import MinMaxScaler

import svmcore
from benchmarks.datasets import libsvm_file
from benchmarks.referee import kernel_function


def test_heart_scale_objective_from_the_libsvm_faq(shared_data):
    X, y = libsvm_file(shared_data / "heart_scale.xz", 13)
    model = svmcore.train(X, y, gamma="auto")
    assert model.report.dual_objective == pytest.approx(-100.877286, abs=1e-4)


def test_w8a_objective_from_the_thundersvm_paper(shared_data):
    X, y = libsvm_file(shared_data / "w8a.xz", 300)
    model = svmcore.train(X, y, C=16, gamma=2**-5)
    vectors, coef = model.support_vectors.toarray(), model.dual_coef[0]
    half_norm = coef @ kernel_function(gamma=2**-5)(vectors, vectors) @ coef / 2
    assert half_norm - abs(coef).sum() == pytest.approx(-15885.8455, abs=0.02)
    assert model.report.dual_objective == pytest.approx(-15885.8455, rel=2e-5)


@pytest.mark.parametrize(
    ("name", "features", "scaled", "parameters", "percent"),
    [
        ("svmguide1", 4, False, {}, 66.925),
        ("svmguide1", 4, True, {}, 96.15),
        ("svmguide1", 4, True, {"C": 2, "gamma": 2}, 96.875),
        ("svmguide3", 21, False, {}, 2.439),
        ("svmguide3", 21, True, {}, 12.195),
        ("svmguide3", 21, True, {"C": 128, "gamma": 0.125}, 87.805),
    ],
)
def test_accuracies_from_the_libsvm_guide(shared_data, name, features, scaled, parameters, percent):
    X, y = libsvm_file(shared_data / f"{name}.xz", features, dense=True)
    X_test, y_test = libsvm_file(shared_data / f"{name}.t.xz", features, dense=True)
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    fitted = svmcore.SVC(**{"gamma": "auto"} | parameters).fit(X, y)
    # A row within tol of the boundary may fall on either side.
    undecided = 100 * (abs(fitted.decision_function(X_test)) < 1e-3).mean()
    assert 100 * fitted.score(X_test, y_test) == pytest.approx(percent, abs=1e-3 + undecided)
