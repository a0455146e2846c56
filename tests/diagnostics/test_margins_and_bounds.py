"""Margins, bounds and explanations, against known answers and real refits."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmcore
from svmcore.diagnostics import bounds, explain, margins
from svmcore.kernels import RBF, Laplacian, Linear, Polynomial, Power, Spectrum

KERNELS = [Linear(), RBF(0.5), Polynomial(2, 0.5, 1.0), Laplacian(1.0) + 0.1 * Linear(), Power()]


def blobs(rows=60, classes=2, apart=1.5, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, 3)) + apart * np.eye(3)[y], y


def test_margins_of_a_known_plane():
    model = svmcore.train([[0, 0], [0, 4]], ["low", "high"], kernel="linear", C=np.inf)
    X = [[5, 7], [1, 4], [0, 3], [0, 1], [9, -1]]
    found = margins(model, X, ["high", "high", "high", "high", "low"])
    np.testing.assert_allclose(found.geometric, [5, 2, 1, -1, 3])
    np.testing.assert_allclose(found.functional, [2.5, 1, 0.5, -0.5, 1.5])
    np.testing.assert_allclose(found.slack, [0, 0, 0.5, 1.5, 0], atol=1e-12)
    assert found.place.tolist() == ["outside", "on", "inside", "misclassified", "outside"]
    assert found.counts == {"outside": 2, "on": 1, "inside": 1, "misclassified": 1}
    summary = (found.min_functional, found.min_geometric, found.w_norm, found.width)
    assert summary == pytest.approx((-0.5, -1, 0.5, 4))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_margins_add_up_to_the_primal_objective(kernel):
    X, y = blobs()
    fitted = svmcore.SVC(kernel=kernel, C=2, tol=1e-7).fit(X, y)
    found = margins(fitted, sp.csr_array(X), y)
    coef = fitted.dual_coef_[0]
    assert found.w_norm**2 == pytest.approx(coef @ kernel(fitted.support_vectors_) @ coef)
    objective = found.w_norm**2 / 2 + 2 * found.slack.sum()
    assert objective == pytest.approx(fitted.model_.report.primal_objective, rel=1e-5)
    assert set(np.flatnonzero(found.place != "outside")) == set(fitted.support_)


def test_many_classes_give_each_row_its_worst_pair():
    X, y = blobs(90, 3)
    model = svmcore.train(X, y, kernel=RBF(0.5), tol=1e-8)
    functional, geometric, norms = np.full(90, np.inf), np.full(90, np.inf), []
    for pair in [(0, 1), (0, 2), (1, 2)]:
        own = np.isin(y, pair)
        alone = margins(svmcore.train(X[own], y[own], kernel=RBF(0.5), tol=1e-8), X[own], y[own])
        functional[own] = np.minimum(functional[own], alone.functional)
        geometric[own] = np.minimum(geometric[own], alone.geometric)
        norms.append(alone.w_norm)
    found = margins(model, X, y)
    np.testing.assert_allclose(found.functional, functional, atol=1e-6)
    np.testing.assert_allclose(found.geometric, geometric, atol=1e-6)
    np.testing.assert_allclose(found.w_norm, norms, rtol=1e-6)
    np.testing.assert_array_equal(found.place == "misclassified", model.predict(X) != y)


@pytest.mark.parametrize("task", ["linear_svc", "logistic"])
def test_a_model_that_holds_only_w_has_margins_but_no_support_vectors(task):
    X, y = blobs(90, 3)
    model = svmcore.train(X, y, task=task)
    f, w, own = model.decision_function(X), model.coef, np.eye(3, dtype=bool)[y]
    if task == "linear_svc":
        distances = np.where(own, f, -f) / np.linalg.norm(w, axis=1)
    else:
        norms = np.linalg.norm(w[y, None] - w, axis=2)
        distances = np.where(own, np.inf, (f[own][:, None] - f) / (norms + own))
    found = margins(model, X, y)
    np.testing.assert_allclose(found.geometric, distances.min(axis=1))
    np.testing.assert_array_equal(found.place == "misclassified", model.predict(X) != y)
    for use in (lambda: bounds(model, X, y), lambda: explain(model, X[0])):
        with pytest.raises(ValueError, match=f"'{task}' model holds only w"):
            use()


def test_every_kind_of_kernel_gives_the_same_answers():
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("abc"), 12)) for _ in range(50)]
    y = np.array([text.count("ab") > 1 for text in X])
    kernel = Spectrum(2, normalize=False)
    K = kernel(X)
    answers = []
    for given_kernel, samples in [(kernel, X), (lambda A, B: kernel(A, B), X), ("precomputed", K)]:  # noqa: PLW0108
        model = svmcore.train(samples, y, kernel=given_kernel, tol=1e-9)
        why = explain(model, samples[3])
        facts = vars(bounds(model, samples, y)).values()
        answers.append([*margins(model, samples, y).geometric, *facts, *why.contributions])
    np.testing.assert_allclose(answers[1:], [answers[0]] * 2, rtol=1e-4)
    np.testing.assert_allclose(margins(model, K[:5], y[:5], gram=K).geometric, answers[2][:5])
    with pytest.raises(ValueError, match="pass it as `gram`"):
        margins(model, K[:5], y[:5])


def test_a_pipeline_is_seen_through():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), svmcore.SVC()).fit(X, y)
    scaled = pipeline[0].transform(X)
    assert bounds(pipeline, X, y) == bounds(pipeline[1], scaled, y)
    assert explain(pipeline, X[70]).value == explain(pipeline[1], scaled[70]).value


def leave_one_out_errors(X, y, **options):
    rows = np.arange(len(y))
    return sum(
        svmcore.train(X[rows != row], y[rows != row], **options).predict(X[[row]])[0] != y[row]
        for row in rows
    )


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(9, 24),
    classes=st.integers(2, 3),
    apart=st.floats(0.5, 5),
    kernel=st.sampled_from(KERNELS),
    C=st.sampled_from([0.01, 0.1, 0.5, 3, 100, np.inf]),
    extra=st.sampled_from([{}, {}, {"class_weight": {0: 2.5}}, {"loss": "squared_hinge"}]),
)
# Without one row, no support vector is free here, and the intercept jumps.
@example(seed=0, rows=9, classes=2, apart=1.0, kernel=RBF(0.5), C=0.01, extra={})
def test_leave_one_out_error_never_exceeds_its_bounds(seed, rows, classes, apart, kernel, C, extra):
    X, y = blobs(rows, classes, apart, seed)
    assume(np.inf > C or svmcore.diagnostics.is_separable(X, y, kernel=kernel))
    options = {"kernel": kernel, "C": C, "tol": 1e-6} | (extra if np.inf > C else {})
    found = bounds(svmcore.train(X, y, **options), X, y)
    errors = leave_one_out_errors(X, y, **options)
    assert errors / rows <= found.xi_alpha <= found.support_share
    assert np.inf > C or errors <= 4 * found.radius_margin


def test_xi_alpha_follows_its_formula_and_is_tighter():
    X, y = blobs(200, apart=2.5)
    model = svmcore.train(X, y, kernel=RBF(0.2), C=0.4, tol=1e-9)
    farthest = (2 - 2 * model.kernel(model.support_vectors, X)).max(axis=1)
    slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)[model.support]
    found = bounds(model, X, y)
    assert found.xi_alpha == (np.abs(model.dual_coef[0]) * farthest + slack >= 1).sum() / 200
    assert 0 < found.xi_alpha < 0.7 * found.support_share


@pytest.mark.parametrize("offset", [0, 1e7])
def test_the_ball_of_an_obtuse_triangle_rests_on_its_long_side(offset):
    X, y = np.array([[-5, 0], [5, 0], [1, 2], [1, 2]]) + offset, [0, 0, 1, 1]
    found = bounds(svmcore.train(X, y, kernel="linear", C=np.inf, tol=1e-7), X, y)
    assert (found.radius, found.margin, found.radius_margin) == pytest.approx((5, 1, 25), rel=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_ball_is_that_of_a_general_optimiser(kernel):
    X, y = blobs(25)
    K = kernel(X)
    best = minimize(
        lambda b: (b @ K @ b - b @ K.diagonal(), 2 * K @ b - K.diagonal()),
        np.full(25, 1 / 25),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * 25,
        constraints={"type": "eq", "fun": lambda b: b.sum() - 1},
        options={"ftol": 1e-12},
    )
    radius = bounds(svmcore.train(X, y, kernel=kernel), X, y).radius
    assert -best.fun - 1e-9 <= radius**2 <= -best.fun * (1 + 1e-4)


@pytest.mark.parametrize("task", ["svc", "svr", "one_class"])
def test_an_explanation_holds_the_largest_terms(task):
    X, y = blobs()
    model = svmcore.train(X, y, task=task, kernel=RBF(0.5))
    for row in (0, 1):
        why = explain(model, X[row], top=4)
        sign = -1 if task == "svc" and why.prediction == 0 else 1
        terms = sign * model.dual_coef[0] * np.exp(-0.5 * ((X[model.support] - X[row]) ** 2).sum(1))
        largest = np.argsort(-np.abs(terms))[:4]
        np.testing.assert_array_equal(why.rows, model.support[largest])
        np.testing.assert_allclose(why.contributions, terms[largest])
        total = why.contributions.sum() + why.rest + why.intercept
        assert total == pytest.approx(why.value)
        assert total == pytest.approx(sign * model.decision_function(X[[row]])[0])


def test_an_explanation_among_many_classes_compares_two():
    X, y = load_iris(return_X_y=True)
    names = np.array(["a", "b", "c"])[y]
    model = svmcore.train(X, names)
    _, ac, bc = model.decision_function(X[[140]])[0]
    closest, chosen = explain(model, X[140].tolist(), top=999), explain(model, X[[140]], rival="a")
    assert (closest.prediction, closest.rival, chosen.rival) == ("c", "b", "a")
    assert (closest.value, chosen.value, closest.rest) == pytest.approx((-bc, -ac, 0))
    np.testing.assert_array_equal(closest.labels, names[closest.rows])
    np.testing.assert_array_equal(closest.contributions > 0, closest.labels == "c")


def test_misuse_is_named():
    X, y = blobs()
    model, regression = svmcore.train(X, y), svmcore.train(X, y, task="svr")
    for use, message in [
        (lambda: margins(svmcore.SVC(), X, y), "a fitted svmcore estimator"),
        (lambda: margins(regression, X, y), "needs a classifier, .* 'svr'"),
        (lambda: margins(model, X, y + 1), "Row 1 of y is 2"),
        (lambda: margins(model, X, y[1:]), "inconsistent numbers"),
        (lambda: bounds(regression, X, y), "not for 'svr'"),
        (lambda: bounds(model, X[:20], y[:20]), "rows that the model was trained on"),
        (lambda: bounds(model, blobs(seed=1)[0], y), "violates the margin"),
        (lambda: explain(model, X[:2]), "one sample, but x has 2"),
        (lambda: explain(model, X[0], rival=7), "a class other than"),
    ]:
        with pytest.raises(ValueError, match=message):
            use()
