import ctypes
import platform
import re
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil

from svmcore.io import write_libsvm
from svmcore.kernels import RBF

pytestmark = pytest.mark.usefixtures("serial_peers")

rng = np.random.default_rng(1)
X = np.round(rng.normal(size=(120, 4)) * (rng.random((120, 4)) < 0.8), 3)
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=120)
TARGETS = {
    "signs": np.where((SCORE > 0) == (SCORE[0] > 0), -1, 1),  # -1 comes first
    "two": np.where((SCORE > 0) == (SCORE[0] > 0), 3, 7),
    "four": np.array([5, -2, 9, 0])[np.digitize(SCORE, [-0.7, 0, 0.7])],
    "numbers": SCORE,
}
CASES = [
    ("", "signs"),
    ("-c 4 -g 0.5 -w3 2 -h 0 -m 10", "two"),
    ("-t 1 -d 2 -r 1 -w-2 3", "four"),
    ("-s 1 -n 0.3", "four"),
    ("-s 2 -n 0.2", "signs"),
    ("-s 3 -p 0.2 -t 0", "numbers"),
    ("-s 4 -c 2", "numbers"),
]


def their_model(flags, path="data"):
    return svmutil.svm_train(*svmutil.svm_read_problem(path), flags)


def their_predictions(model_path, flags="", path="data"):
    model = svmutil.svm_load_model(model_path)
    if model.param.svm_type == 1:  # svmutil overruns a buffer for nu-SVC, which predicts as C-SVC
        model.param.svm_type = 0
    return svmutil.svm_predict(*svmutil.svm_read_problem(path), model, f"-q {flags}")


def header(path):
    lines = Path(path).read_text().partition("\nSV\n")[0].splitlines()
    return {line.split()[0]: line.split()[1:] for line in lines}


@pytest.mark.parametrize(("flags", "target"), CASES)
def test_svm_train_gives_libsvms_model(command, flags, target):
    write_libsvm("data", X, TARGETS[target])
    command(f"svm-train -e 1e-7 {flags} data")
    svmutil.svm_save_model("theirs", their_model(f"-q -e 1e-7 {flags}"))
    ours, theirs = header("data.model"), header("theirs")
    assert list(ours) == list(theirs)
    for key in ("svm_type", "kernel_type", "label", "nr_class"):
        assert ours.get(key) == theirs.get(key)
    np.testing.assert_allclose(
        their_predictions("data.model")[2], their_predictions("theirs")[2], atol=1e-3
    )


@pytest.mark.parametrize(("flags", "target"), CASES)
def test_svm_train_prints_libsvms_lines(command, flags, target):
    write_libsvm("data", X, TARGETS[target])
    ours = command(f"svm-train -e 1e-7 {flags} data").out
    said = []
    parameters = svmutil.svm_parameter(f"-e 1e-7 {flags}")
    parameters.print_func = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(said.append)
    svmutil.svm_train(svmutil.svm_problem(*svmutil.svm_read_problem("data")), parameters)
    pattern = r"\b(nu|C|epsilon|obj|rho|nSV|nBSV) = (-?[\d.]+)"
    ours, theirs = (np.array(re.findall(pattern, text)) for text in (ours, b"".join(said).decode()))
    assert ours[:, 0].tolist() == theirs[:, 0].tolist()
    np.testing.assert_allclose(ours[:, 1].astype(float), theirs[:, 1].astype(float), 1e-4, 1e-4)


@pytest.mark.parametrize(("flags", "target"), CASES)
@pytest.mark.parametrize("probability", [0, 1])
def test_svm_predict_applies_libsvms_model(command, flags, target, probability):
    write_libsvm("data", X, TARGETS[target])
    write_libsvm("test", np.c_[X[:, ::-1], X[:, 0]], TARGETS[target])  # with one more feature
    svmutil.svm_save_model("model", their_model(f"-q -b 1 {flags}"))
    out = command(f"svm-predict -b {probability} test model out").out
    labels, scores, values = their_predictions("model", f"-b {probability}", "test")
    table = probability and target != "numbers"
    found = np.loadtxt("out", skiprows=int(table), ndmin=2)
    if table:
        np.testing.assert_allclose(found[:, 1:], values, atol=5e-3)
    if table and target == "four":
        assert Path("out").read_text().split()[:5] == ["labels", *header("model")["label"]]
        return  # LIBSVM's coupling stops early, which may turn a near tie
    np.testing.assert_allclose(found[:, 0], labels, atol=1e-9)
    if target == "numbers":
        assert f"Mean squared error = {scores[1]:g} (regression)\n" in out
        assert f"Squared correlation coefficient = {scores[2]:g} (regression)\n" in out
    else:
        assert f"Accuracy = {scores[0]:g}% ({round(scores[0] * 1.2)}/120) (classification)\n" in out


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="LIBSVM's folds come from rand()")
@pytest.mark.parametrize(("flags", "target"), [CASES[1], CASES[2], CASES[6]])
def test_cross_validation_has_libsvms_folds(command, flags, target):
    write_libsvm("data", X, TARGETS[target])
    out = command(f"svm-train -e 1e-7 -v 5 {flags} data").out
    ctypes.CDLL(None).srand(1)
    expected = their_model(f"-q -e 1e-7 -v 5 {flags}")
    found = re.match(r"Cross Validation (?:Accuracy|Mean squared error) = ([\d.]+)", out)
    assert float(found[1]) == pytest.approx(expected, rel=1e-4)
    assert not Path("data.model").exists()


@pytest.mark.parametrize(
    ("flags", "key"), [("-s 0", "probA"), ("-s 2", "prob_density_marks"), ("-s 3", "probA")]
)
def test_probabilities_are_trained(command, flags, key):
    write_libsvm("data", X, TARGETS["signs"])
    assert command(f"svm-train -q -b 1 {flags} data").out == ""
    svmutil.svm_save_model("theirs", their_model(f"-q -b 1 {flags}"))
    ours, theirs = (np.array(header(path)[key], float) for path in ("data.model", "theirs"))
    np.testing.assert_allclose(ours, theirs, rtol=0.3, atol=0.01)


def test_a_precomputed_kernel_with_shuffled_serial_numbers(command):
    order = np.random.default_rng(0).permutation(120)
    table = np.c_[np.arange(1, 121), RBF(0.3)(X)]
    write_libsvm("data", table[order], TARGETS["four"][order], zero_based=True)
    write_libsvm("plain", X[order], TARGETS["four"][order])
    for flags, path in (("-t 4", "data"), ("-g 0.3", "plain")):
        command(f"svm-train -e 1e-6 {flags} {path}")
        command(f"svm-predict {path} {path}.model {path}.out")
    assert Path("data.out").read_text() == Path("plain.out").read_text()
    assert their_predictions("data.model")[0] == np.loadtxt("data.out").tolist()
    assert command("svm-train -t 4 -v 3 data").out == command("svm-train -g 0.3 -v 3 plain").out


def test_svm_scale(command):
    Path("data").write_text("1 1:2 2:5 4:1\n3 1:4 2:5\n2 1:10 2:5 4:3\n")
    scaled = command("svm-scale -y 0 1 -s range data").out
    assert scaled == "0 1:-1 4:-0.333333 \n1 1:-0.5 4:-1 \n0.5 1:1 4:1 \n"
    assert Path("range").read_text() == "y\n0 1\n1 3\nx\n-1 1\n1 2 10\n4 0 3\n"
    assert command("svm-scale -l 0 data").out == "1 4:0.333333 \n3 1:0.25 \n2 1:1 4:1 \n"
    Path("test").write_text("5 1:14 3:1\n1 1:6\n")
    result = command("svm-scale -r range test")
    assert result.out == "2 1:2 4:-1 \n0 4:-1 \n"
    assert "such as 3, have no saved range" in result.err


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("svm-train -z 1 data", 2, "Unknown option: -z"),
        ("svm-train -c", 2, "-c needs 1 value"),
        ("svm-train -c x data", 2, "-c takes a number"),
        ("svm-train -s 5 data", 2, "from 0 to 4"),
        ("svm-train -c 0 data", 1, "'C' parameter"),
        ("svm-train -s 1 -n 1 data", 1, "nu is infeasible"),
        ("svm-train absent", 1, "absent: No such file"),
        ("svm-predict data data out", 1, "does not belong in a LIBSVM model"),
        ("svm-scale -l 2 data", 2, "below its upper limit"),
        ("svm-scale -r data data", 1, "not a file of ranges"),
    ],
)
def test_errors_are_one_line(command, line, status, cause):
    write_libsvm("data", X, TARGETS["four"])
    result = command(line, status=status)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert cause in result.err


def test_the_practical_guides_sequence(command, shared_data):
    Path("train").write_text(command("svm-scale -s range", shared_data / "svmguide1.xz").out)
    Path("test").write_text(command("svm-scale -r range", shared_data / "svmguide1.t.xz").out)
    command("svm-train -c 2 -g 2 train")
    out = command("svm-predict test train.model out").out
    assert out == "Accuracy = 96.875% (3875/4000) (classification)\n"
