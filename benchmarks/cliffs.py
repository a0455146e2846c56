"""What small changes to a problem cost: `python -m benchmarks.cliffs --data FOLDER`.

Each change leaves the problem the same, or nearly. Times are the processor's, on one thread.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import svmcore
from svmcore.kernels import RBF, Laplacian, Linear

from . import workloads
from .runner import note, parser_with_data, require_data
from .tables import figure, markdown

_USUAL = ("covtype:30000", "ijcnn1", "skin", "california", "a9a", "sector")
Change = tuple[str, Any, np.ndarray, Callable[[float], svmcore.kernels.Kernel]]


def _with_columns(X: Any, count: int, value: float) -> Any:
    extra = np.full((X.shape[0], count), value)
    return sp.hstack([X, sp.csr_matrix(extra)], "csr") if sp.issparse(X) else np.hstack([X, extra])


def _with_cells(X: Any, count: int, value: float) -> Any:
    changed = X.tolil() if sp.issparse(X) else X.copy()
    changed[np.arange(count), np.arange(count) % min(X.shape[1], 3)] = value
    return changed.tocsr() if sp.issparse(X) else changed


def changes(X: Any, y: np.ndarray) -> Iterator[Change]:
    yield "none", X, y, RBF
    yield "11 columns of zeros", _with_columns(X, 11, 0), y, RBF
    yield "200 columns of ones", _with_columns(X, 200, 1), y, RBF
    yield "one cell of 60", _with_cells(X, 1, 60), y, RBF
    yield "100 cells of -999,999", _with_cells(X, 100, -999_999), y, RBF
    yield "1.0 * RBF", X, y, lambda gamma: 1.0 * RBF(gamma)
    yield "RBF * RBF", X, y, lambda gamma: RBF(gamma / 4) * RBF(3 * gamma / 4)
    yield "RBF + a little RBF", X, y, lambda gamma: RBF(gamma) + 1e-3 * RBF(2 * gamma)
    yield "RBF + a little Linear", X, y, lambda gamma: RBF(gamma) + 1e-3 * Linear()
    yield "RBF * a flat Laplacian", X, y, lambda gamma: RBF(gamma) * Laplacian(1e-3)
    if 2 < len(classes := np.unique(y)) < len(y) / 20:
        yield "six classes as one", X, np.where(np.isin(y, classes[:6]), classes[0], y), RBF


def rows(name: str, folder: Path) -> Iterator[list[str]]:
    workload = workloads.find(name)
    data, plain = workload.load(folder), 0.0
    options = dict(workload.parameters)
    gamma, task = options.pop("gamma"), workload.estimator.lower()
    for change, X, y, kernel in changes(data.X, data.y):
        if task == "svr" and y is not data.y:
            continue
        note(f"{name}: {change}")
        began = time.process_time()
        report = svmcore.train(X, y, task=task, kernel=kernel(gamma), n_jobs=1, **options).report
        seconds = time.process_time() - began
        plain = plain or seconds
        chosen = f"{getattr(report, 'method', '')} {report.precision}"
        yield [name, change, figure(seconds), f"{seconds / plain:.2f}", chosen, report.status]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--workloads", nargs="+", default=_USUAL, metavar="NAME")
    options = parser.parse_args()
    require_data(parser, options.data)
    header = ["Workload", "Change", "Fit, s", "Ratio", "Method", "Status"]
    print(markdown(header, [row for name in options.workloads for row in rows(name, options.data)]))


if __name__ == "__main__":
    main()
