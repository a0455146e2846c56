"""Measure how the time and memory of a fit grow with its rows. Results accumulate in a file.

covtype  svmcore on samples of covtype, with cache_size=1000
peers    the peers on the same samples, up to the first that they do not finish within the limit
mapped   svmcore on synthetic rows in a read-only float32 memory map
referee  the true gaps of svmcore's fits (minutes for the largest)
table    print the table
plot     draw time against rows
"""

from collections.abc import Sequence
from pathlib import Path

from . import runner, tables, workloads
from .results import FOLDER, Results

PARTS = ("covtype", "peers", "mapped", "referee", "table", "plot")
SIZES = (3000, 7000, 18_000, 46_000, 150_000, 464_000)


def _sizes(results: Results, family: str) -> dict[int, str]:
    """The names of a family's workloads on file, by rising number of rows."""
    names = [name for name in results.workloads() if name.startswith(f"{family}:")]
    return dict(sorted((int(name.partition(":")[2]), name) for name in names))


def time_peers(results: Results, sizes: Sequence[int], data: Path, limit: float) -> None:
    for peer in filter(runner.installed, runner.PEERS):
        at_least, earlier_rows = 0.0, 1
        for rows in sorted(sizes):
            if at_least * rows / earlier_rows > limit:  # even linear growth would be too slow
                break
            workload = workloads.find(f"covtype:{rows}")
            runner.time_library(results, workload, peer, data, caches=[2000], limit=limit)
            at_least, earlier_rows = results.best(workload.name, peer).get("fit", limit), rows


def table(results: Results) -> str:
    lines = []
    for family, title in (("covtype", "covtype"), ("mapped", "synthetic, memory map")):
        for rows, name in _sizes(results, family).items():
            run = results.best(name, "svmcore")
            outside = run["added_mb"] - run["cache_held_mb"] if "cache_held_mb" in run else None
            lines.append(
                [
                    title,
                    tables.whole(rows),
                    tables.whole(run.get("support_vectors")),
                    *(tables.fit_cell(results.best(name, li)) for li in ("svmcore", *runner.PEERS)),
                    *tables.memory_cells(run),
                    tables.whole(outside and outside * 2**20 / rows),
                    run.get("status", tables.MISSING),
                    tables.gap_cell(results.gap(run)),
                ]
            )
    seconds = [f"{library}, s" for library in ("svmcore", *runner.PEERS)]
    memory = [*tables.MEMORY_HEADER, "Bytes a row outside the cache"]
    header = ["Data", "Rows", "Support vectors", *seconds, *memory, "Status", "True gap"]
    return tables.markdown(header, lines)


def plot(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullLocator

    picture = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = picture.subplots()
    sizes = _sizes(results, "covtype")
    for library, marker in zip(("svmcore", *runner.PEERS), "os^", strict=True):
        runs = {rows: results.best(name, library) for rows, name in sizes.items()}
        times = {rows: run["fit"] for rows, run in runs.items() if "fit" in run}
        if times:
            axes.loglog(list(times), list(times.values()), marker=marker, label=library)
    axes.set_xticks(list(sizes), [f"{rows:,}" for rows in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Training rows", ylabel="Seconds to fit")
    axes.set_title(results.machine().get("machine", ""), fontsize="small")
    axes.grid(alpha=0.3)
    axes.legend()
    picture.suptitle("covtype, RBF kernel, C = 32, gamma = 32")
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path, dpi=130)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner.parser_with_data(__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--results", type=Path, default=FOLDER / "growth.jsonl", metavar="FILE")
    add("--sizes", nargs="+", type=int, default=SIZES, metavar="ROWS", help="of covtype")
    add("--mapped-sizes", nargs="+", type=int, default=[100_000, 1_000_000], metavar="ROWS")
    add("--limit", type=float, default=60, metavar="SECONDS", help="for a peer's fit")
    add("--picture", type=Path, default=runner.ROOT / "docs" / "growth.png", metavar="FILE")
    options = parser.parse_args(arguments)
    parts, results = set(options.parts), Results(options.results)
    if parts & {"covtype", "peers"}:
        runner.require_data(parser, options.data)

    sizes = {"covtype": options.sizes, "mapped": options.mapped_sizes}
    for family in (family for family in sizes if family in parts):
        results.add(runner.describe_machine())
        for workload in workloads.select(f"{family}:{rows}" for rows in sizes[family]):
            runner.time_library(results, workload, "svmcore", options.data, caches=[])
    if "peers" in parts:
        time_peers(results, options.sizes, options.data, options.limit)
    if "referee" in parts:
        for workload in workloads.select(f"{f}:{rows}" for f in sizes for rows in sizes[f]):
            runner.judge(results, workload, ["svmcore"], options.data)
    if "table" in parts:
        print(table(results))
    if "plot" in parts:
        if not _sizes(results, "covtype"):
            parser.error(f"{options.results} holds no results on covtype to plot.")
        plot(results, options.picture)


if __name__ == "__main__":
    main()
