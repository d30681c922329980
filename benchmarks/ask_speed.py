"""The time of a warm `ask` against that of another checkout, on sets of questions about tables.

    python benchmarks/ask_speed.py RELEASED_SRC FOLDER... [--embed]

A set is as in fit_reader_weights.py, with one table. Each checkout runs in its own process, and they take
turns. A question's time is the median of several, after one that is not timed.
"""

import argparse
import json
import os
import statistics
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

OUR_SRC = Path(__file__).parent.parent / "src"
TURNS = 3
# Runs under either checkout. It answers each question with its seconds, and whether the answer was exact.
TIMER = """
import json, sys, time, onceward
from onceward.formats import import_files
path, config, embed = json.loads(sys.argv[1])
store = onceward.open(":memory:", **({} if embed else {"embedder": None}))
import_files(store, "m", path, **config.get("import", {}))
memory = store.memory("m")
memory.index()
for question in sys.stdin:
    start = time.perf_counter()
    exact = memory.ask(question, now=config["now"]).exact
    print(json.dumps([time.perf_counter() - start, exact]), flush=True)
"""


def ask(process, question):
    print(question, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def timings(folder, sources, embed):
    """For each question: each checkout's milliseconds, and whether its answer is exact."""
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text().splitlines()]
    table, config = folder / questions[0].get("table", "table.csv"), (folder / "set.json").read_text()
    given = json.dumps([str(table), json.loads(config), embed])
    command, pipes = [sys.executable, "-c", TIMER, given], {"stdin": PIPE, "stdout": PIPE, "text": True}
    with ExitStack() as stack:
        environments = (os.environ | {"PYTHONPATH": str(source)} for source in sources)
        processes = [stack.enter_context(Popen(command, env=env, **pipes)) for env in environments]
        for question in questions:
            turns = [[ask(process, question["question"]) for process in processes] for _ in range(1 + TURNS)]
            yield [
                (1000 * statistics.median(t for t, _ in own[1:]), own[0][1])
                for own in zip(*turns, strict=True)
            ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("released", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--embed", action="store_true", help="use the default embedder")
    given, groups = parser.parse_args(), defaultdict(list)
    for path in sorted(path for folder in given.folders for path in folder.glob("**/questions.jsonl")):
        for (ours, is_exact), (theirs, was_exact) in timings(
            path.parent, (OUR_SRC, given.released), given.embed
        ):
            kind = "Exact in both" if is_exact and was_exact else "Exact now" if is_exact else "Not exact"
            for name in ("All", kind, path.parent.name):
                groups[name].append((ours, theirs))
    print("| Questions | Count | Now, mean ms | Released | Ratio |\n|---|---|---|---|---|")
    for name, pairs in groups.items():
        ours, theirs = map(statistics.fmean, zip(*pairs, strict=True))
        print(f"| {name} | {len(pairs)} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
