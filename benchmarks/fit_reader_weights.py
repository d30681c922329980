"""Fits the weights of the reader's signals to questions with known answers, and scores `ask` on them.

    python benchmarks/fit_reader_weights.py SCORER FOLDER... [--write]

SCORER is a Python file with `is_right(result, question)`. A set of questions is a folder with
questions.jsonl ("question", "answer", "table") and set.json ("now", and keywords for `import_files`).
The loss is the cross-entropy of a softmax over each question's readings and "none of these", with a ridge
penalty. Each table is scored with weights that were fitted without it.
"""

import argparse
import json
import re
import runpy
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

import onceward
from onceward.core.filters import EVERYTHING
from onceward.english import signals
from onceward.english.clause import Setting
from onceward.english.reader import Reader
from onceward.english.vocabulary import Vocabulary
from onceward.formats import import_files
from onceward.internal import embedder_of, ledger_of

NAMES = list(signals.WEIGHTS)
RIDGE = 0.5
MARKS = ("asked", "exact", "wrong", "first", "three", "offered")


@dataclass
class Table:
    folder: str
    name: str
    memory: onceward.Memory
    now: str
    questions: list[dict] = field(default_factory=list)
    # For each question: a row of signals for each reading, and which of them are right.
    examples: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)


def tables_in(store, folder):
    tables = {}
    for path in sorted(Path(folder).glob("**/questions.jsonl")):
        config = json.loads((path.parent / "set.json").read_text())
        for question in map(json.loads, path.read_text().splitlines()):
            file = question.get("table", "table.csv")
            if (name := str(path.parent / file)) not in tables:
                import_files(
                    store, name, name, **config.get("import", {}) | config.get("tables", {}).get(file, {})
                )
                tables[name] = Table(Path(folder).name, name, store.memory(name), config["now"])
            tables[name].questions.append(question)
    return list(tables.values())


def candidates(table, question):
    memory, near = table.memory, {}

    def reader(snapshot):
        vocabulary, now = Vocabulary(snapshot, EVERYTHING), datetime.fromisoformat(table.now)
        return Reader(question, Setting(vocabulary, memory.state, EVERYTHING, now, near))

    with ledger_of(memory).snapshot() as snapshot:
        meanings = reader(snapshot).meanings()
    near = meanings.near(embedder_of(memory)) if meanings else {}
    with ledger_of(memory).snapshot() as snapshot:
        return reader(snapshot).read().candidates


def example(table, question, is_right):
    rows, right = [], []
    for candidate in candidates(table, question["question"]):
        try:
            right.append(is_right(table.memory.query(candidate.query), question))
        except onceward.InvalidInput:
            continue  # `ask` does not offer a reading that fails either
        rows.append(
            [sum(amount for each, amount in candidate.signals if each == name) for name in NAMES] + [0]
        )
    return np.array([*rows, [0] * len(NAMES) + [1]], float), np.array([*right, not any(right)])


def fit(examples):
    """The weights, and last the score of "none of these". No signal may speak for a reading."""
    rows, right = (np.concatenate(part) for part in zip(*examples, strict=True))
    question = np.repeat(np.arange(len(examples)), [len(each) for _, each in examples])
    weights, squares = np.array([-1.0] * len(NAMES) + [-5.0]), np.zeros(len(NAMES) + 1)
    start = weights.copy()
    for _ in range(600):
        odds = np.exp(rows @ weights)
        shares = (
            odds / np.bincount(question, odds)[question]
            - odds * right / np.bincount(question, odds * right)[question]
        )
        slope = shares @ rows + RIDGE * (weights - start)
        squares += slope**2
        weights = np.minimum(weights - 0.5 * slope / np.sqrt(squares + 1e-9), -0.1)
    return weights


def use(weights):
    signals.WEIGHTS.update(zip(NAMES, weights[:-1].round(2).tolist(), strict=True))
    # A reading is offered if it is likelier than "none of these".
    signals.LEAST_SCORE = round(float(weights[-1]), 2)


def marks(table, is_right):
    total = Counter()
    for question in table.questions:
        answer = table.memory.ask(question["question"], now=table.now, tokens=0)
        right = [is_right(result, question) for result in answer.results[:3]] or [False]
        exact, offered = answer.exact, bool(answer.results)
        found = (1, exact and right[0], exact and not right[0], right[0], any(right), offered)
        total.update(dict(zip(MARKS, map(int, found), strict=True)))
    return total


def write():
    path = Path(signals.__file__)
    listed = "".join(f'    "{name}": {weight},\n' for name, weight in signals.WEIGHTS.items())
    text = re.sub(
        r"(?s)(WEIGHTS: [^\n]*\n).*?\}", lambda found: f"{found[1]}{listed}}}", path.read_text(), count=1
    )
    path.write_text(re.sub(r"LEAST_SCORE = .*", f"LEAST_SCORE = {signals.LEAST_SCORE}", text))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scorer")
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--write", action="store_true", help="put the weights fitted on all in the source")
    given = parser.parse_args()
    is_right = runpy.run_path(given.scorer)["is_right"]
    with onceward.open(":memory:") as store:
        tables = [table for folder in given.folders for table in tables_in(store, folder)]
        signals.LEAST_SCORE = -np.inf
        for table in tables:
            table.examples = [example(table, question, is_right) for question in table.questions]
        totals = defaultdict(Counter)
        for table in tables:
            use(fit([each for other in tables if other is not table for each in other.examples]))
            totals[table.folder] += marks(table, is_right)
    print("Each table left out in turn:")
    for folder, total in totals.items():
        print(f"{folder:10}", *(f"{mark} {total[mark]:<4}" for mark in MARKS))
    use(fit([each for table in tables for each in table.examples]))
    print(signals.WEIGHTS, signals.LEAST_SCORE)
    if given.write:
        write()


if __name__ == "__main__":
    main()
