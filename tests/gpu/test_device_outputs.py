"""Several outputs on a device give the model and the predictions of the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import svmcore

X = np.random.default_rng(0).normal(size=(150, 3))


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (X > 0.5, {"class_weight": "balanced"}),
        (X[:, :2] ** 2, {"task": "svr"}),
        (X[:, 0] * X[:, 1], {"task": "quantile_svr", "quantiles": [0.2, 0.7]}),
    ],
)
def test_several_outputs_equal_the_cpus(device, y, options):
    found = svmcore.train(X, y, tol=1e-5, device=device, **options)
    expected = svmcore.train(X, y, tol=1e-5, **options).decision_function(X)
    assert_allclose(found.decision_function(X, device=device), expected, atol=1e-3)
