"""Imports generated files of two sizes, and reports each import's peak memory and time. Linux and macOS."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("etaoinshrdlucmfw", k=RANDOM.randint(2, 9))) for _ in range(5_000)]
START = 1_700_000_000


def sentence(words: int) -> str:
    return " ".join(RANDOM.choices(WORDS, k=words))


def conversation(number: int) -> dict[str, object]:
    mapping: dict[str, object] = {"0": {"message": None, "parent": None}}
    for turn in range(1, 21):
        message = {
            "author": {"role": "user" if turn % 2 else "assistant"},
            "create_time": START + 100 * number + turn,
            "content": {"content_type": "text", "parts": [sentence(30 if turn % 2 else 300)]},
        }
        mapping[str(turn)] = {"message": message, "parent": str(turn - 1)}
    return {"id": f"chat-{number}", "title": sentence(4), "mapping": mapping, "current_node": "20"}


def chatgpt() -> tuple[str, Iterator[str], str]:
    return "[" + json.dumps(conversation(0)), ("," + json.dumps(conversation(n)) for n in count(1)), "]"


def log() -> tuple[str, Iterator[str], str]:
    rows = (f"{START + n},INFO,node-{n % 50},{RANDOM.random() * 900:.2f},{sentence(25)}\n" for n in count())
    return "timestamp,level,node,ms,message\n", rows, ""


def generate(path: Path, shape: str, megabytes: int) -> None:
    start, pieces, end = SHAPES[shape]()
    with path.open("w", encoding="utf-8") as file:
        size = file.write(start)
        while size < megabytes * 10**6:
            size += file.write(next(pieces))
        file.write(end)


def measure(path: Path) -> tuple[int, float, float]:
    """The events added, the peak resident megabytes and the CPU seconds of `onceward import`."""
    command = [sys.executable, "-m", "onceward", "import", path, "--db", f"{path}.db", "--no-embed", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1_024)
    return report["added"], peak_bytes / 10**6, usage.ru_utime + usage.ru_stime


SHAPES = {"chatgpt": chatgpt, "csv": log}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[20, 200])
    sizes = parser.parse_args().megabytes
    print("| File | MB | Events | Peak memory, MB | CPU seconds |\n|---|---|---|---|---|")
    for shape in SHAPES:
        for megabytes in sizes:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "generated")
                generate(path, shape, megabytes)
                events, peak, seconds = measure(path)
            print(f"| {shape} | {megabytes} | {events:,} | {peak:.0f} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
