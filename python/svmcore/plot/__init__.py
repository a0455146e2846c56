"""Pictures of models and kernels. Each function draws on `ax`, or on new Axes, and returns it.

They need matplotlib: `pip install "svmcore[plot]"`.
"""

from ._search import search_scores, validation_curve

__all__ = ["search_scores", "validation_curve"]
