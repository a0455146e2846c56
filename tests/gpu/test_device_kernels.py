"""Kernel blocks on a device against the compiled core, and the CUDA source against NVRTC."""

import ctypes
import importlib.metadata

import numpy as np
import pytest
import scipy.sparse as sp

from svmcore import kernels
from svmcore._device import sources
from svmcore._device.formula import Formula
from svmcore._device.layout import layout
from svmcore._device.prediction import kernel_block
from svmcore._device.space import Space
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
    program, (rows, columns) = kernel._program(), (np.arange(M.shape[0]) for M in (A, B))
    with device.session():
        space = Space(device, program, program.tables(A, A), rows)
        sides = [space.upload(program.tables(M, A), own) for M, own in ((A, rows), (B, columns))]
        left, right = map(space.narrowed, sides) if precision == "float32" else sides
        block = device.get(kernel_block(device, left, 0, len(rows), right))
    side = layout().SIDE
    return block.reshape(-1, -(-len(columns) // side) * side)[: len(rows), : len(columns)]


def assert_matches_the_core(device, kernel, A, B, precision):
    block, expected = block_on(device, kernel, A, B, precision), kernel(A, B)
    assert block.dtype == precision
    tolerance = (3e-6 if precision == "float32" else 1e-13) * np.abs(expected).max()
    np.testing.assert_allclose(block, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_blocks_match_the_core(device, precision):
    assert_matches_the_core(device, EVERYTHING, samples(70, 0), samples(130, 1), precision)


@pytest.mark.parametrize("features", [1, 16, 17, 32, 33, 100])
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_any_number_of_features_passes_through_shared_memory(device, features, precision):
    X = np.random.default_rng(0).normal(size=(70, features))
    assert_matches_the_core(device, RBF(1 / features), X, X[:9], precision)


@pytest.mark.parametrize("kernel", [RBF(0.5), kernels.Laplacian(1.0)])
def test_close_rows_far_from_the_centre_keep_their_digits(device, kernel):
    X = samples(20, 0) + np.repeat([0, 1e7], 10)[:, None]
    assert_matches_the_core(device, kernel, X, X, "float64")
    assert_matches_the_core(device, kernel, X[10:], X[10:], "float32")


@pytest.mark.parametrize(("kernel", "shift"), [(EVERYTHING, 0), (KERNELS["laplacian"], 0.3)])
def test_sparse_rows_may_use_columns_that_the_reference_does_not(device, kernel, shift):
    A, B = samples(11, 0) * [1, 0, 1, 0, 0], samples(30, 1) - shift
    block = block_on(device, kernel, sp.csr_array(A), sp.csr_array(B), "float64")
    np.testing.assert_allclose(block, kernel(A, B), rtol=0, atol=1e-12)


def test_only_the_columns_in_use_are_expanded(device):
    A = sp.csr_array(samples(11, 0))
    wide = sp.csr_array((A.data, A.indices * 200_000, A.indptr), shape=(11, 10**6))
    np.testing.assert_allclose(block_on(device, RBF(1), wide, wide, "float64"), RBF(1)(A, A))
    assert device.traffic["bytes up"] < 2000


@pytest.mark.parametrize(
    ("kernel", "decays"),
    [
        *((KERNELS[name], True) for name in ("rbf", "laplacian", "exponential")),
        (3 * RBF(1), True),
        *((KERNELS[name], False) for name in ("linear", "power", "chi-squared", "tanimoto")),
        (RBF(1) + 1, False),
        (RBF(1) * Linear(), False),
    ],
)
def test_far_rows_are_skipped_only_where_the_kernel_vanishes(kernel, decays):
    assert Formula(kernel._program()).decays == decays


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
        options = (ctypes.c_char_p * 2)(b"--gpu-architecture=sm_90", b"--std=c++17")
        status = nvrtc.nvrtcCompileProgram(program, 2, options)
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        log = ctypes.create_string_buffer(size.value)
        nvrtc.nvrtcGetProgramLog(program, log)
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
        return status, log.value.decode()

    assert compile_source("not CUDA")[0] != 0
    return compile_source


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_nvrtc_compiles_the_solver(compile_for_gpu, precision):
    assert compile_for_gpu(sources.solver_source(precision)) == (0, "")


# Every operation, but few measures: each of those adds a second.
OPERATIONS = KERNELS["tanimoto"] * KERNELS["sigmoid"] + (Linear() + 1).normalized() ** 3


@pytest.mark.parametrize(
    ("kernel", "precision"), [(RBF(1), "float64"), (OPERATIONS + RBF(1), "float32")]
)
def test_nvrtc_compiles_formulas(compile_for_gpu, kernel, precision):
    assert compile_for_gpu(sources.formula_source(Formula(kernel._program()), precision)) == (0, "")
