"""Messages between the workers of a fit, through a handler on each worker's own Dask server.

So they use the cluster's protocol, security and pooled connections, and no port is opened. They
spread along a binomial tree: a worker passes half of its letters to another, then half of the
rest, and so on. It takes log2(workers) calls to reach all, and the answers return the same way.
"""

import asyncio
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle  # type: ignore[import-untyped, unused-ignore]

from ._cluster import is_closing
from ._messages import Answer

Letter = tuple[str, bytes]  # a worker's address, and what is for it alone

# By fit and address, since a cluster of threads has several workers in one process.
_shards: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()


def register(worker: Any, fit: str, shard: object) -> None:
    """Dask keeps the shard alive, as an actor, for as long as the client wants it."""
    _shards[fit, worker.address] = shard
    worker.handlers.setdefault("svmcore_relay", MethodType(_handle, worker))


def shard_on(worker: Any, fit: str) -> Any:
    shard = _shards.get((fit, worker.address))
    if shard is None or is_closing(worker):
        raise ConnectionResetError(f"The worker {worker.address} no longer has its shard.")
    return shard


async def _guarded(call: Callable[[], Any], count: int) -> Sequence[bytes]:
    """An error travels as an answer. Raised, it would be logged by each worker on its way."""
    try:
        answers: Sequence[bytes] = await call()
    except Exception as error:
        return [cloudpickle.dumps(Answer(error))] * count
    return answers


async def _handle(worker: Any, packet: bytes) -> bytes:
    """Both ways it is one string of bytes: Dask would measure and look through every part."""
    return pickle.dumps(await relay(worker, *pickle.loads(packet)), -1)


async def relay(worker: Any, fit: str, common: bytes, letters: Sequence[Letter]) -> list[bytes]:
    """A pickled Answer for each letter. If one is for this worker, it comes first."""

    async def forward(half: Sequence[Letter]) -> Any:
        packet = pickle.dumps((fit, common, half), -1)
        return pickle.loads(await worker.rpc(half[0][0]).svmcore_relay(packet=packet))

    def read(letter: bytes) -> Any:
        shard, loop = shard_on(worker, fit), asyncio.get_running_loop()
        return loop.run_in_executor(worker.executors["actor"], lambda: [shard.read(common, letter)])

    calls = []
    while letters and (len(letters) > 1 or letters[0][0] != worker.address):
        letters, half = letters[: len(letters) // 2], letters[len(letters) // 2 :]
        calls.append(_guarded(partial(forward, half), len(half)))
    if letters:
        calls.append(_guarded(partial(read, letters[0][1]), 1))
    parts = [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls)
    return [answer for part in reversed(parts) for answer in part]
