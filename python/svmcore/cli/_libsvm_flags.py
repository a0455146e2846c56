"""LIBSVM's command lines: flags of one letter with their values, and then the files."""

import math
from collections.abc import Sequence

from ._console import UsageError, write_text


class Flags:
    def __init__(self, words: Sequence[str], usage: str, counts: dict[str, int], files: range):
        """`counts` has the number of values that each flag takes. A flag -w has a label in it."""
        if not words or words[0] == "--help":
            write_text(usage)
            raise SystemExit(0 if words else 1)
        first_line = usage.partition("\n")[0]
        self._values: dict[str, Sequence[str]] = {}
        self.weights: dict[int, float] = {}
        while words and words[0].startswith("-") and words[0] != "-":
            flag, count = words[0], counts.get(words[0][1])
            if count is None or (len(flag) > 2) != (flag[1] == "w"):
                raise UsageError(f"Unknown option: {flag}. {first_line}")
            if len(words) <= count:
                raise UsageError(f"{flag} needs {count} value(s). {first_line}")
            self._values[flag[1:]], words = words[1 : 1 + count], words[1 + count :]
            if flag[1] == "w":
                self._add_weight(flag[1:])
        if len(words) not in files:
            raise UsageError(f"{len(words)} file(s) follow the options. {first_line}")
        self.files = words

    def _add_weight(self, flag: str) -> None:
        try:
            label = int(flag[1:])
        except ValueError:
            raise UsageError(f"-{flag} must have a whole label after the w, as in -w1.") from None
        self.weights[label] = self.weights.get(label, 1) * self.number(flag, 1)

    def __contains__(self, flag: str) -> bool:
        return flag in self._values

    def text(self, flag: str) -> str:
        return self._values[flag][0]

    def number(self, flag: str, default: float, at: int = 0) -> float:
        if flag not in self:
            return default
        try:
            value = float(self._values[flag][at])
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise UsageError(f"-{flag} takes a number, not {self._values[flag][at]!r}.")
        return value

    def whole(self, flag: str, default: int, least: int, most: int = 2**31 - 1) -> int:
        value = float(self.number(flag, default))
        if not (value.is_integer() and least <= value <= most):
            rule = f"a whole number from {least} to {most}"
            raise UsageError(f"-{flag} takes {rule}, not {self.text(flag)!r}.")
        return int(value)
