"""What the chat exports share: a tree of messages of which one branch was kept, and their times."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from onceward.core.times import CLOCK_SKEW_MICROS
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Reading, repaired
from onceward.formats.products.fields import Fields

# A reply is often stamped by another clock than its question, a moment before it.
_CLOCK_SKEW = timedelta(microseconds=CLOCK_SKEW_MICROS)


class ExportedMessage(NamedTuple):
    """One message of an export. `key` is unique in the conversation, and the same in a later export."""

    key: str
    at: datetime | None
    event: dict[str, Any]


def branch(conversation: Fields, parents: Mapping[str, str], leaf: str) -> list[str]:
    """The keys from the root down to `leaf`."""
    path: dict[str, None] = {}
    while leaf in parents:
        if leaf in path:
            raise conversation.record.error(f"message {leaf!r} is its own ancestor")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def conversation_items(
    reading: Reading,
    line: int,
    turns: Iterable[ExportedMessage],
    *,
    thread: str,
    title: str,
    started: datetime | None,
) -> Iterator[Item]:
    previous, count = None, 0
    for key, at, event in turns:
        data = event.get("data", {}) | ({"title": title} if title else {})
        if at is None:
            at = previous or started
            reading.remarks.note("time-inherited" if at else "undated", line)
        elif previous and timedelta(0) < previous - at <= _CLOCK_SKEW:
            data["own_time"], at = at.isoformat(), previous
            reading.remarks.note("time-adjusted", line)
        previous, count = at, count + 1
        event |= {"id": content_hash([thread, key]), "at": at, "thread": thread, "data": data}
        yield Item(line, repaired(event, line, reading.remarks))
    if not count:
        reading.remarks.skip("empty-conversation", line)
