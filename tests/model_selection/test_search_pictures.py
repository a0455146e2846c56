import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmcore import SVCCV, SVRCV, plot

X, y = make_moons(100, noise=0.3, random_state=0)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


def test_scores_lie_at_their_parameters(ax):
    search = SVCCV([100, 0.01, 1], [0.1, 2]).fit(X, y)
    assert plot.search_scores(search, ax=ax) is ax
    expected = search.cv_results_["mean_test_score"].reshape(3, 2)[[1, 2, 0]].T
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.01", "1", "100"]
    column, row = ax.lines[0].get_xydata()[0].astype(int)
    assert expected[row, column] == search.best_score_


def test_the_curve_shows_overfitting(ax):
    search = SVCCV([10], [1e3, 1e-3, 1], return_train_score=True).fit(X, y)
    training, validation, _ = plot.validation_curve(search, x="gamma", ax=ax).lines
    assert training.get_xdata().tolist() == [1e-3, 1, 1e3]
    assert training.get_ydata()[2] == 0
    assert validation.get_ydata()[2] > 0.3
    assert validation.get_ydata()[1] == pytest.approx(1 - search.best_score_)


def test_a_loss_is_drawn_as_it_is(ax):
    options = {"scoring": "neg_mean_squared_error", "return_train_score": True}
    search = SVRCV([0.1, 1], [1], epsilons=[0.1], **options).fit(X, y)
    validation = plot.validation_curve(search, ax=ax).lines[1]
    assert validation.get_ydata().min() == -search.best_score_
    assert ax.get_ylabel() == "mean squared error"


def test_what_cannot_be_drawn_is_explained(ax):
    with pytest.raises(ValueError, match="fitted"):
        plot.search_scores(SVCCV(), ax=ax)
    search = SVCCV([1, 2], kernel="linear").fit(X, y)
    with pytest.raises(ValueError, match="varied only 'C'"):
        plot.search_scores(search, ax=ax)
    with pytest.raises(ValueError, match="return_train_score=True"):
        plot.validation_curve(search, ax=ax)


def test_a_pipeline_stands_for_the_search_at_its_end():
    search = SVCCV([1, 2], [0.1, 1], cv=2, return_train_score=True)
    pipeline = make_pipeline(StandardScaler(), search).fit(X, y)
    assert plot.search_scores(pipeline).get_title() == plot.search_scores(search).get_title()
    assert len(plot.validation_curve(pipeline).lines) == 3


@pytest.mark.parametrize(
    ("values", "places"),
    [
        ([0.01, 0.1, 1e4], [0, 1 / 3, 2]),
        ([1, 2, 5], [0, 0.5, 2]),
        ([1, 2, 4], [0, 1, 2]),
        ([1, 11, 21], [0, 1, 2]),
    ],
)
def test_steps_are_spaced_as_they_are(ax, values, places):
    search = SVCCV(values, [1], cv=2).fit(X, y)
    plot.search_scores(search, ax=ax).figure.draw_without_rendering()
    np.testing.assert_allclose(ax.get_xticks(), places)
    best = places[values.index(search.best_params_["C"])]
    assert ax.lines[0].get_xdata() == pytest.approx(best)
