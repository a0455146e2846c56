"""Awkward linear fits: none claims more than exact arithmetic confirms, and most end optimal."""

import decimal
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp

import svmcore
from tests.linear.decimal_referee import DIGITS, Objective, exact, normal_residual, pair_gap

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FAULTS = ["offsets", "scales", "sentinels", "clusters", "duplicates", "dependent", "powers", "none"]
L1 = {"penalty": "l1"}
MODELS = {
    "hinge": (svmcore.LinearSVC, 2, {"loss": "hinge"}),
    "squared hinge": (svmcore.LinearSVC, 2, {"loss": "squared_hinge"}),
    "sparse hinge": (svmcore.LinearSVC, 2, {"loss": "squared_hinge", **L1}),
    "tube": (svmcore.LinearSVR, 0, {"loss": "epsilon_insensitive", "epsilon": 0.1}),
    "lasso": (svmcore.LinearSVR, 0, {"loss": "squared_epsilon_insensitive", **L1}),
    "logistic": (svmcore.LogisticRegression, 2, {}),
    "sparse logistic": (svmcore.LogisticRegression, 2, L1),
    "softmax": (svmcore.LogisticRegression, 3, {}),
    "ridge": (svmcore.Ridge, 0, {}),
    "least squares": (svmcore.LeastSquares, 0, {}),
    "svc": (svmcore.SVC, 2, {"kernel": "linear", "loss": "hinge"}),
    "squared svc": (svmcore.SVC, 2, {"kernel": "linear", "loss": "squared_hinge"}),
    "svr": (svmcore.SVR, 0, {"kernel": "linear", "epsilon": 0.1}),
}


@pytest.fixture(autouse=True)
def _many_digits():
    with decimal.localcontext(DIGITS):
        yield


@dataclass
class Case:
    name: str
    estimator: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    container: object = np.asarray

    def fit(self):
        return self.estimator.fit(self.container(self.X), self.y, self.weights).model_.report


def spoil(X, fault, rng):
    rows, columns = X.shape
    match fault:
        case "offsets":
            X += 10 ** rng.uniform(2, 9, columns) * (rng.random(columns) < 0.7)
        case "scales":
            X *= 10 ** rng.uniform(-4, 6, columns)
        case "sentinels":
            X[rng.random(X.shape) < 0.03] = 999_999
        case "clusters":
            X += 10 ** rng.uniform(2, 5) * rng.standard_normal((3, columns))[np.arange(rows) % 3]
        case "duplicates":
            X[-rows // 4 :] = X[: -(-rows // 4)]
        case "dependent":
            X[:, -1] = 1000 * (X[:, 0] - 3 * X[:, 1])
        case "powers":
            X[:, :3] = (20 * np.abs(X[:, :1]) + 1) ** np.arange(1, 4)


def draw(model, seed):
    rng = np.random.default_rng([seed, list(MODELS).index(model)])
    kind, classes, settings = MODELS[model]
    dual = "kernel" in settings
    X = rng.standard_normal((700 if dual else rng.integers(12, 40), rng.integers(3, 5)))
    y = X @ rng.standard_normal(X.shape[1]) + rng.choice([0.01, 1]) * rng.standard_normal(len(X))
    if classes:
        y = np.argsort(np.argsort(y)) * classes // len(y)
    else:
        y = y * rng.choice([1, 1, 1000]) + rng.choice([0, 0, 1e6])
    faults = [FAULTS[seed % len(FAULTS)], *rng.choice(FAULTS, rng.integers(2))]
    for fault in sorted(faults, key=lambda fault: fault != "powers"):
        spoil(X, fault, rng)
    weights = 10 ** rng.uniform(-3, 3, len(X)) if rng.random() < 0.3 else np.ones(len(X))
    settings = dict(settings)
    if model != "least squares":
        settings["C"] = rng.choice([1e-6, 0.03, 1, 1, 1, 100, 1e6])
        settings |= [{}, {}, {"tol": 1e-2}, {"tol": 1e-7}, {"tol": 1e-10}][rng.integers(5)]
    if not dual and rng.random() < 0.25:
        scaled = model != "least squares" and rng.random() < 0.5
        settings |= {"intercept_scaling": 8.0} if scaled else {"fit_intercept": False}
    container = [np.asarray, np.asarray, sp.csr_matrix][rng.integers(3)]
    X = X.astype(np.float32) if rng.random() < 0.2 else X
    settings = {key: value for key, value in settings.items() if key in kind().get_params()}
    return Case(f"{model} {seed}: {faults} {settings}", kind(**settings), X, y, weights, container)


def dual_gap(case):
    fitted, settings = case.estimator, case.estimator.get_params()
    classifies = hasattr(fitted, "classes_")
    beta = np.zeros(len(case.X))
    beta[fitted.model_.support] = fitted.model_.dual_coef[0]
    gap, w = pair_gap(
        case.X,
        2 * case.y - 1 if classifies else case.y,
        fitted.C * case.weights,
        beta,
        one_sided=classifies,
        squared=settings.get("loss") == "squared_hinge",
        epsilon=settings.get("epsilon", 0.0),
    )
    if fitted.model_.report.converged:
        sizes = np.abs(case.X - case.X.mean(axis=0))
        error = sizes @ np.abs(fitted.model_.coef[0] - w)
        assert (error <= fitted.tol / 100 + 1e-15 * sizes @ np.abs(w)).all(), case.name
    return gap


def primal_gap(case):
    """The least gap that the objective's excess allows, by the manual's definitions."""
    fitted, settings = case.estimator, case.estimator.get_params()
    classes, l1 = len(getattr(fitted, "classes_", ())), settings.get("penalty") == "l1"
    loss = settings.get("loss") or {0: "squared", 2: "logistic", 3: "softmax"}[classes]
    scaling = settings.get("intercept_scaling")
    weights = np.ones(case.X.shape[1] + 1)
    weights[0] = (scaling ** -(1 if l1 else 2) if scaling else 0) if fitted.fit_intercept else 1
    objective = Objective(
        case.X,
        2 * case.y - 1 if classes == 2 else case.y,
        fitted.C * case.weights,
        loss,
        weights,
        l1=l1,
        epsilon=settings.get("epsilon", 0.0),
        intercept=fitted.fit_intercept,
    )
    model = fitted.model_
    value, excess = objective.excess(exact(np.column_stack([model.intercept, model.coef])))
    assert excess <= model.report.duality_gap * (1 + 1e-6) + 1e-15 * value, case.name
    if l1:  # a violation of v leaves up to 2v of the penalty and v of the loss
        return excess / value / 4
    if loss in ("hinge", "epsilon_insensitive"):
        return excess / value / (1 + model.report.gap)
    return np.sqrt(excess / value)


def true_gap(case):
    fitted = case.estimator
    if isinstance(fitted, svmcore.LeastSquares):
        return normal_residual(case.X, case.y, case.weights, fitted.coef_, fitted.fit_intercept)
    return dual_gap(case) if hasattr(fitted, "support_") else primal_gap(case)


def check_report(case, report):
    # The linear solvers report a bound. SMO reports the gap that it measured, once that is proved.
    by_smo = report.method not in (None, "linear") and report.converged
    assert true_gap(case) <= (report.tol if by_smo else report.gap + 1e-40), case.name
    assert report.converged == (report.gap <= report.tol), case.name


def judge(case):
    """Whether the fit ended optimal. Its reported gap must hold either way."""
    report = case.fit()
    check_report(case, report)
    return report.converged


@pytest.mark.parametrize("model", MODELS)
def test_no_false_claim_and_few_alarms(model):
    """Where C·x² is vast, no float64 coefficients meet tol, so more dual answers must warn."""
    optimal = [judge(draw(model, seed)) for seed in range(16)]
    assert sum(optimal) >= {"svc": 12, "svr": 9}.get(model, 14)


@pytest.mark.parametrize("model", MODELS)
def test_the_referee_sees_a_spoiled_answer(model):
    case = draw(model, 7)
    case.X = np.random.default_rng(0).standard_normal(case.X.shape)
    case.estimator.set_params(**{"C": 1.0} if model != "least squares" else {})
    report = case.fit()
    case.X[:, :2] *= 30
    with pytest.raises(AssertionError, match=model):
        check_report(case, report)


def households(rows, seed, unit=1):
    """Age, income and house price."""
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal([3.8, 10.5, 12.5], [0.3, 0.7, 0.5], (rows, 3))).round()
    score = np.log(X) @ [3, 1, 0.2] + rng.standard_normal(rows)
    return X * [1, unit, unit], (score > np.median(score)).astype(int)


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize("model", ["svc", "squared svc", "svr"])
def test_dual_answers_are_optimal_on_unscaled_columns(model, unit):
    kind, _, settings = MODELS[model]
    X, y = households(1500, 0, unit)
    case = Case(model, kind(**settings), X, y, np.ones(len(y)))
    assert judge(case)


@pytest.mark.parametrize(
    ("model", "seed"), [("svc", 1016), ("svc", 1100), ("squared svc", 1048), ("squared svc", 1098)]
)
def test_the_gap_holds_after_equal_rows_share_a_coefficient(model, seed):
    judge(draw(model, seed))


@pytest.mark.parametrize("model", ["svc", "squared svc", "svr"])
def test_equal_rows_of_any_weights_reach_the_optimum_on_huge_columns(model):
    kind, _, settings = MODELS[model]
    X, y = households(520, 2, 100)
    again = np.r_[:520, :300, :100]
    weights = np.random.default_rng(0).uniform(0.1, 3, len(again))
    assert judge(Case(model, kind(**settings), X[again], y[again], weights))


def test_a_model_stays_good_where_no_dual_coefficients_are():
    X, y = households(600, 1)
    X *= [1e11, 1e8, 1e7]
    fitted = svmcore.SVC(kernel="linear").fit(X, y)
    assert fitted.model_.report.status == "rounding"
    scaled = svmcore.SVC(kernel="linear", C=100).fit(X / X.std(axis=0), y)
    assert (fitted.predict(X) == scaled.predict(X / X.std(axis=0))).mean() > 0.98


@pytest.mark.parametrize("model", ["ridge", "squared hinge", "logistic", "softmax", "lasso"])
def test_no_alarm_on_unscaled_powers(model):
    kind, classes, settings = MODELS[model]
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 5000, 40)
    y = (
        np.digitize(x + 1500 * rng.standard_normal(40), [1700, 3300][: classes - 1])
        if classes
        else x
    )
    X, y = x[:, None] ** [1, 2, 3], y if classes else np.sin(x / 900)
    assert judge(Case(model, kind(**settings), X, y, rng.uniform(1, 900, 40)))


@pytest.mark.parametrize(
    ("model", "C"),
    [("hinge", 1e12), ("squared hinge", 1e10), ("logistic", 1e30), ("softmax", 1e30)],
)
def test_separable_classes_and_a_huge_c(model, C):
    kind, classes, settings = MODELS[model]
    y = np.arange(30) % classes
    X = np.random.default_rng(4).standard_normal((30, 3)) + 9 * y[:, None]
    assert judge(Case(model, kind(C=C, **settings), X, y, np.ones(30)))
