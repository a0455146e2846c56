"""The table of tasks. Other code asks a task what it is like, and never what it is called."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from .._base import _checks


class Target(Enum):
    """What y holds."""

    LABELS = auto()
    NUMBERS = auto()
    NOTHING = auto()


class Solver(Enum):
    """A method of solving. `_engines/choice.py` has the engine of each."""

    SMO = auto()  # the dual programme that src/cpp/formulation has under the task's name
    LINEAR_DUAL = auto()  # the same solution, found through w where that is faster
    KERNEL_RIDGE = auto()
    KERNEL_LOGISTIC = auto()
    PRIMAL = auto()
    RIDGE = auto()
    LEAST_SQUARES = auto()


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    name: str  # model files store it, so it never changes
    target: Target
    linear_solver: Solver  # with the linear kernel
    kernel_solver: Solver | None = None  # with any other; None refuses them
    options: tuple[str, ...]  # those that it takes besides the ones that every task takes
    defaults: Mapping[str, float] = field(default_factory=dict)  # where they are not Options' own
    losses: tuple[str, ...] = ()  # the first is the default
    schemes: tuple[str, ...] = ("ovo",)  # for many classes; see `usual_scheme`
    takes_columns: bool = False  # whether y may have one for each of several labels or targets
    has_hard_margin: bool = False  # whether C may be infinite
    gives_log_odds: bool = False  # whether f(x) is one, so that probabilities need no fit

    def takes(self, option: str) -> bool:
        return option in self.options

    @property
    def classifies(self) -> bool:
        return self.target is Target.LABELS

    @property
    def is_regression(self) -> bool:
        return self.target is Target.NUMBERS

    @property
    def detects_outliers(self) -> bool:
        return self.target is Target.NOTHING

    @property
    def is_kernel_machine(self) -> bool:
        """Whether it is one of the SVMs proper, which have support vectors with every kernel."""
        return self.kernel_solver is Solver.SMO

    @property
    def default_kernel(self) -> str:
        return "rbf" if self.is_kernel_machine else "linear"

    def usual_scheme(self, *, has_vectors: bool) -> str:
        """The scheme of a model that names none. Stored models rely on this rule."""
        return "ovo" if has_vectors else self.schemes[0]

    def __reduce__(self) -> tuple[object, ...]:
        return task_named, (self.name,)


_OF_SMO = ("precision", "shrinking", "device")
_OF_W = ("fit_intercept", "intercept_scaling", "penalty", "dual")
_TUBE_LOSSES = ("epsilon_insensitive", "squared_epsilon_insensitive")

_TABLE = (
    Task(
        name="svc",
        target=Target.LABELS,
        linear_solver=Solver.LINEAR_DUAL,
        kernel_solver=Solver.SMO,
        options=("C", "loss", "class_weight", "probability", "multi_class", "cell_size", *_OF_SMO),
        losses=("hinge", "squared_hinge"),
        schemes=("ovo", "ovr"),
        takes_columns=True,
        has_hard_margin=True,
    ),
    Task(
        name="nu_svc",
        target=Target.LABELS,
        linear_solver=Solver.SMO,
        kernel_solver=Solver.SMO,
        options=("nu", "class_weight", "probability", *_OF_SMO),
    ),
    Task(
        name="svr",
        target=Target.NUMBERS,
        linear_solver=Solver.LINEAR_DUAL,
        kernel_solver=Solver.SMO,
        options=("C", "epsilon", "loss", "cell_size", *_OF_SMO),
        defaults={"epsilon": 0.1},
        losses=_TUBE_LOSSES,
        takes_columns=True,
        has_hard_margin=True,
    ),
    Task(
        name="nu_svr",
        target=Target.NUMBERS,
        linear_solver=Solver.SMO,
        kernel_solver=Solver.SMO,
        options=("C", "nu", *_OF_SMO),
    ),
    Task(
        name="quantile_svr",
        target=Target.NUMBERS,
        linear_solver=Solver.SMO,
        kernel_solver=Solver.SMO,
        options=("C", "quantiles", *_OF_SMO),
    ),
    Task(
        name="one_class",
        target=Target.NOTHING,
        linear_solver=Solver.SMO,
        kernel_solver=Solver.SMO,
        options=("nu", *_OF_SMO),
    ),
    Task(
        name="linear_svc",
        target=Target.LABELS,
        linear_solver=Solver.PRIMAL,
        options=("C", "loss", "class_weight", "multi_class", *_OF_W),
        defaults={"tol": 1e-4},
        losses=("squared_hinge", "hinge"),
        schemes=("ovr",),
        takes_columns=True,
    ),
    Task(
        name="linear_svr",
        target=Target.NUMBERS,
        linear_solver=Solver.PRIMAL,
        options=("C", "epsilon", "loss", *_OF_W),
        defaults={"tol": 1e-4},
        losses=_TUBE_LOSSES,
    ),
    Task(
        name="logistic",
        target=Target.LABELS,
        linear_solver=Solver.PRIMAL,
        kernel_solver=Solver.KERNEL_LOGISTIC,
        options=("C", "loss", "class_weight", "probability", *_OF_W),
        defaults={"tol": 1e-4},
        losses=("logistic",),
        schemes=("multinomial",),
        takes_columns=True,
        gives_log_odds=True,
    ),
    Task(
        name="ridge",
        target=Target.NUMBERS,
        linear_solver=Solver.RIDGE,
        kernel_solver=Solver.KERNEL_RIDGE,
        options=("C", "loss", *_OF_W),
        defaults={"tol": 1e-6},
        losses=("squared_error",),
        takes_columns=True,
    ),
    Task(
        name="least_squares",
        target=Target.NUMBERS,
        linear_solver=Solver.LEAST_SQUARES,
        options=("loss", "fit_intercept"),
        defaults={"tol": 1e-10},
        losses=("squared_error",),
        takes_columns=True,
    ),
)
TASKS = {task.name: task for task in _TABLE}


def task_named(name: object) -> Task:
    return TASKS[_checks.choice("task", name, TASKS)]
