"""`svmcore train` and `svmcore tune`."""

import argparse
from typing import Any

import numpy as np

from .._base._spelling import normal_text
from .._model import Model
from .._spec.tasks import TASKS, Task
from .._train import train
from ..io._contents import Account, describe, find_label, looks_like_classes
from ..io._limits import check_class_count
from ..io._prepared import Prepared
from ._console import UsageError, note, on_terminal, write_facts
from ._input import add_data_options, check_output, read_training_data
from ._inspect import summary
from ._kernel_text import VECTOR_KERNELS, read_kernel

_SOLVER_OPTIONS = ("tol", "max_iter", "max_time", "precision", "cache_size", "n_jobs")
_MODEL_OPTIONS = ("probability", "random_state")
_TASK_OPTIONS = ("C", "nu", "epsilon", "quantiles", "cell_size")
_KERNEL_HELP = (
    f"{', '.join(VECTOR_KERNELS)}, precomputed, or an expression such as "
    "'RBF(gamma=0.5) + 0.1 * Linear()' (rbf; linear for the linear tasks)"
)
_TASK_HELP = "by default svc if the target looks like classes, and otherwise svr"


def _gamma(text: str) -> float | str:
    return text if text in ("scale", "auto") else float(text)


def _threshold(text: str) -> float | str:
    return text if text == "tune" else float(text)


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def _task(text: str) -> str:
    return text.replace("-", "_")


# argparse names a wrong value after its function.
_gamma.__name__, _threshold.__name__, _numbers.__name__ = "gamma", "threshold", "list of numbers"


def _add_shared_options(parser: argparse.ArgumentParser, model: Any) -> None:
    add_data_options(parser, training=True)
    add = model.add_argument
    add("--degree", type=int, help="of the polynomial kernel (3)")
    add("--coef0", type=float, help="of the polynomial and sigmoid kernels (0)")
    add(
        "--class-weight",
        action="append",
        metavar="LABEL=WEIGHT",
        help="can be repeated; or the word balanced",
    )
    add("--probability", action="store_true", default=None, help="fit class probabilities")
    add("--no-scale", dest="scale", action="store_false", help="leave features and target as is")
    add = parser.add_argument_group("the solver").add_argument
    add("--tol", type=float, help="the largest gap that counts as optimal")
    add("--max-iter", type=int, metavar="STEPS", help="for each pair of classes")
    add("--max-time", type=float, metavar="SECONDS", help="stop then, with the best so far")
    add("--precision", choices=("auto", "float32", "float64"), help="of the kernel in training")
    add("--cache-size", type=float, metavar="MB", help="(a quarter of the available memory)")
    add("-j", "--jobs", dest="n_jobs", type=int, metavar="THREADS", help="(all cores)")
    add("--seed", dest="random_state", type=int, metavar="N", help="for folds and samples (0)")
    parser.add_argument("-q", "--quiet", action="store_true", help="no summary and no progress bar")


def describe_train(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run_train)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    model = parser.add_argument_group("the model")
    add = model.add_argument
    add("--task", type=_task, choices=TASKS, help=_TASK_HELP)
    add("--kernel", help=_KERNEL_HELP)
    add("-C", "--C", "-c", type=float, help="the cost of errors; inf gives the hard margin (1)")
    add("--gamma", type=_gamma, help="a number, scale or auto (scale)")
    add("--nu", type=float, help="for nu_svc, nu_svr and one_class (0.5)")
    add("--epsilon", type=float, help="errors up to this size, in the target's unit, cost nothing")
    add("--quantiles", type=_numbers, metavar="LIST", help="for quantile_svr (0.5)")
    add("--threshold", type=float, metavar="VALUE", help="predict the second class above it (0)")
    add("--loss", type=_task, help="hinge, epsilon_insensitive, or either with squared_ before it")
    add("--penalty", choices=("l2", "l1"), help="of a linear model (l2)")
    add("--no-intercept", dest="fit_intercept", action="store_false", default=None, help="b = 0")
    add("--cell-size", type=int, metavar="ROWS", help="a machine for each cell of at most so many")
    _add_shared_options(parser, model)


def describe_tune(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run_tune)
    parser.add_argument("-o", "--output", metavar="MODEL", help="write the best model to this file")
    model = parser.add_argument_group("the search; without a list, a range comes from the data")
    add = model.add_argument
    add("--task", choices=("svc", "svr"), help=_TASK_HELP)
    add("--kernel", action="append", help="as for train; repeat it to choose among several")
    add("-C", "--C", "-c", type=_numbers, metavar="LIST", help="values, such as 1,10,100")
    add("--gamma", type=_numbers, metavar="LIST", help="values for the kernel's gamma")
    add("--epsilon", type=_numbers, metavar="LIST", help="values, in the target's unit")
    add("--cv", type=int, metavar="FOLDS", help="rows are shuffled (5)")
    add("--scoring", help="the name of a scikit-learn scorer (accuracy, or r2)")
    add("--positive", metavar="LABEL", help="the class that f1, recall and the like are about")
    add("--threshold", type=_threshold, metavar="VALUE", help="as for train, or the word tune")
    add("--halving", action="store_true", help="drop poor candidates on subsamples first")
    add("--learn-scales", action="store_true", help="learn a scale for each column, and show them")
    add("--learn-weights", action="store_true", help="learn the weights of a sum of kernels")
    add("--cell-size", type=int, metavar="ROWS", help="for large tables: tune and train by cells")
    _add_shared_options(parser, model)


def _given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _class_weight(items: list[str], y: np.ndarray | None) -> Any:
    if items == ["balanced"]:
        return "balanced"
    try:
        pairs = [(label, float(weight)) for label, weight in (i.rsplit("=", 1) for i in items)]
        if y is None or y.dtype.kind != "b":
            read_label = float if y is not None and y.dtype.kind in "if" else normal_text
            return {read_label(label): weight for label, weight in pairs}
    except ValueError:
        raise UsageError(f"--class-weight takes LABEL=WEIGHT or balanced, not {items}.") from None
    return {find_label(label, np.unique(y), "--class-weight"): weight for label, weight in pairs}


def _task_for(arguments: argparse.Namespace, y: np.ndarray | None) -> Task:
    if y is None:
        raise ValueError(f"{arguments.data} has no labels, which only one_class does without.")
    by_quantiles = getattr(arguments, "quantiles", None) and "quantile_svr"
    task = TASKS[arguments.task or by_quantiles or ("svc" if looks_like_classes(y) else "svr")]
    if task.is_regression and y.dtype.kind == "O":
        raise ValueError(
            f"{task.name} needs numbers, but the target has text such as {y[0]!r:.40}."
        )
    if task.classifies and task.is_kernel_machine and y.ndim == 1:
        check_class_count(len(set(y.tolist())))
    return task


def _check_threshold(arguments: argparse.Namespace, task: Task, y: np.ndarray | None) -> None:
    """Before the fit, which may be long."""
    if arguments.threshold is None or task.detects_outliers or y is None:
        return
    if task.is_regression or (y.ndim == 1 and len(set(y.tolist())) > 2):
        raise UsageError("--threshold needs two classes, several labels or the task one_class.")


def _show_reading(account: Account) -> None:
    for line in (*describe(account), ""):
        note(line)


def _prepare(arguments: argparse.Namespace, kernels: list[str]) -> tuple[Task, Prepared, Account]:
    """The task, the data, and what there is to say of it."""
    check_output(arguments)
    task = TASKS.get(arguments.task)
    data = read_training_data(arguments, task, precomputed="precomputed" in kernels)
    facts: Account = {"rows": len(data)}
    if data._account is not None:
        facts["reading"] = data._account
        if on_terminal() and not (arguments.json or arguments.quiet):  # before a long fit
            _show_reading(facts.pop("reading"))
    if task is None or not task.detects_outliers:
        task = _task_for(arguments, data.y)
    _refuse_unused(arguments, task)
    _check_threshold(arguments, task, data.y)
    has_epsilon = arguments.epsilon is not None or arguments.run is run_tune
    return task, data._prepare(task, kernels, scale=arguments.scale, has_epsilon=has_epsilon), facts


def _options(arguments: argparse.Namespace, data: Prepared) -> dict[str, Any]:
    options = _given(arguments, *_SOLVER_OPTIONS, *_MODEL_OPTIONS)
    if arguments.class_weight:
        options["class_weight"] = _class_weight(arguments.class_weight, data.y)
    return options | {"verbose": on_terminal() and not arguments.quiet}


def _finish(arguments: argparse.Namespace, model: Model, facts: dict[str, Any]) -> None:
    if isinstance(arguments.threshold, float):
        model = model.with_threshold(arguments.threshold)
    if arguments.output is not None:
        model.save(arguments.output)
    if "reading" in facts and not (arguments.json or arguments.quiet):
        _show_reading(facts.pop("reading"))
    if arguments.json or not arguments.quiet:
        write_facts(facts | summary(model) | {"model": arguments.output}, as_json=arguments.json)


def _refuse_unused(arguments: argparse.Namespace, task: Task) -> None:
    """`train` would refuse these too, but only if they differ from their defaults."""
    for name in (*_TASK_OPTIONS, "class_weight", "probability", "precision"):
        if not task.takes(name) and getattr(arguments, name, None) is not None:
            raise UsageError(f"--{name.replace('_', '-')} does not apply to the task {task.name}.")


def run_train(arguments: argparse.Namespace) -> None:
    task, data, facts = _prepare(arguments, [arguments.kernel])
    text = arguments.kernel or task.default_kernel
    kernel = read_kernel(text, data.preparation, **_given(arguments, "gamma", "degree", "coef0"))
    options = _given(arguments, *_TASK_OPTIONS, "loss", "penalty", "fit_intercept")
    model = data.fit(train, task=task.name, kernel=kernel, **options, **_options(arguments, data))
    _finish(arguments, model, facts)


def _tune_cells(
    arguments: argparse.Namespace, task: Task, data: Prepared
) -> tuple[Model, dict[str, Any]]:
    """The model, and what there is to say of its search."""
    from ..io._search import by_cells
    from ..model_selection._cell_estimators import FAMILIES

    for name in ("cv", "scoring", "positive", "groups", "time", "halving", "learn_weights"):
        if getattr(arguments, name) not in (None, False):
            raise UsageError(f"--{name.replace('_', '-')} does not apply with --cell-size.")
    if arguments.threshold == "tune":
        raise UsageError("--threshold tune does not apply with --cell-size.")
    given = _given(arguments, "kernel", "C", "gamma", "epsilon")
    if several := [name for name, values in given.items() if len(values) > 1]:
        raise UsageError(f"With --cell-size, --{several[0]} takes one value, or none to choose it.")
    options = {name: values[0] for name, values in given.items()}
    parameters = _given(arguments, "degree", "coef0")
    if "epsilon" in options:
        options["epsilon"] /= data.spread
    if options.get("kernel") not in (None, *FAMILIES):
        gamma = {"gamma": options.pop("gamma")} if "gamma" in options else {}
        options["kernel"] = read_kernel(options["kernel"], data.preparation, **parameters, **gamma)
    options |= _options(arguments, data)
    return by_cells(task, data, cell_size=arguments.cell_size, **options)


def _tune_whole(
    arguments: argparse.Namespace, task: Task, data: Prepared
) -> tuple[Model, dict[str, Any]]:
    from ..io._search import search

    texts = arguments.kernel or ["rbf"]
    parameters = _given(arguments, "degree", "coef0")
    kernels = [read_kernel(text, data.preparation, **parameters) for text in texts]
    options = _options(arguments, data)
    if arguments.epsilon is not None:
        options["epsilons"] = arguments.epsilon
    if arguments.threshold == "tune":
        options["threshold"] = arguments.threshold
    return search(
        task,
        data,
        positive=arguments.positive,
        cv=5 if arguments.cv is None else arguments.cv,
        scoring=arguments.scoring,
        Cs=arguments.C,
        gammas=arguments.gamma,
        kernel=kernels if len(kernels) > 1 else kernels[0],
        halving=arguments.halving,
        learn_scales=arguments.learn_scales,
        learn_weights=arguments.learn_weights,
        **options,
    )


def run_tune(arguments: argparse.Namespace) -> None:
    task, data, facts = _prepare(arguments, arguments.kernel or [])
    tune = _tune_whole if arguments.cell_size is None else _tune_cells
    model, found = tune(arguments, task, data)
    _finish(arguments, model, found | facts)
