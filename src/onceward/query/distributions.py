"""How some events are spread: over time, as a histogram, and over the values of a column."""

from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from onceward.core.times import from_micros
from onceward.ledger.arrays import Mask
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.query.column_types import as_text
from onceward.views.statistics.buckets import bucket_of

_MOST_BARS = 120
_VALUES_SHOWN = 8
# In seconds. Every zone's offset is a whole number of these, so they need no calendar.
_FIXED_UNITS = {"second": 1, "10 seconds": 10, "minute": 60, "5 minutes": 300, "15 minutes": 900}
_CALENDAR_UNITS = {"hour": 3_600, "day": 86_400, "week": 7 * 86_400, "month": 31 * 86_400}


class Span(NamedTuple):
    start: datetime
    end: datetime
    events: int


class Facet(NamedTuple):
    """The commonest values of one column with their counts, and how many more values there are."""

    counts: dict[str, int]
    more: int


def facet(column: Column, mask: Mask) -> Facet:
    counts = np.bincount(column.codes[mask[column.rows]])
    present = np.flatnonzero(counts)
    commonest = present[np.argsort(-counts[present], kind="stable")[:_VALUES_SHOWN]]
    named: dict[str, int] = {}
    for code in commonest:
        if text := as_text(column.values[code]):
            named[text] = named.get(text, 0) + int(counts[code])
    return Facet(named, len(present) - len(commonest))


def histogram(snapshot: Snapshot, mask: Mask) -> tuple[str, tuple[Span, ...]]:
    """Counts the events that have a time, by the smallest unit that needs no more bars than fit."""
    undated, zone = snapshot.undated(), snapshot.zone
    times = snapshot.catalog.at[snapshot.catalog.ordered(mask if undated is None else mask & ~undated)]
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
