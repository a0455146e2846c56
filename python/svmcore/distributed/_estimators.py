"""`SVC` and `SVR` on the current Dask client's cluster."""

from .._base._types import Column, Samples
from .._estimators import kernel as local
from .._model import Model
from .._train.fit import Fit
from ._cluster import ClusterError, Traffic
from ._fitting import fit_on_cluster
from ._prediction import LazyPrediction


class _OnCluster(LazyPrediction):
    traffic_: Traffic | None

    def _train(
        self, X: Samples, y: Column | None, sample_weight: Column | None, earlier: Model | None
    ) -> Fit:
        options = self._options()
        try:
            fit, self.traffic_ = fit_on_cluster(
                X, y, self._kernel(), options, sample_weight=sample_weight, warm_start=earlier
            )
        except ClusterError as error:
            if error.model is not None:
                self._adopt(error.model, X)
            raise
        return fit


class SVC(_OnCluster, local.SVC):
    """`svmcore.SVC` on a Dask cluster, with the same parameters and the same optimum.

    The rows of a Dask array or data frame stay on the workers. Data in memory is sent to them: in
    shards for two classes, and whole for more, whose pairs are then spread over the workers.
    `n_jobs` and `cache_size` hold for each worker.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight
        As in `svmcore.SVC`.
    verbose, max_iter, decision_function_shape, break_ties, random_state, loss, multi_class
        As in `svmcore.SVC`.
    n_jobs, precision, max_time, warm_start
        As in `svmcore.SVC`.
    device : {"cpu"}, default="cpu"
        A cluster trains on its CPUs only.

    Attributes
    ----------
    model_, n_features_in_, feature_names_in_, shape_fit_, class_weight_
        As in `svmcore.SVC`.
    traffic_ : Traffic or None
        What the fit asked of the cluster; None if it spread whole subproblems.
    """


class SVR(_OnCluster, local.SVR):
    """`svmcore.SVR` on a Dask cluster, with the same parameters and the same optimum.

    See `svmcore.distributed.SVC`.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol, C, epsilon, shrinking, cache_size, verbose, max_iter
        As in `svmcore.SVR`.
    n_jobs, precision, max_time, warm_start
        As in `svmcore.SVR`.
    device : {"cpu"}, default="cpu"
        A cluster trains on its CPUs only.

    Attributes
    ----------
    model_, n_features_in_, feature_names_in_, shape_fit_
        As in `svmcore.SVR`.
    traffic_ : Traffic or None
        What the fit asked of the cluster; None if it spread whole subproblems.
    """
