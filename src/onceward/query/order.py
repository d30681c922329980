"""Questions of order: the n-th match, its neighbours, and what directly follows what."""

from dataclasses import replace

import numpy as np

from onceward.core.events import FACT_KIND
from onceward.core.filters import Filter
from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import quoted
from onceward.ledger.arrays import Mask
from onceward.ledger.coverage import incomplete
from onceward.ledger.snapshot import Snapshot
from onceward.views.statistics.result import PartialStatistic

_FACTS = Filter.parse({"kind": FACT_KIND})


def match(snapshot: Snapshot, query: Query, mask: Mask) -> PartialStatistic:
    found = PartialStatistic(int(np.count_nonzero(mask)))
    position = _position(snapshot, query, mask, found)
    return found if position is None else found.of(snapshot.events_at([position])[0])


def neighbour(snapshot: Snapshot, query: Query, mask: Mask) -> PartialStatistic:
    found = PartialStatistic(int(np.count_nonzero(mask)))
    anchor = (
        _position(snapshot, query, mask, found) if query.id is None else _named(snapshot, query.id, found)
    )
    if anchor is None:
        return found
    scope = snapshot.select(query.within)
    scope[anchor] = True
    order = snapshot.catalog.ordered(scope)
    place = int(np.flatnonzero(order == anchor)[0]) + (-1 if query.op == "before" else 1)
    if 0 <= place < len(order):
        found.of(snapshot.events_at([order[place]])[0])
    else:
        found.note("no-match", f"the record has no event {query.op} that one")
    # Retention matters only if it reached between the two.
    earlier = anchor if query.op == "after" else order[place] if found.value else None
    since = None if earlier is None else from_micros(int(snapshot.catalog.at[earlier]))
    found.doubt(*incomplete(snapshot, replace(query.within, since=since or query.within.since)))
    return found


def pairs(snapshot: Snapshot, query: Query, mask: Mask) -> PartialStatistic:
    then = query.then or Filter()
    scope = snapshot.select(query.within)
    if query.filter.asks_for_facts or then.asks_for_facts:
        scope |= snapshot.select(query.within & _FACTS)
    order = snapshot.catalog.ordered(scope)
    found = PartialStatistic(int(np.count_nonzero(mask & scope)))
    found.doubt(*incomplete(snapshot, query.within & Filter(since=query.filter.since)))
    return found.of(int(np.count_nonzero(mask[order[:-1]] & snapshot.select(then)[order[1:]])))


def _position(snapshot: Snapshot, query: Query, mask: Mask, found: PartialStatistic) -> int | None:
    if query.n is None and found.matched > 1:
        found.doubt(
            Note("several-matches", f"{found.matched:,} events match; say which, such as the first or last")
        )
        return None
    n = query.n or 1
    if abs(n) > found.matched:
        if found.matched:
            found.note("no-match", f"only {found.matched:,} of the events match")
        return None
    return int(snapshot.catalog.ordered(mask)[n - 1 if n > 0 else n])


def _named(snapshot: Snapshot, event_id: str, found: PartialStatistic) -> int | None:
    entry = snapshot.entries_by_id([event_id]).get(event_id)
    found.matched = 1
    if entry is None:
        found.doubt(Note("unknown-id", f"no event has the id {quoted(event_id)}"))
    elif entry.replaced_by is not None:
        found.doubt(Note("replaced", f"event {quoted(event_id)} was replaced, and has no place in the order"))
    else:
        return entry.seq - 1
    return None
