"""`onceward recall` as a whole process, with the real model: its wall time and its memory."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.speed import stores
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.measuring import Report, figure, medians, ms, short
from benchmarks.speed.stores import SIZES

_RUNS = 9
# A child's peak includes that of the process it was forked from, so a small one stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def whole_process(corpus: Corpus, cache: Path, report: Report) -> None:
    paths = {size: stores.single(corpus, cache, size) for size in SIZES}
    questions = corpus.questions[:_RUNS]
    peak = {
        size: int(_recall(path, questions[0], sys.executable, "-c", _PEAK)) for size, path in paths.items()
    }
    took = medians({size: partial(_recall, path) for size, path in paths.items()}, questions, turn=1)
    report.target(
        "Peak memory of a process at 1M, for each event", peak[SIZES[3]] / SIZES[3], "under", 1000, " bytes"
    )
    work = "`onceward recall` as a process at 100k, time against 1k"
    report.target(work, took[SIZES[2]] / took[SIZES[0]], "at most", 1.5, "×")
    report.add(
        ("`onceward recall` as a process", *(f"{short(size)} events" for size in SIZES)),
        [
            ("Wall time, median ms", *(ms(took[size]) for size in SIZES)),
            ("Peak memory, MB", *(figure(peak[size] / 1e6) for size in SIZES)),
            ("The store's file, MB", *(figure(paths[size].stat().st_size / 1e6) for size in SIZES)),
        ],
    )


def _recall(path: Path, question: str, *launcher: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ONCEWARD_")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling at every start would hide the rest
    command = [*launcher, sys.executable, "-m", "onceward", "recall", question, "--db", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode or "note (" in done.stderr:
        raise SystemExit(f"the recall on {path} failed or was degraded: {done.stderr}")
    return done.stdout
