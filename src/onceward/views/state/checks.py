"""What a change of state must pass before it is recorded."""

from collections.abc import Sequence
from typing import Any

from onceward.core.errors import Conflict, Denied, InvalidInput, NotFound, quoting_stored
from onceward.core.events import Entry
from onceward.core.facts import Basis, change_of, fact_key
from onceward.core.times import CLOCK_SKEW_MICROS, from_micros, iso, to_micros
from onceward.core.values import canonical_json, load_json, quoted
from onceward.ledger.appender import tombstones
from onceward.ledger.transaction import Transaction
from onceward.views.state.reducer import FactChange, Reducer, StoredReducer
from onceward.views.state.rows import FactHead, authority, head_of, micros_of
from onceward.views.state.schema import Schema, stored_schema
from onceward.views.state.sets import run_of


class Checks:
    """Checks one batch, each change against the reducer as the earlier ones left it."""

    def __init__(self, reducer: Reducer, changes: Sequence[FactChange]) -> None:
        self._book = reducer
        self._tx = tx = reducer.tx
        self._now = to_micros(tx.now)
        self._schema = stored_schema(tx)
        self._facts = {change.entry.seq: change.fact for change in changes}
        named = {source for change in changes for source in change.sources}
        self._sources = tx.entries_by_id(named)
        missing = named - self._sources.keys()
        self._gone = tombstones(tx, missing) if missing else {}

    def check(self, change: FactChange) -> None:
        fact, head = change.fact, self._book.head(change.key)
        self._check_times(change, head)
        if self._schema:
            self._check_schema(self._schema, change, head)
        if "evidence" in fact:
            self._check_evidence(change)
        if "proposal" in fact:
            self._check_decision(change, head)
        # An exported line passed these when it was first stored, in a state that cannot be made again.
        if change.restored is None:
            self._check_versions(change, head)

    def check_replacement(self, old: FactChange, new: Entry) -> None:
        """Checks a correction of a commit.

        That makes the fact unknown, so it takes the authority to commit.
        """
        if old.fact["committed"] and ("change" in old.fact or self._is_base_of_set(old)):
            raise Conflict(
                f"event {old.entry.id!r} made members of {_named(old)}, so it cannot be replaced; "
                "add or remove the member, or forget the event"
            )
        if self._schema and old.fact["committed"]:
            by = authority(new, load_json(new.fact) if new.fact else {})
            self._schema.check_authority(old.fact["field"], by)

    def _is_base_of_set(self, change: FactChange) -> bool:
        is_set = self._book.head(change.key).member
        return bool(is_set) and run_of(self._book.placed(change.key))[0].seq == change.entry.seq

    def _check_times(self, change: FactChange, head: FactHead) -> None:
        entry, fact = change.entry, change.fact
        dated = change.effective(head) if entry.dated else entry.at
        if fact["committed"] and dated > self._now + CLOCK_SKEW_MICROS:
            raise InvalidInput(
                f"{_named(change)} cannot be committed with the date {_shown(dated)}, which is in the "
                f"future: it is now {_shown(self._now)}"
            )
        if (until := micros_of(fact.get("valid_until"))) is not None and until <= entry.at:
            raise InvalidInput(
                f"{_named(change)} would never hold: valid_until, {_shown(until)}, "
                f"is not after its date, {_shown(entry.at)}"
            )

    def _check_schema(self, schema: Schema, change: FactChange, head: FactHead) -> None:
        fact = change.fact
        field = head.field if change.is_gap else fact["field"]
        if field is None:
            return
        if fact["committed"] or "proposal" in fact:
            schema.check_authority(field, authority(change.entry, fact))
        if "change" in fact:
            if schema.has_transitions(field):
                raise Conflict(f"{_named(change)} cannot be a set, since the schema gives it transitions")
            others = [value for value in self._members(change, head) if not _same(value, fact["value"])]
            members = others + ([fact["value"]] if fact["change"] == "add" else [])
            schema.check_value(field, members, _named(change), is_stored=True)
        elif "value" in fact:
            schema.check_value(field, fact["value"], _named(change), is_stored="proposal" in fact)
            if fact["committed"] and schema.has_transitions(field):
                schema.check_transition(field, self._fact_before(change, head), fact["value"], _named(change))

    def _members(self, change: FactChange, head: FactHead) -> list[Any]:
        """The values of the set just before this change."""
        effective = change.effective(head)
        members = self._book.members(change.key, (effective, change.entry.seq))
        members.expire(effective)
        return members.values

    def _fact_before(self, change: FactChange, head: FactHead) -> dict[str, Any] | None:
        """The committed `fact` in force just before this one, leaving out one that it corrects."""
        effective, corrected = change.effective(head), change.entry.replaces_seq
        if effective >= head.valid_from and head.seq != corrected:
            seq = head.seq if head.in_force(effective) else None
        else:
            placed = [row for row in self._book.timeline(head.key) if not row.moved and row.seq != corrected]
            earlier = (row for row in placed if row.valid_from <= effective)
            last = max(earlier, key=lambda row: row.place, default=None)
            seq = last.seq if last and last.status(effective) == "in-force" else None
        if seq is None:
            return None
        return self._facts.get(seq) or FactChange.of(self._tx.entries_at([seq])[0]).fact

    def _check_evidence(self, change: FactChange) -> None:
        # What a proposal cited was checked with it, and may have expired before an export and import.
        proposal = self._sources.get(change.fact.get("proposal", ""))
        checked = FactChange.of(proposal).sources if proposal and proposal.fact else []
        for event_id in change.fact["evidence"]:
            if gone := self._gone.get(event_id):
                if gone.reason == "forgotten":
                    raise InvalidInput(f"the evidence for {_named(change)}, {event_id!r}, is forgotten")
            elif change.restored is None and event_id not in checked:
                source = self._sources.get(event_id)
                if source is None or source.seq > change.entry.seq:
                    raise InvalidInput(
                        f"the evidence for {_named(change)} names {event_id!r}, but no event has that id"
                    )

    def _check_decision(self, change: FactChange, head: FactHead) -> None:
        fact, name = change.fact, change.fact["proposal"]
        offer = self._book.offer_named(name)
        if offer is None or offer.key != change.key:
            raise NotFound(f"there is no proposal {name!r} for {_named(change)}")
        proposed = FactChange.of(self._sources[name]).fact
        is_same = change_of(proposed) == change_of(fact) and _same(proposed.get("value"), fact.get("value"))
        if fact["committed"] and not is_same:
            raise Conflict(f"proposal {name!r} is for another value; commit this one by itself")
        if change.restored is not None:
            return
        status, version = offer.status_beside(head), head.in_force(self._now)
        if status not in ("pending", "superseded"):
            raise Conflict(f"proposal {name!r} is already {status}")
        outdated = status == "superseded" or (fact["committed"] and offer.is_outdated_by(version))
        if outdated and "expect" not in fact:
            raise Conflict(
                f"proposal {name!r} was made before {_named(change)} last changed; "
                f"look at the fact again, then decide with expect={version}"
            )

    def _check_versions(self, change: FactChange, head: FactHead) -> None:
        fact = change.fact
        if not fact["committed"] and "proposal" not in fact:
            if fact.get("expect", 0) > head.versions:
                raise Conflict(f"{_named(change)} has never had a version {fact['expect']}")
            return
        version = head.in_force(self._now)
        if fact.get("expect", version) != version:
            raise Conflict(f"{_named(change)} {_is_at(version)}, but expect is {fact['expect']}")
        if "retracted" in fact and not version and not change.entry.dated:
            raise NotFound(f"{_named(change)} has no version in force to retract")
        if "change" in fact:
            self._check_member(change, head)
        for entry in fact.get("basis", ()):
            self._check_basis(change, Basis(**entry))

    def _check_member(self, change: FactChange, head: FactHead) -> None:
        value = change.fact["value"]
        if head.valid_until is not None and head.in_force(change.effective(head)):
            raise Conflict(f"{_named(change)} expires, and a set cannot; commit it without valid_until first")
        if change.fact["change"] == "remove" and not any(
            _same(value, v) for v in self._members(change, head)
        ):
            error = NotFound(f"{_named(change)} has no member {quoted(value)[:200]} to remove")
            raise quoting_stored(error, f"{_named(change)} has no such member to remove")

    def _check_basis(self, change: FactChange, basis: Basis) -> None:
        key = fact_key(basis.subject, basis.field)
        version = (self._book.heads.get(key) or head_of(self._tx, key)).in_force(self._now)
        if version != basis.version:
            raise Conflict(f"{_named(change)} rests on {basis}, but that fact {_is_at(version)}")


def objection_to_accepting(tx: Transaction, proposal_id: str, by: str) -> str | None:
    """Why the checks would refuse this authority's acceptance of a proposal now. Nothing is written."""
    proposed = FactChange.of(tx.entries_by_id([proposal_id])[proposal_id])
    reducer, now = StoredReducer(tx, [proposed.key], []), to_micros(tx.now)
    decision = {"committed": True, "proposal": proposal_id, "by": by}
    decision["expect"] = reducer.head(proposed.key).in_force(now)
    entry = proposed.entry._replace(seq=tx.seq + 1, at=now, dated=0, replaces_seq=None)
    change = FactChange(entry, proposed.fact | decision, proposed.key, None)
    try:
        Checks(reducer, [change]).check(change)
    except (Conflict, Denied, InvalidInput, NotFound) as error:
        return str(error)
    return None


def _named(change: FactChange) -> str:
    return f"{change.fact['field']!r} of {change.entry.subject!r}"


def _same(one: Any, other: Any) -> bool:
    return canonical_json(one) == canonical_json(other)


def _is_at(version: int) -> str:
    return f"is at version {version}" if version else "has no version in force (0)"


def _shown(micros: int) -> str:
    return iso(from_micros(micros))
