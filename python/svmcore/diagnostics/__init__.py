"""A view into a trained model and its kernel: margins, error bounds, positivity, explanations."""

from .._base._public import publish
from ._bounds import Bounds, bounds
from ._explain import Explanation, explain
from ._gram import MercerCheck, alignment, check_mercer
from ._margins import Margins, margins
from ._separable import is_separable

__all__ = [
    "Bounds",
    "Explanation",
    "Margins",
    "MercerCheck",
    "alignment",
    "bounds",
    "check_mercer",
    "explain",
    "is_separable",
    "margins",
]
publish(globals())
