"""The referee can tell right from wrong, and the race reports what happened."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm

from benchmarks import race, referee, runner, workloads
from benchmarks.results import Results
from benchmarks.tables import RaceTables

TOL = 1e-3
CASES = {
    "SVC": ("SVC", {"C": 2.0}, 2),
    "SVC, four classes": ("SVC", {"C": 2.0, "class_weight": "balanced"}, 4),
    "NuSVC": ("NuSVC", {"nu": 0.5}, 2),
    "NuSVC, three classes": ("NuSVC", {"nu": 0.4}, 3),
    "SVR": ("SVR", {"C": 2.0, "epsilon": 0.1}, None),
    "NuSVR": ("NuSVR", {"C": 2.0, "nu": 0.4}, None),
    "OneClassSVM": ("OneClassSVM", {"nu": 0.3}, None),
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="contestants read /proc")


@pytest.fixture(params=CASES)
def judged(request):
    """scikit-learn's solution, and a function that gives the gap of other coefficients."""
    name, parameters, classes = CASES[request.param]
    parameters = {"gamma": 0.5, **parameters}
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=len(X))
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    fitted = getattr(sklearn.svm, name)(**parameters, tol=1e-5).fit(X, y)

    def gap(dual_coef, X=X):
        changed = SimpleNamespace(
            support_=fitted.support_,
            dual_coef_=dual_coef,
            classes_=getattr(fitted, "classes_", None),
        )
        return referee.true_gap(name, changed, X, y, parameters)

    return SimpleNamespace(X=X, fitted=fitted, dual=fitted.dual_coef_.copy(), gap=gap)


def test_the_referee_passes_scikit_learns_solution(judged):
    assert judged.gap(judged.dual) < TOL / 5
    assert judged.gap(judged.dual, sp.csr_array(judged.X)) < TOL / 5


def test_the_referee_fails_a_feasible_point_beside_the_optimum(judged):
    first_class = judged.dual[0, : judged.fitted.n_support_[0]]
    sizes = np.abs(first_class)
    free = (sizes > 0.1 * sizes.max()) & (sizes < 0.9 * sizes.max())
    alike = np.sign(first_class) == np.sign(first_class[free][0])
    first_class[np.flatnonzero(free & alike)[:2]] += 0.02 * sizes.max() * np.array([1, -1])
    assert TOL < judged.gap(judged.dual) < np.inf


def test_the_referee_refuses_a_broken_sum(judged):
    judged.dual[0, np.argmax(np.abs(judged.dual[0]))] *= 0.9
    assert judged.gap(judged.dual) == np.inf


def test_the_referee_refuses_coefficients_outside_their_box(judged):
    shift = 3 * np.abs(judged.dual).max()
    judged.dual[0, :2] += [shift, -shift]
    assert judged.gap(judged.dual) == np.inf


def test_the_referees_blocks_and_threads_change_nothing(judged, monkeypatch):
    whole = judged.gap(judged.dual)
    monkeypatch.setattr(referee, "_BLOCK", 32)
    monkeypatch.setattr(referee, "_WORTH_THREADS", 0)
    assert judged.gap(judged.dual) == pytest.approx(whole, abs=1e-10)


def _run(workload, library, **facts):
    return {"workload": workload, "library": library, "form": "as held", "cache": 200, **facts}


def _ours(workload, fit, added_mb):
    sizes = {"rows": 50_000, "support_vectors": 1000, "entries_per_row": 10}
    memory = {"data_mb": 10, "model_mb": 1, "cache_held_mb": 20, "added_mb": added_mb}
    return _run(
        workload, "svmcore", fit=fit, status="optimal", solution=workload, **sizes, **memory
    )


@pytest.fixture
def results(tmp_path):
    results = Results(tmp_path / "race.jsonl")
    for record in (
        {"machine": "a test", "gflops": 10},
        _ours("ijcnn1", 0.1, 100),  # replaced by the next
        _ours("ijcnn1", 2.0, 100),
        _ours("a9a", 4.0, 101),
        _run("ijcnn1", "scikit-learn", fit=9.0),
        _run("ijcnn1", "scikit-learn", fit=8.0, cache=2000),
        _run("ijcnn1", "scikit-learn", limit=8.0, form="dense float64"),
        _run("a9a", "scikit-learn"),
        {"solution": "ijcnn1", "gap": 9e-4},
    ):
        results.add(record)
    return results


def test_tables_come_from_the_file_alone(results, capsys):
    assert race.main(["--results", str(results.path), "--steps", "tables"]) == 0
    text = capsys.readouterr().out
    assert "| ijcnn1 | 2.00 | 8.00 | 4.00× | 4.00× | 20.0× | – | 9.00e-04 |" in text
    assert "| a9a | 4.00 | > 100 | > 25.0× | > 25.0× |" in text
    assert "**> 10.0×**" in text
    assert "| ijcnn1 | – | 100 | 20 | 101 | yes |" in text
    assert "| a9a | – | 101 | 20 | 101 | **no** |" in text
    assert "provisional:** a9a." in text
    assert "scikit-learn alone is the baseline" in text


@pytest.mark.parametrize("gap", [1.01e-3, np.inf, np.nan])
def test_a_time_with_too_large_a_gap_does_not_count(results, gap):
    results.add({"solution": "a9a", "gap": gap})
    tables = RaceTables(results, workloads.select(["ijcnn1", "a9a"]))
    assert tables.lost() == ["a9a"]
    assert "**4.00×** (1 of 2)" in tables.fit()
    assert race.main(["--results", str(results.path), "--steps", "tables"]) == 1


def test_a_later_setting_only_gets_the_time_of_the_best_so_far(results, monkeypatch, tmp_path):
    limits = []

    def launch(workload, library, data, *, form, cache, limit, **_):
        limits.append((cache, limit))
        return _run(workload.name, library, form=form, cache=cache, fit=3.0)

    monkeypatch.setattr(runner, "launch", launch)
    workload = workloads.find("ijcnn1")
    runner.time_library(results, workload, "scikit-learn", tmp_path, caches=[2000, 50, 60])
    assert limits == [(50, 8.0), (60, 3.0)]


@linux_only
def test_a_contestant_is_timed_and_refereed(tmp_path):
    results, workload = Results(tmp_path / "race.jsonl"), workloads.find("mapped:600")
    results.add(runner.launch(workload, "svmcore", tmp_path, cache=10, solutions=tmp_path))
    runner.judge(results, workload, ["svmcore"], tmp_path)
    run = results.best(workload.name, "svmcore")
    assert 0 < results.gap(run) <= TOL
    assert 0 < run["solver_seconds"] <= run["fit"]
    assert run["score"] > 0.8


@linux_only
def test_a_contestant_is_stopped_at_its_limit(tmp_path):
    workload = workloads.find("mapped:50000")
    run = runner.launch(workload, "scikit-learn", tmp_path, cache=10, limit=0.01)
    assert run["limit"] == 0.01
    assert not {"fit", "error"} & set(run)
