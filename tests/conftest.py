"""Fixtures that all areas share."""

import os
import signal
from pathlib import Path

import pytest
from threadpoolctl import ThreadpoolController

ROOT = Path(__file__).resolve().parents[1]


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitized(*names, reason): cannot hold under these")
    # A background job starts with Ctrl-C ignored, and several tests press it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    sanitizer = os.environ.get("SVMCORE_SANITIZER")  # `make sanitize` sets it
    for marker in item.iter_markers("unsanitized"):
        if sanitizer in marker.args:
            pytest.skip(f"not under the {sanitizer} sanitizer: {marker.kwargs['reason']}")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of the public data sets, which are not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}")
    return folder


@pytest.fixture(scope="module")
def serial_peers():
    """LIBSVM and gradient boosting on one thread. On small data OpenMP slows them tenfold."""
    import sklearn.ensemble  # noqa: F401 - only a loaded library can be limited

    with ThreadpoolController().select(internal_api="openmp").limit(limits=1):
        yield
