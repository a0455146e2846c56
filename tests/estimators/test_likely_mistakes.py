"""Input that is valid, but probably not what was meant."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest
from problems import blobs
from scipy.spatial.distance import cdist

import svmcore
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
