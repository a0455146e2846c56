"""Weights, folds, scores, ids and several targets, from the command line."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file

import svmcore
from svmcore.io import Dataset, write_libsvm

rng, N = np.random.default_rng(0), 120
FRAME = pd.DataFrame(rng.random((N, 2)).round(3), columns=["a", "b"])
FRAME["churn"] = np.where(FRAME["a"] + 0.2 * rng.normal(size=N) > 0.75, "yes", "no")
SEARCH = "-C 10 --gamma 3 --cv 3"


def as_json(command, line, *words):
    return json.loads(command(f"{line} --json", *words).out)


def save(frame, name="data.csv"):
    frame.to_csv(name, index=False)


def test_train_and_tune_say_what_they_read(command):
    FRAME.assign(b=FRAME["b"].mask(FRAME.index < 4)).to_parquet("data.parquet")
    for verb in ("train", f"tune {SEARCH}"):
        line = f"{verb} data.parquet --fill-missing -o model"
        _, out, err = command(line)
        assert ["b", "feature", "number", "4"] in [row.split() for row in err.splitlines()]
        assert out.startswith(("rows ", "best params "))
        assert "left out" not in out
        assert as_json(command, line)["reading"]["columns"][2]["role"] == "target"
        assert command(line, "-q") == (0, "", "")
    assert len(command("predict model data.parquet").out.split()) == N


def test_a_columns_name_cannot_drive_the_terminal(command):
    save(FRAME.rename(columns={"a": "\x1b[2J"}).assign(id="\x1b[2J"))
    assert "\x1b" not in "".join(command("train data.csv --target churn -o model")[1:])
    assert "\x1b" not in command("predict model data.csv --keep id").out


def test_a_weight_of_k_is_k_copies(command):
    weights = rng.integers(1, 4, N)
    save(FRAME.assign(w=weights))
    command("train data.csv --weight w -C 10 -o model")
    copies = Dataset.from_frame(FRAME.loc[FRAME.index.repeat(weights)]).train(C=10)
    found = svmcore.load("model").decision_function(FRAME)
    np.testing.assert_allclose(found, copies.decision_function(FRAME), atol=1e-9)
    save(FRAME.assign(w=weights - 2))
    assert "must not be negative" in command("train data.csv --weight w -o m", status=1).err


@pytest.mark.filterwarnings("error")
def test_weights_count_in_a_named_score_of_a_regression():
    frame = FRAME[["a", "b"]].assign(y=50 + 10 * FRAME["a"] ** 2, w=1 + FRAME.index % 8)
    data, train, test = Dataset.from_frame(frame, target="y", weight="w"), range(80), range(80, N)
    options = {"task": "svr", "Cs": [1], "gammas": [1], "epsilons": [0.5], "cv": [(train, test)]}
    scores = [data.tune(scoring=name, **options)[1]["best_score"] for name in (None, "r2")]
    assert scores[1] == pytest.approx(scores[0], abs=1e-12)
    squares = data.tune(scoring="neg_mean_squared_error", **options)[1]["best_score"]
    variance = np.cov(frame["y"][80:], aweights=frame["w"][80:], ddof=0)
    assert -squares == pytest.approx((1 - scores[0]) * variance)


def test_groups_keep_copies_of_a_row_out_of_its_test_fold(command):
    noise = FRAME[:40].assign(churn=["yes", "no"] * 20, who=[f"p{n}" for n in range(40)])
    save(pd.concat([noise] * 5))
    line = "tune data.csv -C 100 --gamma 300"
    assert as_json(command, line, "--ignore", "who")["best_score"] > 0.95
    assert as_json(command, line, "--groups", "who")["best_score"] < 0.7


def test_time_trains_only_on_earlier_rows(command):
    days = pd.Timestamp("2024-01-13") + pd.to_timedelta(np.arange(N) // 30, "D")
    save(FRAME.assign(day=days.strftime("%d/%m/%Y")).sample(frac=1, random_state=0))
    data, scores = Dataset.from_frame(FRAME), []
    for end in (30, 60, 90):
        later = FRAME[end : end + 30]
        scores.append(np.mean(data[:end].train(C=10, gamma=3).predict(later) == later["churn"]))
    found = as_json(command, f"tune data.csv {SEARCH} --time day")
    assert (found["best_score"], found["features"]) == (pytest.approx(np.mean(scores)), 2)
    assert "5 different times" in command("tune data.csv --time day --cv 4", status=1).err


@pytest.mark.parametrize("scoring", ["f1", "recall", "average_precision"])
def test_a_positive_class_scores_as_the_label_1_does(command, scoring):
    line, scores = f"tune data.csv {SEARCH} --scoring {scoring}", {}
    save(FRAME)
    for positive in ("yes", "no"):
        scores[positive] = as_json(command, line, "--positive", positive)["best_score"]
    assert as_json(command, line)["positive"] == "yes"
    assert "the labels are 'no', 'yes'" in command(line, "--positive", "si", status=1).err
    for positive, score in scores.items():
        save(FRAME.assign(churn=(FRAME["churn"] == positive) * 1))
        assert as_json(command, line)["best_score"] == pytest.approx(score, abs=1e-3)


def test_predict_shows_each_classes_recall_and_precision(command):
    save(FRAME)
    command("train data.csv -C 1e-4 -o model")
    lines = [line.split() for line in command("predict model data.csv").err.splitlines()]
    assert ["yes", str((FRAME["churn"] == "yes").sum()), "0", "0.0%", "-", "0.0%"] in lines
    command("train data.csv -C 10 -o model")
    found = as_json(command, "predict model data.csv --positive yes")
    expected = metrics.precision_recall_fscore_support(FRAME["churn"], found["predictions"])
    for rate, values in zip(("precision", "recall", "f1", "rows"), expected, strict=True):
        assert [own[rate] for own in found["score"]["by_class"].values()] == pytest.approx(values)
    assert found["score"]["f1"] == pytest.approx(expected[2][1])


def test_blank_labels_are_rows_to_predict(command):
    save(FRAME.assign(churn=FRAME["churn"].where(FRAME.index < 80)))
    assert "--skip-unlabelled" in command("train data.csv -o model", status=1).err
    assert as_json(command, "train data.csv --skip-unlabelled -o model")["rows"] == 80
    found = as_json(command, "predict model data.csv")
    assert len(found["predictions"]) == N
    assert found["score"]["accuracy"] == np.mean(FRAME["churn"][:80] == found["predictions"][:80])


@pytest.mark.parametrize(
    ("trained", "given"), [("yes", "YES"), ("yes", "yes."), ("yes", 1), (1, "yes")]
)
def test_labels_that_the_model_never_saw_are_named(command, trained, given):
    for name, label in (("a.csv", trained), ("b.csv", given)):
        save(
            FRAME.assign(churn=np.where(FRAME["churn"] == "yes", label, 0 if label == 1 else "no")),
            name,
        )
    command("train a.csv -o model")
    assert repr(str(given)) in command("predict model b.csv").err.partition("never saw")[2]


def test_keep_carries_ids_as_they_were(command):
    ids = ["007", "-12", "=A1", "a,b", "1.50", "NA", ""] + [f"p{n}" for n in range(N - 7)]
    save(FRAME.assign(id=ids))
    command("train data.csv --ignore id -o model")
    command("predict model data.csv --keep id --keep a -o out.csv")
    out = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(out) == ["id", "a", "prediction"]
    assert out["id"].tolist() == [cell.replace("=", "'=") for cell in ids]
    assert out["prediction"].tolist() == svmcore.load("model").predict(FRAME).tolist()


def test_several_targets_equal_their_separate_fits(command):
    frame = FRAME[["a", "b"]].assign(price=1e5 * np.sin(3 * FRAME["a"]), mass=FRAME["b"] ** 2)
    save(frame)
    command("train data.csv --target price --target mass --tol 1e-6 -o model")
    result = command("predict model data.csv")
    out = pd.read_csv(io.StringIO(result.out))
    for name, other in (("price", "mass"), ("mass", "price")):
        alone = Dataset.from_frame(frame, target=name, ignore=other).train(task="svr", tol=1e-6)
        np.testing.assert_allclose(out[name], alone.predict(frame), atol=1e-4 * frame[name].std())
        assert f"{name}: R2 {metrics.r2_score(frame[name], out[name]):.6g}" in result.err
    found = as_json(command, f"tune data.csv --target price --target mass {SEARCH} --epsilon 0.01")
    assert found["best_params"]["epsilon"] == pytest.approx(0.01)


def test_several_labels_in_a_table_and_in_libsvms_format(command):
    X = FRAME[["a", "b"]].to_numpy()
    y = np.c_[X > 0.5, X.sum(axis=1) > 1.2] * 1
    save(FRAME[["a", "b"]].assign(p=y[:, 0], q=np.where(y[:, 1], "yes", "no"), r=y[:, 2] > 0))
    dump_svmlight_file(X, y, "data", multilabel=True, zero_based=False)
    command("train data.csv --target p --target q --target r -C 30 -o table.svm")
    command("train data -C 30 -o sets.svm")
    table, sets = (
        as_json(command, line) for line in ("predict table.svm data.csv", "predict sets.svm data")
    )
    assert table["predictions"] == sets["predictions"]
    assert (
        sets["score"]["micro_f1"] == metrics.f1_score(y, sets["predictions"], average="micro") > 0.9
    )
    assert command("predict table.svm data.csv --decision").out.startswith("p,q,r,decision for p,")
    lines = command("predict sets.svm data").out.splitlines()
    assert lines == [",".join(map(str, np.flatnonzero(row))) for row in sets["predictions"]]
    assert as_json(command, f"tune data {SEARCH} --scoring f1_micro")["best_score"] > 0.9
    assert "multiple labels" in command("train data --task svr -o model", status=1).err


def test_quantiles(command):
    save(FRAME[["a", "b"]])
    command("train data.csv --quantiles 0.1,0.9 -o model")
    found = as_json(command, "predict model data.csv")
    shares = [own["share_below"] for own in found["score"]["outputs"].values()]
    assert shares == pytest.approx([0.1, 0.9], abs=0.04)
    assert command("predict model data.csv").out.startswith("quantile 0.1,quantile 0.9\n")


def test_libsvms_precomputed_kernel_with_its_serial_numbers(command):
    X, y = FRAME[["a", "b"]].to_numpy()[:30], FRAME["a"][:30] > 0.5
    write_libsvm("train", np.c_[np.arange(1, 31), X @ X.T], y, zero_based=True)
    write_libsvm("test", np.c_[[7, 7], X[:2] @ X.T], y[:2], zero_based=True)
    command("train train --kernel precomputed -o model")
    expected = svmcore.train(X @ X.T, y, kernel="precomputed").decision_function(X[:2] @ X.T)
    assert as_json(command, "predict model test --decision")["decision"] == pytest.approx(expected)
    assert "svm-train -t 4" in command("train test --kernel precomputed -o m", status=1).err


@pytest.mark.parametrize(
    ("text", "program"),
    [
        ("solver_type L2R_LR\nnr_class 2\n", "LIBLINEAR"),
        ("SVM-light Version V6.02\n0 # k\n", "SVMlight"),
    ],
)
def test_other_programs_models_are_refused_by_name(command, text, program):
    Path("model").write_text(text)
    Path("data").write_text("1 1:1\n")
    for line in ("predict model data", "inspect model", "svm-predict data model out"):
        assert f"a model of {program}" in command(line, status=1).err


def test_what_libsvms_programs_read_ours_read(command):
    Path("train").write_text("1.5 1:1\n-1 1:-1\n")
    Path("test").write_text("nan 1:0.7\n-1 1:-2\n")
    assert "1.5 are cut to whole numbers" in command("svm-train train model").err
    Path("model").write_text(Path("model").read_text().rstrip())
    result = command("svm-predict test model out")
    assert ("cut short" in result.err, Path("out").read_text()) == (True, "1\n-1\n")
    assert "(1/2)" in result.out
    assert as_json(command, "predict model test")["score"]["rows"] == 1
    assert "other is not written" in command("svm-train -v 2 train other").err
    Path("test").write_text("1 0:0.7\n")
    assert "line 1: there is an index 0" in command("predict model test").err
    Path("train").write_text("3 1:1\n3 1:-1\n")
    assert "constant" in command("svm-train train model").err
    command("svm-predict train model out")
    assert Path("out").read_text() == "3\n3\n"


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score"])
def test_a_tuned_threshold_is_kept_whichever_class_sorts_first(command, scoring):
    found = {}
    for rare in ("fraud", "theft"):
        save(FRAME.assign(churn=np.where(FRAME["churn"] == "yes", rare, "ok")))
        line = (
            f"tune data.csv -C 0.01 --gamma 1 --cv 3 --scoring {scoring} --threshold tune -o model"
        )
        found[rare] = as_json(command, line)
        model = svmcore.load("model")
        assert as_json(command, "inspect model")["threshold"] == model.threshold != 0
        expected = model.classes[(model.decision_function(FRAME) > model.threshold) * 1]
        assert command("predict model data.csv").out.split() == expected.tolist()
        assert 10 < np.sum(expected == rare) < 70
    scores = [facts["score_at_threshold"] for facts in found.values()]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


def test_a_threshold_is_set_and_compression_keeps_it(command):
    save(FRAME)
    command("train data.csv -C 10 --threshold -0.5 -o model")
    facts = as_json(command, "compress model data.csv -n 6 -o small")
    assert (facts["support_vectors"], facts["status"], facts["threshold"]) == (
        6,
        "compressed",
        -0.5,
    )
    expected = svmcore.load("model").compress(6, FRAME).decision_function(FRAME)
    found = as_json(command, "predict small data.csv --decision")
    assert found["decision"] == pytest.approx(expected)
    assert found["predictions"] == np.where(expected > -0.5, "yes", "no").tolist()
    assert set(command("predict small data.csv --threshold 99").out.split()) == {"no"}
    assert "two classes" in command("train data.csv --target a --threshold 1 -o m", status=2).err
