"""An NVIDIA GPU. CuPy only allocates, copies, compiles and launches, all in one stream."""

import importlib
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .layout import layout

_OR_CPU = "or pass device='cpu'."
_REMEDY = f"Free some of its memory, use fewer rows or features, {_OR_CPU}"
_BLOCKS_PER_MULTIPROCESSOR = 16  # more than run at once, because some blocks end early


@dataclass(frozen=True, slots=True)
class Buffer:
    """An array on the device. Its memory lives as long as any part of it does."""

    address: int
    count: int
    dtype: np.dtype
    memory: object

    def part(self, first: int, count: int) -> "Buffer":
        return Buffer(self.address + first * self.dtype.itemsize, count, self.dtype, self.memory)

    def field(self, name: str) -> "Buffer":
        """Of the first struct."""
        assert self.dtype.fields is not None
        dtype, offset = self.dtype.fields[name][:2]
        count = dtype.itemsize // dtype.base.itemsize
        return Buffer(self.address + offset, count, dtype.base, self.memory)


def _load_cupy() -> Any:
    try:
        return importlib.import_module("cupy")
    except ImportError as error:
        raise ImportError(
            f"device='cuda' needs CuPy, which could not be loaded ({str(error).strip()}). "
            "Install it with `pip install 'cupy-cuda12x[ctk]'`, or 'cupy-cuda13x[ctk]' for "
            f"CUDA 13, {_OR_CPU}"
        ) from error


class Device:
    """Any thread may use it, inside `current`."""

    tile_size = 1024

    def __init__(self, number: int | None = None) -> None:
        """`number` None means CuPy's current device."""
        self._cupy = cupy = _load_cupy()
        self._runtime = runtime = cupy.cuda.runtime
        try:
            count, cause = runtime.getDeviceCount(), "none is visible"
        except RuntimeError as error:  # CUDA reports a missing driver or GPU in this way
            count, cause = 0, str(error)
        if count == 0:
            raise RuntimeError(
                f"device='cuda' found no usable GPU ({cause}). Check the NVIDIA driver with "
                f"`nvidia-smi`, check CUDA_VISIBLE_DEVICES, {_OR_CPU}"
            )
        if number is not None and number >= count:
            raise ValueError(
                f"device='cuda:{number}' does not exist: the GPUs here are 0 to {count - 1}."
            )
        self._gpu = cupy.cuda.Device(number)
        self.name = f"cuda:{self._gpu.id}"
        self.blocks: int = _BLOCKS_PER_MULTIPROCESSOR * self._gpu.attributes["MultiProcessorCount"]
        with self._gpu:
            self._stream = cupy.cuda.Stream(non_blocking=True)
            # A pool of our own holds plain memory whatever allocator the caller has set, and all
            # of it goes back to the driver with this object.
            self._pool = cupy.cuda.MemoryPool()
        self._kernels: dict[tuple[str, str], Any] = {}
        self._compiling = threading.Lock()
        self.traffic: Counter[str] = Counter()  # for the benchmark

    @contextmanager
    def current(self) -> Iterator[None]:
        """CuPy's device and stream belong to the thread."""
        with self._gpu, self._stream:
            yield

    @contextmanager
    def session(self) -> Iterator[Self]:
        """All use of the device happens inside this."""
        with self._gpu:  # the caller's own arrays are about to be read in another stream
            self._cupy.cuda.get_current_stream().synchronize()
        with self.current():
            self._cupy.get_default_memory_pool().free_all_blocks()  # those that no array uses
            try:
                yield self
            except self._cupy.cuda.memory.OutOfMemoryError as error:
                raise MemoryError(f"{self.name} ran out of memory: {error} {_REMEDY}") from error
            finally:
                self._pool.free_all_blocks()

    def require(self, needed: int, purpose: str) -> int:
        """Returns the bytes that are to spare."""
        free = self._runtime.memGetInfo()[0] + self._pool.free_bytes()
        if limit := self._pool.get_limit():  # from CUPY_GPU_MEMORY_LIMIT
            free = min(free, limit - self._pool.used_bytes())
        if needed > free:
            raise MemoryError(
                f"{purpose} needs about {needed / 2**20:,.1f} MB on {self.name}, which has "
                f"{free / 2**20:,.1f} MB free. {_REMEDY}"
            )
        return int(free - needed)

    def empty(self, count: int, dtype: DTypeLike) -> Buffer:
        dtype = np.dtype(dtype)
        memory = self._pool.malloc(max(count, 1) * dtype.itemsize)
        return Buffer(memory.ptr, count, dtype, memory)

    def zeros(self, count: int, dtype: DTypeLike) -> Buffer:
        buffer = self.empty(count, dtype)
        self._runtime.memsetAsync(
            buffer.address, 0, count * buffer.dtype.itemsize, self._stream.ptr
        )
        return buffer

    def put(self, array: np.ndarray, dtype: DTypeLike) -> Buffer:
        buffer = self.empty(array.size, dtype)
        self.write(buffer, array)
        return buffer

    def write(self, buffer: Buffer, array: np.ndarray) -> None:
        # CUDA has read pageable memory by the time that the call returns. The caller's might be
        # pinned, so `array` is never the caller's own.
        array = np.ascontiguousarray(array, buffer.dtype)
        assert array.size == buffer.count
        kind = self._runtime.memcpyHostToDevice
        self._runtime.memcpyAsync(
            buffer.address, array.ctypes.data, array.nbytes, kind, self._stream.ptr
        )
        self.traffic["bytes up"] += array.nbytes

    def get(self, buffer: Buffer) -> np.ndarray:
        """A host copy. It waits for the device."""
        array, kind = np.empty(buffer.count, buffer.dtype), self._runtime.memcpyDeviceToHost
        self._runtime.memcpyAsync(
            array.ctypes.data, buffer.address, array.nbytes, kind, self._stream.ptr
        )
        self._stream.synchronize()
        self.traffic["bytes down"] += array.nbytes
        self.traffic["waits"] += 1
        return array

    def launch(
        self, source: str, name: str, grid: tuple[int, int], *arguments: Buffer | int | float
    ) -> None:
        """Run a kernel of this source. Its parameters are pointers, Counts and doubles."""
        with self._compiling:
            if (kernel := self._kernels.get((source, name))) is None:
                module = self._cupy.RawModule(code=source, options=("--std=c++17",))
                kernel = self._kernels[source, name] = module.get_function(name)
        words = (value.address if isinstance(value, Buffer) else value for value in arguments)
        values = tuple(np.float64(w) if isinstance(w, float) else np.int64(w) for w in words)
        kernel(grid, (layout().THREADS,), values)
        self.traffic["launches"] += 1

    def grid(self, items: int, per_block: int, problems: int = 1) -> tuple[int, int]:
        """For a kernel whose blocks loop over the items, with a row for each problem."""
        return max(min(-(-items // per_block), -(-self.blocks // problems)), 1), problems
