"""The compiled part of svmcore. src/cpp/bindings/convert.hpp describes tables and programs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Table: TypeAlias = NDArray[Any] | tuple[Any, ...]
_Tables: TypeAlias = tuple[_Table, ...]
_Program: TypeAlias = tuple[list[tuple[int, str]], list[tuple[str, int, float, float]]]

_Observer: TypeAlias = Callable[[SolverProgress], object]

compiler: str

class SolverProgress:
    problems: Final[int]
    problems_done: Final[int]
    fraction: Final[float]
    gap: Final[float]
    support_vectors: Final[int]
    iterations: Final[int]
    seconds: Final[float]
    def __init__(
        self,
        *,
        problems: int = 1,
        problems_done: int = 0,
        fraction: float = 0.0,
        gap: float = 0.0,
        support_vectors: int = 0,
        iterations: int = 0,
        seconds: float = 0.0,
    ) -> None: ...

class ReportTable:
    status: _Integers
    float64: NDArray[np.bool_]
    gap: _Floats
    dual_objective: _Floats
    duality_gap: _Floats
    iterations: _Integers
    rounds: _Integers

class DualSolution:
    support: _Integers
    values: _Floats
    kernel_sums: _Floats | None
    intercepts: _Floats
    boxes: _Floats
    reports: ReportTable

class LinearOutcome:
    coef: _Floats
    intercepts: _Floats
    beta: _Floats
    values: _Floats
    sensitivity: float

def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def critical_path(job: Callable[[], object], /) -> tuple[float, float]: ...
def first_non_finite_row(table: _Table, threads: int, /) -> int: ...
def entry_variance(table: _Table, rows: _Integers, weights: _Floats, threads: int, /) -> float: ...
def distinct_rows(
    table: _Table,
    targets: _Floats,
    weights: _Floats,
    by_target: bool,
    features: tuple[int, ...],
    threads: int,
    /,
) -> tuple[_Integers, _Integers]: ...
def divide_into_cells(
    table: _Table,
    rows: _Integers,
    cell_size: int,
    features: tuple[int, ...],
    by_angle: bool,
    scales: _Floats,
    distances: _Floats,
    seconds: float,
    threads: int,
    /,
) -> tuple[dict[str, Any], list[tuple[_Integers, _Integers]], _Floats, bool]: ...
def fingerprints(table: _Table, features: tuple[int, ...], /) -> NDArray[np.uint64]: ...
def gram_matrix(left: _Tables, right: _Tables, program: _Program, threads: int, /) -> _Floats: ...
def fit_linear(
    table: _Table,
    rows: _Integers,
    targets: _Floats,
    costs: _Floats,
    functions: int,
    jobs: Sequence[object],
    options: object,
    dual_answer: bool,
    callback: _Observer | None,
    threads: int,
    /,
) -> tuple[list[LinearOutcome], ReportTable]: ...
def linear_coef(
    table: _Table, scheme: object, class_starts: _Integers, dual_coef: _Floats, origin: _Floats, /
) -> _Floats: ...
def linear_values(tables: _Tables, coef: _Floats, threads: int, /) -> _Floats: ...
def couple(log_odds: _Floats, classes: int, least: float, /) -> _Floats: ...
def vote(values: _Floats, classes: int, /) -> tuple[_Floats, _Floats]: ...
def parse_libsvm(
    pieces: Iterable[bytes],
    leading: int,
    first_line: int,
    most_index: int,
    most_bytes: int,
    unknown_labels: bool,
    label_sets: bool,
    /,
) -> tuple[_Floats, _Floats, NDArray[np.int32], _Integers, int, int, int, _Integers, int]: ...
def format_libsvm(
    leading: _Floats, table: _Table, first_index: int, leading_digits: int, value_digits: int, /
) -> bytes: ...

class Vocabulary:
    def __init__(
        self, references: list[str], kind: str, length: int, mismatches: int, alphabet: str, /
    ) -> None: ...
    def features(self, strings: list[str], /) -> _Table: ...

class MismatchPairs:
    def __init__(self, length: int, mismatches: int, alphabet: str, /) -> None: ...
    def block(self, left: list[str], right: list[str], /) -> _Floats: ...
    def diagonal(self, strings: list[str], /) -> _Floats: ...

class AlignedPairs:
    def __init__(self, degree: int, /) -> None: ...
    def block(self, left: list[str], right: list[str], /) -> _Floats: ...
    def diagonal(self, strings: list[str], /) -> _Floats: ...

class MarkovChain:
    def __init__(self, alphabet: str, order: int, positions: int, /) -> None: ...
    def count(self, strings: list[str], weights: _Floats, /) -> _Floats: ...
    def scores(self, strings: list[str], expected: _Floats, /) -> _Table: ...

class DeviceKernel:
    def __init__(
        self,
        tables: _Tables,
        program: _Program,
        rows: _Integers,
        class_starts: _Integers,
        copies: _Integers,
        threads: int,
        /,
    ) -> None: ...
    def solve(
        self,
        with_rows: Callable[..., None],
        request: object,
        callback: _Observer | None,
        threads: int,
        lanes: int,
        tile_size: int,
        /,
    ) -> DualSolution: ...

class KernelStore:
    def __init__(
        self,
        tables: _Tables,
        program: _Program,
        rows: _Integers,
        class_starts: _Integers,
        cache_bytes: int,
        strategy: str,
        threads: int,
        copies: _Integers,
        /,
    ) -> None: ...
    def solve(
        self,
        request: object,
        callback: _Observer | None,
        threads: int,
        /,
    ) -> DualSolution: ...
    def work(self) -> tuple[int, int]: ...
    def cache_bytes(self) -> int: ...
    def method(self) -> str: ...

class Shard:
    def __init__(
        self,
        tables: _Tables,
        program: _Program,
        class_starts: _Integers,
        cache_bytes: int,
        threads: int,
        /,
    ) -> None: ...
    def scales(self) -> tuple[bool, bool, bool]: ...
    def work(self) -> tuple[int, int]: ...
    def place_guests(self, tables: _Tables, guests: _Integers, rows: _Integers, /) -> None: ...
    def sources(self) -> _Integers: ...
    def step(
        self,
        lane: int,
        order: bytes,
        guests: _Integers,
        coefficients: _Floats,
        anchors: _Integers,
        /,
    ) -> tuple[bytes, _Integers]: ...
    def solve_tiles(
        self, jobs: list[bytes], tables: _Tables, rows: _Integers, /
    ) -> tuple[list[bytes], _Integers]: ...
    def abandon(self) -> None: ...

class Outline:
    def __init__(self, table: _Table, boxes: int, threads: int, /) -> None: ...
    def order(self) -> _Integers: ...
    def boxes(self) -> _Floats: ...
    def halvings(self, boxes: _Floats, gamma: float, /) -> NDArray[np.uint8]: ...

def lead(
    chart: object,
    link: object,
    request: object,
    observer: Callable[[SolverProgress], object] | None,
    threads: int,
    /,
) -> DualSolution: ...

class Router:
    def __init__(self, tree: object, width: int, /) -> None: ...
    def route(self, table: _Table, threads: int, /) -> _Integers: ...
    def spread(
        self, table: _Table, reaches: _Floats, /
    ) -> tuple[_Integers, _Integers, _Floats]: ...

class Predictor:
    def __init__(
        self,
        tables: _Tables,
        program: _Program,
        rows: _Integers,
        scheme: object,
        class_starts: _Integers,
        coefficients: _Floats,
        /,
    ) -> None: ...
    def decide(self, tables: _Tables, signs_with: _Floats | None, threads: int, /) -> _Floats: ...
