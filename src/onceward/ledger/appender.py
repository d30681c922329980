"""Appending: ids make a write idempotent, and the projections follow in the same transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, Literal, NamedTuple

from onceward.core.errors import Conflict, InvalidInput
from onceward.core.events import DEFAULT_KIND, FACT_KIND, Draft, Entry, Event
from onceward.core.facts import same_fact
from onceward.core.results import Note
from onceward.core.times import CLOCK_SKEW_MICROS, from_micros, to_micros
from onceward.core.values import canonical_json, check_name, digest, load_json
from onceward.ledger.lineage import advance_mark
from onceward.ledger.projection import Projection
from onceward.ledger.transaction import Transaction

_INSERT_ONE = (
    f"INSERT INTO ow_events (memory, follows, {', '.join(Entry._fields)}) "
    f"VALUES (?, ?{', ?' * len(Entry._fields)})"
)
_JSON_KEYS = ("tags", "data", "fact")
_SELECT_WRITTEN_AT = (
    "SELECT CASE dated WHEN 0 THEN at ELSE recorded_at END FROM ow_events WHERE memory = ? "
    "ORDER BY seq DESC LIMIT 1"
)


class Tombstone(NamedTuple):
    """What is left of an event that was forgotten or has expired."""

    id: str
    seq: int
    reason: Literal["forgotten", "expired"]
    removed_at: int

    def event(self) -> Event:
        note = Note(
            self.reason, f"id {self.id!r} belongs to an event that is {self.reason}; nothing was stored"
        )
        removed_at = from_micros(self.removed_at)
        return Event(self.id, self.seq, removed_at, removed_at, kind="tombstone", notes=(note,))


def tombstones(tx: Transaction, ids: Iterable[str]) -> dict[str, Tombstone]:
    if not tx.row("SELECT 1 FROM ow_tombstones WHERE memory = ? LIMIT 1", tx.memory):
        return {}
    by_hash = {digest(event_id): event_id for event_id in ids}
    query = "SELECT id_hash, seq, reason, removed_at FROM ow_tombstones WHERE memory = ? AND id_hash IN (...)"
    rows = tx.rows_in(query, tx.memory, among=by_hash)
    return {by_hash[id_hash]: Tombstone(by_hash[id_hash], *rest) for id_hash, *rest in rows}


def refuse_forgotten(tx: Transaction, sources: Iterable[str], outcome: str) -> None:
    """What is drawn from an event that is forgotten already would be out of forgetting's reach for good."""
    for stone in tombstones(tx, sources).values():
        if stone.reason == "forgotten":
            raise Conflict(f"this draws on {stone.id!r}, which was forgotten, so {outcome}")


class Appender:
    """Appends one batch of drafts within a write."""

    def __init__(self, tx: Transaction, projections: Sequence[Projection], new_id: Callable[[], str]) -> None:
        self._tx = tx
        self._projections = projections
        self._new_id = new_id
        self._now = to_micros(tx.now)
        self._known: dict[str, Entry] = {}
        self._gone: dict[str, Tombstone] = {}
        self._added: list[Entry] = []
        self._replaced: list[Entry] = []

    def append(self, drafts: Sequence[Draft]) -> list[Entry | Tombstone]:
        """Stores drafts.

        For each it returns the new entry, the one that has its id already, or a tombstone.
        """
        ids = [draft.id or check_name(self._new_id(), "a generated id") for draft in drafts]
        named = ids + [draft.replaces for draft in drafts if draft.replaces]
        self._known = self._tx.entries_by_id(named)
        self._gone = tombstones(self._tx, named)
        results = [self._one(event_id, draft) for event_id, draft in zip(ids, drafts, strict=True)]
        self._flush()
        return results

    def are_new(self, ids: Sequence[str]) -> bool:
        tx, query = self._tx, "SELECT 1 FROM ow_events WHERE memory = ? AND id IN (...)"
        return (
            len(set(ids)) == len(ids)
            and not tx.look_up(query, tx.memory, among=ids)
            and not tombstones(tx, ids)
        )

    def append_columns(self, columns: Mapping[str, Sequence[Any]]) -> None:
        """Appends what `parse_columns` gave, whose ids must be new."""
        tx, count = self._tx, len(columns["id"])
        same = {"kind": DEFAULT_KIND, "text": "", "recorded_at": self._now, "dated": int("at" in columns)}
        if "at" not in columns:
            same["at"] = self._undated_at
        filled = {**columns, "seq": range(tx.seq + 1, tx.seq + count + 1)}
        for name in same.keys() & columns.keys():
            default = same.pop(name)
            if not all(columns[name]):
                filled[name] = [value or default for value in columns[name]]
        tx.seq += count
        _insert_columns(tx, filled, same)
        if projections := [
            projection for projection in self._projections if projection.follows_plain_rows(tx)
        ]:
            rows = zip(*(filled.get(name) or repeat(same.get(name)) for name in Entry._fields), strict=False)
            added = list(map(Entry._make, rows))
            for projection in projections:
                projection.apply(tx, added, ())

    def _one(self, event_id: str, draft: Draft) -> Entry | Tombstone:
        if earlier := self._gone.get(event_id) or self._known.get(event_id):
            if draft.id is None:
                raise Conflict(f"the generated id {event_id!r} is already in use; `ids` must never repeat")
            if isinstance(earlier, Entry):
                _check_same(earlier, draft)
            return earlier
        if draft.kind == FACT_KIND and not draft.fact and not draft.replaces:
            raise InvalidInput(
                "the kind 'fact' is kept for changes of state: give a `fact`, or use another kind"
            )
        replaces_seq = self._replace(draft.replaces) if draft.replaces else None
        self._tx.seq += 1
        entry = self._known[event_id] = Entry(
            self._tx.seq,
            event_id,
            draft.at if draft.at is not None else self._now if draft.fact else self._undated_at,
            draft.kind or DEFAULT_KIND,
            draft.role,
            draft.actor,
            draft.thread,
            draft.subject,
            draft.call_id,
            draft.text or "",
            None if draft.tags == "[]" else draft.tags,
            None if draft.data == "{}" else draft.data,
            draft.fact,
            draft.replaces,
            self._now,
            int(draft.at is not None),
            replaces_seq,
            None,
        )
        self._added.append(entry)
        return entry

    @cached_property
    def _undated_at(self) -> int:
        """Now, unless a clock a little behind the last writer's would put this event before theirs."""
        last: int | None = self._tx.value(_SELECT_WRITTEN_AT, self._tx.memory)
        if last is None or last <= self._now:
            return self._now
        if last - self._now <= CLOCK_SKEW_MICROS:
            return last
        behind = f"the clock is {(last - self._now) // 1_000_000:,} seconds behind that of the last write"
        self._tx.notes.append(
            Note("clock-behind", f"{behind}, so this is dated before events stored earlier")
        )
        return self._now

    def _replace(self, old_id: str) -> int | None:
        old = self._known.get(old_id)
        if old is None:
            if old_id in self._gone:
                return None
            raise InvalidInput(f"replaces names {old_id!r}, but no event has that id")
        if self._added and max(old.seq, old.replaced_by or 0) >= self._added[0].seq:
            self._flush()  # projections must see an event added before they see it replaced
        if old.replaced_by is not None:
            newer = self._tx.entries_at([old.replaced_by])[0]
            raise Conflict(f"event {old_id!r} is already replaced by {newer.id!r}; replace that one")
        self._known[old_id] = old._replace(replaced_by=self._tx.seq + 1)
        self._replaced.append(self._known[old_id])
        return old.seq

    def _flush(self) -> None:
        tx, added, replaced = self._tx, self._added, self._replaced
        self._added, self._replaced = [], []
        if not added:
            return
        _insert(tx, added)
        for old in replaced:
            query = "UPDATE ow_events SET replaced_by = ? WHERE memory = ? AND seq = ?"
            tx.execute(query, old.replaced_by, tx.memory, old.seq)
        for projection in self._projections:
            projection.apply(tx, added, replaced)


def _insert(tx: Transaction, entries: Sequence[Entry]) -> None:
    if len(entries) == 1:
        tx.execute(_INSERT_ONE, tx.memory, advance_mark(tx), *entries[0])
        return
    # About half of the columns are empty in a usual batch, and None is the slowest value to pass to SQLite.
    filled = {
        name: values
        for name, values in zip(Entry._fields, zip(*entries, strict=True), strict=True)
        if values[0] is not None or values.count(None) < len(values)
    }
    _insert_columns(tx, filled, {})


def _insert_columns(tx: Transaction, columns: Mapping[str, Sequence[Any]], same: Mapping[str, Any]) -> None:
    follows = [advance_mark(tx)] + [0] * (len(columns["seq"]) - 1)
    tx.insert_columns("ow_events", {"follows": follows, **columns}, {"memory": tx.memory, **same})


def differences(stored: Entry, draft: Draft) -> list[str]:
    """Among the keys that the caller gave."""
    return [
        key
        for key, given in zip(Draft._fields, draft, strict=True)
        if given is not None and given != getattr(stored, key) and not _equivalent(stored, key, given)
    ]


def _check_same(stored: Entry, draft: Draft) -> None:
    if differing := differences(stored, draft):
        raise Conflict(
            f"id {stored.id!r} is already stored with another {' and '.join(differing)}; "
            "use a new id, with `replaces` if this corrects it"
        )


def _equivalent(stored: Entry, key: str, given: Any) -> bool:
    if key == "at":
        return not stored.dated
    if key not in _JSON_KEYS:
        return False
    old, new = load_json(getattr(stored, key) or "{}"), load_json(given)
    if key == "fact":
        return same_fact(old, new)
    return set(old) == set(new) if key == "tags" else canonical_json(old) == canonical_json(new)
