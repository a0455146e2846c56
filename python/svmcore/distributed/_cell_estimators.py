"""`CellSVC` and `CellSVR` on the current Dask client's cluster."""

import math
from contextlib import ExitStack

import dask
import numpy as np

from .._base import _data
from .._base._types import Column, Integers, Samples
from .._engines.responses import Responses
from .._spec.options import Options
from .._train.cell_plan import accept_for_cells, refuse_without_space, resolved
from .._train.cells import CellFit
from ..kernels import Kernel
from ..kernels._base import WeightedRows
from ..model_selection import _cell_estimators as local
from ..model_selection._cell_choice import Choice, Request, choose
from ._cells import MOST_SAMPLED, fit_cells_on_cluster, rows_with_weight
from ._cluster import client_threads, current_client, occupied, workers_of
from ._collections import projected, row_blocks
from ._partitions import PartitionedRows
from ._prediction import LazyPrediction
from ._training_set import is_scaled_by_moments, load

_MOST_ENTRIES = 2**25  # of the sample that comes to the client
_FEW_ROWS = 2000  # for a kernel's defaults


def _sample(X: PartitionedRows, responses: Responses, size: int, options: Options) -> Integers:
    """Rising rows, with one of each class at least."""
    used, random = rows_with_weight(responses), np.random.default_rng(options.random_state)
    share = min(MOST_SAMPLED, _MOST_ENTRIES / max(X.entries, 1))
    size = min(len(used), size, max(options.cell_size or 0, math.ceil(share * len(used))))
    firsts = np.full(responses.codes.max() + 1, X.shape[0])
    np.minimum.at(firsts, responses.codes[used], used)
    return np.union1d(random.choice(used, size, replace=False), firsts[firsts < X.shape[0]])


def _with_defaults(
    kernel: Kernel, X: PartitionedRows, responses: Responses, options: Options
) -> Kernel:
    """gamma="scale" is that of all rows wherever it follows from the moments of the columns."""
    if is_scaled_by_moments(kernel):
        weights = responses.weights * (responses.class_factors > 0)[responses.codes]
        return resolved(kernel, WeightedRows.all_of(X.two_row_summary(weights), 1, names=X.names))
    rows = _sample(X, responses, _FEW_ROWS, options)
    table, weights = X.fetch(rows), responses.weights[rows]
    return resolved(kernel, WeightedRows(table, np.arange(len(rows)), weights, 1, X.names))


def _choose_on_sample(
    X: PartitionedRows, responses: Responses, request: Request, options: Options, began: float
) -> Choice:
    options = options.replace(class_weight=None, n_jobs=client_threads())
    if request.is_complete:
        return choose(X, None, None, request, options, began)
    rows = _sample(X, responses, X.shape[0], options)
    own = responses.take(rows)
    weights = own.weights * own.class_factors[own.codes]
    y = own.targets if own.classes is None else own.codes
    return choose(X.fetch(rows), y, weights, request, options, began, X.names)


class _OnCluster(LazyPrediction, local.CellEstimator):
    def _choose_and_train(
        self, X: Samples, y: Column | None, weights: Column | None, options: Options, began: float
    ) -> tuple[Choice, CellFit]:
        client, request = current_client(), self._request(options)
        kernel, names = request.kernels[0].kernel, _data.feature_names(X)
        refuse_without_space(kernel)
        with ExitStack() as cleanup:
            cleanup.enter_context(occupied(client))
            workers = len(workers_of(client))
            if dask.is_dask_collection(X):
                X, y, weights = projected(X, y, weights)
                rows = PartitionedRows(client, row_blocks(X, "X"), kernel, names)
            else:
                table = accept_for_cells(_data.on_host(X), kernel, 1)
                rows = PartitionedRows.from_memory(client, table, workers, names)
            cleanup.callback(rows.release)
            y, weights = load(rows, y=y, sample_weight=weights)
            responses = Responses.checked(y, weights, rows.shape[0], kernel, options)
            chosen = _choose_on_sample(rows, responses, request, options, began)
            kernel = _with_defaults(chosen.kernel, rows, responses, options)
            options = chosen.applied_to(options)
            return chosen, fit_cells_on_cluster(rows, responses, kernel, options, began)


class CellSVC(_OnCluster, local.CellSVC):
    """`svmcore.CellSVC` on a Dask cluster: the rows move once, to the workers of their cells.

    The first cuts are placed on a sample, so the cells differ a little from the local ones, but not
    with the workers or the partitions. What is not given is chosen on the client, from at most a
    quarter of the rows. `n_jobs` and `cache_size` hold for each worker.

    Parameters
    ----------
    cell_size, C, kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size
        As in `svmcore.CellSVC`.
    class_weight, verbose, max_iter, decision_function_shape, break_ties, random_state, loss
        As in `svmcore.CellSVC`.
    n_jobs, precision, max_time
        As in `svmcore.CellSVC`.

    Attributes
    ----------
    model_, best_params_, n_features_in_, feature_names_in_, shape_fit_, class_weight_
        As in `svmcore.CellSVC`.
    """


class CellSVR(_OnCluster, local.CellSVR):
    """`svmcore.CellSVR` on a Dask cluster. See `svmcore.distributed.CellSVC`.

    Parameters
    ----------
    cell_size, kernel, degree, gamma, coef0, tol, C, epsilon, shrinking, cache_size, verbose
        As in `svmcore.CellSVR`.
    max_iter, n_jobs, precision, max_time, random_state
        As in `svmcore.CellSVR`.

    Attributes
    ----------
    model_, best_params_, n_features_in_, feature_names_in_, shape_fit_
        As in `svmcore.CellSVR`.
    """
