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
        "--cache", type=Path, required=True, help="a folder to keep the built stores in (5 GB)"
    )
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS), help="the parts to run")
    parser.add_argument(
        "--plot", type=Path, default=Path(__file__).parents[2] / "docs" / "recall-latency.svg"
    )
    given = parser.parse_args()
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    given.cache.mkdir(parents=True, exist_ok=True)
    corpus, report = Corpus(given.folder, given.cache), Report()
    for name in given.only:
        began = time.perf_counter()
        if latencies := _PARTS[name](corpus, given.cache, report):
            plot.draw(latencies, given.plot)
        print(f"{name}: {time.perf_counter() - began:.0f} s", file=sys.stderr)
    print(f"{report}\n\n{platform.system()} on {platform.machine()}, {os.cpu_count()} cores.")
    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {versions}.")


main()
