"""Race single-thread Dask workers against one local thread, by the clock and by processor time.

With more workers than cores the clock says nothing, so the critical path is put together from each
process's processor time: all of the client's and the scheduler's, the most that any worker spends
outside its shard (on the outer loop, on messages and in Dask), and for each round trip the
computing of its slowest shard. It leaves out the network.

An idle cluster spends processor time too, on heartbeats, monitors and timers. That *upkeep* goes by
the clock, which runs long where workers take turns at the cores, and no round waits for it. It is
measured just before the fit, and the path is given both without and with it.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

import svmcore

from . import referee, runner, workloads
from .dask_cluster import loopback_client
from .datasets import Split
from .tables import figure, markdown

IDLE_SECONDS = 3


@dataclass(frozen=True)
class Measured:
    """Processor times are by process: first this one, with client and scheduler, then workers."""

    fitted: Any
    seconds: float
    workers: list[str]
    spent: np.ndarray
    upkeep: np.ndarray  # what the idle cluster would have spent in as many seconds

    def critical_path(self, *, with_upkeep: bool = False) -> float:
        own, *others = self.spent if with_upkeep else self.spent - self.upkeep
        traffic = getattr(self.fitted, "traffic_", None)
        if traffic is None:
            return float(own + max(others, default=0))
        inside = [traffic.seconds_by_worker.get(worker, 0) for worker in self.workers]
        return float(own + np.subtract(others, inside).max() + traffic.seconds_working)


def measure(estimator: Any, X: Any, y: np.ndarray, pids: dict[str, int]) -> Measured:
    def times_of(action: Callable[[], object]) -> tuple[float, np.ndarray]:
        def clocks() -> np.ndarray:
            workers = (sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids.values())
            return np.array([time.perf_counter(), time.process_time(), *workers])

        before = clocks()
        action()
        passed = clocks() - before
        return passed[0], passed[1:]

    rates = np.zeros(1 + len(pids))
    if pids:
        time.sleep(1)  # for what came before to end
        seconds, spent = times_of(lambda: time.sleep(IDLE_SECONDS))
        rates[0], rates[1:] = spent[0] / seconds, spent[1:].mean() / seconds
    seconds, spent = times_of(lambda: estimator.fit(X, y))
    if not estimator.model_.report.converged:
        raise SystemExit(f"A fit ended with the status {estimator.model_.report.status}.")
    return Measured(estimator, seconds, list(pids), spent, rates * seconds)


def on_workers(client: Any, X: np.ndarray) -> Any:
    """The clock starts with a partition on each worker, as it does with X in local memory."""
    import dask.array as da

    workers = sorted(client.nthreads())
    parts = [
        da.from_delayed(client.scatter(block, workers=[w], hash=False), block.shape, block.dtype)
        for w, block in zip(workers, np.array_split(X, len(workers)), strict=True)
    ]
    return da.concatenate(parts)


def on_cluster(name: str, parameters: dict[str, Any], data: Split, workers: int) -> Measured:
    import dask

    import svmcore.distributed

    estimator = getattr(svmcore.distributed, name)
    # Dask's profiler runs by the clock, which here passes far more slowly than the workers' time.
    no_profiler = dask.config.set({"distributed.worker.profile.enabled": False})
    with no_profiler, loopback_client(workers) as client:
        few = 200 * workers
        first = parameters | ({"cell_size": 100} if name.startswith("Cell") else {})
        estimator(**first).fit(on_workers(client, data.X[:few]), data.y[:few])  # for imports
        X = on_workers(client, data.X)
        return measure(estimator(**parameters), X, data.y, client.run(os.getpid))


def column(run: Measured, local: Measured, data: Split) -> dict[str, str]:
    cells = {
        "Time on the clock, s": figure(run.seconds),
        "Critical path, s": figure(run.critical_path()),
        "One thread's time over that": f"{local.critical_path() / run.critical_path():.2f}",
        "Score": f"{run.fitted.score(data.X_test[:10_000], data.y_test[:10_000]):.4f}",
    }
    if run.workers:
        cells |= {
            "Critical path with Dask's upkeep, s": figure(run.critical_path(with_upkeep=True)),
            "Client and scheduler, with upkeep, s": figure(run.spent[0]),
            "Of that, upkeep, s": figure(run.upkeep[0]),
            "Busiest worker, with upkeep, s": figure(run.spent[1:].max()),
            "Median worker, with upkeep, s": figure(float(np.median(run.spent[1:]))),
            "A worker's upkeep, s": figure(run.upkeep[1]),
        }
    if traffic := getattr(run.fitted, "traffic_", None):
        trips = traffic.round_trips
        cells |= {
            "Slowest shards' computing, s": figure(traffic.seconds_working),
            "Round trips": f"{trips:,}",
            "Sent a round trip, kB": figure(traffic.bytes_sent / trips / 1e3),
            "Received a round trip, kB": figure(traffic.bytes_received / trips / 1e3),
            "Most copied rows on a worker": f"{traffic.shared_rows:,}",
        }
    return cells


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner.parser_with_data(__doc__)
    parser.add_argument("--workloads", nargs="+", default=["beijing-100k", "covtype:200000"])
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 16])
    parser.add_argument("--cells", action="store_true", help="fit CellSVC or CellSVR")
    parser.add_argument("--no-referee", action="store_true", help="it takes longer than the fits")
    options = parser.parse_args(arguments)
    runner.require_data(parser, options.data)
    for workload in workloads.select(options.workloads):
        data, parameters = workload.load(options.data), workload.parameters
        name = "Cell" * options.cells + workload.estimator
        local = measure(getattr(svmcore, name)(**parameters, n_jobs=1), data.X, data.y, {})
        columns = {"One thread": column(local, local, data)}
        for workers in options.workers:
            run = on_cluster(name, parameters, data, workers)
            cells = columns[f"{workers} workers"] = column(run, local, data)
            if not (options.cells or options.no_referee):
                gap = referee.true_gap(name, run.fitted, data.X, data.y, parameters)
                cells["Referee's gap"] = f"{gap:.2e}"
        rows = [[row, *(c.get(row, "") for c in columns.values())] for row in cells]
        print(markdown([workload.name, *columns], rows), flush=True)


if __name__ == "__main__":
    main()
