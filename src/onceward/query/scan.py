"""Works out any statistic from a snapshot, and says what it covers."""

import numpy as np

from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.filters import Filter
from onceward.core.queries import Query, columns_of, filters_of, needs_order
from onceward.core.results import Note
from onceward.ledger.coverage import Caveats, Coverage, coverage_of, incomplete, undated_rows, unknown_names
from onceward.ledger.snapshot import Snapshot
from onceward.query import order
from onceward.query.aggregates import aggregate
from onceward.query.result_parts import pick_part
from onceward.query.scope import Scope
from onceward.views.statistics.result import PartialStatistic, Statistic

_AGGREGATES = ("count", "distinct", "sum", "min", "max", "mean", "rate")
_OF_ORDER = {
    **dict.fromkeys(("only", "nth"), order.match),
    **dict.fromkeys(("before", "after"), order.neighbour),
    "pairs": order.pairs,
}


def scan(snapshot: Snapshot, query: Query) -> Statistic:
    return finished(snapshot, query, finding_of(snapshot, query))


def finding_of(snapshot: Snapshot, query: Query) -> PartialStatistic:
    if query.op not in (*_AGGREGATES, *_OF_ORDER, "none"):
        raise InvalidInput(f"{query.op!r} is not a statistic; run it with `memory.query`")
    scope = Scope(snapshot, query)
    if query.op in _AGGREGATES:
        found = aggregate(scope, query)
    elif query.op == "none":
        found = PartialStatistic(scope.matched, not scope.matched)
    else:
        found = _OF_ORDER[query.op](snapshot, query, scope.mask)
    found.doubt(*without_time(snapshot, query))
    if isinstance(found.value, Event):
        found.event = found.value
    exact, notes = names_in(snapshot, query)
    found.add(notes, exact=exact)
    if query.id is None:
        found.doubt(
            *incomplete(snapshot, query.filter & query.within if query.op == "pairs" else query.filter)
        )
    pick_part(scope, query, found)
    return found


def without_time(snapshot: Snapshot, query: Query) -> list[Note]:
    """A note if the result depends on when things happened, and rows that have no time may be among them."""
    if not needs_order(query) or (undated := snapshot.undated()) is None:
        return []
    # Any row may be a neighbour.
    where = query.within if query.op in ("before", "after", "pairs") else query.filter
    count = int(
        np.count_nonzero(snapshot.select(Filter(where.conditions, contains=where.contains)) & undated)
    )
    return [undated_rows(count)] if count else []


def names_in(snapshot: Snapshot, query: Query) -> Caveats:
    return unknown_names(snapshot, *filters_of(query), columns=filter(None, columns_of(query)))


def finished(snapshot: Snapshot, query: Query, found: PartialStatistic) -> Statistic:
    where = query.within & query.filter if query.within else query.filter
    return covering(query, found, coverage_of(snapshot, where))


def covering(query: Query, found: PartialStatistic, coverage: Coverage) -> Statistic:
    if not found.matched:
        found.note("no-match", f"no event matches; this covers {coverage}")
    notes = tuple(dict.fromkeys(found.notes))
    return Statistic(found.value, found.exact, str(query), coverage, found.matched, query, notes)
