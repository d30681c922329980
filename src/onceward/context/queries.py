"""From what a whole question's words mean to the typed queries that say it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from onceward.context.doubts import doubts_about, verb_fits
from onceward.context.lexicon import (
    CONDITIONS,
    KEYS,
    LASTING,
    RESULTS,
    SORTS,
    STATES,
    is_named,
    last_word,
)
from onceward.context.parsing import Meaning
from onceward.context.phrases import filter_of
from onceward.context.selections import Selection
from onceward.context.vocabulary import Vocabulary
from onceward.context.words import is_participle, words_in_name
from onceward.core.events import Event
from onceward.core.filters import DATA_PREFIX, EVERYTHING, Condition, Filter, column_named, quoted, values_in
from onceward.core.periods import Period
from onceward.core.queries import BUCKETS, STATE_OPERATIONS, Query
from onceward.query.parts import OWN_PARTS
from onceward.query.scan import scan

_TICK = timedelta(microseconds=1)
_LONG_AGO = datetime(1000, 1, 1, tzinfo=UTC)
_MOST_HISTORIES = 200


class Reading(NamedTuple):
    """A query that the question may mean. A `rival` takes a loosely spelt value for a word in the text."""

    query: Query
    doubts: tuple[str, ...] = ()
    rival: bool = False


class Setting(NamedTuple):
    """What a question is asked against: the memory, the caller's filter, and the moment."""

    vocabulary: Vocabulary
    within: Filter
    now: datetime


def readings_of(meaning: Meaning, period: Period | None, setting: Setting) -> Iterator[Reading]:
    for stray in setting.vocabulary.strays_in(meaning["family"])[:1] if meaning["family"] else ():
        meaning = meaning.doubted(f"{quoted(stray)} may not be one of the {meaning['family']}")
    if meaning["op"] in STATE_OPERATIONS:
        yield from _about_state(meaning, period, setting)
        return
    if noun := meaning["family"]:
        members = setting.vocabulary.family(noun)[1]
        if not members:
            return
        if len(members) < len(setting.vocabulary.columns["subject"].values):
            meaning = meaning.having(Condition("subject", "in", tuple(members)))
    if meaning["op"] == "get" and (meaning.tests or meaning["verb"] or meaning["expected"] is not None):
        event = setting.vocabulary.snapshot.entries_by_id([meaning["id"]])[meaning["id"]].event()
        if not filter_of(meaning).matches(event):
            return
        meaning = meaning.having(kind=event.kind)
    if meaning["kind"] == "call" and any(
        test.column not in setting.vocabulary.columns for test in filter_of(meaning).conditions
    ):
        return  # no message here has called a tool
    if _contradicts_itself(meaning) or not verb_fits(meaning) or _is_misplaced(meaning, period):
        return
    key = meaning["by"] if meaning["op"] == "mean" and meaning["of_totals"] else None
    if key and last_word(key) in KEYS and setting.vocabulary.is_unique(key):
        # The average per order, where each event is one order, is just the average.
        meaning = meaning.having(Condition(key, "exists", True), by=None, of_totals=None)
    doubts = (*meaning.doubts, *doubts_about(meaning, period, setting.vocabulary, setting.now))
    scope = Filter(since=period.since, until=period.until) if period else EVERYTHING
    query = _about_events(meaning, scope, setting)
    if not query.id:
        doubts += tuple(Selection(meaning, query.filter, setting.vocabulary).doubts(setting.now))
    reading = Reading(query, doubts, bool(meaning["rival"]))
    yield from _from_landmark(reading, meaning, setting) if meaning["landmark"] else [reading]


def _is_misplaced(meaning: Meaning, period: Period | None) -> bool:
    """Whether some of the words would have no part in the query, or not the part that they have here."""
    op = meaning["op"]
    if meaning["expected"] is not None and op in ("before", "after"):
        return True
    if meaning["landmark"]:
        # The plain neighbour of an event has a query of its own.
        is_neighbour = op == "nth" and abs(meaning["n"]) == 1 and not meaning.tests and not meaning["kind"]
        return bool(period) or is_neighbour or op in ("get", "only", "before", "after", "pairs")
    is_timeless = op == "get" or meaning["by_key"] or meaning["now"] or meaning["expected"] is not None
    return bool(period and is_timeless)


def _from_landmark(reading: Reading, meaning: Meaning, setting: Setting) -> Iterator[Reading]:
    """Bounds a reading by the time of another event, as "since the last deploy" does."""
    snapshot = setting.vocabulary.snapshot
    for landmark in readings_of(meaning["landmark"], None, setting):
        if landmark.query.id:
            entry = snapshot.entries_by_id([landmark.query.id])[landmark.query.id]
            event = entry.event() if entry.replaced_by is None else None
        else:
            found = scan(snapshot, replace(landmark.query, give=None))
            event = found.event if found.exact else None
        if event is None or not setting.within.matches(event):
            continue
        where, doubts = reading.query.filter, reading.doubts + landmark.doubts
        if _is_of_another(event, landmark.query, meaning):
            doubts += ("the event that bounds the period may be meant to have the same qualifiers",)
        tied = snapshot.select(where & Filter(since=event.at, until=event.at + _TICK))
        before = meaning["side"] == "before"
        if (tied[: event.seq - 1] if before else tied[event.seq :]).any():
            doubts += (f"some of the events have the same time as {quoted(event.id)}",)
        bound = Filter(until=event.at) if before else Filter(since=event.at + _TICK)
        yield reading._replace(query=replace(reading.query, filter=where & bound), doubts=doubts)


def _is_of_another(event: Event, landmark: Query, meaning: Meaning) -> bool:
    """In "Ann's purchases since the last logout", the last logout of all may be Bob's."""
    said = {test.column for test in landmark.filter.conditions}
    return landmark.op == "nth" and any(
        values_in(event, test.column) and not Filter((test,)).matches(event)
        for test in filter_of(meaning).conditions
        if test.op == "eq"
        and test.column not in (*said, "tags")
        and not is_named(test.column, SORTS | STATES | RESULTS)
    )


def _about_events(meaning: Meaning, period: Filter, setting: Setting) -> Query:
    op, scope = meaning["op"], setting.within & period
    give = _name_of(meaning["part"]) or meaning["give"]
    if op == "get":
        return Query(op, id=meaning["id"], give=give, value=meaning["expected"])
    if op == "pairs":
        return Query(op, filter_of(meaning), then=meaning["then"], within=scope)
    if meaning["id"]:
        return Query(op, id=meaning["id"], within=scope, give=give)
    return Query(
        op,
        filter_of(meaning) & scope,
        field=_name_of(meaning["field"]),
        by=_name_of(meaning["by"]),
        per=meaning["per"],
        n=meaning["n"],
        within=setting.within if op in ("before", "after") else EVERYTHING,
        give=give,
        value=meaning["expected"],
    )


def _name_of(column: str | None) -> str | None:
    """The shortest name that a query takes for this column and no other."""
    short = column and column.removeprefix(DATA_PREFIX)
    return (
        short if short and short not in (*BUCKETS, *OWN_PARTS) and column_named(short) == column else column
    )


def _contradicts_itself(meaning: Meaning) -> bool:
    """Two values of one field never mean "both": no one asks for a count that must be zero."""
    for where in (filter_of(meaning), meaning["then"] or EVERYTHING):
        columns = [test.column for test in where.conditions if test.op == "eq" and test.column != "tags"]
        if len(set(columns)) < len(columns):
            return True
    return False


def _about_state(meaning: Meaning, period: Period | None, setting: Setting) -> Iterator[Reading]:
    vocabulary, subject = setting.vocabulary, meaning["subject"]
    doubts, like, members = list(meaning.doubts), None, list[str]()
    if meaning["past"] and not period and meaning["op"] != "history" and meaning["give"] != "since":
        doubts.append("it asks about the past and names no time")
    if setting.within.since or setting.within.until:
        doubts.append("the filter's period does not apply to state")
    limits = [test for test in setting.within.conditions if test.column == "subject"]
    if limits and (subject is None or not all(admits(test, subject) for test in limits)):
        return
    if period and not period.since and meaning["earlier"] and meaning["said"]:
        # "Was it shut before Friday?" asks about any time up to then.
        period = Period(_LONG_AGO, period.until)
    said = meaning["said"]
    pairs = (
        vocabulary.fact_values_like(said, meaning["field"], subject) if said else [(meaning["field"], None)]
    )
    if pairs and (noun := meaning["family"]):
        word, members = vocabulary.family(noun)
        like = word if members else None
        doubts += [] if members else [f"no subject's name says that it is one of the {noun}"]
    for field, value in pairs:
        query = Query(
            meaning["op"], subject=subject, field=field, value=value, like=like, give=meaning["give"]
        )
        if members and not vocabulary.any_has_fact(members, field):
            continue
        reading = Reading(query, (*doubts, *_doubts_about_value(meaning, query, period, vocabulary)))
        if period is None:
            yield reading
        elif query.op != "history":
            yield from _over_period(reading, period, setting)


def _doubts_about_value(
    meaning: Meaning, query: Query, period: Period | None, vocabulary: Vocabulary
) -> Iterator[str]:
    field, value = query.field or "", query.value
    if meaning["still"] and getattr(vocabulary.state.get(meaning["subject"], field), "value", None) != value:
        yield f"it is not {quoted(value)} now"
    if value is None:
        return
    said = meaning["said"].casefold()
    happens = is_participle(said) and said not in LASTING and not meaning["field"]
    if happens and period and (period.since or query.op == "subjects"):
        yield f"it may ask what became {quoted(said)} then, and not what was so"
    if isinstance(value, bool):
        return
    if happens and query.op == "fact":
        held = getattr(vocabulary.state.get(meaning["subject"], field), "value", value)
        if held != value and is_participle(str(held)) and str(held).casefold() not in LASTING:
            yield f"it may have been {quoted(said)} on its way to {quoted(held)}"
    *first, last = words_in_name(field) or ("",)
    own = ("current", *words_in_name(query.subject or query.like or ""))
    if not meaning["field"] and not (last in CONDITIONS and all(word in own for word in first)):
        yield f"it does not say that it asks about the {field}"
    for other in vocabulary.state.values(field):
        if isinstance(other, str) and other != value and other.casefold() == str(value).casefold():
            yield f"{quoted(value)} is also spelt {quoted(other)}"


def admits(test: Condition, subject: str) -> bool:
    if test.op == "exists":
        return bool(test.value)
    return bool(subject != test.value) if test.op == "ne" else test.passes(subject)


def _over_period(reading: Reading, period: Period, setting: Setting) -> Iterator[Reading]:
    """One reading for each moment of the period at which the answer may have been another."""
    query, state = reading.query, setting.vocabulary.state
    if period.since and period.since > setting.now:
        return
    end = min(period.until - _TICK, setting.now) if period.until else setting.now
    moments, doubts = {end}, reading.doubts
    if period.since:
        subjects = [query.subject] if query.subject else setting.vocabulary.snapshot.column("subject").values
        if len(subjects) > _MOST_HISTORIES and period.since < end - timedelta(minutes=1):
            doubts = (*doubts, "the state may have changed within that period")
        for subject in subjects if len(subjects) <= _MOST_HISTORIES else ():
            for fact in state.history(str(subject), query.field or ""):
                start, ends = max(fact.valid_from, period.since), (fact.superseded_at, fact.valid_until)
                if start <= end and all(until is None or start < until for until in ends):
                    moments.add(start)
    yield from (Reading(replace(query, as_of=moment), doubts) for moment in sorted(moments, reverse=True))
