"""The manual's Python examples run, and print what it says that they print."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```\n(?:\n?```text\n(.*?)^```)?", re.M | re.S)
END_OF_EXAMPLE = "\x1e"


def examples_in(page):
    return list(EXAMPLE.finditer(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", [page for page in PAGES if examples_in(page)], ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(page, tmp_path):
    examples = examples_in(page)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = "".join(f"{example[1]}\nprint(end={END_OF_EXAMPLE!r})\n" for example in examples)
    (tmp_path / "page.py").write_text(script, encoding="utf-8")

    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert done.returncode == 0, done.stderr
    for example, printed in zip(examples, done.stdout.split(END_OF_EXAMPLE)[:-1], strict=True):
        assert example[2] in (None, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
