"""A query's `give` and `value`: the part of an event or of the groups that it asks for."""

from datetime import datetime
from typing import Any

import numpy as np

from onceward.core.conditions import DATA_PREFIX, column_named, values_in
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.queries import BUCKETS, Query
from onceward.core.results import Note
from onceward.core.times import parse_time, to_micros
from onceward.core.values import quoted, same
from onceward.ledger.arrays import distinct
from onceward.ledger.coverage import undated_rows
from onceward.ledger.snapshot import Snapshot
from onceward.query.result import NAMED_IN_A_NOTE, check_give
from onceward.query.scope import Scope
from onceward.views.statistics.result import PartialStatistic

# What `give` can name of an event besides its fields.
OWN_PARTS = ("at", "id", "text")


def pick_part(scope: Scope, query: Query, found: PartialStatistic) -> None:
    """Narrows a statistic's value to the part that the query gives."""
    if query.op in ("only", "nth", "before", "after"):
        if found.event and (query.give or query.value is not None):
            part_of_event(scope.snapshot, query, found.event, found)
    elif query.give is None:
        return
    elif query.by is not None:
        _part_of_groups(scope.snapshot, query, found)
    elif query.op in ("min", "max"):
        _part_of_holder(scope, query, found)
    else:
        check_give(query, ("any",) if query.op == "count" else ())
        found.value = bool(found.value)


def part_of_event(snapshot: Snapshot, query: Query, event: Event, found: PartialStatistic) -> None:
    source = next((s for s in snapshot.sources if s.first_seq <= event.seq <= s.last_seq), None)
    part = query.give or "text"
    if source and part == "at" and not source.dated:
        found.of(None).doubt(undated_rows(1))
        return
    if source and part not in OWN_PARTS and (column := column_named(part)).startswith(DATA_PREFIX):
        part = {source.at: "at", source.text: "text"}.get(column.removeprefix(DATA_PREFIX), part)
    if part in OWN_PARTS:
        # An event without text is known by its data.
        value: Any = getattr(event, part) or dict(event.data) or None
    else:
        values = values_in(event, column_named(part))
        value = values[0] if len(values) == 1 and column_named(part) != "tags" else values or None
    if value is None:
        found.doubt(Note("missing-field", f"event {quoted(event.id)} has no {part}"))
    elif query.value is not None and isinstance(value, datetime):
        # Python holds that a time in the hour that repeats equals none in another zone.
        expected = parse_time(query.value, snapshot.zone, "the value to compare with a time")
        value = to_micros(value) == to_micros(expected)
    elif query.value is not None:
        value = any(same(each, query.value) for each in (value if isinstance(value, list) else [value]))
    found.value = value


def _part_of_holder(scope: Scope, query: Query, found: PartialStatistic) -> None:
    """A part of the one event that has the least or the greatest value."""
    snapshot = scope.snapshot
    if query.give not in OWN_PARTS and not snapshot.has_column(column_named(query.give or "")):
        raise InvalidInput(f"this {query.op} query cannot give {query.give!r}: no event has such a field")
    if found.value is None:
        return
    rows = np.flatnonzero(scope.mask)
    column, owners, codes, _ = scope.cells(column_named(query.field or ""), rows)
    holders = distinct(scope.events(rows[owners][codes == column.code(found.value)]))
    if len(holders) > 1:
        found.doubt(Note("tie", f"{len(holders):,} events have the {query.field} {found.value}"))
        found.value = None
    else:
        found.event = snapshot.events_at(holders)[0]
        part_of_event(snapshot, query, found.event, found)


def _part_of_groups(snapshot: Snapshot, query: Query, found: PartialStatistic) -> None:
    check_give(query, ("most", "least", "groups", "count"))
    if query.give in ("groups", "count"):
        found.value = (list if query.give == "groups" else len)(found.value)
        return
    counts_up = query.op in ("count", "distinct", "sum")
    if query.give == "least" and counts_up and _has_empty_groups(snapshot, query.by or "", len(found.value)):
        found.doubt(Note("empty-groups", f"a {query.by} with no such event at all has fewer still"))
    numbers = {group: number for group, number in found.value.items() if number is not None}
    best = (max if query.give == "most" else min)(numbers.values(), default=None)
    winners = [group for group, number in numbers.items() if number == best]
    if len(winners) > 1:
        listed = ", ".join(map(quoted, winners[:NAMED_IN_A_NOTE]))
        found.of(winners).doubt(Note("tie", f"{len(winners):,} groups have {best}: {listed}"))
    elif winners:
        found.of(winners[0]).note(
            "group-value", f"{quoted(winners[0])} has {best}; groups compared: {len(numbers):,}"
        )
    else:
        found.value = None


def _has_empty_groups(snapshot: Snapshot, by: str, groups: int) -> bool:
    if by in BUCKETS:
        return True
    column = snapshot.column(column_named(by))
    return bool(np.count_nonzero(np.bincount(column.codes[snapshot.catalog.visible[column.rows]])) > groups)
