"""One timed fit and prediction, in a process of its own. Prints JSON lines as it goes.

With no path for the solution, it ends after the fit.
"""

import importlib
import json
import pickle
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from . import workloads

MODULES = {"svmcore": "svmcore", "scikit-learn": "sklearn.svm", "oneDAL": "sklearnex.svm"}


def memory_mb(field: str) -> float:
    """A field of /proc/self/status, such as VmRSS (now) or VmHWM (peak)."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def reset_peak_memory() -> float:
    """Forget the peak that loading caused, and return what the process holds now."""
    Path("/proc/self/clear_refs").write_text("5")
    return memory_mb("VmRSS")


def in_form(X: Any, form: str) -> Any:
    if form == "as held":
        return X
    container, dtype = form.split()
    if container == "dense" and sp.issparse(X):
        return X.astype(dtype).toarray()
    return X.astype(dtype)


def tell(**facts: Any) -> None:
    print(json.dumps(facts), flush=True)


def score(estimator: str, predicted: np.ndarray, y: np.ndarray) -> float:
    if estimator == "OneClassSVM":
        return float(np.mean(predicted == 1))
    if estimator.endswith("SVR"):
        return float(1 - np.var(y - predicted) / np.var(y))
    return float(np.mean(predicted == y))


def megabytes(*arrays: Any) -> float:
    parts = [(A.data, A.indices, A.indptr) if sp.issparse(A) else (A,) for A in arrays]
    return float(sum(part.nbytes for group in parts for part in group) / 2**20)


def watch_solver() -> dict[str, float]:
    """What svmcore's solver knows and its public report leaves out. A fit fills it in."""
    from svmcore._engines.smo import SmoEngine

    facts = {"solver_seconds": 0.0, "cache_held_mb": 0.0}
    solve = SmoEngine.solve

    def watched(self: SmoEngine, *arguments: Any, **options: Any) -> Any:
        store: Any = self.store()
        start = time.perf_counter()
        solution = solve(self, *arguments, **options)
        facts["solver_seconds"] += time.perf_counter() - start
        facts["cache_held_mb"] = max(facts["cache_held_mb"], store.core.cache_bytes() / 2**20)
        return solution

    SmoEngine.solve = watched  # type: ignore[method-assign]
    return facts


def run(entry: dict[str, Any]) -> None:
    workload = workloads.find(entry["workload"])
    data = workload.load(Path(entry["data"]))
    X, y, X_test = in_form(data.X, entry["form"]), data.y, in_form(data.X_test, entry["form"])
    estimator = getattr(importlib.import_module(MODULES[entry["library"]]), workload.estimator)
    model = estimator(**workload.parameters, **entry["options"])
    is_svmcore = entry["library"] == "svmcore"
    solver_facts = watch_solver() if is_svmcore else {}

    held = reset_peak_memory()
    tell(started=True)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    tell(fit=seconds, peak_mb=memory_mb("VmHWM"), added_mb=memory_mb("VmHWM") - held)

    if is_svmcore:
        tell(
            rows=len(y),
            entries_per_row=X.size / len(y),  # the size of a sparse matrix is what it stores
            support_vectors=len(model.support_),
            data_mb=megabytes(X),
            model_mb=megabytes(model.support_vectors_, model.model_.dual_coef),
            status=model.model_.report.status,
            **solver_facts,
        )
    if entry["solution"] is None:
        return

    public = ("support_", "dual_coef_", "intercept_", "n_support_", "classes_")
    attributes = {name: getattr(model, name) for name in public if hasattr(model, name)}
    Path(entry["solution"]).write_bytes(pickle.dumps(attributes))
    tell(solution=entry["solution"])

    times: list[float] = []
    while len(times) < 3 and sum(times) < 2:
        start = time.perf_counter()
        predicted = model.predict(X_test)
        times.append(time.perf_counter() - start)
    tell(predict=min(times), score=score(workload.estimator, predicted, data.y_test))


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    run(json.loads(sys.argv[1]))
