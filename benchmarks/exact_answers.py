"""Checks that `ask` is right where it claims to be exact, and makes no such claim about conversations.

With --speed it also times an exact count against the same typed call, on a made-up log of that many events.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import onceward
from onceward.formats import import_files

CANYON_TOKENS = 256
# The share of the questions about conversations that may get a reading.
MOST_READ = 0.03
BGL = {
    "How many FATAL events were there?": 347,
    "How many FATAL events came from APP?": 107,
    "How many FATAL events were there in July 2005?": 7,
    "Were there any SEVERE events in June 2005?": False,
    "What happened just before the third FATAL event?": "generating core.6884",
}
TYPED: dict[str, Callable[..., Any]] = {
    "note": lambda memory, subject: memory.stats.last(subject=subject).event.text,
    "relation": lambda memory, first, then: memory.stats.pairs({"tags": [first]}, {"tags": [then]}).value,
    "count": lambda memory, tag: memory.count(tags=[tag]).value,
    "state": lambda memory, subject: memory.state.get(subject, "status").value,
}


def lines_of(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@contextmanager
def scratch(store: onceward.Store, *paths: Path) -> Iterator[onceward.Memory]:
    name = f"benchmark-{uuid.uuid4().hex}"
    try:
        if paths:
            import_files(store, name, paths)
        yield store.memory(name)
    finally:
        store.erase(name, scrub=False)


def report(what: str, passed: list[bool]) -> bool:
    print(f"{sum(passed):>6,} of {len(passed):<6,} {what}")
    return bool(passed) and all(passed)


def canyon(store: onceward.Store, data: Path) -> bool:
    in_words, typed = [], []
    with scratch(store, data / "canyon/events.jsonl") as memory:
        for case in lines_of(data / "canyon/questions.jsonl"):
            answer = memory.ask(case["question"], tokens=CANYON_TOKENS)
            shown = str(case["answer"]) in answer.text and answer.tokens <= CANYON_TOKENS
            in_words.append(answer.exact and answer.value == case["answer"] and shown)
            typed.append(TYPED[case["family"]](memory, *case["about"]) == case["answer"])
    in_budget = f"canyon, in words: right, exact and shown in {CANYON_TOKENS} tokens"
    return report(in_budget, in_words) & report("canyon, typed calls: right", typed)


def bgl(store: onceward.Store, data: Path) -> bool:
    with scratch(store, data / "logs/BGL.csv") as memory:
        answers = {question: memory.ask(question) for question in BGL}
        errors = memory.ask("How many errors were there?")
    passed = [answer.exact and answer.value == BGL[question] for question, answer in answers.items()]
    both = not errors.exact and [result.value for result in errors.results] == [41, 256]
    return report("BGL: right and exact", passed) & report('BGL: "errors" has both candidates', [both])


def conversations(store: onceward.Store, data: Path) -> bool:
    answers = []
    for events in sorted(data.glob("conversations/*/*.events.jsonl")):
        with scratch(store, events) as memory:
            cases = lines_of(events.with_name(events.name.replace(".events.", ".questions.")))
            answers += [memory.ask(case["question"], tokens=CANYON_TOKENS) for case in cases]
    unread = [not answer.results for answer in answers]
    report("conversations: given no reading", unread)
    is_seldom = statistics.fmean(unread) >= 1 - MOST_READ
    return report("conversations: not claimed as exact", [not each.exact for each in answers]) and is_seldom


def speed(store: onceward.Store, size: int) -> None:
    start = datetime(2025, 1, 1, tzinfo=UTC)
    events = (
        {
            "at": start + timedelta(seconds=20 * number),
            "kind": "alert" if number % 3 else "note",
            "subject": f"pump-{number % 1_000}",
            "tags": ["red" if number % 7 else "amber"],
            "text": f"reading {number}",
            "data": {"bar": number % 97, "request": f"r{number}"},
        }
        for number in range(size)
    )
    where: dict[str, Any] = {"kind": "alert", "tags": ["red"], "since": "2025-01-01", "until": "2025-02-01"}
    with scratch(store) as memory:
        memory.extend(events)
        calls = {
            "count": lambda: memory.count(**where).value,
            "ask": lambda: memory.ask("How many red alerts were there in January 2025?").value,
        }
        for name, call in calls.items():
            times = []
            for _ in range(31):
                began = time.perf_counter()
                value = call()
                times.append(1_000 * (time.perf_counter() - began))
            print(f"{name}: {value:,}; first {times[0]:.0f} ms, median {statistics.median(times):.1f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--db", metavar="URL", help="the store to use; by default a temporary SQLite file")
    parser.add_argument("--speed", type=int, metavar="EVENTS")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        onceward.open(options.db or Path(folder, "store.db"), embedder=None) as store,
    ):
        passed = [check(store, options.data) for check in (canyon, bgl, conversations)]
        if options.speed:
            speed(store, options.speed)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
