"""What the solver needs of a device, written against an array namespace.

All other code in this package uses only what NumPy, CuPy and the array API standard have in common.
The four operations on blocks are the plain twins of what `CudaDevice` does in fused kernels.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self, cast

import numpy as np
from numpy.typing import DTypeLike

from .._base import _resources
from .formula import Array, Formula, Namespace, Term

REMEDY = "Free some of its memory, use fewer rows or features, or pass device='cpu'."


class Device:
    """NumPy in the place of a GPU, on which the checks run. Subclasses bring other namespaces."""

    xp = cast(Namespace, np)
    name = "the host"
    block_bytes = 2**25  # working memory beyond this makes nothing faster
    working_set = 512

    @contextmanager
    def session(self) -> Iterator[Self]:
        """All use of the device happens inside this."""
        with np.errstate(all="ignore"):  # a GPU is silent too; results are checked for overflow
            yield self

    def free_bytes(self) -> int:
        return _resources.available_memory()

    def put(self, array: np.ndarray) -> np.ndarray:
        """A copy on the device. It may be made later, so `array` must stay as it is."""
        return np.array(array, order="C")

    def get(self, array: np.ndarray) -> np.ndarray:
        """A host copy. It waits for the device, so a round makes few of these."""
        return np.array(array)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.xp.empty(shape, dtype=dtype)

    def concat(self, arrays: Sequence[Array]) -> Array:
        return self.xp.concatenate(arrays)

    def scatter(self, array: Array, places: np.ndarray, values: Array) -> None:
        """array[places] = values, for distinct places."""
        array[self.put(places)] = values

    def zeros(self, *shape: int) -> Array:
        array = self.empty(shape, self.xp.float64)
        array[...] = 0.0
        return array

    def take(self, array: Array, places: np.ndarray, axis: int = 0) -> Array:
        return self.xp.take(array, self.put(places), axis=axis)

    def require(self, needed: int, purpose: str) -> int:
        """Returns the bytes that are to spare."""
        free = self.free_bytes()
        if needed > free:
            raise MemoryError(
                f"{purpose} needs about {needed / 2**20:,.1f} MB on {self.name}, which has "
                f"{free / 2**20:,.1f} MB free. {REMEDY}"
            )
        return free - needed

    # Tables have a row for each feature. Blocks have a row for each source.

    def products(self, sources: Array, targets: Array) -> Array:
        return sources.T @ targets

    def sum_terms(self, term: Term, sources: Array, targets: Array) -> Array:
        block = term.arrays(self.xp, sources[0, :][:, None], targets[0, :])
        for feature in range(1, sources.shape[0]):
            block += term.arrays(self.xp, sources[feature, :][:, None], targets[feature, :])
        return block

    def finish(
        self,
        formula: Formula,
        blocks: Sequence[Array],
        expanded: tuple[bool, ...],
        source_extras: Array,
        target_extras: Array,
    ) -> Array:
        """Kernel values from a block for each quantity. The blocks may be overwritten.

        An `expanded` block holds x·z, where its quantity is ‖x‖² + ‖z‖² - 2 x·z.
        """
        xp = self.xp

        def both_selves(row: int) -> Array:
            return source_extras[row, :][:, None] + target_extras[row, :]

        def distance(row: int, products: Array) -> Array:
            value = both_selves(row) - 2 * products
            return xp.where(value < 0, xp.zeros_like(value), value)

        def normalize(row: int, top: Array) -> Array:
            return top * source_extras[row, :][:, None] * target_extras[row, :]

        quantities = [
            distance(q, block) if expanded[q] else block for q, block in enumerate(blocks)
        ]
        return formula.run(xp, quantities, both_selves, normalize)

    def add_rows(self, sums: Array, block: Array, rows: np.ndarray, amounts: np.ndarray) -> None:
        """sums += amounts @ block[rows], in float64."""
        sums += self.put(amounts) @ self.xp.asarray(self.take(block, rows), dtype=self.xp.float64)
