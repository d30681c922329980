"""Sets: facts whose versions add and remove one member at a time.

Such a version's event holds only its own member, so that forgetting it takes nothing else. The set's value
is worked out from its *run*: the last whole commit, if that was still in force, and the versions after it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from onceward.core.events import Entry
from onceward.core.times import from_micros
from onceward.core.values import canonical_json, load_json
from onceward.ledger.transaction import Transaction
from onceward.views.state.results import Member
from onceward.views.state.rows import AFTER_ALL_TIME, Version, authority


def run_of(rows: Sequence[Version]) -> Sequence[Version]:
    """The versions that make the value of the last of these, which are in the order of their periods."""
    start = len(rows)
    while start and rows[start - 1].member:
        start -= 1
    if start == len(rows):
        return rows[-1:]
    has_base = start and rows[start - 1].status(rows[start].valid_from) == "in-force"
    return rows[start - 1 if has_base else start :]


def as_one_version(rows: Sequence[Version]) -> Version:
    """What stands for the last of these. A set has its last change's time, and its last known event."""
    if not (last := rows[-1]).member:
        return last
    run = run_of(rows)
    known = next((row for row in reversed(run) if row.void_seq is None), last)
    # A change that arrived late moves the version too, since it changed the value.
    start = len(rows) - len(run)
    version = max(row.version for row in rows[max(start - 1, 0) :])
    return replace(known, version=version, valid_from=last.valid_from, valid_until=None, member=1)


class Members:
    """A set's members, as versions are applied to it in the order of their periods."""

    def __init__(self) -> None:
        self.past: list[Member] = []
        self._held: dict[str, Member] = {}
        # For each member, the versions that added it, each with its place in that version's value.
        self._added_by: dict[str, list[list[int]]] = {}
        self._expiry = AFTER_ALL_TIME

    @classmethod
    def after(cls, tx: Transaction, rows: Sequence[Version]) -> "Members":
        entries = {entry.seq: entry for entry in tx.entries_at(row.seq for row in rows)}
        members = cls()
        for row in rows:
            members.apply(row, entries.get(row.seq))
        return members

    @property
    def held(self) -> tuple[Member, ...]:
        return tuple(self._held.values())

    @property
    def values(self) -> list[Any]:
        return [member.value for member in self._held.values()]

    def added_by(self, value: Any) -> list[list[int]]:
        return self._added_by.get(canonical_json(value), [])

    def apply(self, row: Version, entry: Entry | None) -> None:
        self.expire(row.valid_from)
        self._expiry = AFTER_ALL_TIME if row.valid_until is None else row.valid_until
        if entry is None or row.void_seq is not None:
            ended = load_json(row.ended or "[]")
            keys = (key for key, adds in self._added_by.items() if any(add in ended for add in adds))
            self._end(keys if row.member else self._held, row.valid_from)
            return
        fact = load_json(entry.fact or "")
        value = fact.get("value")
        if fact.get("change") == "remove":
            self._end([canonical_json(value)], row.valid_from)
            return
        values = value if isinstance(value, list) else [] if value is None else [value]
        if not row.member:
            self._end(self._held, row.valid_from)
        since, evidence = from_micros(row.valid_from), tuple(fact.get("evidence", ()))
        for place, each in enumerate(values):
            member = Member(each, since, None, authority(entry, fact), evidence, fact.get("reason"), entry.id)
            self._add(member, [row.version, place])

    def expire(self, now: int) -> None:
        """Ends the members of a whole commit that has run out."""
        if self._expiry <= now:
            self._end(self._held, self._expiry)

    def _add(self, member: Member, add: list[int]) -> None:
        """Adds a member. One that is there already keeps its start, and gains the authority and evidence."""
        key = canonical_json(member.value)
        if known := self._held.get(key):
            evidence = tuple(dict.fromkeys((*known.evidence, *member.evidence)))
            reason = member.reason or known.reason
            member = replace(member, valid_from=known.valid_from, evidence=evidence, reason=reason)
        self._held[key] = member
        self._added_by.setdefault(key, []).append(add)

    def _end(self, keys: Iterable[str], at: int) -> None:
        for key in list(keys):
            self._added_by.pop(key, None)
            if member := self._held.pop(key, None):
                self.past.append(replace(member, valid_until=from_micros(at)))
