"""The traces that a memory keeps, and how forgetting reaches them."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from onceward.core.errors import Conflict
from onceward.core.events import Entry
from onceward.core.filters import leaves
from onceward.core.results import Note
from onceward.core.times import from_micros, to_micros
from onceward.core.values import check_name, check_whole, load_json
from onceward.ledger.appending import tombstones
from onceward.ledger.keeper import Keeper
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import link, linked, unlink
from onceward.ledger.transaction import Transaction
from onceward.tracing.turn import Turn

_TRACE = "trace"
_REPLY = "reply"
_COLUMNS = (
    *("run", "turn", "seq", "at", "status", "fallbacks"),
    *("input_tokens", "output_tokens", "cost_usd", "redacted", "body"),
)
_SAVE = (
    f"INSERT INTO ow_traces (memory, id, {', '.join(_COLUMNS)}) VALUES (?, ?{', ?' * len(_COLUMNS)}) "
    f"ON CONFLICT (memory, id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _COLUMNS)}"
)
_TURNS_A_READ = 100
# Shorter values turn up in any text, and past this many a search costs more than the traces are worth.
_SHORTEST_SOUGHT = 4
_MOST_SOUGHT = 500


@dataclass(frozen=True, slots=True)
class RunSummary:
    """The stored turns of one run. A total is None if it is unknown for any of them."""

    id: str
    turns: int
    started_at: datetime
    ended_at: datetime
    not_finished: int
    fallbacks: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class TurnPage:
    """Some of a run's turns, in order, out of `total`."""

    turns: tuple[Turn, ...]
    total: int
    notes: tuple[Note, ...] = ()


class Traces:
    """Every turn that an agent took on this memory. In a conversation, the run is the thread."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, id: str) -> Turn | None:
        """The turn that began with the message of this id."""
        with self._ledger.read() as tx:
            return _load(tx, check_name(id, "a turn's id"))

    def runs(self) -> tuple[RunSummary, ...]:
        """The latest first."""
        totals = ", ".join(
            f"CASE WHEN COUNT({name}) = COUNT(*) THEN SUM({name}) END"
            for name in ("input_tokens", "output_tokens", "cost_usd")
        )
        query = (
            "SELECT run, COUNT(*), MIN(at), MAX(at), COUNT(NULLIF(status, 'finished')), SUM(fallbacks), "
            f"{totals} FROM ow_traces WHERE memory = ? GROUP BY run ORDER BY MAX(seq) DESC"
        )
        with self._ledger.read() as tx:
            return tuple(_summary(*row) for row in tx.rows(query, tx.memory))

    def page(self, run: str, *, after: int = 0, limit: int = _TURNS_A_READ) -> TurnPage:
        """The turns of a run whose number is above `after`."""
        scope = "FROM ow_traces WHERE memory = ? AND run = ?"
        bounds = (check_whole(after, "after"), check_whole(limit, "limit", 1))
        with self._ledger.read() as tx:
            total = tx.value(f"SELECT COUNT(*) {scope}", tx.memory, check_name(run, "a run's id"))
            rows = tx.rows(f"SELECT body {scope} AND turn > ? ORDER BY turn LIMIT ?", tx.memory, run, *bounds)
        turns = tuple(Turn.parse(json.loads(body)) for (body,) in rows)
        gone = sum(turn.redacted for turn in turns)
        note = Note("redacted", f"the text of {gone} of these turns was forgotten or has expired")
        return TurnPage(turns, total, (note,) if gone else ())

    def turns(self, run: str | None = None) -> Iterator[Turn]:
        """Every turn of one run, or of all runs, fetched as it is needed."""
        for run_id in [summary.id for summary in reversed(self.runs())] if run is None else [run]:
            after = 0
            while turns := self.page(run_id, after=after).turns:
                yield from turns
                after = turns[-1].turn


def next_number(tx: Transaction, run: str) -> int:
    last = tx.value("SELECT MAX(turn) FROM ow_traces WHERE memory = ? AND run = ?", tx.memory, run)
    return int(last or 0) + 1


def save(tx: Transaction, turn: Turn, sources: Iterable[str] = ()) -> None:
    """Stores a turn, unless text that it shows was forgotten meanwhile. `sources` are ids that it drew on."""
    shown = {
        turn.id,
        *(turn.context.sources if turn.context else ()),
        *(source for use in turn.tools for source in use.sources),
        *(write["id"] for write in turn.writes),
    }
    if (
        not tx.entries_by_id([turn.id])
        or tx.value("SELECT redacted FROM ow_traces WHERE memory = ? AND id = ?", tx.memory, turn.id)
        or any(tombstone.reason == "forgotten" for tombstone in tombstones(tx, shown).values())
    ):
        raise Conflict(f"turn {turn.id!r} was dropped: text that it drew on was forgotten meanwhile")
    _store(tx, turn)
    link(tx, _TRACE, turn.id, [*shown, *sources])


def link_reply(tx: Transaction, reply_id: str, sources: Iterable[str]) -> None:
    """Has a reply forgotten along with the message that it answers, or with anything that it cites."""
    link(tx, _REPLY, reply_id, sources)


class TraceKeeper(Keeper):
    name = "traces"

    def events_drawn_from(self, tx: Transaction, ids: Collection[str]) -> Iterable[str]:
        return linked(tx, _REPLY, ids)

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        ids = [entry.id for entry in entries]
        unlink(tx, _REPLY, ids)
        return _redact(tx, linked(tx, _TRACE, ids) | _quoting(tx, entries))

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        return _redact(tx, linked(tx, _TRACE, ids))

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries]
        unlink(tx, _REPLY, ids)
        self.forget_sources(tx, ids)


def _quoting(tx: Transaction, entries: Sequence[Entry]) -> set[str]:
    """The later turns that hold a value of these events without naming them, as a statistic's group does."""
    query = "SELECT id FROM ow_traces WHERE memory = ? AND redacted = 0 AND seq >= ?"
    later = [turn_id for (turn_id,) in tx.rows(query, tx.memory, min(entry.seq for entry in entries))]
    if not later:
        return set()
    texts = {text for entry in entries for text in _texts(entry)}
    if len(texts) > _MOST_SOUGHT:
        return set(later)
    sought = {_escaped(text) for text in (*texts, *_last_names(tx, entries)) if len(text) >= _SHORTEST_SOUGHT}
    # Inside a tool's result, which is JSON itself, the text is escaped twice.
    sought |= {_escaped(text) for text in sought}
    return {turn_id for turn_id in later if any(map(_words_of(tx, turn_id).__contains__, sought))}


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _last_names(tx: Transaction, entries: Sequence[Entry]) -> Iterator[str]:
    """The subjects and actors that no other event has."""
    for column in ("subject", "actor"):
        going = Counter(name for entry in entries if (name := getattr(entry, column)))
        query = f"SELECT {column} FROM ow_events WHERE memory = ? AND {column} IN (...)"
        stored = Counter(name for (name,) in tx.rows_in(query, tx.memory, among=going))
        yield from (name for name in going if stored[name] == going[name])


def _texts(entry: Entry) -> Iterator[str]:
    fact = load_json(entry.fact or "{}")
    values = (
        value for _, value in leaves("", [entry.text, load_json(entry.data or "{}"), fact.get("value")])
    )
    return (str(value) for value in values if type(value) is not bool)


def _words_of(tx: Transaction, turn_id: str) -> str:
    line = json.loads(tx.value("SELECT body FROM ow_traces WHERE memory = ? AND id = ?", tx.memory, turn_id))
    line["context"] = (line["context"] or {}) | {"instructions": None}
    return json.dumps([value for _, value in leaves("", line)], ensure_ascii=False)


def _redact(tx: Transaction, ids: Collection[str]) -> int:
    for turn_id in ids:
        if turn := _load(tx, turn_id):
            _store(tx, turn.without_text())
    unlink(tx, _TRACE, ids)
    return len(ids)


def _load(tx: Transaction, turn_id: str) -> Turn | None:
    body = tx.value("SELECT body FROM ow_traces WHERE memory = ? AND id = ?", tx.memory, turn_id)
    return None if body is None else Turn.parse(json.loads(body))


def _store(tx: Transaction, turn: Turn) -> None:
    usage = turn.usage
    tx.execute(
        _SAVE,
        *(tx.memory, turn.id, turn.run.id, turn.turn, tx.seq, to_micros(turn.at), turn.status),
        *(len(turn.fallbacks), usage and usage.input_tokens, usage and usage.output_tokens, turn.cost_usd),
        *(int(turn.redacted), json.dumps(turn.to_dict(), ensure_ascii=False, separators=(",", ":"))),
    )


def _summary(run: str, turns: int, first: int, last: int, *figures: Any) -> RunSummary:
    not_finished, fallbacks, input_tokens, output_tokens, cost_usd = figures
    # PostgreSQL sums whole numbers as decimals.
    tokens = [None if total is None else int(total) for total in (input_tokens, output_tokens)]
    return RunSummary(
        run,
        turns,
        from_micros(first),
        from_micros(last),
        not_finished,
        int(fallbacks),
        tokens[0],
        tokens[1],
        cost_usd,
    )
