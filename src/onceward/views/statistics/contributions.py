"""What events add to a declared statistic. It works on events one by one, apart from the catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

from onceward.core.conditions import column_named, paths_above, values_in
from onceward.core.events import Event
from onceward.core.filters import Filter, ItemJoin
from onceward.core.queries import Query
from onceward.core.times import to_micros
from onceward.core.values import Scalar
from onceward.ledger.coverage import incomplete
from onceward.ledger.transaction import Transaction
from onceward.views.statistics.buckets import bucket_of
from onceward.views.statistics.tally import Tally

Tallies = defaultdict[str, Tally]


class Contribution(NamedTuple):
    tallies: Tallies
    # Whether a neighbour that the change depends on may have been dropped by retention.
    uncertain: bool = False


def tally(query: Query, events: Iterable[Event], zone: tzinfo) -> Tallies:
    """Adds events up by bucket.

    For pairs, the events must be in time order; a tally's `numbers` then counts the pairs.
    """
    tallies: Tallies = defaultdict(Tally)
    column = column_named(query.field) if query.field else None
    join = ItemJoin.of(query.filter.conditions, *filter(None, [column]))
    whole = join.rest_of(query.filter)
    follows_match = False
    for event in filter(query.within.matches, events):
        if query.then is not None and follows_match and query.then.matches(event):
            tallies[""].numbers += 1
        if follows_match := whole.matches(event) and join.holds(event.data):
            cell = tallies[bucket_of(to_micros(event.at), query.by, zone).label if query.by else ""]
            cell.events += 1
            if column:
                for value in _values(event, column, join):
                    cell.add_value(value)
    return tallies


def _values(event: Event, column: str, join: ItemJoin) -> Iterable[Scalar]:
    if join.paths.isdisjoint(paths_above(column)):
        return values_in(event, column)
    cells = (cell for chosen in join.passing(event.data) for cell in chosen if cell.column == column)
    return {cell.number: cell.value for cell in cells}.values()


def tally_ledger(tx: Transaction, query: Query) -> Tallies:
    return tally(query, (entry.event() for entry in tx.scan_by_time()), tx.zone)


def merge(into: Tallies, other: Tallies, sign: int = 1) -> Tallies:
    for bucket, cell in other.items():
        into[bucket].merge(cell, sign)
    return into


def change(
    tx: Transaction, query: Query, entering: Sequence[Event], leaving: Sequence[Event]
) -> Contribution:
    """How the tallies move when these events enter and leave the record."""
    context: list[Event] = []
    uncertain = False
    if query.op == "pairs":
        # Only pairs next to a changed event differ, so count with and without it among its neighbours.
        changed = sorted(filter(query.within.matches, (*entering, *leaving)), key=_place)
        context = list({event.seq: event for event in _neighbours(tx, query.within, changed)}.values())
        if changed:
            start = context[0].at if context and _place(context[0]) < _place(changed[0]) else None
            uncertain = bool(incomplete(tx, query.within & Filter(since=start)))
    after, before = (
        tally(query, sorted((*context, *side), key=_place), tx.zone) for side in (entering, leaving)
    )
    return Contribution(merge(after, before, -1), uncertain)


def _place(event: Event) -> tuple[int, int]:
    return to_micros(event.at), event.seq


def _neighbours(tx: Transaction, within: Filter, changed: Sequence[Event]) -> Iterator[Event]:
    """The unchanged events on both sides of each run of changed ones."""
    skipped = {event.seq for event in changed}
    following = None
    for event in changed:
        if following and _place(event) < _place(following):
            continue
        if preceding := _nearest(tx, within, event, skipped, backwards=True):
            yield preceding
        if not (following := _nearest(tx, within, event, skipped, backwards=False)):
            return
        yield following


def _nearest(
    tx: Transaction, within: Filter, to: Event, skipped: Collection[int], *, backwards: bool
) -> Event | None:
    entries = (
        entry for entry in tx.scan_by_time(_place(to), backwards=backwards) if entry.seq not in skipped
    )
    return next(filter(within.matches, (entry.event() for entry in entries)), None)
