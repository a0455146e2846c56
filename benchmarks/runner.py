"""Runs contestants by the rules of the race, and calls the referee on what they leave."""

import argparse
import importlib.util
import json
import math
import pickle
import platform
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import referee
from .contestant import MODULES
from .results import USUAL_LIMIT, Results, Run
from .workloads import Workload

ROOT = Path(__file__).resolve().parents[1]
PEERS = ("oneDAL", "scikit-learn")
_REPEAT_BELOW_SECONDS = 5


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared" / "data",
        metavar="FOLDER",
        help="the folder of the data sets (default: ../shared/data)",
    )
    return parser


def require_data(parser: argparse.ArgumentParser, folder: Path) -> None:
    if not folder.is_dir():
        parser.error(f"--data must be the folder of the data sets, but {folder} is no folder.")


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def installed(library: str) -> bool:
    return importlib.util.find_spec(MODULES[library].partition(".")[0]) is not None


def describe_machine() -> Run:
    """The processor, and the rate at which NumPy multiplies float32 matrices on all its cores."""
    import svmcore

    size = 2048
    A, B, out = np.random.default_rng(0).random((3, size, size), np.float32)
    seconds = min(timeit.repeat(lambda: np.matmul(A, B, out=out), number=1, repeat=6))
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    config = svmcore.build_config()
    processor = names[0] if names else platform.machine()
    return {
        "machine": f"{config['threads']} cores of {processor}, {config['simd']}",
        "gflops": 2 * size**3 / seconds / 1e9,
    }


def launch(
    workload: Workload,
    library: str,
    data: Path,
    *,
    cache: float | None,
    form: str = "as held",
    limit: float | None = None,
    predict_limit: float | None = None,
    solutions: Path | None = None,
    **options: Any,
) -> Run:
    """One fit in a fresh process. Given a folder for `solutions`, it also predicts."""
    run: Run = {"workload": workload.name, "library": library, "form": form, "cache": cache}
    entry = run | {"data": str(data.resolve()), "solution": None}
    entry["options"] = {"cache_size": cache, **options}
    if solutions is not None:
        solutions.mkdir(parents=True, exist_ok=True)
        entry["solution"] = str(solutions / f"{workload.name}-{library}-{time.time_ns()}.pickle")
    command = [sys.executable, "-m", "benchmarks.contestant", json.dumps(entry)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        ran_out = _follow(process, run, {"started": limit, "fit": predict_limit})
    if ran_out:
        run.update({"predict_limit": predict_limit} if "fit" in run else {"limit": limit})
    elif process.returncode != 0:
        run["error"] = f"exit status {process.returncode}"
    outcome = f"{run['fit']:.3f} s" if "fit" in run else run.get("error", "stopped")
    note(f"{workload.name}: {library} ({form}, {entry['options']}): {outcome}")
    return run


def _follow(process: "subprocess.Popen[str]", run: Run, limits: dict[str, float | None]) -> bool:
    """Gather what a contestant tells. Each fact in `limits` starts a new clock. Did one run out?"""
    ran_out = threading.Event()

    def stop() -> None:
        ran_out.set()
        process.kill()

    timer = threading.Timer(0, stop)
    try:
        for line in process.stdout or ():
            facts = json.loads(line) if line.startswith('{"') else {}
            run.update(facts)
            for limit in (limits[name] for name in limits if name in facts):
                timer.cancel()
                if limit is not None:
                    timer = threading.Timer(limit, stop)
                    timer.start()
    except BaseException:
        process.kill()
        raise
    finally:
        timer.cancel()
    return ran_out.is_set()


def time_svmcore(workload: Workload, data: Path, **options: Any) -> Run:
    """One run, or for a short fit the median of three."""

    def once() -> Run:
        return launch(workload, "svmcore", data, cache=workload.cache_size, **options)

    runs = [once()]
    if runs[0].get("fit", math.inf) < _REPEAT_BELOW_SECONDS:
        runs += [once(), once()]
    runs.sort(key=lambda run: run.get("fit", math.inf))
    return next((run for run in runs if "error" in run), runs[len(runs) // 2])


def input_forms(workload: Workload, peer: str) -> list[str]:
    """The forms worth trying, the usual winner first."""
    if peer == "scikit-learn":
        return ["as held", "dense float64"] if workload.storage == "sparse" else ["as held"]
    if workload.estimator == "OneClassSVM":  # oneDAL has none
        return []
    return ["csr float32" if workload.storage == "wide" else "dense float32"]


def time_library(
    results: Results,
    workload: Workload,
    library: str,
    data: Path,
    *,
    caches: Sequence[float],
    limit: float = USUAL_LIMIT,
    most_forms: int | None = None,
) -> None:
    """Add a run of svmcore, or runs of those settings of a peer that `results` lacks."""
    solutions = results.path.with_name(f"{results.path.stem}-solutions")
    if library == "svmcore":
        results.add(time_svmcore(workload, data, solutions=solutions))
        return
    for form in input_forms(workload, library)[:most_forms]:
        for cache in caches:
            earlier = results.runs(workload.name, library).get((form, cache))
            to_beat = min(limit, results.best(workload.name, library).get("fit", limit))
            if earlier and _settles(earlier, to_beat):
                continue
            run = launch(
                workload,
                library,
                data,
                form=form,
                cache=cache,
                limit=to_beat,
                predict_limit=limit,
                solutions=solutions,
            )
            results.add(run)


def _settles(run: Run, limit: float) -> bool:
    """Whether running this setting again under `limit` could tell nothing new."""
    return "fit" in run or ("error" not in run and run.get("limit", USUAL_LIMIT) >= limit)


def judge(results: Results, workload: Workload, libraries: Sequence[str], data: Path) -> None:
    """Add the true gap of each library's best run, where it is not yet known."""
    runs = [results.best(workload.name, library) for library in libraries]
    waiting = [run for run in runs if "solution" in run and results.gap(run) is None]
    if not waiting:
        return
    split = workload.load(data)
    for run in waiting:
        fitted = SimpleNamespace(**pickle.loads(Path(run["solution"]).read_bytes()))
        gap = referee.true_gap(workload.estimator, fitted, split.X, split.y, workload.parameters)
        results.add({"solution": run["solution"], "gap": gap})
        note(f"{workload.name}: {run['library']}'s true gap is {gap:.2e}")
