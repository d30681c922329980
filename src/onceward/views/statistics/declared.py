"""Declared statistics: backfilled once, then kept current inside each write."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.events import FACT_KIND, Entry
from onceward.core.queries import BUCKETS, Query, columns_of, filters_of
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import dump_json, load_json, nearest, quoted
from onceward.ledger.coverage import EXPIRED, Coverage, incomplete
from onceward.ledger.derived_columns import renamed_columns
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.sources import Source, sources_of
from onceward.ledger.transaction import Transaction
from onceward.views.statistics.contributions import Tallies, change, merge, tally_ledger
from onceward.views.statistics.result import PartialStatistic
from onceward.views.statistics.tally import Tally, not_numbers

# Each name's query, and whether it has seen every event that it depends on.
_DECLARED = "statistics"
# The number of events that declared statistics have followed, and the first and last time among them.
_RECORD = "statistics-record"
# The two layers of tallies: the whole statistic, and the part of it that came from expired events.
_CURRENT, _EXPIRED_PART = 0, 1
_OPERATIONS = ("count", "pairs", "sum", "mean")


def declarations(tx: Transaction) -> dict[str, Query]:
    stored = tx.setting(_DECLARED) or {}
    return {name: _parsed(dump_json(entry["query"], "a query")) for name, entry in stored.items()}


@lru_cache(maxsize=256)
def _parsed(stored: str) -> Query:
    return Query.parse(load_json(stored))


def declare(tx: Transaction, name: str, query: Query) -> None:
    if query.op not in _OPERATIONS or query.by not in (None, *BUCKETS):
        raise InvalidInput(
            f"a declared statistic is one of {', '.join(_OPERATIONS)}, optionally by {', '.join(BUCKETS)}"
        )
    if any(where.asks_for_facts for where in filters_of(query)):
        raise InvalidInput("a declared statistic cannot count events of kind 'fact'")
    if renamed := renamed_since(query, sources_of(tx)):
        raise InvalidInput(renamed[0].message)
    if earlier := declarations(tx).get(name):
        if earlier != query:
            raise Conflict(f"statistic {name!r} is already declared as: {earlier}; drop it first")
        return
    if tx.setting(_RECORD) is None:
        _measure_record(tx)
    complete = not incomplete(tx, query.within if query.op == "pairs" else query.filter)
    tx.set_setting(
        _DECLARED, (tx.setting(_DECLARED) or {}) | {name: {"query": query.to_dict(), "complete": complete}}
    )
    _add(tx, name, _CURRENT, tally_ledger(tx, query))


def renamed_since(query: Query, sources: Sequence[Source]) -> list[Note]:
    """A note for each of the query's columns that an import has made into the text or the time."""
    if not sources:
        return []
    named = {*columns_of(query), *(c.column for where in filters_of(query) for c in where.conditions)}
    return [
        Note(
            "renamed-field", f"{name} became the events' text or time, which a declared statistic cannot use"
        )
        for name in renamed_columns(sources)
        if name in named
    ]


def drop(tx: Transaction, name: str) -> None:
    declaration(tx, name)
    others = {other: entry for other, entry in tx.setting(_DECLARED).items() if other != name}
    tx.set_setting(_DECLARED, others or None)
    if not others:
        tx.set_setting(_RECORD, None)
    tx.execute("DELETE FROM ow_tallies WHERE memory = ? AND name = ?", tx.memory, name)


def declaration(tx: Transaction, name: str) -> Query:
    declared = declarations(tx)
    if name not in declared:
        hint = f"; the nearest is {guess!r}" if (guess := nearest(name, declared)) else ""
        raise NotFound(f"no statistic named {name!r} is declared{hint}")
    return declared[name]


def read(
    tx: Transaction, name: str, query: Query, buckets: Sequence[str] | None
) -> tuple[PartialStatistic, Coverage]:
    tallies = _load(tx, name, _CURRENT, buckets)
    found = PartialStatistic(sum(cell.events for cell in tallies.values()))
    if query.by:
        found.of({bucket: tallies[bucket].result(query.op) for bucket in sorted(tallies)})
    else:
        found.of(tallies[""].numbers if query.op == "pairs" else tallies[""].result(query.op))
    if others := sum(cell.others for cell in tallies.values()):
        found.doubt(not_numbers(query.field, others))
    if not tx.setting(_DECLARED)[name]["complete"]:
        found.doubt(
            Note("incomplete", "retention dropped events that this statistic needed and had not seen")
        )
    count, *span = tx.setting(_RECORD)
    start, end = map(from_micros, span) if count else (None, None)
    period = query.within & query.filter
    return found, Coverage(period.since, period.until, start, end, count, tx.seq)


class StatisticsProjection(Projection):
    name = "statistics"

    def apply(self, tx: Transaction, added: Sequence[Entry], replaced: Sequence[Entry]) -> None:
        _follow(tx, added, replaced)

    def follows_plain_rows(self, tx: Transaction) -> bool:
        return bool(declarations(tx))

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        return _follow(tx, (), [entry for entry in entries if entry.replaced_by is None])

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        # The tallies stay. What the remaining events no longer give moves into the expired part.
        leaving = [entry.event() for entry in entries if entry.replaced_by is None]
        for name, query in declarations(tx).items():
            _add(
                tx, name, _EXPIRED_PART, merge(defaultdict(Tally), change(tx, query, (), leaving).tallies, -1)
            )

    def verify(self, snapshot: Snapshot) -> Iterator[str]:
        for name, query in declarations(snapshot).items():
            stored, built = _load(snapshot, name, _CURRENT), _built(snapshot, name, query)
            for bucket in sorted(stored.keys() | built.keys()):
                if stored[bucket] != built[bucket]:
                    yield f"{quoted(name)} {bucket} holds {stored[bucket]}; the ledger gives {built[bucket]}"

    def rebuild(self, tx: Transaction) -> None:
        for name, query in declarations(tx).items():
            _add(tx, name, _CURRENT, merge(_built(tx, name, query), _load(tx, name, _CURRENT), -1))


def _built(tx: Transaction, name: str, query: Query) -> Tallies:
    return merge(tally_ledger(tx, query), _load(tx, name, _EXPIRED_PART))


def _follow(tx: Transaction, entering: Sequence[Entry], leaving: Sequence[Entry]) -> int:
    """Returns how many statistics moved."""
    declared = declarations(tx)
    if not declared:
        return 0
    entering, leaving = ([entry for entry in side if entry.kind != FACT_KIND] for side in (entering, leaving))
    _follow_record(tx, entering, leaving)
    events = [[entry.event() for entry in side] for side in (entering, leaving)]
    moved = 0
    for name, query in declared.items():
        tallies, uncertain = change(tx, query, *events)
        moved += _add(tx, name, _CURRENT, tallies)
        if uncertain:
            stored = tx.setting(_DECLARED)
            stored[name]["complete"] = False
            tx.set_setting(_DECLARED, stored)
    return moved


def _follow_record(tx: Transaction, entering: Sequence[Entry], leaving: Sequence[Entry]) -> None:
    count, *span = tx.setting(_RECORD)
    times = [entry.at for entry in entering] + (span if count else [])
    count += len(entering) - len(leaving)
    if any(entry.at in span for entry in leaving) and not tx.setting(EXPIRED):
        gone = {entry.seq for entry in leaving}
        ends = (tx.scan_by_time(backwards=backwards) for backwards in (False, True))
        times = [next((e.at for e in end if e.kind != FACT_KIND and e.seq not in gone), 0) for end in ends]
    tx.set_setting(_RECORD, [count, min(times, default=0), max(times, default=0)])


def _measure_record(tx: Transaction) -> None:
    query = (
        "SELECT count(*), min(at), max(at) FROM ow_events "
        "WHERE memory = ? AND kind <> ? AND replaced_by IS NULL"
    )
    tx.set_setting(_RECORD, [value or 0 for value in tx.rows(query, tx.memory, FACT_KIND)[0]])


def _load(tx: Transaction, name: str, layer: int, buckets: Sequence[str] | None = None) -> Tallies:
    query = (
        "SELECT bucket, events, numbers, others, total FROM ow_tallies "
        "WHERE memory = ? AND name = ? AND expired = ?"
    )
    scope = (tx.memory, name, layer)
    rows = (
        tx.rows(query, *scope)
        if buckets is None
        else tx.rows_in(f"{query} AND bucket IN (...)", *scope, among=buckets)
    )
    cells = {
        bucket: Tally(events, numbers, others, Decimal(total))
        for bucket, events, numbers, others, total in rows
    }
    return defaultdict(Tally, cells)


def _add(tx: Transaction, name: str, layer: int, changes: Tallies) -> bool:
    buckets = [bucket for bucket, cell in changes.items() if cell]
    scope: tuple[Any, ...] = (tx.memory, name, layer)
    totals = merge(_load(tx, name, layer, buckets), changes)
    query = "DELETE FROM ow_tallies WHERE memory = ? AND name = ? AND expired = ? AND bucket IN (...)"
    tx.execute_in(query, *scope, among=buckets)
    rows = [(*scope, b, c.events, c.numbers, c.others, str(c.total)) for b in buckets if (c := totals[b])]
    if rows:
        tx.execute_many("INSERT INTO ow_tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return bool(buckets)
