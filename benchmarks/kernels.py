"""Kernels beyond the usual four: python -m benchmarks.kernels --data FOLDER"""

import argparse
import functools
import lzma
import multiprocessing
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_validate

import svmcore
from svmcore import kernels as k

from . import datasets
from .contestant import memory_mb, reset_peak_memory

Table = Iterator[tuple[Any, ...]]
ROWS = 20_000
LAPLACIAN: dict[str, Any] = {"C": 8, "cache_size": 200}
LAPLACIAN_GAMMA = 0.5


def ijcnn1(folder: Path) -> datasets.Split:
    return datasets.sample(*datasets.libsvm_file(folder / "ijcnn1.xz", 22, dense=True), ROWS)


def nanoseconds_a_value(model: svmcore.Model, X: np.ndarray) -> list[float]:
    """On the clock, for each kernel value: in the fit, in decision_function and in predict."""
    costs = [model.report.seconds / model.report.kernel_values]
    for method in (model.decision_function, model.predict):
        start = time.perf_counter()
        method(X)
        costs.append((time.perf_counter() - start) / (len(X) * len(model.support)))
    return [1e9 * cost for cost in costs]


def cost_of_a_value(folder: Path) -> Table:
    """The least of seven runs. With a tiny weight on Linear, the fit takes the steps of RBF."""
    yield "Data", "Kernel", "Steps", "Whole fit", "`decision_function`", "`predict`"
    digits = datasets.usps(folder)
    odd = datasets.Split(digits.X, digits.y % 2, digits.X_test, digits.y_test % 2)
    for name, data, gamma in [("ijcnn1", ijcnn1(folder), 0.5), ("usps, odd or even", odd, 0.008)]:
        kernels = [k.RBF(gamma), k.RBF(gamma) + 1e-4 * k.Linear(), k.RBF(gamma) + k.Linear()]
        runs = []
        for _ in range(7):  # in turns, so that a slow spell of the machine hits all alike
            models = [svmcore.train(data.X, data.y, kernel=kernel) for kernel in kernels]
            runs.append([nanoseconds_a_value(model, data.X_test) for model in models])
        least = np.min(runs, axis=0)
        for model, costs in zip(models, least, strict=True):
            cells = (f"{a:.2f} ns, {a / b:.2f}×" for a, b in zip(costs, least[0], strict=True))
            yield name, f"`{model.kernel!r}`", f"{model.report.iterations:,}", *cells


def fit_laplacian(library: str, folder: Path) -> tuple[float, float, float, float]:
    """Seconds, the process's peak in MB, and the gap and test score recomputed without svmcore."""
    data = ijcnn1(folder)
    function = functools.partial(laplacian_kernel, gamma=LAPLACIAN_GAMMA)
    estimator = (
        svmcore.SVC(kernel=k.Laplacian(LAPLACIAN_GAMMA), **LAPLACIAN)
        if library == "svmcore"
        else svm.SVC(kernel=function, **LAPLACIAN)
    )
    reset_peak_memory()
    start = time.perf_counter()
    estimator.fit(data.X, data.y)
    seconds, peak = time.perf_counter() - start, memory_mb("VmHWM")

    vectors, coef = data.X[estimator.support_], estimator.dual_coef_[0]
    signed = np.zeros(ROWS)
    signed[estimator.support_] = coef
    gradient = function(data.X, vectors) @ coef - data.y
    can_rise = signed < np.where(data.y > 0, LAPLACIAN["C"], 0)
    can_fall = signed > np.where(data.y > 0, 0, -LAPLACIAN["C"])
    gap = gradient[can_fall].max() - gradient[can_rise].min()
    predicted = np.sign(function(data.X_test, vectors) @ coef + estimator.intercept_)
    return seconds, peak, gap, float(np.mean(predicted == data.y_test))


def laplacian(folder: Path) -> Table:
    yield "Laplacian on ijcnn1", "Fit, s", "Peak of the process, MB", "Gap", "Test score"
    for library in ("svmcore", "scikit-learn"):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            seconds, peak, gap, score = fresh.apply(fit_laplacian, (library, folder))
        yield library, f"{seconds:.2f}", f"{peak:,.0f}", f"{gap:.1e}", f"{score:.4f}"


def fingerprints(folder: Path) -> Table:
    """The least of three runs, taken in turns."""
    yield "Kernel on hiv, C = 1", "Fit, s", "`decision_function`, s", "Support vectors", "ROC AUC"
    data = datasets.hiv(folder)
    kernels = [k.RBF(), k.Tanimoto(), k.Tanimoto(counts="minmax")]
    runs = []
    for kernel in kernels * 3:
        model = svmcore.train(data.X, data.y, kernel=kernel)
        start = time.perf_counter()
        values = model.decision_function(data.X_test)
        seconds = time.perf_counter() - start
        area = roc_auc_score(data.y_test, values)
        runs.append([model.report.seconds, seconds, len(model.support), area])
    least = np.reshape(runs, (3, len(kernels), -1)).min(axis=0)
    for kernel, (fit, decide, vectors, area) in zip(kernels, least, strict=True):
        yield f"`{kernel!r}`", f"{fit:.2f}", f"{decide:.2f}", f"{vectors:,.0f}", f"{area:.4f}"


def splice(folder: Path) -> Table:
    yield "Kernel on splice, C = 1", "Five-fold accuracy", "Without repeats", "Fit of a fold, s"
    with lzma.open(folder / "splice.tsv.xz", "rt") as stream:
        y, _, X = np.array([line.split() for line in stream][1:]).T
    distinct = np.sort(np.unique(X, return_index=True)[1])
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for label, kernel in {
        "WeightedDegree(1)": k.WeightedDegree(1),
        "WeightedDegree(3)": k.WeightedDegree(3),
        "WeightedDegree(8)": k.WeightedDegree(8),
        "Fisher(1, positional=True)": k.Fisher(1, positional=True, alphabet="ACGT"),
        "Fisher(2)": k.Fisher(2, alphabet="ACGT"),
        "Spectrum(5)": k.Spectrum(5),
        "Mismatch(5, 1)": k.Mismatch(5, 1, alphabet="ACGT"),
    }.items():
        whole, unique = (
            cross_validate(svmcore.SVC(kernel=kernel), X[rows], y[rows], cv=folds)
            for rows in (slice(None), distinct)
        )
        scores = (f"{found['test_score'].mean():.4f}" for found in (whole, unique))
        yield f"`{label}`", *scores, f"{whole['fit_time'].mean():.2f}"


def bounds(folder: Path) -> Table:
    yield "heart_scale, gamma = 1/13", "True error", "`xi_alpha`", "`support_share`", "4 R²/M² / n"
    X, y = datasets.libsvm_file(folder / "heart_scale.xz", 13, dense=True)
    for C in (0.1, 1, 100, np.inf):
        estimator = svmcore.SVC(C=C, gamma=1 / 13)
        error = 1 - cross_validate(estimator, X, y, cv=LeaveOneOut())["test_score"].mean()
        found = svmcore.diagnostics.bounds(estimator.fit(X, y), X, y)
        shares = (f"{share:.3f}" for share in (error, found.xi_alpha, found.support_share))
        yield (
            f"C = {C:g}",
            *shares,
            f"{4 * found.radius_margin / len(y):.1f}" if np.isinf(C) else "",
        )


PARTS = {
    "values": cost_of_a_value,
    "laplacian": laplacian,
    "fingerprints": fingerprints,
    "splice": splice,
    "bounds": bounds,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for part in arguments.only:
        for number, cells in enumerate(PARTS[part](arguments.data)):
            print("|", " | ".join(cells), "|", flush=True)
            if number == 0:
                print("|" + "---|" * len(cells))
        print()


if __name__ == "__main__":
    main()
