"""Prints pip constraints that hold every dependency, extras included, to its declared floor."""

import re
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).resolve().parents[2] / "pyproject.toml"
FLOOR = re.compile(r"(?P<name>[\w.-]+)(\[.*\])?>=(?P<version>[\d.]+)")
# Only the tests need these. They are held to the age of the oldest NumPy.
COMPANIONS = ["pandas==2.1.*", "polars==1.0.*"]


def pin(requirement: str) -> str:
    floor = FLOOR.match(requirement)
    if floor is None:
        raise ValueError(f"{requirement!r} must start as NAME>=VERSION, to declare its floor")
    return f"{floor['name']}=={floor['version']}"


def pins() -> list[str]:
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    return [pin(requirement) for requirements in lists for requirement in requirements]


if __name__ == "__main__":
    print(*pins(), *COMPANIONS, sep="\n")
