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


class Estimator(Protocol):
    """An estimator, a search or a pipeline in the manner of scikit-learn."""

    def get_params(self, deep: bool = ...) -> Mapping[str, object]: ...


if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import sparray, spmatrix

    Sparse: TypeAlias = sparray | spmatrix
    DataFrame: TypeAlias = pd.DataFrame
else:
    Sparse = DataFrame = Shaped  # SciPy and pandas are loaded only by those who use them

# A table that `_data.vectors` has checked: a float array, or canonical CSR.
Features: TypeAlias = np.ndarray | Sparse
# A table of numbers, a kernel matrix, strings, objects for a kernel function, or columns by name.
Samples: TypeAlias = ArrayLike | Shaped | Sequence[object] | Mapping[str, object]
# Samples that a kernel has accepted. A list holds strings, records, or a function's own objects.
Checked: TypeAlias = Features | DataFrame | list[Any]
# Features as the core reads them: an array, or CSR's values, indices, row starts and width.
Table: TypeAlias = np.ndarray | tuple[np.ndarray, np.ndarray, np.ndarray, int]
# One label, number, weight or group for each sample.
Column: TypeAlias = ArrayLike | Shaped | Sequence[object]
ClassWeight: TypeAlias = Mapping[Any, float] | str | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
