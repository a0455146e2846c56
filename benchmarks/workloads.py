"""The kernel workloads: data, estimator and parameters. The kernel is RBF unless one is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import datasets as ds


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    load: Callable[[Path], ds.Split]
    parameters: dict[str, Any]
    estimator: str = "SVC"
    cache_size: float | None = None  # svmcore's; None is its default
    storage: str = "dense"  # or "sparse"; or "wide", for sparse data too large to make dense


def _published(stem: str, test: str, features: int, *, dense: bool) -> Callable[[Path], ds.Split]:
    return lambda folder: ds.published_split(
        folder, f"{stem}.xz", f"{test}.xz", features, dense=dense
    )


_ijcnn1 = _published("ijcnn1", "ijcnn1.t", 22, dense=True)
_a9a = _published("a9a", "a9a.t", 123, dense=False)
_letter = _published("letter.scale", "letter.scale.t", 16, dense=True)
_reuters = _published("reuters", "reuters.t", 8315, dense=False)
_sector = _published("sector.scale", "sector.t.scale", 55197, dense=False)
_COVTYPE = {"C": 32, "gamma": 32}
_FASHION = {"C": 10, "gamma": 0.01}
_BEIJING = {"C": 3, "gamma": 0.2, "epsilon": 0.2}
_CHEST = {"C": 1, "gamma": 10}

_ALL = [
    Workload("ijcnn1", "main", _ijcnn1, {"C": 32, "gamma": 2}),
    Workload("a9a", "main", _a9a, {"C": 8, "gamma": 2**-5}, storage="sparse"),
    Workload("w8a", "main", ds.w8a, {"C": 16, "gamma": 2**-5}, storage="sparse"),
    Workload("covtype-50k", "main", lambda folder: ds.covtype(folder, 50_000), _COVTYPE),
    Workload("skin", "main", ds.skin, {"C": 1, "gamma": 8}),
    Workload("letter", "main", _letter, {"C": 16, "gamma": 4}),
    Workload("fashion-20k", "main", lambda _: ds.fashion(20_000), _FASHION),
    Workload("reuters", "main", _reuters, {"C": 10, "gamma": 0.5}, storage="wide"),
    Workload("sector", "main", _sector, {"C": 10, "gamma": 0.5}, storage="wide"),
    Workload("california", "main", ds.california, {"C": 10, "gamma": 0.5, "epsilon": 0.1}, "SVR"),
    Workload("noisy", "other", lambda _: ds.noisy(30_000), {"C": 1, "gamma": 0.05}),
    Workload(
        "one-hot", "other", lambda _: ds.one_hot(20_000), {"C": 4, "gamma": 0.03}, storage="wide"
    ),
    Workload(
        "rare-class",
        "other",
        lambda folder: ds.covtype(folder, 150_000, positive_class=4),
        {"C": 8, "gamma": 4, "class_weight": "balanced"},
    ),
    Workload(
        "regression-50k",
        "other",
        lambda _: ds.friedman(50_000),
        {"C": 1, "gamma": 0.5, "epsilon": 0.2},
        "SVR",
    ),
    Workload(
        "polynomial",
        "other",
        _ijcnn1,
        {"kernel": "poly", "degree": 3, "gamma": 1, "coef0": 1, "C": 1},
    ),
    Workload("nu-svc", "other", _a9a, {"nu": 0.36, "gamma": 2**-5}, "NuSVC", storage="sparse"),
    Workload(
        "one-class",
        "other",
        lambda folder: ds.covtype(folder, 50_000),
        {"nu": 0.1, "gamma": 1},
        "OneClassSVM",
    ),
    Workload("a9a-C512", "hard", _a9a, {"C": 512, "gamma": 2**-5}, storage="sparse"),
    Workload(
        "california-C1000", "hard", ds.california, {"C": 1000, "gamma": 0.5, "epsilon": 0.1}, "SVR"
    ),
    Workload("banking77", "wide", ds.banking, {"C": 10, "gamma": 1}),
    Workload("a9a-standardised", "wide", ds.standardised_a9a, {"C": 1, "gamma": 1 / 123}),
    Workload("embeddings", "wide", lambda _: ds.embeddings(3000, 4096), {"C": 10, "gamma": 1}),
    Workload("fashion-full", "large", lambda _: ds.fashion(60_000), _FASHION),
    Workload(
        "covtype-full",
        "large",
        lambda folder: ds.covtype(folder, 464_810),
        _COVTYPE,
        cache_size=1000,
    ),
    Workload("beijing-100k", "large", lambda folder: ds.beijing(folder, 100_000), _BEIJING, "SVR"),
    Workload("chest-400k", "large", lambda folder: ds.chest(folder, 400_000), _CHEST),
]
WORKLOADS = {workload.name: workload for workload in _ALL}

# These come in any size, under names such as "covtype:46000".
_FAMILIES: dict[str, tuple[Callable[[Path, int], ds.Split], dict[str, Any], str]] = {
    "covtype": (ds.covtype, _COVTYPE, "SVC"),
    "beijing": (ds.beijing, _BEIJING, "SVR"),
    "chest": (ds.chest, _CHEST, "SVC"),
    "mapped": (lambda _, rows: ds.memory_mapped(rows), {"C": 1, "gamma": 0.1}, "SVC"),
}


def find(name: str) -> Workload:
    if name in WORKLOADS:
        return WORKLOADS[name]
    family, _, rows = name.partition(":")
    if family not in _FAMILIES or not rows.isdecimal():
        known = [*dict.fromkeys(workload.group for workload in _ALL), *WORKLOADS]
        known += [f"{family}:ROWS" for family in _FAMILIES]
        raise ValueError(f"{name!r} is no workload or group. Choose from: {', '.join(known)}.")
    load, parameters, estimator = _FAMILIES[family]
    return Workload(
        name,
        "growth",
        lambda folder: load(folder, int(rows)),
        parameters,
        estimator,
        cache_size=1000,
    )


def select(names: Iterable[str]) -> list[Workload]:
    """The workloads that these names of workloads and of groups stand for, each once."""
    chosen: dict[str, Workload] = {}
    for name in names:
        group = [workload for workload in _ALL if workload.group == name]
        chosen.update((workload.name, workload) for workload in group or [find(name)])
    return list(chosen.values())
