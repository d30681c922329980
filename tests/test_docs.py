"""The manual's Python examples run, and print what it says that they print."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.support.extractors import fact, reply_to
from tests.support.provider_servers import OpenAIServer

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


def test_the_guides_assistant_remembers_from_one_run_to_the_next(tmp_path):
    (example,) = re.findall(
        r"<!-- not run -->\n```python\n(import sys\n.*?)```",
        (ROOT / "docs" / "assistant.md").read_text("utf-8"),
        re.S,
    )
    assert len(example.splitlines()) <= 10
    findings = {"I moved to Lisbon\n": [fact("city", "Lisbon")]}

    def answer(asked):
        if not asked.schema:
            return "In Lisbon" if 'city = "Lisbon"' in asked.system else "Noted"
        return json.dumps(reply_to(map(json.loads, asked.texts[-1].split("\n")), findings))

    with OpenAIServer(answer) as server:
        environment = {**os.environ, **server.environment}
        options = {"cwd": tmp_path, "env": environment, "encoding": "utf-8", "stdin": PIPE, "stdout": PIPE}
        with subprocess.Popen([sys.executable, "-c", example], **options) as first:
            assert first.communicate("I moved to Lisbon\n")[0] == "Noted\n"
        with subprocess.Popen([sys.executable, "-u", "-c", example], **options) as second:
            for _ in range(100):  # the first run may have left the message for this one to read
                print("Book me a table", file=second.stdin, flush=True)
                if (reply := second.stdout.readline()) != "Noted\n":
                    break
                time.sleep(0.2)
    assert reply == "In Lisbon\n"
