"""`SVCCV` and `SVRCV`."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._base import _checks
from .._estimators.kernel import SVC, SVR, _KernelClassifier, _KernelRegressor
from ._fold_fit import FoldFit
from ._results import out_of_fold_values
from ._space import as_list
from ._study import Study
from ._tuning import Tuner


class SVCCV(Tuner, _KernelClassifier):
    """`SVC` with C and the kernel's parameters chosen by cross-validation.

    A parameter with a list gets exactly those values. One without gets a range from the data,
    which is searched coarse to fine, and widened where its edge wins. The winner is refitted on
    all rows.

    Parameters
    ----------
    probability : bool
        As in `SVC`. `predict` is then the most probable class, and candidates are scored by it.

    Attributes
    ----------
    oof_decision_function_ : ndarray of the shape that `decision_function` gives
        The winner's value for each training row, from the fold that held it out. It is the mean
        if several did, and NaN if none did.
    """

    __module__ = "svmcore"
    _task = "svc"
    _plain = SVC
    probability: bool

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        kernel: Any = "rbf",
        cv: Any = 5,
        scoring: Any = None,
        kernel_params: Any = None,
        degree: int = 3,
        coef0: float = 0.0,
        refit: bool | str = True,
        halving: bool = False,
        return_train_score: bool = False,
        loss: str = "hinge",
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        tol: float = 1e-3,
        max_iter: int = -1,
        max_time: float | None = None,
        shrinking: bool = True,
        precision: str = "auto",
        cache_size: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Search, and refit the winner.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,)
            Labels of any sortable type.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row. Weights count in the scores too.
        groups : array-like of shape (n_samples,), optional
            Passed on to `cv`.
        **params
            With metadata routing, what the scorers and `cv` request, as in `GridSearchCV`.

        Returns
        -------
        self
        """
        self._check_output_options()
        _checks.flag("probability", self.probability)
        return self._tune(X, y, sample_weight, groups, params)

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit]) -> None:
        shape = self.decision_function_shape
        self.oof_decision_function_ = out_of_fold_values(study, fits, shape)

    @available_if(lambda self: self.probability or "_calibrated" in vars(self))
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class. It needs `probability=True`, or a scorer that read them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Samples of the kind that `fit` was given. With a precomputed kernel, their kernel
            values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        if "_calibrated" not in vars(self):
            return np.asarray(super().predict_proba(X))
        self._model_for(X)
        return self._calibrated.predict_proba(X, n_jobs=self.n_jobs)


class SVRCV(Tuner, _KernelRegressor):
    """`SVR` with C, epsilon and the kernel's parameters chosen by cross-validation.

    A parameter with a list gets exactly those values. One without gets a range from the data,
    which is searched coarse to fine, and widened where its edge wins. The winner is refitted on
    all rows.

    Parameters
    ----------
    epsilons : list of float, or None
        The values of epsilon to try. None takes a range from the spread of y.

    Attributes
    ----------
    oof_prediction_ : ndarray of shape (n_samples,)
        The winner's prediction for each training row, from the fold that held it out. It is the
        mean if several did, and NaN if none did.
    """

    __module__ = "svmcore"
    _task = "svr"
    _plain = SVR

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        kernel: Any = "rbf",
        cv: Any = 5,
        scoring: Any = None,
        epsilons: Any = None,
        kernel_params: Any = None,
        degree: int = 3,
        coef0: float = 0.0,
        refit: bool | str = True,
        halving: bool = False,
        return_train_score: bool = False,
        tol: float = 1e-3,
        max_iter: int = -1,
        max_time: float | None = None,
        shrinking: bool = True,
        precision: str = "auto",
        cache_size: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Search, and refit the winner.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row. Weights count in the scores too.
        groups : array-like of shape (n_samples,), optional
            Passed on to `cv`.
        **params
            With metadata routing, what the scorers and `cv` request, as in `GridSearchCV`.

        Returns
        -------
        self
        """
        return self._tune(X, y, sample_weight, groups, params)

    def _costs(self) -> dict[str, list[Any] | None]:
        values = as_list("epsilons", vars(self)["epsilons"])
        for value in values or ():
            _checks.number("epsilons", value, at_least=0)
        return super()._costs() | {"epsilon": values}

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit]) -> None:
        self.oof_prediction_ = out_of_fold_values(study, fits, "ovo")
