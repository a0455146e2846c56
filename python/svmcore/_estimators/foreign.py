"""Parameters of scikit-learn's linear models, as the options that mean the same here."""

from .._base import _checks

LOGISTIC_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
RIDGE_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def penalty_for(penalty: object, l1_ratio: object) -> object:
    if l1_ratio is None:
        return penalty
    ratio = _checks.number("l1_ratio", l1_ratio, at_least=0, at_most=1)
    if 0 < ratio < 1:
        raise _checks.ParameterError(
            f"l1_ratio={ratio:g} asks for an elastic net, which svmcore does not have. Use 0, "
            "which is penalty='l2', or 1, which is penalty='l1'."
        )
    if penalty == "l1" and ratio == 0:
        raise _checks.ParameterError("l1_ratio=0 contradicts penalty='l1'. Give only one of them.")
    return ("l1" if ratio else "l2") if penalty in ("l2", "elasticnet") else penalty


def c_for(C: object, alpha: object) -> object:
    """α‖w‖² + Σ loss has the minimum of ½‖w‖² + C·Σ loss if C = 1 / (2α)."""
    if alpha is None:
        return C
    _checks.left_unset("when alpha is given, which means C=1 / (2 * alpha)", {"C": 1.0}, C=C)
    if (weight := _checks.number("alpha", alpha, at_least=0)) == 0:
        raise _checks.ParameterError("alpha=0 leaves no penalty. Use svmcore.LeastSquares.")
    return 0.5 / weight
