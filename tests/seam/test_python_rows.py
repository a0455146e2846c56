"""The outer loop on rows that Python holds, and what it does with wrong answers from them."""

import numpy as np
import pytest

import svmcore
from svmcore._engines.choice import choose_engine
from svmcore._engines.seam import Backend
from svmcore._engines.store import Place
from svmcore._engines.training_set import TrainingSet
from svmcore._spec.options import Options
from svmcore.kernels import RBF

KERNEL = RBF(gamma=0.5)


class MatrixRows:
    """The least that the seam asks for: it offers every variable and never shrinks."""

    def __init__(self, gram, start):
        self.gram, self.start, self.values = gram, start, start.values
        self.row = np.arange(len(self.values)) % len(gram)

    def kernel_sums(self):
        return self.gram @ np.bincount(self.row, self.values)

    def survey(self, count, kept, around):
        start, variables = self.start, np.arange(len(self.values))
        gradient = self.kernel_sums()[self.row] + start.linear
        lists = []
        for inside in [True] if start.group is None else [start.group == 0, start.group == 1]:
            rises, falls = self.values < start.upper, self.values > start.lower
            lists.append((variables, np.where(inside & rises, gradient, np.inf)))
            lists.append((variables, np.where(inside & falls, gradient, -np.inf)))
        return lists, gradient[kept]

    def tile(self, variables):
        return self.gram[np.ix_(self.row[variables], self.row[variables])]

    def apply(self, variables, values):
        self.values[variables] = values

    def shrink(self, levels, slack, pinned):
        return len(self.gram)

    def audit(self, levels, tolerance):
        lists = [gradients for _, gradients in self.survey(0, [], None)[0]] * 2
        return np.array([[lists[0].min(), lists[2].min()], [lists[1].max(), lists[3].max()]])


class MatrixBackend(Backend):
    suits_float32 = fits_float32 = False
    working_set, whole_tile = 128, 16

    def __init__(self, X, data, faults):
        self.gram, self.class_starts, self.faults = KERNEL(X[data.rows]), data.class_starts, faults

    def open(self, start):
        rows = MatrixRows(self.gram[np.ix_(start.members, start.members)], start)
        vars(rows).update(self.faults)
        return rows


def problem(task):
    X = np.random.default_rng(0).normal(size=(300, 3))
    signal = X[:, 0] * X[:, 1] + X[:, 2]
    return X, np.digitize(signal, [-0.5, 0.5]) if "svc" in task else signal


class InMatrix(Place):
    def __init__(self, faults):
        self.faults = faults

    def store(self, program, X, data, options, threads):
        return MatrixBackend(X, data, self.faults)


def solve(task="svc", observer=None, **faults):
    options = Options.checked(task, tol=1e-7)
    data = TrainingSet.checked(*problem(task), KERNEL, options)
    engine = choose_engine(data, KERNEL, options, 2, InMatrix(faults))
    return engine.solve(options, observer=observer)


@pytest.mark.parametrize("task", ["svc", "nu_svc", "svr", "nu_svr", "one_class"])
def test_python_rows_reach_the_same_optimum(task):
    found = solve(task)
    expected = svmcore.train(*problem(task), task=task, kernel=KERNEL, tol=1e-7)
    assert (found.reports.status == 0).all()
    assert found.reports.rounds.min() > 1
    np.testing.assert_allclose(found.intercepts, expected.intercept, atol=1e-5)


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("method", ["survey", "tile", "apply", "shrink", "audit"])
def test_an_exception_passes_through_unchanged(method, error):
    def fail(*arguments):
        raise error

    with pytest.raises(type(error)) as caught:
        solve(**{method: fail})
    assert caught.value is error


def test_the_observer_can_stop_the_fit():
    assert (solve(observer=lambda *progress: True).reports.rounds == 1).all()


def offering(variable, gradient):
    candidates = (np.array([variable]), np.array([gradient]))
    return lambda count, kept, around: ([candidates, candidates], np.zeros(len(kept)))


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"survey": lambda count, kept, around: None}, "two lists for each group"),
        ({"survey": lambda count, kept, around: ([], kept)}, "two lists for each group"),
        ({"survey": offering(10**9, 1.0)}, "does not exist"),
        ({"survey": offering(-1, 1.0)}, "does not exist"),
        ({"survey": offering(0, 1.0)}, "cannot move"),
        ({"survey": offering(0.5, 1.0)}, "variables, gradients"),
        ({"survey": offering(0, np.nan)}, "overflows"),
        ({"tile": lambda variables: np.eye(2)}, "a row for each variable"),
        ({"tile": lambda variables: np.eye(len(variables)).tolist()}, "NumPy matrix"),
        ({"tile": lambda variables: np.full((len(variables),) * 2, np.inf)}, "overflows"),
        ({"shrink": lambda levels, slack, pinned: 0}, "how many rows stay"),
        ({"shrink": lambda levels, slack, pinned: 10**6}, "how many rows stay"),
        ({"shrink": lambda levels, slack, pinned: None}, "how many rows stay"),
    ],
)
def test_a_wrong_answer_is_refused(faults, message):
    with pytest.raises(ValueError, match=message):
        solve(**faults)
