"""The layers of docs/architecture.md: each part may use only those beneath it."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CPP_LAYERS = [
    "base",
    "simd",
    "data",
    "kernel",
    "cache",
    "product",
    "smo",
    "formulation",
    "training",
    "linear",
    "predict",
    "bindings",
]
CPP_FORBIDDEN = {"predict": {"cache", "product", "smo"}, "cache": {"kernel"}}
HEAVY = {"sklearn", "scipy"}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def reachable(graph, start):
    seen, waiting = {start}, [start]
    while waiting:
        new = graph.get(waiting.pop(), set()) - seen
        seen |= new
        waiting += new
    return seen


def cpp_faults(folder):
    files = {
        path.relative_to(folder).as_posix(): set(INCLUDE.findall(path.read_text()))
        for path in folder.rglob("*.[ch]pp")
    }
    for name in files:
        layer = name.partition("/")[0]
        if layer not in CPP_LAYERS:
            yield f"{name} is in no layer"
            continue
        barred = {*CPP_LAYERS[CPP_LAYERS.index(layer) + 1 :], *CPP_FORBIDDEN.get(layer, ()), ".."}
        if layer != "bindings":
            barred |= {"pybind11", "Python.h"}
        for header in reachable(files, name):
            if header.partition("/")[0] in barred:
                yield f"{name} includes {header}"


def statements_run_on_import(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If) and "TYPE_CHECKING" in ast.unparse(child.test):
            yield from statements_run_on_import(ast.Module(child.orelse, []))
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            yield child
            yield from statements_run_on_import(child)


def import_graph(package):
    """What each module imports as it loads."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    graph = {name.removesuffix(".__init__"): set() for name in paths}
    for name, path in paths.items():
        imported = graph[name.removesuffix(".__init__")]
        for node in statements_run_on_import(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = "." * node.level + (node.module or "")
                source = resolve_name(origin, name.rpartition(".")[0])
                members = [f"{source}.{alias.name}" for alias in node.names]
                imported.update(member if member in graph else source for member in members)
    return graph


def python_faults(package):
    graph = import_graph(package)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"a cycle: {' <- '.join(error.args[1])}"
    # The thin layer is all that importing the package loads, enclosing packages included.
    loads = {name: {*found, name.rpartition(".")[0]} for name, found in graph.items()}
    for module in reachable(loads, package.name) & set(graph):
        for heavy in {name.partition(".")[0] for name in graph[module]} & HEAVY:
            yield f"{module} imports {heavy}"


def faults(root):
    return sorted([*cpp_faults(root / "src/cpp"), *python_faults(root / "python/svmcore")])


def test_each_layer_uses_only_those_beneath_it():
    assert (ROOT / "src/cpp/base").is_dir()
    assert "numpy" in import_graph(ROOT / "python/svmcore")["svmcore._model.model"]
    assert faults(ROOT) == []


@pytest.mark.parametrize(
    ("path", "text", "fault"),
    [
        ("src/cpp/data/a.cpp", '#include "kernel/gram.hpp"', "data/a.cpp includes kernel/gram.hpp"),
        ("src/cpp/predict/a.cpp", '#include "linear/a.hpp"', "predict/a.cpp includes smo/rows.hpp"),
        ("src/cpp/smo/a.cpp", "#include <pybind11/stl.h>", "smo/a.cpp includes pybind11/stl.h"),
        ("src/cpp/misc/a.cpp", "", "misc/a.cpp is in no layer"),
        ("python/svmcore/_low.py", "from ._high import name", "a cycle"),
        ("python/svmcore/_low.py", "import scipy.sparse", "svmcore._low imports scipy"),
    ],
)
def test_a_fault_is_found(tmp_path, path, text, fault):
    files = {
        "src/cpp/linear/a.hpp": '#include "smo/rows.hpp"',
        "python/svmcore/__init__.py": "from ._high import name",
        "python/svmcore/_high.py": "from . import _low\ndef later():\n    import sklearn",
        "python/svmcore/_low.py": "",
        path: text,
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    [found] = faults(tmp_path)
    assert found.startswith(fault)
