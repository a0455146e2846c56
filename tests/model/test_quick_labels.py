"""Prediction skips far vectors and most pairs of classes, and its labels stay those of float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import svmcore
from svmcore.kernels import RBF, Laplacian

KERNELS = {
    "narrow": (RBF(8), lambda A, B: np.exp(-8 * cdist(A, B, "sqeuclidean"))),
    "wide": (RBF(0.05), lambda A, B: np.exp(-0.05 * cdist(A, B, "sqeuclidean"))),
    "laplacian": (2 * Laplacian(4), lambda A, B: 2 * np.exp(-4 * cdist(A, B, "cityblock"))),
}


def pair_values(model, values):
    """As in LIBSVM, from the kernel's values at the support vectors."""
    if len(model.classes) == 2:
        return -(values @ model.dual_coef.T + model.intercept)
    edges = np.concatenate([[0], np.cumsum(model.n_support)])

    def part(own, slot):
        vectors = slice(edges[own], edges[own + 1])
        return values[:, vectors] @ model.dual_coef[slot, vectors]

    pairs = zip(*np.triu_indices(len(model.classes), 1), strict=True)
    return np.column_stack([part(a, b - 1) + part(b, a) for a, b in pairs]) + model.intercept


@pytest.mark.parametrize("classes", [2, 30])
@pytest.mark.parametrize("name", KERNELS)
def test_labels_are_the_votes_of_all_pairs_in_float64(name, classes):
    rng = np.random.RandomState(classes)
    centres, y = 3 * rng.randn(30, 6), np.arange(1500) % 30
    X = centres[y] + rng.randn(len(y), 6)
    kernel, formula = KERNELS[name]
    model = svmcore.train(X, y % classes, kernel=kernel)
    between = (X[:500] + X[rng.permutation(500)]) / 2
    queries = np.vstack([X + 0.1 * rng.randn(*X.shape), between, between[:50], X[:5] + 1e6])

    expected = pair_values(model, formula(queries, model.support_vectors))
    first, second = np.triu_indices(classes, 1)
    winners = np.where(expected > 0, first, second)
    votes = np.array([np.bincount(row, minlength=classes) for row in winners])
    clear = np.abs(expected).min(axis=1) > 1e-12
    assert clear.mean() > 0.5
    labels = model.predict(queries)
    assert_array_equal(labels[clear], votes.argmax(axis=1)[clear])
    assert_array_equal(labels[::41], [model.predict(row[None])[0] for row in queries[::41]])
    found = model.decision_function(queries).reshape(expected.shape)
    assert_allclose(found, -expected if classes == 2 else expected, atol=1e-11)
