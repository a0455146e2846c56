"""The model file: exact round trips, and no trust in what a file says."""

import copy
import dataclasses
import hashlib
import io
import json
import os
import pickle
import struct

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from problems import ESTIMATORS, TASK_OF, assert_same_bits, blobs, problem

import svmcore
from svmcore.kernels import RBF, Linear

X, y = blobs(12, classes=3, features=2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.svm"


def saved(model, path):
    model.save(path)
    return path.read_bytes()


def load_bytes(data, path):
    path.unlink(missing_ok=True)  # some file systems flush a file that is overwritten
    path.write_bytes(data)
    return svmcore.load(path)


def take_apart(data):
    """The header and the arrays' bytes, read as docs/model-file.md describes."""
    (length,) = struct.unpack_from("<Q", data, 16)
    return json.loads(data[32 : 32 + length]), data[32 + length : -32]


def put_together(header, arrays, version=1):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    total = 32 + len(text) + len(arrays) + 32
    data = b"\x89svmcore\r\n\x1a\n" + struct.pack("<IQQ", version, len(text), total) + text + arrays
    return data + hashlib.sha256(data).digest()


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_a_round_trip_is_exact(kernel, form, path):
    for name in ESTIMATORS:
        rows, targets = problem(name, 40, classes=3, zeros=0.3)
        rows = form(rows + (rows > 0))
        options = {"kernel": kernel, "probability": name == "SVC"}
        options |= {} if name in ("SVC", "SVR") else {"nu": 0.9}
        model = svmcore.train(rows, targets, task=TASK_OF[name], **options)
        data = saved(model, path)
        for twin in (svmcore.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
            assert_same_bits(twin, model)
            assert (twin.report, twin.kernel, twin.task) == (model.report, model.kernel, model.task)
            assert type(twin.support_vectors) is type(model.support_vectors)
            assert_array_equal(twin.decision_function(rows), model.decision_function(rows))
            assert_array_equal(twin.predict(rows), model.predict(rows))
        assert saved(twin, path) == data


def test_precomputed_kernels_and_feature_names_survive(path):
    frame = pd.DataFrame(X @ X.T, columns=[f"größe {k}" for k in range(12)])
    model = svmcore.train(frame, y, kernel="precomputed", probability=True)
    loaded = load_bytes(saved(model, path), path)
    assert loaded.feature_names == tuple(frame.columns)
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))


def test_a_loaded_model_serves_as_a_warm_start(path):
    model = svmcore.train(X, y, tol=1e-6)
    assert (
        svmcore.train(X, y, warm_start=load_bytes(saved(model, path), path)).report.iterations == 0
    )


def test_code_goes_into_a_pickle_but_never_into_a_file(path):
    model = svmcore.train(X, y, kernel=np.inner)
    with pytest.raises(ValueError, match="holds no code"):
        model.save(path)
    assert not list(path.parent.iterdir())
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_an_estimators_pickle_holds_the_file(path):
    fitted = svmcore.SVC().fit(X, y)
    data = pickle.dumps(fitted)
    assert saved(fitted.model_, path) in data


@pytest.mark.parametrize(
    "make",
    [
        lambda: svmcore.SVC(kernel=(RBF().on([0]) + 0.1 * Linear()).normalized()).fit(X, y),
        lambda: svmcore.SVCCV([1], kernel=[RBF(1.0), 2 * Linear()], cv=2).fit(X, y),
        lambda: svmcore.LogisticRegression(kernel=RBF()).fit(X, y),
        lambda: svmcore.train(X, y).report,
    ],
)
def test_a_pickle_names_no_private_module(make):
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    original = make()
    assert repr(Recorder(io.BytesIO(pickle.dumps(original))).load()) == repr(original)
    own = {module for module in modules if module.startswith(("svmcore", "sklearn"))}
    assert "svmcore" in own and own <= {"svmcore", "svmcore.kernels"}


def test_every_truncation_and_every_altered_byte_is_noticed(path):
    data = saved(svmcore.train(X, y), path)
    for at in [*range(1, 70), *range(70, len(data), 23), len(data) - 1]:
        with pytest.raises(ValueError, match=r"model\.svm' is truncated"):
            load_bytes(data[:at], path)
        with pytest.raises(ValueError, match=r"model\.svm' .*(altered|truncated|not an svm|newer)"):
            load_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :], path)
    with pytest.raises(ValueError, match="altered"):
        load_bytes(data + b"\n", path)


@pytest.mark.parametrize("data", [b"", b"hello", pickle.dumps([1]), b"PK\x03\x04" * 99])
def test_other_files_are_not_taken_for_models(data, path):
    with pytest.raises(ValueError, match="is not an svmcore model file"):
        load_bytes(data, path)


def test_a_newer_file_says_to_upgrade(path):
    header, arrays = take_apart(saved(svmcore.train(X, y), path))
    assert load_bytes(put_together(header, arrays), path).task == "svc"
    with pytest.raises(ValueError, match=r"format version 2.*upgrade"):
        load_bytes(put_together(header, arrays, version=2), path)
    header["model"]["novelty"] = 1
    with pytest.raises(ValueError, match=r"novelty.*upgrade"):
        load_bytes(put_together(header, arrays), path)


def places(node):
    """Every (container, key) in a JSON value."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def refused_or_usable(data, path):
    """Whether the file is refused. One that loads must predict, or raise a ValueError."""
    try:
        model = load_bytes(data, path)
    except ValueError as error:
        assert "model.svm" in str(error)
        return True
    try:
        assert len(model.predict(np.ones((2, min(model.n_features, 99))))) == 2
    except ValueError as error:
        assert "overflows" in str(error) or "expecting" in str(error)
    return False


FORGED = {
    "dense": lambda: svmcore.train(X, y, kernel="poly", probability=True),
    "sparse": lambda: svmcore.train(sp.csr_array(X), y, kernel="linear"),
    "precomputed": lambda: svmcore.train(X @ X.T, y, kernel="precomputed", task="svr"),
}
WRONG_VALUES = [None, -1, 0, 2**62, 1e999, "scale", "|O", [], {"array": 1}, {"eval": {}}]


@pytest.mark.parametrize("kind", FORGED)
def test_no_field_of_a_header_with_a_valid_checksum_is_trusted(kind, path):
    header, arrays = take_apart(saved(FORGED[kind](), path))
    refusals = []
    for node, key in list(places(header)):
        original = node[key]
        for node[key] in WRONG_VALUES:
            refusals.append(refused_or_usable(put_together(header, arrays), path))
        node[key] = original
    assert np.mean(refusals) > 0.8


@pytest.mark.parametrize("kind", FORGED)
def test_no_number_in_the_arrays_is_trusted(kind, path):
    header, arrays = take_apart(saved(FORGED[kind](), path))
    refusals = [
        refused_or_usable(put_together(header, arrays[:at] + word + arrays[at + 8 :]), path)
        for at in range(0, len(arrays), 8)
        for word in (b"\xff" * 8, struct.pack("<ii", 2**31 - 1, 0), struct.pack("<ii", 1, 0))
    ]
    assert np.mean(refusals) > 0.3


def test_a_deeply_nested_header_is_refused(path):
    with pytest.raises(ValueError, match="damaged"):
        load_bytes(put_together(b"[" * 200_000, b""), path)


def test_numbers_that_json_lacks_survive(path):
    model = svmcore.train(X, y)
    report = dataclasses.replace(model.report, gap=np.inf)
    odd = svmcore.Model(**model._parts() | {"report": report})
    assert load_bytes(saved(odd, path), path).report == report


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    before = saved(svmcore.train(X, y), path)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        svmcore.train(X, y, C=5).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege, and files have no mode")
def test_saving_follows_a_link_and_keeps_the_permissions(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    svmcore.train(X, y).save(str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert svmcore.load(path).task == "svc"


def test_a_missing_folder_is_reported_with_the_callers_path(path):
    with pytest.raises(FileNotFoundError, match=r"absent[/\\]+model'"):
        svmcore.train(X, y).save(path.parent / "absent" / "model")


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.update(task="ranking"),
        lambda model: model["report"]["Report"].update(status="paused"),
        lambda model: model["expansion"]["Expansion"]["kernel"]["RBF"].update(shape=2),
    ],
)
def test_what_a_later_release_may_add_asks_for_an_upgrade(path, change):
    header, arrays = take_apart(saved(svmcore.train(X, y), path))
    change(header["model"])
    with pytest.raises(ValueError, match="does not know: upgrade it"):
        load_bytes(put_together(header, arrays), path)


@pytest.mark.parametrize(
    ("cell", "options", "later"),
    [
        ("{}.5", {}, set()),
        ("{}.5", {"fill_missing": True}, set()),
        ("{}.5", {"missing": []}, {"missing"}),
        ("{}.5", {"missing": -999}, {"missing"}),
        ("town {}", {}, {"missing"}),
        ("2024-01-0{}", {}, {"formats"}),
        ("{},5", {}, {"decimal"}),
        ("{}.5", {"target": ["b", "y"]}, {"further_targets"}),
    ],
)
def test_a_field_that_the_first_release_lacks_is_written_only_if_set(path, cell, options, later):
    rows = [f"{cell.format(1 + at % 3)};{at % 4};{at % 2}\n" for at in range(12)]
    data = svmcore.io.read_csv(io.BytesIO("".join(["a;b;y\n", *rows]).encode()), **options)
    data.train(task="svr").save(path)
    fields = "formats", "missing", "further_targets", "decimal"
    assert {field for field in fields if f'"{field}"'.encode() in path.read_bytes()} == later
    found, expected = svmcore.load(path)._preparation, data._preparation
    assert found.layout == expected.layout
    assert (found.formats, found.missing) == (expected.formats, expected.missing)


def test_the_usual_spellings_of_a_missing_number_hold_though_they_are_not_written(path):
    table = io.BytesIO(b"a,y\n1,0\n2,0\n7,1\n")
    svmcore.io.read_csv(table, fill_missing=True).train().save(path)
    values = svmcore.load(path).decision_function({"a": ["NA", "nan", "?", "2", "7"]})
    assert values[0] == values[1] == values[2] == values[3] != values[4]
