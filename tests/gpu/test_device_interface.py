"""What a caller can pass, and the errors that name a cause and a remedy."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp

import svmcore
from benchmarks.host_cuda import CupyArray

X = np.random.default_rng(0).normal(size=(40, 3))
y = (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize("place", ["cpu", "cuda", "cuda:0"])
def test_cupy_arrays_are_accepted(device, place):
    wrap = getattr(sys.modules["cupy"], "asarray", CupyArray)
    weights = 1.0 + y
    fitted = svmcore.SVC(device=place, tol=1e-8).fit(wrap(X), wrap(y), wrap(weights))
    model = svmcore.train(wrap(X), wrap(y), sample_weight=wrap(weights), tol=1e-8, device=place)
    expected = svmcore.SVC(tol=1e-8).fit(X, y, weights).decision_function(X)
    np.testing.assert_allclose(fitted.decision_function(wrap(X)), expected, atol=1e-6)
    np.testing.assert_allclose(model.decision_function(wrap(X), device=place), expected, atol=1e-6)


def test_without_cupy_nothing_falls_back_to_the_cpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    fitted = svmcore.SVC(probability=True).fit(X, np.arange(40) % 3).set_params(device="cuda")
    for call in (
        lambda: svmcore.train(X, y, device="cuda"),
        lambda: fitted.fit(X, y),
        lambda: fitted.predict(X),
        lambda: fitted.predict_proba(X),
        lambda: fitted.decision_function(X),
        lambda: svmcore.SVR().fit(X, y).set_params(device="cuda").predict(X),
        lambda: svmcore.OneClassSVM().fit(X).set_params(device="cuda").predict(X),
        lambda: svmcore.OneClassSVM().fit(X).set_params(device="cuda").score_samples(X),
    ):
        with pytest.raises(
            ImportError, match=r"needs CuPy.*pip install .cupy-cuda12x.*device='cpu'"
        ):
            call()


def test_a_missing_gpu_is_named(fake_cupy):
    with pytest.raises(ValueError, match="'cuda:3' does not exist"):
        svmcore.train(X, y, device="cuda:3")

    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    fake_cupy.cuda.runtime.getDeviceCount = no_driver
    with pytest.raises(RuntimeError, match=r"no usable GPU.*InsufficientDriver.*nvidia-smi"):
        svmcore.train(X, y, device="cuda")


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "CUDA", None, 0])
def test_an_unknown_device_is_refused(name):
    with pytest.raises((ValueError, TypeError), match="'cpu', 'cuda' or 'cuda:N'"):
        svmcore.train(X, y, device=name)


def test_too_little_memory_is_named_before_any_is_taken(fake_cupy):
    fake_cupy.card.capacity = 1000
    with pytest.raises(MemoryError, match=r"40 rows.*cuda:0, which has 0.0 MB free.*device='cpu'"):
        svmcore.train(X, y, device="cuda")
    assert fake_cupy.card.peak == 0
    fake_cupy.card.capacity = 100_000
    with pytest.raises(MemoryError, match=r"The fit needs about 0.1 MB.*device='cpu'"):
        svmcore.train(X, y, device="cuda")


def test_memory_that_vanishes_during_a_fit_is_named(fake_cupy):
    fake_cupy.card.capacity = 10_000
    fake_cupy.cuda.runtime.memGetInfo = lambda: (2**30, 2**30)
    with pytest.raises(MemoryError, match=r"cuda:0 ran out of memory.*bytes.*device='cpu'"):
        svmcore.train(X, y, device="cuda")


def test_sparse_rows_that_cannot_be_expanded_are_refused(fake_cupy):
    fake_cupy.card.capacity = 2**24
    with pytest.raises(MemoryError, match="2,000 sparse rows as a dense table"):
        svmcore.train(sp.eye(2000, format="csr"), np.arange(2000) % 2, device="cuda")


@pytest.mark.parametrize(
    ("kernel", "samples"), [("precomputed", X @ X.T), (lambda A, B: A @ B.T, X)]
)
def test_an_unsupported_kernel_is_refused(fake_cupy, kernel, samples):
    with pytest.raises(ValueError, match=r"cannot run on.*device='cpu'"):
        svmcore.train(samples, y, kernel=kernel, device="cuda")
    with pytest.raises(ValueError, match=r"cannot run on.*device='cpu'"):
        svmcore.train(samples, y, kernel=kernel).predict(samples, device="cuda")


def test_overflow_is_an_error(device):
    options = {"kernel": "poly", "gamma": 1.0, "device": device}
    with pytest.raises(ValueError, match="overflows"):
        svmcore.train(X * 1e100, y, **options)
    with pytest.raises(ValueError, match="overflows"):
        svmcore.train(X, y, **options).predict(X * 1e200, device=device)
    with pytest.raises(ValueError, match="float32"):
        svmcore.train(X * 1e10, y, precision="float32", **options)
