import io

import numpy as np
import pytest
import scipy.sparse as sp
from libsvm import svmutil

import svmcore
from svmcore.io import read_libsvm, read_libsvm_model, write_libsvm_model
from svmcore.kernels import RBF, Laplacian, Linear

pytestmark = pytest.mark.usefixtures("serial_peers")

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4)) * (rng.random((90, 4)) < 0.8)
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=90)
TARGETS = {
    "two": np.where(SCORE > 0, 7, 3),
    "three": np.array([5, -2, 9])[np.digitize(SCORE, [-0.5, 0.5])],
    "numbers": SCORE,
}


def theirs(model, rows=X, flags=""):
    if model.param.svm_type == 1:  # svmutil overruns a buffer for nu-SVC, which predicts as C-SVC
        model.param.svm_type = 0
    labels, _, values = svmutil.svm_predict([0] * len(rows), rows.tolist(), model, f"-q {flags}")
    return np.array(labels), np.array(values)


def assert_same(ours, their_model, *, probability):
    labels, values = theirs(their_model)
    np.testing.assert_allclose(ours.decision_function(X), values.squeeze(), atol=1e-9)
    if probability:
        labels, expected = theirs(their_model, flags="-b 1")
        order = [ours.classes.tolist().index(label) for label in their_model.get_labels()]
        # LIBSVM couples the pairs by an iteration that stops early.
        np.testing.assert_allclose(ours.predict_proba(X)[:, order], expected, atol=5e-3)
        assert np.mean(ours.predict(X) == labels) > 0.97
    else:
        np.testing.assert_allclose(ours.predict(X), labels, atol=1e-9)


@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -r -0.5"])
@pytest.mark.parametrize(
    ("flags", "target"),
    [
        *((f"-s {s} -b {b} -n 0.3", y) for s in (0, 1) for b in (0, 1) for y in ("two", "three")),
        *((f"-s {s} -b 1", "numbers") for s in (2, 3, 4)),
    ],
)
def test_reads_what_libsvm_writes_and_writes_it_back(tmp_path, flags, target, kernel):
    path, again = str(tmp_path / "model"), str(tmp_path / "again")
    svmutil.svm_save_model(
        path, svmutil.svm_train(TARGETS[target], X.tolist(), f"-q {flags} {kernel}")
    )
    ours = read_libsvm_model(path)
    assert_same(ours, svmutil.svm_load_model(path), probability="-b 1 -n" in flags)
    ours.save(tmp_path / "ours")
    write_libsvm_model(again, svmcore.load(tmp_path / "ours"))
    svmutil.svm_save_model(again, svmutil.svm_load_model(again))
    first, second = ((tmp_path / n).read_text().replace("-0 ", "0 ") for n in ("model", "again"))
    assert first == second


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("task", "target", "probability"),
    [
        *((t, y, p) for t in ("svc", "nu_svc") for y in ("two", "three") for p in (False, True)),
        *((task, "numbers", False) for task in ("one_class", "svr", "nu_svr")),
    ],
)
def test_libsvm_reads_what_we_write(tmp_path, task, target, probability, form):
    nu = {} if task in ("svc", "svr") else {"nu": 0.3}
    ours = svmcore.train(form(X), TARGETS[target], task=task, probability=probability, **nu)
    write_libsvm_model(tmp_path / "model", ours)
    assert_same(ours, svmutil.svm_load_model(str(tmp_path / "model")), probability=probability)


def test_a_precomputed_kernel_goes_both_ways(tmp_path):
    K, path = RBF(0.3)(X), str(tmp_path / "model")
    ours = svmcore.train(K, TARGETS["two"], kernel="precomputed")
    write_libsvm_model(path, ours)
    rows = [dict(enumerate([0, *row])) for row in K.tolist()]
    values = svmutil.svm_predict([0] * 90, rows, svmutil.svm_load_model(path), "-q")[2]
    for model in (ours, read_libsvm_model(path, n_features=90)):
        np.testing.assert_allclose(model.decision_function(K), np.ravel(values), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "y", "name"),
    [
        ({"kernel": Laplacian(1.0)}, TARGETS["two"], "Laplacian"),
        ({"kernel": RBF(1.0) + Linear()}, TARGETS["two"], r"\+ Linear"),
        ({}, TARGETS["two"].astype(str), "the label '3'"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(tmp_path, options, y, name):
    with pytest.raises(ValueError, match=f"cannot hold.*{name}"):
        write_libsvm_model(tmp_path / "model", svmcore.train(X, y, **options))
    assert not list(tmp_path.iterdir())


def test_a_stored_scaling_is_not_dropped():
    model = read_libsvm(io.BytesIO(b"1 1:5\n-1 1:9\n")).train()
    with pytest.raises(ValueError, match="scaling"):
        write_libsvm_model(io.BytesIO(), model)


GOOD = (
    "svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\n"
    "nr_sv 1 1\nSV\n1 1:1\n-1 1:-1\n"
)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("c_svc", "svc", "line 1: svm_type must be one of"),
        ("gamma 1\n", "", "no line 'gamma'"),
        ("gamma 1", "gamma nan", "line 3: gamma must be 1 finite"),
        ("nr_class 2", "nr_class 2000000000", "line 4: .* limit of 2048"),
        ("total_sv 2", "total_sv 2000000000", "line 8: nr_sv must be counts that add up"),
        ("rho 0", "rho 0 0", "line 6: rho must be 1"),
        ("rho 0", "rho 0\nrho 0", "line 7: 'rho' comes twice"),
        ("label 1 -1", "label 1 1", "without repeats"),
        ("nr_sv 1 1", "nr_sv 3 -1", "line 8: nr_sv must be 2 whole"),
        ("SV\n1 1:1\n-1 1:-1\n", "", "'SV' is missing"),
        ("-1 1:-1\n", "", "total_sv is 2, but there are 1"),
        ("-1 1:-1", "-1 1:x", "line 11: the value 'x'"),
        ("rbf", "precomputed", "0:serial_number"),
    ],
)
def test_a_damaged_file_is_refused(old, new, cause):
    assert read_libsvm_model(io.BytesIO(GOOD.encode())).predict([[2.0]]) == 1
    with pytest.raises(ValueError, match=cause):
        read_libsvm_model(io.BytesIO(GOOD.replace(old, new).encode()))


def test_the_margins_of_an_imported_model_are_those_of_the_original(tmp_path):
    ours = svmcore.train(X, TARGETS["two"])
    write_libsvm_model(tmp_path / "model", ours)
    models = ours, read_libsvm_model(tmp_path / "model")
    expected, found = (svmcore.diagnostics.margins(m, X, TARGETS["two"]).counts for m in models)
    assert found == expected and expected["on"] > 0 and expected["inside"] > 0


def test_a_model_without_its_last_line_end_is_read_with_a_warning():
    with pytest.warns(UserWarning, match="may be cut short"):
        assert read_libsvm_model(io.BytesIO(GOOD.rstrip().encode())).predict([[2.0]]) == 1
