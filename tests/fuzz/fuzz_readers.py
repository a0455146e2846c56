"""Feeds damaged files to the readers. Each must give a usable result, or a ValueError.

    python tests/fuzz/fuzz_readers.py --cases 20000 --seed 1

docs/contributing.md shows how to run it under the sanitizers.
"""

import argparse
import hashlib
import io
import json
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import svmcore
from svmcore._model import container, model_file
from svmcore.io import read_csv, read_libsvm, read_libsvm_model, write_libsvm, write_libsvm_model
from svmcore.kernels import RBF, Laplacian, Linear

WORDS = [
    *b"0 1 -1 2 3 0.5 -0 1e308 -1e308 1e-320 1e999 nan inf 2147483647 2147483648".split(),
    *b'4294967296 268435457 99999999999999999999 + - . e : :: # , ; " qid: SV ? NA'.split(),
    *b"precomputed linear polynomial one_class nu_svr probA \xef\xbb\xbf \xff\xfe \0".split(),
    *(b"", b" ", b"\t", b"\n", b"\r", b"\r\n"),
]
VALUES = [None, True, -1, 0, 1, 2, 7, 2**31, 2**63, 0.5, -1e308, "", "x", [], {}, {"float": "nan"}]
TABLE = b'Title\n\na;b;c;y\n1,5;"red";?;p\n2;blue;4;q\n3,25;red;5;p\n1.000,5;blue;6;q\n'
WIDEST = 10_000  # the index limit allows models that are too wide to apply here


def damage_text(text, rng):
    parts = re.split(rb"([\s:;,])", text)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(parts))
        match rng.randrange(6):
            case 0 | 1:
                parts[at] = rng.choice(WORDS)
            case 2:
                parts.insert(at, rng.choice([*WORDS, rng.randbytes(2)]))
            case 3:
                parts[at] = rng.choice(parts)
            case 4:
                parts[at : at + rng.randrange(12)] = [b""]
            case 5:
                parts[at:at] = parts[at : at + rng.randrange(12)]
    return b"".join(parts)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def damage_container(content, rng):
    """Changes the header or the arrays, and signs the result: a checksum stops only accidents."""
    preamble = container._PREAMBLE
    magic, version, size, _ = preamble.unpack_from(content)
    header = json.loads(content[preamble.size :][:size])
    body = bytearray(content[preamble.size + size : -32])
    for _ in range(rng.choice([1, 1, 2])):
        if rng.random() < 0.3:
            at = rng.randrange(len(body) // 4) * 4
            body[at : at + 4] = rng.choice(
                [rng.randbytes(4), b"\xff" * 4, bytes([at % 9, 0, 0, 0])]
            )
            continue
        (node, key), (other, other_key) = (rng.choice(list(places(header))) for _ in range(2))
        node[key] = json.loads(json.dumps(rng.choice([rng.choice(VALUES), other[other_key]])))
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    total = preamble.size + len(text) + len(body) + 32
    signed = preamble.pack(magic, version, len(text), total) + text + body
    return signed + hashlib.sha256(signed).digest()


def apply(model):
    steps = model._preparation
    width = steps.width if steps else model.n_features
    if width is not None and width <= WIDEST:
        X = np.ones((2, width))
        assert len(model.predict(X)) == len(model.decision_function(X)) == 2


def try_data(content):
    X, y = read_libsvm(io.BytesIO(content))
    X.check_format(full_check=True)
    assert X.has_canonical_format
    assert np.isfinite(X.data).all()
    if y is not None:
        written = io.BytesIO()
        write_libsvm(written, X, y)
        again = read_libsvm(io.BytesIO(written.getvalue()), n_features=X.shape[1])
        np.testing.assert_equal((again.X.data, again.X.indices, again.y), (X.data, X.indices, y))


def try_table(content):
    data = read_csv(io.BytesIO(content), fill_missing=True)
    assert data._preparation.apply(data.X).shape[0] == len(data.y)


def try_libsvm_model(content):
    apply(read_libsvm_model(io.BytesIO(content)))


def try_model(content):
    apply(svmcore.Model(**model_file.from_bytes(content, [])))


def targets():
    """For each reader: sound files, how to damage one, and how to use the result."""
    rng = np.random.default_rng(0)
    X, y = np.round(rng.random((9, 6)) * (rng.random((9, 6)) < 0.5), 2), np.arange(9) % 3
    plain = [
        svmcore.train(X, y, probability=True),
        svmcore.train(sp.csr_matrix(X), y > 0, kernel="linear"),
        svmcore.train(sp.csr_matrix(X), y, task="svr", kernel="poly"),
        svmcore.train(X, task="one_class"),
        svmcore.train(X @ X.T, y, kernel="precomputed"),
    ]
    richer = [
        svmcore.train(X, y, kernel=(RBF() * Laplacian().on([1, 2]) + 2 * Linear()).normalized()),
        svmcore.train(X, y, task="logistic"),
        svmcore.train(X, X[:, :3] > 0, probability=True).with_threshold([0.1, 0, -0.2]),
        svmcore.train(X, y, task="quantile_svr", quantiles=[0.7, 0.2]),
        svmcore.train(X, y > 0).compress(2, rng.random((20, 6))).with_threshold(0.3),
        read_csv(io.BytesIO(TABLE), fill_missing=True).train(),
    ]
    texts, containers = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        for model in plain:
            write_libsvm_model(path, model)
            texts.append(path.read_bytes())
        for model in plain + richer:
            model.save(path)
            containers.append(path.read_bytes())
    data = [b"+1 qid:1 1:0.5 3:-2e3 # c\r\n-1 7:1 2:.25\n\n2\n3 0:1 12:1e-3\n"]
    return {
        "data": (data, damage_text, try_data),
        "table": ([TABLE, b"1,2.5,a\n2,3.5,b\n3,4,a\n4,5,b\n"], damage_text, try_table),
        "libsvm_model": (texts, damage_text, try_libsvm_model),
        "model": (containers, damage_container, try_model),
    }


def fuzz(target, cases, seed):
    """How many cases were read and how many refused. Any other outcome is raised."""
    samples, damage, use = target
    rng, outcomes = random.Random(seed), Counter()
    for case in range(cases):
        content = damage(rng.choice(samples), rng)
        try:
            with warnings.catch_warnings(action="ignore"):
                use(content)
            outcomes["read"] += 1
        except ValueError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"Seed {seed}, case {case}: {content!r}")
            raise
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=20_000, help="for each reader")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("readers", nargs="*", help="data, table, libsvm_model or model (all)")
    arguments = parser.parse_args()
    known = targets()
    for name in arguments.readers or known:
        print(name, dict(fuzz(known[name], arguments.cases, arguments.seed)), flush=True)


if __name__ == "__main__":
    sys.exit(main())
