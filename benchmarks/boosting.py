"""CellSVC() and CellSVR() against LightGBM, on tables in their published units."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import svmcore

from . import datasets as ds
from .results import FOLDER
from .runner import note, parser_with_data, require_data
from .tables import figure, markdown

_TEST_ROWS = 19_000
_BOOSTERS: dict[str, dict[str, Any]] = {
    "large": {"n_estimators": 1000, "num_leaves": 255},
    "default": {},
}


def _split(X: Any, y: np.ndarray) -> ds.Split:
    """Test on the end of a fixed permutation: 19,000 rows, or a quarter if that is less."""
    order = np.random.RandomState(0).permutation(len(y))
    train, test = np.split(order, [-min(_TEST_ROWS, len(y) // 4)])
    return ds.Split(X[train], y[train], X[test], y[test])


def _archive(name: str, target: Callable[[np.ndarray], np.ndarray], folder: Path) -> ds.Split:
    with np.load(folder / name) as file:
        return _split(file["X"].astype(np.float64), target(file["y"].astype(np.float64)))


def _csv(name: str, folder: Path, *, header: bool) -> ds.Split:
    return _split(*ds.csv_file(folder / f"{name}.csv.xz", header=header))


def _published(name: str, width: int, folder: Path) -> ds.Split:
    return ds.published_split(folder, f"{name}.xz", f"{name}.t.xz", width, dense=True)


def _svmguide3(folder: Path) -> ds.Split:
    return _split(*ds.libsvm_file(folder / "svmguide3.xz", 21, dense=True))


@dataclass(frozen=True)
class Table:
    load: Callable[[Path], ds.Split]
    classifies: bool = True
    boosting: dict[str, Any] = field(default_factory=dict)


TABLES = {
    "svmguide3": Table(_svmguide3),
    "svmguide1": Table(partial(_published, "svmguide1", 4)),
    "pendigits": Table(partial(_published, "pendigits", 16)),
    "letter": Table(partial(_published, "letter.scale", 16)),
    "california": Table(partial(_csv, "california_housing", header=True), classifies=False),
    "a9a": Table(partial(_published, "a9a", 123)),
    "ijcnn1": Table(partial(_published, "ijcnn1", 22)),
    "beijing": Table(partial(_archive, "beijing_pm25.npz", np.log), classifies=False),
    "covtype": Table(partial(_csv, "covtype", header=False)),
    # With its rare classes, the large LightGBM model diverges unless its leaves are penalised.
    "covtype-penalised": Table(partial(_csv, "covtype", header=False), boosting={"reg_lambda": 1}),
    "chest": Table(partial(_archive, "chest_accel.npz", lambda activity: activity == 1)),
}


def _estimator(contestant: str, table: Table) -> Any:
    if contestant == "svmcore":
        return svmcore.CellSVC() if table.classifies else svmcore.CellSVR()
    import lightgbm

    kind = lightgbm.LGBMClassifier if table.classifies else lightgbm.LGBMRegressor
    return kind(verbose=-1, **_BOOSTERS[contestant], **table.boosting)


def _measure(estimator: Any, data: ds.Split) -> dict[str, float]:
    began = time.perf_counter()
    estimator.fit(data.X, data.y)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "score": estimator.score(data.X_test, data.y_test)}


def _result(name: str, contestant: str, data: ds.Split, kept: Path) -> dict[str, float]:
    """LightGBM takes minutes, and so its results are kept."""
    file = kept / f"{name}-{contestant}.json"
    if contestant != "svmcore" and file.exists():
        return dict(json.loads(file.read_text()))
    note(f"{name}: {contestant}")
    result = _measure(_estimator(contestant, TABLES[name]), data)
    kept.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(result))
    return result


def row(name: str, folder: Path, kept: Path) -> list[str]:
    data = TABLES[name].load(folder)
    results = [_result(name, contestant, data, kept) for contestant in ("svmcore", *_BOOSTERS)]
    ours, large = results[:2]
    return [
        name,
        "{:,} × {}".format(*data.X.shape),
        *(f"{100 * result['score']:.2f} in {figure(result['seconds'])} s" for result in results),
        f"{100 * (ours['score'] - large['score']):+.2f}".replace("-", "−"),
        f"{ours['seconds'] / large['seconds']:.2f}",
    ]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--kept", type=Path, default=FOLDER / "boosting", help="for the results")
    args = parser.parse_args()
    require_data(parser, args.data)
    header = ["Table", "Training rows", "svmcore", "LightGBM, large", "LightGBM, defaults"]
    rows = [row(name, args.data, args.kept) for name in args.tables]
    print(markdown([*header, "Points over large", "Time over large"], rows))


if __name__ == "__main__":
    main()
