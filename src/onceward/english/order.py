"""Fits a question's links to plans about single events and their order: the n-th, a neighbour, pairs."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from onceward.core.events import Event
from onceward.core.filters import EVERYTHING, Filter, quoted, values_in
from onceward.core.queries import Query
from onceward.english.counts import counts
from onceward.english.links import Cue, EventId, Link, Remark, Test
from onceward.english.listings import asked_for, listings
from onceward.english.measures import measures
from onceward.english.parts import Parts, Reading
from onceward.english.rankings import rankings
from onceward.english.signals import IMPLIED, Signal
from onceward.english.words import forms, looks_like_a_code
from onceward.query.plans import Aggregate, Listing, OneEvent, Ready
from onceward.query.predicates import Matches, as_filter, condition, sole_condition
from onceward.query.roles import is_participle
from onceward.query.scan import scan
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

_TICK = timedelta(microseconds=1)
_WHICH = "it does not say which event is meant"


def about_events(parts: Parts) -> Iterator[Reading]:
    """Every reading of the links that is about events."""
    if side := parts.cue("side"):
        just = parts.cues_of("just")
        before = parts.with_links(
            [link for link in parts.links if link.start < side.start and link not in just]
        )
        after = parts.with_links(
            [link for link in parts.links if link.start > side.start and link not in just]
        )
        yield from _pairs(parts, before, side, after, just)
        yield from _from_landmark(before, side, after, bool(just))
    yield from (*_one_event(parts), *counts(parts))
    if not parts.is_yes_or_no:
        yield from (*measures(parts), *listings(parts))
    yield from rankings(parts)


def _is_identified(parts: Parts) -> bool:
    """Whether a test names one thing, as "order 7" and "note-17" do."""
    for test in (test for test in parts.tests if (c := sole_condition(test.predicate)) and c.op == "eq"):
        profile, is_coded = parts.vocabulary.profile(test.path), looks_like_a_code(str(test.value))
        if (
            profile.role == "key"
            or (is_coded and test.path == "subject")
            or (profile.is_unique and (test.named or is_coded))
        ):
            return True
    return bool(parts.of(EventId))


def _one_event(parts: Parts, *, is_landmark: bool = False) -> Iterator[Reading]:
    ordinal, only, how, ids = (
        parts.cue("ordinal"),
        parts.cue("only"),
        parts.cue("how-much"),
        parts.of(EventId)[:1],
    )
    is_picked = bool(ordinal or only or is_landmark or _is_identified(parts))
    if not is_picked and not (parts.tests and parts.cue("when", "which", "list", "who", "how-much")):
        return
    if ids and not _is_as_described(parts, ids[0]):
        return
    n, top = int(ordinal.argument) if ordinal else None, parts.how_many
    plan = OneEvent(tests=parts.predicates(), id=ids[0].text if ids and not n else None, n=n)
    is_plural = any(
        link.plural and set(link.lead) <= {"the", "are", "were"}
        for link in (*parts.row_nouns, *parts.tests, *parts.nouns)
    )
    remarks: list[Remark] = [ordinal, only, *ids, how, parts.cue("contain") if parts.cue("which") else None]
    remarks += [not is_picked and IMPLIED, is_plural and not plan.id and not top and Signal("implied", 2)]
    remarks += [bool(n) and not (parts.row_nouns or parts.tests or parts.nouns) and _WHICH]
    if parts.is_yes_or_no and not is_landmark:
        yield from (
            _tested_event(parts, plan, *remarks)
            if is_picked and not parts.sentence.has("there", "any", "ever")
            else ()
        )
        return
    nouns = [noun for noun in parts.nouns if not isinstance(noun.term, Bucket | Cycle)]
    asked = list(asked_for(parts, nouns)) or [((Term(TEXT),), [])]
    if how and not nouns:
        asked = [((term,), used) for term, used in parts.implied_measures(how)]
    for show, used in asked:
        path, tests = show[0].path, plan.tests
        if ordinal and "." in path and any(noun.start > ordinal.start for noun in nouns):
            # "The latest humidity" is that of the last event which has one. "The last order" is no event.
            tests += (condition(path, "exists", True),)
            used.append(parts.vocabulary.name(path).noun in forms(nouns[0].word) and IMPLIED)
        if top and n in (1, -1):
            listing = Listing(
                tests=tests, show=show, order=Term(TIME), descending=n == -1, top=int(top.value)
            )
            may_be_a_value = any(isinstance(link, Test) for link in parts.sentence.links[top.start])
            yield parts.reading(
                listing, *remarks, *used, top, may_be_a_value and f"{top.text} may be a value"
            )
        elif not show[1:]:
            yield parts.reading(replace(plan, tests=() if plan.id else tests, show=show[0]), *remarks, *used)
            if not is_picked and path == TIME:
                yield parts.reading(replace(plan, n=1, show=show[0]), *remarks, *used, Signal("implied", 0.3))


def _is_as_described(parts: Parts, link: EventId) -> bool:
    """Ticket T-1 must be a ticket."""
    asked = [test for test in parts.tests if test.start > link.start and parts.is_yes_or_no]
    where, entry = (
        as_filter(parts.predicates(without=asked)),
        parts.vocabulary.snapshot.entries_by_id([link.text])[link.text],
    )
    return where is not None and (not where or where.matches(entry.event()))


def _tested_event(parts: Parts, plan: OneEvent, *remarks: Remark) -> Iterator[Reading]:
    """In "did the last build fail?" the last test is what is asked, and the others say which event."""
    last = parts.tests[-1] if parts.tests else None
    asked = last and sole_condition(last.predicate)
    if not last or not asked or asked.op != "eq" or not (plan.id or parts.tests[1:] or parts.rows):
        return
    if (
        not plan.id
        and not plan.n
        and parts.vocabulary.profile(last.path).is_sort
        and is_participle(str(last.value))
    ):
        return  # "Was order 7 shipped?" asks whether it has such a row
    is_unclear = (bool(set(last.lead) - {"a", "an", "been"}) and not last.named) or last.path in (
        "actor",
        "role",
    )
    one = replace(
        plan,
        tests=() if plan.id else parts.predicates(without=[last]),
        show=Term(last.path),
        expected=last.value,
    )
    yield parts.reading(one, *remarks, is_unclear and "it is not clear which words say which event")


def _pairs(parts: Parts, before: Parts, side: Cue, after: Parts, just: list[Cue]) -> Iterator[Reading]:
    count, dates = before.cue("count", "times"), [test for test in parts.tests if test.path == TIME]
    first, then = (as_filter(each.predicates(without=dates)) for each in (before, after))
    among = as_filter([test.predicate for test in dates])
    if count and first and then and among is not None and not after.cue("ordinal") and not after.of(EventId):
        first, then = (first, then) if side.argument == "before" else (then, first)
        trails = any(test.lead for test in after.tests[1:] if test not in dates)
        doubts = (
            not just and "it does not say whether other events may come between",
            trails and "the last words may apply to one side, or both",
        )
        yield parts.reading(
            Ready(ready=Query("pairs", first, then=then, within=among)), count, side, *just, *doubts
        )


def _from_landmark(main: Parts, side: Cue, anchor: Parts, is_just: bool) -> Iterator[Reading]:
    """A question that hangs on another event, as "since the last deploy" and "just before T-7" do."""
    for landmark in _one_event(anchor, is_landmark=True) if anchor.links else ():
        one, ordinal = landmark.plan, main.cue("ordinal")
        if not isinstance(one, OneEvent) or one.show.path != TEXT or as_filter(one.tests) is None:
            continue
        is_definite = one.n or _is_identified(anchor) or main.sentence.key(side.end) == "the"
        doubts = landmark.doubts + (_WHICH,) * (not is_definite)
        if main.predicates() or main.cue("count", "times") or main.is_yes_or_no or main.nouns:
            readings = list(_bounded(main, side, one, is_just))
        else:
            is_one = main.rows or is_just or side.measure or main.sentence.has("came", "comes")
            is_open = not is_one or any(rows.plural for rows in main.rows)
            is_nearest = ordinal and int(ordinal.argument) == (-1 if side.argument == "before" else 1)
            remarks = (is_nearest and ordinal, is_open and "it may ask for more than the one nearest event")
            readings = [main.reading(replace(one, side=side.argument), *remarks)]
        for each in readings:
            yield Reading(
                each.plan,
                each.parts,
                each.signals + landmark.signals,
                each.doubts + doubts,
                each.unread + landmark.unread,
            )


def _bounded(main: Parts, side: Cue, landmark: OneEvent, is_just: bool) -> Iterator[Reading]:
    snapshot, is_before, where = (
        main.vocabulary.snapshot,
        side.argument == "before",
        as_filter(main.predicates()),
    )
    if not (event := _event_of(landmark, main)) or where is None:
        return
    tied = snapshot.select(where & Filter(since=event.at, until=event.at + _TICK))
    bound = Test(Matches(Filter(until=event.at) if is_before else Filter(since=event.at + _TICK)), TIME).of(
        side
    )
    bound.mark(
        bool((tied[: event.seq - 1] if is_before else tied[event.seq :]).any())
        and f"some events have the same time as {quoted(event.id)}"
    )
    bound.mark(
        _may_share_qualifiers(event, landmark, main)
        and "the event that bounds the period may be meant to have the same qualifiers"
    )
    links: list[Link] = [*main.links, bound]
    if (
        not main.cue("ordinal", "count", "times")
        and not main.is_yes_or_no
        and not any(link.plural for link in main.links)
    ):
        links.append(Cue("ordinal", "-1" if is_before else "1"))  # "the build before" is the nearest one
    for reading in about_events(main.with_links(links)):
        if is_just and isinstance(reading.plan, Aggregate):
            reading.doubts += ("it may ask only about the nearest events",)
        if is_before and isinstance(reading.plan, OneEvent) and (reading.plan.n or 0) > 0:
            reading.doubts += ("it may count back from that event, and not on from the start",)
        yield reading


def _may_share_qualifiers(event: Event, landmark: OneEvent, main: Parts) -> bool:
    """In "Ann's purchases since the last logout", the last logout of all may be Bob's."""
    ours, theirs = (
        (as_filter(tests) or EVERYTHING).conditions for tests in (main.predicates(), landmark.tests)
    )
    sorts = [
        c
        for c in (*ours, *theirs)
        if main.vocabulary.profile(c.column).is_sort or c.column in ("tags", *main.vocabulary.statuses)
    ]
    differs = any(
        values_in(event, c.column) and not c.holds(event) for c in ours if c not in sorts and c.op == "eq"
    )
    return bool(landmark.n) and (differs or any(c not in sorts for c in theirs[1:]))


def _event_of(one: OneEvent, parts: Parts) -> Event | None:
    snapshot, within = parts.vocabulary.snapshot, parts.setting.within
    if one.id:
        entry = snapshot.entries_by_id([one.id])[one.id]
        return entry.event() if entry.replaced_by is None and within.matches(entry.event()) else None
    query = one.typed(as_filter(one.tests) or EVERYTHING, within)
    return found.event if query and (found := scan(snapshot, query)).exact else None
