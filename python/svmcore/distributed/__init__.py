"""Training on a Dask cluster. Create a `distributed.Client` first; see docs/clusters.md."""

try:
    import distributed as _  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'svmcore.distributed needs Dask: pip install "dask[array,distributed]"', name=error.name
    ) from error

from .._base._after_import import after_import
from .._base._public import publish
from ..io._onnx_pipeline import register_converters
from ._cell_estimators import CellSVC, CellSVR
from ._cluster import ClusterError, Traffic
from ._estimators import SVC, SVR
from ._search import SVCCV, SVRCV

__all__ = ["SVC", "SVCCV", "SVR", "SVRCV", "CellSVC", "CellSVR", "ClusterError", "Traffic"]
publish(globals())
after_import("skl2onnx", lambda: register_converters([SVC, SVR, SVCCV, SVRCV]))
