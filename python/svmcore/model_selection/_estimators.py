"""`SVCCV` and `SVRCV`."""

from typing import Any, Self

from .. import _checks
from .._estimators.kernel import SVC, SVR, _KernelClassifier, _KernelRegressor
from .._model import Model
from ._fold_fit import FoldFit
from ._results import out_of_fold_sigmoids, out_of_fold_values
from ._space import as_list
from ._study import Study
from ._tuning import Tuner


class SVCCV(Tuner, _KernelClassifier):
    """`SVC` with C and the kernel's parameters chosen by cross-validation.

    A parameter with a list gets exactly those values. One without gets a range from the data,
    which is searched coarse to fine, and widened where its edge wins. The winner is refitted on
    all rows. Parameters that are not described here are those of `SVC`.

    Parameters
    ----------
    Cs : list of float, optional
    gammas : list of float, optional
        For the kernel's gamma; in a combination, for each gamma that is left at "scale".
    kernel : str, kernel object, function, or a list of them to choose from
        A gamma that a kernel object gives as a number is searched only on request.
    cv : int, splitter or iterable of (train, test)
        As in `GridSearchCV`: a number gives stratified folds, not shuffled.
    scoring : str, scorer, or a list or dict of them, optional
        Accuracy by default. With several metrics, `refit` names the one that decides.
    kernel_params : dict, or a list with one for each kernel, optional
        Lists of values, under the names of the kernel's `get_params`. None in place of a list
        searches around the kernel's own value.
    refit : bool or str
        Fit the winner on all rows, so that this estimator can predict.
    halving : bool
        Try candidates on subsamples first, and go on with the best third on thrice the rows.
        It has no effect below 3,000 rows.
    return_train_score : bool
        Score the training rows too.
    probability : bool
        Fit probabilities to the winner's out-of-fold values, which takes no further fits.
    max_iter : int
        The most steps for each pair of classes in one fit. By default a fold gets about two
        million, and a twentieth of that once the fit that it starts from has run out.
    max_time : float, optional
        Seconds for the search and the refit together. The best candidate so far wins.
    cache_size : float, optional
        The most megabytes for cached kernel rows, in all.
    random_state : int or NumPy generator, optional
        Chooses the subsamples for `halving`.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, scorer_, n_splits_, refit_time_
        As in `GridSearchCV`.
    cv_results_ : dict of arrays
        As in `GridSearchCV`, and `converged`, `max_gap`, `mean_n_support` and `mean_n_iter`.
        Candidates that did not converge rank after those that did.
    oof_decision_function_ : ndarray
        The winner's `decision_function` for each row, from the fold that held it out. It is the
        mean if several did, and NaN if none did.
    model_ : Model
        The refitted model.
    """

    __module__ = "svmcore"
    _task = "svc"
    _plain = SVC
    probability: bool

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        kernel: Any = "rbf",
        cv: Any = 5,
        scoring: Any = None,
        *,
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

    break_ties = False  # folds are scored by the plain vote

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Search, and refit. Weights count in training and in the scores; `cv` gets `groups`."""
        self._check_output_options()
        _checks.flag("probability", self.probability)
        return self._tune(X, y, sample_weight, groups)

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit], threads: int) -> None:
        shape = self.decision_function_shape
        self.oof_decision_function_ = out_of_fold_values(study, fits, shape, threads)

    def _finish(self, best: Any, study: Study, fits: list[FoldFit]) -> None:
        if self.probability:
            parts = best.model_._parts() | {"sigmoids": out_of_fold_sigmoids(study, fits)}
            best.set_params(probability=True).model_ = Model(**parts)


class SVRCV(Tuner, _KernelRegressor):
    """`SVR` with C, epsilon and the kernel's parameters chosen by cross-validation.

    It works as `SVCCV` does. The default score is R², and a number for `cv` gives plain folds.

    Parameters
    ----------
    epsilons : list of float, optional
        By default, a range from the spread of y.

    Attributes
    ----------
    oof_prediction_ : ndarray of shape (n_samples,)
        The winner's prediction for each row, from the fold that held it out.
    """

    __module__ = "svmcore"
    _task = "svr"
    _plain = SVR

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        kernel: Any = "rbf",
        cv: Any = 5,
        scoring: Any = None,
        *,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Search, and refit. Weights count in training and in the scores; `cv` gets `groups`."""
        return self._tune(X, y, sample_weight, groups)

    def _costs(self) -> dict[str, list[Any] | None]:
        values = as_list("epsilons", vars(self)["epsilons"])
        for value in values or ():
            _checks.number("epsilons", value, at_least=0)
        return super()._costs() | {"epsilon": values}

    def _keep_out_of_fold(self, study: Study, fits: list[FoldFit], threads: int) -> None:
        self.oof_prediction_ = out_of_fold_values(study, fits, "ovo", threads)
