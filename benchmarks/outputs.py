"""Several outputs in one fit, against one fit for each, and against scikit-learn's ridge."""

import argparse
import functools
import pickle
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import kernel_ridge, linear_model
from sklearn.datasets import make_multilabel_classification
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

import svmcore

from . import datasets as ds
from .files import best_of


def _split(X: Any, Y: np.ndarray, rows: int) -> ds.Split:
    return ds.Split(X[:rows], Y[:rows], X[rows:], Y[rows:])


def bibtex(folder: Path, *, dense: bool = False) -> ds.Split:
    with np.load(folder / "bibtex.npz") as data:
        X = data["X"] if dense else sp.csr_matrix(data["X"], dtype=float)
        return _split(X, data["Y"], int(data["n_train"]))


def banking(folder: Path) -> ds.Split:
    with np.load(folder / "banking77_minilm.npz") as data:
        return _split(
            data["X"].astype("f4"), np.eye(77, dtype=int)[data["y"]], int(data["n_train"])
        )


def generated(_: Path) -> ds.Split:
    X, Y = make_multilabel_classification(7000, 500, n_classes=40, n_labels=3, random_state=0)
    return _split(X, Y, 5000)


LABELLED: dict[str, Callable[[Path], ds.Split]] = {
    "bibtex": bibtex,
    "bibtex-dense": functools.partial(bibtex, dense=True),
    "banking77": banking,
    "generated": generated,
}


def timed(job: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    began = time.perf_counter()
    result = job(*arguments)
    return time.perf_counter() - began, result


def race_labels(name: str, data: ds.Split, threads: int) -> None:
    figures, answers = [], []
    for estimator in (
        svmcore.SVC(n_jobs=threads),
        OneVsRestClassifier(svmcore.SVC(n_jobs=threads)),
    ):
        fit = timed(estimator.fit, data.X, data.y)[0]
        predict, labels = timed(estimator.predict, data.X_test)
        figures.append((fit, predict, len(pickle.dumps(estimator)) / 1e6))
        answers.append(labels)
    if np.mean(answers[0] != answers[1]) > 1e-4:
        raise SystemExit(f"The predictions disagree on {name}.")
    cells = (
        f"{own:.3g} / {other:.3g} = {other / own:.1f}×" for own, other in zip(*figures, strict=True)
    )
    print(f"| {name} | {data.y.shape[1]} | {' | '.join(cells)} |", flush=True)


def target_problems(folder: Path) -> Iterator[tuple[str, Any, np.ndarray]]:
    random = np.random.default_rng(0)
    for rows, columns in ((20_000, 100), (100_000, 20), (5000, 1000), (1000, 5000)):
        X = random.normal(size=(rows, columns))
        Y = X @ random.normal(size=(columns, 30)) + random.normal(size=(rows, 30))
        yield f"{rows:,} × {columns:,}", X, Y
    pixels = ds.usps(folder).X
    yield "USPS, last two rows of pixels", pixels[:, :-32].copy(), pixels[:, -32:].copy()
    tagged = bibtex(folder)
    yield "bibtex, CSR", tagged.X, tagged.y.astype(float)


def race_targets(name: str, X: Any, Y: np.ndarray, ours: Any, theirs: Any) -> None:
    runs = 1 if sp.issparse(X) else 7
    own, other = (best_of(runs, functools.partial(each.fit, X, Y)) for each in (ours, theirs))
    if not ours.model_.report.converged:
        raise SystemExit(f"The fit is not optimal on {name}.")
    print(f"| {name} | {Y.shape[1]} | {own:.3g} | {other:.3g} | {other / own:.2f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data sets")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=[*LABELLED, "targets"], help="by default, all")
    args = parser.parse_args()
    chosen, threads = args.only or [*LABELLED, "targets"], args.threads
    if labelled := [name for name in chosen if name in LABELLED]:
        print("| Data | Labels | Fit, s | Predict, s | Pickle, MB |\n|---|---|---|---|---|")
    for name in labelled:
        race_labels(name, LABELLED[name](args.data), threads)
    if "targets" not in chosen:
        return
    print("\n| Data | Targets | svmcore, s | scikit-learn, s | Ratio |\n|---|---|---|---|---|")
    with threadpool_limits(threads):
        problems = list(target_problems(args.data))
        for name, X, Y in problems:
            race_targets(name, X, Y, svmcore.Ridge(n_jobs=threads), linear_model.Ridge(0.5))
        name, X, Y = problems[0]
        least_squares = svmcore.LeastSquares(n_jobs=threads), linear_model.LinearRegression()
        race_targets(f"`LeastSquares`, {name}", X, Y, *least_squares)
        ours = svmcore.Ridge(kernel="rbf", gamma=0.01, n_jobs=threads)
        theirs = kernel_ridge.KernelRidge(0.5, kernel="rbf", gamma=0.01)
        race_targets("RBF kernel, 3,000 × 100", X[:3000], Y[:3000], ours, theirs)


if __name__ == "__main__":
    main()
