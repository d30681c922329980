"""Reads facts as they stand at one moment: now, or at a past time, as known now or then.

No query here joins tables. Until it has analysed a memory that has just grown, PostgreSQL takes it for a
few rows, and picks joins that run for minutes.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from onceward.core.errors import StorageError
from onceward.core.events import Entry
from onceward.core.facts import Basis, fact_key
from onceward.core.times import CLOCK_SKEW_MICROS, from_micros, to_micros
from onceward.core.values import load_json
from onceward.ledger.transaction import Transaction
from onceward.views.state.results import Fact, Item, Moved
from onceward.views.state.rows import (
    AFTER_ALL_TIME,
    HEADS,
    VERSIONS,
    FactHead,
    Row,
    RowTable,
    Version,
    authority,
    head_of,
    value_hash,
)
from onceward.views.state.sets import Members, as_one_version, run_of

Placed = TypeVar("Placed", bound=FactHead | Version)
ANY_VALUE: Any = object()
_THEN = "valid_from <= ? AND recorded_at <= ? AND (moved = 0 OR void_at > ?)"
_LAST_THEN = f"{_THEN} ORDER BY valid_from DESC, seq DESC LIMIT 1"
_BY_NAME = "subject, field"


def fact_of(entry: Entry, row: FactHead | Version, status: str) -> Fact:
    fact = load_json(entry.fact or "")
    return Fact(
        entry.subject or "",
        fact["field"],
        fact.get("value"),
        row.version,
        status,
        from_micros(row.valid_from),
        None if row.valid_until is None else from_micros(row.valid_until),
        authority(entry, fact),
        tuple(fact.get("evidence", ())),
        fact.get("reason"),
        entry.id,
        entry.seq,
        from_micros(entry.recorded_at),
        tuple(Basis(**basis) for basis in fact.get("basis", ())),
    )


def _as_set(fact: Fact, members: Members) -> Fact:
    evidence = tuple(dict.fromkeys(source for member in members.held for source in member.evidence))
    return replace(fact, value=members.values, evidence=evidence, members=members.held, basis=())


class Selected(NamedTuple):
    """A page of facts, how many there are in all, and how many more were forgotten or replaced."""

    facts: list[Fact]
    total: int
    unknown: int


class Bounds(NamedTuple):
    """Part of a list that is sorted by two keys: from beyond the pair `after`, and then from `offset`."""

    limit: int | None = None
    offset: int = 0
    after: tuple[Any, Any] | None = None

    def read(
        self, tx: Transaction, table: RowTable[Row], order: str, where: str, *parameters: Any
    ) -> tuple[list[Row], int]:
        """The rows of this page, and how many match in all."""
        beyond = f"AND ({order}) > (?, ?)" if self.after else ""
        bounds = (*(self.after or ()), AFTER_ALL_TIME if self.limit is None else self.limit, self.offset)
        rows = table.where(tx, f"{where} {beyond} ORDER BY {order} LIMIT ? OFFSET ?", *parameters, *bounds)
        return rows, len(rows) if self == Bounds() else table.count(tx, where, *parameters)

    def of(self, items: list[Item], place: Callable[[Item], tuple[Any, Any]]) -> list[Item]:
        beyond = [item for item in items if self.after is None or place(item) > self.after]
        return beyond[self.offset :][: self.limit]


class FactReader:
    """Reads facts at one moment.

    With no time given, the last commit counts even if a clock that runs ahead dated it.
    """

    def __init__(
        self, tx: Transaction, as_of: datetime | None = None, known_at: datetime | None = None
    ) -> None:
        self.tx = tx
        self.is_present = as_of is None and known_at is None
        self.at = to_micros(as_of or known_at or tx.now)
        self._known_at = AFTER_ALL_TIME if known_at is None else to_micros(known_at)
        # Nothing known at a time was dated much beyond it, so the search for it can start there.
        horizon = min(AFTER_ALL_TIME if as_of is None else self.at, self._known_at + CLOCK_SKEW_MICROS)
        self._times = (horizon, self._known_at, self._known_at)

    def status(self, row: FactHead | Version) -> str:
        return row.status_at(self.at) if isinstance(row, FactHead) else row.status(self.at, self._known_at)

    def find(self, subject: str, field: str) -> tuple[str, Fact | None]:
        """The status of a fact, and the fact if it is in force. Its basis is not looked at."""
        status, rows = self._last(subject, field)
        return status, self.in_force(rows)[0] if status == "in-force" else None

    def _last(self, subject: str, field: str) -> tuple[str, Sequence[FactHead | Version]]:
        key = fact_key(subject, field)
        rows: Sequence[FactHead | Version] = (
            [head_of(self.tx, key)]
            if self.is_present
            else list(
                map(self._whole, VERSIONS.where(self.tx, f"key = ? AND {_LAST_THEN}", key, *self._times))
            )
        )
        return self.status(rows[0]) if rows else "unset", rows

    def _timeline(self, key: str) -> list[Version]:
        return VERSIONS.where(self.tx, f"key = ? AND {_THEN} ORDER BY valid_from, seq", key, *self._times)

    def _whole(self, last: Version) -> Version:
        """A fact's last version; for a set, the one that stands for all of its run."""
        return as_one_version(self._timeline(last.key)) if last.member else last

    def _members(self, key: str) -> Members:
        return Members.after(self.tx, run_of(self._timeline(key)))

    def select(self, subject: str | None, field: str | None, value: Any, page: Bounds) -> Selected:
        """The facts in force, by subject and field."""
        wanted = None if value is ANY_VALUE else value_hash(value)
        select = self._select_now if self.is_present else self._select_then
        return select(*named_facts(subject, field), wanted, page)

    def _select_now(self, named: str, names: list[str], wanted: str | None, page: Bounds) -> Selected:
        held = f"{named} AND status = 'in-force' AND (valid_until IS NULL OR valid_until > ?)"
        parameters = [*names, self.at]
        if wanted is not None:
            held, parameters = f"{held} AND value_hash = ?", [*parameters, wanted]
        heads, total = page.read(self.tx, HEADS, _BY_NAME, held, *parameters)
        unknown = f"{named} AND value_hash IS NULL AND status IN ('forgotten', 'replaced')"
        return Selected(self.in_force(heads), total, HEADS.count(self.tx, unknown, *names))

    def _select_then(self, named: str, names: list[str], wanted: str | None, page: Bounds) -> Selected:
        last = f"SELECT seq FROM ow_fact_versions WHERE memory = f.memory AND key = f.key AND {_LAST_THEN}"
        query = (
            f"SELECT ({last}), {_BY_NAME} FROM ow_facts f WHERE memory = ? AND {named} ORDER BY {_BY_NAME}"
        )
        found = self.tx.rows(query, *self._times, self.tx.memory, *names)
        places = {seq: (subject, field) for seq, subject, field in found if seq}
        last_rows = VERSIONS.among(self.tx, places)
        rows = [self._whole(last_rows[seq]) for seq in places]
        named_as = {row.key: places[seq] for seq, row in last_rows.items()}
        held = [row for row in rows if self.status(row) == "in-force"]
        if wanted is not None:
            matching = {fact.seq for fact in self.in_force(held) if value_hash(fact.value) == wanted}
            held = [row for row in held if row.seq in matching]
        unknown = sum(self.status(row) in ("forgotten", "replaced") for row in rows)
        return Selected(self.in_force(page.of(held, lambda row: named_as[row.key])), len(held), unknown)

    def in_force(self, rows: Sequence[FactHead | Version]) -> list[Fact]:
        facts = ((fact_of(entry, row, "in-force"), row) for entry, row in with_entries(self.tx, rows))
        return [_as_set(fact, self._members(row.key)) if row.member else fact for fact, row in facts]

    def values(self, heads: Sequence[FactHead]) -> list[Any]:
        """The values of facts that are in force."""
        return [
            self._members(head.key).values if head.member else load_json(entry.fact or "")["value"]
            for entry, head in with_entries(self.tx, heads)
        ]

    def history(self, rows: list[Version]) -> list[Fact]:
        """The versions that are known, from all of a fact's rows in the order of their periods.

        A set is still known when one of its changes is forgotten, as long as another is left.
        """
        placed = [row for row in rows if not row.moved]
        live = [row for row in placed if row.void_seq is None]
        entries = {row.seq: entry for entry, row in with_entries(self.tx, live)}
        members = Members() if any(row.member for row in placed) else None
        facts = []
        for place, (row, following) in enumerate(zip(placed, [*placed[1:], None], strict=False)):
            if members:
                members.apply(row, entries.get(row.seq))
            if row.member and row.void_seq is not None:
                row = replace(as_one_version(placed[: place + 1]), version=row.version)
            if row.void_seq is not None:
                continue
            if following is None:
                fact = fact_of(entries[row.seq], row, self.status(row))
            else:
                fact = fact_of(entries[row.seq], row, _ended(row.status(following.valid_from)))
                fact = replace(fact, superseded_at=from_micros(following.valid_from))
            fact = _as_set(fact, members) if members and row.member else fact
            facts.append(fact if following else self.judged(fact))
        return facts

    def committed(self, entry: Entry, row: Version | None, head: FactHead | None) -> Fact:
        """The version that an event made, as it stands now; of a member, the set that it is in.

        `row` and `head` are the version's and the fact's, where the caller has them.
        """
        seq = entry.seq
        row = row or VERSIONS.among(self.tx, [seq])[seq]
        head = head or head_of(self.tx, row.key)
        if not row.member:
            is_last = head.seq == seq and not head.member
            return self.judged(fact_of(entry, row, self.status(row) if is_last else _ended(row.status())))
        timeline = self._timeline(row.key)
        if row in (run := run_of(timeline)):
            return _as_set(fact_of(entry, head, "in-force"), Members.after(self.tx, run))
        then = run_of(timeline[: timeline.index(row) + 1])
        return _as_set(fact_of(entry, row, "superseded"), Members.after(self.tx, then))

    def judged(self, fact: Fact) -> Fact:
        """The fact, marked as stale if its basis has moved."""
        if fact.basis and (moved := self.moved(_rests_on(fact))):
            return replace(fact, stale=True, moved=moved)
        return fact

    def moved(self, basis: Iterable[Basis]) -> tuple[Moved, ...]:
        """What has moved in a basis, or in the bases of the facts in it."""
        queue, moved = list(basis), []
        seen = set(queue)
        for entry in queue:
            status, rows = self._last(entry.subject, entry.field)
            if (version := rows[0].version if status == "in-force" else 0) != entry.version:
                moved.append(Moved(entry.subject, entry.field, entry.version, version))
            elif version and self._may_have_basis(rows[0]):
                rests_on = _rests_on(self.in_force(rows)[0])
                queue += [deeper for deeper in rests_on if deeper not in seen]
                seen.update(rests_on)
        return tuple(moved)

    def _may_have_basis(self, row: FactHead | Version) -> bool:
        """Tells whether a version may rest on others, without the cost of building its `Fact`."""
        stored = self.tx.value(
            "SELECT fact FROM ow_events WHERE memory = ? AND seq = ?", self.tx.memory, row.seq
        )
        return stored is None or bool(load_json(stored).get("basis"))


def _rests_on(fact: Fact) -> list[Basis]:
    # A fact drawn from its own last version is not made stale by taking that version's place.
    return [entry for entry in fact.basis if (entry.subject, entry.field) != (fact.subject, fact.field)]


def _ended(status: str) -> str:
    return "superseded" if status == "in-force" else status


def with_entries(tx: Transaction, rows: Sequence[Placed]) -> Iterable[tuple[Entry, Placed]]:
    entries = tx.entries_at(row.seq for row in rows)
    if len(entries) < len(rows):
        raise StorageError(f"the facts of memory {tx.name!r} differ from its ledger; verify it, with repair")
    return zip(entries, rows, strict=True)


def last_values(tx: Transaction, subject: str, field: str, versions: int) -> list[Any]:
    """The values of a fact's last versions that are not void, oldest first."""
    last = "key = ? AND moved = 0 AND void_seq IS NULL ORDER BY valid_from DESC, seq DESC LIMIT ?"
    rows = VERSIONS.where(tx, last, fact_key(subject, field), versions)
    return [load_json(entry.fact or "").get("value") for entry, _ in with_entries(tx, rows[::-1])]


def all_versions(tx: Transaction, subject: str | None, field: str | None) -> tuple[list[Fact], int]:
    """The history of each fact with these names, and how many versions were forgotten or replaced."""
    named, names = named_facts(subject, field)
    facts, void = [], 0
    for (key,) in tx.rows(
        f"SELECT key FROM ow_facts WHERE memory = ? AND {named} ORDER BY key", tx.memory, *names
    ):
        rows = VERSIONS.where(tx, "key = ? ORDER BY valid_from, seq", key)
        facts += FactReader(tx).history(rows)
        void += sum(row.void_seq is not None for row in rows)
    return sorted(facts, key=lambda fact: (fact.subject, fact.field)), void


def has_void_versions(tx: Transaction, subject: str, field: str) -> bool:
    """Whether any of a fact's versions was replaced or forgotten."""
    return VERSIONS.count(tx, "key = ? AND void_seq IS NOT NULL", fact_key(subject, field)) > 0


def named_facts(subject: str | None, field: str | None) -> tuple[str, list[str]]:
    """A condition on `ow_facts` and its parameters."""
    if subject is None:
        return ("1 = 1", []) if field is None else ("field = ?", [field])
    return ("subject = ?", [subject]) if field is None else ("key = ?", [fact_key(subject, field)])
