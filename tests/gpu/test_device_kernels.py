"""Kernel blocks on a device against the compiled core, and the CUDA source against NVRTC."""

import ctypes
import importlib.metadata

import numpy as np
import pytest
import scipy.sparse as sp

from svmcore import kernels
from svmcore._device import Device, sources
from svmcore._device.formula import TERMS, Formula
from svmcore._device.gram import Gram
from svmcore.kernels import RBF, Linear

KERNELS = {
    "linear": Linear(),
    "rbf": RBF(0.3),
    "polynomial": kernels.Polynomial(degree=3, gamma=0.5, coef0=-1),
    "sigmoid": kernels.Sigmoid(gamma=0.1, coef0=-0.5),
    "cosine": kernels.Cosine(),
    "laplacian": kernels.Laplacian(0.3),
    "exponential": kernels.Exponential(0.3),
    "power": kernels.Power(1.3),
    "chi-squared": kernels.ChiSquared(0.3),
    "intersection": kernels.Intersection(),
    "tanimoto": kernels.Tanimoto(),
    "tanimoto-minmax": kernels.Tanimoto(counts="minmax"),
}
EVERYTHING = sum(KERNELS.values()) + (
    (RBF(2.0).on([0, 2]) * (Linear() + 1).normalized() ** 2 + 0.5 * Linear().on([1])).normalized()
    + RBF(0.3).scaled([2, 0, 0.5, 1, 0])
)


def samples(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 5)) * (rng.random((rows, 5)) < 0.7)
    X[0] = 0
    return X


def block_on(device, kernel, A, B, precision):
    program = kernel._program()
    with device.session():
        gram = Gram(device, program, A, np.arange(A.shape[0]), 0)
        others = gram.prepare(gram.upload(program.tables(B, A), np.arange(B.shape[0])), precision)
        return device.get(gram.block(gram.points(np.arange(A.shape[0]), precision), others))


def assert_matches_the_core(device, kernel, A, B, precision):
    block, expected = block_on(device, kernel, A, B, precision), kernel(A, B)
    assert block.dtype == precision
    tolerance = (3e-6 if precision == "float32" else 1e-13) * np.abs(expected).max()
    np.testing.assert_allclose(block, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("device", ["strict", "real_gpu"], indirect=True)
@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("kernel", [*KERNELS.values(), EVERYTHING], ids=[*KERNELS, "everything"])
def test_blocks_match_the_core(device, kernel, precision):
    assert_matches_the_core(device, kernel, samples(11, 0), samples(30, 1), precision)


@pytest.mark.parametrize("device", ["emulated", "real_gpu"], indirect=True)
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_fused_kernels_match_their_twins(device, precision):
    A, B = samples(19, 0), samples(700, 1)  # neither is a whole number of threads' shares
    twin = block_on(Device(), EVERYTHING, A, B, precision)
    fused = block_on(device, EVERYTHING, A, B, precision)
    np.testing.assert_allclose(fused, twin, rtol=0, atol=10 * np.finfo(precision).eps * twin.max())

    rows, amounts = np.array([18, 0, 7]), np.array([1e8, -1e8, 1.0])
    with device.session():
        sums = device.put(np.ones(700))
        device.add_rows(sums, device.put(twin), rows, amounts)
        np.testing.assert_allclose(device.get(sums), 1 + amounts @ twin[rows], rtol=0, atol=1e-5)


@pytest.mark.parametrize("kernel", [RBF(0.5), kernels.Exponential(1.0), kernels.Laplacian(1.0)])
def test_close_rows_far_from_the_centre_keep_their_digits(device, kernel):
    X = samples(20, 0) + np.repeat([0, 1e7], 10)[:, None]
    assert_matches_the_core(device, kernel, X, X, "float64")
    assert_matches_the_core(device, kernel, X[10:], X[10:], "float32")


@pytest.mark.parametrize("name", KERNELS)
def test_sparse_rows_may_use_columns_that_the_reference_does_not(device, name):
    def widened(X):
        X = sp.csr_array(X)
        return sp.csr_array((X.data, X.indices * 200_000, X.indptr), shape=(X.shape[0], 10**6))

    A, B = samples(11, 0) * [1, 0, 1, 0, 0], samples(30, 1) - 0.3 * (name == "laplacian")
    block = block_on(device, KERNELS[name], widened(A), widened(B), "float64")
    np.testing.assert_allclose(block, KERNELS[name](A, B), rtol=0, atol=1e-12)


def test_float32_products_are_not_tf32(device):
    A = np.full((256, 256), 1 + 2**-12, np.float32)  # TF32 would round this to 1
    with device.session():
        product = device.get(device.products(device.put(A), device.put(np.ones_like(A))))
    assert (product == 256 + 2**-4).all()


@pytest.fixture(scope="module")
def compile_for_gpu():
    try:
        files = importlib.metadata.files("nvidia-cuda-nvrtc-cu12")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvrtc-cu12 is not installed")
    names = ("libnvrtc-builtins.so", "libnvrtc.so")
    *_, nvrtc = (
        ctypes.CDLL(str(next(f for f in files if f.name.startswith(name)).locate()))
        for name in names
    )

    def compile_source(source):
        """The compiler's status and its messages."""
        program, size = ctypes.c_void_p(), ctypes.c_size_t()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"svm.cu", 0, None, None)
        options = (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_90")
        status = nvrtc.nvrtcCompileProgram(program, 1, options)
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value)
        nvrtc.nvrtcGetProgramLog(program, log)
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
        return status, log.value.decode()

    assert compile_source("not CUDA")[0] != 0
    return compile_source


@pytest.mark.parametrize("real", ["float", "double"])
def test_nvrtc_compiles_every_source(compile_for_gpu, real):
    formula = Formula(EVERYTHING._program())
    expanded = tuple(q.kind == "product" and q.is_distance for q in formula.quantities)
    for source in (
        sources.add_rows(real),
        sources.finish(real, formula, expanded),
        *(sources.sum_terms(real, term) for term in TERMS.values()),
    ):
        assert compile_for_gpu(source) == (0, "")
