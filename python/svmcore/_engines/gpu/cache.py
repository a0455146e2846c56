"""Kernel rows on a device. The host keeps the directory, so a look-up never has to wait."""

import numpy as np

from ..._device.formula import Array
from ..._device.gram import Gram, Points


class RowCache:
    """Rows of the active points against each other. The least recently used one goes first."""

    def __init__(self, gram: Gram, active: Points, budget: int) -> None:
        self._gram = gram
        row_bytes = len(active) * np.dtype(active.precision).itemsize
        capacity = min(budget // row_bytes, len(active))
        self.values = gram.device.empty((capacity, len(active)), active.extras.dtype)
        self._slot_of = np.full(len(active), -1)
        self._position_in = np.full(capacity, -1)
        self._last_used = np.zeros(capacity, np.int64)
        self._clock = 0

    def find(self, positions: np.ndarray) -> np.ndarray:
        """The slot of each of these points, or -1."""
        self._clock += 1
        slots: np.ndarray = self._slot_of[positions]
        self._last_used[slots[slots >= 0]] = self._clock
        return slots

    def store(self, positions: np.ndarray, block: Array) -> None:
        """Keep the rows of points that are not here yet, as far as there is room."""
        count = min(len(positions), len(self._position_in))
        if count == 0:
            return
        slots = np.argpartition(self._last_used, count - 1)[:count]
        evicted = self._position_in[slots]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._slot_of[positions[:count]] = slots
        self._position_in[slots] = positions[:count]
        self._last_used[slots] = self._clock
        self._gram.device.scatter(self.values, slots, block[:count, :])

    def inherit(self, wider: "RowCache", staying: np.ndarray) -> None:
        """Take over what `wider` holds of the points that stay active."""
        device = self._gram.device
        slots = wider._slot_of[staying]
        positions = np.flatnonzero(slots >= 0)
        positions = positions[np.argsort(wider._last_used[slots[positions]])]
        columns = device.put(staying)
        for part in self._gram.parts(len(positions), len(wider._slot_of)):
            self._clock += 1
            rows = device.take(wider.values, slots[positions[part]])
            self.store(positions[part], device.xp.take(rows, columns, axis=1))
