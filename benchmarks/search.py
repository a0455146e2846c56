"""Cross-validated search against GridSearchCV: `python -m benchmarks.search --data FOLDER`."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import minmax_scale

import svmcore

from . import datasets as ds

_GUIDE_FEATURES = {"svmguide1": 4, "svmguide2": 20, "svmguide3": 21}


def _powers(first: int, last: int) -> list[float]:
    return [2.0**exponent for exponent in range(first, last + 1, 2)]


@dataclass(frozen=True)
class Grid:
    load: Callable[[Path], ds.Split]
    Cs: list[float]
    gammas: list[float]


def _ijcnn1(folder: Path) -> ds.Split:
    return ds.sample(*ds.libsvm_file(folder / "ijcnn1.xz", 22, dense=True), 5000)


GRIDS = {
    "grid": Grid(_ijcnn1, _powers(-3, 9), _powers(-7, 3)),
    "usps": Grid(ds.usps, _powers(0, 6), _powers(-11, -5)),
}


def _timed(search: Any, X: Any, y: np.ndarray, repeats: int = 1) -> dict[str, Any]:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        search.fit(X, y)
        seconds.append(time.perf_counter() - began)
    scores = search.cv_results_["mean_test_score"].tolist()
    return {"seconds": float(np.median(seconds)), "scores": scores}


def _peer(name: str, grid: Grid, data: ds.Split, kept: Path | None) -> dict[str, Any]:
    """scikit-learn's result. It takes minutes, so it may be kept from an earlier run."""
    file = None if kept is None else kept / f"{name}.json"
    if file is not None and file.exists():
        return dict(json.loads(file.read_text()))
    lists = {"C": grid.Cs, "gamma": grid.gammas}
    result = _timed(GridSearchCV(svm.SVC(), lists, n_jobs=2), data.X, data.y)
    if file is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(result))
    return result


def race(name: str, folder: Path, repeats: int, kept: Path | None) -> str:
    grid = GRIDS[name]
    data = grid.load(folder)
    ours = _timed(svmcore.SVCCV(grid.Cs, grid.gammas), data.X, data.y, repeats)
    peer = _peer(name, grid, data, kept)
    separate = GridSearchCV(svmcore.SVC(), {"C": grid.Cs, "gamma": grid.gammas}, n_jobs=2)
    # Its worker processes start before the clock does.
    GridSearchCV(svmcore.SVC(), {"C": [1, 2]}, n_jobs=2).fit(data.X[:100], np.arange(100) % 2)
    own = _timed(separate, data.X, data.y)
    difference = np.abs(np.subtract(ours["scores"], peer["scores"])).max()
    times = [f"{r['seconds']:.3g} ({r['seconds'] / ours['seconds']:.1f}×)" for r in (peer, own)]
    return (
        f"| {name}, {len(grid.Cs)} × {len(grid.gammas)} | {ours['seconds']:.3g} | "
        f"{' | '.join(times)} | {difference:.4f} |"
    )


def automatic(name: str, folder: Path, repeats: int) -> str:
    X, y = ds.libsvm_file(folder / f"{name}.xz", _GUIDE_FEATURES[name], dense=True)
    X = minmax_scale(X, (-1, 1))
    free = _timed(svmcore.SVCCV(), X, y, repeats)
    full = _timed(svmcore.SVCCV(_powers(-5, 15), _powers(-15, 3)), X, y)
    best = " | ".join(f"{max(result['scores']):.2%}" for result in (free, full))
    times = f"{free['seconds']:.3g} | {full['seconds']:.3g}"
    share = free["seconds"] / full["seconds"]
    return f"| {name} | {len(free['scores'])} | {best} | {times} | {share:.2f} |"


def main() -> None:
    jobs = [*GRIDS, *_GUIDE_FEATURES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data sets")
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--repeats", type=int, default=3, help="runs of SVCCV; the median counts")
    parser.add_argument("--keep-peer", type=Path, help="a folder for scikit-learn's results")
    options = parser.parse_args()
    if races := [name for name in options.only if name in GRIDS]:
        print("| Job | SVCCV, s | GridSearchCV of scikit-learn's SVC | of svmcore's SVC ", end="")
        print("| Largest score difference |\n|---|---|---|---|---|")
        for name in races:
            print(race(name, options.data, options.repeats, options.keep_peer), flush=True)
    if guides := [name for name in options.only if name in _GUIDE_FEATURES]:
        print("\n| Data | Candidates | Accuracy | Best of the full grid | SVCCV(), s ", end="")
        print("| Full grid, s | Share |\n|---|---|---|---|---|---|---|")
        for name in guides:
            print(automatic(name, options.data, options.repeats), flush=True)


if __name__ == "__main__":
    main()
