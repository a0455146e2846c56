"""The parts of a sharded fit that two workers cannot show."""

import asyncio
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from svmcore import _core
from svmcore._base import _data
from svmcore.distributed import Traffic, _places, _relay


class Echo:
    status = SimpleNamespace(name="running")

    def __init__(self, address):
        self.address, self.handlers, self.executors, self.calls = address, {}, {"actor": None}, 0

    def rpc(self, address):
        self.calls += 1
        if address not in self.peers:
            raise ConnectionRefusedError(address)
        return SimpleNamespace(**self.peers[address].handlers)

    def read(self, common, letter):
        return common + letter + self.address.encode()


@pytest.mark.parametrize(("count", "first"), [(1, 0), (2, 1), (7, 0), (16, 0), (16, 5)])
def test_letters_reach_all_workers_through_few_calls_of_each(count, first):
    workers = {str(k): Echo(str(k)) for k in range(count)}
    for worker in workers.values():
        worker.peers = workers
        _relay.register(worker, "fit", worker)
    letters = [(str(k), b"%d@" % k) for k in range(first, count)]
    answers = asyncio.run(_relay.relay(workers["0"], "fit", b">", letters))
    assert answers == [b">%d@%d" % (k, k) for k in range(first, count)]
    assert max(worker.calls for worker in workers.values()) <= np.ceil(np.log2(count)) + (first > 0)
    answers = asyncio.run(_relay.relay(workers["0"], "fit", b"", [*letters, ("gone", b"")]))
    assert isinstance(pickle.loads(answers[-1]).value, ConnectionRefusedError)


@pytest.mark.parametrize("seed", range(6))
def test_halvings_bound_the_kernel_and_are_not_idle(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 3)) * [4, 1, 1] + [0, 1e6 * (seed % 2), 0]
    X = X.astype(np.float32 if seed > 3 else np.float64)
    parts, gamma = [X[X[:, 0] < 0], X[X[:, 0] >= 0]], 10 ** rng.uniform(0, 1)
    tables = [_data.table(sp.csr_matrix(part) if seed % 3 == 0 else part) for part in parts]
    own, other = (_core.Outline(table, 16, 2) for table in tables)
    halvings = own.halvings(other.boxes(), gamma)
    exact = gamma * np.log2(np.e) * cdist(*parts, "sqeuclidean").min(axis=1)
    assert (halvings <= exact).all()
    assert halvings.mean() > 0.8 * np.minimum(exact, 64).mean()


@pytest.mark.parametrize("negligible", [0.0, 1e-12, 2.0**-20])
def test_a_row_counts_for_a_shard_exactly_while_its_bound_is_not_negligible(negligible):
    coefficients = np.append(np.random.default_rng(0).normal(size=200) ** 9, [0, 1, 1e300])
    halvings = np.arange(_places.OWN + 1)[:, None]
    bounds = np.where(halvings == _places.OWN, 0, 0.5**halvings * abs(coefficients))
    assert np.array_equal(
        halvings < _places.reach_of(coefficients, negligible), bounds > negligible
    )


def test_traffic_from_the_first_release_has_every_field():
    old = Traffic(round_trips=3)
    del old.seconds_by_worker
    assert pickle.loads(pickle.dumps(old)) == Traffic(round_trips=3)
