import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import svmcore
from svmcore._spec.tasks import TASKS
from svmcore.cli._kernel_text import VECTOR_KERNELS
from svmcore.io import write_libsvm, write_libsvm_model

rng = np.random.default_rng(2)
X = rng.random((150, 3)) * [1, 1e4, 1e-3] + [0, 5e4, 0]
TOWN = rng.choice(["Ulm", "Köln"], 150)
PRICE = 1e5 * (X[:, 0] + X[:, 2] * 1e3 + 0.3 * (TOWN == "Ulm"))
GRADE = np.array(["low", "mid", "high"])[np.digitize(PRICE, [0.95e5, 1.35e5])]


def write_table(path, target=GRADE):
    with open(path, "w", encoding="utf-8", newline="") as stream:
        rows = zip(*X.T, TOWN, target, strict=True)
        csv.writer(stream).writerows([["a", "b", "c", "town", "y"], *rows])


def as_json(command, line, *words):
    return json.loads(command(f"{line} --json", *words).out)


def test_train_predict_and_inspect(command):
    write_table("data.csv")
    assert "optimal" in command("train data.csv -C 100 -o model").out
    result = command("predict model data.csv")
    correct = np.sum(np.array(result.out.splitlines()) == GRADE)
    assert correct > 142
    assert result.err.startswith(f"accuracy {correct / 1.5:.6g}% ({correct}/150)\n")
    raw = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "town": TOWN}
    assert svmcore.load("model").predict(raw).tolist() == result.out.split()
    facts = as_json(command, "inspect model")
    assert (facts["classes"], facts["text_columns"]) == (["high", "low", "mid"], ["town"])
    assert (facts["target"], facts["features"], facts["scaled"]) == ("y", 5, True)


@pytest.mark.parametrize("task", [t for t in TASKS if t not in ("one_class", "quantile_svr")])
def test_every_task(command, task):
    write_table("data.csv", GRADE if TASKS[task].classifies else PRICE)
    assert as_json(command, f"train data.csv --task {task} -o model")["task"] == task
    score = as_json(command, "predict model data.csv")["score"]
    assert score["accuracy" if TASKS[task].classifies else "r2"] > 0.7


def test_one_class_takes_every_column_and_gives_no_score(command):
    write_table("data.csv", PRICE)
    facts = as_json(command, "train data.csv --task one-class --nu 0.2 -o model")
    result = command("predict model data.csv")
    assert (facts["features"], result.err) == (6, "")
    assert 20 <= result.out.split().count("-1") <= 40


def test_the_task_follows_the_target(command):
    for target, task in ((PRICE, "svr"), (PRICE.round(), "svr"), (np.arange(150) % 25, "svc")):
        write_table("data.csv", target)
        assert as_json(command, "train data.csv -o model")["task"] == task


@pytest.mark.parametrize("name", VECTOR_KERNELS)
def test_every_vector_kernel(command, name):
    write_table("data.csv")
    command(f"train data.csv --kernel {name} -o model")
    assert type(svmcore.load("model").kernel) is VECTOR_KERNELS[name]


def test_a_kernel_expression_names_columns(command):
    write_table("data.csv")
    text = "RBF(gamma=2).on(['a', 'c']) + 0.5 * linear.on('town') ** 2"
    k = svmcore.kernels
    command("train data.csv -o model --kernel", text)
    assert svmcore.load("model").kernel == k.RBF(2).on([0, 2]) + 0.5 * k.Linear().on([3, 4]) ** 2


@pytest.mark.parametrize("scales", ["{'town': 0, 'a': 2.5}", "scales=[2.5, 1, 1, 0, 0]"])
def test_a_kernel_expression_scales_columns(command, scales):
    write_table("data.csv")
    command("train data.csv -o model --kernel", f"RBF(2).scaled({scales})")
    assert svmcore.load("model").kernel == svmcore.kernels.RBF(2).scaled([2.5, 1, 1, 0, 0])


def test_without_scaling_the_command_equals_the_library(command, monkeypatch):
    y = (PRICE > 1.1e5).astype(int)
    written = io.BytesIO()
    write_libsvm(written, X[:, [0, 2]], y)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(written.getvalue())))
    command("train - --no-scale -C 3 --gamma 2 --class-weight 1=2 -o model")
    expected = svmcore.train(X[:, [0, 2]], y, C=3, gamma=2, class_weight={1: 2})
    write_libsvm_model("theirs", expected)
    Path("test").write_text("1:0.5\n1:0.9\n")  # narrower, and without labels
    for model in ("model", "theirs"):
        found = as_json(command, f"predict {model} test --decision")
        assert found["decision"] == pytest.approx(expected.decision_function([[0.5, 0], [0.9, 0]]))
        assert found["score"] is None
    assert as_json(command, "inspect theirs")["status"] == "imported"


def test_labels_stay_text_in_a_spreadsheet(command):
    labels = ["=1+1", "+x", "-y", "@z", "007", "1-2", "MARCH1", "a,\nb", "März", "plain"]
    write_table("data.csv", np.array(labels)[np.argsort(np.argsort(X[:, 0])) // 15])
    command("train data.csv --probability -C 1000 -o model")
    command("predict model data.csv --probabilities -o out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfprediction,probability of +x,")
    with open("out.csv", encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.reader(stream))[1:]
    assert {row[0] for row in rows} == {"'" + label for label in labels[:7]} | set(labels[7:])
    assert sum(map(float, rows[0][1:])) == pytest.approx(1)
    assert len(command("predict model data.csv").out.splitlines()) == 150


@pytest.mark.parametrize(("target", "key"), [(GRADE, "accuracy"), (PRICE, "r2")])
def test_tune(command, target, key):
    write_table("data.csv", target)
    more = [] if key == "accuracy" else ["--epsilon", 5000]
    facts = as_json(command, "tune data.csv -C 0.001,100 --gamma 0.5 -o model", *more)
    assert (facts["best_params"]["C"], facts["candidates"]) == (100, 2)
    assert 0.85 < facts["best_score"] <= as_json(command, "predict model data.csv")["score"][key]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--nope"], 2, "unrecognized arguments"),
        (["--target", "z"], 1, "no column 'z'"),
        (["--task", "svr"], 1, "needs numbers"),
        (["--nu", "0.1"], 2, "--nu does not apply"),
        (["-C", "-1"], 1, "'C' parameter"),
        (["--kernel", "linear", "--gamma", "1"], 2, "--gamma does not apply"),
        (["--kernel", "open('model', 'w')"], 2, "no kernel 'open'"),
        (["--kernel", "rbf.__class__()"], 2, "cannot be called"),
        (["--kernel", "9**9**9**9 * rbf"], 2, "cannot be a part"),
        (["--kernel", "rbf" + ".normalized()" * 40], 2, "deeper than the limit"),
        (["--kernel", "(" * 999], 2, "cannot be read"),
        (["-o", "data.csv"], 2, "would overwrite the data"),
        (["-o", "absent/model"], 1, "folder is missing"),
    ],
)
def test_an_error_is_one_line_and_leaves_the_old_file(command, words, status, cause):
    write_table("data.csv")
    Path("model").write_text("old")
    result = command("train data.csv -o model", *words, status=status)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert cause in result.err
    assert Path("model").read_text() == "old"
    assert len(list(Path().iterdir())) == 2


def test_too_many_classes_are_refused(command):
    write_libsvm("data", np.ones((3000, 1)), np.arange(3000))
    for line in ("train data --task svc -o model", "svm-train data"):
        assert "limit of 2048 classes" in command(line, status=1).err


def test_a_terminal_gets_a_progress_bar(command, monkeypatch):
    write_table("data.csv")
    assert "%" not in command("train data.csv -o model").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100%" in command("train data.csv -o model").err


def test_as_a_process_it_needs_no_scikit_learn(tmp_path):
    write_libsvm(tmp_path / "data", X, PRICE > 1.1e5)
    script = (
        "import runpy, sys; from svmcore.cli import main\n"
        "assert main(['--help']) == main('train data --max-iter 1 -o model'.split()) == 0\n"
        "sys.argv[1:] = ['predict', 'model', 'data']\n"
        "try: runpy.run_module('svmcore', run_name='__main__')\n"
        "finally: assert 'sklearn' not in sys.modules"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "svmcore: warning: The fit is not known to be optimal" in done.stderr
    assert "accuracy" in done.stderr


def test_arrhythmia(command, shared_data):
    path = shared_data / "arrhythmia.csv.xz"
    assert "row 1, column 14: the value is missing" in command("train -o m", path, status=1).err
    assert len(as_json(command, "train --fill-missing -C 10 -o m", path)["classes"]) == 13
    assert as_json(command, "predict m", path)["score"]["accuracy"] > 0.8


def test_tune_learns_scales_and_weights(command):
    write_table("data.csv", PRICE)
    line = "tune data.csv --cv 2 -C 10 --epsilon 1000 -o model"
    facts = as_json(command, line, "--learn-scales", "--gamma", 0.5)
    assert list(facts["feature_importances"])[3:] == ["b"]
    assert facts["feature_importances"]["b"] < 0.05 < facts["feature_importances"]["town"]
    assert sum(facts["feature_importances"].values()) == pytest.approx(1)
    assert as_json(command, "predict model data.csv")["score"]["r2"] > 0.99
    kernel = "RBF(1).on('b') + Linear().on(['a', 'c', 'town'])"
    assert as_json(command, line, "--learn-weights", "--kernel", kernel)["kernel_weights"] == [0, 1]
    assert "a sum of kernels" in command(line, "--learn-weights", status=1).err


def test_tune_by_cells_chooses_what_is_not_given(command):
    write_table("data.csv", PRICE)
    line = "tune data.csv --cell-size 5000 -o model"
    facts = as_json(command, line, "--epsilon", 1000)
    assert facts["best_params"]["epsilon"] == pytest.approx(1000)
    assert list(facts["feature_importances"])[3:] == ["b"]
    assert as_json(command, "predict model data.csv")["score"]["r2"] > 0.99
    facts = as_json(command, line, "--kernel", "poly", "--degree", 2, "--gamma", 0.5, "-C", 3)
    assert facts["best_params"]["C"] == 3
    assert facts["best_params"]["kernel"].startswith("Polynomial(degree=2, gamma=0.5")
    assert "--C takes one value" in command(line, "-C", "1,10", status=2).err
    assert "--cv does not apply" in command(line, "--cv", 3, status=2).err


def test_tune_scores_a_regression_in_the_unit_of_its_target(command, tmp_path):
    x, scores = np.linspace(0, 6, 40), []
    for unit in (1, 1024):
        rows = "".join(f"{a},{unit * (3 + np.sin(a))}\n" for a in x)
        (tmp_path / "data.csv").write_text("x,y\n" + rows)
        line = f"tune data.csv -C 1 --gamma 1 --epsilon {0.1 * unit} --json --scoring"
        scores.append(json.loads(command(line, "neg_mean_absolute_error").out)["best_score"])
    assert scores[0] < -0.01
    assert scores[1] == pytest.approx(1024 * scores[0])


def test_the_command_is_told_its_flags_and_not_pythons_options(command, tmp_path):
    (tmp_path / "data.csv").write_text("a,b,label\n1,2,0\n?,3,1\n2,5,0\n")
    assert "Use --fill-missing" in command("train data.csv -o model", status=1).err


def test_cell_size_trains_a_model_with_cells(command):
    x = np.linspace(0, 6, 400)
    np.savetxt("wave.csv", np.c_[x, 500 + 100 * np.sin(x)], delimiter=",")
    command("train wave.csv -o wave.svm --cell-size 100 --gamma 30 -C 10 --epsilon 1")
    facts = json.loads(command("inspect wave.svm --json").out)
    assert (facts["cells"], facts["largest_cell"], facts["status"]) == (4, 130, "cells_converged")
    predicted = np.loadtxt(command("predict wave.svm wave.csv").out.splitlines())
    assert np.abs(predicted - 500 - 100 * np.sin(x)).max() < 1.5
