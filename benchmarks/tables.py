"""The Markdown tables of a race, from its results alone."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .results import Results, Run, seconds_at_least
from .runner import PEERS
from .workloads import Workload

TOL = 1e-3
MISSING = "–"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))


def figure(value: float | None) -> str:
    """Three digits, or a whole number from 100 up."""
    if value is None:
        return MISSING
    places = 2 - int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(places, 0)}f}"


def whole(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


@dataclass(frozen=True, order=True)
class Measured:
    value: float
    exceeded: bool = False  # only a lower bound, because a run was stopped

    def __str__(self) -> str:
        return f"> {figure(self.value)}" if self.exceeded else figure(self.value)


def _times(ratio: Measured | None) -> str:
    return MISSING if ratio is None else f"{ratio}×"


def fit_time(run: Run) -> Measured | None:
    if not run or ("error" in run and "fit" not in run):
        return None
    return Measured(seconds_at_least(run), "fit" not in run)


def fit_cell(run: Run) -> str:
    return str(fit_time(run) or ("failed" if run else MISSING))


def _predict_time(runs: Iterable[Run]) -> Measured | None:
    times = [
        Measured(run.get("predict") or run["predict_limit"], "predict" not in run)
        for run in runs
        if "predict" in run or "predict_limit" in run
    ]
    return min(times, default=None)


def gap_cell(gap: float | None) -> str:
    return MISSING if gap is None else f"{gap:.2e}"


def memory_bound_mb(run: Run) -> float:
    """Two copies of the data, the cache as far as it grew, the model, 200 bytes a row and 50 MB."""
    fixed = 2 * run["data_mb"] + run["model_mb"] + 200 * run["rows"] / 2**20 + 50
    return float(fixed + min(run["cache_held_mb"], run["cache"] or math.inf))


def memory_cells(run: Run) -> list[str]:
    """Peak, added, cache, bound and verdict."""
    cells = [whole(run.get(name)) for name in ("peak_mb", "added_mb", "cache_held_mb")]
    if "data_mb" not in run:
        return [*cells, MISSING, MISSING]
    bound = memory_bound_mb(run)
    return [*cells, whole(bound), "yes" if run["added_mb"] <= bound else "**no**"]


MEMORY_HEADER = ("Peak MB", "Added MB", "Of which cache", "Bound", "Within it")


class RaceTables:
    def __init__(self, results: Results, workloads: Sequence[Workload]) -> None:
        self._results = results
        self._groups: dict[str, list[str]] = {}
        for workload in workloads:
            self._groups.setdefault(workload.group, []).append(workload.name)
        self._names = [name for names in self._groups.values() for name in names]
        self._peers = [p for p in PEERS if any(results.runs(name, p) for name in self._names)]

    def _ours(self, name: str) -> Run:
        return self._results.best(name, "svmcore")

    def _counts(self, name: str) -> bool:
        """Whether svmcore's time stands. One that has not been refereed stands for now."""
        run = self._ours(name)
        return run.get("status") == "optimal" and (self._results.gap(run) or 0) <= TOL

    def lost(self) -> list[str]:
        """The workloads on which svmcore ran, and failed or was not optimal."""
        return [name for name in self._names if self._ours(name) and not self._counts(name)]

    def _floor_ratio(self, run: Run) -> Measured | None:
        gflops = self._results.machine().get("gflops")
        if gflops is None or not run.get("support_vectors"):
            return None
        operations = 2 * run["rows"] * run["support_vectors"] * run["entries_per_row"]
        return Measured(run["fit"] / (operations / (gflops * 1e9)))

    def _speed_ups(self, name: str, times: Sequence[Measured | None]) -> list[Measured | None]:
        """From svmcore's time and then the peers': its lead over each, and over the best."""
        ours, *peers = times
        if ours is None or not self._counts(name):
            return [None] * len(times)
        best = min(filter(None, peers), default=None)
        return [
            peer and Measured(peer.value / ours.value, peer.exceeded) for peer in (*peers, best)
        ]

    def _race(
        self, times: dict[str, list[Measured | None]], extras: dict[str, dict[str, str]]
    ) -> str:
        """Times, ratios and further columns, with each group's geometric means beneath it."""
        libraries = ["svmcore", *self._peers]
        rows = []
        for group, names in self._groups.items():
            ratios = [self._speed_ups(name, times[name]) for name in names]
            for name, ratio in zip(names, ratios, strict=True):
                seconds = [str(time or MISSING) for time in times[name]]
                further = [column[name] for column in extras.values()]
                rows.append([name, *seconds, *map(_times, ratio), *further])
            if len(names) > 1:
                means = [_geometric_mean(column) for column in zip(*ratios, strict=True)]
                title = f"**geometric mean, {group}**"
                rows.append([title, *[""] * len(libraries), *means, *[""] * len(extras)])
        against = [f"vs {peer}" for peer in (*self._peers, "best peer")]
        return markdown(["Workload", *libraries, *against, *extras], rows)

    def fit(self) -> str:
        libraries, best = ["svmcore", *self._peers], self._results.best
        times = {name: [fit_time(best(name, lib)) for lib in libraries] for name in self._names}
        floors = {name: _times(self._floor_ratio(self._ours(name))) for name in self._names}
        peaks = {name: whole(self._ours(name).get("peak_mb")) for name in self._names}
        gaps = {name: gap_cell(self._results.gap(self._ours(name))) for name in self._names}
        return self._race(times, {"Time / floor": floors, "Peak MB": peaks, "True gap": gaps})

    def prediction(self) -> str:
        libraries, runs = ["svmcore", *self._peers], self._results.runs
        times = {
            name: [_predict_time(runs(name, library).values()) for library in libraries]
            for name in self._names
        }

        def scores(library: str) -> dict[str, str]:
            found = {name: self._results.best(name, library).get("score") for name in self._names}
            return {name: MISSING if s is None else f"{s:.4f}" for name, s in found.items()}

        return self._race(times, {f"Score, {library}": scores(library) for library in libraries})

    def memory(self) -> str:
        rows = [[name, *memory_cells(self._ours(name))] for name in self._names]
        return markdown(["Workload", *MEMORY_HEADER], rows)

    def peers(self) -> str:
        def cells(run: Run) -> list[str]:
            setting = f"{run['form']}, {run['cache']:g} MB" if "fit" in run else MISSING
            return [setting, whole(run.get("peak_mb")), gap_cell(self._results.gap(run))]

        header = [cell for peer in self._peers for cell in (peer, "Peak MB", "True gap")]
        rows = [
            [name, *(cell for p in self._peers for cell in cells(self._results.best(name, p)))]
            for name in self._names
        ]
        return markdown(["Workload", *header], rows)

    def remarks(self) -> list[str]:
        lines = []
        if machine := self._results.machine():
            lines.append(
                f"Measured on {machine['machine']}. The floor is one pass of n × n_SV kernel "
                f"values, at two operations for each stored entry of a row and at the "
                f"{machine['gflops']:.0f} GFLOP/s of NumPy's float32 matrix product."
            )
        if self._peers == ["scikit-learn"]:
            lines.append("oneDAL did not run, so scikit-learn alone is the baseline.")
        for name in self._names:
            for library in ("svmcore", *self._peers):
                if error := self._results.best(name, library).get("error"):
                    lines.append(f"**{library} failed on {name}** ({error}).")
        timed = [name for name in self._names if "fit" in self._ours(name)]
        if void := self.lost():
            lines.append(f"**No optimum to within tol, so no time counts on:** {', '.join(void)}.")
        if waiting := [name for name in timed if self._results.gap(self._ours(name)) is None]:
            lines.append(f"**Not refereed yet, so provisional:** {', '.join(waiting)}.")
        return lines

    def __str__(self) -> str:
        sections = {
            "Fit, in seconds": self.fit(),
            "Prediction of up to 10,000 rows, in seconds": self.prediction(),
            "Memory of svmcore's fits": self.memory(),
            "The peers' best settings": self.peers(),
        }
        parts = [f"### {title}\n\n{table}" for title, table in sections.items()]
        return "\n".join([*parts, *(f"{line}\n" for line in self.remarks())])


def _geometric_mean(ratios: Sequence[Measured | None]) -> str:
    known = [ratio for ratio in ratios if ratio is not None]
    if not known:
        return MISSING
    mean = statistics.geometric_mean(ratio.value for ratio in known)
    text = f"**{_times(Measured(mean, any(ratio.exceeded for ratio in known)))}**"
    return text if len(known) == len(ratios) else f"{text} ({len(known)} of {len(ratios)})"
