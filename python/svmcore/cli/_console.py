"""What the commands print. Results go to standard output, and the rest to standard error."""

import argparse
import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from ..io._streams import writing


class UsageError(ValueError):
    """The command line itself is wrong."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See '{self.prog} --help'.")


def one_line(text: str) -> str:
    """With line ends and a terminal's control codes spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c > "\x9f" else repr(c)[1:-1] for c in text)


def note(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def warn(message: str) -> None:
    note(f"svmcore: warning: {' '.join(message.split())}")


def complain(message: str) -> None:
    note(f"svmcore: error: {' '.join(message.splitlines())}")


def on_terminal() -> bool:
    return sys.stderr.isatty()


def write_text(text: str, file: str = "-") -> None:
    """In UTF-8, whatever the locale, so that labels come out as they went in."""
    with writing(file) as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_lines(lines: Iterable[str], file: str = "-") -> None:
    write_text("".join(one_line(line) + "\n" for line in lines), file)


def _for_json(value: object) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(facts: Mapping[str, object], file: str = "-") -> None:
    write_text(json.dumps(_for_json(facts), default=str) + "\n", file)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return _shown([f"{key}={_shown(item)}" for key, item in value.items()])
    if isinstance(value, list):
        rest = f" ... ({len(value)} in all)" if len(value) > 30 else ""
        return ", ".join(map(_shown, value[:30])) + rest
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def write_facts(facts: Mapping[str, object], *, as_json: bool) -> None:
    if as_json:
        write_json(facts)
        return
    known = {key: value for key, value in _for_json(facts).items() if value not in (None, [])}
    width = max(map(len, known))
    lines = (f"{key.replace('_', ' '):{width}}  {_shown(value)}" for key, value in known.items())
    write_lines(lines)
