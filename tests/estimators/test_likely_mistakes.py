"""Input that is valid, but probably not what was meant."""

import contextlib
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from problems import blobs
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

import svmcore
from svmcore.cli._kernel_text import VECTOR_KERNELS
from svmcore.kernels import RBF, Fisher, Mismatch, Spectrum, WeightedDegree

pytestmark = pytest.mark.filterwarnings("error")
X, y = blobs(40)
CLASSIFIERS = [
    svmcore.SVC(),
    svmcore.NuSVC(),
    svmcore.LinearSVC(),
    svmcore.LogisticRegression(),
    svmcore.LogisticRegression(kernel="rbf"),
    svmcore.SVCCV([1], [1], cv=2),
]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
def test_a_class_for_nearly_every_row(classifier):
    with pytest.warns(UserWarning) as seen:
        classifier.fit(X[:24], np.arange(24) % 20)
    assert "20 different labels in 24 rows" in str(seen[0].message)
    assert seen[0].filename == __file__
    classifier.fit(X[:24], np.arange(24) % 6)


@pytest.mark.parametrize(
    ("classifier", "limit"),
    list(zip(CLASSIFIERS, [8192, 8192, 65536, 65536, 8192, 8192], strict=True)),
)
def test_the_limit_on_classes(classifier, limit):
    with pytest.raises(ValueError, match=f"limit of {limit:,} classes"):
        classifier.fit(np.zeros((limit + 1, 1)), np.arange(limit + 1))


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize(
    ("function", "is_wrong"),
    [
        (cdist, True),
        (lambda A, B: 1e-9 * cdist(A, B) ** 2, True),
        (lambda A, B: cdist(A, B, "cosine") + 3, True),
        (lambda A, B: -A @ B.T, True),
        (lambda A, B: np.exp(-cdist(A, B)) * (cdist(A, B) > 0), True),
        (lambda A, B: -cdist(A, B), False),
        (lambda A, B: (A + 50) @ (B + 50).T, False),
        (lambda A, B: np.tanh(A @ B.T / 10), False),
        (lambda A, B: np.zeros((len(A), len(B))), False),
    ],
)
def test_what_is_plainly_no_kernel(function, is_wrong, precomputed):
    kernel, data = ("precomputed", function(X, X)) if precomputed else (function, X)
    expected = pytest.warns(UserWarning, match="does not look like a kernel.*distances")
    with expected if is_wrong else contextlib.nullcontext():
        svmcore.train(data, y, kernel=kernel)


DNA = ["".join(row) + "-" for row in np.random.default_rng(0).choice(list("ACGT"), (40, 7))]


@pytest.mark.parametrize(
    "kernel",
    [Spectrum(2), Mismatch(3), WeightedDegree(2), Fisher(), (Spectrum(1) + 1).normalized()],
    ids=repr,
)
def test_strings_that_share_no_letter(kernel):
    model = pickle.loads(pickle.dumps(svmcore.train(DNA, y, kernel=kernel)))
    model.predict(["ACGTNNnn", "--------"])
    with pytest.warns(UserWarning, match="2 of the 3 strings share no letter.*row 1"):
        model.predict([DNA[0], DNA[1].lower(), "01230123"])


def test_foreign_strings_in_a_column():
    table = pd.DataFrame({"size": X[:, 0], "site": DNA})
    fitted = svmcore.SVC(kernel=RBF().on("size") * Spectrum(2).on("site")).fit(table, y)
    fitted.predict(table)
    with pytest.warns(UserWarning, match="40 of the 40 strings share no letter"):
        fitted.predict(table.assign(site=table["site"].str.lower()))


@pytest.mark.parametrize("estimator", [svmcore.SVC, svmcore.Ridge, svmcore.SVCCV, svmcore.CellSVC])
@pytest.mark.parametrize(
    "name", ["exponential", "intersection", "power", "polynomial", "chi_squared", "RBF"]
)
def test_a_kernels_name_from_the_commands_leads_to_its_object(estimator, name):
    kind = VECTOR_KERNELS[name.lower()].__name__
    with pytest.raises(ValueError, match=rf"Pass the object svmcore\.kernels\.{kind}\(\)"):
        estimator(kernel=name).fit(X, y)


def people(rows=500):
    """Age, income and a rate, and a score that does not depend on the income."""
    scaled = np.random.default_rng(0).standard_normal((rows, 3))
    return scaled * [12, 2e4, 1e-3] + [45, 6e4, 3e-3], scaled, scaled[:, 0] + scaled[:, 2]


@pytest.mark.parametrize("cuts", [[0.7], [0], [-1, 1], None], ids=str)
def test_a_feature_that_hides_the_others(cuts):
    raw, scaled, score = people()
    estimator, target = (
        (svmcore.SVC(), np.digitize(score, cuts)) if cuts else (svmcore.SVR(), score)
    )
    with pytest.warns(UserWarning, match="hardly better than a constant.*StandardScaler"):
        assert estimator.fit(raw, target).score(raw, target) < 0.75
    assert estimator.fit(scaled, target).score(scaled, target) > 0.9
    estimator.fit(scaled, np.random.default_rng(0).permutation(target))  # poor, but well scaled


def test_a_search_names_the_scales_before_rare_classes():
    raw, _, score = people(200)
    with pytest.warns(UserWarning) as seen:
        svmcore.SVCCV([1], [1e-10], cv=2).fit(raw, score > 0.7)
    assert any(re.search("never predicts.*Scale the.*rare", str(w.message)) for w in seen)


@pytest.mark.parametrize("regressor", [svmcore.SVR, svmcore.NuSVR, svmcore.QuantileSVR])
def test_prices_in_dollars(regressor):
    _, scaled, score = people()
    prices = 3e5 + 5e4 * score
    with pytest.warns(UserWarning, match="nearly constant.*more than 500.*Standardise y"):
        assert np.ptp(regressor().fit(scaled, prices).predict(scaled)) < 500
    assert np.ptp(regressor(C=5e4).fit(scaled, prices).predict(scaled)) > 1e5


@pytest.mark.parametrize("C", [1e-3, 1, 100])
def test_uneven_features_that_give_a_fair_model_get_no_warning(C):
    for load in (load_breast_cancer, load_wine):
        features, labels = load(return_X_y=True)
        svmcore.SVC(C=C, class_weight="balanced").fit(features, labels)
    svmcore.SVR(C=max(C, 1)).fit(*load_diabetes(return_X_y=True, scaled=False))
