"""Measure the costs that the race does not show, and print a table for each part.

small        a whole fit of heart_scale and of iris, through the estimator
one-row      the prediction of a single row
threads      two threads against one, on the fits that take one thread over a second
path         a fit's work, and how long it would take if every task had a core
probability  what probability=True costs, in plain fits
"""

import functools
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.datasets import load_iris

import svmcore
from svmcore import _core

from . import datasets, runner, workloads
from .results import Run
from .tables import figure, markdown
from .workloads import Workload


def _small_sets(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "heart_scale", *datasets.libsvm_file(data / "heart_scale.xz", 13, dense=True)
    iris = load_iris()
    yield "iris", iris.data, iris.target


def _side_by_side(
    ours: Callable[[], object], theirs: Callable[[], object], calls: int
) -> list[str]:
    """Median microseconds and their ratio. The two take turns, so that noise hits both alike."""
    rounds = [[timeit.timeit(call, number=calls) for call in (ours, theirs)] for _ in range(15)]
    mine, peer = np.median(rounds, axis=0) / calls * 1e6
    return [figure(mine), figure(peer), f"{figure(peer / mine)}×"]


def small_fits(data: Path, _: Sequence[Workload]) -> str:
    def cells(X: np.ndarray, y: np.ndarray) -> list[str]:
        return _side_by_side(
            lambda: svmcore.SVC().fit(X, y), lambda: sklearn.svm.SVC().fit(X, y), calls=10
        )

    rows = [[name, *cells(X, y)] for name, X, y in _small_sets(data)]
    return markdown(["Fit", "svmcore, µs", "scikit-learn, µs", "Speed-up"], rows)


def one_row(data: Path, _: Sequence[Workload]) -> str:
    def cells(X: np.ndarray, y: np.ndarray) -> list[str]:
        model, peer, row = svmcore.train(X, y), sklearn.svm.SVC().fit(X, y), X[:1]
        times = _side_by_side(lambda: model.predict(row), lambda: peer.predict(row), calls=100)
        return [f"{len(model.support):,}", *times]

    larger = datasets.noisy(3000)
    sets = [*_small_sets(data), ("noisy, 3,000 rows", larger.X, larger.y)]
    header = ["One row", "Support vectors", "Model.predict, µs", "scikit-learn, µs", "Speed-up"]
    return markdown(header, [[name, *cells(X, y)] for name, X, y in sets])


@functools.cache
def _fit(name: str, data: Path, **options: Any) -> Run:
    """Parts that need the same fit share it."""
    run = runner.time_svmcore(workloads.find(name), data, **options)
    if run.get("status") != "optimal":
        raise SystemExit(f"The fit of {name} failed: {run.get('status') or run.get('error')}.")
    return run


def threads(data: Path, chosen: Sequence[Workload]) -> str:
    rows = []
    for workload in chosen:
        one = _fit(workload.name, data, n_jobs=1)["fit"]
        if one > 1:
            two = _fit(workload.name, data, n_jobs=2)["fit"]
            rows.append([workload.name, figure(one), figure(two), f"{one / two:.2f}×"])
    return markdown(["Workload", "One thread, s", "Two threads, s", "Speed-up"], rows)


def critical_path(data: Path, chosen: Sequence[Workload]) -> str:
    """Of the whole call to `fit`. Pairs of classes count as if they came one after the other."""
    rows = []
    for workload in chosen:
        split = workload.load(data)
        options = workload.parameters | {"cache_size": workload.cache_size, "n_jobs": 1}
        estimator = getattr(svmcore, workload.estimator)(**options)
        fit = functools.partial(estimator.fit, split.X, split.y)
        # Cutting the loops finely adds work, which must not count in the ratio's favour.
        work = timeit.timeit(fit, timer=time.process_time, number=1)
        path = _core.critical_path(fit)[1]
        rows.append([workload.name, figure(work), figure(path), f"{work / path:.1f}"])
    return markdown(["Workload", "Work, s", "Critical path, s", "Ratio"], rows)


def probability(data: Path, chosen: Sequence[Workload]) -> str:
    rows = []
    for workload in chosen:
        if workload.estimator.endswith("SVC"):
            plain = _fit(workload.name, data)["fit"]
            full = _fit(workload.name, data, probability=True, random_state=0)["fit"]
            rows.append([workload.name, figure(plain), figure(full), f"{full / plain:.2f}"])
    return markdown(["Workload", "Plain, s", "With probabilities, s", "In plain fits"], rows)


# Each part, and the workloads that it takes by default.
PARTS: dict[str, tuple[Callable[[Path, Sequence[Workload]], str], list[str]]] = {
    "small": (small_fits, []),
    "one-row": (one_row, []),
    "threads": (threads, ["main"]),
    "path": (critical_path, ["large"]),
    "probability": (probability, ["main"]),
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner.parser_with_data(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--workloads",
        nargs="+",
        metavar="NAME",
        help="workloads or groups for the last three parts (default: large for path, else main)",
    )
    options = parser.parse_args(arguments)
    runner.require_data(parser, options.data)
    for part in options.parts:
        measure, usual = PARTS[part]
        try:
            chosen = workloads.select(options.workloads or usual)
        except ValueError as error:
            parser.error(str(error))
        print(measure(options.data, chosen), flush=True)


if __name__ == "__main__":
    main()
