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
    "subject",
    "field",
    "value",
    "expect",
    "by",
    "evidence",
    "basis",
    "reason",
    "at",
    "valid_until",
    "id",
)
_MISFITS_NAMED = 20


class State(StateQueries):
    """`memory.state`: what is true now, and what was true when.

    A fact is one `field` of one `subject`. Its `value` is any JSON value, and each change is a new version.
    The calls that change a fact share these arguments:

    - `expect`: the version that must be in force, or 0 for none. Otherwise the call raises `Conflict`.
    - `by`: the authority, which is taken on trust. A schema that does not allow it raises `Denied`.
    - `evidence`: stored events, or their ids. Forgetting one of them forgets the change too.
    - `basis`: the facts that it rests on. If one has moved already the call raises `Conflict`; if one moves
      later, the fact is `stale`.
    - `reason`: why, in words.
    - `at`: when it takes effect, by default now. A date over a minute ahead is refused.
    - `valid_until`: when it expires.
    - `id`: makes the call safe to repeat.

    The calls that read take `as_of`, for what held at that time, and `known_at`, to use only what had been
    stored by then. `max_age` passes over a version that took effect longer ago. A malformed argument, or a
    value that does not fit the schema, raises `InvalidInput`.
    """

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
        """Makes a new version of a fact, and returns it.

        Examples:
            >>> memory.state.commit("order-1", "status", "returned", expect=1, by="warehouse").version
            2
        """
        fact = {"field": field, "value": value, "committed": True, "expect": expect, "by": by}
        fact |= {"evidence": evidence, "basis": basis, "reason": reason, "valid_until": valid_until}
        return self._commit(subject, fact, at, id)

    def commit_all(self, commits: Iterable[Mapping[str, Any]]) -> tuple[Fact, ...]:
        """Makes all of `commits`, in order, or none. Each is a mapping of `commit`'s arguments.

        Examples:
            >>> both = [{"subject": name, "field": "status", "value": "paid"} for name in ("a", "b")]
            >>> [fact.version for fact in memory.state.commit_all(both)]
            [1, 1]
        """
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
        """Ends a fact without giving it another value. The retraction is a version in its history.

        Examples:
            >>> memory.state.retract("order-1", "status").status
            'retracted'
        """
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
        """Adds a member to a set, in a new version. What the fact held before stays among the members.

        Reading or changing a set costs in proportion to the changes that it has had.

        Examples:
            >>> memory.state.add("user", "allergies", "peanuts").value
            ['peanuts']
        """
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
        """Ends one member of a set, in a new version.

        Raises:
            NotFound: The value is no member at that time.

        Examples:
            >>> _ = memory.state.add("user", "allergies", "peanuts")
            >>> memory.state.remove("user", "allergies", "peanuts").value
            []
        """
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
        """Puts a value forward, and changes no fact. Here `expect` only records the version seen.

        Args:
            change: "set"; "add" or "remove" for a member of a set; or "retract", with the value None.

        Examples:
            >>> memory.state.propose("order-1", "status", "lost", by="model").status
            'pending'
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
        """Commits a `proposal`, given as an object or by its id.

        Raises:
            NotFound: There is no such proposal.
            Conflict: It is decided already, or the fact has changed since and `expect` is not the new
                version.

        Examples:
            >>> lost = memory.state.propose("order-1", "status", "lost", by="model")
            >>> memory.state.accept(lost, by="dana").value
            'lost'
        """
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
        """Closes a `proposal`, and leaves the fact as it is. The errors are those of `accept`.

        Examples:
            >>> lost = memory.state.propose("order-1", "status", "lost", by="model")
            >>> memory.state.reject(lost, reason="It has arrived", by="dana").status
            'rejected'
        """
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
        """Sets the rules for later changes, and returns notes on the facts that do not fit them.

        Args:
            schema: A pydantic model or a JSON Schema (draft 2020-12) whose properties are the fields. None
                removes it. Only the JSON Schema is stored, so Python validators do not run. `required` has no
                effect, keywords that relate two fields are refused, and a `$ref` must point within the
                schema. The formats date, date-time, email, ipv4, ipv6 and uuid are checked.

        Examples:
            >>> memory.state.set_schema({"properties": {"status": {"enum": ["shipped", "returned"]}}})
            ()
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
        """Tells whether appending this `event` would change a fact or decide a proposal.

        Refuse such an event if it comes from a model or another source that you do not trust.

        Examples:
            >>> change = {"field": "status", "value": "lost", "committed": True}
            >>> memory.state.needs_authority({"subject": "order-1", "fact": change})
            True
        """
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
