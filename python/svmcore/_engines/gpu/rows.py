"""The seam, for rows on a device.

Each group has two lists, one to rise and one to fall. A row's score in a list is sign · gradient of
its best variable there, with sign +1 for rising and -1 for falling, so the worst violators have the
least scores. On the device it is sign · f + offset, where f = K c and the offset is infinite if the
row has no such variable. Offsets change only with the values, and are worked out on the host.
"""

import numpy as np

from ..._device.device import Device
from ..._device.formula import Array
from ..seam import Candidates, Levels, SubproblemStart
from .sums import RunningSums

# Compaction copies the rows that stay, so it waits until this share can leave. Counting them means
# waiting for the device, so that is done only every few rounds.
_WORTH_SHRINKING = 0.2
_ROUNDS_BETWEEN_COUNTS = 4


class DeviceRows:
    def __init__(self, device: Device, start: SubproblemStart, sums: RunningSums) -> None:
        self._device, self._xp = device, device.xp
        self._start, self._sums = start, sums
        self._values = start.values
        self._rows = len(start.members)
        self._signs = np.array([1.0, -1.0] * (1 if start.group is None else 2))
        self._rounds = 0
        self._update_sums(np.arange(self._rows))
        self._refresh_offsets()

    def _variables_on(self, rows: np.ndarray) -> np.ndarray:
        """Shape (variables a row, len(rows))."""
        return np.asarray(np.arange(0, len(self._values), self._rows)[:, None] + rows)

    def _own_gradients(self, variables: np.ndarray) -> np.ndarray:
        """The gradients, less the kernel's part of them."""
        start = self._start
        ridge = 0.0 if start.ridge is None else start.ridge[variables] * self._values[variables]
        return np.asarray(start.linear[variables] + ridge)

    def _offsets_in(self, index: int, variables: np.ndarray) -> np.ndarray:
        start, sign, values = self._start, self._signs[index], self._values[variables]
        moves = values < start.upper[variables] if sign > 0 else values > start.lower[variables]
        if start.group is not None:
            moves &= start.group[variables] == index // 2
        return np.where(moves, sign * self._own_gradients(variables), np.inf)

    def _offsets_of(self, rows: np.ndarray) -> Array:
        """Shape (len(rows), lists)."""
        variables = self._variables_on(rows)
        lists = [self._offsets_in(k, variables).min(axis=0) for k in range(len(self._signs))]
        return self._device.put(np.stack(lists, axis=1))

    def _refresh_offsets(self) -> None:
        self._offsets = self._offsets_of(self._sums.active)

    def _update_sums(self, rows: np.ndarray) -> None:
        self._sums.set_coefficients(rows, self._values[self._variables_on(rows)].sum(axis=0))

    def _scores(self, index: int) -> Array:
        return float(self._signs[index]) * self._sums.values + self._offsets[:, index]

    def _safety(self, levels: Levels) -> Array:
        """How far each active row is from wanting to move. At most zero if a variable is free."""
        margins = [self._scores(k) - float(s) * levels[k // 2] for k, s in enumerate(self._signs)]
        return self._xp.min(self._xp.stack(margins), axis=0)

    def _least(self, scores: Array, count: int) -> Array:
        if count == 1:
            return self._xp.reshape(self._xp.argmin(scores), (1,))
        return self._xp.argsort(scores)[:count]

    def survey(
        self, count: int, watched: np.ndarray, _around: object
    ) -> tuple[list[Candidates], np.ndarray]:
        device, xp, sums = self._device, self._xp, self._sums
        count = min(count, len(sums.active))
        worst = [self._least(self._scores(k), count) for k in range(len(self._signs))]
        wanted = device.concat([*worst, device.put(sums.position_of[watched % self._rows])])
        # One transfer brings both; float64 holds the positions exactly.
        both = xp.stack(
            [xp.asarray(wanted, dtype=xp.float64), xp.take(sums.values, wanted, axis=0)]
        )
        positions, found = device.get(both)

        lists = []
        for index, sign in enumerate(self._signs):
            part = slice(index * count, (index + 1) * count)
            variables = self._variables_on(sums.active[positions[part].astype(np.int64)])
            offsets = self._offsets_in(index, variables)
            best = offsets.argmin(axis=0), np.arange(count)
            lists.append((variables[best], found[part] + sign * offsets[best]))
        return lists, found[len(lists) * count :] + self._own_gradients(watched)

    def tile(self, variables: np.ndarray) -> np.ndarray:
        return self._sums.tile(variables % self._rows)

    def apply(self, variables: np.ndarray, values: np.ndarray) -> None:
        self._values[variables] = values
        rows = np.unique(variables % self._rows)
        self._device.scatter(self._offsets, self._sums.position_of[rows], self._offsets_of(rows))
        self._update_sums(rows)

    def shrink(self, levels: Levels, slack: float, pinned: np.ndarray) -> int:
        self._rounds += 1
        if self._rounds % _ROUNDS_BETWEEN_COUNTS == 0:
            stays = ~self._device.get(self._safety(levels) > slack)
            stays[self._sums.position_of[pinned % self._rows]] = True
            if 0 < np.count_nonzero(stays) <= (1 - _WORTH_SHRINKING) * len(stays):
                self._sums.keep_only(stays)
                self._offsets = self._device.take(self._offsets, np.flatnonzero(stays))
        return len(self._sums.active)

    def restore(self) -> None:
        self._sums.restore()
        self._refresh_offsets()

    def seconds_to_restore(self) -> float:
        return self._sums.seconds_to_restore()

    def float64_sums(self, rows: np.ndarray) -> np.ndarray:
        return self._device.get(self._sums.in_float64(rows))

    def replace_sums(self, rows: np.ndarray, sums: np.ndarray) -> None:
        self._device.scatter(
            self._sums.values, self._sums.position_of[rows], self._device.put(sums)
        )

    def use_float64(self) -> None:
        self._sums.recompute_in_float64()
        self._refresh_offsets()

    def kernel_sums(self) -> np.ndarray:
        return np.asarray(self._device.get(self._sums.values)[self._sums.position_of])
