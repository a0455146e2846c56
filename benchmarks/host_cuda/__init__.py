"""The part of CuPy that svmcore uses, on the host. Its kernels are the real CUDA source.

It tells whether the source is right and how much work it does, and nothing about a GPU's time.
"""

import contextlib
import ctypes
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
BUILT = HERE.parents[1] / "build" / "host_cuda"
Kernel = Callable[[tuple[int, int], tuple[int], Sequence[np.generic]], None]

_LAUNCHING = threading.Lock()  # a library's shared memory is static, so it runs one block at a time


def _built(source: str, real_threads: bool) -> Path:
    names = re.findall(r"^KERNEL (\w+)", source, re.MULTILINE)
    schedule = "threads.hpp" if real_threads else "fibres.hpp"
    headers = [(HERE / name).read_text() for name in ("grid.hpp", schedule, "cuda.hpp")]
    code = "\n".join([*headers, source, *(f"ENTRY({name})" for name in names)])
    flags = os.environ.get("HOST_CUDA_FLAGS", "-O1").split()
    path = BUILT / f"{hashlib.sha256(repr((code, flags)).encode()).hexdigest()[:24]}.so"
    if not path.exists():
        BUILT.mkdir(parents=True, exist_ok=True)
        command = ["c++", "-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", *flags]
        command += ["-fno-gnu-unique", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE", "-x", "c++"]
        with tempfile.TemporaryDirectory(dir=BUILT) as folder:
            draft, plain = Path(folder) / "draft.so", os.environ | {"LD_PRELOAD": ""}
            subprocess.run([*command, "-", "-o", draft], input=code.encode(), env=plain, check=True)
            draft.replace(path)
    return path


@functools.cache
def _libraries(source: str, real_threads: bool) -> list[ctypes.CDLL]:
    """With real threads, a second copy has its own shared memory and runs every other block."""
    path = _built(source, real_threads)
    libraries = [ctypes.CDLL(str(path))]
    if real_threads:
        with tempfile.TemporaryDirectory(dir=BUILT) as folder:
            libraries.append(ctypes.CDLL(shutil.copy(path, folder)))
    return libraries


def _kernel(source: str, real_threads: bool, name: str) -> Kernel:
    libraries = _libraries(source, real_threads)

    def launch(grid: tuple[int, int], block: tuple[int], arguments: Sequence[np.generic]) -> None:
        assert min(grid) > 0 and grid[1] < 2**16 and block == (256,)
        kinds = "".join({"int64": "i", "float64": "f"}[a.dtype.name] for a in arguments).encode()
        words = b"".join(argument.tobytes() for argument in arguments)
        with _LAUNCHING:
            for share, library in enumerate(libraries):
                if library[f"start_{name}"](*grid, share, len(libraries), words, kinds) != 0:
                    raise TypeError(f"{name} takes other arguments than {kinds!r}")
            if any([library.finish() for library in libraries]):  # noqa: C419
                raise RuntimeError(f"Only some threads of {name} reached a barrier.")

    return launch


class OutOfMemoryError(MemoryError):
    pass


class CupyArray:
    """What a caller holds. Like CuPy's, it becomes a NumPy array only on request."""

    def __init__(self, array: np.ndarray) -> None:
        self.get, self.shape = array.copy, array.shape

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


class Card:
    """The memory. It starts as NaNs and minus ones, so that reading it too early shows."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.peak = capacity, 0
        self._held: dict[int, int] = {}

    def used(self) -> int:
        return sum(self._held.copy().values())

    def malloc(self, size: int) -> SimpleNamespace:
        if self.used() + size > self.capacity:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes.")
        array = np.full(size, 0xFF, np.uint8)
        self._held[array.ctypes.data] = size
        self.peak = max(self.peak, self.used())
        weakref.finalize(array, self._held.pop, array.ctypes.data)
        return SimpleNamespace(ptr=array.ctypes.data, array=array)


class _Handle(contextlib.nullcontext):
    """A device or a stream."""

    def __init__(self, number: int | None = None, **_: bool) -> None:
        super().__init__()
        self.id, self.ptr, self.attributes = number or 0, 0, {"MultiProcessorCount": 1}

    def synchronize(self) -> None:
        pass


def host_cupy(*, real_threads: bool = False, memory: int = 2**32) -> Any:
    """A module to put in `sys.modules`. A block's threads take turns, unless they are real."""
    cupy, card = ModuleType("cupy"), Card(memory)
    pool = SimpleNamespace(
        malloc=card.malloc, free_all_blocks=int, free_bytes=int, used_bytes=card.used, get_limit=int
    )

    def raw_module(code: str, options: tuple[str, ...]) -> SimpleNamespace:  # noqa: ARG001
        return SimpleNamespace(get_function=functools.partial(_kernel, code, real_threads))

    vars(cupy).update(
        __version__="on the host",
        card=card,
        ndarray=CupyArray,
        RawModule=raw_module,
        get_default_memory_pool=lambda: pool,
        cuda=SimpleNamespace(
            Device=_Handle,
            Stream=_Handle,
            get_current_stream=_Handle,
            MemoryPool=lambda: pool,
            memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            runtime=SimpleNamespace(
                getDeviceCount=lambda: 1,
                getDeviceProperties=lambda _: {"name": b"no GPU", "totalGlobalMem": memory},
                memGetInfo=lambda: (card.capacity - card.used(), card.capacity),
                memcpyHostToDevice=1,
                memcpyDeviceToHost=2,
                memcpyAsync=lambda to, source, size, *_: ctypes.memmove(to, source, size),
                memsetAsync=lambda to, byte, size, _: ctypes.memset(to, byte, size),
            ),
        ),
    )
    return cupy
