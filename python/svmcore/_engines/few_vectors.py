"""Whether a problem with the linear kernel has so few support vectors that SMO is the faster.

SMO multiplies all rows with each vector that moves, many at a time and in float32. The linear
solvers make some dozens of slower passes, however many vectors there are.
"""

import numpy as np

from .._spec.options import Options
from .smo import SmoEngine

MOST_STEPS = 3000  # on one problem; they take about as long as the linear solver would
_ROWS_PER_PROBLEM = 200
_MOST_FREE = 0.3  # of the sample's rows
_MOST_BOUNDED = 100  # in a whole problem


def needs_few_vectors(smo: SmoEngine, options: Options) -> bool:
    """Judged from a sample. Vectors at a bound grow with the rows; the free ones hardly do."""
    data, scheme = smo.data, smo.data.scheme
    each = max(_ROWS_PER_PROBLEM * scheme.functions // (scheme.slots * scheme.classes), 1)
    spans = zip(data.class_starts[:-1], data.class_starts[1:], strict=True)
    members = np.concatenate([np.arange(a, b, -((a - b) // each) or 1) for a, b in spans])
    part = data.part(members, np.ones(len(members)))
    found = smo.on_part(part, options).solve(options.replace(max_iter=MOST_STEPS // 5))
    sizes = np.abs(found.coefficients.values)
    bounded = (sizes > 0) & (sizes >= part.bounds(found.coefficients, options.box))
    return bool(
        found.reports.converged
        and np.count_nonzero(sizes) <= _MOST_FREE * len(part) * scheme.slots
        and bounded.sum() * len(data) <= _MOST_BOUNDED * len(part) * scheme.functions
    )
