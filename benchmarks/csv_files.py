"""`read_csv` against pandas' on generated tables: seconds and added memory, in a process each."""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from .contestant import memory_mb, reset_peak_memory
from .tables import figure, markdown, whole


def numbers(rows: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(4)
    return pd.DataFrame(values).add_prefix("x").assign(label=values[:, 0] > 0)


def mixed(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    frame = numbers(rows, 6)
    frame["x0"] = frame["x0"].mask(random.random(rows) < 0.1)
    frame["town"] = random.choice(["Ulm", "Köln", "Frankfurt, Main"], rows)
    frame["plan"] = random.choice([f"plan {number}" for number in range(40)], rows)
    frame["day"] = np.datetime64("2020-01-01") + random.integers(2000, size=rows)
    return frame


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "50,000 × 38 numbers": lambda: numbers(50_000, 38),
    "200,000 × 38 numbers": lambda: numbers(200_000, 38),
    "200 × 5,000 numbers": lambda: numbers(200, 5_000),
    "200 × 20,000 numbers": lambda: numbers(200, 20_000),
    "600,000 × 9 with text, dates and gaps": lambda: mixed(600_000),
}


def _read(library: str, path: Path) -> tuple[float, float]:
    import svmcore.io._tables  # as pandas', its imports do not count

    with path.open(encoding="utf-8") as file:
        is_mixed = "day" in file.readline()
    before, began = reset_peak_memory(), time.perf_counter()
    if library == "pandas":
        pd.read_csv(path, parse_dates=["day"] if is_mixed else False)
    else:
        svmcore.io.read_csv(path, fill_missing=is_mixed)
    return time.perf_counter() - began, memory_mb("VmHWM") - before


def measure(library: str, path: Path, repeats: int) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        return min(pool.apply(_read, (library, path)) for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of which the fastest counts")
    repeats, rows = parser.parse_args().repeats, []
    with tempfile.TemporaryDirectory() as folder:
        for name, make in TABLES.items():
            make().to_csv(path := Path(folder, "table.csv"), index=False)
            ours, theirs = (measure(library, path, repeats) for library in ("svmcore", "pandas"))
            seconds, megabytes = zip(ours, theirs, strict=True)
            size = whole(path.stat().st_size / 1e6)
            rows.append([name, size, *map(figure, seconds), *map(whole, megabytes)])
    print(
        markdown(
            ["Table", "File, MB", "svmcore, s", "pandas, s", "svmcore, MB", "pandas, MB"], rows
        )
    )


if __name__ == "__main__":
    main()
