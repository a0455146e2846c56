"""Write docs/api.md from the docstrings.

Nothing of another package is read, and no annotation, so the page is the same on every version of
Python and of scikit-learn.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
PACKAGE = "svmcore"
SUBPACKAGES = ("kernels", "model_selection", "diagnostics", "plot", "io", "distributed")
WIDTH = 100
PREFACE = """\
# API reference

<!-- `make docs` writes this page. Change the docstrings, not the page. -->

Every estimator also has the methods that it inherits from scikit-learn, such as `score` and
`get_params`. A class without a signature is one that you are given, and do not call."""

_SECTION = re.compile(r"^([A-Z][\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)((?:\n+ +.*)*)", re.MULTILINE)
_NAMING_SECTIONS = ("Parameters", "Attributes")
_LISTING_SECTIONS = (*_NAMING_SECTIONS, "Returns", "Raises", "Warns")


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == PACKAGE


def prose(text: str) -> str:
    """Docstring text as Markdown. Code stays as it is, and the names of pages become links."""
    pieces = re.split(r"(`[^`]*`)", text)
    for at in range(0, len(pieces), 2):
        escaped = re.sub(r"([*<])", r"\\\1", pieces[at])
        pieces[at] = re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", escaped)
    return "".join(pieces)


def items(section: str, body: str) -> Iterator[str]:
    """A list item for each entry of a numpydoc section."""
    for line, description in _ENTRY.findall(body):
        head = line
        if section in _NAMING_SECTIONS:
            names, _, kind = line.partition(" : ")
            head = ", ".join(f"`{name}`" for name in names.split(", ")) + (kind and f" ({kind})")
        yield "- " + prose(": ".join(filter(None, (head, " ".join(description.split())))))


def paragraphs(thing: Any) -> Iterator[str]:
    summary, *rest = _SECTION.split(inspect.cleandoc(thing.__doc__ or ""))
    yield prose(summary.strip())
    for section, body in zip(rest[::2], rest[1::2], strict=True):
        yield f"**{section}**"
        if section in _LISTING_SECTIONS:
            yield "\n".join(items(section, body))
        else:
            yield f"```text\n{body.strip()}\n```" if ">>>" in body else prose(body.strip())


def signature(name: str, function: Any) -> str:
    """Names and defaults. The docstrings say more of the types than the annotations do."""
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(shown)}"


def is_called_by_users(thing: Any) -> bool:
    """Functions, estimators and kernels are. The constructors of the rest are private."""
    configurable = hasattr(thing, "get_params") and not inspect.isabstract(thing)
    return configurable or not inspect.isclass(thing)


def members(kind: type, listed: list[Any]) -> Iterator[str]:
    """Documented methods and properties, but for those that a listed base class shows."""
    bases = [base for base in kind.__mro__[1:] if base in listed]
    for name in dir(kind):
        member = getattr(kind, name, None)
        function = member.fget if isinstance(member, property) else member
        if name.startswith("_") or not (inspect.isfunction(function) and is_ours(function)):
            continue
        own = inspect.getattr_static(kind, name)
        if function.__doc__ and all(
            inspect.getattr_static(b, name, None) is not own for b in bases
        ):
            head = name if isinstance(member, property) else signature(name, function)
            text = textwrap.indent("\n\n".join(paragraphs(function)), "  ")
            yield f"- `{head}`: {text.lstrip()}"


def entry(title: str, thing: Any, listed: list[Any]) -> Iterator[str]:
    yield f"### `{title}`"
    if is_called_by_users(thing):
        call = signature(title.rpartition(".")[2], thing)
        yield "\n".join(["```text", *textwrap.wrap(call, WIDTH, subsequent_indent="    "), "```"])
    yield from paragraphs(thing)
    if inspect.isclass(thing) and (found := list(members(thing, listed))):
        yield "**Methods and properties**"
        yield "\n".join(found)


def exports(module: Any) -> dict[str, Any]:
    """A module's own functions and then its classes, by their public names."""
    things = {name: getattr(module, name) for name in module.__all__}
    order = sorted(things, key=lambda name: (name[0].isupper(), name.lower()))
    return {f"{module.__name__}.{name}": things[name] for name in order if is_ours(things[name])}


def reference() -> str:
    modules = [import_module(PACKAGE), *(import_module(f"{PACKAGE}.{s}") for s in SUBPACKAGES)]
    listed = [thing for module in modules for thing in exports(module).values()]
    contents, parts = ["| Module | Names |", "|---|---|"], []
    anchors: list[str] = []

    def link(title: str, text: str) -> str:
        anchor = title.lower().replace(".", "")
        repeats = anchors.count(anchor)  # `margins` and `Margins` differ only in case
        anchors.append(anchor)
        return f"[`{text}`](#{anchor}{f'-{repeats}' if repeats else ''})"

    for module in modules:
        name, things = module.__name__, exports(module)
        links = [link(title, title.rpartition(".")[2]) for title in things]
        contents.append(f"| {link(name, name)} | {', '.join(links)} |")
        parts += [f"## `{name}`", *paragraphs(module)]
        for title, thing in things.items():
            parts += entry(title, thing, listed)
    return "\n\n".join([PREFACE, "\n".join(contents), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
