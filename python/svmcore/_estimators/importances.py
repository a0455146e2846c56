"""`feature_importances_`, for the estimators that can learn a scale for each feature."""

from typing import Any

from sklearn.exceptions import NotFittedError

from .._base._types import Floats
from .base import ModelEstimator


class WithImportances(ModelEstimator):
    def _keep_importances(self, importances: Floats | None, X: Any) -> None:
        self.__dict__.pop("_importances", None)
        if importances is not None:  # the labels as a list, so that a pickle needs no pandas
            self._importances = importances, X.columns.tolist() if hasattr(X, "iloc") else None

    @property
    def feature_importances_(self) -> Any:
        """Shape (n_features,): each learnt scale times its column's spread, as shares of their sum.

        After a fit on a pandas frame it is a Series, with the names of the columns.
        """
        if "_importances" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} has no feature_importances_: it has learnt no scales."
            )
        values, labels = self._importances
        if labels is None:
            return values.copy()
        import pandas as pd

        return pd.Series(values, labels, copy=True)
