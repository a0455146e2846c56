"""Races the linear models and kernel ridge: `python -m benchmarks.linear --data FOLDER`.

Each fit runs in a forked child, so that its peak memory is its own. Peers run at their defaults,
except that iteration caps are lifted for the logistic solvers, whose default stops far too early.
"""

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import kernel_ridge, linear_model, svm

import svmcore

from . import datasets as ds
from .contestant import memory_mb, reset_peak_memory
from .objectives import objective

LOSSES = ("hinge", "squared_hinge", "logistic")
_FILES = {
    "a9a": ("a9a.xz", 123),
    "ijcnn1": ("ijcnn1.xz", 22),
    "reuters": ("reuters.xz", 8315),
    "sector": ("sector.scale.xz", 55197),
}
_COVTYPE_ROWS = 464_810
PARTS = (*_FILES, "covtype-full", "growth", "kernel-ridge")


class Result(NamedTuple):
    seconds: float
    added_mb: float
    score: float
    warned: bool


def measure(model: Any, X: Any, y: np.ndarray, judge: Callable[[Any], float]) -> Result:
    """The best time of up to five fits, as many as start within half a second."""

    def work() -> None:
        held = reset_peak_memory()
        times: list[float] = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            while len(times) < 5 and sum(times) < 0.5:
                start = time.perf_counter()
                model.fit(X, y)
                times.append(time.perf_counter() - start)
                if len(times) == 1:
                    added = memory_mb("VmHWM") - held
        warned = any(issubclass(w.category, svmcore.ConvergenceWarning) for w in caught)
        sender.send(Result(min(times), added, judge(model), warned))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work)
    child.start()
    sender.close()
    result: Result = receiver.recv()
    child.join()
    return result


def load(folder: Path, name: str, rows: int = _COVTYPE_ROWS) -> ds.Pair:
    if name in _FILES:
        file, features = _FILES[name]
        return ds.libsvm_file(folder / file, features, dense=name == "ijcnn1")
    data = ds.covtype(folder, rows)
    return data.X, data.y


def ours(loss: str) -> Any:
    return svmcore.LogisticRegression() if loss == "logistic" else svmcore.LinearSVC(loss=loss)


def peers(loss: str, name: str) -> dict[str, Any]:
    if loss == "hinge":
        return {"LIBLINEAR dual": svm.LinearSVC(loss=loss, random_state=0)}
    wide = name in ("reuters", "sector")
    if loss == "squared_hinge":
        form = "dual" if wide else "primal"
        return {f"LIBLINEAR {form}": svm.LinearSVC(dual=wide, random_state=0)}
    solvers = ["lbfgs", "newton-cg"] + ([] if wide else ["newton-cholesky"])
    solvers += [] if name in ("sector", "covtype-full") else ["liblinear"]
    return {s: linear_model.LogisticRegression(solver=s, max_iter=1000) for s in solvers}


def _table(*header: str) -> str:
    return f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}"


def race(folder: Path, names: list[str], losses: list[str]) -> Iterator[str]:
    yield _table("Data", "Loss", "svmcore, s", "Objective", "Peer", "Peer, s", "Objective", "Ratio")
    for name in names:
        X, y = load(folder, name)
        for loss in losses:
            judge = partial(objective, X=X, y=y, loss=loss)
            own = measure(ours(loss), X, y, judge)
            rivals = {
                peer: measure(model, X, y, judge) for peer, model in peers(loss, name).items()
            }
            peer, best = min(rivals.items(), key=lambda item: item[1].seconds)
            yield (
                f"| {name} | {loss} | {own.seconds:.3f}{' (not converged)' * own.warned} "
                f"| {own.score:.4f} | {peer}{' (at its cap)' * best.warned} | {best.seconds:.3f} "
                f"| {best.score:.4f} | {best.seconds / own.seconds:.1f} |"
            )


def growth(folder: Path) -> Iterator[str]:
    yield _table("Model", "46,481 rows, s", "464,810 rows, s", "Ratio", "Added MB", "Data MB")
    X, y = load(folder, "covtype-full")
    tenth = len(y) // 10
    models = {loss: ours(loss) for loss in LOSSES}
    models['SVC(kernel="linear")'] = svmcore.SVC(kernel="linear")
    for name, model in models.items():
        small = measure(model, X[:tenth], y[:tenth], lambda _: 0.0)
        large = measure(model, X, y, lambda _: 0.0)
        yield (
            f"| {name} | {small.seconds:.3f} | {large.seconds:.3f} "
            f"| {large.seconds / small.seconds:.1f} | {large.added_mb:.0f} "
            f"| {X.nbytes / 2**20:.0f} |"
        )


def kernel_ridges(folder: Path) -> Iterator[str]:
    yield _table("california, C=10, gamma=0.5", "Seconds", "Added MB", "Test R²")
    data = ds.california(folder)
    models = {
        "svmcore.Ridge": svmcore.Ridge(C=10, kernel="rbf", gamma=0.5, cache_size=200),
        "KernelRidge": kernel_ridge.KernelRidge(alpha=1 / 20, kernel="rbf", gamma=0.5),
    }
    for name, model in models.items():
        result = measure(model, data.X, data.y, lambda m: m.score(data.X_test, data.y_test))
        yield f"| {name} | {result.seconds:.1f} | {result.added_mb:.0f} | {result.score:.4f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=LOSSES)
    arguments = parser.parse_args()
    names = [name for name in arguments.parts if name not in ("growth", "kernel-ridge")]
    tables = [race(arguments.data, names, arguments.losses)] if names else []
    if "growth" in arguments.parts:
        tables.append(growth(arguments.data))
    if "kernel-ridge" in arguments.parts:
        tables.append(kernel_ridges(arguments.data))
    for table in tables:
        for line in table:
            print(line, flush=True)


if __name__ == "__main__":
    main()
