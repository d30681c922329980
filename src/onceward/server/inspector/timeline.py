"""The timeline's endpoint: the newest events, a histogram and the commonest names, from one snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice, pairwise
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from onceward.core.events import Event
from onceward.core.filters import leaves
from onceward.core.times import from_micros
from onceward.ledger.arrays import Mask
from onceward.ledger.columns import Column
from onceward.ledger.coverage import doubts_about
from onceward.ledger.snapshot import Snapshot
from onceward.query.schema import Schema
from onceward.server.endpoint import Call, Endpoints
from onceward.server.endpoints.arguments import Where
from onceward.server.endpoints.paging import Cursor, Limit, Page, cursor_at, place_of
from onceward.views.statistics.buckets import bucket_of

endpoint = Endpoints("inspector")
FACETS = ("kind", "subject", "tags", "actor", "role", "thread")
_MOST_BARS = 120
_NAMES_SHOWN = 8
_MOST_FIELDS = 4
_FIELDS_TO_WEIGH = 50
_LONGEST_NAME = 40
_SORTING_ROLES = ("category", "status", "unit", "list")
# In seconds. Every zone's offset is a whole number of these, so they need no calendar.
_FIXED_UNITS = {"second": 1, "10 seconds": 10, "minute": 60, "5 minutes": 300, "15 minutes": 900}
_CALENDAR_UNITS = {"hour": 3_600, "day": 86_400, "week": 7 * 86_400, "month": 31 * 86_400}


class Span(NamedTuple):
    start: datetime
    end: datetime
    events: int


class Facet(NamedTuple):
    """The commonest names of one column with their counts, and how many more names there are."""

    counts: dict[str, int]
    more: int


@dataclass(frozen=True, slots=True)
class Timeline:
    events: Page[Event]
    unit: str
    spans: tuple[Span, ...]
    facets: dict[str, Facet]


@endpoint("POST /timeline", "read")
def timeline(call: Call, limit: Limit = 50, cursor: Cursor | None = None, **where: Unpack[Where]) -> Timeline:
    """List the matching events, newest first. The histogram and the names cover all of them."""
    matching = call.ledger.filter(where)
    with call.ledger.snapshot() as snapshot:
        mask = snapshot.select(matching)
        positions = snapshot.catalog.ordered(mask)
        times, end = snapshot.catalog.at[positions], len(positions)
        if cursor is not None:
            at, seq = place_of(cursor, 2)
            first, last = times.searchsorted([at, at + 1])
            end = int(first + positions[first:last].searchsorted(seq - 1))
        entries = snapshot.entries_at(positions[max(end - limit, 0) : end][::-1] + 1)
        events = tuple(entry.event() for entry in entries)
        names = (*FACETS, *_sorting_fields(snapshot, events))
        facets = {name: _facet(snapshot.column(name), mask) for name in names}
        notes, zone = doubts_about(snapshot, matching).notes, snapshot.zone
    following = cursor_at(entries[-1].at, entries[-1].seq) if end > limit else None
    page = Page(events, len(positions), following, notes)
    return Timeline(page, *_histogram(times, zone), facets)


def _sorting_fields(snapshot: Snapshot, events: Sequence[Event]) -> list[str]:
    """The fields on this page that the schema takes for categories, and whose names repeat."""
    schema = Schema(snapshot)

    def sorts(path: str) -> bool:
        profile, column = schema.profile(path), snapshot.column(path)
        repeats = 2 * len(column.values) <= len(column.rows)
        return repeats and profile.role in _SORTING_ROLES and profile.type.kind == "text"

    cells = (cell for event in events for cell in leaves("data", dict(event.data)))
    paths = dict.fromkeys(
        path for path, value in cells if isinstance(value, str) and len(value) <= _LONGEST_NAME
    )
    return list(islice(filter(sorts, islice(paths, _FIELDS_TO_WEIGH)), _MOST_FIELDS))


def _facet(column: Column, mask: Mask) -> Facet:
    counts = np.bincount(column.codes[mask[column.rows]])
    present = np.flatnonzero(counts)
    commonest = present[np.argsort(-counts[present], kind="stable")[:_NAMES_SHOWN]]
    named = {name: int(counts[code]) for code in commonest if isinstance(name := column.values[code], str)}
    return Facet(named, len(present) - len(named))


def _histogram(times: NDArray[np.int64], zone: tzinfo) -> tuple[str, tuple[Span, ...]]:
    """Counts sorted times by the smallest unit that needs no more bars than fit."""
    if not len(times):
        return "day", ()
    first, last = int(times[0]), int(times[-1])
    units = (_FIXED_UNITS | _CALENDAR_UNITS).items()
    unit = next((name for name, seconds in units if last - first < seconds * 1e6 * _MOST_BARS), "year")
    if unit in _FIXED_UNITS:
        step = _FIXED_UNITS[unit] * 1_000_000
        edges = list(range(first - first % step, last + step + 1, step))
    else:
        edges = [bucket_of(first, unit, zone).start]
        while edges[-1] <= last:
            edges.append(bucket_of(edges[-1], unit, zone).end)
    if unit == "year" and (years := len(edges) // _MOST_BARS + 1) > 1:
        unit, edges = f"{years} years", [*edges[:-1:years], edges[-1]]
    counts = np.diff(times.searchsorted(edges)).tolist()
    spans = zip(pairwise(map(from_micros, edges)), counts, strict=True)
    return unit, tuple(Span(start, end, count) for (start, end), count in spans)
