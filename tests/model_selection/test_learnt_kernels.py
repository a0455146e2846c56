"""Scales and weights that a search learns: they find the truth, and flatter no score."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import fit_and_listen
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcore import SVC, SVCCV, SVRCV, plot
from svmcore._learning.evidence import Targets
from svmcore._learning.examples import Examples
from svmcore._learning.scales import _matern
from svmcore.kernels import RBF, Linear, Spectrum, WeightedDegree

X = np.random.RandomState(0).randn(900, 40)
y = X[:, 0] * X[:, 1] > 0
FEW = X[:120, :5], y[:120]
QUICK = {"Cs": [10], "cv": 2}


def test_the_misfit_is_a_gaussian_likelihood_and_has_these_slopes():
    Z, weights = X[:30, :3], np.random.RandomState(1).uniform(0.5, 2, 30)
    block = Examples(X=Z, rows=np.arange(30), targets=X[:30, 0], weights=weights, classifies=False)
    targets = Targets.of(block)

    def expected(logs):
        r = np.linalg.norm((Z[:, None] - Z) * np.exp(logs[1:]), axis=2)
        covariance = (1 + r) * np.exp(-r) + 1 + np.diag(np.exp(2 * logs[0]) / weights)
        values = targets.values[:, 0]
        amplitude = values @ np.linalg.solve(covariance, values) / 30
        return -multivariate_normal(cov=amplitude * covariance).logpdf(values)

    value, along_noise, along_scales = _matern(Z, targets, 1.0)
    assert value + 15 * np.log(2 * np.pi * np.e / 30) == pytest.approx(expected(np.zeros(4)))
    assert_allclose([along_noise, *along_scales], approx_fprime(np.zeros(4), expected, 1e-6), 1e-3)


@pytest.mark.parametrize("sparse", [False, True])
def test_neighbourhoods_are_the_nearest_rows(sparse, monkeypatch):
    monkeypatch.setattr("svmcore._learning.examples._ENTRIES_AT_ONCE", 1000)
    rows, scales = sp.csr_array(X) if sparse else X, np.arange(40.0)
    examples = Examples(X=rows, rows=np.arange(900), targets=y, weights=y, classifies=True)
    for centre, found in enumerate(examples.nearest(np.arange(3), scales, 20, np.inf)):
        distances = np.linalg.norm((X - X[centre]) * scales, axis=1)
        assert_array_equal(found, np.argsort(distances)[:20])


def test_a_product_is_found_among_noise_in_odd_units_with_wild_entries():
    table = X * 10.0 ** np.random.RandomState(1).randint(-6, 7, 40)
    table[:, 1] += 1e4 * table[:, 1].std()
    table[[3, 300], [0, 5]] *= 1e4
    frame = pd.DataFrame(table).add_prefix("x").assign(constant=7.0)
    search = SVCCV(learn_scales=True, **QUICK).fit(frame[:600], y[:600])
    assert search.score(frame[600:], y[600:]) > 0.93
    assert SVC(C=10).fit(X[:600], y[:600]).score(X[600:], y[600:]) < 0.65
    assert search.feature_importances_[["x0", "x1"]].min() > 0.3
    assert search.feature_importances_["constant"] == 0
    again = SVC().set_params(**search.best_params_)
    assert_array_equal(again.fit(frame[:600], y[:600]).predict(frame), search.predict(frame))
    assert pickle.loads(pickle.dumps(search)).feature_importances_.equals(
        search.feature_importances_
    )


def test_a_regression_finds_its_columns_in_spite_of_wild_targets():
    targets = np.sin(2 * X[:200, 2]) + np.where(np.arange(200) % 50, 0, 1e6)
    search = SVRCV(epsilons=[0.1], gammas=[0.1], learn_scales=True, **QUICK)
    assert search.fit(X[:200, :10], targets).feature_importances_[2] > 0.7


def test_one_width_stays_among_the_candidates():
    plain = SVCCV(**QUICK).fit(*FEW).cv_results_
    both = SVCCV(learn_scales=True, **QUICK).fit(*FEW).cv_results_
    unscaled = [params["kernel"] == "rbf" for params in both["params"]]
    assert_array_equal(both["mean_test_score"][unscaled], plain["mean_test_score"])


@pytest.mark.parametrize(
    "options",
    [{"learn_scales": True}, {"learn_weights": True, "kernel": RBF(1).on([0, 1]) + RBF(1)}],
)
def test_the_labels_of_a_folds_test_rows_do_not_reach_its_kernel(options):
    def held_out_values(labels):
        fold, seen = (np.arange(80), np.arange(80, 120)), []

        def score(estimator, rows, _):
            seen.append(estimator.decision_function(rows))
            return 0.0

        gammas = None if "kernel" in options else [0.2]
        SVCCV([10], gammas, cv=[fold], scoring=score, n_jobs=1, **options).fit(FEW[0], labels)
        return seen

    changed = np.where(np.arange(120) < 80, FEW[1], X[:120, 4] > 0)
    assert_allclose(held_out_values(changed), held_out_values(FEW[1]), atol=0.02)


def test_threads_and_storage_change_nothing():
    def importances(rows, n_jobs):
        search = SVCCV(gammas=[0.2], learn_scales=True, n_jobs=n_jobs, **QUICK)
        return search.fit(rows, y[:520]).feature_importances_

    assert_array_equal(importances(sp.csr_array(X[:520, :4]), 3), importances(X[:520, :4], 1))


def test_useless_parts_get_no_weight_whatever_their_size():
    targets = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * X[:, 39]
    kernel = 1e-6 * RBF(1).on(0) + Linear().on(1) + 1e6 * RBF(1).on([2, 3]) + RBF(100)
    search = SVRCV(kernel=kernel, epsilons=[0.1], learn_weights=True, **QUICK)
    search.fit(X[:200, :4], targets[:200])
    assert search.kernel_weights_[:2].min() > 0.1
    assert search.kernel_weights_[2:].max() < 0.01
    assert search.score(X[200:, :4], targets[200:]) > 0.97


def test_string_kernels_are_weighed():
    letters = np.random.RandomState(1).choice(list("ACGT"), (200, 12))
    texts, labels = ["".join(row) for row in letters], letters[:, 4] < "G"
    search = SVCCV(kernel=Spectrum(3) + WeightedDegree(1), learn_weights=True, **QUICK)
    assert_allclose(search.fit(texts, labels).kernel_weights_, [0, 1], atol=0.01)
    assert search.best_score_ == 1


def test_scales_and_weights_are_learnt_together_and_a_refit_forgets_them():
    search = SVCCV(kernel=RBF() + Linear(), learn_scales=True, learn_weights=True, **QUICK)
    assert search.fit(*FEW).kernel_weights_[0] > 0.9
    assert search.feature_importances_[:2].sum() > 0.8
    search.set_params(learn_scales=False, learn_weights=False).fit(*FEW)
    assert not hasattr(search, "feature_importances_")
    assert not hasattr(search, "kernel_weights_")


def test_a_search_without_time_says_that_it_learnt_little():
    messages = fit_and_listen(SVCCV(learn_scales=True, max_time=1e-6, **QUICK), *FEW)
    assert "cut the learning of the kernel short" in messages[0]


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"learn_scales": "yes"}, FEW[0], "'learn_scales' parameter"),
        ({"learn_weights": True}, FEW[0], "a sum of kernels"),
        ({"learn_scales": True, "kernel": Spectrum()}, ["ab", "ba"] * 60, "a table of numbers"),
        ({"learn_scales": True, "kernel": "precomputed"}, np.eye(120), "a table of numbers"),
        (
            {
                "learn_weights": True,
                "kernel": RBF() + 1 * RBF(),
                "kernel_params": {"k2__weight": [1]},
            },
            FEW[0],
            "which learn_weights=True learns",
        ),
    ],
)
def test_what_cannot_be_learnt_is_refused(options, rows, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**options).fit(rows, FEW[1])


def test_the_picture_names_the_columns_in_order():
    figure = pytest.importorskip("matplotlib.figure", reason="svmcore.plot needs matplotlib")
    frame = pd.DataFrame(FEW[0], columns=["$a$", "b", "c", "d", "e"])
    search = SVCCV(gammas=[0.2], learn_scales=True, **QUICK)
    piped = make_pipeline(StandardScaler(), search).fit(frame, FEW[1])
    ax = plot.feature_importances(piped, top=2, ax=figure.Figure().subplots())
    assert {label.get_text() for label in ax.get_yticklabels()} == {r"\$a\$", "b"}
    assert [bar.get_width() for bar in ax.patches] == sorted(search.feature_importances_)[:-3:-1]
    assert "3 more" in ax.get_xlabel()
    with pytest.raises(ValueError, match="has learnt scales"):
        plot.feature_importances(SVC().fit(*FEW))
