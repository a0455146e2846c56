"""Messages between the workers of a fit, through a handler on each worker's own Dask server.

So they use the cluster's protocol, security and pooled connections, and no port is opened. They
spread along a binomial tree: a worker passes half of its letters to another, then half of the
rest, and so on. It takes log2(workers) calls to reach all, and the answers return the same way.
"""

import asyncio
import pickle
from collections.abc import Sequence
from concurrent.futures import Future
from types import MethodType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle  # type: ignore[import-untyped, unused-ignore]

from ._cluster import is_closing
from ._messages import Answer

_HANDLER = "svmcore_relay"

Letter = tuple[str, bytes]  # a worker's address, and what is for it alone

# By fit and address, since a cluster of threads has several workers in one process.
_shards: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()


def register(worker: Any, fit: str, shard: object) -> None:
    """Dask keeps the shard alive, as an actor, for as long as the client wants it."""
    _shards[fit, worker.address] = shard
    worker.handlers.setdefault(_HANDLER, MethodType(_handle, worker))


def shard_on(worker: Any, fit: str) -> Any:
    shard = _shards.get((fit, worker.address))
    if shard is None or is_closing(worker):
        raise ConnectionResetError(f"The worker {worker.address} no longer has its shard.")
    return shard


def _failed(error: Exception) -> bytes:
    """An error travels as an answer. Raised, it would be logged by each worker on its way."""
    return bytes(cloudpickle.dumps(Answer(error)))


def _read(shard: Any, common: bytes, letter: bytes) -> bytes:
    try:
        answer: bytes = shard.read(common, letter)
    except Exception as error:
        return _failed(error)
    return answer


async def _answers_from(comm: Any) -> list[bytes]:
    reply = await comm.read()
    if not isinstance(reply, bytes):  # from Dask itself, as when the handler is blocked
        raise RuntimeError(f"{comm.peer_address} refused a message: {reply['exception_text']}")
    answers: list[bytes] = pickle.loads(reply)
    return answers


async def relay(
    worker: Any, fit: str, common: bytes, letters: Sequence[Letter]
) -> tuple[Future[bytes] | None, list[bytes]]:
    """A pickled Answer for each letter. The first may be for this worker, and still be at work.

    All is sent before anything is awaited, so this needs no task for each branch. A message is one
    string of bytes, since Dask would measure and look through every part of it.
    """
    branches: list[tuple[str, Any]] = []
    answers: list[bytes] = []
    own, count = None, len(letters)
    try:
        while letters and (len(letters) > 1 or letters[0][0] != worker.address):
            letters, half = letters[: len(letters) // 2], letters[len(letters) // 2 :]
            comm = await worker.rpc.connect(half[0][0])
            branches.append((half[0][0], comm))
            await comm.write({"op": _HANDLER, "packet": pickle.dumps((fit, common, half), -1)})
        if letters:
            shard = shard_on(worker, fit)
            own = worker.executors["actor"].submit(_read, shard, common, letters[0][1])
        while branches:
            answers += await _answers_from(branches[-1][1])
            worker.rpc.reuse(*branches.pop())
    except Exception as error:
        return None, [_failed(error)] * count
    finally:
        for address, comm in branches:  # an answer may still come, which nobody must get
            comm.abort()
            worker.rpc.reuse(address, comm)
    return own, answers


async def _handle(worker: Any, packet: bytes) -> bytes:
    own, others = await relay(worker, *pickle.loads(packet))
    return pickle.dumps([await asyncio.wrap_future(own), *others] if own else others, -1)
