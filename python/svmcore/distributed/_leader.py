"""The task that runs the outer loop of one lane on a worker."""

import dataclasses
import time

import distributed

from .. import _core
from .._engines.store import solution_of
from . import _relay
from ._cluster import cancellation
from ._link import Link
from ._post import Post
from ._tasks import Parcel


def lead(fit: str, deadline: float) -> Parcel:
    """The deadline is by the clock on the wall, since the task may wait for a thread."""
    worker = distributed.get_worker()
    shard = _relay.shard_on(worker, fit)
    lane, kernel, threads = shard.lane, shard.kernel, shard.threads
    del shard  # a traceback would keep it
    post = Post(lane.chart, worker, cancellation())
    link = Link(lane, kernel, post)
    options = lane.request.options.replace(max_time=deadline - time.time())
    request = dataclasses.replace(lane.request, options=options)
    found = _core.lead(lane.chart, link, request, lane.observe, threads)
    solution = solution_of(found, post.computed + link.tile_values, post.reused)
    return Parcel((solution, post.traffic))
