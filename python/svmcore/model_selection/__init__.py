"""Many related fits that share their kernel values. See also `svmcore.SVCCV` and `SVRCV`."""

from .._base._public import publish
from ._leave_one_out import LeaveOneOutResult, leave_one_out
from ._path import c_path

__all__ = ["LeaveOneOutResult", "c_path", "leave_one_out"]
publish(globals())
