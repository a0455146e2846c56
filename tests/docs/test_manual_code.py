"""The code of the README and of docs/ runs, and prints what the pages show.

Each Python block runs by itself. The blocks of one page share a folder, for their files. In shown
output, `...` stands for any text.
"""

import ast
import doctest
import inspect
import os
import pkgutil
import re
import shlex
import socket
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

import pytest
from manual_pages import PAGES, ROOT, blocks

import svmcore

MARKS = ("# Needs a GPU.\n", "# Needs a cluster.\n")
SHELLS = ("sh", "bash", "console")
NOT_CODE = ("text", "cpp", "json", "toml")
EXTRAS = {
    r"\bplot\.": "matplotlib",
    "to_onnx": "onnx",
    "as_frame|pandas": "pandas",
    "distributed": "distributed",
    "import skops": "skops",
    "import mlflow": "mlflow",
}

# svmcore warns with UserWarning. Some deprecations of other packages derive from it too.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "default::DeprecationWarning", "ignore::UserWarning:mlflow"
)


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise AssertionError("A block of the manual used the network.")

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def assert_shown(shown, printed, where):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    matches = doctest.OutputChecker().check_output(shown, printed, flags)
    assert matches, f"{where} shows\n{shown}but prints\n{printed}"


def check_names(tree):
    """What the code takes from svmcore exists, and has the keywords that it is called with."""
    origins = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            origins |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    ours = {name: path for name, path in origins.items() if path.split(".")[0] == "svmcore"}

    def resolve(node):
        first, dot, rest = ast.unparse(node).partition(".")
        if first in ours and re.fullmatch(r"[\w.]*", rest):
            return pkgutil.resolve_name(ours[first] + dot + rest)
        return None

    for path in ours.values():
        pkgutil.resolve_name(path)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            resolve(node)
        elif isinstance(node, ast.Call) and (function := resolve(node.func)):
            keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
            inspect.signature(function).bind_partial(*node.args, **keywords)


def run_python(block, page):
    for pattern, package in EXTRAS.items():
        if re.search(pattern, block.code) and not find_spec(package):
            pytest.skip(f"{page.name} needs {package}")
    # The blank lines give a traceback the page's own line numbers.
    tree = ast.parse("\n" * block.line + block.code, str(page))
    code = compile(tree, str(page), "exec")
    if block.code.startswith(MARKS):
        check_names(tree)
        return
    # Dask's workers are other processes, where the fixture cannot refuse a connection.
    assert not re.search("dask|distributed", block.code), f"Begin the block with {MARKS[1]!r}."
    with redirect_stdout(StringIO()) as printed:
        exec(code, {"__name__": "__main__"})
    if block.output is not None:
        assert_shown(block.output, printed.getvalue(), f"{page.name}:{block.line}")


def commands(block):
    """Each command of a shell block, with the output that the page shows for it."""
    text = block.code.replace("\\\n", " ")
    if block.language != "console":
        return [(line, None) for line in text.splitlines() if line.strip()]
    return [part.split("\n", 1) for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]


def run_command(command, shown, where):
    program = f'svmcore() {{ {shlex.quote(sys.executable)} -m svmcore "$@"; }}\n{command}'
    paths = [str(Path(svmcore.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    done = subprocess.run(
        ["sh", "-c", program],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, f"{where}: {command}\n{done.stdout}"
    if shown is not None:
        assert_shown(shown, done.stdout, where)


def run_page(page):
    for block in blocks(page):
        where = f"{page.name}:{block.line}"
        if block.language == "python":
            run_python(block, page)
        elif block.language in SHELLS:
            for command, shown in commands(block):
                if re.match(r"(python -m )?svmcore ", command):
                    run_command(command.removeprefix("python -m "), shown, where)
        else:
            assert block.language in NOT_CODE, f"{where} must name a known language."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.usefixtures("serial_peers")
def test_the_code_of_a_page_runs(page):
    run_page(page)


def test_the_readme_has_an_example_with_its_output():
    assert any(block.language == "python" and block.output for block in blocks(ROOT / "README.md"))


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("```python\nprint(1)\n```\n\n```text\n2\n```", AssertionError, "but prints"),
        ("```python\nx = 1\n```\n```python\nx\n```", NameError, "'x'"),
        ("```python\nimport warnings\nwarnings.warn('slow')\n```", UserWarning, "slow"),
        ("```python\nimport dask\n```", AssertionError, "Needs a cluster"),
        ("```python\nimport socket\nsocket.socket.connect()\n```", AssertionError, "network"),
        ("```python\n# Needs a GPU.\nfrom svmcore import SVM\n```", AttributeError, "SVM"),
        ("```python\n# Needs a GPU.\nimport svmcore\nsvmcore.io.open\n```", AttributeError, "open"),
        ("```python\n# Needs a GPU.\nimport svmcore\nsvmcore.SVC(gpu=0)\n```", TypeError, "gpu"),
        ("```sh\nsvmcore inspect absent.svm\n```", AssertionError, "absent.svm"),
        ("```console\n$ svmcore --version\nsvmcore none\n```", AssertionError, "but prints"),
        ("```py\n1\n```", AssertionError, "known language"),
    ],
)
def test_a_fault_in_a_page_is_found(tmp_path, text, error, message):
    (tmp_path / "page.md").write_text(text + "\n")
    with pytest.raises(error, match=message):
        run_page(tmp_path / "page.md")
