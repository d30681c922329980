"""Facts and proposals. A fact's ETag is its version."""

from collections.abc import Callable
from datetime import timedelta
from operator import attrgetter
from typing import Annotated, Any, Literal, TypedDict, Unpack

from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.pages import Page, key_in, page_of, slice_of, without_cut
from onceward.core.results import Note
from onceward.core.times import iso, to_micros
from onceward.core.values import quoted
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
    Time,
    Whole,
    says,
)
from onceward.server.errors import PreconditionFailed
from onceward.views.state import Fact, Member, Proposal, Standing

endpoint = Endpoints("state")
_FACT = "/facts/{subject}/{field}"
_Subject = Annotated[str, says("what the fact is about, such as pump-3")]
_Field = Annotated[str, says("which of its properties, such as status")]
_Value = Annotated[Any, says("any JSON value")]
_Expect = Annotated[Whole, says("the version that you saw, or 0 for none")]
_Id = Annotated[str, says("your key for this change; the same id and content again changes nothing")]


class When(TypedDict, total=False):
    as_of: Annotated[str, says("what was true at this ISO 8601 time")]
    known_at: Annotated[str, says("as it was known at this ISO 8601 time")]


class Grounds(TypedDict, total=False):
    evidence: Ids
    reason: Reason
    at: Time
    id: _Id


class Terms(Grounds, total=False):
    basis: Basis
    valid_until: Time


@endpoint(f"GET {_FACT}", "read", Effect.LOOKUP)
def get_fact(
    call: Call, subject: str, field: str, max_age: Seconds | None = None, **when: Unpack[When]
) -> Fact:
    """Read the fact in force. If there is none, the answer is 404, and says why."""
    age = None if max_age is None else timedelta(seconds=max_age)
    fact = call.memory.state.get(subject, field, max_age=age, **when)
    if fact is None:
        raise NotFound(f"{quoted(field)} of {quoted(subject)} has no value in force; its /standing says why")
    call.etag = None if when else fact.version
    return fact


@endpoint(f"GET {_FACT}/standing", "read")
def get_standing(
    call: Call, subject: _Subject, field: _Field, max_age: Seconds | None = None, **when: Unpack[When]
) -> Standing:
    """Read a fact or the reason why there is none, with the proposals that are pending beside it."""
    age = None if max_age is None else timedelta(seconds=max_age)
    return call.memory.state.read(subject, field, max_age=age, **when)


@endpoint(f"GET {_FACT}/history", "read")
def get_history(
    call: Call, subject: str, field: str, limit: Limit = PAGE, cursor: Cursor | None = None
) -> Page[Fact]:
    """List a fact's versions, in the order in which they took effect."""
    history = call.memory.state.history(subject, field)
    return slice_of(history.items, limit, cursor, history.notes, rank=_start)


@endpoint("GET /facts", "read")
def list_facts(
    call: Call,
    subject: str | None = None,
    field: str | None = None,
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
    **when: Unpack[When],
) -> Page[Fact]:
    """List the facts in force, by subject and field."""
    after = None if cursor is None else key_in(cursor, str, str)
    found = call.memory.state.facts(subject, field, limit=limit + 1, after=after, **when)
    return page_of(found, limit, found.total, attrgetter("subject", "field"), without_cut(found.notes))


@endpoint(f"PUT {_FACT}", "commit", Effect.WRITE, conditional=True)
def commit(
    call: Call,
    subject: _Subject,
    field: _Field,
    value: _Value,
    expect: _Expect | None = None,
    **terms: Unpack[Terms],
) -> Fact:
    """Commit a new version, with the caller as its authority.

    Without `If-Match`, `If-None-Match` or `expect`, it is unconditional.
    """

    def change(version: int | None) -> Fact:
        return call.memory.state.commit(subject, field, value, expect=version, by=call.by, **terms)

    return _on_condition(call, subject, field, expect, change)


@endpoint(f"DELETE {_FACT}", "commit", Effect.WRITE, conditional=True)
def retract(
    call: Call, subject: str, field: str, expect: _Expect | None = None, **grounds: Unpack[Grounds]
) -> Fact:
    """End a fact without giving it another value. The retraction is a version in its history."""

    def change(version: int | None) -> Fact:
        return call.memory.state.retract(subject, field, expect=version, by=call.by, **grounds)

    return _on_condition(call, subject, field, expect, change)


@endpoint(f"POST {_FACT}/add", "commit", Effect.WRITE, conditional=True)
def add_member(
    call: Call,
    subject: str,
    field: str,
    value: _Value,
    expect: _Expect | None = None,
    **grounds: Unpack[Grounds],
) -> Fact:
    """Add a member to a set. What the fact held before stays among the members."""

    def change(version: int | None) -> Fact:
        return call.memory.state.add(subject, field, value, expect=version, by=call.by, **grounds)

    return _on_condition(call, subject, field, expect, change)


@endpoint(f"POST {_FACT}/remove", "commit", Effect.WRITE, conditional=True)
def remove_member(
    call: Call,
    subject: str,
    field: str,
    value: _Value,
    expect: _Expect | None = None,
    **grounds: Unpack[Grounds],
) -> Fact:
    """End one member of a set. If it is no member, the answer is 404."""

    def change(version: int | None) -> Fact:
        return call.memory.state.remove(subject, field, value, expect=version, by=call.by, **grounds)

    return _on_condition(call, subject, field, expect, change)


@endpoint(f"GET {_FACT}/members", "read")
def get_members(
    call: Call, subject: str, field: str, limit: Limit = PAGE, cursor: Cursor | None = None
) -> Page[Member]:
    """List every value that a fact has held, with its period and evidence, oldest first."""
    members = call.memory.state.members(subject, field)
    return slice_of(members.items, limit, cursor, members.notes, rank=_start)


def _on_condition(
    call: Call, subject: str, field: str, expect: int | None, change: Callable[[int | None], Fact]
) -> Fact:
    """Makes a change under the request's precondition, and gives the reply its ETag."""
    wanted = call.if_match
    if wanted is not None and expect is not None:
        raise InvalidInput("give either `expect` or a precondition header, not both")
    with call.ledger.write():
        if isinstance(wanted, str):
            wanted = call.memory.state.version(subject, field)
            if not wanted:
                raise PreconditionFailed(f"{quoted(field)} of {quoted(subject)} has no version in force")
        try:
            fact = change(expect if wanted is None else wanted)
        except Conflict as error:
            if wanted is not None and wanted != call.memory.state.version(subject, field):
                raise PreconditionFailed(str(error)) from None
            raise
    call.etag = fact.version if fact.status == "in-force" else None
    return fact


@endpoint("POST /commits", "commit", Effect.WRITE)
def commit_all(
    call: Call, commits: Annotated[list[Json], says("each with subject, field and the keys of `commit`")]
) -> tuple[Fact, ...]:
    """Make every commit, in order, or none."""
    if any("by" in each for each in commits):
        raise InvalidInput("a commit takes no `by`: the caller's identity is recorded instead")
    given = ({k: v for k, v in each.items() if v is not None or k == "value"} for each in commits)
    return call.memory.state.commit_all([each | {"by": call.by} for each in given])


@endpoint("POST /proposals", "propose", Effect.WRITE)
def propose(
    call: Call,
    subject: _Subject,
    field: _Field,
    value: _Value,
    expect: _Expect | None = None,
    change: Annotated[Literal["set", "add", "remove", "retract"], says("what to do with the value")] = "set",
    **terms: Unpack[Terms],
) -> Proposal:
    """Put a value forward. It is listed beside the fact, and changes nothing until it is accepted."""
    return call.memory.state.propose(subject, field, value, change=change, expect=expect, by=call.by, **terms)


@endpoint("GET /proposals", "read")
def list_proposals(
    call: Call,
    subject: str | None = None,
    field: str | None = None,
    status: Literal["pending", "superseded", "accepted", "rejected", "all"] = "pending",
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
) -> Page[Proposal]:
    """List proposals, oldest first."""
    after = None if cursor is None else key_in(cursor, str, int)
    found = call.memory.state.proposals(subject, field, status=status, limit=limit + 1, after=after)
    return page_of(found, limit, found.total, lambda each: (iso(each.at), each.seq), without_cut(found.notes))


@endpoint("GET /proposals/{proposal}", "read", Effect.LOOKUP)
def get_proposal(call: Call, proposal: str) -> Proposal:
    """Read one proposal."""
    if found := call.memory.state.proposal(proposal):
        return found
    raise NotFound(f"there is no proposal with the id {quoted(proposal)}")


@endpoint("POST /proposals/{proposal}/accept", "commit", Effect.WRITE)
def accept_proposal(
    call: Call, proposal: str, expect: _Expect | None = None, reason: Reason | None = None
) -> Fact:
    """Commit a proposal. If the fact has changed since it was made, only with the new `expect`."""
    fact = call.memory.state.accept(proposal, expect=expect, by=call.by, reason=reason)
    call.etag = fact.version if fact.status == "in-force" else None
    return fact


@endpoint("POST /proposals/{proposal}/reject", "commit", Effect.WRITE)
def reject_proposal(call: Call, proposal: str, reason: Reason, expect: _Expect | None = None) -> Proposal:
    """Close a proposal, and leave the fact as it is."""
    return call.memory.state.reject(proposal, reason=reason, expect=expect, by=call.by)


@endpoint("PUT /schema", "admin", Effect.WRITE)
def set_schema(
    call: Call, schema: Annotated[Json, says("a JSON Schema whose properties are the fields")]
) -> tuple[Note, ...]:
    """Hold changes to a schema from now on. The notes name the facts in force that do not fit it."""
    return call.memory.state.set_schema(schema)


@endpoint("DELETE /schema", "admin", Effect.WRITE)
def remove_schema(call: Call) -> None:
    """Let facts have any field and value."""
    call.memory.state.set_schema(None)


def _start(held: Fact | Member) -> int:
    return to_micros(held.valid_from)
