"""Changing the state. Every change is an event, which the projection checks as it is appended."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.events import FACT_KIND, Event
from onceward.core.facts import change_keys, decides
from onceward.core.results import Note
from onceward.core.times import TimeLike
from onceward.core.values import check_keys, check_name
from onceward.ledger.appender import Tombstone
from onceward.ledger.transaction import Transaction
from onceward.views.state import proposals
from onceward.views.state.fact_reader import FactReader
from onceward.views.state.projection import StateProjection
from onceward.views.state.queries import StateQueries
from onceward.views.state.reducer import FactChange, Reducer
from onceward.views.state.results import Fact, Proposal
from onceward.views.state.schema import SETTING, schema_document, stored_schema

_COMMIT_KEYS = (
    *("subject", "field", "value", "expect", "by", "evidence"),
    *("basis", "reason", "at", "valid_until", "id"),
)
_MISFITS_NAMED = 20


class State(StateQueries):
    """A memory's facts. An `id` makes any change idempotent, as it does for any event."""

    def commit(
        self,
        subject: str,
        field: str,
        value: Any,
        *,
        expect: int | None = None,
        by: str | None = None,
        evidence: Iterable[Event | str] = (),
        basis: Iterable[Any] = (),
        reason: str | None = None,
        at: TimeLike | None = None,
        valid_until: TimeLike | None = None,
        id: str | None = None,
    ) -> Fact:
        """Makes a new version. Raises `Conflict` unless `expect` and all of `basis` are in force."""
        fact = {"field": field, "value": value, "committed": True, "expect": expect, "by": by}
        fact |= {"evidence": evidence, "basis": basis, "reason": reason, "valid_until": valid_until}
        return self._commit(subject, fact, at, id)

    def commit_all(self, commits: Iterable[Mapping[str, Any]]) -> tuple[Fact, ...]:
        """Makes every commit, in order, or none. Each is a mapping with the arguments of `commit`."""
        if isinstance(commits, str | Mapping) or not isinstance(commits, Iterable):
            raise InvalidInput(f"commit_all takes a list of mappings, not {type(commits).__name__}")
        events = [_commit_event(commit) for commit in commits]
        with self._ledger.write() as tx:
            return tuple(fact for batch in _batches(events) for fact in self._commit_batch(tx, batch))

    def retract(
        self,
        subject: str,
        field: str,
        *,
        expect: int | None = None,
        by: str | None = None,
        evidence: Iterable[Event | str] = (),
        reason: str | None = None,
        at: TimeLike | None = None,
        id: str | None = None,
    ) -> Fact:
        """Ends a fact without giving it another value. The retraction is a version in its history."""
        fact = {"field": field, "committed": True, "retracted": True, "expect": expect, "by": by}
        return self._commit(subject, fact | {"evidence": evidence, "reason": reason}, at, id)

    def add(
        self,
        subject: str,
        field: str,
        value: Any,
        *,
        expect: int | None = None,
        by: str | None = None,
        evidence: Iterable[Event | str] = (),
        reason: str | None = None,
        at: TimeLike | None = None,
        id: str | None = None,
    ) -> Fact:
        """Adds a member to a set, in a new version. What the fact held before stays among the members."""
        fact = {"field": field, "value": value, "committed": True, "change": "add", "expect": expect}
        return self._commit(subject, fact | {"by": by, "evidence": evidence, "reason": reason}, at, id)

    def remove(
        self,
        subject: str,
        field: str,
        value: Any,
        *,
        expect: int | None = None,
        by: str | None = None,
        evidence: Iterable[Event | str] = (),
        reason: str | None = None,
        at: TimeLike | None = None,
        id: str | None = None,
    ) -> Fact:
        """Ends one member of a set, in a new version. Raises `NotFound` if it is no member at that time."""
        fact = {"field": field, "value": value, "committed": True, "change": "remove", "expect": expect}
        return self._commit(subject, fact | {"by": by, "evidence": evidence, "reason": reason}, at, id)

    def propose(
        self,
        subject: str,
        field: str,
        value: Any,
        *,
        expect: int | None = None,
        by: str | None = None,
        evidence: Iterable[Event | str] = (),
        basis: Iterable[Any] = (),
        reason: str | None = None,
        at: TimeLike | None = None,
        valid_until: TimeLike | None = None,
        id: str | None = None,
        change: str = "set",
    ) -> Proposal:
        """Lists a value beside the fact, and changes nothing. `expect` is the version that was seen.

        `change` may also be "add" or "remove", for a member of a set, or "retract" with the value None.
        """
        fact = {"field": field, **change_keys(change, value), "committed": False, "expect": expect, "by": by}
        fact |= {"evidence": evidence, "basis": basis, "reason": reason, "valid_until": valid_until}
        with self._ledger.write():
            return self._proposal(self._append(subject, fact, at, id).id)

    def accept(
        self,
        proposal: Proposal | str,
        *,
        expect: int | None = None,
        by: str | None = None,
        reason: str | None = None,
        id: str | None = None,
        at: TimeLike | None = None,
    ) -> Fact:
        """Commits a proposal. If the fact has changed since it was made, only with the new `expect`."""
        with self._ledger.write():
            found = self._proposal(proposal)
            fact = {key: getattr(found, key) for key in ("field", "valid_until", "evidence", "basis")}
            fact |= change_keys(found.change, found.value)
            fact |= {"committed": True, "proposal": found.id, "expect": expect, "by": by, "reason": reason}
            return self._commit(found.subject, fact, at, id)

    def reject(
        self,
        proposal: Proposal | str,
        *,
        reason: str,
        expect: int | None = None,
        by: str | None = None,
        id: str | None = None,
    ) -> Proposal:
        """Closes a proposal and leaves the fact as it is."""
        with self._ledger.write():
            found = self._proposal(proposal)
            fact = {"field": found.field, "committed": False, "proposal": found.id}
            self._append(found.subject, fact | {"expect": expect, "by": by, "reason": reason}, None, id)
            return self._proposal(found.id)

    def _append(self, subject: str, fact: dict[str, Any], at: TimeLike | None, id: str | None) -> Event:
        event = self._ledger.append(_event(subject, fact, at, id))
        if event.fact is None:
            raise _forgotten(event.id)
        return event

    def _commit(self, subject: str, fact: dict[str, Any], at: TimeLike | None, id: str | None) -> Fact:
        with self._ledger.write() as tx:
            return self._commit_batch(tx, [_event(subject, fact, at, id)])[0]

    def _commit_batch(self, tx: Transaction, events: list[dict[str, Any]]) -> list[Fact]:
        tx.kept.pop(StateProjection.name, None)
        entries = self._ledger.append_within(tx, events)
        # It holds the rows that were just written, and not those of a commit that was stored before.
        reducer: Reducer = tx.kept.pop(StateProjection.name, None) or Reducer(tx)
        facts = []
        for entry in entries:
            if isinstance(entry, Tombstone):
                raise _forgotten(entry.id)
            row = reducer.versions.get(entry.seq)
            facts.append(FactReader(tx).committed(entry, row, reducer.heads[row.key] if row else None))
        return facts

    def _proposal(self, proposal: Proposal | str) -> Proposal:
        name = proposal.id if isinstance(proposal, Proposal) else check_name(proposal, "a proposal's id")
        with self._ledger.read() as tx:
            if found := proposals.named(tx, name):
                return found
        raise NotFound(f"there is no proposal with the id {name!r}")

    @property
    def schema(self) -> dict[str, Any] | None:
        """The stored JSON Schema, if there is one."""
        with self._ledger.read() as tx:
            document: dict[str, Any] | None = tx.setting(SETTING)
        return document

    def set_schema(self, schema: type[Any] | Mapping[str, Any] | None) -> tuple[Note, ...]:
        """Stores a pydantic model or a JSON Schema whose properties are the fields; None removes it.

        It governs changes from now on. The notes name the facts in force that do not fit it.
        """
        document = None if schema is None else schema_document(schema)
        with self._ledger.write() as tx:
            tx.set_setting(SETTING, document)
            rules = stored_schema(tx)
        if rules is None:
            return ()
        faults = [(fact, fault) for fact in self.facts() if (fault := rules.fault(fact.field, fact.value))]
        messages = [f"{fact.field!r} of {fact.subject!r} does not fit: {fault}" for fact, fault in faults]
        if len(messages) > _MISFITS_NAMED:
            messages[_MISFITS_NAMED:] = [f"{len(messages) - _MISFITS_NAMED:,} more facts do not fit"]
        return tuple(Note("schema-misfit", message) for message in messages)

    def needs_authority(self, event: Mapping[str, Any]) -> bool:
        """Whether appending this event would change a fact or decide a proposal, also by replacing one."""
        if decides(event.get("fact")):
            return True
        if (replaces := event.get("replaces")) is None:
            return False
        with self._ledger.read() as tx:
            old = tx.entries_by_id([check_name(replaces, "replaces")]).get(replaces)
        return bool(old and old.fact and decides(FactChange.of(old).fact))


def _event(subject: str, fact: dict[str, Any], at: TimeLike | None, id: str | None) -> dict[str, Any]:
    return {"id": id, "at": at, "kind": FACT_KIND, "subject": subject, "fact": fact}


def _forgotten(id: str) -> Conflict:
    return Conflict(f"id {id!r} belongs to an event that was forgotten; nothing was stored")


def _batches(events: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Runs in which no fact comes twice, so that each commit is returned as it stood when it was made."""
    batch: dict[str, dict[str, Any]] = {}
    for event in events:
        if (name := repr((event["subject"], event["fact"]["field"]))) in batch:
            yield list(batch.values())
            batch = {}
        batch[name] = event
    if batch:
        yield list(batch.values())


def _commit_event(commit: object) -> dict[str, Any]:
    if not isinstance(commit, Mapping):
        raise InvalidInput(f"a commit must be a mapping, not {type(commit).__name__}")
    check_keys(commit, _COMMIT_KEYS, "a commit")
    if missing := [key for key in ("subject", "field", "value") if key not in commit]:
        raise InvalidInput(f"a commit needs a {' and a '.join(missing)}")
    fact = {key: value for key, value in commit.items() if key not in ("subject", "at", "id")}
    return _event(commit["subject"], fact | {"committed": True}, commit.get("at"), commit.get("id"))
