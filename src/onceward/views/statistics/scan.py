"""Works out any statistic from a snapshot, and says what it covers."""

from collections.abc import Callable

import numpy as np

from onceward.core.errors import InvalidInput
from onceward.core.filters import column_named
from onceward.core.queries import BUCKETS, Query
from onceward.ledger.arrays import Mask
from onceward.ledger.coverage import Coverage, Doubts, coverage_of, incomplete, unknown_names
from onceward.ledger.snapshot import Snapshot
from onceward.views.statistics import order
from onceward.views.statistics.aggregates import aggregate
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
    if query.op not in _OPERATIONS:
        raise InvalidInput(f"{query.op!r} is not a statistic; run it with `memory.query`")
    found = _OPERATIONS[query.op](snapshot, query, snapshot.select(query.filter))
    exact, notes = names_in(snapshot, query)
    found.add(notes, exact=exact)
    if query.id is None:
        found.doubt(
            *incomplete(snapshot, query.filter & query.within if query.op == "pairs" else query.filter)
        )
    return finished(query, found, coverage_of(snapshot, query.within & query.filter))


def names_in(snapshot: Snapshot, query: Query) -> Doubts:
    fields = [name for name in (query.field, None if query.by in BUCKETS else query.by) if name]
    filters = [where for where in (query.filter, query.then, query.within) if where]
    return unknown_names(snapshot, *filters, columns=map(column_named, fields))


def finished(query: Query, found: Finding, coverage: Coverage) -> Statistic:
    if not found.matched:
        found.note("no-match", f"no event matches in {coverage}")
    notes = tuple(dict.fromkeys(found.notes))
    return Statistic(found.value, found.exact, str(query), coverage, found.matched, query, notes)
