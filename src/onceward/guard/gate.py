"""Decides whether a tool call is sent, and records it and its result. Each step is one transaction."""

import uuid
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from datetime import timedelta
from enum import StrEnum
from typing import Any

from onceward.actions import hold, repeat_checks, table
from onceward.actions.decisions import PersonsDecision
from onceward.actions.engine import Engine, Report
from onceward.actions.intents import frozen
from onceward.actions.machine import UNSENT, Kind, Phase
from onceward.actions.operations import engine_of
from onceward.actions.record import NO_DECISION, Intent, Record
from onceward.actions.update import OperationState, OperationUpdate
from onceward.core.errors import Conflict
from onceward.core.values import digest
from onceward.guard.decision import Disposition, GateDecision, is_same_call, only_failed, verdict_on
from onceward.guard.policy import GuardedTool, Policy
from onceward.guard.unanswered import Conversation, Unanswered, unanswered
from onceward.memory import Memory

_APPROVAL = timedelta(hours=1)


class Choice(StrEnum):
    """A person's answer, as their client shows it."""

    APPROVE = "Approve: send it"
    DENY = "Deny: do not send it"
    KEEP = "Do not send it again"
    REPEAT = "Send it again"
    HAPPENED = "It happened: do not send this call"
    NEVER_HAPPENED = "It did not happen: send this call"
    ANYWAY = "I cannot tell: send this call anyway"


class Gate:
    """The relay calls it on its own loop: handing a transaction to a thread costs more than running it."""

    def __init__(self, memory: Memory, policy: Policy) -> None:
        shared = engine_of(memory.actions)
        self._engine = Engine(shared.ledger, shared.state, policy.rules if policy.restricts else None)
        self._conversation = Conversation()
        self._claims: set[tuple[str, int]] = set()  # the key and number of each attempt under way

    def admit(
        self, server: str, tool: GuardedTool, arguments: Mapping[str, Any], alive: Collection[str]
    ) -> GateDecision:
        """Rules on a call. `alive` are the keys of operations that another guard is still sending."""
        alive = {*alive, *(key for key, _ in self._claims)}
        intent = _intent(server, tool, arguments)
        with self._unanswered(intent.by, tool.name) as waiting:
            if not tool.is_idempotent and (ruling := waiting.holding(intent, alive)):
                return ruling
            # Only where an identity is declared can two calls share it and yet differ.
            earlier = (
                repeat_checks.precedents(waiting.tx, intent).answer if tool.declaration.identity else None
            )
            if earlier and (ruling := _held_by_precedent(earlier, intent)):
                return ruling
            op_state = self._engine.admit(intent, NO_DECISION, approval=False, claim=True)
            assert op_state is not None
            record = _unless_held(op_state).record
            if record.standing.phase is Phase.COMPLETED:
                return GateDecision(Disposition.REPEAT, record)
            if record.standing.phase is not Phase.CLOSED and not tool.is_idempotent:
                waiting.add(record.key)
        if not op_state.granted:
            op_state = _unless_held(self._engine.claim(record.key, terms=tool.declaration.terms))
        if not op_state.granted:
            return GateDecision(verdict_on(op_state.record), op_state.record)
        self._claims.add((record.key, op_state.record.standing.attempts))
        return GateDecision(Disposition.SEND, op_state.record)

    def report(self, record: Record, attempt: int | None, report: Report, *, told: bool) -> Record:
        """Records what came of an attempt or a lookup. `told` is whether the model is being given it."""
        with self._unanswered(record.by, record.action) as waiting:
            record = self._engine.report(record.key, attempt, report).record
            if told and (record.standing.phase is not Phase.IN_DOUBT or only_failed(record)):
                waiting.answer(record.key)
        return record

    def collect(self, record: Record) -> GateDecision:
        """Returns the decision for a call whose own reply was lost, once a lookup has confirmed it."""
        with self._unanswered(record.by, record.action) as waiting:
            waiting.answer(record.key)
            return GateDecision(Disposition.UNHEARD, table.get(waiting.tx, record.key))

    def mark_unanswered(self, record: Record) -> None:
        """The client gave up on a call while its reply was on the way."""
        with self._unanswered(record.by, record.action) as waiting:
            waiting.add(record.key)

    def current(self, key: str) -> Record | None:
        with self._engine.ledger.read() as tx:
            record = table.find(tx, key)
            return record and OperationUpdate(tx, record).record

    def decide(self, ruling: GateDecision, choice: Choice, by: str) -> None:
        """Records a person's answer. It is refused if the operation has changed since they were asked."""
        record, reason = ruling.record, f'answered "{choice}" in the MCP client'
        deciding = PersonsDecision(self._engine, record.key, by, reason, record.revision)
        match choice:
            case Choice.APPROVE:
                deciding.approve(_APPROVAL)
            case Choice.DENY:
                deciding.deny()
            case Choice.REPEAT:
                deciding.allow_repeat()
            case Choice.HAPPENED:
                deciding.resolve("completed", None)
            case Choice.NEVER_HAPPENED:
                deciding.resolve("not-sent", None)
            case Choice.ANYWAY:
                deciding.supersede()

    def renew(self) -> None:
        for key, attempt in self._claims:
            self._engine.renew(key, attempt)

    def release(self, claimed: Record) -> None:
        """Its call no longer waits for the reply to this attempt."""
        self._claims.discard((claimed.key, claimed.standing.attempts))

    def interrupt(self) -> None:
        """Records that the guard stops with attempts under way."""
        for key, attempt in self._claims:
            self._engine.report(key, attempt, Report(Kind.NO_ANSWER, "interrupted"))

    def _unanswered(self, by: str | None, tool: str) -> AbstractContextManager[Unanswered]:
        return unanswered(self._engine.ledger, by, tool, self._conversation)


def _unless_held(op_state: OperationState) -> OperationState:
    """Raising also undoes an operation that was just opened, which no worker could send later."""
    for note in op_state.notes:
        if note.cause == hold.CAUSE:
            raise Conflict(note.message)
    return op_state


def _intent(server: str, tool: GuardedTool, given: Mapping[str, Any]) -> Intent:
    declared, by = tool.declaration, f"guard:{server}"
    arguments = frozen({name: value for name, value in given.items() if name != tool.settings.key_argument})
    telling = declared.identity or [name for name in arguments if name not in declared.ignore]
    identity = digest([by, declared.name, {name: arguments.get(name) for name in telling}])[:32]
    return Intent(f"mcp-{uuid.uuid4()}", declared, arguments, identity, (), by, (), None)


def _held_by_precedent(earlier: OperationUpdate, intent: Intent) -> GateDecision | None:
    """Holds a call back behind one of its identity with other arguments, unless it corrects that one."""
    record = earlier.record
    if is_same_call(record, intent):
        return None
    if earlier.phase in UNSENT:
        earlier.observe(Kind.STOPPED, "replaced", detail="a call with other arguments took its place")
    elif earlier.phase is Phase.IN_DOUBT and only_failed(record):
        detail = "it failed, and a call with other arguments took its place"
        earlier.observe(Kind.SUPERSEDED, "superseded", by=intent.by, detail=detail)
    else:
        return GateDecision(verdict_on(record), record, is_same=False)
    earlier.save()
    return None
