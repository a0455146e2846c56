"""The engines, the core and the model know a scheme only by its parts."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import svmcore
from svmcore._engines.choice import choose_engine
from svmcore._engines.store import DualRequest
from svmcore._engines.training_set import TrainingSet
from svmcore._spec.options import Options
from svmcore._spec.schemes import SCHEMES, OneVsOne, OneVsRest, Part
from svmcore._spec.tasks import TASKS
from svmcore._train.fit import fit
from svmcore.kernels import RBF, Linear

KERNEL = RBF(0.4)


def clouds(rows, classes):
    rng = np.random.RandomState(0)
    y = rng.randint(classes, size=rows)
    X = rng.randn(rows, classes) + 2 * np.eye(classes)[y]
    X[-5:], y[-5:] = X[:5], y[:5]
    return X, y


@pytest.mark.parametrize("classes", [3, 4, 7])
def test_one_against_one_has_the_layout_of_libsvm(classes):
    scheme = OneVsOne(classes)
    for pair, (first, second) in enumerate(itertools.combinations(range(classes), 2)):
        assert scheme.function_in_slot[second - 1, first] == pair
        assert scheme.function_in_slot[first, second] == pair
        assert (scheme.signs[second - 1, first], scheme.signs[first, second]) == (1, -1)


@pytest.mark.parametrize(("kernel", "rows"), [(KERNEL, 120), (Linear(), 120), (Linear(), 600)])
def test_one_against_the_rest_equals_a_fit_for_each_class(kernel, rows):
    X, y = clouds(rows, 4)
    model = fit(X, y, kernel, Options.checked("svc", multi_class="ovr", tol=1e-7)).model
    separate = [svmcore.train(X, y == code, kernel=kernel, tol=1e-7) for code in range(4)]
    expected = np.column_stack([each.decision_function(X) for each in separate])
    assert model.multiclass == "ovr"
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
    assert_array_equal(model.predict(X), expected.argmax(axis=1))


def test_a_scheme_that_is_not_the_usual_one_is_stored_resumed_and_calibrated(tmp_path):
    X, y = clouds(120, 3)
    options = Options.checked("svc", multi_class="ovr", probability=True)
    model = fit(X, y, KERNEL, options).model
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert (model.predict(X) == y).mean() > 0.85
    model.save(tmp_path / "model.svm")
    for copy in (svmcore.load(tmp_path / "model.svm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert fit(X, y, KERNEL, options, warm_start=model).model.report.iterations == 0
    assert svmcore.train(X, y, kernel=KERNEL, warm_start=model).multiclass == "ovo"
    with pytest.raises(ValueError, match="the scheme 'ovr'"):
        svmcore.io.write_libsvm_model(tmp_path / "model.txt", model)


class LowerVsUpper(OneVsRest):
    """For ordered classes: function k sets the classes above k against the others."""

    name = "ordinal"
    needs_only_signs = True

    @property
    def functions(self):
        return self.classes - 1

    slots = functions

    def _parts(self):
        return np.array(
            [
                (Part(k, 0, k + 1, k, -1), Part(k, k + 1, self.classes, k, 1))
                for k in range(self.functions)
            ]
        )

    def winners(self, values):
        return (values > 0).sum(axis=1)


@pytest.mark.parametrize(("kernel", "rows"), [(KERNEL, 120), (Linear(), 600)])
def test_a_new_scheme_needs_only_its_class_and_its_name(monkeypatch, kernel, rows):
    monkeypatch.setitem(SCHEMES, "ordinal", LowerVsUpper)
    monkeypatch.setitem(vars(TASKS["svc"]), "schemes", ("ovo", "ordinal"))
    X, y = clouds(rows, 4)
    model = fit(X, y, kernel, Options.checked("svc", multi_class="ordinal", tol=1e-7)).model
    model = pickle.loads(pickle.dumps(model))
    separate = [svmcore.train(X, y > code, kernel=kernel, tol=1e-7) for code in range(3)]
    expected = np.column_stack([each.decision_function(X) for each in separate])
    assert_allclose(model.decision_function(X), expected, atol=1e-5)
    assert_array_equal(model.predict(X), (expected > 0).sum(axis=1))


def test_onnx_does_not_take_a_new_scheme_for_the_one_that_it_derives_from(monkeypatch):
    pytest.importorskip("onnx")
    monkeypatch.setitem(SCHEMES, "ordinal", LowerVsUpper)
    monkeypatch.setitem(vars(TASKS["svc"]), "schemes", ("ovo", "ordinal"))
    model = fit(*clouds(40, 3), KERNEL, Options.checked("svc", multi_class="ordinal")).model
    with pytest.raises(ValueError, match="'ordinal' cannot be exported"):
        svmcore.io.to_onnx(model)


class TwoOutputs:
    parts = np.array([Part(0, 0, 1, 0, 0), Part(1, 0, 1, 1, 0)])
    votes, functions, slots = False, 2, 2


@pytest.mark.parametrize("task", ["svr", "svc"])
def test_functions_with_targets_and_weights_of_their_own_share_one_store(task):
    rng = np.random.RandomState(0)
    X, weights = rng.randn(80, 3), rng.uniform(0.5, 2, (2, 80))
    targets = X[:, :2].T + 0.3 * rng.randn(2, 80)
    targets = np.sign(targets) if task == "svc" else targets
    data = TrainingSet.checked(X, None, KERNEL, Options.checked("one_class"))
    options = Options.checked(task, tol=1e-7)
    request = DualRequest(
        options=options,
        scheme=TwoOutputs(),
        targets=targets[:, data.rows],
        weights=weights[:, data.rows],
        keep_kernel_sums=True,
    )
    found = choose_engine(data, KERNEL, options, 1).store().solve(request, None, 1)
    for k in range(2):
        alone = svmcore.train(
            X, targets[k], task=task, kernel=KERNEL, sample_weight=weights[k], tol=1e-7
        )
        values = found.coefficients.kernel_sums[k] + found.intercepts[k]
        assert_allclose(values, alone.decision_function(X[data.rows]), atol=1e-5)


@pytest.mark.parametrize(
    "parts",
    [
        [(1, 0, 1, 0, 0)],
        [(0, 0, 1, 1, 0)],
        [(0, -1, 1, 0, 0)],
        [(0, 0, 2, 0, 0)],
        [(0, 0, 1, 0, 2)],
    ],
)
def test_the_core_refuses_parts_that_make_no_scheme(parts):
    X, y = clouds(20, 2)
    options, scheme = Options.checked("svr"), TwoOutputs()
    data, scheme.parts = TrainingSet.checked(X, y, KERNEL, options), np.array(parts)
    request = DualRequest(
        options=options, scheme=scheme, targets=data.targets, weights=data.weights
    )
    with pytest.raises(ValueError, match="scheme"):
        choose_engine(data, KERNEL, options, 1).store().solve(request, None, 1)
