import os
import shutil
import sys

import pytest

from benchmarks.host_cuda import host_cupy
from svmcore._device import Device
from svmcore._engines.gpu.rows import DeviceRows


@pytest.fixture
def fake_cupy(monkeypatch):
    """With this, device="cuda" runs the CUDA source on the host."""
    if shutil.which("c++") is None or sys.platform != "linux":
        pytest.skip("the CUDA source runs on the host only on Linux, and needs a C++ compiler")
    if os.environ.get("SVMCORE_SANITIZER"):
        pytest.skip("a sanitizer cannot follow a jump between stacks; see `make sanitize-cuda`")
    monkeypatch.setitem(sys.modules, "cupy", host_cupy())
    return sys.modules["cupy"]


@pytest.fixture(params=["host", "real_gpu"])
def device(request):
    """Its tiles are so small that a few hundred rows take several."""
    if request.param == "host":
        request.getfixturevalue("fake_cupy")
    try:
        gpu = Device()
    except (ImportError, RuntimeError):
        if request.param == "host":
            raise
        pytest.skip("needs CuPy and a GPU")
    gpu.tile_size = 128
    return gpu


@pytest.fixture
def calls(monkeypatch):
    """The names of the rarer steps that a fit took."""
    seen = []
    for name in ("restore", "float64_sums", "use_float64", "first_tile"):

        def noted(*arguments, name=name, method=getattr(DeviceRows, name)):  # noqa: B008
            seen.append(name)
            return method(*arguments)

        monkeypatch.setattr(DeviceRows, name, noted)
    return seen
