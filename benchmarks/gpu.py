"""The checks and timings of the GPU path: `python -m benchmarks.gpu --data FOLDER`.

It runs the tests that need a GPU, then fits each workload there and on the CPU, and has the referee
judge the GPU's solution. The exit status is 0 only if all checks pass.
"""

import argparse
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import svmcore
from svmcore import _device

from .contestant import score
from .datasets import Split
from .referee import true_gap
from .workloads import WORKLOADS, Workload

TESTS = Path(__file__).resolve().parents[1] / "tests" / "gpu"
DEFAULT_WORKLOADS = ["ijcnn1", "a9a", "letter", "california", "fashion-full", "covtype-full"]
TOL = 1e-3
PREDICTION_ERROR = 1e-8  # between the two devices' float64 decision values, relative to the largest
COLUMNS = (
    "workload",
    "device fit s",
    "CPU fit s",
    "device predict s",
    "CPU predict s",
    "device score",
    "CPU score",
    "true gap",
    "checks",
)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    start = time.perf_counter()
    result = function(*arguments)  # it returns host arrays, so the device has finished
    return result, f"{time.perf_counter() - start:.3f}"


def describe(device: Any) -> str:
    with _device.using(device) as opened:
        assert opened is not None
        if opened.xp is np:
            return "NumPy on the host, which is no GPU"
        cupy: Any = opened.xp
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)
        size = card["totalGlobalMem"] / 2**30
        return f"{card['name'].decode()}, {size:.0f} GB, CuPy {cupy.__version__}"


def measure(workload: Workload, data: Split, device: Any) -> tuple[list[str], bool]:
    """One row of the table, and whether its checks pass."""
    parameters = workload.parameters | {"tol": TOL}
    estimator = getattr(svmcore, workload.estimator)
    on_device = estimator(device=device, **parameters)
    on_cpu = estimator(cache_size=workload.cache_size, **parameters)
    # The first fit starts CUDA and compiles kernels, which a process does once.
    some = slice(None, None, max(len(data.y) // 1000, 1))
    on_device.fit(data.X[some], data.y[some]).predict(data.X_test[:10])

    fits = [timed(model.fit, data.X, data.y)[1] for model in (on_device, on_cpu)]
    predictions = [timed(model.predict, data.X_test) for model in (on_device, on_cpu)]
    scores = [f"{score(workload.estimator, found, data.y_test):.4f}" for found, _ in predictions]

    model = on_device.model_
    gap = true_gap(workload.estimator, on_device, data.X, data.y, parameters)
    here, there = (model.decision_function(data.X_test, device=place) for place in ("cpu", device))
    checks = {
        "status": model.report.converged,
        "gap": gap <= TOL,
        "prediction": np.abs(here - there).max() <= PREDICTION_ERROR * np.abs(here).max(),
    }
    failed = [name for name, holds in checks.items() if not holds]
    verdict = f"FAILED: {', '.join(failed)}" if failed else "pass"
    seconds = [seconds for _, seconds in predictions]
    return [workload.name, *fits, *seconds, *scores, f"{gap:.2e}", verdict], not failed


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data sets")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=DEFAULT_WORKLOADS)
    parser.add_argument("--on-host", action="store_true", help="put NumPy in the GPU's place")
    parser.add_argument("--no-tests", action="store_true", help="only the workloads")
    options = parser.parse_args(arguments)
    device = _device.Device() if options.on_host else "cuda"
    try:
        hardware = describe(device)
    except (ImportError, RuntimeError) as error:  # otherwise all the tests would skip, and pass
        print(f"{error}\nWithout a GPU, --on-host tries this command out.", file=sys.stderr)
        return 2

    passed = True
    if not options.no_tests:
        chosen = "numpy" if options.on_host else "real_gpu"
        command = [sys.executable, "-m", "pytest", "-q", str(TESTS), "-k", chosen]
        passed = subprocess.run(command, check=False, stdout=sys.stderr).returncode == 0
        print(f"Tests: {'pass' if passed else 'FAILED'}.")
    config = svmcore.build_config()
    cpu = f"{config['threads']} threads, {platform.machine()}, {config['simd']}"
    print(f"Device: {hardware}. CPU: {cpu}.\n")
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    for name in options.workloads:
        try:
            data = WORKLOADS[name].load(options.data)
        except FileNotFoundError as error:
            cells, sound = [name, *[""] * (len(COLUMNS) - 2), f"FAILED: no {error.filename}"], False
        else:
            cells, sound = measure(WORKLOADS[name], data, device)
        print_row(cells)
        passed &= sound
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
