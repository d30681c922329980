"""`programs-0.1.0.jsonl` holds that release's examples, and what it printed for them. It never changes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

KEPT = Path(__file__).with_name("programs-0.1.0.jsonl")
PROGRAMS = [json.loads(line) for line in KEPT.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("kept", PROGRAMS, ids=lambda kept: kept["name"])
def test_a_program_of_the_first_release_prints_what_it_did(kept, tmp_path):
    (tmp_path / "examples").symlink_to(Path(__file__).parents[2] / "examples")
    (tmp_path / "program.py").write_text(kept["program"], encoding="utf-8")

    done = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert (done.returncode, done.stdout) == (0, kept["printed"]), done.stderr
