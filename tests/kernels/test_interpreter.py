"""A program with an operation that Python does not know is refused by all that read programs."""

from dataclasses import dataclass

import numpy as np
import pytest

from svmcore._device import sources
from svmcore._device.formula import Formula
from svmcore.kernels import Kernel


@dataclass(frozen=True)
class Sine(Kernel):
    def _emit(self, program, view):
        program.push("similarity", view, "product")
        program.apply("sine")


def test_a_device_refuses_an_unknown_operation():
    formula = Formula(Sine()._program())
    with pytest.raises(ValueError, match="'sine' is unknown"):
        sources.formula_source(formula, "float32")


def test_onnx_refuses_an_unknown_operation():
    pytest.importorskip("onnx")
    from svmcore.io._onnx_graph import Graph
    from svmcore.io._onnx_kernel import KernelNodes

    with pytest.raises(ValueError, match="'sine' is unknown"):
        KernelNodes(Graph(), "X", Sine(), np.ones((2, 3)), np.float64).values(np.arange(2))


def test_the_core_refuses_an_unknown_operation():
    with pytest.raises(ValueError, match="unknown option 'sine'"):
        Sine()(np.ones((2, 3)))
