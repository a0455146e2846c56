import shutil
import sys

import pytest
from gpu_stand_ins import SmallDevice, StrictDevice, host_cupy

from svmcore._device.cuda import CudaDevice


@pytest.fixture
def fake_cupy(monkeypatch):
    """With this, device="cuda" runs on the host."""
    if shutil.which("c++") is None:
        pytest.skip("there is no C++ compiler to build the CUDA source for the host")
    for name, module in host_cupy().items():
        monkeypatch.setitem(sys.modules, name, module)
    return sys.modules["cupy"]


@pytest.fixture(params=["numpy", "real_gpu"])
def device(request):
    """A test may also ask for "strict" and "emulated", which are slower."""
    if request.param == "strict":
        pytest.importorskip("array_api_strict")
    if request.param in ("numpy", "strict"):
        return SmallDevice() if request.param == "numpy" else StrictDevice()
    if request.param == "emulated":
        request.getfixturevalue("fake_cupy")
    try:
        gpu = CudaDevice()
    except (ImportError, RuntimeError):
        if request.param == "emulated":
            raise
        pytest.skip("needs CuPy and a GPU")
    gpu.working_set = SmallDevice.working_set
    return gpu
