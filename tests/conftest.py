"""Fixtures that all areas share."""

import os
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# LIBSVM starts OpenMP's threads for every row. Spinning ones make that crawl on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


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
