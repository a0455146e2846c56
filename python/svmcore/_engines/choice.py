"""Which engine solves a request, and where."""

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _device
from .._base import _checks
from .._spec.options import Options
from .._spec.tasks import Solver
from ..kernels import Kernel, Linear
from .engine import Engine
from .gpu.backend import OnDevice
from .kernel_logistic import KernelLogisticEngine
from .least_squares import LeastSquaresEngine
from .linear import LinearDualEngine, PrimalEngine
from .ridge import KernelRidgeEngine, RidgeEngine
from .smo import SmoEngine
from .store import HOST, Place
from .training_set import TrainingSet

_ENGINES: dict[Solver, type[Engine]] = {
    Solver.SMO: SmoEngine,
    Solver.LINEAR_DUAL: LinearDualEngine,
    Solver.KERNEL_RIDGE: KernelRidgeEngine,
    Solver.KERNEL_LOGISTIC: KernelLogisticEngine,
    Solver.PRIMAL: PrimalEngine,
    Solver.RIDGE: RidgeEngine,
    Solver.LEAST_SQUARES: LeastSquaresEngine,
}


def choose_engine(
    data: TrainingSet,
    kernel: Kernel,
    options: Options,
    threads: int,
    place: Place = HOST,
    *,
    last: Engine | None = None,
) -> Engine:
    """`last` is an engine for the same data and kernel. If it is of the right kind, it is kept."""
    task = options.task
    solver = task.linear_solver
    if not isinstance(kernel, Linear):
        if task.kernel_solver is None:
            raise _checks.refuse("kernel", f"'linear' for task={task.name!r}", kernel)
        where = "with a kernel other than 'linear'"
        options.require_defaults(where, "penalty", "fit_intercept", "intercept_scaling")
        solver = task.kernel_solver
    elif solver is Solver.LINEAR_DUAL and not (
        place == HOST and LinearDualEngine.suits(data, options)
    ):
        solver = Solver.SMO
    kind = _ENGINES[solver]
    return last if type(last) is kind else kind(data, kernel, options, threads, place)


@contextmanager
def place_named(device: str, threads: int) -> Iterator[Place]:
    with _device.using(device) as gpu:
        yield HOST if gpu is None else OnDevice.of(gpu, threads)
