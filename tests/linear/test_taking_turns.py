"""Deadlines in the drivers that are written in Python, on a clock that only solves advance."""

import math
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import svmcore
from svmcore._base._report import Status
from svmcore._base._time_slices import take_turns
from svmcore._engines import kernel_logistic
from svmcore._engines.store import LocalStore
from svmcore.kernels import RBF

KERNEL = RBF(0.5)


class Clock:
    """A solve lasts `cost(request)` seconds. With less time it takes two steps, and all it has."""

    def __init__(self, monkeypatch):
        self.now, self.cost, self.requests = 0.0, lambda request: 1.0, []
        solve = LocalStore.solve

        def timed(store, request, observer, threads):
            self.requests.append(request)
            cost, allowed = self.cost(request), max(request.options.max_time, 0)
            self.now += min(cost, allowed)
            limit = {} if cost <= allowed else {"max_iter": 2}
            options = request.options.replace(max_time=math.inf, **limit)
            found = solve(store, type(request)(**vars(request) | {"options": options}), None, 1)
            if limit:
                found.reports.status[:] = Status.MAX_TIME
            return found

        monkeypatch.setattr(LocalStore, "solve", timed)
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def clouds(*sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.RandomState(0).randn(len(y), 2) + y[:, None], y


def logistic_gap(model, X, y, C):
    """The root of the relative duality gap, from the textbook's primal and dual."""
    beta, signs = np.zeros(len(y)), 2.0 * y - 1
    beta[model.support] = model.dual_coef[0]
    sums = KERNEL(X) @ beta
    primal = beta @ sums / 2 + C * np.logaddexp(0, -signs * (sums + model.intercept)).sum()
    p = signs * beta / C
    dual = -beta @ sums / 2 - C * (p * np.log(p) + (1 - p) * np.log1p(-p)).sum()
    return math.sqrt((primal - dual) / primal)


def test_unfinished_problems_get_the_time_that_the_others_left(clock):
    needed = {"long": 8.0, "short": 0.5, "brief": 0.5}

    def advance(name, until):
        spent = min(needed[name], until - clock.now)
        clock.now, needed[name] = clock.now + spent, needed[name] - spent
        return needed[name] <= 0

    assert take_turns(list(needed), 10.0, advance) == []
    needed["long"] = 8.0
    assert take_turns(list(needed), 12.0, advance) == ["long"]
    assert clock.now == 12.0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seconds", [0.5, 3, 11, 14])
def test_kernel_logistic_regression_uses_its_time_and_no_more(clock, seconds):
    clock.cost = lambda request: 0.01 if request.options.max_iter == 0 else 1.0
    model = svmcore.train(*clouds(*[20] * 4), task="logistic", kernel=KERNEL, max_time=seconds)
    assert model.report.status == "max_time"
    assert seconds - 1 <= clock.now <= seconds + 0.1


def test_a_slow_pair_gets_the_time_that_the_quick_ones_left(clock):
    X, y = clouds(40, 40, 5, 5)
    clock.cost = lambda request: 1.0 if len(request.targets) == 80 else 0.001
    whole = svmcore.train(X, y, task="logistic", kernel=KERNEL)
    timed = svmcore.train(X, y, task="logistic", kernel=KERNEL, max_time=2.5 * clock.now)
    assert timed.report.converged
    assert timed.report.iterations > whole.report.iterations  # its first turn was too short
    assert_allclose(timed.predict_proba(X), whole.predict_proba(X), atol=1e-3)


def test_a_warm_start_that_gets_no_time_is_kept():
    X, y = clouds(20, 20, 20)
    first = svmcore.train(X, y, task="logistic", kernel=KERNEL)
    with pytest.warns(svmcore.ConvergenceWarning, match="max_time"):
        again = svmcore.train(X, y, task="logistic", kernel=KERNEL, warm_start=first, max_time=1e-9)
    assert_allclose(again.decision_function(X), first.decision_function(X))


def test_the_gap_of_kernel_logistic_regression_does_not_trust_its_running_sums(monkeypatch):
    towards = kernel_logistic._Point.towards
    drifts = iter([0.02 * np.random.RandomState(1).randn(60)])

    def drifting(here, there, length):
        point = towards(here, there, length)
        return type(point)(point.beta, point.sums + next(drifts, 0), point.bias)

    monkeypatch.setattr(kernel_logistic._Point, "towards", drifting)
    X, y = clouds(30, 30)
    model = svmcore.train(X, y, task="logistic", kernel=KERNEL, C=2)
    assert model.report.converged
    assert logistic_gap(model, X, y, 2) == pytest.approx(model.report.gap, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_kernel_logistic_regression_claims_no_gap_below_its_rounding(seed):
    X = np.random.RandomState(seed).randn(4, 2)
    assert svmcore.train(X, [0, 1, 0, 1], task="logistic", kernel=KERNEL, tol=1e-10).report.gap > 0
    with pytest.warns(svmcore.ConvergenceWarning, match="rounding"):
        model = svmcore.train(X, [0, 1, 0, 1], task="logistic", kernel=KERNEL, tol=1e-300)
    assert model.report.gap > 1e-17


def test_a_slow_fold_of_the_probabilities_gets_the_time_that_is_left(clock):
    X, y = clouds(30, 30)
    whole = svmcore.train(X, y, probability=True)
    first_fold = clock.requests[1].weights
    clock.cost = lambda request: 5.0 if np.array_equal(request.weights, first_fold) else 0.1
    timed = svmcore.train(X, y, probability=True, max_time=10)
    assert len(clock.requests) == 6 + 7
    assert_allclose(timed.predict_proba(X), whole.predict_proba(X), atol=0.02)


def test_the_solver_gets_the_time_that_the_probabilities_left(clock):
    costs = iter([7.0, *[0.1] * 5, 3.0])
    clock.cost = lambda request: next(costs)
    assert svmcore.train(*clouds(30, 30), probability=True, max_time=10).report.converged
    assert clock.now == pytest.approx(9.5)
