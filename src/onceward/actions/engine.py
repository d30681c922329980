"""The transactions that move an operation. Each is short, and none waits for the outside world."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

from onceward.actions import attention, authorization, repeat_checks, send_rules, table
from onceward.actions.declaration import Terms
from onceward.actions.errors import KeyMismatch
from onceward.actions.machine import Kind, Observation, Phase
from onceward.actions.policy import Rule
from onceward.actions.record import Basis, Decision, Intent, Record
from onceward.actions.update import OperationState, OperationUpdate, holds
from onceward.core.errors import Conflict, InvalidInput
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import check_name, quoted
from onceward.ledger import outbox, records
from onceward.ledger.appender import refuse_forgotten
from onceward.ledger.ledger import Ledger
from onceward.ledger.transaction import Transaction
from onceward.views.state import State


class Report(NamedTuple):
    """What came of an attempt or a lookup."""

    kind: Kind
    cause: str | None = None
    detail: str | None = None
    receipt: Any = None
    payload: Mapping[str, Any] | None = None  # the payload that a receipt says it is for
    pause: int = 0  # for how many microseconds the service asked to be left alone


def random_key() -> str:
    # Not the store's `ids`: those may be pinned for a test, and a pinned key must never reach a service.
    return str(uuid.uuid4())


class Engine:
    """Moves operations, each step in one short transaction.

    `own_rules` is a policy of this sender's, which must allow an attempt as well as the stored one.
    """

    def __init__(self, ledger: Ledger, state: State, own_rules: Sequence[Rule] | None = None) -> None:
        self.ledger = ledger
        self.state = state
        self._own_rules = own_rules
        # The simulator, replays and tests replace these two, where no send is real.
        self.new_key: Callable[[], str] = random_key
        self.sleep: Callable[[float], object] = time.sleep
        self._backs_off = False

    def backing_off(self) -> "Engine":
        """The same engine for a worker, whose own writes must not make the operation due again."""
        engine = copy(self)
        engine._backs_off = True
        return engine

    @contextmanager
    def changing(self, key: str) -> Iterator[OperationUpdate]:
        with self.ledger.write() as tx:
            change = OperationUpdate(tx, table.get(tx, key), backs_off=self._backs_off)
            yield change
            change.save()

    def admit(
        self, intent: Intent, decision: Decision | None, *, approval: bool, claim: bool
    ) -> OperationState | None:
        """Finds the operation that answers this intent, or opens one and, if asked, claims its first attempt.

        Without a decision none is opened, and the result is None.
        """
        with self.ledger.write() as tx:
            own = self._own(tx, intent)
            if own and not send_rules.makes_way(own.record, intent):
                return self._join(own, intent)
            other, completions = repeat_checks.precedents(tx, intent)
            if other:
                if own:
                    own.succeed(other.record.key)
                return self._join(other, intent)
            refuse_forgotten(tx, (intent.request, *intent.sources), "nothing was recorded or sent")
            if decision is None:
                return None
            change = self._open(tx, intent, decision, own)
            repeat_checks.require_approval(change, intent, completions, approval)
            granted = self._start(change, decision, claim)
            if own and _same_dead_end(own.record, change.record, intent):
                return self._join(own, intent)
            self._insert(change, intent, own)
            return change.op_state(granted)

    def _own(self, tx: Transaction, intent: Intent) -> OperationUpdate | None:
        """The request's operation, or the last of its successors: all who shared one share those too."""
        record = table.bound(tx, intent.request, intent.identity)
        if record is None:
            return None
        change = OperationUpdate(tx, _last_of(tx, record))
        change.save()
        return change

    def _join(self, change: OperationUpdate, intent: Intent) -> OperationState:
        record = change.record
        send_rules.check_same_operation(record, intent)
        if table.attach(change.tx, intent.request, record):
            change.observe(Kind.ATTACHED, by=intent.by, detail=intent.request)
        if not record.forgotten:
            records.link(change.tx, table.FAMILY, record.key, intent.sources)
        change.save()
        if record.request == intent.request or record.forgotten:
            return change.op_state(notes=(Note("repeat", "this call repeats an operation of this request"),))
        message = f"this call is answered by the operation of request {quoted(record.request)}"
        return change.op_state(notes=(Note("attached", message),))

    def _open(
        self, tx: Transaction, intent: Intent, decision: Decision, own: OperationUpdate | None
    ) -> OperationUpdate:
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
            needs_approval=False,
            compensates=intent.compensates,
            predecessor=own.record.key if own else None,
            successor=None,
            forgotten=False,
            revision=1,
            memory=tx.name,
        )
        change = OperationUpdate(tx, record)
        if own and (approved := send_rules.inherited_approval(own.record, record, change.now)):
            change.add(approved._replace(cause="approved"))
        return change

    def _insert(self, change: OperationUpdate, intent: Intent, own: OperationUpdate | None) -> None:
        tx, record = change.tx, change.record
        if intent.compensates:
            self._link_compensation(tx, intent.compensates, record.key)
        table.insert(tx, record)
        outbox.notify(tx, attention.notices(record, 1))
        table.bind(tx, intent.request, record)
        records.link(tx, table.FAMILY, record.key, intent.sources)
        if own:
            own.succeed(record.key)

    def _link_compensation(self, tx: Transaction, key: str, compensation: str) -> None:
        original = OperationUpdate(tx, table.get(tx, key))
        if original.phase is not Phase.COMPLETED:
            raise Conflict(
                f"operation {key} is not confirmed as completed, so there is nothing to compensate"
            )
        original.observe(Kind.COMPENSATED, compensation)
        original.save()

    def claim(
        self,
        key: str,
        *,
        terms: Terms | None = None,
        by: str | None = None,
        basis: Basis = (),
        guard: Callable[[OperationUpdate], Note | None] | None = None,
    ) -> OperationState:
        """Checks basis, policy, approval and contract, and takes the lease, all in one transaction.

        The keywords are the claimant's own, and are checked as well as the operation's.
        """
        self.check_durable()
        with self.changing(key) as change:
            record = change.record
            terms = send_rules.stricter(record.terms, terms) if terms else record.terms
            if not send_rules.open_to_sending(record, terms):
                return change.op_state()
            if note := self._objection(change, by, basis) or (guard and guard(change)):
                return change.op_state(notes=(note,))
            granted = self._pass_gate(change, terms, claim=True)
            return change.op_state(granted)

    def _start(self, change: OperationUpdate, decision: Decision, claim: bool) -> bool:
        if change.phase is not Phase.READY:
            return False
        if decision.declined:
            change.observe(Kind.STOPPED, decision.declined, detail=decision.detail)
            return False
        return self._pass_gate(change, change.record.terms, claim=claim)

    def _pass_gate(self, change: OperationUpdate, terms: Terms, *, claim: bool) -> bool:
        standing = change.record.standing
        ruling = authorization.ruling(change.tx, change.record, change.now, self._own_rules)
        if barrier := send_rules.barrier(change.record, terms, change.now, ruling):
            if barrier.kind is not Kind.HELD or barrier.cause != standing.cause:
                change.add(barrier)
            return False
        if ruling.held:
            change.notes = (ruling.held,)
            return False
        if claim:
            change.observe(
                Kind.CLAIMED, "in-flight", attempt=standing.attempts + 1, until=change.now + terms.lease
            )
        return claim

    def _objection(self, change: OperationUpdate, by: str | None, basis: Basis) -> Note | None:
        """Why this caller may not send an operation that was opened by another, or on another basis."""
        record = change.record
        if by not in (None, record.by) and (
            authorization.rule_for(change.tx, record, check_name(by, "by")).then == "deny"
        ):
            return Note("denied", f"the policy does not let {quoted(by)} send it")
        if basis != record.basis and not holds(change.tx, basis):
            return Note("stale", "a fact that this call requires has changed, so it sent nothing")
        return None

    def renew(self, key: str, attempt: int) -> OperationState:
        """Extends a lease that has not run out."""
        with self.changing(key) as change:
            granted = change.phase is Phase.SENDING and change.record.standing.attempts == attempt
            if granted:
                change.record = change.record.leased_until(change.now + change.record.terms.lease)
            return change.op_state(granted)

    def report(
        self, key: str, attempt: int | None, report: Report, *, again: bool = False, rest: int = 0
    ) -> OperationState:
        """Records evidence. Unless the sender will try `again`, an operation without effect is closed.

        Workers leave it alone for `rest` microseconds.
        """
        with self.changing(key) as change:
            change.not_before = change.now + rest
            if attempt is not None and not 1 <= attempt <= change.record.standing.attempts:
                raise InvalidInput(f"operation {key} has no attempt {attempt}; claim one before sending")
            if report.kind in (Kind.RECEIPT, Kind.FOUND) and (
                wrong := send_rules.mismatch(change.record, report.receipt, report.payload)
            ):
                report = rejection(wrong)
            until = change.now + report.pause if report.pause else None
            seen = Observation(
                report.kind,
                change.now,
                report.cause,
                attempt,
                until,
                detail=report.detail,
                receipt=report.receipt,
            )
            if send_rules.is_news(change.record, seen):
                was = change.phase
                change.add(seen)
                cleared = was is not Phase.READY and change.phase is Phase.READY
                if (cleared and not again) or report.cause == KeyMismatch.code:
                    change.observe(Kind.STOPPED, report.cause)
                if was in send_rules.WITHOUT_EFFECT and change.phase is Phase.COMPLETED:
                    self._recall_successor(change)
            return change.op_state(notes=_notes_on(seen))

    def _recall_successor(self, done: OperationUpdate) -> None:
        """Stops the successor of an operation that has turned out to be done after all."""
        if done.record.successor is None:
            return
        done.save()  # a chain of successors may lead back to it, and must end there
        last = OperationUpdate(done.tx, _last_of(done.tx, table.get(done.tx, done.record.successor)))
        if last.phase is not Phase.COMPLETED:
            last.observe(Kind.STOPPED, "already-done", detail=f"operation {done.record.key} has done it")
            last.succeed(done.record.key)

    def withdraw(self, key: str, cause: str, detail: str | None) -> OperationState:
        """Closes an operation that has not left. One that another worker has sent meanwhile is left alone."""
        with self.changing(key) as change:
            if change.phase is Phase.READY:
                change.observe(Kind.STOPPED, cause, detail=detail)
            return change.op_state()

    def check_durable(self) -> None:
        if self.ledger.transactions.any_open:
            raise InvalidInput(
                "an action cannot be sent inside a transaction: its key would not be stored yet"
            )


def rejection(why: str) -> Report:
    return Report(Kind.RECEIPT_REJECTED, Kind.RECEIPT_REJECTED.value, f"a receipt was rejected: {why}")


def _notes_on(seen: Observation) -> tuple[Note, ...]:
    return (Note("receipt-rejected", seen.detail or ""),) if seen.kind is Kind.RECEIPT_REJECTED else ()


def _last_of(tx: Transaction, record: Record) -> Record:
    while record.successor and record.standing.phase in send_rules.WITHOUT_EFFECT:
        record = table.get(tx, record.successor)
    return record


def _same_dead_end(old: Record, new: Record, intent: Intent) -> bool:
    """A call that is turned away again for the same cause leaves no new operation behind."""
    return (
        old.standing.phase is new.standing.phase is Phase.CLOSED
        and old.standing.cause == new.standing.cause
        and not old.standing.attempts
        and not old.forgotten
        and send_rules.repeats(old, intent)
    )
