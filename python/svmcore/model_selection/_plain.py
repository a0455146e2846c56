"""The estimator whose parameters a path or a leave-one-out error takes."""

from .._base import _checks
from .._estimators.kernel import SVC, SVR


def plain_estimator(estimator: object) -> SVC | SVR:
    """The SVC or SVR itself, or the one that a search chose."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, SVC | SVR):
        rule = "an instance of svmcore.SVC or svmcore.SVR, or a fitted search that chose one"
        raise _checks.refuse("estimator", rule, estimator)
    if estimator.device != "cpu":
        raise _checks.refuse("device", "'cpu' for fits that share a kernel store", estimator.device)
    return estimator
