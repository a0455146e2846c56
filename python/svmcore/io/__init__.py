"""Data files, LIBSVM's model files and ONNX. See docs/files.md."""

from .._base._public import publish
from ._csv import read_csv
from ._dataset import Dataset
from ._libsvm_data import read_libsvm, write_libsvm
from ._libsvm_model import read_libsvm_model, write_libsvm_model
from ._onnx import to_onnx

__all__ = [
    "Dataset",
    "read_csv",
    "read_libsvm",
    "read_libsvm_model",
    "to_onnx",
    "write_libsvm",
    "write_libsvm_model",
]
publish(globals())
