"""Measures Onceward's speed beside its peers, prints the tables in Markdown, and draws the plot."""

import argparse
import os
import platform
import sqlite3
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import plot, processes, reading, shortcuts, writing
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.measuring import Report

_DOCS = Path(__file__).parents[2] / "docs"
_PARTS = {
    "recall": reading.recall,
    "exact": reading.exact,
    "appends": writing.appends,
    "process": processes.whole_process,
    "embedding": writing.embedding,
    "shortcuts": shortcuts.shortcuts,
}
_PACKAGES = (
    "numpy",
    "simsimd",
    "onnxruntime",
    "lancedb",
    "chromadb",
    "langgraph-checkpoint-sqlite",
    "mem0ai",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds locomo/ and beam/")
    parser.add_argument(
        "--cache", type=Path, required=True, help="a folder to keep the built stores in (3 GB)"
    )
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS), help="the parts to run")
    parser.add_argument("--write", action="store_true", help="put the figures and the plot into docs/")
    given = parser.parse_args()
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    given.cache.mkdir(parents=True, exist_ok=True)
    corpus, report = Corpus(given.folder, given.cache), Report()
    for name in given.only:
        began = time.perf_counter()
        if latencies := _PARTS[name](corpus, given.cache, report):
            plot.draw(latencies, (_DOCS if given.write else given.cache) / "recall-latency.svg")
        print(f"{name}: {time.perf_counter() - began:.0f} s", file=sys.stderr)
    machine = f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
    software = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {versions}"
    report.add(("Measured on", "With"), [(machine, software)])
    print(report)
    if given.write:
        page = _DOCS / "benchmarks.md"
        page.write_text(report.merged_into(page.read_text(encoding="utf-8")), encoding="utf-8")


main()
