"""What a result covers, and what stands between it and being exact."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from onceward.core.causes import Cause
from onceward.core.conditions import DATA_PREFIX, RANGES, Condition, admits
from onceward.core.events import FACT_KIND
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.times import from_micros, iso, to_micros
from onceward.core.values import Scalar, folded, is_number, nearest, quoted
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction

# The setting in which retention records, for each kind, the time of the newest event that it has dropped.
EXPIRED = "expired"
_MOST_NAMES_TO_COMPARE = 2_000
_FEW_VALUES = 6


@dataclass(frozen=True, slots=True)
class Coverage:
    """The interval asked about (None is open), and the record that it was answered from."""

    since: datetime | None
    until: datetime | None
    record_start: datetime | None
    record_end: datetime | None
    events: int
    through_seq: int

    def __str__(self) -> str:
        if self.record_start is None or self.record_end is None:
            return "an empty record"
        noun = "event" if self.events == 1 else "events"
        record = f"a record of {self.events:,} {noun}, {iso(self.record_start)} to {iso(self.record_end)}"
        if self.since and self.until:
            return f"{iso(self.since)} up to {iso(self.until)}, in {record}"
        if bound := self.since or self.until:
            return f"{'from' if self.since else 'before'} {iso(bound)}, in {record}"
        return f"all of {record}"


class Caveats(NamedTuple):
    exact: bool
    notes: tuple[Note, ...]


def coverage_of(snapshot: Snapshot, where: Filter) -> Coverage:
    count, first, last = snapshot.catalog.extent()
    start, end = (from_micros(first), from_micros(last)) if count else (None, None)
    return Coverage(where.since, where.until, start, end, count, snapshot.seq)


def caveats_for(snapshot: Snapshot, where: Filter) -> Caveats:
    """Checks a filter's names against the memory's own, and its period against retention."""
    names, gaps = unknown_names(snapshot, where), incomplete(snapshot, where)
    return Caveats(names.exact and not gaps, names.notes + gaps)


def unknown_names(snapshot: Snapshot, *filters: Filter, columns: Iterable[str] = ()) -> Caveats:
    found = [(True, note) for column in columns for note in _unknown_column(snapshot, column)]
    for where in filters:
        for condition in where.conditions:
            found += _caveats_for_condition(snapshot, condition)
    notes = tuple(dict.fromkeys(note for _, note in found))
    return Caveats(not any(spoils for spoils, _ in found), notes)


def incomplete(tx: Transaction, where: Filter) -> tuple[Note, ...]:
    """A note if retention has dropped events that the filter could have matched."""
    if not (expired := tx.setting(EXPIRED)):
        return ()
    since = to_micros(where.since) if where.since else -(2**63)
    gaps = [
        f"{quoted(kind)} events up to {iso(from_micros(newest))}"
        for kind, newest in expired.items()
        if since <= newest and all(admits(c, kind) for c in where.conditions if c.column == "kind")
    ]
    message = f"the record is no longer complete: retention dropped {', '.join(gaps)}"
    return (Note("incomplete", message),) if gaps else ()


def _unknown_column(snapshot: Snapshot, name: str) -> list[Note]:
    if snapshot.has_column(name):
        return []
    short = name.removeprefix(DATA_PREFIX)
    known = [
        column.removeprefix(DATA_PREFIX)
        for column in (*snapshot.renamed, *snapshot.catalog.column_names)[:_MOST_NAMES_TO_COMPARE]
    ]
    guess = nearest(short, known)
    if guess == short:
        guess = short if name != short and snapshot.catalog.has_column(short) else DATA_PREFIX + short
    return [Note("unknown-field", f"no event has the field {quoted(name)}{_nearest_is(guess)}")]


def _caveats_for_condition(snapshot: Snapshot, condition: Condition) -> Iterator[tuple[bool, Note]]:
    """Yields the notes on one condition, each with whether it makes the result inexact."""
    name = condition.column
    if name.startswith(DATA_PREFIX) and not snapshot.has_column(name):
        if condition.op != "exists" or not snapshot.catalog.columns_beneath(name):
            yield True, _unknown_column(snapshot, name)[0]
        return
    column = snapshot.column(name)
    label = "tag" if name == "tags" else name.removeprefix(DATA_PREFIX)
    if condition.op in RANGES and _has_other_types(column, condition.value):
        wanted = "numbers" if is_number(condition.value) else "text"
        yield (
            True,
            Note("mixed-types", f"some values of {quoted(label)} are not {wanted}, so they cannot match"),
        )
    for value in condition.named:
        if column.code(value) is None and (name, value) != ("kind", FACT_KIND):
            yield unknown_value(
                name, value, column.values[:_MOST_NAMES_TO_COMPARE], column.spelt_like(str(value))
            )


def undated_rows(count: int) -> Note:
    return Note("no-time", f"{count:,} rows have no time: their table had no time column")


def unknown_value(
    name: str, value: Scalar, known: Sequence[Scalar], twins: Sequence[Scalar] = ()
) -> tuple[bool, Note]:
    """The note on a value that a column never holds, and whether it makes the result inexact.

    A value that never occurred is how absence looks, unless it seems to be meant for one that is `known`.
    `twins` differ from it only in letter case or type.
    """
    label = "tag" if name == "tags" else name.removeprefix(DATA_PREFIX)
    if name in ("kind", "tags"):
        guess = nearest(str(value), map(str, known))
        cause: Cause = "unknown-kind" if name == "kind" else "unknown-tag"
        return True, Note(cause, f"no event has the {label} {quoted(value)}{_nearest_is(guess)}")
    names = [each for each in known if isinstance(each, str) and len(each) <= 200]
    meant: Scalar | None = twins[0] if twins else None
    close = None
    if meant is None and isinstance(value, str):
        words = _words(value)
        meant = next((each for each in names if words and words <= _words(each)), None)
        close = nearest(value, names, cutoff=0.75)
        # Ann and Anna are two people, and pump-3 and pump-9 two pumps, but "csh" is no way to pay.
        if meant is None and close and name.startswith(DATA_PREFIX) and not re.search(r"\d", value):
            meant = close
    hint = _nearest_is(close if meant is None else meant)
    if not hint and 0 < len(known) == len(names) <= _FEW_VALUES:
        hint = f"; it holds {', '.join(map(quoted, names))}"
    return meant is not None or value == "", Note(
        "unknown-value", f"no event has {label} {quoted(value)}{hint}"
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", folded(text)))


def _has_other_types(column: Column, bound: Scalar) -> bool:
    not_numbers = np.isnan(column.numbers())
    return bool(not_numbers.any() if is_number(bound) else not not_numbers.all())


def _nearest_is(guess: Scalar | None) -> str:
    return "" if guess is None else f"; the nearest known is {quoted(guess)}"
