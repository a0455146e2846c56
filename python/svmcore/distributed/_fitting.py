"""One fit on a cluster: the local path from data to Model, with the rows kept elsewhere."""

import dataclasses
import math
import time
from contextlib import ExitStack, closing
from typing import Any

import dask
import numpy as np

from .._base import _data
from .._base._types import Checked, Column, Samples
from .._engines.store import Place, Store
from .._engines.training_set import TrainingSet, is_float_table
from .._model import Model
from .._spec.options import Options
from .._train.fit import Fit, fit
from ..kernels import Kernel
from ..kernels._program import Program
from ._cluster import ClusterError, Traffic, current_client, occupied, workers_of
from ._collections import projected, row_blocks
from ._partitions import PartitionedRows
from ._sharded_store import ShardedStore
from ._shards import Shards
from ._subproblems import SpreadSubproblems, StoreRecipe, runs_of_functions
from ._tables import KernelTables
from ._tasks import Shared
from ._training_set import PartitionedSet, check_kernel, load


class _OnCluster(Place):
    """Puts the rows on the cluster, and sees to it that they leave again."""

    takes_samples = False

    def __init__(self, cleanup: ExitStack, options: Options) -> None:
        self.client = current_client()
        self.sharded: ShardedStore | None = None
        self.traffic: Traffic | None = None
        self._cleanup = cleanup
        self._resources = (options.n_jobs, options.cache_size)
        self.deadline = time.perf_counter() + options.max_time

    def store(
        self,
        program: Program,
        X: Checked | PartitionedRows,
        data: TrainingSet,
        options: Options,  # noqa: ARG002
        threads: int,  # noqa: ARG002
    ) -> Store:
        if isinstance(X, PartitionedRows):
            return self._in_shards(program, X, data)
        workers = len(workers_of(self.client))
        runs = runs_of_functions(data.scheme.total_by_function(np.diff(data.class_starts)), workers)
        on_vectors = is_float_table(X) and all(kind != "lookup" for _, kind in program.measures)
        if len(runs) > 1 or not on_vectors:
            recipe = StoreRecipe(
                program, X, data.rows, data.class_starts, data.copies, *self._resources
            )
            shared = self._cleanup.enter_context(closing(Shared(self.client, recipe)))
            return SpreadSubproblems(self.client, shared, runs)
        partitions = PartitionedRows.from_memory(self.client, X, workers)
        self._cleanup.callback(partitions.release)
        partitions.load()
        return self._in_shards(program, partitions, data)

    def _in_shards(self, program: Program, X: PartitionedRows, data: TrainingSet) -> ShardedStore:
        kernel = KernelTables(program, X.layout, X.origin)
        shards = Shards(X, data, kernel, *self._resources)
        self._cleanup.push(lambda error, *_: shards.close(interrupted=error is not None))
        self.traffic = shards.traffic
        shards.build(self.deadline)
        self.sharded = ShardedStore(X, data, shards)
        return self.sharded

    def partitioned(self, X: Samples, kernel: Kernel) -> PartitionedRows:
        check_kernel(kernel)
        blocks = row_blocks(X, "X")
        workers_of(self.client)
        partitions = PartitionedRows(self.client, blocks, kernel, _data.feature_names(X))
        self._cleanup.callback(partitions.release)
        self.training_set = PartitionedSet
        return partitions


def _with_last_model(loss: ClusterError, model: Model, gap: float) -> ClusterError:
    message = f"A worker was lost, and its rows could not be brought back. {loss}"
    if len(model.support) == 0:  # nothing had been saved yet
        return ClusterError(message)
    objectives = ("dual_objective", "primal_objective", "duality_gap")
    unknown: dict[str, Any] = dict.fromkeys(objectives, math.nan)
    report = dataclasses.replace(model.report, status="stopped", gap=gap, **unknown)
    error = ClusterError(
        f"{message} The fit as it was last saved is in this error's `model`, and in the estimator: "
        "with warm_start=True, the next fit goes on from it."
    )
    error.model = model._with(report=report, sigmoids=None)
    return error


def fit_on_cluster(
    X: Samples,
    y: Column | None,
    kernel: Kernel,
    options: Options,
    *,
    sample_weight: Column | None,
    warm_start: Model | None,
) -> tuple[Fit, Traffic | None]:
    """`fit`, on the current client's cluster."""
    if options.device != "cpu":
        raise ValueError("The estimators of svmcore.distributed train with device='cpu' only.")
    with ExitStack() as cleanup:
        place = _OnCluster(cleanup, options)
        cleanup.enter_context(occupied(place.client))
        if dask.is_dask_collection(X):
            X, y, sample_weight = projected(X, y, sample_weight)
            X = place.partitioned(X, kernel)
            y, sample_weight = load(X, y=y, sample_weight=sample_weight)
        else:
            y, sample_weight = dask.compute(y, sample_weight, traverse=False)
        options = options.replace(max_time=place.deadline - time.perf_counter())
        found = fit(
            X, y, kernel, options, sample_weight=sample_weight, warm_start=warm_start, place=place
        )
    sharded = place.sharded
    if sharded is not None and sharded.loss is not None:
        raise _with_last_model(sharded.loss, found.model, sharded.gap_at_loss) from sharded.loss
    return found, place.traffic
