"""Private modules that have moved, under the names that older pickles and programs use."""

import sys

from ._base import _advice, _checks, _resources
from ._model import container, preparation

sys.modules.update(
    {
        "svmcore._advice": _advice,
        "svmcore._checks": _checks,
        "svmcore._container": container,
        "svmcore._preparation": preparation,
        "svmcore._resources": _resources,
    }
)
