"""The reading half of `State`. Each call is one transaction, or joins the one that is open."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from onceward.core.causes import passed_on
from onceward.core.errors import InvalidInput
from onceward.core.facts import fact_key, parse_basis
from onceward.core.results import Note
from onceward.core.times import CLOCK_SKEW_MICROS, TimeLike, from_micros, iso, parse_time, to_micros
from onceward.core.values import canonical_json, check_name, check_whole, dump_json, load_json, nearest
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction
from onceward.views.state import names, proposals
from onceward.views.state.fact_reader import ANY_VALUE, Bounds, FactReader
from onceward.views.state.results import Fact, Item, Listing, Member, Moved, Proposal, Standing
from onceward.views.state.rows import VERSIONS, head_of
from onceward.views.state.sets import Members

_PROPOSALS_BESIDE = 100
_SKEW = timedelta(microseconds=CLOCK_SKEW_MICROS)
_WHY_NONE = {
    "unset": "no value had been committed for that time",
    "retracted": "it was retracted",
    "expired": "it expired",
    "too-old": "its version is not known to be within max_age",
    "replaced": "the event that committed it was replaced, so it is unknown",
    "forgotten": "the event that committed it was forgotten, so it is unknown",
}


class StateQueries:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(
        self,
        subject: str,
        field: str,
        *,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        max_age: timedelta | None = None,
    ) -> Fact | None:
        """Returns the fact in force, or None.

        Examples:
            >>> memory.state.get("order-1", "status").value
            'shipped'
        """
        with self._ledger.read() as tx:
            return _find(_reader(tx, as_of, known_at), subject, field, max_age)[1]

    def read(
        self,
        subject: str,
        field: str,
        *,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        max_age: timedelta | None = None,
    ) -> Standing:
        """Returns the fact or the reason why there is none, with the proposals pending now.

        Examples:
            >>> memory.state.read("order-1", "colour").status
            'unset'
        """
        with self._ledger.read() as tx:
            reader = _reader(tx, as_of, known_at)
            status, fact = _find(reader, subject, field, max_age)
            notes = names.doubts(tx, subject, field) if status == "unset" else []
            if fact is None:
                notes.append(
                    Note(passed_on(status), f"{field!r} of {subject!r} has no value: {_WHY_NONE[status]}")
                )
            elif fact.stale:
                notes.append(Note("stale", f"its basis has moved: {'; '.join(map(str, fact.moved))}"))
            if status == "too-old" or (fact and fact.valid_from > tx.now):
                notes += _dated_ahead(tx, subject, field)
            if not reader.is_present:
                return Standing(subject, field, status, fact, (), tuple(notes))
            pending, total = proposals.listed(tx, subject, field, "pending", Bounds(_PROPOSALS_BESIDE))
        if total > len(pending):
            notes.append(Note("cut", f"these are the oldest {len(pending)} of {total:,} pending proposals"))
        return Standing(subject, field, status, fact, tuple(pending), tuple(notes))

    def version(self, subject: str, field: str) -> int:
        """Returns the version in force, or 0 if none is.

        Examples:
            >>> memory.state.version("order-1", "status")
            1
        """
        with self._ledger.read() as tx:
            return head_of(tx, _key(subject, field)).in_force(to_micros(tx.now))

    def moved(self, basis: Iterable[Any]) -> tuple[Moved, ...]:
        """Lists what is no longer in force in a `basis`, or in the bases of the facts in it.

        Examples:
            >>> list(memory.state.moved([("order-1", "status", 0)]))
            [Moved(subject='order-1', field='status', version=0, in_force=1)]
        """
        with self._ledger.read() as tx:
            return FactReader(tx).moved(parse_basis(basis))

    def history(self, subject: str, field: str) -> Listing[Fact]:
        """Lists a fact's versions in the order in which they took effect.

        Notes name those that were replaced or forgotten.

        Examples:
            >>> [fact.value for fact in memory.state.history("order-1", "status")]
            ['shipped']
        """
        with self._ledger.read() as tx:
            rows = VERSIONS.where(tx, "key = ? ORDER BY valid_from, seq", _key(subject, field))
            facts = FactReader(tx).history(rows)
            notes = [] if rows else names.doubts(tx, subject, field)
        for row in (row for row in rows if row.void_seq is not None):
            since = iso(from_micros(row.valid_from))
            notes.append(
                Note(passed_on(row.status()), f"version {row.version}, from {since}, was {row.status()}")
            )
        return Listing(tuple(facts), len(facts), tuple(notes))

    def members(self, subject: str, field: str) -> Listing[Member]:
        """Lists every value that a fact has held, with its period, oldest first.

        The members of a set or a list are taken one by one.

        Examples:
            >>> [(each.value, each.by) for each in memory.state.members("order-1", "status")]
            [('shipped', 'warehouse')]
        """
        with self._ledger.read() as tx:
            rows = VERSIONS.where(tx, "key = ? AND moved = 0 ORDER BY valid_from, seq", _key(subject, field))
            members = Members.after(tx, rows)
            members.expire(to_micros(tx.now))
            notes = [] if rows else names.doubts(tx, subject, field)
        found = sorted((*members.past, *members.held), key=lambda member: member.valid_from)
        return Listing(tuple(found), len(found), tuple(notes))

    def facts(
        self,
        subject: str | None = None,
        field: str | None = None,
        *,
        value: Any = ANY_VALUE,
        as_of: TimeLike | None = None,
        known_at: TimeLike | None = None,
        limit: int | None = None,
        offset: int = 0,
        after: tuple[str, str] | None = None,
    ) -> Listing[Fact]:
        """Lists the facts in force: all, or those with this subject, field or value.

        Args:
            limit: The most to return.
            offset: How many to pass over.
            after: The (subject, field) that ended the page before.

        Examples:
            >>> [fact.subject for fact in memory.state.facts(field="status")]
            ['order-1']
        """
        page = _page(subject, field, limit, offset)
        if after is not None:
            first, second = (check_name(name, "a name in after") for name in _pair(after, "subject, field"))
            page = page._replace(after=(first, second))
        if value is not ANY_VALUE:
            value = load_json(dump_json(value, "value"))
        with self._ledger.read() as tx:
            reader = _reader(tx, as_of, known_at)
            facts, total, unknown = reader.select(subject, field, value, page)
            notes = [] if total else names.doubts(tx, subject, field) or self._near_value(field, value)
            if unknown:
                message = f"{unknown:,} left out as unknown: their commits were forgotten or replaced"
                notes.append(Note("unknown-facts", message))
            return _listing([reader.judged(fact) for fact in facts], total, notes)

    def _near_value(self, field: str | None, value: Any) -> list[Note]:
        if field is None or not isinstance(value, str):
            return []
        known = [each for each in self.values(field) if isinstance(each, str)]
        guess = None if value in known else nearest(value, known, cutoff=0.8)
        return (
            [Note("unknown-value", f"no {field!r} is {value!r}; the nearest is {guess!r}")] if guess else []
        )

    def subjects(
        self, field: str, value: Any, *, as_of: TimeLike | None = None, known_at: TimeLike | None = None
    ) -> Listing[str]:
        """Lists the subjects whose field has this whole value, in order of name.

        Examples:
            >>> list(memory.state.subjects("status", "shipped"))
            ['order-1']
        """
        facts = self.facts(field=check_name(field, "field"), value=value, as_of=as_of, known_at=known_at)
        return Listing(tuple(fact.subject for fact in facts), facts.total, facts.notes)

    def proposals(
        self,
        subject: str | None = None,
        field: str | None = None,
        *,
        status: str = "pending",
        limit: int | None = None,
        offset: int = 0,
        after: tuple[TimeLike, int] | None = None,
    ) -> Listing[Proposal]:
        """Lists proposals, oldest first.

        Args:
            status: "pending", "superseded", "accepted", "rejected" or "all".
            limit: The most to return.
            offset: How many to pass over.
            after: The (at, seq) that ended the page before.

        Examples:
            >>> _ = memory.state.propose("order-1", "status", "lost")
            >>> [each.value for each in memory.state.proposals()]
            ['lost']
        """
        page = _page(subject, field, limit, offset)
        if not isinstance(status, str) or status not in proposals.STATUSES:
            raise InvalidInput(f"status must be one of {', '.join(proposals.STATUSES)}, not {status!r}")
        with self._ledger.read() as tx:
            if after is not None:
                at, seq = _pair(after, "at, seq")
                page = page._replace(
                    after=(to_micros(parse_time(at, tx.zone, "at")), check_whole(seq, "seq"))
                )
            found, total = proposals.listed(tx, subject, field, status, page)
            return _listing(found, total, [] if total else names.doubts(tx, subject, field))

    def proposal(self, id: str) -> Proposal | None:
        """Returns the proposal with this id, or None.

        Examples:
            >>> _ = memory.state.propose("order-1", "status", "lost", id="p-1")
            >>> memory.state.proposal("p-1").against
            1
        """
        with self._ledger.read() as tx:
            return proposals.named(tx, check_name(id, "id"))

    def fields(self) -> tuple[str, ...]:
        """Lists every field that has been committed or proposed, in order of name.

        Examples:
            >>> list(memory.state.fields())
            ['status']
        """
        with self._ledger.read() as tx:
            return tuple(names.fields(tx))

    def values(self, field: str, *, limit: int = 200) -> Listing[Any]:
        """Lists the different values that a field has now. Past `limit`, a note says so.

        Examples:
            >>> list(memory.state.values("status"))
            ['shipped']
        """
        check_whole(limit, "limit")
        with self._ledger.read() as tx:
            found = names.values(tx, check_name(field, "field"), min(limit + 1, 2**62))
            notes = [] if found else names.doubts(tx, None, field)
            total = len(found) if len(found) <= limit else names.count_values(tx, field)
        return _listing(sorted(found[:limit], key=canonical_json), total, notes)


def _key(subject: str, field: str) -> str:
    return fact_key(check_name(subject, "subject"), check_name(field, "field"))


def _reader(tx: Transaction, as_of: TimeLike | None, known_at: TimeLike | None) -> FactReader:
    return FactReader(
        tx,
        None if as_of is None else parse_time(as_of, tx.zone, "as_of"),
        None if known_at is None else parse_time(known_at, tx.zone, "known_at"),
    )


def _find(reader: FactReader, subject: str, field: str, max_age: timedelta | None) -> tuple[str, Fact | None]:
    if max_age is not None and (not isinstance(max_age, timedelta) or max_age < timedelta(0)):
        raise InvalidInput(f"max_age must be a timedelta that is not negative, not {max_age!r}")
    status, fact = reader.find(check_name(subject, "subject"), check_name(field, "field"))
    if fact and max_age is not None and not -_SKEW <= from_micros(reader.at) - _dated(fact) <= max_age:
        return "too-old", None
    return status, fact and reader.judged(fact)


def _dated(fact: Fact) -> datetime:
    """A version that followed one from a fast clock took over its date, but not its `recorded_at`."""
    return fact.recorded_at if fact.valid_from > fact.recorded_at + _SKEW else fact.valid_from


def _dated_ahead(tx: Transaction, subject: str, field: str) -> list[Note]:
    valid_from = head_of(tx, fact_key(subject, field)).valid_from
    if valid_from <= to_micros(tx.now) + CLOCK_SKEW_MICROS:
        return []
    message = (
        f"a version of it is dated {iso(from_micros(valid_from))}, by a clock that was ahead of this one; "
        "that version's age is unknown, so it passes no max_age"
    )
    return [Note("clock-ahead", message)]


def _page(subject: str | None, field: str | None, limit: int | None, offset: int) -> Bounds:
    for what, name in (("subject", subject), ("field", field)):
        if name is not None:
            check_name(name, what)
    return Bounds(None if limit is None else check_whole(limit, "limit"), check_whole(offset, "offset"))


def _pair(after: object, shape: str) -> tuple[Any, Any]:
    if not isinstance(after, list | tuple) or len(after) != 2:
        raise InvalidInput(f"after must be a pair ({shape}), not {after!r}")
    return after[0], after[1]


def _listing(items: list[Item], total: int, notes: list[Note]) -> Listing[Item]:
    if len(items) < total:
        notes = [*notes, Note("cut", f"these are {len(items):,} of {total:,}")]
    return Listing(tuple(items), total, tuple(notes))
