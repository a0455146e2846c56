"""What the linear models share with every other: conventions, files, limits and refusals."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import svmcore
from svmcore import LeastSquares, LinearSVC, LinearSVR, LogisticRegression, Ridge

RNG = np.random.RandomState(0)
X = RNG.randn(300, 8)
Y = np.digitize(X @ RNG.randn(8) + RNG.randn(300), [-1, 1])
ITERATIVE = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVR(),
    LogisticRegression(),
    LogisticRegression(kernel="rbf"),
    Ridge(kernel="rbf"),
]
ALL = [*ITERATIVE, Ridge(), LeastSquares()]


def values(estimator, data=X):
    return estimator.model_.decision_function(data)


@pytest.mark.parametrize("estimator", ALL, ids=repr)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("estimator", ALL, ids=repr)
def test_a_model_survives_its_file(estimator, tmp_path):
    model = clone(estimator).fit(X, Y).model_
    model.save(tmp_path / "model")
    for copy in (svmcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (copy.report, copy.multiclass) == (model.report, model.multiclass)
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        if model.task == "logistic":
            np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("estimator", ITERATIVE, ids=repr)
def test_a_limit_warns_and_a_warm_start_goes_on(estimator):
    cold = clone(estimator).fit(X, Y)
    warm = clone(estimator).set_params(warm_start=True, max_iter=1)
    with pytest.warns(svmcore.ConvergenceWarning, match="max_iter=1"):
        warm.fit(X, Y)
    warm.set_params(max_iter=estimator.max_iter).fit(X, Y)
    np.testing.assert_allclose(values(warm), values(cold), atol=5e-3)
    assert warm.fit(X, Y).model_.report.iterations < cold.model_.report.iterations


@pytest.mark.parametrize("estimator", [*ITERATIVE[:-1], Ridge(), LeastSquares()], ids=repr)
def test_a_time_limit_still_gives_a_model(estimator):
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        fitted = clone(estimator).set_params(max_time=1e-9).fit(X, Y)
    assert np.isfinite(values(fitted)).all()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_callback_and_ctrl_c_end_a_long_fit(loss):
    rng = np.random.RandomState(1)
    data = sp.random(30_000, 3000, 0.004, "csr", random_state=np.random.default_rng(1))
    asked = {"task": "linear_svc", "C": 1e4, "loss": loss, "tol": 1e-12}
    labels = rng.randint(8, size=30_000)
    with pytest.warns(svmcore.ConvergenceWarning, match="callback"):
        assert (
            svmcore.train(data, labels, callback=lambda _: True, **asked).report.status == "stopped"
        )

    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        svmcore.train(data, labels, callback=interrupt, **asked)


@pytest.mark.parametrize("shape", [(9000, 12, 1.0), (3000, 40_000, 0.0005)])
@pytest.mark.parametrize(
    "estimator",
    [LinearSVC(loss="hinge"), LinearSVC(penalty="l1", C=0.1), LogisticRegression()],
    ids=repr,
)
def test_threads_do_not_change_a_bit(estimator, shape):
    data = sp.random(*shape, "csr", random_state=np.random.default_rng(2))
    labels = np.digitize(
        data @ np.cos(np.arange(shape[1])) + np.sin(np.arange(shape[0])), [-0.5, 0.5]
    )
    one, three = (clone(estimator).set_params(n_jobs=n).fit(data, labels) for n in (1, 3))
    np.testing.assert_array_equal(one.coef_, three.coef_)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_large_float32_data_gives_the_float64_optimum(container):
    rng = np.random.default_rng(3)
    data = rng.random((26_000, 40), np.float32)
    target = data @ rng.random(40) + rng.random(len(data))
    expected = Ridge().fit(data.astype(np.float64), target).coef_
    np.testing.assert_allclose(Ridge().fit(container(data), target).coef_, expected, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator", [LinearSVC(), LogisticRegression(), LogisticRegression(kernel="rbf")], ids=repr
)
def test_a_class_without_weight_is_never_predicted(estimator, classes):
    labels = Y % classes
    fitted = clone(estimator).fit(X, labels, sample_weight=labels != 0)
    assert set(fitted.predict(X)) == set(range(1, classes))
    if hasattr(fitted, "predict_proba"):
        assert not fitted.predict_proba(X)[:, 0].any()


@pytest.mark.parametrize(
    "estimator",
    [LinearSVR(), LinearSVR(dual=True), Ridge(), Ridge(kernel="rbf"), LeastSquares()],
    ids=repr,
)
def test_a_constant_target_and_empty_features(estimator):
    np.testing.assert_allclose(clone(estimator).fit(X, np.full(300, 0.1)).predict(X), 0.1)
    np.testing.assert_allclose(
        clone(estimator).fit(0 * X[:3], [1, 2, 3]).predict(0 * X), 2, atol=1e-3
    )


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (LinearSVC(multi_class="crammer_singer"), "multi_class"),
        (LinearSVC(penalty="l1", loss="hinge"), "penalty='l1'"),
        (LinearSVC(penalty="l1", dual=True), "dual=True"),
        (LinearSVC(intercept_scaling=0), "intercept_scaling"),
        (LinearSVC(C=np.inf), "'C'"),
        (LinearSVR(loss="hinge"), "loss"),
        (LogisticRegression(penalty="elasticnet"), "penalty"),
        (LogisticRegression(penalty="l1"), "many classes"),
        (Ridge(kernel="rbf", fit_intercept=False), "fit_intercept"),
        (svmcore.SVC(loss="logistic"), "loss"),
    ],
    ids=repr,
)
def test_unsupported_options_are_refused_by_name(estimator, named):
    with pytest.raises(ValueError, match=named):
        estimator.fit(X, Y)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"task": "linear_svc", "kernel": "rbf"}, "kernel"),
        ({"task": "linear_svc", "probability": True}, "probability"),
        ({"task": "ridge", "epsilon": 0.1}, "epsilon"),
        ({"task": "least_squares", "C": 2}, "'C' parameter must be left at 1.0"),
        ({"task": "svc", "penalty": "l1"}, "penalty"),
        ({"task": "nu_svc", "loss": "hinge"}, "loss"),
    ],
)
def test_train_refuses_options_of_another_task(options, named):
    with pytest.raises(ValueError, match=named):
        svmcore.train(X, Y, **options)


@pytest.mark.parametrize("estimator", [LinearSVC(), LinearSVC(dual=True), LeastSquares()], ids=repr)
def test_overflow_is_named(estimator):
    with pytest.raises(ValueError, match="overflow"):
        estimator.fit(X * 1e200, Y)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "newton-cg"},
        {"solver": "liblinear"},
        {"solver": "liblinear", "fit_intercept": False},
        {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 1},
        {"solver": "saga", "penalty": "elasticnet", "l1_ratio": 0},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_scikit_learns_logistic_parameters_mean_the_same(options):
    options = options | {"C": 0.05, "tol": 1e-9, "max_iter": 1000}
    theirs = linear_model.LogisticRegression(**options).fit(X, Y > 0)
    ours = LogisticRegression(**options).fit(X, Y > 0)
    np.testing.assert_allclose(values(ours), theirs.decision_function(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_advised_c_gives_the_unpenalised_fit():
    theirs = linear_model.LogisticRegression(penalty=None, solver="newton-cg", tol=1e-10)
    ours = LogisticRegression(C=1e8).fit(X, Y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.fit(X, Y).predict_proba(X), atol=1e-3)


def test_alpha_is_scikit_learns():
    options = {"alpha": 30, "solver": "svd", "random_state": 0}
    theirs = linear_model.Ridge(**options).fit(X, Y)
    np.testing.assert_allclose(Ridge(**options).fit(X, Y).coef_, theirs.coef_, atol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LogisticRegression(penalty=None), "C=1e8"),
        (LogisticRegression(C=np.inf), "C=1e8"),
        (LogisticRegression(l1_ratio=0.5), "elastic net.*penalty='l1'"),
        (LogisticRegression(l1_ratio=0, penalty="l1"), "contradicts"),
        (LogisticRegression(solver="adam"), "one of 'lbfgs'"),
        (LogisticRegression(solver="liblinear", kernel="rbf"), "needs the linear kernel"),
        (Ridge(alpha=0), "LeastSquares"),
        (Ridge(alpha=2, C=3), "when alpha is given"),
    ],
    ids=str,
)
def test_a_parameter_with_no_meaning_here_names_its_equivalent(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)
