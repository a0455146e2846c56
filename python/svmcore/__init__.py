"""Fast, exact support vector machines.

`train`, `Model` and `load` need only NumPy. The estimators load scikit-learn on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _moved, kernels  # noqa: F401
from ._base._after_import import after_import
from ._base._checks import ParameterError
from ._base._progress import Progress
from ._base._public import publish
from ._base._report import Report
from ._base._resources import build_config
from ._model import Model, load
from ._train import train
from ._version import __version__

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning

    from . import diagnostics, io, model_selection, plot
    from ._estimators.kernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from ._estimators.linear import LeastSquares, LinearSVC, LinearSVR, LogisticRegression, Ridge
    from ._estimators.quantile import QuantileSVR
    from .model_selection._cell_estimators import CellSVC, CellSVR
    from .model_selection._estimators import SVCCV, SVRCV

_SUBMODULES = ("diagnostics", "distributed", "io", "model_selection", "plot")
_LOADED_ON_USE = {
    "CellSVC": ".model_selection._cell_estimators",
    "CellSVR": ".model_selection._cell_estimators",
    "ConvergenceWarning": "sklearn.exceptions",
    "LeastSquares": "._estimators.linear",
    "LinearSVC": "._estimators.linear",
    "LinearSVR": "._estimators.linear",
    "LogisticRegression": "._estimators.linear",
    "NuSVC": "._estimators.kernel",
    "NuSVR": "._estimators.kernel",
    "OneClassSVM": "._estimators.kernel",
    "QuantileSVR": "._estimators.quantile",
    "Ridge": "._estimators.linear",
    "SVC": "._estimators.kernel",
    "SVCCV": ".model_selection._estimators",
    "SVR": "._estimators.kernel",
    "SVRCV": ".model_selection._estimators",
}

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "CellSVC",
    "CellSVR",
    "ConvergenceWarning",
    "LeastSquares",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "Model",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "ParameterError",
    "Progress",
    "QuantileSVR",
    "Report",
    "Ridge",
    "__version__",
    "build_config",
    "diagnostics",
    "io",
    "kernels",
    "load",
    "model_selection",
    "plot",
    "train",
]
publish(globals())


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'svmcore' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_LOADED_ON_USE[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)


def _register_with_skl2onnx() -> None:
    from .io._onnx_pipeline import register_converters

    register_converters([__getattr__(name) for name in _LOADED_ON_USE])


after_import("skl2onnx", _register_with_skl2onnx)
