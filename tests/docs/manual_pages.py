"""The pages of the manual, taken apart into blocks of code, links and anchors."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    line: int
    output: str | None  # the `text` block straight after it


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found = tokens(page)
    for token, after in zip(found, [*found[1:], None], strict=True):
        if token.type == "fence":
            shown = after is not None and after.type == "fence" and after.info == "text"
            yield Block(
                token.info, token.content, token.map[0] + 1, after.content if shown else None
            )


def _inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def links(page):
    targets = (child.attrs.get("href", child.attrs.get("src")) for child in _inline(page))
    return [target for target in targets if target is not None]


def code_spans(page):
    return [child.content for child in _inline(page) if child.type == "code_inline"]


def anchors(page):
    """As GitHub makes them: a heading that repeats an earlier one gets -1, -2 and so on."""
    found, seen = tokens(page), Counter()
    for at, token in enumerate(found):
        if token.type == "heading_open":
            title = "".join(child.content for child in found[at + 1].children)
            name = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1
