"""The rows of the three state tables. Times are in microseconds."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, Generic, TypeVar

from onceward.core.events import Entry
from onceward.core.times import to_micros
from onceward.core.values import digest
from onceward.ledger.transaction import Transaction

BEFORE_ALL_TIME = -(2**62)
AFTER_ALL_TIME = 2**62
# The family under which a fact's event is linked to its evidence.
LINKS = "facts"


def micros_of(stored: str | None) -> int | None:
    return None if stored is None else to_micros(datetime.fromisoformat(stored))


def authority(entry: Entry, fact: dict[str, Any]) -> str | None:
    by: str | None = fact.get("by", entry.actor)
    return by


def value_hash(value: Any) -> str:
    return digest(value)[:32]


def folded(subject: str) -> str:
    """Equal for names that differ only in letter case. A hash, since folding can outgrow an index entry."""
    return digest(subject.casefold())[:32]


@dataclass(slots=True)
class Version:
    """A commit's place in time. It is void, and its period unknown, once replaced or forgotten."""

    seq: int
    key: str
    version: int
    valid_from: int
    valid_until: int | None
    recorded_at: int
    retracted: int = 0
    void_seq: int | None = None  # the first position in the ledger at which it was void
    void_at: int | None = None
    forgotten: int = 0
    moved: int = 0  # its correction is dated earlier, so it has no period at all
    member: int = 0  # it adds one member to a set, or removes one
    ended: str | None = None  # for a forgotten removal: the additions that it ended, as JSON

    @property
    def place(self) -> tuple[int, int]:
        return self.valid_from, self.seq

    def status(self, at: int = BEFORE_ALL_TIME, known_at: int = AFTER_ALL_TIME) -> str:
        """What it says about a moment within its period."""
        if self.forgotten:
            return "forgotten"
        if self.void_at is not None and self.void_at <= known_at:
            return "replaced"
        if self.retracted:
            return "retracted"
        return "expired" if self.valid_until is not None and self.valid_until <= at else "in-force"


@dataclass(slots=True)
class FactHead:
    """A fact's count of versions, and a copy of the one that took effect last. Expiry is left to readers."""

    key: str
    subject: str | None = None
    field: str | None = None
    folded_subject: str | None = None
    versions: int = 0
    version: int = 0
    seq: int = 0
    valid_from: int = BEFORE_ALL_TIME
    valid_until: int | None = None
    status: str = "unset"
    value_hash: str | None = None
    member: int = 0

    def status_at(self, now: int) -> str:
        expired = self.status == "in-force" and self.valid_until is not None and self.valid_until <= now
        return "expired" if expired else self.status

    def in_force(self, now: int) -> int:
        return self.version if self.status_at(now) == "in-force" else 0

    def point_at(self, row: Version) -> None:
        self.version, self.seq, self.status = row.version, row.seq, row.status()
        self.valid_from, self.valid_until, self.value_hash = row.valid_from, row.valid_until, None
        self.member = row.member


@dataclass(slots=True)
class ProposalRow:
    """A proposal's place in time, the version it was made against, and what was decided.

    Undecided, it is "open", or "standing" if it is about a member: no change to the others supersedes that.
    """

    seq: int
    key: str
    at: int
    against: int
    status: str = "open"
    decided_seq: int | None = None

    def is_outdated_by(self, version: int) -> bool:
        return self.status == "open" and self.against != version

    def status_beside(self, head: FactHead) -> str:
        if self.status != "open":
            return "pending" if self.status == "standing" else self.status
        return "pending" if (self.at, self.seq) > (head.valid_from, head.seq) else "superseded"


Row = TypeVar("Row", Version, FactHead, ProposalRow)


class RowTable(Generic[Row]):
    """Reads and writes one kind of row. Its first field is its key within the memory."""

    def __init__(self, name: str, row: type[Row]) -> None:
        self.name = name
        self.row: type[Row] = row
        self.columns = tuple(field.name for field in fields(row))
        self._select = f"SELECT {', '.join(self.columns)} FROM {name} WHERE memory = ?"

    def count(self, tx: Transaction, condition: str, *parameters: Any) -> int:
        query = f"SELECT count(*) FROM {self.name} WHERE memory = ? AND {condition}"
        return int(tx.value(query, tx.memory, *parameters))

    def where(self, tx: Transaction, condition: str = "1 = 1", *parameters: Any) -> list[Row]:
        return [self.row(*row) for row in tx.rows(f"{self._select} AND {condition}", tx.memory, *parameters)]

    def among(self, tx: Transaction, keys: Iterable[Any]) -> dict[Any, Row]:
        rows = tx.rows_in(f"{self._select} AND {self.columns[0]} IN (...)", tx.memory, among=keys)
        return {row[0]: self.row(*row) for row in rows}

    def insert(self, tx: Transaction, rows: Collection[Row]) -> None:
        if rows:
            tx.insert(self.name, (*self.columns, "memory"), _tuples(tx, rows, self.columns))

    def update(self, tx: Transaction, rows: Collection[Row], columns: tuple[str, ...] = ()) -> None:
        if rows:
            key, columns = self.columns[0], columns or self.columns[1:]
            changes = ", ".join(f"{column} = ?" for column in columns)
            query = f"UPDATE {self.name} SET {changes} WHERE {key} = ? AND memory = ?"
            tx.execute_many(query, _tuples(tx, rows, (*columns, key)))

    def delete(self, tx: Transaction, keys: Iterable[Any]) -> int:
        query = f"DELETE FROM {self.name} WHERE memory = ? AND {self.columns[0]} IN (...)"
        return tx.change_in(query, tx.memory, among=keys)


def _tuples(tx: Transaction, rows: Iterable[object], columns: tuple[str, ...]) -> list[tuple[Any, ...]]:
    """These columns of each row, and then the memory's key."""
    return [(*values, tx.memory) for values in map(attrgetter(*columns), rows)]


HEADS = RowTable("ow_facts", FactHead)
VERSIONS = RowTable("ow_fact_versions", Version)
PROPOSALS = RowTable("ow_fact_proposals", ProposalRow)


def head_of(tx: Transaction, key: str) -> FactHead:
    found = HEADS.where(tx, "key = ?", key)
    return found[0] if found else FactHead(key)
