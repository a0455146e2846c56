"""Which worker solves which tile of a round. A tile costs as much as the square of its size."""

import numpy as np

from .._base._types import Booleans, Integers

# The leader's time to send all rows of a tile to a worker, and to fetch them first, as shares of
# the time to solve it. Every worker waits for that.
_SENDING, _FETCHING = 0.25, 0.75


def workers_for(sizes: Integers, owners: np.ndarray, lacks: Booleans, workers: int) -> list[int]:
    """By row, tile after tile: the worker that owns it, and whether the leader lacks it.

    A tile starts where it is cheapest to bring. The busiest worker then hands tiles to the idlest,
    as long as that saves more than the leader needs for their rows.
    """
    cells = np.repeat(np.arange(len(sizes)) * workers, sizes) + owners
    spared = np.bincount(cells, _SENDING + _FETCHING * lacks, len(sizes) * workers)
    spared = spared.reshape(len(sizes), workers) * sizes[:, None]
    solvers, costs = spared.argmax(axis=1), sizes**2
    loads = np.bincount(solvers, costs, workers)
    for _ in sizes:
        busiest, idlest = loads.argmax(), loads.argmin()
        own = np.flatnonzero(solvers == busiest)
        gains = np.minimum(costs[own], loads[busiest] - loads[idlest] - costs[own])
        gains -= spared[own, busiest] - spared[own, idlest]
        if gains.max() <= 0:
            break
        tile = own[gains.argmax()]
        solvers[tile] = idlest
        loads[[busiest, idlest]] += -costs[tile], costs[tile]
    return list(solvers.tolist())
