"""Runs a typed query on the mechanism that can settle it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any

from onceward.context.words import words_in_name
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.filters import EVERYTHING, Condition, Filter, column_named, quoted, same, values_in
from onceward.core.queries import BUCKETS, Query
from onceward.core.results import Note, to_plain
from onceward.core.times import iso
from onceward.core.values import canonical_json
from onceward.ledger.coverage import Coverage
from onceward.ledger.ledger import Ledger
from onceward.views.state import Fact, State
from onceward.views.statistics import Statistics

# What `give` can name of an event besides its fields.
OWN_PARTS = ("at", "id", "text")
_FACT_PARTS = {"since": "valid_from", "by": "by", "version": "version"}
_NAMED_IN_A_NOTE = 5
_SEVERAL_VALUES = "the fact holds several values, and was compared with one"


@dataclass(frozen=True, slots=True)
class Settled:
    """What a query came to. `value` is plain, and the `event` or `fact` that it is from stands beside it."""

    query: Query
    value: Any
    exact: bool
    coverage: Coverage | None = None
    event: Event | None = None
    fact: Fact | None = None
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        lines = [in_words(self.value), f"{'exact' if self.exact else 'not exact'}: {self.query}"]
        return "\n".join([*lines, f"covers {self.coverage}"] if self.coverage else lines)


def doubted(settled: Settled, cause: str, message: str) -> Settled:
    return replace(settled, exact=False, notes=(*settled.notes, Note(cause, message)))


def in_words(value: Any) -> str:
    """A value on one line."""
    return iso(value) if isinstance(value, datetime) else quoted(to_plain(value))


class Settler:
    def __init__(self, ledger: Ledger, stats: Statistics, state: State) -> None:
        self._ledger = ledger
        self._stats = stats
        self._state = state

    def settle(self, query: Query) -> Settled:
        match query.op:
            case "get":
                return self._record(query)
            case "fact":
                return self._fact(query)
            case "history":
                return self._history(query)
            case "subjects":
                return self._subjects(query)
        return self._statistic(query)

    def _record(self, query: Query) -> Settled:
        event = self._ledger.get(query.id or "")
        if event is None:
            return doubted(
                Settled(query, None, False), "no-such-id", f"no event has the id {quoted(query.id)}"
            )
        return _part_of_event(Settled(query, None, not event.notes, event=event, notes=event.notes), event)

    def _statistic(self, query: Query) -> Settled:
        found = self._stats.run(replace(query, give=None))
        settled = Settled(query, found.value, found.exact, found.coverage, found.event, notes=found.notes)
        if found.event:
            return _part_of_event(settled, found.event)
        if query.give is None or query.op in ("only", "nth", "before", "after"):
            return settled
        if query.by is None and query.op in ("min", "max"):
            return self._holder(settled)
        if query.by is None:
            _check_give(query, ("any",) if query.op == "count" else ())
            return replace(settled, value=bool(found.value))
        _check_give(query, ("most", "least", "groups", "count"))
        if query.give in ("groups", "count"):
            return replace(settled, value=(list if query.give == "groups" else len)(found.value))
        if (
            query.give == "least"
            and query.op in ("count", "distinct", "sum")
            and self._has_empty_groups(settled)
        ):
            settled = doubted(
                settled, "empty-groups", f"a {query.by} with no such event at all has fewer still"
            )
        return _extreme(settled, found.value)

    def _holder(self, extreme: Settled) -> Settled:
        """A part of the event that has the least or the greatest value."""
        query = extreme.query
        if extreme.value is None:
            return extreme
        has_it = Filter((Condition(column_named(query.field or ""), "eq", extreme.value),))
        found = self._stats.run(Query("only", query.filter & has_it))
        if found.event is None:
            message = f"{found.matched:,} events have the {query.field} {extreme.value}"
            return doubted(replace(extreme, value=None), "tie", message)
        return _part_of_event(replace(extreme, event=found.event), found.event)

    def _has_empty_groups(self, settled: Settled) -> bool:
        by = settled.query.by
        return by in BUCKETS or len(self._stats.run(Query("count", EVERYTHING, by=by)).value) > len(
            settled.value
        )

    def _fact(self, query: Query) -> Settled:
        _check_give(query, () if query.value is not None else tuple(_FACT_PARTS))
        standing = self._state.read(
            query.subject or "", query.field or "", as_of=query.as_of, known_at=query.known_at
        )
        notes, fact = standing.notes, standing.fact
        if standing.proposals:
            values = ", ".join(quoted(p.value)[:80] for p in standing.proposals[:_NAMED_IN_A_NOTE])
            notes += (Note("pending-proposals", f"proposed and not committed: {values}"),)
        if fact is None:
            return Settled(query, None, False, notes=notes)
        settled = Settled(
            query, getattr(fact, _FACT_PARTS.get(query.give or "", "value")), True, fact=fact, notes=notes
        )
        if query.value is None:
            return settled
        settled = replace(settled, value=canonical_json(fact.value) == canonical_json(query.value))
        if isinstance(fact.value, list | dict) and not isinstance(query.value, list | dict):
            return doubted(settled, "mixed-types", _SEVERAL_VALUES)
        return settled

    def _history(self, query: Query) -> Settled:
        _check_give(query, ("since",))
        history = self._state.history(query.subject or "", query.field or "")
        settled = Settled(query, [fact.value for fact in history], not history.notes, notes=history.notes)
        if query.value is None:
            return _last_change(settled, list(history)) if query.give else settled
        spells = groupby(history, lambda fact: canonical_json(fact.value) == canonical_json(query.value))
        starts = [next(facts) for has_value, facts in spells if has_value]
        if any(isinstance(fact.value, list | dict) for fact in history) and not starts:
            settled = doubted(settled, "mixed-types", _SEVERAL_VALUES)
        if query.give is None:
            return replace(settled, value=bool(starts))
        if len(starts) == 1:
            return replace(settled, value=starts[0].valid_from, fact=starts[0])
        settled = replace(settled, value=[fact.valid_from for fact in starts])
        return doubted(
            settled, "several-matches" if starts else "no-match", f"it took that value {len(starts)} times"
        )

    def _subjects(self, query: Query) -> Settled:
        _check_give(query, ("count", "any"))
        found = self._state.subjects(query.field or "", query.value, as_of=query.as_of)
        like, notes = query.like and query.like.casefold(), found.notes
        names = [name for name in found if not like or like in words_in_name(name)]
        if others := sorted(set(found) - set(names)):
            listed = ", ".join(map(quoted, others[:_NAMED_IN_A_NOTE]))
            message = f"{len(others):,} more have that value and are not named like {quoted(like)}: {listed}"
            notes += (Note("other-subjects", message),)
        value = {"count": len(names), "any": bool(names)}.get(query.give or "", names)
        return Settled(query, value, not found.notes, notes=notes)


def _last_change(settled: Settled, history: list[Fact]) -> Settled:
    """Committing the same value again is no change."""
    starts = [next(facts) for _, facts in groupby(history, lambda fact: canonical_json(fact.value))]
    if len(starts) < 2:
        return doubted(
            replace(settled, value=None), "no-match", "it has not changed from one value to another"
        )
    settled = replace(settled, value=starts[-1].valid_from, fact=starts[-1])
    if history[-1].valid_until or history[-1].superseded_at:
        return doubted(settled, "ended", "its last value has an end, which may be the change that is meant")
    return settled


def _check_give(query: Query, allowed: tuple[str, ...]) -> None:
    if query.give is not None and query.give not in allowed:
        choices = f"it can give {' or '.join(allowed)}" if allowed else "it has no parts"
        raise InvalidInput(f"this {query.op} query cannot give {query.give!r}; {choices}")


def _part_of_event(settled: Settled, event: Event) -> Settled:
    part = settled.query.give or "text"
    if part in OWN_PARTS:
        # An event without text is known by its data.
        value: Any = getattr(event, part) or dict(event.data) or None
    else:
        values = values_in(event, column_named(part))
        value = values[0] if len(values) == 1 and column_named(part) != "tags" else values or None
    if value is None:
        return doubted(
            replace(settled, value=None), "missing-field", f"event {quoted(event.id)} has no {part}"
        )
    if (expected := settled.query.value) is not None:
        value = any(same(each, expected) for each in (value if isinstance(value, list) else [value]))
    return replace(settled, value=value)


def _extreme(settled: Settled, groups: Mapping[Any, Any]) -> Settled:
    numbers = {group: number for group, number in groups.items() if number is not None}
    best = (max if settled.query.give == "most" else min)(numbers.values(), default=None)
    winners = [group for group, number in numbers.items() if number == best]
    if len(winners) > 1:
        listed = ", ".join(map(quoted, winners[:_NAMED_IN_A_NOTE]))
        return doubted(
            replace(settled, value=winners), "tie", f"{len(winners):,} groups have {best}: {listed}"
        )
    if not winners:
        return replace(settled, value=None)
    note = Note("group-value", f"{quoted(winners[0])} has {best}, of {len(numbers):,} groups")
    return replace(settled, value=winners[0], notes=(*settled.notes, note))
