"""Race two single-thread Dask workers against a local two-thread fit on covtype.

It prints what was measured, and then a projection from it to more workers.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import svmcore

from . import datasets, referee, runner
from .dask_cluster import loopback_client
from .tables import figure, markdown

PARAMETERS: dict[str, Any] = {"C": 32, "gamma": 32}
WORKERS = 2
PARTITIONS = 8
PROJECTED_WORKERS = (16, 64)
# The network of the projection.
BYTES_PER_SECOND = 1.25e9
WIRE_SECONDS = 2e-4


@dataclass(frozen=True)
class Measured:
    rows: int
    local_seconds: float
    seconds: float
    traffic: Any
    gap: float | None

    @property
    def latency(self) -> float:
        """What a round trip takes beyond the slowest worker's computing."""
        traffic = self.traffic
        return float((traffic.seconds_waiting - traffic.seconds_working) / traffic.round_trips)

    @property
    def client_seconds(self) -> float:
        return float(self.seconds - self.traffic.seconds_waiting)

    def projected(self, workers: int) -> float:
        """The workers' computing divides. The client's stays, and its messages multiply."""
        traffic, more = self.traffic, workers / WORKERS
        sent = (more * traffic.bytes_sent + traffic.bytes_received) / BYTES_PER_SECOND
        trips = traffic.round_trips * (more * self.latency + WIRE_SECONDS)
        return float(self.client_seconds + traffic.seconds_working / more + trips + sent)


def _timed_fit(estimator: Any, X: Any, y: Any) -> float:
    began = time.perf_counter()
    estimator.fit(X, y)
    if not estimator.model_.report.converged:
        raise SystemExit(f"A fit ended with the status {estimator.model_.report.status}.")
    return time.perf_counter() - began


def measure(
    client: Any, X: np.ndarray, y: np.ndarray, *, judge: bool, repeats: int = 1
) -> Measured:
    """The clock starts with the partitions on the workers, as it does with X in local memory."""
    import dask.array as da

    from svmcore.distributed import SVC

    blocks, workers = np.array_split(X, PARTITIONS), list(client.nthreads())
    futures = [
        client.scatter(block, workers=[workers[number % len(workers)]], hash=False)
        for number, block in enumerate(blocks)
    ]
    partitioned = da.concatenate(
        [da.from_delayed(f, b.shape, dtype=b.dtype) for f, b in zip(futures, blocks, strict=True)]
    )
    local, on_cluster = [], []
    for _ in range(repeats):  # in turns, so that the machine's drift hits both alike
        local.append(_timed_fit(svmcore.SVC(**PARAMETERS, n_jobs=WORKERS), X, y))
        fitted = SVC(**PARAMETERS)
        on_cluster.append((_timed_fit(fitted, partitioned, y), fitted))
    seconds, fitted = sorted(on_cluster, key=lambda run: run[0])[repeats // 2]
    local_seconds = sorted(local)[repeats // 2]
    gap = referee.true_gap("SVC", fitted, X, y, PARAMETERS) if judge else None
    return Measured(len(y), local_seconds, seconds, fitted.traffic_, gap)


def measured_table(runs: Sequence[Measured]) -> str:
    def column(run: Measured) -> dict[str, str]:
        traffic, trips = run.traffic, run.traffic.round_trips
        return {
            "Local, two threads, s": figure(run.local_seconds),
            "Two workers, s": figure(run.seconds),
            "Ratio": f"{run.seconds / run.local_seconds:.2f}",
            "Referee's gap": "not run" if run.gap is None else f"{run.gap:.2e}",
            "Rows by worker": " and ".join(f"{n:,}" for n in traffic.rows_by_worker.values()),
            "Rows that all share": f"{traffic.shared_rows:,}",
            "Round trips": f"{trips:,}",
            "Sent a round, kB": figure(traffic.bytes_sent / trips / 1e3),
            "Received a round, kB": figure(traffic.bytes_received / trips / 1e3),
            "Latency a round, ms": figure(run.latency * 1e3),
            "Workers' computing a round, ms": figure(traffic.seconds_working / trips * 1e3),
            "Client's computing a round, ms": figure(run.client_seconds / trips * 1e3),
        }

    columns = [column(run) for run in runs]
    header = ["Rows", *(f"{run.rows:,}" for run in runs)]
    return markdown(header, [[name, *(c[name] for c in columns)] for name in columns[0]])


def projected_table(runs: Sequence[Measured]) -> str:
    rows = [["Local, two threads, measured", *(figure(run.local_seconds) for run in runs)]]
    for workers in PROJECTED_WORKERS:
        cells = (figure(run.projected(workers)) for run in runs)
        rows.append([f"{workers} workers, projected", *cells])
    for workers in PROJECTED_WORKERS:
        cells = (
            figure(run.projected(workers) - run.traffic.seconds_working * WORKERS / workers)
            for run in runs
        )
        rows.append([f"Of the time of {workers}, what does not divide", *cells])
    return markdown(["Seconds", *(f"{run.rows:,}" for run in runs)], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner.parser_with_data(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 100_000, 200_000])
    parser.add_argument("--no-referee", action="store_true", help="it takes longer than the fits")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    options = parser.parse_args(arguments)
    runner.require_data(parser, options.data)
    data = datasets.covtype(options.data, max(options.rows))
    with loopback_client(WORKERS) as client:
        measure(client, data.X[:2000], data.y[:2000], judge=False)  # the workers import svmcore
        runs = [
            measure(
                client,
                data.X[:rows],
                data.y[:rows],
                judge=not options.no_referee,
                repeats=options.repeats,
            )
            for rows in options.rows
        ]
    print(measured_table(runs), projected_table(runs), sep="\n")


if __name__ == "__main__":
    main()
