import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning

from benchmarks.referee import true_gap
from svmcore import SVC, SVR, NuSVC
from svmcore.model_selection import c_path, leave_one_out


def by_brute_force(estimator, X, y, weights):
    others = ~np.eye(len(y), dtype=bool)
    return np.concatenate(
        [clone(estimator).fit(X[kept], y[kept], weights[kept]).predict(X[~kept]) for kept in others]
    )


@pytest.mark.parametrize("seed", range(12))
def test_leave_one_out_equals_one_fit_for_each_row(seed):
    rng = np.random.RandomState(seed)
    X, y = make_classification(
        50, 5, n_informative=3, n_classes=2 + seed % 2, flip_y=0.15, random_state=seed
    )
    weights = np.ones(50)
    if seed % 3 == 0:
        rows = rng.randint(40, size=50)
        X, y, weights = X[rows], y[rows], rng.randint(4, size=50).astype(float)
    kernel = "linear" if seed % 5 == 4 else "rbf"
    estimator = SVC(C=[0.01, 0.3, 2, 30][seed % 4], kernel=kernel, gamma=0.2, tol=1e-8)
    estimator.set_params(loss="squared_hinge" if seed in (6, 7) else "hinge")
    found = leave_one_out(estimator, X, y, sample_weight=weights)
    expected = by_brute_force(estimator, X, y, weights)
    assert (found.predictions == expected).all()
    assert found.error == pytest.approx(np.average(expected != y, weights=weights))


def test_leave_one_out_refits_only_some_of_the_support_vectors():
    X, y = make_classification(300, 4, flip_y=0.2, random_state=0)
    options = {"C": 0.2, "gamma": 0.1}
    found = leave_one_out(SVC(**options), X, y)
    assert 0 < found.refits < 0.4 * len(SVC(**options).fit(X, y).support_)
    assert (found.predictions == by_brute_force(SVC(**options), X, y, np.ones(300))).all()


def test_leave_one_out_for_regression():
    X, y = make_friedman1(40, 5, random_state=0)
    options = {"C": 30, "gamma": 1, "epsilon": 1.5, "tol": 1e-7}
    found = leave_one_out(SVR(**options), X, y)
    expected = by_brute_force(svm.SVR(**options), X, y, np.ones(40))
    np.testing.assert_allclose(found.predictions, expected, atol=1e-3)
    assert found.error == pytest.approx(np.mean((expected - y) ** 2), rel=1e-3)
    assert found.refits == len(SVR(**options).fit(X, y).support_) < 40


@pytest.mark.parametrize("estimator", [SVC(), SVC(class_weight={0: 3}, probability=True), SVR()])
def test_the_path_has_the_models_of_separate_fits(estimator):
    X, y = make_classification(700, 5, n_informative=3, n_classes=3, random_state=0)
    Cs = [4, 0.01, 30, 4, 0.5]
    for C, model in zip(Cs, c_path(estimator, X, y, Cs), strict=True):
        alone = clone(estimator).set_params(C=C).fit(X, y).model_
        assert model.report.converged
        assert model.report.dual_objective == pytest.approx(alone.report.dual_objective, rel=1e-5)
        holder = clone(estimator)
        holder.model_ = model
        weights = np.where(y == 0, 3.0, 1.0) if getattr(estimator, "class_weight", None) else None
        name, given = type(estimator).__name__, {"C": C, "gamma": model.kernel.gamma}
        assert true_gap(name, holder, X, y, given, weights=weights) <= 1e-3
        assert (model._sigmoids is None) == (alone._sigmoids is None)


def test_fits_that_fall_short_say_so():
    X, y = make_classification(60, 4, random_state=0)
    with pytest.warns(ConvergenceWarning, match="At C=50"):
        c_path(SVC(max_iter=3), X, y, [50])
    with pytest.warns(ConvergenceWarning, match="may not be exact"):
        leave_one_out(SVC(max_iter=3), X, y)


def test_other_estimators_and_empty_paths_are_refused():
    X, y = make_classification(20, 4, random_state=0)
    with pytest.raises(ValueError, match=r"svmcore\.SVC or svmcore\.SVR"):
        leave_one_out(NuSVC(), X, y)
    with pytest.raises(ValueError, match="'Cs'"):
        c_path(SVC(), X, y, [])
