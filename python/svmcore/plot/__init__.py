"""Pictures of models and kernels. Each function draws on `ax`, or on new Axes, and returns it.

They need matplotlib, which the extra `plot` installs.
"""

from .._base._public import publish
from ._curves import convergence, losses, margins, spectrum
from ._fit import boundary, regression
from ._importances import feature_importances
from ._search import search_scores, validation_curve

__all__ = [
    "boundary",
    "convergence",
    "feature_importances",
    "losses",
    "margins",
    "regression",
    "search_scores",
    "spectrum",
    "validation_curve",
]
publish(globals())
