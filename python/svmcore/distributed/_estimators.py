"""`SVC` and `SVR` on the current Dask client's cluster."""

from typing import Any

import dask

from .._estimators import kernel as local
from .._model import Model
from .._train.fit import Fit
from ._cluster import ClusterError, Traffic
from ._fitting import fit_on_cluster
from ._prediction import LazyPrediction


class _OnCluster(LazyPrediction):
    """
    Parameters
    ----------
    device : {"cpu"}, default="cpu"
        A cluster trains on its CPUs only.

    Attributes
    ----------
    traffic_ : Traffic or None
        What the fit asked of the cluster; None if it spread the pairs.
    """

    traffic_: Traffic | None

    def _train(self, X: Any, *arguments: Any, **options: Any) -> Fit:
        try:
            fit, self.traffic_ = fit_on_cluster(X, *arguments, **options)
        except ClusterError as error:
            if error.model is not None:
                self._adopt(error.model, X)
            raise
        return fit

    @staticmethod
    def _column(y: Any) -> Any:
        return y if dask.is_dask_collection(y) else LazyPrediction._column(y)

    def _adopt(self, model: Model, X: Any) -> None:
        super()._adopt(model, getattr(X, "_meta_nonempty", X))


class SVC(_OnCluster, local.SVC):
    """`svmcore.SVC` on a Dask cluster, with the same parameters and the same optimum.

    The rows of a Dask array or data frame stay on the workers. Data in memory is sent to them: in
    shards for two classes, and whole for more, whose pairs are then spread over the workers.
    `n_jobs` and `cache_size` hold for each worker.
    """


class SVR(_OnCluster, local.SVR):
    """`svmcore.SVR` on a Dask cluster, with the same parameters and the same optimum.

    See `svmcore.distributed.SVC`.
    """
