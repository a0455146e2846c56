"""What `CellSVC` and `CellSVR` were not given is chosen by the search of `SVCCV`, on few rows."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._base import _data, _resources
from .._base._progress import progress_bar
from .._base._types import Column, Floats, Samples
from .._base._workers import Workers, working
from .._engines.responses import Responses
from .._engines.training_set import TrainingSet
from .._learning.scales import learn_scales
from .._spec.options import Options
from .._train.cell_plan import accept_for_cells
from ..kernels import RBF, Exponential, Kernel, Laplacian
from ..kernels._samples import Names
from ._cell_trials import LOSS, TrialRows
from ._learnt import scaled_choice, with_scales
from ._scoring import mean_and_spread
from ._search import Entry, Search, best_of
from ._space import KernelChoice, Lattice
from ._study import Study, Sweep, Trial
from ._sweeps import run_sweeps

_SHARE = 0.3  # of max_time
_LEARNING_SHARE = 0.4  # of that
_SMALL = 5000  # distinct rows
_MOST_ROWS, _MOST_ENTRIES = 2_000_000, 2**25  # of more rows a sample is copied, to bound the memory
_PATCH, _FEWEST_IN_PATCH = 1500, 200
_FEWEST_PATCHES, _MOST_PATCHES, _ROWS_PER_PATCH = 8, 32, 25_000
_WIDEST = 10_000  # columns; a sample cannot tell the scales of more, and no row has near neighbours
_FEW_ROWS_A_COLUMN = 1000  # with fewer, one width may beat the learnt scales
_FINER = 4  # the first gamma on patches, over that which suits their whole extent
_LEAST_GAIN = 0.005  # of the loss
_CONTENDERS = 2
_SMALL_TARGETS = 0.125  # a spread of y, below which tol shrinks with it
_HALFWAY = 25  # candidates; how many there will be is not known


@dataclass(frozen=True, kw_only=True)
class Request:
    kernels: list[KernelChoice]
    learns_scales: bool  # then the kernels are `RBF()`, `Laplacian()` or both
    costs: dict[str, float | None]  # C, and epsilon in a regression; None is to be chosen

    @property
    def is_complete(self) -> bool:
        return None not in self.costs.values() and not any(c.grid for c in self.kernels)


@dataclass(frozen=True, kw_only=True)
class Choice:
    kernel: Kernel
    costs: dict[str, float]
    importances: Floats | None = None
    target_unit: float = 1.0
    cut_short: bool = False

    def applied_to(self, options: Options) -> Options:
        tol = options.tol * min(1, self.target_unit / _SMALL_TARGETS)
        return options.replace(tol=tol, **self.costs)


class _Climb(Search):
    """Follows only the best kernels, and judges a gain by its share of the loss.

    Patches differ far more than candidates do, so their spread is no measure of a gain.
    """

    usual: Sequence[Lattice] = ()  # those that win unless another is clearly better

    def _best_usual(self) -> Entry | None:
        own = [entry for entry in self.entries if entry.lattice in self.usual]
        return best_of(own) if own else None

    def _contenders(self) -> list[Lattice]:
        best_first = sorted(self.entries, key=lambda entry: entry.merit, reverse=True)
        if usual := self._best_usual():
            best_first.insert(0, usual)
        return list(dict.fromkeys(entry.lattice for entry in best_first))[:_CONTENDERS]

    def winner(self) -> Entry:
        """The best of many kernels is partly lucky, so it must lead by a standard error."""
        best, usual = best_of(self.entries), self._best_usual()
        if usual is None or not usual.trial.converged:
            return best
        error = usual.trial.spread / math.sqrt(len(usual.trial.folds))
        return best if best.trial.score - usual.trial.score > error else usual

    def _least_gain(self, entry: Entry) -> float:
        return -_LEAST_GAIN * entry.trial.score


def _trial_rows(
    X: Samples,
    y: Column | None,
    weights: Column | None,
    kernel: Kernel,
    options: Options,
    threads: int,
    names: Names,
) -> TrialRows:
    X = _data.on_host(X)
    names, table = names or _data.feature_names(X), accept_for_cells(X, kernel, threads)
    count = table.shape[0]
    given = Responses.checked(y, weights, count, kernel, options)
    if count > _MOST_ROWS:
        used = np.flatnonzero(given.weights)
        size = min(max(_MOST_ENTRIES * count // max(table.size, 1), _MOST_ROWS // 10), _MOST_ROWS)
        random = np.random.default_rng(options.random_state)
        used = np.sort(random.choice(used, min(size, len(used)), replace=False))
        table, given = table[used], given.take(used)
    blank = dataclasses.replace(given, classes=None, targets=np.zeros(len(given.targets)))
    return TrialRows.of(*(TrainingSet.of(table, r, kernel, threads, names) for r in (given, blank)))


def _is_rbf(choice: KernelChoice) -> bool:
    return isinstance(next(iter(choice.kernel._leaves())), RBF)


def _suited_to_patches(choice: KernelChoice, patches: list[Study]) -> KernelChoice:
    """With the gamma of an RBF or Laplacian kernel set by how far the rows of a patch lie apart."""
    [name] = choice.grid
    scales = choice.kernel._column_scales(patches[0].data.X.shape[1])
    # RBF's own "scale" would count the columns' distances from each other.
    measure, power = (Exponential(), 2) if _is_rbf(choice) else (Laplacian(), 1)
    resolved = (patch.data.resolve(measure.scaled(scales), 1) for patch in patches)
    gamma = np.median([kernel.get_params()["kernel__gamma"] for kernel in resolved]) ** power
    kernel = choice.kernel.replace(**{name: min(_FINER * float(gamma), 1e300)})
    return KernelChoice(kernel, kernel, choice.grid)


def _patches(
    rows: TrialRows, kernel: Kernel, options: Options, cell_size: int, workers: Workers
) -> list[Study]:
    random, entries = np.random.default_rng(options.random_state), rows.entries()
    count = min(max(len(entries) // _ROWS_PER_PATCH, _FEWEST_PATCHES), _MOST_PATCHES)
    size = min(max(round(1.3 * cell_size), _FEWEST_IN_PATCH), _PATCH)
    if entries.X.shape[1] > _WIDEST:
        found = [random.permutation(len(entries))[:size] for _ in range(count)]
    else:
        scales = kernel._column_scales(entries.X.shape[1], rows.data.feature_names)
        centres = entries.draw(count * (2 if entries.classifies else 1), random)
        found = entries.nearest(centres, scales, size, workers.deadline)
    found.sort(key=lambda at: bool(np.ptp(entries.targets[at]) == 0))  # those say nothing
    return [rows.patch(at, kernel, options) for at in found[:count]]


def _plan(
    rows: TrialRows, request: Request, options: Options, cell_size: int, workers: Workers
) -> tuple[list[KernelChoice], list[Study], Floats | None]:
    """The kernels to try, where to try them, and the importances of the columns."""
    data, choices, importances = rows.data, request.kernels, None
    width = data.X.shape[1]
    learns = request.learns_scales and width <= _WIDEST
    if len(data) <= min(max(cell_size, _FEWEST_IN_PATCH), _SMALL):
        study = rows.whole(choices[0].kernel, options)
        if learns:
            choices, importances = with_scales(choices, study, workers)
        return choices, [study], importances
    if not learns:
        return choices, _patches(rows, choices[0].kernel, options, cell_size, workers), None
    scales = learn_scales(rows.untested(), options.random_state, workers.with_share(0.8))
    learnt = [scaled_choice(choice, [scales], data) for choice in choices]
    patches = _patches(rows, learnt[0].kernel, options, cell_size, workers)
    choices = learnt + (choices if len(data) < _FEW_ROWS_A_COLUMN * width else [])
    return [_suited_to_patches(c, patches) for c in choices], patches, scales.importances


def _merged(trials: tuple[Trial, ...]) -> Trial:
    folds = [fold for trial in trials for fold in trial.folds]
    return Trial(folds, *mean_and_spread([fold.test_scores[LOSS] for fold in folds]), None)


def _run(
    lattices: list[Lattice],
    usual: list[Lattice],
    studies: list[Study],
    workers: Workers,
    report: Callable[[int], object],
) -> _Climb:
    lanes = min(workers.threads, len(studies))
    cache = _resources.cache_bytes(studies[0].options.cache_size, len(studies[0].data)) / lanes

    def map_sweeps(_: Study, sweeps: list[Sweep]) -> list[list[Trial]]:
        def on(study: Study, own: list[Sweep], at_least_one: bool) -> list[list[Trial]]:
            return run_sweeps(
                study,
                own,
                threads=workers.threads // lanes,
                cache_size=cache / _resources.MEGABYTE,
                seconds=workers.deadline - time.perf_counter(),
                at_least_one=at_least_one,
            )

        # Patches go abreast through one sweep, so that a deadline leaves whole candidates.
        found: list[list[Trial]] = []
        for own in [sweeps] if len(studies) == 1 else [[sweep] for sweep in sweeps]:
            owed = not (search.entries or found)
            by_study = workers.map(partial(on, own=own, at_least_one=owed), studies)
            found += [
                [_merged(same) for same in zip(*trials, strict=False)]
                for trials in zip(*by_study, strict=True)
            ]
            report(len(search.entries) + sum(map(len, found)))
        return found

    search = _Climb(lattices, studies[:1], map_sweeps)
    search.usual = usual
    search.run()
    return search


def _choose_on(
    rows: TrialRows,
    request: Request,
    options: Options,
    workers: Workers,
    report: Callable[[int], object],
) -> Choice:
    assert options.cell_size is not None
    for_trials = options.replace(
        audit=False,
        class_weight=None,  # the rows' weights have it
        probability=False,
        verbose=False,
        cell_size=None,
        tol=Options.tol,
        max_iter=-1,
    )
    units = {"C": rows.target_unit / rows.weight_unit, "epsilon": rows.target_unit}
    costs = {name: None if v is None else [v / units[name]] for name, v in request.costs.items()}
    learners = workers.with_share(_LEARNING_SHARE)
    choices, studies, importances = _plan(rows, request, for_trials, options.cell_size, learners)
    typical = rows.sample(choices[0].kernel, for_trials) if len(studies) > 1 else studies[0].data
    lattices = [Lattice(one, typical, costs, one_of_several=False, threads=1) for one in choices]
    lattice, position, out_of_time = lattices[0], (0,) * len(lattices[0].axes), False
    if studies := [study for study in studies if study.folds]:
        # On a small table, the kernels after the learnt ones have one width.
        unlearnt = lattices[len(request.kernels) :] if len(studies) == 1 else []
        usual = [one for one in unlearnt if _is_rbf(one.choice)]
        search = _run(lattices, usual, studies, workers, report)
        winner, out_of_time = search.winner(), search.out_of_time
        lattice, position = winner.lattice, winner.position
    found = lattice.params(position)
    return Choice(
        kernel=lattice.kernel(position),
        costs={name: found[name] * units[name] for name in costs},
        importances=importances,
        target_unit=rows.target_unit,
        cut_short=out_of_time or bool(workers.cut_short),
    )


def choose(
    X: Samples,
    y: Column | None,
    sample_weight: Column | None,
    request: Request,
    options: Options,
    began: float,  # by time.perf_counter; max_time counts from then
    names: Names = None,  # of the columns, if X no longer has them
) -> Choice:
    first = request.kernels[0]
    if request.is_complete:
        return Choice(kernel=first.kernel, costs={n: getattr(options, n) for n in request.costs})
    with (
        _resources.Threads(options.n_jobs) as threads,
        progress_bar("choosing") if options.verbose else nullcontext() as bar,
    ):

        def report(candidates: int) -> None:
            if bar is not None:
                bar.update(candidates / (candidates + _HALFWAY) - bar.n)

        rows = _trial_rows(X, y, sample_weight, first.kernel, options, threads, names)
        lanes = threads
        if not first.grid:  # its defaults are those of all rows, and not each patch's own
            kernel = rows.data.resolve(first.kernel, threads)
            lanes = kernel._program().limit_threads(threads)
            request = dataclasses.replace(request, kernels=[KernelChoice(kernel, kernel, {})])
        with working(lanes, began + _SHARE * options.max_time) as workers:
            choice = _choose_on(rows, request, options, workers, report)
        if bar is not None:
            bar.n = 1.0
    return choice if first.grid else dataclasses.replace(choice, kernel=first.kernel)
