"""What float32 does to a model's answers: as the type of the input, and in the kernel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base import _data
from .._base._advice import Advice
from .._base._types import Booleans, Floats
from .._model import Model
from .._model.compression.derivatives import KernelOnRows

_UNIT = 2.0**-24
_HARMFUL = 1e-3  # of the spread of the decision values, or of a column
_PROBES = 256
# The kernel is computed in float32 if there are enough vectors for the time to matter, and if the
# decision values stay this close. Rows within a multiple of the error from the boundary are redone.
_FEWEST_VECTORS, _HARMLESS, _DOUBT = 1000, 2e-3, 10
_FARTHEST = 30  # in the exponent; the distances from a vector that lies further out would cancel


class Float32Plan(NamedTuple):
    vectors: Booleans  # those that are computed in float32
    doubt: float


def _probes(model: Model) -> Floats:
    """The vectors are typical rows, and lie where the labels change."""
    vectors = model.support_vectors
    step = max(vectors.shape[0] // max(min(_PROBES, 2**22 // vectors.shape[1]), 2), 1)
    return _data.dense(vectors[::step]).astype(np.float64)


def _unit(model: Model, values: Floats) -> Floats | float:
    """The size beside which an error in the decision values is small."""
    if model._task.detects_outliers:  # its vectors all lie near the boundary
        return float(np.abs(model.intercept).max() / 10)
    return values.std(axis=0) if model.classes is None else 1.0


def plan_float32(model: Model) -> Float32Plan | None:
    """From the errors that NumPy makes in the same arithmetic. None if float64 is to be used."""
    scheme, program = model._scheme, model.kernel._program()
    by_signs = scheme.classes <= 2 or (scheme.votes and not model._by_probabilities)
    [(op, *_), *others], (_, measure) = program.nodes, program.measures[0]
    decays = op == "gaussian" and measure in ("product", "minimum") and not others
    if not (by_signs and decays and len(model.support) >= _FEWEST_VECTORS):
        return None
    rows, vectors = _probes(model), model.support_vectors
    near = program.gram(vectors, np.median(rows, axis=0)[None], 1)[:, 0] > np.exp(-_FARTHEST)
    in_float32, errors = (
        KernelOnRows(program, rows, np.float32),
        np.zeros((scheme.functions, len(rows))),
    )
    codes = model._vectors.codes * scheme.votes  # otherwise all vectors serve all functions
    for code in np.unique(codes[near]):
        own = np.flatnonzero(near & (codes == code))
        parts = -(-len(own) // _PROBES)
        for part in (own[at::parts] for at in range(parts)):
            Z, coefficients = (
                _data.dense(vectors[part]).astype(np.float64),
                model.dual_coef[:, part],
            )
            rough = coefficients.astype(np.float32) @ in_float32(Z)[0]
            errors[scheme.function_in_slot[:, code]] += rough - coefficients @ program.gram(
                Z, rows, 1
            )
    worst = np.abs(errors).max(axis=1)
    if not (
        near.any() and (worst <= _HARMLESS * _unit(model, model._functions.values(rows, 1))).all()
    ):
        return None
    return Float32Plan(near, _DOUBT * float(worst.max()))


def _by_probing(model: Model, offset: np.ndarray, span: np.ndarray) -> bool:
    rows = _probes(model)
    raw = rows * span + offset
    if np.abs(raw).max() > np.finfo(np.float32).max:
        return True
    rounded = rows + (raw.astype(np.float32) - raw) / span
    before, after = (model._functions.values(each, 1) for each in (rows, rounded))
    return bool(
        (np.abs(after - before).max(axis=0) > _HARMFUL * _unit(model, before) + 1e-12).any()
    )


def model_needs_float64(model: Model) -> bool:
    offset, span = np.zeros(model.n_features or 0), np.ones(model.n_features or 0)
    if model._preparation is not None and (scaling := model._preparation.scaling) is not None:
        offset[scaling.columns], span[scaling.columns] = scaling.offset, scaling.span
    if model._has_vectors:
        return bool(len(model.support)) and _by_probing(model, offset, span)
    # With only w to go by, features far from zero show in an intercept that has to cancel them.
    w = model.coef
    unit = np.linalg.norm(w, axis=1) if model.classes is None else 1.0
    error = _UNIT * (np.abs(w) @ np.abs(offset / span) + np.abs(model.intercept) * w.any(axis=1))
    return bool((error > _HARMFUL * unit).any())


def fitted_parts(step: object) -> Iterator[object]:
    """A step of a pipeline, and all those inside it."""
    yield step
    for name in ("steps", "transformers_", "transformer_list"):
        for entry in getattr(step, name, ()):
            yield from fitted_parts(entry[1])


def scalers_need_float64(steps: object) -> bool:
    for part in fitted_parts(steps):
        for names in (("mean_", "scale_"), ("center_", "scale_"), ("data_min_", "data_range_")):
            offset, span = (getattr(part, name, None) for name in names)
            if offset is None or span is None:
                continue
            if ((_UNIT * np.abs(offset) > _HARMFUL * span) & (span > 0)).any():
                return True
    return False


def warn_of_float32(remedy: str) -> None:
    Advice(
        "Rounding the input to float32 changes this model's answers, as it does where a column "
        f"lies far from zero beside its spread, like Unix times. {remedy}"
    ).warn()
