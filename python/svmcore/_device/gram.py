"""Blocks of kernel values on a device."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._base._types import Checked, Table
from ..kernels._program import Program
from .device import Device
from .formula import TERMS, Array, Formula
from .tables import Frame

# ‖x‖² + ‖z‖² - 2 x·z cancels, which puts an error of about ε γ ‖x‖² into exp(-γ distance). Beyond
# these values of γ ‖x‖², and under a root, distances are summed from the differences instead.
_HARMLESS_EXPONENT = {"float32": 50, "float64": 200}
_MOST_SOURCES = 2**15  # in a block; a CUDA grid has fewer than 2**16 rows
_SMALLEST_BLOCK = 2**20  # bytes


@dataclass(frozen=True)
class Points:
    """Rows that are ready for the kernel. Each array has a column for each of them."""

    tables: list[Array]  # by quantity
    extras: Array
    precision: str

    def __len__(self) -> int:
        return int(self.extras.shape[1])

    def take(self, device: Device, positions: np.ndarray) -> "Points":
        places = device.put(positions)
        *tables, extras = (device.xp.take(a, places, axis=1) for a in (*self.tables, self.extras))
        return Points(tables, extras, self.precision)


class Gram:
    """A kernel, and the reference rows that it is centred on: training rows or support vectors."""

    def __init__(
        self, device: Device, program: Program, X: Checked, rows: np.ndarray, bytes_per_row: int
    ) -> None:
        """`bytes_per_row` is what the caller will need beside the points themselves."""
        if any((kind, True) not in TERMS for _, kind in program.measures):
            raise ValueError(
                f"A precomputed kernel or a kernel function cannot run on {device.name}. Use "
                "kernel objects from svmcore.kernels, or pass device='cpu'."
            )
        self.device = device
        self.formula = Formula(program)
        self.computed = 0  # kernel values, like the next
        self.reused = 0
        self._views = [view for view, _ in program.measures]
        tables = program.tables(X, X)
        self._frames = [Frame(kind, tables[view], rows) for view, kind in program.measures]

        # The uploaded rows, the active ones, and three more copies while others are being prepared.
        widths = [self._frames[quantity.measure].width for quantity in self.formula.quantities]
        uploaded = sum(frame.width for frame in self._frames)
        self.point_bytes = 8 * (2 * uploaded + 2 * sum(widths) + max(widths))
        self._value_bytes = 8 * (2 * len(widths) + 4)  # blocks, and the plain twins' temporaries
        least_block = max(_SMALLEST_BLOCK, self._value_bytes * len(rows))
        sparse = any(frame.is_sparse for frame in self._frames)
        spare = device.require(
            len(rows) * (self.point_bytes + bytes_per_row) + least_block,
            f"Holding {len(rows):,} {'sparse ' * sparse}rows as a dense table of {max(widths):,} "
            "columns",
        )
        self._block_bytes = max(least_block, min(spare // 4, device.block_bytes))
        self.spare_bytes = spare + least_block - self._block_bytes

        self.reference = self.upload(tables, rows)
        self._measure_reference()

    def upload(self, tables: Sequence[Table], rows: np.ndarray) -> list[Array]:
        frames = zip(self._frames, self._views, strict=True)
        return [frame.upload(self.device, tables[view], rows) for frame, view in frames]

    def _centred(self, uploaded: Sequence[Array], index: int) -> Array:
        """A quantity's table, moved to the origin if that leaves its value as it is."""
        quantity = self.formula.quantities[index]
        if not quantity.is_distance or quantity.kind == "harmonic":
            return uploaded[quantity.measure]
        centre = self.device.put(self._frames[quantity.measure].centre)
        centred: Array = uploaded[quantity.measure] - centre[:, None]
        return centred

    def _self_similarity(self, table: Array, index: int) -> Array:
        quantity, xp = self.formula.quantities[index], self.device.xp
        if quantity.kind == "product":
            return xp.sum(table * table, axis=0)
        return xp.sum(xp.abs(table) if quantity.is_distance else table, axis=0)

    def _measure_reference(self) -> None:
        device, formula = self.device, self.formula
        indices = range(len(formula.quantities))
        selves = [self._self_similarity(self._centred(self.reference, q), q) for q in indices]
        self.diagonal = device.get(formula.diagonal(device.xp, selves)[0])
        self.selves = np.abs(device.get(device.xp.stack(selves)))
        if not (np.abs(self.diagonal).max() < 1e300 and self.selves.max() < 1e307):
            raise ValueError(
                "the kernel overflows float64 on X: scale the features, or lower gamma or degree"
            )
        self._expanded = {
            precision: tuple(
                quantity.kind == "product"
                and quantity.is_distance
                and math.isfinite(formula.steepness[q])
                and formula.steepness[q] * float(self.selves[q].max()) <= harmless
                for q, quantity in enumerate(formula.quantities)
            )
            for precision, harmless in _HARMLESS_EXPONENT.items()
        }

    @property
    def expanded_exponent(self) -> float:
        """The largest γ (‖x‖² + ‖z‖²) at which a float64 distance is taken from a product."""
        expanded = np.flatnonzero(self._expanded["float64"])
        exponents = np.take(self.formula.steepness, expanded) * self.selves[expanded].max(axis=1)
        return 2 * float(exponents.max(initial=0))

    def prepare(self, uploaded: Sequence[Array], precision: str) -> Points:
        xp = self.device.xp
        dtype = getattr(xp, precision)
        tables, selves = [], []
        for q, quantity in enumerate(self.formula.quantities):
            # Differences of the original numbers are exact, and centring could only round them.
            centre = precision == "float32" or self._expanded[precision][q]
            table = self._centred(uploaded, q) if centre else uploaded[quantity.measure]
            selves.append(self._self_similarity(table, q))
            tables.append(xp.asarray(table, dtype=dtype))
        extras = self.formula.diagonal(xp, selves)[1]
        return Points(tables, xp.asarray(extras, dtype=dtype), precision)

    def points(self, members: np.ndarray, precision: str) -> Points:
        """Some of the reference rows."""
        return self.prepare([self.device.take(t, members, 1) for t in self.reference], precision)

    def block(self, sources: Points, targets: Points) -> Array:
        """Kernel values, with a row for each source."""
        device, expanded = self.device, self._expanded[sources.precision]
        blocks = []
        for q, quantity in enumerate(self.formula.quantities):
            term = TERMS.get((quantity.kind, quantity.is_distance))
            tables = sources.tables[q], targets.tables[q]
            if term is None or expanded[q]:
                blocks.append(device.products(*tables))
            else:
                blocks.append(device.sum_terms(term, *tables))
        self.computed += len(sources) * len(targets)
        return device.finish(self.formula, blocks, expanded, sources.extras, targets.extras)

    @property
    def widest_block(self) -> int:
        """The most targets for which one source's kernel values fit the working memory."""
        return self._block_bytes // self._value_bytes

    def parts(self, sources: int, targets: int) -> Iterator[slice]:
        """Cuts the sources so that each part's block fits the working memory."""
        affordable = self._block_bytes // (self._value_bytes * targets + self.point_bytes)
        step = min(max(affordable, 1), _MOST_SOURCES)
        return (slice(first, min(first + step, sources)) for first in range(0, sources, step))

    def add_products(
        self, sums: Array, targets: Points, members: np.ndarray, amounts: np.ndarray
    ) -> None:
        """sums += amounts @ k(these reference rows, targets)."""
        for part in self.parts(len(members), len(targets)):
            block = self.block(self.points(members[part], targets.precision), targets)
            self.device.add_rows(sums, block, np.arange(block.shape[0]), amounts[part])
