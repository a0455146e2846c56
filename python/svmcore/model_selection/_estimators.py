"""`SVCCV` and `SVRCV`."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._base import _checks
from .._base._types import ClassWeight, Column, Samples, Seed
from .._engines.training_set import TrainingSet
from .._estimators.kernel import SVC, SVR
from .._estimators.kernel_base import KernelClassifier, KernelRegressor
from ..kernels._names import KernelLike
from ._fold_fit import FoldFit
from ._folds import Folds
from ._metrics import Metrics
from ._results import out_of_fold_values
from ._space import as_list
from ._study import Study
from ._threshold import tune_threshold, warn_of_missed_classes
from ._tuning import Tuner

Grid: TypeAlias = Mapping[str, Column | None]


class SVCCV(Tuner, KernelClassifier):
    """`SVC` with C and the kernel's parameters chosen by cross-validation.

    A parameter with a list gets exactly those values. One without gets a range from the data,
    which is searched coarse to fine, and widened where its edge wins. The winner is refitted on
    all rows.

    Parameters
    ----------
    Cs : list of float, or None, default=None
        The values of C to try. None takes a range from the data.
    gammas : list of float, or None, default=None
        The values for the kernel's gamma; in a combination, for each gamma that is left at
        "scale". None takes a range from the data.
    kernel : str, Kernel, function, or a list of them to choose from, default='rbf'
        As in `SVC`. A gamma that a kernel object gives as a number is searched only on request.
    cv : int, splitter or iterable of (train, test), default=5
        As in `GridSearchCV`: a number gives folds that are not shuffled, and are stratified if
        there are classes.
    scoring : str, scorer, a list or dict of them, or None, default=None
        None is accuracy, or R² for regression. With several, `refit` names the one that decides.
    kernel_params : dict, a list with one for each kernel, or None, default=None
        Lists of values, under the names of the kernel's `get_params`. None in place of a list
        searches around the kernel's own value.
    degree : int, default=3
        The degree of `kernel="poly"`.
    coef0 : float, default=0.0
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    refit : bool or str, default=True
        Fit the winner on all rows, so that this estimator can predict.
    halving : bool, default=False
        Try candidates on subsamples first, and go on with the best third on thrice the rows.
        It has no effect below 3,000 rows.
    learn_scales : bool, default=False
        Learn a scale for each feature, in each fold from its training rows alone. The kernel is
        tried with them and without, and if the columns are in different units also standardised.
    learn_weights : bool, default=False
        Learn the weights of a `kernel` that is a sum, in the same way. Any that it has are ignored.
    return_train_score : bool, default=False
        Score the training rows too.
    loss : {"hinge", "squared_hinge"}, default='hinge'
        Whether each slack counts as it is or squared.
    multi_class : {"ovo", "ovr"}, default='ovo'
        Train many classes one against one, or each against the rest.
    probability : bool, default=False
        As in `SVC`. `predict` is then the most probable class, and candidates are scored by it.
    threshold : "tune" or None, default=None
        "tune" gives the winner the threshold that scores best on its out-of-fold values. It needs
        two classes, or many labels, which then share it. If the scorer reads no labels, the
        threshold is chosen for F1 under average precision, and otherwise for balanced accuracy.
    class_weight : dict, "balanced" or None, default=None
        Factors for the weights of each class's rows. "balanced" gives all classes the same total.
    decision_function_shape : {"ovr", "ovo"}, default='ovr'
        With many classes, `decision_function` gives a column for each class or for each pair.
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    max_iter : int, default=-1
        The most steps for each pair of classes in one fit. With -1 a fold gets about two million,
        and a twentieth of that once the fit that it starts from has run out.
    max_time : float or None, default=None
        Seconds for the search and the refit together. The best candidate so far wins.
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows, in all. None is a quarter of the available
        memory.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    verbose : bool or int, default=False
        Show a progress bar.
    random_state : int, NumPy generator or None, default=None
        Chooses the subsamples for `halving` and for learning, and the folds for probabilities. None
        gives the same ones each time.

    Attributes
    ----------
    model_ : Model
        The winner, refitted on all rows.
    n_features_in_ : int
        The width of the training data. It is not set if the samples are not rows of a table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    shape_fit_ : tuple of int
        The shape of the training data.
    class_weight_ : ndarray of shape (n_classes,)
        The factor that `class_weight` came to for each class.
    best_params_ : dict
        The winner's parameters, under the names that `best_estimator_.set_params` takes.
    best_score_ : float
        Its mean score over the folds. Those on whose rows the metric is undefined are left out.
    best_index_ : int
        Its row in `cv_results_`.
    best_estimator_ : SVC or SVR
        The refitted winner.
    cv_results_ : dict of arrays of shape (n_candidates,)
        As in `GridSearchCV`, and `converged`, `max_gap`, `mean_n_support` and `mean_n_iter`.
        Candidates that did not converge rank after those that did.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that the refit took.
    oof_decision_function_ : ndarray of the shape that `decision_function` gives
        The winner's value for each training row, from the fold that held it out. It is the mean
        if several did, and NaN if none did.
    """

    __module__ = "svmcore"
    _task = "svc"
    _plain = SVC
    _cut: tuple[float, float]  # the tuned threshold and its score
    probability: bool

    def __init__(
        self,
        Cs: Column | None = None,
        gammas: Column | None = None,
        *,
        kernel: KernelLike | Sequence[KernelLike] = "rbf",
        cv: Folds = 5,
        scoring: Metrics = None,
        kernel_params: Grid | Sequence[Grid | None] | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        refit: bool | str = True,
        halving: bool = False,
        learn_scales: bool = False,
        learn_weights: bool = False,
        return_train_score: bool = False,
        loss: str = "hinge",
        multi_class: str = "ovo",
        probability: bool = False,
        threshold: str | None = None,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        tol: float = 1e-3,
        max_iter: int = -1,
        max_time: float | None = None,
        shrinking: bool = True,
        precision: str = "auto",
        cache_size: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.kernel = kernel
        self.cv = cv
        self.scoring = scoring
        self.kernel_params = kernel_params
        self.degree = degree
        self.coef0 = coef0
        self.refit = refit
        self.halving = halving
        self.learn_scales = learn_scales
        self.learn_weights = learn_weights
        self.return_train_score = return_train_score
        self.loss = loss
        self.multi_class = multi_class
        self.probability = probability
        self.threshold = threshold
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.shrinking = shrinking
        self.precision = precision
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Samples,
        y: Column | None,
        sample_weight: Column | None = None,
        *,
        groups: Column | None = None,
        **params: object,
    ) -> Self:
        """Search, and refit the winner.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Labels of any sortable type, or an indicator matrix of many labels, dense or sparse.
            All labels then get the same parameters.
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

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit]) -> None:
        shape = self.decision_function_shape
        self.oof_decision_function_ = values = out_of_fold_values(study, fits, shape)
        model = self.model_ if self.refit else fits[0].model
        self.__dict__.pop("_cut", None)
        if self.threshold is not None:
            self._cut = tune_threshold(study, fits[0], values)
            model = model.with_threshold(self.best_threshold_)
            if self.refit:
                self.model_ = self.best_estimator_.model_ = model
        warn_of_missed_classes(study, model, values, by_class=shape == "ovr")

    @property
    def _tuned_cut(self) -> tuple[float, float]:
        if "_cut" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} has tuned no threshold.")
        return self._cut

    @property
    def best_threshold_(self) -> float:
        """With `threshold="tune"`: the decision value above which `classes_[1]` is predicted."""
        return self._tuned_cut[0]

    @property
    def threshold_score_(self) -> float:
        """Its score on all out-of-fold values together. `best_score_` is that before the tuning."""
        return self._tuned_cut[1]

    def _check_request(self, data: TrainingSet) -> None:
        if self.threshold is None:
            return
        if not isinstance(self.threshold, str) or self.threshold != "tune":
            rule = "None or 'tune' (Model.with_threshold sets a number)"
            raise _checks.refuse("threshold", rule, self.threshold)
        if data.scheme.classes > 2:
            raise ValueError(
                f"threshold='tune' needs two classes or many labels, but y has "
                f"{data.scheme.classes} classes. Use class_weight='balanced' for rare ones."
            )

    @available_if(lambda self: self.probability or "_calibrated" in vars(self))
    def predict_proba(self, X: Samples) -> np.ndarray:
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


class SVRCV(Tuner, KernelRegressor):
    """`SVR` with C, epsilon and the kernel's parameters chosen by cross-validation.

    A parameter with a list gets exactly those values. One without gets a range from the data,
    which is searched coarse to fine, and widened where its edge wins. The winner is refitted on
    all rows.

    Parameters
    ----------
    Cs : list of float, or None, default=None
        The values of C to try. None takes a range from the data.
    gammas : list of float, or None, default=None
        The values for the kernel's gamma; in a combination, for each gamma that is left at
        "scale". None takes a range from the data.
    kernel : str, Kernel, function, or a list of them to choose from, default='rbf'
        As in `SVC`. A gamma that a kernel object gives as a number is searched only on request.
    cv : int, splitter or iterable of (train, test), default=5
        As in `GridSearchCV`: a number gives folds that are not shuffled, and are stratified if
        there are classes.
    scoring : str, scorer, a list or dict of them, or None, default=None
        None is accuracy, or R² for regression. With several, `refit` names the one that decides.
    epsilons : list of float, or None, default=None
        The values of epsilon to try. None takes a range from the spread of y.
    kernel_params : dict, a list with one for each kernel, or None, default=None
        Lists of values, under the names of the kernel's `get_params`. None in place of a list
        searches around the kernel's own value.
    degree : int, default=3
        The degree of `kernel="poly"`.
    coef0 : float, default=0.0
        The constant in `kernel="poly"` and `kernel="sigmoid"`.
    refit : bool or str, default=True
        Fit the winner on all rows, so that this estimator can predict.
    halving : bool, default=False
        Try candidates on subsamples first, and go on with the best third on thrice the rows.
        It has no effect below 3,000 rows.
    learn_scales : bool, default=False
        Learn a scale for each feature, in each fold from its training rows alone. The kernel is
        tried with them and without, and if the columns are in different units also standardised.
    learn_weights : bool, default=False
        Learn the weights of a `kernel` that is a sum, in the same way. Any that it has are ignored.
    return_train_score : bool, default=False
        Score the training rows too.
    tol : float, default=0.001
        The largest violation of the optimality conditions that counts as optimal, in the units of
        the decision function.
    max_iter : int, default=-1
        The most steps for each pair of classes in one fit. With -1 a fold gets about two million,
        and a twentieth of that once the fit that it starts from has run out.
    max_time : float or None, default=None
        Seconds for the search and the refit together. The best candidate so far wins.
    shrinking : bool, default=True
        Set aside rows that are unlikely to matter until the end. The optimum is the same.
    precision : {"auto", "float32", "float64"}, default='auto'
        What the kernel is computed in during training. After a float32 fit, the rows that are near
        to violating their conditions are checked in float64, and the others only by a sample.
        "float64" has every row proved.
    cache_size : float or None, default=None
        The most megabytes for cached kernel rows, in all. None is a quarter of the available
        memory.
    n_jobs : int or None, default=None
        Threads. None or -1 is all available cores. The result does not depend on it.
    verbose : bool or int, default=False
        Show a progress bar.
    random_state : int, NumPy generator or None, default=None
        Chooses the subsamples for `halving` and for learning, and the folds for probabilities. None
        gives the same ones each time.

    Attributes
    ----------
    model_ : Model
        The winner, refitted on all rows.
    n_features_in_ : int
        The width of the training data. It is not set if the samples are not rows of a table.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is set only if X was a data frame with names.
    shape_fit_ : tuple of int
        The shape of the training data.
    best_params_ : dict
        The winner's parameters, under the names that `best_estimator_.set_params` takes.
    best_score_ : float
        Its mean score over the folds. Those on whose rows the metric is undefined are left out.
    best_index_ : int
        Its row in `cv_results_`.
    best_estimator_ : SVC or SVR
        The refitted winner.
    cv_results_ : dict of arrays of shape (n_candidates,)
        As in `GridSearchCV`, and `converged`, `max_gap`, `mean_n_support` and `mean_n_iter`.
        Candidates that did not converge rank after those that did.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that the refit took.
    oof_prediction_ : ndarray of the shape of y
        The winner's prediction for each training row, from the fold that held it out. It is the
        mean if several did, and NaN if none did.
    """

    __module__ = "svmcore"
    _task = "svr"
    _plain = SVR

    def __init__(
        self,
        Cs: Column | None = None,
        gammas: Column | None = None,
        *,
        kernel: KernelLike | Sequence[KernelLike] = "rbf",
        cv: Folds = 5,
        scoring: Metrics = None,
        epsilons: Column | None = None,
        kernel_params: Grid | Sequence[Grid | None] | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        refit: bool | str = True,
        halving: bool = False,
        learn_scales: bool = False,
        learn_weights: bool = False,
        return_train_score: bool = False,
        tol: float = 1e-3,
        max_iter: int = -1,
        max_time: float | None = None,
        shrinking: bool = True,
        precision: str = "auto",
        cache_size: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.kernel = kernel
        self.cv = cv
        self.scoring = scoring
        self.epsilons = epsilons
        self.kernel_params = kernel_params
        self.degree = degree
        self.coef0 = coef0
        self.refit = refit
        self.halving = halving
        self.learn_scales = learn_scales
        self.learn_weights = learn_weights
        self.return_train_score = return_train_score
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.shrinking = shrinking
        self.precision = precision
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Samples,
        y: Column | None,
        sample_weight: Column | None = None,
        *,
        groups: Column | None = None,
        **params: object,
    ) -> Self:
        """Search, and refit the winner.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With a precomputed kernel, the kernel matrix. With a string kernel or a function, a
            sequence of samples.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. Many of them all get the same parameters.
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
        values = as_list("epsilons", self.epsilons)
        for value in values or ():
            _checks.number("epsilons", value, at_least=0)
        return super()._costs() | {"epsilon": values}

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit]) -> None:
        self.oof_prediction_ = out_of_fold_values(study, fits, "ovo")
