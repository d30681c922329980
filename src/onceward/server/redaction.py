"""What a write's reply leaves out for a caller without the read right: all that others stored."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

from onceward.actions import Claim, Operation
from onceward.core.errors import Error, discreet_message
from onceward.core.results import Note
from onceward.server.endpoint import Call, Endpoint
from onceward.views.state import Fact, Proposal

_NOTES = (Note("withheld", "what others stored is left out; reading it needs the read right"),)
# The notes on an operation that quote none of its text. A new note is left out until it is listed here.
_PLAIN_NOTES = (
    "pending",
    "stale",
    "forgotten",
    "denied",
    "in-progress",
    "repeat",
    "done-before",
    "no-resend",
    "absent",
    "contradicted",
    "compensation",
)


@dataclass(frozen=True, slots=True, eq=False)
class WithheldFact(Fact):
    notes: tuple[Note, ...] = _NOTES


@dataclass(frozen=True, slots=True, eq=False)
class WithheldProposal(Proposal):
    notes: tuple[Note, ...] = _NOTES


def discreetly(endpoint: Endpoint, call: Call, run: Callable[[], Any]) -> Any:
    """The result of `run`, as this caller may see it. Whoever approves is shown what they decided on."""
    if "read" in call.access.rights or endpoint.right == "approve":
        return run()
    try:
        result = run()
    except Error as error:
        if (message := discreet_message(error)) != str(error):
            raise type(error)(message) from None
        raise
    match result:
        case Claim(granted=True) if endpoint.name == "claim":
            return replace(result, operation=_operation(result.operation, call.by, to_send=True))
        case Claim() if result.operation.by != call.by:
            shown = _operation(result.operation, call.by)
            return replace(result, operation=shown, notes=shown.notes)
        case Operation():
            return _operation(result, call.by)
        # Any other commit's reply holds only what its request did.
        case Fact() if result.members is not None or endpoint.name == "accept_proposal":
            return _as(WithheldFact, result, value=None, members=None, evidence=(), basis=(), moved=())
        case Proposal() if result.by != call.by:
            return _as(WithheldProposal, result, value=None, evidence=(), basis=(), reason=None)
        case (Note(), *_) if endpoint.name == "set_schema":
            return (Note("schema-misfit", "some facts in force do not fit"), *_NOTES)
    return result


def _operation(op: Operation, by: str, *, to_send: bool = False) -> Operation:
    if op.by == by:
        return op
    return replace(
        op,
        arguments=op.arguments if to_send else {},
        if_match=op.if_match if to_send else None,
        receipt=None,
        request=None,
        basis=(),
        history=(),
        notes=(*(note for note in op.notes if note.cause in _PLAIN_NOTES), *_NOTES),
    )


def _as(kind: type, result: Any, **changes: Any) -> Any:
    return kind(**{field.name: getattr(result, field.name) for field in fields(result)} | changes)
