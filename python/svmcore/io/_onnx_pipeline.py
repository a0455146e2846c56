"""skl2onnx: converters for our estimators, and the steps of a pipeline before one of them."""

from typing import Any

import numpy as np

from .._model import Model
from ._onnx_answers import Subject, answers, class_scores
from ._onnx_graph import OLDEST_OPSET, OPSET, Graph
from ._onnx_precision import fitted_parts, model_needs_float64, warn_of_float32

_OF_CLASSIFIERS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


def _label_table(classes: np.ndarray | None) -> np.ndarray:
    """skl2onnx's labels are integers or strings."""
    labels = np.array([-1, 1] if classes is None else classes.tolist())
    return (
        labels.astype(np.int64)
        if labels.dtype.kind in "biuf"
        else labels.astype(str).astype(object)
    )


def _has_map(model: Model) -> bool:
    """From class to score. It suits neither many labels nor LinearSVC, which has none there."""
    return model._task.takes("probability") and not model._scheme.has_outputs


def _shapes(operator: Any) -> None:
    from skl2onnx.common import data_types as types

    model, given = Subject.of(operator.raw_operator).model, operator.inputs[0].type
    if model._preparation is not None:
        raise ValueError("A model that prepares its own columns exports with svmcore.io.to_onnx.")
    floats = (
        types.DoubleTensorType
        if isinstance(given, types.DoubleTensorType)
        else types.FloatTensorType
    )
    rows, scheme = operator.inputs[0].get_first_dimension(), model._scheme
    if model._task.is_regression:
        operator.outputs[0].type = floats([rows, scheme.functions])
        return
    is_text = _label_table(model.classes).dtype == object and not scheme.has_outputs
    labels = types.StringTensorType if is_text else types.Int64TensorType
    by_function = scheme.classes == 1
    operator.outputs[0].type = labels([rows, scheme.functions] if by_function else [rows])
    options = (
        operator.scope_inst.get_options(operator.raw_operator, {"zipmap": True}, fail=False)
        if _has_map(model)
        else {}
    )
    if options.get("zipmap") is True:
        floats = types.FloatTensorType  # a map holds no others
    by_function = by_function or not model._task.takes("probability")
    operator.outputs[1].type = floats([rows, scheme.functions if by_function else scheme.classes])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """The outputs have the shapes of those of scikit-learn's estimator of the same name."""
    from skl2onnx.common.data_types import DoubleTensorType

    estimator, subject = operator.raw_operator, Subject.of(operator.raw_operator)
    model, scheme = subject.model, subject.model._scheme
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(f"svmcore's estimators need a target_opset of at least {OLDEST_OPSET}.")
    dtype = np.float64 if isinstance(operator.inputs[0].type, DoubleTensorType) else np.float32
    g = Graph(container.target_opset, scope.get_unique_operator_name("svmcore") + "_")
    columns = [g.cast(each.full_name, np.float64) for each in operator.inputs]
    found = answers(g, subject, g("Concat", *columns, axis=1), float32=dtype is np.float32)
    if dtype is np.float32 and model_needs_float64(model):
        warn_of_float32("Give skl2onnx float64 input, such as DoubleTensorType.")

    if model._task.is_regression:
        results = [g.cast(g("Reshape", found.prediction, np.array([-1, scheme.functions])), dtype)]
    elif model.classes is None:
        labels = g.along("Unsqueeze", g("Gather", _label_table(None), found.prediction), 1)
        results = [labels, g.cast(g("Sub", found.values, model._boundary), dtype)]
    else:
        labels, scores = found.prediction, found.probabilities
        if not scheme.has_outputs:
            labels = g("Gather", _label_table(model.classes), labels)
        if scores is None or container.get_options(estimator, {"raw_scores": False})["raw_scores"]:
            by_class = model._task.takes("probability")
            scores = class_scores(g, scheme, found.values) if by_class else found.values
        is_double = isinstance(operator.outputs[1].type, DoubleTensorType)
        results = [labels, g.cast(scores, np.float64 if is_double else np.float32)]

    from onnx.helper import get_attribute_value

    container.initializers.extend(g.constants)
    for node in g.nodes:
        attributes = {each.name: get_attribute_value(each) for each in node.attribute}
        ends, name = (list(node.input), list(node.output)), f"{node.output[0]}_node"
        container.add_node(node.op_type, *ends, op_version=g.opset, name=name, **attributes)
    for result, output in zip(results, operator.outputs, strict=True):
        container.add_node("Identity", result, output.full_name, op_version=g.opset)


def _parse_classifier(scope: Any, estimator: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    from skl2onnx._parse import _parse_sklearn_classifier, _parse_sklearn_simple_model

    has_map = _has_map(Subject.of(estimator).model)
    parse = _parse_sklearn_classifier if has_map else _parse_sklearn_simple_model
    return parse(scope, estimator, inputs, custom_parsers=custom_parsers)


def register_converters(classes: list[type]) -> None:
    """For those of the classes that are estimators."""
    from skl2onnx import update_registered_converter

    for kind in classes:
        if hasattr(kind, "from_model"):
            classifies = hasattr(kind, "classes_")
            update_registered_converter(
                kind,
                f"{kind.__module__}.{kind.__name__}".replace(".", "_"),
                _shapes,
                _convert,
                parser=_parse_classifier if classifies else None,
                options=_OF_CLASSIFIERS if classifies else None,
            )


def _column_kinds(selector: Any) -> dict[str, str]:
    """NumPy's kind of each column that a `ColumnTransformer` hands to an encoder of categories."""
    names, kinds = selector.feature_names_in_, dict[str, str]()
    for name, step, _ in selector.transformers_:
        own = names[selector._transformer_to_input_indices[name]]
        for part in fitted_parts(step):
            if len(known := getattr(part, "categories_", ())) == len(own):
                kinds |= {
                    n: np.array(k.tolist()).dtype.kind for n, k in zip(own, known, strict=True)
                }
    return kinds


def leading_steps(steps: Any, dtype: str) -> Any:
    """A pipeline without its last step, as an ONNX model.

    Its input is "X", or one for each column if a `ColumnTransformer` took them from a data frame.
    """
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common import data_types as types
    except ImportError as error:
        raise ImportError("Exporting a pipeline needs skl2onnx: pip install skl2onnx") from error

    floats = types.DoubleTensorType if dtype == "float64" else types.FloatTensorType
    first: Any = next(part for part in fitted_parts(steps) if not hasattr(part, "steps"))
    if hasattr(first, "transformers_") and hasattr(first, "feature_names_in_"):
        kinds = _column_kinds(first)
        others = {
            "U": types.StringTensorType,
            "O": types.StringTensorType,
            "i": types.Int64TensorType,
        }
        used = [
            at
            for name, step, _ in first.transformers_
            if step != "drop"
            for at in first._transformer_to_input_indices[name]
        ]
        names = first.feature_names_in_[np.unique(used)]
        inputs = [(name, others.get(kinds.get(name, "f"), floats)([None, 1])) for name in names]
    elif hasattr(first, "n_features_in_"):
        inputs = [("X", floats([None, first.n_features_in_]))]
    else:  # a vectoriser of texts
        inputs = [("text", types.StringTensorType([None, 1]))]
    return convert_sklearn(steps, initial_types=inputs, target_opset=OPSET)
