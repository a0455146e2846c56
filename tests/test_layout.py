"""The layers of docs/architecture.md: each part may use only those beneath it."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

from svmcore._spec.tasks import TASKS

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
    "cluster",
    "linear",
    "predict",
    "bindings",
]
CPP_FORBIDDEN = {"predict": {"cache", "product", "smo"}, "cache": {"kernel"}}
# Lowest first. The parts of one layer do not use each other.
PYTHON_LAYERS = [
    {"_version", "_core"},
    {"_base"},
    {"_spec", "kernels"},
    {"_device"},
    {"_model"},
    {"_engines"},
    {"_train"},
    {"_learning"},
    {"_estimators"},
    {"model_selection", "diagnostics"},
    {"io"},
    {"plot", "distributed", "cli"},
    {"_moved"},
    {"", "__main__"},
]
MOST_LOOSE_MODULES = 6
MOST_UNTYPED_SHARE = 0.08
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


def import_graph(package, statements=statements_run_on_import):
    """What each module imports in these statements: by default, as it loads."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in [*package.rglob("*.py"), *package.rglob("*.pyi")]
    }
    graph = {name.removesuffix(".__init__"): set() for name in paths}
    for name, path in paths.items():
        imported = graph[name.removesuffix(".__init__")]
        for node in statements(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = "." * node.level + (node.module or "")
                source = resolve_name(origin, name.rpartition(".")[0])
                members = [f"{source}.{alias.name}" for alias in node.names]
                imported.update(member if member in graph else source for member in members)
    return graph


def order_faults(package):
    """Imports inside functions, and those for type checkers, count like any other."""
    graph = import_graph(package, ast.walk)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"a cycle: {' <- '.join(error.args[1])}"
    height = {part: at for at, layer in enumerate(PYTHON_LAYERS) for part in layer}
    part_of = {module: [*module.split("."), ""][1] for module in graph}
    for module, own in part_of.items():
        if own not in height:
            yield f"{module} is in no layer"
            continue
        for used in graph[module] & set(graph):
            if part_of[used] != own and height.get(part_of[used], -1) >= height[own]:
                yield f"{module} imports {used}"


def task_name_faults(package):
    """What a task is like is asked of its row in the table, so that a new one needs no search."""
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare | ast.MatchValue):
                words = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
                if words & set(TASKS):
                    yield f"{path.name} tests a task's name in line {node.lineno}"


def python_faults(package):
    yield from order_faults(package)
    yield from task_name_faults(package)
    graph = import_graph(package)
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


def test_few_modules_lie_outside_the_folders():
    package = ROOT / "python/svmcore"
    assert 0 < len([*package.glob("*.py"), *package.glob("*.pyi")]) <= MOST_LOOSE_MODULES


def untyped_share(sources):
    """Of the parameters, those with `Any` in their type, also behind another name for it."""
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    aliases = [node for node in nodes if isinstance(node, ast.AnnAssign) and node.value]
    names = {"Any"} | {ast.unparse(n.target) for n in aliases if ast.unparse(n.value) == "Any"}
    types = [ast.unparse(n.annotation) for n in nodes if isinstance(n, ast.arg) and n.annotation]
    return sum(bool(names & set(re.findall(r"\w+", text))) for text in types) / len(types)


def test_few_parameters_take_anything():
    example = "Any2: TypeAlias = Any\ndef f(self, a: Any, b: list[Any], c: Any2, d: int): ..."
    assert untyped_share([example]) == 0.75
    package = ROOT / "python/svmcore"
    paths = [*package.rglob("*.py"), *package.rglob("*.pyi")]
    assert untyped_share(path.read_text(encoding="utf-8") for path in paths) < MOST_UNTYPED_SHARE


@pytest.mark.parametrize(
    ("path", "text", "fault"),
    [
        ("src/cpp/data/a.cpp", '#include "kernel/gram.hpp"', "data/a.cpp includes kernel/gram.hpp"),
        ("src/cpp/predict/a.cpp", '#include "linear/a.hpp"', "predict/a.cpp includes smo/rows.hpp"),
        ("src/cpp/smo/a.cpp", "#include <pybind11/stl.h>", "smo/a.cpp includes pybind11/stl.h"),
        ("src/cpp/misc/a.cpp", "", "misc/a.cpp is in no layer"),
        ("python/svmcore/_base/low.py", "def later():\n    from . import other", "a cycle"),
        ("python/svmcore/_base/low.py", "import scipy.sparse", "svmcore._base.low imports scipy"),
        (
            "python/svmcore/_base/low.py",
            "def later():\n    from ..io import read",
            "svmcore._base.low imports svmcore.io",
        ),
        ("python/svmcore/diagnostics.py", "from . import io", "svmcore.diagnostics imports"),
        ("python/svmcore/_misc.py", "", "svmcore._misc is in no layer"),
        ("python/svmcore/io.py", "fits = task in ('svc', 'svr')", "io.py tests a task's name"),
    ],
)
def test_a_fault_is_found(tmp_path, path, text, fault):
    files = {
        "src/cpp/linear/a.hpp": '#include "smo/rows.hpp"',
        "python/svmcore/__init__.py": "from ._train import name",
        "python/svmcore/_train.py": "from ._base import low\ndef later():\n    import sklearn",
        "python/svmcore/_base/low.py": "",
        "python/svmcore/_base/other.py": "from . import low",
        "python/svmcore/io.py": "",
        path: text,
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    [found] = faults(tmp_path)
    assert found.startswith(fault)
