"""A fit on shards is the local fit: the referee checks its gap, and the two objectives agree."""

import logging
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import svmcore
from benchmarks import referee
from benchmarks.dask_cluster import loopback_client
from svmcore.distributed import SVC, SVR
from svmcore.distributed._link import Link
from svmcore.kernels import RBF, Laplacian, Linear

pytestmark = pytest.mark.usefixtures("client")


def clouds(rows, classes=2, features=4, seed=0):
    rng = np.random.RandomState(seed)
    y = rng.randint(classes, size=rows)
    return rng.randn(rows, features) + 2 * np.eye(classes, features)[y], y


def lazy(blocks):
    """A Dask array of these blocks, whose lengths it does not know."""
    shape = (np.nan, *blocks[0].shape[1:])
    parts = [da.from_delayed(dask.delayed(b), shape, dtype=b.dtype) for b in blocks]
    return da.concatenate(parts)


def local_twin(estimator):
    return getattr(svmcore, type(estimator).__name__)(**estimator.get_params(deep=False))


def assert_optimal(fitted, X, y, weights=None, kernel=None):
    local = local_twin(fitted).fit(X, y, sample_weight=weights)
    report = fitted.model_.report
    assert report.converged
    assert 0 < len(fitted.support_) < len(y)
    assert fitted._gamma == pytest.approx(local._gamma, rel=1e-12)
    parameters = fitted.get_params() | {"gamma": local._gamma}
    name = type(fitted).__name__
    gap = referee.true_gap(name, fitted, X, y, parameters, weights=weights, kernel=kernel)
    assert gap <= fitted.tol
    assert report.dual_objective == pytest.approx(local.model_.report.dual_objective, rel=1e-4)
    np.testing.assert_allclose(fitted.intercept_, local.intercept_, atol=0.05)
    assert (referee.dense(fitted.support_vectors_) == referee.dense(X[fitted.support_])).all()
    return local


def test_two_classes_with_shrinking_and_an_audit():
    X, y = clouds(6000)
    fitted = SVC(C=3).fit(da.from_array(X, (750, 2)), da.from_array(y, 2000))
    local = assert_optimal(fitted, X, y)
    assert fitted.model_.report.precision == "float32"
    assert list(fitted.traffic_.rows_by_worker.values()) == [3000, 3000]
    assert len(fitted.support_) / 2 <= fitted.traffic_.shared_rows < len(X) / 4
    attributes = [name for name in dir(local) if name.endswith("_") and name[0] != "_"]
    assert all(hasattr(fitted, name) == hasattr(local, name) for name in attributes)
    assert fitted.shape_fit_ == X.shape
    assert type(fitted.model_) is svmcore.Model
    assert (pickle.loads(pickle.dumps(fitted)).predict(X[:50]) == fitted.predict(X[:50])).all()


def test_a_round_does_not_involve_the_client_nor_grow_with_the_data(watch_leaders, monkeypatch):
    from svmcore.distributed._shards import Shards

    def note_traffic(notes, link, *_):
        traffic = link._post.traffic
        notes.append((traffic.round_trips, traffic.bytes_sent + traffic.bytes_received))

    seen, ask, asked = watch_leaders("step", note_traffic), Shards.ask_those_left, []

    def noting(shards, calls, *entry):
        asked.extend(call[0] for call in calls.values())
        return ask(shards, calls, *entry)

    monkeypatch.setattr(Shards, "ask_those_left", noting)
    largest = []
    for rows in (24_000, 96_000):
        X, y = clouds(rows)
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            SVC(max_iter=2500).fit(da.from_array(X, rows // 2), y)
        trips, sizes = np.diff(seen()[1:], axis=0).T  # the first opens the problem
        assert len(trips) >= 2
        assert (trips == 1).all()
        largest.append(sizes.max())
    assert largest[1] < 1.5 * largest[0]
    assert set(asked) <= {"build", "appoint", "functions", "features"}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("estimator", [SVC(C=10, gamma=30), SVR(C=10, gamma=30, epsilon=0.05)])
def test_shards_by_place_solve_their_tiles_and_copy_few_rows(estimator, sparse, watch_leaders):
    def note_workers(notes, link, _, tiles):
        notes.extend(link._workers_for(tiles))

    solvers = watch_leaders("solve_tiles", note_workers)
    X, y = clouds(4000, features=3)
    X = sp.csr_matrix(X) if sparse else X
    fitted = clone(estimator).fit(lazy([X[:1500], X[1500:]]), y)
    assert set(solvers()) == {0, 1}
    assert 0 < fitted.traffic_.shared_rows < 0.3 * len(fitted.support_)
    assert_optimal(fitted, X, y)


@pytest.mark.parametrize("gamma", [30, 0.3])
def test_features_travel_once_unless_the_leader_must_clear_its_desk(watch_leaders, gamma):
    def note_rows(notes, link, *_):
        notes.append((link._desk.common.desk, len(link._desk._held)))

    def leave_no_room(notes, link, *_):
        from svmcore.distributed import _desk

        notes.append((link._desk.common.desk, 0))
        room, _desk._FEW_BYTES, _desk._SLACK = (_desk._FEW_BYTES, _desk._SLACK), 0, 0
        link._desk.tidy()
        _desk._FEW_BYTES, _desk._SLACK = room

    X, y = clouds(4000, features=3)
    lazy_X, estimator = da.from_array(X, 2000), SVR(C=3, gamma=gamma, epsilon=0.05)
    seen = watch_leaders("step", note_rows)
    roomy = clone(estimator).fit(lazy_X, y)
    desks, held = zip(*seen(), strict=True)
    assert len(set(desks)) == 1
    assert max(held) <= len(X)
    seen = watch_leaders("step", leave_no_room)
    cramped = clone(estimator).fit(lazy_X, y)
    assert len({desk for desk, _ in seen()}) > 5
    assert cramped.traffic_.bytes_received > roomy.traffic_.bytes_received
    assert_optimal(cramped, X, y)


def test_moves_reach_many_shards_in_one_message_or_in_one_for_each(monkeypatch):
    within_reach, as_one = Link._within_reach, set()

    def noting(*given):
        found = within_reach(*given)
        as_one.add(found[0] is not None)
        return found

    monkeypatch.setattr(Link, "_within_reach", noting)
    X, y = clouds(3000, features=3)
    with loopback_client(5, processes=False, silence_logs=logging.CRITICAL):
        for estimator in (SVC(C=10, gamma=8), SVR(C=1, gamma=100)):
            assert_optimal(estimator.fit(da.from_array(X, 1000), y), X, y)
    assert as_one == {False, True}


def test_columns_that_are_constant_in_a_shard_still_part_its_guests():
    X, y = clouds(3000, features=2)
    X = np.column_stack([X, np.arange(3000) % 2 * (np.arange(3000) >= 1500) * 0.7])
    assert_optimal(SVC(C=10, gamma=3).fit(lazy([X[:1500], X[1500:]]), y), X, y)


def test_copies_are_dropped_when_their_coefficients_return_to_zero(watch_leaders):
    def note_moved(notes, _link, _orders, members, *_):
        notes.extend(members.tolist())

    moved = watch_leaders("step", note_moved)
    X, y = clouds(5000, classes=4)
    fitted = SVC(C=3, multi_class="ovo").fit(da.from_array(X, 2500), y)
    assert fitted.traffic_.shared_rows < 0.42 * len(set(moved()))  # half are the other's
    assert_optimal(fitted, X, y)


def test_pairs_of_classes_have_leaders_on_different_workers(watch_leaders):
    lanes = watch_leaders("step", lambda notes, link, *_: notes.append(link._lane.number))
    X, y = clouds(900, classes=3)
    assert_optimal(SVC(verbose=True).fit(da.from_array(X, 300), y), X, y)
    assert set(lanes()) == {0, 1}


@pytest.mark.parametrize("options", [{}, {"precision": "float64", "shrinking": False}])
def test_regression_with_weights(options):
    X, _ = clouds(2500)
    y = np.sin(X[:, 0]) + 0.1 * X[:, 1]
    weights = np.random.RandomState(1).randint(3, size=len(y)).astype(float)
    fitted = SVR(C=2, **options).fit(da.from_array(X, 700), y, da.from_array(weights, 1000))
    assert_optimal(fitted, X, y, weights)


def test_many_sorted_classes_in_empty_and_uneven_partitions_of_unknown_size():
    X, y = clouds(1500, classes=4)
    order = np.argsort(y, kind="stable")
    X, y = X[order], np.array(list("abcd"))[y[order]]
    cuts = [0, 3, 700, 700, 1400]
    fitted = SVC(class_weight="balanced").fit(lazy(np.split(X, cuts)), lazy(np.split(y, cuts)))
    assert_optimal(fitted, X, y)
    assert list(fitted.classes_) == list("abcd")


def test_sparse_blocks_beside_a_dense_one():
    X = sp.random(2400, 600, 0.08, "csr", random_state=0)
    y = (X @ np.random.RandomState(0).randn(600) > 0).astype(int)
    blocks = [X[:900], X[900:1000].toarray(), X[1000:].tocoo()]
    fitted = SVC(C=5).fit(lazy(blocks), y)
    assert_optimal(fitted, X, y)
    assert sp.issparse(fitted.support_vectors_)
    assert fitted.model_.report.cache_hit_rate > 0


def test_a_filtered_data_frame_with_a_kernel_on_named_columns():
    X, y = clouds(900)
    table = pd.DataFrame(X, columns=list("pqrs")).assign(label=y)
    frame = dd.from_pandas(table, npartitions=3)
    frame, table = frame[frame.p > -1], table[table.p > -1]
    kernel = RBF().on(["p", "q"]) + RBF().scaled({"q": 0, "r": 3}) * Linear()
    fitted = SVC(kernel=kernel).fit(frame[list("pqrs")], frame.label)
    local = local_twin(fitted).fit(table[list("pqrs")], table.label)
    assert list(fitted.feature_names_in_) == list("pqrs")
    assert fitted.model_.kernel.get_params()["k1__kernel__gamma"] == pytest.approx(
        1 / (2 * table[["p", "q"]].to_numpy().var())
    )
    assert fitted.model_.kernel.get_params()["k2__k1__kernel__gamma"] == pytest.approx(
        1 / (3 * (table[["p", "r", "s"]].to_numpy() * [1, 3, 1]).var())
    )
    np.testing.assert_allclose(
        fitted.decision_function(frame[list("pqrs")]).compute(),
        local.decision_function(table[list("pqrs")]),
        atol=0.02,
    )
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(frame[list("qprs")])


def test_a_linear_kernel_far_from_the_origin():
    X, y = clouds(600)
    fitted = SVC(kernel="linear").fit(da.from_array(X + 1e7, 200), y)
    np.testing.assert_allclose(fitted.coef_, local_twin(fitted).fit(X, y).coef_, atol=0.01)


def test_a_hard_margin():
    X, y = clouds(1500)
    X[:, 0] += 9 * y
    assert_optimal(SVC(C=np.inf, gamma=0.1).fit(da.from_array(X, 400), y), X, y)


def test_a_kernel_function():
    X, y = clouds(300)

    def kernel(A, B):
        return (A @ B.T + 1) ** 2

    fitted = SVC(kernel=kernel, C=0.1).fit(da.from_array(X, 100), y)
    assert_optimal(fitted, X, y, kernel=kernel)


def test_data_in_memory_is_sharded_with_its_duplicates_merged():
    X, y = clouds(1500)
    X, y = np.tile(X, (2, 1)).astype(np.float32), np.tile(y, 2)
    fitted = SVC().fit(X, y)
    assert_optimal(fitted, X, y)
    assert sum(fitted.traffic_.rows_by_worker.values()) == 1500


def test_a_warm_start_has_little_left_to_do():
    X, y = clouds(2000, classes=3)
    estimator = SVC(warm_start=True).fit(da.from_array(X, 500), y)
    cold = estimator.n_iter_.sum()
    assert_optimal(estimator.fit(da.from_array(X, 700), y), X, y)
    assert estimator.n_iter_.sum() < cold / 10


@pytest.mark.parametrize(
    "estimator",
    [SVC(probability=True), SVC(decision_function_shape="ovo"), SVR()],
    ids=["probability", "ovo", "regression"],
)
def test_prediction_is_lazy_and_partitioned(estimator):
    X, y = clouds(200, classes=4)
    fitted = clone(estimator).fit(da.from_array(X, 100), y)
    local = local_twin(fitted).fit(X, y)
    partitioned = da.from_array(X, ((150, 0, 50), 4))
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        assert hasattr(fitted, method) == hasattr(local, method)
        if hasattr(local, method):
            answer, wanted = getattr(fitted, method)(partitioned), getattr(fitted, method)(X)
            assert answer.chunks[0] == (150, 50)
            assert (answer.shape, answer.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(answer.compute(), wanted, atol=1e-9)
    assert fitted.score(partitioned, da.from_array(y, 30)) == pytest.approx(local.score(X, y), 0.02)

    X[160, 1] = np.nan
    answer = fitted.predict(da.from_array(X, (100, 4)))
    with pytest.raises(ValueError, match=r"partition 1 .* NaN in row 60"):
        answer.compute()


def test_bad_input_is_named_and_leaves_nothing_behind(wait_until_empty):
    X, y = clouds(60)
    holed = X.copy()
    holed[47, 2] = np.nan
    lazy_X = da.from_array(X, 20)
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=y).rename(columns=str), npartitions=2)
    cases = [
        (SVC(), da.from_array(holed, 20), y, r"partition 2\) contains NaN in row 7, column 2"),
        (SVR(), lazy_X, da.from_array(holed[:, 2], 10), r"y \(partition 4\) contains NaN in row 7"),
        (SVC(), lazy_X, da.from_array(y[:50], 20), "misaligned.* 60 and 50"),
        (SVC(), lazy_X, y[:50], "inconsistent numbers of samples: 60 and 50"),
        (SVC(), frame[["0"]], frame.y.map_partitions(lambda s: s[::-1]), "misaligned.* indexes"),
        (SVC(), lazy_X[:, 0], y, "2D array"),
        (SVC(), lazy_X[:0], y[:0], "X is empty"),
        (SVC(), lazy_X, np.zeros(60), "1 class"),
        (SVC(kernel="precomputed"), lazy_X, y, "precomputed"),
        (SVC(kernel=Laplacian()), lazy_X, y, "Laplacian needs a number"),
        (SVC(kernel="poly", gamma=1e200), lazy_X, y, "overflows"),
    ]
    errors = []  # a traceback that is kept must not keep the workers' memory
    for estimator, features, targets, message in cases:
        with pytest.raises(ValueError, match=message) as error:
            estimator.fit(features, targets)
        errors.append(error)
    wait_until_empty()
