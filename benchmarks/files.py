"""Reading LIBSVM files against scikit-learn, and `svmcore svm-train` against `svm-train`."""

import argparse
import functools
import lzma
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

from sklearn.datasets import load_svmlight_file

from svmcore.io import read_libsvm

FILES = ("ijcnn1", "a9a", "reuters", "sector.scale")
FLAGS = ("-c", "32", "-g", "2")


def best_of(repeats: int, job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, number=1, repeat=repeats))


def unpacked(data: Path, name: str, folder: Path) -> Path:
    (folder / name).write_bytes(lzma.decompress((data / f"{name}.xz").read_bytes()))
    return folder / name


def print_row(job: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {job} | {ours:.3f} | {peer} | {theirs:.3f} | {theirs / ours:.1f}× |", flush=True)


def race_readers(path: Path) -> None:
    (X, y), (their_X, their_y) = read_libsvm(path), load_svmlight_file(path)
    if (their_X != X).nnz or (y != their_y).any():
        raise SystemExit(f"The readers disagree on {path.name}.")
    ours, theirs = (
        best_of(3, functools.partial(reader, path)) for reader in (read_libsvm, load_svmlight_file)
    )
    job = f"read {path.name} ({path.stat().st_size / 1e6:.0f} MB)"
    print_row(job, ours, "`load_svmlight_file`", theirs)


def race_commands(path: Path) -> None:
    def seconds(repeats: int, *program: str) -> float:
        words = [*program, *FLAGS, str(path), f"{path}.model"]
        return best_of(repeats, lambda: subprocess.run(words, check=True, capture_output=True))

    ours, theirs = seconds(3, sys.executable, "-m", "svmcore", "svm-train"), seconds(1, "svm-train")
    print_row(f"`svm-train {' '.join(FLAGS)}` on {path.name}", ours, "`svm-train`", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data sets")
    data = parser.parse_args().data
    print("| Job | svmcore, s | Peer | Peer, s | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = [unpacked(data, name, Path(folder)) for name in FILES]
        for path in paths:
            race_readers(path)
        if shutil.which("svm-train") is None:
            raise SystemExit("The last row needs svm-train: install Debian's libsvm-tools.")
        race_commands(paths[0])


if __name__ == "__main__":
    main()
