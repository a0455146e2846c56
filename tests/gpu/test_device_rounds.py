"""What a round chooses, what it achieves, and what it costs in launches and bytes."""

import os
import signal
import threading
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from device_problems import judged_fit, problem
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

import svmcore
from svmcore._engines.gpu import backend
from svmcore._engines.gpu.rows import DeviceRows


@pytest.fixture
def history(monkeypatch):
    """The problem's start, its rows, and the variables and tiles that each round left."""
    seen = {"values": [], "tiles": []}
    build, run = DeviceRows.__init__, DeviceRows.run_round

    def noted_build(self, device, rounds, points_in, start, negligible):
        seen.update(start=start, rows=self)
        build(self, device, rounds, points_in, start, negligible)
        seen["points"] = device.get(points_in("float64").table)

    def noted_run(self, *order):
        before = self.values()
        run(self, *order)
        seen["values"].append((before, self.values()))
        tiles = self._device.get(self._buffers["tiles"])[: self.state["tiles"]]
        seen["tiles"].append([tile["variables"][: tile["size"]] for tile in tiles])

    monkeypatch.setattr(DeviceRows, "__init__", noted_build)
    monkeypatch.setattr(DeviceRows, "run_round", noted_run)
    return seen


def gram_of(history, features, gamma):
    points = history["points"].reshape(-1, features)[history["start"].members]
    return np.exp(-gamma * cdist(points, points, "sqeuclidean"))


@pytest.mark.parametrize("gamma", [0.02, 2.0])
def test_every_round_descends_however_much_its_tiles_interact(device, history, gamma):
    judged_fit("SVC", device, *problem(600, 3), gamma=gamma, precision="float64")
    start, gram = history["start"], gram_of(history, 3, gamma)
    assert max(map(len, history["tiles"])) >= 3
    for before, after in history["values"]:
        move = after - before
        assert move @ (gram @ (before + move / 2) + start.linear) < 0
        assert abs(move.sum()) < 1e-10
        assert (start.lower <= after).all() and (after <= start.upper).all()


def test_tiles_are_disjoint_and_hold_the_worst_violators(device, history):
    judged_fit("SVC", device, *problem(900, 3), gamma=2.0, precision="float64", shrinking=False)
    start, gram = history["start"], gram_of(history, 3, 2.0)
    assert len(history["tiles"]) > 5
    for (values, _), tiles in zip(history["values"], history["tiles"], strict=True):
        chosen = np.concatenate(tiles)
        assert len(np.unique(chosen)) == len(chosen)
        assert max(map(len, tiles)) == device.tile_size
        gradient = gram @ values + start.linear
        rising = np.where(values < start.upper, -gradient, -np.inf)
        falling = np.where(values > start.lower, gradient, -np.inf)
        gap = rising.max() + falling.max()
        assert rising[tiles[0]].max() + falling[tiles[0]].max() >= gap - 1e-6
        for violation in (rising, falling):
            # An eighth of a tile is for each list, whose ranks are a 4,000th of the gap apart.
            cut = max(np.sort(violation)[-15], violation.max() - gap / 2)
            assert np.isin(np.flatnonzero(violation > cut + gap / 4000 + 1e-6), chosen).all()


@pytest.mark.parametrize("rows", [500, 1500])
def test_a_round_moves_the_same_few_bytes_whatever_the_rows(device, rows):
    counts = []
    X, y = problem(rows, 3)
    svmcore.train(
        X, y, gamma=3.0, device=device, callback=lambda _: counts.append(device.traffic.copy())
    )
    spans = [b - a for a, b in pairwise([Counter(), *counts]) if b["rounds"] > a["rounds"]]
    costs = [(s["launches"], s["waits"], s["bytes up"], s["bytes down"]) for s in spans]
    assert len(costs) == device.traffic["rounds"] > 5
    # The others follow the start, the return of the shrunk rows, or an audit.
    assert costs.count((11, 1, 48, 168)) >= len(costs) - 4
    assert device.traffic["bytes down"] < 200 * rows + 168 * len(costs)


def test_sums_skip_far_sources_within_their_allowance(device, history):
    X, y = problem(1500, 2)
    judged_fit("SVC", device, X, y, gamma=100.0, C=1)
    rows, everyone = history["rows"], np.arange(len(X))
    exact, counter = gram_of(history, 2, 100.0), rows._problem.field("state").field("computed")
    with device.current():
        values, before = rows.values(), device.get(counter)[0]
        np.testing.assert_allclose(rows.float64_sums(everyone, 0.0), exact @ values, atol=1e-12)
        whole = device.get(counter)[0] - before
        errors = rows.float64_sums(everyone, 1e-3) - exact @ values
        skipping = device.get(counter)[0] - before - whole
    assert whole == len(X) * np.count_nonzero(values)
    assert skipping < whole / 2
    assert 1e-9 < np.abs(errors).max() <= 1e-3


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, {}), (2, {"probability": True, "random_state": 0}), (2, {"cell_size": 100})],
    ids=["pairs", "folds", "cells"],
)
def test_problems_share_launches_and_keep_their_bits(device, monkeypatch, classes, options):
    X, y = problem(450, 3, classes)

    def outcome(**more):
        device.traffic.clear()
        model = svmcore.train(X, y, gamma=2.0, device=device, **options, **more)
        assert model.report.converged
        values = model.predict_proba(X) if "probability" in options else model.decision_function(X)
        return values, device.traffic["rounds"], device.traffic["batches"]

    together, rounds, batches = outcome(n_jobs=2)
    monkeypatch.setattr(backend, "_MOST_LANES", 1)
    alone, rounds_alone, batches_alone = outcome(n_jobs=1)
    np.testing.assert_array_equal(together, alone)
    assert batches < rounds == rounds_alone == batches_alone


def test_problems_wait_for_each_others_memory(fake_cupy):
    X, y = problem(600, 3, classes=5)
    roomy = svmcore.train(X, y, device="cuda")
    card = fake_cupy.card
    card.capacity, card.peak = 2 * 2**20, 0  # one pair takes 0.7 MB, and there are ten
    np.testing.assert_array_equal(svmcore.train(X, y, device="cuda").dual_coef, roomy.dual_coef)
    assert card.peak > card.capacity / 2
    assert card.used() == 0


@pytest.mark.parametrize(
    ("classes", "options"), [(5, {}), (2, {"probability": True}), (2, {"cell_size": 100})]
)
@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_a_fault_in_a_shared_round_ends_every_problem(device, monkeypatch, classes, options, fault):
    launch, threads, raised = device.launch, threading.active_count(), []

    def failing(source, name, grid, *arguments):
        if grid[1] > 1 and not raised:
            raised.append(name)
            if fault is RuntimeError:
                raise RuntimeError("cudaErrorLaunchFailure")
            os.kill(os.getpid(), signal.SIGINT)
        launch(source, name, grid, *arguments)

    X, y = problem(600, 3, classes)
    monkeypatch.setattr(device, "launch", failing)
    with pytest.raises(fault):
        svmcore.train(X, y, C=10, gamma=2.0, device=device, **options)
    assert threading.active_count() == threads
    assert svmcore.train(X[:100], y[:100], device=device).report.converged


def test_the_callback_of_many_problems_runs_on_the_calling_thread_and_can_stop_them(device):
    callers = set()

    def stop(_):
        callers.add(threading.get_ident())
        return True

    with pytest.warns(ConvergenceWarning):
        model = svmcore.train(*problem(600, 3, 4), C=100, device=device, callback=stop)
    assert model.report.status == "stopped"
    assert callers == {threading.get_ident()}
