"""A run as it is stored: a header, and a row for each task that has ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from onceward.core.errors import Conflict
from onceward.core.results import Note, to_plain
from onceward.core.values import check_name, digest
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import Records
from onceward.models.caller import Call, total_cost, total_usage
from onceward.playbook.sheets import mark_source, read_sheet, sheet_key, write_sheets
from onceward.tasks.task import Task

_RUNS, _ROWS = "task-runs", "task-rows"


@dataclass(frozen=True, slots=True)
class Cost:
    """What is not known is None, never zero. `Cost()` is that of doing nothing."""

    calls: int | None = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    usd: float | None = 0.0

    @classmethod
    def of(cls, calls: Sequence[Call]) -> Self:
        """Adds up the cost of these model `calls`."""
        usage = total_usage(calls)
        tokens_in, tokens_out = (usage.input_tokens, usage.output_tokens) if usage else (None, None)
        return cls(len(calls), tokens_in, tokens_out, total_cost(calls))

    def __add__(self, other: "Cost") -> "Cost":
        pairs = zip(to_plain(self).values(), to_plain(other).values(), strict=True)
        return Cost(*(None if None in pair else sum(pair) for pair in pairs))

    def __str__(self) -> str:
        if self == UNKNOWN_COST:
            return "calls, tokens and price unknown"
        known = self.input_tokens is not None and self.output_tokens is not None
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out" if known else "tokens unknown"
        price = "price unknown" if self.usd is None else f"${self.usd:.4f}"
        return f"{self.calls} call{'s' * (self.calls != 1)}, {tokens}, {price}"


UNKNOWN_COST = Cost(None, None, None, None)


@dataclass(slots=True)
class Step:
    """One round. `shown` and `written` are keys of sheets."""

    output: str
    answer: str | None
    shown: str | None = None
    written: str | None = None


@dataclass(slots=True)
class Row:
    """One task's result. It refers to sheets, lessons and other rows, so that forgetting those reaches it."""

    position: int
    task: Task
    steps: list[Step] = field(default_factory=list)
    correct: bool | None = None
    gated_on: str | None = None
    sheet: str | None = None
    pairs: list[int] = field(default_factory=list)
    lessons: list[str] = field(default_factory=list)
    playbook_version: int | None = None
    memory_tokens: int = 0
    cost: Cost = UNKNOWN_COST
    notes: list[Note] = field(default_factory=list)

    @property
    def output(self) -> str:
        return self.steps[-1].output

    @property
    def answer(self) -> str | None:
        return self.steps[-1].answer

    @classmethod
    def load(cls, body: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "task": Task(**body["task"]),
            "steps": [Step(**step) for step in body["steps"]],
            "cost": Cost(**body["cost"]),
            "notes": [Note(**note) for note in body["notes"]],
        }
        return cls(**body | parts)


@dataclass(slots=True)
class Header:
    """A run's settings and progress.

    `tasks` is a hash chain over the tasks that are `done`.

    `validated` is the last version that passed validation, with its score; `overhead` is the cost of that.
    """

    name: str
    settings: dict[str, Any]
    done: int = 0
    tasks: str = ""
    validated: tuple[int, int] | None = None
    overhead: Cost = Cost()

    @classmethod
    def load(cls, body: dict[str, Any]) -> Self:
        overhead = Cost(**body.pop("overhead"))
        return cls(**body, overhead=overhead)


def chained(chain: str, task: Task) -> str:
    return digest([chain, task.input, task.target])


def _names_of(task: Task) -> tuple[tuple[str, str], ...]:
    return ("text", task.fingerprint), ("id", task.id)


def run_headers(ledger: Ledger) -> list[Header]:
    with ledger.read() as tx:
        return sorted((Header.load(body) for _, body in Records(tx, _RUNS).page()), key=lambda run: run.name)


class Journal:
    """One run of one memory. `rows` lacks any task that has been forgotten."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self.ledger = ledger
        self.name = check_name(name, "a run's name")
        self.key = digest(name)[:16]
        self.reload()

    def reload(self) -> None:
        with self.ledger.read() as tx:
            body = Records(tx, _RUNS).get(self.key)
            self.exists = body is not None
            self.header = Header.load(body) if body else Header(self.name, {})
            self.rows: list[Row] = []
            self._by_task: dict[tuple[str, str], list[Row]] = {}
            for _, row in Records(tx, _ROWS).page(f"{self.key}/"):
                self._add(Row.load(row))
            self._epoch = tx.epoch

    def _add(self, row: Row) -> None:
        self.rows.append(row)
        for name in _names_of(row.task):
            self._by_task.setdefault(name, []).append(row)

    def positions_of(self, task: Task) -> set[int]:
        """Where the run met this same task: by its text, or by its id if it was reworded."""
        return {row.position for name in _names_of(task) for row in self._by_task.get(name, ())}

    def catch_up(self) -> None:
        """Drops what was forgotten since the rows were read, so that it reaches no later prompt."""
        with self.ledger.read() as tx:
            if tx.epoch != self._epoch:
                self._check_alone(self.header.done)
                self.reload()

    def sheet(self, key: str | None) -> str | None:
        with self.ledger.read() as tx:
            return read_sheet(tx, key)

    def standing_sheet(self, before: int) -> tuple[str | None, str]:
        """The key and text of the last sheet kept before a position. Forgotten ones do not count."""
        kept = (row.sheet for row in reversed(self.rows) if row.position < before and row.sheet)
        for key in kept:
            if (text := self.sheet(key)) is not None:
                return key, text
        initial = self.sheet(key := sheet_key(self.key, 0, 0))
        return (key, initial) if initial else (None, "")

    def begin(self, settings: dict[str, Any], initial_sheet: str | None) -> None:
        """Takes the place of any run of this name that has not ended a task."""
        with self.ledger.write() as tx:
            if (stored := Records(tx, _RUNS).get(self.key)) and stored["done"]:
                raise Conflict(f"another process has just begun the run {self.name!r}")
            self.header = Header(self.name, settings)
            write_sheets(tx, {sheet_key(self.key, 0, 0): initial_sheet or ""})
            self.save_header()

    def append(self, row: Row, sheets: Mapping[str, str]) -> None:
        with self.ledger.write() as tx:
            self._check_alone(row.position)
            if tx.epoch != self._epoch:
                # They may hold what was forgotten while the model wrote them.
                self.catch_up()
                row.notes.append(Note("forgotten", "the memory forgot meanwhile, so no sheet was kept"))
                sheets = {}
            write_sheets(tx, sheets)
            mark_source(tx, self.key, row.position + 1, row.task.id)
            self.save_row(row)
            self.header.done, self.header.tasks = row.position + 1, chained(self.header.tasks, row.task)
            self.save_header()
        self._add(row)

    def save_row(self, row: Row) -> None:
        with self.ledger.write() as tx:
            Records(tx, _ROWS).put(f"{self.key}/{row.position:09}", to_plain(row), [row.task.id])

    def save_header(self) -> None:
        with self.ledger.write() as tx:
            Records(tx, _RUNS).put(self.key, to_plain(self.header))

    def _check_alone(self, done: int) -> None:
        with self.ledger.read() as tx:
            stored = Records(tx, _RUNS).get(self.key)
        if not stored or (stored["done"], stored["settings"]) != (done, self.header.settings):
            raise Conflict(f"another process is working on the run {self.name!r}, or has erased it")
