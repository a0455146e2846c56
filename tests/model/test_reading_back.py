"""What is written can be read: at once, and by a release whose classes have more to them."""

import dataclasses
import io
import lzma
import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from problems import blobs
from sklearn.base import BaseEstimator, clone

import svmcore
from svmcore import kernels
from svmcore._model import model_checks, model_file
from svmcore.io import _libsvm_data, _libsvm_model, _streams

X, y = blobs(12, features=2)
MODEL = svmcore.train(X, y)


def nested(levels):
    kernel = kernels.RBF()
    for _ in range(levels):
        kernel = kernel + 1
    return svmcore.train(X, y, kernel=kernel)


def test_the_deepest_kernel_that_is_saved_can_be_loaded(tmp_path):
    nested(98).save(tmp_path / "model")
    assert svmcore.load(tmp_path / "model").kernel == nested(98).kernel
    with pytest.raises(ValueError, match=r"cannot be saved.*nested too deeply"):
        nested(99).save(tmp_path / "model")


@pytest.mark.parametrize(
    "changes",
    [
        {"intercept": np.array([math.nan])},
        {"classes": np.array(["a", "\ud83d" + "\ude00"], object)},
        {"classes": np.array([65, 0x110000], "<u4").view("<U1")},
        {"classes": np.array([1, 10**5000], object)},
        {"report": dataclasses.replace(MODEL.report, status="new")},
        {"expansion": nested(120)._expansion},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_what_could_not_be_read_is_not_written(changes, tmp_path):
    model = MODEL._with(**changes)
    for write in (pickle.dumps, lambda model: model.save(tmp_path / "model")):
        with pytest.raises(ValueError, match="cannot be saved"):
            write(model)
    assert not list(tmp_path.iterdir())


def test_a_report_need_not_be_finite():
    report = dataclasses.replace(MODEL.report, gap=math.inf, dual_objective=math.nan)
    assert repr(pickle.loads(pickle.dumps(MODEL._with(report=report))).report) == repr(report)


def test_libsvm_writers_keep_to_the_limits_of_the_readers(monkeypatch):
    def wide(last):
        return sp.csr_matrix(([1.0, 2.0], [0, last], [0, 1, 2]))

    svmcore.io.write_libsvm(file := io.BytesIO(), wide(2**28 - 1), [0, 1])
    assert svmcore.io.read_libsvm(io.BytesIO(file.getvalue())).X.shape == (2, 2**28)
    with pytest.raises(ValueError, match=f"limit is {2**28}"):
        svmcore.io.write_libsvm(io.BytesIO(), wide(2**28), [0, 1])
    monkeypatch.setattr(_libsvm_model, "MOST_CLASSES", 2)
    with pytest.raises(ValueError, match="3 classes"):
        svmcore.io.write_libsvm_model(io.BytesIO(), svmcore.train(*blobs(classes=3)))
    monkeypatch.setattr(_libsvm_data, "MOST_LINE_BYTES", 40)
    with pytest.raises(ValueError, match="limit of 40 bytes"):
        svmcore.io.write_libsvm_model(io.BytesIO(), MODEL)


def test_a_compressor_gets_too_little_at_once_to_hold_up_ctrl_c(tmp_path, monkeypatch):
    sizes, write = [], lzma.LZMAFile.write
    monkeypatch.setattr(lzma.LZMAFile, "write", lambda f, b: sizes.append(len(b)) or write(f, b))
    text = b"0123456789" * 30_001
    with _streams.writing(tmp_path / "data.xz") as stream:
        stream.write(text)
    assert max(sizes) <= 2**16
    assert lzma.decompress((tmp_path / "data.xz").read_bytes()) == text


class Narrower(svmcore.SVC):
    def __init__(self, C=2.0, note="own"):
        super().__init__(C=C)
        self.note = note


PUBLIC = [getattr(svmcore, name) for name in svmcore.__all__]
ESTIMATORS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]


@pytest.mark.parametrize("kind", [*ESTIMATORS, Narrower])
def test_parameters_that_a_pickle_lacks_take_their_defaults(kind):
    stored = kind()
    vars(stored).clear()
    stored.n_jobs = 1
    opened = pickle.loads(pickle.dumps(stored))
    assert vars(opened) == vars(kind()) | {"n_jobs": 1}
    assert repr(clone(opened)) == repr(opened)


def with_one_more_field(record):
    added = [("added", str, dataclasses.field(default="default", kw_only=True))]
    return dataclasses.make_dataclass(record.__name__, added, bases=(record,), frozen=True)


def test_records_and_kernels_may_gain_a_field(tmp_path, monkeypatch):
    MODEL.save(tmp_path / "model")
    stored = pickle.dumps([MODEL, MODEL.kernel, MODEL.report])
    later_report = with_one_more_field(svmcore.Report)
    monkeypatch.setitem(model_file._RECORDS, "Report", later_report)
    monkeypatch.setattr(model_checks, "Report", later_report)
    monkeypatch.setattr(svmcore, "Report", later_report)
    monkeypatch.setitem(kernels.Kernel._by_name, "RBF", with_one_more_field(kernels.RBF))
    model, *records = pickle.loads(stored)
    for opened in (model, svmcore.load(tmp_path / "model")):
        records += [opened.kernel, opened.report]
    assert [dataclasses.asdict(record)["added"] for record in records] == ["default"] * 6


def test_no_public_record_has_a_default_that_an_old_pickle_would_miss():
    """A plain default is an attribute of the class. A factory's is not."""
    public = PUBLIC + [getattr(m, n) for m in (svmcore.diagnostics, svmcore.io) for n in m.__all__]
    fields = [
        f for kind in public if dataclasses.is_dataclass(kind) for f in dataclasses.fields(kind)
    ]
    assert fields
    assert [f.name for f in fields if f.default_factory is not dataclasses.MISSING] == []
