"""Class pairs and searches give on a cluster exactly what they give on one machine."""

import dataclasses

import dask.array as da
import numpy as np
import pytest

import svmcore
import svmcore.distributed
from svmcore._spec.schemes import OneVsOne
from svmcore.distributed import _subproblems
from svmcore.distributed._subproblems import runs_of_functions


@pytest.fixture
def sent(client, monkeypatch):
    """The contents of everything that is scattered."""
    scatter, contents = client.scatter, []

    def noting(parcels, **options):
        contents.extend(parcel.content for parcel in parcels)
        return scatter(parcels, **options)

    monkeypatch.setattr(client, "scatter", noting)
    return contents


def runs_of_pairs(class_sizes, count):
    return runs_of_functions(OneVsOne(len(class_sizes)).total_by_function(class_sizes), count)


def clouds(rows, classes):
    rng = np.random.RandomState(0)
    y = rng.randint(classes, size=rows)
    return rng.randn(rows, 5) + 2 * np.eye(classes, 5)[y], y


def test_class_pairs_are_spread_with_the_data_sent_once(sent, wait_until_empty):
    X, y = clouds(500, 5)
    options = {"probability": True, "class_weight": {0: 2}}
    fitted = svmcore.distributed.SVC(**options).fit(X, y)
    local = svmcore.SVC(**options).fit(X, y)
    assert len(sent) == 1
    assert fitted.traffic_ is None
    for name in ("support_", "dual_coef_", "intercept_", "n_iter_", "probA_"):
        np.testing.assert_array_equal(getattr(fitted, name), getattr(local, name))
    assert fitted.model_.report.dual_objective == local.model_.report.dual_objective
    # No pair is solved twice.
    assert fitted.model_.report.kernel_values < 1.2 * local.model_.report.kernel_values
    wait_until_empty()


def test_the_time_of_class_pairs_runs_while_they_wait_for_a_worker(client, monkeypatch):
    run_jobs = _subproblems.run_jobs

    def an_hour_later(client, function, shared, jobs):
        late = [dataclasses.replace(job, deadline=job.deadline - 3600) for job in jobs]
        return run_jobs(client, function, shared, late)

    monkeypatch.setattr(_subproblems, "run_jobs", an_hour_later)
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        fitted = svmcore.distributed.SVC(max_time=3000).fit(*clouds(4000, 3))
    assert fitted.model_.report.status == "max_time"


def test_no_shard_is_built_past_the_deadline_and_a_warm_start_is_kept(client, wait_until_empty):
    X, y = clouds(200, 2)
    fitted = svmcore.distributed.SVC(warm_start=True, max_time=1e-6)
    fitted.model_ = earlier = svmcore.train(X, y)
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        fitted.fit(X, y)
    assert fitted.traffic_.round_trips == 0
    np.testing.assert_allclose(fitted.decision_function(X), earlier.decision_function(X))
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        cold = svmcore.distributed.SVR(max_time=1e-6).fit(X, X[:, 0])
    np.testing.assert_allclose(cold.predict(X[:2]), X[:, 0].mean())
    wait_until_empty()


def test_a_precomputed_kernel_in_memory_goes_to_one_worker(client):
    X, y = clouds(100, 2)
    fitted = svmcore.distributed.SVC(kernel="precomputed").fit(X @ X.T, y)
    local = svmcore.SVC(kernel="precomputed").fit(X @ X.T, y)
    np.testing.assert_array_equal(fitted.dual_coef_, local.dual_coef_)


@pytest.mark.parametrize("workers", [1, 2, 3, 7, 100])
def test_runs_cover_every_pair_once(workers):
    runs = runs_of_pairs(np.array([5, 500, 0, 40, 40, 3]), workers)
    assert [pair for run in runs for pair in run] == list(range(15))
    assert min(workers, 2) <= len(runs) <= workers


@pytest.mark.parametrize(
    ("name", "rows", "options"),
    [
        ("SVCCV", 3200, {"halving": True, "cv": 2}),
        ("SVRCV", 200, {"epsilons": [0.1, 0.3], "cv": 3}),
    ],
)
def test_a_search_has_the_local_results(name, rows, options, sent, wait_until_empty):
    X, y = clouds(rows, 3)
    options = {"Cs": [0.3, 3], "gammas": [0.01, 0.1, 1], **options}
    fitted = getattr(svmcore.distributed, name)(**options).fit(da.from_array(X, (100, 5)), y)
    local = getattr(svmcore, name)(**options).fit(X, y)
    assert fitted.best_params_ == local.best_params_
    for column in ("mean_test_score", "mean_n_iter"):
        np.testing.assert_array_equal(fitted.cv_results_[column], local.cv_results_[column])
    features, *studies = sent
    assert (features[0] == X).all()
    assert len(studies) == (2 if options.get("halving") else 1)
    assert all(study.X is None and study.data.X is None for study in studies)
    assert (fitted.predict(da.from_array(X, (100, 5))).compute() == local.predict(X)).all()
    wait_until_empty()
