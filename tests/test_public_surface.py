"""Every public name, signature, field and flag is a promise, and `public_surface.txt` lists them.

A line of that file is never changed or removed. After an addition, run this file as a script.
The listing leaves out annotations and whatever scikit-learn supplies, which vary with versions.
"""

import argparse
import dataclasses
import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import svmcore
from svmcore import cli, kernels
from svmcore._base._report import CELLS_CONVERGED, IMPORTED, STATUSES
from svmcore._model import model_file
from svmcore._model.model_checks import OPTIONAL_PARTS, REQUIRED_PARTS
from svmcore._spec.tasks import TASKS
from svmcore.kernels._base import stored_fields

LISTING = Path(__file__).with_name("public_surface.txt")
MODULES = ["", ".kernels", ".model_selection", ".diagnostics", ".io", ".plot", ".cli"]
DISTRIBUTED = "svmcore.distributed"
OPERATORS = {"__call__", "__iter__", "__add__", "__radd__", "__mul__", "__rmul__"}
OPERATORS |= {"__truediv__", "__pow__", "__len__", "__getitem__"}


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] == "svmcore"


def is_constructed_by_users(cls):
    return hasattr(cls, "get_params") and cls is not kernels.Kernel


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [p for p in found if p.name != "self" and not p.name.startswith("_")]


def signature_lines(name, function):
    """The positional parameters in their order; then a line for each keyword, which has none."""
    plain = [p.replace(annotation=p.empty) for p in parameters(function)]
    ordered = [str(p) for p in plain if p.kind is not p.KEYWORD_ONLY]
    if len(ordered) > 1 and ordered[-1].startswith("**"):  # taking more keywords breaks no call
        yield f"{name}({', '.join(ordered[:-1])})"
    yield f"{name}({', '.join(ordered)})"
    yield from sorted(f"{name}(*, {p})" for p in plain if p.kind is p.KEYWORD_ONLY)


def members(cls):
    """The functions and properties that svmcore itself gives a class."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        member = getattr(member, "fn", member)  # within scikit-learn's available_if
        member = getattr(cls, name) if isinstance(member, classmethod) else member
        public = not name.startswith("_") or name in OPERATORS
        if public and is_ours(member.fget if isinstance(member, property) else member):
            yield name, member


def described(docstring, heading):
    """The names that a section of a numpydoc docstring gives a description."""
    section = re.search(rf"(?s){heading}\n-+\n(.*?)(\n\n\w+\n-+\n|\Z)", docstring)
    entries = (
        re.findall(r"(?m)^\*{0,2}([\w, ]*?\w)(?: : .*)?\n {4}\S", section[1]) if section else []
    )
    return [name for names in entries if names[0] != " " for name in names.split(", ")]


def fields(cls):
    if hasattr(cls, "fit"):
        return described(inspect.getdoc(cls), "Attributes")
    if issubclass(cls, kernels.Kernel):
        return []
    names = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    return [name for name in names or inspect.get_annotations(cls) if not name.startswith("_")]


def exported(module_name):
    module = importlib.import_module(module_name)
    return [(f"{module_name}.{name}", getattr(module, name)) for name in sorted(module.__all__)]


def module_lines(module_name):
    for name, value in exported(module_name):
        if not is_ours(value):
            yield name
        elif not inspect.isclass(value):
            yield from signature_lines(name, value)
        else:
            yield from signature_lines(name, value) if is_constructed_by_users(value) else [name]
            yield from (f"{name}.{field}" for field in sorted(fields(value)))
            for own, member in members(value):
                if isinstance(member, property):
                    yield f"{name}.{own}"
                elif value is kernels.Kernel or member is not vars(kernels.Kernel).get(own):
                    yield from signature_lines(f"{name}.{own}", member)


def command_lines(parser, name="$ svmcore"):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, own in action.choices.items():
                yield f"{name} {command}"
                yield from command_lines(own, f"{name} {command}")
        elif action.dest != "help":
            for word in action.option_strings or [action.metavar]:
                value = " VALUE" if action.option_strings and action.nargs != 0 else ""
                yield from (f"{name} {word} {choice}" for choice in action.choices or ())
                yield f"{name} {word}{value}"


def libsvm_command_lines():
    for command, run in cli._COMPATIBLE.items():
        for flag in re.findall(r"(?m)^  (-\w)", inspect.getmodule(run)._USAGE):
            yield f"$ svmcore {command} {flag}"


def word_lines():
    """Names that are data: the values of options, keys, and what a model file stores."""
    yield from (f"task {task}" for task in TASKS)
    yield from (f"status {status}" for status in (*STATUSES, IMPORTED, CELLS_CONVERGED))
    yield from (f"build_config {key}" for key in svmcore.build_config())
    linear = kernels.Linear()
    combined = (2 * linear.on(0) * linear**2 + 1).normalized() + linear.scaled([1])
    yield from sorted({f"get_params {name.split('__')[-1]}" for name in combined.get_params()})
    yield from (f"file part {part}" for part in sorted(REQUIRED_PARTS | OPTIONAL_PARTS))
    for name, record in sorted((model_file._RECORDS | kernels.Kernel._by_name).items()):
        yield f"file {name}"
        yield from (f"file {name}.{field}" for field in stored_fields(record))


def local_lines():
    for module in MODULES:
        yield from module_lines("svmcore" + module)
    yield from command_lines(cli._parser())
    yield from libsvm_command_lines()
    yield from word_lines()


def assert_listed(lines, *, distributed):
    listed = LISTING.read_text(encoding="utf-8").splitlines()
    promised = {line for line in listed if line.startswith(DISTRIBUTED + ".") == distributed}
    broken, new = ("\n".join(sorted(some)) for some in (promised - {*lines}, {*lines} - promised))
    assert not broken, f"These were promised, and are gone or changed:\n{broken}"
    assert not new, f"To promise these, run tests/test_public_surface.py as a script:\n{new}"


def test_the_surface_is_what_was_promised():
    assert_listed(list(local_lines()), distributed=False)


def test_the_distributed_surface_is_what_was_promised():
    pytest.importorskip("distributed")
    assert_listed(list(module_lines(DISTRIBUTED)), distributed=True)


def test_a_changed_default_is_reported(monkeypatch):
    monkeypatch.setitem(svmcore.train.__kwdefaults__, "C", 2.0)
    with pytest.raises(AssertionError, match=r"gone or changed:\s+svmcore.train\(\*, C=1.0\)"):
        test_the_surface_is_what_was_promised()


def test_no_other_module_looks_public():
    package = Path(svmcore.__file__).parent
    found = {path.relative_to(package).with_suffix("").parts for path in package.rglob("*.py")}
    public = {parts[:-1] if parts[-1] == "__init__" else parts for parts in found}
    public = {"".join(f".{part}" for part in parts) for parts in public}
    assert {name for name in public if "._" not in name} == {*MODULES, ".distributed"}


def documentation_faults(name, value):
    text = inspect.cleandoc(value.__doc__ or "")
    if not text:
        yield f"{name} has no docstring"
    if inspect.isclass(value):
        if set(fields(value)) != set(described(text, "Attributes")):
            yield f"{name} does not describe exactly {fields(value)}"
        for own, member in members(value):
            if own == "__call__" or own not in OPERATORS:
                yield from documentation_faults(f"{name}.{own}", member)
    if inspect.isfunction(value) or (inspect.isclass(value) and is_constructed_by_users(value)):
        wanted = [p.name for p in parameters(value)]
        if described(text, "Parameters") != wanted:
            yield f"{name} does not describe exactly {wanted}"


def test_the_distributed_estimators_list_their_parameters():
    module = pytest.importorskip(DISTRIBUTED)
    for estimator in (
        module.SVC,
        module.SVR,
        module.SVCCV,
        module.SVRCV,
        module.CellSVC,
        module.CellSVR,
    ):
        listed = described(inspect.getdoc(estimator), "Parameters")
        assert sorted(listed) == sorted(estimator().get_params())


@pytest.mark.parametrize("module", ["svmcore" + module for module in MODULES])
def test_every_parameter_and_field_is_described(module):
    ours = [(name, value) for name, value in exported(module) if is_ours(value)]
    assert ours
    assert [fault for item in ours for fault in documentation_faults(*item)] == []


@pytest.mark.parametrize(
    "name", [n for n in svmcore.__all__ if hasattr(getattr(svmcore, n), "fit")]
)
def test_an_estimator_sets_exactly_the_attributes_that_it_describes(name):
    frame = pytest.importorskip("pandas").DataFrame({"a": np.arange(20.0)})
    fitted = getattr(svmcore, name)().fit(frame, np.arange(20) // 10)
    assert {key for key in vars(fitted) if key.endswith("_")} == set(fields(type(fitted)))


if __name__ == "__main__":
    lines = dict.fromkeys([*local_lines(), *module_lines(DISTRIBUTED)])
    if gone := set(LISTING.read_text(encoding="utf-8").splitlines()) - set(lines):
        raise SystemExit("These were promised, and are gone or changed:\n" + "\n".join(gone))
    LISTING.write_text("\n".join(lines) + "\n", encoding="utf-8")
