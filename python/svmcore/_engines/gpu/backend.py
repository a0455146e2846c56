"""One kernel on one training set, on a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._device.device import Device
from ..._device.gram import Gram
from ..._spec.options import Options
from ...kernels._program import Program
from ..seam import Backend, HostKernel, SubproblemStart
from ..store import Place
from ..training_set import TrainingSet
from .rows import DeviceRows
from .sums import RunningSums

_BYTES_PER_ROW = 256  # sums, offsets and the scratch space of a sort
_STEEPEST_FLOAT32 = 1e4  # a bound on γ ‖x‖², by which rounding errors are multiplied
_NARROWEST_CACHED = 16  # with fewer features, computing a value costs no more than storing it


class DeviceBackend(Backend):
    def __init__(
        self, device: Device, cache_size: float | None, program: Program, X: Any, data: TrainingSet
    ) -> None:
        self._gram = gram = Gram(device, program, X, data.rows, _BYTES_PER_ROW)
        self.class_starts = data.class_starts
        self.working_set = self.whole_tile = device.working_set

        self._cache_bytes = gram.spare_bytes * 3 // 4  # the rest is left for fragmentation
        if cache_size is not None:
            self._cache_bytes = int(min(self._cache_bytes, cache_size * 2**20))
        if sum(table.shape[0] for table in gram.reference) < _NARROWEST_CACHED:
            self._cache_bytes = 0

        steepness = np.nan_to_num(gram.formula.steepness, posinf=0)
        exponents = steepness @ gram.selves
        self.host_kernel = HostKernel(
            tables=program.tables(X, X),
            code=program.code,
            rows=data.rows,
            copies=data.copies,
            least_exponent=gram.expanded_exponent,
        )
        numbers = [number for step in gram.formula.steps for number in (step.a, step.b)]
        sizes = np.abs([np.abs(gram.diagonal).max(), *gram.selves.max(axis=1), *numbers])
        if any(step.op == "tanimoto" for step in gram.formula.steps):  # short rows count as much
            sizes = np.append(sizes, gram.selves)
        magnitude = np.abs(np.log10(sizes[sizes > 0])).max(initial=0)
        self.fits_float32 = bool(magnitude < 25)
        self.suits_float32 = bool(magnitude < 12 and exponents.max() <= _STEEPEST_FLOAT32)

    def open(self, start: SubproblemStart) -> DeviceRows:
        gram = self._gram
        sums = RunningSums(gram, start.members, start.precision, start.known, self._cache_bytes)
        return DeviceRows(gram.device, start, sums)

    @property
    def computed(self) -> int:  # type: ignore[override]
        return self._gram.computed

    @property
    def reused(self) -> int:  # type: ignore[override]
        return self._gram.reused


@dataclass(frozen=True)
class OnDevice(Place):
    device: Device

    def store(
        self,
        program: Program,
        X: Any,
        data: TrainingSet,
        options: Options,
        threads: int,  # noqa: ARG002
    ) -> DeviceBackend:
        return DeviceBackend(self.device, options.cache_size, program, X, data)
