"""Fits a question's links to plans about single events and their order: the n-th, a neighbour, pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from onceward.core.conditions import Condition, values_in
from onceward.core.events import Event
from onceward.core.filters import EVERYTHING, Filter
from onceward.core.queries import Query
from onceward.core.values import quoted
from onceward.english.clause import Parts, Reading
from onceward.english.counts import counts
from onceward.english.groups import groups
from onceward.english.links import Cue, EventId, Link, Remark, Test
from onceward.english.listings import asked_for, listings
from onceward.english.measures import measures
from onceward.english.rankings import rankings
from onceward.english.signals import IMPLIED, Signal
from onceward.english.words import forms, looks_like_a_code
from onceward.query.plans import Aggregate, Listing, OneEvent, Ready
from onceward.query.predicates import Matches, Predicate, as_filter, condition, sole_condition
from onceward.query.roles import is_participle
from onceward.query.scan import scan
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

_TICK = timedelta(microseconds=1)
_WHICH = "it does not say which event is meant"


def about_events(parts: Parts) -> Iterator[Reading]:
    """Every reading of the links that is about events."""
    if side := parts.cue("side"):
        just = parts.cues_of("just")
        others = [link for link in parts.links if link not in just]
        before = parts.with_links([link for link in others if link.start < side.start])
        after = parts.with_links([link for link in others if link.start > side.start])
        yield from _pairs(parts, before, side, after, just)
        yield from _from_landmark(before, side, after, bool(just))
    # Of readings that score alike, the one that comes first is preferred.
    intents = (_one_event, counts) if parts.is_yes_or_no else (groups, _one_event, counts, measures, listings)
    for intent in (*intents, rankings):
        yield from intent(parts)


def _is_identified(parts: Parts) -> bool:
    """Whether a test names one thing, as "order 7" and "note-17" do."""
    for test in (test for test in parts.tests if (c := sole_condition(test.predicate)) and c.op == "eq"):
        profile, is_coded = parts.vocabulary.profile(test.path), looks_like_a_code(str(test.value))
        is_its_own = profile.is_unique and (test.named or is_coded)
        if profile.role == "key" or (is_coded and test.path == "subject") or is_its_own:
            return True
    return bool(parts.of(EventId))


def _one_event(parts: Parts, *, is_landmark: bool = False) -> Iterator[Reading]:
    ordinal, only, how = parts.cue("ordinal"), parts.cue("only"), parts.cue("how-much")
    ids = parts.of(EventId)[:1]
    is_picked = bool(ordinal or only or is_landmark or _is_identified(parts))
    if not is_picked and not (parts.tests and parts.cue("when", "which", "list", "who", "how-much")):
        return
    if ids and not _is_as_described(parts, ids[0]):
        return
    n, top = int(ordinal.argument) if ordinal else None, parts.how_many
    plan = OneEvent(tests=parts.predicates(), id=ids[0].text if ids and not n else None, n=n)
    plurals = (link for link in (*parts.row_nouns, *parts.tests, *parts.nouns) if link.plural)
    is_plural = any(set(link.lead) <= {"the", "are", "were"} for link in plurals)
    remarks: list[Remark] = [ordinal, only, *ids, how, parts.cue("contain") if parts.cue("which") else None]
    remarks += [not is_picked and IMPLIED, is_plural and not plan.id and not top and Signal("implied", 2)]
    remarks += [bool(n) and not (parts.row_nouns or parts.tests or parts.nouns) and _WHICH]
    if parts.is_yes_or_no and not is_landmark:
        if is_picked and not parts.sentence.has("there", "any", "ever"):
            yield from _tested_event(parts, plan, *remarks)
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
            listing = Listing(tests=tests, show=show, order=Term(TIME), descending=n == -1)
            may_be_a_value = any(isinstance(link, Test) for link in parts.sentence.links[top.start])
            used += [top, may_be_a_value and f"{top.text} may be a value"]
            yield parts.reading(replace(listing, top=int(top.value)), *remarks, *used)
        elif not show[1:]:
            yield parts.reading(replace(plan, tests=() if plan.id else tests, show=show[0]), *remarks, *used)
            if not is_picked and path == TIME:
                yield parts.reading(replace(plan, n=1, show=show[0]), *remarks, *used, Signal("implied", 0.3))


def _is_as_described(parts: Parts, link: EventId) -> bool:
    """Tells whether an event named by id fits the words before it, as "ticket T-1" must be a ticket."""
    asked = [test for test in parts.tests if test.start > link.start and parts.is_yes_or_no]
    where = as_filter(parts.predicates(without=asked))
    entry = parts.vocabulary.snapshot.entries_by_id([link.text])[link.text]
    return where is not None and (not where or where.matches(entry.event()))


def _tested_event(parts: Parts, plan: OneEvent, *remarks: Remark) -> Iterator[Reading]:
    """Reads "did the last build fail?": the last test is asked, and the rest find the event."""
    last = parts.tests[-1] if parts.tests else None
    asked = last and sole_condition(last.predicate)
    if not last or not asked or asked.op != "eq" or not (plan.id or parts.tests[1:] or parts.rows):
        return
    is_step = parts.vocabulary.profile(last.path).is_sort and is_participle(str(last.value))
    if is_step and not (plan.id or plan.n):
        return  # "Was order 7 shipped?" asks whether it has such a row
    is_placed = bool(set(last.lead) - {"a", "an", "been"}) and not last.named
    is_unclear = is_placed or last.path in ("actor", "role")
    tests = () if plan.id else parts.predicates(without=[last])
    one = replace(plan, tests=tests, show=Term(last.path), expected=asked.value)
    yield parts.reading(one, *remarks, is_unclear and "it is not clear which words say which event")


def _pairs(parts: Parts, before: Parts, side: Cue, after: Parts, just: list[Cue]) -> Iterator[Reading]:
    count, dates = before.cue("count", "times"), [test for test in parts.tests if test.path == TIME]
    first, then = (as_filter(each.predicates(without=dates)) for each in (before, after))
    among = as_filter([test.predicate for test in dates])
    if count and first and then and among is not None and not after.cue("ordinal") and not after.of(EventId):
        first, then = (first, then) if side.argument == "before" else (then, first)
        trails = any(test.lead for test in after.tests[1:] if test not in dates)
        remarks: list[Remark] = [count, side, *just]
        remarks += [not just and "it does not say whether other events may come between"]
        remarks += [trails and "the last words may apply to one side, or both"]
        yield parts.reading(Ready(ready=Query("pairs", first, then=then, within=among)), *remarks)


def _from_landmark(main: Parts, side: Cue, anchor: Parts, is_just: bool) -> Iterator[Reading]:
    """A question that hangs on another event, as "since the last deploy" and "just before T-7" do."""
    if not anchor.links:
        return
    for landmark in _one_event(anchor, is_landmark=True):
        one, ordinal = landmark.plan, main.cue("ordinal")
        if not isinstance(one, OneEvent) or one.show.path != TEXT or as_filter(one.tests) is None:
            continue
        is_definite = one.n or _is_identified(anchor) or main.sentence.key(side.end) == "the"
        doubts = landmark.doubts + ((_WHICH,) if not is_definite else ())
        if main.predicates() or main.cue("count", "times") or main.is_yes_or_no or main.nouns:
            readings = list(_bounded(main, side, one, is_just))
        else:
            is_one = main.rows or is_just or side.measure or main.sentence.has("came", "comes")
            is_open = not is_one or any(rows.plural for rows in main.rows)
            is_nearest = ordinal and int(ordinal.argument) == (-1 if side.argument == "before" else 1)
            remarks = (
                is_nearest and ordinal,
                is_open and "it may ask for more than the one nearest event",
            )
            readings = [main.reading(replace(one, side=side.argument), *remarks)]
        for each in readings:
            signals, unread = each.signals + landmark.signals, each.unread + landmark.unread
            yield replace(each, signals=signals, doubts=each.doubts + doubts, unread=unread)


def _bounded(main: Parts, side: Cue, landmark: OneEvent, is_just: bool) -> Iterator[Reading]:
    is_before, where = side.argument == "before", as_filter(main.predicates())
    if not (event := _event_of(landmark, main)) or where is None:
        return
    period = Filter(until=event.at) if is_before else Filter(since=event.at + _TICK)
    bound = Test(Matches(period), TIME).of(side)
    tied = main.vocabulary.snapshot.select(where & Filter(since=event.at, until=event.at + _TICK))
    if (tied[: event.seq - 1] if is_before else tied[event.seq :]).any():
        bound.mark(f"some events have the same time as {quoted(event.id)}")
    if _may_share_qualifiers(event, landmark, main):
        bound.mark("the event that bounds the period may be meant to have the same qualifiers")
    links: list[Link] = [*main.links, bound]
    if not (main.cue("ordinal", "count", "times") or main.is_yes_or_no or any(link.plural for link in links)):
        links.append(Cue("ordinal", "-1" if is_before else "1"))  # "the build before" is the nearest one
    for reading in about_events(main.with_links(links)):
        if is_just and isinstance(reading.plan, Aggregate):
            reading.doubts += ("it may ask only about the nearest events",)
        if is_before and isinstance(reading.plan, OneEvent) and (reading.plan.n or 0) > 0:
            reading.doubts += ("it may count back from that event, and not on from the start",)
        yield reading


def _may_share_qualifiers(event: Event, landmark: OneEvent, main: Parts) -> bool:
    """Flags a landmark that may be meant more narrowly: in "Ann's orders since the last logout", Ann's."""
    vocabulary = main.vocabulary

    def qualifiers(tests: Sequence[Predicate], start: int) -> list[Condition]:
        conditions = (as_filter(tests) or EVERYTHING).conditions[start:]
        others = (each for each in conditions if each.column not in ("tags", *vocabulary.statuses))
        return [each for each in others if not vocabulary.profile(each.column).is_sort]

    ours = (each for each in qualifiers(main.predicates(), 0) if each.op == "eq")
    differs = any(values_in(event, each.column) and not each.holds(event) for each in ours)
    return bool(landmark.n and (differs or qualifiers(landmark.tests, 1)))


def _event_of(one: OneEvent, parts: Parts) -> Event | None:
    snapshot, within = parts.vocabulary.snapshot, parts.setting.within
    if one.id:
        entry = snapshot.entries_by_id([one.id])[one.id]
        return entry.event() if entry.replaced_by is None and within.matches(entry.event()) else None
    query = one.typed(as_filter(one.tests) or EVERYTHING, within)
    return found.event if query and (found := scan(snapshot, query)).exact else None
