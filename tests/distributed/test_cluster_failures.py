"""Workers die, fits are interrupted, and there may be no cluster at all."""

import contextvars
import ipaddress
import signal

import dask
import dask.array as da
import distributed
import numpy as np
import psutil
import pytest

import svmcore
from benchmarks import referee
from svmcore.distributed import SVC, ClusterError
from svmcore.distributed._sharding import share_out

PARAMETERS = {"C": 10, "gamma": 0.5}


@pytest.fixture(scope="module")
def data():
    rng = np.random.RandomState(0)
    X = rng.randn(6000, 3)
    return X, (np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.randn(len(X)) > 0).astype(int)


def assert_same_optimum(fitted, X, y):
    assert referee.true_gap("SVC", fitted, X, y, PARAMETERS) <= 1e-3
    local = svmcore.train(X, y, **PARAMETERS).report.dual_objective
    assert fitted.model_.report.dual_objective == pytest.approx(local, rel=1e-5)


def test_a_killed_worker_is_rebuilt_and_the_fit_goes_on(
    data, in_round, kill_a_worker, wait_until_empty
):
    X, y = data
    in_round(6, lambda *_: kill_a_worker(max))
    fitted = SVC(**PARAMETERS).fit(da.from_array(X, (750, 3)), y)
    assert fitted.traffic_.rebuilt_shards == 1
    assert fitted.n_iter_.sum() < svmcore.train(X, y, **PARAMETERS).report.iterations
    assert sum(fitted.traffic_.rows_by_worker.values()) == len(X)
    assert_same_optimum(fitted, X, y)
    wait_until_empty()


def test_lost_data_gives_an_error_with_a_model_to_resume_from(
    client, data, in_round, kill_a_worker, tmp_path
):
    X, y = data
    halves = zip(np.split(X, 2), client.nthreads(), strict=True)
    futures = [client.scatter(half, workers=[worker], hash=False) for half, worker in halves]
    scattered = da.concatenate([da.from_delayed(f, (3000, 3), dtype=float) for f in futures])
    in_round(8, lambda store, leaders: (store._save(leaders), kill_a_worker()))
    estimator = SVC(**PARAMETERS, warm_start=True)
    with pytest.raises(ClusterError, match="could not compute the partitions") as error:
        estimator.fit(scattered, y)

    last = error.value.model
    assert last is estimator.model_
    assert last.report.status == "stopped"
    assert 1e-3 < last.report.gap < np.inf
    assert (last.support_vectors == X[last.support]).all()
    assert (last.predict(X) == y).mean() > 0.65
    last.save(tmp_path / "last.svm")
    resumed = svmcore.train(X, y, **PARAMETERS, warm_start=svmcore.load(tmp_path / "last.svm"))
    assert resumed.report.iterations < svmcore.train(X, y, **PARAMETERS).report.iterations
    client.cancel(futures)
    assert_same_optimum(estimator.fit(da.from_array(X, (1000, 3)), y), X, y)


def test_a_partition_that_comes_back_changed_is_refused(client, data, in_round):
    _, y = data
    unseeded = dask.delayed(lambda: np.random.default_rng().normal(size=(3000, 3)))
    unstable = da.concatenate([da.from_delayed(unseeded(), (3000, 3), float) for _ in range(2)])

    def save_and_lose(store, leaders):
        store._save(leaders)
        client.cancel([store._shards.all[1].future])

    in_round(3, save_and_lose)
    with pytest.raises(ClusterError, match="came out differently") as error:
        SVC(**PARAMETERS).fit(unstable, y)
    assert len(error.value.model.support) > 0


def test_ctrl_c_frees_the_workers(data, in_round, wait_until_empty):
    X, y = data
    in_round(3, lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as kept:
        SVC(**PARAMETERS).fit(da.from_array(X, (750, 3)), y)
    wait_until_empty()
    assert kept.traceback


def test_a_client_that_reaches_workers_through_the_scheduler(client, data):
    X, y = data[0][:1500], data[1][:1500]
    other = distributed.Client(client.scheduler.address, set_as_default=False)
    with other, other.as_current():
        assert_same_optimum(SVC(**PARAMETERS).fit(da.from_array(X, (500, 3)), y), X, y)


def test_a_missing_client_is_named(data, monkeypatch):
    monkeypatch.setattr(distributed.client, "_global_clients", {})
    with pytest.raises(RuntimeError, match="needs a Dask client"):
        contextvars.Context().run(SVC().fit, *data)


def test_partitions_stay_at_home_only_while_that_is_even():
    sizes = dict.fromkeys(range(4), 10)
    workers = ["a", "b"]
    apart = {0: ["b"], 1: ["b"], 2: ["a"], 3: ["a"]}
    assert share_out(sizes, workers, apart) == {"a": [2, 3], "b": [0, 1]}
    together = {number: ["a"] for number in sizes}
    assert share_out(sizes, workers, together) == {"a": [0, 1], "b": [2, 3]}


def test_the_cluster_keeps_to_the_loopback_interface(client):
    def routes_looked_up():
        from distributed.utils import _get_ip, get_ip

        get_ip("127.0.0.1")  # so that an empty answer cannot pass
        memo = _get_ip.__closure__[_get_ip.__code__.co_freevars.index("cache")].cell_contents
        return {key[0][0] if isinstance(key[0], tuple) else key[0] for key in memo}

    on_workers = set().union(*client.run(routes_looked_up).values())
    assert on_workers | routes_looked_up() == {"127.0.0.1"}
    processes = {psutil.Process().pid, *client.run(lambda: psutil.Process().pid).values()}
    sockets = [socket for socket in psutil.net_connections() if socket.pid in processes]
    assert sockets
    assert all(ipaddress.ip_address(socket.laddr.ip).is_loopback for socket in sockets)
