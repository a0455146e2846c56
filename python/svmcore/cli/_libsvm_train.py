"""`svmcore svm-train`."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import _data
from .._model import Model
from .._model.preparation import Layout, Preparation
from .._spec.options import Options
from .._spec.tasks import task_named
from .._train.fit import Fit, fit
from ..io._libsvm_conventions import KERNELS, TASKS, make_kernel, swap_two
from ..io._libsvm_data import Rows, read_rows
from ..io._libsvm_model import write_constant_model, write_libsvm_model
from ..io._limits import check_class_count
from ..kernels import Kernel
from ..kernels._external import Precomputed
from . import _libsvm_statistics as statistics
from ._console import on_terminal, warn, write_text
from ._libsvm_flags import Flags

_USAGE = """\
Usage: svmcore svm-train [options] training_set_file [model_file]
  -s TYPE     0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (0)
  -t KERNEL   0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (2)
  -d DEGREE   of the polynomial kernel (3)
  -g GAMMA    of the kernel (1 / the largest index)
  -r COEF0    of the polynomial and sigmoid kernels (0)
  -c COST     C of C-SVC, epsilon-SVR and nu-SVR (1)
  -n NU       of nu-SVC, one-class and nu-SVR (0.5)
  -p EPSILON  of epsilon-SVR (0.1)
  -m MB       the size of the cache (100)
  -e TOL      the gap at which to stop (0.001)
  -h 0|1      shrinking (1)
  -b 0|1      fit probabilities (0)
  -wLABEL W   multiply C by W for this class, in C-SVC (1)
  -v FOLDS    print a cross-validated score, and write no model
  -q          print nothing else
"""
_PROBABILITY_FOLDS = 5


@dataclass(frozen=True)
class _Job:
    options: Options
    kernel: Kernel
    X: Any
    y: np.ndarray
    weights: dict[int, float]
    probability: bool

    @property
    def classifies(self) -> bool:
        return self.options.task.classifies

    def features(self, rows: np.ndarray, training_rows: np.ndarray) -> Any:
        if isinstance(self.kernel, Precomputed):
            return self.X[np.ix_(rows, training_rows)]
        return _data.take_rows(self.X, rows)

    def fit(self, *, verbose: bool = False) -> Fit:
        """Classes are numbered in LIBSVM's order, so that pairs, signs and ties are its own."""
        y, classes, weights = self.y, None, None
        if self.classifies:
            classes = swap_two(statistics.label_order(y)).astype(np.int64)
            order = np.argsort(classes)
            y = order[np.searchsorted(classes[order], y)]
            weights = {code: self.weights.get(label, 1) for code, label in enumerate(classes)}
            if self.options.task.takes("nu"):
                _check_nu(np.bincount(y), self.options.nu)
        probability = self.probability and self.classifies
        asked = self.options.replace(class_weight=weights, probability=probability, verbose=verbose)
        found = fit(self.X, y, self.kernel, asked)
        found.warn()
        return dataclasses.replace(found, model=found.model._with(classes=classes))

    def cross_validate(self, count: int) -> np.ndarray:
        predictions = np.empty(len(self.y))
        for held_out in statistics.folds(self.y, count, stratified=self.classifies):
            kept = np.delete(np.arange(len(self.y)), held_out)
            y = self.y[kept]
            if not len(held_out) or (self.classifies and (y == y[0]).all()):
                predictions[held_out] = y[:1]
                continue
            model = dataclasses.replace(self, X=self.features(kept, kept), y=y).fit().model
            predictions[held_out] = model.predict(self.features(held_out, kept))
        return predictions


def _check_nu(sizes: np.ndarray, nu: float) -> None:
    """The library's own message would name the classes by their numbers here."""
    most = 2 * sizes.min() / (sizes.min() + sizes.max())
    if nu > most * (1 + 1e-12):
        raise ValueError(f"The specified nu is infeasible: these classes allow at most {most:.6g}.")


def _options(flags: Flags) -> Options:
    task = task_named(list(TASKS.values())[flags.whole("s", 0, 0, 4)])
    given = {"C": flags.number("c", 1), "nu": flags.number("n", 0.5)}
    given["epsilon"] = flags.number("p", 0.1)
    return Options.checked(
        task.name,
        cache_size=flags.number("m", 100),
        tol=flags.number("e", 1e-3),
        shrinking=bool(flags.whole("h", 1, 0, 1)),
        **{name: value for name, value in given.items() if task.takes(name)},
    )


def _precomputed(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The kernel matrix of the rows, and the column that each row's serial number names."""
    table = rows.sparse(0, rows.width(0))
    serials = table[:, 0].toarray().ravel()
    if (serials != np.clip(np.round(serials), 1, max(1, rows.largest_index))).any():
        cause = "with -t 4, each row must begin with 0:serial_number, from 1 to the largest index"
        raise rows.source.fault(cause)
    return table[:, serials.astype(np.int64)].toarray(), serials.astype(np.int64) - 1


def _whole_labels(rows: Rows, weights: dict[int, float]) -> np.ndarray:
    y, regression = np.trunc(rows.labels()), "for regression use -s 3 or -s 4"
    if (large := y[np.abs(y) >= 2**31]).size:
        raise rows.source.fault(f"the label {large[0]:g} is no 32-bit integer; {regression}")
    labels = np.unique(y)
    check_class_count(len(labels))
    for label in sorted(weights.keys() - set(labels.tolist())):
        warn(f"class label {label} specified in weight is not found")
    if (cut := rows.leading[rows.leading != y]).size:
        warn(f"labels such as {cut[0]:g} are cut to whole numbers, as LIBSVM does; {regression}")
    if len(labels) == 1:
        warn(f"all rows have the label {y[0]:g}, so the model is constant; for one class use -s 2")
    return np.asarray(y)


def _tube_width(job: _Job, model: Model) -> float:
    """The epsilon that nu-SVR came to: the error of the support vectors inside their bounds."""
    free = np.abs(model.dual_coef[0]) < job.options.C * (1 - 1e-9)
    rows = model.support[free if free.any() else slice(None)]
    if not len(rows):
        return 0.0
    errors = np.abs(model.predict(_data.take_rows(job.X, rows)) - job.y[rows])
    return float(errors.mean() if free.any() else errors.min())


def _result_lines(job: _Job, fit: Fit) -> Iterator[str]:
    model, solution, task = fit.model, fit.solution, job.options.task
    owner = model._vectors.codes
    pair_of = model._scheme.function_in_slot[:, owner]
    factors, sizes = fit.data.class_factors, np.abs(model.dual_coef)
    bounded = sizes >= solution.boxes[pair_of] * factors[owner] * (1 - 1e-9)
    sums, supporting, at_bound = (
        np.bincount(pair_of.ravel(), terms.ravel(), len(model.intercept))
        for terms in (sizes, sizes > 0, bounded & (sizes > 0))
    )
    rows = np.bincount(fit.data.row_codes)
    by_nu = task.takes("nu")
    for pair, parts in enumerate(model._scheme.parts_by_function()):
        own = [part.first_class for part in parts]
        yield f"*\noptimization finished, #iter = {solution.reports.iterations[pair]}"
        if not by_nu and factors[own[0]] == factors[own[-1]] > 0:
            yield f"nu = {sums[pair] / (job.options.C * factors[own[0]] * rows[own].sum()):f}"
        elif by_nu and task.classifies:
            yield f"C = {solution.boxes[pair]:f}"
        elif by_nu and task.is_regression:
            yield f"epsilon = {_tube_width(job, model):f}"
        objective = solution.reports.dual_objective[pair]
        # LIBSVM prints ½‖w‖², not the objective of the equivalent C-SVC.
        if by_nu and task.classifies:
            objective += sums[pair]
        yield f"obj = {objective:f}, rho = {-model.intercept[pair]:f}"
        yield f"nSV = {supporting[pair]:.0f}, nBSV = {at_bound[pair]:.0f}"
    if job.classifies:
        yield f"Total nSV = {len(model.support)}"


def _validate(job: _Job, count: int) -> None:
    if count > len(job.y):
        warn(f"there are only {len(job.y)} rows, so the {count} folds become leave-one-out")
    predictions = job.cross_validate(min(count, len(job.y)))
    if job.options.task.is_regression:
        error, correlation = statistics.regression_scores(job.y, predictions)
        write_text(f"Cross Validation Mean squared error = {error:g}\n")
        write_text(f"Cross Validation Squared correlation coefficient = {correlation:g}\n")
    else:
        write_text(f"Cross Validation Accuracy = {100 * np.mean(predictions == job.y):g}%\n")


def _train(job: _Job, *, quiet: bool) -> Model:
    fit = job.fit(verbose=on_terminal() and not quiet)
    lines, numbers = [] if quiet else list(_result_lines(job, fit)), None
    if job.probability and job.options.task.detects_outliers:
        numbers = statistics.density_marks(fit.model.decision_function(job.X))
        if numbers is None:
            warn("too few rows lie on one side of the boundary to estimate probabilities")
    elif job.probability and not job.classifies:
        residuals = job.y - job.cross_validate(min(_PROBABILITY_FOLDS, len(job.y)))
        numbers = np.array([statistics.laplace_scale(residuals)])
        lines.append(f"{statistics.LAPLACE} {numbers[0]:g}")
    if not quiet:
        write_text("\n".join(lines) + "\n")
    return fit.model._with(libsvm_probability=numbers)


def run(words: Sequence[str]) -> None:
    flags = Flags(words, _USAGE, dict.fromkeys("stdgrcnpmehbwv", 1) | {"q": 0}, range(1, 3))
    options, kernel_name = _options(flags), list(KERNELS)[flags.whole("t", 2, 0, 4)]
    probability, folds = bool(flags.whole("b", 0, 0, 1)), flags.whole("v", 2, 2)
    rows = read_rows(flags.files[0])
    y = _whole_labels(rows, flags.weights) if options.task.classifies else rows.labels()
    parameters = {"degree": flags.whole("d", 3, 0), "coef0": flags.number("r", 0)}
    parameters["gamma"] = flags.number("g", 0) or 1 / max(rows.largest_index, 1)
    kernel, first = make_kernel(kernel_name, parameters), rows.first_index
    precomputed = isinstance(kernel, Precomputed)
    X, columns = (
        _precomputed(rows) if precomputed else (rows.compact(first, rows.width(first)), None)
    )
    weights = flags.weights if options.task.classifies and options.task.takes("C") else {}
    job = _Job(options, kernel, X, y, weights, probability)
    if "v" in flags:
        if len(flags.files) > 1:
            warn(f"-v writes no model, so {flags.files[1]} is not written")
        _validate(job, folds)
        return
    default_name = os.path.basename(flags.files[0] if flags.files[0] != "-" else "stdin") + ".model"
    output = flags.files[1] if len(flags.files) > 1 else default_name
    if job.classifies and (y == y[0]).all():
        write_constant_model(output, options.task, int(y[0]))
        return
    model = _train(job, quiet="q" in flags)
    expansion = model._vectors
    if columns is not None:
        expansion = dataclasses.replace(expansion, support=columns[expansion.support])
    preparation = Preparation(width=X.shape[1], layout=Layout(zero_based=first == 0))
    write_libsvm_model(output, model._with(expansion=expansion, preparation=preparation))
