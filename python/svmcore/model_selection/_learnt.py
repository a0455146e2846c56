"""Kernels whose scales or weights are learnt, as choices for a search.

Each fold learns its own from its training rows, so no row that scores a candidate has helped to
shape it. Those learnt from all rows are only for the refit.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .._base import _checks
from .._base._types import Floats
from .._base._workers import Workers
from .._engines.training_set import TrainingSet
from .._learning.columns import SAME_UNIT
from .._learning.evidence import rounded
from .._learning.examples import Examples
from .._learning.scales import Scales, learn_scales
from .._learning.weights import learn_weights
from ..kernels import Kernel
from ..kernels._algebra import Scaled, Shifted, Sum
from ..kernels._base import WeightedRows
from ..kernels._columns import OnColumns
from ..kernels._distance import _Decaying
from ..kernels._scales import ScaledColumns
from ._space import KernelChoice
from ._study import Study


def _each_training_set(study: Study, workers: Workers) -> Iterator[tuple[Examples, Workers]]:
    """All rows and then each fold's, with equal shares of the time."""
    for done, fold in enumerate([None, *study.folds]):
        data = study.data if fold is None else study.fold_data(fold)
        yield Examples.of(data), workers.with_share(1 / (len(study.folds) + 1 - done))


def scaled_choice(choice: KernelChoice, found: Sequence[Scales], data: TrainingSet) -> KernelChoice:
    """The rows spread as widely as they did, so that any gammas that were given still suit."""
    names, kernels = data.feature_names, []
    own = choice.kernel._column_scales(data.X.shape[1], names)
    for scales in found:
        values = scales.as_wide_as(own) / np.where(own > 0, own, 1)
        kernels.append(choice.kernel.scaled(rounded(values)))
    # For a kernel of distances, gamma="scale" would be misled by a column that lies far from zero.
    apart = WeightedRows.all_of(np.outer([0, 2], found[0].sizes.deviation), 1, names=names)
    typical, centres = kernels[0]._resolve(apart).get_params(), {}
    grid = {f"kernel__{name}": values for name, values in choice.grid.items()}
    for name, value in kernels[0].get_params().items():
        owner = typical.get(name.removesuffix("__gamma"))
        if grid.get(name, []) is None and value == "scale" and isinstance(owner, _Decaying):
            centres[name] = typical[name]
    whole, *by_fold = (kernel.replace(**centres) for kernel in kernels)
    return KernelChoice(whole, whole, grid, tuple(by_fold))


def with_scales(
    choices: list[KernelChoice], study: Study, workers: Workers
) -> tuple[list[KernelChoice], Floats]:
    """The choices with learnt scales, then as they were; and the importance of each column."""
    data = study.data
    if not data.has_features:
        raise ValueError(
            "learn_scales=True needs X to be a table of numbers, and a kernel on vectors, but the "
            f"kernel is {choices[0].given!r}."
        )
    read = sum(c.kernel._column_scales(data.X.shape[1], data.feature_names) for c in choices)
    found = [
        learn_scales(examples, study.options.random_state, share, columns=np.greater(read, 0))
        for examples, share in _each_training_set(study, workers)
    ]
    variants, steps = [found], found[0].sizes.step[found[0].values > 0]
    if len(steps) and steps.max() > SAME_UNIT * steps.min():
        variants.append([scales.standardised() for scales in found])
    scaled = [scaled_choice(choice, variant, data) for variant in variants for choice in choices]
    return scaled + choices, found[0].importances


def _find_sum(kernel: Kernel) -> tuple[list[str], Sum | None]:
    """The sum within any wrappers that it may be taken out of, and the path to it."""
    path = []
    while isinstance(kernel, Scaled | Shifted | OnColumns | ScaledColumns):
        path.append("kernel")
        kernel = kernel.kernel
    return path, kernel if isinstance(kernel, Sum) else None


def _weighed(
    kernel: Kernel, examples: Examples, study: Study, workers: Workers
) -> tuple[Kernel, Floats]:
    path, total = _find_sum(kernel)
    assert total is not None

    def in_its_place(other: Kernel) -> Kernel:
        return kernel.replace(**{"__".join(path): other}) if path else other

    parts = [part.kernel if isinstance(part, Scaled) else part for part in total.parts]
    rows = WeightedRows(
        examples.X, examples.rows, examples.weights, workers.threads, study.data.feature_names
    )
    resolved = [in_its_place(part)._resolve(rows) for part in parts]
    found = learn_weights(resolved, examples, study.options.random_state, workers)
    return in_its_place(Sum(tuple(map(Scaled, parts, found.factors.tolist())))), found.shares


def _one_for_each_listed_value(choice: KernelChoice) -> Iterator[KernelChoice]:
    """Other values may call for other weights."""
    listed = {name: values for name, values in choice.grid.items() if values is not None}
    automatic = {name: values for name, values in choice.grid.items() if name not in listed}
    for values in itertools.product(*listed.values()):
        changes = dict(zip(listed, values, strict=True))
        whole, *by_fold = (k.replace(**changes) for k in (choice.kernel, *choice.by_fold))
        yield KernelChoice(whole, whole, automatic, tuple(by_fold))


def _weighted(choice: KernelChoice, study: Study, workers: Workers) -> KernelChoice:
    kernels = (choice.kernel, *(choice.by_fold or [choice.kernel] * len(study.folds)))
    (whole, shares), *by_fold = (
        _weighed(kernel, examples, study, share)
        for kernel, (examples, share) in zip(
            kernels, _each_training_set(study, workers), strict=True
        )
    )
    path, total = _find_sum(choice.kernel)
    assert total is not None
    grid = {}
    for name, values in choice.grid.items():
        steps = name.split("__")
        if steps[: len(path)] == path and len(steps) > len(path):
            part = int(steps[len(path)].removeprefix("k")) - 1
            if not shares[part]:
                continue
            if not isinstance(total.parts[part], Scaled):
                steps.insert(len(path) + 1, "kernel")
        grid["__".join(steps)] = values
    return KernelChoice(whole, whole, grid, tuple(kernel for kernel, _ in by_fold), shares)


def check_sums(choices: list[KernelChoice], given: object) -> None:
    if all(_find_sum(choice.kernel)[1] is None for choice in choices):
        rule = "a sum of kernels, such as RBF() + Linear(), when learn_weights=True"
        raise _checks.refuse("kernel", rule, given)
    for choice in choices:
        path, total = _find_sum(choice.kernel)
        for number in range(len(total.parts) if total else 0):
            if (name := "__".join([*path, f"k{number + 1}", "weight"])) in choice.grid:
                raise ValueError(f"kernel_params names {name!r}, which learn_weights=True learns.")


def with_weights(choices: list[KernelChoice], study: Study, workers: Workers) -> list[KernelChoice]:
    """A choice that is no sum stays as it is."""
    single = [
        one
        for choice in choices
        for one in (_one_for_each_listed_value(choice) if _find_sum(choice.kernel)[1] else [choice])
    ]
    return [
        _weighted(choice, study, workers.with_share(1 / (len(single) - done)))
        if _find_sum(choice.kernel)[1]
        else choice
        for done, choice in enumerate(single)
    ]
