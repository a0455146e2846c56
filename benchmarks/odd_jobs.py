"""Jobs beside the race, each against its best peer: `python -m benchmarks.odd_jobs --data FOLDER`.

Times are the least of three, on one thread. oneDAL takes part where it is installed.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

import svmcore

from . import datasets as ds
from .runner import note, parser_with_data, require_data
from .tables import figure, markdown

Pair = tuple[Callable[[], object], Callable[[], object]]


def _fits(ours: Any, peer: Any, X: Any, y: np.ndarray) -> Pair:
    return lambda: ours.set_params(n_jobs=1).fit(X, y), lambda: peer.fit(X, y)


def _calls(method: str, ours: Any, peer: Any, data: ds.Split) -> Pair:
    for fit in _fits(ours, peer, data.X, data.y):
        fit()
    return lambda: getattr(ours, method)(data.X_test), lambda: getattr(peer, method)(data.X_test)


def _wide(rows: int, features: int, classes: int = 2) -> ds.Split:
    rng = np.random.RandomState(0)
    X = rng.randn(rows + 2000, features)
    return ds.sample(X, (X[:, :200] @ rng.randn(200, classes)).argmax(axis=1), rows)


def _logistic(data: ds.Split, C: float, solver: str) -> Pair:
    """The peer gets the loosest tolerance at which its objective is within 1e-6 of ours."""

    def objective(fitted: Any) -> float:
        chosen = fitted.predict_proba(data.X)[np.arange(len(data.y)), data.y].astype(float)
        return float((fitted.coef_.astype(float) ** 2).sum() / 2 - C * np.log(chosen).sum())

    ours = svmcore.LogisticRegression(C=C).fit(data.X, data.y)
    for tol in 10.0 ** -np.arange(4, 10):
        peer = linear_model.LogisticRegression(C=C, solver=solver, tol=tol, max_iter=10_000)
        if objective(peer.fit(data.X, data.y)) <= (1 + 1e-6) * objective(ours):
            break
    return _fits(ours, peer, data.X, data.y)


def _linear_kernel(X: Any, y: np.ndarray, *, probability: bool = False) -> Pair:
    peer = svm.SVC(kernel="linear")
    peer = CalibratedClassifierCV(peer, ensemble=False) if probability else peer
    return _fits(svmcore.SVC(kernel="linear", probability=probability), peer, X, y)


def _zeros_and_ones(folder: Path) -> ds.Pair:
    data = ds.usps(folder)
    return data.X[data.y < 2], data.y[data.y < 2]


def _many_probabilities() -> Pair:
    X, y = make_blobs(4000, 10, centers=100, cluster_std=3, random_state=0)
    data = ds.sample(X, y, 2000)
    return _calls("predict_proba", svmcore.SVC(probability=True), svm.SVC(probability=True), data)


def _linear_prediction(classes: int) -> Pair:
    data = _wide(300, 5000, classes)
    return _calls("predict", svmcore.LinearSVC(), svm.LinearSVC(), data)


def _wide_fit() -> Pair:
    from sklearnex.svm import SVC

    data = ds.embeddings(3000, 4096)
    return _fits(svmcore.SVC(C=10, gamma=1), SVC(C=10, gamma=1), data.X, data.y)


def _regression_on_images() -> Pair:
    from sklearnex.svm import SVR

    data = ds.fashion(5000)
    data = ds.Split(data.X.astype("f4"), data.y / 9, data.X_test[:4000].astype("f4"), data.y_test)
    return _calls("predict", svmcore.SVR(gamma=0.01), SVR(gamma=0.01), data)


JOBS: dict[str, Callable[[Path], Pair]] = {
    "logistic-banking77": lambda folder: _logistic(ds.banking(folder), 10, "newton-cg"),
    "logistic-wide": lambda _: _logistic(_wide(200, 20_000), 1, "lbfgs"),
    "linear-kernel-usps": lambda folder: _linear_kernel(*_zeros_and_ones(folder)),
    "linear-kernel-usps-probabilities": lambda folder: _linear_kernel(
        *_zeros_and_ones(folder), probability=True
    ),
    "linear-kernel-blobs": lambda _: _linear_kernel(
        *make_blobs(20_000, 100, centers=10, random_state=0)
    ),
    "probabilities-100-classes": lambda _: _many_probabilities(),
    "linear-prediction": lambda _: _linear_prediction(2),
    "linear-prediction-10-classes": lambda _: _linear_prediction(10),
    "rbf-4096-features": lambda _: _wide_fit(),
    "svr-prediction-float32": lambda _: _regression_on_images(),
}


def _least_seconds(pair: Pair) -> list[float]:
    least = [np.inf, np.inf]
    for side in (0, 1) * 3:
        began = time.perf_counter()
        pair[side]()
        least[side] = min(least[side], time.perf_counter() - began)
    return least


def rows(names: list[str], folder: Path) -> Iterator[list[str]]:
    for name in names:
        note(name)
        try:
            with threadpool_limits(1):
                ours, peer = _least_seconds(JOBS[name](folder))
        except ImportError as missing:
            note(f"{name} is left out: {missing}")
            continue
        yield [name, figure(ours), figure(peer), f"{peer / ours:.2f}"]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS, metavar="NAME")
    options = parser.parse_args()
    require_data(parser, options.data)
    header = ["Job", "svmcore, s", "Peer, s", "Lead"]
    print(markdown(header, list(rows(options.jobs, options.data))))


if __name__ == "__main__":
    main()
