"""Every kind of object that an earlier release could pickle still opens, and still works.

To store the pickles of a release, run this file as a script on it. Never rewrite a stored file.
"""

import dataclasses
import inspect
import io
import pickle
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import svmcore
from svmcore import diagnostics, model_selection
from svmcore import kernels as k

SAMPLES = Path(__file__).with_name("samples")
PACKAGES = ["", ".kernels", ".model_selection", ".diagnostics", ".io", ".plot", ".distributed"]
y = np.arange(18) % 3
X = np.round(np.abs(np.random.RandomState(0).randn(18, 3) + 2 * np.eye(3)[y]), 1)
WORDS = ["ACGTAC", "ACGGTC", "TTGACA", "TTGCCA"]


def public_names():
    found = {"svmcore.cli.main": import_module("svmcore.cli").main}
    for package in (import_module(f"svmcore{suffix}") for suffix in PACKAGES):
        for name in package.__all__:
            if callable(value := getattr(package, name)):
                found[f"{package.__name__}.{name}"] = value
    return found


def raised(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


def estimators():
    from svmcore import distributed

    classifiers = {
        "SVC": svmcore.SVC(kernel=k.RBF(0.3) + 0.1 * k.Linear(), probability=True, random_state=0),
        "NuSVC": svmcore.NuSVC(nu=0.3),
        "LinearSVC": svmcore.LinearSVC(),
        "LogisticRegression": svmcore.LogisticRegression(),
        "kernel LogisticRegression": svmcore.LogisticRegression(kernel="rbf"),
        "SVCCV": svmcore.SVCCV([1, 2], gammas=[0.3], cv=2),
        "one against the rest": svmcore.SVC(multi_class="ovr", loss="squared_hinge"),
        "learnt scales": svmcore.SVCCV([1], cv=2, learn_scales=True),
        "learnt weights": svmcore.SVCCV(
            [1], kernel=k.RBF(0.3) + k.Linear(), cv=2, learn_weights=True
        ),
    }
    others = {
        "SVR": svmcore.SVR(kernel="linear"),
        "NuSVR": svmcore.NuSVR(),
        "OneClassSVM": svmcore.OneClassSVM(),
        "LinearSVR": svmcore.LinearSVR(),
        "Ridge": svmcore.Ridge(),
        "kernel Ridge": svmcore.Ridge(kernel="rbf"),
        "QuantileSVR": svmcore.QuantileSVR(quantiles=[0.2, 0.8]),
        "LeastSquares": svmcore.LeastSquares(),
        "SVRCV": svmcore.SVRCV([1, 2], gammas=[0.3], epsilons=[0.1], cv=2),
    }
    found = {f"unfitted {name}": getattr(svmcore, name)() for name in ("SVC", "Ridge", "SVRCV")}
    for name in ("SVC", "SVR", "SVCCV", "SVRCV", "CellSVC", "CellSVR"):
        found[f"distributed {name}"] = getattr(distributed, name)()
    rows, labels = np.r_[X, X + 0.05, X + 0.1], np.tile(y, 3)
    found |= {
        "CellSVC": svmcore.CellSVC(cell_size=30, probability=True).fit(rows, labels),
        "CellSVR": svmcore.CellSVR(cell_size=30).fit(rows, rows[:, 0] + labels),
        "many labels": svmcore.SVC().fit(X, X > 1),
        "many targets": svmcore.SVR().fit(X, X[:, :2] ** 2),
        "threshold": svmcore.SVCCV([1], gammas=[0.3], cv=2, threshold="tune").fit(X, y > 0),
        "compressed": svmcore.SVC.from_model(svmcore.train(X, y > 0).compress(3, X)),
    }
    found |= {name: estimator.fit(X, y) for name, estimator in classifiers.items()}
    return found | {name: estimator.fit(X, X[:, 0] + y) for name, estimator in others.items()}


def kernels():
    plain = "Linear Polynomial RBF Laplacian Exponential ChiSquared Sigmoid Cosine Intersection"
    found = {name: getattr(k, name)() for name in [*plain.split(), "Power", "Tanimoto"]}
    found["scaled"] = k.RBF(0.5).scaled([2, 0, 0.5])
    found["combined"] = (k.RBF(2).on([0, 2]) * k.Cosine() + 0.5 * k.Linear() + 1).normalized() ** 2
    found["Function"] = k.Function(np.inner)
    strings = k.Spectrum(2), k.Mismatch(3, 1), k.WeightedDegree(2), k.Fisher()
    return found | {f"string {type(kernel).__name__}": kernel for kernel in strings}


def datasets():
    rows = [f"{a},{b * 1000},{'uv'[at % 2]},{'pqr'[y[at]]}\n" for at, (a, b, _) in enumerate(X)]
    table = "a,b,kind,label\n" + "".join(rows) + ",1,u,p\n"
    sparse = "".join(f"{label} 1:{a} 3:{b}\n" for label, (a, b, _) in zip(y, X, strict=True))
    with_names = "name,a,label\n" + "".join(f"n{at},{at % 5},{at % 2}\n" for at in range(60))
    dated = "day;at;ok;w;a;label\n" + "".join(
        f"{at + 10}/01/2024;{at}:30;{at % 2 == 0};{1 + at % 2};{at % 5},5;{label}\n"
        for at, label in enumerate(y)
    )
    return {
        "with dates": svmcore.io.read_csv(io.BytesIO(dated.encode()), weight="w", missing="-"),
        "CSV": svmcore.io.read_csv(io.BytesIO(table.encode()), fill_missing=True),
        "LIBSVM": svmcore.io.read_libsvm(io.BytesIO(sparse.encode())),
        "with advice": svmcore.io.read_csv(io.BytesIO(with_names.encode())),
    }


def records():
    from svmcore import distributed

    seen = []
    model = svmcore.train(X, y > 0, callback=seen.append)
    return {
        "Report": model.report,
        "Progress": seen[0],
        "Bounds": diagnostics.bounds(model, X, y > 0),
        "Margins": diagnostics.margins(model, X, y > 0),
        "Explanation": diagnostics.explain(model, X[:1]),
        "MercerCheck": diagnostics.check_mercer(k.RBF(), X),
        "LeaveOneOutResult": model_selection.leave_one_out(svmcore.SVC(), X, y),
        "Traffic": distributed.Traffic(),
    }


def errors():
    from svmcore import distributed

    return {
        "parameter": raised(svmcore.train, X, y, C=-1),
        "file": raised(svmcore.load, __file__),
        "cluster": distributed.ClusterError("A worker died."),
    }


def fields_of(record):
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def outputs_of(estimator):
    fitted = hasattr(estimator, "model_")
    methods = [name for name in ("decision_function", "predict_proba") if hasattr(estimator, name)]
    return {name: getattr(estimator, name)(X[:4]) for name in ["predict", *methods] if fitted}


def gram_of(kernel):
    samples = WORDS if type(kernel) in (k.Spectrum, k.Mismatch, k.WeightedDegree, k.Fisher) else X
    return {"gram": kernel(samples[:4], samples[:4])}


def contents_of(dataset):
    features = dataset.X.toarray() if hasattr(dataset.X, "toarray") else dataset.X
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = dataset.train()
    facts = {"X": np.asarray(features, str), "y": dataset.y, "warnings": len(caught)}
    return facts | {"features": model.n_features, "classes": model.classes}


# For each kind: how its objects are made, and what must be the same after a pickle is opened.
KINDS = {
    "estimators": (estimators, outputs_of),
    "kernels": (kernels, gram_of),
    "datasets": (datasets, contents_of),
    "records": (records, fields_of),
    "errors": (errors, lambda e: {"text": str(e), "is ValueError": isinstance(e, ValueError)}),
    "names": (public_names, lambda value: {"name": value.__name__}),
}


def stored(kind):
    for path in sorted(SAMPLES.glob("release-*.pickle")):
        for name, (pickled, facts) in pickle.loads(path.read_bytes())[kind].items():
            if b"svmcore.distributed" in pickled:
                pytest.importorskip("distributed")
            yield name, pickle.loads(pickled), facts


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_object_is_what_it_was(kind):
    objects = list(stored(kind))
    assert len(objects) >= 3
    for name, value, facts in objects:
        found = KINDS[kind][1](value)
        for fact, expected in facts.items():
            if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
                assert_allclose(found[fact], expected, atol=1e-9, err_msg=f"{name}: {fact}")
            else:
                assert_equal(found[fact], expected, err_msg=f"{name}: {fact}")


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("svmcore") or "._" not in module, f"{module}.{name}"
        return super().find_class(module, name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_pickle_names_public_modules_only(kind):
    pytest.importorskip("distributed")
    make, facts_of = KINDS[kind]
    for name, value in make().items():
        copy = PublicOnly(io.BytesIO(pickle.dumps(value))).load()
        assert_equal(facts_of(copy), facts_of(value), err_msg=name)


def test_a_stored_name_is_the_object_that_it_names_today():
    today = public_names()
    for name, value, _ in stored("names"):
        assert value is today[name]


def test_a_stored_estimator_has_all_of_todays_parameters():
    for _, estimator, _ in stored("estimators"):
        parameters = inspect.signature(type(estimator)).parameters
        assert set(estimator.get_params(deep=False)) == set(parameters)
        assert repr(estimator).startswith(type(estimator).__name__)


if __name__ == "__main__":
    samples = {
        kind: {name: (pickle.dumps(value, 4), facts(value)) for name, value in make().items()}
        for kind, (make, facts) in KINDS.items()
    }
    with (SAMPLES / f"release-{svmcore.__version__}.pickle").open("xb") as file:
        pickle.dump(samples, file, 4)
