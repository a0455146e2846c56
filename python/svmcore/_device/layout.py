"""The integers and the structs of source/layout.cuh, as Python sees them."""

import re
from functools import cache
from importlib import resources

import numpy as np

_TYPES = {"int": "i4", "Count": "i8", "float": "f4", "double": "f8"}
_MEMBER = re.compile(r"^  ([\w *]+) (\w+)((?:\[\w+\])*);", re.MULTILINE)


def source_file(name: str) -> str:
    return (resources.files(__package__) / "source" / name).read_text(encoding="utf-8")


class Layout:
    THREADS: int
    SIDE: int
    MOST_TILES: int
    MOST_RUNS: int
    MOST_DEPARTURES: int
    SLOTS_AT_ONCE: int

    def __init__(self) -> None:
        text = source_file("layout.cuh")
        numbers = {n: int(v) for n, v in re.findall(r"constexpr int (\w+) = (\d+);", text)}
        vars(self).update(numbers)
        self.structs: dict[str, np.dtype] = {}
        for name, body in re.findall(r"^struct (\w+) {(.*?)^};", text, re.MULTILINE | re.DOTALL):
            fields = []
            for kind, member, extents in _MEMBER.findall(body):
                shape = tuple(numbers.get(n) or int(n) for n in re.findall(r"\w+", extents))
                dtype = "i8" if kind.endswith("*") else _TYPES.get(kind) or self.structs[kind]
                fields.append((member, dtype, shape))
            self.structs[name] = np.dtype(fields, align=True)

    def record(self, struct: str, **members: int) -> np.ndarray:
        """One struct, whose other members are zero. A pointer is given as an address."""
        record = np.zeros(1, self.structs[struct])
        for name, value in members.items():
            record[name] = value
        return record


@cache
def layout() -> Layout:
    return Layout()
