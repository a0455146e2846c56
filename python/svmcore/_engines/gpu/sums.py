"""Keeps f = K c on a device, in float64, while the coefficients c change."""

import time
from dataclasses import dataclass

import numpy as np

from ..._device.formula import Array
from ..._device.gram import Gram, Points
from .cache import RowCache


@dataclass(frozen=True)
class _Departure:
    """Rows that were set aside together, and the coefficients that their sums are current for."""

    rows: np.ndarray
    sums: Array
    coefficients: np.ndarray


class RunningSums:
    """Only the active rows are updated, and they lie side by side, by "position"."""

    def __init__(
        self,
        gram: Gram,
        members: np.ndarray,
        precision: str,
        known: tuple[np.ndarray, np.ndarray] | None,
        cache_bytes: int,
    ) -> None:
        self._gram, self._device = gram, gram.device
        self._members = members
        self._precision = precision
        self._cache_bytes = cache_bytes // 2  # shrinking holds two caches for a moment
        self._departures: list[_Departure] = []
        self._began = time.perf_counter()
        self._values_applied = 0
        coefficients, sums = known or (np.zeros(len(members)), np.zeros(len(members)))
        self.coefficients: np.ndarray = coefficients
        self.position_of = np.empty(len(members), np.int64)
        self._activate_all(self._device.put(sums))

    def _activate(self, rows: np.ndarray, sums: Array, points: Points) -> None:
        self.active, self.values, self._points = rows, sums, points
        self.position_of[rows] = np.arange(len(rows))
        self._cache = RowCache(self._gram, points, self._cache_bytes)

    def _activate_all(self, sums_by_row: Array) -> None:
        # Selection breaks ties by position, so this spreads the first working sets over the data.
        rows = np.random.RandomState(0).permutation(len(self._members))
        points = self._gram.points(self._members[rows], self._precision)
        self._activate(rows, self._device.take(sums_by_row, rows), points)

    def set_coefficients(self, rows: np.ndarray, coefficients: np.ndarray) -> None:
        """`rows` are distinct and active."""
        device = self._device
        amounts = coefficients - self.coefficients[rows]
        self.coefficients[rows] = coefficients
        positions, amounts = self.position_of[rows[amounts != 0]], amounts[amounts != 0]
        self._values_applied += len(positions) * len(self.active)

        slots = self._cache.find(positions)
        held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        self._gram.reused += len(held) * len(self.active)
        for part in self._gram.parts(len(held), len(self.active)):
            device.add_rows(self.values, self._cache.values, slots[held[part]], amounts[held[part]])
        for part in self._gram.parts(len(missing), len(self.active)):
            new = missing[part]
            block = self._gram.block(self._points.take(device, positions[new]), self._points)
            device.add_rows(self.values, block, np.arange(len(new)), amounts[new])
            self._cache.store(positions[new], block)

    def tile(self, rows: np.ndarray) -> np.ndarray:
        device, positions = self._device, self.position_of[rows]
        points = self._points.take(device, positions)
        parts = list(self._gram.parts(len(rows), len(rows)))
        if len(parts) == 1:
            return device.get(self._gram.block(points, points))
        sources = (self._points.take(device, positions[part]) for part in parts)
        return np.concatenate([device.get(self._gram.block(some, points)) for some in sources])

    def keep_only(self, stays: np.ndarray) -> None:
        """`stays` is a mask by position."""
        device, wider = self._device, self._cache
        staying, leaving = np.flatnonzero(stays), np.flatnonzero(~stays)
        self._departures.append(
            _Departure(
                self.active[leaving], device.take(self.values, leaving), self.coefficients.copy()
            )
        )
        points = self._points.take(device, staying)
        self._activate(self.active[staying], device.take(self.values, staying), points)
        self._cache.inherit(wider, staying)

    def _add_to(self, sums: Array, rows: np.ndarray, amounts: np.ndarray, precision: str) -> Array:
        changed = np.flatnonzero(amounts)
        targets = self._gram.points(self._members[rows], precision)
        self._gram.add_products(sums, targets, self._members[changed], amounts[changed])
        return sums

    def restore(self) -> None:
        """Rows that were set aside catch up from the net change since then."""
        del self._cache, self._points
        by_row = self._device.zeros(len(self._members))
        self._device.scatter(by_row, self.active, self.values)
        while self._departures:
            gone = self._departures.pop()
            change = self.coefficients - gone.coefficients
            self._add_to(gone.sums, gone.rows, change, self._precision)
            self._device.scatter(by_row, gone.rows, gone.sums)
        self._activate_all(by_row)

    def seconds_to_restore(self) -> float:
        """At the pace of the whole fit so far, which is slower than that of its products."""
        values = sum(
            len(gone.rows) * int(np.count_nonzero(gone.coefficients != self.coefficients))
            for gone in self._departures
        )
        return (time.perf_counter() - self._began) * values / max(self._values_applied, 1)

    def in_float64(self, rows: np.ndarray) -> Array:
        return self._add_to(self._device.zeros(len(rows)), rows, self.coefficients, "float64")

    def recompute_in_float64(self) -> None:
        del self._cache, self._points
        self._precision = "float64"
        self._departures.clear()
        self._activate_all(self.in_float64(np.arange(len(self._members))))
