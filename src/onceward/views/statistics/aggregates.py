"""Counts, sums and the like over the catalog's columns, whole or in groups."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from onceward.core.filters import Scalar, column_named, is_number, quoted
from onceward.core.queries import BUCKETS, RATE_UNITS, Query
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.ledger.arrays import Mask, Positions, distinct, ranges
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.views.statistics.buckets import Bucket, bucket_of
from onceward.views.statistics.finding import Finding
from onceward.views.statistics.tally import Tally, not_numbers


class Groups(NamedTuple):
    """The event at `positions[i]` is in the group `labels[members[i]]`. An event can be in several."""

    positions: Positions
    members: Positions
    labels: list[Any]
    buckets: list[Bucket]


def aggregate(snapshot: Snapshot, query: Query, mask: Mask) -> Finding:
    found = Finding(int(np.count_nonzero(mask)))
    if query.op == "count" and not query.by:
        return found.of(found.matched)
    groups = _groups(snapshot, query.by, mask, found)
    values: list[Any]
    if query.field is not None:
        values = _over_values(snapshot, query, groups, found)
    else:
        values = np.bincount(groups.members, minlength=len(groups.labels)).tolist()
    if query.op == "rate":
        values = _rates(snapshot, query, groups, values, found)
    return found.of(dict(zip(groups.labels, values, strict=True)) if query.by else values[0])


def _groups(snapshot: Snapshot, by: str | None, mask: Mask, found: Finding) -> Groups:
    if by is None:
        positions = np.flatnonzero(mask)
        return Groups(positions, np.zeros(len(positions), np.intp), [None], [])
    if by in BUCKETS:
        return _by_time(snapshot, by, mask)
    column = snapshot.column(column_named(by))
    cells = np.flatnonzero(mask[column.rows])
    positions, codes = column.rows[cells].astype(np.intp), column.codes[cells].astype(np.intp)
    grouped = len(positions)
    if not column.single_valued:
        # A list that holds a value twice puts its event in that group once.
        positions, codes = np.divmod(distinct(positions * len(column.values) + codes), len(column.values))
        grouped = len(distinct(positions))
    if grouped < found.matched:
        found.note("no-group", f"{found.matched - grouped:,} of the events have no {by} and are in no group")
    present = np.flatnonzero(np.bincount(codes)).tolist()
    present.sort(key=lambda code: _sort_key(column.values[code]))
    member_of = np.zeros(len(column.values), np.intp)
    member_of[present] = np.arange(len(present))
    return Groups(
        positions, member_of[codes], _distinct_labels([column.values[code] for code in present]), []
    )


def _sort_key(value: Scalar) -> tuple[bool, Scalar]:
    return isinstance(value, str), value


def _distinct_labels(values: list[Scalar]) -> list[Any]:
    # As keys, 1 and true are one in Python, and 1 and "1" are one in JSON.
    as_json_keys = {value if isinstance(value, str) else quoted(value) for value in values}
    return values if len(set(values)) == len(as_json_keys) == len(values) else list(map(quoted, values))


def _by_time(snapshot: Snapshot, unit: str, mask: Mask) -> Groups:
    positions = snapshot.catalog.ordered(mask)
    times, zone = snapshot.catalog.at[positions], snapshot.zone
    members = np.empty(len(positions), np.intp)
    buckets: dict[str, tuple[int, Bucket]] = {}
    start = 0
    while start < len(times):
        bucket = bucket_of(int(times[start]), unit, zone)
        end = int(np.searchsorted(times, bucket.end))
        members[start:end] = buckets.setdefault(bucket.label, (len(buckets), bucket))[0]
        start = end
    return Groups(positions, members, list(buckets), [bucket for _, bucket in buckets.values()])


def _over_values(snapshot: Snapshot, query: Query, groups: Groups, found: Finding) -> list[Any]:
    column = snapshot.column(column_named(query.field or ""))
    held: list[list[tuple[Scalar, int]]] = [[] for _ in groups.labels]
    for member, code, times in _value_counts(column, groups, query.field, found):
        held[member].append((column.values[code], times))
    if query.op == "distinct":
        return [len(values) for values in held]
    if others := sum(times for values in held for value, times in values if not is_number(value)):
        found.doubt(not_numbers(query.field, others))
    return [_reduce(query.op, values) for values in held]


def _value_counts(
    column: Column, groups: Groups, field: str | None, found: Finding
) -> Iterator[tuple[int, int, int]]:
    """How often each value occurs in each group."""
    cells_of = np.bincount(column.rows, minlength=groups.positions.max(initial=-1) + 1)
    counts = cells_of[groups.positions]
    if lacking := len(distinct(groups.positions[counts == 0])):
        found.note("missing-field", f"{lacking:,} of the {found.matched:,} events have no {field}")
    first_cells = (np.cumsum(cells_of) - cells_of)[groups.positions]
    cells = ranges(first_cells, counts)
    width = max(len(column.values), 1)
    pairs, times = np.unique(
        np.repeat(groups.members, counts) * width + column.codes[cells], return_counts=True
    )
    return zip((pairs // width).tolist(), (pairs % width).tolist(), times.tolist(), strict=True)


def _reduce(op: str, values: list[tuple[Scalar, int]]) -> Any:
    if op in ("min", "max"):
        return (min if op == "min" else max)((value for value, _ in values if is_number(value)), default=None)
    tally = Tally()
    for value, times in values:
        tally.add_value(value, times)
    return tally.result(op)


def _rates(
    snapshot: Snapshot, query: Query, groups: Groups, counts: list[int], found: Finding
) -> list[float | None]:
    """Each count over its bucket, or else over the period asked about, whose open ends are the record's."""
    _, record_start, record_end = snapshot.catalog.extent()
    since, until = (to_micros(bound) if bound else None for bound in (query.filter.since, query.filter.until))
    if query.by in BUCKETS:
        spans = [
            (b.end if until is None else min(b.end, until))
            - (b.start if since is None else max(b.start, since))
            for b in groups.buckets
        ]
    else:
        span = (record_end if until is None else until) - (record_start if since is None else since)
        spans = [span] * len(counts)
    if any(span <= 0 for span in spans):
        found.doubt(Note("no-interval", "the period has no length, so it has no rate; give since and until"))
    unit = RATE_UNITS[query.per or ""] * 1_000_000
    return [count * unit / span if span > 0 else None for count, span in zip(counts, spans, strict=True)]
