"""Which candidates to try, and on how many rows: coarse to fine, and by halving."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels import Kernel
from ._space import Lattice, Position
from ._study import Study, Sweep, Trial, keep_best_solutions

_STEPS = (2, 1)  # between neighbours, as powers of 2
# A gain below this share of the folds' standard deviation is noise. Following such gains leads
# along a flat ridge to ever greater C, and ever slower fits.
_LEAST_GAIN = 0.1
HALVING_FACTOR = 3
_FEWEST_ROWS = 1000
_FEWEST_BY_CLASS = 50
_MOST_SUBSAMPLES = 3

Candidate = tuple[Lattice, Position]
# From a study and its sweeps to the trials of each sweep.
MapSweeps = Callable[[Study, list[Sweep]], list[list[Trial]]]


@dataclass(frozen=True, eq=False)
class Entry:
    """A row of the results."""

    lattice: Lattice
    position: Position
    trial: Trial
    rung: int  # of halving; the last one has all rows
    rows: int

    @property
    def params(self) -> dict[str, Any]:
        return self.lattice.params(self.position)

    @property
    def merit(self) -> tuple[Any, ...]:
        return self.rung, *self.trial.merit


def best_of(entries: Iterable[Entry]) -> Entry:
    """The first among equals."""
    return max(entries, key=lambda entry: entry.merit)


def sample_of(study: Study, share: float, kernel: Kernel, seed: int, threads: int) -> Study | None:
    """On a stratified subsample, which a greater share contains. None if the folds allow none."""
    data = study.data
    used = np.random.RandomState(seed).permutation(np.flatnonzero(data.row_weights))
    kept = np.zeros(len(data.row_weights), bool)
    for code in range(len(data.class_factors)):
        rows = used[data.row_codes[used] == code]
        kept[rows[: max(_FEWEST_BY_CLASS, math.ceil(share * len(rows)))]] = True
    every_fold = all(kept[f.train].any() and kept[f.test].any() for f in study.folds)
    return study.subsample(kept, kernel, threads) if every_fold else None


def halving_rungs(study: Study, kernel: Kernel, seed: int, threads: int) -> list[Study]:
    """Nested subsamples that grow threefold, and last the study itself."""
    rungs = [study]
    for depth in range(1, _MOST_SUBSAMPLES + 1):
        share = float(HALVING_FACTOR) ** -depth
        rung, most = (
            sample_of(study, share, kernel, seed, threads),
            2 * share * study.data.rows_in_use,
        )
        if rung is None or not _FEWEST_ROWS <= rung.data.rows_in_use <= most:
            break
        rungs.insert(0, rung)
    return rungs


class Search:
    def __init__(self, lattices: list[Lattice], rungs: list[Study], map_sweeps: MapSweeps) -> None:
        self._lattices = lattices
        self._rungs = rungs
        self._map_sweeps = map_sweeps
        self._seen: set[Candidate] = set()
        self.entries: list[Entry] = []
        self.out_of_time = False

    def run(self) -> None:
        self._try([(lattice, at) for lattice in self._lattices for at in lattice.first_look()])
        for step in _STEPS:
            # An edge that wins has neighbours that are not tried yet, so the range widens there.
            gaining = self._contenders()
            while gaining:
                before = {lattice: best_of(self._entries_of(lattice)) for lattice in gaining}
                if not self._try([c for lattice in gaining for c in self._next(lattice, step)]):
                    break
                gaining = [
                    lattice
                    for lattice in gaining
                    if self._is_clearly_better(best_of(self._entries_of(lattice)), before[lattice])
                    or (step == _STEPS[0] and self._is_flat(lattice))
                ]

    def _contenders(self) -> list[Lattice]:
        return [lattice for lattice in self._lattices if self._entries_of(lattice)]

    def _least_gain(self, entry: Entry) -> float:
        return _LEAST_GAIN * entry.trial.spread

    def _is_clearly_better(self, entry: Entry, earlier: Entry) -> bool:
        if entry.merit[:-1] != earlier.merit[:-1]:
            return entry.merit > earlier.merit
        return entry.trial.score - earlier.trial.score > self._least_gain(entry)

    def _entries_of(self, lattice: Lattice) -> list[Entry]:
        return [entry for entry in self.entries if entry.lattice is lattice]

    def _is_flat(self, lattice: Lattice) -> bool:
        """Whether nothing has made a difference yet. All models may then be too stiff to learn."""
        own = self._entries_of(lattice)
        scores = {entry.trial.merit for entry in own if entry.rung == own[0].rung}
        return len(scores) == 1 and own[0].trial.converged

    def _next(self, lattice: Lattice, step: int) -> list[Candidate]:
        own = self._entries_of(lattice)
        stiff = step == _STEPS[0] and self._is_flat(lattice)
        centre = max(entry.position for entry in own) if stiff else best_of(own).position
        return [(lattice, position) for position in lattice.around(centre, step)]

    def _try(self, candidates: list[Candidate]) -> bool:
        """Evaluate those that are new. Returns whether there were any, and time for them."""
        candidates = [candidate for candidate in candidates if candidate not in self._seen]
        self._seen.update(candidates)
        if not candidates or self.out_of_time:
            return False
        last = len(self._rungs) - 1
        for rung in range(last + 1):
            if self.out_of_time or (rung < last and len(candidates) == 1):
                continue
            entries = self._evaluate(candidates, rung)
            self.entries += entries
            self.out_of_time = len(entries) < len(candidates)
            best = sorted(entries, key=lambda entry: entry.merit, reverse=True)
            best = best[: math.ceil(len(entries) / HALVING_FACTOR)]
            candidates = [(entry.lattice, entry.position) for entry in entries if entry in best]
        top = max(entry.rung for entry in self.entries)
        keep_best_solutions([entry.trial for entry in self.entries if entry.rung == top])
        return True

    def _evaluate(self, candidates: list[Candidate], rung: int) -> list[Entry]:
        def point(candidate: Candidate) -> tuple[float, float]:
            params = candidate[0].params(candidate[1])
            return float(params["C"]), float(params.get("epsilon", 0.0))

        by_kernel: dict[Candidate, list[Candidate]] = {}
        for lattice, at in candidates:
            by_kernel.setdefault((lattice, lattice.kernel_position(at)), []).append((lattice, at))
        # From easy to hard: wide tubes first, and within each a rising C.
        groups = [sorted(g, key=lambda c: (-point(c)[1], point(c)[0])) for g in by_kernel.values()]
        study = self._rungs[rung]
        sweeps = [
            Sweep(study.for_each_fold(g[0][0].kernels(g[0][1])), tuple(map(point, g)))
            for g in groups
        ]
        trials = {
            candidate: trial
            for group, found in zip(groups, self._map_sweeps(study, sweeps), strict=True)
            for candidate, trial in zip(group, found, strict=False)
        }
        rows = study.data.rows_in_use
        return [Entry(*c, trials[c], rung, rows) for c in candidates if c in trials]
