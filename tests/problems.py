"""Small synthetic problems, and the judgement of a fit, for the tests of the kernel estimators."""

import os
import subprocess
import sys
import textwrap
import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

import svmcore
from benchmarks import referee

TASK_OF = {
    "SVC": "svc",
    "NuSVC": "nu_svc",
    "SVR": "svr",
    "NuSVR": "nu_svr",
    "OneClassSVM": "one_class",
}
ESTIMATORS = tuple(TASK_OF)
CLASSIFIERS = ("SVC", "NuSVC")


def blobs(rows=60, classes=2, features=3, apart=1.5, seed=0):
    """Gaussian clouds, one for each class."""
    rng = np.random.RandomState(seed)
    y = np.arange(rows) % classes
    return rng.randn(rows, features) + apart * np.eye(classes, features)[y], y


def problem(name, rows=80, *, features=4, classes=2, zeros=0.0, seed=0):
    """X and y that suit the named estimator. About the share `zeros` of X is zero."""
    X, y = blobs(rows, classes, features, seed=seed)
    rng = np.random.RandomState(seed + 1)
    X[rng.rand(*X.shape) < zeros] = 0
    if name.endswith("SVR"):
        y = np.sin(X[:, 0]) + 0.3 * X[:, -1] + 0.2 * rng.randn(rows)
    return X, y


def make(name, library=svmcore, **parameters):
    """The named estimator, with those of the parameters that it has."""
    estimator = getattr(library, name)()
    own = estimator.get_params()
    return estimator.set_params(**{k: v for k, v in parameters.items() if k in own})


def scores(fitted, X):
    """The real-valued output of any estimator."""
    return getattr(fitted, "decision_function", fitted.predict)(X)


def fit_and_listen(estimator, *data, **options):
    """Fit, and return the texts of the convergence warnings."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("error")
        warnings.simplefilter("always", UserWarning)
        estimator.fit(*data, **options)
    return [str(w.message) for w in seen if w.category is ConvergenceWarning]


def exact_kernel(fitted):
    """The fitted kernel in NumPy. Distances come from differences, so no offset can spoil them."""
    parameters = fitted.get_params() | {"gamma": fitted._gamma}
    if fitted.kernel != "rbf":
        return referee.kernel_function(**parameters)

    def rbf(A, B):
        from scipy.spatial.distance import cdist

        return np.exp(-fitted._gamma * cdist(referee.dense(A), referee.dense(B), "sqeuclidean"))

    return rbf


def true_gap(fitted, X, y, weights=None, kernel=None):
    return referee.true_gap(
        type(fitted).__name__,
        fitted,
        X if sp.issparse(X) else np.asarray(X),
        y,
        fitted.get_params(),
        weights=weights,
        kernel=kernel or exact_kernel(fitted),
    )


def assert_same_bits(a, b):
    """Two models have the same solution, bit for bit."""
    for name in ("support", "dual_coef", "intercept"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), err_msg=name)


def run_python(code, *arguments, **environment):
    """Run code in a fresh interpreter, and return what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
