"""Without the audit these fits would call themselves optimal, and be wrong."""

import numpy as np
from extended_referee import extended_gap
from scipy.spatial.distance import cdist

from svmcore._engines.store import HOST
from svmcore._spec.options import Options
from svmcore._train.fit import fit
from svmcore.kernels import RBF

TOL = 1e-3


def waves(rows):
    rng = np.random.default_rng(0)
    X = rng.random((rows, 2))
    return X, np.sin(9 * X[:, 0]) + np.cos(7 * X[:, 1]) + 0.4 * rng.normal(size=rows) > 0


def gaps_without_and_with_audit(X, y, gamma, place, **given):
    gaps = []
    for audit in (False, True):
        options = Options.checked("svc", tol=TOL, **given).replace(audit=audit)
        model = fit(X, y, RBF(gamma), options, place=place).model
        assert model.report.status == "optimal"
        gram = np.exp(-gamma * cdist(X, X[model.support], "sqeuclidean"))
        gaps.append(extended_gap(model, gram, y, C=options.C)[0])
    return gaps


def test_the_audit_mends_what_float32_and_skipping_have_left():
    X, y = waves(3000)
    # Some fits move to float64 by themselves, and which ones do hangs on the path of the solver.
    gaps = [gaps_without_and_with_audit(X, y, 100, HOST, C=C) for C in (300, 700, 3000)]
    unaudited, audited = np.max(gaps, axis=0)
    assert audited <= TOL < unaudited / 1.5
