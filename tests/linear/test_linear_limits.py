"""Linear fits under a deadline, and with absurd parameters."""

import threading

import numpy as np
import pytest
import scipy.sparse as sp

import svmcore
from svmcore._engines import pacing
from svmcore._model import functions
from tests.linear.test_linear_sweep import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_max_time_is_blamed_only_once_it_is_gone():
    """The first pair needs far more than its share of the time."""
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(32), [4500] * 2 + [3] * 30)
    X = rng.standard_normal((len(y), 10)) + rng.standard_normal((32, 10))[y] / 3
    whole = svmcore.train(X, y, kernel="linear", n_jobs=1).report
    limit = 2 * whole.seconds
    report = svmcore.train(X, y, kernel="linear", n_jobs=1, max_time=limit).report
    assert report.kernel_values == 0
    assert report.converged or report.seconds >= limit
    assert not report.converged or report.dual_objective == pytest.approx(
        whole.dual_objective, 1e-4
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_problem_without_time_gets_the_best_constant(model):
    kind, classes, settings = MODELS[model]
    X = np.random.default_rng(1).standard_normal((600, 3)) + 1e12
    y = np.digitize(X[:, 0] - 1e12, [0.5, 1][: max(classes - 1, 1)])
    fitted = kind(max_time=1e-9, **settings).fit(X, y)
    report, best = fitted.model_.report, kind(**settings).fit(X, y).model_.report
    assert (report.status, report.iterations) == ("max_time", 0)
    assert not fitted.model_.coef.any()
    assert report.tol < report.gap < np.inf
    assert -report.dual_objective <= best.primal_objective < report.primal_objective


def test_a_callback_ends_least_squares_inside_lapack(monkeypatch):
    entered, released = threading.Event(), threading.Event()

    def endless(*_, **__):
        entered.set()
        released.wait(60)

    monkeypatch.setattr(pacing, "_QUICK_FACTORING", 0)
    monkeypatch.setattr(np.linalg, "svd", endless)
    X = np.random.default_rng(2).standard_normal((30, 4))
    model = svmcore.train(X, X[:, 0], task="least_squares", callback=lambda _: entered.is_set())
    released.set()
    assert model.report.status == "stopped"


@pytest.mark.parametrize("tol", [1e-300, 1e300])
@pytest.mark.parametrize("C", [1e-300, 1e30, 1e300])
def test_four_rows_with_absurd_parameters(C, tol):
    X = np.random.default_rng(3).standard_normal((4, 2))
    for kind, classes, settings in MODELS.values():
        if kind is svmcore.LeastSquares or "kernel" in settings:
            continue
        try:
            model = kind(C=C, tol=tol, **settings).fit(X, np.arange(4) % (classes or 4)).model_
        except ValueError as error:
            assert "overflows" in str(error)
            continue
        report = model.report
        assert np.isfinite([*model.coef.flat, *model.intercept, report.primal_objective]).all()
        assert report.converged == (report.gap <= tol)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.ndarray.tolist, sp.csr_array])
def test_prediction_names_a_bad_value_in_a_column_that_w_ignores(bad, form, monkeypatch):
    monkeypatch.setattr(functions, "_VALUES_AT_ONCE", 1)  # the bad row lies in the second slice
    X = np.c_[np.random.RandomState(0).randn(100, 3), np.zeros(100)]
    fitted = svmcore.LinearSVC().fit(X, X[:, 0] > 0)
    assert fitted.coef_[0, 3] == 0
    X[77, 3] = bad
    with pytest.raises(ValueError, match="in row 77, column 3"):
        fitted.predict(form(X))
    X[77] = 1e308, 0, 0, 0
    with pytest.raises(ValueError, match="overflows"):
        fitted.predict(form(X))


@pytest.mark.parametrize("scale", [1e-20, 1, 30, 1e6])
def test_many_classes_on_correlated_columns_reach_the_optimum(scale):
    """The Hessian's products are in float32 only at the middle scales."""
    rng = np.random.RandomState(0)
    X = (rng.randn(600, 8) @ rng.randn(8, 130) + 0.1 * rng.randn(600, 130)) / 30
    y = (X[:, :14] + 0.05 * rng.randn(600, 14)).argmax(axis=1)
    C = min(1, 1e3 / scale**2)
    fitted = svmcore.LogisticRegression(C=C).fit(X * scale, y)
    assert fitted.model_.report.status == "optimal"
    residual = fitted.predict_proba(X * scale) - np.eye(14)[y]
    gradient = fitted.coef_ + C * residual.T @ (X * scale)
    assert (gradient**2).sum() / 2 <= 1e-8 * fitted.model_.report.primal_objective
