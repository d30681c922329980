"""Reads facts as they stand at one moment: now, or at a past time, as known now or then."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from onceward.core.facts import Basis, fact_key
from onceward.core.times import from_micros, to_micros
from onceward.core.values import load_json
from onceward.ledger.transaction import Transaction
from onceward.views.state.results import Fact, Moved
from onceward.views.state.rows import AFTER_ALL_TIME, CLOCK_SKEW_MICROS, VERSIONS, Version, value_hash

ANY_VALUE: Any = object()
_COLUMNS = f"f.subject, e.id, e.actor, e.fact, {VERSIONS.columns_of('v')}"
_EVENT = "LEFT JOIN ow_events e ON e.memory = v.memory AND e.seq = v.seq"
_LATEST_THEN = """(
    SELECT t.seq FROM ow_fact_versions t WHERE t.memory = f.memory AND t.key = f.key
    AND t.valid_from <= ? AND t.recorded_at <= ? AND (t.moved = 0 OR t.void_at > ?)
    ORDER BY t.valid_from DESC, t.seq DESC LIMIT 1)"""
_IN_FORCE = """v.forgotten = 0 AND v.retracted = 0 AND (v.void_at IS NULL OR v.void_at > ?)
    AND (v.valid_until IS NULL OR v.valid_until > ?)"""


class Found(NamedTuple):
    """A version with what its event says. Of a forgotten one, only the row is left."""

    subject: str
    id: str
    actor: str | None
    stored_fact: str
    row: Version

    @classmethod
    def of(cls, row: tuple[Any, ...]) -> "Found":
        return cls(row[0], row[1], row[2], row[3], Version(*row[4:]))

    def fact(self, status: str) -> Fact:
        row, fact = self.row, load_json(self.stored_fact)
        return Fact(
            self.subject,
            fact["field"],
            fact.get("value"),
            row.version,
            status,
            from_micros(row.valid_from),
            None if row.valid_until is None else from_micros(row.valid_until),
            fact.get("by", self.actor),
            tuple(fact.get("evidence", ())),
            fact.get("reason"),
            self.id,
            row.seq,
            from_micros(row.recorded_at),
            tuple(Basis(**entry) for entry in fact.get("basis", ())),
        )


class Page(NamedTuple):
    limit: int | None = None
    offset: int = 0

    @property
    def bounds(self) -> tuple[int, int]:
        return AFTER_ALL_TIME if self.limit is None else self.limit, self.offset

    def of(self, items: list[Any]) -> list[Any]:
        return items[self.offset :][: self.limit]


class Reader:
    """With no time given, the last commit counts even if a clock that runs ahead dated it."""

    def __init__(
        self, tx: Transaction, as_of: datetime | None = None, known_at: datetime | None = None
    ) -> None:
        self.tx = tx
        self.is_present = as_of is None and known_at is None
        self.at = to_micros(as_of or known_at or tx.now)
        self._known_at = AFTER_ALL_TIME if known_at is None else to_micros(known_at)
        # Nothing known at a time was dated much beyond it, so the search for it can start there.
        horizon = min(AFTER_ALL_TIME if as_of is None else self.at, self._known_at + CLOCK_SKEW_MICROS)
        self._times = () if self.is_present else (horizon, self._known_at, self._known_at)
        self._seq = "f.seq" if self.is_present else _LATEST_THEN

    def _select(self, columns: str, where: str, *parameters: Any, events: bool = True) -> list[Any]:
        # CROSS JOIN holds SQLite to this order of tables.
        return self.tx.rows(
            f"SELECT {columns} FROM ow_facts f CROSS JOIN ow_fact_versions v {_EVENT if events else ''} "
            f"WHERE f.memory = ? AND v.memory = f.memory AND v.seq = {self._seq} AND {where}",
            *(self.tx.memory, *self._times, *parameters),
        )

    def status(self, row: Version) -> str:
        return row.status(self.at, self._known_at)

    def find(self, subject: str, field: str) -> tuple[str, Fact | None]:
        """The status of a fact, and the fact if it is in force. Its basis is not looked at."""
        rows = self._select(_COLUMNS, "f.key = ?", fact_key(subject, field))
        if not rows:
            return "unset", None
        found = Found.of(rows[0])
        status = self.status(found.row)
        return status, found.fact(status) if status == "in-force" else None

    def facts(self, subject: str | None, field: str | None, value: Any, page: Page) -> tuple[list[Fact], int]:
        """A page of the facts in force, by subject and field, and how many there are."""
        wanted = None if value is ANY_VALUE else value_hash(value)
        tests = {"subject": subject, "field": field, "value_hash": wanted if self.is_present else None}
        where, parameters = equalities(tests)
        where, parameters = f"{where} AND {_IN_FORCE}", [*parameters, self._known_at, self.at]
        # Sorting by an expression stops the database from walking every fact in the order of an index.
        order = "f.subject || ''" if field is not None and subject is None else "f.subject"
        paged = f"{where} ORDER BY {order}, f.field LIMIT ? OFFSET ?"
        by_hand = wanted is not None and not self.is_present  # only current values are indexed
        rows = self._select(_COLUMNS, paged, *parameters, *(Page() if by_hand else page).bounds)
        facts = [Found.of(row).fact("in-force") for row in rows]
        if by_hand:
            facts = [fact for fact in facts if value_hash(fact.value) == wanted]
            return page.of(facts), len(facts)
        if page == Page():
            return facts, len(facts)
        return facts, self._select("count(*)", where, *parameters, events=False)[0][0]

    def count_unknown(self, subject: str | None, field: str | None) -> int:
        """How many of these facts have a version for this moment that was forgotten or replaced."""
        where, parameters = equalities({"subject": subject, "field": field})
        where += " AND (v.forgotten = 1 OR v.void_at <= ?)"
        if self.is_present:
            where += " AND f.value_hash IS NULL"
        return int(self._select("count(*)", where, *parameters, self._known_at, events=False)[0][0])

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
            _, fact = self.find(entry.subject, entry.field)
            if (version := fact.version if fact else 0) != entry.version:
                moved.append(Moved(entry.subject, entry.field, entry.version, version))
            elif fact:
                queue += [deeper for deeper in _rests_on(fact) if deeper not in seen]
                seen.update(_rests_on(fact))
        return tuple(moved)


def _rests_on(fact: Fact) -> list[Basis]:
    # A fact drawn from its own last version is not made stale by taking that version's place.
    return [entry for entry in fact.basis if (entry.subject, entry.field) != (fact.subject, fact.field)]


def equalities(tests: dict[str, Any]) -> tuple[str, list[Any]]:
    """A condition on `ow_facts f` and its parameters, from those of the tests that are given."""
    given = {column: value for column, value in tests.items() if value is not None}
    return " AND ".join(f"f.{column} = ?" for column in given) or "1 = 1", list(given.values())


def versions_where(tx: Transaction, condition: str, parameter: Any) -> list[Found]:
    """Versions in the order in which they took effect."""
    rows = tx.rows(
        f"SELECT e.subject, {_COLUMNS.partition(', ')[2]} FROM ow_fact_versions v {_EVENT} "
        f"WHERE v.memory = ? AND {condition} ORDER BY v.valid_from, v.seq",
        *(tx.memory, parameter),
    )
    return [Found.of(row) for row in rows]
