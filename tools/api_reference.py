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
    """The text of each entry of a numpydoc section."""
    if section not in _LISTING_SECTIONS:
        raise ValueError(f"The reference has no layout for the section {section!r}.")
    for line, description in _ENTRY.findall(body):
        head = line
        if section in _NAMING_SECTIONS:
            names, _, kind = line.partition(" : ")
            head = ", ".join(f"`{name}`" for name in names.split(", ")) + (kind and f" ({kind})")
        yield prose(": ".join(filter(None, (head, " ".join(description.split())))))


def split(thing: Any) -> tuple[str, dict[str, list[str]]]:
    """A docstring's summary, and the entries of each of its sections."""
    summary, *rest = _SECTION.split(inspect.cleandoc(thing.__doc__ or ""))
    sections = zip(rest[::2], rest[1::2], strict=True)
    return prose(summary.strip()), {name: list(items(name, body)) for name, body in sections}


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


def method(head: str, function: Any) -> str:
    """One list item, with the parameters and the result nested in it."""
    summary, sections = split(function)
    lines = [f"`{head}`: {' '.join(summary.split())}"]
    for section, texts in sections.items():
        label = "" if section == "Parameters" else f"{section} "
        lines += [f"  - {label}{text}" for text in texts]
    return "\n".join(lines)


def sections_of(thing: Any, base: type | None = None) -> dict[str, list[str]]:
    """Those of the docstring. A class's properties join its attributes, and its methods follow."""
    sections = split(thing)[1]
    for name in dir(thing) if inspect.isclass(thing) else ():
        member = getattr(thing, name, None)
        function = member.fget if isinstance(member, property) else member
        public = not name.startswith("_") or name == "__call__"
        if not (public and inspect.isroutine(function) and is_ours(function) and function.__doc__):
            continue
        if isinstance(member, property):
            sections.setdefault("Attributes", []).append(method(name, function))
        elif base is None or hasattr(base, name) or inspect.getattr_static(thing, name) is member:
            # A method behind `available_if` may only pass on one that this base lacks.
            sections.setdefault("Methods", []).append(method(signature(name, function), function))
    return dict(sorted(sections.items(), key=lambda section: section[0] == "Methods"))


def entry(title: str, thing: Any, titles: dict[Any, str]) -> Iterator[str]:
    """`titles` has all that the page lists. What a listed base class shows is not repeated."""
    yield f"### `{title}`"
    if is_called_by_users(thing):
        call = signature(title.rpartition(".")[2], thing)
        yield "\n".join(["```text", *textwrap.wrap(call, WIDTH, subsequent_indent="    "), "```"])
    yield split(thing)[0]
    base = next((base for base in getattr(thing, "__mro__", ())[1:] if base in titles), None)
    inherited = {} if base is None else sections_of(base)
    for section, texts in sections_of(thing, base).items():
        if own := [f"- {text}" for text in texts if text not in inherited.get(section, ())]:
            yield from (f"**{section}**", "\n".join(own))
    if base is not None:
        yield f"The rest is as in [`{titles[base]}`](#{anchor(titles[base])})."


def anchor(title: str) -> str:
    return title.lower().replace(".", "")


def exports(module: Any) -> dict[str, Any]:
    """A module's own functions and then its classes, by their public names."""
    things = {name: getattr(module, name) for name in module.__all__}
    order = sorted(things, key=lambda name: (name[0].isupper(), name.lower()))
    return {f"{module.__name__}.{name}": things[name] for name in order if is_ours(things[name])}


def reference() -> str:
    modules = [import_module(PACKAGE), *(import_module(f"{PACKAGE}.{s}") for s in SUBPACKAGES)]
    titles = {thing: title for module in modules for title, thing in exports(module).items()}
    contents, parts = ["| Module | Names |", "|---|---|"], []
    anchors: list[str] = []

    def link(title: str, text: str) -> str:
        repeats = anchors.count(anchor(title))  # `margins` and `Margins` differ only in case
        anchors.append(anchor(title))
        return f"[`{text}`](#{anchor(title)}{f'-{repeats}' if repeats else ''})"

    for module in modules:
        name, things = module.__name__, exports(module)
        links = [link(title, title.rpartition(".")[2]) for title in things]
        contents.append(f"| {link(name, name)} | {', '.join(links)} |")
        parts += [f"## `{name}`", split(module)[0]]
        for title, thing in things.items():
            parts += entry(title, thing, titles)
    return "\n\n".join([PREFACE, "\n".join(contents), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
