"""What every estimator shares: its fitted state is one `Model`, in `model_`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d, validate_data

from .. import _data, _gpu
from .._model import Model
from ..kernels import Kernel


class ModelEstimator(BaseEstimator):
    model_: Model
    n_jobs: int | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Pickles then name `svmcore.SVC`, which stays, and not a private module, which may move.
        if cls.__module__.startswith(f"{__package__}.") and not cls.__name__.startswith("_"):
            cls.__module__ = "svmcore"

    def _store(self, arguments: dict[str, Any]) -> None:
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = getattr(self, "kernel", None) == "precomputed"
        tags.input_tags.pairwise = precomputed
        tags.input_tags.sparse = not precomputed
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Kernels are immutable, so `kernel__gamma` puts a new kernel in place."""
        kernel = params.get("kernel", getattr(self, "kernel", None))
        nested = [name for name in params if name.startswith("kernel__")]
        if nested and isinstance(kernel, Kernel):
            changes = {name.removeprefix("kernel__"): params.pop(name) for name in nested}
            params["kernel"] = kernel.replace(**changes)
        elif nested and isinstance(kernel, str):
            raise ValueError(f"{nested[0]!r} needs a kernel object, but kernel is {kernel!r}.")
        super().set_params(**params)
        return self

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )
        return self.model_

    @staticmethod
    def _column(y: Any) -> Any:
        """y, with scikit-learn's warning if it came as a column."""
        y = _gpu.on_host(y)
        if y is None or _data.is_sparse(y):
            return y
        array = np.asarray(y)
        return column_or_1d(array, warn=True) if array.shape[1:] == (1,) else y

    def _adopt(self, model: Model, X: Any) -> None:
        """Take `model`, trained on X, as the fitted state."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("n_features_in_", None)
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True)
        if model.n_features is not None:
            self.n_features_in_ = model.n_features
        self.model_ = model

    def _model_for(self, X: Any) -> Model:
        """The model, once X has the columns that scikit-learn's conventions ask for."""
        model = self._model
        shape: tuple[int, ...] = getattr(X, "shape", ())
        named = hasattr(X, "columns") or model.feature_names is not None
        wrong_width = len(shape) == 2 and model.n_features not in (None, shape[1])
        if wrong_width and not named:
            model.kernel._accept(X, "X", 1)  # as in scikit-learn, bad values are reported first
        if named or wrong_width:
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=len(shape) == 2)
        return model

    @property
    def intercept_(self) -> np.ndarray:
        return self._model.intercept
