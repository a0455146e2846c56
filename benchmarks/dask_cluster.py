"""A cluster of workers on this machine that touches no other network interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

LOOPBACK = "127.0.0.1"


@contextmanager
def loopback_client(workers: int, *, processes: bool = True, **options: Any) -> Iterator[Any]:
    """Left to choose an address, Dask looks for a route to a public host. Given one, it does not.

    With the dashboard off the scheduler and the workers still serve HTTP, so those servers get the
    address too.
    """
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        host=LOOPBACK,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        **options,
    )
    with cluster, Client(cluster, direct_to_workers=True) as client:
        yield client
