"""Stores chat messages, of which one may be several events."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from onceward.core.events import Entry
from onceward.core.messages.to_events import notes_on, read_messages
from onceward.core.values import check_name, load_json
from onceward.ledger.appender import tombstones
from onceward.ledger.blobs import DRAWN
from onceward.ledger.ledger import Appended, Ledger
from onceward.ledger.records import link


def append_messages(ledger: Ledger, messages: Iterable[Any], thread: str | None) -> Appended:
    read = read_messages(messages, thread)
    events = [event for stored in read for event in stored.events]
    ids = [check_name(event["id"], "id") for event in events if "id" in event]
    # Forgetting a message by its id takes all of its events.
    several = [
        [event["id"] for event in each.events] for each in read if each.events[1:] and "id" in each.events[0]
    ]
    with ledger.write() as tx:
        known = tx.entries_by_id(ids)
        gone = tombstones(tx, [first for first, *_ in several])
        # What a forgotten message has gained since is refused under the message's own id.
        instead = {id: first for first, *others in several if first in gone for id in others}
        given = (
            event | {"id": instead[event["id"]]} if event.get("id") in instead else event for event in events
        )
        appended = ledger.extend(_as_first_stored(event, known.get(event.get("id", ""))) for event in given)
        for first, *others in several:
            if first not in gone:
                for other in others:
                    link(tx, DRAWN, other, [first])
    return replace(appended, notes=(*appended.notes, *notes_on(read)))


def _as_first_stored(event: dict[str, Any], stored: Entry | None) -> dict[str, Any]:
    """A message that comes again with the same words and calls is a repeat, whatever else has changed."""
    if stored is None:
        return event
    calls = event.get("data", {}).get("tool_calls")
    return event | {"data": None} if calls == load_json(stored.data or "{}").get("tool_calls") else event
