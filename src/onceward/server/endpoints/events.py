"""Appending, listing and forgetting events."""

from dataclasses import replace
from typing import Annotated, Unpack

from onceward.core.errors import NotFound
from onceward.core.events import Event
from onceward.core.keywords import EventKeys, FilterKeys
from onceward.core.pages import Page
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.ledger import corrections, forgetting
from onceward.ledger.coverage import caveats_for
from onceward.ledger.forgetting import Removal
from onceward.ledger.ledger import Appended
from onceward.ledger.paging import page_of_events
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import PAGE, Cursor, Ids, Json, Limit, says
from onceward.server.endpoints.authority import authorised, guarded_projections

endpoint = Endpoints("events")


@endpoint("POST /events", "append", Effect.WRITE)
def append(
    call: Call,
    text: Annotated[str, says("what happened or was said, verbatim")] | None = None,
    seq: Annotated[int, says("ignored, so that a line of an export can be sent")] | None = None,
    recorded_at: Annotated[str, says("ignored")] | None = None,
    **keys: Unpack[EventKeys],
) -> Event:
    """Store one event.

    The same `id` and content again returns the first event. With a `fact` it also needs the `propose` right,
    or the `commit` right if that changes the state; the fact's authority is the caller.
    """
    notes: list[Note] = []
    event, replaces = {"text": text, **keys}, bool(keys.get("replaces"))
    with call.ledger.write() as tx, corrections.made_by(tx, call.by, any_replaces=replaces):
        newest = tx.seq
        stored = call.memory.append(**authorised(call, event, notes))
    if stored.seq <= newest and "read" not in call.access.rights:
        # A repeat need only match in the keys that it gives, so the whole event would be a way to read it.
        notes.append(Note("repeated", "it was stored before; reading it needs the read right"))
        kept = (note for note in stored.notes if stored.kind == "tombstone")
        stored = Event(stored.id, stored.seq, stored.at, stored.recorded_at, stored.kind, notes=tuple(kept))
    return replace(stored, notes=(*stored.notes, *notes))


@endpoint("POST /batches", "append", Effect.WRITE)
def extend(call: Call, events: Annotated[list[Json], says("each with the keys of `append`")]) -> Appended:
    """Store all of the events, or none of them."""
    notes: list[Note] = []
    replaces = any(event.get("replaces") for event in events)
    with call.ledger.write() as tx, corrections.made_by(tx, call.by, any_replaces=replaces):
        appended = call.memory.extend([authorised(call, event, notes) for event in events])
    return replace(appended, notes=(*appended.notes, *dict.fromkeys(notes)))


@endpoint("POST /messages", "append", Effect.WRITE)
def append_messages(
    call: Call, messages: Annotated[list[Json], says("in any provider's form")], thread: str | None = None
) -> Appended:
    """Store chat messages."""
    return call.memory.append_messages(messages, thread=thread)


@endpoint("GET /events/{id}", "read", Effect.LOOKUP)
def get_event(call: Call, id: str) -> Event:
    """Read one event."""
    if event := call.memory.get(id):
        return event
    raise NotFound(f"no event has the id {quoted(id)}")


@endpoint("GET /events", "read")
def list_events(
    call: Call,
    filter: Annotated[Json, says("a whole filter, for operators and `data`")] | None = None,
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
    **where: Unpack[FilterKeys],
) -> Page[Event]:
    """List the matching events in time order.

    The cursor is a place in time, so no event is skipped or repeated when others come or go meanwhile.
    """
    matching = call.ledger.filter(where) & call.ledger.filter(filter or {})
    with call.ledger.snapshot() as snapshot:
        page, _ = page_of_events(snapshot, snapshot.select(matching), limit, cursor)
        notes = caveats_for(snapshot, matching).notes
    return Page(tuple(entry.event() for entry in page), page.total, page.cursor, notes)


@endpoint("POST /forget", "admin", Effect.STEPS)
def forget(call: Call, ids: Ids | None = None, scrub: bool = True, **where: Unpack[FilterKeys]) -> Removal:
    """Remove events, by id or by filter, with all that was drawn from them.

    If that takes a commit with it, it also needs the `commit` right. `scrub` rewrites a SQLite store so that
    its files hold no byte of them; writers wait meanwhile.
    """
    return forgetting.forget(
        call.ledger, guarded_projections(call), ids, call.ledger.filter(where), scrub=scrub
    )
