"""The checks and timings of the GPU path. `tools/gpu_check.sh` builds svmcore and runs this.

It runs the tests that need a GPU, then fits each workload there and on the CPU, and has the referee
judge the GPU's solution. The exit status is 0 only if all checks were made, and pass.

With --count it needs no GPU and times nothing. It runs the CUDA source on the host, which is slow,
and counts the work.
"""

import argparse
import math
import platform
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import svmcore
from svmcore import _device

from . import datasets, workloads
from .contestant import score
from .datasets import Split
from .host_cuda import host_cupy
from .referee import true_gap
from .workloads import Workload

TESTS = Path(__file__).resolve().parents[1] / "tests" / "gpu"
TOL = 1e-3
PREDICTION_ERROR = 1e-8  # between the two devices' float64 decision values, relative to the largest
TESTS_SHARE = 0.4  # of all the time
FIT_SHARE = 0.15  # of the time that is left, for each of a workload's two fits
COLUMNS = (
    "workload",
    "device fit s",
    "device predict s",
    "device score",
    "CPU fit s",
    "CPU predict s",
    "CPU score",
    "true gap",
    "checks",
)
# A batch is one round of each problem in progress. Its slowest tile's steps are "in a row".
COUNTS = ("batches", "tiles", "tiles on the host", "steps in a row", "launches", "waits")
COUNT_COLUMNS = ("workload", *COUNTS, "MB up", "MB down", "kernel values", "true gap", "checks")


def clouds(rows: int, features: int, classes: int) -> Split:
    """Each class is three overlapping clouds in twelve directions."""
    rng = np.random.RandomState(5)
    cloud = rng.randint(3 * classes, size=rows + 10_000)
    latent = rng.randn(3 * classes, 12)[cloud] + 0.6 * rng.randn(len(cloud), 12)
    X = latent @ rng.randn(12, features) + rng.randn(len(cloud), features)
    return datasets.sample(X / np.sqrt(12 * features), cloud % classes, rows)


def terrain(rows: int) -> Split:
    """Shaped like covtype: ten numbers, 44 indicators, and a boundary with fine detail."""
    rng = np.random.RandomState(6)
    place = rng.rand(rows + 10_000, 5)
    numbers = 0.5 + 0.3 * np.sin(place @ rng.randn(5, 10) * 1.5 + rng.rand(10) * 6)
    soil = ((place[:, None, :2] - rng.rand(40, 2)) ** 2).sum(axis=2).argmin(axis=1)
    X = np.hstack([numbers, np.eye(4)[(4 * place[:, 2]).astype(int)], np.eye(40)[soil]])
    height = np.sin(place @ rng.randn(5, 20) * 7).sum(axis=1) + 0.3 * rng.randn(len(X))
    return datasets.sample(X, np.where(height > 0, 1, -1), rows)


_GENERATED = [  # the quickest first
    Workload("many-classes", "gpu", lambda _: clouds(20_000, 16, 26), {"C": 10, "gamma": 1}),
    workloads.WORKLOADS["noisy"],
    Workload(
        "noisy-nu", "gpu", lambda _: datasets.noisy(30_000), {"nu": 0.7, "gamma": 0.05}, "NuSVC"
    ),
    Workload("wide", "gpu", lambda _: clouds(30_000, 784, 10), {"C": 10, "gamma": 1}),
    Workload("terrain-400k", "gpu", lambda _: terrain(400_000), {"C": 32, "gamma": 32}),
    Workload(
        "regression-200k",
        "gpu",
        lambda _: datasets.friedman(200_000),
        {"C": 3, "gamma": 0.5, "epsilon": 0.1},
        "SVR",
    ),
]
GENERATED = {workload.name: workload for workload in _GENERATED}


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = function(*arguments)  # it returns host arrays, so the device has finished
    return result, time.perf_counter() - start


def describe() -> str:
    with _device.using("cuda"):
        cupy = sys.modules["cupy"]
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)
    size = card["totalGlobalMem"] / 2**30
    return f"{card['name'].decode()}, {size:.0f} GB, CuPy {cupy.__version__}"


def tests_pass(seconds: float) -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", str(TESTS), "-k", "real_gpu"]
    try:
        return subprocess.run(command, check=False, timeout=seconds).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"\nThe tests did not end in {seconds:.0f} s.")
        return False


@contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Unlike max_time, an alarm does not make a fit solve samples first."""

    def ring(*_: object) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def race(workload: Workload, model: Any, data: Split) -> list[str]:
    """The seconds to fit and to predict, and the score."""
    _, fitting = timed(model.fit, data.X, data.y)
    found, predicting = timed(model.predict, data.X_test)
    quality = score(workload.estimator, found, data.y_test)
    return [f"{fitting:.3f}", f"{predicting:.3f}", f"{quality:.4f}"]


def measure(workload: Workload, data: Split, seconds: float) -> list[str]:
    """The cells of one row of the table, after the name."""
    parameters = workload.parameters | {"tol": TOL}
    estimator = getattr(svmcore, workload.estimator)
    on_device = estimator(device="cuda", **parameters)
    # The first fit starts CUDA and compiles kernels, which a process does once.
    some = slice(None, None, max(len(data.y) // 10_000, 1))
    on_device.fit(data.X[some], data.y[some]).predict(data.X_test[:10])
    with at_most(FIT_SHARE * seconds):
        cells = race(workload, on_device, data)
    try:
        with at_most(FIT_SHARE * seconds):
            cells += race(workload, estimator(cache_size=workload.cache_size, **parameters), data)
    except TimeoutError:
        cells += [f"over {FIT_SHARE * seconds:.0f}", "", ""]

    model = on_device.model_
    with at_most((1 - 2 * FIT_SHARE) * seconds):
        gap = true_gap(workload.estimator, on_device, data.X, data.y, parameters)
    here, there = (model.decision_function(data.X_test, device=place) for place in ("cpu", "cuda"))
    checks = {
        "status": model.report.converged,
        "gap": gap <= TOL,
        "prediction": np.abs(here - there).max() <= PREDICTION_ERROR * np.abs(here).max(),
    }
    failed = [name for name, holds in checks.items() if not holds]
    verdict = f"FAILED: {', '.join(failed)}" if failed else "pass"
    return [*cells, f"{gap:.2e}", verdict]


def count(workload: Workload, data: Split) -> list[str]:
    parameters, device = workload.parameters | {"tol": TOL}, _device.Device()
    fitted = getattr(svmcore, workload.estimator)(device=device, **parameters).fit(data.X, data.y)
    gap = true_gap(workload.estimator, fitted, data.X, data.y, parameters)
    return [
        *(str(device.traffic[name]) for name in COUNTS),
        *(f"{device.traffic[name] / 2**20:.2f}" for name in ("bytes up", "bytes down")),
        f"{fitted.model_.report.kernel_values:.2e}",
        f"{gap:.2e}",
        "pass" if fitted.model_.report.converged and gap <= TOL else "FAILED",
    ]


def row_of(workload: Workload, folder: Path, seconds_left: float, counts: bool) -> list[str]:
    if seconds_left <= 0:
        return ["FAILED: no time was left"]
    try:
        data = workload.load(folder)
        return count(workload, data) if counts else measure(workload, data, seconds_left)
    except FileNotFoundError as error:
        return [f"FAILED: no {error.filename}"]
    except Exception as error:  # the other workloads may still tell something
        traceback.print_exc()
        return [f"FAILED: {type(error).__name__}"]


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--workloads", nargs="+", default=GENERATED, help="generated by default")
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of public data sets")
    parser.add_argument("--seconds", type=float, default=540, help="the time for everything")
    parser.add_argument("--no-tests", action="store_true", help="only the workloads")
    parser.add_argument("--count", action="store_true", help="count the work, with no GPU")
    options = parser.parse_args(arguments)
    end = math.inf if options.count else time.perf_counter() + options.seconds
    if options.count:
        sys.modules["cupy"] = host_cupy()
    try:
        chosen = [GENERATED.get(name) or workloads.find(name) for name in options.workloads]
        hardware = describe()
    except (ImportError, RuntimeError, ValueError) as error:  # else the tests would skip, and pass
        print(error, file=sys.stderr)
        return 2

    passed = options.count or options.no_tests or tests_pass(TESTS_SHARE * options.seconds)
    if not options.count:
        config = svmcore.build_config()
        cpu = f"{config['threads']} threads, {platform.machine()}, {config['simd']}"
        tests = "not run" if options.no_tests else "pass" if passed else "FAILED"
        print(f"Device: {hardware}. CPU: {cpu}. Tests: {tests}.\n")
    columns = COUNT_COLUMNS if options.count else COLUMNS
    print_row(columns)
    print_row(["---"] * len(columns))
    for workload in chosen:
        cells = row_of(workload, options.data, end - time.perf_counter(), options.count)
        print_row([workload.name, *[""] * (len(columns) - 1 - len(cells)), *cells])
        passed &= cells[-1] == "pass"
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
