"""Score against time on large data: a sample, cells and the exact fit, beside LightGBM.

A point is a way and its size, such as sample:20000, cells:5000, exact or LightGBM:1000, where the
size counts rows, rows in a cell, or trees. Each point runs in a fresh process and is added to the
results file, so a long run can be made in parts. The table and the picture show all that it holds.
"""

import functools
import multiprocessing
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import datasets, runner, tables
from .contestant import memory_mb, reset_peak_memory
from .datasets import Split
from .results import FOLDER, Results, Run

WAYS = {"sample": "o", "cells": "s", "exact": "*", "LightGBM": "^"}  # with their markers
_LIGHTGBM_TREES = 100  # its default; a larger model also gets 255 leaves in place of 31


@dataclass(frozen=True)
class Contest:
    title: str
    load: Callable[[Path], Split]
    parameters: dict[str, Any]  # of `svmcore.train`, the same for all three ways
    points: tuple[str, ...]

    @property
    def is_regression(self) -> bool:
        return self.parameters.get("task") == "svr"


_CHEST = {"C": 1, "gamma": 10}
_BEIJING = {"task": "svr", "C": 3, "gamma": 0.2, "epsilon": 0.2}
_SAMPLES = ("sample:3000", "sample:10000", "sample:30000")
_TALL = (*_SAMPLES, "cells:1000", "cells:5000", "LightGBM:100", "LightGBM:1000", "exact")
CONTESTS = {
    "chest": Contest("chest, split at random", datasets.chest, _CHEST, _TALL),
    "chest-person": Contest(
        "chest, other persons", functools.partial(datasets.chest, by_person=True), _CHEST, _TALL
    ),
    "beijing": Contest("beijing, split at random", datasets.beijing, _BEIJING, _TALL),
    "beijing-time": Contest(
        "beijing, other weeks", functools.partial(datasets.beijing, by_time=True), _BEIJING, _TALL
    ),
    "fashion": Contest(
        "Fashion-MNIST",
        lambda _: datasets.fashion(60_000),
        {"C": 10, "gamma": 0.01},
        (*_SAMPLES, "cells:1000", "cells:5000", "cells:15000", "LightGBM:100", "exact"),
    ),
}
MAPPED = {
    f"mapped-{millions}M": Contest(
        f"memory map of {millions * 10**6:,} rows",
        lambda _, rows=millions * 10**6: datasets.memory_mapped(rows),  # type: ignore[misc]
        {"C": 1, "gamma": 0.125},
        ("cells:5000",),
    )
    for millions in (1, 10)
}
ALL = CONTESTS | MAPPED


def parse_point(point: str) -> tuple[str, int]:
    way, _, size = point.partition(":")
    if point != "exact" and not (way in WAYS and way != "exact" and size.isdecimal()):
        raise ValueError(f"{point!r} is none of sample:N, cells:N, exact and LightGBM:N.")
    return way, int(size or 0)


def _trainer(contest: Contest, way: str, size: int) -> Callable[[Any, np.ndarray], Any]:
    """Imports the library, so that the clock does not cover that."""
    if way == "LightGBM":
        import lightgbm

        kind = lightgbm.LGBMRegressor if contest.is_regression else lightgbm.LGBMClassifier
        leaves = 255 if size > _LIGHTGBM_TREES else 31
        return lambda X, y: kind(n_estimators=size, num_leaves=leaves, verbose=-1).fit(X, y)
    import svmcore

    rows = slice(size if way == "sample" else None)  # they are in random order
    options: dict[str, Any] = contest.parameters | {"cell_size": size if way == "cells" else None}
    return lambda X, y: svmcore.train(X[rows], y[rows], **options)


def measure(name: str, point: str, folder: Path) -> Run:
    contest, (way, size) = ALL[name], parse_point(point)
    data, train = contest.load(folder), _trainer(contest, way, size)
    data.X.sum()  # brings a memory map in, so that its pages do not count as the fit's
    held, start = reset_peak_memory(), time.perf_counter()
    model = train(data.X, data.y)
    fitted, added = time.perf_counter(), memory_mb("VmHWM") - held
    predicted = model.predict(data.X_test)
    predict = time.perf_counter() - fitted
    if contest.is_regression:
        score = 1 - np.mean((predicted - data.y_test) ** 2) / np.var(data.y_test)
    else:
        score = np.mean(predicted == data.y_test)
    return {
        "workload": name,
        "library": way,
        "form": size,
        "cache": None,
        "fit": fitted - start,
        "predict": predict,
        "score": float(score),
        "added_mb": added,
        "model_mb": len(pickle.dumps(model)) / 2**20,
        "status": tables.MISSING if way == "LightGBM" else model.report.status,
    }


def _runs(results: Results, name: str, way: str) -> list[Run]:
    return sorted(results.runs(name, way).values(), key=lambda run: run["form"])


def _label(run: Run) -> str:
    size = f"{run['form']:,}"
    labels = {"sample": f"sample of {size}", "cells": f"cells of {size}", "exact": "exact"}
    return labels.get(run["library"], f"LightGBM, {size} trees")


def table(results: Results) -> str:
    lines = [
        [
            contest.title,
            _label(run),
            tables.figure(run["fit"]),
            tables.figure(run["predict"]),
            f"{run['score']:.4f}",
            tables.whole(run["added_mb"]),
            tables.figure(run["model_mb"]),
            run["status"],
        ]
        for name, contest in ALL.items()
        for way in WAYS
        for run in _runs(results, name, way)
    ]
    header = ["Data", "Way", "Fit, s", "Predict, s", "Score", "Added MB", "Model MB", "Status"]
    return tables.markdown(header, lines)


def plot(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    picture = Figure(figsize=(11, 6.6), layout="constrained")
    panels = picture.subplot_mosaic(
        [["chest", "beijing", "fashion"], ["chest-person", "beijing-time", "legend"]]
    )
    lines = {}
    for name, contest in CONTESTS.items():
        axes = panels[name]
        for colour, (way, marker) in enumerate(WAYS.items()):
            runs = _runs(results, name, way)
            places = [(run["fit"], run["score"]) for run in runs]
            seconds, scores = ([place[k] for place in places] for k in (0, 1))
            [lines[way]] = axes.plot(
                seconds, scores, f"C{colour}{marker}-", markersize=12 if way == "exact" else 6
            )
            for run, place in zip(runs, places, strict=True):
                above = way == "sample" or (way == "cells" and run is runs[-1])
                axes.annotate(
                    f"{run['form']:,}".replace(",000", "k") if run["form"] else "",
                    place,
                    xytext=(-7, 5) if above else (5, -12),
                    textcoords="offset points",
                    ha="center",
                    color=f"C{colour}",
                    fontsize="x-small",
                )
        score = "R²" if contest.is_regression else "Accuracy"
        axes.set(title=contest.title, xscale="log", xlabel="Seconds to fit", ylabel=score)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(0.12)
        axes.grid(alpha=0.3)
    names = ["exact on a sample (rows)", "cells (rows in each)", "exact", "LightGBM (trees)"]
    panels["legend"].legend(lines.values(), names, loc="center", frameon=False)
    panels["legend"].set_axis_off()
    picture.suptitle(results.machine().get("machine", ""), fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path, dpi=110)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = runner.parser_with_data(__doc__)
    add = parser.add_argument
    add("--sets", nargs="*", choices=ALL, default=list(ALL), help="none: only report")
    add("--points", nargs="+", metavar="POINT", help="default: the usual ones that are not on file")
    add("--results", type=Path, default=FOLDER / "large.jsonl", metavar="FILE")
    add("--picture", type=Path, default=runner.ROOT / "docs" / "large.png", metavar="FILE")
    options = parser.parse_args(arguments)
    try:
        for point in options.points or ():
            parse_point(point)
    except ValueError as error:
        parser.error(str(error))
    if set(options.sets) - {"fashion", *MAPPED}:
        runner.require_data(parser, options.data)
    results = Results(options.results)
    if options.sets and not results.machine():
        results.add(runner.describe_machine())

    for name in options.sets:
        known = {(way, run["form"]) for way in WAYS for run in _runs(results, name, way)}
        missing = [point for point in ALL[name].points if parse_point(point) not in known]
        for point in options.points or missing:
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                run = fresh.apply(measure, (name, point, options.data))
            results.add(run)
            runner.note(f"{name}, {_label(run)}: {run['fit']:.2f} s, {run['score']:.4f}")
    print(table(results))
    if not options.sets or options.points is None:
        plot(results, options.picture)


if __name__ == "__main__":
    main()
