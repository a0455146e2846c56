"""Pictures of models and kernels. Each function draws on `ax`, or on new Axes, and returns it.

They need matplotlib: `pip install "svmcore[plot]"`.
"""

__all__: list[str] = []
