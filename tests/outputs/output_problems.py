"""Small problems with several outputs, and a referee for their dual solutions."""

import numpy as np


def labelled(rows=160, labels=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 5))
    noisy = X @ random.normal(size=(5, labels)) + random.normal(size=(rows, labels))
    return X, (noisy > np.linspace(0, 2, labels)).astype(int)


def measured(rows=120, targets=3, columns=5, seed=0):
    """The targets differ in size by powers of ten."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    Y = (
        np.tanh(X @ random.normal(size=(columns, targets)))
        + random.normal(size=(rows, targets)) / 5
    )
    return X, Y * 10.0 ** (np.arange(targets) % 3 - 1) + np.arange(targets)


def with_copies(X, Y, seed=0):
    """Some rows again, some again under other outputs, and weights of which a few are zero."""
    X, Y = np.vstack([X, X[:30], X[:10]]), np.concatenate([Y, Y[:30], Y[10:20]])
    return X, Y, np.random.default_rng(seed).choice([0, 0.3, 1, 2.5], len(X))


def coefficients(model, rows):
    table = np.zeros((len(model.dual_coef), rows))
    table[:, model.support] = model.dual_coef
    return table


def gap_of(K, beta, y, lower, upper):
    """That of the most violating pair, for ½βᵀKβ − yᵀβ within the bounds."""
    assert (lower <= beta).all() and (beta <= upper).all()
    assert abs(beta.sum()) < 1e-9
    gradient = K @ beta - y
    return gradient[beta > lower].max(initial=-np.inf) - gradient[beta < upper].min(initial=np.inf)
