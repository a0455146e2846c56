"""Race svmcore against scikit-learn and oneDAL, and print the tables of docs/performance.md.

Each fit runs in a fresh process, so leave the machine idle. Results accumulate in a file: svmcore
runs every time, and a peer only in settings that the file lacks. Delete it to start afresh.

    python -m benchmarks.race --workloads main --libraries svmcore --steps time
    python -m benchmarks.race --steps referee tables
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from . import runner, workloads
from .contestant import MODULES
from .results import FOLDER, USUAL_LIMIT, Results
from .tables import RaceTables

STEPS = ("time", "referee", "tables")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = runner.parser_with_data(__doc__)
    add = parser.add_argument
    add("--results", type=Path, default=FOLDER / "race.jsonl", metavar="FILE")
    add("--steps", nargs="+", choices=STEPS, default=STEPS)
    add(
        "--workloads",
        nargs="+",
        metavar="NAME",
        help="workloads, or the groups main, other and large (default: main and other when "
        "timing, and otherwise all that the file holds)",
    )
    add("--libraries", nargs="+", choices=MODULES, default=list(MODULES), help="to time or referee")
    add("--peer-caches", nargs="+", type=int, default=[2000, 200], metavar="MB")
    add("--peer-forms", type=int, metavar="N", help="try only a peer's first N input forms")
    add("--limit", type=float, default=USUAL_LIMIT, metavar="SECONDS", help="for a peer's fit")
    options = parser.parse_args(arguments)

    results = Results(options.results)
    order = {name: place for place, name in enumerate(workloads.WORKLOADS)}
    on_file = sorted(results.workloads(), key=lambda name: order.get(name, len(order)))
    usual = ["main", "other"] if "time" in options.steps else on_file
    try:
        chosen = workloads.select(options.workloads or usual)
    except ValueError as error:
        parser.error(str(error))
    if not chosen:
        parser.error(f"{options.results} holds no results.")
    if set(options.steps) != {"tables"}:
        runner.require_data(parser, options.data)

    if "time" in options.steps:
        results.add(runner.describe_machine())
        for workload in chosen:
            for library in filter(runner.installed, options.libraries):
                runner.time_library(
                    results,
                    workload,
                    library,
                    options.data,
                    caches=options.peer_caches,
                    limit=options.limit,
                    most_forms=options.peer_forms,
                )
    if "referee" in options.steps:
        for workload in chosen:
            runner.judge(results, workload, options.libraries, options.data)
    tables = RaceTables(results, chosen)
    if "tables" in options.steps:
        print(tables)
    return 1 if tables.lost() else 0


if __name__ == "__main__":
    sys.exit(main())
