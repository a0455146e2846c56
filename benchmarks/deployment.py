"""Compression to a twentieth of the vectors, and the time and memory of ONNX graphs."""

import argparse
import functools
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize  # noqa: F401  (so that its import is not timed)
import scipy.sparse as sp

import svmcore

from . import datasets as ds
from .files import best_of
from .outputs import timed
from .workloads import WORKLOADS, Workload

CHOICES = WORKLOADS | {"usps": Workload("usps", "other", ds.usps, {"C": 10})}
USUAL = ["a9a", "ijcnn1", "california", "noisy", "w8a", "usps", "letter", "reuters", "one-class"]
ROWS = 5000


def compression_row(name: str, fitted: Any, seconds: float, data: ds.Split) -> str:
    model = fitted.model_
    compress = functools.partial(model.compress, n_jobs=fitted.n_jobs)
    own_seconds, small = timed(compress, len(model.support) // 20, data.X)
    if hasattr(fitted, "score"):
        scores = [
            type(fitted).from_model(m).score(data.X_test, data.y_test) for m in (model, small)
        ]
    else:
        scores = [1, np.mean(small.predict(data.X_test) == model.predict(data.X_test))]
    counts = f"{len(model.support):,} | {len(small.support)}"
    return (
        f"| {name} | {counts} | {scores[0]:.4f} | {scores[1]:.4f} | {own_seconds / seconds:.1f} |"
    )


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def serve(graph: bytes, rows: np.ndarray, threads: int) -> tuple[float, float, np.ndarray]:
    """The seconds, the megabytes that a run adds to the session, and the predictions."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts afresh
    before = _megabytes("VmRSS")
    predictions = session.run(["prediction"], {"X": rows})[0]
    memory = _megabytes("VmHWM") - before
    return best_of(3, lambda: session.run(None, {"X": rows})), memory, predictions


def onnx_row(name: str, fitted: Any, data: ds.Split) -> str:
    X = data.X_test[:ROWS].astype(np.float32)
    expected, own = fitted.predict(X), best_of(3, lambda: fitted.predict(X))
    cells = [name, f"{own:.3f}"]
    for dtype in ("float32", "float64"):
        graph = svmcore.io.to_onnx(fitted, dtype=dtype).SerializeToString()
        rows = (X.toarray() if sp.issparse(X) else X).astype(dtype)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, memory, found = pool.submit(serve, graph, rows, fitted.n_jobs).result()
        if np.abs(found - expected).max() > 5e-3:
            raise SystemExit(f"The {dtype} graph disagrees with its model on {name}.")
        cells += [f"{seconds / own:.1f}×", f"{memory:.0f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data sets")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--workloads", nargs="+", choices=CHOICES, default=USUAL, metavar="NAME")
    args = parser.parse_args()
    print("| Data | Vectors | Kept | Score | Compressed | Time, in fits |\n" + "|---" * 6 + "|")
    models = {}
    for name in args.workloads:
        workload = CHOICES[name]
        data = workload.load(args.data)
        fitted = getattr(svmcore, workload.estimator)(**workload.parameters, n_jobs=args.threads)
        seconds = timed(fitted.fit, data.X, data.y)[0]
        models[name] = fitted, data
        print(compression_row(name, fitted, seconds, data), flush=True)
    print("\n| Data | `predict`, s | float32 | MB | float64 | MB |\n" + "|---" * 6 + "|")
    for name, (fitted, data) in models.items():
        print(onnx_row(name, fitted, data), flush=True)


if __name__ == "__main__":
    main()
