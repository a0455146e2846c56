"""Race single-thread Dask workers against one local thread, by the clock and by processor time.

With more workers than cores the clock says nothing, so the critical path is put together from each
process's processor time: the client's and the scheduler's, the most that any worker spends outside
its shard (on the outer loop, on messages and in Dask), and for each round trip the computing of its
slowest shard. It leaves out the network.

While the client only waits for a leader or for cells, its process runs the heartbeats and monitors
of the scheduler and of every nanny. Those go by the clock, which runs long where workers take turns
at the cores, and no round waits for them. So the path is given both without and with that time.
"""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import psutil

import svmcore

from . import referee, runner, workloads
from .dask_cluster import loopback_client
from .datasets import Split
from .tables import figure, markdown


@dataclass(frozen=True)
class Measured:
    fitted: Any
    seconds: float
    own_seconds: float  # the processor time of this process: the client and the scheduler
    worker_seconds: dict[str, float]
    waiting_seconds: float = 0.0  # of this process's, while the client only waited

    @property
    def critical_path(self) -> float:
        own = self.own_seconds - self.waiting_seconds
        traffic = getattr(self.fitted, "traffic_", None)
        if traffic is None:
            return own + max(self.worker_seconds.values(), default=0)
        inside = traffic.seconds_by_worker
        outside = max(spent - inside.get(w, 0) for w, spent in self.worker_seconds.items())
        return float(own + outside + traffic.seconds_working)


def measure(estimator: Any, X: Any, y: np.ndarray, pids: dict[str, int]) -> Measured:
    from svmcore.distributed import _cells, _cluster, _sharded_store

    def clocks() -> np.ndarray:
        workers = (sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids.values())
        return np.array([time.perf_counter(), time.process_time(), *workers])

    def timed_wait(*arguments: Any) -> list[Any]:
        began = time.process_time()
        ended = _cluster.finished(*arguments)
        waits.append(time.process_time() - began)
        return ended

    waits: list[float] = []
    with (
        mock.patch.object(_sharded_store, "finished", timed_wait),
        mock.patch.object(_cells, "finished", timed_wait),
    ):
        before = clocks()
        estimator.fit(X, y)
        seconds, own, *workers = (clocks() - before).tolist()
    if not estimator.model_.report.converged:
        raise SystemExit(f"A fit ended with the status {estimator.model_.report.status}.")
    return Measured(estimator, seconds, own, dict(zip(pids, workers, strict=True)), sum(waits))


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
        "Critical path, s": figure(run.critical_path),
        "One thread's time over that": f"{local.critical_path / run.critical_path:.2f}",
        "Score": f"{run.fitted.score(data.X_test[:10_000], data.y_test[:10_000]):.4f}",
    }
    if spent := list(run.worker_seconds.values()):
        cells |= {
            "Client and scheduler on the path, s": figure(run.own_seconds - run.waiting_seconds),
            "The path with their time while waiting, s": figure(
                run.critical_path + run.waiting_seconds
            ),
            "Busiest worker, s": figure(max(spent)),
            "Median worker, s": figure(float(np.median(spent))),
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
