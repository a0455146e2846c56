"""Readers for the public data sets, with a binary copy kept so that each is parsed once."""

import gzip
import lzma
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
PARSED_COPIES = Path(__file__).resolve().parents[1] / "build" / "parsed-data"

Pair = tuple[Any, np.ndarray]


@dataclass(frozen=True)
class Split:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def _parse_once(path: Path, variant: object, parse: Callable[[], Any]) -> Any:
    stamp = path.stat()
    # An older NumPy cannot read the pickles of a newer one.
    copy = PARSED_COPIES / f"{path.name}-{variant}-{stamp.st_size}-{np.__version__}.pickle"
    if copy.exists():
        return pickle.loads(copy.read_bytes())
    parsed = parse()
    copy.parent.mkdir(parents=True, exist_ok=True)
    partial = copy.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(parsed, protocol=5))
    partial.replace(copy)
    return parsed


def libsvm_file(path: Path, n_features: int, *, dense: bool = False) -> Pair:
    def parse() -> Pair:
        from sklearn.datasets import load_svmlight_file

        with lzma.open(path) as stream:
            X, y = load_svmlight_file(stream, n_features=n_features, zero_based=False)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X, y

    X, y = _parse_once(path, n_features, parse)
    return (X.toarray() if dense else X), y


def csv_file(path: Path, *, header: bool = False, label: int = -1) -> Pair:
    def parse() -> np.ndarray:
        with lzma.open(path, "rt") as stream:
            return np.loadtxt(stream, delimiter=",", skiprows=int(header))

    table = _parse_once(path, "table", parse)
    return np.delete(table, label, axis=1), table[:, label].copy()


def fashion_mnist(part: str, rows: int | None = None) -> Pair:
    def payload(kind: str, header_bytes: int) -> np.ndarray:
        with gzip.open(FASHION_MNIST / f"{part}-{kind}-ubyte.gz") as stream:
            return np.frombuffer(stream.read(), np.uint8, offset=header_bytes)

    images = payload("images-idx3", 16).reshape(-1, 784)[:rows]
    return images / 255.0, payload("labels-idx1", 8)[:rows].astype(np.int64)


def sample(X: Any, y: np.ndarray, rows: int) -> Split:
    """Train on the head of a fixed permutation; test on its last 10,000 rows, or on the rest."""
    order = np.random.RandomState(0).permutation(len(y))
    train, test = order[:rows], order[rows:][-10_000:]
    return Split(X[train], y[train], X[test], y[test])


def _split_large(X: np.ndarray, y: np.ndarray, rows: int | None, apart: np.ndarray | None) -> Split:
    """Test on the last 19,000 rows of a fixed permutation, and train on the head of the rest.

    If rows are marked as `apart`, the test rows are among them and the training rows are not.
    """
    order = np.random.RandomState(0).permutation(len(y))
    train, test = (
        (order[:-19_000], order) if apart is None else (order[~apart[order]], order[apart[order]])
    )
    train, test = train[:rows], test[-19_000:]
    return Split(X[train], y[train], X[test], y[test])


def _standardised(X: np.ndarray) -> np.ndarray:
    return np.asarray((X - X.mean(axis=0)) / X.std(axis=0))


def chest(folder: Path, rows: int | None = None, *, by_person: bool = False) -> Split:
    """Activity 1 against the rest. `by_person` keeps every fifth person for the test."""
    with np.load(folder / "chest_accel.npz") as file:
        X, y, person = file["X"].astype(np.float64), file["y"], file["person"]
    apart = person % 5 == 0 if by_person else None
    return _split_large(_standardised(X), np.where(y == 1, 1, -1), rows, apart)


def beijing(folder: Path, rows: int | None = None, *, by_time: bool = False) -> Split:
    """The logarithm of PM2.5. `by_time` keeps every fifth week for the test."""
    with np.load(folder / "beijing_pm25.npz") as file:
        X, y, numeric = file["X"].astype(np.float64), file["y"], int(file["n_numeric"])
    apart = (365 * X[:, 0] + X[:, 1]) // 7 % 5 == 0 if by_time else None
    X[:, :numeric] = _standardised(X[:, :numeric])
    return _split_large(X, np.log(y.astype(np.float64)), rows, apart)


def published_split(folder: Path, train: str, test: str, n_features: int, *, dense: bool) -> Split:
    X, y = libsvm_file(folder / train, n_features, dense=dense)
    X_test, y_test = libsvm_file(folder / test, n_features, dense=dense)
    return Split(X, y, X_test[:10_000], y_test[:10_000])


def covtype(folder: Path, rows: int, positive_class: int = 2) -> Split:
    X, y = csv_file(folder / "covtype.csv.xz")
    X -= X.min(axis=0)
    X /= X.max(axis=0)
    return sample(X, np.where(y == positive_class, 1, -1), rows)


def fashion(rows: int) -> Split:
    return Split(*fashion_mnist("train", rows), *fashion_mnist("t10k"))


def skin(folder: Path) -> Split:
    X, y = csv_file(folder / "skin_nonskin.csv.xz", header=True)
    return sample(X / 255, y, 200_000)


def california(folder: Path) -> Split:
    X, y = csv_file(folder / "california_housing.csv.xz", header=True)
    return sample(_standardised(X), y / 1e5, 16_000)


def w8a(folder: Path) -> Split:
    X, y = libsvm_file(folder / "w8a.xz", 300)
    return Split(X, y, X[:10_000], y[:10_000])


def hiv(folder: Path) -> Split:
    """Fingerprints of 2,048 bits, as sparse rows."""
    import scipy.sparse as sp

    with np.load(folder / "hiv_ecfp4.npz") as file:
        return sample(sp.csr_array(file["X"]).astype(np.float64), file["y"], 32_000)


def banking(folder: Path) -> Split:
    """Sentence embeddings of 384 numbers, in 77 classes."""
    with np.load(folder / "banking77_minilm.npz") as file:
        X, y, rows = file["X"].astype(np.float32), file["y"], int(file["n_train"])
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def standardised_a9a(folder: Path) -> Split:
    data = published_split(folder, "a9a.xz", "a9a.t.xz", 123, dense=True)
    mean, spread = data.X.mean(axis=0), data.X.std(axis=0)
    return Split((data.X - mean) / spread, data.y, (data.X_test - mean) / spread, data.y_test)


def embeddings(rows: int, features: int) -> Split:
    """Two noisy classes of unit rows in float32, with the falling spectrum of embeddings."""
    rng = np.random.RandomState(5)
    X = rng.randn(rows + 2000, features) / np.sqrt(np.arange(1, features + 1))
    y = np.where(X[:, :30].sum(axis=1) + X[:, 0] * X[:, 1] + rng.randn(len(X)) > 0, 1, -1)
    return sample((X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y, rows)


def usps(folder: Path) -> Split:
    train, test = (csv_file(folder / f"usps_{part}.csv.xz", label=0) for part in ("train", "test"))
    return Split(*train, *test)


def noisy(rows: int, features: int = 20) -> Split:
    """A curved boundary with three labels in ten flipped: most rows end as bounded vectors."""
    rng = np.random.RandomState(1)
    X = rng.randn(rows + 10_000, features)
    clean = X[:, 0] + X[:, 1] * X[:, 2] > 0
    return sample(X, np.where(clean ^ (rng.rand(len(X)) < 0.3), 1, -1), rows)


def one_hot(rows: int) -> Split:
    """Twenty categorical columns of 10 to 3,000 levels, each with Zipf's frequencies."""
    import scipy.sparse as sp

    rng = np.random.RandomState(2)
    total = rows + 10_000
    levels = np.geomspace(10, 3000, 20).astype(int)
    codes = []
    for count, first in zip(levels, np.cumsum(levels) - levels, strict=True):
        frequency = 1 / np.arange(1, count + 1)
        codes.append(first + rng.choice(count, total, p=frequency / frequency.sum()))
    indices = np.column_stack(codes).ravel().astype(np.int32)
    starts = np.arange(0, indices.size + 1, len(levels), dtype=np.int32)
    X = sp.csr_matrix((np.ones(indices.size), indices, starts), shape=(total, levels.sum()))
    score = X @ rng.randn(levels.sum()) + rng.randn(total)
    return sample(X, np.where(score > np.median(score), 1, -1), rows)


def friedman(rows: int) -> Split:
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(rows + 10_000, noise=1.0, random_state=3)
    return sample(X, (y - y.mean()) / y.std(), rows)


def memory_mapped(rows: int, features: int = 8) -> Split:
    """A curved boundary without noise. X is a read-only float32 map of a file."""
    path = PARSED_COPIES / f"mapped-{rows}x{features}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as stream:
            rng = np.random.default_rng(4)
            np.save(stream, rng.standard_normal((rows + 10_000, features), np.float32))
        partial.replace(path)
    X = np.load(path, mmap_mode="r")
    y = np.where(X[:, 0] + X[:, 1] * X[:, 2] > 0, 1, -1)
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])
