"""Counts, sums and the like over the catalog's columns, whole or in groups."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.core.queries import BUCKETS, RATE_UNITS, Query, columns_of
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.core.values import Scalar, quoted
from onceward.ledger.arrays import Mask, Positions, distinct
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.query.scope import Scope
from onceward.views.statistics.buckets import Bucket, bucket_of
from onceward.views.statistics.result import PartialStatistic
from onceward.views.statistics.tally import not_numbers

if TYPE_CHECKING:
    from fractions import Fraction

Numbers = NDArray[Any]


class Groups(NamedTuple):
    """Rows in groups.

    The scope's row `rows[i]` is in the group `labels[members[i]]`. A row can be in several.
    """

    rows: Positions
    members: Numbers
    labels: list[Any]
    buckets: list[Bucket]


def aggregate(scope: Scope, query: Query) -> PartialStatistic:
    found, (field, by) = PartialStatistic(scope.matched), columns_of(query)
    values: list[Any]
    if query.by is None and field is None:
        values, buckets = [found.matched], []
    elif query.by is None and field and not scope.items:
        return found.of(_over_column(scope.snapshot, query, scope.snapshot.column(field), scope.mask, found))
    else:
        groups = _by_column(scope, by, query, found) if by else _by_time(scope, query.by)
        values = _over_cells(scope, query, field, groups, found) if field else _counts(scope, groups)
        buckets = groups.buckets
    if query.op == "rate":
        values = _rates(scope.snapshot, query, buckets, values, found)
    return found.of(dict(zip(groups.labels, values, strict=True)) if query.by else values[0])


def _by_column(scope: Scope, by: str, query: Query, found: PartialStatistic) -> Groups:
    rows = np.flatnonzero(scope.mask)
    column, owners, codes, _ = scope.cells(by, rows)
    rows = rows[owners]
    if not column.single_valued:
        # A list that holds a value twice puts its event in that group once.
        rows, codes = _distinct_pairs(rows, codes)
    if ungrouped := found.matched - scope.count_events(rows, are_distinct=column.single_valued):
        found.note("no-group", f"{ungrouped:,} of the events have no {query.by} and are in no group")
    present = np.flatnonzero(np.bincount(codes)).tolist()
    present.sort(key=lambda code: _sort_key(column.values[code]))
    member_of = np.zeros(len(column.values), np.intp)
    member_of[present] = np.arange(len(present))
    labels = _distinct_labels([column.values[code] for code in present])
    return Groups(rows, member_of.take(codes), labels, [])


def _sort_key(value: Scalar) -> tuple[bool, Scalar]:
    return isinstance(value, str), value


def _distinct_labels(values: list[Scalar]) -> list[Any]:
    # As keys, 1 and true are one in Python, and 1 and "1" are one in JSON.
    as_json_keys = {value if isinstance(value, str) else quoted(value) for value in values}
    return values if len(set(values)) == len(as_json_keys) == len(values) else list(map(quoted, values))


def _by_time(scope: Scope, unit: str | None) -> Groups:
    """Groups the rows by a unit of time. With no unit, they are all one group."""
    rows = np.flatnonzero(scope.mask)
    members = np.zeros(len(rows), np.intp)
    if unit is None:
        return Groups(rows, members, [None], [])
    times, zone = scope.snapshot.catalog.at.take(scope.events(rows)), scope.snapshot.zone
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        rows, times = rows[order], times[order]
    buckets: dict[str, tuple[int, Bucket]] = {}
    start = 0
    while start < len(times):
        bucket = bucket_of(int(times[start]), unit, zone)
        end = int(times.searchsorted(bucket.end))
        members[start:end] = buckets.setdefault(bucket.label, (len(buckets), bucket))[0]
        start = end
    return Groups(rows, members, list(buckets), [bucket for _, bucket in buckets.values()])


def _distinct_pairs(firsts: Numbers, seconds: Numbers) -> tuple[Numbers, Numbers]:
    width = int(seconds.max(initial=0)) + 1
    return np.divmod(distinct(firsts * width + seconds), width)


def _counts(scope: Scope, groups: Groups) -> list[Any]:
    members = groups.members
    if scope.items:
        members, _ = _distinct_pairs(members, scope.events(groups.rows))
    return list(np.bincount(members, minlength=len(groups.labels)).tolist())


def _over_column(
    snapshot: Snapshot, query: Query, column: Column, mask: Mask, found: PartialStatistic
) -> Any:
    """A statistic of whole events with no groups, which needs only how often each value occurs."""
    with snapshot.updating():
        times = column.times_held(mask)
    having = int(times.sum()) if column.single_valued else len(distinct(column.rows[mask[column.rows]]))
    _note_lacking(query, found, found.matched - having)
    if query.op == "distinct":
        return int(np.count_nonzero(times))
    numbers = np.where(np.isnan(column.numbers()), 0, times)
    count = int(numbers.sum())
    if others := int(times.sum()) - count:
        found.doubt(not_numbers(query.field, others))
    if query.op in ("min", "max"):
        codes = np.flatnonzero(numbers)
        return _extremes(query.op, column, np.zeros(len(codes), np.intp), codes, 1)[0]
    with snapshot.updating():
        decimals = column.decimals()
    return _sum_or_mean(query.op, decimals.total(numbers), count)


def _over_cells(scope: Scope, query: Query, field: str, groups: Groups, found: PartialStatistic) -> list[Any]:
    column, owners, codes, identities = scope.cells(field, groups.rows)
    members, size = groups.members[owners], len(groups.labels)
    if not isinstance(owners, slice):
        _note_lacking(query, found, scope.count_events(groups.rows) - scope.count_events(groups.rows[owners]))
    if identities is not None:
        # A value that is in several of a group's rows counts once.
        _, kept = np.unique(identities * size + members, return_index=True)
        members, codes = members[kept], codes[kept]
    if query.op == "distinct":
        return list(np.bincount(_distinct_pairs(members, codes)[0], minlength=size).tolist())
    if (is_other := np.isnan(column.numbers())).any():
        is_kept = ~is_other.take(codes)
        if others := len(codes) - int(np.count_nonzero(is_kept)):
            found.doubt(not_numbers(query.field, others))
            members, codes = members[is_kept], codes[is_kept]
    if query.op in ("min", "max"):
        return _extremes(query.op, column, members, codes, size)
    with scope.snapshot.updating():
        decimals = column.decimals()
    totals, counts = decimals.totals(members, codes, size), np.bincount(members, minlength=size).tolist()
    return [_sum_or_mean(query.op, total, count) for total, count in zip(totals, counts, strict=True)]


def _note_lacking(query: Query, found: PartialStatistic, lacking: int) -> None:
    if lacking:
        found.note("missing-field", f"{lacking:,} of the {found.matched:,} events have no {query.field}")


def _sum_or_mean(op: str, total: "Fraction", count: int) -> int | float | None:
    if op == "sum":
        return int(total) if total.denominator == 1 else float(total)
    return float(total / count) if count else None


def _extremes(op: str, column: Column, members: Numbers, codes: Numbers, groups: int) -> list[Any]:
    numbers = column.numbers().take(codes)
    best = np.full(groups, np.inf if op == "min" else -np.inf)
    (np.minimum if op == "min" else np.maximum).at(best, members, numbers)
    # Whole numbers past 2**53 can be equal as floats, so the values themselves settle it.
    leading = np.flatnonzero(numbers == best.take(members))
    held: list[list[Any]] = [[] for _ in range(groups)]
    for pair in distinct(members[leading] * len(column.values) + codes[leading]).tolist():
        member, code = divmod(pair, len(column.values))
        held[member].append(column.values[code])
    return [(min if op == "min" else max)(values, default=None) for values in held]


def _rates(
    snapshot: Snapshot, query: Query, buckets: list[Bucket], counts: list[int], found: PartialStatistic
) -> list[float | None]:
    """Divides each count by its bucket's length, or else by that of the period asked about."""
    since, until = (to_micros(bound) if bound else None for bound in (query.filter.since, query.filter.until))
    if query.by in BUCKETS:
        spans = [
            (b.end if until is None else min(b.end, until))
            - (b.start if since is None else max(b.start, since))
            for b in buckets
        ]
    else:
        record_start, record_end = _record_ends(snapshot)
        span = (record_end if until is None else until) - (record_start if since is None else since)
        spans = [span] * len(counts)
    if any(span <= 0 for span in spans):
        found.doubt(Note("no-interval", "the period has no length, so it has no rate; give since and until"))
    unit = RATE_UNITS[query.per or ""] * 1_000_000
    return [count * unit / span if span > 0 else None for count, span in zip(counts, spans, strict=True)]


def _record_ends(snapshot: Snapshot) -> tuple[int, int]:
    if (undated := snapshot.undated()) is None:
        return snapshot.catalog.extent()[1:]
    times = snapshot.catalog.at[snapshot.catalog.visible & ~undated]
    return (int(times.min()), int(times.max())) if len(times) else (0, 0)
