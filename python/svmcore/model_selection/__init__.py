"""Many related fits on one kernel store. `svmcore.SVCCV` and `svmcore.SVRCV` are built here too."""

from ._leave_one_out import leave_one_out
from ._path import c_path

__all__ = ["c_path", "leave_one_out"]
