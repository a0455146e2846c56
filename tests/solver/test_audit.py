"""Without the audit these fits would call themselves optimal, and be wrong."""

import numpy as np
import pytest
from extended_referee import extended_gap
from scipy.spatial.distance import cdist

from svmcore._device import Device
from svmcore._engines.gpu.backend import OnDevice
from svmcore._engines.gpu.sums import RunningSums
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
    unaudited, audited = gaps_without_and_with_audit(X, y, 100, HOST, C=3000)
    assert audited <= TOL < unaudited / 3


class HostDevice(Device):
    def free_bytes(self):
        return 2**30


@pytest.mark.parametrize(
    ("precision", "rare"), [("float32", False), ("float64", False), ("float64", True)]
)
def test_the_audit_finds_errors_that_a_device_makes(monkeypatch, precision, rare):
    """Each row's sum starts with an error: a small one in all, or a large one in a few."""
    X, y = waves(600)
    errors = np.random.default_rng(1).normal(0, 0.05, len(X))
    if rare:  # no sample would show these, so only the rule for float64 finds them
        errors = np.where(np.arange(len(X)) % 50 == 0, 30, 0)
    build = RunningSums.__init__

    def build_with_errors(self, *arguments):
        build(self, *arguments)
        self.values += errors

    monkeypatch.setattr(RunningSums, "__init__", build_with_errors)
    place = OnDevice(HostDevice())
    unaudited, audited = gaps_without_and_with_audit(X, y, 10, place, C=10, precision=precision)
    assert audited <= TOL < unaudited / 3
