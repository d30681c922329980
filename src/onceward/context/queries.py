"""From what a whole question's words mean to the typed queries that say it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from onceward.context.grammar import filter_of
from onceward.context.parsing import Meaning
from onceward.context.settling import OWN_PARTS
from onceward.context.vocabulary import Vocabulary
from onceward.core.filters import DATA_PREFIX, EVERYTHING, Condition, Filter, column_named, quoted
from onceward.core.periods import Period
from onceward.core.queries import BUCKETS, STATE_OPERATIONS, Query

_TICK = timedelta(microseconds=1)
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
    if meaning["op"] in STATE_OPERATIONS:
        yield from _about_state(meaning, period, setting)
        return
    if noun := meaning["family"]:
        members = setting.vocabulary.family(noun)[1]
        if not members:
            return
        if len(members) < len(setting.vocabulary.columns["subject"].values):
            meaning = meaning.having(Condition("subject", "in", tuple(members)))
    if _contradicts_itself(meaning) or (meaning["op"] == "get" and period):
        return
    query = _about_events(
        meaning, Filter(since=period.since, until=period.until) if period else EVERYTHING, setting
    )
    yield Reading(query, (*meaning.doubts, *_doubts(meaning, setting.vocabulary)), bool(meaning["rival"]))


def _about_events(meaning: Meaning, period: Filter, setting: Setting) -> Query:
    op, scope = meaning["op"], setting.within & period
    give = _name_of(meaning["part"]) or meaning["give"]
    if op == "get":
        return Query(op, id=meaning["id"], give=give)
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


def _doubts(meaning: Meaning, vocabulary: Vocabulary) -> Iterator[str]:
    """Ways in which words that all fit the grammar can still ask for something else."""
    where, head, kind = filter_of(meaning), meaning["head"], meaning["kind"]
    of_a_person = any(test.column in ("actor", "role") for test in where.conditions)
    if head == "talk" and (meaning["has"] or meaning["receives"]):
        yield "the record says who sent a message, not who received it"
    theirs = head in ("event", "row") and of_a_person and (meaning["has"] or meaning["speaks"])
    if (theirs or (head == "row" and not where.conditions and not where.contains)) and vocabulary.is_chat:
        yield "it may ask about things that were only talked about"
    if _verb_may_narrow(meaning):
        yield "the verb may pick out only some of the events"
    tags = tuple(test for test in where.conditions if test.column == "tags")
    if len(tags) > 1 and not meaning["both"] and not vocabulary.ever_together(tags):
        yield "no event has all of these tags, so it may ask for any of them"
    if kind and vocabulary.fact_fields_named(kind):
        yield f"events of kind {quoted(kind)} include values that were proposed and never committed"
    if kind and meaning["op"] == "count" and vocabulary.recurs_by_subject(kind):
        yield f"several events can be about the same {kind}"
    if meaning["predicated"] and (meaning["op"] == "distinct" or meaning["give"] in ("groups", "count")):
        yield "events say what was so once, not what is so now"
    if meaning["by"] == "hour" and meaning["give"]:
        yield "it may ask for an hour of the day"
    if meaning["must_occur"]:
        yield from (
            f"no text has {quoted(text.text)}" for text in where.contains if not vocabulary.occurs(text)
        )


def _verb_may_narrow(meaning: Meaning) -> bool:
    """Every message was sent and every alert was raised, but not every invoice was sent."""
    is_talk = meaning["head"] == "talk"
    if not (meaning["head"] or meaning["kind"] or meaning.tests):
        return bool(meaning["sent"] or meaning["noticed"] or meaning["raised"])
    return bool(meaning["noticed"] if is_talk else meaning["sent"] and not meaning["placed"])


def _about_state(meaning: Meaning, period: Period | None, setting: Setting) -> Iterator[Reading]:
    vocabulary, subject = setting.vocabulary, meaning["subject"]
    doubts, like, members = list(meaning.doubts), None, list[str]()
    if noun := meaning["family"]:
        word, members = vocabulary.family(noun)
        like = word if members else None
        doubts += [] if members else [f"no subject's name says that it is one of the {noun}"]
    if meaning["past"] and not period and meaning["op"] != "history" and meaning["give"] != "since":
        doubts.append("it asks about the past and names no time")
    if setting.within.since or setting.within.until:
        doubts.append("the filter's period does not apply to state")
    limits = [test for test in setting.within.conditions if test.column == "subject"]
    if limits and (subject is None or not all(admits(test, subject) for test in limits)):
        return
    said = meaning["said"]
    pairs = (
        vocabulary.fact_values_like(said, meaning["field"], subject) if said else [(meaning["field"], None)]
    )
    for field, value in pairs:
        query = Query(
            meaning["op"], subject=subject, field=field, value=value, like=like, give=meaning["give"]
        )
        if members and not vocabulary.any_has_fact(members, field):
            continue
        if period is None:
            yield Reading(query, tuple(doubts))
        elif query.op != "history":
            yield from _over_period(Reading(query, tuple(doubts)), period, setting)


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
