"""Histories to test on: a seeded stream, or the events in a user's file."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from onceward.core.errors import InvalidInput, located_at
from onceward.core.events import DEFAULT_KIND, parse_event
from onceward.core.times import from_micros
from onceward.core.values import check_whole, load_json
from onceward.lab.protocol import Event

TAGS = tuple(f"T{number:02}" for number in range(16))
FIELD = "status"
STATUSES = ("OPEN", "CLOSED", "HOLD")
# Far enough back for millions of events, one a minute, to end before today.
START = datetime(2010, 1, 1, tzinfo=UTC)
_SIGNALS, _NOTES, _COMMITTED = 0.48, 0.20, 0.68
_SENSORS, _ASSETS = 96, 128


def stamp(moment: datetime) -> str:
    """One width for every time, so that times sort as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class Stream:
    """Signals, notes and statuses in time order. Each pass gives the same events, and none is held."""

    size: int
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole(self.size, "size", 1)

    def __iter__(self) -> Iterator[Event]:
        rng = random.Random(self.seed)
        for number in range(self.size):
            at = stamp(START + timedelta(minutes=number))
            yield {"id": f"E{number:07}", "at": at, **_content(rng, number), "tags": [rng.choice(TAGS)]}


def _content(rng: random.Random, number: int) -> Event:
    roll = rng.random()
    if roll < _SIGNALS:
        sensor = f"sensor-{rng.randrange(_SENSORS):03}"
        return {"kind": "signal", "subject": sensor, "text": f"reading-{rng.randrange(1000):03}"}
    if roll < _SIGNALS + _NOTES:
        return {"kind": "note", "subject": f"note-{number:04}", "text": f"phrase-{rng.randrange(10**7):07}"}
    asset = f"asset-{rng.randrange(_ASSETS):03}"
    return status(asset, FIELD, rng.choice(STATUSES), committed=rng.random() < _COMMITTED)


def status(subject: str, field: str, value: str, *, committed: bool = True) -> Event:
    fact = {"field": field, "value": value, "committed": committed}
    return {"kind": "status", "subject": subject, "text": value, "fact": fact}


def checked(given: Iterable[Mapping[str, Any]]) -> list[Event]:
    """A user's events as the protocol promises them. One without a time takes that of the one before."""
    events: list[Event] = []
    by_id: dict[str, Event] = {}
    for number, line in enumerate(given, 1):
        with located_at(f"event {number:,}"):
            event = _native(line)
        first = by_id.get(event.setdefault("id", f"lab-line-{number}"))
        event.setdefault("at", (first or events[-1])["at"] if events else stamp(START))
        if by_id.setdefault(event["id"], event) != event:
            raise InvalidInput(f"event {number:,}: the id {event['id']!r} was used before, for other content")
        events.append(event)
    if not events:
        raise InvalidInput("the history holds no events")
    return events


def _native(line: Mapping[str, Any]) -> Event:
    draft = parse_event(line, UTC)
    event = {key: value for key, value in draft._asdict().items() if value is not None}
    event |= {key: load_json(event[key]) for key in ("tags", "data", "fact") if key in event}
    if draft.at is not None:
        event["at"] = stamp(from_micros(draft.at))
    return {"kind": DEFAULT_KIND, **event}
