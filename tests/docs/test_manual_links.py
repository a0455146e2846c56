"""Whatever the manual points to exists: pages, headings, pictures, files and make targets."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from manual_pages import PAGES, ROOT, anchors, blocks, code_spans, links

FILE = re.compile(r"(?<![\w/.-])(?:benchmarks|docs|examples|python|src|tests|tools)/[\w/.*-]*")
TARGETS = {
    name
    for names in re.findall(r"^([\w -]+):(?!=)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for name in names.split()
}


def broken_links(page):
    for link in links(page):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        heading = unquote(address.fragment)
        if not target.exists() or (heading and heading not in anchors(target)):
            yield link


def missing_names(page):
    shell = [block.code for block in blocks(page) if block.language in ("sh", "bash", "console")]
    code = "\n".join([*code_spans(page), *shell])
    modules = re.findall(r"python -m benchmarks\.(\w+)", code)
    for name in [*FILE.findall(code), *(f"benchmarks/{module}.py" for module in modules)]:
        if not any(ROOT.glob(name.rstrip("/."))):
            yield name
    yield from set(re.findall(r"^(?:\$ )?make ([a-z][\w-]*)", code, re.MULTILINE)) - TARGETS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_files_and_targets_exist(page):
    assert [*broken_links(page), *missing_names(page)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} - set(links(PAGES[0])) == set()


def test_the_source_names_only_pages_that_exist():
    patterns = ("benchmarks/*.py", "examples/*.py", "python/**/*.py", "src/**/*.[ch]pp")
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"docs/([\w-]+\.md)", text))
    assert "model-file.md" in named
    assert named <= {page.name for page in PAGES}


def test_the_map_of_the_code_has_every_folder_and_no_file_that_is_gone():
    package, spans = ROOT / "python/svmcore", set(code_spans(ROOT / "docs/architecture.md"))
    sources = [*package.glob("*/*.py"), *ROOT.glob("src/cpp/*/*.[ch]pp")]
    assert {f"{path.parent.name}/" for path in sources} - spans == set()
    modules = {span for span in spans if span.endswith(".py") and not FILE.match(span)}
    assert "_spec/tasks.py" in modules
    assert [name for name in modules if not (package / name).exists()] == []


def test_what_is_missing_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `a.B` c\n# A.b C\n[sound](#ab-c) [too](page.md#ab-c-1) `tests/docs/` `make test`\n\n"
        "| [a](#ab-c-2) | ![b](absent.png) |\n|---|---|\n\n"
        "`src/absent.cpp` `python -m benchmarks.absent`\n```sh\nmake absent\n```\n"
    )
    assert list(broken_links(page)) == ["#ab-c-2", "absent.png"]
    assert list(missing_names(page)) == ["src/absent.cpp", "benchmarks/absent.py", "absent"]
