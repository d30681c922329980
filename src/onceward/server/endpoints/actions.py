"""Operations in steps, for a caller that does the sending: prepare, claim, send, report."""

from datetime import timedelta
from typing import Annotated, Any, Literal, TypedDict, Unpack

from onceward.actions import Claim, Operation
from onceward.core.pages import Page, without_cut
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import (
    PAGE,
    Basis,
    Cursor,
    Ids,
    Json,
    Limit,
    Reason,
    Seconds,
    Whole,
    says,
    shaped,
)

endpoint = Endpoints("operations")
_NAMES = {"type": "array", "items": {"type": "string"}}
_DECLARATION = shaped(
    {
        "name": {"type": "string"},
        "identity": {**_NAMES, "description": "the arguments that say which operation this is"},
        "ignore": {**_NAMES, "description": "the arguments that may differ in a repeat"},
        "contract": {"description": '"idempotent", or {"retention": seconds} if the service keeps keys'},
        "once_per": {"description": '"request", "ever", or seconds'},
        "on_repeat": {"enum": ["allow", "approve"], "description": "for a new request after a completion"},
        "approval": {"type": "boolean"},
        "lease": {"type": "number", "description": "seconds"},
        "max_attempts": {"type": "integer"},
    },
    "name",
    description="The action. Without a contract, it is sent at most once.",
)
_Attempt = Annotated[int, says("from the claim", ge=1, lt=2**53)]
_Receipt = Annotated[Any, says("the service's record of it, as any JSON value")]
_ReceiptsPayload = Annotated[Json, says("the arguments that the receipt says it is for; they are checked")]


class Decision(TypedDict, total=False):
    reason: Reason
    revision: Annotated[Whole, says("the operation's revision that you saw")]


@endpoint("POST /operations", "act", Effect.WRITE)
def prepare(
    call: Call,
    request: Annotated[str, says("the id of the person's request, from your application and never a model")],
    action: Annotated[Json, _DECLARATION],
    arguments: Json | None = None,
    requires: Basis | None = None,
    sources: Ids | None = None,
    compensates: Annotated[str, says("the key of a completed operation that this one undoes")] | None = None,
    if_match: Annotated[str, says("the revision of the outside state that it was decided on")] | None = None,
) -> Operation:
    """Record an operation before it is sent. The same request, action and identity find the same one."""
    return call.memory.request(request).prepare(
        action,
        arguments,
        requires=requires or (),
        by=call.by,
        sources=sources or (),
        compensates=compensates,
        if_match=if_match,
    )


@endpoint("POST /operations/{key}/claim", "act", Effect.UNKEYED)
def claim(call: Call, key: str) -> Claim:
    """Ask for the right to send once. Send only if `granted` is true.

    A grant is never given twice, whatever the `Idempotency-Key`: two holders of it would both send.
    """
    return call.memory.actions.claim(key, by=call.by)


@endpoint("POST /operations/{key}/renew", "act", Effect.UNKEYED)
def renew(call: Call, key: str, attempt: _Attempt) -> Claim:
    """Extend the lease of a send that is still running."""
    return call.memory.actions.renew(key, attempt)


@endpoint("POST /operations/{key}/report", "act", Effect.WRITE)
def report(
    call: Call,
    key: str,
    attempt: _Attempt,
    result: Literal["completed", "refused", "key-refused", "not-sent", "unknown"],
    receipt: _Receipt = None,
    arguments: _ReceiptsPayload | None = None,
    cause: str | None = None,
    detail: str | None = None,
    again: Annotated[bool, says("keep an operation that was not sent open for another claim")] = False,
) -> Operation:
    """Say what came of a claimed attempt."""
    return call.memory.actions.report(
        key, attempt, result, receipt=receipt, arguments=arguments, cause=cause, detail=detail, again=again
    )


@endpoint("POST /operations/{key}/lookup", "act", Effect.WRITE)
def report_lookup(
    call: Call, key: str, record: _Receipt = None, arguments: _ReceiptsPayload | None = None
) -> Operation:
    """Say what the service answered when asked about this key: its record, or null if it has none."""
    return call.memory.actions.report_lookup(key, record, arguments=arguments)


@endpoint("POST /operations/{key}/receipt", "act", Effect.WRITE)
def deliver(call: Call, key: str, receipt: _Receipt, arguments: _ReceiptsPayload | None = None) -> Operation:
    """Hand in a receipt that came late or by another way, such as a webhook."""
    return call.memory.actions.deliver(key, receipt, arguments=arguments)


@endpoint("GET /operations/{key}", "read", Effect.LOOKUP)
def get_operation(call: Call, key: str) -> Operation:
    """Read an operation with its whole history."""
    return call.memory.actions.get(key)


@endpoint("GET /operations", "read")
def list_operations(
    call: Call,
    status: Annotated[str, says("a status, or unresolved")] | None = None,
    action: str | None = None,
    request: str | None = None,
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
) -> Page[Operation]:
    """List operations, newest first."""
    found = call.memory.actions.list(
        status=status, action=action, request=request, limit=limit, cursor=cursor
    )
    following = None if found.cursor is None else str(found.cursor)
    return Page(found.operations, found.total, following, without_cut(found.notes))


@endpoint("POST /operations/{key}/approve", "approve", Effect.WRITE)
def approve_operation(
    call: Call, key: str, valid_for: Seconds = 3_600, **decision: Unpack[Decision]
) -> Operation:
    """Allow this payload on this basis for a time. The next claim is granted."""
    return call.memory.actions.approve(key, by=call.by, valid_for=timedelta(seconds=valid_for), **decision)


@endpoint("POST /operations/{key}/deny", "approve", Effect.WRITE)
def deny_operation(call: Call, key: str, **decision: Unpack[Decision]) -> Operation:
    """Allow no further attempt. One that was made already is not cancelled."""
    return call.memory.actions.deny(key, by=call.by, **decision)


@endpoint("POST /operations/{key}/resolve", "approve", Effect.WRITE)
def resolve_operation(
    call: Call,
    key: str,
    status: Literal["completed", "refused", "not-sent"],
    receipt: _Receipt = None,
    **decision: Unpack[Decision],
) -> Operation:
    """Record what a person found out about an unknown operation."""
    return call.memory.actions.resolve(key, status, by=call.by, receipt=receipt, **decision)


@endpoint("POST /operations/{key}/supersede", "approve", Effect.WRITE)
def supersede_operation(call: Call, key: str, **decision: Unpack[Decision]) -> Operation:
    """Let a new request open another operation of this identity, although this one may have happened."""
    return call.memory.actions.supersede(key, by=call.by, **decision)


@endpoint("POST /operations/{key}/allow-repeat", "approve", Effect.WRITE)
def allow_repeat(call: Call, key: str, **decision: Unpack[Decision]) -> Operation:
    """Let one new request do again what this operation has completed."""
    return call.memory.actions.allow_repeat(key, by=call.by, **decision)


@endpoint("PUT /policy", "admin", Effect.WRITE)
def set_policy(
    call: Call, rules: Annotated[list[Json], says("each with `action`, `by`, `arguments`, `then` and `cap`")]
) -> None:
    """Say who may send what, and what needs approval. The first matching rule decides, and none denies."""
    call.memory.actions.set_policy(rules)


@endpoint("DELETE /policy", "admin", Effect.WRITE)
def remove_policy(call: Call) -> None:
    """Remove the memory's own policy, so that the store's applies."""
    call.memory.actions.set_policy(None)
