"""An NVIDIA GPU, through CuPy."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from . import sources as cuda_source
from .device import REMEDY, Device
from .formula import Array, Formula, Term

_OR_CPU = "or pass device='cpu'."


def _load(module: str, what: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"device='cuda' needs {what}, which could not be loaded ({str(error).strip()}). "
            "Install it with `pip install 'cupy-cuda12x[ctk]'`, or 'cupy-cuda13x[ctk]' for "
            f"CUDA 13, {_OR_CPU}"
        ) from error


def _real(array: Array) -> str:
    return "float" if array.dtype == np.float32 else "double"


class CudaDevice(Device):
    xp: Any  # all of CuPy
    block_bytes = 2**33
    working_set = 1024

    def __init__(self, number: int | None = None) -> None:
        """`number` None means CuPy's current device."""
        self.xp = cupy = _load("cupy", "CuPy")
        try:
            count, cause = cupy.cuda.runtime.getDeviceCount(), "none is visible"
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
        self._cublas = _load("cupy.cublas", "cuBLAS")
        self._gpu = cupy.cuda.Device(number)
        self.name = f"cuda:{self._gpu.id}"
        # A pool of our own holds plain memory whatever allocator the caller has set, and all of it
        # goes back to the driver with this object.
        self._pool = cupy.cuda.MemoryPool()
        self._kernels: dict[str, Any] = {}

    @contextmanager
    def session(self) -> Iterator[Self]:
        cupy = self.xp
        with self._gpu, cupy.cuda.using_allocator(self._pool.malloc):
            cupy.get_default_memory_pool().free_all_blocks()  # only those that no array uses
            try:
                yield self
            except cupy.cuda.memory.OutOfMemoryError as error:
                raise MemoryError(f"{self.name} ran out of memory: {error} {REMEDY}") from error
            finally:
                self._pool.free_all_blocks()

    def free_bytes(self) -> int:
        free = self.xp.cuda.runtime.memGetInfo()[0] + self._pool.free_bytes()
        limit = self._pool.get_limit()  # from CUPY_GPU_MEMORY_LIMIT; 0 if there is none
        return int(min(free, limit - self._pool.used_bytes()) if limit else free)

    def put(self, array: np.ndarray) -> np.ndarray:
        uploaded: Array = self.xp.asarray(np.ascontiguousarray(array))
        return uploaded

    def get(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(self.xp.asnumpy(array))

    def _launch(
        self, name: str, source: str, columns: int, rows: int, *arguments: Array | int
    ) -> None:
        """Run a thread for each of `columns`, `rows` times over."""
        if source not in self._kernels:
            self._kernels[source] = self.xp.RawKernel(source, name)
        # A raw kernel sees only addresses. The arrays that it writes are contiguous already.
        values = tuple(
            np.int64(value) if isinstance(value, int) else self.xp.ascontiguousarray(value)
            for value in arguments
        )
        grid = (-(-columns // cuda_source.THREADS), rows)
        self._kernels[source](grid, (cuda_source.THREADS,), values)

    def products(self, sources: Array, targets: Array) -> Array:
        # This is plain SGEMM or DGEMM. The operator @ would use TF32 if CUPY_TF32 were set.
        block = self.empty((sources.shape[1], targets.shape[1]), sources.dtype)
        products: Array = self._cublas.gemm("T", "N", sources, targets, out=block)
        return products

    def sum_terms(self, term: Term, sources: Array, targets: Array) -> Array:
        (features, rows), columns = sources.shape, targets.shape[1]
        block = self.empty((rows, columns), sources.dtype)
        self._launch(
            "sum_terms",
            cuda_source.sum_terms(_real(block), term),
            -(-columns // cuda_source.TARGETS_PER_THREAD),
            -(-rows // cuda_source.SOURCES_PER_THREAD),
            *(sources, targets, block, features, rows, columns),
        )
        return block

    def finish(
        self,
        formula: Formula,
        blocks: Sequence[Array],
        expanded: tuple[bool, ...],
        source_extras: Array,
        target_extras: Array,
    ) -> Array:
        rows, columns = blocks[0].shape
        numbers = np.array([(step.a, step.b) for step in formula.steps], blocks[0].dtype)
        source = cuda_source.finish(_real(blocks[0]), formula, expanded)
        arguments = (*blocks, source_extras, target_extras, self.put(numbers), rows, columns)
        self._launch("finish", source, columns, rows, *arguments)
        return blocks[0]

    def add_rows(self, sums: Array, block: Array, rows: np.ndarray, amounts: np.ndarray) -> None:
        columns = block.shape[1]
        arguments = (sums, block, self.put(rows), self.put(amounts), len(rows), columns)
        self._launch("add_rows", cuda_source.add_rows(_real(block)), columns, 1, *arguments)
