"""A fit gets on with what Dask does by itself: idling, adapting, trimming and optimising."""

import platform
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from svmcore.distributed import SVC, SVCCV
from svmcore.distributed._tasks import Shared

pytestmark = pytest.mark.usefixtures("client")


def xor(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4))
    return X, (X[:, 0] * X[:, 1] + 0.2 * rng.normal(size=rows) > 0).astype(int)


def test_the_scheduler_sees_a_running_fit_as_work_on_every_worker(client, in_round):
    scheduler, seen = client.cluster.scheduler, []

    def ask(*_):
        time.sleep(0.2)
        for _ in range(2):  # the first answer only notes that tasks have changed
            idle = client.sync(client.scheduler.check_idle)
        seen.extend([idle, scheduler.workers_to_close(n=2)])

    in_round(3, ask)
    X, y = xor(4000)
    SVC(C=10).fit(da.from_array(X, (1000, 4)), y)
    assert seen == [None, []]


def test_shared_data_outlasts_the_memory_manager(client, wait_until_empty):
    shared = Shared(client, np.arange(10))
    future = shared.future()

    def copies():
        return len(client.who_has([future])[future.key])

    while copies() < 2:
        time.sleep(0.02)
    client.amm.run_once()
    time.sleep(0.2)
    assert copies() == 2
    shared.close()
    wait_until_empty()


def test_only_the_chosen_columns_are_read_and_x_and_y_share_the_read(tmp_path):
    def read(part, columns=None):
        values = np.random.default_rng().normal(size=(100, 1))  # another at every call
        table = pd.DataFrame(np.tile(values, 30)).add_prefix("c")
        table = table if columns is None else table[columns]
        with open(tmp_path / "widths", "a") as stream:
            print(table.shape[1], file=stream)
        return table

    frame = dd.from_map(read, [0, 1], meta=read(0)[:0])
    X, y = frame[["c1", "c2"]], frame.c3 > 0
    (tmp_path / "widths").write_text("")
    fitted = SVC().fit(X, y)
    assert fitted.score(X, y) > 0.9
    fitted.predict(X).compute()
    assert (tmp_path / "widths").read_text().split() == ["3"] * 4 + ["2"] * 2


@pytest.mark.parametrize("estimator", [SVC(), SVCCV(Cs=[1], gammas=[0.3], cv=2)], ids=type)
def test_frames_in_different_orders_are_refused(estimator):
    X, y = xor(300)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    frame = dd.from_pandas(table, npartitions=3)
    features = frame[list("abcd")]
    right = estimator.fit(features, frame.y).score(features, frame.y.repartition(npartitions=2))
    assert right == estimator.score(table[list("abcd")], y) > 0.8
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        for labels in (frame.sort_values("a").y, table.y[::-1]):
            for method in (estimator.score, estimator.fit):
                with pytest.raises(ValueError, match="misaligned"):
                    method(features, labels)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the nanny's setting is for glibc")
def test_workers_reuse_freed_memory_during_a_fit_and_only_then(client, in_round):
    def faults():
        import resource

        np.ones(3 * 2**17)  # 3 MB, for which NumPy does not yet ask for huge pages
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(10):
            blocks = [np.ones(3 * 2**17) for _ in range(4)]
            del blocks
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    during = []
    in_round(2, lambda *_: during.extend(client.run(faults).values()))
    X, y = xor(4000)
    SVC(C=10).fit(da.from_array(X, (1000, 4)), y)
    deadline = time.monotonic() + 5
    while min(client.run(faults).values()) <= 3 * max(during):
        assert time.monotonic() < deadline
