"""An estimator's docstring describes only what is its own. The rest comes from its bases'."""

import inspect
import re

_HEADING = re.compile(r"^(Parameters|Attributes)\n-+\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : (.*)((?:\n {4}.*)+)", re.MULTILINE)


def _split(cls: type) -> tuple[str, dict[str, str]]:
    """The summary, and the sections by their headings."""
    summary, *rest = _HEADING.split(inspect.cleandoc(cls.__doc__ or ""))
    return summary.strip(), dict(zip(rest[::2], rest[1::2], strict=True))


def _inherited(cls: type, heading: str) -> dict[str, tuple[str, str]]:
    """The type and the description of each name. The nearest class has the last word."""
    return {
        name: (kind.partition(", default=")[0], description)
        for base in reversed(cls.__mro__)
        if base.__module__.partition(".")[0] == "svmcore"
        for name, kind, description in _ENTRY.findall(_split(base)[1].get(heading, ""))
    }


def completed_docstring(cls: type) -> str:
    """With every parameter of the constructor, in its order and with its default."""
    described = _inherited(cls, "Parameters")
    lines = [_split(cls)[0], "", "Parameters", "----------"]
    for name, parameter in inspect.signature(cls).parameters.items():
        kind, description = described.get(name, ("object", ""))
        lines.append(f"{name} : {kind}, default={parameter.default!r}{description}")
    lines += ["", "Attributes", "----------"]
    for name, (kind, description) in _inherited(cls, "Attributes").items():
        lines.append(f"{name} : {kind}{description}")
    return "\n".join(lines) + "\n"
