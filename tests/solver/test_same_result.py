"""Every way through the solver reaches one optimum; threads and memory change no bit of it."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    ESTIMATORS,
    TASK_OF,
    assert_same_bits,
    blobs,
    make,
    problem,
    run_python,
    true_gap,
)

import svmcore
from svmcore._engines.choice import choose_engine
from svmcore._engines.store import Host
from svmcore._engines.training_set import TrainingSet
from svmcore._spec.options import Options
from svmcore.kernels import RBF

SHAPES = {
    "narrow": {"features": 4},
    "wide": {"features": 160},
    "sparse": {"features": 400, "zeros": 0.97},
}


def shaped(name, shape, rows=1200, classes=2):
    X, y = problem(name, rows, classes=classes, **SHAPES[shape])
    return (sp.csr_array(X) if shape == "sparse" else X), y


def solve(name, X, y, *, strategy, cache_size=None, **settings):
    task, kernel = TASK_OF[name], RBF(0.5)
    options = Options.checked(task, cache_size=cache_size, **settings)
    data = TrainingSet.checked(X, y, kernel, options)
    solver = choose_engine(data, kernel, options, 1, Host(strategy))
    solution = solver.solve(options)
    fitted = make(name, gamma=0.5)
    fitted.model_ = solver.model(solution, solution.report(1e-3))
    return fitted, solver


@pytest.mark.parametrize("name", ESTIMATORS)
def test_strategies_precisions_and_shrinking_reach_the_plain_result(name):
    X, y = problem(name, 1000, features=3)
    plain, _ = solve(
        name, X, y, strategy="streamed", precision="float64", shrinking=False, tol=1e-5
    )
    for strategy in ("streamed", "nearby", "cached"):
        for precision, shrinking in (("float32", True), ("float32", False), ("float64", True)):
            options = {"strategy": strategy, "precision": precision, "shrinking": shrinking}
            fitted, _ = solve(name, X, y, **options)
            report = fitted.model_.report
            assert (report.status, report.precision) == ("optimal", precision), options
            assert true_gap(fitted, X, y) <= 1e-3, options
            assert_allclose(
                *(m.model_.decision_function(X[:50]) for m in (fitted, plain)), atol=0.02
            )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("name", "classes"), [("SVC", 2), ("SVC", 4), ("NuSVR", 2), ("OneClassSVM", 2)]
)
def test_threads_and_cache_size_change_no_bit(name, classes, shape):
    X, y = shaped(name, shape, classes=classes)
    first = make(name, n_jobs=1).fit(X, y)
    assert true_gap(first, X, y) <= 1e-3
    for options in ({"n_jobs": 2}, {"n_jobs": 5, "cache_size": 1}, {"cache_size": 0.01}):
        assert_same_bits(make(name, **options).fit(X, y).model_, first.model_)
    assert_array_equal(*(first.model_.decision_function(X, n_jobs=n) for n in (1, 3)))


def test_threads_change_no_bit_of_the_probabilities():
    X, y = blobs(1500, classes=3)
    a, b = (svmcore.train(X, y, probability=True, n_jobs=n).predict_proba(X) for n in (1, 3))
    assert_array_equal(a, b)


def test_the_cache_is_used_and_held_to_its_budget():
    X, y = problem("SVC", 2000, features=3)
    held = {
        megabytes: solve("SVC", X, y, strategy="cached", cache_size=megabytes)[1]
        .store()
        .core.cache_bytes()
        for megabytes in (1, 1000)
    }
    assert 0 < held[1] <= 2**20 < held[1000] < 100 * 2**20
    X, y = shaped("SVC", "wide", 2000)
    small, large = (svmcore.train(X, y, C=10, cache_size=size).report for size in (1, 1000))
    assert small.kernel_values > large.kernel_values
    assert 0 <= small.cache_hit_rate < large.cache_hit_rate < 1


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_order_of_the_rows_changes_no_coefficient(name):
    X, y = problem(name, 700)
    order = np.random.RandomState(0).permutation(700)
    a, b = make(name).fit(X, y), make(name).fit(X[order], y[order])
    assert_array_equal(
        a.dual_coef_[0, a.support_.argsort()], b.dual_coef_[0, order[b.support_].argsort()]
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_row_scores_the_same_alone_and_in_a_batch(kernel, shape):
    X, y = shaped("SVC", shape, 300, classes=3)
    model = svmcore.train(X, y, kernel=kernel, probability=True)
    for method in (model.decision_function, model.predict_proba):
        batch = method(X)
        for rows in (slice(0, 1), slice(17, 18), slice(299, 300), slice(5, 12)):
            assert_array_equal(method(X[rows]), batch[rows])


FIT_AT_ONE_LEVEL = """
    import json, sys
    import numpy as np, svmcore
    X, y = np.load(sys.argv[1]).values()
    results = [
        svmcore.train(X, y, kernel=kernel, gamma=0.02, precision=precision).decision_function(X)
        for kernel in ("rbf", "linear", "poly", "sigmoid")
        for precision in ("float32", "float64")
    ]
    print(json.dumps([svmcore.build_config()["simd"], np.array(results).tolist()]))
"""


@pytest.mark.parametrize("features", [5, 150])
def test_every_instruction_set_of_this_machine(tmp_path, features):
    X, y = blobs(601, features=features, apart=3)
    X *= (5 / features) ** 0.5
    np.savez(tmp_path / "data.npz", X=X, y=y)
    levels = svmcore.build_config()["simd_available"]
    assert levels
    expected = [
        svmcore.train(X, y, kernel=kernel, gamma=0.02, tol=1e-6).decision_function(X)
        for kernel in ("rbf", "linear", "poly", "sigmoid")
    ]
    for level in levels:
        printed = run_python(FIT_AT_ONE_LEVEL, tmp_path / "data.npz", SVMCORE_SIMD=level)
        used, results = json.loads(printed)
        assert used == level
        assert_allclose(results, np.repeat(expected, 2, axis=0), atol=0.02)


def test_an_unknown_instruction_set_is_refused_by_name():
    code = """
        try:
            import svmcore
            svmcore.train([[0], [1]], [0, 1])
        except (ImportError, ValueError) as error:
            print(error)
    """
    assert "SVMCORE_SIMD" in run_python(code, SVMCORE_SIMD="abacus")
