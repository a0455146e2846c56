"""Checks an installed wheel, with only its required dependencies: it is whole, and it trains."""

import subprocess
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import dump_svmlight_file, load_digits

import svmcore


def check_installation() -> None:
    package = Path(svmcore.__file__).resolve().parent
    installed = Path(sysconfig.get_path("platlib")).resolve()
    assert package.parent == installed, f"svmcore comes from {package}, not from {installed}"
    assert metadata.version("svmcore") == svmcore.__version__
    for name in ("py.typed", "_core.pyi"):
        assert (package / name).is_file(), f"the wheel lacks {name}"
    for name in svmcore.__all__:
        getattr(svmcore, name)


def check_training(folder: Path) -> None:
    X, y = load_digits(return_X_y=True)
    X, y = X[:600] / 16, y[:600]

    model = svmcore.train(X, y % 2, kernel=svmcore.kernels.RBF(gamma=0.2), C=10, tol=1e-6)
    peer = svm.SVC(gamma=0.2, C=10, tol=1e-6).fit(X, y % 2)
    assert model.report.status == "optimal"
    model.save(folder / "parity.svm")
    values = svmcore.load(folder / "parity.svm").decision_function(X)
    assert_allclose(values, peer.decision_function(X), atol=1e-4)

    assert svmcore.LinearSVC().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.8

    command = Path(sysconfig.get_path("scripts")) / "svmcore"
    dump_svmlight_file(X, y, str(folder / "digits.libsvm"), zero_based=False)
    subprocess.run([command, "train", "digits.libsvm", "-o", "digits.svm"], cwd=folder, check=True)
    assert np.mean(svmcore.load(folder / "digits.svm").predict(X) == y) > 0.95


if __name__ == "__main__":
    check_installation()
    with tempfile.TemporaryDirectory() as temporary:
        check_training(Path(temporary))
    print(f"svmcore {svmcore.__version__} works: {svmcore.build_config()}")
