"""Brings the stored passages of a file up to date, by appending only.

A passage is known by its file and its text. One that has moved to another page or heading is corrected by a
new event. One that is gone is corrected by an empty event of kind `fact`, which no view shows. So the old
text leaves recall and counts, while a trace or a fact that cites it can still show what it said.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from onceward.core.events import FACT_KIND, Entry
from onceward.core.times import from_micros, iso
from onceward.core.values import canonical_json, load_json
from onceward.formats.ids import content_hash
from onceward.ledger.appender import Tombstone, tombstones
from onceward.ledger.forgetting import write_tombstones
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction
from onceward.views.recall import vector_store

Event = dict[str, Any]


@dataclass(slots=True)
class Revision:
    """What became of a file's passages. `seqs` are the positions of those now in force."""

    added: int = 0
    unchanged: int = 0
    moved: int = 0
    withdrawn: int = 0
    forgotten: int = 0
    seqs: list[int] = field(default_factory=list)


@dataclass(slots=True)
class _History:
    """The ids that one text of one file has had, and as many unused ones as are needed."""

    stored: list[Entry] = field(default_factory=list)
    tombstone: Tombstone | None = None
    free: list[str] = field(default_factory=list)


class Versions:
    """Revises files within one write. `finish` ends it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # By the hash of a text: an event that had it before, and the new events that have it.
        self._earlier: dict[str, int] = {}
        self._new: list[tuple[int, str]] = []

    def revise(self, path: str, events: Sequence[Event], stored: Sequence[int], stored_path: str) -> Revision:
        """Makes `events` the passages in force, in place of those at the positions `stored`."""
        with self._ledger.write() as tx:
            revision = Revision()
            changed, left = _match(events, tx.entries_at(stored), revision)
            histories = _histories(tx, path, [event for event, _ in changed])
            # What was forgotten of a file stays forgotten when the file has moved.
            former = (
                _histories(tx, stored_path, [e for e, _ in changed]) if stored_path != path else histories
            )
            ends = tx.entries_by_id(_end_id(h.stored[-1]) for h in histories.values() if h.stored)
            writes = []
            for event, old in changed:
                history, text = histories[event["text"]], content_hash(event["text"])
                if not old and (gone := history.tombstone or former[event["text"]].tombstone):
                    write_tombstones(
                        tx,
                        ([(_id(path, event["text"], 1), gone.seq)] if not history.tombstone else []),
                        gone.reason,
                    )
                    revision.forgotten += 1
                    continue
                if earlier := old or next(reversed(history.stored), None):
                    self._earlier[text] = earlier.seq
                # A text that comes back continues its old chain, so that forgetting it reaches every copy.
                end = ends.pop(_end_id(earlier), None) if earlier and not old else None
                replaced = old or (end if end and end.replaced_by is None else None)
                writes.append(event | {"id": history.free.pop(0), "replaces": replaced and replaced.id})
                self._new.append((tx.seq + len(writes), text))
                revision.seqs.append(tx.seq + len(writes))
                revision.moved += bool(old)
                revision.added += not old
            self._ledger.extend(writes)
            revision.withdrawn = self._withdraw(left)
        return revision

    def withdraw(self, stored: Sequence[int]) -> int:
        with self._ledger.write() as tx:
            return self._withdraw(tx.entries_at(stored))

    def _withdraw(self, entries: Sequence[Entry]) -> int:
        self._earlier |= {content_hash(entry.text): entry.seq for entry in entries}
        self._ledger.extend({"id": _end_id(old), "kind": FACT_KIND, "replaces": old.id} for old in entries)
        return len(entries)

    def finish(self) -> None:
        """A text that has only moved, also to another file, keeps its vector."""
        with self._ledger.write() as tx:
            vector_store.copy(
                tx, {seq: self._earlier[text] for seq, text in self._new if text in self._earlier}
            )


def _match(
    events: Sequence[Event], stored: Sequence[Entry], revision: Revision
) -> tuple[list[tuple[Event, Entry | None]], list[Entry]]:
    """The events that are not stored as they are, each with any entry of its text; and the entries left."""
    is_dated = any(event["at"] for event in events)
    alike: dict[tuple[str, Any], list[Entry]] = defaultdict(list)
    for entry in reversed(stored):
        at = iso(from_micros(entry.at)) if is_dated else None
        labels = [load_json(entry.data or "{}"), load_json(entry.tags or "[]"), at]
        alike[entry.text, canonical_json(labels)].append(entry)
    changed = []
    for event in events:
        if same := alike.get((event["text"], canonical_json([event["data"], event["tags"], event["at"]]))):
            revision.seqs.append(same.pop().seq)
            revision.unchanged += 1
        else:
            changed.append(event)
    by_text: dict[str, list[Entry]] = defaultdict(list)
    for (text, _), entries in alike.items():
        by_text[text] += entries
    pairs = [(event, older.pop() if (older := by_text.get(event["text"])) else None) for event in changed]
    return pairs, sorted(entry for entries in by_text.values() for entry in entries)


def _histories(tx: Transaction, path: str, events: Iterable[Event]) -> dict[str, _History]:
    """Tries each text's ids in turn, twice as many in each round."""
    needed = Counter(event["text"] for event in events)
    histories = {text: _History() for text in needed}
    first = 1
    while needed:
        ids = {_id(path, text, number): text for text in needed for number in range(first, 2 * first)}
        stored, gone = tx.entries_by_id(ids), tombstones(tx, ids)
        for event_id, text in ids.items():
            if event_id in gone:
                histories[text].tombstone = gone[event_id]
            elif event_id in stored:
                histories[text].stored.append(stored[event_id])
            else:
                histories[text].free.append(event_id)
        needed = Counter({text: count for text, count in needed.items() if len(histories[text].free) < count})
        first *= 2
    return histories


def with_first_ids(path: str, events: Iterable[Event]) -> Iterable[Event]:
    """The events with the ids that they get in a memory which has never held the file."""
    seen: Counter[str] = Counter()
    for event in events:
        seen[event["text"]] += 1
        yield event | {"id": _id(path, event["text"], seen[event["text"]])}


def _id(path: str, text: str, number: int) -> str:
    key = content_hash([path, text])
    return key if number == 1 else f"{key}-{number}"


def _end_id(entry: Entry) -> str:
    return f"{entry.id}-end"
