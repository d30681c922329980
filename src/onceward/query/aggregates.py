"""Counts, sums and the like over the catalog's columns, whole or in groups."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onceward.core.filters import ItemJoin, Scalar, column_named, quoted
from onceward.core.queries import BUCKETS, RATE_UNITS, Query
from onceward.core.results import Note
from onceward.core.times import to_micros
from onceward.ledger.arrays import Mask, Positions, distinct, ranges
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.query.decimals import Decimals
from onceward.views.statistics.buckets import Bucket, bucket_of
from onceward.views.statistics.finding import Finding
from onceward.views.statistics.tally import not_numbers

Numbers = NDArray[Any]


class Groups(NamedTuple):
    """The event at `positions[i]` is in the group `labels[members[i]]`. An event can be in several."""

    positions: Positions
    members: Numbers
    labels: list[Any]
    buckets: list[Bucket]


class Cells(NamedTuple):
    """The group `members[i]` has the field's value `codes[i]`. `lacking` events have no such value."""

    members: Numbers
    codes: Numbers
    lacking: int


def aggregate(snapshot: Snapshot, query: Query, mask: Mask) -> Finding:
    field = column_named(query.field) if query.field else None
    by = column_named(query.by) if query.by and query.by not in BUCKETS else None
    join = snapshot.item_join(query.filter, *filter(None, (field, by))) if field or by else None
    items = _Items(snapshot, query, join, field, by) if join and join.paths else None
    mask = items.mask if items else mask
    found = Finding(int(np.count_nonzero(mask)))
    if query.op == "count" and not query.by:
        return found.of(found.matched)
    groups = _groups(snapshot, query.by, mask, found, items)
    values: list[Any]
    if field is not None:
        column = snapshot.column(field)
        cells = items.cells(groups) if items else _cells(column, groups, len(mask))
        if cells.lacking:
            found.note(
                "missing-field", f"{cells.lacking:,} of the {found.matched:,} events have no {query.field}"
            )
        values = _reduce(snapshot, query, column, cells, len(groups.labels), found)
    else:
        values = np.bincount(groups.members, minlength=len(groups.labels)).tolist()
    if query.op == "rate":
        values = _rates(snapshot, query, groups, values, found)
    return found.of(dict(zip(groups.labels, values, strict=True)) if query.by else values[0])


class _Items:
    """The cells of a query that names one list of objects twice. They are read from the events' data,
    since the catalog does not know which of them share an item."""

    def __init__(
        self, snapshot: Snapshot, query: Query, join: ItemJoin, field: str | None, by: str | None
    ) -> None:
        self.mask = snapshot.select(query.filter.without(join.conditions))
        if (undated := snapshot.undated()) is not None and query.needs_times:
            self.mask &= ~undated
        self._fields, self._groups = (snapshot.column(name) if name else Column() for name in (field, by))
        self.groups_by_item = by is not None and by.startswith("data.") and by not in snapshot.renamed
        self._field_by_item = (
            field is not None and field.startswith("data.") and field not in snapshot.renamed
        )
        # For an event's position and a group's code (None if the group is the whole event's): its cells.
        self._held: dict[tuple[int, int | None], dict[tuple[int, ...], int | None]] = {}
        for position, data in list(snapshot.data(self.mask)):
            choices = list(join.passing(data))
            self.mask[position] = bool(choices)
            for chosen in choices:
                values = {
                    cell.place: self._fields.code(cell.value) for cell in chosen if cell.column == field
                }
                groups = [self._groups.code(cell.value) for cell in chosen if cell.column == by]
                for group in groups if self.groups_by_item else [None]:
                    self._held.setdefault((position, group), {}).update(values)
        self.group_codes: list[int] = []

    def memberships(self) -> tuple[Positions, Numbers]:
        positions, codes = np.array(list(self._held), np.intp).reshape(-1, 2).T
        return positions, codes

    def cells(self, groups: Groups) -> Cells:
        if not self._field_by_item:
            return _cells(self._fields, groups, len(self.mask))
        pairs, lacking = [], set(groups.positions.tolist())
        for position, member in zip(groups.positions.tolist(), groups.members.tolist(), strict=True):
            group = self.group_codes[member] if self.groups_by_item else None
            if codes := self._held[position, group].values():
                pairs += [(member, code) for code in codes]
                lacking.discard(position)
        members, held = np.array(pairs, np.intp).reshape(-1, 2).T
        return Cells(members, held, len(lacking))


def _groups(snapshot: Snapshot, by: str | None, mask: Mask, found: Finding, items: _Items | None) -> Groups:
    if by is None:
        positions = np.flatnonzero(mask)
        return Groups(positions, np.zeros(len(positions), np.intp), [None], [])
    if by in BUCKETS:
        return _by_time(snapshot, by, mask)
    column = snapshot.column(column_named(by))
    if items and items.groups_by_item:
        positions, codes = items.memberships()
    elif column.single_valued and len(column.rows) == len(mask):
        positions = np.flatnonzero(mask)
        codes = column.codes if len(positions) == len(mask) else column.codes.take(positions)
    else:
        cells = np.flatnonzero(mask[column.rows])
        positions, codes = column.rows[cells].astype(np.intp), column.codes[cells]
    grouped = len(positions)
    if not column.single_valued:
        # A list that holds a value twice puts its event in that group once.
        positions, codes = np.divmod(distinct(positions * len(column.values) + codes), len(column.values))
        grouped = len(distinct(positions))
    if grouped < found.matched:
        found.note("no-group", f"{found.matched - grouped:,} of the events have no {by} and are in no group")
    present = np.flatnonzero(np.bincount(codes)).tolist()
    present.sort(key=lambda code: _sort_key(column.values[code]))
    if items:
        items.group_codes = present
    member_of = np.zeros(len(column.values), np.intp)
    member_of[present] = np.arange(len(present))
    labels = _distinct_labels([column.values[code] for code in present])
    return Groups(positions, member_of.take(codes), labels, [])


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


def _cells(column: Column, groups: Groups, size: int) -> Cells:
    if column.single_valued and len(column.rows) == size:
        return Cells(groups.members, column.codes.take(groups.positions), 0)
    cells_of = np.bincount(column.rows, minlength=size)
    counts = cells_of[groups.positions]
    cells = ranges((np.cumsum(cells_of) - cells_of)[groups.positions], counts)
    lacking = len(distinct(groups.positions[counts == 0]))
    return Cells(np.repeat(groups.members, counts), column.codes[cells], lacking)


def _reduce(
    snapshot: Snapshot, query: Query, column: Column, cells: Cells, groups: int, found: Finding
) -> list[Any]:
    members, codes, _ = cells
    width = max(len(column.values), 1)
    if query.op == "distinct":
        return list(np.bincount(distinct(members * width + codes) // width, minlength=groups).tolist())
    if (is_other := np.isnan(column.numbers())).any():
        kept = ~is_other.take(codes)
        if others := len(codes) - int(np.count_nonzero(kept)):
            found.doubt(not_numbers(query.field, others))
            members, codes = members[kept], codes[kept]
    if query.op in ("min", "max"):
        return _extremes(query.op, column, members, codes, groups)
    decimals = snapshot.index(f"decimals:{column_named(query.field or '')}", Decimals)
    with snapshot.updating():
        decimals.catch_up(column)
    totals = decimals.totals(members, codes, groups)
    if query.op == "sum":
        return [int(total) if total.denominator == 1 else float(total) for total in totals]
    counts = np.bincount(members, minlength=groups).tolist()
    return [float(total / count) if count else None for total, count in zip(totals, counts, strict=True)]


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
