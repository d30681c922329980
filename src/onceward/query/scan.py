"""Works out any statistic from a snapshot, and says what it covers."""

from collections.abc import Callable

import numpy as np

from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.filters import Filter, column_named
from onceward.core.queries import BUCKETS, Query
from onceward.ledger.arrays import Mask
from onceward.ledger.coverage import Coverage, Doubts, coverage_of, incomplete, undated_rows, unknown_names
from onceward.ledger.snapshot import Snapshot
from onceward.query import order
from onceward.query.aggregates import aggregate
from onceward.query.parts import pick_part
from onceward.views.statistics.finding import Finding
from onceward.views.statistics.result import Statistic


def _none(snapshot: Snapshot, query: Query, mask: Mask) -> Finding:
    matched = int(np.count_nonzero(mask))
    return Finding(matched, not matched)


_OPERATIONS: dict[str, Callable[[Snapshot, Query, Mask], Finding]] = {
    **dict.fromkeys(("count", "distinct", "sum", "min", "max", "mean", "rate"), aggregate),
    **dict.fromkeys(("only", "nth"), order.match),
    **dict.fromkeys(("before", "after"), order.neighbour),
    "pairs": order.pairs,
    "none": _none,
}


def scan(snapshot: Snapshot, query: Query) -> Statistic:
    return finished(snapshot, query, finding_of(snapshot, query))


def finding_of(snapshot: Snapshot, query: Query) -> Finding:
    if query.op not in _OPERATIONS:
        raise InvalidInput(f"{query.op!r} is not a statistic; run it with `memory.query`")
    mask, doubts = snapshot.select(query.filter), []
    if query.needs_order and (undated := snapshot.undated()) is not None:
        ever = snapshot.select(Filter(query.filter.conditions, contains=query.filter.contains))
        if count := int(np.count_nonzero(ever & undated)):
            doubts.append(undated_rows(count))
        if query.needs_times:
            mask &= ~undated
    found = _OPERATIONS[query.op](snapshot, query, mask)
    found.doubt(*doubts)
    if isinstance(found.value, Event):
        found.event = found.value
    exact, notes = names_in(snapshot, query)
    found.add(notes, exact=exact)
    if query.id is None:
        found.doubt(
            *incomplete(snapshot, query.filter & query.within if query.op == "pairs" else query.filter)
        )
    pick_part(snapshot, query, found)
    return found


def names_in(snapshot: Snapshot, query: Query) -> Doubts:
    fields = [name for name in (query.field, None if query.by in BUCKETS else query.by) if name]
    filters = [where for where in (query.filter, query.then, query.within) if where]
    return unknown_names(snapshot, *filters, columns=map(column_named, fields))


def finished(snapshot: Snapshot, query: Query, found: Finding) -> Statistic:
    return covering(query, found, coverage_of(snapshot, query.within & query.filter))


def covering(query: Query, found: Finding, coverage: Coverage) -> Statistic:
    if not found.matched:
        found.note("no-match", f"no event matches in {coverage}")
    notes = tuple(dict.fromkeys(found.notes))
    return Statistic(found.value, found.exact, str(query), coverage, found.matched, query, notes)
