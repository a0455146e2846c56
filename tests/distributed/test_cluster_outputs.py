"""Several outputs on a cluster give the local model."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import svmcore
from svmcore import distributed

X = np.random.default_rng(0).normal(size=(240, 3))


@pytest.mark.parametrize(
    ("name", "options", "Y"), [("SVC", {"class_weight": "balanced"}, X > 0.5), ("SVR", {}, X**2)]
)
def test_several_outputs_equal_the_local_fit(client, name, options, Y):
    local = getattr(svmcore, name)(tol=1e-5, **options).fit(X, Y)
    rows, columns = da.from_array(X, (80, 3)), da.from_array(Y, (80, 3))
    for given in ((X, Y), (rows, columns)):
        fitted = getattr(distributed, name)(tol=1e-5, **options).fit(*given)
        assert_allclose(
            fitted.model_.decision_function(X), local.model_.decision_function(X), atol=1e-3
        )
    lazy = fitted.predict(rows)
    assert lazy.shape == Y.shape and lazy.dtype == local.predict(X).dtype
    assert_allclose(lazy.compute(), local.predict(X), atol=1e-3)
