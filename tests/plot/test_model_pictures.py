"""The pictures show what the model says."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svmcore
from svmcore import plot
from svmcore.kernels import Linear, Power

figure = pytest.importorskip("matplotlib.figure", reason="svmcore.plot needs matplotlib")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
y = np.where(X[:, 0] + X[:, 1] ** 2 > 0.7, "yes", "no")


@pytest.fixture
def ax():
    return figure.Figure().subplots()


def named(ax, label):
    return next(art for art in ax.get_children() if str(art.get_label()).startswith(label))


@pytest.mark.parametrize("piped", [False, True])
def test_boundary_and_margins_are_level_lines(ax, piped):
    frame = pd.DataFrame(10 * X, columns=["a", "b"])
    fitted = make_pipeline(StandardScaler(), svmcore.SVC()) if piped else svmcore.SVC()
    assert plot.boundary(fitted.fit(frame, y), frame, y, ax=ax) is ax
    levels = set()
    for contour in ax.collections:
        if not getattr(contour, "filled", True):
            along = pd.DataFrame(contour.get_paths()[0].vertices, columns=frame.columns)
            levels |= set(fitted.decision_function(along).round(2))
    assert levels == {-1, 0, 1}
    support = (fitted[-1] if piped else fitted).support_
    np.testing.assert_array_equal(named(ax, "support vectors").get_offsets(), 10 * X[support])
    np.testing.assert_array_equal(named(ax, "yes").get_offsets(), 10 * X[y == "yes"])
    assert ax.get_xlabel() == "a"


def test_the_boundary_lies_at_a_models_threshold(ax):
    model = svmcore.train(X, y).with_threshold(0.5)
    plot.boundary(model, X, y, ax=ax)
    lines = [each for each in ax.collections if not getattr(each, "filled", True)]
    along = np.vstack([line.get_paths()[0].vertices for line in lines])
    np.testing.assert_allclose(model.decision_function(along), 0.5, atol=0.01)


@pytest.mark.parametrize("task", ["svc", "linear_svc", "logistic", "one_class"])
def test_each_shaded_region_is_predicted_as_one_class(ax, task):
    labels = np.digitize(np.arctan2(*X.T), [-1, 1])
    model = svmcore.train(X, labels, task=task)
    plot.boundary(model, X, labels, ax=ax)
    regions = [c.get_paths()[0] for c in ax.collections if getattr(c, "filled", False)]
    probes = X[:30] / 2 + X[30:] / 2  # some rows themselves lie on the one-class boundary
    predicted = [set(model.predict(probes[region.contains_points(probes)])) for region in regions]
    assert predicted == ([{1}] if task == "one_class" else [{0}, {1}, {2}])


def test_the_tube_is_found_from_the_support_vectors(ax):
    targets = np.sin(2 * X[:, 0]) + 0.2 * X[:, 1]
    model = svmcore.train(X[:, :1], targets, task="svr", epsilon=0.25, tol=1e-6)
    assert plot.regression(model, X[:, :1], targets, ax=ax) is ax
    corners = named(ax, "tube, ±0.25").get_paths()[0].vertices
    np.testing.assert_allclose(abs(corners[:, 1] - model.predict(corners[:, :1])), 0.25, atol=1e-5)
    assert len(named(ax, "support vectors").get_offsets()) == len(model.support)


def test_the_histogram_counts_every_row(ax):
    model = svmcore.train(X, y, kernel="linear")
    assert plot.margins(model, X, y, ax=ax) is ax
    counts = [sum(bar.get_height() for bar in bars) for bars in ax.containers]
    assert (counts[0], sum(counts)) == ((model.predict(X) != y).sum(), len(X))


@pytest.mark.parametrize(
    ("kind", "at_minus_one"),
    [
        ("classification", {"hinge": 2, "squared hinge": 4, "logistic": np.log(1 + np.e)}),
        ("regression", {"ε-insensitive": 0.5, "squared ε-insensitive": 0.25, "squared": 1}),
    ],
)
def test_losses(ax, kind, at_minus_one):
    lines = {line.get_label(): line for line in plot.losses(kind, ax=ax).lines}
    for name, loss in at_minus_one.items():
        assert np.interp(-1, *lines[name].get_data()) == pytest.approx(loss, abs=1e-3)


def test_spectra_share_their_axes(ax):
    plot.spectrum(Power(), X, ax=plot.spectrum(Linear(), X, ax=ax))
    np.testing.assert_allclose(ax.lines[0].get_ydata()[:2], np.linalg.svd(X)[1] ** 2)
    assert [text.get_text() for text in ax.get_legend().texts] == [
        "Linear()",
        "Power(beta=1.0)",
        "1 negative",
    ]


def test_convergence_ends_at_the_tolerance(ax):
    history, points = [], RNG.normal(size=(1500, 2))
    model = svmcore.train(points, points[:, 0] > RNG.normal(size=1500), callback=history.append)
    gaps = plot.convergence(model, history, ax=ax).lines[0].get_ydata()
    assert gaps[-1] <= 1e-3 < gaps[0]


def test_without_axes_a_figure_is_made():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    ax = plot.losses()
    assert ax.figure is pyplot.gcf()
    ax.figure.canvas.draw()
    pyplot.close(ax.figure)


def test_what_cannot_be_drawn_is_named(ax):
    wide = np.column_stack([X, X])
    for draw, message in [
        (lambda: plot.boundary(svmcore.train(wide, y), wide, y, ax=ax), "but X has 4"),
        (lambda: plot.boundary(svmcore.train(X, X[:, 0], task="svr"), X, ax=ax), "no boundary"),
        (lambda: plot.regression(svmcore.train(X[:, :1], y), X[:, :1], y, ax=ax), "'svc'"),
        (lambda: plot.convergence(svmcore.train(X, y), [0.1], ax=ax), "history.append"),
        (lambda: plot.losses(ax=[ax]), "one matplotlib Axes"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()


def test_many_points_do_not_hide_the_boundary(ax):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3000, 2))
    labels = points[:, 0] + rng.normal(size=3000) > 0
    model = svmcore.train(points, labels, kernel="linear")
    plot.boundary(model, points, labels, ax=ax).get_legend().remove()
    canvas = pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3].mean(axis=2)
    [(a, b)], [c] = model.coef, model.intercept
    for height in np.linspace(-1, 1, 20):
        column, row = ax.transData.transform((-(b * height + c) / a, height)).astype(int)
        across = pixels[row, column - 3 : column + 4]
        assert across.min() < 60 < 200 < min(across[:3].max(), across[4:].max())
