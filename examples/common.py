"""What the examples share: the command line, timed results and saving a picture."""

import argparse
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def command_line(description: str | None, *files: str) -> argparse.Namespace:
    """The paths of the named data files, `fraction` and `picture`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in files:
        parser.add_argument(name, type=Path, help="a data file, plain or compressed")
    parser.add_argument(
        "--fraction", type=float, default=1.0, help="use this share of the data, for a quick run"
    )
    parser.add_argument(
        "--picture",
        type=Path,
        default=f"{Path(sys.argv[0]).stem}.png",
        help="where to save the picture (default: %(default)s)",
    )
    args = parser.parse_args()
    for path in (getattr(args, name) for name in files):
        if not path.is_file():
            parser.error(f"{path} is not a file. --help says which data this example needs.")
    if not 0.1 <= args.fraction <= 1:
        parser.error(f"--fraction must be between 0.1 and 1, not {args.fraction}.")
    if not args.picture.parent.is_dir():
        parser.error(f"the picture's folder {args.picture.parent} does not exist.")
    if args.picture.suffix.lower() not in (".png", ".jpg", ".svg", ".pdf"):
        parser.error(f"the picture's name {args.picture} must end in .png, .jpg, .svg or .pdf.")
    return args


def sample(data: Iterable[np.ndarray], fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """A share of the rows of (X, y), in a random order that is the same in every run."""
    X, y = data
    rows = np.random.default_rng(0).permutation(len(y))[: round(fraction * len(y))]
    return X[rows], y[rows]


class Stopwatch:
    """Prints each result with the time since the one before it."""

    def __init__(self) -> None:
        self._since = time.perf_counter()

    def report(self, name: str, result: str) -> None:
        now = time.perf_counter()
        print(f"{name:<30}  {result:<58}  {now - self._since:5.1f} s", flush=True)
        self._since = now


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=100)
    print(f"The picture is in {path}")
