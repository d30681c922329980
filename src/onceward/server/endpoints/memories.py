"""Memories as wholes: their list, settings, upkeep and erasure."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from onceward.core.errors import NotFound
from onceward.core.pages import Page, key_in, page_of
from onceward.core.values import quoted
from onceward.ledger import forgetting
from onceward.ledger.forgetting import Removal
from onceward.ledger.verification import Verification
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import PAGE, Cursor, Json, Limit, Seconds, says
from onceward.server.endpoints.authority import guarded_projections
from onceward.views.recall import Indexed

endpoint = Endpoints("memories")


@dataclass(frozen=True, slots=True)
class Overview:
    """A memory's settings. `seq` is the position of its newest event."""

    name: str
    seq: int
    timezone: str
    retention: dict[str, timedelta]
    schema: Json | None
    policy: list[Json] | None
    protected: tuple[str, ...]


@endpoint("GET /v1/memories", "read")
def list_memories(call: Call, limit: Limit = PAGE, cursor: Cursor | None = None) -> Page[str]:
    """List the memories that the caller can reach, in order of name."""
    names = [name for name in call.store.memories() if call.access.reaches(name)]
    start = 0 if cursor is None else bisect_right(names, key_in(cursor, str)[0])
    return page_of(names[start:], limit, len(names), lambda name: [name])


@endpoint("GET /v1/memories/{memory}", "read")
def get_memory(call: Call) -> Overview:
    """Read a memory's settings. A memory exists from its first write."""
    memory = call.memory
    with call.ledger.read() as tx:
        if not tx.memory:
            raise NotFound(f"nothing has been written to a memory named {quoted(memory.name)}")
        rules = memory.actions.policy
        policy = None if rules is None else [dict(rule) for rule in rules]
        return Overview(
            memory.name,
            tx.seq,
            tx.timezone,
            memory.retention.rules(),
            memory.state.schema,
            policy,
            memory.protected,
        )


@endpoint("DELETE /v1/memories/{memory}", "admin", Effect.LONG)
def erase(call: Call, force: bool = False, scrub: bool = True) -> Removal:
    """Delete a memory whole. One with an unresolved operation is refused without `force`.

    If it has facts in force, this also needs the `commit` right.
    """
    return forgetting.erase(call.ledger, guarded_projections(call), force=force, scrub=scrub)


@endpoint("PUT /timezone", "admin", Effect.WRITE)
def set_timezone(call: Call, timezone: Annotated[str, says("an IANA name, such as Europe/Paris")]) -> None:
    """Set the zone that decides days, months and times without an offset."""
    call.store.memory(call.memory.name, timezone=timezone)


@endpoint("PUT /protected", "admin", Effect.WRITE)
def protect(call: Call, kinds: Annotated[list[str], says("the whole list; `*` is every kind")]) -> None:
    """Set the kinds of event that no token and no model may replace."""
    call.memory.protect(kinds)


@endpoint("PUT /retention/{kind}", "admin", Effect.WRITE)
def set_retention(call: Call, kind: str, keep: Seconds) -> None:
    """Keep events of a kind for so long; the kind `*` is every kind without a rule. The server applies it."""
    call.memory.retention.set(kind, timedelta(seconds=keep))


@endpoint("DELETE /retention/{kind}", "admin", Effect.WRITE)
def remove_retention(call: Call, kind: str) -> None:
    """Remove a retention rule."""
    call.memory.retention.set(kind, None)


@endpoint("POST /expire", "admin", Effect.STEPS)
def expire(call: Call, scrub: bool = True) -> Removal:
    """Drop the events that are past their retention now, without waiting for the server to."""
    return call.memory.retention.apply(scrub=scrub)


@endpoint("POST /index", "admin", Effect.LONG)
def index(call: Call, reembed: bool = False) -> Indexed:
    """Return when every event has its vector. `reembed` replaces those of another embedder."""
    return call.memory.index(reembed=reembed)


@endpoint("POST /verify", "admin", Effect.LONG)
def verify(call: Call, repair: bool = False) -> Verification:
    """Rebuild every view from the ledger and report any difference; `repair` keeps what was rebuilt."""
    return call.memory.verify(repair=repair)
