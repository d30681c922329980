"""Periods in English text: a date with its preposition, or a range between two.

Wording that can be taken in several ways ("03/04/2005", "until Friday", "in June" over a record of
three years) gives every reading, the likeliest first. Nothing here picks one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo

from onceward.core.dates import CLOCK, TICK, Calendar, Named, Period, Span, may_name_a_date, span_around

__all__ = ["Mention", "Period", "find_periods"]

_START = re.compile(r"(?<![\w:/.-])\w")
_LEAD = re.compile(
    r"(in|on or before|on or after|on|at|during|for|over|within|throughout|of|as of|as at|since|from|after"
    r"|before|prior to|earlier than|later than|until|till|up to|up until|through|by|between)\s+",
    re.I,
)
_LINK = re.compile(r"\s+(and|to|until|till|through|thru)\s+|\s*\u2013\s*|\s+-\s+", re.I)
_BEFORE_A_YEAR = ("in", "during", "throughout", "since", "before", "after", "until", "prior to", "as of")
_RELATIVE = re.compile(r"(?:today|yesterday|tomorrow|this|last|next)\b", re.I)
_INCLUSIVE = re.compile(r",?\s+\(?inclusive\)?", re.I)
_ONWARDS = re.compile(r"\s+(?:onwards?|on(?=\W*$))", re.I)
_THE_START = re.compile(
    r"the\s+(?:start|beginning)\s+of\s+(?:the\s+(?P<unit>day|week|month|quarter|year)\b(?!\s+of\b))?", re.I
)
_MIDNIGHT = re.compile(r"midnight(?=\W*$)", re.I)
# "The start of the last week" may be a Monday, or seven days ago.
_ROLLING = re.compile(r"the\s+(?:last|past)\b", re.I)
_GAP = re.compile(r",?\s+")


@dataclass(frozen=True, slots=True)
class Mention:
    """The characters `start:end` of a text, their preposition included, and the periods they can mean."""

    start: int
    end: int
    readings: tuple[Period, ...]


def find_periods(text: str, now: datetime, zone: tzinfo = UTC, record: Period | None = None) -> list[Mention]:
    """Every date or period that the text names, in order.

    A date without a year is looked for within `record`, the times of a history's first and last event.
    Without one, it is the latest such date up to `now`.
    """
    if not may_name_a_date(text):
        return []
    calendar = Calendar(text, now.astimezone(zone), zone, record)
    mentions: list[Mention] = []
    for word in _START.finditer(text):
        if mentions and word.start() < mentions[-1].end:
            continue
        try:
            mention = _mention_at(calendar, word.start())
        except (ValueError, OverflowError):
            continue  # no such date, so the words stay unread
        if mention:
            mentions.append(mention)
    return mentions


def _mention(start: int, end: int, periods: Iterable[Period]) -> Mention | None:
    readings = dict.fromkeys(p for p in periods if not p.since or not p.until or p.since < p.until)
    return Mention(start, end, tuple(readings)) if readings else None


def _mention_at(calendar: Calendar, start: int) -> Mention | None:
    text, lead = calendar.text, _LEAD.match(calendar.text, start)
    preposition, position = (lead[1].lower(), lead.end()) if lead else ("", start)
    if preposition in ("between", "from") and (whole := _range(calendar, start, position, preposition)):
        return whole
    if preposition == "since" and (opening := _THE_START.match(text, position)):
        if opening["unit"]:
            since = span_around(calendar.now, opening["unit"].lower()).since
            return _mention(start, opening.end(), [Period(since, None)])
        if _ROLLING.match(text, opening.end()):
            return None
        position = opening.end()
    named = calendar.named(position, bare_clock=calendar.day is not None)
    if not named and preposition == "since":
        return _since_today(calendar, start, position)
    if not named or not _goes_with(calendar, preposition, position, named):
        return None
    if preposition == "from" and (onwards := _ONWARDS.match(text, named.end)):
        return _mention(start, onwards.end(), (Period(span.since, None) for span in named.spans))
    if preposition in ("", "on") and (part := _part_of_day(calendar, start, named)):
        return part
    # "From March 3" may run on from that day; "from July" and "from yesterday" do not.
    is_closed = _RELATIVE.match(text, position) or not (
        named.spans[0].is_moment or named.spans[0].unit == "day"
    )
    sense = "in" if preposition == "from" and is_closed else preposition
    readings = [(period, span) for span in named.spans for period in _periods(sense, span)]
    # "After 3pm on Friday" may stop when Friday does.
    may_stop = sense in ("before", "after") and CLOCK.match(text, position)
    stopped = [_within_day(period, span.since) for period, span in readings if may_stop]
    return _mention(start, named.end, [*stopped, *(period for period, _ in readings)])


def _since_today(calendar: Calendar, start: int, position: int) -> Mention | None:
    """An hour with no day, as in "since 9am", is today's if it has passed."""
    if midnight := _MIDNIGHT.match(calendar.text, position):
        return _mention(start, midnight.end(), [Period(span_around(calendar.now, "day").since, None)])
    named = calendar.named(position, bare_clock=True)
    return named and _mention(
        start, named.end, (Period(s.since, None) for s in named.spans if s.since <= calendar.now)
    )


def _goes_with(calendar: Calendar, preposition: str, position: int, named: Named) -> bool:
    """Tells whether a preposition belongs to a date.

    The "in" of "logged in yesterday" does not, and "on 2049" may be a port.
    """
    span = named.spans[0]
    if preposition in ("", "between"):
        return not preposition and not named.needs_preposition
    if span.unit == "stretch":
        return preposition not in ("on", "at")
    if preposition in ("in", "on") and _RELATIVE.match(calendar.text, position):
        return False
    if span.unit == "year" and named.needs_preposition and preposition not in _BEFORE_A_YEAR:
        first, last = calendar.record or (None, None)
        return not first or not last or (span.since <= last and first < span.until)
    return (preposition, span.unit) != ("in", "day")


def _part_of_day(calendar: Calendar, start: int, day: Named) -> Mention | None:
    """A day with hours after it: "on Friday between 9:00 and 17:00"."""
    gap = _GAP.match(calendar.text, day.end)
    lead = gap and _LEAD.match(calendar.text, gap.end())
    if day.spans[0].unit != "day" or not lead or not CLOCK.match(calendar.text, lead.end()):
        return None
    periods, end = [], day.end
    for span in day.spans:
        if hours := _mention_at(replace(calendar, day=span.since), lead.start()):
            periods += [_within_day(period, span.since) for period in hours.readings]
            end = hours.end
    return _mention(start, end, periods)


def _within_day(period: Period, moment: datetime) -> Period:
    day = span_around(moment, "day")
    return Period(period.since or day.since, period.until or day.until)


def _periods(preposition: str, span: Span) -> list[Period]:
    match preposition:
        case "since" | "on or after":
            return [Period(span.since, None)]
        case "after" | "later than":
            starts = [span.since + TICK, span.since] if span.is_moment else [span.until]
            return [Period(start, None) for start in starts]
        case "before" | "prior to" | "earlier than":
            return [Period(None, span.since)]
        case "until" | "till" | "up to" | "up until" | "through" | "by" | "on or before":
            return [Period(None, end) for end in _ends(span, preposition)]
        case "as of" | "as at":
            return [Period(None, span.since + TICK if span.is_moment else span.until)]
        case "from":
            return [Period(span.since, span.until), Period(span.since, None)]
    return [Period(span.since, span.until)]


def _ends(span: Span, link: str) -> list[datetime]:
    """Where a period stops that runs up to `span`. English often leaves open whether that is taken in."""
    if span.is_moment:
        return [span.since, span.since + TICK]
    takes_it_in = (
        link in ("through", "thru", "on or before")
        or (link in ("to", "and") and span.is_months)
        or (link == "to" and span.since.day != 1)
    )
    return [span.until] if takes_it_in else [span.until, span.since]


def _range(calendar: Calendar, start: int, position: int, preposition: str) -> Mention | None:
    first = calendar.named(position, bare_clock=True)
    link = first and _LINK.match(calendar.text, first.end)
    if not first or not link or ((link[1] or "").lower() == "and") != (preposition == "between"):
        return None
    last = calendar.named(link.end(), bare_clock=True)
    # Hours with no day may be those of every day.
    if not last or (first.lacks == last.lacks == "day" and calendar.day is None):
        return None
    clocks = (CLOCK.search(calendar.text, *ends) for ends in ((position, first.end), (link.end(), last.end)))
    if "day" in (first.lacks, last.lacks) and _may_be_afternoon(*clocks):
        return None
    inclusive = _INCLUSIVE.match(calendar.text, last.end)
    word = "through" if inclusive else (link[1] or "to").lower()
    periods = (
        Period(opening.since, end)
        for opening, closing in _ends_of_range(calendar, position, first, link.end(), last)
        for end in _ends(closing, word)
    )
    return _mention(start, inclusive.end() if inclusive else last.end, periods)


def _may_be_afternoon(opening: re.Match[str] | None, closing: re.Match[str] | None) -> bool:
    """Neither "9:00 to 5:00" nor "2:00 to 4pm" is likely to be on the 24-hour clock."""
    if not opening or not closing:
        return False
    first, last = (int(clock["hour"] or 12) for clock in (opening, closing))
    if _lacks_its_half(closing):
        return last < first <= 12 or (opening["half"] or "").lower() == "p"
    return _lacks_its_half(opening) and (closing["half"] or "").lower() == "p" and first < last % 12


def _lacks_its_half(clock: re.Match[str]) -> bool:
    return not clock["half"] and not clock["noon"] and clock["hour"][0] != "0" and int(clock["hour"]) < 12


def _ends_of_range(
    calendar: Calendar, first_at: int, first: Named, last_at: int, last: Named
) -> Iterator[tuple[Span, Span]]:
    """The end that says less borrows its year or day from the other."""
    vagueness = [None, "year", "day"].index
    if vagueness(first.lacks) > vagueness(last.lacks):
        for closing in last.spans:
            earlier = [
                span for span in _near(calendar, first_at, closing.since) if span.since <= closing.since
            ]
            yield from ((opening, closing) for opening in earlier[-1:])
    elif last.lacks:
        for opening in first.spans:
            later = [span for span in _near(calendar, last_at, opening.since) if span.since >= opening.since]
            yield from ((opening, closing) for closing in later[:1])
    else:
        yield from ((opening, closing) for opening in first.spans for closing in last.spans)


def _near(calendar: Calendar, position: int, moment: datetime) -> list[Span]:
    """The date at `position`, in the years or days around `moment`."""
    spans = []
    for step in (-1, 0, 1):
        lent = replace(calendar, year=moment.year + step, day=moment + timedelta(days=step))
        named = lent.named(position, bare_clock=True)
        spans += named.spans if named else []
    return sorted(spans)
