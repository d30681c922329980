"""The transactions that move an operation. Each is short, and none waits for the outside world."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import starmap
from typing import Any, NamedTuple

from onceward.actions import policy, rules, table
from onceward.actions.declaration import Terms
from onceward.actions.machine import UNRESOLVED, Kind, Observation, Phase
from onceward.actions.record import Basis, Decision, Intent, Record
from onceward.actions.replies import KeyMismatch
from onceward.core import facts
from onceward.core.errors import Conflict, InvalidInput
from onceward.core.filters import quoted
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import check_name
from onceward.ledger import records
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction
from onceward.views.state import State
from onceward.views.state.reading import Reader


class Position(NamedTuple):
    """An operation at the end of a transaction."""

    record: Record
    current: bool
    granted: bool = False  # this transaction claimed an attempt
    notes: tuple[Note, ...] = ()


class Report(NamedTuple):
    """What came of an attempt or a lookup."""

    kind: Kind
    cause: str | None = None
    detail: str | None = None
    receipt: Any = None
    payload: Mapping[str, Any] | None = None  # the payload that a receipt says it is for


class Change:
    """One operation inside a transaction."""

    def __init__(self, tx: Transaction, record: Record) -> None:
        self.tx = tx
        self.now = to_micros(tx.now)
        self.current = not record.forgotten and _holds(tx, record.basis)
        self._stored = record
        self.record = rules.lapsed(record, self.now, current=self.current)

    @property
    def phase(self) -> Phase:
        return self.record.standing.phase

    @property
    def unsaved(self) -> bool:
        return self.record is not self._stored

    def observe(self, kind: Kind, cause: str | None = None, **fields: Any) -> None:
        self.add(Observation(kind, self.now, cause, **fields))

    def add(self, seen: Observation) -> None:
        self.record = rules.lapsed(self.record.observing(seen), self.now, current=self.current)

    def save(self) -> None:
        if self.unsaved:
            table.update(self.tx, self.record)
            self._stored = self.record

    def position(self, granted: bool = False, notes: tuple[Note, ...] = ()) -> Position:
        return Position(self.record, self.current, granted, notes)


def random_key() -> str:
    # Not the store's `ids`: those may be pinned for a test, and a pinned key must never reach a service.
    return str(uuid.uuid4())


class Engine:
    def __init__(self, ledger: Ledger, state: State) -> None:
        self.ledger = ledger
        self.state = state
        # The simulator, replays and tests replace these two, where no send is real.
        self.new_key: Callable[[], str] = random_key
        self.sleep: Callable[[float], object] = time.sleep

    @contextmanager
    def changing(self, key: str) -> Iterator[Change]:
        with self.ledger.write() as tx:
            change = Change(tx, table.get(tx, key))
            yield change
            change.save()

    def admit(
        self, intent: Intent, decision: Decision | None, *, approval: bool, claim: bool
    ) -> Position | None:
        """Finds the operation that answers this intent, or opens one and, if asked, claims its first attempt.

        Without a decision none is opened, and the result is None.
        """
        with self.ledger.write() as tx:
            own = self._own(tx, intent)
            if own and not rules.makes_way(own.record, intent):
                return self._join(own, intent)
            if other := self._other(tx, intent):
                if own:
                    _succeed(own, other.record.key)
                return self._join(other, intent)
            if decision is None:
                return None
            change = self._open(tx, intent, decision, own, approval or intent.declaration.approval)
            granted = _start(change, decision, claim)
            if own and _same_dead_end(own.record, change.record, intent):
                return self._join(own, intent)
            self._insert(change, intent, own)
            return change.position(granted)

    def _own(self, tx: Transaction, intent: Intent) -> Change | None:
        """The request's operation, or the last of its successors: all who shared one share those too."""
        record = table.bound(tx, intent.request, intent.identity)
        if record is None:
            return None
        change = Change(tx, _last_of(tx, record))
        change.save()
        return change

    def _other(self, tx: Transaction, intent: Intent) -> Change | None:
        """Another request's operation that is unresolved, or completed and still answers."""
        if record := table.holder(tx, intent.identity):
            change = Change(tx, record)
            change.save()
            if change.phase in UNRESOLVED:
                return change
        period = rules.answers_for(intent)
        if period and (record := table.last_completed(tx, intent.identity, to_micros(tx.now) - period)):
            return Change(tx, record)
        return None

    def _join(self, change: Change, intent: Intent) -> Position:
        record = change.record
        rules.check_same_operation(record, intent)
        if table.bind(change.tx, intent.request, record):
            change.observe(Kind.ATTACHED, by=intent.by, detail=intent.request)
        if not record.forgotten:
            records.link(change.tx, table.FAMILY, record.key, intent.sources)
        change.save()
        if record.request == intent.request or record.forgotten:
            return change.position(notes=(Note("repeat", "this call repeats an operation of this request"),))
        message = f"this call is answered by the operation of request {quoted(record.request)}"
        return change.position(notes=(Note("attached", message),))

    def _open(
        self, tx: Transaction, intent: Intent, decision: Decision, own: Change | None, approval: bool
    ) -> Change:
        record = Record(
            number=table.next_number(tx),
            key=self.new_key(),
            action=intent.declaration.name,
            identity=intent.identity,
            opened_at=to_micros(tx.now),
            request=intent.request,
            by=intent.by,
            arguments=intent.arguments,
            decided=decision.arguments,
            if_match=decision.if_match,
            basis=intent.basis,
            terms=intent.declaration.terms,
            needs_approval=approval,
            compensates=intent.compensates,
            predecessor=own.record.key if own else None,
            successor=None,
            forgotten=False,
            revision=1,
        )
        change = Change(tx, record)
        if own and (approved := rules.inherited_approval(own.record, record, change.now)):
            change.add(approved._replace(cause="approved"))
        return change

    def _insert(self, change: Change, intent: Intent, own: Change | None) -> None:
        tx, record = change.tx, change.record
        if intent.compensates:
            self._link_compensation(tx, intent.compensates, record.key)
        table.insert(tx, record)
        table.bind(tx, intent.request, record)
        records.link(tx, table.FAMILY, record.key, intent.sources)
        if own:
            _succeed(own, record.key)

    def _link_compensation(self, tx: Transaction, key: str, compensation: str) -> None:
        original = Change(tx, table.get(tx, key))
        if original.phase is not Phase.COMPLETED:
            raise Conflict(
                f"operation {key} is not confirmed as completed, so there is nothing to compensate"
            )
        original.observe(Kind.COMPENSATED, compensation)
        original.save()

    def claim(
        self, key: str, *, terms: Terms | None = None, by: str | None = None, basis: Basis = ()
    ) -> Position:
        """Checks basis, policy, approval and contract, and takes the lease, all in one transaction.

        The keywords are the claimant's own, and are checked as well as the operation's.
        """
        self.check_durable()
        with self.changing(key) as change:
            record = change.record
            terms = rules.stricter(record.terms, terms) if terms else record.terms
            if not rules.open_to_sending(record, terms):
                return change.position()
            if note := self._objection(change, by, basis):
                return change.position(notes=(note,))
            granted = _pass_gate(change, terms, claim=True)
            return change.position(granted)

    def _objection(self, change: Change, by: str | None, basis: Basis) -> Note | None:
        """Why this caller may not send an operation that was opened by another, or on another basis."""
        if by is not None and by != change.record.by and _verdict(change, check_name(by, "by")) == "deny":
            return Note("denied", f"the policy does not let {quoted(by)} send it")
        if basis != change.record.basis and not _holds(change.tx, basis):
            return Note("stale", "a fact that this call requires has changed, so it sent nothing")
        return None

    def renew(self, key: str, attempt: int) -> Position:
        """Extends a lease that has not run out."""
        with self.changing(key) as change:
            granted = change.phase is Phase.SENDING and change.record.standing.attempts == attempt
            if granted:
                change.record = change.record.leased_until(change.now + change.record.terms.lease)
            return change.position(granted)

    def report(self, key: str, attempt: int | None, report: Report, *, again: bool = False) -> Position:
        """Records evidence. Unless the sender will try `again`, an operation without effect is closed."""
        with self.changing(key) as change:
            if attempt is not None and not 1 <= attempt <= change.record.standing.attempts:
                raise InvalidInput(f"operation {key} has no attempt {attempt}; claim one before sending")
            if report.kind in (Kind.RECEIPT, Kind.FOUND) and (
                wrong := rules.mismatch(change.record, report.receipt, report.payload)
            ):
                report = rejection(wrong)
            seen = Observation(
                report.kind, change.now, report.cause, attempt, detail=report.detail, receipt=report.receipt
            )
            if rules.is_news(change.record, seen):
                was = change.phase
                change.add(seen)
                cleared = was is not Phase.READY and change.phase is Phase.READY
                if (cleared and not again) or report.cause == KeyMismatch.code:
                    change.observe(Kind.STOPPED, report.cause)
                if was in rules.WITHOUT_EFFECT and change.phase is Phase.COMPLETED:
                    self._recall_successor(change)
            return change.position(notes=_notes_on(seen))

    def _recall_successor(self, done: Change) -> None:
        """It was taken to have had no effect, so whatever took its place must not be sent any more."""
        if done.record.successor is None:
            return
        done.save()  # a chain of successors may lead back to it, and must end there
        last = Change(done.tx, _last_of(done.tx, table.get(done.tx, done.record.successor)))
        if last.phase is not Phase.COMPLETED:
            last.observe(Kind.STOPPED, "already-done", detail=f"operation {done.record.key} has done it")
            _succeed(last, done.record.key)

    def withdraw(self, key: str, cause: str, detail: str | None) -> Position:
        """Closes an operation that has not left. One that another worker has sent meanwhile is left alone."""
        with self.changing(key) as change:
            if change.phase is Phase.READY:
                change.observe(Kind.STOPPED, cause, detail=detail)
            return change.position()

    def check_durable(self) -> None:
        if self.ledger.transactions.any_open:
            raise InvalidInput(
                "an action cannot be sent inside a transaction: its key would not be stored yet"
            )


def rejection(why: str) -> Report:
    return Report(Kind.RECEIPT_REJECTED, Kind.RECEIPT_REJECTED.value, f"a receipt was rejected: {why}")


def _notes_on(seen: Observation) -> tuple[Note, ...]:
    return (Note(seen.kind.value, seen.detail or ""),) if seen.kind is Kind.RECEIPT_REJECTED else ()


def _holds(tx: Transaction, basis: Basis) -> bool:
    return not (basis and Reader(tx).moved(starmap(facts.Basis, basis)))


def _verdict(change: Change, by: str) -> policy.Verdict:
    stored = change.tx.setting(policy.SETTING)
    if stored is None:
        return "allow"
    return policy.judge(policy.parse_rules(stored), change.record.action, by, change.record.payload)


def _start(change: Change, decision: Decision, claim: bool) -> bool:
    if change.phase is not Phase.READY:
        return False
    if decision.declined:
        change.observe(Kind.STOPPED, decision.declined, detail=decision.detail)
        return False
    return _pass_gate(change, change.record.terms, claim=claim)


def _pass_gate(change: Change, terms: Terms, *, claim: bool) -> bool:
    standing, verdict = change.record.standing, _verdict(change, change.record.by or "")
    if barrier := rules.barrier(change.record, terms, change.now, verdict):
        if barrier.kind is not Kind.HELD or barrier.cause != standing.cause:
            change.add(barrier)
        return False
    if claim:
        change.observe(
            Kind.CLAIMED, "in-flight", attempt=standing.attempts + 1, until=change.now + terms.lease
        )
    return claim


def _last_of(tx: Transaction, record: Record) -> Record:
    while record.successor and record.standing.phase in rules.WITHOUT_EFFECT:
        record = table.get(tx, record.successor)
    return record


def _succeed(predecessor: Change, key: str) -> None:
    predecessor.record = predecessor.record._replace(successor=key)
    predecessor.save()


def _same_dead_end(old: Record, new: Record, intent: Intent) -> bool:
    """A call that is turned away again for the same cause leaves no new operation behind."""
    return (
        old.standing.phase is new.standing.phase is Phase.CLOSED
        and old.standing.cause == new.standing.cause
        and not old.standing.attempts
        and not old.forgotten
        and rules.repeats(old, intent)
    )
