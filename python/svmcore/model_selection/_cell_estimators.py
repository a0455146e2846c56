"""The estimators that train one machine for each cell of space."""

import time
from typing import Self

import numpy as np

from .._base import _checks
from .._base._advice import Advice
from .._base._types import ClassWeight, Column, Samples, Seed
from .._estimators.importances import WithImportances
from .._estimators.kernel_base import KernelClassifier, KernelEstimator, KernelRegressor
from .._model import Model
from .._spec.options import Options
from .._train.cells import CellFit, fit_cells
from ..kernels._names import KernelLike, as_kernel
from ._cell_choice import Choice, Request, choose
from ._space import KernelChoice, kernel_choices

FAMILIES = ["rbf", "laplacian"]  # the kernels that get learnt scales


class CellEstimator(WithImportances, KernelEstimator):
    """Of `kernel`, `C`, `gamma` and `epsilon`, those that are None are chosen."""

    kernel: KernelLike | None
    C: float | None
    gamma: float | str | None
    cell_size: int

    def _options(self, **instead: object) -> Options:
        return super()._options(C=1.0 if self.C is None else self.C, **instead)

    def _request(self, options: Options) -> Request:
        """A gamma is meant for the columns as they are, and for RBF unless a kernel is named."""
        names = ("C", "epsilon") if options.task.is_regression else ("C",)
        costs = {n: None if getattr(self, n) is None else getattr(options, n) for n in names}
        if self.gamma is None and isinstance(self.kernel, str | None):
            given = FAMILIES if self.kernel is None else [self.kernel]
            kernels = kernel_choices(given, None, None, self.degree, self.coef0)
            return Request(kernels=kernels, learns_scales=given[0] in FAMILIES, costs=costs)
        gamma = "scale" if self.gamma is None else self.gamma
        kernel = as_kernel(
            "rbf" if self.kernel is None else self.kernel, gamma, self.degree, self.coef0
        )
        return Request(kernels=[KernelChoice(kernel, kernel, {})], learns_scales=False, costs=costs)

    def _choose_and_train(
        self, X: Samples, y: Column | None, weights: Column | None, options: Options, began: float
    ) -> tuple[Choice, CellFit]:
        chosen = choose(X, y, weights, self._request(options), options, began)
        options = chosen.applied_to(options)
        return chosen, fit_cells(X, y, chosen.kernel, options, sample_weight=weights, began=began)

    def fit(self, X: Samples, y: Column | None, sample_weight: Column | None = None) -> Self:
        """Choose what was not given, divide the rows into cells, and train a machine on each.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            A float array is read in place, so it may be a memory map.
        y : array-like of shape (n_samples,)
            Labels of any sortable type, or the targets of a regression.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k means k copies of the row.

        Returns
        -------
        self
        """
        began, y = time.perf_counter(), self._column(y)
        _checks.integer("cell_size", self.cell_size, at_least=2)  # the options allow None
        options = self._options()
        chosen, found = self._choose_and_train(X, y, sample_weight, options, began)
        self.best_params_ = {"kernel": chosen.kernel, **chosen.costs}
        self._keep_importances(chosen.importances, X)
        self._adopt(found.model, X)
        self.shape_fit_ = found.shape
        if found.model.classes is not None:
            self.class_weight_ = found.class_factors
        found.warn()
        if chosen.cut_short and found.advice is None:
            message = "max_time cut the choice of the parameters short. Raise max_time."
            Advice(message, about_convergence=True).warn()
        return self

    @classmethod
    def from_model(cls, model: Model, **params: object) -> Self:
        """A fitted estimator around a model with cells. See `SVC.from_model`.

        Parameters
        ----------
        model : Model
            Of this estimator's task.
        **params
            Parameters of the estimator.

        Returns
        -------
        A fitted estimator of this class
        """
        estimator = super().from_model(model, **params)
        if model.cell_sizes is None:
            plain = cls.__name__.removeprefix("Cell")
            raise ValueError(f"This model has no cells, so use {plain}.from_model.")
        return estimator

    def _not_with_cells(self) -> np.ndarray:
        """Not available: each cell has its own."""
        raise AttributeError("A model with cells has coefficients and sigmoids only for each cell.")

    dual_coef_ = coef_ = property(_not_with_cells)

    @property
    def intercept_(self) -> np.ndarray:
        """Shape (n_cells, n_functions): b of each decision function in each cell."""
        return self._model.intercept

    @property
    def n_cells_(self) -> int:
        """The number of cells. `model_.cell_sizes` has the rows that each was trained on."""
        return len(self._model.intercept)

    @property
    def n_iter_(self) -> int:
        """The solver's steps in all cells."""
        return self._model.report.iterations

    @property
    def fit_status_(self) -> int:
        """0 if every cell met `tol`, and otherwise 1. `model_.report.status` says why."""
        return super().fit_status_


class CellSVC(CellEstimator, KernelClassifier):
    """Classification in time linear in the rows: one exact SVM for each cell of space.

    The space is cut into cells with equal numbers of rows. Each cell's machine is also trained on
    the nearest rows of its neighbours, and each prediction comes from the cell that it lies in.
    The model is not the optimum of `SVC`: its status is "cells_converged" if every cell met `tol`.

    What is given is used as given. Of `kernel`, `gamma` and `C`, those that are None are chosen on
    a part of the rows, so the columns may be in any units.

    Parameters
    ----------
    cell_size : int, default=5000
        The most distinct rows in a cell, before it borrows three tenths as many. Smaller cells are
        faster. Larger ones come closer to `SVC`, which matters most with many features.
    C : float or None, default=None
        The factor of the summed loss beside ½‖w‖² in each cell.
    kernel : str, Kernel, function or None, default=None
        Any kernel on vectors, as for `SVC`. None is "rbf" if `gamma` is given, and otherwise the
        better of "rbf" and "laplacian".
    degree : int, default=3
        The degree of `kernel="poly"`.
    gamma : float, "scale", "auto" or None, default=None
        As for `SVC`, and the same in all cells. If it is None, those two kernels also get a learnt
        scale for each feature.
    coef0 : float, default=0.0
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    probability : bool, default=False
        Fit class probabilities by cross-validation in each cell. `predict` is then their argmax.
    tol : float, default=0.001
        The largest violation of the optimality conditions that any cell may be left with.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows, for all cells together. None is a quarter of the
        available memory.
    class_weight : dict, "balanced" or None, default=None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total
        over the whole data.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps for each pair of classes in each cell. -1 leaves only the built-in limit.
    decision_function_shape : {"ovr", "ovo"}, default='ovr'
        With many classes, `decision_function` gives a column for each class or for each pair.
    break_ties : bool, default=False
        Settle tied votes by the summed margins, not for the first class.
    random_state : int, NumPy generator or None, default=None
        Draws the rows on which parameters are chosen, and the folds for `probability`.
    loss : {"hinge", "squared_hinge"}, default='hinge'
        Whether each slack counts as it is or squared.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
    max_time : float or None, default=None
        The most seconds for the fit, of which the choice of parameters may take three tenths. If
        they run out, the fit warns, and each unfinished cell keeps the machine of a sample.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`. The other fitted attributes are read-only views of it.
    best_params_ : dict
        The kernel, with its gamma and any scales, and the other parameters that were chosen or
        given. Passed to another estimator, they spare it the choice.
    n_features_in_ : int
        The width of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    shape_fit_ : tuple of int
        The shape of the training data.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` came to for each class.
    """

    __module__ = "svmcore"
    _task = "svc"
    probA_ = probB_ = property(CellEstimator._not_with_cells)  # noqa: N815

    def __init__(
        self,
        *,
        cell_size: int = 5000,
        C: float | None = None,
        kernel: KernelLike | None = None,
        degree: int = 3,
        gamma: float | str | None = None,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: ClassWeight = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        loss: str = "hinge",
        n_jobs: int | None = None,
        precision: str = "auto",
        max_time: float | None = None,
    ) -> None:
        self.cell_size = cell_size
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.loss = loss
        self.n_jobs = n_jobs
        self.precision = precision
        self.max_time = max_time


class CellSVR(CellEstimator, KernelRegressor):
    """Regression in time linear in the rows: one exact SVM for each cell of space.

    The cells are those of `CellSVC`. The model is not the optimum of `SVR`, and its predictions
    may jump a little from one cell to the next.

    What is given is used as given. Of `kernel`, `gamma`, `C` and `epsilon`, those that are None are
    chosen on a part of the rows, so the columns and y may be in any units.

    Parameters
    ----------
    cell_size : int, default=5000
        The most distinct rows in a cell, before it borrows three tenths as many. Smaller cells are
        faster. Larger ones come closer to `SVR`, which matters most with many features.
    kernel : str, Kernel, function or None, default=None
        Any kernel on vectors, as for `SVR`. None is "rbf" if `gamma` is given, and otherwise the
        better of "rbf" and "laplacian".
    degree : int, default=3
        The degree of `kernel="poly"`.
    gamma : float, "scale", "auto" or None, default=None
        As for `SVR`, and the same in all cells. If it is None, those two kernels also get a learnt
        scale for each feature.
    coef0 : float, default=0.0
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    tol : float, default=0.001
        The largest violation of the optimality conditions that any cell may be left with. If any
        parameter is chosen and y spreads by less than 1/8, it shrinks in proportion.
    C : float or None, default=None
        The factor of the summed loss beside ½‖w‖² in each cell.
    epsilon : float or None, default=None
        Errors up to this size, in the unit of y, cost nothing.
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows, for all cells together. None is a quarter of the
        available memory.
    verbose : bool or int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps in each cell. -1 leaves only the built-in limit.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
    max_time : float or None, default=None
        The most seconds for the fit, of which the choice of parameters may take three tenths. If
        they run out, the fit warns, and each unfinished cell keeps the machine of a sample.
    random_state : int, NumPy generator or None, default=None
        Draws the rows on which parameters are chosen.

    Attributes
    ----------
    model_ : Model
        The trained model, with its `report`. The other fitted attributes are read-only views of it.
    best_params_ : dict
        The kernel, with its gamma and any scales, and the other parameters that were chosen or
        given. Passed to another estimator, they spare it the choice.
    n_features_in_ : int
        The width of the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    shape_fit_ : tuple of int
        The shape of the training data.
    """

    __module__ = "svmcore"
    _task = "svr"

    def __init__(
        self,
        *,
        cell_size: int = 5000,
        kernel: KernelLike | None = None,
        degree: int = 3,
        gamma: float | str | None = None,
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float | None = None,
        epsilon: float | None = None,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        precision: str = "auto",
        max_time: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.cell_size = cell_size
        self.random_state = random_state
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.precision = precision
        self.max_time = max_time
