"""How forgetting and retention reach the traces."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from onceward.core.conditions import leaves
from onceward.core.events import Entry
from onceward.core.values import load_json
from onceward.ledger.blobs import DRAWN
from onceward.ledger.projection import Projection
from onceward.ledger.records import linked, unlink
from onceward.ledger.transaction import Transaction
from onceward.tracing.traces import ANY_EVENT, REPLY, TRACE, load, overwrite

# Shorter values turn up in any text, and past this many a search costs more than the traces are worth.
_SHORTEST_SOUGHT = 4
_MOST_SOUGHT = 500


class TraceProjection(Projection):
    name = "traces"

    def events_drawn_from(self, tx: Transaction, ids: Collection[str]) -> Iterable[str]:
        return linked(tx, REPLY, ids) | _later_unsourced_messages(tx, ids)

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        ids = [entry.id for entry in entries]
        unlink(tx, REPLY, ids)
        return _redact(tx, linked(tx, TRACE, ids) | _quoting(tx, entries))

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        return _redact(tx, linked(tx, TRACE, ids))

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries]
        unlink(tx, REPLY, ids)
        self.forget_sources(tx, ids)


def _later_unsourced_messages(tx: Transaction, ids: Collection[str]) -> set[str]:
    """The results of SQL that an adapter has recorded since the first of these events was stored."""
    if not (messages := linked(tx, DRAWN, [ANY_EVENT])):
        return set()
    first = min((entry.seq for entry in tx.entries_by_id(ids).values()), default=tx.seq)
    return {name for name, entry in tx.entries_by_id(messages).items() if entry.seq > first}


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
    unsourced = linked(tx, TRACE, [ANY_EVENT])
    return {
        turn_id
        for turn_id in later
        if turn_id in unsourced or any(map(_words_of(tx, turn_id).__contains__, sought))
    }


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
        if turn := load(tx, turn_id):
            overwrite(tx, turn.without_text())
    unlink(tx, TRACE, ids)
    return len(ids)
