import bz2
import gzip
import io
import locale
import lzma
import re

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from svmcore import _core
from svmcore.io import _limits, read_libsvm, write_libsvm

CLEAN = b"1 1:0.5 3:-2\n-1 2:1e-3\n2\n"
X_CLEAN, Y_CLEAN = [[0.5, 0, -2], [0, 0.001, 0], [0, 0, 0]], [1, -1, 2]


def read(text, **options):
    return read_libsvm(io.BytesIO(text), **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        b"+1 1:+.5 3:-2.\n-1.0 2:0.001\n2.0e0",
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b" \t").replace(b"\n", b" \n\n  \n"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.decode().encode("utf-16"),
        b"# made by hand\n1 1:0.5 3:-2 # caf\xe9\n-1 2:1e-3#x\n2\n",
        b"1 qid:7 1:0.5 3:-2\n-1 qid:7 2:1e-3\n2 qid:8\n",
        b"1 3:-2 1:0.5\n-1 2:1e-3 1:0\n2 3:1e-999\n",
        b"1 0:0.5 2:-2\n-1 1:1e-3\n2\n",
        b"1 +1: 0x1p-1 3:-0x2\n-1 02:\t1e-3\n0x2\n",
        gzip.compress(CLEAN),
        bz2.compress(CLEAN),
        lzma.compress(CLEAN),
    ],
    ids=range(15),
)
def test_every_spelling_gives_the_clean_result(text):
    X, y = read(text)
    assert X.toarray().tolist() == X_CLEAN
    assert y.tolist() == Y_CLEAN
    assert X.has_canonical_format


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 2:1 3:1 2:5", "index 2 is repeated"),
        (b"1 2:0 2:0", "index 2 is repeated"),
        (b"1 2:", "index 2 has no value"),
        (b"1 2: 3:1", "index 2 has no value"),
        (b"1 1:1 2", "an index with no value"),
        (b"1 2:nan", "NaN or infinite"),
        (b"1 2:1e999", "NaN or infinite"),
        (b"nan 2:1", "NaN or infinite"),
        (b"1,2 2:1", "multiple labels"),
        (b"1 2 2:1", "multiple labels"),
        (b"cat 2:1", "the label 'cat' is not a number"),
        (b"1 2:1,5", "'1,5' of index 2 is not a number"),
        (b"1 2:+-1", "is not a number"),
        (b"1 -2:1", "not a whole number"),
        (b"1 2.0:1", "not a whole number"),
        (b"1 qid:x 2:1", "not a query number"),
        (b"2:1", "no label"),
        (b"1 2:\xff\x00\x1b", r"'\xff\x00\x1b'"),
        (b"1 99999999999999999999999:1", f"above the limit of {_limits.MOST_INDEX}"),
    ],
)
def test_a_fault_names_file_line_and_cause(tmp_path, line, cause):
    path = tmp_path / "data.txt"
    path.write_bytes(b"1 1:1\r\n\r\n" + line + b"\n")
    with pytest.raises(ValueError, match=re.escape(f"{path}, line 3: ") + ".*" + re.escape(cause)):
        read_libsvm(path)


@pytest.mark.parametrize("packed", [gzip.compress, bz2.compress, lzma.compress])
def test_a_cut_archive_is_refused(packed):
    with pytest.raises(ValueError, match="cut short or damaged"):
        read(packed(CLEAN * 50)[:-9])


def test_an_endless_line_is_refused_at_the_limit():
    class Endless:
        given = 0

        def read(self, count):
            self.given += count
            return b" " * count

    stream = Endless()
    with pytest.raises(ValueError, match="line 1: the line is longer than the limit"):
        read_libsvm(stream)
    assert stream.given < 1.1 * _limits.MOST_LINE_BYTES


def test_width_and_base_follow_the_training_file():
    train = read(b"1 0:1 3:1\n-1 1:1\n")
    for like in (train, train.train()):
        assert read(b"1 1:5\n", like=like).X.toarray().tolist() == [[0, 5, 0, 0]]
    with pytest.warns(UserWarning, match="line 2: index 9 is beyond"):
        assert read(b"1\n1 1:5 9:1\n", like=train).X.toarray()[1].tolist() == [0, 5, 0, 0]
    with pytest.raises(ValueError, match=r"line 2: .* training file's indices start at 1"):
        read(b"1 1:1\n1 0:5\n", like=read(CLEAN))
    with pytest.raises(ValueError, match="line 1: index 3 is beyond the 2 features"):
        read(CLEAN, n_features=2)


def test_rows_without_labels_and_an_empty_file():
    assert read(b"1:1\n2:1\n").y is None
    with pytest.raises(ValueError, match="no rows"):
        read(b"# nothing\n")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 40), max_size=12))
def test_where_the_pieces_end_does_not_matter(cuts):
    text = b"\xef\xbb\xbf1 1:0.5 3:-2\r\n\r\n-1 2:1e-3\r2\n\r1 4:1"
    ends = [0, *sorted(cuts), len(text)]
    parse = lambda pieces: _core.parse_libsvm(pieces, 1, 1, 9, 99, False, False)  # noqa: E731
    np.testing.assert_equal(parse(map(text.__getitem__, map(slice, ends, ends[1:]))), parse([text]))
    assert parse([text])[5] == 6  # the last line's number


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2"])
def test_agrees_with_scikit_learn_both_ways(tmp_path, suffix):
    rng = np.random.default_rng(0)
    X = sp.random(60, 9, 0.4, "csr", random_state=0)
    X.data = rng.normal(size=X.nnz) * 10.0 ** rng.integers(-30, 30, X.nnz)
    y, path = rng.normal(size=60), str(tmp_path / f"data{suffix}")
    write_libsvm(path, X, y)
    for X_back, y_back in (load_svmlight_file(path, zero_based=False), read_libsvm(path)):
        assert (X_back != X).nnz == 0
        assert (y_back == y).all()
    dump_svmlight_file(X, y, path)
    np.testing.assert_allclose(read_libsvm(path).X.toarray(), X.toarray(), rtol=1e-15)


def test_the_locale_is_ignored():
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the locale de_DE.UTF-8 is not installed")
    try:
        written = io.BytesIO()
        write_libsvm(written, *read(b"1.5 1:0.25 2:1.5e-999"))
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
    assert written.getvalue() == b"1.5 1:0.25 \n"


def test_multiple_labels_agree_with_scikit_learn():
    y = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]])
    X, written = np.arange(1.0, 9).reshape(4, 2), io.BytesIO()
    dump_svmlight_file(X, y, written, multilabel=True)
    data = read(written.getvalue(), multilabel=True)
    np.testing.assert_equal((data.X.toarray(), data.y), (X, y))
    with pytest.warns(UserWarning, match=r"never saw the label\(s\) \[7\]"):
        assert read(b"1,7 0:1\n", like=data.train()).y.tolist() == [[0, 1, 0]]
    for label in (b"1,05", b"1,", b"-1,2", b"1.5", b"99999999"):
        with pytest.raises(ValueError, match="whole numbers"):
            read(label + b" 1:1\n", multilabel=True)


def test_a_second_file_may_lack_labels_or_have_new_ones():
    model = read(CLEAN).train()
    np.testing.assert_equal(read(b"nan 1:1\n2 1:1\n", like=model).y, [np.nan, 2])
    with pytest.warns(UserWarning, match="1 row.* never saw.*: 0. Its labels are -1, 1, 2"):
        read(b"0 1:1\n2 1:1\n", like=model)
