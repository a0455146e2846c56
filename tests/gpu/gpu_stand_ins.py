"""Stand-ins for a GPU: a namespace that is stricter than CuPy, and a CuPy that runs on the host."""

import contextlib
import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

from svmcore._device import Device

try:
    import array_api_strict as strict
except ImportError:
    strict = None


class SmallDevice(Device):
    """NumPy, with blocks and tiles so small that short tests take many of each."""

    block_bytes = 0
    working_set = 128

    def __init__(self, free=2**30):
        self.free = free
        self.transfers = 0

    def free_bytes(self):
        return self.free

    def get(self, array):
        self.transfers += 1
        return super().get(array)


class StrictDevice(SmallDevice):
    """Its arrays refuse to mix with NumPy's or to turn into them, and keep to the standard."""

    xp = strict
    _place = strict and strict.Device("device1")

    def put(self, array):
        return strict.asarray(np.array(array), device=self._place)

    def get(self, array):
        return np.array(array._array)  # to_device needs NumPy 2

    def empty(self, shape, dtype):
        return strict.full(shape, np.nan, dtype=dtype, device=self._place)

    def concat(self, arrays):
        return strict.concat(arrays)

    def scatter(self, array, places, values):
        """The standard has no such operation."""
        assert len(np.unique(places)) == len(places)
        assert (values.dtype, values.device) == (array.dtype, self._place)
        changed = self.get(array)
        changed[places] = self.get(values)
        array[...] = self.put(changed)


# The kernels' threads are independent, so running them one after another is a faithful schedule.
_BEFORE = """
#define __global__
#define __device__ static
#define OVERLOAD(F) static float F(float x) { return __builtin_##F##f(x); } \\
                    static double F(double x) { return __builtin_##F(x); }
OVERLOAD(exp) OVERLOAD(tanh) OVERLOAD(sqrt) OVERLOAD(fabs)
static float pow(float x, float y) { return __builtin_powf(x, y); }
static double pow(double x, double y) { return __builtin_pow(x, y); }
static struct { unsigned x, y; } blockIdx, threadIdx;
"""
_AFTER = """
template <class... A> static int run(void (*kernel)(A...), const Index* words, int count) {
  struct InOrder { InOrder(void (*f)(A...), A... arguments) { f(arguments...); } };
  if (count != sizeof...(A)) return 1;
  InOrder{kernel, (A)*words++...};
  return 0;
}
extern "C" int launch(unsigned across, unsigned down, unsigned threads, Index* words, int count) {
  for (blockIdx.y = 0; blockIdx.y < down; ++blockIdx.y)
    for (blockIdx.x = 0; blockIdx.x < across; ++blockIdx.x)
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
        if (run(NAME, words, count)) return 1;
  return 0;
}
"""


@functools.cache
def _host_kernel(source, name):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.so"
        command = ["c++", "-std=c++17", "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
        code = _BEFORE + source + _AFTER.replace("NAME", name)
        subprocess.run(command, input=code, text=True, check=True)
        library = ctypes.CDLL(str(path))

    def launch(grid, block, arguments):
        assert min(grid) > 0 and grid[1] < 2**16
        words = [a.ctypes.data if isinstance(a, np.ndarray) else a.item() for a in arguments]
        packed = (ctypes.c_longlong * len(words))(*words)
        assert library.launch(*grid, *block, packed, len(words)) == 0

    return launch


class CupyArray:
    """What a caller holds. Like CuPy's, it becomes a NumPy array only on request."""

    def __init__(self, array):
        self.get, self.shape = array.copy, array.shape

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


class OutOfMemoryError(MemoryError):
    pass


class _Gpu(contextlib.nullcontext):
    def __init__(self, number=None):
        super().__init__()
        self.id = number or 0


def _gemm(transpose_a, transpose_b, a, b, out):
    assert (transpose_a, transpose_b) == ("T", "N") and a.dtype == b.dtype == out.dtype
    return np.matmul(a.T, b, out=out)


# All of CuPy's namespace that may be used. It lacks some of the standard's, such as `concat`.
_FUNCTIONS = """abs argmin argsort asarray ascontiguousarray concatenate empty exp float32 float64
    min minimum ones_like reshape sqrt stack sum take tanh where zeros_like"""


def host_cupy():
    """Modules by name. Their raw kernels are the real CUDA source, compiled for the host."""
    cupy, cublas = ModuleType("cupy"), ModuleType("cupy.cublas")
    pool = SimpleNamespace(
        malloc=None, free_all_blocks=lambda: None, free_bytes=int, used_bytes=int, get_limit=int
    )
    vars(cupy).update(
        {name: getattr(np, name) for name in _FUNCTIONS.split()},
        __version__="on the host",
        ndarray=CupyArray,
        asnumpy=np.array,
        RawKernel=_host_kernel,
        get_default_memory_pool=lambda: pool,
        cuda=SimpleNamespace(
            Device=_Gpu,
            MemoryPool=lambda: pool,
            using_allocator=contextlib.nullcontext,
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            runtime=SimpleNamespace(
                getDeviceCount=lambda: 1,
                getDeviceProperties=lambda _: {"name": b"no GPU", "totalGlobalMem": 2**30},
                memGetInfo=lambda: (2**28, 2**30),
            ),
        ),
    )
    cublas.gemm = _gemm
    return {"cupy": cupy, "cupy.cublas": cublas}
