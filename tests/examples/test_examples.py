"""Run each example on a share of its data. Check its lesson, and its score against scikit-learn."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.metrics import f1_score, pairwise, r2_score

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"

# A warning that old Matplotlib draws from new pyparsing is of both kinds.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture
def launch(monkeypatch, tmp_path):
    plt.switch_backend("agg")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)

    def launch(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    yield launch
    plt.close("all")


@pytest.fixture
def run(launch, capsys):
    """Gives an example's variables, and the first number on each of its timed lines."""

    def run(name, *files, fraction):
        variables = launch(name, *files, "--fraction", fraction, "--picture", "chosen.png")
        assert plt.imread("chosen.png").std() > 0.05
        lines = re.findall(r"^(.+?)  +(.+?)  +[\d.]+ s$", capsys.readouterr().out, re.MULTILINE)
        printed = {name: float(re.search(r"\d[\d.e-]*", result)[0]) for name, result in lines}
        return SimpleNamespace(**variables), printed

    return run


def test_the_demo_trains_an_optimal_and_accurate_model(launch, capsys):
    launch("demo")
    out = capsys.readouterr().out
    assert "Status: optimal" in out
    assert float(re.search(r"other images: ([\d.]+)%", out)[1]) > 98


def test_digits(run, shared_data):
    files = shared_data / "usps_train.csv.xz", shared_data / "usps_test.csv.xz"
    ran, error = run("digits", *files, fraction=0.1)
    assert error["with shifted copies"] < error["as scanned"] - 1 < 10
    reference = svm.SVC(**ran.search.best_params_).fit(ran.X, ran.y)
    expected = 100 * (1 - reference.score(ran.X_test, ran.y_test))
    assert error["as scanned"] == pytest.approx(expected, abs=0.2)

    image = np.arange(256.0).reshape(16, 16)
    lowered = np.vstack([np.full(16, -1), image[:-1]])
    np.testing.assert_array_equal(ran.shifted(image.reshape(1, -1), 1, 0), lowered.reshape(1, -1))


def test_faces(run, shared_data):
    ran, error = run("faces", shared_data / "olivetti_faces.csv.xz", fraction=0.2)
    assert len(error) == 4
    assert max(error.values()) < 15  # guessing gives 87.5
    assert error["all three"] <= error["pixels"]

    # Each part of the combined kernel reads its own description, and no other.
    pixels, wavelets, histograms = (v.reshape(len(v), -1) * 1.0 for v in ran.views.values())
    expected = (
        pairwise.rbf_kernel(pixels, gamma=1 / (pixels.shape[1] * pixels.var()))
        + pairwise.rbf_kernel(wavelets, gamma=1 / (wavelets.shape[1] * wavelets.var()))
        + pairwise.chi2_kernel(
            histograms,
            gamma=-1 / pairwise.additive_chi2_kernel(histograms, [histograms.mean(axis=0)]).mean(),
        )
    )
    np.testing.assert_allclose(ran.kernels["all three"](ran.X), expected, rtol=1e-6)

    # In a face that brightens downwards, only the neighbour below is brighter.
    ramp = np.repeat(np.arange(64.0)[:, None], 64, axis=1)
    assert ran.local_histograms(ramp)[5].tolist() == [0, 256] + [0] * 14


def test_sentiment(run, shared_data):
    ran, printed = run("sentiment", shared_data / "movie_reviews.tsv.xz", fraction=0.3)
    assert not set(ran.texts) & set(ran.texts_test)
    assert printed["hinge"] > 75
    assert printed["logistic, surest half"] > printed["logistic"] + 5
    reference = linear_model.LogisticRegression(C=ran.models["logistic"].C, tol=1e-8)
    expected = 100 * reference.fit(ran.X, ran.y).score(ran.X_test, ran.y_test)
    assert printed["logistic"] == pytest.approx(expected, abs=0.1)
    for model in ran.models.values():
        assert "bad" in ran.words[np.argsort(model.coef_[0])[:10]]


def test_spam(run, shared_data):
    ran, caught = run("spam", shared_data / "sms_spam.tsv.xz", fraction=0.4)
    assert not set(ran.texts) & set(ran.texts_test)
    assert caught["probability over 10%"] > caught["probability over 90%"] > 50
    assert np.mean(ran.chance[~ran.y_test] > 0.9) < 0.01
    for name, weights in {"equal weights": None, "balanced weights": "balanced"}.items():
        reference = svm.SVC(kernel="linear", class_weight=weights, **ran.search.best_params_)
        blocked = reference.fit(ran.X, ran.y).predict(ran.X_test)
        assert caught[name] == pytest.approx(100 * blocked[ran.y_test].mean(), abs=0.1)


def test_web_pages(run, shared_data):
    files = shared_data / "sector.scale.xz", shared_data / "sector.t.scale.xz"
    ran, accuracy = run("web_pages", *files, fraction=0.1)
    assert len(ran.search.classes_) == 10
    reference = svm.SVC(kernel="linear", class_weight="balanced", **ran.search.best_params_)
    expected = 100 * reference.fit(ran.X, ran.y).score(ran.X_test, ran.y_test)
    assert accuracy["best guess"] == pytest.approx(expected, abs=2)  # its pairs vote instead
    assert 90 < accuracy["best guess"] < accuracy["best three guesses"]
    assert accuracy["best guess"] < accuracy["surest 80% of pages"]


def test_cancer_risk(run):
    ran, printed = run("cancer_risk", fraction=0.4)
    assert printed["diagnosis"] > 94
    assert printed["predict_proba"] == pytest.approx(np.mean((ran.risk - ran.y) ** 2), abs=5e-4)
    assert printed["predict_proba"] < printed["squashed margin"]
    assert ran.risk.mean() == pytest.approx(ran.y.mean(), abs=0.02)
    assert ran.y.mean() < 0.5  # the risk is of the rarer class, the malignant one


def test_arrhythmia(run, shared_data):
    ran, accuracy = run("arrhythmia", shared_data / "arrhythmia.csv.xz", fraction=0.5)
    assert np.isnan(ran.X).any()  # the reader left the filling to each training fold
    assert accuracy["gaps filled"] > accuracy["always normal"] + 10
    value = ran.model.decision_function([ran.patient])[0]
    assert sum(ran.terms) == pytest.approx(abs(value))
    assert list(ran.their_labels[ran.why.rows]) == list(ran.why.labels)


def test_splice_sites(run, shared_data):
    ran, accuracy = run("splice_sites", shared_data / "splice.tsv.xz", fraction=0.2)
    assert not {ran.genes[row] for row in ran.train} & {ran.genes[row] for row in ran.test}
    assert accuracy["one-hot, 20 letters"] > accuracy["one-hot, 4 letters"]
    assert min(accuracy["weighted degree"], accuracy["Fisher"]) > 88
    assert accuracy["spectrum"] < 75  # it cannot see positions
    # Introns are known to begin with GT and to end with AG.
    assert ["ACGT"[letter] for letter in ran.starts[30:32].argmax(axis=1)] == ["G", "T"]
    assert ["ACGT"[letter] for letter in ran.ends[28:30].argmax(axis=1)] == ["A", "G"]


def test_house_prices(run, shared_data):
    ran, r2 = run("house_prices", shared_data / "california_housing.csv.xz", fraction=0.1)
    reference = linear_model.LinearRegression().fit(ran.X, ran.y)
    expected = r2_score(ran.y_test, reference.predict(ran.X_test))
    assert r2["least squares"] == pytest.approx(expected, abs=1e-3)
    assert r2["ridge"] == pytest.approx(expected, abs=0.01)
    assert min(r2["ridge, RBF kernel"], r2["SVR, RBF kernel"]) > expected + 0.03


@pytest.mark.usefixtures("serial_peers")
def test_learnt_scales(run, shared_data):
    ran, r2 = run("learnt_scales", shared_data / "california_housing.csv.xz", fraction=0.1)
    assert r2["learnt scales"] > r2["one width, standardised"] + 0.03
    assert r2["learnt scales"] > r2["gradient boosting"] - 0.02
    assert set(ran.learnt.feature_importances_.nsmallest(2).index) == {"noise", "more noise"}


def test_rare_class(run, shared_data):
    pytest.importorskip("onnxruntime", reason="it has no wheels for this Python")
    ran, _ = run("rare_class", shared_data / "california_housing.csv.xz", fraction=0.15)
    assert np.mean(ran.served == ran.pipeline.predict(ran.X_test)) > 0.998
    assert len(ran.small.support) == 40 and ran.small.threshold == ran.search.best_threshold_
    untuned = ran.model.with_threshold(0).predict(ran.scaler.transform(ran.X_test))
    # The 37 positives of this sample are too few to rank the two thresholds by F1.
    assert ran.served[ran.y_test].sum() > untuned[ran.y_test].sum()
    assert f1_score(ran.y_test, ran.served) > 0.4


def test_anomalies(run):
    ran, false_alarms = run("anomalies", fraction=1)
    assert false_alarms["the held-out threshold"] < 10 < false_alarms["the edge from nu"]
    reference = svm.OneClassSVM(nu=0.05).fit(ran.normal).decision_function(ran.anomalous)
    np.testing.assert_allclose(ran.odd, reference, atol=0.01)


def test_margins_and_kernels(run):
    ran, error = run("margins_and_kernels", fraction=0.3)
    assert error["hard, one stray point"] > 3 * error["soft, one stray point"]
    assert error["linear kernel"] > 40
    assert error["quadratic kernel"] < 1
    assert error["explicit features"] < 1e-6
    assert error["cross-validated"] < 0.6 * min(error["underfit"], error["overfit"])
    assert error["bounds, overfit"] == pytest.approx(100 * ran.error)
    assert 0 < ran.error <= ran.bounds.xi_alpha <= ran.bounds.support_share


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.tsv"], "absent.tsv is not a file"),
        ([__file__, "--fraction", 0], "--fraction must be between 0.1 and 1"),
        ([__file__, "--fraction", "nan"], "--fraction must be between 0.1 and 1"),
        ([__file__, "--picture", "absent/spam.png"], "folder absent does not exist"),
        ([__file__, "--picture", "spam.txt"], "spam.txt must end in"),
    ],
)
def test_a_bad_argument_is_named_before_any_work(launch, capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        launch("spam", *arguments)
    assert cause in capsys.readouterr().err


def test_the_manual_has_a_command_for_each_example():
    documented = re.findall(r"python examples/(\w+)\.py", (ROOT / "docs/examples.md").read_text())
    assert set(documented) == {path.stem for path in EXAMPLES.glob("*.py")} - {"common"}
