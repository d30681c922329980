"""An action's guards against doing a thing twice or unapproved: `identity`, `once_per` and `on_repeat`.

They are applied when an operation is opened, and again when an action's code takes up one that was opened
earlier. That one may have been prepared under any declaration of the same name.
"""

from typing import NamedTuple

from onceward.actions import send_rules, table
from onceward.actions.machine import UNRESOLVED, Kind
from onceward.actions.record import Intent, Record
from onceward.actions.update import OperationUpdate
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.ledger.transaction import Transaction

# Of an action that declares no identity, so many of the last completions are compared with a new call.
_COMPLETIONS_COMPARED = 10


class Precedents(NamedTuple):
    """What other operations of an intent's identity mean for it."""

    answer: OperationUpdate | None = None  # one that is unresolved, or that completed within `once_per`
    completions: tuple[Record, ...] = ()


def precedents(tx: Transaction, intent: Intent, besides: str | None = None) -> Precedents:
    declared, period = intent.declaration, send_rules.answers_for(intent)
    most = 2 if declared.identity else 1 + _COMPLETIONS_COMPARED
    completions: list[Record] = []
    for record in table.latest(tx, declared.name, intent.identity, most):
        if record.key == besides:
            continue
        if not (done := record.confirmation):
            change = OperationUpdate(tx, record)
            change.save()
            if change.phase in UNRESOLVED:
                return Precedents(change)
            continue
        # Only the last completion can answer: a person may have allowed a repeat of it, and so of all.
        answers = period and not completions and not record.has(Kind.REPEAT_ALLOWED)
        if answers and done.at > to_micros(tx.now) - period:
            return Precedents(OperationUpdate(tx, record))
        completions.append(record)
    return Precedents(None, tuple(completions))


def require_approval(
    change: OperationUpdate, intent: Intent, completions: tuple[Record, ...], approval: bool
) -> None:
    """Marks the operation as needing approval, and as a repeat, where the declaration says so.

    `approval` is the verdict of the action's own function.
    """
    declared, record = intent.declaration, change.record
    asks = approval or declared.approval or bool(completions and declared.on_repeat == "approve")
    if asks and not record.needs_approval:
        change.record = record._replace(needs_approval=True)
    repeated = next((each for each in completions if send_rules.done_again(each, intent)), None)
    if repeated and (done := repeated.confirmation) and not record.has(Kind.REPEATED):
        change.observe(Kind.REPEATED, repeated.key, until=done.at)


def apply_again(intent: Intent, approval: bool, change: OperationUpdate) -> Note | None:
    """Why an operation that is open already may not be sent as `intent`, if it may not."""
    other, completions = precedents(change.tx, intent, besides=change.record.key)
    if other is None:
        require_approval(change, intent, completions, approval)
        return None
    if other.phase in UNRESOLVED:
        return Note("in-progress", f"operation {other.record.key} has the same identity, and is unresolved")
    detail = f"operation {other.record.key} has done it"
    change.observe(Kind.STOPPED, "already-done", detail=detail)
    change.succeed(other.record.key)
    return Note(Kind.STOPPED.value, detail)
