"""The results of races: a file of JSON lines, to which each run and each verdict is appended.

A run has `workload`, `library`, `form` and `cache`, and whatever its contestant told. One without
`fit` was stopped after `limit` seconds, unless it has an `error`. A verdict has the `solution` of a
run and its `gap`. A later run of the same setting replaces an earlier one.
"""

import json
from pathlib import Path
from typing import Any

Run = dict[str, Any]

FOLDER = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
USUAL_LIMIT = 100.0


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        lines = path.read_text().splitlines() if path.exists() else []
        self._records: list[Run] = [json.loads(line) for line in lines if line.strip()]

    def add(self, record: Run) -> None:
        self._records.append(record)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as stream:
            print(json.dumps(record), file=stream)

    def workloads(self) -> list[str]:
        return list(dict.fromkeys(r["workload"] for r in self._records if "workload" in r))

    def machine(self) -> Run:
        return next((record for record in reversed(self._records) if "gflops" in record), {})

    def runs(self, workload: str, library: str) -> dict[tuple[str, float | None], Run]:
        """The latest run of each input form and cache size."""
        return {
            (record["form"], record["cache"]): record
            for record in self._records
            if (record.get("workload"), record.get("library")) == (workload, library)
        }

    def best(self, workload: str, library: str) -> Run:
        """The fastest finished run; failing that, the one stopped soonest; or an empty one."""

        def rank(run: Run) -> tuple[bool, bool, float]:
            return "fit" not in run, "error" in run, seconds_at_least(run)

        return min(self.runs(workload, library).values(), key=rank, default={})

    def gap(self, run: Run) -> float | None:
        gaps = {record["solution"]: record["gap"] for record in self._records if "gap" in record}
        return gaps.get(run.get("solution"))


def seconds_at_least(run: Run) -> float:
    return float(run.get("fit") or run.get("limit") or USUAL_LIMIT)
