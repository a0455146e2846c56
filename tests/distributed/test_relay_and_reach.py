"""The parts of a sharded fit that two workers cannot show."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from svmcore import _core
from svmcore._base import _data
from svmcore.distributed import Traffic, _places, _relay
from svmcore.distributed._tile_plan import workers_for


class Line:
    def __init__(self, peer):
        self.peer, self.peer_address, self.is_aborted = peer, peer.address, False

    async def write(self, message):
        self.message = message

    async def read(self):
        if (handler := self.peer.handlers.get(self.message.pop("op"))) is None:
            return {"status": "uncaught-error", "exception_text": "it is blocked"}
        return await handler(**self.message)

    def abort(self):
        self.is_aborted = True


class Echo:
    """A worker, its pool of connections and its shard."""

    status = SimpleNamespace(name="running")

    def __init__(self, address, peers, pool):
        self.address, self.peers, self.handlers, self.executors = (
            address,
            peers,
            {},
            {"actor": pool},
        )
        self.rpc, self.lent, self.returned = self, 0, []
        _relay.register(self, "fit", self)

    async def connect(self, address):
        if address not in self.peers:
            raise ConnectionRefusedError(address)
        self.lent += 1
        return Line(self.peers[address])

    def reuse(self, _address, line):
        self.returned.append(line)

    def read(self, common, letter):
        return common + letter + self.address.encode()


@pytest.fixture
def echoes():
    workers = {}
    with ThreadPoolExecutor(1) as pool:
        workers.update({str(k): Echo(str(k), workers, pool) for k in range(16)})
        yield workers
    assert all(worker.lent == len(worker.returned) for worker in workers.values())


def answers_to(letters, worker):
    own, others = asyncio.run(_relay.relay(worker, "fit", b">", letters))
    return [own.result(), *others] if own else others


@pytest.mark.parametrize(("count", "first"), [(1, 0), (2, 1), (7, 0), (16, 0), (16, 5)])
def test_letters_reach_all_workers_through_few_calls_of_each(echoes, count, first):
    answers = answers_to([(str(k), b"%d@" % k) for k in range(first, count)], echoes["0"])
    assert answers == [b">%d@%d" % (k, k) for k in range(first, count)]
    assert max(worker.lent for worker in echoes.values()) <= np.ceil(np.log2(count)) + (first > 0)
    assert not any(line.is_aborted for worker in echoes.values() for line in worker.returned)


def test_a_failed_branch_gives_its_error_and_leaves_no_answer_on_a_line(echoes):
    answers = answers_to([(address, b"") for address in ("0", "gone", "2", "3")], echoes["0"])
    assert [type(pickle.loads(answer).value) for answer in answers] == [ConnectionRefusedError] * 4
    assert [line.is_aborted for line in echoes["0"].returned] == [True]
    echoes["3"].handlers.clear()
    answers = answers_to([(address, b"") for address in "0123"], echoes["0"])
    assert "3 refused a message: it is blocked" in str(pickle.loads(answers[-1]).value)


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


@pytest.mark.parametrize(
    ("lacks", "expected"), [(False, [2, 2, 2, 2]), (True, [7, 0, 1, 0])], ids=["at hand", "at home"]
)
def test_tiles_leave_a_busy_worker_only_if_their_rows_are_cheap_to_send(lacks, expected):
    owners = np.repeat([0, 0, 0, 2, 0, 0, 0, 0], 100)
    solvers = workers_for(np.full(8, 100), owners, np.full(800, lacks), 4)
    assert np.bincount(solvers, minlength=4).tolist() == expected
    assert solvers[3] == 2


def test_traffic_from_the_first_release_has_every_field():
    old = Traffic(round_trips=3)
    del old.seconds_by_worker
    assert pickle.loads(pickle.dumps(old)) == Traffic(round_trips=3)
