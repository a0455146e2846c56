"""Names for the types of arrays, and of what callers pass."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Booleans: TypeAlias = NDArray[np.bool_]


class Shaped(Protocol):
    """A sparse matrix, a data frame, or an array of another library."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

    Sparse: TypeAlias = sparray | spmatrix
else:
    Sparse = Shaped  # SciPy is loaded only by those who use it

# A table that `_data.vectors` has checked: a float array, or canonical CSR.
Features: TypeAlias = np.ndarray | Sparse
# A table of numbers, a kernel matrix, strings, objects for a kernel function, or columns by name.
Samples: TypeAlias = ArrayLike | Shaped | Sequence[object] | Mapping[str, object]
# One label, number, weight or group for each sample.
Column: TypeAlias = ArrayLike | Shaped | Sequence[object]
ClassWeight: TypeAlias = Mapping[Any, float] | str | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
