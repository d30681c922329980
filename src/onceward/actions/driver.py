"""The order in which an operation is opened, sent, looked up and sent again.

These generators do no I/O but the engine's transactions. They yield each call to the outside world and
are given its result, so `running.run` and the simulator drive the very same code.
"""

import logging
from collections.abc import Callable, Generator
from copy import deepcopy
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar

from onceward.actions import intents, observations, repeat_checks, reports, send_rules
from onceward.actions.declaration import micros
from onceward.actions.definition import Action
from onceward.actions.engine import Engine, Report, rejection
from onceward.actions.errors import RevisionConflict, SendError, Suspended
from onceward.actions.machine import DOUBTED, Kind, Phase
from onceward.actions.record import NO_DECISION, Decision, Intent, Record
from onceward.actions.results import Operation, operation_of
from onceward.actions.update import OperationState, OperationUpdate
from onceward.core.errors import StorageError
from onceward.core.results import Note
from onceward.core.times import from_micros, iso, to_micros

_log = logging.getLogger("onceward")
_NO_WAIT = timedelta(0)
_LONGEST_PAUSE = timedelta(seconds=30)
_LONGEST_REST = timedelta(hours=1)


class Invoke(NamedTuple):
    """Run `function`, awaiting its result if need be. `claimed` is the attempt whose lease must be kept."""

    function: Callable[[], Any]
    claimed: OperationState | None = None


class Pause(NamedTuple):
    """Wait at least `least` and at most `most`."""

    least: timedelta
    most: timedelta


T = TypeVar("T")
Steps = Generator[Invoke | Pause, Any, T]


class Driver:
    """Decides when one operation is opened, sent, looked up and sent again.

    `unattended` means that no caller waits to hear "not sent" and ask again, so it stays to be sent.
    """

    def __init__(self, engine: Engine, action: Action, attempts: int, *, unattended: bool = False) -> None:
        self._engine = engine
        self._unattended = unattended
        self._action = action
        self._attempts = attempts if action.declaration.contract else 1

    def act(self, intent: Intent) -> Steps[OperationState]:
        op_state = yield from self._round(intent, refresh=False)
        return (yield from self._decide_again(intent, op_state))

    def reconcile(self, op_state: OperationState, intent: Intent | None) -> Steps[OperationState]:
        """Takes up an unresolved operation.

        `intent` is the one that opened it, unless that has been forgotten.
        """
        op_state = yield from self._resume(op_state, intent)
        return (yield from self._decide_again(intent, op_state)) if intent else op_state

    def look_up(self, op_state: OperationState) -> Steps[OperationState]:
        lookup = self._action.lookup
        if lookup is None:
            return op_state
        op = _as_op(op_state)
        try:
            found = yield Invoke(partial(lookup, op))
        except Exception as error:  # noqa: BLE001 - recorded with the operation
            _log.debug("the lookup of operation %s raised", op.key, exc_info=True)
            report = Report(Kind.LOOKUP_FAILED, detail=reports.describe(error))
        else:
            report = reports.of_absence(found) or verified(self._action, op, Kind.FOUND, found)
        return self._engine.report(op.key, None, report)

    def _decide_again(self, intent: Intent, op_state: OperationState) -> Steps[OperationState]:
        observe = self._action.observe
        for _ in range(observe.rounds - 1 if observe else 0):
            standing = op_state.record.standing
            if standing.phase not in send_rules.WITHOUT_EFFECT or standing.cause != RevisionConflict.code:
                break
            op_state = yield from self._round(intent, refresh=True)
        return op_state

    def _round(self, intent: Intent, *, refresh: bool) -> Steps[OperationState]:
        op_state = self._admit(intent, None if self._action.observe else NO_DECISION)
        if op_state is None:
            op_state = self._admit(intent, (yield from self._decide(intent, refresh=refresh)))
        assert op_state is not None
        if op_state.granted:
            return (yield from self._send(op_state, intent))
        resumed = yield from self._resume(op_state, intent)
        return resumed._replace(notes=(*op_state.notes, *resumed.notes))

    def _admit(self, intent: Intent, decision: Decision | None) -> OperationState | None:
        asks = self._action.approval
        approval = bool(
            asks
            and decision
            and not decision.declined
            and asks(deepcopy({**intent.arguments, **decision.arguments}))
        )
        return self._engine.admit(intent, decision, approval=approval, claim=True)

    def _decide(self, intent: Intent, *, refresh: bool) -> Steps[Decision]:
        observe = self._action.observe
        assert observe is not None
        ledger = self._engine.ledger
        seen = None if refresh or observe.policy != "cached" else observations.cached(ledger, intent.identity)
        if seen is None:
            try:
                reading = yield Invoke(partial(observe.read, deepcopy(intent.arguments)))
            except Exception as error:  # noqa: BLE001 - recorded with the operation
                _log.debug("observing for %s raised", self._action.name, exc_info=True)
                return Decision({}, declined="observation-failed", detail=reports.describe(error))
            seen = observations.keep(
                ledger, observe, intent.identity, reading, (intent.request, *intent.sources)
            )
        return observations.decide(observe, seen, intent.arguments)

    def _resume(self, op_state: OperationState, intent: Intent | None) -> Steps[OperationState]:
        """Carries on with an operation that an earlier call opened."""
        if op_state.record.standing.phase in DOUBTED:
            op_state = yield from self.look_up(op_state)
        elif op_state.record.standing.phase is Phase.READY and intent:
            op_state = yield from self._check_decision(op_state, intent)
        if not send_rules.open_to_sending(op_state.record, op_state.record.terms):
            return op_state
        guard = self._guard(op_state.record, intent) if intent else None
        return (yield from self._send(self._claim(op_state, intent, guard), intent))

    def _guard(self, record: Record, intent: Intent) -> Callable[[OperationUpdate], Note | None]:
        """This action's guards, for an operation that another declaration may have opened."""
        own, asks = intents.as_call_of(self._action, record, intent), self._action.approval
        approval = bool(
            asks and not record.needs_approval and asks(deepcopy({**own.arguments, **record.payload}))
        )
        return partial(repeat_checks.apply_again, own, approval)

    def _check_decision(self, op_state: OperationState, intent: Intent) -> Steps[OperationState]:
        """An operation that has waited, as for an approval, was decided on an observation that has aged."""
        observe, record = self._action.observe, op_state.record
        if observe is None or observe.policy != "refresh":
            return op_state
        decision = yield from self._decide(intent._replace(arguments=record.arguments), refresh=True)
        if decision.declined:
            return self._engine.withdraw(record.key, decision.declined, decision.detail)
        if send_rules.differing(decision.arguments, record.decided):
            return self._engine.withdraw(record.key, RevisionConflict.code, "the decision has changed since")
        return op_state

    def _claim(
        self,
        op_state: OperationState,
        intent: Intent | None,
        guard: Callable[[OperationUpdate], Note | None] | None = None,
    ) -> OperationState:
        now = to_micros(self._engine.ledger.clock())
        if self._unattended and now < (until := send_rules.rests_until(op_state.record, now)):
            note = Note("backing-off", f"reconcile sends it again from {iso(from_micros(until))}")
            return op_state._replace(notes=(note,))
        by, basis = (intent.by, intent.basis) if intent else (None, ())
        return self._engine.claim(
            op_state.record.key, terms=self._action.declaration.terms, by=by, basis=basis, guard=guard
        )

    def _send(self, op_state: OperationState, intent: Intent | None) -> Steps[OperationState]:
        for made in range(1, self._attempts + 1):
            if not op_state.granted:
                break
            report, wait = yield from self._attempt(op_state)
            again = made < self._attempts and wait <= _LONGEST_PAUSE
            record = op_state.record
            report = report._replace(pause=micros(min(max(wait, _NO_WAIT), _LONGEST_REST)))
            # Workers keep off a call that will try again itself.
            rest = report.pause + record.terms.lease if again else 0
            op_state = self._report(record, report, again=again or self._unattended, rest=rest)
            if not again or not send_rules.open_to_sending(op_state.record, record.terms):
                break
            backoff = min(self._action.backoff * 2 ** min(made - 1, 10), _LONGEST_PAUSE)
            yield Pause(max(backoff / 2, wait), max(backoff, wait))
            op_state = self._claim(op_state, intent)
        return op_state

    def _report(self, record: Record, report: Report, *, again: bool, rest: int) -> OperationState:
        try:
            return self._engine.report(record.key, record.standing.attempts, report, again=again, rest=rest)
        except StorageError as error:
            raise type(error)(
                f"operation {record.key} may have been done, but its result was not stored: {error}"
            ) from error

    def _attempt(self, op_state: OperationState) -> Steps[tuple[Report, timedelta]]:
        """What came of one send, and how long the service asked to be left alone."""
        op = _as_op(op_state)
        try:
            receipt = yield Invoke(partial(self._action.send, op, **op.arguments), op_state)
        except Suspended as suspended:
            self._engine.report(op.key, op.attempts, reports.of_failure(suspended))
            raise suspended.__cause__ or suspended from None
        except SendError as reply:
            return reports.of_failure(reply), reply.retry_after or _NO_WAIT
        except Exception as error:  # noqa: BLE001 - recorded with the operation
            _log.debug("the send of operation %s raised", op.key, exc_info=True)
            return reports.of_failure(error), _NO_WAIT
        except GeneratorExit:
            raise
        except BaseException as interruption:
            self._engine.report(op.key, op.attempts, reports.of_failure(interruption))
            raise
        return verified(self._action, op, Kind.RECEIPT, receipt), _NO_WAIT


def verified(action: Action, op: Operation, kind: Kind, receipt: Any) -> Report:
    """A receipt that the action's own check does not accept ends no wait."""
    # `return client.post(...)` is easy to write, and an HTTP library returns a 404 or a 500 like a 200.
    status = getattr(receipt, "status_code", None) if hasattr(type(receipt), "raise_for_status") else None
    if isinstance(status, int) and not 200 <= status < 300:
        return rejection(f"it is an HTTP response with the status {status}")
    if action.verify and not op.forgotten:
        try:
            if not action.verify(op, receipt):
                return rejection("the action's check found it to be for another key or payload")
        except Exception as error:  # noqa: BLE001 - recorded with the operation
            _log.debug("checking a receipt of operation %s raised", op.key, exc_info=True)
            return rejection(f"the action's check raised {reports.describe(error)}")
    return reports.of_receipt(kind, receipt)


def _as_op(op_state: OperationState) -> Operation:
    return operation_of(op_state.record, op_state.current)
